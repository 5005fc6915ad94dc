"""Independent errors: the variance that was stated, plus a jitter that is learned."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from mintorus.gp.data import FEW_ROWS, Data
from mintorus.gp.model import LEVEL_DEVIATION, Model, Noise, Proposal
from mintorus.gp.posterior import TOO_FEW, Posterior
from mintorus.gp.waves import Stationary
from mintorus.runtime.arrays import Floats, robust_deviation

FIRST_JITTER = 0.03  # of the data's variance
# Under another model of the noise, the leave-one-out errors may grow by this factor, and their
# mean may be so many standard errors.
LEEWAY, BIAS = 1.1, 1.5
UNPREDICTED = 0.4  # a leave-one-out error, in deviations of y
STUDENT_FREEDOM = 3.0  # with this many, up to a quarter of the rows may be wild


@dataclass(frozen=True, eq=False)
class WhiteNoise(Noise):
    """The `parameters` are the log jitter of each pool of rows.

    `inflation` multiplies the variance of every sample, or of each, as Student's t has it.
    """

    kind: ClassVar[str] = "white"
    inflation: Floats = field(default_factory=lambda: np.ones(1))

    @classmethod
    def first(cls, data: Data) -> WhiteNoise:
        return cls(np.full(len(data.batches), np.log(FIRST_JITTER)))

    def hyperprior(self) -> tuple[Floats, Floats]:
        ones = np.ones(len(self.parameters))
        return -1.5 * LEVEL_DEVIATION * ones, LEVEL_DEVIATION * ones

    def scaled(self, factor: float) -> Self:
        return replace(self, parameters=self.parameters + np.log(factor))

    def variances(self, data: Data) -> Floats:
        variances = self._uninflated(data, self.parameters)[0]
        variances[: len(data.sampled)] *= self.inflation
        return variances

    @staticmethod
    def _uninflated(data: Data, parameters: Floats) -> tuple[Floats, Floats]:
        """The variances, and each jitter's part of them."""
        jitter = data.shares * np.exp(parameters)[data.pools]
        return data.stated + jitter, jitter * (data.pools == np.arange(len(parameters))[:, None])

    def score(self, posterior: Posterior) -> tuple[Floats, Floats, Floats]:
        variances, jitters = self._uninflated(posterior.data, self.parameters)
        found, slopes = posterior.found, jitters / variances  # of each log variance
        expected = posterior.one_minus_leverage
        gradient = slopes @ (found.residuals * found.multipliers - expected) / 2
        return gradient, slopes * found.residuals, slopes @ expected

    def of_new_sample(self, data: Data) -> float:
        return float(np.median(data.sampled.stated) + np.exp(self.parameters[0]))

    def reweighted(self, errors: Floats) -> WhiteNoise:
        """With the inflation that Student's t gives to samples with these standardised errors."""
        ratios = (errors - np.median(errors)) ** 2 / typical_square(errors)
        return replace(self, inflation=student_inflation(ratios))


def student_inflation(squares: Floats, freedom: Floats | float = STUDENT_FREEDOM) -> Floats:
    """The factor on the variance of rows with these squared standardised errors: EM's E-step."""
    return (freedom + squares) / (freedom + 1)


def propose_noise(posterior: Posterior) -> Iterator[Proposal]:
    """With noise, if the fit interpolates; and without, if the noise might be detail of f.

    The likelihood can have a peak for each, and is flat where the noise is too small to matter.
    """
    model, freedom = posterior.model, posterior.one_minus_leverage.sum()
    jitter, rows = np.exp(model.noise.parameters[0]), len(posterior.data)
    if model.noise.kind == "correlated":
        return
    if freedom < 1:  # raise it until it would take up a good part of each row
        factor = 0.3 * rows / np.sum(posterior.one_minus_leverage / posterior.solver.noise) / jitter
    elif (
        rows < FEW_ROWS / 2
        and freedom < 0.8 * rows
        and jitter > np.median(posterior.data.sampled.stated)
    ):
        factor = np.exp(-LEVEL_DEVIATION / 2)
    else:
        return
    yield Proposal(1.0, "noise", replace(model, noise=model.noise.scaled(factor)))


def all_noise(first: Model) -> Model:
    """A smooth curve in much noise, from the `first` model's rough one with a little."""
    terms = (
        replace(t, parameters=t.envelope.means).scaled(1 / 3) if isinstance(t, Stationary) else t
        for t in first.terms
    )
    return Model(tuple(terms), first.noise.scaled(2 / 3 / FIRST_JITTER), first.centre)


def propose_all_noise(posterior: Posterior, first: Model) -> Iterator[Proposal]:
    """A fresh start, if the fit follows every row and yet cannot predict one that is left out."""
    if len(posterior.data) > TOO_FEW and not posterior.is_pinned and posterior.error > UNPREDICTED:
        yield Proposal(1.0, "all noise", all_noise(first), competes=True)


def propose_noisy_observations(posterior: Posterior, first: Model) -> Iterator[Proposal]:
    """A fresh start, on which rows that the fit interpolates, such as derivatives, are all noise.

    An envelope that has grown rough to follow them gains little from their noise alone.
    """
    batches = posterior.data.batches
    pools = np.repeat([batch.pool for batch in batches], list(map(len, batches)))
    for pool in np.unique(pools[pools > 0]).tolist():
        if posterior.one_minus_leverage[pools == pool].sum() < 1:
            parameters = first.noise.parameters + np.log(FIRST_JITTER)
            parameters[pool] = 0.0
            fresh = replace(first, noise=replace(first.noise, parameters=parameters))
            yield Proposal(1.0, ("noisy", pool), fresh)


def keeps_the_mean(trial: Posterior, plain: Posterior) -> bool:
    """Whether a `trial` estimates the mean of y, as `plain` noise does whatever the errors' law.

    Weights that are learned from skewed errors, or a warp of tied values, may not.
    """
    new, old = trial.left_out(), plain.left_out()
    return bool(abs(new.sum()) / BIAS < np.linalg.norm(new) < LEEWAY * np.linalg.norm(old))


def typical_square(values: Floats) -> float:
    """A variance that a quarter of the `values` cannot spoil."""
    return robust_deviation(values - np.median(values), 0.75) ** 2 or 1.0
