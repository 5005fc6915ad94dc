"""Squares under equalities, by direct linear algebra.

The squares of single unknowns are a prior with a mean and variances. Every other square asks for
A u = target up to a variance 1 / weight, and an equality for no variance. Ordinary variables are
dense columns beside the transforms. The routes of `linalg` are tried from the quickest to the most
careful.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mintorus.linalg.dual import Dual, DualQR, Iterative, PivotedQR
from mintorus.linalg.operators import Augmented, Dense, Diagonal, Operator, Picked
from mintorus.linalg.primal import Primal, PrimalSVD, triangular_system
from mintorus.linalg.regularized import LeastSquares, Minimizer, RouteError
from mintorus.modelling.entries import Entries, totals
from mintorus.modelling.program import Kind, Program, Solution
from mintorus.runtime.arrays import Floats
from mintorus.runtime.limits import require_entries
from mintorus.solvers.blocks import Block, block, by_transform, one_polynomial, stacked
from mintorus.solvers.kkt.equalities import Equalities
from mintorus.solvers.proof.prover import Prover
from mintorus.solvers.stopping import (
    EQUALITY_TOL,
    RESOLUTION,
    Stopping,
    hidden_by_rounding,
    negligible,
)

SETTLED = 1e-2  # of the gap allowed: what refinement may still have left to gain
ITERATE_FROM_ROWS = 500
NOTICEABLE_WORK = 1e8  # operations; about 20 ms of a pivoted QR factorisation
FEWEST_COMPRESSED = 200  # rows of squares beside equalities
MOST_SIDE_COLUMNS = 100  # more sparse columns are left to the interior point's algebra


def is_least_squares(program: Program) -> bool:
    """Whether it has only squares and equalities, each on at most one value of one polynomial."""
    if not program.count(Kind.SQUARE) or program.count(Kind.NONNEG, Kind.PSD) or program.cost.any():
        return False
    side = program.columns - program.variables.start
    on_images = np.count_nonzero(program.entries.column < program.variables.start)
    simple = on_images == np.count_nonzero(program.sites[0] >= 0)
    return simple and (side <= MOST_SIDE_COLUMNS or program.is_dense) and one_polynomial(program)


def least_squares(prover: Prover, stopping: Stopping) -> Solution:
    """The first route's answer that proves itself or has converged; else the most careful one's.

    With a tiny noise, rounding can hide the proof of an answer that no other route would improve.
    """
    program, squares = prover.program, Squares(prover.program)
    if not squares.count:
        return squares.solution(Minimizer(0 * squares.mean, squares.noise, squares.noise))
    margin = 100 if squares.count < ITERATE_FROM_ROWS else 2  # spare digits, while they are cheap
    for route in squares.quick_routes():
        with suppress(RouteError):
            found = route.solve(squares.values)
            solution = squares.solution(found)
            values = program.values(solution.x)
            objective = program.objective(solution.x, values)
            allowed = stopping.tol * abs(objective) + negligible(program)
            if program.equality_error(values) > EQUALITY_TOL / margin:
                continue
            # If QR meets the equalities, only rounding is left.
            if isinstance(route, DualQR) or prover.proves(solution, objective - allowed):
                return solution
            allowed += hidden_by_rounding(program, objective, RESOLUTION)
            if prover.proves(solution, objective - allowed) or (
                squares.is_large and route.suboptimality(squares.values, found) <= SETTLED * allowed
            ):
                return solution
    if squares.by_rows:
        return LeastNorm(squares).solution()
    return squares.solution(squares.by_columns().solve(squares.values))


def relaxed(program: Program, stopping: Stopping) -> Solution | None:
    """Where the squares are least under the equalities alone, if that is a least squares."""
    count = program.count(Kind.SQUARE, Kind.ZERO)
    squares = replace(program.with_rows(np.arange(count)), cost=np.zeros(program.columns))
    if not is_least_squares(squares):
        return None
    solution = least_squares(Prover(squares), stopping)
    return replace(solution, y=np.append(solution.y, np.zeros(program.rows - count)))


class Squares:
    """A program's rows as a regularised least squares in its unknowns less `mean`."""

    def __init__(self, program: Program) -> None:
        self.program, n = program, program.coefficients.stop
        self.size = size = len(program.unknowns)
        self._prior_rows = singles = self._single_squares()
        weights, offsets = program.weights[singles.row], program.offset[singles.row]
        precision = totals(singles.column, weights * singles.value**2, size)
        self.free = precision == 0
        self.prior = np.divide(1, precision, out=np.full(size, math.inf), where=~self.free)
        pull = -totals(singles.column, weights * singles.value * offsets, size)
        self.mean = np.where(self.free, 0, self.prior) * pull

        others = (program.lengths > 0) | (program.kinds == Kind.ZERO)
        others[singles.row] = False
        self.blocks = [
            block(program, *each)
            for kind in (Kind.SQUARE, Kind.ZERO)
            for each in by_transform(program, np.flatnonzero(others & (program.kinds == kind)))
        ]
        if len(rows := np.flatnonzero(others & (program.sites[0] < 0))):
            nothing, ones = Dense(np.zeros((len(rows), n))), np.ones(len(rows))
            self.blocks.append(Block(nothing, 1.0, rows, ones, -program.offset[rows]))
        self.rows = np.concatenate([np.zeros(0, int), *(each.rows for each in self.blocks)])
        self.count, self.noise = len(self.rows), np.zeros(len(self.rows))
        self.scales = np.concatenate([np.zeros(0), *(each.scales for each in self.blocks)])
        if not self.count:
            return
        self.noisy = program.kinds[self.rows] == Kind.SQUARE
        np.divide(1, program.weights[self.rows] * self.scales**2, out=self.noise, where=self.noisy)
        self.operator: Operator = stacked(self.blocks)
        if size > n:
            require_entries(2 * self.count * (size - n))
            side = program.matrix[:, program.variables][self.rows].toarray()
            self.operator = Augmented(self.operator, side / self.scales[:, None])
        self.values = np.concatenate([each.target for each in self.blocks])
        if self.mean.any():
            self.values -= self.operator.forward(self.mean)

    def _single_squares(self) -> Entries:
        """The squares that hold one unknown, with that unknown's place among them all."""
        program, (row, column, value) = self.program, self.program.entries
        places, factors = np.full(program.columns, -1), np.ones(program.columns)
        places[program.variables] = np.arange(program.coefficients.stop, self.size)
        for operator, _, image in program.transforms:
            if isinstance(operator, Diagonal):
                places[image], factors[image] = np.arange(operator.shape[1]), operator.entries
        single = (program.lengths[row] == 1) & (program.kinds[row] == Kind.SQUARE)
        found = Entries(row, places[column], value * factors[column])
        return found.where(single & (found.column >= 0))

    @property
    def is_large(self) -> bool:
        """Whether a more careful route would take long enough to notice."""
        return min(self.count, self.size) ** 2 * (self.count + self.size) > NOTICEABLE_WORK

    @property
    def by_rows(self) -> bool:
        """Whether the rows are the smaller side to work on."""
        few = self.count + self.free.sum() ** 2 <= self.size + 1
        return bool(few or self.program.count(Kind.ZERO))

    def quick_routes(self) -> Iterator[LeastSquares]:
        problem = self.operator, self.prior, self.noise
        if not self.by_rows:
            yield Primal(*problem)
        elif self.count <= self.size and not self.free.all():
            large, misfits = self.count >= ITERATE_FROM_ROWS, self.noisy.any()
            tol = EQUALITY_TOL / (1000 if misfits else 100)
            tol = min(tol, SETTLED**2 * math.sqrt(self.noise.min(where=self.noisy, initial=1)))
            if large and (iterative := Iterative(*problem, tol=tol)).well_conditioned():
                yield iterative
            yield Dual(*problem, tol=tol)
            if large and not misfits:
                yield DualQR(*problem, tol=tol)

    def solution(self, found: Minimizer) -> Solution:
        program, x = self.program, np.zeros(self.program.columns)
        x[program.unknowns] = unknowns = self.mean + found.coefficients
        y = -2 * program.weights * program.offset
        row, column, value = self._prior_rows
        y[row] -= 2 * program.weights[row] * value * unknowns[column]
        y[self.rows] = 2 * found.multipliers / self.scales
        return Solution(program.complete(x), y, direct=True)

    def at(self, change: Floats) -> Solution:
        """The solution at `mean` + `change`, if there are no equalities."""
        residuals = self.values - self.operator.forward(change)
        return self.solution(Minimizer(change, residuals, residuals / self.noise))

    def by_columns(self) -> PrimalSVD:
        return PrimalSVD(self.operator, self.prior, self.noise)


