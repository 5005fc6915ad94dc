"""Interpolation with the least weighted norm of the coefficients."""

from typing import Any

import cvxpy as cp
import numpy as np

from mintorus.errors import InputError
from mintorus.estimators.degree import unknown
from mintorus.modelling.variable import TrigVariable
from mintorus.runtime.arrays import EPS, Floats
from mintorus.runtime.checks import positive
from mintorus.torus.frequencies import Degree, Symmetry
from mintorus.torus.functionals import Observations
from mintorus.torus.samples import Samples

# Rows at one point whose values agree to this share of the data's range are one measurement, as
# when a scan's closing row repeats its first.
SAME_VALUE = 1e-4
# Least-norm problems cost rows times coefficients, so their default degree has a larger budget.
DESIGN_ENTRIES, MOST_BY_DEFAULT = 4_000_000, 20_000


def exact(
    samples: Samples,
    *,
    degree: Degree | None = None,
    order: float | None = None,
    frequencies: Any = None,
    symmetry: Symmetry = None,
) -> cp.Problem:
    """The interpolant of least Sobolev norm, its constant left free."""
    order = max(2, samples.q // 2 + 1) if order is None else positive(order, "order", or_zero=True)
    budget = min(MOST_BY_DEFAULT, DESIGN_ENTRIES / len(samples))
    T = unknown(samples, degree, frequencies, symmetry, interpolating=True, budget=budget)
    T.record({"order": order})
    return least_norm(T, T.sobolev_norm(order, mean=False))


def least_norm(
    T: TrigVariable, norm: cp.Expression, noise: float = 0, derivative_noise: float | None = None
) -> cp.Problem:
    """Minimise `norm` over the polynomials within `noise` of every sample."""
    return cp.Problem(cp.Minimize(norm), within_noise(T, noise, derivative_noise))


def within_noise(
    T: TrigVariable, noise: float = 0, derivative_noise: float | None = None
) -> list[cp.Constraint]:
    """|T(x_j) - y_j| <= noise at each distinct point, and likewise for other observations."""
    samples, points = T.samples, T.samples.points
    if len(points.distinct) == len(samples):
        x, middle, room = samples.x, samples.y, np.array(noise)
    else:
        low, high = _ranges(samples, noise)
        x, middle = samples.x[points.distinct], (low + high) / 2
        room = np.maximum(noise - (high - low) / 2, 0)
        repeats = np.flatnonzero(np.bincount(points.labels)[points.labels] > 1)
        merged = f"{samples.name_rows(repeats)} repeat a point, and were merged"
        T.record(notes=[f"{merged}; their values differ by up to {(high - low).max():.2g}."])
    others = [
        _near(T.measure(each.functional), each.values, _allowance(each, noise, derivative_noise))
        for each in samples.observations
    ]
    return [_near(T(x), middle, room), *others]


def _near(values: cp.Expression, target: Floats, room: Any) -> cp.Constraint:
    return cp.abs(values - target) <= room if np.any(room) else values == target


def _allowance(observed: Observations, noise: float, derivative_noise: float | None) -> float:
    if observed.noise is not None:
        return observed.noise
    if observed.functional.order and derivative_noise is not None:
        return derivative_noise
    if noise and observed.functional.order:
        raise InputError(
            f"`noise` is in the units of y, so it cannot bound the observed "
            f"{observed.functional.kind}. Give them a noise of their own."
        )
    return noise


def _ranges(samples: Samples, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest value at each distinct point, if one function can serve both."""
    labels, y = samples.points.labels, samples.y
    low, high = y[samples.points.distinct], y[samples.points.distinct]
    np.minimum.at(low, labels, y)
    np.maximum.at(high, labels, y)
    worst = int((high - low).argmax())
    apart = high[worst] - low[worst]
    if apart > (2 * noise + 4 * EPS * np.abs(y).max() if noise else SAME_VALUE * np.ptp(y)):
        rows = np.flatnonzero(labels == worst)
        pair = np.sort(rows[[y[rows].argmin(), y[rows].argmax()]])
        places = " and ".join(", ".join(f"{v:.10g}" for v in samples.x[row]) for row in pair)
        raise InputError(
            f"{samples.name_rows(pair)}: the same point ({places}) has the values "
            f"{y[pair[0]]:.10g} and {y[pair[1]]:.10g}, so no function passes "
            f"{f'within {noise:g} of' if noise else 'through'} both. Use `estimator=smooth`, or "
            f"`estimator=min-wstar` with `noise={apart / 2 * 1.005:.3g}` or more."
        )
    return low, high
