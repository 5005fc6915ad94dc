import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import norm

import mintorus as mt
from mintorus.gp.inference import Inference
from mintorus.gp.predictive import Errors
from tests.benchmarks.coverage import FUNCTIONS, coverages

ROOT = Path(__file__).parents[1]


def draw(count, seed, errors=lambda rng, x: 0.1 * rng.normal(size=len(x)), span=360):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, span, count)
    return mt.Samples(x, np.exp(np.sin(np.radians(x))) + errors(rng, x), period=360)


def covered(fit, samples, level=0.95):
    lower, upper = fit.prediction_interval(samples.x, level)
    return np.mean((lower <= samples.y) & (samples.y <= upper))


def width(fit, x, level=0.95):
    lower, upper = fit.prediction_interval(x, level)
    return upper - lower


@pytest.fixture(scope="module")
def fit():
    return mt.fit(draw(300, 0))


@pytest.mark.parametrize("level", [0.5, 0.95])
@pytest.mark.parametrize(
    "errors",
    [
        lambda rng, x: 0.1 * rng.normal(size=len(x)),
        lambda rng, x: 0.1 * rng.standard_t(3, size=len(x)),
        lambda rng, x: 0.1 * rng.uniform(-1, 1, size=len(x)),
    ],
    ids=["normal", "heavy", "uniform"],
)
def test_the_level_is_the_coverage(errors, level):
    found = mt.fit(draw(3000, 0, errors))
    assert covered(found, draw(5000, 1, errors), level) == pytest.approx(level, abs=0.025)


def test_the_width_follows_the_local_noise():
    found = mt.fit(draw(600, 0, lambda rng, x: np.where(x < 180, 0.02, 0.2) * rng.normal(size=600)))
    assert width(found, 270) > 4 * width(found, 90)


def test_it_widens_in_a_gap_and_with_the_level():
    found = mt.fit(draw(100, 0, span=200))
    assert width(found, 280) > 1.5 * width(found, 100)
    assert (np.diff([width(found, 100, level) for level in (0.1, 0.9, 0.999, 0.99999)]) > 0).all()


def test_mirrored_rows_do_not_hide_the_error_between_the_nodes():
    def even(x):
        return np.abs(np.sin(np.radians(x / 2)))

    nodes = np.arange(5, 360, 10.0)
    found = mt.fit(mt.Samples(nodes, even(nodes).round(8), period=360))
    between = mt.Samples(nodes + 5, even(nodes + 5), period=360)
    assert covered(found, between) > 0.85 and width(found, between.x).max() < 0.1


def test_the_summary_has_the_leave_one_out_error_and_the_outliers(fit):
    assert fit.summary()["leave_one_out_error"] == pytest.approx(0.1, rel=0.15)
    assert fit.summary()["outlier_rows"] == []
    y = fit.samples.y + 1.0 * np.isin(np.arange(300), [17, 203])
    assert mt.fit(fit.samples.take(slice(None), y)).summary()["outlier_rows"] == [17, 203]


def test_a_loaded_fit_gives_the_same_interval_without_cvxpy(fit, tmp_path):
    fit.save(tmp_path / "model.json")
    script = (
        "import sys, mintorus as mt; ends = mt.load(sys.argv[1]).prediction_interval(40.0);"
        "assert 'cvxpy' not in sys.modules; print(*ends)"
    )
    command = [sys.executable, "-c", script, tmp_path / "model.json"]
    printed = subprocess.check_output(command, cwd=ROOT, text=True).split()
    assert tuple(map(float, printed)) == pytest.approx(fit.prediction_interval(40.0), rel=1e-12)


@pytest.mark.parametrize(
    "damage", [{"kind": "os.system"}, {"parameters": [1.0]}, {"parameters": ["a"]}]
)
def test_a_damaged_record_is_refused(fit, damage):
    record = fit.inference.to_dict()
    record["model"][0] |= damage
    with pytest.raises(mt.InputError, match=r"part|parameters"):
        Inference.from_dict(fit.samples.domain, record, version=2)


def test_shapes_and_refusals(fit):
    assert width(fit, np.zeros((2, 3))).shape == (2, 3)
    assert width(fit, np.zeros(0)).shape == (0,)
    with pytest.raises(mt.InputError, match="level"):
        fit.prediction_interval(0, 95)
    with pytest.raises(mt.InputError, match="estimator=smooth"):
        mt.fit(draw(9, 0), "exact").prediction_interval(0)
    with pytest.raises(mt.InputError, match="at least 3"):
        mt.fit(draw(2, 0)).prediction_interval(0)


def test_twins_do_not_flatter_the_leave_one_out_error():
    def square(x):
        return np.tanh(6 * np.sin(np.radians(x) + 0.5))

    nodes, x = np.arange(24) * 15.0, np.arange(360.0)
    found = mt.fit(mt.Samples(nodes, square(nodes), period=360))
    assert 1 < found.inference.leave_one_out / np.std(found(x) - square(x)) < 10
    assert covered(found, mt.Samples(x, square(x), period=360)) > 0.92


def test_a_wave_that_vanishes_on_the_grid_adds_no_width():
    x = np.repeat(np.arange(8) * 45.0, 10)
    y = np.exp(np.sin(np.radians(x))) + 0.05 * np.random.default_rng(0).normal(size=80)
    assert 0.15 < width(mt.fit(mt.Samples(x, y, period=360)), 22.5) < 0.4


@pytest.mark.parametrize("level", [0.5, 0.95, 0.999])
def test_a_mixture_s_half_width_holds_the_stated_chance(level):
    rng = np.random.default_rng(0)
    deviations, means = np.exp(rng.normal(size=(5, 200))), rng.normal(size=(5, 200))
    shares = rng.dirichlet(np.ones(5))
    size = Errors(shares, means, deviations**2).half_width(level)
    missed = shares @ (norm.sf(size, means, deviations) + norm.cdf(-size, means, deviations))
    np.testing.assert_allclose(missed, 1 - level, rtol=0.01)


def test_the_interval_of_a_barrier_allows_for_its_peak_being_smoothed_away():
    assert 0.9 <= coverages(FUNCTIONS["peaked"], 150, 0.2, 100)[1] <= 0.98
