"""The default estimator: least squares plus a norm whose weights are chosen from the data."""

from typing import Any

import cvxpy as cp
import numpy as np

from mintorus.errors import InputError
from mintorus.estimators.interpolation import within_noise
from mintorus.gp.measurements import Measurements
from mintorus.gp.weights import Weights, choose_weights
from mintorus.modelling.variable import TrigVariable
from mintorus.runtime.checks import positive
from mintorus.torus.frequencies import Degree, Space, Symmetry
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
) -> cp.Problem:
    """Minimise sum_j ((T(x_j) - y_j) / sigma_j)^2 + sum_k c_k^2 / v_k, the constant left free.

    The frequencies, the variances v_k and the noise sigma_j are those that make the data likely.
    `noise` is a hard bound on every residual, and `derivative_noise` on those of observed
    derivatives. `robust` gives wild rows a large sigma_j.
    """
    if not isinstance(robust, bool | np.bool_):
        raise InputError(f"`robust` must be True or False, not {robust!r}.")
    bounds = _bounds(samples, noise, derivative_noise)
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

    _record(T, weights, frequencies=frequencies, symmetry=symmetry, noise=bounds[0], robust=robust)
    return cp.Problem(cp.Minimize(misfit + roughness), _limits(T, errors, bounds, derivative_noise))


def _bounds(samples: Samples, noise: Any, derivative_noise: Any) -> list[float | None]:
    """The hard bound on the samples' residuals, and on those of each set of observations."""
    shared = [
        None if bound is None else positive(bound, name, or_zero=True)
        for name, bound in (("noise", noise), ("derivative_noise", derivative_noise))
    ]
    orders = [each.functional.order for each in samples.observations if each.noise is None]
    if derivative_noise is not None and not any(orders):
        raise InputError("`derivative_noise` would be ignored: no observed derivative needs it.")
    return [shared[0]] + [
        shared[each.functional.order] if each.noise is None else each.noise
        for each in samples.observations
    ]


def _limits(
    T: TrigVariable, errors: list[Any], bounds: list[float | None], derivative_noise: float | None
) -> list[cp.Constraint]:
    if bounds[0] is not None:
        return within_noise(T, bounds[0], derivative_noise)
    return [
        cp.abs(error) <= bound if bound else error == 0
        for error, bound in zip(errors, bounds, strict=True)
        if bound is not None
    ]


def _record(T: TrigVariable, weights: Weights, **given: Any) -> None:
    settings = {name: np.asarray(v).tolist() for name, v in given.items() if v is not None}
    sigma = float(np.median(weights.sigmas[0]))
    T.record(settings | {"sigma": sigma}, weights.notes, weights.spread)
