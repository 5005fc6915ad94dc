"""Sums of squares in the objective, which the program holds as rows with weights.

CVXPY would give each residual a variable and an equality, for presolve to take out again. So it is
given one variable for the whole sum, whose cost is the weight, and the residuals as plain rows.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import cvxpy as cp

from mintorus.modelling.program import Kind, Program


def residuals(node: Any) -> tuple[cp.Expression, float] | None:
    """The affine e and the number d, if `node` is |e|^2 / d."""
    if not (isinstance(node, cp.quad_over_lin) and node.shape == () and not node.is_constant()):
        return None
    errors, divisor = node.args
    plain = errors.is_affine() and errors.is_real() and isinstance(divisor, cp.Constant)
    return (errors, divisor.value.item()) if plain and divisor.value.item() > 0 else None


class Squares:
    """The `constraints` are not meant to hold. They make CVXPY write out the rows."""

    def __init__(self) -> None:
        self.constraints: list[cp.Constraint] = []
        self._sums: dict[int, tuple[cp.Variable, float]] = {}

    def stand_in(self, errors: cp.Expression, divisor: float) -> cp.Variable:
        self.constraints.append(rows := cp.Zero(errors))
        self._sums[rows.id] = (total := cp.Variable()), divisor
        return total

    def weighed(
        self, program: Program, constraints: Sequence[cp.Constraint], columns: Mapping[int, int]
    ) -> Program:
        """`program` with the squares in its objective. Its rows are those of the `constraints`."""
        if not self._sums:
            return program
        kinds, weights, cost = program.kinds.copy(), program.weights.copy(), program.cost.copy()
        end = 0
        for each in constraints:  # the equalities come first
            rows = slice(end, end := end + each.size)
            if each.id in self._sums:
                total, divisor = self._sums[each.id]
                kinds[rows], weights[rows] = Kind.SQUARE, cost[columns[total.id]] / divisor
                cost[columns[total.id]] = 0
        return replace(program, kinds=kinds, weights=weights, cost=cost)
