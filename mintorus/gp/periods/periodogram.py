"""The power at every trial frequency, summed over its first harmonics, by fast transforms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mintorus.gp.periods.rows import Range, rough_phasors
from mintorus.runtime.arrays import TAU, Floats

OVERSAMPLING = 3  # bins to 1 / span, which is the width of a peak
HARMONIC_WEIGHTS = (1.0, 0.7, 0.5, 0.4)
PLAIN = 12.0  # a power that noise, whose mean is 1, does not reach
FAINTEST = 0.03  # of the highest peak's power, below which a peak is no rival
TOP = 0.7  # of a peak's height, above which its centroid is taken
TOLERANCE = 4e-3  # of the transform; the spacing of the bins costs far more
SINGLE_BLOCK = 4094  # bins; up to twice this, single precision keeps the phases within tolerance
BINS_AT_ONCE = 2**16  # stay in cache
FASTEST_BEAT = 0.2  # of the frequency that it modulates
OUTLINE_POINTS = 2000


@dataclass(frozen=True)
class Periodogram:
    """The power in bins of width `step`, from bin number `first` on. It is about 1 for noise.

    A bin is as wide as the fundamental allows. Harmonic h moves h times as fast, so `sums` has a
    row for each of several places in the bin.
    """

    first: int
    step: float
    sums: Floats

    @cached_property
    def power(self) -> Floats:
        return self.sums.max(axis=0)

    def peaks(self, count: int) -> Floats:
        """The frequencies of the `count` highest local maxima, highest first."""
        rising = np.concatenate([[True], self.power[1:] > self.power[:-1], [False]])
        tops = np.flatnonzero(rising[:-1] > rising[1:])
        if len(tops) > count:
            tops = tops[np.argpartition(-self.power[tops], count)[:count]]
        tops = tops[np.argsort(-self.power[tops])]
        tops = tops[self.power[tops] >= FAINTEST * self.power[tops[0]]]
        # A peak's centroid places it better than its highest step does.
        size = len(self.sums)
        near = (size * tops + self.sums[:, tops].argmax(axis=0))[:, None] + np.arange(
            -size, size + 1
        )
        near = np.clip(near, 0, self.sums.size - 1)
        heights = np.maximum(
            self.sums[near % size, near // size] / self.power[tops, None].clip(1e-30) - TOP, 1e-9
        )
        return (self.first + (np.average(near, axis=1, weights=heights) + 0.5) / size) * self.step

    def outline(self) -> tuple[Floats, Floats]:
        """Frequencies on a logarithmic scale, few enough to draw, and the most power near each."""
        logs = math.log(self.first + 0.5), math.log(self.first + len(self.power) - 0.5)
        edges = (np.exp(np.linspace(*logs, OUTLINE_POINTS)) - self.first).astype(int)
        edges = edges[np.diff(edges, prepend=-1) > 0]
        middles = (edges + np.append(edges[1:], len(self.power))) / 2
        return (self.first + middles) * self.step, np.maximum.reduceat(self.power, edges)


def harmonic_sum(bands: Sequence[tuple[Floats, Floats]], within: Range) -> Periodogram:
    """The periodogram of each band's times and residuals."""
    low, high = within.low, min(within.high, within.low + within.rate)  # past this, it repeats
    step, places = 1 / (OVERSAMPLING * within.span), len(HARMONIC_WEIGHTS)
    first = math.floor(low / step)
    count = math.floor(high / step) + 1 - first
    if 2 * count > first:  # the harmonics' ranges overlap, so one transform serves them all
        power = _power(bands, step, first, places * (first + count) + 1 - first)
        spectra = [power[h * first :] for h in range(places)]
    else:
        spectra = [_power(bands, step, h * first, h * count + 1) for h in range(1, places + 1)]
    sums = np.zeros((places, count), np.float32)
    ratios = np.divide(HARMONIC_WEIGHTS, [*HARMONIC_WEIGHTS[1:], sum(HARMONIC_WEIGHTS)])
    for place, row in enumerate(sums):
        for h, spectrum in enumerate(spectra, 1):  # Horner's rule, which needs no scratch array
            row += spectrum[round(h * (place + 0.5) / places) :: h][:count]
            row *= float(ratios[h - 1])
    return Periodogram(first, step, sums)


def strongest_beat(
    bands: Sequence[tuple[Floats, Floats]], carrier: float, span: float
) -> tuple[float, float]:
    """How far from the `carrier` its strongest pair of sidebands lies, and among how many pairs."""
    step = 1 / (2 * OVERSAMPLING * span)
    centre = round(carrier / step)
    reach = int(FASTEST_BEAT * centre) + 1
    power = _power(bands, step, centre - reach, 2 * reach + 1)
    pairs = power[reach + 1 :] + power[reach - 1 :: -1]
    return float(1 + pairs.argmax()) * step, 1 + reach / OVERSAMPLING


def highest_peak(times: Floats, residuals: Floats, centre: float, reach: float) -> float:
    """How far from the `centre` the power is highest, among the frequencies within `reach`."""
    step = 1 / (2 * OVERSAMPLING * float(np.ptp(times)))
    middle, half = round(centre / step), int(reach / step) + 1
    power = _power([(times, residuals)], step, middle - half, 2 * half + 1)
    return float((middle - half + power.argmax()) * step - centre)


def _power(bands: Sequence[tuple[Floats, Floats]], step: float, first: int, count: int) -> Floats:
    """The power at `count` multiples of `step`, from `first` on.

    Bands may or may not be in phase, so their summed power and their sum's power are averaged.
    """
    import finufft

    rows = max(len(times) for times, _ in bands)
    width = 2 * (min(max(SINGLE_BLOCK, 4 * rows), count) // 2 + 1)
    blocks = -(-count // width)
    together = math.ceil(blocks / math.ceil(count / BINS_AT_ONCE))
    real, dtype = ("f4", "complex64") if width <= 2 * SINGLE_BLOCK else ("f8", "complex128")
    # The transform covers a block of bins round zero, and the residuals are shifted to each block.
    plan = finufft.Plan(1, (width,), together, TOLERANCE, -1, dtype, nthreads=1, upsampfac=1.25)
    centres = first + width // 2 + width * np.arange(blocks + together)
    noise = sum(residuals @ residuals for _, residuals in bands) * min(len(bands), 2) or 1
    power = np.zeros((blocks + together, width), np.float32)
    sums = np.empty((len(bands), together, width), dtype)
    for start in range(0, blocks, together):
        part = slice(start, start + together)
        for (times, residuals), out in zip(bands, sums, strict=True):
            shifted = rough_phasors(np.outer(centres[part], -step * times))
            shifted *= (residuals / math.sqrt(noise)).astype(np.float32)
            plan.setpts((TAU * step * times).astype(real))
            plan.execute(shifted.astype(dtype, copy=False), out)
        for each in (*sums, sums.sum(axis=0)) if len(bands) > 1 else sums:
            sizes = np.abs(each)
            power[part] += np.square(sizes, out=sizes)
    return power.ravel()[:count]
