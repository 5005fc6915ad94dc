"""The unit of a period, and refusing a period or derivatives that are plainly in a wrong one."""

import re
from dataclasses import replace
from math import isclose

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import TAU, Floats
from mintorus.torus.dates import SECONDS
from mintorus.torus.domain import Input

# A scan of a whole turn spans all of it but one step, and a step is seldom over a quarter turn.
LEAST_SPAN, MOST_SPAN = 0.7, 1.05
PERIOD_TOLERANCE = 1e-3  # So that 6.28 counts as 2 pi.
# Seconds since 1970 passed this in 1973. In minutes it is two centuries, and Julian dates are less.
EPOCH_SECONDS = 1e8
# Fewer steps than this can line up with the derivatives by chance.
LEAST_STEPS = 8
LEAST_CORRELATION = 0.9
# Secants of a coarse scan differ from its derivatives by less. Radians for degrees differ by 57.
MOST_RATIO = 3.0

_INSIST = "If the period is right, pass `trust_period=True`."
_MIX_UPS = ((360.0, TAU, "radians", "2pi"), (TAU, 360.0, "degrees", "360"))
_UNIT_WORDS = {
    "ms": "ms|millis(?:econd)?s?",
    "s": "s|secs?|seconds?|unix",
    "min": "mins?|minutes?",
    "h": "h|hrs?|hours?",
    "d": "d|days?|doy|[bhr]?m?jd|btjd",
    "w": "weeks?",
    "mo": "months?",
    "y": "yr|years?",
    "radians": "rad|radians?",
    "degrees": "deg|degrees?|°",
}


def _units_named(name: str) -> set[str]:
    """The units in a name such as "t (h)", "time_s" or "MJD". A lone letter is a symbol."""
    words = re.findall(r"[a-z]+|°", name.lower().partition("_of_")[0]) if len(name) > 1 else []
    return {
        unit for unit, forms in _UNIT_WORDS.items() if any(re.fullmatch(forms, w) for w in words)
    }


def in_column_unit(
    entry: Input, values: Floats, unit: str | None, trust: bool, source: str
) -> Input:
    """An input of plain numbers, with a period such as 2.58h converted to their unit.

    The numbers count from an unknown day, so the input no longer takes dates.
    """
    if entry.time_unit is None or entry.period is None:
        return entry
    named = _units_named(entry.name) & SECONDS.keys()
    if unit is None and len(named) == 1:
        unit = named.pop()
    epoch = bool((values > EPOCH_SECONDS).any())
    if unit is None and (trust or (epoch and entry.time_unit == ("s", "ms")[_in_ms(values)])):
        unit = entry.time_unit
    if unit is None:
        example = ("s", "ms")[_in_ms(values)] if epoch else "d"
        hint = "like seconds or milliseconds since 1970" if epoch else "and not dates"
        raise InputError(
            f"{source}: {entry.name!r} holds plain numbers, {hint}, so a period in "
            f"{entry.time_unit!r} needs their unit. Give it, as in `time_unit={example}`, or give "
            "the period as a plain number in that unit."
        )
    if unit not in SECONDS:
        raise InputError(f"`time_unit={unit}` is not one of {', '.join(SECONDS)}.")
    factor = SECONDS[entry.time_unit], SECONDS[unit]
    period = entry.period if unit == entry.time_unit else entry.period * factor[0] / factor[1]
    return replace(entry, period=period, time_unit=None)


def _in_ms(values: Floats) -> bool:
    return bool((values > 1000 * EPOCH_SECONDS).any())


def spans_one_turn(low: float, high: float, turn: float) -> bool:
    """Folded times, and narrow scans, lie far from zero. Angles lie within a turn of it."""
    return max(-low, high) <= MOST_SPAN * turn and LEAST_SPAN <= (high - low) / turn <= MOST_SPAN


def check_unit(values: Floats, entry: Input, source: str) -> None:
    """Refuse radians with a period of 360, and degrees with 2 pi."""
    values = values[np.isfinite(values)]
    if entry.period is None or not values.size:
        return
    low, high = float(values.min()), float(values.max())
    for period, turn, unit, remedy in _MIX_UPS:
        mixed = spans_one_turn(low, high, turn) or unit in _units_named(entry.name)
        if mixed and isclose(entry.period, period, rel_tol=PERIOD_TOLERANCE):
            raise InputError(
                f"{source}: {entry.name!r} runs from {low:g} to {high:g}, like an angle in {unit}, "
                f"but its period is {entry.period:g}. Give it `period={remedy}`. {_INSIST}"
            )


def check_derivatives(x: Floats, y: Floats, axis: int, slopes: Floats, what: str) -> None:
    """Refuse slopes that are a clear multiple of the secants of y, such as forces for gradients.

    Secants join neighbours that differ in this input alone, so scattered points go unchecked.
    """
    others = np.delete(x, axis, axis=1)
    order = np.lexsort((x[:, axis], *others.T))
    steps = np.diff(x[order, axis])
    along = (steps > 0) & (np.diff(others[order], axis=0) == 0).all(axis=1)
    secants = np.diff(y[order])[along] / steps[along]
    means = (slopes[order][1:] + slopes[order][:-1])[along] / 2
    overlap, sizes = secants @ means, np.linalg.norm(secants) * np.linalg.norm(means)
    if along.sum() < LEAST_STEPS or abs(overlap) <= LEAST_CORRELATION * sizes:
        return
    ratio = overlap / (means @ means)
    if not 1 / MOST_RATIO < ratio < MOST_RATIO:
        raise InputError(
            f"{what}: the values change {ratio:.2g} times as fast as these derivatives say. Give "
            "the factor that makes them derivatives in the table's own units: "
            f"`derivative_scale=-1` for forces, `derivative_scale={TAU / 360:.12g}` for per radian "
            "where the angle is in degrees, or `derivative_scale=1` if they are right."
        )
