"""`minimal-degree` past the sizes at which it works in batches and estimates the conditioning."""

import numpy as np
import pytest
from scipy.linalg import null_space

import mintorus as mt
from mintorus.torus.evaluation import design_matrix


def jittered(count, q, jitter):
    rng = np.random.default_rng(0)
    nodes = np.indices((count,) * q).reshape(q, -1).T
    x = (nodes + rng.uniform(-jitter, jitter, nodes.shape)) / count
    return mt.Samples(x, rng.normal(size=len(x)), period=1)


@pytest.mark.parametrize("samples", [jittered(401, 1, 0.4), jittered(18, 2, 0.4)])
def test_the_estimated_condition_number_is_near_the_true_one(samples):
    fit = mt.fit(samples, "minimal-degree")
    space = fit.polynomial.space
    true = np.linalg.cond(design_matrix(space, samples.angles) / np.sqrt(space.mean_squares))
    assert 0.9 * true < fit.findings["condition_number"] < 1.000001 * true


@pytest.mark.parametrize("samples", [jittered(600, 1, 0.3), jittered(16, 2, 0.4)])
def test_no_other_interpolant_has_smaller_highest_terms(samples):
    fit = mt.fit(samples, "minimal-degree")
    T = fit.polynomial
    squares = (T.space.frequencies**2).sum(axis=1)
    top = squares == squares.max()
    others = null_space(design_matrix(T.space, samples.angles))[top]
    assert others.size
    assert fit.training_error < 1e-8
    gain = np.linalg.lstsq(others, T.coefficients[top])[0]
    assert np.linalg.norm(others @ gain) < 1e-6 * np.linalg.norm(T.coefficients[top])


def test_on_a_grid_it_keeps_just_the_frequencies_up_to_nyquist():
    fit = mt.fit(jittered(21, 2, 0), "minimal-degree")
    assert (fit.polynomial.space.size, fit.polynomial.space.extent) == (21**2, (10, 10))
    assert fit.findings["condition_number"] == pytest.approx(1)


def test_many_clustered_points_are_refused():
    x = np.linspace(0, 0.1, 500)
    with pytest.raises(mt.InputError, match="singular"):
        mt.fit(mt.Samples(x, x, period=1), "minimal-degree")
