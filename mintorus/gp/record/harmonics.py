"""The waves that stand out of a record's noise, each judged against the spectrum near it.

Along a clock, mode k is one wave of frequency sum k_j / P_j. Many modes fall within 1 / span of
each other, so a list of them is chosen by orthogonal matching pursuit, which prefers low orders.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mintorus.gp.record.clock import FEWEST_PERIODS
from mintorus.gp.record.sampling import FEWEST_CANDIDATES, NEARLY_STEADY, SMOOTHING, STEADY, Record
from mintorus.gp.waves import line_costs
from mintorus.linalg.operators import Augmented
from mintorus.linalg.pursuit import Pursuit
from mintorus.runtime.arrays import EPS, Floats, Ints
from mintorus.torus.frequencies import Space, coefficient_places, unique_modes

MOST_MODES, ROWS_PER_MODE = 1000, 4
NEWLY_TRIED, MOST_ROUNDS = 250, 8
SETTLED = 0.05  # the share of the modes that may change in the last round
# Rayleigh's criterion, for any sampling: this share of a wave must be unlike those already chosen.
RESOLVED = 0.35
# Little noise parts closer waves. For one of the second order, as K2 is beside S2, this share
# will do (a tenth of a cycle), if its power is this many times that of the noise.
BARELY_RESOLVED, PLAIN = 0.03, 20.0
# A real wave drifts a little, so a costlier neighbour must be stronger by this much per unit cost.
DISCOUNT = 0.03
# Every cost is raised until noise alone would give about this share of the waves that are chosen.
FALSE_SHARE = 0.1
EARLY = 0.75  # of the rows, from which the waves are found again to forecast the rest
# Steady waves forecast worse than they fit by about 2.3 times their errors, and by up to this.
BY_CHANCE = 4.0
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
    residuals: Floats


def find_harmonics(record: Record, values: Floats, columns: Floats, floor: float) -> Harmonics:
    """The modes that `values` hold, beside a constant and the dense `columns`.

    `floor` is the least variance of the noise, for a weight of 1.
    """
    candidates, rows, weight = record.candidates, len(values), record.weights.sum()
    costs, places = line_costs(candidates), unique_modes(candidates)[1]
    every = Space(candidates, record.even)
    screen = record.operator(every, jitter=np.inf)
    chosen: Ints = np.flatnonzero(_fundamental(candidates))
    tried, given, levels, penalty = chosen, len(chosen), np.ones(len(candidates)), 0.0

    def pursue(among: Ints, jitter: float) -> tuple[Ints, Floats, Floats]:
        modes, raised = candidates[among], costs[among] + penalty
        kept, coefficients, residuals = _pursue(
            record, modes, values, columns, levels[among], raised, jitter
        )
        return among[kept], coefficients, residuals

    for done in range(MOST_ROUNDS):
        before, (chosen, coefficients, residuals) = chosen, pursue(tried, NEARLY_STEADY)
        spare = max(1 - (2 * len(chosen) + columns.shape[1] + 1) / rows, 1 / rows)
        levels = np.maximum(record.noise_levels(residuals, candidates[chosen]) / spare, floor)
        penalty = max(np.log(np.exp(-costs[given:]).sum() / (FALSE_SHARE * len(chosen)) + EPS), 0)
        if done and len(np.setxor1d(before, chosen)) <= SETTLED * len(chosen):
            break
        power = np.abs(every.amplitudes(screen.adjoint(record.weights * residuals)))[places] ** 2
        margins = _gains(power / weight / levels) - costs
        promising = np.argsort(-margins)[: min(NEWLY_TRIED, np.count_nonzero(margins > -1))]
        tried = np.unique(np.r_[chosen, promising, : min(FEWEST_CANDIDATES, len(candidates))])
    if STEADY < record.jitter <= NEARLY_STEADY:
        chosen, coefficients, residuals = pursue(np.sort(chosen), STEADY)

    errors, squares = 2 * levels[chosen] / weight, np.mean(coefficients**2, axis=1)
    slow = np.abs(candidates[chosen] @ record.rates) * record.span < FEWEST_PERIODS
    slow &= record.rates.all()
    # Waves that are nearly alike can be large and cancel, which is no sign that they are large.
    total = values.var() + floor
    ceilings = np.where(slow, max(total - squares[~slow].sum(), residuals.var() + floor), total)
    variances = np.minimum(np.maximum(squares - errors, errors / 4), ceilings)
    return Harmonics(candidates[chosen], variances, errors, coefficients, slow, residuals)


def forecast_excess(
    record: Record, values: Floats, columns: Floats, found: Harmonics, time: float
) -> float:
    """By how much the waves `found` forecast worse than they fit, as a mean square.

    They are chosen and fitted again without the rows nearest to this `time`, to forecast those.
    The rows' weather is in both errors, and cancels.
    """
    modes, errors = found.modes, found.errors
    early, late = np.split(np.argsort(-np.abs(record.times - time)), [int(EARLY * len(values))])
    levels, costs = errors * record.weights.sum() / 2, line_costs(modes)
    kept, again, _ = _pursue(
        record.take(early), modes, values[early], columns[early], levels, costs
    )
    changes = -found.coefficients
    changes[kept] += again
    changes[np.abs(modes @ record.rates) * record.span * EARLY < FEWEST_PERIODS] = 0
    space = Space(modes, record.even)
    weights = np.zeros(space.size + 1)
    weights[coefficient_places(space, modes)] = changes
    change = record.take(late).operator(space, NEARLY_STEADY).forward(weights[:-1])
    excess = np.mean(change * (change - 2 * found.residuals[late]))
    return max(float(excess - BY_CHANCE * errors[~found.slow].sum()), 0.0)


def _gains(ratios: Floats) -> Floats:
    """The log likelihood that waves earn, from their power over a noise level that is estimated."""
    freedom = SMOOTHING / 2
    return freedom * np.log1p(ratios / freedom) - np.log1p(ratios) / 2


def _pursue(
    record: Record,
    modes: Ints,
    values: Floats,
    columns: Floats,
    levels: Floats,
    costs: Floats,
    jitter: float = NEARLY_STEADY,
) -> tuple[Ints, Floats, Floats]:
    """Which `modes` are chosen, the cosine and sine of each, and the residuals.

    The fundamentals come first. Each other mode must earn its cost against its noise level.
    """
    space, dense = Space(modes, record.even), np.column_stack([np.ones(len(values)), columns])
    operator, whole = Augmented(record.operator(space, jitter), dense), record.weights.sum() / 2
    gram = operator.gram(record.weights).symmetric()
    gram[np.diag_indices_from(gram)] += RIDGE * whole
    # A last column of zeros stands for each sine that a mode lacks.
    products = np.append(operator.adjoint(record.weights * values), 0)
    pairs = coefficient_places(space, modes).T
    pursuit = Pursuit(np.pad(gram, (0, 1)), products, pairs, RIDGE * whole / 2)
    for column in range(space.size, len(gram)):
        pursuit.take(column)
    for mode in np.flatnonzero(_fundamental(modes)).tolist():
        pursuit.choose(mode)
    discounts, simple = np.exp(-DISCOUNT * costs), np.abs(modes).sum(axis=1) <= 2
    while len(pursuit.chosen) < min(MOST_MODES, (len(values) - columns.shape[1]) // ROWS_PER_MODE):
        drops = pursuit.drops(whole / 100)
        shares, ratios = pursuit.squares.mean(axis=0) / whole, drops / (2 * levels)
        resolved = (shares > RESOLVED) | (simple & (shares > BARELY_RESOLVED) & (ratios > PLAIN))
        if not (worthy := resolved & (_gains(ratios) > costs)).any():
            break
        pursuit.choose(int(np.where(worthy, drops * discounts, -1).argmax()))
    weights, chosen = pursuit.weights(), np.array(pursuit.chosen)
    return chosen, weights[pairs[:, chosen]].T, values - operator.forward(weights[:-1])


def _fundamental(modes: Ints) -> NDArray[np.bool_]:
    return np.abs(modes).sum(axis=1) == 1
