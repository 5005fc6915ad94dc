"""What a record's times let it show: its candidate waves, and the noise near each one."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import median_filter

from mintorus.gp.record.clock import Clock
from mintorus.gp.record.line import AlongClock, fourier_sums
from mintorus.gp.waves import line_costs
from mintorus.linalg.operators import Operator
from mintorus.runtime.arrays import TAU, Floats, Ints
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Space, canonical
from mintorus.torus.samples import Samples
from mintorus.torus.transforms import Points
from mintorus.torus.wrapping import centred

FEWEST_CANDIDATES, MOST_CANDIDATES, CANDIDATES_PER_ROW = 40, 30_000, 4
DENSE_TERMS = 10**7  # rows times candidates, where no transform can screen them
SMALL_DESIGN = 10**5  # entries, which are quicker to compute than a transform is to plan
# The cycles of a wave over the record set the size of the transforms.
MOST_CYCLES, CYCLES_PER_ROW = 4e6, 20
# Past the Nyquist frequency of even steps, only these orders are known: the rest are aliases of
# whatever else is in the record. Uneven steps have no such limit, and are searched to the second.
ALIASED_ORDER, UNEVEN_ORDER = 6, 64
EVEN_WITHIN = 0.15  # of a step, as calendar months are
SMOOTHING = 41  # the periodogram's ordinates in a running median, which has about half as many dof
# Angles that stray by this many radians from a steady pace: by rounding, and by leap years.
STEADY, NEARLY_STEADY = 1e-7, 0.03


@dataclass(frozen=True, eq=False)
class Record:
    """Rows at `times`, with their `angles` and `weights`.

    Each angle makes about its entry of `rates` turns in a unit of time. `nyquist` is half the rate
    of sampling if most steps are equal, or else infinity.
    """

    times: Floats
    angles: Floats
    weights: Floats
    rates: Floats
    nyquist: float
    even: tuple[int, ...]

    @classmethod
    def of(cls, samples: Samples, clock: Clock, index: Ints, weights: Floats) -> Record:
        """The rows `index` of the samples."""
        rates = clock.paces(samples) * samples.domain.rates
        times = clock.times(samples)[index]
        steps = np.diff(np.unique(times))
        usual = np.median(steps) if len(steps) else 0
        alike = steps[np.abs(steps - usual) <= EVEN_WITHIN * usual]
        nyquist = 1 / (2 * alike.mean()) if 2 * len(alike) > len(steps) else np.inf
        return cls(times, samples.angles[index], weights, rates, nyquist, samples.domain.even)

    def take(self, part: Ints) -> Record:
        return replace(
            self, times=self.times[part], angles=self.angles[part], weights=self.weights[part]
        )

    @cached_property
    def jitter(self) -> float:
        """How far the angles stray from a steady pace, as those of months and years do."""
        steady = self.angles[0] + TAU * np.outer(self.times - self.times[0], self.rates)
        return float(np.abs(centred(self.angles - steady, TAU)).max())

    @cached_property
    def span(self) -> float:
        return float(np.ptp(self.times)) or 1.0

    @property
    def fastest(self) -> float:
        """The highest frequency that transforms are used for."""
        return min(MOST_CYCLES, CYCLES_PER_ROW * len(self.times)) / self.span

    @cached_property
    def transformable(self) -> bool:
        """Whether transforms in time give every mode's amplitude, at least roughly."""
        return bool(self.rates.all()) and ALIASED_ORDER * abs(self.rates).max() < self.fastest

    def operator(self, space: Space, jitter: float = STEADY) -> Operator:
        """From coefficients to the rows. It may overlook so much `jitter`."""
        sites = Points(self.angles)
        large = len(self.times) * space.size > SMALL_DESIGN
        if large and self.transformable and self.jitter <= jitter:
            return AlongClock(space, sites, self.rates, self.times - self.times[0])
        return Evaluation(space, sites)

    @cached_property
    def candidates(self) -> Ints:
        """The modes that the record could show, cheapest first."""
        rows = len(self.times)
        most = MOST_CANDIDATES if self.transformable else DENSE_TERMS // rows
        count = max(min(CANDIDATES_PER_ROW * rows, most), FEWEST_CANDIDATES)
        modes = _cheapest(len(self.rates), self.even, count)
        frequencies = np.abs(modes @ self.rates)
        limit = self.nyquist * (1 + 1 / rows)
        if np.isinf(limit):
            limit = max(UNEVEN_ORDER * abs(self.rates).max(), rows / self.span / 2)
        known = frequencies <= (min(limit, self.fastest) if self.transformable else limit)
        return modes[known | (np.abs(modes).sum(axis=1) <= ALIASED_ORDER)]

    def noise_levels(self, residuals: Floats, fitted: Ints) -> Floats:
        """For each candidate, the variance of white noise that would blur it as `residuals` do.

        This is a running median of the periodogram, without the ordinates of the `fitted` modes.
        """
        weighted, rows = self.weights * residuals, len(residuals)
        overall = weighted @ residuals / rows
        if not self.transformable:
            return np.full(len(self.candidates), overall)
        cycles = np.abs(self.candidates @ self.rates) * self.span
        bins = np.arange(1.0, cycles.max() + SMOOTHING)
        bins = np.setdiff1d(bins, np.rint(np.abs(fitted @ self.rates) * self.span), True)
        power = np.abs(fourier_sums((self.times - self.times[0]) / self.span, weighted, bins)) ** 2
        return np.interp(cycles, bins, running_median(power)) / self.weights.sum()


def running_median(power: Floats) -> Floats:
    """Of a periodogram's ordinates, scaled to be their mean if they are noise."""
    return median_filter(power, min(SMOOTHING, len(power)), mode="mirror") / np.log(2)


def _cheapest(q: int, even: tuple[int, ...], count: int) -> Ints:
    """The `count` modes of least cost, cheapest first, without the constant.

    Inputs join one at a time. The i-th cheapest mode so far, with the k-th frequency of the next
    input, costs more than about i * k others.
    """
    modes, costs = np.zeros((1, q), int), np.zeros(1)
    added = line_costs(np.arange(count + 1)[:, None])
    for j, unit in enumerate(np.eye(q, dtype=int)):
        counts = 1 + count // np.arange(1, len(modes) + 1)
        parents = np.repeat(np.arange(len(modes)), counts)
        steps = np.arange(len(parents)) - (np.cumsum(counts) - counts)[parents]
        both_ways = (steps > 0) & (np.count_nonzero(np.delete(modes, even, 1), 1)[parents] > 0)
        both_ways &= j not in even
        parents, steps = np.r_[parents, parents[both_ways]], np.r_[steps, -steps[both_ways]]
        costs = costs[parents] + added[np.abs(steps)]
        (kept,) = np.nonzero(costs <= np.partition(costs, count)[count])
        kept = kept[np.argsort(costs[kept], kind="stable")[: count + 1]]
        modes, costs = modes[parents[kept]] + np.outer(steps[kept], unit), costs[kept]
    return canonical(modes[1:], even)[0]
