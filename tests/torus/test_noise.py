import numpy as np
import pytest

import mintorus as mt
from mintorus.torus.noise import error_bounds, standard_deviations

X = np.linspace(0, 6, 13)


def observed(slopes=None, sigma=None, **noise):
    slopes = mt.Observations(mt.Derivatives(X), np.cos(X) if slopes is None else slopes, **noise)
    mean = mt.Observations(mt.Mean(), [0])
    return mt.Samples(X, np.sin(X), "2pi", sigma=sigma, observations=[slopes, mean])


def test_only_observations_in_the_units_of_y_share_its_bound():
    assert error_bounds(observed(), 0.1) == [0.1, None, 0.1]
    assert error_bounds(observed(), 0.1, 2) == [0.1, 2, 0.1]
    assert error_bounds(observed(noise=3), None) == [None, 3, None]
    with pytest.raises(mt.InputError, match="would be ignored"):
        error_bounds(observed(noise=3), 0.1, 2)


def test_only_observations_in_the_units_of_y_share_its_sigma():
    _, slopes, mean = standard_deviations(observed(sigma=np.arange(1, 14)))
    assert (slopes, mean) == (None, [7])
    assert standard_deviations(observed(noise=3))[1] == pytest.approx(np.sqrt(3))


@pytest.mark.parametrize("noise", [0, 1e-6])
def test_exact_values_do_not_make_noisy_derivatives_exact(noise):
    noisy = np.cos(X) + 0.1 * np.random.default_rng(0).normal(size=len(X))
    fit = mt.fit(observed(noisy), noise=noise)
    assert fit.training_error < noise + 1e-8
    assert np.abs(fit.polynomial.derivative()(X) - np.cos(X)).max() < 0.01


@pytest.mark.parametrize("seed", range(6))
def test_the_default_fit_finds_that_only_the_derivatives_are_noisy(seed):
    noisy = np.cos(X) + 0.1 * np.random.default_rng(seed).normal(size=len(X))
    assert mt.fit(observed(noisy))(X + 0.25) == pytest.approx(np.sin(X + 0.25), abs=1e-6)
