"""Score tests on what a record's waves leave, which need no model to be optimised."""

import numpy as np

from mintorus.gp.record.noise import MEMORY_COST
from mintorus.gp.record.proposals import OCCAM, SLOWEST, likeness
from mintorus.gp.record.terms import PART_COST
from mintorus.linalg.batch import Batch
from mintorus.runtime.arrays import Floats
from mintorus.torus.trend import walks

MOST_HARMONICS, ROWS_PER_HARMONIC = 16, 8
RIDGE = 1e-9  # of a column's squared length, since even steps make some harmonics alike


def is_steady(
    times: Floats, angles: Floats, values: Floats, weights: Floats, may_wander: bool
) -> bool:
    """Whether a few harmonics leave no sign of a trend, a memory, or a size that wanders."""
    order, count = np.argsort(times), len(times)
    slow, roots = _slow_columns(times[order]), np.sqrt(weights[order])[:, None]
    orders = np.arange(1, min(count // ROWS_PER_HARMONIC, MOST_HARMONICS) + 1)
    waves = np.exp(1j * np.outer(angles[order], orders)).view(float)
    waves, values = roots * np.column_stack([np.ones(count), waves]), roots * values[order, None]
    inverse = np.linalg.solve(waves.T @ waves + RIDGE * count * np.eye(waves.shape[1]), waves.T)
    fitted = waves @ (inverse @ values)
    left = (values - fitted)[:, 0]
    # Harmonics that are alike at neighbouring rows take that likeness out of the residuals.
    taken = np.vdot(waves[1:], inverse.T[:-1]) / (count - waves.shape[1])
    if count / 2 * max(likeness(left) + taken, 0) ** 2 > OCCAM + MEMORY_COST:
        return False
    changes = (slow * factor for factor in (roots, fitted)[: 1 + may_wander])
    return all(_gain(each - waves @ (inverse @ each), left) < PART_COST for each in changes)


def size_variance(times: Floats, season: Floats, residuals: Floats, level: float) -> float:
    """The mean square that slow changes in the size of the `season` explain, or 0 if chance could.

    `level` is the variance of white noise that is as strong as the noise near the season's waves.
    """
    columns = season[:, None] * _slow_columns(times)
    drops = -np.diff(_misfits(columns, residuals)) / level
    if np.cumsum(drops / 2 - OCCAM).max() < PART_COST:
        return 0.0
    return float(max(drops.sum() - len(drops), 0) * level / len(times))


def _slow_columns(times: Floats) -> Floats:
    u = (times - times.min()) / np.ptp(times)
    return np.column_stack([u - 0.5, walks(u, SLOWEST)])


def _misfits(columns: Floats, residuals: Floats) -> Floats:
    """The sum of squares that is left by no column, by the first, by the first two, and so on."""
    both = np.column_stack([columns, residuals])
    prior = np.full(columns.shape[1], 1 / (RIDGE * len(both)))
    return Batch(both.T @ both, prior).nested_objectives()


def _gain(columns: Floats, residuals: Floats) -> float:
    """About the evidence that the best few leading `columns` would add."""
    drops = -np.diff(np.log(_misfits(columns, residuals)))
    return float(np.cumsum(len(residuals) / 2 * drops - OCCAM).max())
