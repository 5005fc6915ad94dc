"""Dates and durations as numbers, in units of fixed length or in calendar months and years."""

import re
from datetime import UTC, date, datetime
from typing import Any

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import Floats

ISO_DATE = r"\d{4}-\d\d-\d\d"
DAY, YEAR = 86400.0, 365.2425 * 86400.0
# Months and years vary, and these are their mean lengths.
SECONDS = {"ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": DAY, "w": 7 * DAY}
SECONDS |= {"mo": YEAR / 12, "y": YEAR}
# For each calendar unit, NumPy's name for it and its count on 1970-01-01. Years are decimal years.
CALENDAR = {"mo": ("M8[M]", 0), "y": ("M8[Y]", 1970)}


def as_array(column: Any) -> np.ndarray:
    """A column as an array, in which any dates or ISO text have NumPy's type and are in UTC."""
    if getattr(getattr(column, "dtype", None), "tz", None) is not None:
        column = column.to_numpy("datetime64[ns]")
    values = np.asanyarray(column)
    if values.dtype.kind in "UO" and values.size and all(map(_is_iso, values.flat)):
        try:
            moments = [datetime.fromisoformat(each.strip()) for each in values.flat]
        except ValueError as error:
            raise InputError(f"There is a wrong date: {error}.") from None
        values = np.array(moments, object).reshape(values.shape)
    if values.dtype == object and all(isinstance(each, date) for each in values.flat):
        return np.array([_in_utc(each) for each in values.flat], "M8[us]").reshape(values.shape)
    return values


def _is_iso(value: Any) -> bool:
    return isinstance(value, str) and bool(re.match(ISO_DATE, value.strip()))


def _in_utc(moment: date) -> date:
    if isinstance(moment, datetime) and moment.tzinfo:
        return moment.astimezone(UTC).replace(tzinfo=None)
    return moment


def count(times: np.ndarray, unit: str) -> Floats:
    """Dates or durations as numbers of `unit`. Dates count from 1970-01-01.

    A calendar month or year counts 1 whatever its length, and time runs evenly within it.
    """
    if times.dtype.kind == "m":
        return times / np.timedelta64(round(1000 * SECONDS[unit]), "ms")
    if unit not in CALENDAR:
        return count(times - np.datetime64(0, "s"), unit)
    kind, origin = CALENDAR[unit]
    whole = times.astype(kind)
    start, end = whole.astype("M8[D]"), (whole + 1).astype("M8[D]")
    return whole.astype(float) + origin + (times - start) / (end - start)


def as_dates(numbers: Floats, unit: str) -> np.ndarray:
    """The inverse of `count`, to the microsecond."""
    if unit not in CALENDAR:
        return np.rint(numbers * (1e6 * SECONDS[unit])).astype(np.int64).astype("M8[us]")
    kind, origin = CALENDAR[unit]
    whole, part = np.divmod(numbers - origin, 1)
    start, end = ((whole.astype(np.int64) + step).astype(kind).astype("M8[us]") for step in (0, 1))
    return start + (end - start) * part


def are_dates(counted: Floats, unit: str) -> bool:
    """Whether counts of time stand for dates. Those that start within a month are durations."""
    return not 0 <= counted.min() * SECONDS[unit] < SECONDS["mo"]


def convert(numbers: Floats, unit: str | None, wanted: str | None) -> Floats:
    """Times that are counted in `unit`, counted in another."""
    if unit == wanted or unit is None or wanted is None:
        return numbers
    if unit in CALENDAR or wanted in CALENDAR:
        return count(as_dates(numbers, unit), wanted)
    return numbers * SECONDS[unit] / SECONDS[wanted]
