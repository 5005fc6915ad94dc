"""The inputs' names and units, and the one conversion from those units to angles."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import EPS, TAU, Floats, as_floats, remainder
from mintorus.runtime.checks import is_list, positive
from mintorus.runtime.limits import MAX_INPUTS, require_within

SECONDS = {"ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0, "w": 604800.0}


@dataclass(frozen=True)
class Input:
    """One input. It has either a period, or an interval on which x = centre + half * cos(theta).

    With a `time_unit`, dates are accepted too, and count that unit from 1970-01-01.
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
            period, interval = None, period.split(":")
        if period is None:
            ends = as_floats(interval, f"The interval of {name!r}")
            if ends.shape != (2,) or not (np.isfinite(ends).all() and ends[0] < ends[1]):
                raise InputError(f"The interval of {name!r} must be low, high; not {interval}.")
            return cls(name, interval=(float(ends[0]), float(ends[1])))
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
        if getattr(getattr(column, "dtype", None), "tz", None) is not None:
            column = column.to_numpy("datetime64[ns]")
        values = np.asanyarray(column)
        if values.dtype == object and all(isinstance(each, date) for each in values.flat):
            values = np.array([_in_utc(each) for each in values.flat], "M8[us]").reshape(
                values.shape
            )
        if values.dtype.kind not in "mM":
            return as_floats(values, f"Input {self.name!r}")
        if self.time_unit is None:
            raise InputError(
                f"Input {self.name!r} holds times, so its period needs a unit, as in `period=1d`."
            )
        elapsed = values - np.datetime64(0, "s") if values.dtype.kind == "M" else values
        return elapsed / np.timedelta64(round(1000 * SECONDS[self.time_unit]), "ms")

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


def _in_utc(moment: date) -> date:
    if isinstance(moment, datetime) and moment.tzinfo:
        return moment.astimezone(UTC).replace(tzinfo=None)
    return moment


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
    """A product of circles and intervals."""

    inputs: tuple[Input, ...]

    @classmethod
    def of(
        cls, q: int, period: Any = None, interval: Any = None, names: Sequence[str] | None = None
    ) -> Domain:
        """The domain of `q` inputs. A single period serves each input that has no interval."""
        require_within(q, MAX_INPUTS, "inputs", "Check that each row is one sample.")
        if q == 0:
            raise InputError("There are no inputs: x has no columns.")
        if names is None:
            names = ["x"] if q == 1 else [f"x{j + 1}" for j in range(q)]
        if is_list(interval) and all(np.isscalar(end) for end in interval):
            interval = [interval] * q
        intervals = _each(interval, q, "interval")
        periods = _each(period, q, "period")
        if not is_list(period) and any(ends is None for ends in intervals):
            periods = [period if ends is None else None for ends in intervals]
        labels = [str(name) for name in _each(names, q, "names")]
        if len(set(labels)) < q:
            raise InputError(f"The inputs need different names, not {labels}.")
        return cls(tuple(map(Input.of, labels, periods, intervals)))

    @property
    def q(self) -> int:
        return len(self.inputs)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(entry.name for entry in self.inputs)

    @cached_property
    def even(self) -> tuple[int, ...]:
        """The interval inputs, in which every polynomial is an even function of the angle."""
        return tuple(j for j, entry in enumerate(self.inputs) if entry.interval)

    @property
    def per_radian(self) -> Floats:
        return np.array([entry.per_radian for entry in self.inputs])

    def axis(self, which: int | str) -> int:
        """The position of an input given by name or by number."""
        if isinstance(which, str) and which in self.names:
            return self.names.index(which)
        if isinstance(which, int | np.integer) and 0 <= which < self.q:
            return int(which)
        raise InputError(
            f"There is no input {which!r}. Use one of {list(self.names)}, or 0 to {self.q - 1}."
        )

    def points(self, x: Any) -> tuple[Floats, tuple[int, ...]]:
        """`x` as an (M, q) array, and the shape that values at those points should have.

        A table's columns are matched by name. An array's last axis runs over the inputs, and may
        be left out when there is one input.
        """
        if hasattr(x, "columns"):
            columns = self._columns(x)
        elif hasattr(x, "keys") and set(self.names) <= set(x.keys()):  # a table's row, or a dict
            columns = list(np.broadcast_arrays(*(regular(x[name]) for name in self.names)))
        elif self.q == 1 and hasattr(x, "to_numpy"):
            columns = [x]
        else:
            array = regular(x)
            if self.q == 1 and (array.ndim < 2 or array.shape[-1] != 1):
                array = array[..., None]
            if array.shape[-1:] != (self.q,):
                raise InputError(
                    f"Each point needs {self.q} coordinates ({', '.join(self.names)}), but x has "
                    f"shape {array.shape}. Give one row for each point."
                )
            columns = [array[..., j] for j in range(self.q)]
        numbers = [
            entry.numbers(column) for entry, column in zip(self.inputs, columns, strict=True)
        ]
        return np.array([column.ravel() for column in numbers]).T, numbers[0].shape

    def _columns(self, table: Any) -> list[Any]:
        by_name = {str(label): label for label in table.columns}
        if all(name in by_name for name in self.names):
            return [table[by_name[name]] for name in self.names]
        unnamed = self.names == Domain.of(self.q, period=1).names
        if unnamed and len(by_name) == self.q and not set(by_name) & set(self.names):
            return [table[label] for label in table.columns]
        raise InputError(f"The table needs the columns {list(self.names)}; it has {list(by_name)}.")

    def locate(self, x: Any) -> tuple[Floats, tuple[int, ...]]:
        """The angles of the user's points `x`, (M, q), and the shape for values there."""
        points, shape = self.points(x)
        if not np.isfinite(points).all():
            row = np.flatnonzero(~np.isfinite(points).all(axis=1))[0]
            raise InputError(f"Point {row} is {points[row].tolist()}; points must be finite.")
        for j in self.even:
            entry = self.inputs[j]
            if (beyond := entry.outside(points[:, j])).any():
                raise InputError(
                    f"{entry.name} = {points[beyond, j][0]:.12g} is outside its interval "
                    f"{entry.interval}, where the model is not defined."
                )
        angles = [entry.angles(points[:, j]) for j, entry in enumerate(self.inputs)]
        return (np.array(angles) if self.q > 1 else angles[0][None]).T, shape

    def angles(self, x: Any) -> Floats:
        return self.locate(x)[0]

    def from_angles(self, angles: Floats) -> Floats:
        return np.stack([e.from_angles(angles[..., j]) for j, e in enumerate(self.inputs)], axis=-1)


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
