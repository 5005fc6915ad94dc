"""The two estimators that control the W* norm."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np

from mintorus.errors import InputError
from mintorus.estimators.degree import unknown
from mintorus.estimators.interpolation import least_norm
from mintorus.modelling.expressions import sup
from mintorus.modelling.variable import TrigVariable, variable
from mintorus.results.fit import Fit
from mintorus.runtime.checks import positive, ratio
from mintorus.runtime.limits import require_memory
from mintorus.torus.frequencies import Degree, Symmetry
from mintorus.torus.samples import Samples

Solve = Callable[[cp.Problem], Fit]

SMOOTHNESS_ORDER = 2


def regularized(
    samples: Samples,
    *,
    degree: Degree | None = None,
    weight: float = 1,
    grid_factor: float = 3,
    slack: float | None = None,
    frequencies: Any = None,
    symmetry: Symmetry = None,
    solve: Solve,
) -> cp.Problem:
    """Minimise R_N(T) = max_j |y_j - T(x_j)| + weight ||T||_W* / N on the grid (Remark 3.5)."""
    T = unknown(samples, degree, frequencies, symmetry, grid_factor=grid_factor)
    T.record({"weight": ratio(weight, "weight"), "grid_factor": float(grid_factor)})
    N = np.max(T.degree or np.add(T.space.extent, 1))
    R_N = _worst_misfit(T) + weight * T.w_star_norm() / N
    return _smoothest_within(slack, cp.Problem(cp.Minimize(R_N)), solve)


def min_wstar(
    samples: Samples,
    *,
    degree: Degree | None = None,
    noise: float = 0,
    derivative_noise: float | None = None,
    grid_factor: float = 3,
    slack: float | None = None,
    frequencies: Any = None,
    symmetry: Symmetry = None,
    solve: Solve,
) -> cp.Problem:
    """Minimise ||T||_W* on the grid, with |T(x_j) - y_j| <= noise."""
    noise = positive(noise, "noise", or_zero=True)
    T = unknown(
        samples, degree, frequencies, symmetry, grid_factor=grid_factor, interpolating=not noise
    )
    T.record({"noise": noise, "grid_factor": float(grid_factor)})
    if derivative_noise is not None:
        if not any(each.functional.order for each in samples.observations):
            raise InputError("`derivative_noise` would be ignored: no derivatives were observed.")
        T.record({"derivative_noise": positive(derivative_noise, "derivative_noise", or_zero=True)})
    return _smoothest_within(slack, least_norm(T, T.w_star_norm(), noise, derivative_noise), solve)


def _worst_misfit(T: TrigVariable) -> cp.Expression:
    """max_j |y_j - T(x_j)|, plus the same for each other kind of observation.

    Those are brought to the units of y: a slope counts as its change over 1 / N radians.
    """
    samples = T.samples
    misfit = sup(T(samples.x) - samples.y)
    for observed in samples.observations:
        operator = observed.operator(samples.domain, T.space)
        misfit += sup(T.apply(operator) - observed.values) / operator.gain
    return misfit


def _smoothest_within(slack: float | None, problem: cp.Problem, solve: Solve) -> cp.Problem:
    """The problem of the smoothest polynomial within `slack` of the optimum of `problem`."""
    T = variable(problem)
    if slack is None:
        T.record(
            notes=["The minimiser need not be unique; `slack=0.2` picks a smooth one that is."]
        )
        return problem
    slack = ratio(slack, "slack")
    # The second problem has no matrix-free method, which should not take the first to find out.
    require_memory(12 * T.space.size**2, "`slack`", "Lower `degree`, or leave it out.")
    first = solve(problem)
    assert first.objective is not None
    assert first.lower_bound is not None
    # The proven bound is the same under every solver, which its objective is not.
    ceiling = max((1 + slack) * first.lower_bound, first.objective)
    note = (
        f"The first objective is at least {first.lower_bound:.7g}. This is the smoothest "
        f"polynomial that keeps it within {ceiling:.7g}; the objective shown is its Sobolev norm."
    )
    T.record({"slack": slack}, [note])
    smoothness = T.sobolev_norm(SMOOTHNESS_ORDER, mean=False)
    return cp.Problem(
        cp.Minimize(smoothness), [*problem.constraints, problem.objective.expr <= ceiling]
    )
