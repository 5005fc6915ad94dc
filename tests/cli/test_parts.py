"""--slice and --mean, on a function whose slices and means are known."""

from pathlib import Path

import numpy as np
import pytest

import mintorus as mt
from mintorus.results.section import Section


def truth(phi, load):
    return (1 + load**2) * np.cos(np.radians(phi - 40)) + load


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.uniform(-180, 180, 150), rng.uniform(0, 2, 150)])
    y = truth(*x.T) + 1e-3 * rng.normal(size=150)
    return mt.fit(mt.Samples(x, y, [360, "0:2"], names=["phi (deg)", "load"]))


@pytest.fixture
def run(mintorus, fit):
    fit.save("m.json")
    return mintorus


@pytest.mark.parametrize(
    ("part", "size", "middle"), [("--slice load=0.5", 1.25, 0.5), ("--mean LOAD", 7 / 3, 1)]
)
def test_each_command_works_on_the_part(run, part, size, middle):
    record = run(f"extrema m.json {part} --json").json
    lowest = record["minimum"]
    assert record["names"] == ["phi (deg)"]
    assert abs(lowest["x"][0] + 140) < 4 * lowest["x_error"][0] < 0.5
    assert abs(lowest["value"] - (middle - size)) < 4 * lowest["value_error"] < 0.01
    roots = run(f"roots m.json {part} --level {middle} --json").json["roots"]
    assert roots == pytest.approx([-50, 130], abs=0.1)
    table = run(f"lookup m.json {part} --size 4 --start 40 --json").json
    assert table["entries"] == pytest.approx(middle + size * np.array([1, 0, -1, 0]), abs=0.005)
    assert run(f"plot m.json {part} -o a.svg --panels fit").status == 0
    assert "estimated 95% interval" in Path("a.svg").read_text()


def test_a_mean_round_the_circle_has_its_extrema_at_the_ends(run):
    record = run("extrema m.json --mean phi --json").json
    assert (record["maximum"]["x"], record["maximum"]["x_error"]) == ([2], [None])
    assert record["maximum"]["value"] == pytest.approx(2, abs=0.005)


@pytest.mark.parametrize("axis", [0, 1])
def test_the_error_of_a_mean_is_the_scatter_of_the_draws(fit, axis):
    section, x = Section(fit, averaged=[axis]), np.array([[0.7]])
    assert section.functional(x)(fit.polynomial) == pytest.approx(section.polynomial(x))
    scatter = np.std([draw.mean(axis)(0.7) for draw in fit.draws(400, seed=0)])
    assert section.errors(x)[0] == pytest.approx(scatter, rel=0.15)


@pytest.mark.parametrize(
    "part",
    [
        "--slice load",
        "--slice load=3",
        "--slice z=1",
        "--slice load=1 --mean load",
        "--mean phi --mean load",
    ],
)
def test_mistakes(run, part):
    result = run(f"extrema m.json {part}")
    assert result.status == 2 and result.err.startswith("error: ")
