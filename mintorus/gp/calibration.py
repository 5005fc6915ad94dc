"""Real noise is seldom Gaussian, or alike everywhere. The leave-one-out errors say how it differs.

This corrects the interval for a new observation. Those of the nearest rows set its local size, and
their quantile sets the level. Where they are large, the interval for f is widened too.
"""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtri, stdtrit

from mintorus.gp.posterior import Posterior
from mintorus.gp.record.forecasts import forecast_errors, optimism, unsteadiness
from mintorus.gp.record.noise import CorrelatedNoise
from mintorus.gp.record.sizes import ErrorSizes
from mintorus.gp.uneven import UnevenNoise
from mintorus.runtime.arrays import EPS, Floats, Ints

CALIBRATING_ROWS = 4000  # these place the 95% quantile to a third of a percent of coverage
NEIGHBOURS = (8, 16, 32, 64, 128)
STEADYING = 2.0  # the local size is the neighbours' mean score, with this many of the overall mean
WORTHWHILE = 3.0  # the log likelihood that a local size must gain over a constant one
GAUSSIAN_ROWS = 20  # the normal quantile counts as much as the quantile of this many rows
MEAN_SCORE = np.sqrt(2 / np.pi)  # of a normal error
TAIL_FREEDOM = 12  # of the Student's t that continues the scores past the largest
CHUNK_ENTRIES = 2**21


def on_circles(angles: Floats, radii: Floats | float = 1.0) -> Floats:
    """Two coordinates for each input, in which points that are near on the torus are near."""
    return (radii * np.exp(1j * angles)).copy(order="C").view(float)


class Calibration:
    """The factor by which errors exceed what the `posterior` expects, by place and by level."""

    def __init__(self, posterior: Posterior) -> None:
        data = posterior.data
        rows = data.sampled.some(CALIBRATING_ROWS)
        correlated = isinstance(posterior.model.noise, CorrelatedNoise)
        fresh = posterior.model.noise.of_new_sample(data)
        if correlated:
            self._scores = np.abs(forecast_errors(posterior)[rows]) / np.sqrt(fresh)
            self._scores *= np.sqrt(1 + optimism(posterior) / 2 / fresh)
        else:
            left, noise = posterior.one_minus_leverage[rows], posterior.solver.noise[rows]
            variances = noise * (1 / left - 1) + fresh
            self._scores = np.abs(posterior.found.residuals[rows]) / left / np.sqrt(variances)
        self.sizes = ErrorSizes(posterior, rows, self._scores)
        self._scores /= self.sizes.at_rows
        if correlated:
            self._scores *= unsteadiness(posterior, rows, self._scores)
        self._mean = max(self._scores.mean(), EPS)
        # Distance along an input counts in proportion to the frequencies that were resolved there.
        squares = np.full(data.samples.q, EPS)
        for columns, span in zip(posterior.columns, posterior.spans, strict=True):
            if columns.space:
                sizes = np.abs(columns.combine(posterior.resolution[span]))
                squares += sizes @ columns.space.frequencies**2
        self._bandwidths = np.sqrt(squares)
        self._tree = KDTree(self._embedded(data.points.angles[rows]))
        # Correlated errors are alike in size nearby, and that says nothing of the next period.
        self._count, sizes = self._best_neighbourhood(() if correlated else NEIGHBOURS)
        self._unmodelled = self._count and not isinstance(posterior.model.noise, UnevenNoise)
        self._ranked = np.sort(self._scores / sizes)

    def __call__(self, angles: Floats, level: float) -> Floats:
        count, normal = len(self._ranked), ndtri((1 + level) / 2)
        # A new score is below the k-th of n with chance k / (n + 1).
        chances = np.append(np.arange(count + 1) / (count + 1), level)
        *known, wanted = stdtrit(min(count, TAIL_FREEDOM), (1 + chances) / 2)
        quantile = np.interp(wanted, known, [0, *self._ranked]) * max(1, wanted / known[-1])
        ratios = quantile * self._local(angles) / normal
        return ratios ** (count / (count + GAUSSIAN_ROWS))

    def excess(self, angles: Floats) -> Floats | float:
        """By how much the errors near each place pass the model's, if they vary with place."""
        return np.maximum(self._local(angles) / MEAN_SCORE, 1) if self._unmodelled else 1.0

    def _best_neighbourhood(self, counts: tuple[int, ...]) -> tuple[int, Floats]:
        """The number of neighbours that predicts each score best, and those predictions."""
        best = 0, np.full(len(self._scores), self._mean)
        highest = self._likelihood(best[1]) + WORTHWHILE
        for count in (count for count in counts if 3 * count <= len(self._scores)):
            near = self._tree.query(self._tree.data, count + 1)[1]
            own = near == np.arange(len(near))[:, None]
            own[~own.any(axis=1), -1] = True  # rows at one point come in any order
            sizes = self._size(near[~own].reshape(-1, count))
            if (likelihood := self._likelihood(sizes)) > highest:
                highest, best = likelihood, (count, sizes)
        return best

    def _local(self, angles: Floats) -> Floats:
        if not self._count:
            return np.full(len(angles), self._mean)
        parts = np.array_split(angles, 1 + len(angles) * self._count // CHUNK_ENTRIES)
        nearest = (self._tree.query(self._embedded(part), self._count)[1] for part in parts)
        return np.concatenate([self._size(near) for near in nearest])

    def _embedded(self, angles: Floats) -> Floats:
        return on_circles(angles, self._bandwidths)

    def _size(self, near: Ints) -> Floats:
        total = self._scores[near].sum(axis=1) + STEADYING * self._mean
        return total / (near.shape[1] + STEADYING)

    def _likelihood(self, sizes: Floats) -> float:
        """Of the scores, were they exponential with these means."""
        return float(-(self._scores / sizes + np.log(sizes)).sum())
