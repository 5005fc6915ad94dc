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

    If E holds banded variables, those give way: once they are eliminated the equalities read
    E dx + G dv = b over the core. They are turned so that G is diagonal, and each one's multiple is
    divided by 1 + multiple * G.
    """

    def __init__(self, schur: Schur, cones: Cones, equalities: Equalities) -> None:
        self.program, self.cones, self.schur = schur.program, cones, copy(schur)
        self.matrix, self.transposed = schur.matrix, schur.transposed
        self.held = np.concatenate([schur.core, schur.partition.banded])
        self.rows = equalities.rows[:, np.searchsorted(equalities.columns, self.held)]
        self._core_rows = own = self.rows[:, : len(schur.core)]
        self._gives_way = bool(self.rows[:, len(schur.core) :].any())
        self._projector = own.T @ own if len(equalities) else None
        self._softening, self._buffer = np.ones(len(own)), np.zeros((0, 0))
        self._shift = LEAST_SHIFT

    def factor(self, diagonal: Floats, terms: sparse.csr_array | None, precision: type) -> None:
        if self._buffer.dtype != precision or not self._buffer.size:
            self._buffer, self._shift = (
                np.zeros((len(self.schur.core),) * 2, precision),
                LEAST_SHIFT,
            )
        self.schur.update(diagonal, terms)
        if self._gives_way:
            self._reduce_equalities()
        if not self._buffer.size:
            return
        self._main = Cholesky(self._matrix, self._shift)
        self._shift = max(LEAST_SHIFT, self._main.shift / SHIFT_GROWTH**0.5)
        if self._projector is not None:
            self._half_rows = half = self._main.half_solve(self._core_rows.T)
            syrk = get_blas_funcs("syrk", (half,))
            give = np.diag(self._give * self._softening) if self._gives_way else 0.0
            self._small = Cholesky(lambda: syrk(1.0, half, trans=1, lower=True).T + give)

    def _reduce_equalities(self) -> None:
        """Each one's row over the core, and the move of the other variables when it pulls."""
        whole = np.zeros((len(self.rows), self.program.columns))
        whole[:, self.held] = self.rows
        reduced = [self.schur.reduce(row) for row in whole]
        moves = np.array([self.schur.expand(0 * core, *rest) for core, *rest in reduced])
        give, self._turn = np.linalg.eigh(np.nan_to_num(moves @ whole.T))
        self._give, self._moves = np.maximum(give, 0), self._turn.T @ moves
        self._core_rows = self._turn.T @ np.array([core for core, *_ in reduced])
        self._projector = self._core_rows.T @ self._core_rows

    def _matrix(self) -> Floats:
        matrix, rows = self.schur.fill(self._buffer), self._core_rows
        if self._projector is not None:
            diagonal = np.abs(matrix.diagonal())
            own = diagonal[self._projector.diagonal() > 0]
            # Where only the equalities hold an unknown, its entry is the rounding of the others.
            least = np.finfo(matrix.dtype).eps ** 0.75 * np.median(diagonal)
            typical = np.median(own) if len(own) else 0
            self._stiffness = float(max(typical, least) if typical else diagonal.max() or 1)
            if self._gives_way:
                self._softening = 1 + self._stiffness * self._give
                matrix += (rows.T * (self._stiffness / self._softening)) @ rows
            else:
                matrix += self._stiffness * self._projector
        return matrix

    def solve(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        """`a` may have a part on the images, and is overwritten. dx is complete."""
        dv = b = b @ self._turn - self._moves @ a if self._gives_way else b
        (core, *rest), rows = self.schur.reduce(a), self._core_rows
        if self._projector is not None:
            core += self._stiffness * ((b / self._softening) @ rows)
            dv = self._small.solve(b - rows @ self._main.solve(core))
            core += dv @ rows
        dx = self.schur.expand(self._main.solve(core) if len(core) else core, *rest)
        if self._gives_way:
            dv = self._softening * dv
            return dx + dv @ self._moves, self._turn @ dv
        return dx, dv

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
            total[self.held] += v @ self.rows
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
                error[self.held] += multipliers @ self.rows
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
