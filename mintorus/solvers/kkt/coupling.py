"""The part of a Schur complement that is not diagonal in the images.

It comes from rows and cones that hold several values. Those at one site, as in the length of a
gradient, keep the Toeplitz structure. Others, as in a difference, need the dense rows.
"""

from __future__ import annotations

from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mintorus.linalg.normal import NormalMatrix
from mintorus.modelling.entries import totals
from mintorus.modelling.program import Program
from mintorus.runtime.arrays import Floats, Ints
from mintorus.runtime.limits import require_entries
from mintorus.torus.evaluation import Evaluation


class Coupled(NamedTuple):
    """`pairs` are two evaluations of one source, with a weight for each of their common sites."""

    pairs: list[tuple[slice, Evaluation, Evaluation, Floats]]
    rows: dict[np.dtype, Floats]
    weights: sparse.csr_array | None

    def add_pairs(self, source: slice, normal: NormalMatrix) -> None:
        for own, first, second, weights in self.pairs:
            if own == source:
                first.add_cross(second, weights, normal)

    def add_dense(self, out: Floats) -> None:
        if self.weights is not None:
            if out.dtype not in self.rows:
                self.rows[out.dtype] = self.rows[np.dtype(float)].astype(out.dtype)
            rows = self.rows[out.dtype]
            n = rows.shape[1]
            out[:n, :n] += rows.T @ (self.weights.astype(out.dtype) @ rows)


class Coupling:
    """`sources` lists each polynomial's coefficients, with their transforms."""

    def __init__(self, program: Program) -> None:
        self.transforms, self._n = program.transforms, program.coefficients.stop
        ordered = sorted(program.transforms, key=lambda each: each.source.start)
        self.sources = [(key, list(group)) for key, group in groupby(ordered, lambda t: t.source)]
        self._starts = np.array([each.image.start - self._n for each in self.transforms], int)
        self._index: Ints = np.zeros(0, int)
        self._rows: dict[np.dtype, Floats] = {}

    def split(self, normal: sparse.csr_array) -> tuple[Floats, Coupled | None]:
        """The weights that `Operator.add_gram` can take, and the rest of `normal`."""
        weights, lengths = normal.diagonal(), np.diff(normal.indptr)
        row = np.repeat(np.arange(len(lengths)), lengths)
        if not (upper := row < normal.indices).any():
            return weights, None
        row, column = row[upper], normal.indices[upper]
        if (pairs := self._pairs(row, column, normal.data[upper])) is not None:
            return weights, Coupled(pairs, {}, None)
        used = np.zeros(len(weights), bool)
        used[row] = used[column] = used[self._index] = True
        if len(index := np.flatnonzero(used)) > len(self._index):
            self._index, self._rows = index, {np.dtype(float): self._dense_rows(index)}
        weights[index] = 0
        return weights, Coupled([], self._rows, normal[index][:, index])

    def _pairs(
        self, row: Ints, column: Ints, values: Floats
    ) -> list[tuple[slice, Evaluation, Evaluation, Floats]] | None:
        left, right = (np.searchsorted(self._starts, index, "right") - 1 for index in (row, column))
        sites, keys = row - self._starts[left], left * len(self._starts) + right
        if (sites != column - self._starts[right]).any():
            return None
        pairs = []
        for key in np.flatnonzero(np.bincount(keys)):
            (a, source, _), (b, other, _) = (
                self.transforms[k] for k in divmod(key, len(self._starts))
            )
            if not (isinstance(a, Evaluation) and isinstance(b, Evaluation)):
                return None
            if source != other or not a.crosses(b):
                return None
            pairs.append((source, a, b, totals(sites, values * (keys == key), a.shape[0])))
        return pairs

    def _dense_rows(self, index: Ints) -> Floats:
        n = self._n
        require_entries(3 * len(index) * n)
        rows = np.zeros((len(index), n))
        for operator, source, image in self.transforms:
            if (own := (index >= image.start - n) & (index < image.stop - n)).any():
                rows[own, source] = operator.rows(index[own] + n - image.start)
        return rows
