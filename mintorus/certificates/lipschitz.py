"""Bands for functions of bounded slope.

With d_l(x, z) = sum_j l_j |x_j - z_j|, a function with slopes l lies below every cone
y_i + noise + d_l(x, x_i), and the lowest cone is itself such a function. The slopes are
*consistent* if d_l(x_i, x_k) >= |y_i - y_k| - 2 noise for every pair of samples. The W* ball is the
union over the consistent l with sum l_j <= F, so its band is a linear program in l at each point.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mintorus.certificates.cones import BoxTree, Cones
from mintorus.certificates.evidence import NO_FLOOR, Band, ConsistentSet, Evidence, Floor
from mintorus.certificates.simplex import FEASIBLE, Programs
from mintorus.runtime.arrays import EPS, TAU, Floats, Ints
from mintorus.runtime.progress import report
from mintorus.torus.geometry import offsets

if TYPE_CHECKING:
    from mintorus.certificates.classes import SlopeBound, WStarBall

CUT_ROUNDS = 60  # cutting planes settle in under ten; whatever they have found by then is valid
CUTS_PER_ROUND = 32
MOST_INPUTS_CUT = 5  # with more, cutting planes take many seconds, and are left to the sharp band
SETTLED = 1e-7  # a pair counts as broken beyond this, the feasibility tolerance of HiGHS
PROGRAMS_AT_ONCE = 2**15


class Pairs:
    """Samples at `points`, as constraints on the slopes: runs . l >= rise, for pairs of rows."""

    def __init__(self, evidence: Evidence, points: Floats, blur: Floats, shape: Floats) -> None:
        self.evidence, self.points, self.blur = evidence, points, blur
        self.tree = BoxTree(points, shape, evidence.wraps)
        slack = evidence.rounding + FEASIBLE * evidence.samples.scale / 10
        self.cones = {sign: Cones(self.tree, sign * evidence.heights, slack) for sign in (1, -1)}

    def runs(self, points: Floats, rows: Ints) -> Floats:
        """Bounds on the distance from each point to a sample, input by input."""
        return offsets(points, self.points[rows]) + 2 * self.blur

    def constraints(self, pairs: Ints) -> tuple[Floats, Floats]:
        first, second = self.evidence.heights[pairs.T]
        rises = np.abs(first - second) - 2 * self.evidence.tolerance
        return self.runs(self.points[pairs[:, 0]], pairs[:, 1]), rises

    def steepest(self, pairs: Ints, slopes: Floats) -> tuple[Ints, Floats]:
        """The few of `pairs` that need the largest multiples of `slopes`, and those multiples."""
        runs, rises = self.constraints(pairs)
        needs = rises / np.maximum(runs @ slopes, EPS**2 * self.evidence.samples.scale)
        top = np.flatnonzero(needs > 0)
        top = top[np.argsort(-needs[top])[:CUTS_PER_ROUND]]
        return pairs[top], needs[top]

    def first_guess(self) -> Ints:
        """Pairs that are likely to be steep: neighbours, and the two extremes."""
        order, heights = self.tree.order, self.evidence.heights
        extremes = [heights.argmax(), heights.argmin()]
        return np.vstack([np.column_stack([order[:-1], order[1:]]), extremes])

    def broken(self, slopes: Floats) -> Ints:
        """Pairs too steep for `slopes`: each row, and the cone that passes furthest below it."""
        heights, rows = self.evidence.heights, np.arange(len(self.points))
        ceiling = heights - 2 * (self.evidence.tolerance + self.blur @ slopes)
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


class SlopeSet(ConsistentSet):
    def __init__(self, model_class: SlopeBound, evidence: Evidence) -> None:
        super().__init__(model_class, evidence)
        self._shape = model_class.proportions(self.domain) * self.domain.per_radian
        points = evidence.straighten(self.samples.angles)
        self._pairs = Pairs(evidence, points, evidence.blur, self._shape)

    @property
    def effort(self) -> float:
        return 1.5 * self.domain.q**2

    @cached_property
    def floor(self) -> Floor:
        measured = self.evidence.least_slopes / np.maximum(self._shape, EPS * self._shape.max())
        return self._pairs.least_multiple(self._shape).at_least(measured.max())

    def refuted(self) -> bool:
        too_steep = (self.evidence.least_slopes > self.slopes).any()
        return (too_steep or len(self._pairs.broken(self.slopes)) > 0) and super().refuted()

    def contains(self, other: ConsistentSet) -> bool:
        comparable = not (other.slopes_per_radian and self.domain.even)
        return comparable and bool((other.slopes <= self.slopes).all())

    def change(self, first: Floats, second: Floats) -> Floats:
        ends = self.evidence.straighten(first), self.evidence.straighten(second)
        return (offsets(*ends) + 2 * self.evidence.blur) @ self.slopes

    @property
    def slopes(self) -> Floats:
        return self.model_class.size * self._shape

    def band(self, angles: Floats, sharp: bool = False) -> Band:
        return _cone_band(self._pairs, angles, self.evidence.straighten(angles), self.slopes)

    def excess(self, halves: Floats) -> Floats:
        return halves @ self.slopes


def _cone_band(pairs: Pairs, angles: Floats, points: Floats, slopes: Floats) -> Band:
    evidence = pairs.evidence
    nearest = evidence.samples.points.nearest(angles)[1]

    def top(sign: int) -> Floats:
        heights = pairs.cones[sign].heights
        ceiling = heights[nearest] + offsets(points, pairs.points[nearest]) @ slopes
        rows = pairs.cones[sign].lowest(points, slopes, nearest, ceiling)
        return heights[rows] + pairs.runs(points, rows) @ slopes * (1 + EPS * (len(slopes) + 4))

    return evidence.widen(-top(-1), top(1))


class WStarSet(ConsistentSet):
    slopes_per_radian = True

    def __init__(self, model_class: WStarBall, evidence: Evidence) -> None:
        super().__init__(model_class, evidence)
        self._ones = np.ones(self.domain.q)
        self._pairs = Pairs(evidence, self.samples.angles, evidence.angle_blur, self._ones)

    @property
    def effort(self) -> float:
        return 2 * self.domain.q**3

    @property
    def w_star(self) -> float:
        return self.model_class.size

    @property
    def slopes(self) -> Floats:
        return self.w_star * self._ones

    def excess(self, halves: Floats) -> Floats:
        return self.w_star * halves.max(axis=1)

    def refuted(self) -> bool:
        too_steep = self._measured > self.w_star
        even_split = self.slopes / self.domain.q
        return (too_steep or len(self._pairs.broken(even_split)) > 0) and super().refuted()

    def contains(self, other: ConsistentSet) -> bool:
        return other.w_star <= self.w_star

    def change(self, first: Floats, second: Floats) -> Floats:
        return self.excess(offsets(first, second) + 2 * self.evidence.angle_blur)

    @property
    def _measured(self) -> float:
        """The norm that observed derivatives show. Along an interval they are not per radian."""
        return float(self.evidence.least_slopes @ self.evidence.wraps)

    @cached_property
    def floor(self) -> Floor:
        return self._floor_from_pairs().at_least(self._measured)

    def _floor_from_pairs(self) -> Floor:
        if self.domain.q == 1:
            return self._pairs.least_multiple(self._ones)
        cuts, weights = self._least(self._ones, None, self._first_cuts)
        if not weights.any():
            return NO_FLOOR
        # Any weights w >= 0 give w.rises <= (w.runs).l <= max(w.runs) sum l, whatever HiGHS did.
        runs, rises = self._pairs.constraints(cuts)
        size = weights @ rises / (weights @ runs).max() * (1 - EPS * len(cuts))
        return Floor(float(size), np.unique(cuts[weights > 0]))

    @cached_property
    def _first_cuts(self) -> Ints:
        return self._pairs.steepest(self._pairs.first_guess(), self._ones)[0]

    def _least(self, costs: Floats, budget: float | None, cuts: Ints) -> tuple[Ints, Floats]:
        """Minimise costs . l over consistent l with sum l <= `budget`: the cuts and multipliers."""
        from scipy.optimize import linprog

        weights = np.zeros(len(cuts))
        for _ in range(CUT_ROUNDS if len(cuts) else 0):
            runs, rises = self._pairs.constraints(cuts)
            unit = (rises / runs.sum(axis=1)).max()
            rows, limits = -unit * runs / rises[:, None], np.full(len(cuts), -1.0)
            total = {} if budget is None else {"A_eq": [self._ones], "b_eq": [budget / unit]}
            answer = linprog(costs, rows, limits, **total)
            if not answer.success:
                break
            weights, slopes = -answer.ineqlin.marginals / rises, unit * np.maximum(answer.x, 0)
            if not len(new := self._cuts_against(slopes)):
                break
            cuts = np.vstack([cuts, new])
        return cuts, np.maximum(np.pad(weights, (0, len(cuts) - len(weights))), 0)

    def _cuts_against(self, slopes: Floats) -> Ints:
        pairs, needs = self._pairs.steepest(self._pairs.broken(slopes * (1 + SETTLED)), slopes)
        return pairs[needs > 1 + SETTLED]

    @cached_property
    def _cuts(self) -> Ints:
        """The pairs that limit each l_j from below and above. For two inputs no others matter."""
        if self.domain.q > MOST_INPUTS_CUT:
            return self._first_cuts
        units = np.eye(self.domain.q)
        cuts, binding = self._first_cuts, []
        for costs in units if self.domain.q == 2 else [*units, *-units]:
            cuts, weights = self._least(costs, self.w_star, cuts)
            binding.append(cuts[weights > 0])
        return np.unique(np.vstack(binding), axis=0)

    def band(self, angles: Floats, sharp: bool = False) -> Band:
        if self.domain.q == 1 or self.w_star == 0:
            return _cone_band(self._pairs, angles, angles, self.slopes)
        lower, upper = np.empty((2, len(angles)))
        top = self._sharp_top if sharp else self._top
        for first in range(0, len(angles), PROGRAMS_AT_ONCE):
            if first:
                report("band", first, len(angles))
            part = slice(first, first + PROGRAMS_AT_ONCE)
            lower[part] = -top(-1, angles[part], self._cuts)[0]
            upper[part] = top(1, angles[part], self._cuts)[0]
        return self.evidence.widen(lower, upper)

    def attained(self, angles: Floats) -> float:
        """The cones of consistent slopes are members. A search that stopped short shows none."""
        if self.domain.q > 1 and self.w_star:
            splits = (self._sharp_top(sign, angles, self._cuts)[1][0] for sign in (1, -1))
            if any(len(self._cuts_against(split)) for split in splits):
                return 0.0
        return super().attained(angles)

    def _sharp_top(self, sign: int, angles: Floats, cuts: Ints) -> tuple[Floats, Floats]:
        """Add cuts until the slopes that attain each bound are consistent."""
        for _ in range(CUT_ROUNDS):
            bounds, slopes = self._top(sign, angles, cuts)
            new = [self._cuts_against(split) for split in np.unique(slopes, axis=0)]
            known, cuts = len(cuts), np.unique(np.vstack([cuts, *new]), axis=0)
            if len(cuts) == known:
                break
        return bounds, slopes

    def _top(self, sign: int, angles: Floats, cuts: Ints) -> tuple[Floats, Floats]:
        """Maximise t over (l, t) with t <= h_i + d_l(x, x_i), in units of F. Also give that l."""
        q, pairs, heights = self.domain.q, self._pairs, sign * self.evidence.heights / self.w_star
        runs, rises = pairs.constraints(cuts)
        lengths = runs.max(axis=1, initial=0)
        # l >= 0, sum l <= 1, and the cuts. None of them involves t.
        normals = np.vstack([-np.eye(q), self._ones, -runs / lengths[:, None]])
        normals = np.pad(normals, ((0, 0), (0, 1)))
        limits = np.r_[np.zeros(q), 1, -rises / lengths / self.w_star]
        reach = np.r_[self._ones, np.abs(heights).max() + TAU]
        slack = FEASIBLE * reach[-1]
        nearest = self.samples.points.nearest(angles)[1]

        def cone(points: Floats, rows: Ints) -> Floats:
            return np.column_stack([-pairs.runs(points, rows), np.ones(len(rows))])

        def oracle(active: Ints, vertex: Floats) -> tuple[Floats, Floats, Ints, np.ndarray]:
            breaches = vertex @ normals.T - limits
            worst, broken = breaches.argmax(axis=1), breaches.max(axis=1) > slack
            normal, limit, ask = normals[worst], limits[worst], np.flatnonzero(~broken)
            points, slopes = angles[active[ask]], np.maximum(vertex[ask, :q], 0)
            ceiling = vertex[ask, q] - slack - 2 * slopes @ pairs.blur
            rows = pairs.cones[sign].lowest(
                points, self.w_star * slopes, np.full(len(ask), -1), self.w_star * ceiling
            )
            normal[ask], limit[ask], broken[ask] = cone(points, rows), heights[rows], rows >= 0
            return normal, limit, worst, broken

        # Start from the nearest cone, with the whole norm spent on the input where it is furthest.
        basis = np.tile(normals[: q + 1], (len(angles), 1, 1))
        bounds = np.tile(limits[: q + 1], (len(angles), 1))
        first, each = cone(angles, nearest), np.arange(len(angles))
        furthest = first[:, :q].argmin(axis=1)
        basis[each, furthest], bounds[each, furthest] = first, heights[nearest]
        programs = Programs(np.eye(q + 1)[q], basis, bounds)
        simple = programs.upper_bounds(reach)
        programs.solve(oracle)
        top = np.fmin(simple, programs.upper_bounds(reach))
        return self.w_star * top, self.w_star * np.maximum(programs.vertices[:, :q], 0)
