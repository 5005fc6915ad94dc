import numpy as np
import pytest

import mintorus as mt

TAU = 2 * np.pi


def f(x):
    return np.exp(np.sin(x)) + 0.3 * np.cos(3 * x + 1)


def samples(count, seed, function=f):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, TAU, count)
    return mt.Samples(x, function(x) + rng.normal(0, 0.1, count), TAU)


@pytest.fixture(scope="module")
def fit():
    return mt.fit(samples(60, 0))


def test_a_series_has_the_standard_errors_of_least_squares():
    data = samples(200, 1, lambda x: 2 + np.cos(x - 1))
    rows = np.c_[np.ones(200), np.cos(data.x), np.sin(data.x)]
    (_, a, b), (squares,) = np.linalg.lstsq(rows, data.y)[:2]
    covariance = np.linalg.inv(rows.T @ rows) * squares / 197
    found = mt.fit(data, frequencies=[1])
    plain, polar = found.coefficient_table(), found.coefficient_table("amplitude-phase")
    errors = [*plain["cosine_error"], plain["sine_error"][1]]
    np.testing.assert_allclose(errors, np.sqrt(covariance.diagonal()), rtol=0.02)
    along, across = np.array([[0, a, b], [0, -b, a]]) / np.hypot(a, b)
    wanted = np.sqrt([along @ covariance @ along, across @ covariance @ across / (a**2 + b**2)])
    np.testing.assert_allclose(polar.loc[1, ["amplitude_error", "phase_error"]], wanted, rtol=0.02)


def test_the_intervals_for_the_curve_and_for_a_rise_have_their_level():
    x, curve, rise = np.arange(40) * TAU / 40, [], []
    for seed in range(40):
        found = mt.fit(samples(50, seed))
        lower, upper = found.confidence_interval(x)
        curve.append((lower < f(x)) & (f(x) < upper))
        lower, upper = found.estimate(mt.Differences(x[1:20], reference=x[30])).interval()
        rise.append((lower < f(x[1:20]) - f(x[30])) & (f(x[1:20]) - f(x[30]) < upper))
    assert 0.9 < np.mean(curve) < 0.985 and 0.9 < np.mean(rise) < 0.99


@pytest.mark.parametrize(
    "functional",
    [mt.Values([1, 4]), mt.Derivatives(2), mt.Differences(1, reference=4), mt.Mean()],
)
def test_draws_have_the_spread_of_the_estimate(fit, functional):
    found = fit.estimate(functional)
    errors = [functional(each) - found.value for each in fit.draws(1500, seed=0)]
    assert np.shape(found.standard_error) == np.shape(found.value)
    np.testing.assert_allclose(
        np.sqrt(np.mean(np.square(errors), 0)), found.standard_error, rtol=0.2
    )
    assert np.mean(np.abs(errors) < found.interval(0.8)[1] - found.value) == pytest.approx(
        0.8, abs=0.04
    )


def test_a_seed_repeats_the_draws_and_the_noise_widens_the_interval(fit):
    assert (
        fit.draws(2, seed=3)[1](1.0) == fit.draws(2, seed=3)[1](1.0) != fit.draws(2, seed=4)[1](1.0)
    )
    assert np.ptp(fit.confidence_interval(1.0)) < 0.6 * np.ptp(fit.prediction_interval(1.0))


def test_bad_requests_are_refused(fit):
    for request in [
        lambda: fit.estimate(1.0),
        lambda: fit.draws(0),
        lambda: fit.confidence_interval(1.0, level=95),
        lambda: mt.fit(fit.samples, "regularized", degree=4).draws(1),
    ]:
        with pytest.raises(mt.InputError):
            request()
