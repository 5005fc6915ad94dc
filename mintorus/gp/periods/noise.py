"""The noise of many trials at once, each of which has its own outliers."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from mintorus.gp.noise import STUDENT_FREEDOM, student_inflation
from mintorus.gp.record.noise import Filter
from mintorus.linalg.regularized import log_marginal
from mintorus.runtime.arrays import TAU, Floats

# Each trial takes the likeliest of these laws: Student's t with heavy or nearly normal tails, for a
# steady cycle or an unsteady one. That comes early or late, and large or small, which is noise in
# proportion to the curve's slope and height. Its variance is in units of the other noise's.
TAILS = np.array([STUDENT_FREEDOM, 30.0])
UNSTEADY, UNSTEADY_COSTS = np.array([[0.0, 2.0], [0.0, 1.5]])
# Less the normal law's, minus the log density of t is (freedom + 1) / 2 (1 - log weight) plus this.
NORMALISERS = betaln(TAILS / 2, 0.5) + np.log(TAILS / TAU) / 2
NORMALISERS += (TAILS + 1) / 2 * (np.log1p(1 / TAILS) - 1)
FORGOTTEN = 36.0  # memories, after which the rest is rounding, and subnormal products are slow
SCALE_PRIOR = 0.05  # the density of the noise's log variance, spread over 20 e-folds


class Process(NamedTuple):
    """Red noise: a Matern-1/2 process, whose correlation falls by e in the time `memory`."""

    variance: float
    memory: float


class TrialNoise:
    """Independent errors, with a row of `variances` for each trial, plus any `red` noise.

    No trial's first row remembers anything, so to the default fit's filter they are one record.
    """

    def __init__(self, times: Floats, variances: Floats, red: Process | None) -> None:
        self.deviations, self._filter = np.sqrt(variances), None
        if red is not None:
            gaps: Floats = np.full(variances.shape, np.inf)
            gaps[..., 1:] = (times[1:] - times[:-1]) / red.memory
            gaps = np.where(gaps < FORGOTTEN, gaps, np.inf).ravel()
            self._filter = Filter(
                np.arange(len(gaps)), gaps, np.array(red.variance), variances.ravel()
            )
            variances = self._filter.variances.reshape(variances.shape)
            self._scales = variances**-0.5
        self.log_determinant = np.log(variances).sum(axis=-1)

    def whiten(self, standard: Floats) -> Floats:
        """The innovations of columns that have been divided by the `deviations`."""
        if self._filter is None:
            return standard
        columns = (standard * self.deviations).reshape(-1, self.deviations.size)
        whitened = np.empty_like(columns)
        # The rows are in order already, so each block is a slice.
        blocks = self._filter.blocks(
            lambda index: columns.T[index[0] : index[-1] + 1], len(columns)
        )
        for index, block in blocks:
            part = slice(index[0], index[-1] + 1)
            np.multiply(block.T, self._scales.ravel()[part], out=whitened[:, part])
        return whitened.reshape(standard.shape)

    def white_part(self, innovations: Floats) -> Floats:
        """The share of the residuals that is not red noise, divided by the `deviations`."""
        if self._filter is None:
            return innovations
        multipliers = self._filter.adjoint((innovations * self._scales).ravel())
        return multipliers.reshape(innovations.shape) * self.deviations


def log_evidence(objective: Floats, log_determinant: Floats, freedom: int) -> Floats:
    """The log marginal likelihood, integrated over a factor on the prior and the noise alike.

    That is its peak, times a gamma integral.
    """
    half = freedom / 2
    width = math.lgamma(half) + half * (1 - math.log(half)) + math.log(SCALE_PRIOR)
    scaled = log_determinant + freedom * np.log(objective / freedom)
    return log_marginal(freedom, scaled, freedom) + width


def reweighted(scores: Floats, weights: Floats, swings: Floats) -> tuple[Floats, Floats, Floats]:
    """One step of EM for each trial: new weights, minus their log prior, and their law's `TAILS`.

    `scores` are the residuals in deviations under the old `weights`, and `swings` the variances
    that an unsteady cycle would add, which average 2.
    """
    count, squares = scores.shape[1], scores**2
    # The residuals lack what the fit has absorbed, which is its posterior variance.
    absorbed = np.maximum(count - squares.sum(axis=1), 0) / weights.sum(axis=1)
    squares = squares / weights + absorbed[:, None]
    factors = 1 + UNSTEADY[:, None, None] * swings
    ratios, new = squares / factors, weights * factors
    # The axes run over the tails, the steadiness, the trials and the rows.
    tails = TAILS[:, None, None]
    for _ in range(2):  # the scale, by the iteration of Kent, Tyler and Vardi
        scales = np.vecdot(new, ratios) / new.sum(axis=-1)
        new = student_inflation(ratios * (1 / scales)[..., None], tails[..., None])
        np.reciprocal(new, out=new)
    logs = np.log(new).sum(axis=-1)
    fixed = count * NORMALISERS[:, None] + UNSTEADY_COSTS
    spreads = count * np.log(scales) + np.log(factors).sum(axis=-1)
    costs = fixed[..., None] + ((tails + 1) * (count - logs) + spreads) / 2
    law, kind = np.divmod(costs.reshape(-1, len(scores)).argmin(axis=0), len(UNSTEADY))
    best = law, kind, np.arange(len(scores))
    new = new[best]
    cost = fixed[law, kind] + TAILS[law] / 2 * (new.sum(axis=1) - logs[best])
    return new / (factors[best[1:]] * scales[best][:, None]), cost, TAILS[law]
