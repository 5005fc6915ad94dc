"""A program as the interior point sees it: minimise f(x) subject to g(x) <= 0.

x is u followed by one height t for each sup norm, which becomes the rows +-(A u - target) <= t.
The rows of the bounds come next, and one row for each budget comes last.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import get_blas_funcs

from mintorus.linalg.normal import NormalMatrix
from mintorus.modelling.program import Block, Cost, Program
from mintorus.runtime.arrays import Floats


class Inequalities:
    """The functions f and g, and their derivatives at the point last given to `move_to`."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.n = program.space.size
        self.height = {block: self.n + i for i, block in enumerate(program.sups)}
        self.size = self.n + len(self.height)
        self.spans: dict[Block, slice] = {}
        limits: list[Floats] = [np.zeros(0)]
        end = 0
        for block in program.sups + program.bounds:
            self.spans[block] = slice(end, end := end + len(block.sides) * block.size)
            limits += [sign * limit for sign, limit in block.sides]
        self._signs = {block: np.array([s for s, _ in block.sides], float) for block in self.spans}
        self._limits = np.concatenate(limits)
        self.budget_rows = slice(end, end + len(program.budgets))
        self.count = self.budget_rows.stop

    def move_to(self, x: Floats) -> None:
        """Set `objective`, `values` = g(x), and `gradients` of the objective and each budget."""
        self.residuals = {block: block.residual(x[: self.n]) for block in self.program.squares}
        values, gradients = zip(*(self._cost(cost, x) for cost in self.program.costs), strict=True)
        self.objective, self.gradients = values[0], np.array(gradients)
        self.values = self.forward(x)
        self.values[: len(self._limits)] -= self._limits
        self.values[self.budget_rows] = values[1:]

    def _cost(self, cost: Cost, x: Floats) -> tuple[float, Floats]:
        gradient = np.zeros(self.size)
        if cost.linear is not None:
            gradient[: self.n] = cost.linear
        for block in cost.sups:
            gradient[self.height[block]] = block.weight
        value = cost.constant + gradient @ x
        for block in cost.squares:
            value += block.weight * self.residuals[block] @ self.residuals[block]
            gradient[: self.n] += block.adjoint(2 * block.weight * self.residuals[block])
        return float(value), gradient

    def sides(self, vector: Floats, block: Block) -> Floats:
        """The block's part of a vector over the rows, with one row for each side."""
        return vector[self.spans[block]].reshape(-1, block.size)

    def net(self, vector: Floats, block: Block) -> Floats:
        """The upper side's part less the lower side's."""
        return self._signs[block] @ self.sides(vector, block)

    def forward(self, dx: Floats) -> Floats:
        """The Jacobian of g, times dx."""
        rows = np.empty(self.count)
        for block, signs in self._signs.items():
            sides = self.sides(rows, block)
            np.multiply(signs[:, None], block.forward(dx[: self.n]), out=sides)
            if block in self.height:
                sides -= dx[self.height[block]]
        rows[self.budget_rows] = self.gradients[1:] @ dx
        return rows

    def adjoint(self, z: Floats) -> Floats:
        total = z[self.budget_rows] @ self.gradients[1:]
        for block, span in self.spans.items():
            total[: self.n] += block.adjoint(self.net(z, block))
            if block in self.height:
                total[self.height[block]] -= z[span].sum()
        return total

    def curvatures(self, z: Floats) -> dict[Block, float]:
        """For each squared norm, the multiple of A'A in the Hessian of the Lagrangian."""
        priced = zip([1.0, *z[self.budget_rows]], self.program.costs, strict=True)
        return {block: 2 * price * block.weight for price, cost in priced for block in cost.squares}

    def hessian(self, dx: Floats, curvatures: dict[Block, float]) -> Floats:
        """The Hessian of the Lagrangian, times dx."""
        product = np.zeros(self.size)
        for block, curvature in curvatures.items():
            product[: self.n] += block.adjoint(curvature * block.forward(dx[: self.n]))
        return product

    def bend(self, dx: Floats) -> Floats:
        """The second-order change of each budget along dx."""
        squares = [budget.squares for budget in self.program.budgets]
        du = dx[: self.n]
        return np.array([sum(b.weight * np.sum(b.forward(du) ** 2) for b in s) for s in squares])

    def fill_normal(self, out: Floats, weights: Floats, curvatures: dict[Block, float]) -> Floats:
        """Write the upper triangle of Hessian + Jacobian' diag(weights) Jacobian."""
        n, normal = self.n, NormalMatrix(self.program.space.size)
        for block, curvature in curvatures.items():
            block.add_gram(curvature, normal)
        for block in self.spans:
            block.add_gram(self.sides(weights, block).sum(axis=0), normal)
        normal.fill(out[:n, :n])
        out[:, n:] = 0
        for block, row in self.height.items():
            out[:n, row] = -block.adjoint(self.net(weights, block))
            out[row, row] = weights[self.spans[block]].sum()
        syr = get_blas_funcs("syr", (out,))
        for weight, gradient in zip(weights[self.budget_rows], self.gradients[1:], strict=True):
            syr(weight, gradient, a=out.T, lower=True, overwrite_a=True)
        return out
