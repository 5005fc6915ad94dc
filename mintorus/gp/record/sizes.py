"""How the size of a record's errors varies: storms come in winter, and scatter grows with sales."""

from __future__ import annotations

import numpy as np

from mintorus.gp.posterior import Posterior
from mintorus.gp.record.clock import SHORTEST_ARC
from mintorus.gp.record.system import drifts
from mintorus.runtime.arrays import EPS, Floats, Ints
from mintorus.torus.trend import TrendBasis

STRETCHES = 24
SMALLEST = 0.5  # of the usual size


class ErrorSizes:
    """A factor that is linear in the fitted value, times one for the phase in each period.

    Each is a regression of the `scores` at these `rows`. It is shrunk by James and Stein's rule,
    with stretches of the record as the independent units, so one storm makes no stormy season.
    """

    def __init__(self, posterior: Posterior, rows: Ints, scores: Floats) -> None:
        data, samples = posterior.data, posterior.data.samples
        self._fits: list[tuple[int, Floats, Floats]] = []
        self.at_rows: Floats = np.ones(len(rows))
        if not (drifts(posterior.model) and scores.any()):
            return
        index = data.sampled.index[rows]
        values = data.offset + data.scale * posterior.design.forward(posterior.weights)[rows]
        times = samples.x[index, TrendBasis.along(samples, 0).column]
        stretch = times.argsort().argsort() * STRETCHES // len(rows)
        seen = np.r_[True, samples.periods_spanned >= SHORTEST_ARC]
        for j, columns in enumerate(_regressors(samples.angles[index], values)):
            if seen[j]:
                ratios, means = scores / self.at_rows, columns.mean(axis=0)
                slopes = _shrunk_slopes(columns - means, ratios / ratios.mean() - 1, stretch)
                self._fits.append((j, means, slopes))
                self.at_rows = self(samples.angles[index], values).prod(axis=0)

    def __call__(self, angles: Floats, values: Floats) -> Floats:
        """The factor for the value, and that for each input, one to a row."""
        regressors = _regressors(angles, values)
        sizes = np.ones((len(regressors), len(values)))
        for j, means, slopes in self._fits:
            sizes[j] = np.maximum(1 + (regressors[j] - means) @ slopes, SMALLEST)
        return sizes


def _regressors(angles: Floats, values: Floats) -> list[Floats]:
    return [values[:, None], *(np.c_[np.cos(each), np.sin(each)] for each in angles.T)]


def _shrunk_slopes(columns: Floats, target: Floats, stretch: Ints) -> Floats:
    slopes = np.linalg.lstsq(columns, target, rcond=EPS**0.5)[0]
    fitted = columns @ slopes
    chance = np.sum(np.bincount(stretch, fitted * (target - fitted)) ** 2)
    explained = (fitted @ fitted) ** 2
    return slopes * max(1 - 2 * len(slopes) * chance / (explained or 1), 0)
