"""Any other convex problem, scaled in place and handed to a general solver.

Its tree is copied with each variable in the data's units and each atom's argument of size one, so
that the variables CVXPY adds for the atoms are of size one too.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.elementwise.huber import HuberAtom
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.pnorm import Pnorm
from cvxpy.constraints import Equality, Inequality

from mintorus.linalg.operators import Operator
from mintorus.modelling.expressions import Image, sup
from mintorus.modelling.reader import empty_program
from mintorus.modelling.variable import variable
from mintorus.solvers.general import Statement
from mintorus.solvers.stopping import Stopping
from mintorus.solvers.table import GeneralSolver

HOMOGENEOUS = (cp.abs, cp.norm1, cp.norm_inf, Pnorm, cp.max, cp.min, cp.maximum, cp.minimum,
               cp.sum_largest, cp.quad_over_lin)  # fmt: skip


def operators(node: Any) -> Iterator[Operator]:
    """The operators in a problem or an expression."""
    if isinstance(node, Image):
        yield node.operator
    for child in [node.objective, *node.constraints] if isinstance(node, cp.Problem) else node.args:
        yield from operators(child)


class Rescaled:
    """A copy of `problem` in which everything is of size about one."""

    def __init__(self, problem: cp.Problem) -> None:
        self.problem, self.T = problem, variable(problem)
        self.units = empty_program(self.T).units
        self.statement = Statement(np.zeros(self.T.size), np.ones(self.T.size))
        # Sizes are read off at one fixed point, where the polynomial varies as much as the data.
        self._random = np.random.default_rng(0)
        self._probe = self._random.normal(size=self.T.size) / np.sqrt(self.T.size)
        self.statement.unknown.value = self._probe
        unknown = self.units.offset + self.units.scale * self.statement.unknown
        self._copies = {id(self.T.unknowns): unknown}
        objective = self._copy(problem.objective.expr)
        self.objective = type(problem.objective)(objective / _size(objective))
        self._sizes: list[float] = []
        self.constraints = [self._constraint(each) for each in problem.constraints]

    def solve(self, solver: GeneralSolver, stopping: Stopping) -> bool:
        """Give the problem's variables their values; say whether the solver stopped at a limit."""
        scaled = cp.Problem(self.objective, self.constraints + self.statement.constraints)
        stopped = solver.run(scaled, stopping)
        for each in self.problem.variables():
            if each is self.T.unknowns:
                each.save_value(self.units.coefficients(self.statement.unknown.value))
            else:
                each.save_value(self._copies[id(each)].value)
        return stopped

    def violation(self) -> float:
        """By how much the variables' values break a constraint, as a share of its size."""
        pairs = zip(self.problem.constraints, self._sizes, strict=True)
        return max((float(np.max(each.violation())) / size for each, size in pairs), default=0.0)

    def _constraint(self, constraint: cp.Constraint) -> cp.Constraint:
        sides, size = [self._copy(side) for side in constraint.args], 1.0
        if isinstance(constraint, Equality | Inequality):
            size = _size(sides[0] - sides[1])
            sides = [side / size for side in sides]
        self._sizes.append(size)
        return constraint.copy(sides)

    def _copy(self, node: cp.Expression) -> cp.Expression:
        if id(node) not in self._copies:
            self._copies[id(node)] = node if node.is_constant() else self._rewrite(node)
        return self._copies[id(node)]

    def _rewrite(self, node: cp.Expression) -> cp.Expression:
        if isinstance(node, Image):
            operator, units = node.operator, self.units
            values = self.statement.image(operator, 1 / operator.gain)
            return operator.forward(units.offset) + units.scale * operator.gain * values
        if isinstance(node, cp.Variable):
            attributes = {
                name: value
                for name, value in node.attributes.items()
                if value is not False and value is not None
            }
            twin = cp.Variable(node.shape, **attributes)
            twin.project_and_assign(self._random.uniform(0.5, 1, node.shape))
            return self.units.scale * twin if attributes.keys() <= {"nonneg", "nonpos"} else twin
        arguments = [self._copy(argument) for argument in node.args]
        if isinstance(node, cp.quad_over_lin) and arguments[1].is_constant():
            size = _size(arguments[0])
            return size**2 * node.copy([arguments[0] / size, arguments[1]])
        if not isinstance(node, (*HOMOGENEOUS, Power, HuberAtom)):
            return node.copy(arguments)
        size = max(map(_size, arguments))
        arguments = [argument / size for argument in arguments]
        if isinstance(node, HuberAtom):
            return size**2 * cp.huber(arguments[0], float(node.M.value) / size)
        if isinstance(node, cp.norm_inf) and node.shape == ():
            return size * sup(arguments[0])
        return size ** (float(node.p.value) if isinstance(node, Power) else 1) * node.copy(
            arguments
        )


def _size(expression: cp.Expression) -> float:
    """The largest finite entry at the probe; 1 if there is none."""
    with np.errstate(all="ignore"):  # the probe may lie outside an atom's domain
        entries = np.abs(np.ravel(expression.value))
    return float(entries[np.isfinite(entries)].max(initial=0)) or 1.0
