"""The interpolant of Theorem 2.1."""

import math
from typing import Any

import cvxpy as cp

from mintorus.errors import InputError
from mintorus.estimators.degree import unknown
from mintorus.estimators.interpolation import least_norm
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
) -> cp.Problem:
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
    T = unknown(samples, degree, grid_factor=grid_factor, interpolating=True)
    T.record({"grid_factor": float(grid_factor)} | ({"alpha": float(alpha)} if alpha else {}))
    return least_norm(T, sup(T.on_grid() - f.at_angles(T.nodes().angles)))
