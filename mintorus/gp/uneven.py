"""Noise whose size varies along one input. Without it, a noisy arc passes for peaks and jumps."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from mintorus.gp.data import Data
from mintorus.gp.feature_search import MOST_ROWS
from mintorus.gp.features import Feature
from mintorus.gp.model import LogsAt, Proposal
from mintorus.gp.noise import WhiteNoise
from mintorus.gp.posterior import Posterior
from mintorus.gp.record.system import is_record
from mintorus.runtime.arrays import EPS, Floats

HARMONICS = np.arange(1, 5)  # of the log variance
DEVIATIONS = np.tile(2.0 / HARMONICS, 2)  # of their cosines and sines
UNEVEN_COST = 3.0
NOT_NORMAL = 20.0  # a chi-squared with two degrees of freedom
SCORINGS, CONVERGED = 12, 0.2  # the most steps of Fisher's method, and the size of the last


@dataclass(frozen=True, eq=False)
class UnevenNoise(WhiteNoise):
    """The `parameters` are the Fourier coefficients of the log jitter."""

    kind: ClassVar[str] = "uneven"

    @classmethod
    def matching(cls, posterior: Posterior) -> tuple[UnevenNoise, float]:
        """By a gamma regression of the squared residuals (Harvey, 1976); and its gain."""
        data, squares = posterior.data, posterior.found.residuals**2 / posterior.one_minus_leverage
        waves, precisions = _waves(data), np.r_[0, DEVIATIONS**-2]
        information = waves @ waves.T / 2 + np.diag(precisions)
        parameters = np.r_[np.log(np.mean(squares / data.shares) + EPS**2), 0 * DEVIATIONS]
        for _ in range(SCORINGS):
            variances, jitters = cls._uninflated(data, parameters)
            gradient = jitters @ ((squares / variances - 1) / variances) / 2
            step = np.linalg.solve(information, gradient - precisions * parameters)
            parameters = parameters + step / max(1, np.abs(step).max())
            if np.abs(step).max() < CONVERGED:
                break
        old, new = posterior.solver.noise, cls._uninflated(data, parameters)[0]
        gain = np.sum(np.log(old / new) + squares / old - squares / new)
        gain -= (
            precisions @ parameters**2 + np.log(information.diagonal()[1:] * DEVIATIONS**2).sum()
        )
        return cls(parameters), float(gain) / 2 - UNEVEN_COST

    @property
    def cost(self) -> float:
        return UNEVEN_COST

    def hyperprior(self) -> tuple[Floats, Floats]:
        means, deviations = super().hyperprior()
        return np.r_[means[0], 0 * DEVIATIONS], np.r_[deviations[0], DEVIATIONS]

    @staticmethod
    def _uninflated(data: Data, parameters: Floats) -> tuple[Floats, Floats]:
        waves = _waves(data)
        jitter = data.shares * np.exp(parameters @ waves)
        return data.stated + jitter, jitter * waves

    def logs_at(self, data: Data) -> LogsAt | None:
        return None

    def score(self, posterior: Posterior) -> tuple[Floats, Floats, Floats]:
        gradient, directions, rows = super().score(posterior)
        return gradient, directions, np.r_[rows[0], np.full(len(DEVIATIONS), rows[0] / 2)]

    def of_new_sample(self, data: Data) -> float:
        """With the mean jitter. Intervals take its local size from the leave-one-out errors."""
        return float(np.median(data.stated) + np.exp(self.parameters @ _waves(data)).mean())


def _waves(data: Data) -> Floats:
    phases = np.outer(HARMONICS, data.points.angles[:, 0])
    return np.vstack([np.ones(len(data)), np.cos(phases), np.sin(phases)])


def propose_uneven_noise(posterior: Posterior) -> Iterator[Proposal]:
    """Beside the terms of a noisy fit, and in place of its features. The two compete.

    With many rows, only a feature has so few of them that their noise can mislead it.
    """
    model, data = posterior.model, posterior.data
    others = tuple(term for term in model.terms if not isinstance(term, Feature))
    featured = len(others) < len(model.terms)
    plain = type(model.noise) is WhiteNoise and len(model.noise.inflation) == 1
    plain &= data.samples.q == 1 and not data.batches[1:] and not is_record(model)
    if not (plain and (featured or len(data.samples) <= MOST_ROWS) and posterior.is_pinned):
        return
    starts = [Posterior(replace(model, terms=others), data)] if featured else []
    for start in *starts, posterior:
        noise, gain = UnevenNoise.matching(start)
        gain += start.objective - posterior.objective
        key = "uneven", start is posterior, len(model.terms)
        yield Proposal(gain, key, replace(start.model, noise=noise), True, _leaves_normal_errors)


def _leaves_normal_errors(trial: Posterior, _: Posterior) -> bool:
    """By Jarque and Bera's test. Weights learned from strays hide them, and from skew bias f."""
    scores = (trial.scores - trial.scores.mean()) / trial.scores.std()
    skewness, kurtosis = np.mean(scores**3), np.mean(scores**4) - 3
    return bool(len(scores) * (skewness**2 / 6 + kurtosis**2 / 24) < NOT_NORMAL)
