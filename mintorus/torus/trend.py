"""Slow curves that do not repeat: a record's trend, and the bend in a covariate's effect.

On u from 0 to 1, a random walk is a sum of cos(pi j u) / (pi j) with independent weights, and its
integral is a sum of sin(pi j u) / (pi j)^2 (Karhunen and Loeve). Past the ends, the expected value
of the first stays level, and that of the second goes straight on, as a natural spline does.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mintorus.errors import InputError
from mintorus.runtime.arrays import Floats, as_floats
from mintorus.torus.domain import Domain
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples

# A recent change of slope seldom lasts. Past an end, a trend's slope returns to its mean over about
# this share of the record's length: a damped trend (Gardner and McKenzie, 1985).
DAMPING = 0.5
DIFFERENCE_STEP = 1e-5  # of the shortest period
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


@dataclass(frozen=True, eq=False)
class TrendBasis:
    """A line, `count` of `walks` and as many `bends`, as a `column` of x goes from low to high.

    Then comes a ramp across each of the `gaps` between campaigns, whose ends are in that range's
    units. If the season grows with the level, every column is multiplied by 1 + `season`.
    """

    column: int
    low: float
    high: float
    count: int
    gaps: Floats = field(default_factory=lambda: np.zeros((0, 2)))
    season: TrigPolynomial | None = None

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
        return 1 + 2 * self.count + len(self.gaps)

    def progress(self, points: Floats) -> Floats:
        return (points[:, self.column] - self.low) / (self.high - self.low)

    def factors(self, points: Floats) -> Floats:
        return 1 + (np.zeros(len(points)) if self.season is None else self.season(points).ravel())

    def crossed(self, u: Floats) -> Floats:
        """The share of each gap that lies behind this `progress`."""
        return ((u[:, None] - self.gaps[:, 0]) / np.diff(self.gaps).T).clip(0, 1)

    def levels(self, u: Floats) -> Floats:
        """The columns at this `progress`, without the season."""
        ramps = (self.crossed(u) + self.gaps.mean(axis=1) - 1) * np.sqrt(np.diff(self.gaps).T)
        return np.column_stack(
            [u - 0.5, walks(u, self.count), bends(u, self.count, DAMPING), ramps]
        )

    def rows(self, points: Floats) -> Floats:
        rows = self.levels(self.progress(points))
        return np.multiply(rows, self.factors(points)[:, None], out=rows)

    def departure(self, u: Floats, weights: Floats) -> Floats:
        """What the `levels` lack past an end, if the curve leaves its tangent there as it came.

        That carries a parabola on exactly.
        """
        end, count = u.clip(0, 1), self.count
        tangent = 2 * (u - end)[:, None] * walks(end, count)
        bent = bends(2 * end - u, count, DAMPING) + tangent - bends(u, count, DAMPING)
        return bent @ weights[1 + count : 1 + 2 * count]

    def to_dict(self) -> dict[str, Any]:
        season = None if self.season is None else self.season.to_dict()
        return vars(self) | {"gaps": self.gaps.tolist(), "season": season}

    @classmethod
    def from_dict(cls, domain: Domain, record: dict[str, Any]) -> TrendBasis:
        season = record.get("season") and TrigPolynomial.from_dict(domain, record["season"])
        gaps = as_floats(record.get("gaps", []), "The gaps").reshape(-1, 2)
        basis = cls(record["column"], record["low"], record["high"], record["count"], gaps, season)
        ordered = basis.low < basis.high and (np.diff(gaps) > 0).all()
        if not (ordered and basis.column in range(len(domain.names))):
            raise InputError("The trend runs along no input")
        return basis


@dataclass(frozen=True, eq=False, repr=False)
class Trend:
    """The part of a fit that drifts along a record. Call it as the fit is called.

    Its mean over the record is zero. Past either end it carries on, and its slope returns slowly
    to the mean `slope`. If the season grows with the level, the trend holds that growth too, and
    `level` is the trend without it.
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

    @property
    def level(self) -> Trend:
        """The slow part alone, without any growth of the season."""
        return replace(self, basis=replace(self.basis, season=None))

    def slopes(self, points: Floats, column: int = 0) -> Floats:
        """The derivative along a column of x, at points with a row each."""
        basis, rates = self.basis, np.pi * np.arange(1, self.basis.count + 1)
        u = basis.progress(points)
        of_walks = -np.sqrt(2) * np.sin(np.outer(u.clip(0, 1), rates))
        fading = np.exp(-np.abs(u - u.clip(0, 1)) / DAMPING)[:, None]
        of_ramps = (basis.crossed(u) % 1 > 0) / np.sqrt(np.diff(basis.gaps).T)
        rows = np.c_[np.ones(len(u)), of_walks, fading * walks(u, basis.count), of_ramps]
        slopes = rows @ self.weights / (basis.high - basis.low) * (column == basis.column)
        if basis.season is None:
            return slopes
        # A calendar's angles turn at a rate that changes from month to month.
        step = DIFFERENCE_STEP / self.domain.rates.max() * np.eye(points.shape[1])[column]
        ahead, behind = points + step, points - step
        turning = (basis.factors(ahead) - basis.factors(behind)) / (ahead - behind)[:, column]
        return slopes * basis.factors(points) + basis.levels(u) @ self.weights * turning

    @property
    def name(self) -> str:
        """The input that it runs along."""
        return self.domain.names[self.basis.column]

    @property
    def slope(self) -> float:
        """The mean rise over the record, for each unit of that input."""
        first, last = self.basis.levels(np.array([0.0, 1.0])) @ self.weights
        return float(last - first) / (self.basis.high - self.basis.low)

    def __repr__(self) -> str:
        return f"<Trend along {self.name}: {self.slope:+.4g} a unit on average>"
