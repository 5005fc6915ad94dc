"""Bands for a Sobolev ball, from any mix of linear observations.

For any weights a, and any f in the ball that fits the data,

    lambda(f) <= a.y + |a|.noise + radius ||lambda - sum a_i lambda_i||,

and the least right side is attained. weights.py looks for good weights. This module evaluates the
right side for whatever it is handed, so an inexact search can widen a band but never falsify it.
"""

from functools import cached_property

import numpy as np

from mintorus.certificates.classes.sobolev.basis import Eigenbasis
from mintorus.certificates.classes.sobolev.representers import DualSpace, Representers
from mintorus.certificates.classes.sobolev.weights import SIGNS, WeightSearch
from mintorus.runtime.arrays import EPS, Floats
from mintorus.torus.boxes import spread_angles

PILOT_POINTS = 16
CANCELLED = 1e-11  # a difference of squares below this has too few digits to guide the search
FLOOR_ROUNDS = 8
FLOOR_RTOL = 1e-4


class Bounds:
    """The right side above, for f less the constant `shift`, in units of `radius`."""

    def __init__(self, dual: DualSpace, radius: float, shift: float) -> None:
        data = dual.data
        self.dual, self.shift, (values, self.noise) = dual, shift, data.measurements
        self.values = values - shift * np.concatenate([each.rows[:, -1] for each in dual.batches])
        self.radius = max(radius, EPS * data.samples.scale)
        self.y, self.tolerances = self._in_units(self.radius)
        self.basis = Eigenbasis(dual.features, dual.near_gram, self.tolerances)
        self.least = self.basis.least_norm(self.y, self.tolerances)

    def _in_units(self, radius: float) -> tuple[Floats, Floats]:
        return self.values / radius, self.noise / radius + self.dual.margins

    def norm(self, a: Floats) -> float:
        """The computed norm of sum a_i lambda_i."""
        far = a @ self.dual.features
        return float(np.sqrt(far @ far + abs(a @ self.dual.near_gram @ a)))

    def floor_from(self, a: Floats) -> float:
        """a.y - |a|.noise <= (sum a_i lambda_i)(f), which limits the norm of f from below."""
        gain = a @ self.values - np.abs(a) @ self.noise
        return float(gain / (self.norm(a) + np.abs(a) @ self.dual.margins)) if gain > 0 else 0.0

    def floor(self) -> tuple[float, Floats]:
        """The allowance for rounding grows with the radius, so solve again at the floor found."""
        a, radius = self.least, self.radius
        best = (self.floor_from(a), a)
        for _ in range(FLOOR_ROUNDS):
            size = best[0] or float((np.abs(self.values) - self.noise).max() / 4)
            misjudged = abs(radius - size) * (np.abs(a) @ self.dual.margins)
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
    def search(self) -> WeightSearch:
        angles = spread_angles(self.dual.domain, PILOT_POINTS)
        pilot = self.decompose(self.dual.at(angles))[1:]
        return WeightSearch(self.basis, self.y, self.tolerances, self.least, *pilot)

    def band(self, batch: Representers, sharp: bool) -> Floats:
        near, coordinates, rest = self.decompose(batch)
        candidates = [self.search.quick(coordinates, rest)]
        if sharp:
            candidates.append(self.search.sharp(coordinates, rest))
        tops = [
            SIGNS * (a @ self.y) + np.abs(a) @ self.tolerances + self._misses(batch, near, a)
            for a in candidates
        ]
        edges = self.radius * (np.fmin.reduce(tops) + batch.margins) + 16 * EPS * abs(self.shift)
        return SIGNS * edges + self.shift * batch.rows[:, -1]
