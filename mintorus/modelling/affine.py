"""Arrays whose entries are affine functions of a program's columns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mintorus.modelling.entries import Entries, product
from mintorus.runtime.arrays import Floats, Ints

_NO_ENTRIES = Entries(np.zeros(0, int), np.zeros(0, int), np.zeros(0))


@dataclass
class Affine:
    """`entries` @ x + `offset`, with a row for each entry of `offset` in row-major order.

    `blocks` has the first column of each variable that it holds.
    """

    offset: Floats
    entries: Entries = _NO_ENTRIES
    blocks: frozenset[int] = frozenset()

    @classmethod
    def variable(cls, first: int, shape: tuple[int, ...]) -> Affine:
        index = np.arange((offset := np.zeros(shape)).size)
        return cls(offset, Entries(index, first + index, np.ones(len(index))), frozenset([first]))

    @property
    def index(self) -> Ints:
        return np.arange(self.offset.size).reshape(self.offset.shape)

    def __neg__(self) -> Affine:
        return self.times(np.array(-1.0))

    def __add__(self, other: Affine) -> Affine:
        return total([self, other])

    def __sub__(self, other: Affine) -> Affine:
        return total([self, -other])

    def times(self, factors: Floats) -> Affine:
        """Entry by entry."""
        offset = self.offset * factors
        row, column, value = self.broadcast(offset.shape).entries
        if factors.size > 1:
            factors = np.broadcast_to(factors, offset.shape).ravel()[row]
        return Affine(offset, Entries(row, column, value * factors.ravel()), self.blocks)

    def broadcast(self, shape: tuple[int, ...]) -> Affine:
        if shape == self.offset.shape:
            return self
        return self.take(np.broadcast_to(self.index, shape))

    def take(self, index: Ints) -> Affine:
        """The entries with these flat indices, in the shape of `index`."""
        picks = Entries(np.arange(index.size), index.ravel(), np.ones(index.size))
        return Affine(np.asarray(self.offset.ravel()[index]), self._after(picks), self.blocks)

    def mapped(self, matrix: Entries, shape: tuple[int, ...]) -> Affine:
        """`matrix` times the flattened array."""
        offset = matrix.times(self.offset.ravel(), int(np.prod(shape))).reshape(shape)
        return Affine(offset, _summed(self._after(matrix)), self.blocks)

    def sums(self, groups: Ints, shape: tuple[int, ...]) -> Affine:
        """For each flat index of `shape`, the sum of the entries that `groups` sends there."""
        return self.mapped(Entries(groups.ravel(), self.index.ravel(), np.ones(groups.size)), shape)

    def _after(self, matrix: Entries) -> Entries:
        ordered = self.entries.where(np.argsort(self.entries.row, kind="stable"))
        return product(matrix, ordered, self.offset.size)


def total(terms: Sequence[Affine]) -> Affine:
    offset = np.asarray(sum(each.offset for each in terms))
    parts = [each.broadcast(offset.shape).entries for each in terms if each.blocks] or [_NO_ENTRIES]
    entries = Entries.joined(*parts) if len(parts) > 1 else parts[0]
    blocks = frozenset[int]().union(*(each.blocks for each in terms))
    shared = len(blocks) < sum(len(each.blocks) for each in terms)
    return Affine(offset, _summed(entries) if shared else entries, blocks)


def concatenated(parts: Sequence[Affine]) -> Affine:
    """The flattened arrays, end to end."""
    if len(parts) == 1:
        return Affine(parts[0].offset.ravel(), parts[0].entries, parts[0].blocks)
    starts = np.cumsum([0, *(each.offset.size for each in parts)])
    moved = (
        each.entries._replace(row=each.entries.row + start)
        for each, start in zip(parts, starts, strict=False)
    )
    return Affine(
        np.concatenate([np.zeros(0), *(each.offset.ravel() for each in parts)]),
        _NO_ENTRIES.joined(*moved),
        frozenset[int]().union(*(each.blocks for each in parts)),
    )


def rearranged(function: Callable[[list[Ints]], Any], parts: Sequence[Affine]) -> Affine:
    """A `function` of arrays that only moves and copies their entries, applied to `parts`."""
    starts = np.cumsum([0, *(each.offset.size for each in parts)])
    index = function([each.index + start for each, start in zip(parts, starts, strict=False)])
    return concatenated(parts).take(np.asarray(index).astype(int))


def _summed(entries: Entries) -> Entries:
    return entries.summed(int(entries.column.max(initial=0)) + 1)