class LeastNorm:
    """The most careful route by rows, on the equalities that are independent.

    Squares that far outnumber the unknowns are first reduced by QR to a row for each.
    """

    def __init__(self, squares: Squares) -> None:
        self.squares, self.equalities, size = squares, Equalities(squares.program), squares.size
        self._noisy = noisy = np.flatnonzero(squares.noisy)
        self._compressed = len(noisy) > max(2 * size, FEWEST_COMPRESSED)
        count = (size if self._compressed else len(noisy)) + len(self.equalities)
        require_entries(5 * count * (count + size))
        misfit = Picked(squares.operator, noisy, np.ones(len(noisy)))
        values, noise, ones = squares.values[noisy], squares.noise[noisy], np.ones(size)
        if self._compressed:
            stack = triangular_system(misfit, values, noise, ones, 0 * ones)[:-1]
            rows, values, noise = stack[:, :-1], stack[:, -1], ones
        else:
            rows = misfit.rows()
        exact = self.equalities.target - self.equalities.rows @ squares.mean
        self.values, matrix = np.append(values, exact), np.vstack([rows, self.equalities.rows])
        self.route = PivotedQR(Dense(matrix), squares.prior, np.append(noise, 0 * exact))

    def solution(self, start: Floats | None = None) -> Solution:
        squares, noisy, found = self.squares, self._noisy, self.route.solve(self.values, start)
        own, exact = np.split(found.multipliers, [len(self.values) - len(self.equalities)])
        if self._compressed:
            residuals = squares.values - squares.operator.forward(found.coefficients)
            own = residuals[noisy] / squares.noise[noisy]
        solution = squares.solution(found._replace(multipliers=totals(noisy, own, squares.count)))
        self.equalities.assign(solution.y, 2 * exact)
        return solution
