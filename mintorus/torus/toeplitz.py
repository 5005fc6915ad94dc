"""Normal matrices, sum A' diag(w) A, assembled without the matrices A.

With V(k) = sum_j w_j exp(i k.x_j), the weighted sum of psi_a psi_b over the sites is V(b + a), and
that of conj(psi_a) psi_b is V(b - a). So an evaluation's normal matrix is Hankel plus Toeplitz: one
transform of the weights and two gathers fill it. A derivative multiplies entry (a, b) by a factor
of a and a factor of b, and an interval input averages over the sign of its entry of b.
"""

from __future__ import annotations

import math
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.lib.stride_tricks import as_strided

from mintorus.runtime.arrays import Complexes, Floats, Ints
from mintorus.torus.frequencies import Space
from mintorus.torus.transforms import box_shape

PANEL_ENTRIES = 2**13  # pairs of modes handled at once, so that the temporaries stay in cache

# Of the derivative in the rows, and of that in the columns. Their sums are equal.
Orders = tuple[tuple[int, ...], tuple[int, ...]]
Signs = tuple[int, ...]  # of each input, in one mirror image


class ToeplitzPlusHankel:
    """The sum of the normal matrices of some evaluations in one space, kept as their tables V."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self._tables: dict[Orders, Complexes] = {}

    def add(self, table: Complexes, orders: Orders) -> None:
        """Add an evaluation of a derivative of `orders`, given V on a box of twice the extent."""
        self._tables[orders] = self._tables.get(orders, 0) + table.ravel()

    def fill(self, out: Floats) -> None:
        """Write the upper triangle into `out`, in its precision."""
        space, real = self.space, out.dtype
        if (layout := _layouts.get(space)) is None:
            layout = _layouts[space] = _Layout(space)
        # Derivatives go first: their parts are new arrays, to which the others can be added.
        terms = [
            (layout.source(table, orders, real), signs, layout.factors(orders, signs, real))
            for orders, table in sorted(self._tables.items(), reverse=True)
            for signs in layout.columns
        ]
        for top, end, first, last in layout.panels:
            total, places = list[Floats](), dict[Signs, Ints]()
            for source, signs, factors in terms:
                if layout.sliding:
                    parts = [window[top:end, 2 * top :] for window in source]
                else:
                    if signs not in places:
                        places[signs] = layout.rows[:, top:end, None] + layout.columns[signs][top:]
                    parts = list(source.take(places[signs], mode="clip").view(real))
                if factors:
                    products = factors[0][top:end] * factors[1][2 * top :]
                    parts = [_into(np.multiply, part, products) for part in parts]
                if total:
                    parts = [_into(np.add, *pair) for pair in zip(total, parts, strict=True)]
                total = parts
            if isinstance(space.slot_index, slice):
                _combine(total, out[first:last, first:])
            else:
                rows = np.empty((2 * (end - top), total[0].shape[1]), real)
                _combine(total, rows)
                kept = space.slots[first:] - 2 * top
                out[first:last, first:] = rows[kept[: last - first]].take(kept, axis=1)


def _into(function: np.ufunc, first: Floats, second: Floats) -> Floats:
    """In place, unless `first` is a window."""
    return function(first, second, out=first if first.flags.writeable else None)


def _combine(parts: list[Floats], out: Floats) -> None:
    """The cosine row is T + H and the sine row is i (T - H), as complex numbers."""
    (hankel, toeplitz), (height, width) = parts, out.shape
    np.add(toeplitz[:, :width], hankel[:, :width], out=out[::2])
    difference = _into(np.subtract, toeplitz, hankel)
    difference.view(np.result_type(out, np.complex64))[...] *= 1j
    out[1::2] = difference[: height // 2, :width]


class _Layout:
    """Where the entries of a space's matrices stand in the tables.

    Entry (a, b) is at b + a in the Hankel part's table and at b - a in the Toeplitz part's, which
    follows it. `rows` has the share of a in those places, and `columns` that of each image of b.
    """

    def __init__(self, space: Space) -> None:
        self._modes, count = space.modes, len(space.modes)
        shape = box_shape([2 * n for n in space.extent])
        strides, size = (
            np.array([math.prod(shape[j + 1 :]) for j in range(space.q)]),
            math.prod(shape),
        )
        self.rows = np.outer([1, -1], space.modes @ strides) + np.array([[0], [size]])
        self.columns = {
            tuple(signs): space.modes @ (strides * signs) + size // 2
            for signs in space.mirrors.tolist()
        }
        # Consecutive modes make each part a sliding window on its table, with no gather.
        self.sliding = space.q == 1 and count == space.extent[0] + 1 > 1 and not space.even
        tops = [*range(0, count, 2 * max(1, PANEL_ENTRIES // count)), count]
        starts = np.searchsorted(space.slots, 2 * np.array(tops)).tolist()
        self.panels = [(*a, *b) for a, b in zip(pairwise(tops), pairwise(starts), strict=True)]
        self._factors: dict[tuple[Orders, Signs, np.dtype], tuple[Floats, Floats]] = {}

    def source(self, table: Complexes, orders: Orders, real: np.dtype) -> Any:
        """The two tables in the precision `real`; or if `sliding`, the windows on them."""
        table = (table / (2 * len(self.columns))).astype(np.result_type(real, np.complex64))
        tables = np.concatenate([(-1) ** sum(orders[0]) * table, table])
        if not self.sliding:
            return tables
        falling, count, step = tables[::-1].copy().view(real), len(self._modes), real.itemsize
        starts = 2 * (len(tables) - 1 - self.rows[:, 0] - self.columns[1,][0])
        return [
            as_strided(falling[start:], (count, 2 * count), (sign * step, step), writeable=False)
            for start, sign in zip(starts, (2, -2), strict=True)
        ]

    def factors(self, orders: Orders, signs: Signs, real: np.dtype) -> tuple[Floats, Floats] | None:
        """What a derivative multiplies each row and each column by."""
        if any(orders[0]) and (orders, signs, real) not in self._factors:
            axes = (np.repeat(range(len(signs)), each) for each in orders)
            left, right = (self._modes[:, each].prod(axis=1, dtype=real) for each in axes)
            sign = math.prod(map(pow, signs, orders[1]))
            self._factors[orders, signs, real] = sign * left[:, None], np.repeat(right, 2)
        return self._factors.get((orders, signs, real))


_layouts: WeakKeyDictionary[Space, _Layout] = WeakKeyDictionary()
