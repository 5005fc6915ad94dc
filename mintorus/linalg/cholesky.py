"""Cholesky factors of matrices that are positive definite only up to rounding."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from mintorus.errors import SolverError
from mintorus.runtime.arrays import Floats

SHIFT_GROWTH = 30


class Cholesky:
    """L L' = matrix + shift * its diagonal, with about the least shift that works.

    `build` returns the matrix, of which the upper triangle is read and overwritten; it is called
    again after a failure. Shifts count units in the last place, starting from `shift`.
    """

    def __init__(self, build: Callable[[], Floats], shift: float = 1.0) -> None:
        while True:
            matrix = build()
            eps = np.finfo(matrix.dtype).eps
            diagonal = matrix.diagonal()
            raised = diagonal * (1 + shift * eps) + shift * eps**2 * (diagonal.max() or 1)
            np.fill_diagonal(matrix, raised)
            potrf = get_lapack_funcs("potrf", (matrix,))
            # The transpose is in LAPACK's order already, so nothing is copied, and OpenBLAS is
            # quicker on a lower triangle.
            self._lower, failed = potrf(matrix.T, lower=True, clean=False, overwrite_a=True)
            if not failed:
                break
            shift *= SHIFT_GROWTH
            if shift * eps > 1:
                raise SolverError("The linear algebra broke down. Check the problem's scale.")
        self.shift = shift
        self._trsv, self._trsm = get_blas_funcs(("trsv", "trsm"), (matrix,))

    def solve(self, rhs: Floats) -> Floats:
        half = self._trsv(self._lower, rhs, lower=True)
        return self._trsv(self._lower, half, lower=True, trans=1).astype(float, copy=False)

    def half_solve(self, columns: Floats) -> Floats:
        """L^-1 times a matrix."""
        return self._trsm(1.0, self._lower, columns, lower=True)
