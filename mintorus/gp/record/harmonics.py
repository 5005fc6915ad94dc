"""The waves that stand out of a record's noise, each judged against the spectrum near it.

Along a clock, mode k is one wave of frequency sum k_j / P_j. Many modes fall within 1 / span of
each other, so a list of them is chosen by orthogonal matching pursuit, which prefers low orders.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.ndimage import median_filter

from mintorus.gp.record.clock import Clock
from mintorus.gp.record.line import AlongClock, fourier_sums
from mintorus.gp.waves import line_costs
from mintorus.linalg.operators import Augmented, Operator
from mintorus.runtime.arrays import Floats, Ints
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Space, canonical, unique_modes
from mintorus.torus.samples import Samples
from mintorus.torus.transforms import Points

MOST_CANDIDATES, MOST_MODES = 30_000, 1000
DENSE_TERMS = 10**7  # rows times candidates, where no transform can screen them
# The cycles of a wave over the record set the size of the transforms.
MOST_CYCLES, CYCLES_PER_ROW = 4e6, 20
ALWAYS_TRIED, NEWLY_TRIED, MOST_ROUNDS = 40, 250, 8
# Past the Nyquist frequency of even steps, only these orders are known: the rest are aliases of
# whatever else is in the record. Uneven steps have no such limit, and are searched to the second.
ALIASED_ORDER, UNEVEN_ORDER = 6, 64
EVEN_WITHIN = 0.15  # of a step, as calendar months are
SMOOTHING = 41  # the periodogram's ordinates in a running median, which has about half as many dof
# Rayleigh's criterion, for any sampling: this share of a wave must be unlike those already chosen.
RESOLVED = 0.35
# A real wave drifts a little, so a costlier neighbour must be stronger by this much per unit cost.
DISCOUNT = 0.03
RIDGE = 1e-7  # relative to a column's squared length, and above the transforms' error


class Harmonics(NamedTuple):
    """The chosen `modes`, and what weighted least squares makes of them and the dense columns."""

    modes: Ints
    variances: Floats
    """Of each mode's cosine and sine: their mean square, less the noise's part in it."""
    errors: Floats
    """The noise's part."""
    waves: Floats
    """The sum of the modes at each row."""
    residuals: Floats


@dataclass(frozen=True, eq=False)
class Record:
    """Rows at `times`, with their `angles` and `weights`. `rates` and `steady` are the clock's."""

    times: Floats
    angles: Floats
    weights: Floats
    rates: Floats
    steady: bool
    even: tuple[int, ...]

    @classmethod
    def of(cls, samples: Samples, clock: Clock, index: Ints, weights: Floats) -> Record:
        """The rows `index` of the samples."""
        rates = clock.paces(samples) * samples.domain.rates
        times, steady = clock.times(samples)[index], clock.is_steady(samples)
        return cls(times, samples.angles[index], weights, rates, steady, samples.domain.even)

    @cached_property
    def span(self) -> float:
        return float(np.ptp(self.times)) or 1.0

    @cached_property
    def nyquist(self) -> float:
        """Half the rate of sampling if most steps are equal, or else infinity."""
        steps = np.diff(np.unique(self.times))
        usual = np.median(steps) if len(steps) else np.inf
        alike = steps[np.abs(steps - usual) <= EVEN_WITHIN * usual]
        return 1 / (2 * alike.mean()) if 2 * len(alike) > len(steps) else np.inf

    @property
    def fastest(self) -> float:
        """The highest frequency that transforms are used for."""
        return min(MOST_CYCLES, CYCLES_PER_ROW * len(self.times)) / self.span

    @cached_property
    def transformable(self) -> bool:
        """Whether transforms in time give every mode's amplitude, at least roughly."""
        return bool(self.rates.all()) and ALIASED_ORDER * abs(self.rates).max() < self.fastest

    def operator(self, space: Space, rough: bool = False) -> Operator:
        """From coefficients to the rows. A `rough` one takes months and years to be all alike."""
        sites = Points(self.angles)
        large = len(self.times) * space.size > DENSE_TERMS / 100
        if self.transformable and (self.steady or rough) and large:
            return AlongClock(space, sites, self.rates, self.times - self.times[0])
        return Evaluation(space, sites)

    @cached_property
    def candidates(self) -> Ints:
        """The modes that the record could show, cheapest first."""
        rows = len(self.times)
        count = min(
            MOST_CANDIDATES, 4 * rows, 4 * rows if self.transformable else DENSE_TERMS // rows
        )
        modes = _cheapest(len(self.rates), self.even, max(count, ALWAYS_TRIED))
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
        medians = median_filter(power, min(SMOOTHING, len(power)), mode="mirror")
        return np.interp(cycles, bins, medians) / (np.log(2) * self.weights.sum())


