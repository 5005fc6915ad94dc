"""One input: its period or interval as users write them, and its angle."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import EPS, TAU, Floats, as_floats, remainder
from mintorus.runtime.checks import is_list, positive
from mintorus.torus.dates import ISO_DATE, SECONDS, as_array, as_dates, count

Period = float | str | timedelta | np.timedelta64
End = float | str | date | np.datetime64
# What a user may give for all the columns at once, or for each.
Periods = Period | Sequence[Period | Sequence[Period] | None] | np.ndarray | None
Intervals = Sequence[End] | Sequence[Sequence[End] | None] | np.ndarray | None


@dataclass(frozen=True)
class Input:
    """One input. It has either a period, or an interval on which x = centre + half * cos(theta).

    With a `time_unit`, dates are accepted too, and count that unit from 1970-01-01. The units
    "mo" and "y" follow the calendar, and an interval of dates counts days.
    """

    name: str
    period: float | None = None
    interval: tuple[float, float] | None = None
    time_unit: str | None = None

    @classmethod
    def of(cls, name: str, period: Any, interval: Any = None) -> Input:
        """An input from a user's period (360, "2pi", "365.25d", "0:90") or interval."""
        if (period is None) == (interval is None):
            raise InputError(
                f"Input {name!r} needs either a period, such as `period=360`, or an interval "
                "(low, high) if it does not wrap. Neither is ever guessed."
            )
        if isinstance(period, str) and ":" in period:
            dated = re.match(ISO_DATE, period.strip())  # times of day have colons of their own
            period, interval = None, re.split(rf":\s*(?={ISO_DATE})" if dated else ":", period)
        if period is None:
            ends, unit = _read_interval(interval, name)
            if ends.shape != (2,) or not (np.isfinite(ends).all() and ends[0] < ends[1]):
                raise InputError(f"The interval of {name!r} must be low, high; not {interval}.")
            return cls(name, interval=(float(ends[0]), float(ends[1])), time_unit=unit)
        length, unit = _read_period(period)
        return cls(name, period=positive(length, "period"), time_unit=unit)

    @property
    def per_radian(self) -> float:
        """dx/dtheta; on an interval, its largest size."""
        if self.interval:
            return (self.interval[1] - self.interval[0]) / 2
        assert self.period
        return self.period / TAU

    def numbers(self, column: Any) -> Floats:
        """A column of numbers, dates or durations, as numbers in this input's unit."""
        values = as_array(column)
        if values.dtype.kind not in "mM":
            return as_floats(values, f"Input {self.name!r}")
        if self.time_unit is None:
            remedy = "its period needs a unit, as in `period=1d`"
            if self.interval:
                remedy = "the ends of its interval must be dates too"
            raise InputError(f"Input {self.name!r} holds times, so {remedy}.")
        return count(values, self.time_unit)

    def show(self, x: float) -> str:
        """A value of an interval input, as messages give it."""
        if self.time_unit is None:
            return f"{x:.12g}"
        return str(as_dates(np.array([x]), self.time_unit)[0])[:19].removesuffix("T00:00:00")

    @property
    def ends(self) -> str:
        """The interval, as messages give it."""
        if self.interval and self.time_unit:
            return " to ".join(map(self.show, self.interval))
        return str(self.interval)

    def outside(self, x: Floats) -> np.ndarray:
        """Which of `x` miss the interval by more than rounding."""
        if self.interval is None:
            return np.zeros(x.shape, bool)
        low, high = self.interval
        rounding = 4 * EPS * max(abs(low), abs(high))
        return (x < low - rounding) | (x > high + rounding)

    def angles(self, x: Floats) -> Floats:
        """Angles in [0, 2 pi), or in [0, pi] on an interval."""
        if self.interval:
            return np.arccos(np.clip((x - self.interval[0]) / self.per_radian - 1, -1, 1))
        assert self.period
        angles = remainder(x, self.period)
        angles *= TAU / self.period
        angles[angles >= TAU] = 0.0
        return angles

    def from_angles(self, angles: Floats) -> Floats:
        """The values, in this input's unit, that have these angles in radians."""
        if self.interval:
            return np.clip(
                self.interval[0] + self.per_radian * (1 + np.cos(angles)), *self.interval
            )
        return angles * self.per_radian


def _read_interval(interval: Any, name: str) -> tuple[Floats, str | None]:
    """The ends as numbers, and their unit if they are dates."""
    ends = as_array(interval if is_list(interval) else [interval])
    if ends.dtype.kind in "mM":
        return count(ends, "d"), "d"
    return as_floats(interval, f"The interval of {name!r}"), None


def _read_period(period: Any) -> tuple[Any, str | None]:
    if isinstance(period, timedelta):
        return period.total_seconds(), "s"
    if isinstance(period, np.timedelta64):
        return period / np.timedelta64(1, "s"), "s"
    if not isinstance(period, str):
        return period, None
    number = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
    match = re.fullmatch(
        rf"({number})?\s*\*?\s*(pi|π|{'|'.join(SECONDS)})?", period.strip().lower()
    )
    if not match or not any(match.groups()):
        raise InputError(
            f"Cannot read the period {period!r}. Write a number, 2pi, low:high for an interval, "
            f"or a time such as 365.25d (units: {', '.join(SECONDS)})."
        )
    length, unit = float(match[1] or 1), match[2]
    return (length * math.pi, None) if unit in ("pi", "π") else (length, unit)
