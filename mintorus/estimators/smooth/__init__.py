"""The default estimator: least squares plus a norm whose weights are chosen from the data."""

import math
from typing import Any

import cvxpy as cp
import numpy as np

from mintorus.errors import InputError
from mintorus.estimators.interpolation import within_noise
from mintorus.estimators.smooth.search import Search
from mintorus.inference.measurements import Measurements
from mintorus.modelling.variable import TrigVariable
from mintorus.spread import Spread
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
    bound = math.inf if noise is None else positive(noise, "noise", or_zero=True)
    data = Measurements.of(samples, symmetry)
    space = None
    if degree is not None or frequencies is not None:
        space = Space.of(samples.domain, degree, frequencies=frequencies, symmetry=symmetry)
    search = Search(data, space, symmetry, (bound / data.scale) ** 2, robust)
    found = search.run()
    sigma = data.scale * np.sqrt(found.noise)
    variances = np.where(found.space.frequencies.any(axis=1), data.scale**2 * found.prior, np.inf)
    x, y = samples.x[data.kept], samples.y[data.kept]

    T = TrigVariable(samples, space=space or _with_degree(found.space))
    T.record(
        {"sigma": float(np.median(sigma)), "robust": bool(robust), "noise": noise and bound},
        spread=Spread.of(data, found, search.jitter, search.inflation),
    )
    misfit = cp.sum_squares(cp.multiply(1 / sigma, T(x) - y))
    objective = cp.Minimize(misfit + cp.square(T.weighted_norm(variances)))
    return cp.Problem(objective, [] if noise is None else within_noise(T, bound))


def _with_degree(space: Space) -> Space:
    """`space`, with the least degree N_j of each input for which every |k_j| < N_j."""
    degree = tuple(n + 1 for n in space.extent)
    return Space(space.modes, space.even, space.symmetry, degree[0] if space.q == 1 else degree)
