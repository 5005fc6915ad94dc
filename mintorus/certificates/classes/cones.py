"""The lowest of many cones, min_i (h_i + sum_j l_j |x_j - z_ij|^power), with no all-pairs array.

Power 2 makes them paraboloids. The search is a branch and bound over a tree of boxes. No cone in a
box is below the box's least height plus its distance; nor, which is far sharper when the heights
are smooth, below the least of that distance plus a plane that passes under the heights.
"""

from functools import cached_property

import numpy as np

from mintorus.runtime.arrays import EPS, TAU, Floats, Ints
from mintorus.torus.geometry import signed

LEAF_SIZE = 12
PAIRS_AT_ONCE = 2**13  # (query, box) pairs in one step, so that the arrays stay in cache
PLANES_FROM = 1000  # points; with fewer, the planes cost more than they save


class BoxTree:
    """A balanced binary tree over `points`, (M, q), cut to suit slopes like `shape`."""

    def __init__(self, points: Floats, shape: Floats, wraps: Floats) -> None:
        self.columns, self.shape, self.wraps = np.ascontiguousarray(points.T), shape, wraps
        self.depth = ((len(points) - 1) // LEAF_SIZE).bit_length()

    @cached_property
    def order(self) -> Ints:
        """The rows, some twice, arranged so that each box is one run."""
        count, leaves = self.columns.shape[1], 2**self.depth
        padded = leaves * -(-count // leaves)
        order = np.arange(padded) * count // padded
        if len(self.shape) == 1:
            return self.columns[0].argsort()[order]
        for level in range(self.depth):
            runs = order.reshape(2**level, -1)
            coordinates = self.columns.take(runs, axis=1)
            widest = (np.ptp(coordinates, axis=2) * self.shape[:, None]).argmax(axis=0)
            halves = coordinates[widest, np.arange(len(runs))].argpartition(runs.shape[1] // 2)
            order = np.take_along_axis(runs, halves, axis=1).ravel()
        return order

    @cached_property
    def runs(self) -> list[Floats]:
        """For each level, the points of its boxes, (q, boxes, points)."""
        ranked = self.columns.take(self.order, axis=1)
        return [ranked.reshape(len(ranked), 2**level, -1) for level in range(self.depth + 1)]

    @cached_property
    def boxes(self) -> list[tuple[Floats, Floats]]:
        """For each level, the centres and half-widths of its boxes, (q, boxes)."""
        ends = ((runs.min(axis=2), runs.max(axis=2)) for runs in self.runs)
        return [((high + low) / 2, (high - low) / 2) for low, high in ends]


class Cones:
    """Apexes at these `heights` above the tree's points. Cones within `slack` count as level."""

    def __init__(self, tree: BoxTree, heights: Floats, slack: float, power: int = 1) -> None:
        self.tree, self.heights, self.slack, self.power = tree, heights, slack, power

    def lowest(self, queries: Floats, slopes: Floats, start: Ints, ceiling: Floats) -> Ints:
        """For each query, the row of the lowest cone; or `start` if none is below `ceiling`.

        `slopes` is (q,), or has a row for each query.
        """
        if queries.shape[1] == 1 and self.power == 1:
            return self._scan(queries[:, 0], float(slopes.max()), start, ceiling)
        search = _BranchAndBound(self, queries, slopes, start, ceiling)
        search.descend(0, np.arange(len(queries)), np.zeros(len(queries), int))
        return search.rows

    def _scan(self, x: Floats, slope: float, start: Ints, ceiling: Floats) -> Ints:
        """On a circle, running minima give the lowest cone from the left and from the right."""
        order = self.tree.order
        z, h = self.tree.runs[0].ravel(), self.heights[order]
        left = _running_argmin(h - slope * z)
        right = len(z) - 1 - _running_argmin((h + slope * z)[::-1])[::-1]
        place = np.searchsorted(z, x)
        rows, best = start, ceiling
        # The last two reach the query by passing through zero.
        for rank in (left[place - 1], right[place % len(z)], left[-1], right[0]):
            value = h[rank] + slope * np.abs(signed(x - z[rank]))
            rows, best = np.where(value < best, order[rank], rows), np.minimum(value, best)
        return rows

    @cached_property
    def least(self) -> list[Ints]:
        """For each level, the row of each box's least height."""
        levels = (self.tree.order.reshape(2**level, -1) for level in range(self.tree.depth + 1))
        return [rows[np.arange(len(rows)), self.heights[rows].argmin(axis=1)] for rows in levels]

    @cached_property
    def planes(self) -> list[tuple[Floats, Floats]]:
        """For each level, a plane under each box's heights: its central value, and its tilt."""
        planes: list[tuple[Floats, Floats]] = []
        ranked = self.heights[self.tree.order]
        for runs, (centres, halves) in zip(self.tree.runs, self.tree.boxes, strict=True):
            heights, units = ranked.reshape(runs.shape[1:]), np.maximum(halves, EPS).T
            local = ((runs - centres[..., None]).transpose(1, 0, 2)) / units[..., None]
            spread = local - local.mean(axis=2, keepdims=True)
            normal = spread @ spread.mT + 64 * EPS * runs.shape[2] * np.eye(len(runs))
            tilts = np.linalg.solve(normal, spread @ (heights - heights[:, :1])[..., None])
            base = (heights - (tilts.mT @ local)[:, 0]).min(axis=1)
            planes.append((base, tilts[..., 0].T / units.T))
        return planes


def _running_argmin(values: Floats) -> Ints:
    records = values == np.minimum.accumulate(values)
    return np.maximum.accumulate(np.where(records, np.arange(len(values)), 0))


class _BranchAndBound:
    def __init__(
        self, cones: Cones, queries: Floats, slopes: Floats, start: Ints, ceiling: Floats
    ) -> None:
        self.cones, self.tree = cones, cones.tree
        self.queries = np.ascontiguousarray(queries.T)
        self.slopes = np.ascontiguousarray(np.broadcast_to(slopes, queries.shape).T)
        self.rows, self.best = start.copy(), ceiling.copy()

    def descend(self, level: int, query: Ints, box: Ints) -> None:
        for first in range(0, len(query), PAIRS_AT_ONCE):
            part = slice(first, first + PAIRS_AT_ONCE)
            self._visit(level, *self._promising(level, query[part], box[part]))

    def _promising(self, level: int, query: Ints, box: Ints) -> tuple[Ints, Ints]:
        """The pairs in which the box may hold a cone below the query's best."""
        cones, wraps = self.cones, self.tree.wraps[:, None]
        centres, halves = (array.take(box, axis=1) for array in self.tree.boxes[level])
        offsets = signed(self.queries.take(query, axis=1) - centres, wraps)
        slopes, bar = self.slopes.take(query, axis=1), self.best[query] - cones.slack
        gaps = np.maximum(np.abs(offsets) - halves, 0) ** cones.power
        reach = np.einsum("jp,jp->p", gaps, slopes)
        alive = np.flatnonzero(cones.heights[cones.least[level][box]] + reach < bar)
        if len(cones.heights) >= PLANES_FROM:
            offsets, halves, slopes = (a.take(alive, axis=1) for a in (offsets, halves, slopes))
            base, tilts = (each.take(box[alive], axis=-1) for each in cones.planes[level])
            if cones.power == 2:
                bottom = offsets - tilts / (2 * slopes)
            else:
                bottom = np.where(np.abs(tilts) <= slopes, offsets, np.copysign(TAU, -tilts))
            bottom = np.minimum(np.maximum(bottom, -halves), halves)
            lowest = tilts * bottom + slopes * np.abs(bottom - offsets) ** cones.power
            # A box across the antipode is nearer the other way round than this supposes.
            across = (wraps * (np.abs(offsets) + halves) > np.pi).any(axis=0)
            alive = alive[across | (base + lowest.sum(axis=0) < bar[alive])]
        return query[alive], box[alive]

    def _visit(self, level: int, query: Ints, box: Ints) -> None:
        if level == self.tree.depth:
            self._try(query, self.tree.order.reshape(2**level, -1).T.take(box, axis=1))
            return
        if level % 2:  # often enough to lower the bar early, at half the cost
            self._try(query, self.cones.least[level][box][None])
        self.descend(level + 1, query.repeat(2), np.column_stack([2 * box, 2 * box + 1]).ravel())

    def _try(self, query: Ints, rows: Ints) -> None:
        """Keep the cones `rows`, (candidates, pairs), where they beat the best so far."""
        values = self.cones.heights[rows]
        for j, z in enumerate(self.tree.columns):
            gaps = np.abs(signed(self.queries[j][query] - z[rows], self.tree.wraps[j]))
            values += self.slopes[j][query] * gaps**self.cones.power
        candidate, pair = np.nonzero(values < self.best[query])
        query, rows, lower = query[pair], rows[candidate, pair], values[candidate, pair]
        np.minimum.at(self.best, query, lower)
        won = lower == self.best[query]
        self.rows[query[won]] = rows[won]
