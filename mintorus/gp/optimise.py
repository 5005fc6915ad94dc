"""The one optimiser: Newton's method on the average information, with Levenberg's damping.

The likelihood is far from quadratic in a log variance, and an envelope's parameters trade off along
curved valleys. So each of Newton's steps is refined on a model that needs no factorisation.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from mintorus.gp.model import LogsAt, Model
from mintorus.gp.posterior import LOG_RANGE, STIFFNESS, Posterior, largest_size
from mintorus.runtime.arrays import EPS, Floats

FIRST_DAMPING, DAMPING_FACTOR = 0.2, 4.0
TOLERANCE = 0.12  # in log likelihood
# So many operations, some seconds' worth, must take a good part off the fit's squared error.
PATIENCE = 2.5e11
MOST_STEPS, MOST_REFINEMENTS = 40, 6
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
    best, damping, stretch = start, FIRST_DAMPING, 1.0
    for _ in range(0 if start.is_peak else MOST_STEPS):
        gradient, information, metric = best.derivatives
        step = _solve(information + damping * metric, gradient)
        promise = gradient @ step - step @ information @ step / 2
        lead = -1.0 if to_beat is None else best.evidence - to_beat
        best.is_peak = bool(promise < price(best))
        if best.is_peak or promise < min(lead / HOPE**2, HOPE) or lead + HOPE * (promise + 1) < 0:
            break
        length = min(stretch, 1 / np.abs(step / best.model.hyperprior[1]).max())
        trial = _tried(best, best.model.moved(_refined(best, length * step, damping)))
        ratio = (trial.objective - best.objective) / promise / min(1, length * (2 - min(length, 1)))
        if ratio > 0:
            best = trial
        if ratio > 0.5:
            damping /= DAMPING_FACTOR
        elif not ratio > 0.2 and length <= 1:
            damping = max(damping * DAMPING_FACTOR, FIRST_DAMPING / length)
        # Far below a variance's best value, Newton's steps in its logarithm are all of length 1.
        stretch = 2 * stretch if ratio > 1.15 else 1.0
    return best


def _tried(best: Posterior, model: Model) -> Posterior:
    """A wild step can ask for thousands of columns. It gets them only if it gains with a few."""
    if 4 * best.design.shape[1] > FEW_COLUMNS or largest_size(best.data) < 2 * FEW_COLUMNS:
        return Posterior(model, best.data)
    trial = Posterior(model, best.data, size=FEW_COLUMNS)
    is_cut = trial.design.shape[1] > FEW_COLUMNS / 2 and trial.objective > best.objective
    return Posterior(model, best.data) if is_cut else trial


class _Variances(NamedTuple):
    """Some independent weights or errors, and the likelihood of a change in each one's variance.

    If one is multiplied by e, and d = 1 + `resolution` (e - 1), the log likelihood gains
    (`squares` (e - 1) / d - `counts` log d) / 2 (Tipping and Faul, 2003). The sum of these gains is
    exact if the columns are orthogonal, as they nearly are when there are many rows for each.
    """

    logs: Floats
    slopes: Floats
    logs_at: LogsAt
    squares: Floats  # of the posterior means, over their prior variances
    resolution: Floats | float
    counts: Floats | float = 1.0
    costs: Floats | float = 0.0  # of each log variance, to first order


def _refined(posterior: Posterior, step: Floats, damping: float) -> Floats:
    """Newton's `step`, with each part's share of it moved to the peak of its `_Variances`."""
    model, found = posterior.model, posterior.found
    squares, resolution = posterior.squares, posterior.resolution
    parts = []
    for columns, own, span in zip(posterior.columns, model.spans, posterior.spans, strict=False):
        if columns.logs_at:
            given = columns.log_variances, columns.slopes, columns.logs_at, squares[span]
            parts.append((own, _Variances(*given, resolution[span], 1.0, posterior.swelling[span])))
    if logs_at := model.noise.logs_at(posterior.data):  # as in MacKay's update
        errors, counts = found.residuals * found.multipliers, posterior.one_minus_leverage
        own = slice(model.spans[-2].start, model.spans[-2].start + len(posterior.data.batches))
        rows = _Variances(*logs_at(model.parameters[own]), logs_at, errors, 1.0, counts)
        parts.append((own, rows))
    # Only Newton's step allows for columns that overlap, as they do when there are few rows.
    trust = resolution.sum() / len(posterior.data) + damping
    means, deviations = model.hyperprior
    step = step.copy()
    for own, part in parts:
        step[own] = _peak(
            part, model.parameters[own], step[own], trust, means[own], deviations[own]
        )
    return step


def _peak(
    part: _Variances, start: Floats, step: Floats, trust: float, means: Floats, deviations: Floats
) -> Floats:
    """The best step from `start`, by Gauss and Newton's method, under the hyperprior.

    A penalty of weight `trust` holds each log d near where Newton's `step` meant it to be.
    """
    logs, slopes, logs_at, squares, resolution, counts, costs = part
    logs, left = logs.clip(*LOG_RANGE), 1 - resolution
    resolved = resolution * np.exp((logs + step @ slopes).clip(*LOG_RANGE) - logs)
    aims = np.log(left + resolved)
    largest = np.maximum(resolution, resolved / (left + resolved)) + EPS
    stiffness = trust * (1 + STIFFNESS * np.sum(counts * resolution))
    precisions = (1 + stiffness) / deviations**2
    anchor = (means - start + stiffness * step) / (1 + stiffness)
    best, move, highest = 0 * step, step, -math.inf
    for _ in range(MOST_REFINEMENTS):
        tried = best + move
        changes, slopes = logs_at(start + tried)
        changes = changes.clip(*LOG_RANGE) - logs
        factors = np.exp(changes)
        resolved = resolution * factors
        d = left + resolved
        resolved, sizes, log_d = resolved / d, squares / d, np.log(d)
        weights, misses = trust * counts / np.maximum(largest, resolved), log_d - aims
        gains = (
            sizes * (factors - 1) - counts * log_d - weights * misses**2 / 2 - 2 * costs * changes
        )
        pulls = precisions * (anchor - tried)
        if not (value := gains.sum() - pulls @ (anchor - tried)) > highest:
            move = move / 3
            continue
        best, highest = tried, value
        sizes, expected = sizes * factors / d, counts * resolved
        gradient = slopes @ ((sizes - expected - weights * misses * resolved) / 2 - costs) + pulls
        curvatures = resolved * (np.maximum(sizes, expected) + weights * resolved) / 2
        move = _solve((slopes * curvatures) @ slopes.T + np.diag(precisions), gradient)
        if gradient @ move < 4 * TOLERANCE:
            break
        move /= max(1, np.abs(move / deviations).max())
    return best


def _solve(matrix: Floats, vector: Floats) -> Floats:
    """By Cholesky's method, which does not mind that one row can be 1e20 times the rest."""
    matrix.flat[:: len(matrix) + 1] *= 1 + EPS**0.75
    _, solution, failed = dposv(matrix, vector)
    return vector / matrix.diagonal() if failed else solution
