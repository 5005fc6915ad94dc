"""The two estimators that control the W* norm."""

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from mintorus.estimators.degree import make_variable
from mintorus.estimators.interpolation import merged_rows, within_noise
from mintorus.estimators.statement import Choices, Solve, Statement
from mintorus.modelling.expressions import sup
from mintorus.modelling.side import side_terms
from mintorus.modelling.variable import TrigVariable, variable
from mintorus.runtime.checks import positive, ratio, switch
from mintorus.runtime.limits import require_memory
from mintorus.torus.frequencies import Degree, Symmetry
from mintorus.torus.samples import Samples

SMOOTHNESS_ORDER = 2


def regularized(
    samples: Samples,
    *,
    degree: Degree | None = None,
    weight: float = 1,
    grid_factor: float = 3,
    exact_norm: bool = False,
    slack: float | None = None,
    frequencies: ArrayLike | None = None,
    symmetry: Symmetry = None,
    trend: bool = False,
    solve: Solve,
) -> Statement:
    """Minimise R_N(T) = max_j |y_j - T(x_j)| + weight ||T||_W* / N on the grid (Remark 3.5).

    With `exact_norm` it is the norm (3.12) itself, whose maxima are over the whole domain.
    """
    weight = ratio(weight, "weight")
    T, choices = make_variable(samples, degree, frequencies, symmetry, grid_factor=grid_factor)
    N = np.max(T.degree or np.add(T.space.extent, 1))

    misfit = worst_misfit(T, side_terms(samples, trend=trend))
    problem = cp.Problem(
        cp.Minimize(misfit + weight * T.w_star_norm(exact=switch(exact_norm, "exact_norm")) / N)
    )

    choices = choices.with_settings(
        weight=weight,
        grid_factor=float(grid_factor),
        exact_norm=exact_norm or None,
        trend=trend or None,
    )
    return _smoothest_within(slack, problem, choices, solve)


def min_wstar(
    samples: Samples,
    *,
    degree: Degree | None = None,
    noise: float = 0,
    derivative_noise: float | None = None,
    grid_factor: float = 3,
    exact_norm: bool = False,
    slack: float | None = None,
    frequencies: ArrayLike | None = None,
    symmetry: Symmetry = None,
    trend: bool = False,
    solve: Solve,
) -> Statement:
    """Minimise ||T||_W* on the grid, or its `exact_norm`, subject to |T(x_j) - y_j| <= noise."""
    noise = positive(noise, "noise", or_zero=True)
    T, choices = make_variable(
        samples, degree, frequencies, symmetry, grid_factor=grid_factor, interpolating=not noise
    )

    near = within_noise(T, noise, derivative_noise, side_terms(samples, trend=trend))
    problem = cp.Problem(cp.Minimize(T.w_star_norm(exact=switch(exact_norm, "exact_norm"))), near)

    choices = choices.with_notes(*merged_rows(samples, trend)).with_settings(
        noise=noise,
        grid_factor=float(grid_factor),
        derivative_noise=derivative_noise,
        exact_norm=exact_norm or None,
        trend=trend or None,
    )
    return _smoothest_within(slack, problem, choices, solve)


def worst_misfit(T: TrigVariable, side: cp.Expression | None = None) -> cp.Expression:
    """max_j |y_j - T(x_j)|, plus the same for each other kind of observation.

    Those are brought to the units of y: a slope counts as its change over 1 / N radians.
    """
    samples = T.samples
    misfit = sup((T(samples.x) if side is None else T(samples.x) + side) - samples.y)
    for observed in samples.observations:
        operator = observed.operator(samples.domain, T.space)
        misfit += sup(T.apply(operator) - observed.values) / operator.gain
    return misfit


def _smoothest_within(
    slack: float | None, problem: cp.Problem, choices: Choices, solve: Solve
) -> Statement:
    """`problem` itself; or that of the smoothest polynomial within `slack` of its optimum."""
    if variable(problem).samples.sigma is not None:
        choices = choices.with_notes(
            "The samples' `sigma` plays no part in this fit, which bounds every residual alike. "
            "`estimator=smooth` weighs the rows by it."
        )
    if slack is None:
        note = "The minimiser need not be unique; `slack=0.2` picks a smooth one that is."
        return Statement(problem, choices.with_notes(note))
    T, slack = variable(problem), ratio(slack, "slack")
    # The second problem has no matrix-free method, which should not take the first to find out.
    require_memory(12 * T.space.size**2, "`slack`", "Lower `degree`, or leave it out.")
    first = solve(Statement(problem))
    assert first.objective is not None
    assert first.lower_bound is not None
    # The proven bound is the same under every solver, which its objective is not.
    ceiling = max((1 + slack) * first.lower_bound, first.objective)

    smoothest = cp.Problem(
        cp.Minimize(T.sobolev_norm(SMOOTHNESS_ORDER, mean=False)),
        [*problem.constraints, problem.objective.expr <= ceiling],
    )

    note = (
        f"The first objective is at least {first.lower_bound:.7g}. This is the smoothest "
        f"polynomial that keeps it within {ceiling:.7g}; the objective shown is its Sobolev norm."
    )
    return Statement(smoothest, choices.with_settings(slack=slack).with_notes(note))
