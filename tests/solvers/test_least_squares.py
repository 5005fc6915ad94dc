import cvxpy as cp
import numpy as np
import pytest

import mintorus as mt


@pytest.mark.parametrize("solver", ["torus", "clarabel"])
def test_a_wave_that_vanishes_at_the_samples_stays_out(solver):
    x = np.tile(np.arange(12) * 30.0, 3)
    samples = mt.Samples(x, np.random.default_rng(0).normal(size=36), period=360)
    T = mt.TrigVariable(samples, degree=7)
    fit = mt.solve(cp.Problem(cp.Minimize(cp.sum_squares(T(x) - samples.y))), solver)
    np.testing.assert_allclose(fit(x[:12]), samples.y.reshape(3, 12).mean(axis=0), atol=1e-6)
    assert np.abs(fit.polynomial.coefficients).max() < 1
