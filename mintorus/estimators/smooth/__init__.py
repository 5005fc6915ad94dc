"""The default estimator: least squares plus a norm whose weights are chosen from the data."""

from typing import Any

import cvxpy as cp
import numpy as np

from mintorus.errors import InputError
from mintorus.estimators.interpolation import within_noise
from mintorus.estimators.smooth.weights import choose_weights
from mintorus.inference.measurements import Measurements
from mintorus.modelling.variable import TrigVariable
from mintorus.torus.arrays import positive
from mintorus.torus.frequencies import Degree, Space, Symmetry
from mintorus.torus.samples import Samples


def smooth(
    samples: Samples,
    *,
    degree: Degree | None = None,
    frequencies: Any = None,
    symmetry: Symmetry = None,
    noise: float | None = None,
    robust: bool = False,
) -> cp.Problem:
    """Minimise sum_j ((T(x_j) - y_j) / sigma_j)^2 + sum_k c_k^2 / v_k, the constant left free.

    The frequencies, the variances v_k and the noise sigma_j are those that make the data likely.
    `noise` is a hard bound on every residual. `robust` gives wild rows a large sigma_j.
    """
    if not isinstance(robust, bool | np.bool_):
        raise InputError(f"`robust` must be True or False, not {robust!r}.")
    bound = None if noise is None else positive(noise, "noise", or_zero=True)
    space = None
    if degree is not None or frequencies is not None:
        space = Space.of(samples.domain, degree, frequencies=frequencies, symmetry=symmetry)
    data = Measurements.of(samples, symmetry)
    weights = choose_weights(data, space, symmetry, robust, bound)
    x, y = samples.x[data.kept], samples.y[data.kept]

    T = TrigVariable(samples, space=weights.space)
    misfit = cp.sum_squares(cp.multiply(1 / weights.sigma, T(x) - y))
    roughness = cp.square(T.weighted_norm(weights.variances))
    limits = [] if bound is None else within_noise(T, bound)

    given = {"symmetry": symmetry, "noise": bound, "robust": bool(robust) or None}
    given["frequencies"] = None if frequencies is None else np.asarray(frequencies, int).tolist()
    settings = {name: value for name, value in given.items() if value is not None}
    T.record(settings | {"sigma": float(np.median(weights.sigma))}, weights.notes, weights.spread)
    return cp.Problem(cp.Minimize(misfit + roughness), limits)
