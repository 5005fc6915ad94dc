"""The lowest of many cones, min_i (h_i + sum_j l_j |x_j - z_ij|), with no all-pairs array.

Distances go the short way round a circle of length 2 pi.
"""

from functools import cached_property

import numpy as np

from mintorus.torus.arrays import Floats, Ints
from mintorus.torus.geometry import offsets

LEAF_SIZE = 12
PAIRS_AT_ONCE = 2**14  # (query, box) pairs in one step, so that the arrays stay in cache


class Cones:
    """Apexes above `points`, (M, q). The tree is shaped for slopes in the proportions `shape`."""

    def __init__(self, points: Floats, shape: Floats) -> None:
        self.points, self.shape = points, shape

    def lowest(
        self, heights: Floats, queries: Floats, slopes: Floats, start: Ints, ceiling: Floats
    ) -> Ints:
        """For each query, the row of the lowest cone; or `start` if none is below `ceiling`.

        `slopes` is (q,), or has a row for each query.
        """
        if len(self.shape) == 1:
            return self._scan(heights, queries[:, 0], float(slopes.max()), start, ceiling)
        search = _Search(self, heights, queries, slopes, start, ceiling)
        search.descend(0, np.arange(len(queries)), np.zeros(len(queries), int))
        return search.rows

    @cached_property
    def order(self) -> Ints:
        """The rows, some twice, arranged so that each box of a balanced binary tree is one run."""
        if len(self.shape) == 1:
            return self.points[:, 0].argsort()
        count, leaves = len(self.points), 2**self._depth
        padded = leaves * -(-count // leaves)
        order = np.arange(padded) * count // padded
        for level in range(self._depth):
            runs = order.reshape(2**level, -1)
            coordinates = self.columns.take(runs, axis=1)
            widest = (np.ptp(coordinates, axis=2) * self.shape[:, None]).argmax(axis=0)
            halves = coordinates[widest, np.arange(len(runs))].argpartition(runs.shape[1] // 2)
            order = np.take_along_axis(runs, halves, axis=1).ravel()
        return order

    @cached_property
    def _depth(self) -> int:
        return ((len(self.points) - 1) // LEAF_SIZE).bit_length()

    @cached_property
    def columns(self) -> Floats:
        return np.ascontiguousarray(self.points.T)

    @cached_property
    def boxes(self) -> list[tuple[Floats, Floats]]:
        """For each level, the centres and half-widths of its boxes, (q, boxes)."""
        ranked = self.columns.take(self.order, axis=1)
        levels = (ranked.reshape(len(ranked), 2**level, -1) for level in range(self._depth + 1))
        ends = ((runs.min(axis=2), runs.max(axis=2)) for runs in levels)
        return [((high + low) / 2, (high - low) / 2) for low, high in ends]

    def _scan(self, heights: Floats, x: Floats, slope: float, start: Ints, ceiling: Floats) -> Ints:
        """On a circle, running minima give the lowest cone from the left and from the right."""
        z, h = self.points[self.order, 0], heights[self.order]
        from_left = _running_argmin(h - slope * z)
        from_right = len(z) - 1 - _running_argmin((h + slope * z)[::-1])[::-1]
        place = np.searchsorted(z, x)
        rows, best = start.copy(), ceiling.copy()
        # The last two reach the query by passing through zero.
        for rank in (
            from_left[place - 1],
            from_right[place % len(z)],
            from_left[-1],
            from_right[0],
        ):
            value = h[rank] + slope * offsets(x, z[rank])
            rows = np.where(value < best, self.order[rank], rows)
            best = np.minimum(value, best)
        return rows


def _running_argmin(values: Floats) -> Ints:
    records = values == np.minimum.accumulate(values)
    return np.maximum.accumulate(np.where(records, np.arange(len(values)), 0))


class _Search:
    """Branch and bound: no cone in a box is below the box's least height plus its distance."""

    def __init__(
        self,
        cones: Cones,
        heights: Floats,
        queries: Floats,
        slopes: Floats,
        start: Ints,
        ceiling: Floats,
    ) -> None:
        self.cones, self.heights = cones, heights
        self.queries = np.ascontiguousarray(queries.T)
        self.slopes = np.ascontiguousarray(np.broadcast_to(slopes, queries.shape).T)
        self.rows, self.best = start.copy(), ceiling.copy()
        self.leaves = cones.order.reshape(cones.boxes[-1][0].shape[1], -1)
        self.least = [self.leaves[np.arange(len(self.leaves)), heights[self.leaves].argmin(axis=1)]]
        while len(self.least[0]) > 1:
            left, right = self.least[0][::2], self.least[0][1::2]
            self.least.insert(0, np.where(heights[left] <= heights[right], left, right))

    def descend(self, level: int, query: Ints, box: Ints) -> None:
        for first in range(0, len(query), PAIRS_AT_ONCE):
            part = slice(first, first + PAIRS_AT_ONCE)
            self._visit(level, query[part], box[part])

    def _visit(self, level: int, query: Ints, box: Ints) -> None:
        centres, halves = self.cones.boxes[level]
        gaps = offsets(self.queries.take(query, axis=1), centres.take(box, axis=1))
        gaps -= halves.take(box, axis=1)
        reach = np.einsum("jp,jp->p", np.maximum(gaps, 0), self.slopes.take(query, axis=1))
        alive = np.flatnonzero(self.heights[self.least[level][box]] + reach < self.best[query])
        query, box = query[alive], box[alive]
        if level + 1 == len(self.least):
            self._try(query, self.leaves[box].T)
            return
        if level % 2:  # often enough to lower the bar early, at half the cost
            self._try(query, self.least[level][box][None])
        self.descend(level + 1, query.repeat(2), np.column_stack([2 * box, 2 * box + 1]).ravel())

    def _try(self, query: Ints, rows: Ints) -> None:
        """Keep the cones `rows`, (candidates, pairs), where they beat the best so far."""
        values = self.heights[rows]
        for x, slope, z in zip(self.queries, self.slopes, self.cones.columns, strict=True):
            values += slope[query] * offsets(x[query], z[rows])
        candidate, pair = np.nonzero(values < self.best[query])
        query, rows, lower = query[pair], rows[candidate, pair], values[candidate, pair]
        np.minimum.at(self.best, query, lower)
        won = lower == self.best[query]
        self.rows[query[won]] = rows[won]
