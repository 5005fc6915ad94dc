"""Squared norms under equalities, by direct linear algebra.

The diagonal squares are a prior with a mean and variances. Every other square asks for
A u = target up to a variance 1 / weight, and an equality for no variance. The routes of `linalg`
are tried from the quickest to the most careful.
"""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from mintorus.linalg.dual import Dual, DualQR, Iterative, PivotedQR
from mintorus.linalg.operators import Dense, Diagonal, Stacked
from mintorus.linalg.primal import Primal, PrimalSVD
from mintorus.linalg.regularized import LeastSquares, Minimizer, RouteError
from mintorus.modelling.program import Block, Program, Solution
from mintorus.runtime.arrays import Floats
from mintorus.runtime.limits import require_entries
from mintorus.solvers.equalities import Equalities, unstack
from mintorus.solvers.proof import lower_bound
from mintorus.solvers.stopping import EQUALITY_TOL, Stopping

SETTLED = 1e-2  # of the gap allowed: what refinement may still have left to gain
ITERATE_FROM_ROWS = 500


def least_squares(program: Program, stopping: Stopping) -> Solution:
    """The first route's answer that proves itself or has converged; else the most careful one's.

    With a tiny noise, rounding can hide the proof of an answer that no other route would improve.
    """
    squares = Squares(program)
    if not squares.blocks:
        return Solution(squares.mean)
    margin = 100 if squares.count < ITERATE_FROM_ROWS else 2  # spare digits, while they are cheap
    values = squares.values()
    for route in squares.quick_routes():
        with suppress(RouteError):
            found = route.solve(values)
            solution = squares.solution(found)
            objective = program.objective.value(solution.u)
            allowed = stopping.allowed_gap(program, objective)
            if program.equality_error(solution.u) <= EQUALITY_TOL / margin and (
                isinstance(route, DualQR)  # if it meets the equalities, only rounding is left
                or route.suboptimality(values, found) <= SETTLED * allowed
                or objective - lower_bound(program, solution, objective) <= allowed
            ):
                return solution
    if squares.by_rows:
        return LeastNorm(squares).solution()
    return squares.solution(squares.by_columns().solve(values))


def stacked(blocks: list[Block]) -> Stacked:
    """The rows of all the `blocks`, as one operator."""
    return Stacked([block.operator for block in blocks], [block.factor for block in blocks])


class Squares:
    """A program's terms as a regularised least squares in u - `mean`."""

    def __init__(self, program: Program) -> None:
        self.program = program
        precision, pull = np.zeros((2, program.space.size))
        self.misfits = [b for b in program.squares if not isinstance(b.operator, Diagonal)]
        for block in program.squares:
            if block not in self.misfits:
                precision += block.weight * block.sizes**2
                pull += block.weight * block.adjoint(block.target)
        self.free = precision == 0
        self.prior = np.divide(1, precision, out=np.full_like(pull, math.inf), where=~self.free)
        self.mean = np.where(self.free, 0, self.prior) * pull
        self.blocks = self.misfits + program.equalities
        self.count = sum(block.size for block in self.blocks)
        noises = [np.full(b.size, 1 / b.weight if b in self.misfits else 0.0) for b in self.blocks]
        self.noise = np.concatenate([np.zeros(0), *noises])

    @property
    def by_rows(self) -> bool:
        """Whether the rows are the smaller side to work on."""
        few = self.count + self.free.sum() ** 2 <= self.program.space.size + 1
        return bool(few or self.program.equalities)

    def values(self) -> Floats:
        shifted = self.mean.any()
        return np.concatenate(
            [-b.residual(self.mean) if shifted else b.target for b in self.blocks]
        )

    def quick_routes(self) -> Iterator[LeastSquares]:
        problem = stacked(self.blocks), self.prior, self.noise
        if not self.by_rows:
            yield Primal(*problem)
        elif self.count <= self.program.space.size and not self.free.all():
            large = self.count >= ITERATE_FROM_ROWS
            tol = EQUALITY_TOL / (1000 if self.misfits else 100)
            if large and (iterative := Iterative(*problem, tol=tol)).well_conditioned():
                yield iterative
            yield Dual(*problem, tol=tol)
            if large and not self.misfits:
                yield DualQR(*problem, tol=tol)

    def solution(self, found: Minimizer) -> Solution:
        return Solution(
            self.mean + found.coefficients, unstack(-2 * found.multipliers, self.blocks)
        )

    def by_columns(self) -> PrimalSVD:
        return PrimalSVD(stacked(self.blocks), self.prior, self.noise)


class LeastNorm:
    """The most careful route by rows, on the equalities that are independent."""

    def __init__(self, squares: Squares) -> None:
        require_entries(5 * squares.count * (squares.count + len(squares.free)))
        self.squares, self.equalities = squares, Equalities(squares.program)
        matrix = np.vstack([*(block.rows() for block in squares.misfits), self.equalities.rows])
        wanted = np.concatenate([*(b.target for b in squares.misfits), self.equalities.target])
        self.values = wanted - matrix @ squares.mean
        self.route = PivotedQR(Dense(matrix), squares.prior, squares.noise[: len(wanted)])

    def solution(self, start: Floats | None = None) -> Solution:
        found = self.route.solve(self.values, start)
        noisy, exact = np.split(-2 * found.multipliers, [len(self.values) - len(self.equalities)])
        multipliers = unstack(noisy, self.squares.misfits) | self.equalities.multipliers(exact)
        return Solution(self.squares.mean + found.coefficients, multipliers)
