"""Interpolation, and the constraints that keep a polynomial within the noise of the data."""

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from mintorus.errors import InputError
from mintorus.estimators.degree import make_variable
from mintorus.estimators.statement import Statement
from mintorus.linalg.dual import require_interpolable
from mintorus.modelling.side import side_terms
from mintorus.modelling.variable import TrigVariable
from mintorus.runtime.arrays import EPS, Floats
from mintorus.runtime.checks import positive
from mintorus.torus.frequencies import Degree, Symmetry
from mintorus.torus.noise import error_bounds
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
    frequencies: ArrayLike | None = None,
    symmetry: Symmetry = None,
    trend: bool = False,
) -> Statement:
    """Minimise the Sobolev norm of T, its constant left free, subject to T(x_j) = y_j."""
    order = max(2, samples.q // 2 + 1) if order is None else positive(order, "order", or_zero=True)
    budget = min(MOST_BY_DEFAULT, DESIGN_ENTRIES / len(samples))
    T, choices = make_variable(
        samples, degree, frequencies, symmetry, interpolating=True, budget=budget
    )

    norm = T.sobolev_norm(order, mean=False)
    # The solver would refuse it too, but only after seconds of compiling.
    require_interpolable(T.space.sobolev_variances(order, False), len(samples.points.distinct))
    problem = cp.Problem(cp.Minimize(norm), within_noise(T, side=side_terms(samples, trend=trend)))

    choices = choices.with_settings(order=order, trend=trend or None)
    return Statement(problem, choices.with_notes(*merged_rows(samples, trend)))


def within_noise(
    T: TrigVariable,
    noise: float = 0,
    derivative_noise: float | None = None,
    side: cp.Expression | None = None,
) -> list[cp.Constraint]:
    """|T(x_j) - y_j| <= noise, and likewise for every other observation.

    An estimator that knows the data only through these constraints needs a bound for each batch.
    If it interpolates the values, it interpolates derivatives that have none.
    """
    bounds = error_bounds(T.samples, noise, derivative_noise)
    if noise and None in bounds:
        raise InputError(
            "`noise` is in the units of y, so it cannot bound the observed derivatives. Give them "
            "a noise of their own."
        )
    return within_bounds(T, [bound or 0 for bound in bounds], side)


def within_bounds(
    T: TrigVariable, bounds: list[float | None], side: cp.Expression | None = None
) -> list[cp.Constraint]:
    """One constraint for each batch of the data that has a hard bound on its errors."""
    samples, (noise, *others) = T.samples, bounds
    constraints = [] if noise is None else [_within_noise_of_values(T, noise, side)]
    return constraints + [
        _near(T.measure(each.functional), each.values, bound)
        for each, bound in zip(samples.observations, others, strict=True)
        if bound is not None
    ]


def merged_rows(samples: Samples, trend: bool = False) -> list[str]:
    """A note about the rows that `within_noise` merges, if there are any."""
    labels = samples.points.labels
    if samples.side or trend or not len(repeats := np.flatnonzero(np.bincount(labels)[labels] > 1)):
        return []
    low, high = _ranges(samples)
    return [
        f"{samples.name_rows(repeats)} repeat a point, and were merged; their values differ by up "
        f"to {(high - low).max():.2g}."
    ]


def _within_noise_of_values(
    T: TrigVariable, noise: float, side: cp.Expression | None
) -> cp.Constraint:
    if side is not None:  # rows at one point may then differ
        return _near(T(T.samples.x) + side, T.samples.y, noise)
    samples, distinct = T.samples, T.samples.points.distinct
    if len(distinct) == len(samples):
        return _near(T(samples.x), samples.y, noise)
    low, high = _ranges(samples)
    _require_agreement(samples, high - low, noise)
    return _near(T(samples.x[distinct]), (low + high) / 2, np.maximum(noise - (high - low) / 2, 0))


def _near(values: cp.Expression, target: Floats, room: Floats | float) -> cp.Constraint:
    return cp.abs(values - target) <= room if np.any(room) else values == target


def _ranges(samples: Samples) -> tuple[Floats, Floats]:
    """The least and the greatest value at each distinct point."""
    low, high = samples.y[samples.points.distinct], samples.y[samples.points.distinct]
    np.minimum.at(low, samples.points.labels, samples.y)
    np.maximum.at(high, samples.points.labels, samples.y)
    return low, high


def _require_agreement(samples: Samples, ranges: Floats, noise: float) -> None:
    """Refuse rows at one point whose values are too far apart for one function."""
    y, apart = samples.y, ranges.max()
    if apart > (2 * noise + 4 * EPS * np.abs(y).max() if noise else SAME_VALUE * np.ptp(y)):
        rows = np.flatnonzero(samples.points.labels == ranges.argmax())
        pair = np.sort(rows[[y[rows].argmin(), y[rows].argmax()]])
        places = " and ".join(", ".join(f"{v:.10g}" for v in samples.x[row]) for row in pair)
        raise InputError(
            f"{samples.name_rows(pair)}: the same point ({places}) has the values "
            f"{y[pair[0]]:.10g} and {y[pair[1]]:.10g}, so no function passes "
            f"{f'within {noise:g} of' if noise else 'through'} both. Use `estimator=smooth`, or "
            f"`estimator=min-wstar` with `noise={apart / 2 * 1.005:.3g}` or more."
        )
