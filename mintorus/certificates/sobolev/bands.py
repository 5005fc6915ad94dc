"""Bands for a Sobolev ball, from any mix of linear observations.

For any weights a, and any f in the ball that fits the data,

    lambda(f) <= a.y + |a|.noise + radius ||lambda - sum a_i lambda_i||,

and the least right side is attained. weights.py looks for good weights. This module evaluates the
right side for whatever it is handed, so an inexact search can widen a band but never falsify it.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mintorus.certificates.cells import spread_angles
from mintorus.certificates.evidence import NO_FLOOR, Band, ConsistentSet, Evidence, Floor
from mintorus.certificates.sobolev import lattice
from mintorus.certificates.sobolev.basis import Eigenbasis
from mintorus.certificates.sobolev.members import Members
from mintorus.certificates.sobolev.representers import Dual, Representers
from mintorus.certificates.sobolev.weights import SIGNS, Search
from mintorus.runtime.arrays import EPS, Floats
from mintorus.runtime.progress import report
from mintorus.runtime.threads import blas_threads
from mintorus.torus.functionals import LinearFunctional, Observations
from mintorus.torus.samples import ROWS_NAMED

if TYPE_CHECKING:
    from mintorus.certificates.classes import SobolevBall

ENTRIES_AT_ONCE = 2**15  # of a (functionals, features) array, so that it stays in cache
FEWEST_AT_ONCE = 128  # functionals; fewer would not keep a matrix product busy
KEPT_BYTES = 2**24
PILOT_POINTS = 16
CANCELLED = 1e-11  # a difference of squares below this has too few digits to guide the search
FLOOR_ROUNDS = 8
FLOOR_RTOL = 1e-4


class Bounds:
    """The right side above, with the data in units of `radius`."""

    def __init__(self, dual: Dual, radius: float) -> None:
        evidence = dual.evidence
        self.dual, (self.values, self.noise) = dual, evidence.data
        self.radius = max(radius, EPS * evidence.samples.scale)
        self.y, self.tolerances = self._in_units(self.radius)
        self.basis = Eigenbasis(dual.features, dual.near_gram, self.tolerances)
        self.least = self.basis.least_norm(self.y, self.tolerances)

    def _in_units(self, radius: float) -> tuple[Floats, Floats]:
        return self.values / radius, self.noise / radius + self.dual.doubts

    def norm(self, a: Floats) -> float:
        """The computed norm of sum a_i lambda_i."""
        return float(
            np.sqrt(((a @ self.dual.features) ** 2).sum() + abs(a @ self.dual.near_gram @ a))
        )

    def floor_from(self, a: Floats) -> float:
        """a.y - |a|.noise <= (sum a_i lambda_i)(f), which limits the norm of f from below."""
        gain = a @ self.values - np.abs(a) @ self.noise
        return float(gain / (self.norm(a) + np.abs(a) @ self.dual.doubts)) if gain > 0 else 0.0

    def floor(self) -> tuple[float, Floats]:
        """The allowance for rounding grows with the radius, so solve again at the floor found."""
        a, radius = self.least, self.radius
        best = (self.floor_from(a), a)
        for _ in range(FLOOR_ROUNDS):
            size = best[0] or float((np.abs(self.values) - self.noise).max() / 4)
            misjudged = abs(radius - size) * (np.abs(a) @ self.dual.doubts)
            if size <= 0 or (best[0] and misjudged < FLOOR_RTOL * size * self.norm(a)):
                break
            a, radius = self.basis.least_norm(*self._in_units(size)), size
            best = max(best, (self.floor_from(a), a), key=lambda found: found[0])
        return best

    def _misses(self, batch: Representers, near: Floats, a: Floats) -> Floats:
        """The computed norms of lambda - sum a_i lambda_i."""
        residuals = a @ self.dual.features
        residuals -= batch.features
        close = batch.own_near + np.vecdot(a @ self.dual.near_gram, a) - 2 * np.vecdot(near, a)
        return np.sqrt(np.vecdot(residuals, residuals) + np.maximum(close, 0))

    def decompose(self, batch: Representers) -> tuple[Floats, Floats, Floats]:
        near = self.dual.near(batch)
        coordinates = self.basis.coordinates(batch.features, near)
        rest = batch.norms**2 - np.vecdot(coordinates, coordinates)
        if (rest > CANCELLED * batch.norms**2).all():
            return near, coordinates, np.sqrt(rest)
        return near, coordinates, self._misses(batch, near, self.basis.weights(coordinates))

    @cached_property
    def search(self) -> Search:
        angles = spread_angles(self.dual.domain, PILOT_POINTS)
        pilot = self.decompose(self.dual.at(angles))[1:]
        return Search(self.basis, self.y, self.tolerances, self.least, *pilot)

    def band(self, batch: Representers, sharp: bool) -> Floats:
        near, coordinates, rest = self.decompose(batch)
        candidates = [self.search.quick(coordinates, rest)]
        if sharp:
            candidates.append(self.search.sharp(coordinates, rest))
        tops = [
            SIGNS * (a @ self.y) + np.abs(a) @ self.tolerances + self._misses(batch, near, a)
            for a in candidates
        ]
        return SIGNS * self.radius * (np.fmin.reduce(tops) + batch.doubts)


class SobolevSet(ConsistentSet):
    smooth = True
    slopes_per_radian = True

    def __init__(self, model_class: SobolevBall, evidence: Evidence) -> None:
        super().__init__(model_class, evidence)
        self._order, self._radius = model_class.order, model_class.radius
        with blas_threads(len(self.samples)):
            self._bounds = Bounds(Dual(evidence, self._order), self._radius)

    @property
    def used(self) -> list[Observations]:
        return self.evidence.observations

    @property
    def effort(self) -> float:
        count = len(self._bounds.y)
        return (4 + count / 10 + count**2 / 5000) * (1 + self._bounds.search.steps / 4)

    @cached_property
    def _fine_bounds(self) -> Bounds:
        return Bounds(Dual(self.evidence, self._order, fine=True), self._radius)

    def refuted(self) -> bool:
        return self._bounds.floor_from(self._bounds.least) > self._radius

    @cached_property
    def floor(self) -> Floor:
        size, a = self._bounds.floor()
        pull = np.abs(a * self._bounds.basis.scales)
        rows = np.argsort(-pull)[:ROWS_NAMED]
        rows = rows[(rows < len(self.samples)) & (pull[rows] > pull.max() / 100)]
        return Floor(float(size), rows) if size else NO_FLOOR

    @property
    def slopes(self) -> Floats:
        # By symmetry each input has an equal share of sum |k|^2 (1 + |k|^2)^-s, and k = 0 none.
        q = self.domain.q
        return np.full(q, self._times_radius((lattice.tail(self._order - 1, q) - 1) / q))

    def _times_radius(self, squares: Floats | float) -> Floats:
        return self._bounds.radius * np.sqrt(squares)

    def excess(self, halves: Floats) -> Floats:
        # A wave is within sum (k_j h_j)^2 / 2 of its multilinear interpolant.
        steps = halves.max(axis=1) ** 2 / 2
        return self._bounds.radius * lattice.change(self._order, self.domain.q, steps, 2)

    def tails(self, degrees: Floats) -> Floats:
        orders = (self._order, self._order - 2)
        return self._times_radius(
            np.array([lattice.tail(s, self.domain.q, degrees) for s in orders])
        )

    def band(self, angles: Floats, sharp: bool = False) -> Band:
        bounds = self._bounds
        step = _batch_size(bounds)
        batches = (bounds.dual.at(angles[i : i + step]) for i in range(0, len(angles), step))
        return self._collect(bounds, batches, len(angles), sharp)

    def attained(self, angles: Floats) -> float:
        with blas_threads(len(self._bounds.y)):
            return Members(self._bounds, self._bounds.dual.at(angles)).half_gap()

    def band_of(self, functional: LinearFunctional, sharp: bool = False) -> Band:
        dual = self._bounds.dual
        bounds = self._fine_bounds if dual.truncates(functional) and not dual.fine else self._bounds
        batches = map(bounds.dual.of, functional.parts(self.domain, _batch_size(bounds)))
        return self._collect(bounds, batches, functional.count(self.domain), sharp)

    def _collect(
        self, bounds: Bounds, batches: Iterable[Representers], total: int, sharp: bool
    ) -> Band:
        bands = []
        # Once it has freed a block this large, glibc keeps the batches' memory between them, and
        # does not fault it in afresh each time. That is a quarter of a small band's time.
        np.empty(KEPT_BYTES, np.uint8)
        with blas_threads(len(bounds.y)):
            for index, batch in enumerate(batches):
                bands.append(bounds.band(batch, sharp))
                if index:
                    report("band", index * _batch_size(bounds), total)
        lower, upper = np.hstack(bands)
        return lower, upper


def _batch_size(bounds: Bounds) -> int:
    return max(FEWEST_AT_ONCE, ENTRIES_AT_ONCE // bounds.dual.kernel.space.size)
