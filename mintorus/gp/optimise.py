"""The one optimiser: Newton's method on the average information, with Levenberg's damping."""

import math

import numpy as np

from mintorus.gp.posterior import Posterior

FIRST_DAMPING, DAMPING_FACTOR = 0.2, 4.0
TOLERANCE, TOLERANCE_PER_ROW = 0.03, 5e-4  # in log likelihood
MOST_STEPS = 40
HOPE = 4.0  # the gain to come is taken to be under this many times what Newton's model predicts


def maximise(
    start: Posterior, work: float = math.inf, to_beat: float = -math.inf
) -> tuple[Posterior, float]:
    """The posterior at the parameters that maximise its objective, and what is left of `work`.

    It stops when that many operations are spent, or once an evidence `to_beat` is out of reach.
    """
    best, damping, stretch = start, FIRST_DAMPING, 1.0
    tolerance = TOLERANCE + TOLERANCE_PER_ROW * min(len(start.data), 1000)
    work -= start.work
    for _ in range(MOST_STEPS):
        if work < best.work:
            break
        gradient, information, metric = best.derivatives
        step = _solve(information + damping * metric, gradient)
        predicted = gradient @ step - step @ information @ step / 2
        if predicted < tolerance or best.evidence + HOPE * (predicted + 1) < to_beat:
            break
        step *= stretch
        step /= max(1, np.abs(step / best.model.hyperprior[1]).max())
        trial = Posterior(best.model.moved(step), best.data)
        work -= trial.work
        ratio = (trial.objective - best.objective) / predicted
        if ratio > 0:
            best = trial
        if ratio > 0.5:
            damping /= DAMPING_FACTOR
        elif not ratio > 0.1 and stretch == 1:
            damping = max(damping * DAMPING_FACTOR**2, FIRST_DAMPING)
        # Far below a variance's best value, Newton's steps in its logarithm are all of length 1.
        stretch = 2 * stretch if ratio > 1.15 else 1.0
    return best, work


def _solve(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """After equilibration: the information on a mirror's angle can be 1e20 times the rest."""
    scales = matrix.diagonal() ** -0.5
    return scales * np.linalg.solve(matrix * np.outer(scales, scales), scales * vector)
