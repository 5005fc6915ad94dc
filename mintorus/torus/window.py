"""The period in which to show results: the one that the user's own samples lie in."""

import numpy as np

from mintorus.runtime.arrays import Floats
from mintorus.torus.inputs import Input
from mintorus.torus.samples import Samples

# A closing row may overshoot the period by its printed rounding, as 6.2832 does.
OVERSHOOT = 1e-4


class Window:
    """For each input, the range from `low` to `high`: -180 to 180 for a scan written that way."""

    def __init__(self, samples: Samples) -> None:
        ends = list(map(_ends, samples.domain.inputs, samples.x.T))
        self.low, self.high = np.array(ends, float).T

    def fold(self, x: Floats) -> Floats:
        """Points (..., q) moved by whole periods into the window. Those in it stay."""
        length = self.high - self.low
        outside = np.abs(x - (self.low + length / 2)) > (0.5 + OVERSHOOT) * length
        return np.where(outside, self.low + (x - self.low) % length, x)


def _ends(entry: Input, x: Floats) -> tuple[float, float]:
    if entry.interval:
        return entry.interval
    assert entry.period
    period, slack = entry.period, OVERSHOOT * entry.period
    for low in 0.0, -period / 2, float(x.min()):
        if low - slack <= x.min() and x.max() <= low + period + slack:
            return low, low + period
    return 0.0, period  # the samples span several periods, and are folded
