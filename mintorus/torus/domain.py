"""The inputs' names and units, and the one conversion from those units to angles."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import EPS, TAU, Floats, as_floats, remainder
from mintorus.runtime.checks import is_list, positive
from mintorus.runtime.limits import MAX_INPUTS, require_within
from mintorus.torus.dates import CALENDAR, SECONDS, as_array, as_dates, convert, count

ISO_DATE = r"\d{4}-\d\d-\d\d"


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
        if self.interval:
            return np.clip(
                self.interval[0] + self.per_radian * (1 + np.cos(angles)), *self.interval
            )
        return angles * self.per_radian


def _read_interval(interval: Any, name: str) -> tuple[Floats, str | None]:
    """The ends as numbers, and their unit if they are dates."""
    ends = as_array(interval if is_list(interval) else [interval])
    if ends.dtype.kind == "U" and all(re.match(ISO_DATE, end.strip()) for end in ends.flat):
        try:
            ends = as_array([datetime.fromisoformat(end.strip()) for end in ends.flat])
        except ValueError as error:
            raise InputError(f"The interval of {name!r} has a wrong date: {error}.") from None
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


@dataclass(frozen=True)
class Domain:
    """A product of circles and intervals, with one of `inputs` for each angle.

    Inputs of one name read the same column of x. The domain is then *wound*: as that column
    advances, it traces a line that winds round their torus.
    """

    inputs: tuple[Input, ...]

    @classmethod
    def of(
        cls, q: int, period: Any = None, interval: Any = None, names: Sequence[str] | None = None
    ) -> Domain:
        """The domain of `q` columns. A single period serves each column that has no interval.

        A list in place of a column's period gives it several.
        """
        require_within(q, MAX_INPUTS, "inputs", "Check that each row is one sample.")
        if q == 0:
            raise InputError("There are no inputs: x has no columns.")
        if names is None:
            names = ["x"] if q == 1 else [f"x{j + 1}" for j in range(q)]
        if is_list(interval) and all(np.isscalar(e) or isinstance(e, date) for e in interval):
            interval = [interval] * q
        intervals = _each(interval, q, "interval")
        if q == 1 and is_list(period) and len(period) > 1:
            period = [period]
        periods = _each(period, q, "period")
        if not is_list(period) and any(ends is None for ends in intervals):
            periods = [period if ends is None else None for ends in intervals]
        labels = [str(name) for name in _each(names, q, "names")]
        if len(set(labels)) < q:
            raise InputError(f"The inputs need different names, not {labels}.")
        inputs = [each for column in map(_inputs, labels, periods, intervals) for each in column]
        require_within(len(inputs), MAX_INPUTS, "periods", "Their combinations need no listing.")
        return cls(tuple(inputs))

    @property
    def q(self) -> int:
        """The number of angles."""
        return len(self.inputs)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the columns of x."""
        return tuple(entry.name for entry in self.columns)

    @cached_property
    def columns(self) -> tuple[Input, ...]:
        """For each column, the input whose unit it counts: its first, calendar periods last."""
        return tuple(
            min((e for e in self.inputs if e.name == name), key=lambda e: e.time_unit in CALENDAR)
            for name in dict.fromkeys(entry.name for entry in self.inputs)
        )

    @cached_property
    def sources(self) -> tuple[int, ...]:
        """For each input, the column that it reads."""
        return tuple(self.names.index(entry.name) for entry in self.inputs)

    @property
    def wound(self) -> bool:
        """Whether some column has several periods."""
        return len(self.columns) < self.q

    @cached_property
    def rates(self) -> Floats:
        """The periods of each input that pass in one unit of its column; 0 for an interval."""
        rates = np.array([1 / (entry.period or np.inf) for entry in self.inputs])
        for j, entry in enumerate(self.inputs):
            if (unit := self.columns[self.sources[j]].time_unit) and entry.time_unit:
                rates[j] *= SECONDS[unit] / SECONDS[entry.time_unit]
        return rates

    def require_unwound(self, what: str = "This") -> None:
        """Refuse what would treat a column's several angles as inputs that move one at a time."""
        if self.wound:
            name = self.names[int(np.bincount(self.sources).argmax())]
            raise InputError(
                f"{what} needs one period for each input, and {name!r} has several. Evaluate the "
                f"fit at the values of {name} that matter, or fit with one period."
            )

    def per_input(self, points: Floats) -> list[Floats]:
        """The columns of `points` as each input reads them, in its own unit."""
        return [
            convert(points[:, j], self.columns[j].time_unit, entry.time_unit)
            for entry, j in zip(self.inputs, self.sources, strict=True)
        ]

    @cached_property
    def even(self) -> tuple[int, ...]:
        """The interval inputs, in which every polynomial is an even function of the angle."""
        return tuple(j for j, entry in enumerate(self.inputs) if entry.interval)

    @property
    def per_radian(self) -> Floats:
        self.require_unwound()
        return np.array([entry.per_radian for entry in self.inputs])

    def axis(self, which: int | str) -> int:
        """The position of an input given by name or by number."""
        self.require_unwound()
        return self.column(which)

    def column(self, which: int | str) -> int:
        """The position of a column of x given by name or by number."""
        last = len(self.columns) - 1
        if isinstance(which, str) and which in self.names:
            return self.names.index(which)
        if isinstance(which, int | np.integer) and 0 <= which <= last:
            return int(which)
        raise InputError(
            f"There is no input {which!r}. Use one of {list(self.names)}, or 0 to {last}."
        )

    def points(self, x: Any) -> tuple[Floats, tuple[int, ...]]:
        """`x` with a row for each point, and the shape that values at those points should have.

        A table's columns are matched by name. An array's last axis runs over the inputs, and may
        be left out when there is one input.
        """
        q = len(self.columns)
        if hasattr(x, "columns"):
            columns = self._columns(x)
        elif hasattr(x, "keys") and set(self.names) <= set(x.keys()):  # a table's row, or a dict
            columns = list(np.broadcast_arrays(*(regular(x[name]) for name in self.names)))
        elif q == 1 and hasattr(x, "to_numpy"):
            columns = [x]
        else:
            array = regular(x)
            if q == 1 and (array.ndim < 2 or array.shape[-1] != 1):
                array = array[..., None]
            if array.shape[-1:] != (q,):
                raise InputError(
                    f"Each point needs {q} coordinates ({', '.join(self.names)}), but x has "
                    f"shape {array.shape}. Give one row for each point."
                )
            columns = [array[..., j] for j in range(q)]
        numbers = [
            entry.numbers(column) for entry, column in zip(self.columns, columns, strict=True)
        ]
        return np.array([column.ravel() for column in numbers]).T, numbers[0].shape

    def _columns(self, table: Any) -> list[Any]:
        by_name = {str(label): label for label in table.columns}
        if all(name in by_name for name in self.names):
            return [table[by_name[name]] for name in self.names]
        q = len(self.columns)
        unnamed = self.names == Domain.of(q, period=1).names
        if unnamed and len(by_name) == q and not set(by_name) & set(self.names):
            return [table[label] for label in table.columns]
        raise InputError(f"The table needs the columns {list(self.names)}; it has {list(by_name)}.")

    def locate(self, x: Any) -> tuple[Floats, tuple[int, ...]]:
        """The angles of the user's points `x`, (M, q), and the shape for values there."""
        points, shape = self.points(x)
        if not np.isfinite(points).all():
            row = np.flatnonzero(~np.isfinite(points).all(axis=1))[0]
            raise InputError(f"Point {row} is {points[row].tolist()}; points must be finite.")
        columns = self.per_input(points)
        for j in self.even:
            entry = self.inputs[j]
            if (beyond := entry.outside(columns[j])).any():
                raise InputError(
                    f"{entry.name} = {entry.show(columns[j][beyond][0])} is outside its interval "
                    f"{entry.ends}, where the model is not defined."
                )
        angles = list(map(Input.angles, self.inputs, columns))
        return (np.array(angles) if self.q > 1 else angles[0][None]).T, shape

    def angles(self, x: Any) -> Floats:
        return self.locate(x)[0]

    def from_angles(self, angles: Floats) -> Floats:
        self.require_unwound()
        return np.stack([e.from_angles(angles[..., j]) for j, e in enumerate(self.inputs)], axis=-1)


def _inputs(name: str, period: Any, interval: Any) -> list[Input]:
    """The inputs that read one column."""
    if not is_list(period) or not len(period):
        return [Input.of(name, None if is_list(period) else period, interval)]
    inputs = [Input.of(name, each, interval) for each in period]
    if len({entry.time_unit is None for entry in inputs}) > 1:
        raise InputError(f"Give every period of {name!r} a unit, or none of them: {list(period)}.")
    if len({entry.per_radian * SECONDS[entry.time_unit or "s"] for entry in inputs}) < len(inputs):
        raise InputError(f"The periods of {name!r} must differ: {list(period)}.")
    return inputs


def regular(x: Any) -> np.ndarray:
    """Points as an array of any type."""
    try:
        return np.asanyarray(x)
    except ValueError:
        raise InputError(
            "The rows of x differ in length; each needs one entry per input."
        ) from None


def _each(value: Any, q: int, name: str) -> list[Any]:
    """One entry of a setting for each input."""
    if not is_list(value):
        return [value] * q
    if len(value) != q:
        raise InputError(f"`{name}` has {len(value)} entries for {q} inputs. Give one for each.")
    return list(value)
