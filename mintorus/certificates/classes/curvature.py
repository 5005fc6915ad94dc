"""Bands for functions with bounded second derivatives.

By Taylor's theorem, the value t and the gradient g of f at x obey, for every sample at x + d,
|t + g.d - y| <= noise + sum_j C_j d_j^2 / 2. The band is the range of t under these constraints: a
linear program in q + 1 variables at each point. The constraint that a vertex breaks most is the
lowest of the paraboloids y + C (d - g / C)^2 / 2. Observed gradients add more: see tangents.py.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mintorus.certificates.classes.cones import BoxTree, Cones
from mintorus.certificates.classes.pointwise import (
    PointwiseClass,
    PointwiseSet,
    derivatives_on,
    sup_of,
)
from mintorus.certificates.classes.simplex import Programs
from mintorus.certificates.classes.tangents import Tangents
from mintorus.certificates.data import BoundedData
from mintorus.certificates.interface import FEASIBLE, NO_FLOOR, ConsistentSet, Floor
from mintorus.errors import InputError
from mintorus.linalg.operators import Operator
from mintorus.runtime.arrays import EPS, Floats, Ints
from mintorus.torus.domain import Domain
from mintorus.torus.frequencies import Space
from mintorus.torus.functionals import Derivatives, Observations
from mintorus.torus.geometry import signed
from mintorus.torus.model import Band
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.transforms import Grid

# Curvature alone does not limit the slope along an interval. The big-M method starts from this
# multiple of the data's scale as an artificial limit, on which no bound may rest.
BIG_M = 1e4
FLATTEST = 1e-6  # of the data's scale. Flatter paraboloids cannot be told apart in floats
FLOOR_ROUNDS = 40
PILOT_ROWS = 500
PROGRAMS_AT_ONCE = 2**13


@dataclass(frozen=True)
class CurvatureBound(PointwiseClass):
    """The functions whose second derivatives are bounded by C = `bound`.

    Along every line x + t v, |d^2 f / dt^2| <= sum C_j v_j^2. For one input that is |f''| <= C.

    Parameters
    ----------
    bound : float or sequence of float
        In units of y per unit of x squared: one number for all inputs, or one for each.

    Examples
    --------
    >>> import mintorus as mt
    >>> fit = mt.fit(mt.Samples([0, 90, 180, 270], [0, 0, 0, 0], period=360), "exact")
    >>> fit.certify(mt.CurvatureBound(8e-4), noise=0).error_bound(45).round(6).item()  # C h^2 / 8
    0.81
    """

    keyword = "curvature"
    per_input = True
    smoothness = 2
    bound: float | tuple[float, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size and not np.all(self.bound):
            raise InputError("Give every input a positive `curvature`, however small.")

    def describe(self, domain: Domain) -> str:
        bounds = self.size * self.proportions(domain)
        words = ", and ".join(
            f"f'' along {name} is within {bound:.6g} of 0 ({bound * unit**2:.6g} per radian^2)"
            for name, bound, unit in zip(domain.names, bounds, domain.per_radian, strict=True)
        )
        slanted = "; along any direction v, at most the sum of these times v_j^2"
        return words if domain.q == 1 else words + slanted

    def size_of(self, polynomial: TrigPolynomial) -> float:
        inputs, roots = range(polynomial.domain.q), np.sqrt(self.proportions(polynomial.domain))
        sups = [[sup_of(polynomial, i, j) for j in inputs] for i in inputs]
        return float(np.linalg.norm(sups / np.outer(roots, roots), 2))

    def norm_terms(
        self, domain: Domain, space: Space, grid: Grid, mixed: float = 1
    ) -> list[Operator]:
        """The Hessian's largest entry stands for its norm, which is at most q times as large."""
        roots = np.sqrt(self.proportions(domain))
        bounds = {(i, j): roots[i] * roots[j] for j in range(domain.q) for i in range(j + 1)}
        shares = {(i, j): bound * (1 if i == j else mixed) for (i, j), bound in bounds.items()}
        return [derivatives_on(domain, space, grid, shares)]

    def gauge_terms(self, domain: Domain, space: Space, grid: Grid) -> list[Operator]:
        """A mixed derivative gets half the bound, since it adds to the pure ones in the norm."""
        return self.norm_terms(domain, space, grid, mixed=0.5)

    def given(self, data: BoundedData) -> ConsistentSet:
        return CurvatureSet(self, data)


