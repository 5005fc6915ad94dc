"""The linear system of one interior-point iteration."""

from copy import copy

import numpy as np
from scipy import sparse
from scipy.linalg import get_blas_funcs

from mintorus.linalg.cholesky import SHIFT_GROWTH, Cholesky
from mintorus.runtime.arrays import Floats, Ints
from mintorus.solvers.cones.product import Cones
from mintorus.solvers.kkt.equalities import Equalities
from mintorus.solvers.kkt.schur import Schur

REFINEMENTS = 12
LEAST_SHIFT = 4.0  # units in the last place; with one, more factorisations have to be repeated


class Newton:
    """Solves S' H S dx - E' dv = a and E dx = b, for the rows S and the orthonormal equalities E.

    S' H S alone may be singular: a slope penalty says nothing of the constant. Adding a multiple
    of E'E leaves the solution as it is, and makes it definite.
    """

    def __init__(self, schur: Schur, cones: Cones, equalities: Equalities) -> None:
        self.program, self.cones, self.schur = schur.program, cones, copy(schur)
        self.matrix, self.transposed = schur.matrix, schur.transposed
        self.rows = equalities.rows[:, np.searchsorted(equalities.columns, self.schur.core)]
        self._projector = self.rows.T @ self.rows if len(equalities) else None
        self._buffer = np.zeros((0, 0))
        self._shift = LEAST_SHIFT

    def factor(self, diagonal: Floats, terms: sparse.csr_array | None, precision: type) -> None:
        if self._buffer.dtype != precision or not self._buffer.size:
            self._buffer, self._shift = (
                np.zeros((len(self.schur.core),) * 2, precision),
                LEAST_SHIFT,
            )
        self.schur.update(diagonal, terms)
        if not self._buffer.size:
            return
        self._main = Cholesky(self._matrix, self._shift)
        self._shift = max(LEAST_SHIFT, self._main.shift / SHIFT_GROWTH**0.5)
        if self._projector is not None:
            self._half_rows = half = self._main.half_solve(self.rows.T)
            syrk = get_blas_funcs("syrk", (half,))
            self._small = Cholesky(lambda: syrk(1.0, half, trans=1, lower=True).T)

    def _matrix(self) -> Floats:
        matrix = self.schur.fill(self._buffer)
        if self._projector is not None:
            diagonal = np.abs(matrix.diagonal()[self._projector.diagonal() > 0])
            self._stiffness = float(np.median(diagonal)) or float(matrix.diagonal().max()) or 1.0
            matrix += self._stiffness * self._projector
        return matrix

    def solve(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        """`a` may have a part on the images, and is overwritten. dx is complete."""
        core, *rest = self.schur.reduce(a)
        dv = b
        if self._projector is not None:
            core += self._stiffness * (b @ self.rows)
            dv = self._small.solve(b - self.rows @ self._main.solve(core))
            core += dv @ self.rows
        return self.schur.expand(self._main.solve(core) if len(core) else core, *rest), dv

    def whiten(self, rows: Ints) -> tuple[Floats, Floats]:
        """Z and signs, with R dx = Z' diag(signs) Z u when a = R' u, for R these rows of S."""
        core, local, border, signs = self.schur.reduce_rows(rows)
        half = self._main.half_solve(core) if len(core) else core
        held: Floats = np.zeros((0, len(rows)))
        if self._projector is not None:
            held = self._small.half_solve(self._half_rows.T @ half)
        signs = np.concatenate([np.ones(len(half) + len(local)), signs, -np.ones(len(held))])
        return np.vstack([half, local, border, held]), signs

    def pull(self, y: Floats, v: Floats) -> Floats:
        """S' y + E' v."""
        total = self.program.pull_back(self.transposed @ y)
        if len(v):
            total[self.schur.core] += v @ self.rows
        return total

    def refine(self, error: Floats, tolerance: float) -> tuple[Floats, Floats, Floats]:
        """Solve for a = `error` and b = 0, by conjugate gradients on the transforms.

        The factorisation is only the preconditioner, so its rounding drops out. Returns dx, dv
        and S dx.
        """
        none = np.zeros(len(self.rows))
        dx, dv, change = np.zeros(len(error)), none, np.zeros(self.program.rows)
        best, least = (dx, dv, change), float(np.linalg.norm(error))
        direction, previous = dx, 1.0
        for _ in range(REFINEMENTS):
            if least <= tolerance:
                break
            descent, multipliers = self.solve(error.copy(), none)
            if len(none):
                error, dv = error.copy(), dv + multipliers
                error[self.schur.core] += multipliers @ self.rows
            current = float(error @ descent)
            direction = descent + current / previous * direction
            moved = self.matrix @ direction
            image = self.pull(self.cones.times(moved), none)
            if current > 0 and (energy := float(direction @ image)) > 0:
                length, previous = current / energy, current
                dx, change = dx + length * direction, change + length * moved
                error = error - length * image
            else:
                current = 0.0
            if (size := float(np.linalg.norm(error))) < least:
                best, least = (dx, dv, change), size
            if not current:
                break
        return best
