"""The noise of many trials at once, each of which has its own outliers."""

import math
from typing import NamedTuple

import numpy as np

from mintorus.gp.record.noise import Filter
from mintorus.linalg.batch import TINY
from mintorus.runtime.arrays import Floats

WILD = 2.0  # deviations, past which a row's variance grows with its squared residual
# Real cycles come a little early or late, which is noise in proportion to the curve's slope. These
# are the variances tried for it, in units of the other noise, and minus the log prior odds of each.
TIMING_SHARES, TIMING_COSTS = np.array([[0.0, 0.5, 2.0, 8.0], [0.0, 1.5, 1.5, 1.5]])
FORGOTTEN = 36.0  # memories, after which the rest is rounding, and subnormal products are slow
SCALE_PRIOR = 0.05  # the density of the noise's log variance, spread over 20 e-folds


class Process(NamedTuple):
    """Red noise: a Matern-1/2 process, whose correlation falls by e in the time `memory`."""

    variance: float
    memory: float


class Noise:
    """Independent errors, with a row of `variances` for each trial, plus any `red` noise.

    No trial's first row remembers anything, so to the default fit's filter they are one record.
    """

    def __init__(self, times: Floats, variances: Floats, red: Process | None) -> None:
        self.deviations, self._filter = np.sqrt(variances), None
        if red is not None:
            gaps = np.diff(times, prepend=-np.inf) / red.memory
            gaps = np.resize(np.where(gaps < FORGOTTEN, gaps, np.inf), variances.size)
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
        # The rows are in order already, so each block is a slice.
        blocks = self._filter.blocks(
            lambda index: columns.T[index[0] : index[-1] + 1], len(columns)
        )
        return np.hstack([block.T for _, block in blocks]).reshape(standard.shape) * self._scales

    def white_part(self, innovations: Floats) -> Floats:
        """The share of the residuals that is not red noise, divided by the `deviations`."""
        if self._filter is None:
            return innovations
        multipliers = self._filter.adjoint((innovations * self._scales).ravel())
        return multipliers.reshape(innovations.shape) * self.deviations


def log_evidence(objective: Floats, log_determinant: Floats, freedom: int) -> Floats:
    """The log marginal likelihood, integrated over a factor on the prior and the noise alike."""
    constant = math.lgamma(freedom / 2) + math.log(SCALE_PRIOR)
    return constant - (log_determinant + freedom * np.log(math.pi * objective)) / 2


def outlier_weights(squares: Floats) -> Floats:
    """The weights for squared standardised residuals, in a normal law with Student's tails."""
    return WILD**2 / np.maximum(squares, WILD**2)


def outlier_cost(weights: Floats) -> Floats:
    """Minus the log prior of each trial's weights, under which `outlier_weights` are likeliest."""
    return (1 - WILD**2) / 2 * np.log(weights).sum(axis=-1)


def reweighted(squares: Floats, steepness: Floats) -> tuple[Floats, Floats]:
    """Each trial's likeliest weights for outliers and timing noise, and minus their log prior.

    `squares` are the squared residuals, and `steepness` the curve's squared slopes, each over the
    row's variance before any weight.
    """
    steepness = steepness / (steepness.mean(axis=1, keepdims=True) + TINY)
    factors = 1 + TIMING_SHARES[:, None, None] * steepness
    scales = (np.minimum(squares, WILD**2 * (1 + steepness)) / factors).mean(axis=-1) + TINY
    costs = (squares.shape[1] * np.log(scales) + np.log(factors).sum(axis=-1)) / 2
    best = np.argmin(costs + TIMING_COSTS[:, None], axis=0), np.arange(len(squares))
    factors = factors[best] * (scales[best] / scales[0])[:, None]
    weights = outlier_weights(squares / factors)
    return weights / factors, outlier_cost(weights) + TIMING_COSTS[best[0]]
