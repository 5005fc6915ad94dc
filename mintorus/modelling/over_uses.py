"""How a problem uses each `over`: whether it may, and which of the two ends matter."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.elementwise.elementwise import Elementwise

from mintorus.errors import InputError
from mintorus.modelling.over import Over

_t = cp.Variable(2)  # CVXPY does not export the classes behind its operators
REDUCTIONS, STACK = (cp.max, cp.min, cp.norm_inf), type(cp.hstack([_t, _t]))
POINTWISE = (
    Elementwise,
    cp.multiply,
    cp.NonNeg,
    *map(type, (_t + _t, -_t, _t / 2, _t <= 0, _t == 0)),
)


SIGNS = {"Inequality": (1, -1), "NonNeg": (-1,)}  # of each argument, as in `_paths`


class Use(NamedTuple):
    """`sides` has the end that stands for each entry: 0 for the least, and 1 for the greatest.

    An equality holds the function `constant` on its region.
    """

    sides: tuple[int, int]
    constant: bool


def find_overs(problem: cp.Problem) -> list[Over]:
    """Each `over` in the problem. It refuses one that is used other than point by point."""
    found: dict[Over, None] = {}
    for part in (problem.objective, *problem.constraints):
        _sources(part, found)
    return list(found)


def _sources(node: Any, found: dict[Over, None]) -> set[Over]:
    """The `over`s on whose points the entries of `node` range."""
    if isinstance(node, Over):
        found[node] = None
        return {node}
    each = [_sources(argument, found) for argument in node.args]
    if not (sources := set().union(*each)):
        return sources
    if isinstance(node, REDUCTIONS) and node.size == 1:
        return set()
    if isinstance(node, STACK) and all(len(a.shape) < 2 for a in node.args):
        return sources
    shapes = {argument.shape for argument, own in zip(node.args, each, strict=True) if own}
    uniform = all(_is_uniform(a) for a, own in zip(node.args, each, strict=True) if not own)
    if sum(map(bool, each)) > 1 and len(sources) > 1:
        raise InputError(
            "Two `over`s can be combined only on the same region, and before anything else is "
            "done to them, as in cp.abs(T.over() - 2 * S.over() - 1) <= 3."
        )
    if not (uniform and shapes == {node.shape} and isinstance(node, POINTWISE)):
        raise InputError(
            f"`over` stands for every point of a region, so it can be used point by point with "
            f"scalars, in constraints, and in cp.max, cp.min and cp.norm_inf; not like this in "
            f"{type(node).__name__}. For sums and vectors of values, use T(x) or T.on_grid()."
        )
    return sources


def _is_uniform(node: Any) -> bool:
    """Whether all the entries of `node` are one scalar."""
    if node.size == 1 or (len(node.args) == 1 and node.args[0].size == 1):
        return True
    return bool(node.args) and all(map(_is_uniform, node.args)) and isinstance(node, POINTWISE)


def uses(problem: cp.Problem) -> dict[Over, Use]:
    """In a monotone function such as a logarithm, one end stands for both.

    Nothing would bound the other. Presolve drops such an end from linear rows, but not from cones.
    """
    roots = [(problem.objective.expr, 1 if isinstance(problem.objective, cp.Minimize) else -1)]
    equalities = []
    for each in problem.constraints:
        signs = SIGNS.get(type(each).__name__, [0] * len(each.args))
        roots += zip(each.args, signs, strict=True)
        if isinstance(each, cp.constraints.Equality) and _holds_over(each):
            equalities.append(each.args)
    paths, found = [path for root in roots for path in _paths(*root)], {}
    for over in dict.fromkeys(path[0] for path in paths):
        signs, curved = zip(*(path[1:] for path in paths if path[0] is over), strict=True)
        side = int(signs[0] > 0)
        one_sided = any(curved) and set(signs) in ({1}, {-1})
        constant = any(np.any(_slope(a, over) != _slope(b, over)) for a, b in equalities)
        found[over] = Use((side, side) if one_sided else (0, 1), constant)
    return found


def _paths(node: Any, sign: int, curved: bool = False) -> Iterator[tuple[Over, int, bool]]:
    """Each `over` in `node`, its sign, and whether the way to it is through a nonlinear function.

    The sign is 1 if only a rise can do harm, -1 if only a fall, and otherwise 0.
    """
    if isinstance(node, Over):
        yield node, sign, curved
        return
    for index, argument in enumerate(node.args):
        if _holds_over(argument):
            own = sign if node.is_incr(index) else -sign if node.is_decr(index) else 0
            # A fall can also leave the function's domain.
            limited = own > 0 and len(node.domain) > sum(len(each.domain) for each in node.args)
            bends = isinstance(node, Elementwise) and not node.is_atom_affine()
            yield from _paths(argument, 0 if limited else own, curved or bends)


def _holds_over(node: Any) -> bool:
    return isinstance(node, Over) or any(map(_holds_over, node.args))


def _slope(node: Any, over: Over) -> Any:
    return _at(node, over, 1) - _at(node, over, 0)


def _at(node: Any, over: Over, value: float) -> Any:
    """An affine `node` where `over` has this value, and every other unknown is zero."""
    if isinstance(node, Over):
        return np.full(2, value * (node is over), float)
    if _holds_over(node):
        return node.numeric([_at(each, over, value) for each in node.args])
    return node.value if node.is_constant() else np.zeros(node.shape)
