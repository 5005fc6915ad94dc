"""Constraints that hold at every point of a region, by exchange (Hettich and Kortanek, 1993).

Each `over` is held between two variables at finitely many nodes. That is a relaxation, so its
lower bound is one for the continuous problem. The local extrema that pass those variables become
nodes too, until a rigorous enclosure shows that none is left.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.fft import next_fast_len
from scipy.ndimage import correlate1d, maximum_filter, maximum_filter1d
from scipy.spatial import KDTree

from mintorus.modelling.canonical import Canonical
from mintorus.modelling.compiled import Compiled
from mintorus.modelling.entries import Mask
from mintorus.modelling.over import ENCLOSURE, Over
from mintorus.modelling.over_uses import Use, uses
from mintorus.modelling.program import Solution
from mintorus.runtime.arrays import EPS, TAU, Floats
from mintorus.runtime.limits import require_within
from mintorus.solvers.semi_infinite.tangents import elsewhere, named_points, touching
from mintorus.torus.calculus.newton import Landscape
from mintorus.torus.geometry import signed, unmirrored
from mintorus.torus.grids import mesh
from mintorus.torus.summation import Waves
from mintorus.torus.transforms import Grid, Points, SummedPoints, is_worth_summing

# Nodes to each cycle of the highest frequency: at the start, by the number of inputs; and in the
# search for extrema.
FIRST_DENSITY, SEARCH_DENSITY = {1: 6.0, 2: 3.0}, {1: 24.0, 2: 10.0}
LEAST_DENSITY, LEAST_SEARCH_DENSITY = 2.0, 5.0
CHEAP_SEARCH = 2**16  # nodes. A denser search finds the slight peaks of a plateau
FEWEST_NODES = 8  # across a short side, if the degree is at least half of it
MOST_NODES = 4_000_000
NEWTON_STEPS = 6
CRESTS_BELOW = 1e-2  # the miss from which the search also starts along the crests of ridges
# An extremum moves between rounds, so it gets neighbours at this share of its distance from the
# nearest node. A constraint that is tangent there then gains two digits a round, not half of one.
NEIGHBOURS = 0.2
IDLE = 1e-9  # of the largest multiplier: what rounding leaves of one that is zero


class Exchange:
    """The nodes of each `over` of one problem. They are kept for its next solve."""

    def __init__(self, overs: list[Over]) -> None:
        self.nodes = [_Nodes(over) for over in overs]
        self.gain = 0.0
        """To first order, what the last solution gained on the objective by passing its ends."""
        self._prices: dict[tuple[_Nodes, int], float] = {}  # the multiplier of each end

    def restart(self, first_order: bool) -> None:
        """Forget the tangents, since a parameter may have moved a pin.

        Rows that are nearly alike slow a `first_order` solver a hundredfold. So it gets each
        extremum without neighbours, and keeps it only while it has a multiplier.
        """
        for each in self.nodes:
            each.tangents, each.lean = each.tangents[:0], first_order

    def add_tangents(self, compiled: Compiled, solution: Solution) -> bool:
        """Make each function level where it is pinned to an end. Says if any such point is new."""
        (primal, duals), added = compiled.restore(solution), False
        for each, side in self._held(duals):
            angles = each.inside(named_points(compiled.problem, each.over.region.domain))
            angles = touching(each.over, angles, primal, primal[each.ends.id][side])
            if len(angles):
                other = elsewhere(compiled, solution)
                angles = touching(each.over, angles, other, other[each.ends.id][side])
                joined = np.unique(np.vstack([each.tangents, angles]), axis=0)
                added |= len(joined) > len(each.tangents)
                each.tangents = joined
        return added

    def _held(self, duals: dict[int, Any]) -> list[tuple[_Nodes, int]]:
        return [(each, side) for each, side in self._sides if np.any(duals[each.limits[side].id])]

    @property
    def _sides(self) -> list[tuple[_Nodes, int]]:
        return [(each, side) for each in self.nodes for side in each.limits]

    def canonical(self, problem: cp.Problem) -> Canonical:
        """The relaxation of `problem` at the present nodes."""
        found, substitutes, constraints = uses(problem), {}, []
        for each in self.nodes:
            substitutes[each.over], own = each.hold(found[each.over])
            constraints += own
        return Canonical(problem, substitutes, tuple(constraints))

    def refine(self, problem: cp.Problem, primal: dict[int, Any], duals: dict[int, Any]) -> float:
        """Add the extrema that the relaxation's solution has missed.

        Returns the worst miss, as a share of its function's size. An end that nothing limits has
        no multipliers, and needs no nodes.
        """
        for each in problem.variables():
            each.save_value(primal[each.id])
        for own in self.nodes:
            own.drop_idle(duals)
        held = self._held(duals) or self._sides
        self._ends = [(each, side, primal[each.ends.id][side]) for each, side in held]
        found = [each.add_extrema(side, end) for each, side, end in self._ends]
        misses, depths = np.reshape(found, (-1, 2)).T
        self._prices = {(each, side): np.sum(duals[each.limits[side].id]) for each, side in held}
        self.gain = float(depths @ list(self._prices.values()))
        self._ranges = {each: primal[each.ends.id].copy() for each in self.nodes}
        for (each, side), depth in zip(held, depths, strict=True):
            self._ranges[each][side] += (2 * side - 1) * depth
        return float(misses.max(initial=0))

    def doubt(self) -> float:
        """To first order, what the widths of the enclosures add to the objective."""
        found = [(each.over.enclosures()[side], p) for (each, side), p in self._prices.items()]
        return float(sum(price * (own.upper - own.lower) for own, price in found))

    @contextmanager
    def estimated(self) -> Iterator[None]:
        """Inside, each `over` has the range that the last search for extrema found."""
        try:
            for each, ends in self._ranges.items():
                each.over.estimate = ends[list(each.sides)]
            yield
        finally:
            for each in self.nodes:
                each.over.estimate = None

    def probe(self) -> bool:
        """Add the extrema that only the rigorous search has found. Says if there were any."""
        found = [(each, each.over.enclosures()[side], side, end) for each, side, end in self._ends]
        added = [
            each.add(each.inside(enclosure.angles[None]))
            for each, enclosure, side, end in found
            if enclosure.lower - (2 * side - 1) * end > ENCLOSURE * np.ptp(each.over.value)
        ]
        return any(added)

    def sharpen(self) -> None:
        """From now on, evaluate at the nodes closely enough for a proof."""
        for each in self.nodes:
            if is_worth_summing(each.extent) and each.points is Points:
                each.points = SummedPoints
                each.start(each.density)

    def double(self) -> None:
        for each in self.nodes:
            each.start(2 * each.density)


class _Nodes:
    def __init__(self, over: Over) -> None:
        self.over, self.ends, self.lean = over, cp.Variable(2), False
        self.low, self.high = np.array(over.region.low), np.array(over.region.high)
        self.extent = np.max([function.space.extent for _, function in over.terms], axis=0)
        self.added = self.tangents = np.zeros((0, len(self.low)))
        self.points: type[Points] = Points
        self.start(FIRST_DENSITY.get(len(self.low), LEAST_DENSITY))

    def start(self, density: float) -> None:
        self.density, axes = density, self._axes(density)
        self._mesh = _mesh(axes)
        self._values = self.over.at_sites(self._sites(axes, self.points))

    def _sites(self, axes: list[Floats], points: type[Points] = Points) -> Grid | Points:
        whole = self.over.region.is_whole and not self.over.region.domain.even
        return Grid([len(axis) for axis in axes]) if whole else points(_mesh(axes) % TAU)

    def _axes(self, density: float) -> list[Floats]:
        """Even steps along each input, with both ends unless they are one point."""
        sides = self.high - self.low
        fewest = np.minimum(2 * self.extent + 1, FEWEST_NODES) * density / LEAST_DENSITY
        counts = np.ceil(np.maximum(density * self.extent * sides / TAU, fewest * (sides < np.pi)))
        counts = np.where((sides > 0) & (self.extent > 0), counts + 1, 1)
        require_within(counts.prod(), MOST_NODES, "nodes for `over`", "Lower `degree`.")
        fast = [
            next_fast_len(int(n), real=True) if side == TAU else n
            for n, side in zip(counts, sides, strict=True)
        ]
        ends = zip(self.low, self.high, map(int, fast), sides < TAU, strict=True)
        return [np.linspace(low, high, count, endpoint=end) for low, high, count, end in ends]

    def hold(self, use: Use) -> tuple[cp.Expression, list[cp.Constraint]]:
        """What stands for the `over`, and the constraints that tie it to the function."""
        self.limits: dict[int, cp.Constraint] = {}
        self.sides = (0, 0) if use.constant else use.sides
        ends = self.ends[list(self.sides)]
        if use.constant:
            return ends, [self.over.at_sites(self._unisolvent()) == self.ends[0]]
        values = self._values
        if len(self.added):
            values = cp.hstack([values, self.over.at_sites(self.points(self.added % TAU))])
        limits = values >= self.ends[0], values <= self.ends[1]
        self.limits = {side: limits[side] for side in use.sides}
        inner = (self.tangents > self.low) & (self.tangents < self.high)
        inner |= self.high - self.low >= TAU
        level = [
            self.over.slopes(Points(self.tangents[own] % TAU), along) == 0
            for along, own in enumerate(inner.T)
            if own.any()
        ]
        return ends, [*self.limits.values(), *level]

    def _unisolvent(self) -> Points:
        """Nodes whose values decide those on the region, and along it to the ends of the domain.

        A polynomial that is constant on an arc is constant everywhere.
        """
        even, axes = self.over.region.domain.even, []
        for j, (low, high, n) in enumerate(zip(self.low, self.high, self.extent, strict=True)):
            circle = np.linspace(0, TAU, 2 * n + 1, endpoint=False)
            whole = np.linspace(0, np.pi, n + 1) if j in even else circle
            axes.append(whole if high > low else np.array([low]))
        return Points(_mesh(axes) % TAU)

    def add_extrema(self, side: int, end: float) -> tuple[float, float]:
        """Add those beyond `end`: the minima for side 0, and the maxima for side 1.

        Returns the worst miss of a new node as a share of the function's size, and the worst of
        all in its own units.
        """
        function, sign = self.over.polynomial, 2 * side - 1
        waves = Waves(function.space, sign * function.coefficients)
        if not waves.sizes.any():
            return 0.0, 0.0
        q, cycles = (
            len(self.low),
            np.maximum(self.extent * (self.high - self.low) / TAU, FEWEST_NODES / LEAST_DENSITY),
        )
        affordable = min((CHEAP_SEARCH / cycles.prod()) ** (1 / q), SEARCH_DENSITY[1])
        axes = self._axes(max(SEARCH_DENSITY.get(q, LEAST_SEARCH_DENSITY), affordable))
        sites, shape = self._sites(axes), [len(axis) for axis in axes]
        heights = (waves.on_grid(sites) if isinstance(sites, Grid) else waves(sites)).reshape(shape)
        modes = np.where(self.high - self.low < TAU, "nearest", "wrap").tolist()
        level, size = sign * end - waves.constant, waves.sizes.sum()
        faces = np.where(self.high - self.low < TAU, [self.low, self.high], [[-np.inf], [np.inf]])
        upside_down = Landscape(Waves(function.space, -waves.coefficients), *faces)

        def climb_from(starts: Mask) -> tuple[Floats, Floats]:
            places = [axis[i] for axis, i in zip(axes, np.nonzero(starts), strict=True)]
            peaks = self._clip(upside_down.descend(np.column_stack(places), NEWTON_STEPS)[0])
            return peaks, (waves(peaks % TAU) - level) / size

        peaks, misses = climb_from(tops := heights == maximum_filter(heights, 3, mode=modes))
        if len(axes) > 1 and misses.max() < CRESTS_BELOW:
            peaks, misses = climb_from(tops | _crests(heights, level, modes))
            # Many of those climb to one peak, so only the highest in each cell is kept.
            order, cell = np.argsort(-misses), np.maximum(self.high - self.low, EPS) / shape
            kept = order[np.unique(np.round(peaks[order] / cell), axis=0, return_index=True)[1]]
            peaks, misses = peaks[kept], misses[kept]
        worst = max(float(misses.max()), 0.0)
        return worst * self.add(peaks[misses > ENCLOSURE]), worst * size

    def drop_idle(self, duals: dict[int, Any]) -> None:
        if self.lean and self.limits:
            weights = np.sum([duals[each.id] for each in self.limits.values()], axis=0)
            self.added = self.added[weights[len(self._mesh) :] > IDLE * weights.max()]

    def add(self, peaks: Floats) -> bool:
        q = len(self.low)
        distances = KDTree(np.vstack([self._mesh, self.added])).query(peaks)[0]
        peaks, distances = peaks[distances > 0], distances[distances > 0]
        steps = (0 if self.lean else NEIGHBOURS) * np.vstack([np.zeros(q), np.eye(q), -np.eye(q)])
        around = peaks[:, None] + distances[:, None, None] * steps
        self.added = np.unique(np.vstack([self.added, self._clip(around.reshape(-1, q))]), axis=0)
        return bool(len(peaks))

    def inside(self, angles: Floats) -> Floats:
        """Angles of the region that were given modulo 2 pi, or by their mirror images."""
        angles, middle = (
            unmirrored(angles, self.over.region.domain.even),
            (self.low + self.high) / 2,
        )
        return self._clip(middle + signed(angles - middle))

    def _clip(self, angles: Floats) -> Floats:
        return np.where(
            self.high - self.low < TAU, np.clip(angles, self.low, self.high), angles % TAU
        )


def _crests(heights: Floats, level: float, modes: list[str]) -> Mask:
    """The nodes that are highest along some input, and may hide a point above `level`.

    On a ridge that is nearly flat, the highest nodes are those nearest the crest, not the peaks.
    """
    crests, rise = np.zeros(heights.shape, bool), np.zeros(heights.shape)
    for axis, mode in enumerate(modes):
        crests |= heights == maximum_filter1d(heights, 3, axis, mode=mode)
        # A parabola rises at most an eighth of its second difference above its highest node.
        rise += np.abs(correlate1d(heights, [1, -2, 1], axis, mode=mode)) / 8
    return crests & (heights + rise > level)


def _mesh(axes: list[Floats]) -> Floats:
    return mesh(axes).reshape(-1, len(axes))
