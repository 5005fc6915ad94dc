"""The Lagrangian of a cone program and its gradient, with bounds on their rounding."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from mintorus.linalg.operators import Diagonal
from mintorus.modelling.program import Kind, Program
from mintorus.runtime.arrays import EPS, Floats
from mintorus.solvers.proof.dual_norms import LONGEST_SUM

# A row's few terms are summed in turn, and canonicalising and presolve have rounded its entries.
ROW_ROUNDING = 16 * EPS


class Point:
    """The rows and the objective at x, with bounds on their errors."""

    def __init__(self, program: Program, x: Floats) -> None:
        self.program, self.x = program, program.complete(x.copy())
        self.values = program.values(self.x)
        self.objective = program.objective(self.x, self.values)
        sizes = np.abs(self.x)
        self._x_error = ROW_ROUNDING * sizes
        self._x_error[program.variables] += program.level_roundings
        stored = np.broadcast_to(program.roundings, program.coefficients.stop)
        for operator, source, image in program.transforms:
            error = operator.errors * sizes[source] + operator.sizes * stored[source]
            self._x_error[image] += error if isinstance(operator, Diagonal) else error.sum()
        self.error = program.magnitudes.times(self._x_error, program.rows)
        self.error += ROW_ROUNDING * np.abs(program.offset)

    def lagrangian(self, y: Floats) -> tuple[float, float]:
        """d + r . x, and a bound on its error."""
        program, squares = self.program, self.program.span(Kind.SQUARE)
        conjugate = float(np.sum(y[squares] ** 2 / (4 * program.weights[squares])))
        terms = np.concatenate([program.cost * self.x, -y * self.values, [program.constant]])
        summing = EPS * (math.log2(len(terms)) + 16) * (np.abs(terms).sum() + conjugate)
        error = np.abs(y) @ self.error + np.abs(program.cost) @ self._x_error + summing
        return float(terms.sum()) - conjugate, float(error)

    def complementarity(self, y: Floats) -> float:
        """A bound on the objective less the Lagrangian. An error in a square enters it squared."""
        program, squares = self.program, self.program.span(Kind.SQUARE)
        terms = y * self.values + np.abs(y) * self.error
        terms[squares] = program.weights[squares] * self._shifted(y)[squares] ** 2
        return float(terms.sum() + EPS * (math.log2(len(terms) + 1) + 16) * np.abs(terms).sum())

    @cached_property
    def ceiling(self) -> float:
        """A bound on the objective from above."""
        program, own = self.program, self.program.span(Kind.SQUARE)
        moved = self.error[own] * (2 * np.abs(self.values[own]) + self.error[own])
        error = program.weights[own] @ moved + np.abs(program.cost) @ self._x_error
        return self.objective + float(error)

    def distance(self, y: Floats, weights: Floats) -> float:
        """A bound on the weighted length of s, with s + y / 2 w in place of each square."""
        return float(np.linalg.norm(weights * self._shifted(y)))

    def _shifted(self, y: Floats) -> Floats:
        squares, shifted = self.program.span(Kind.SQUARE), self.values.copy()
        shifted[squares] += y[squares] / (2 * self.program.weights[squares])
        return np.abs(shifted) + self.error + 2 * EPS * np.abs(self.values)


def dual_residual(program: Program, y: Floats) -> tuple[Floats, Floats]:
    """r, and a bound on the error of each entry."""
    gradient = program.cost - program.entries.transposed_times(y, program.columns)
    sizes = np.abs(program.cost) + program.magnitudes.transposed_times(np.abs(y), program.columns)
    counts = np.bincount(program.entries.column, minlength=program.columns)
    error = (ROW_ROUNDING + EPS * np.minimum(counts, LONGEST_SUM)) * sizes
    for transform in program.transforms:
        operator, image = transform.operator, transform.image
        summed = 1 if isinstance(operator, Diagonal) else min(operator.shape[0], LONGEST_SUM)
        error[image] += (operator.accuracy + EPS * summed) * np.abs(gradient[image])
        error[transform.source] += transform.adjoint_bound(error)
    error[program.images] = 0
    return program.pull_back(gradient), error
