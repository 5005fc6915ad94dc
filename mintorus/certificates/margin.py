"""How far an assumed bound could be raised before a conclusion fails."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from decimal import ROUND_FLOOR
from typing import Any

from mintorus.certificates.interface import ModelClass
from mintorus.certificates.report import percent, rounded_up

RTOL = 0.02  # of the factor
WIDEST = 1e6  # a factor beyond this, either way, counts as no limit at all
MOST_TRIALS = 14  # each is a whole certificate


@dataclass(frozen=True)
class Margin:
    """The largest multiple of the assumed bounds that keeps the error within a tolerance.

    Attributes
    ----------
    tolerance : float
        In the units of y.
    factor : float
        It is 0 if no bound that the samples allow is enough, and infinite if any is.
    classes : tuple of ModelClass
        The classes at that factor, or none if it is 0 or infinite.
    confidence : float or None
        That of the certificate.
    """

    tolerance: float
    factor: float
    classes: tuple[ModelClass, ...]
    confidence: float | None

    def summary(self) -> dict[str, Any]:
        """The margin as plain JSON. An infinite factor is None."""
        return {
            "tolerance": self.tolerance,
            "proved": self.factor >= 1,
            "factor": self.factor if math.isfinite(self.factor) else None,
            "assumptions": [each.to_dict() for each in self.classes],
        }

    def __str__(self) -> str:
        chance = f", with {percent(self.confidence)} confidence" if self.confidence else ""
        claim = f"within {self.tolerance:g} everywhere{chance}"
        if not self.factor:
            return f"No bound of this kind that the samples allow proves the error {claim}."
        if not self.classes:
            return f"The error is {claim}, and that rests on the size of no bound."
        factor = rounded_up(self.factor, ROUND_FLOOR)
        settings = " and ".join(each.setting for each in self.classes)
        if self.factor < 1:
            return f"To prove the error {claim} would take {factor} times the bound: {settings}."
        return f"The error is {claim}. That stands up to {factor} times the bound: {settings}."


def largest_factor(
    worst_case: Callable[[float], float | None], first: float, limit: float
) -> float:
    """The largest factor tried at which `worst_case` is within `limit`. It is `first` at 1.

    `worst_case` is None where the samples refute the class. The search is the secant method on the
    logarithms, since the error grows roughly as a power, with bisection as its safeguard.
    """
    low, high, best, widest, step = -math.inf, math.inf, 0.0, math.log(WIDEST), math.log1p(RTOL)
    t, value, known = 0.0, first or None, []
    for _ in range(MOST_TRIALS):
        if value is not None:
            known.append((t, math.log(value / limit)))
        if value is not None and value > limit:
            high = t
        else:
            low, best = t, best if value is None else math.exp(t)
        if low >= widest:
            return math.inf
        if high - low <= 1.5 * step or high <= -widest:
            break
        (t0, v0), (t1, v1) = [(known[-1][0] - 1, known[-1][1] - 0.7), *known][-2:]
        t = t1 - v1 / max((v1 - v0) / (t1 - t0), 0.01)
        if math.isfinite(high - low) and (value is None or not low < t < high):
            t = (low + high) / 2
        t = min(max(t, low + step, t1 - widest / 3, -widest), high - step, t1 + widest / 3, widest)
        value = worst_case(math.exp(t))
    return best
