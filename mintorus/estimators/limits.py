"""Limits that a fit keeps to at every point."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from mintorus.errors import InputError
from mintorus.modelling.variable import TrigVariable
from mintorus.runtime.arrays import Floats
from mintorus.runtime.checks import is_list
from mintorus.torus.samples import Samples

# A solve meets `over` to 5e-8 of the data's size. Limits are drawn in by more, so they hold.
MARGIN = 2e-7


class Limits(NamedTuple):
    low: float | None
    high: float | None

    @classmethod
    def of(cls, limits: Any, samples: Samples, trend: bool | None) -> Limits:
        ends = list(limits) if is_list(limits) else []
        if len(ends) != 2 or not all(end is None or isinstance(end, Real) for end in ends):
            raise InputError(f"`limits` is a pair such as (0, None) or (0, 1), not {limits!r}.")
        low, high = (
            s * math.inf if e is None else float(e) for e, s in zip(ends, (-1, 1), strict=True)
        )
        if not low < high:
            raise InputError(f"The lower of the `limits` must be below the upper: {limits!r}.")
        if trend or samples.side:
            raise InputError(
                "`limits` are for a periodic function alone, with no trend, covariates, offsets "
                "or `value_period`."
            )
        return cls(*(end if math.isfinite(end) else None for end in (low, high)))

    def drawn_in(self, y: Floats) -> tuple[float, float]:
        """The limits that the problem states, which are infinite where there is none."""
        low, high = (
            -math.inf if self.low is None else self.low,
            math.inf if self.high is None else self.high,
        )
        size = np.ptp(y) + np.abs(np.clip(y, low, high) - y).max() or np.abs(y).max() or 1
        margin = min(MARGIN * size, (high - low) / 4)
        return low + margin, high - margin

    def overshoot(self, T: TrigVariable) -> float:
        """How far the value of T passes them."""
        (low, high), (least, greatest) = self.drawn_in(T.samples.y), T.over().value
        return max(0.0, low - least, greatest - high)

    def constraints(self, T: TrigVariable) -> list[cp.Constraint]:
        (low, high), values = self.drawn_in(T.samples.y), T.over()
        return [values >= low] * math.isfinite(low) + [values <= high] * math.isfinite(high)
