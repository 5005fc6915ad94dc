"""The waves that stand out of a record's noise, each judged against the spectrum near it.

Along a clock, mode k is one wave of frequency sum k_j / P_j. Many modes fall within 1 / span of
each other, so a list of them is chosen by orthogonal matching pursuit, which prefers low orders.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular

from mintorus.gp.record.clock import FEWEST_PERIODS
from mintorus.gp.record.sampling import FEWEST_CANDIDATES, NEARLY_STEADY, SMOOTHING, STEADY, Record
from mintorus.gp.waves import line_costs
from mintorus.linalg.operators import Augmented
from mintorus.runtime.arrays import EPS, Floats, Ints
from mintorus.torus.frequencies import Space, unique_modes

MOST_MODES, ROWS_PER_MODE = 1000, 4
NEWLY_TRIED, MOST_ROUNDS = 250, 8
SETTLED = 0.05  # the share of the modes that may change in the last round
# Rayleigh's criterion, for any sampling: this share of a wave must be unlike those already chosen.
RESOLVED = 0.35
# A real wave drifts a little, so a costlier neighbour must be stronger by this much per unit cost.
DISCOUNT = 0.03
# Every cost is raised until noise alone would give about this share of the waves that are chosen.
FALSE_SHARE = 0.1
RIDGE = 1e-7  # relative to a column's squared length, and above the transforms' error


class Harmonics(NamedTuple):
    """The chosen `modes`, and what weighted least squares makes of them."""

    modes: Ints
    variances: Floats
    """Of each mode's cosine and sine: their mean square, less the noise's part in it."""
    errors: Floats
    """The noise's part."""
    coefficients: Floats
    """A cosine and a sine for each mode."""
    slow: NDArray[np.bool_]
    """Which modes repeat too seldom to be told from a trend."""
    scatter: float
    """The residuals' mean square."""


def find_harmonics(record: Record, values: Floats, columns: Floats, floor: float) -> Harmonics:
    """The modes that `values` hold, beside a constant and the dense `columns`.

    `floor` is the least variance of the noise, for a weight of 1.
    """
    candidates, rows, weight = record.candidates, len(values), record.weights.sum()
    costs, places = line_costs(candidates), unique_modes(candidates)[1]
    every = Space(candidates, record.even)
    screen = record.operator(every, wobble=np.inf)
    chosen: Ints = np.flatnonzero(np.abs(candidates).sum(axis=1) == 1)
    tried, given, levels, toll = chosen, len(chosen), np.ones(len(candidates)), 0.0
    most = min(MOST_MODES, (rows - columns.shape[1]) // ROWS_PER_MODE)

    def pursue(among: Ints, wobble: float) -> tuple[Ints, Floats, Floats]:
        pursuit = _Pursuit(record, candidates[among], values, columns, wobble)
        kept = among[pursuit.run(given, most, levels[among], costs[among] + toll)]
        return kept, *pursuit.solution()

    for done in range(MOST_ROUNDS):
        before, (chosen, coefficients, residuals) = chosen, pursue(tried, NEARLY_STEADY)
        spare = max(1 - (2 * len(chosen) + columns.shape[1] + 1) / rows, 1 / rows)
        levels = np.maximum(record.noise_levels(residuals, candidates[chosen]) / spare, floor)
        toll = max(np.log(np.exp(-costs[given:]).sum() / (FALSE_SHARE * len(chosen)) + EPS), 0)
        if done and len(np.setxor1d(before, chosen)) <= SETTLED * len(chosen):
            break
        power = np.abs(every.amplitudes(screen.adjoint(record.weights * residuals)))[places] ** 2
        margins = _gains(power / weight / levels) - costs
        promising = np.argsort(-margins)[: min(NEWLY_TRIED, np.count_nonzero(margins > -1))]
        tried = np.unique(np.r_[chosen, promising, : min(FEWEST_CANDIDATES, len(candidates))])
    if STEADY < record.wobble <= NEARLY_STEADY:
        chosen, coefficients, residuals = pursue(np.sort(chosen), STEADY)

    errors, squares = 2 * levels[chosen] / weight, np.mean(coefficients**2, axis=1)
    slow = np.abs(candidates[chosen] @ record.rates) * record.span < FEWEST_PERIODS
    slow &= record.rates.all()
    # Waves that are nearly alike can be large and cancel, which is no sign that they are large.
    total = values.var() + floor
    ceilings = np.where(slow, max(total - squares[~slow].sum(), residuals.var() + floor), total)
    variances = np.minimum(np.maximum(squares - errors, errors / 4), ceilings)
    return Harmonics(candidates[chosen], variances, errors, coefficients, slow, residuals.var())


def _gains(ratios: Floats) -> Floats:
    """The log likelihood that waves earn, from their power over a noise level that is estimated."""
    freedom = SMOOTHING / 2
    return freedom * np.log1p(ratios / freedom) - np.log1p(ratios) / 2


class _Pursuit:
    """Forward selection among `modes`: a Cholesky factorisation that picks its pivots in pairs."""

    def __init__(
        self, record: Record, modes: Ints, values: Floats, columns: Floats, wobble: float
    ) -> None:
        space = Space(modes, record.even)
        self._values, dense = values, np.column_stack([np.ones(len(values)), columns])
        self._operator = Augmented(record.operator(space, wobble), dense)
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

    def solution(self) -> tuple[Floats, Floats]:
        """The cosine and sine of each chosen mode, and the residuals."""
        triangle = self._factor[: len(self._pivots), self._pivots]
        weights = np.zeros(len(self._gram))
        weights[self._pivots] = solve_triangular(triangle, self._projections)
        residuals = self._values - self._operator.forward(weights[:-1])
        return weights[self._pairs[:, self._chosen]].T, residuals
