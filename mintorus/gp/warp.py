"""A monotone map of the values, under which the function may be far simpler than it looks.

A pattern in decibels is the logarithm of a short series, a density is the exponential of a gentle
surface, a cone is a square root, and noise that grows with f is even in its logarithm. So the terms
may model g(y) in place of y (Snelson, Rasmussen and Ghahramani, 2004). With y scaled to run from 0
to 1, and E_a(v) = (exp(a v) - 1) / (exp(a) - 1),

    g = E_s o E_t^-1.

This is Box and Cox's shifted power s / t, from either end. It is a logarithm at s = 0, an
exponential at t = 0 and the identity at s = t, and exchanging s and t inverts it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
from scipy.special import exprel

from mintorus.gp.data import LEAST_NOISE, Data
from mintorus.gp.model import Proposal
from mintorus.gp.noise import WhiteNoise, keeps_the_mean
from mintorus.gp.posterior import Posterior
from mintorus.gp.record.system import is_record
from mintorus.gp.uneven import beats_uneven_noise
from mintorus.runtime.arrays import EPS, Floats

WARP_COST = 4.0
SHAPE_DEVIATION = 5.0  # of s and t; 40 decibels are s = 9
# Past the values that were seen, the inverse stops once it is this many times as steep, and the
# error of g would span this share of their range.
STEEPEST, BLURRED = 3.0, 0.1
STEP = 1e-5  # of a central difference
# The (s, t) that are screened: exponentials, logarithms and squares, of each strength and sign.
SHAPES = np.kron(np.c_[[-9, -5, -3, -1.5, 1.5, 3, 5, 9]], [(1, 0), (0, 1), (2, 1)]).astype(float)
SIGNIFICANT = 2.0  # a warp must lower the mean leave-one-out error by this share, over sqrt(rows)


def _exp(v: Floats, a: Floats) -> Floats:
    """E_a(v)."""
    return v * exprel(a * v) / exprel(a)


def _log(u: Floats, a: Floats) -> Floats:
    """The inverse of E_a. Past its singularity it keeps its last value."""
    a = np.where(a, a, EPS)
    return np.log1p(np.maximum(u * np.expm1(a), EPS - 1)) / a


def standardised(values: Floats, knots: Floats, shapes: Floats) -> tuple[Floats, Floats]:
    """g(`values`) and the logarithm of its slope, in a row for each (s, t) of `shapes`."""
    span, (s, t) = knots[-1] - knots[0], shapes.T[..., None]
    v = _log((np.concatenate([knots, values]) - knots[0]) / span, t)
    z, logs = _exp(v, s), (s - t) * v + np.log(exprel(t) / exprel(s))
    z -= z[:, : len(knots)].mean(axis=1, keepdims=True)
    deviations = np.sqrt(np.mean(z[:, : len(knots)] ** 2, axis=1, keepdims=True))
    return z[:, len(knots) :] / deviations, logs[:, len(knots) :] - np.log(span * deviations)


@dataclass(frozen=True, eq=False)
class WarpedNoise(WhiteNoise):
    """The terms and the jitter make g(y). The stated errors are those of y itself.

    The `parameters` are the log jitter, s and t. `knots` are quantiles of the values, over
    which g has mean 0 and deviation 1.
    """

    kind: ClassVar[str] = "warped"
    knots: Floats = field(default_factory=lambda: np.arange(2.0))

    @property
    def cost(self) -> float:
        return WARP_COST

    def hyperprior(self) -> tuple[Floats, Floats]:
        means, deviations = super().hyperprior()
        means[1:], deviations[1:] = 0, SHAPE_DEVIATION
        return means, deviations

    def forward(self, values: Floats) -> tuple[Floats, Floats]:
        """g(`values`), and its slope there."""
        z, logs = standardised(values, self.knots, self.parameters[None, 1:])
        return z[0], np.exp(logs[0])

    def inverse(self, z: Floats, error: float) -> Floats:
        """The mean over the jitter, by Gauss and Hermite's rule. The median is biased by skew."""
        ((low, high), slopes), (jitter, s, t) = self.forward(self.knots[[0, -1]]), self.parameters
        span = self.knots[-1] - self.knots[0]
        steepest = max(STEEPEST, BLURRED * span * slopes.min() / (error + EPS))
        room, step = math.log(steepest) / (abs(s - t) + EPS), math.sqrt(3 * math.exp(jitter))

        def at(z: Floats) -> Floats:
            v = _log((z - low) / (high - low), s)
            return _exp(np.maximum(v, -room) if s > t else np.minimum(v, 1 + room), t)

        return self.knots[0] + span * (at(z - step) + 4 * at(z) + at(z + step)) / 6

    def latent(self, data: Data) -> tuple[Floats, float]:
        z, slopes = self.forward(data.values)
        return z, float(np.log(slopes).sum())

    def _stated(self, data: Data) -> Floats:
        slopes = self.forward(data.values)[1]
        return np.maximum(data.sampled.stated * slopes**2, LEAST_NOISE / 100)

    def variances(self, data: Data) -> Floats:
        return self._stated(data) + math.exp(self.parameters[0])

    def of_new_sample(self, data: Data) -> float:
        return float(np.median(self._stated(data))) + math.exp(self.parameters[0])

    def of_new_samples(self, data: Data, values: Floats) -> Floats:
        slopes = self.forward(values.clip(*self.knots[[0, -1]]))[1]
        return np.median(data.sampled.stated) + math.exp(self.parameters[0]) / slopes**2

    def scaled(self, factor: float) -> Self:
        return replace(self, parameters=self.parameters + np.array([math.log(factor), 0, 0]))

    def score(self, posterior: Posterior) -> tuple[Floats, Floats, Floats]:
        """A change of shape moves the values, which counts as moving the mean would."""
        data, found, steps = posterior.data, posterior.found, STEP * np.eye(2)
        near = standardised(data.values, self.knots, self.parameters[1:] + np.r_[steps, -steps])
        moves, by_slopes = ((each[:2] - each[2:]) / (2 * STEP) for each in near)
        stated, jitter = self._stated(data), math.exp(self.parameters[0])
        slopes = np.vstack([np.full(len(data), jitter), 2 * by_slopes * stated]) / (stated + jitter)
        expected = posterior.one_minus_leverage
        gradient = slopes @ (found.residuals * found.multipliers - expected) / 2
        gradient[1:] += by_slopes.sum(axis=1) - moves @ found.multipliers
        directions = slopes * found.residuals
        directions[1:] -= math.sqrt(2) * moves
        return gradient, directions, np.r_[slopes[0] @ expected, (by_slopes**2).sum(axis=1)]


