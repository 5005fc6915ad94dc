"""All that a fit adds to its periodic function: side terms, a trend, and whole turns."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import TAU, Floats, Ints, as_floats
from mintorus.runtime.checks import whole
from mintorus.torus.samples import Samples
from mintorus.torus.trend import ROWS_AT_ONCE, Trend, TrendBasis, bends
from mintorus.torus.wrapping import wrapped

BENDS = 6  # terms in a covariate's curve, which can then turn about three times
SHAPES = 4  # harmonics in which a label's curve may differ from the rest


class Sites(NamedTuple):
    """`points` of the domain, each with its row of the `side` terms' design matrix."""

    points: Floats
    side: Floats

    @classmethod
    def of(cls, samples: Samples, index: Any = slice(None)) -> Sites:
        return cls(samples.x[index], samples.side.columns[index])

    def take(self, index: Any) -> Sites:
        return Sites(self.points[index], self.side[index])


@dataclass(frozen=True, eq=False)
class SideBasis:
    """The columns beside the periodic function.

    They are the side terms of `samples`, a curve for each `bent` covariate, each label's own waves
    if they are `shaped`, and the `trend`.
    """

    samples: Samples
    bent: tuple[int, ...] = ()
    trend: TrendBasis | None = None
    shaped: bool = False

    @property
    def size(self) -> int:
        return self.rows(Sites.of(self.samples, slice(1))).shape[1]

    def rows(self, sites: Sites) -> Floats:
        curves = [self.curve(j, sites.side[:, j]) for j in self.bent]
        shapes = [self.shapes(sites)] if self.shaped else []
        trend = [self.trend.rows(sites.points)] if self.trend else []
        return np.hstack([sites.side, *curves, *shapes, *trend])

    def shapes(self, sites: Sites) -> Floats:
        """Each label's column times the first harmonics, which shrink as 1 / k."""
        k, labels = np.arange(1, SHAPES + 1), sites.side[:, len(self.samples.side.names) :]
        waves = (np.exp(1j * self.samples.domain.angles(sites.points)[:, :1] * k) / k).view(float)
        return (waves[:, :, None] * labels[:, None]).reshape(
            len(labels), 2 * SHAPES * labels.shape[1]
        )

    def curve(self, j: int, values: Floats) -> Floats:
        """Bends in covariate j. They vanish at its mean, and leave its mean slope as it is."""
        low, length, slopes = self._frames[j]
        both = bends((np.append(values, 0) - low) / length, BENDS)
        return both[:-1] - both[-1] - np.outer(values, slopes)

    @cached_property
    def _frames(self) -> dict[int, tuple[float, float, Floats]]:
        frames: dict[int, tuple[float, float, Floats]] = {}
        for j in self.bent:
            values = self.samples.side.columns[:, j]  # of mean 0 and mean square 1
            low, length = float(values.min()), float(np.ptp(values))
            frames[j] = low, length, values @ bends((values - low) / length, BENDS) / len(values)
        return frames


@dataclass(frozen=True, eq=False)
class Beside:
    """The `weights` of the columns of `basis`, and the whole `turns` of y in each input's period.

    `errors` holds the standard error of each of the side terms' effects.
    """

    basis: SideBasis
    weights: Floats
    errors: Floats = field(default_factory=lambda: np.zeros(0))
    turns: Ints | None = None

    def __call__(self, sites: Sites) -> Floats:
        """The sum of the columns, which leaves out the turns."""
        starts = range(0, max(len(sites.points), 1), ROWS_AT_ONCE)
        parts = (sites.take(slice(start, start + ROWS_AT_ONCE)) for start in starts)
        return np.concatenate([self.basis.rows(part) @ self.weights for part in parts])

    def turned(self, angles: Floats) -> Floats | float:
        """What the whole turns add at these angles."""
        period = self.basis.samples.value_period
        return 0.0 if self.turns is None or not period else angles @ self.turns * (period / TAU)

    def slopes(self, points: Floats, column: int) -> Floats:
        """What the trend and the whole turns add to the derivative along a column of x."""
        domain, trend = self.basis.samples.domain, self.trend
        slopes = np.full(
            len(points), self.turned(TAU * domain.rates * np.equal(domain.sources, column))
        )
        return slopes + (trend.slopes(points, column) if trend else 0)

    def wrapped(self, x: Any, values: Floats) -> Floats:
        """`values` at the points `x` with their whole turns, in the range that the samples use."""
        samples = self.basis.samples
        if not samples.value_period:
            return values
        turned = values + np.reshape(self.turned(samples.domain.angles(x)), np.shape(values))
        return wrapped(turned, samples.value_period, (samples.y < 0).any())

    @property
    def trend(self) -> Trend | None:
        if (basis := self.basis.trend) is None:
            return None
        return Trend(self.basis.samples.domain, basis, self.weights[-basis.size :])

    @property
    def effects(self) -> dict[str, float]:
        side = self.basis.samples.side
        return {name: float(row @ self.weights[: side.size]) for name, row in side.effects.items()}

    def to_dict(self) -> dict[str, Any]:
        return {
            "bent": list(self.basis.bent),
            "trend": self.basis.trend and self.basis.trend.to_dict(),
            "shaped": self.basis.shaped,
            "weights": self.weights.tolist(),
            "errors": self.errors.tolist(),
            "turns": None if self.turns is None else self.turns.tolist(),
        }

    @classmethod
    def from_dict(cls, samples: Samples, record: dict[str, Any]) -> Beside:
        bent = tuple(range(len(samples.side.names))[whole(j, "bent", 0)] for j in record["bent"])
        trend = record["trend"] and TrendBasis.from_dict(samples.domain, record["trend"])
        basis = SideBasis(samples, bent, trend, bool(record.get("shaped")))
        weights, errors = (as_floats(record[key], f"The {key}") for key in ("weights", "errors"))
        if weights.shape != (basis.size,) or not np.isfinite(weights).all():
            raise InputError(f"The side terms need {basis.size} finite weights")
        turns = None if record["turns"] is None else np.array(record["turns"], int)
        turning = turns is None or turns.shape == (samples.q,)
        if errors.shape != (len(samples.side.effects),) or not turning:
            raise InputError("The side terms do not match the samples")
        return cls(basis, weights, errors, turns)
