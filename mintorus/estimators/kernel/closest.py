"""The interpolant of Theorem 2.1."""

import math
from typing import Any

import cvxpy as cp

from mintorus.errors import InputError
from mintorus.estimators.degree import make_variable
from mintorus.estimators.interpolation import merged_rows, within_noise
from mintorus.estimators.statement import Statement
from mintorus.modelling.expressions import sup
from mintorus.runtime.checks import positive
from mintorus.torus.frequencies import Degree
from mintorus.torus.known import Known
from mintorus.torus.samples import Samples


def closest(
    samples: Samples,
    *,
    known: Any,
    degree: Degree | None = None,
    alpha: float | None = None,
    grid_factor: float = 8,
) -> Statement:
    """The interpolant nearest to f = `known` in the sup norm on the grid.

    `alpha` sets the degree m = (1 + 2/alpha) pi / eta, at which ||f - T|| <= (2 + alpha) E_m(f).
    """
    f = Known(known, samples.domain)
    if alpha is not None:
        if degree is not None or samples.q > 1:
            raise InputError(
                "`alpha` gives Theorem 2.1's degree for one input. Give either it or `degree`, "
                "and `degree` for several inputs."
            )
        m = (1 + 2 / positive(alpha, "alpha")) * math.pi / samples.points.separation
        degree = math.floor(round(m, 6)) + 1  # H_N holds the frequencies below N
    T, choices = make_variable(samples, degree, grid_factor=grid_factor, interpolating=True)

    distance = sup(T.on_grid() - f.at_angles(T.nodes().angles))
    problem = cp.Problem(cp.Minimize(distance), within_noise(T))

    choices = choices.with_settings(grid_factor=float(grid_factor), alpha=alpha)
    return Statement(problem, choices.with_notes(*merged_rows(samples)))