def propose_warp(posterior: Posterior) -> Iterator[Proposal]:
    """The shape under which the values are likeliest, with the covariance kept but for scale.

    Likelihood can be won where f is flat and the errors were small already, so it is not enough.
    """
    data, model = posterior.data, posterior.model
    noise, knots = model.noise, data.quantiles
    if type(noise) is not WhiteNoise or is_record(model) or knots[0] == knots[-1]:
        return
    if noise.inflation.size > 1:
        return
    z, logs = standardised(data.values, knots, SHAPES)
    misfits = np.sum(posterior.root(np.vstack([z, data.values]).T) ** 2, axis=0)
    # Rows that a symmetry or a floor on the noise predicts exactly have no say.
    count, left = min(len(data), 1.2 * misfits[-1]), misfits[:-1] / misfits[-1]
    gains = count * (logs.mean(axis=1) - np.log(left) / 2) - WARP_COST
    if gains[best := gains.argmax()] > 0:
        warp = WarpedNoise(np.r_[noise.parameters, SHAPES[best]], knots=knots)
        start = replace(model, noise=warp).scaled(left[best])
        yield Proposal(gains[best], "warp", start, condition=partial(_is_sound, posterior))


def _is_sound(plain: Posterior, trial: Posterior, best: Posterior) -> bool:
    """Whether a warp of the `plain` model errs less, or else describes noise that grows with f.

    The errors of the `best` model are no yardstick: a feature flatters those of its own rows.
    """
    most = 1 - SIGNIFICANT / math.sqrt(len(trial.data))
    errs_less = np.abs(trial.left_out()).sum() < most * np.abs(plain.left_out()).sum()
    is_noise = trial.is_pinned and keeps_the_mean(trial, plain)
    return bool(errs_less or is_noise) and beats_uneven_noise(trial, best)
