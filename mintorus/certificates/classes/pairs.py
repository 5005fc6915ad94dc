"""What pairs of samples say about a function of bounded slope.

With d_l(x, z) = sum_j l_j |x_j - z_j|, a function with slopes l lies below every cone
y_i + noise + d_l(x, x_i), and the lowest cone is itself such a function (McShane's extension). The
slopes are *consistent* if d_l(x_i, x_k) >= |y_i - y_k| - 2 noise for every pair of samples.
"""

import numpy as np

from mintorus.certificates.classes.cones import BoxTree, Cones
from mintorus.certificates.data import BoundedData
from mintorus.certificates.interface import FEASIBLE, NO_FLOOR, Floor
from mintorus.runtime.arrays import EPS, Floats, Ints
from mintorus.torus.geometry import offsets
from mintorus.torus.model import Band

CUT_ROUNDS = 60  # cutting planes settle in under ten; whatever they have found by then is valid
CUTS_PER_ROUND = 32


class Pairs:
    """Samples at `points`, as constraints on the slopes: runs . l >= rise, for pairs of rows."""

    def __init__(self, data: BoundedData, points: Floats, x_error: Floats, shape: Floats) -> None:
        self.data, self.points, self.x_error = data, points, x_error
        self.tree = BoxTree(points, shape, data.wraps)
        slack = data.rounding + FEASIBLE * data.samples.scale / 10
        self.cones = {sign: Cones(self.tree, data.tops[sign], slack) for sign in (1, -1)}

    def runs(self, points: Floats, rows: Ints) -> Floats:
        """Bounds on the distance from each point to a sample, input by input."""
        return offsets(points, self.points[rows]) + 2 * self.x_error

    def constraints(self, pairs: Ints) -> tuple[Floats, Floats]:
        first, second = self.data.heights[pairs.T]
        rises = (
            np.abs(first - second) - 2 * self.data.tolerance - self.data.extra[pairs].sum(axis=1)
        )
        return self.runs(self.points[pairs[:, 0]], pairs[:, 1]), rises

    def steepest(self, pairs: Ints, slopes: Floats) -> tuple[Ints, Floats]:
        """The few of `pairs` that need the largest multiples of `slopes`, and those multiples."""
        runs, rises = self.constraints(pairs)
        needs = rises / np.maximum(runs @ slopes, EPS**2 * self.data.samples.scale)
        top = np.flatnonzero(needs > 0)
        top = top[np.argsort(-needs[top])[:CUTS_PER_ROUND]]
        return pairs[top], needs[top]

    def first_guess(self) -> Ints:
        """Pairs that are likely to be steep: neighbours, and the two extremes."""
        order, heights = self.tree.order, self.data.heights
        extremes = [heights.argmax(), heights.argmin()]
        return np.vstack([np.column_stack([order[:-1], order[1:]]), extremes])

    def broken(self, slopes: Floats) -> Ints:
        """Pairs too steep for `slopes`: each row, and the cone that passes furthest below it."""
        heights, rows = -self.data.tops[-1], np.arange(len(self.points))
        ceiling = heights - 2 * (self.data.tolerance + self.x_error @ slopes)
        partners = self.cones[1].lowest(self.points, slopes, rows, ceiling)
        return np.column_stack([rows, partners])[partners != rows]

    def least_multiple(self, shape: Floats) -> Floor:
        """The least t for which t `shape` is consistent, by Dinkelbach's iteration."""
        floor, pairs = NO_FLOOR, self.first_guess()
        for _ in range(CUT_ROUNDS):
            pairs, needs = self.steepest(pairs, shape)
            if not len(pairs) or needs[0] <= floor.size * (1 + 8 * EPS):
                break
            floor = Floor(float(needs[0]), pairs[0])
            pairs = self.broken(floor.size * shape)
        return floor

    def band(self, angles: Floats, points: Floats, slopes: Floats) -> Band:
        """The lowest cone over each of `points`, and the highest under it."""
        nearest = self.data.samples.points.nearest(angles)[1]

        def top(sign: int) -> Floats:
            heights = self.cones[sign].heights
            ceiling = heights[nearest] + offsets(points, self.points[nearest]) @ slopes
            rows = self.cones[sign].lowest(points, slopes, nearest, ceiling)
            return heights[rows] + self.runs(points, rows) @ slopes * (1 + EPS * (len(slopes) + 4))

        return self.data.widen(-top(-1), top(1))
