"""A Program handed to a general solver, through CVXPY."""

from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.linalg import qr, solve_triangular

from mintorus.linalg.operators import Diagonal, Operator
from mintorus.modelling.program import Block, Cost, Program, Solution
from mintorus.runtime.arrays import Floats
from mintorus.solvers.equalities import Equalities
from mintorus.solvers.interior import relaxed
from mintorus.solvers.least_squares import LeastNorm, Squares
from mintorus.solvers.separable import factors
from mintorus.solvers.stopping import RESOLUTION, Stopping
from mintorus.solvers.table import GeneralSolver


class Statement:
    """A CVXPY problem being written over u = `origin` + `stretch` * its variable."""

    def __init__(self, origin: Floats, stretch: Floats) -> None:
        self.origin, self.stretch = origin, stretch
        self.unknown = cp.Variable(len(stretch))
        self.u = origin + cp.multiply(stretch, self.unknown)
        self.constraints: list[cp.Constraint] = []

    def image(self, operator: Operator, factor: float) -> cp.Expression:
        """factor * operator * u, with a variable between each stage and the next.

        The last stage has none: ECOS and Clarabel break down on dense rows of free variables.
        """
        chain = factors(operator)
        chain[0] = chain[0] @ sparse.diags_array(self.stretch)
        values = self.unknown
        for matrix in chain[:-1]:
            product = matrix @ values
            values = cp.Variable(matrix.shape[0], value=product.value)
            self.constraints.append(values == product)
        return (factor * chain[-1]) @ values + factor * operator.forward(self.origin)

    def confine(self, block: Block, height: Any = 0) -> None:
        """Explicit rows, since CVXPY's norm_inf is refused for SCS and can mislead HiGHS."""
        values = self.image(block.operator, block.factor)
        self.constraints += [sign * (values - limit) <= height for sign, limit in block.sides]

    def cost(self, cost: Cost, size: float = 1.0) -> cp.Expression:
        """The cost over `size`."""
        total = cp.Constant(cost.constant / size)
        if cost.linear is not None:
            total += cost.linear / size @ self.u
        for block in cost.sups:
            height = cp.Variable()
            self.confine(block, height)
            total += block.weight / size * height
        for block in cost.squares:
            root = np.sqrt(block.weight / size)
            total += cp.sum_squares(
                self.image(block.operator, root * block.factor) - root * block.target
            )
        return total


def solve_generally(
    program: Program, solver: GeneralSolver, stopping: Stopping, optimum: float | None
) -> Solution:
    """`optimum`, if it is roughly known, sets the scale of a sum of squares."""
    if program.is_least_squares:
        return _least_squares(program, solver, stopping)
    size = (
        max(optimum, program.objective.at_residual(RESOLUTION))
        if optimum and program.objective.squares
        else 1.0
    )
    # Each coefficient is measured from where the squares are least, by how much they let it move.
    hessian = np.zeros(program.space.size)
    for block in program.objective.squares:
        rows = 1 if isinstance(block.operator, Diagonal) else block.size
        hessian += block.weight / size * rows * block.sizes**2
    origin = relaxed(program, stopping).u if program.objective.squares else 0 * hessian
    statement = Statement(origin, 1 / np.sqrt(np.maximum(hessian, 1)))
    objective = statement.cost(program.objective, size)
    for block in program.bounds:
        statement.confine(block)
    budgets = [statement.cost(budget) <= 0 for budget in program.budgets]
    equalities = Equalities(program)
    if len(equalities):
        q, r = qr((equalities.rows * statement.stretch).T, mode="economic")
        target = solve_triangular(r, equalities.target - equalities.rows @ origin, trans="T")
        statement.constraints.append(q.T @ statement.unknown == target)
    problem = cp.Problem(cp.Minimize(objective), statement.constraints + budgets)
    stopped = solver.run(problem, stopping)
    return Solution(equalities.project(statement.u.value), stopped=stopped)


def _least_squares(program: Program, solver: GeneralSolver, stopping: Stopping) -> Solution:
    """Weights may span thirty orders of magnitude, so the solver gets orthonormal rows."""
    system = Squares(program)
    if not system.count:
        return Solution(system.mean)
    if system.by_rows:
        form = LeastNorm(system)
        basis, target = form.route.basis, form.route.target(form.values)
        size = float(np.linalg.norm(target)) or 1.0
        w = cp.Variable(basis.shape[1])
        rows = [basis @ w == target / size] if len(target) else []
        stopped = solver.run(cp.Problem(cp.Minimize(cp.sum_squares(w)), rows), stopping)
        return Solution(form.solution(size * w.value).u, stopped=stopped)
    triangle, target, scales = system.by_columns().compressed(system.values())
    size = float(np.linalg.norm(target)) or 1.0
    w = cp.Variable(len(target))
    stopped = solver.run(
        cp.Problem(cp.Minimize(cp.sum_squares(triangle @ w - target / size))), stopping
    )
    return Solution(system.mean + size * scales * w.value, stopped=stopped)
