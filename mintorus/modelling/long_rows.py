"""Rows that combine many values of a transform, such as their sum, stored as dense rows."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from mintorus.linalg.operators import Dense, Diagonal, Operator
from mintorus.modelling.program import Program
from mintorus.runtime.arrays import EPS, Floats
from mintorus.runtime.limits import require_entries

# A row that combines more entries of images than this is stored as one dense row instead.
LONGEST_ROW = 16


class Combined(Dense):
    """`matrix` times another operator, stored densely."""

    def __init__(self, matrix: sparse.csr_array, inner: Operator) -> None:
        require_entries(2 * matrix.shape[0] * inner.shape[1])
        used = np.flatnonzero(np.bincount(matrix.indices))
        if isinstance(inner, Diagonal):
            product = matrix.toarray() * inner.entries
        elif len(used) <= 4 * matrix.shape[0]:
            product = matrix[:, used] @ inner.rows(used)
        else:
            rows = (matrix[[i]].toarray()[0] for i in range(matrix.shape[0]))
            product = np.array([inner.adjoint(row) for row in rows])
        super().__init__(product)
        self._combination, self._inner = matrix, inner

    @cached_property
    def sizes(self) -> Floats:
        if isinstance(self._inner, Diagonal):
            return super().sizes
        return abs(self._combination).sum(axis=1).max() * self._inner.sizes

    @property
    def accuracy(self) -> float:
        longest = np.diff(self._combination.indptr).max()
        return super().accuracy + self._inner.accuracy + EPS * longest


def with_dense_rows(program: Program) -> Program:
    """Give each long row one entry of a new, dense image in place of its many."""
    if len(program.entries.row) <= LONGEST_ROW:
        return program
    entries, added = program.entries, []
    if np.bincount(entries.row, entries.column < program.variables.start).max() <= LONGEST_ROW:
        return program
    for operator, source, image in program.transforms:
        own = (entries.column >= image.start) & (entries.column < image.stop)
        long = np.bincount(entries.row[own], minlength=program.rows) > LONGEST_ROW
        if len(rows := np.flatnonzero(long)):
            row, column, value = entries.where(moved := own & long[entries.row])
            matrix = sparse.csr_array(
                (value, (np.searchsorted(rows, row), column - image.start)),
                shape=(len(rows), operator.shape[0]),
            )
            added.append((Combined(matrix, operator), source, rows))
            entries = entries.where(~moved)
    return replace(program, entries=entries).with_images(added)
