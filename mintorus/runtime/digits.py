"""Printing numbers with as many digits as tell them apart, and no more than are known."""

import math
from collections.abc import Sequence
from itertools import pairwise

ERROR_DIGITS = 2
RANGE_DIGITS = 5  # Of the range of a set of values, where their errors allow it.
DOUBLE_DIGITS = 15


def places(size: float, digits: int) -> int:
    """The decimal places at which a number of this size shows so many digits."""
    return digits - 1 - math.floor(math.log10(size)) if 0 < size < math.inf else digits


def known_places(error: float | None, most: int) -> int:
    """The decimal places of a value with this standard error, up to `most`."""
    return min(most, places(error, ERROR_DIGITS)) if error else most


def telling_apart(values: Sequence[float], extent: float, resolution: float) -> int:
    """Decimal places for values within a range, at which those `resolution` apart differ."""
    ordered = sorted(values)
    gaps = [b - a for a, b in pairwise(ordered) if b - a > resolution]
    largest = max(map(abs, ordered), default=0.0)
    wanted = max([places(extent or largest, RANGE_DIGITS), *(places(gap, 1) for gap in gaps)])
    return min(wanted, places(largest, DOUBLE_DIGITS)) if largest else wanted


def rounded(value: float, decimals: int) -> str:
    """The value to so many decimal places; with an exponent if it is very large or small."""
    value = round(value, decimals) + 0.0  # Adding 0 clears the sign of -0.
    if value == 0 and decimals > 8:
        return "0"
    if value == 0 or 1e-5 <= abs(value) < 1e12:
        return f"{value:.{max(decimals, 0)}f}"
    return f"{value:.{max(0, decimals - places(abs(value), 1))}e}"


def with_error(value: float, error: float | None, most: int) -> str:
    """Such as 1.235 +- 0.012; or the value alone, if it has no error that shows in those places."""
    decimals = known_places(error, most)
    text = rounded(value, decimals)
    return f"{text} +- {rounded(error, decimals)}" if error and round(error, decimals) else text
