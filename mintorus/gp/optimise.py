"""The one optimiser: Newton's method on the average information, with Levenberg's damping."""

import math

import numpy as np
from scipy.linalg.lapack import dposv

from mintorus.gp.model import Model
from mintorus.gp.posterior import Posterior, largest_size
from mintorus.runtime.arrays import EPS, Floats

FIRST_DAMPING, DAMPING_FACTOR = 0.2, 4.0
BACKTRACK = 3.0  # a step that loses is tried once more, so many times shorter
TOLERANCE = 0.12  # in log likelihood
# So many operations, some seconds' worth, must take a good part off the fit's squared error.
PATIENCE = 2.5e11
MOST_STEPS = 40
FEW_COLUMNS = 400
HOPE = 2.5  # the gain to come is taken to be under this many times what Newton's model predicts


def price(posterior: Posterior) -> float:
    """The least gain in log likelihood that is worth one more evaluation of a model like this.

    A gain of g lowers the squared error of the fitted function by a share of about 2 g / freedom.
    """
    return TOLERANCE + posterior.freedom * posterior.work / PATIENCE


def maximise(start: Posterior, to_beat: float | None = None) -> Posterior:
    """The posterior at the parameters that maximise its objective, to within a step's `price`.

    If there is an evidence `to_beat`, it stops once that is out of reach, or is beaten and little
    more is to be had.
    """
    best, damping, stretch, pace = start, FIRST_DAMPING, 1.0, math.inf
    for _ in range(0 if start.is_peak else MOST_STEPS):
        gradient, information, metric = best.derivatives
        step = _solve(information + damping * metric, gradient)
        promise = float(gradient @ step - step @ information @ step / 2)
        lead = -1.0 if to_beat is None else best.evidence - to_beat
        best.is_peak = promise < price(best)
        hope = HOPE * (min(promise, HOPE * pace) + 1)
        if best.is_peak or promise < min(lead / HOPE**2, HOPE) or lead + hope < 0:
            break
        # Far below a variance's best value, Newton's steps in its logarithm are all of length 1.
        stretch = max(stretch, math.log(best.misfit + EPS))
        length = min(stretch, 1 / np.abs(step / best.model.hyperprior[1]).max())
        trial = _tried(best, best.model.moved(length * step))
        ratio = (trial.objective - best.objective) / promise / min(1, length * (2 - min(length, 1)))
        if not ratio > 0 and promise > BACKTRACK * price(best):
            trial = _tried(best, best.model.moved(length * step / BACKTRACK))
            damping *= 1 if trial.objective > best.objective else DAMPING_FACTOR
        pace = max(pace / 2 if pace < math.inf else promise, trial.objective - best.objective)
        if trial.objective > best.objective:
            best = trial
        if ratio > 0.5:
            damping /= DAMPING_FACTOR
        elif not ratio > 0.2 and length <= 1:
            damping = max(damping * DAMPING_FACTOR, FIRST_DAMPING / length)
        stretch = 2 * stretch if ratio > 1.15 else 1.0
    return best


def _tried(best: Posterior, model: Model) -> Posterior:
    """A wild step can ask for thousands of columns. It gets them only if it gains with a few."""
    if 4 * best.design.shape[1] > FEW_COLUMNS or largest_size(best.data) < 2 * FEW_COLUMNS:
        return Posterior(model, best.data)
    trial = Posterior(model, best.data, size=FEW_COLUMNS)
    is_cut = trial.design.shape[1] > FEW_COLUMNS / 2 and trial.objective > best.objective
    return Posterior(model, best.data) if is_cut else trial


def _solve(matrix: Floats, vector: Floats) -> Floats:
    """By Cholesky's method, which does not mind that one row can be 1e20 times the rest."""
    matrix.flat[:: len(matrix) + 1] *= 1 + EPS**0.75
    _, solution, failed = dposv(matrix, vector)
    return vector / matrix.diagonal() if failed else solution
