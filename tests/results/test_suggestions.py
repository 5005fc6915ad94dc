from dataclasses import replace

import numpy as np
import pytest

import mintorus as mt
from mintorus.torus.window import Window


def plain_fit(x, period, **options):
    x = np.asarray(x, float)
    y = np.cos(np.radians(x)).reshape(len(x), -1).sum(axis=1)
    return mt.fit(mt.Samples(x, y, period), "exact", **options)


def test_without_an_account_of_the_error_the_gaps_are_halved_in_turn():
    fit = plain_fit([-170, -110, -100, -20, 0], 360)
    found = fit.suggest(4)
    assert [found[0], *sorted(found[1:3]), found[3]] == pytest.approx(
        [95, 47.5, 142.5, -60], abs=0.01
    )
    assert np.array_equal(found, fit.suggest(4))


def test_a_symmetric_fit_is_not_sent_to_a_mirror_image():
    fit = plain_fit([0, 20, 40, 100, 140, 180], 360, symmetry="even")
    assert abs(fit.suggest()[0] - 180) == pytest.approx(110, abs=0.01)


def test_an_interval_s_bare_end_comes_first():
    assert plain_fit([10, 12, 14], "10:20").suggest(1) == pytest.approx([20], abs=1e-6)


@pytest.mark.parametrize("period", [[360], [360, 360], [360, "0:360"]])
def test_the_first_point_has_the_largest_certified_error(period):
    fit = plain_fit(np.random.default_rng(3).uniform(0, 360, (25, len(period))), period)
    certificate = fit.certify(slope=0.03, noise=0)
    points = replace(fit, certificate=certificate).suggest(3)
    assert certificate.error_bound(points)[0] >= 0.95 * certificate.worst_case
    assert mt.Samples(points, [0, 0, 0], period).points.separation > 0.1


def test_noisy_data_with_a_gap():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 250, 80)
    y = np.exp(np.sin(np.radians(2 * x)) + np.cos(np.radians(3 * x) + 1) / 2) + rng.normal(
        0, 0.05, 80
    )
    points = mt.fit(mt.Samples(x, y, 360)).suggest(3)
    assert (points > 250).all() and np.diff(np.sort(points)).min() > 10


def test_bad_requests_are_refused():
    fit, other = plain_fit([0, 90, 200], 360), plain_fit([0, 80, 200], 360)
    for k in 0, 1.5, "2", 10**9:
        with pytest.raises(mt.InputError):
            fit.suggest(k)
    with pytest.raises(mt.InputError, match="own"):
        fit.suggest(1, other.certify(slope=1, noise=0))


@pytest.mark.parametrize(
    ("x", "low"), [([0, 360.001], 0), ([-170, 180], -180), ([200, 500], 200), ([5, 4000], 0)]
)
def test_results_are_shown_in_the_period_of_the_samples(x, low):
    window = Window(mt.Samples(x, [0, 0], 360))
    assert (window.low, window.high) == (low, low + 360)
    assert window.fold(np.array([low - 710.0, low + 360])).tolist() == [low + 10, low + 360]


def test_a_mirror_that_was_found_makes_images_needless():
    data = mt.read_samples("instances/butane_gap.csv", period=360)
    fit = mt.fit(mt.Samples(data.x + 20, data.y.round(2), 360))
    from_mirror = np.abs((fit.suggest(4) - 20 + 180) % 360 - 180)
    assert "even" in [each["kind"] for each in fit.findings["symmetries"]]
    assert np.diff(np.sort(from_mirror)).min() > 2


@pytest.mark.parametrize("seed", range(3))
def test_noisy_samples_are_not_asked_for_twice_at_one_point(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 360, 80)
    fit = mt.fit(mt.Samples(x, np.cos(np.radians(x - 50)) + rng.normal(0, 0.1, 80), 360))
    points = np.sort(fit.suggest(4))
    assert np.diff(points, append=points[0] + 360).min() > 5
