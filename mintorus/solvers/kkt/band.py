"""The Cholesky factor of a sparse matrix whose entries lie near its diagonal."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from mintorus.errors import SolverError
from mintorus.linalg.cholesky import SHIFT_GROWTH
from mintorus.runtime.arrays import EPS, Floats


class BandFactor:
    """L L' = `matrix` + diag(`ridge`), with its diagonal raised if it is not `definite`."""

    def __init__(self, matrix: sparse.csr_array, width: int, ridge: Floats | float) -> None:
        own, stored = matrix.tocoo(), np.zeros((width + 1, matrix.shape[0]), order="F")
        lower = own.row >= own.col
        stored[(own.row - own.col)[lower], own.col[lower]] = own.data[lower]
        diagonal, shift = stored[0] + ridge, 0.0
        sizes = np.abs(diagonal) + EPS * (np.abs(diagonal).max() or 1)
        while True:
            stored[0] = diagonal + shift * sizes
            self._lower, failed = lapack.dpbtrf(stored, lower=True)
            if not failed:
                break
            if shift > SHIFT_GROWTH:
                raise SolverError("The linear algebra broke down. Check the problem's scale.")
            shift = SHIFT_GROWTH * (shift or EPS)
        self.definite = not shift

    def half_solve(self, columns: Floats, transposed: bool = False) -> Floats:
        """L^-1, or its transpose, times a vector or a matrix."""
        if len(self._lower) == 1 or not columns.size:
            return (columns.T / self._lower[0]).T
        return lapack.dtbtrs(self._lower, columns, "L", "T" if transposed else "N")[0]
