"""The time along which samples were recorded, if they have one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mintorus.runtime.arrays import EPS, Floats
from mintorus.torus.samples import Samples

# A drift can be told from the periodic part only if most phases come round again.
FEWEST_PERIODS = 1.75
SHORTEST_ARC = 0.5  # of a period: over less, its wave is no more than a trend
FEWEST_DAYS = 20  # for the test of a date and a time of day
# A join is broken if the values differ across it by this many times the usual variance.
BROKEN = 3.0
SAME_TIME = 1e-7  # of its range: two columns that are linear functions of each other to this


class Clock(NamedTuple):
    """Time is the `column` of x, plus `step` times the share of its period that `within` has run.

    The second part is for a date and a time of day that stand in two columns.
    """

    column: int
    within: int = 0
    step: float = 0.0

    @classmethod
    def of(cls, samples: Samples) -> Clock | None:
        """The column that spans the most periods, or else a date with its time of day."""
        spans, sources = samples.periods_spanned, samples.domain.sources
        if spans.max() >= FEWEST_PERIODS or (samples.domain.wound and spans.any()):
            return cls(sources[int(spans.argmax())])
        if sources == (0, 1):
            return _date_and_time(samples, 0, 1) or _date_and_time(samples, 1, 0)
        return None

    @classmethod
    def read(cls, stored: Floats) -> Clock:
        column, within, step = stored
        return cls(int(column), int(within), float(step))

    def times(self, samples: Samples) -> Floats:
        """The time of each sample."""
        if not self.step:
            return samples.x[:, self.column]
        turns = samples.x[:, self.within] * samples.domain.rates[self.within]
        return samples.x[:, self.column] + self.step * turns

    def paces(self, samples: Samples) -> Floats:
        """How fast each input's column runs with time; 0 if it is no linear function of time."""
        x, times = samples.x, samples.x[:, self.column]
        first, last = times.argmin(), times.argmax()
        paces = (x[last] - x[first]) / (times[last] - times[first])
        misfits = np.abs(x - x[first] - np.outer(times - times[first], paces)).max(axis=0)
        paces *= misfits <= SAME_TIME * np.ptp(x, axis=0) + 8 * EPS * np.abs(x).max(axis=0)
        if self.step:
            paces[self.within] = 1 / (self.step * samples.domain.rates[self.within])
        return paces[list(samples.domain.sources)]


def _date_and_time(samples: Samples, date: int, time: int) -> Clock | None:
    """A clock, if the values run on from the end of each day into the next, not into its own start.

    A function on the torus closes on itself, so this tells a record from a grid of two angles.
    """
    days, day = np.unique(samples.x[:, date], return_inverse=True)
    hours, hour = np.unique(samples.x[:, time], return_inverse=True)
    if time in samples.domain.even or len(days) < FEWEST_DAYS or len(hours) < 4:
        return None
    ends = np.full((4, len(days)), np.nan)
    for row, wanted in zip(ends, [0, 1, len(hours) - 2, len(hours) - 1], strict=True):
        row[day[hour == wanted]] = samples.y[hour == wanted] / samples.scale
    first, second, last_but_one, last = ends
    steps = [second - first, last - last_but_one, first - last, first[1:] - last[:-1]]
    steps = [each[np.isfinite(each)] for each in steps]
    if min(map(len, steps)) < FEWEST_DAYS:
        return None
    early, late, same_day, next_day = map(np.var, steps)
    if same_day <= BROKEN * max(early, late, next_day):
        return None
    return Clock(date, time, float(np.diff(days).min()))
