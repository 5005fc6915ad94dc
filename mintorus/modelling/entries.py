"""Sparse matrices as triplets. On small problems these cost far less than SciPy's classes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from mintorus.runtime.arrays import Floats, Ints

Mask = np.ndarray[Any, np.dtype[np.bool_]]


class Entries(NamedTuple):
    row: Ints
    column: Ints
    value: Floats

    def where(self, chosen: Mask | Ints) -> Entries:
        """No array is changed in place, so a choice of every entry copies none."""
        if chosen.dtype == bool and chosen.all():
            return self
        return Entries(self.row[chosen], self.column[chosen], self.value[chosen])

    def times(self, x: Floats, rows: int) -> Floats:
        return totals(self.row, x[self.column] * self.value, rows)

    def transposed_times(self, y: Floats, columns: int) -> Floats:
        return totals(self.column, self.value * y[self.row], columns)

    def absolute(self) -> Entries:
        return Entries(self.row, self.column, np.abs(self.value))

    def joined(self, *others: Entries) -> Entries:
        return Entries(*(np.concatenate(parts) for parts in zip(self, *others, strict=True)))

    def summed(self, columns: int) -> Entries:
        """The same matrix with one entry for each place, and no zeros."""
        keys, place = np.unique(self.row * columns + self.column, return_inverse=True)
        value = totals(place, self.value, len(keys))
        return Entries(keys // columns, keys % columns, value).where(value != 0)


def totals(index: Ints, values: Floats, count: int) -> Floats:
    """The sum of the `values` at each index below `count`."""
    return np.bincount(index, values, count).astype(float, copy=False)


def maxima(index: Ints, values: Floats, count: int, least: float = 0.0) -> Floats:
    """The largest of `least` and the `values` at each index below `count`."""
    found = np.full(count, least)
    np.maximum.at(found, index, values)
    return found


def product(left: Entries, right: Entries, inner: int) -> Entries:
    """The terms of a matrix product, not yet summed. The rows of `right` are in order."""
    lengths = np.bincount(right.row, minlength=inner)
    counts = lengths[left.column]
    which = np.repeat(np.arange(len(counts)), counts)
    firsts = (np.cumsum(lengths) - lengths)[left.column] - (np.cumsum(counts) - counts)
    index = np.arange(len(which)) + firsts[which]
    return Entries(left.row[which], right.column[index], left.value[which] * right.value[index])


def merged(kept: Entries, added: Entries, uses: Ints, columns: int) -> Entries:
    """Only a row that has had terms from two places can have two entries in one column."""
    entries = kept.joined(added)
    sources = np.bincount(uses, minlength=entries.row.max(initial=0) + 1)
    own = np.bincount(kept.row, minlength=len(sources)) > 0
    if not (chosen := (sources + own > 1)[entries.row]).any():
        return entries
    return entries.where(~chosen).joined(entries.where(chosen).summed(columns))
