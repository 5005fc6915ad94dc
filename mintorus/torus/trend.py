"""Slow curves that do not repeat: a record's trend, and the bend in a covariate's effect.

On u from 0 to 1, a random walk is a sum of cos(pi j u) / (pi j) with independent weights, and its
integral is a sum of sin(pi j u) / (pi j)^2 (Karhunen and Loeve). Past the ends, the expected value
of the first stays level, and that of the second goes straight on, as a natural spline does.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mintorus.errors import InputError
from mintorus.runtime.arrays import Floats
from mintorus.torus.domain import Domain
from mintorus.torus.samples import Samples

# A recent change of slope seldom lasts. Past an end, a trend's slope returns to its mean over about
# this share of the record's length: a damped trend (Gardner and McKenzie, 1985).
DAMPING = 0.5
ROWS_AT_ONCE = 2**16


def walks(u: Floats, count: int) -> Floats:
    """The first `count` terms of a random walk of unit variance at u = 1."""
    rates = np.pi * np.arange(1, count + 1)
    return np.cos(np.outer(u.clip(0, 1), rates)) * (np.sqrt(2) / rates)


def bends(u: Floats, count: int, reach: float = np.inf) -> Floats:
    """The integrals of `walks`, with mean zero over 0 to 1.

    Past an end their slopes fade, by a factor e in each `reach`.
    """
    rates, inside = np.pi * np.arange(1, count + 1), u.clip(0, 1)
    waves = np.sin(np.outer(inside, rates)) - (1 - np.cos(rates)) / rates
    waves *= np.sqrt(2) / rates**2
    beyond = np.flatnonzero(u != inside)
    ahead = (u - inside)[beyond]
    if reach < np.inf:
        ahead = -np.sign(ahead) * reach * np.expm1(-np.abs(ahead) / reach)
    waves[beyond] += ahead[:, None] * walks(u[beyond], count)
    return waves


@dataclass(frozen=True)
class TrendBasis:
    """A line, `count` of `walks` and as many `bends`, as a `column` of x goes from low to high."""

    column: int
    low: float
    high: float
    count: int

    @classmethod
    def along(cls, samples: Samples, count: int) -> TrendBasis:
        """Over the range of the column that spans the most periods."""
        if not (spans := samples.periods_spanned).any():
            raise InputError("`trend` needs an input that has a period, and that varies.")
        column = samples.domain.sources[int(spans.argmax())]
        times = samples.x[:, column]
        return cls(column, float(times.min()), float(times.max()), count)

    @property
    def size(self) -> int:
        return 1 + 2 * self.count

    def progress(self, points: Floats) -> Floats:
        return (points[:, self.column] - self.low) / (self.high - self.low)

    def rows(self, points: Floats) -> Floats:
        u = self.progress(points)
        return np.column_stack([u - 0.5, walks(u, self.count), bends(u, self.count, DAMPING)])


@dataclass(frozen=True, eq=False, repr=False)
class Trend:
    """The part of a fit that drifts along a record. Call it as the fit is called.

    Its mean over the record is zero. Past either end it carries on, and its slope returns slowly
    to the mean `slope`.
    """

    domain: Domain
    basis: TrendBasis
    weights: Floats

    def __call__(self, x: ArrayLike) -> Floats:
        """The values at points in the user's units."""
        points, shape = self.domain.points(x)
        parts = np.array_split(points, 1 + len(points) // ROWS_AT_ONCE)
        values = np.concatenate([self.basis.rows(part) @ self.weights for part in parts])
        return values.reshape(shape)[()]

    def slopes(self, points: Floats) -> Floats:
        """The derivative along its input, at points with a row each."""
        basis, rates = self.basis, np.pi * np.arange(1, self.basis.count + 1)
        u = basis.progress(points)
        of_walks = -np.sqrt(2) * np.sin(np.outer(u.clip(0, 1), rates))
        fading = np.exp(-np.abs(u - u.clip(0, 1)) / DAMPING)[:, None]
        rows = np.column_stack([np.ones(len(u)), of_walks, fading * walks(u, basis.count)])
        return rows @ self.weights / (basis.high - basis.low)

    @property
    def name(self) -> str:
        """The input that it runs along."""
        return self.domain.names[self.basis.column]

    @property
    def slope(self) -> float:
        """The mean rise over the record, for each unit of that input."""
        basis = self.basis
        ends = np.outer([basis.low, basis.high], np.ones(len(self.domain.names)))
        return float(np.diff(self(ends))[0] / (basis.high - basis.low))

    def __repr__(self) -> str:
        return f"<Trend along {self.name}: {self.slope:+.4g} a unit on average>"
