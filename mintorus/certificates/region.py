"""The part of the domain in which an error bound meets a tolerance."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mintorus.runtime.arrays import TAU, Floats
from mintorus.torus.domain import Domain


@dataclass(frozen=True, eq=False)
class Region:
    """Where the error is proved to be at most `tolerance`.

    It is so throughout each box from a row of `low` to that of `high`, in the user's x. The boxes
    fill the region from inside; `contains` decides single points, up to its very edge.
    """

    domain: Domain = field(repr=False)
    tolerance: float
    low: Floats
    high: Floats
    _error_bound: Callable[[Any], Floats] = field(repr=False)
    confidence: float | None = None

    @classmethod
    def of(
        cls,
        domain: Domain,
        tolerance: float,
        corners: Floats,
        error_bound: Callable[[Any], Floats],
        confidence: float | None,
    ) -> Region:
        """From the boxes' opposite `corners`, as angles. Arcs that touch are joined."""
        low, high = np.sort(domain.from_angles(corners), axis=0)
        if domain.q == 1 and len(low):
            low, high = np.sort(low, axis=0), np.sort(high, axis=0)
            apart = low[1:, 0] > high[:-1, 0]
            low, high = low[np.r_[True, apart]], high[np.r_[apart, True]]
        return cls(domain, tolerance, low, high, error_bound, confidence)

    @property
    def share(self) -> float:
        """The fraction of the domain that the boxes cover."""
        turns = [2 if entry.interval else TAU for entry in self.domain.inputs]
        sides = (self.high - self.low) / (self.domain.per_radian * turns)
        return min(float(sides.prod(axis=1).sum()), 1.0)

    def contains(self, x: Any) -> np.ndarray:
        """For points `x` in the user's units, whether the error bound meets the tolerance."""
        return self._error_bound(x) <= self.tolerance

    def summary(self) -> dict[str, Any]:
        """The region as plain JSON."""
        boxes = {"low": self.low.tolist(), "high": self.high.tolist()}
        return {"tolerance": self.tolerance, "share": self.share, **boxes}

    def __str__(self) -> str:
        share = np.floor(1000 * self.share + 1e-9) / 10
        chance = f", with {100 * self.confidence:.12g}% confidence" if self.confidence else ""
        return (
            f"The error is at most {self.tolerance:g} on at least {share:g}% of the domain{chance}."
        )
