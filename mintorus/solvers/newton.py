"""The linear system of one interior-point iteration."""

import numpy as np
from scipy.linalg import get_blas_funcs

from mintorus.linalg.cholesky import SHIFT_GROWTH, Cholesky
from mintorus.modelling.program import Block
from mintorus.runtime.arrays import Floats
from mintorus.solvers.equalities import Equalities
from mintorus.solvers.inequalities import Inequalities

# Steps of refinement, by the bytes in a number. In single precision it is cheaper to give up early.
REFINEMENTS = {4: 3, 8: 12}


class Newton:
    """Solves H dx + E' dv = a and E dx = b, for the normal matrix H and the equality rows E.

    H alone may be singular: a slope penalty says nothing of the constant. Adding a multiple of
    E'E leaves the solution as it is, and makes it definite.
    """

    def __init__(self, system: Inequalities, equalities: Equalities) -> None:
        self.system = system
        self.rows = np.zeros((len(equalities), system.size))
        self.rows[:, : system.n] = equalities.rows
        self._projector = self.rows.T @ self.rows if len(equalities) else None
        self._buffer = np.zeros((0, 0))
        self._shift = 1.0

    def factor(self, weights: Floats, curvatures: dict[Block, float], precision: type) -> None:
        if self._buffer.dtype != precision or not self._buffer.size:
            self._buffer, self._shift = np.zeros((self.system.size,) * 2, precision), 1.0
        self._weights, self._curvatures = weights, curvatures
        self._main = Cholesky(self._matrix, self._shift)
        self._shift = max(1.0, self._main.shift / SHIFT_GROWTH**0.5)
        if self._projector is not None:
            half = self._main.half_solve(self.rows.T)
            syrk = get_blas_funcs("syrk", (half,))
            self._schur = Cholesky(lambda: syrk(1.0, half, trans=1, lower=True).T)

    def _matrix(self) -> Floats:
        matrix = self.system.fill_normal(self._buffer, self._weights, self._curvatures)
        if self._projector is not None:
            self._stiffness = float(np.median(matrix.diagonal())) or 1.0
            matrix += self._stiffness * self._projector
        return matrix

    def solve(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        if self._projector is None:
            return self._main.solve(a), b
        a = a + self._stiffness * (b @ self.rows)
        dv = self._schur.solve(self.rows @ self._main.solve(a) - b)
        return self._main.solve(a - dv @ self.rows), dv

    def refine(self, error: Floats, tolerance: float) -> tuple[Floats, Floats, Floats, bool]:
        """Solve H dx + E' dv = `error` and E dx = 0 by conjugate gradients on the transforms.

        The factorisation is only the preconditioner, so its rounding drops out. Returns dx, dv,
        Jacobian dx, and whether `tolerance` was reached.
        """
        system, none = self.system, np.zeros(len(self.rows))
        dx, dv, change = np.zeros(system.size), none, np.zeros(system.count)
        best, least = (dx, dv, change), float(np.linalg.norm(error))
        direction, previous = dx, 1.0
        for _ in range(REFINEMENTS[self._buffer.dtype.itemsize]):
            if least <= tolerance:
                break
            descent, price = self.solve(error, none)
            error, dv = error - price @ self.rows, dv + price
            current = float(error @ descent)
            direction = descent + current / previous * direction
            moved = system.forward(direction)
            image = system.adjoint(self._weights * moved) + system.hessian(
                direction, self._curvatures
            )
            if not (current > 0 and (energy := float(direction @ image)) > 0):
                break
            length, previous = current / energy, current
            dx, change, error = (
                dx + length * direction,
                change + length * moved,
                error - length * image,
            )
            if (size := float(np.linalg.norm(error))) < least:
                best, least = (dx, dv, change), size
        return *best, least <= tolerance
