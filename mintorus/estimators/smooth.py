"""The default estimator: least squares plus a norm whose weights are chosen from the data."""

from typing import Any

import cvxpy as cp
import numpy as np

from mintorus.estimators.interpolation import merged_rows, within_bounds
from mintorus.estimators.statement import Choices, Statement
from mintorus.gp.measurements import Measurements
from mintorus.gp.weights import choose_weights
from mintorus.modelling.variable import TrigVariable
from mintorus.runtime.checks import switch
from mintorus.torus.frequencies import Degree, Space, Symmetry
from mintorus.torus.noise import error_bounds
from mintorus.torus.samples import Samples


def smooth(
    samples: Samples,
    *,
    degree: Degree | None = None,
    frequencies: Any = None,
    symmetry: Symmetry = None,
    noise: float | None = None,
    derivative_noise: float | None = None,
    robust: bool = False,
) -> Statement:
    """Minimise sum_j ((T(x_j) - y_j) / sigma_j)^2 + sum_k c_k^2 / v_k, the constant left free.

    The frequencies, the variances v_k and the noise sigma_j are those that make the data likely.
    `noise` is a hard bound on every residual, and `derivative_noise` on those of observed
    derivatives. `robust` gives wild rows a large sigma_j.
    """
    robust, bounds = switch(robust, "robust"), error_bounds(samples, noise, derivative_noise)
    space = None
    if degree is not None or frequencies is not None:
        space = Space.of(samples.domain, degree, frequencies=frequencies, symmetry=symmetry)
    data = Measurements.of(samples, symmetry)
    weights = choose_weights(data, space, symmetry, robust, bounds)

    T = TrigVariable(samples, space=weights.space)
    kept = data.sampled.index
    errors = [T(samples.x[kept]) - samples.y[kept]]
    errors += [T.measure(each.functional) - each.values for each in samples.observations]
    misfit = sum(
        cp.sum_squares(cp.multiply(1 / sigma, error))
        for sigma, error in zip(weights.sigmas, errors, strict=True)
    )
    roughness = cp.square(T.weighted_norm(weights.variances))
    problem = cp.Problem(cp.Minimize(misfit + roughness), within_bounds(T, bounds))

    choices = Choices().with_settings(frequencies=frequencies, symmetry=symmetry, noise=bounds[0])
    choices = choices.with_settings(robust=robust, sigma=np.median(weights.sigmas[0]))
    merged = [] if noise is None else merged_rows(samples)
    return Statement(problem, choices.with_notes(*weights.notes, *merged), spread=weights.spread)
