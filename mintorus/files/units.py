"""Refusing a period, or a column of derivatives, that is plainly in the wrong unit."""

from math import isclose

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import TAU, Floats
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
