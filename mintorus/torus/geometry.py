"""Distances in the torus metric: the largest coordinate difference, reduced to [-pi, pi]."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from mintorus.runtime.arrays import TAU, Floats, Ints, group_rows

# Points within 1e-8 of a period are one point: 2 pi printed to nine digits is zero again.
SAME_POINT = 1e-8 * TAU


def wrap(angles: Floats) -> Floats:
    """Angles reduced to [0, 2 pi)."""
    reduced = np.mod(angles, TAU)
    return np.where(reduced < TAU, reduced, 0.0)  # a tiny negative angle rounds up to 2 pi


def unmirrored(angles: Floats, even: Sequence[int]) -> Floats:
    """The same points, with the angles of the interval inputs `even` in [0, pi]."""
    is_even = np.isin(np.arange(angles.shape[-1]), even)
    return np.where(is_even, np.minimum(angles, TAU - angles), angles)


def offsets(a: Floats, b: Floats) -> Floats:
    """|a - b| the short way round, coordinate by coordinate, for angles in [0, 2 pi]."""
    apart = np.abs(a - b)
    return np.minimum(apart, TAU - apart)


def signed(differences: Floats, wraps: Floats | float = 1.0) -> Floats:
    """Differences taken the short way round a circle, where `wraps` is 1 and not 0."""
    return differences - TAU * np.rint(differences * (wraps / TAU))


class PointSet:
    """Angles (M, q) in a periodic k-d tree."""

    def __init__(self, angles: Floats) -> None:
        self.angles = angles

    @cached_property
    def _copies(self) -> tuple[Ints, Ints]:
        """The first row of each set of identical rows, and each row's set.

        A k-d tree cannot split identical points, and would take quadratic time on them.
        """
        return group_rows(self.angles, np.lexsort(self.angles.T))

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.angles[self._copies[0]], boxsize=TAU, balanced_tree=False)

    def nearest(self, angles: Floats) -> tuple[Floats, Ints]:
        """The distance from each of `angles` to the set, and the row that attains it."""
        distance, index = self._tree.query(wrap(angles), p=np.inf)
        return distance, self._copies[0][index]

    def nearest_pairs(self, most: int) -> Ints:
        """Up to `most` rows, evenly chosen, above the nearest row to each that is elsewhere."""
        rows = self._copies[0]
        chosen = np.arange(0, len(rows), 1 + len(rows) // most)
        nearest = self._tree.query(self._tree.data[chosen], k=[min(2, len(rows))], p=np.inf)[1]
        return rows[np.array([chosen, nearest.ravel()])]

    @cached_property
    def labels(self) -> Ints:
        """For each row, the number of its point, from 0. Rows that are one point share it.

        Near copies of a point make quadratically many pairs. So the rows in each cell of side
        SAME_POINT are joined first, and then the cells whose rows' bounding boxes are that close.
        """
        last = np.sort(self.angles[:, -1])
        if np.diff(last, append=last[:1] + TAU).min(initial=TAU) > 2 * SAME_POINT:  # none is shared
            return last.searchsorted(self.angles[:, -1])
        cells = (self.angles / SAME_POINT).astype(int)
        order = np.lexsort(cells.T)
        cell = group_rows(cells, order)[1]
        starts = np.flatnonzero(np.diff(cell[order], prepend=-1))
        low, high = (end.reduceat(self.angles[order], starts) for end in (np.minimum, np.maximum))
        centres, radii = (low + high) / 2, (high - low) / 2
        tree = KDTree(centres, boxsize=TAU, balanced_tree=False)
        i, j = tree.query_pairs(2 * SAME_POINT, p=np.inf, output_type="ndarray").T
        close = (offsets(centres[i], centres[j]) - radii[i] - radii[j] <= SAME_POINT).all(axis=1)
        links = coo_array((close[close], (i[close], j[close])), shape=(tree.n,) * 2)
        return connected_components(links, directed=False)[1][cell]

    @cached_property
    def distinct(self) -> Ints:
        """The first row of each point, in the order of the labels."""
        return np.unique(self.labels, return_index=True)[1]

    @cached_property
    def spacings(self) -> Floats:
        """The distance from each distinct point to the nearest other."""
        return self.reach(1)

    def reach(self, neighbours: int) -> Floats:
        """How far from each distinct point that many others lie; 2 pi if there are fewer."""
        tree = KDTree(self.angles[self.distinct], boxsize=TAU, balanced_tree=False)
        return np.minimum(tree.query(tree.data, k=[neighbours + 1], p=np.inf)[0].ravel(), TAU)

    @property
    def separation(self) -> float:
        """The minimal separation eta of (2.4)."""
        return float(self.spacings.min())
