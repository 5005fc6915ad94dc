"""Normal matrices, sum A' diag(w) A, to which operators add their own terms."""

from typing import Any, Protocol

import numpy as np

from mintorus.runtime.arrays import Floats


def add_outer(lower: Floats, columns: Floats) -> Floats:
    """Add C C' to the lower triangle of a matrix stored by columns, in place."""
    from scipy.linalg.blas import dsyrk, ssyrk  # predicting never needs SciPy

    # BLAS stores by columns, and a transposing copy would cost nearly as much as the product.
    stored, trans = (columns, False) if columns.flags.f_contiguous else (columns.T, True)
    syrk = ssyrk if lower.dtype == np.float32 else dsyrk
    return syrk(1.0, stored, 1.0, lower, trans=trans, lower=True, overwrite_c=True)


class Structured(Protocol):
    """Terms that are summed in a compact form, and written out once."""

    def fill(self, out: Floats) -> None:
        """Write their upper triangle into `out`."""


class NormalMatrix:
    """A symmetric matrix of order `size`: a diagonal, a dense and a `structured` part."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.structured: Structured | None = None
        self._diagonal = np.zeros(size)
        self._dense: Floats | None = None
        self._mapped: dict[int, tuple[Any, NormalMatrix]] = {}

    def through(self, matrix: Any) -> "NormalMatrix":
        """N, of the term B' N B for the sparse `matrix` B. Operators that share B share it."""
        return self._mapped.setdefault(id(matrix), (matrix, NormalMatrix(matrix.shape[0])))[1]

    def add_diagonal(self, diagonal: Floats) -> None:
        self._diagonal += diagonal

    def add_rows(self, rows: Floats, weights: Floats) -> None:
        lower = np.zeros((rows.shape[1],) * 2, order="F")
        self.add_matrix(add_outer(lower, (np.sqrt(weights)[:, None] * rows).T).T)

    def add_matrix(self, upper: Floats) -> None:
        self._dense = upper if self._dense is None else self._dense + upper

    def fill(self, out: Floats) -> Floats:
        """Write the upper triangle into `out`, in its precision. The rest is left undefined."""
        if self.structured is None:
            out[...] = 0 if self._dense is None else self._dense
        else:
            self.structured.fill(out)
            if self._dense is not None:
                out += self._dense
        for matrix, inner in self._mapped.values():
            transpose = matrix.T.astype(out.dtype)
            half = transpose @ (transpose @ inner.half(out.dtype)).T
            out += half
            out += half.T
        if self._diagonal.any():
            out[np.diag_indices(self.size)] += self._diagonal
        return out

    def upper(self) -> Floats:
        """A new array with the upper triangle. The rest is finite, but has no meaning."""
        return self.fill(np.zeros((self.size, self.size)))

    def half(self, dtype: Any = float) -> Floats:
        """The upper triangular H for which the matrix is H + H'."""
        upper = self.fill(np.zeros((self.size, self.size), dtype))
        for index, row in enumerate(upper):  # np.triu would make a mask and a copy
            row[:index] = 0
        upper.flat[:: self.size + 1] /= 2
        return upper

    def symmetric(self) -> Floats:
        """The whole matrix."""
        half = self.half()
        return half + half.T
