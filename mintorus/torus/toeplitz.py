"""Normal matrices, sum A' diag(w) A, assembled without the matrices A.

With V(k) = sum_j w_j exp(i k.x_j), the weighted sum of psi_a psi_b over the sites is V(b + a), and
that of conj(psi_a) psi_b is V(b - a). So an evaluation's normal matrix is Hankel plus Toeplitz: one
transform of the weights and two gathers fill it. A derivative multiplies entry (a, b) by a factor
of a and a factor of b, and an interval input averages over the sign of its entry of b.
"""

import math
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import as_strided

from mintorus.runtime.arrays import Complexes, Floats, Ints
from mintorus.torus.frequencies import Space
from mintorus.torus.transforms import box_shape

PANEL_ENTRIES = 2**13  # pairs of modes handled at once, so that the temporaries stay in cache

# Of the derivative in the rows, and of that in the columns. Their sums are equal.
Orders = tuple[tuple[int, ...], tuple[int, ...]]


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
        space, count = self.space, len(self.space.modes)
        terms = [
            _Term(space, table, orders, signs, out.dtype)
            for orders, table in self._tables.items()
            for signs in space.mirrors.tolist()
        ]
        height = 2 * max(1, PANEL_ENTRIES // count)
        tops = [*range(0, count, height), count]
        starts = np.searchsorted(space.slots, 2 * np.array(tops)).tolist()
        for (top, end), (first, last) in zip(pairwise(tops), pairwise(starts), strict=True):
            places: dict[tuple[int, ...], Ints] = {}
            total = terms[0].panel(top, end, places)
            for term in terms[1:]:
                total += term.panel(top, end, places)
            # The cosine row is T + H and the sine row is i (T - H), as complex numbers.
            hankel, toeplitz = total
            panel = np.empty((end - top, 2, total.shape[-1]), total.dtype)
            np.add(toeplitz, hankel, out=panel[:, 0])
            np.multiply(np.subtract(toeplitz, hankel, out=toeplitz), 1j, out=panel[:, 1])
            rows = panel.view(out.dtype).reshape(2 * (end - top), -1)
            if isinstance(space.slot_index, slice):
                out[first:last, first:] = rows[: last - first, : space.size - first]
            else:
                kept = space.slots[first:] - 2 * top
                out[first:last, first:] = rows[kept[: last - first]].take(kept, axis=1)


class _Term:
    """One table under one mirror image, with the factors that its derivative brings."""

    def __init__(
        self,
        space: Space,
        table: Complexes,
        orders: Orders,
        signs: list[int],
        real: np.dtype,
    ) -> None:
        shape = box_shape([2 * n for n in space.extent])
        strides = np.array([math.prod(shape[j + 1 :]) for j in range(space.q)])
        table = (table / (2 * len(space.mirrors))).astype(np.result_type(real, np.complex64))
        self._signs, self._tables = (
            tuple(signs),
            np.concatenate([(-1) ** sum(orders[0]) * table, table]),
        )
        # Entry (a, b) is at b + a in the first table and at b - a in the second.
        self._columns = space.modes @ (strides * signs) + len(table) // 2
        self._rows = np.outer([1, -1], space.modes @ strides) + np.array([[0], [len(table)]])
        self._windows = []
        if len(space.modes) == space.extent[0] + 1 > 1 and space.q == 1 and signs == [1]:
            # Consecutive modes make each part a sliding window on its table, with no gather.
            count, step = len(space.modes), self._tables.strides[0]
            falling = self._tables[::-1].copy()
            for rows, sign in zip(self._rows, (1, -1), strict=True):
                start = falling[len(falling) - 1 - rows[0] - self._columns[0] :]
                self._windows.append(as_strided(start, (count, count), (sign * step, step)))
        self._factors = None
        if any(orders[0]):
            axes = (np.repeat(range(space.q), each) for each in orders)
            left, right = (space.modes[:, each].prod(axis=1, dtype=real) for each in axes)
            self._factors = math.prod(map(pow, signs, orders[1])) * left, np.repeat(right, 2)

    def panel(self, top: int, end: int, places: dict[tuple[int, ...], Ints]) -> Complexes:
        """Its Hankel and Toeplitz parts for the modes top..end, against those from top on.

        Terms with the same image share their `places`.
        """
        if self._windows:
            parts = np.stack([window[top:end, top:] for window in self._windows])
        else:
            if self._signs not in places:
                places[self._signs] = self._rows[:, top:end, None] + self._columns[top:]
            parts = self._tables.take(places[self._signs], mode="clip")
        if self._factors:
            of_rows, of_columns = self._factors
            pairs = parts.view(of_rows.dtype)
            pairs *= of_rows[top:end, None] * of_columns[2 * top :]
        return parts