class CurvatureSet(PointwiseSet):
    smooth = True
    is_sharp = False

    def __init__(self, model_class: CurvatureBound, data: BoundedData) -> None:
        super().__init__(model_class, data)
        self._shape = model_class.per_radian(self.domain)
        self._points = data.linearize(self.samples.angles)
        tree = BoxTree(self._points, np.sqrt(self._shape), data.wraps)
        self._paraboloids = {s: Cones(tree, data.tops[s], data.rounding, 2) for s in (1, -1)}
        self._unit = self.samples.scale / self._shape.max()
        self._size = max(model_class.size, FLATTEST * self._unit)
        self._tangents = Tangents(data)

    @property
    def used(self) -> list[Observations]:
        return self._tangents.used

    @property
    def cost(self) -> float:
        return (20 if self.used else 10) * (1 + self.domain.q**2.5)

    def _provisional(self, size: float) -> Floats:
        """Limits on the slopes. Round a circle f' has mean zero, so |f'| <= C pi / 2."""
        scale = (
            self.samples.scale + self.data.noise + self.data.extra.max() + size * self._shape.max()
        )
        big_m = BIG_M * scale / np.maximum(np.ptp(self._points, axis=0), 1 / BIG_M)
        return np.where(self.data.wraps, size * self._shape * np.pi / 2, big_m)

    def _uses_big_m(self, programs: Programs) -> np.ndarray:
        along = np.abs(programs.normals[..., :-1]) @ (1 - self.data.wraps) > 0
        return ((programs.labels < 0) & along & (programs.multipliers > 64 * EPS)).any(axis=1)

    @cached_property
    def slopes(self) -> Floats:
        """Along an interval: the largest slope at its middle, plus the curvature's share."""
        limits = self._provisional(self._size)
        curvatures, middle = self._size * self._shape, np.full((1, self.domain.q), np.pi / 2)
        furthest = np.sqrt(curvatures @ np.where(self.data.wraps, np.pi**2, 1))
        slopes = limits.copy()
        for j in self.domain.even:
            # A class twice the size is asked, since at the floor the program has no interior.
            solved = [
                self._solve(sign, middle, 2 * self._size, limits, j, (1, -1)) for sign in (1, -1)
            ]
            if any(self._uses_big_m(programs)[0] for programs, _ in solved):
                raise InputError(
                    f"The samples are not spread along {self.domain.names[j]}, so `curvature` does "
                    "not limit f there. Add samples, or certify with `slope`."
                )
            slopes[j] = max(0, *(top[0] for _, top in solved)) + np.sqrt(curvatures[j]) * furthest
        return slopes

    def excess(self, halves: Floats) -> Floats:
        # On an interval, d^2 f / d theta^2 = f'' sin^2 - f' cos.
        curvatures = self._size * self._shape + (1 - self.data.wraps) * self.slopes
        return halves**2 @ curvatures / 2

    def band(self, angles: Floats, sharp: bool = False) -> Band:
        lower, upper = (sign * self._top(sign, angles) for sign in (-1, 1))
        return self.data.widen(lower, upper, noise=False)

    def _derivatives(self, functional: Derivatives, sharp: bool) -> Band:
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
        q, data, curvatures = self.domain.q, self.data, size * self._shape
        points, box = data.linearize(angles), np.eye(q, q + 1)
        tolerance = data.tolerance + 2 * float(data.x_error @ limits)
        reach = np.r_[
            limits, self.samples.scale + data.extra.max() + tolerance + np.pi * limits.sum()
        ]
        listed = (
            self._tangents.constraints(sign, points, curvatures, tolerance) if tangents else None
        )

        def constraint(side: int, runs: Floats, rows: Ints) -> tuple[Floats, Floats]:
            limit = data.tops[side * sign][rows] + tolerance + runs**2 @ curvatures / 2
            return side * np.column_stack([runs, np.ones(len(rows))]), limit

        def oracle(active: Ints, vertex: Floats) -> tuple[Floats, Floats, Ints, np.ndarray]:
            g, x = vertex[:, :q], points[active]
            slack = FEASIBLE * (self.samples.scale + np.abs(vertex).sum(axis=1)) + data.rounding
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
                shift = side * g[ask].clip(-limits, limits) / curvatures
                ceiling = side * vertex[ask, q] - tolerance - slack[ask] + shift**2 @ curvatures / 2
                rows = self._paraboloids[side * sign].lowest(
                    x[ask] + shift, curvatures / 2, label[ask], ceiling
                )
                runs = self._points[rows] - x[ask]
                runs += signed(runs - shift, data.wraps) - (runs - shift)
                (normal[ask], limit[ask]), label[ask] = constraint(side, runs, rows), rows
                breach = (normal[ask] * vertex[ask]).sum(axis=1) - limit[ask]
                broken[ask] = (rows >= 0) & (breach > slack[ask])
                label[ask[~broken[ask]]] = -1
            return normal, limit, label, broken

        # Start from the nearest sample, with the steepest slopes away from it.
        nearest = self.samples.points.nearest(angles)[1]
        runs = signed(self._points[nearest] - points, data.wraps)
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
            short = -self.data.tops[-sign][rows] - self.data.tolerance - top
            short[self._uses_big_m(programs)] = 0
            runs, weights = programs.normals[..., :-1], programs.multipliers
            remainders = runs**2 @ self._shape / 2 + 2 * self.data.x_error @ growth
            rates = np.where(programs.labels >= 0, remainders, np.abs(runs) @ growth)
            needs = size + short / (weights * rates).sum(axis=1)
            failing.append(rows[short > 0])
            if short.max() > 0 and needs.max() > floor.size:
                worst = needs.argmax()
                active = programs.labels[worst][weights[worst] > 0]
                floor = Floor(float(needs[worst]), np.union1d(active[active >= 0], rows[worst]))
        return floor, np.union1d(*failing)

    @cached_property
    def _at_given_size(self) -> tuple[Floor, Ints]:
        return self._needs(self._size, np.arange(len(self.samples)))

    def refuted(self) -> bool:
        return len(self._at_given_size[1]) > 0 or self._measured > self._size

    @property
    def _measured(self) -> float:
        """The size that observed derivatives show: round a circle, |f'| <= C pi / 2."""
        return float((self.data.least_slopes * self.data.wraps / self._shape).max() * 2 / np.pi)

    @cached_property
    def floor(self) -> Floor:
        return self._floor_from_values().at_least(self._measured)

    def _floor_from_values(self) -> Floor:
        """Converge on a subset of the rows first, so that most are solved for only once."""
        rows, flattest = np.arange(len(self.samples)), FLATTEST * self._unit
        few, size = rows[:: 1 + len(rows) // PILOT_ROWS], self._size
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