def find_harmonics(record: Record, values: Floats, columns: Floats, floor: float) -> Harmonics:
    """The modes that `values` hold, beside a constant and the dense `columns`.

    `floor` is the least variance of the noise, for a weight of 1.
    """
    candidates, rows = record.candidates, len(values)
    costs = line_costs(candidates)
    every = Space(candidates, record.even)
    places = unique_modes(candidates)[1]
    screen = record.operator(every, rough=True)
    most = min(MOST_MODES, max((rows - columns.shape[1]) // 4, len(record.rates)))
    chosen = np.flatnonzero(np.abs(candidates).sum(axis=1) == 1)
    given, levels = len(chosen), np.ones(len(candidates))
    tried, residuals = chosen, values
    for done in range(MOST_ROUNDS):
        before = chosen
        pursuit = _Pursuit(record, candidates[tried], values, columns)
        chosen = tried[pursuit.run(given, most, levels[tried], costs[tried])]
        amplitudes, waves, residuals = pursuit.solution()
        spare = max(1 - (2 * len(chosen) + columns.shape[1] + 1) / rows, 1 / rows)
        levels = np.maximum(record.noise_levels(residuals, candidates[chosen]) / spare, floor)
        if done and len(np.setxor1d(before, chosen)) <= len(chosen) // 20:
            break
        power = np.abs(every.amplitudes(screen.adjoint(record.weights * residuals)))[places] ** 2
        margins = _gains(power / record.weights.sum() / levels) - costs
        promising = np.argsort(-margins)[: min(NEWLY_TRIED, np.count_nonzero(margins > -1))]
        tried = np.unique(np.r_[chosen, promising, : min(ALWAYS_TRIED, len(candidates))])
    errors = 2 * levels[chosen] / record.weights.sum()
    variances = np.maximum((amplitudes**2).mean(axis=1) - errors, errors / 4)
    return Harmonics(candidates[chosen], variances, errors, waves, residuals)


def _gains(ratios: Floats) -> Floats:
    """The log likelihood that waves earn, from their power over a noise level that is estimated."""
    freedom = SMOOTHING / 2
    return freedom * np.log1p(ratios / freedom) - np.log1p(ratios) / 2


class _Pursuit:
    """Forward selection among `modes`: a Cholesky factorisation that picks its pivots in pairs."""

    def __init__(self, record: Record, modes: Ints, values: Floats, columns: Floats) -> None:
        space = Space(modes, record.even)
        self._values, dense = values, np.column_stack([np.ones(len(values)), columns])
        self._operator = Augmented(record.operator(space), dense)
        size = self._operator.shape[1]
        # One more column, of zeros, stands for each sine that a mode lacks.
        self._gram = np.pad(self._operator.gram(record.weights).symmetric(), (0, 1))
        self._whole = record.weights.sum() / 2
        self._gram[np.diag_indices(size + 1)] += RIDGE * self._whole
        self._products = np.append(self._operator.adjoint(record.weights * values), 0)
        slots = np.full(2 * len(modes), size)
        slots[space.slots] = np.arange(space.size)
        self._pairs = slots.reshape(-1, 2)[unique_modes(modes)[1]].T
        self._factor = np.zeros((size + 1, size + 1))
        self._squares, self._cross = self._gram.diagonal().copy(), self._gram[*self._pairs]
        self._pivots: list[int] = []
        self._projections: list[float] = []
        self._chosen: list[int] = []
        for column in range(space.size, size):
            self._eliminate(column)

    def _eliminate(self, pivot: int) -> None:
        done = len(self._pivots)
        row = self._gram[pivot] - self._factor[:done, pivot] @ self._factor[:done]
        root = np.sqrt(max(row[pivot], RIDGE * self._whole))
        row /= root
        row[pivot] = root
        self._factor[done] = row
        self._pivots.append(pivot)
        self._projections.append(self._products[pivot] / root)
        self._products -= row * self._projections[-1]
        self._squares -= row**2
        self._cross -= row[self._pairs[0]] * row[self._pairs[1]]

    def _choose(self, mode: int) -> None:
        self._chosen.append(mode)
        for pivot in self._pairs[:, mode]:
            if pivot < len(self._gram) - 1:
                self._eliminate(pivot)

    def run(self, given: int, most: int, levels: Floats, costs: Floats) -> Ints:
        """The first `given` modes, and up to `most` in all that earn more than they cost."""
        for mode in range(given):
            self._choose(mode)
        discounts = np.exp(-DISCOUNT * costs)
        while len(self._chosen) < most:
            (a, c), b = self._squares[self._pairs], self._cross
            open_ = a + c > 2 * RESOLVED * self._whole
            a, c = (np.maximum(each, 0) + self._whole / 100 for each in (a, c))
            u, v = self._products[self._pairs]
            explained = (c * u**2 - 2 * b * u * v + a * v**2) / (a * c - b**2)
            open_ &= _gains(np.maximum(explained, 0) / (2 * levels)) > costs
            if not open_.any():
                break
            self._choose(int(np.where(open_, explained * discounts, -1).argmax()))
        return np.array(self._chosen)

    def solution(self) -> tuple[Floats, Floats, Floats]:
        """The cosine and sine of each chosen mode, their sum at each row, and the residuals."""
        triangle = self._factor[: len(self._pivots), self._pivots]
        weights = np.zeros(len(self._gram))
        weights[self._pivots] = solve_triangular(triangle, self._projections)
        inner, columns = self._operator.inner, self._operator.columns
        waves = inner.forward(weights[: inner.shape[1]])
        residuals = self._values - waves - columns @ weights[inner.shape[1] : -1]
        return weights[self._pairs[:, self._chosen]].T, waves, residuals


def _cheapest(q: int, even: tuple[int, ...], count: int) -> Ints:
    """The `count` modes of least cost, cheapest first, without the constant.

    Inputs join one at a time. The i-th cheapest mode so far, with the k-th frequency of the next
    input, costs more than about i * k others.
    """
    modes = np.zeros((1, q), int)
    for j, unit in enumerate(np.eye(q, dtype=int)):
        counts = 1 + count // np.arange(1, len(modes) + 1)
        steps = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        parents, moves = np.repeat(modes, counts, axis=0), np.outer(steps, unit)
        both_ways = (steps > 0) & np.delete(parents, even, axis=1).any(axis=1) & (j not in even)
        modes = np.vstack([parents + moves, (parents - moves)[both_ways]])
        modes = modes[np.argsort(line_costs(modes), kind="stable")[: count + 1]]
    return canonical(modes[1:], even)[0]
