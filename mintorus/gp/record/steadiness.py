"""Score tests that spare a plain record of one input its survey."""

import numpy as np

from mintorus.gp.record.noise import MEMORY_COST
from mintorus.gp.record.proposals import OCCAM, SLOWEST, likeness
from mintorus.gp.record.terms import PART_COST
from mintorus.linalg.batch import Batch
from mintorus.runtime.arrays import Floats
from mintorus.torus.trend import walks

MOST_HARMONICS, ROWS_PER_HARMONIC = 16, 8
RIDGE = 1e-9  # of a column's squared length, since even steps make some harmonics alike


def is_steady(times: Floats, angles: Floats, values: Floats, weights: Floats) -> bool:
    """Whether what a few harmonics leave speaks neither for a trend nor for a memory."""
    order, count = np.argsort(times), len(times)
    u, roots = (times[order] - times.min()) / np.ptp(times), np.sqrt(weights[order])[:, None]
    orders = np.arange(1, min(count // ROWS_PER_HARMONIC, MOST_HARMONICS) + 1)
    waves = np.exp(1j * np.outer(angles[order], orders)).view(float)
    waves = roots * np.column_stack([np.ones(count), waves])
    others = roots * np.column_stack([u - 0.5, walks(u, SLOWEST), values[order]])
    normal = waves.T @ waves + RIDGE * count * np.eye(waves.shape[1])
    inverse = np.linalg.solve(normal, waves.T)
    left, freedom = others - waves @ (inverse @ others), count - waves.shape[1]
    squares = Batch(left.T @ left, np.full(1 + SLOWEST, 1 / (RIDGE * count))).nested_objectives()
    gains = count / 2 * np.log(squares[0] / squares[1:]) - OCCAM * np.arange(1, len(squares))
    # Harmonics that are alike at neighbouring rows take that likeness out of the residuals.
    correlation = max(likeness(left[:, -1]) + np.vdot(waves[1:], inverse.T[:-1]) / freedom, 0)
    memory = count / 2 * correlation**2 - OCCAM
    return bool(max(gains.max() - PART_COST, memory - MEMORY_COST) < 0)
