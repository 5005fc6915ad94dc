"""Strong waves that are no combination of the listed periods, as N2 is if a tide's list lacks it.

Left alone, one is mimicked by large neighbours that cancel only while the record lasts.
"""

import numpy as np

from mintorus.gp.record.harmonics import PLAIN, RESOLVED
from mintorus.gp.record.line import fourier_sums
from mintorus.gp.record.sampling import ALIASED_ORDER, NEARLY_STEADY, Record, running_median
from mintorus.runtime.arrays import TAU, Floats

STRONGEST, ROWS_PER_WAVE, MOST_ROWS = 8, 40, 5000  # so many waves are looked at, in so many rows
SLOW_CYCLES = 12  # a trend can make a wave of so few
PER_CYCLE = 10  # frequencies that are tried, for each more cycle over the record


def unlisted_frequencies(record: Record, values: Floats, columns: Floats) -> Floats:
    """Of such waves, among the strongest that `values` hold beside the dense `columns`."""
    if not record.transformable or record.jitter > NEARLY_STEADY:
        return np.zeros(0)
    rows = np.random.default_rng(0).permutation(len(values))[:MOST_ROWS]
    u, roots = (record.times[rows] - record.times[0]) / record.span, record.weights[rows] ** 0.5
    target, fixed = values[rows] * roots, np.c_[np.ones(len(u)), columns[rows]]
    # From here on, frequencies are in cycles over the record.
    listed = np.abs(record.candidates @ record.rates) * record.span
    taken = list(np.abs(record.rates) * record.span)
    highest = min(record.nyquist * record.span, ALIASED_ORDER * max(taken))
    grid, whole = np.arange(0, highest, 1 / PER_CYCLE), slice(None, None, PER_CYCLE)
    unlisted = []
    for _ in range(min(STRONGEST, len(u) // ROWS_PER_WAVE)):
        design = np.c_[fixed, sinusoids(u, np.array(taken))] * roots[:, None]
        left = target - design @ np.linalg.lstsq(design, target)[0]
        power = np.abs(fourier_sums(u, left * roots, grid)) ** 2
        power *= power > PLAIN * np.interp(grid, grid[whole], running_median(power[whole]))
        if not power.any():
            break
        peak, heights = grid[power.argmax()], np.interp(listed, grid, power, right=0)
        if heights.max() > (1 - RESOLVED) * power.max():  # a mode is that wave, or its alias
            peak = listed[heights.argmax()]
        elif peak > SLOW_CYCLES and np.abs(peak - np.array(taken)).min() > 2 * RESOLVED:
            unlisted.append(peak)
        taken.append(peak)
    return np.divide(unlisted, record.span)


def sinusoids(times: Floats, frequencies: Floats) -> Floats:
    """A cosine and a sine at each frequency, as columns."""
    return np.exp(1j * TAU * np.outer(times, frequencies)).view(float)
