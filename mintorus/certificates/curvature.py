"""Bands for functions with bounded second derivatives.

By Taylor's theorem, the value t and the gradient g of f at x obey, for every sample at x + d,
|t + g.d - y| <= noise + sum_j C_j d_j^2 / 2. The band is the range of t under these constraints: a
linear program in q + 1 variables at each point. The constraint that a vertex breaks most is the
lowest of the paraboloids y + C (d - g / C)^2 / 2. Observed gradients add more: see tangents.py.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mintorus.certificates.cones import BoxTree, Cones, signed
from mintorus.certificates.evidence import NO_FLOOR, Band, ConsistentSet, Evidence, Floor
from mintorus.certificates.simplex import FEASIBLE, Programs
from mintorus.certificates.tangents import Tangents
from mintorus.errors import InputError
from mintorus.runtime.arrays import EPS, Floats, Ints
from mintorus.torus.functionals import Derivatives, LinearFunctional, Observations

if TYPE_CHECKING:
    from mintorus.certificates.classes import CurvatureBound

# Curvature alone does not limit the slope along an interval. This multiple of the data's scale
# stands in for a limit while the samples are asked for one, and no bound may rest on it.
STAND_IN = 1e4
FLATTEST = 1e-6  # of the data's scale. Flatter paraboloids cannot be told apart in floats
FLOOR_ROUNDS = 40
SCOUTS = 500
PROGRAMS_AT_ONCE = 2**13


class CurvatureSet(ConsistentSet):
    smooth = True
    is_sharp = False

    def __init__(self, model_class: CurvatureBound, evidence: Evidence) -> None:
        super().__init__(model_class, evidence)
        self._shape = model_class.proportions(self.domain) * self.domain.per_radian**2
        self._points = evidence.straighten(self.samples.angles)
        tree = BoxTree(self._points, np.sqrt(self._shape), evidence.wraps)
        self._bowls = {
            sign: Cones(tree, sign * evidence.heights, evidence.rounding, power=2)
            for sign in (1, -1)
        }
        self._unit = self.samples.scale / self._shape.max()
        self._size = max(model_class.size, FLATTEST * self._unit)
        self._tangents = Tangents(evidence)

    @property
    def used(self) -> list[Observations]:
        return self._tangents.used

    @property
    def effort(self) -> float:
        return (20 if self.used else 10) * (1 + self.domain.q**2.5)

    def _provisional(self, size: float) -> Floats:
        """Limits on the slopes. Round a circle f' has mean zero, so |f'| <= C pi / 2."""
        scale = self.samples.scale + self.evidence.noise + size * self._shape.max()
        stand_in = STAND_IN * scale / np.maximum(np.ptp(self._points, axis=0), 1 / STAND_IN)
        return np.where(self.evidence.wraps, size * self._shape * np.pi / 2, stand_in)

    def _rests_on_stand_in(self, programs: Programs) -> np.ndarray:
        limits_interval = np.abs(programs.normals[..., :-1]) @ (1 - self.evidence.wraps) > 0
        return ((programs.labels < 0) & limits_interval & (programs.multipliers > 64 * EPS)).any(
            axis=1
        )

    @cached_property
    def slopes(self) -> Floats:
        """Along an interval: what the samples allow in the middle, and can be added from there."""
        limits = self._provisional(self._size)
        bends, middle = self._size * self._shape, np.full((1, self.domain.q), np.pi / 2)
        furthest = np.sqrt(bends @ np.where(self.evidence.wraps, np.pi**2, 1))
        slopes = limits.copy()
        for j in self.domain.even:
            # A class twice the size is asked, since at the floor the program has no interior.
            solved = [
                self._solve(sign, middle, 2 * self._size, limits, j, (1, -1)) for sign in (1, -1)
            ]
            if any(self._rests_on_stand_in(programs)[0] for programs, _ in solved):
                raise InputError(
                    f"The samples are not spread along {self.domain.names[j]}, so `curvature` does "
                    "not limit f there. Add samples, or certify with `slope`."
                )
            slopes[j] = max(0, *(top[0] for _, top in solved)) + np.sqrt(bends[j]) * furthest
        return slopes

    def excess(self, halves: Floats) -> Floats:
        # On an interval, d^2 f / d theta^2 = f'' sin^2 - f' cos.
        bends = self._size * self._shape + (1 - self.evidence.wraps) * self.slopes
        return halves**2 @ bends / 2

    def band(self, angles: Floats, sharp: bool = False) -> Band:
        lower, upper = (sign * self._top(sign, angles) for sign in (-1, 1))
        return self.evidence.widen(lower, upper, noise=False)

    def band_of(self, functional: LinearFunctional, sharp: bool = False) -> Band:
        if not isinstance(functional, Derivatives):
            return super().band_of(functional, sharp)
        j, angles = self.domain.axis(functional.axis), self.domain.angles(functional.x)
        lower, upper = (sign * self._top(sign, angles, j) for sign in (-1, 1))
        return lower / self.domain.per_radian[j], upper / self.domain.per_radian[j]

    def _top(self, sign: int, angles: Floats, variable: int = -1) -> Floats:
        """The largest value of `sign` f, or of its slope in the input `variable`."""
        parts = np.array_split(angles, 1 + len(angles) // PROGRAMS_AT_ONCE)
        settings = self._size, self.slopes, variable, (1, -1), bool(self.used)
        return np.concatenate([self._solve(sign, part, *settings)[1] for part in parts])

    def _solve(
        self,
        sign: int,
        angles: Floats,
        size: float,
        limits: Floats,
        variable: int = -1,
        sides: tuple[int, ...] = (1,),
        tangents: bool = False,
    ) -> tuple[Programs, Floats]:
        """Maximise one of (g, t), with |g| <= `limits`. Side 1 bounds t + g.d from above."""
        q, evidence, bends = self.domain.q, self.evidence, size * self._shape
        points, box = evidence.straighten(angles), np.eye(q, q + 1)
        tolerance = evidence.tolerance + 2 * float(evidence.blur @ limits)
        reach = np.r_[limits, self.samples.scale + tolerance + np.pi * limits.sum()]
        listed = self._tangents.constraints(sign, points, bends, tolerance) if tangents else None

        def constraint(side: int, runs: Floats, rows: Ints) -> tuple[Floats, Floats]:
            limit = side * sign * evidence.heights[rows] + tolerance + runs**2 @ bends / 2
            return side * np.column_stack([runs, np.ones(len(rows))]), limit

        def oracle(active: Ints, vertex: Floats) -> tuple[Floats, Floats, Ints, np.ndarray]:
            g, x = vertex[:, :q], points[active]
            slack = FEASIBLE * (self.samples.scale + np.abs(vertex).sum(axis=1)) + evidence.rounding
            beyond = np.abs(g) - limits
            j, broken = beyond.argmax(axis=1), beyond.max(axis=1) > slack
            normal, limit, label = box[j] * np.sign(vertex), limits[j], np.full(len(j), -1)
            if listed:
                breaches = np.vecdot(listed[0][active], vertex[:, None]) - listed[1][active]
                ask = np.flatnonzero(~broken & (breaches.max(axis=1) > slack))
                worst = active[ask], breaches[ask].argmax(axis=1)
                normal[ask], limit[ask], broken[ask] = listed[0][worst], listed[1][worst], True
            for side in sides:
                ask = np.flatnonzero(~broken)
                shift = side * g[ask].clip(-limits, limits) / bends
                ceiling = side * vertex[ask, q] - tolerance - slack[ask] + shift**2 @ bends / 2
                rows = self._bowls[side * sign].lowest(
                    x[ask] + shift, bends / 2, label[ask], ceiling
                )
                runs = self._points[rows] - x[ask]
                runs += signed(runs - shift, evidence.wraps) - (runs - shift)
                (normal[ask], limit[ask]), label[ask] = constraint(side, runs, rows), rows
                breach = (normal[ask] * vertex[ask]).sum(axis=1) - limit[ask]
                broken[ask] = (rows >= 0) & (breach > slack[ask])
                label[ask[~broken[ask]]] = -1
            return normal, limit, label, broken

        # Start from the nearest sample, with the steepest slopes away from it.
        nearest = self.samples.points.nearest(angles)[1]
        runs = signed(self._points[nearest] - points, evidence.wraps)
        first, limit = constraint(1, runs, nearest)
        away = np.where((runs > 0) & (np.arange(q) != variable), -1.0, 1.0)
        programs = Programs(
            np.eye(q + 1)[variable],
            np.concatenate([away[..., None] * box, first[:, None]], axis=1),
            np.column_stack([np.broadcast_to(limits, runs.shape), limit]),
        )
        programs.labels[:, q] = nearest
        programs.solve(oracle)
        return programs, programs.upper_bounds(reach)

    def _needs(self, size: float, rows: Ints) -> tuple[Floor, Ints]:
        """Which `rows` stand out too far from the other samples, and a floor that the worst shows.

        The multipliers that bound f at a sample stay valid as the size grows, and the bound rises
        in step with it. The floor is the size at which it reaches that sample.
        """
        floor, failing, limits = NO_FLOOR, [], self._provisional(size)
        growth = (self._provisional(2 * size + self._unit) - limits) / (size + self._unit)
        for sign in (1, -1):
            programs, top = self._solve(sign, self.samples.angles[rows], size, limits)
            short = sign * self.evidence.heights[rows] - self.evidence.tolerance - top
            short[self._rests_on_stand_in(programs)] = 0
            runs, weights = programs.normals[..., :-1], programs.multipliers
            bowls = runs**2 @ self._shape / 2 + 2 * self.evidence.blur @ growth
            rates = np.where(programs.labels >= 0, bowls, np.abs(runs) @ growth)
            needs = size + short / (weights * rates).sum(axis=1)
            failing.append(rows[short > 0])
            if short.max() > 0 and needs.max() > floor.size:
                worst = needs.argmax()
                witnesses = programs.labels[worst][
                    (weights[worst] > 0) & (programs.labels[worst] >= 0)
                ]
                floor = Floor(float(needs[worst]), np.union1d(witnesses, rows[worst]))
        return floor, np.union1d(*failing)

    @cached_property
    def _at_given_size(self) -> tuple[Floor, Ints]:
        return self._needs(self._size, np.arange(len(self.samples)))

    def refuted(self) -> bool:
        return len(self._at_given_size[1]) > 0 or self._measured > self._size

    @property
    def _measured(self) -> float:
        """The size that observed derivatives show: round a circle, |f'| <= C pi / 2."""
        return float(
            (self.evidence.least_slopes * self.evidence.wraps / self._shape).max() * 2 / np.pi
        )

    @cached_property
    def floor(self) -> Floor:
        return self._floor_from_values().at_least(self._measured)

    def _floor_from_values(self) -> Floor:
        """Come close on a few rows, so that most of the others are asked only once."""
        rows, flattest = np.arange(len(self.samples)), FLATTEST * self._unit
        few, size = rows[:: 1 + len(rows) // SCOUTS], self._size
        floor, failing = self._at_given_size
        if len(failing):
            return self._climb(floor, failing)
        while not len(failing) and size > flattest:
            size = max(min(size / 3, size**2 / self._size), flattest)
            floor, failing = self._needs(size, few)
        floor = self._climb(floor, failing)
        return floor if len(few) == len(rows) else self._climb(floor, rows)

    def _climb(self, floor: Floor, rows: Ints) -> Floor:
        """Raise the floor until none of `rows` stands out."""
        for _ in range(FLOOR_ROUNDS):
            if not len(rows):
                break
            higher, rows = self._needs(max(floor.size * (1 + 1e-9), FLATTEST * self._unit), rows)
            floor = higher if len(rows) else floor
        return floor
