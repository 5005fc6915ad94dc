"""How far inequalities that were stated on a grid are broken between its nodes."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import Any

import cvxpy as cp
import numpy as np

from mintorus.errors import InfeasibleError
from mintorus.linalg.operators import Mapped, Operator
from mintorus.modelling.canonical import Canonical
from mintorus.modelling.expressions import Image
from mintorus.modelling.over_uses import find_overs
from mintorus.modelling.presolve import Presolve
from mintorus.modelling.program import Kind, Program
from mintorus.runtime.arrays import Floats
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.extrema import maximum, sup_norm
from mintorus.torus.transforms import Grid


def between_nodes(problem: cp.Problem) -> float | None:
    """A bound on how far any inequality on a grid is broken between its nodes; None if none is.

    It is in the units of the constraint as written.
    """
    worst = [
        excess
        for constraint in problem.constraints
        if not isinstance(constraint, cp.constraints.Equality) and _has_grid(constraint)
        if not find_overs(cp.Problem(cp.Minimize(0), [constraint]))
        for excess in _overshoots(constraint)
    ]
    return max(0.0, *worst) if worst else None


def _on_grid(operator: Operator) -> bool:
    if isinstance(operator, Mapped):
        return _on_grid(operator.inner)
    return isinstance(operator, Evaluation) and isinstance(operator.sites, Grid)


def _has_grid(node: Any, besides: Container[Any] = frozenset()) -> bool:
    if isinstance(node, Image):
        return _on_grid(node.operator)
    return any(_has_grid(each, besides) for each in node.args if each not in besides)


def _limits(node: Any) -> Iterator[cp.Expression]:
    """The unknown parts that are off the grid, or are shared by all its nodes, as a mean is."""
    for each in () if isinstance(node, Image) else node.args:
        if _has_grid(each) and not (each.size == 1 < node.size and each.is_affine()):
            yield from _limits(each)
        elif not each.is_constant():
            yield each


def _overshoots(constraint: cp.Constraint) -> list[float]:
    """One for each grid and side, from the rows that hold one value and a constant."""
    fixed = {each: cp.Constant(each.value) for each in _limits(constraint)}
    if not _has_grid(constraint, besides=fixed):
        return []
    canonical = Canonical(cp.Problem(cp.Minimize(0), [constraint]), fixed)
    try:
        program: Program = Presolve(canonical.program).program
    except InfeasibleError:  # a row of other variables alone, which rounding breaks
        return []
    u = np.concatenate([each.value for each in canonical.polynomials])
    columns, factors = program.sites
    plain, found = (program.kinds == Kind.NONNEG) & (program.lengths == 1), []
    for operator, source, image in program.transforms:
        own = plain & (columns >= image.start) & (columns < image.stop)
        for sign in (1, -1):
            if _on_grid(operator) and len(rows := np.flatnonzero(own & (sign * factors < 0))):
                sites, scales = columns[rows] - image.start, np.abs(factors[rows])
                found.append(
                    _overshoot(operator, sign * u[source], sites, scales, program.offset[rows])
                )
    return found


def _overshoot(
    operator: Any, u: Floats, sites: np.ndarray, scales: Floats, limits: Floats
) -> float:
    """A bound on scales * values - limits, in the cells whose corners are all among `sites`."""
    while isinstance(operator, Mapped):
        u, operator = operator.matrix @ u, operator.inner
    space, orders = operator.space, np.array(operator.orders)
    if len(np.unique(sites)) == operator.shape[0] and not (np.ptp(scales) or np.ptp(limits)):
        return scales[0] * maximum(space, u, operator.orders, 1e-6).upper - limits[0]
    # Within a cell, a function is this close to the multilinear interpolant of its corners.
    sag = sum(
        (2 * np.pi / count) ** 2 / 8 * sup_norm(space, u, (orders + 2 * unit).tolist()).upper
        for count, unit in zip(operator.sites.shape, np.eye(space.q, dtype=int), strict=True)
    )
    return float((scales * operator.forward(u)[sites] - limits).max() + scales.max() * sag)
