"""The scripts that redraw the paper's figures, against values computed independently."""

import re
import runpy
from pathlib import Path

import pytest

PROBLEMS = Path(__file__).parents[1] / "problems"

# The largest error, the same between the first and last sample, and the condition number.
REFERENCE = {
    ("dense",): (9.2861e-3, 9.2861e-3, 1),
    ("dense", 128, "h"): (7.9295e-3, 7.9295e-3, 2),
    ("dense", 128, "h2"): (4.8161e-2, 4.8161e-2, 2),
    ("non-dense", 256, "h"): (2.5296, 1.8580e-1, 1.728e8),
    ("non-dense", 256, "h2"): (1.0001, 4.9205e-2, 8385),
    ("non-dense", 320, "h"): (1.0000, 8.5201e-2, 1.650),
    ("non-dense", 384, "h"): (1.0000, 7.7351e-2, 1.635),
    ("dense", 256, "h", 128, "DFT 128"): (9.2861e-3, 9.2861e-3, 1),
    ("dense", 256, "h", 128, "DFT 128 periodic"): (1.1737e-2, 1.1737e-2, 1),
    ("dense", 256, "h", 128, "exact"): (3.5367e-3, 3.5367e-3, 1),
    ("dense", 256, "h", 256, "DFT 1024"): (3.1735e-3, 3.1735e-3, 1),
    ("non-dense", 256, "h", 128, "DFT 128"): (1.9006, 1.7274e-1, 1.728e8),
    ("non-dense", 256, "h", 256, "DFT 1024"): (1.9007, 1.7274e-1, 1.728e8),
    ("non-dense", 256, "h2", 128, "DFT 128"): (1.2474e-2, 3.3481e-3, 8385),
    ("non-dense", 256, "h2", 256, "DFT 1024"): (1.2385e-2, 3.3456e-3, 8385),
    ("non-dense", 384, "h", 128, "DFT 128"): (9.2861e-3, 1.9954e-3, 1.635),
    ("non-dense", 384, "h", 384, "exact"): (2.2377e-3, 2.0645e-3, 1.635),
}


@pytest.fixture(scope="module")
def record():
    return runpy.run_path(str(PROBLEMS / "paper_figures.py"))["record"]


@pytest.mark.parametrize("case", REFERENCE, ids=str)
def test_examples_3_1_to_3_3(record, case):
    found, (largest, on_data, condition) = record(case), REFERENCE[case]
    assert float(found["max_error"]) == pytest.approx(largest, rel=1e-4)
    assert float(found["on_data"]) == pytest.approx(on_data, rel=1e-4)
    assert found["condition_number"] == pytest.approx(condition, rel=1e-3)


def test_more_parameters_than_samples_generalise_better():
    measure = runpy.run_path(str(PROBLEMS / "overparametrization.py"))["measure"]
    (minimal,) = measure("scattered", "minimal-degree")
    *_, largest = measure("scattered", "exact")
    assert largest["parameters"] > 6 * minimal["parameters"]
    assert largest["training_error"] < 1e-9
    assert largest["test_error"] < minimal["test_error"] / 5


def test_the_map_of_the_paper_names_real_tests():
    root = PROBLEMS.parent
    named = set(re.findall(r"`(test_\w+)`", (root / "docs/maths/paper.md").read_text("utf-8")))
    sources = "".join(path.read_text("utf-8") for path in (root / "tests").rglob("test_*.py"))
    assert named
    assert not named - set(re.findall(r"def (test_\w+)", sources))
