"""The error of a fit: a mixture over the models and parameters that the data allow.

Everything here is an estimate, and none of it a guarantee.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri

from mintorus.gp import discrepancy
from mintorus.gp.aliases import aliases
from mintorus.gp.calibration import Calibration
from mintorus.gp.data import Data
from mintorus.gp.design import embedding
from mintorus.gp.members import Measure, Member, member_of
from mintorus.gp.model import Columns, Context, Model, Term
from mintorus.gp.outliers import lone_peaks
from mintorus.gp.posterior import Posterior
from mintorus.runtime.arrays import EPS, Floats
from mintorus.runtime.threads import blas_threads
from mintorus.torus.beside import Sites
from mintorus.torus.frequencies import Space

MOST_DRAWS = 4  # of the best model's parameters
DRAWING_WORK = 1e10  # floating-point operations; with more data than that allows, they are known
LEAST_SHARE = 2e-3  # of the mixture
BISECTIONS = 8  # and then one linear interpolation


class Errors(NamedTuple):
    """Errors, Gaussian with these `means` and `variances`, (members, count), by `shares`."""

    shares: Floats
    means: Floats
    variances: Floats

    @property
    def rms(self) -> Floats:
        return np.sqrt(self.shares @ (self.means**2 + self.variances))

    def half_width(self, level: float) -> Floats:
        """The size that each error stays under with chance `level`."""
        deviations = np.sqrt(self.variances) + np.finfo(float).tiny ** 0.5
        each = np.abs(self.means) + ndtri((1 + level) / 2) * deviations
        low, high = np.log(each.min(axis=0) / 2), np.log(each.max(axis=0))
        below, above = np.zeros_like(low), np.ones_like(low)  # the chances, or bounds on them
        for _ in range(BISECTIONS):
            size = np.exp(middle := (low + high) / 2)
            upper, lower = (size - self.means) / deviations, (-size - self.means) / deviations
            enough = (chance := self.shares @ (ndtr(upper) - ndtr(lower))) > level
            low, high = np.where(enough, low, middle), np.where(enough, middle, high)
            below, above = np.where(enough, below, chance), np.where(enough, chance, above)
        # An end of the first bracket that never moved is the answer, as for a single Gaussian.
        share = np.where(above < 1, (level - below) / (above - below), 1)
        return np.exp(low + share * (high - low))


class Predictive:
    """The `best` model, with its parameters in doubt, and `rivals` with their log odds."""

    def __init__(
        self,
        data: Data,
        best: Model,
        rivals: Sequence[tuple[float, Model]],
        ignored: tuple[int, ...] = (),
    ) -> None:
        self.data, self._best, self._rivals, self._ignored = data, best, rivals, ignored

    @cached_property
    def best(self) -> Member:
        with blas_threads(len(self.data)):
            return member_of(Posterior(self._best, self.data))

    @cached_property
    def mixture(self) -> tuple[Floats, list[Member]]:
        """The share of each member, and the members."""
        with blas_threads():
            logs, posteriors = _parameter_draws(self.best.posterior)
            logs = np.r_[logs - logsumexp(logs), [odds for odds, _ in self._rivals]]
            posteriors += [_linearised(Posterior(m, self.data))[0] for _, m in self._rivals]
            shares, members = np.exp(logs - logsumexp(logs)), list(map(member_of, posteriors))
            best = self.best.posterior
            if (hidden := discrepancy.unseen_feature_chance(best)) > LEAST_SHARE:
                shares = np.r_[hidden, (1 - hidden) * shares]
                members.insert(0, member_of(discrepancy.without_features(best)))
            rough = discrepancy.chance(posteriors[0])
            if rough > LEAST_SHARE and (rougher := discrepancy.rougher(posteriors[0])):
                shares, members = np.r_[(1 - rough) * shares, rough], [*members, member_of(rougher)]
            for chance, unseen in lone_peaks(best, self._ignored), aliases(best):
                if unseen:
                    shares = np.r_[chance, (1 - chance) * shares]
                    members.insert(0, members[-1].plus(unseen))
        (kept,) = np.nonzero(shares > LEAST_SHARE)
        return shares[kept] / shares[kept].sum(), [members[i] for i in kept]

    def errors(self, measure: Measure, values: Floats, sites: Sites | None = None) -> Errors:
        """The errors of `values`, as estimates of the functionals that `measure` makes."""
        shares, members = self.mixture
        with blas_threads():
            means, variances = zip(*(m.moments(measure, sites) for m in members), strict=True)
        return Errors(shares, np.array(means) - values, np.array(variances))

    def with_noise(self, errors: Errors, angles: Floats, values: Floats, level: float) -> Errors:
        """The errors of predictions of new samples, with the noise calibrated for `level`.

        A factor below 1 says nothing of the function between the samples, and narrows no more.
        Nor does a stormy season, though errors that grow with the level do.
        """
        noise = np.array([member.noise_at(values) for member in self.mixture[1]])
        factors, sizes = self.calibration(angles, level), self.calibration.sizes(angles, values)
        variances = errors.variances * np.maximum(factors * sizes[0], 1) ** 2
        variances += noise * (factors * sizes.prod(axis=0)) ** 2
        return errors._replace(variances=variances)

    @cached_property
    def calibration(self) -> Calibration:
        return Calibration(self.best.posterior)

    def covariance_root(self, angles: Floats) -> Floats:
        """M such that M M' is about the covariance of the periodic part at `angles`.

        It is that of the roughest member, plus the spread of the members' means.
        """
        shares, members = self.mixture
        means = np.array([member.mean_at(angles) for member in members])
        return np.c_[
            np.sqrt(shares[-1]) * members[-1].covariance_root(angles),
            (means - shares @ means).T * np.sqrt(shares),
        ]

    def draws(self, count: int, rng: np.random.Generator) -> tuple[Space, Floats]:
        """A space, and the coefficients of `count` polynomials in it, one to a row."""
        shares, members = self.mixture
        chosen = rng.choice(len(members), count, p=shares)
        parts = {i: members[i].draws(np.sum(chosen == i), rng) for i in np.unique(chosen)}
        space = Space(np.vstack([own.modes for own, _ in parts.values()]), members[0].space.even)
        draws = np.zeros((count, space.size))
        for i, (own, coefficients) in parts.items():
            draws[chosen == i] = coefficients @ embedding(own, space).T
        return space, draws


@dataclass(frozen=True, eq=False)
class _Tangent(Term):
    """The change in a fit when its mirrors and features move, to first order."""

    given: Columns

    def hyperprior(self) -> tuple[Floats, Floats]:
        return self.parameters, self.parameters

    def columns(self, context: Context) -> Columns:
        return self.given


def _linearised(posterior: Posterior) -> tuple[Posterior, list[int]]:
    """With a weight in place of each parameter that moves polynomials; and those parameters."""
    tangents = [(space, changes) for space, changes in posterior.tangents if space]
    if not tangents:
        return posterior, []
    moving = sorted({i for _, changes in tangents for i in changes})
    whole = Space(np.vstack([space.modes for space, _ in tangents]), tangents[0][0].even)
    basis = np.zeros((whole.size, len(moving)))
    for space, changes in tangents:
        basis[:, np.searchsorted(moving, list(changes))] += embedding(space, whole) @ np.transpose(
            list(changes.values())
        )
    logs = 2 * np.log(posterior.model.hyperprior[1][moving])
    tangent = _Tangent(np.zeros(0), Columns(whole, basis, logs, np.zeros((0, len(moving)))))
    return Posterior(posterior.model.plus(tangent), posterior.data), moving


def _parameter_draws(peak: Posterior) -> tuple[Floats, list[Posterior]]:
    """Antithetic draws from Laplace's approximation, with truncated log importance weights."""
    best, moving = _linearised(peak)
    pairs, count = min(int(DRAWING_WORK / best.work), MOST_DRAWS) // 2, best.model.spans[-1].start
    drawn = np.setdiff1d(np.arange(count), moving)
    logs, posteriors = [0.0], [best]
    if not pairs:
        return np.array(logs), posteriors
    information = best.derivatives.information[np.ix_(drawn, drawn)]
    scales = information.diagonal()[:, None] ** -0.5
    values, vectors = np.linalg.eigh(scales * information * scales.T)
    root = np.zeros((len(best.model.parameters), len(drawn)))
    root[drawn] = (scales * vectors / np.sqrt(values.clip(EPS))) @ vectors.T
    normal = np.random.default_rng(0).normal(size=(pairs, len(drawn)))
    for z in np.r_[normal, -normal]:
        for shrunk in z, z / 2, z / 4:  # where the likelihood falls off a cliff, come back
            trial = Posterior(best.model.moved(root @ shrunk), best.data)
            if (log := trial.objective - best.objective + shrunk @ shrunk / 2) > -len(z) / 2 - 2:
                break
        logs.append(min(log, 0.0))
        posteriors.append(trial)
    return np.array(logs), posteriors
