"""Noise whose size varies with place. Without it, a noisy arc passes for peaks and jumps."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar

import numpy as np

from mintorus.gp.data import Data
from mintorus.gp.model import Proposal
from mintorus.gp.noise import WhiteNoise, keeps_the_mean
from mintorus.gp.posterior import Posterior
from mintorus.gp.record.system import is_record
from mintorus.gp.tails import HEAVY_TAILED, doubt, excess_kurtosis
from mintorus.runtime.arrays import EPS, Floats, Ints
from mintorus.torus.frequencies import Space, ellipsoid

DEGREES = {1: 5.0, 2: 2.5, 3: 1.8}  # of the log variance, by the number of inputs
UNEVEN_COST = 3.0
MOST_ROWS = 3000
SCORINGS, CONVERGED = 12, 0.2  # the most steps of Fisher's method, and the size of the last


@dataclass(frozen=True, eq=False)
class UnevenNoise(WhiteNoise):
    """The `parameters` are the Fourier coefficients of the log jitter, in `q` inputs."""

    kind: ClassVar[str] = "uneven"
    q: int = 1

    @classmethod
    def matching(cls, posterior: Posterior) -> tuple[UnevenNoise, float]:
        """By a gamma regression of the squared residuals (Harvey, 1976); and its gain."""
        data, squares = posterior.data, posterior.found.residuals**2 / posterior.one_minus_leverage
        deviations = _modes(data.samples.q)[1]
        waves, precisions = _waves(data), np.r_[0, deviations**-2]
        information = waves @ waves.T / 2 + np.diag(precisions)
        parameters = np.r_[np.log(np.mean(squares) + EPS**2), 0 * deviations]
        for _ in range(SCORINGS):
            variances = data.stated + (jitter := np.exp(parameters @ waves))
            gradient = waves @ (jitter * (squares / variances - 1) / variances) / 2
            step = np.linalg.solve(information, gradient - precisions * parameters)
            parameters = parameters + step / max(1, np.abs(step).max())
            if np.abs(step).max() < CONVERGED:
                break
        old, new = posterior.solver.noise, data.stated + np.exp(parameters @ waves)
        gain = np.sum(np.log(old / new) + squares / old - squares / new)
        gain -= precisions @ parameters**2
        gain -= np.log(information.diagonal()[1:] * deviations**2).sum()
        return cls(parameters, q=data.samples.q), float(gain) / 2 - UNEVEN_COST

    @property
    def cost(self) -> float:
        return UNEVEN_COST

    def hyperprior(self) -> tuple[Floats, Floats]:
        (means, deviations), others = super().hyperprior(), _modes(self.q)[1]
        return np.r_[means[0], 0 * others], np.r_[deviations[0], others]

    @staticmethod
    def _uninflated(data: Data, parameters: Floats) -> tuple[Floats, Floats]:
        waves = _waves(data)
        jitter = np.exp(parameters @ waves)
        return data.stated + jitter, jitter * waves

    def score(self, posterior: Posterior) -> tuple[Floats, Floats, Floats]:
        gradient, directions, rows = super().score(posterior)
        return gradient, directions, np.r_[rows[0], np.full(len(rows) - 1, rows[0] / 2)]

    def of_new_sample(self, data: Data) -> float:
        """With the mean jitter. Intervals take its local size from the leave-one-out errors."""
        return float(np.median(data.stated) + np.exp(self.parameters @ _waves(data)).mean())


@cache
def _modes(q: int) -> tuple[Ints, Floats]:
    """Those of the log variance, and the prior deviations of their cosines and sines."""
    modes = Space(ellipsoid([DEGREES[q]] * q, ())).modes[-2::-1]
    return modes, np.tile(2 / q / np.linalg.norm(modes, axis=1), 2)


def _waves(data: Data) -> Floats:
    phases = _modes(data.samples.q)[0] @ data.points.angles.T
    return np.vstack([np.ones(len(data)), np.cos(phases), np.sin(phases)])


def propose_uneven_noise(posterior: Posterior) -> Iterator[Proposal]:
    """In place of the plain noise of a fit whose rows check each other."""
    if _may_vary(posterior):
        noise, gain = UnevenNoise.matching(posterior)
        model = replace(posterior.model, noise=noise)
        yield Proposal(gain, ("uneven", len(model.terms)), model, condition=_is_sound)


def _is_sound(trial: Posterior, best: Posterior) -> bool:
    """Weights that are learned from heavy tails hide the strays among them."""
    return excess_kurtosis(trial.scores) < HEAVY_TAILED and keeps_the_mean(trial, best)


def beats_uneven_noise(trial: Posterior, best: Posterior) -> bool:
    """Whether a `trial` would gain on the `best` model even if their noise were free to vary.

    Heavy tails make chance clusters of large errors, and so they call for a larger gain.
    """
    if not _may_vary(best):
        return True
    gain = trial.evidence - best.evidence - max(UnevenNoise.matching(best)[1], 0)
    if not _may_vary(trial):
        return gain > 0
    noise, more = UnevenNoise.matching(trial)
    scores = trial.scores * np.sqrt(trial.solver.noise / noise.variances(trial.data))
    return gain + max(more, 0) > doubt(scores)


def _may_vary(posterior: Posterior) -> bool:
    model, data = posterior.model, posterior.data
    plain = type(model.noise) is WhiteNoise and len(model.noise.inflation) == 1
    plain &= data.samples.q in DEGREES and not data.batches[1:] and not is_record(model)
    return plain and len(data.samples) <= MOST_ROWS and posterior.is_pinned
