"""How far a variable can move while the weighted rows D S x hardly change.

A *dual norm* takes sizes r, and bounds sum r_k |x_k| over all x with |D S x| <= 1. Each comes from
a diagonal matrix that is proved to lie below the Gram matrix S' D^2 S.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from copy import copy
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from mintorus.linalg.cholesky import Cholesky
from mintorus.linalg.operators import Diagonal
from mintorus.modelling.entries import Entries, totals
from mintorus.modelling.program import Program, by_matrix
from mintorus.runtime.arrays import EPS, Floats, Ints
from mintorus.runtime.limits import require_entries
from mintorus.solvers.kkt.schur import Schur

DualNorm = Callable[[Floats], float]

MOST_FREE = 32  # unknowns outside the diagonal; each costs a pass of the transforms
# The rounding of a sum of n terms is taken as EPS times the lesser of n and this.
LONGEST_SUM = 2**12
INVERSE_ITERATIONS = 4
DRAWS = 12
SHARES = (0.5, 0.03)  # of the estimated least eigenvalue, to try in turn


def diagonal_norm(program: Program, weights: Floats) -> DualNorm | None:
    """Without a factorisation, if penalties and full grids hold all but a few of the unknowns."""
    diagonal = _separable_part(program, weights**2)
    for operator, source, image in program.transforms:
        if isinstance(operator, Diagonal):
            diagonal[source] += diagonal[image] * operator.gram_diagonal
        elif (least := diagonal[image].min()) > 0 and operator.gram_diagonal is not None:
            diagonal[source] += least * operator.gram_diagonal
    held = diagonal > 0
    held[program.images] = False
    widths = np.divide(1, np.sqrt(diagonal), out=np.zeros(program.columns), where=held)
    free = program.unknowns[~held[program.unknowns]]
    if len(free) > MOST_FREE:
        return None
    radii = _free_radii(program, weights, free, widths) if len(free) else np.zeros(0)
    if radii is None:
        return None
    return lambda r: float(np.linalg.norm(r * widths) + np.linalg.norm(r[free] * radii))


def _separable_part(program: Program, squares: Floats) -> Floats:
    """h with sum h_k x_k^2 <= |D S x|^2, counting the images as variables.

    The rows on the same two variables have a Gram matrix [[a, c], [c, b]], which is at least
    1 - |c| / sqrt(a b) times its diagonal. Rows with more entries are left out.
    """
    (row, column, value), count = _singles(program), program.columns
    diagonal = totals(column, squares[row] * value**2, count)
    if not (program.lengths == 2).any():
        return diagonal
    row, group, products, columns = _pairs(program)
    a, b, c = (totals(group, squares[row] * each, len(columns[0])) for each in products)
    cosine = np.divide(np.abs(c), np.sqrt(a * b), out=np.ones(len(c)), where=a * b > 0)
    share = np.maximum(1 - cosine - EPS * LONGEST_SUM, 0)
    return diagonal + totals(columns[0], share * a, count) + totals(columns[1], share * b, count)


@by_matrix
def _singles(program: Program) -> Entries:
    return program.entries.where((program.lengths == 1)[program.entries.row])


@by_matrix
def _pairs(program: Program) -> tuple[Ints, Ints, list[Floats], tuple[Ints, Ints]]:
    """The rows with two entries, the pair of columns of each, their products, and those pairs."""
    pairs, count = (
        program.entries.where((program.lengths == 2)[program.entries.row]),
        program.columns,
    )
    row, column, value = pairs.where(np.argsort(pairs.row * count + pairs.column, kind="stable"))
    keys, group = np.unique(column[::2] * count + column[1::2], return_inverse=True)
    first, second = value[::2], value[1::2]
    return row[::2], group, [first**2, second**2, first * second], np.divmod(keys, count)


def _free_radii(
    program: Program, weights: Floats, free: np.ndarray, widths: Floats
) -> Floats | None:
    """The semi-axes of an ellipsoid for the `free` unknowns, given those of the others.

    They are usually the constant alone. The rest can hide only so much of their effect on the rows.
    """
    columns, errors = np.zeros((2, len(free), program.rows))
    accuracy = max((each.operator.accuracy for each in program.transforms), default=0.0)
    for k, unknown in enumerate(free):
        unit, magnitude = np.zeros((2, program.columns))
        unit[unknown] = magnitude[unknown] = 1
        for transform in program.transforms:
            magnitude[transform.image] = transform.forward_bound(unit)
            if magnitude[transform.image].any():
                unit[transform.image] = transform.operator.forward(unit[transform.source])
        columns[k] = weights * program.entries.times(unit, program.rows)
        errors[k] = (
            (accuracy + 16 * EPS) * weights * program.magnitudes.times(magnitude, program.rows)
        )
    lengths = np.linalg.norm(columns, axis=1)
    if not lengths.all():
        return None
    columns /= lengths[:, None]
    least = np.linalg.eigvalsh(columns @ columns.T)[0] - EPS * LONGEST_SUM * len(free)
    singular = math.sqrt(max(least, 0)) - np.linalg.norm(errors / lengths[:, None])
    if singular <= 0:
        return None
    reach = widths.copy()
    for operator, source, image in program.transforms:
        own = operator.sizes * widths[source]
        reach[image] = own if isinstance(operator, Diagonal) else np.linalg.norm(own)
    hidden = (weights * program.magnitudes.times(reach, program.rows))[errors.any(axis=0)]
    return (1 + np.linalg.norm(hidden)) / (singular * lengths)


class Factored:
    """The Gram matrix, factorised. `diagonal` bounds its diagonal, and scales its rounding."""

    def __init__(self, schur: Schur, weights: Floats) -> None:
        program = schur.program
        self.weights, self._squares, self._schur = weights, weights**2, copy(schur)
        row, column, value = program.magnitudes
        image = column < program.variables.start
        across = np.where(image, totals(row, value * image, program.rows)[row], value)
        self.diagonal = totals(column, self._squares[row] * value * across, program.columns)
        for transform in program.transforms:
            self.diagonal[transform.source] += transform.adjoint_bound(self.diagonal, power=2)
        self.diagonal[program.images] = 0
        # An unknown that no weighted row holds gets a 1, and must have no residual.
        self._unseen = program.unknowns[self.diagonal[program.unknowns] == 0]
        self._filler = np.zeros(program.columns)
        self._filler[self._unseen] = 1
        size = len(self._schur.core)
        require_entries(3 * size**2)
        self._buffer = np.zeros((size, size))
        accuracy = max((each.operator.accuracy for each in program.transforms), default=0.0)
        linked = size + 2 * schur.partition.width
        self._rounding = (linked + 32) * (
            4 * accuracy + EPS * (linked + min(program.rows, LONGEST_SUM))
        )
        self._schur.update(self._squares, ridge=self._filler + self._rounding * self.diagonal)
        self._factor = Cholesky(lambda: self._schur.fill(self._buffer)) if size else None

    def solve(self, gradient: Floats) -> Floats:
        core, *rest = self._schur.reduce(gradient)
        return self._schur.expand(self._factor.solve(core) if self._factor else core, *rest)

    @cached_property
    def dual_norm(self) -> DualNorm | None:
        return self._below(self.diagonal)

    def sharper_norm(self) -> DualNorm | None:
        """With each unknown's own width, so that a few loose ones do not widen all the rest.

        Solutions for random rows have the inverse Gram matrix for their covariance.
        """
        program, rng = self._schur.program, np.random.default_rng(0)
        rows = (self.weights * rng.normal(size=program.rows) for _ in range(DRAWS))
        variances = sum(self.solve(self._schur.transposed @ each) ** 2 for each in rows) / DRAWS
        return self._below(self.diagonal / np.maximum(variances * self.diagonal, 1))

    def _below(self, diagonal: Floats) -> DualNorm | None:
        """Cholesky's method, with a share of `diagonal` taken off, proves that share of it."""
        roots, rounding = np.sqrt(diagonal), self._rounding * self.diagonal
        vector = np.random.default_rng(0).normal(size=len(roots))
        for _ in range(INVERSE_ITERATIONS):
            vector = roots * self.solve(roots * vector / (np.linalg.norm(vector) or 1))
        estimate = 1 / (float(np.linalg.norm(vector)) or 1)
        for share in SHARES:
            least = share * estimate * diagonal - rounding
            if not (least > 0)[roots > 0].all():
                break
            if self._is_definite(self._filler - share * estimate * diagonal):
                widths = np.divide(1, np.sqrt(least), out=np.zeros(len(roots)), where=roots > 0)
                unseen = self._unseen
                return lambda r: math.inf if r[unseen].any() else float(np.linalg.norm(r * widths))
        return None

    def _is_definite(self, ridge: Floats) -> bool:
        schur = copy(self._schur)  # `solve` keeps the original
        schur.update(self._squares, ridge=ridge)
        if not (schur.definite and self._buffer.size):
            return schur.definite
        matrix = schur.fill(np.zeros_like(self._buffer))
        return not lapack.dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)[1]
