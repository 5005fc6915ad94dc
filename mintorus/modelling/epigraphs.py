"""A cone program from a problem of the common atoms, in one walk over its expressions.

Each convex atom becomes a variable with rows that keep it in the atom's epigraph, which the rules
of DCP make exact (Grant and Boyd's graph implementations). CVXPY's reductions do the same for every
atom, but cost several times as much as a small solve, and on many samples most of the memory.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from mintorus.modelling.affine import Affine, concatenated, rearranged, total
from mintorus.modelling.entries import Entries
from mintorus.modelling.expressions import Coefficients, Flat, Image, ImageKey
from mintorus.modelling.program import Kind, Program
from mintorus.runtime.arrays import Floats, Ints

# Atoms are known by name, since CVXPY exports few of their classes. It gets any that it renames.
REARRANGEMENTS = {"index", "special_index", "reshape", "transpose", "Promote", "Hstack", "Vstack"}
TWO_NORMS = {"Pnorm", "PnormApprox"}
CONSTRAINTS = {"Inequality": Kind.NONNEG, "Equality": Kind.ZERO}


class OtherAtomError(Exception):
    """The problem has a part for which there is no rule here."""


class _Rows(NamedTuple):
    """`key` is the id of a constraint. `sums` has the column that each square is added to."""

    kind: int
    values: Affine
    places: Ints | int = 0
    key: int | None = None
    sums: Ints | None = None


class Epigraphs:
    """The rows of a problem. A sum of squares has columns too, whose costs become its weights."""

    def __init__(
        self,
        objective: cp.Minimize | cp.Maximize,
        constraints: Sequence[cp.Constraint],
        substitutes: Mapping[cp.Expression, cp.Expression],
    ) -> None:
        self._objective, self._constraints, self._substitutes = objective, constraints, substitutes
        self._bounds: dict[cp.Expression, Affine] = {}  # of the convex atoms

    def flat(self) -> Flat:
        """For the present values of the parameters. Rows that hold none are written only once."""
        with np.errstate(all="ignore"):  # what is not finite is refused afterwards
            written = [*self._bounds, *self._constraints]
            if not self._bounds or any(each.parameters() for each in written):
                self._start()
            goal = self._affine(self._objective.args[0])
        return self._minimising(-goal if isinstance(self._objective, cp.Maximize) else goal)

    def _start(self) -> None:
        self._columns, self._bounds = 0, {}
        self._images: dict[ImageKey, Affine] = {}
        self._variables: dict[int, Affine] = {}
        self._squares: dict[int, slice] = {}  # the columns that sum them, by the first
        self._rows: list[_Rows] = []
        for each in self._constraints:
            if (kind := CONSTRAINTS.get(type(each).__name__)) is None:
                raise OtherAtomError
            smaller, larger = map(self._affine, each.args)
            self._add(_Rows(kind, larger - smaller, key=each.id))

    def _add(self, rows: _Rows) -> None:
        if any(first in self._squares for first in rows.values.blocks):
            raise OtherAtomError  # a square that is no term of the objective needs a cone
        self._rows.append(rows)

    def _affine(self, node: Any) -> Affine:
        """What stands for `node`: itself if it is affine, and otherwise a bound on it."""
        node = self._substitutes.get(node, node)
        if isinstance(node, Image):
            return self._image(node.args[1], node.operator)
        if isinstance(node, Coefficients):
            return self._image(node, node.identity)
        if node.is_constant():
            return Affine(_dense(node))
        if isinstance(node, cp.Variable):
            if any(each is not None and each is not False for each in node.attributes.values()):
                raise OtherAtomError
            if node.id not in self._variables:
                self._variables[node.id] = self._variable(node.shape)
            return self._variables[node.id]
        if not (found := self._linear(node) or self._bounds.get(node)):
            found = self._bounds[node] = self._convex(node)
        if found.offset.shape != node.shape:
            raise OtherAtomError
        return found

    def _linear(self, node: Any) -> Affine | None:
        match type(node).__name__, node.args:
            case "AddExpression", terms:
                return total([self._affine(each) for each in terms])
            case "NegExpression", [a]:
                return -self._affine(a)
            case "multiply", [a, b]:
                factor, other = (a, b) if a.is_constant() else (b, a)
                return self._affine(other).times(_dense(factor))
            case "DivExpression", [a, b]:
                return self._affine(a).times(1 / _dense(b))
            case "MulExpression", [a, b] if a.is_constant() and b.ndim == 1 and a.ndim <= 2:
                return self._affine(b).mapped(_entries(_value(a)), node.shape)
            case "MulExpression", [a, b] if b.is_constant() and a.ndim == 1 and b.ndim <= 2:
                return self._affine(a).mapped(_entries(_value(b).T), node.shape)
            case "Sum", [a]:
                return self._affine(a).sums(_groups(node), node.shape)
            case name, parts if name in REARRANGEMENTS:
                return rearranged(node.numeric, [self._affine(each) for each in parts])
        return None

    def _convex(self, node: Any) -> Affine:
        match type(node).__name__, node.args:
            case "abs", [a]:
                return self._magnitude(self._affine(a))
            case "norm1", [a]:
                return self._magnitude(self._affine(a)).sums(_groups(node), node.shape)
            case ("norm_inf", [a]) | ("max", [cp.abs(args=[a])]):
                return self._above([values := self._affine(a), -values], node.shape, _groups(node))
            case "max", [a]:
                return self._above([self._affine(a)], node.shape, _groups(node))
            case "min", [a]:
                return -self._above([-self._affine(a)], node.shape, _groups(node))
            case "maximum", parts:
                return self._above([self._affine(each) for each in parts], node.shape)
            case "minimum", parts:
                return -self._above([-self._affine(each) for each in parts], node.shape)
            case _, [a] if _is_two_norm(node):
                return self._two_norms(self._affine(a), _groups(node), node.shape)
            case "quad_over_lin", [a, b] if isinstance(b, cp.Constant) and _dense(b).item() > 0:
                sums = self._sums_of_squares(self._affine(a), _groups(node), node.shape)
                return sums.times(1 / _dense(b).reshape(()))
            case "Power" | "PowerApprox", [a] if (
                isinstance(node.p, cp.Constant) and node.p.value == 2
            ):
                if _is_two_norm(a):
                    return self._sums_of_squares(self._affine(a.args[0]), _groups(a), a.shape)
                return self._sums_of_squares(values := self._affine(a), values.index, a.shape)
            case "HuberAtom", [a]:  # the least (a - w)^2 + 2 M |w|
                wild = self._variable(a.shape)
                squares = self._sums_of_squares(self._affine(a) - wild, wild.index, a.shape)
                return squares + self._magnitude(wild).times(2 * _dense(node.M))
            case "exp", [a]:
                parts = [self._affine(a), Affine(np.ones(a.shape)), self._variable(a.shape)]
                cones = rearranged(lambda own: np.stack(own, axis=-1), parts)
                self._add(_Rows(Kind.EXP, cones, np.tile([0, 1, 2], a.size)))
                return parts[2]
        raise OtherAtomError

    def _variable(self, shape: tuple[int, ...]) -> Affine:
        found = Affine.variable(self._columns, shape)
        self._columns += found.offset.size
        return found

    def _image(self, *key: Any) -> Affine:
        if key not in self._images:
            self._images[key] = self._variable(key[1].shape[:1])
        return self._images[key]

    def _magnitude(self, values: Affine) -> Affine:
        return self._above([values, -values], values.offset.shape)

    def _above(
        self, parts: list[Affine], shape: tuple[int, ...], groups: Ints | None = None
    ) -> Affine:
        bound = self._variable(shape)
        spread = bound if groups is None else bound.take(groups)
        for each in parts:
            self._add(_Rows(Kind.NONNEG, spread - each))
        return bound

    def _two_norms(self, values: Affine, groups: Ints, shape: tuple[int, ...]) -> Affine:
        bound = self._variable(shape)
        order = np.argsort(np.append(bound.index, groups), kind="stable")
        places = np.arange(len(order)) % (len(order) // bound.offset.size)
        self._add(_Rows(Kind.SOC, concatenated([bound, values]).take(order), places))
        return bound

    def _sums_of_squares(self, values: Affine, groups: Ints, shape: tuple[int, ...]) -> Affine:
        self._add(_Rows(Kind.SQUARE, values, sums=self._columns + groups))
        first, sums = self._columns, self._variable(shape)
        self._squares[first] = slice(first, self._columns)
        return sums

    def _minimising(self, goal: Affine) -> Flat:
        """The program that minimises `goal`. Columns that summed squares are left empty."""
        blocks = sorted(self._rows, key=lambda each: each.kind)
        values = concatenated([each.values for each in blocks])
        cost = goal.entries.transposed_times(np.ones(1), self._columns)
        count, end, duals = len(values.offset), 0, {}
        kinds, places, weights = np.zeros(count, np.int8), np.zeros(count, int), np.zeros(count)
        for each in blocks:
            own = slice(end, end := end + each.values.offset.size)
            kinds[own], places[own] = each.kind, each.places
            if each.sums is not None:
                columns = each.sums.ravel()
                weights[own], cost[columns] = cost[columns], 0
            elif each.key is not None:
                duals[each.key] = own, each.values.offset.shape
        variables = {key: (min(v.blocks), v.offset) for key, v in self._variables.items()}

        def invert(x: Floats, y: Floats) -> tuple[dict[int, Any], dict[int, Any]]:
            return (
                {
                    k: x[at : at + like.size].reshape(like.shape)
                    for k, (at, like) in variables.items()
                },
                {key: y[own].reshape(shape)[()] for key, (own, shape) in duals.items()},
            )

        arrays = values.entries, values.offset, kinds, places, weights, cost
        program = Program(
            [], slice(0, 0), slice(0, len(cost)), *arrays, goal.offset.item(), np.zeros(0, int)
        )
        images = {key: min(each.blocks) for key, each in self._images.items()}
        return Flat(program, images, invert, list(self._squares.values()))


def _is_two_norm(node: Any) -> bool:
    return type(node).__name__ in TWO_NORMS and node.p == 2


def _groups(node: Any) -> Ints:
    """For each entry of a reduction's argument, the flat index of the result that it goes into."""
    shape, axis = node.args[0].shape, getattr(node, "axis", None)
    if axis is None:
        return np.zeros(shape, int)
    kept = np.array(shape)
    kept[np.atleast_1d(axis)] = 1
    return np.broadcast_to(np.arange(node.size).reshape(kept), shape)


def _value(constant: cp.Expression) -> Any:
    if constant.is_complex() or not constant.size:
        raise OtherAtomError
    return constant.value


def _dense(constant: cp.Expression) -> Floats:
    value = _value(constant)
    return np.asarray(value.toarray() if sparse.issparse(value) else value, float)


def _entries(matrix: Any) -> Entries:
    found = sparse.coo_array(matrix if matrix.ndim == 2 else matrix.reshape(1, -1))
    return Entries(found.row.astype(int), found.col.astype(int), found.data.astype(float))
