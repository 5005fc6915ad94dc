"""The part of a Schur complement that is not diagonal in the images.

It comes from rows and cones that hold several values, such as a difference or a gradient's length.
"""

from __future__ import annotations

from itertools import groupby

import numpy as np
from scipy import sparse

from mintorus.linalg.normal import NormalMatrix
from mintorus.modelling.program import Program, Transform
from mintorus.runtime.arrays import Floats, Ints
from mintorus.runtime.limits import require_entries


class Coupling:
    """`sources` lists each polynomial's coefficients, with their transforms."""

    def __init__(self, program: Program) -> None:
        self.program = program
        ordered = sorted(program.transforms, key=lambda each: each.source.start)
        self.sources = [(key, list(group)) for key, group in groupby(ordered, lambda t: t.source)]
        self._index: Ints = np.zeros(0, int)

    def split(self, normal: sparse.csr_array) -> tuple[Floats, Coupled | None]:
        """The weights of the images that stand alone, and the rest of `normal`."""
        weights, lengths = normal.diagonal(), np.diff(normal.indptr)
        row = np.repeat(np.arange(len(lengths)), lengths)
        if not (off := row != normal.indices).any():
            return weights, None
        index = np.union1d(self._index, np.union1d(row[off], normal.indices[off]))
        if len(index) > len(self._index):
            self._index, self._rows = index, self._dense_rows(index)
        weights[index] = 0
        return weights, Coupled(self._rows, normal[index][:, index])

    def _dense_rows(self, index: Ints) -> Floats:
        n = self.program.coefficients.stop
        require_entries(3 * len(index) * n)
        rows = np.zeros((len(index), n))
        for operator, source, image in self.program.transforms:
            if (own := (index >= image.start - n) & (index < image.stop - n)).any():
                rows[own, source] = operator.rows(index[own] + n - image.start)
        return rows


class Coupled:
    def __init__(self, rows: Floats, weights: sparse.csr_array) -> None:
        self._rows, self._weights = rows, weights

    def add_structured(self, transforms: list[Transform], normal: NormalMatrix) -> None:
        pass

    def add_dense(self, out: Floats) -> None:
        rows = self._rows.astype(out.dtype, copy=False)
        n = rows.shape[1]
        out[:n, :n] += rows.T @ (self._weights.astype(out.dtype) @ rows)
