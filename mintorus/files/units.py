"""Refusing a period that is plainly in another unit than its column."""

from math import isclose

import numpy as np

from mintorus.errors import InputError
from mintorus.torus.arrays import TAU, Floats
from mintorus.torus.domain import Input

# A scan of a whole turn spans all of it but one step, and a step is seldom over a quarter turn.
LEAST_SPAN, MOST_SPAN = 0.7, 1.05
PERIOD_TOLERANCE = 1e-3  # So that 6.28 counts as 2 pi.
# Seconds since 1970 passed this in 1973. In minutes it is two centuries, and Julian dates are less.
EPOCH_SECONDS = 1e8

_INSIST = "If the period is right, pass `trust_period=True`."
_MIX_UPS = ((360.0, TAU, "radians", "2pi"), (TAU, 360.0, "degrees", "360"))


def check_unit(values: Floats, entry: Input, source: str) -> None:
    """Refuse radians with a period of 360, degrees with 2 pi, and epoch seconds with days."""
    values = values[np.isfinite(values)]
    if entry.period is None or not values.size:
        return
    low, high = float(values.min()), float(values.max())
    found = f"{source}: {entry.name!r} runs from {low:g} to {high:g}"
    if entry.time_unit not in (None, "ms", "s") and low > EPOCH_SECONDS:
        raise InputError(
            f"{found}, like seconds since 1970, but its period is in {entry.time_unit!r}. Give "
            f"the period in the column's own unit, such as `period=86400s`. {_INSIST}"
        )
    for period, turn, unit, remedy in _MIX_UPS:
        # Folded times, and narrow scans, lie far from zero. Angles lie within a turn of it.
        near_zero = max(-low, high) <= MOST_SPAN * turn
        one_turn = LEAST_SPAN * turn <= high - low <= MOST_SPAN * turn
        if near_zero and one_turn and isclose(entry.period, period, rel_tol=PERIOD_TOLERANCE):
            raise InputError(
                f"{found}, like an angle in {unit}, but its period is {entry.period:g}. "
                f"Give it `period={remedy}`. {_INSIST}"
            )
