"""Priors that cost too much for every step, and are weighed once, between close rivals.

The curve may have one sharp feature, such as an edge or a dip, whose harmonics keep step. The k-th
then goes as r^k / k, as for any function with one singularity near the real axis (Darboux). And
the cycle may be modulated: the coefficients of its first harmonics take random walks, or swing.
"""

import numpy as np

from mintorus.gp.periods.baseline import Baseline
from mintorus.gp.periods.folding import chunks, design
from mintorus.gp.periods.noise import log_evidence
from mintorus.gp.periods.shapes import BROAD, shares_of
from mintorus.linalg.batch import TINY, Batch
from mintorus.runtime.arrays import TAU, Floats

RADII, PLACES = np.array([0.55, 0.75, 0.9]), 32
BESIDE_A_FEATURE = 0.04  # the share of the curve's variance that is left to the envelope
WALKING, WALK_TERMS = 3, 4  # harmonics, and the terms of each walk's cosine series
# A walk's variance over that of its coefficient, and the prior chance of each.
DEPTHS, DEPTH_CHANCES = np.array([[1e-12, 0.02, 0.5], [0.7, 0.15, 0.15]])
ROUNDING = 1e-6  # of a misfit; what a feature leaves of it is a difference, and no more exact


def _features() -> Floats:
    """The coefficients of each feature, of unit variance, and of its conjugate function."""
    k = np.arange(1, BROAD.harmonics + 1)
    sizes = RADII[:, None, None] ** k / k
    sizes /= np.linalg.norm(sizes, axis=-1, keepdims=True)
    moved = (sizes * np.exp(1j * TAU * np.outer(np.arange(PLACES) / PLACES, k))).reshape(-1, len(k))
    return np.array([moved, 1j * moved]).view(float)


FEATURES = _features()


def richer_evidence(baseline: Baseline, frequencies: Floats, strengths: Floats) -> Floats:
    """At each frequency, the log Bayes factor of these priors against the broad envelope alone."""
    parts = chunks(len(frequencies), 2 * BROAD.harmonics * len(baseline.rows))
    return np.concatenate([_log_factors(baseline, frequencies[j], strengths[j]) for j in parts])


def swinging_evidence(
    baseline: Baseline, frequency: Floats, strength: Floats, harmonics: int, beat: float
) -> Floats:
    """For each of the `DEPTHS`, the log evidence of a swing at `beat`."""
    swings = np.cos(TAU * (beat * baseline.rows.times - np.array([[0], [0.25]])))
    bordered, prior, _ = _modulated(baseline, frequency, strength, harmonics, swings)
    return log_evidence(*Batch(bordered, prior).statistics(), baseline.freedom)[:, 0]


def _modulated(
    baseline: Baseline, frequencies: Floats, strengths: Floats, harmonics: int, walks: Floats
) -> tuple[Floats, Floats, slice]:
    """The problems at each depth of these `walks`, and where their steady harmonics stand."""
    fixed, shares = len(baseline.side), shares_of(BROAD, harmonics)
    noise = baseline.noise(np.tile(baseline.weights, (len(frequencies), 1)))
    steady = design(baseline, frequencies, harmonics, 1 / noise.deviations)
    walking = steady[fixed : fixed + 2 * WALKING, None] * walks[:, None]
    columns = np.concatenate([steady[:-1], walking.reshape(-1, *steady.shape[1:]), steady[-1:]])
    columns = noise.whiten(columns).transpose(1, 0, 2)
    bordered = np.tile(columns @ columns.mT, (len(DEPTHS), 1, 1, 1))

    strength = strengths[:, None] + TINY
    of_walks = DEPTHS[:, None, None] * shares[: 2 * WALKING].repeat(len(walks)) * strength
    prior = np.full(bordered.shape[:-1], np.inf)[..., :-1]
    own = slice(fixed, fixed + len(shares))
    prior[..., own], prior[..., own.stop :] = strength * shares, of_walks
    return bordered, prior, own


def _log_factors(baseline: Baseline, frequencies: Floats, strengths: Floats) -> Floats:
    # A walk steps from row to row, so that its few terms are spent where the rows are.
    terms = np.arange(1, WALK_TERMS + 1)[:, None]
    walks = np.cos(np.pi * terms * np.linspace(0, 1, len(baseline.rows))) / terms
    bordered, prior, own = _modulated(baseline, frequencies, strengths, BROAD.harmonics, walks)
    plain = log_evidence(*Batch(bordered, prior).statistics(), baseline.freedom)
    prior[..., own] *= BESIDE_A_FEATURE
    featured = _with_each_feature(Batch(bordered, prior), bordered, own, strengths[:, None] + TINY)
    sharp = np.logaddexp.reduce(log_evidence(*featured, baseline.freedom), axis=-1)
    either = np.logaddexp(plain, sharp - np.log(FEATURES.shape[1])) - np.log(2)
    return np.logaddexp.reduce(either + np.log(DEPTH_CHANCES)[:, None]) - plain[0]


def _with_each_feature(
    problems: Batch, bordered: Floats, own: slice, variance: Floats
) -> tuple[Floats, Floats]:
    """`Batch.statistics` with each feature's two weights in turn, by Woodbury's identity."""
    objective, log_determinant = (each[..., None] for each in problems.statistics())
    products = bordered[..., :-1, own]
    solved = problems.solve(products)
    precision = variance[..., None] * (bordered[..., own, own] - products.mT @ solved)
    pulls = (bordered[..., -1:, own] - bordered[..., -1:, :-1] @ solved)[..., 0, :]
    one, other = FEATURES
    a, b = 1 + np.vecdot(turned := one @ precision, one), np.vecdot(turned, other)
    c, p, q = 1 + np.vecdot(other @ precision, other), pulls @ one.T, pulls @ other.T
    determinant = np.maximum(a * c - b**2, 1)
    explained = variance * (c * p**2 - 2 * b * p * q + a * q**2) / determinant
    left = np.maximum(objective - explained, ROUNDING * objective)
    return left, log_determinant + np.log(determinant)
