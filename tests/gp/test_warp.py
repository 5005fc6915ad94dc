"""Functions that are simple after a monotone map of their values."""

import numpy as np
import pytest
from scipy.special import boxcox, iv

import mintorus as mt
from mintorus.gp.warp import WarpedNoise
from mintorus.torus.composition import composed, composed_space
from mintorus.torus.frequencies import Space

TAU = 2 * np.pi
VALUES = np.linspace(-1, 2, 13)


def decibels(x):
    """An array of three elements, whose power is a short series."""
    field = sum(a * np.exp(1j * x @ k) for a, k in [(1, (0, 0)), (0.8j, (1, 0)), (0.5, (2, 3))])
    return 10 * np.log10(np.abs(field) ** 2 + 0.02)


@pytest.fixture(scope="module")
def pattern():
    x = np.random.default_rng(0).uniform(0, TAU, (150, 2))
    return mt.fit(mt.Samples(x, decibels(x).round(3), TAU))


@pytest.mark.parametrize(("s", "t"), [(0, 3), (6, 3), (-2, 1), (1, 1)])
def test_the_warp_is_a_shifted_power_and_its_inverse_undoes_it(s, t):
    warp = WarpedNoise(np.array([-60.0, s, t]), knots=VALUES)
    z, slopes = warp.forward(VALUES)
    shifted = VALUES + 1 + 3 / np.expm1(t)
    power = boxcox(shifted, s / t)
    np.testing.assert_allclose(z, (power - power.mean()) / power.std(), atol=1e-12)
    np.testing.assert_allclose(slopes, shifted ** (s / t - 1) / power.std())
    np.testing.assert_allclose(warp.inverse(z, 0.01), VALUES, atol=1e-12)
    assert np.isfinite(warp.inverse(np.array([-1e9, 1e9]), 0.01)).all()


def test_the_exponential_of_a_cosine_has_bessel_coefficients():
    inner, cosine = Space(np.array([[1], [0]])), np.array([[3.0, 0, 0]])
    space = composed_space(inner, cosine[0], np.exp, 1e-10, 1000)
    amplitudes, k = space.amplitudes(composed(inner, cosine, np.exp, space)[0]), space.modes[:, 0]
    np.testing.assert_allclose(amplitudes, iv(k, 3) * (1 + (k > 0)), atol=1e-9)
    assert 13 < k.max() < 20


def test_intervals_hold_a_pattern_in_decibels():
    """One fit's errors go together, so the coverage is that of several."""
    covered = []
    for seed in range(4):
        x = np.random.default_rng(seed).uniform(0, TAU, (450, 2))
        fit = mt.fit(mt.Samples(x[:150], decibels(x[:150]).round(3), TAU))
        lower, upper = fit.confidence_interval(x[150:])
        covered.append((lower < decibels(x[150:])) & (decibels(x[150:]) < upper))
    assert np.mean(covered) > 0.9


def test_decibels_are_fitted_as_the_power_that_they_stand_for(pattern):
    x = np.random.default_rng(1).uniform(0, TAU, (300, 2))
    assert np.std(pattern(x) - decibels(x)) < 0.03  # a plain model errs by about 1
    lower, upper = pattern.confidence_interval(x)
    assert np.median(upper - lower) < 0.05
    rate = np.log(pattern.findings["warp"]["slope_ratio"]) / np.ptp(pattern.samples.y)
    assert rate == pytest.approx(np.log(10) / 10, rel=0.01)


def test_draws_and_functionals_of_a_warped_fit_are_in_the_units_of_y(pattern):
    x = np.array([[1.0, 2.0], [4.0, 0.5]])
    rise = pattern.estimate(mt.Differences(x[0], reference=x[1]))
    assert abs(rise.value - np.subtract(*decibels(x))) < min(3 * rise.standard_error, 0.02)
    for draw in pattern.draws(3, seed=0):
        np.testing.assert_allclose(draw(x), decibels(x), atol=0.05)


def test_the_inverse_of_a_logarithm_gives_the_lognormal_mean():
    warp = WarpedNoise(np.array([np.log(0.2), 0, 3]), knots=VALUES)
    shifted = VALUES + 1 + 3 / np.expm1(3)
    means = warp.inverse(warp.forward(VALUES)[0], 0.0) - VALUES + shifted
    np.testing.assert_allclose(means, shifted * np.exp(0.1 * np.log(shifted).var()), rtol=1e-3)


def test_a_few_deep_nulls_do_not_hide_that_a_pattern_is_in_decibels():
    def level(x):
        return 20 * np.log10(np.abs(np.polyval([0.5, -0.9j, 1, 0.8, 0.4j], np.exp(1j * x))))

    for seed in range(4):
        x = np.random.default_rng(seed).uniform(0, TAU, 240)
        fit = mt.fit(mt.Samples(x[:40], level(x[:40]).round(2), TAU))
        assert np.median(np.abs(fit(x[40:]) - level(x[40:]))) < 0.02
