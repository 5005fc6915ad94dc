"""The one optimiser: Newton's method on the average information, with Levenberg's damping."""

import math

import numpy as np

from mintorus.gp.posterior import LOG_RANGE, Posterior
from mintorus.runtime.arrays import Floats

FIRST_DAMPING, DAMPING_FACTOR = 0.2, 4.0
TOLERANCE, TOLERANCE_PER_ROW = 0.08, 5e-4  # in log likelihood
MOST_STEPS = 40
CORRECTIONS = 3
HOPE = 2.5  # the gain to come is taken to be under this many times what Newton's model predicts


def maximise(
    start: Posterior, work: float = math.inf, to_beat: float | None = None
) -> tuple[Posterior, float]:
    """The posterior at the parameters that maximise its objective, and what is left of `work`.

    It stops when that many operations are spent, and if there is an evidence `to_beat`, once that
    is out of reach, or is beaten and little more is to be had.
    """
    best, damping, stretch = start, FIRST_DAMPING, 1.0
    tolerance = TOLERANCE + TOLERANCE_PER_ROW * min(len(start.data), 1000)
    work -= start.work
    for _ in range(MOST_STEPS):
        if work < best.work:
            break
        gradient, information, metric = best.derivatives
        step = _solve(information + damping * metric, gradient)
        promise = gradient @ step - step @ information @ step / 2
        lead = -1.0 if to_beat is None else best.evidence - to_beat
        if promise < max(tolerance, min(lead / HOPE**2, HOPE)) or lead + HOPE * (promise + 1) < 0:
            break
        length = min(stretch, 1 / np.abs(step / best.model.hyperprior[1]).max())
        trial = Posterior(best.model.moved(_geodesic(best, length * step)), best.data)
        work -= trial.work
        ratio = (trial.objective - best.objective) / promise / min(1, length * (2 - min(length, 1)))
        if ratio > 0:
            best = trial
        if ratio > 0.5:
            damping /= DAMPING_FACTOR
        elif not ratio > 0.2 and length <= 1:
            damping = max(damping * DAMPING_FACTOR, FIRST_DAMPING / length)
        # Far below a variance's best value, Newton's steps in its logarithm are all of length 1.
        stretch = 2 * stretch if ratio > 1.15 else 1.0
    return best, work


def _geodesic(posterior: Posterior, step: Floats) -> Floats:
    """`step`, corrected so that the log variances change as Newton's model assumed: linearly.

    An envelope's parameters trade off along curved valleys (Transtrum and Sethna, 2012).
    """
    model, step = posterior.model, step.copy()
    for term, columns, own, span in zip(
        model.terms, posterior.columns, model.spans, posterior.spans, strict=False
    ):
        if columns.logs_at is None:
            continue
        wanted = (columns.log_variances + step[own] @ columns.slopes).clip(*LOG_RANGE)
        # A column counts by how well it is resolved, at the larger of its two variances.
        resolved = posterior.resolution[span]
        rise = np.exp((wanted - columns.log_variances).clip(0, LOG_RANGE[1]))
        weights = resolved * rise / (1 - resolved + resolved * rise)
        anchor = model.hyperprior[1][own] ** -2.0
        weighted, tried, least = columns.slopes * weights, step[own].copy(), math.inf
        normal = weighted @ columns.slopes.T + np.diag(anchor)
        for _ in range(CORRECTIONS):
            misses = wanted - columns.logs_at(term.parameters + tried).clip(*LOG_RANGE)
            if (misfit := weights @ misses**2) > least:
                break
            step[own], least = tried, misfit
            if misfit < TOLERANCE:
                break
            tried = tried + np.linalg.solve(normal, weighted @ misses)
    return step


def _solve(matrix: Floats, vector: Floats) -> Floats:
    """After equilibration: the information on a mirror's angle can be 1e20 times the rest."""
    scales = matrix.diagonal() ** -0.5
    return scales * np.linalg.solve(matrix * np.outer(scales, scales), scales * vector)
