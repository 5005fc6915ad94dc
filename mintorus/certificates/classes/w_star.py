"""The W* ball: the union, over slopes l with sum l_j <= F, of the functions with those slopes.

So its band is a linear program in l at each point, constrained by the pairs of samples.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mintorus.certificates.classes.pairs import CUT_ROUNDS, Pairs
from mintorus.certificates.classes.pointwise import PointwiseClass, PointwiseSet
from mintorus.certificates.classes.rms import RmsBound
from mintorus.certificates.classes.simplex import Programs
from mintorus.certificates.data import BoundedData
from mintorus.certificates.interface import FEASIBLE, NO_FLOOR, ConsistentSet, Floor, ModelClass
from mintorus.linalg.operators import Operator
from mintorus.runtime.arrays import EPS, TAU, Floats, Ints
from mintorus.runtime.progress import report
from mintorus.torus.domain import Domain
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Space
from mintorus.torus.geometry import offsets
from mintorus.torus.model import Band
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.transforms import Grid

MOST_INPUTS_CUT = 5  # with more, cutting planes take many seconds, and are left to the sharp band
SETTLED = 1e-7  # a pair counts as broken beyond this, the feasibility tolerance of HiGHS
PROGRAMS_AT_ONCE = 2**15


@dataclass(frozen=True)
class WStarBall(PointwiseClass):
    """The paper's class: the sum over the inputs of sup |df/dtheta_j| is at most `radius`.

    Parameters
    ----------
    radius : float
        In units of y per radian.

    Examples
    --------
    >>> import mintorus as mt
    >>> fit = mt.fit(mt.Samples([0, 90, 180, 270], [0, 0, 0, 0], period=360), "exact")
    >>> fit.certify(mt.WStarBall(1), noise=0).error_bound(45).round(4).item()  # pi / 4
    0.7854
    """

    keyword = "w_star"
    in_angles = True
    radius: float

    def describe(self, domain: Domain) -> str:
        words = f"the W* norm of f is at most {self.radius:.6g} per radian"
        if domain.q > 1 or domain.even:
            return words
        slope = self.radius / domain.per_radian[0]
        return f"{words} (a slope of {slope:.6g} per unit of {domain.names[0]})"

    def size_of(self, polynomial: TrigPolynomial) -> float:
        return float(polynomial.slope_bounds().sum())

    def norm_terms(self, domain: Domain, space: Space, grid: Grid) -> list[Operator]:
        return [Evaluation(space, grid, orders) for orders in np.eye(domain.q, dtype=int).tolist()]

    def deviation(self, domain: Domain, offsets: Floats) -> Floats:
        return self.radius * np.abs(offsets).max(axis=-1)

    def enclosing_ellipsoid(self, domain: Domain) -> ModelClass | None:
        is_circle = domain.q == 1 and not domain.even
        return RmsBound(1, self.radius / domain.per_radian[0]) if is_circle else None

    def given(self, data: BoundedData) -> ConsistentSet:
        return WStarSet(self, data)


class WStarSet(PointwiseSet):
    slopes_per_radian = True

    def __init__(self, model_class: WStarBall, data: BoundedData) -> None:
        super().__init__(model_class, data)
        self._ones = np.ones(self.domain.q)
        self._pairs = Pairs(data, self.samples.angles, data.angle_error, self._ones)

    @property
    def cost(self) -> float:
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
        return self.excess(offsets(first, second) + 2 * self.data.angle_error)

    @property
    def _measured(self) -> float:
        """The norm that observed derivatives show. Along an interval they are not per radian."""
        return float(self.data.least_slopes @ self.data.wraps)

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
            return self._pairs.band(angles, angles, self.slopes)
        lower, upper = np.empty((2, len(angles)))
        top = self._sharp_top if sharp else self._top
        for first in range(0, len(angles), PROGRAMS_AT_ONCE):
            if first:
                report("band", first, len(angles))
            part = slice(first, first + PROGRAMS_AT_ONCE)
            lower[part] = -top(-1, angles[part], self._cuts)[0]
            upper[part] = top(1, angles[part], self._cuts)[0]
        return self.data.widen(lower, upper)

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
        q, pairs, heights = self.domain.q, self._pairs, self.data.tops[sign] / self.w_star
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
            ceiling = vertex[ask, q] - slack - 2 * slopes @ pairs.x_error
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
