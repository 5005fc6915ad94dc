"""Reading a column of dates, or of times of day."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mintorus.errors import InputError
from mintorus.files.cells import is_clock

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ZONE = re.compile(r":\d\d[\d.,]* ?(?:Z|UTC|[-+][\d:]+)$")


def parse_times(cells: Sequence[str], date_format: str | None) -> NDArray[np.datetime64]:
    """The times, in UTC if they have a zone, with NaT for a cell that is empty or unreadable."""
    import pandas as pd  # Its import takes longer than most fits.

    first = next(filter(None, cells), "")
    if date_format is None and is_clock(first):
        cells = [cell and f"1970-01-01 {cell}" for cell in cells]
        date_format = "mixed"
    if len({bool(_ZONE.search(cell)) for cell in cells if cell}) > 1:
        raise InputError("some times have a time zone and some do not. Give all one, or none.")
    layout = date_format or _layout(first)
    try:
        stamps = pd.to_datetime(list(cells), format=layout, utc=True, errors="coerce")
    except (ValueError, re.error) as error:
        raise InputError(f"`date_format={date_format}` is not a layout: {error}.") from error
    return stamps.tz_localize(None).to_numpy()


def _layout(example: str) -> str:
    from pandas.tseries.api import guess_datetime_format

    if _ISO_DATE.match(example):
        return "ISO8601"
    with warnings.catch_warnings(action="ignore"):  # It warns of a day first, refused below.
        layout = guess_datetime_format(example) or ""
    if layout.startswith("%Y"):
        return layout
    if "%b" in layout.lower():
        return "mixed"  # A month's name leaves no doubt, whether it is written short or in full.
    mark = next((mark for mark in "/.-" if mark in example), "/")
    rest = "%Y" + ["", " %H:%M", " %H:%M:%S"][min(example.count(":"), 2)]
    raise InputError(
        f"dates such as {example!r} may have the day or the month first. Give "
        f"`date_format=%d{mark}%m{mark}{rest}` or `date_format=%m{mark}%d{mark}{rest}`."
    )
