"""Triangular factors of positive definite matrices, by Cholesky's method or by QR of a root."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial

import numpy as np
from scipy.linalg import blas, get_blas_funcs, get_lapack_funcs, lapack

from mintorus.errors import SolverError
from mintorus.runtime.arrays import Floats

SHIFT_GROWTH = 30
QR_BLOCK = 32  # LAPACK's usual block size


class Factor:
    """The matrix L L', given L in the lower triangle of `lower`."""

    def __init__(self, lower: Floats) -> None:
        self.lower = lower
        self._trsv, self._trsm = get_blas_funcs(("trsv", "trsm"), (lower,))

    def solve(self, rhs: Floats) -> Floats:
        """(L L')^-1 times a vector or a matrix."""
        if rhs.ndim == 2:
            return self.half_solve(self.half_solve(rhs), transposed=True)
        half = self._trsv(self.lower, rhs, lower=True)
        return self._trsv(self.lower, half, lower=True, trans=1).astype(float, copy=False)

    def half_solve(self, columns: Floats, transposed: bool = False) -> Floats:
        """L^-1, or its transpose, times a matrix."""
        return self._trsm(1.0, self.lower, columns, lower=True, trans_a=transposed)

    @property
    def log_determinant(self) -> float:
        return 2 * float(np.log(np.abs(self.lower.diagonal())).sum())

    @cached_property
    def inverse_root(self) -> Floats:
        """X = L'^-1, so that (L L')^-1 = X X'. Inverting L, not L', makes L' X - I small."""
        return lapack.dtrtri(np.triu(self.lower.T).T, lower=True, overwrite_c=True)[0].T

    def whiten(self, rows: Floats, overwrite: bool = False) -> Floats:
        """`rows` times `inverse_root`. For many rows this is quicker than a triangular solve."""
        product = partial(blas.dtrmm, 1.0, self.inverse_root.T, lower=True, overwrite_b=overwrite)
        # BLAS stores by columns, and a transposing copy would cost as much as the product.
        return product(rows, side=1, trans_a=True) if rows.flags.f_contiguous else product(rows.T).T


class Cholesky(Factor):
    """L L' = matrix + shift * its diagonal, with about the least shift that works.

    `build` returns the matrix, of which the upper triangle is read and overwritten; it is called
    again after a failure. Shifts count units in the last place, starting from `shift`.
    """

    def __init__(self, build: Callable[[], Floats], shift: float = 1.0) -> None:
        while True:
            matrix = build()
            eps = np.finfo(matrix.dtype).eps
            if shift:
                diagonal = np.abs(matrix.diagonal())  # where terms cancel, a zero may round down
                raised = diagonal * (1 + shift * eps) + shift * eps**2 * (diagonal.max() or 1)
                np.fill_diagonal(matrix, raised)
            potrf = get_lapack_funcs("potrf", (matrix,))
            # The transpose is in LAPACK's order already, so nothing is copied, and OpenBLAS is
            # quicker on a lower triangle.
            lower, failed = potrf(matrix.T, lower=True, clean=False, overwrite_a=True)
            if not failed:
                break
            shift = SHIFT_GROWTH * shift or 1.0
            if shift * eps > 1:
                raise SolverError("The linear algebra broke down. Check the problem's scale.")
        super().__init__(lower)
        self.shift = shift


def plus_diagonal(matrix: Floats, diagonal: Floats | float) -> Floats:
    """A copy of `matrix` in double precision, with `diagonal` added."""
    total = matrix.astype(float)
    total.flat[:: len(total) + 1] += diagonal
    return total


def qr_triangle(diagonal: Floats, blocks: Iterable[Floats]) -> Floats:
    """The R of a QR factorisation of diag(`diagonal`) stacked on the `blocks` of rows."""
    upper = np.diag(diagonal).T
    for rows in blocks:
        upper = lapack.dtpqrt(0, min(QR_BLOCK, len(upper)), upper, rows, overwrite_a=True)[0]
    return upper
