"""A Program handed to a general solver, through CVXPY."""

from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.linalg import qr, solve_triangular

from mintorus.modelling.program import Block, Cost, Program, Solution
from mintorus.solvers.equalities import Equalities
from mintorus.solvers.least_squares import LeastNorm, LeastSquares
from mintorus.solvers.separable import factors
from mintorus.solvers.stopping import Stopping
from mintorus.solvers.table import GeneralSolver
from mintorus.torus.arrays import Floats
from mintorus.torus.operators import Diagonal, Operator


class Statement:
    """A CVXPY problem being written over u = `stretch` * its variable."""

    def __init__(self, stretch: Floats) -> None:
        self.stretch = stretch
        self.unknown = cp.Variable(len(stretch))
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
        return (factor * chain[-1]) @ values

    def confine(self, block: Block, height: Any = 0) -> None:
        """Explicit rows, since CVXPY's norm_inf is refused for SCS and can mislead HiGHS."""
        values = self.image(block.operator, block.factor)
        self.constraints += [sign * (values - limit) <= height for sign, limit in block.sides]

    def cost(self, cost: Cost) -> cp.Expression:
        total = cp.Constant(cost.constant)
        if cost.linear is not None:
            total += (cost.linear * self.stretch) @ self.unknown
        for block in cost.sups:
            height = cp.Variable()
            self.confine(block, height)
            total += block.weight * height
        for block in cost.squares:
            root = np.sqrt(block.weight)
            total += cp.sum_squares(
                self.image(block.operator, root * block.factor) - root * block.target
            )
        return total


def solve_generally(program: Program, solver: GeneralSolver, stopping: Stopping) -> Solution:
    if program.is_least_squares:
        return _least_squares(program, solver, stopping)
    precision = np.zeros(program.space.size)
    for block in program.objective.squares:
        precision += block.sizes**2 if isinstance(block.operator, Diagonal) else 0
    statement = Statement(1 / np.sqrt(np.maximum(precision, 1)))
    objective = statement.cost(program.objective)
    for block in program.bounds:
        statement.confine(block)
    budgets = [statement.cost(budget) <= 0 for budget in program.budgets]
    equalities = Equalities(program)
    if len(equalities):
        q, r = qr((equalities.rows * statement.stretch).T, mode="economic")
        target = solve_triangular(r, equalities.target, trans="T")
        statement.constraints.append(q.T @ statement.unknown == target)
    problem = cp.Problem(cp.Minimize(objective), statement.constraints + budgets)
    stopped = solver.run(problem, stopping)
    return Solution(
        equalities.project(statement.stretch * statement.unknown.value), stopped=stopped
    )


def _least_squares(program: Program, solver: GeneralSolver, stopping: Stopping) -> Solution:
    """Weights may span thirty orders of magnitude, so the solver gets orthonormal rows."""
    system = LeastSquares(program)
    if system.by_rows and system.count:
        form = LeastNorm(system)
        size = float(np.linalg.norm(form.target)) or 1.0
        w = cp.Variable(form.rows.shape[1])
        rows = [form.rows @ w == form.target / size] if len(form.target) else []
        stopped = solver.run(cp.Problem(cp.Minimize(cp.sum_squares(w)), rows), stopping)
        return Solution(form.solution(size * w.value).u, stopped=stopped)
    triangle, target, lengths = system.compressed()
    size = float(np.linalg.norm(target)) or 1.0
    w = cp.Variable(len(target))
    stopped = solver.run(
        cp.Problem(cp.Minimize(cp.sum_squares(triangle @ w - target / size))), stopping
    )
    return Solution(size * w.value / lengths, stopped=stopped)
