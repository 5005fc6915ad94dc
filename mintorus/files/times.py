"""Reading a column of dates, of times of day or durations, or of both."""

import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from mintorus.errors import InputError
from mintorus.files.cells import CLOCK, DATE, ZONE

Times = NDArray[np.datetime64]

FIRST_YEAR, END_YEAR = 1700, 2200  # pandas may wrap other years.
CLOCK_WORDS = ("now", "today")  # For these, pandas would read the clock.
_PARTS = re.compile(rf"^(?:({DATE}|[^:\n]*?)(?:(?:^|[T ,]+)({CLOCK}) ?({ZONE})?)?|(.*))$", re.M)
_CLOCK = re.compile(r"(\d{1,9}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?|60))?\s?([ap]m)?", re.I).fullmatch
_ZONED = re.compile(r":\d\d[\d.]*+ ?[-+Z]")
_OFFSET = re.compile(r"([-+])(\d\d?):?(\d\d)?$").search
_FIELD = re.compile(r"\d+|(?<![a-z])[a-z]{3}", re.I).findall
_LAYOUTS = ("Y m d", "d b Y", "b d Y", "Y b d", "d b y", "Y m", "b Y")
_NUMERIC_LAYOUTS = ("d m Y", "m d Y", "d m y", "m d y")


def parse_times(cells: Sequence[str], date_format: str | None) -> Times:
    """The times, in UTC if they have a zone, with NaT for a cell that is empty or unreadable.

    A time with no date counts from 1970-01-01, and may pass 24:00.
    """
    if date_format and re.search("%[HIMT]", date_format):
        return _read(cells, date_format)
    text, filled = "\n".join(cells), list(filter(None, cells))
    modern = filled and min(filled) >= str(FIRST_YEAR) and max(filled) < str(END_YEAR)
    if modern and not date_format and len(_ZONED.findall(text)) in (0, len(filled)):
        times = _read(cells, "ISO8601")
        if np.isnat(times).sum() == len(cells) - len(filled):
            return times
    dates, clocks, zones, unread = np.array(_PARTS.findall(text), object).T
    timed, zoned = clocks != "", zones != ""
    if zoned.any() and not zoned[timed].all():
        raise InputError("some times have a time zone and some do not. Give all one, or none.")
    if (dates != "").any():
        days = _of_distinct(lambda each: _days(each, date_format), dates)
    else:
        days = np.where(timed, np.datetime64(0, "us"), np.datetime64("NaT", "us"))
    seconds = _of_distinct(lambda each: list(map(_seconds, each)), clocks)
    seconds -= _of_distinct(lambda each: list(map(_offset, each)), zones)
    seconds[unread != ""] = np.nan
    return days + np.round(seconds * 1e6).astype("m8[us]")


def _of_distinct(function: Callable[[NDArray], Sequence | NDArray], cells: NDArray) -> NDArray:
    import pandas as pd

    codes, distinct = pd.factorize(cells)
    return np.asarray(function(distinct))[codes]


def _read(cells: Sequence[str] | NDArray, layout: str) -> Times:
    import pandas as pd

    fixed = np.array(cells, object)
    fixed[np.isin(fixed, CLOCK_WORDS)] = ""
    try:
        stamps = pd.to_datetime(fixed, format=layout, utc=True, errors="coerce", cache=False)
    except (ValueError, re.error) as error:
        raise InputError(f"`date_format={layout}` is not a layout: {error}.") from error
    return stamps.tz_localize(None).to_numpy().astype("M8[us]", copy=False)


def _days(dates: NDArray, date_format: str | None) -> Times:
    """The dates in the one layout that reads the most of them."""
    if date_format:
        return _read(dates, date_format)
    example = next(date for date in dates if date)
    fields = [" ".join(_FIELD(date)) for date in dates]
    layouts = _LAYOUTS + _NUMERIC_LAYOUTS + (("y m d",) if "-" in example else ())
    tried = {each: _read(fields[:20], "%" + each.replace(" ", " %")) for each in layouts}
    likely = [each for each in layouts if not np.isnat(tried[each]).all()] or layouts[:1]
    readings = {each: _read(fields, "%" + each.replace(" ", " %")) for each in likely}
    fewest = min(np.isnat(days).sum() for days in readings.values())
    best = {each: days for each, days in readings.items() if np.isnat(days).sum() == fewest}
    if len({days.tobytes() for days in best.values()}) > 1:
        mark = next((mark for mark in "/.-" if mark in example), " ")
        formats = [f"`date_format=%{each.replace(' ', mark + '%')}`" for each in best]
        raise InputError(
            f"dates such as {example!r} may have the day or the month first. "
            f"Give {' or '.join(formats)}."
        )
    return next(iter(best.values()))


def _seconds(clock: str) -> float:
    """NaN for 00:01.5, which may be in hours or in minutes."""
    if not (found := _CLOCK(clock)):
        return np.nan if clock else 0.0
    hours = int(found[1])
    if found[4] and hours <= 12:
        hours = hours % 12 + 12 * (found[4].lower() == "pm")
    return 3600.0 * hours + 60 * int(found[2]) + float((found[3] or "0").replace(",", "."))


def _offset(zone: str) -> float:
    found = _OFFSET(zone)
    return float(f"{found[1]}{3600 * int(found[2]) + 60 * int(found[3] or 0)}") if found else 0.0
