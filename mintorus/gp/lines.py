"""Single frequencies that stand out from the outline of the spectrum, or are missing from it."""

from typing import NamedTuple

import numpy as np

from mintorus.gp.measurements import Batch, Measurements
from mintorus.gp.posterior import Posterior
from mintorus.runtime.arrays import TAU, Floats, Ints
from mintorus.torus.frequencies import Space, ellipsoid
from mintorus.torus.functionals import FourierCoefficients
from mintorus.torus.samples import Samples

ByMode = tuple[Ints, Floats]  # modes, and a number for each

# A mode's variance is the outline's times one of these factors. With a small chance it is whatever
# fits best, and then its cosine and sine either share it as the outline has them do, or equally.
FACTORS = np.exp(np.arange(-6.0, 9.0))
UNRELATED = 1e-5
# The logarithm of the factor is normal, with one of these deviations and with heavy tails.
DEVIATIONS = (0.3, 1.0, 3.0)
TAILS = 1e-4

MOST_SCANNED = 100_000  # coefficients
MOST_FOUND = 8
FALSE_ALARM = 1e-3
OFF_GRID = 0.02  # of a step: room for angles that were rounded when they were written down


def _chances() -> Floats:
    logs = np.log(FACTORS)
    bells = np.exp(-((logs / np.array(DEVIATIONS)[:, None]) ** 2) / 2)
    mixed = bells / bells.sum(axis=1, keepdims=True) + TAILS * np.exp(-np.abs(logs) / 2)
    return np.column_stack([mixed, np.full((len(mixed), 2), UNRELATED)])


class Reweighed(NamedTuple):
    """A factor for each coefficient, and the sums of squares over the outline that they leave."""

    factors: Floats
    powers: Floats
    counts: Floats
    freedom: float  # the degrees of freedom that the factors took from the data


def reweigh(posterior: Posterior, outline: Floats, aliases: np.ndarray) -> Reweighed:
    """Average over each mode's variance, given the others.

    With its own prior divided out, the posterior holds one noisy reading of each coefficient. The
    factor returned shrinks that reading as much as the average over all factors would. Modes that
    are `aliases` of lower ones keep the factor 1, lest they stand out in their place.
    """
    resolved, mode = posterior.resolved, posterior.space.slots // 2
    precision = resolved / (1 - resolved) / posterior.prior
    squares = (posterior.coefficients / resolved) ** 2 * precision  # readings, over their noise
    signals = precision * outline  # the ratios of signal to noise that the outline expects
    power = np.bincount(mode, squares)
    own = [each * (power / np.bincount(mode, each))[mode] for each in (signals, precision)]
    ratios = np.column_stack([np.outer(signals, FACTORS), *own])
    lost = 1 / (1 + ratios)
    fits = -(squares[:, None] * lost + np.log1p(ratios)) / 2
    fits = np.add.reduceat(fits, np.flatnonzero(np.diff(mode, prepend=-1)))
    fits[np.ix_(aliases, np.append(FACTORS != 1, [True, True]))] = -np.inf
    likelihoods = np.exp(fits - fits.max(axis=1, keepdims=True))

    chances = _chances()
    shares = likelihoods * chances[np.log(likelihoods @ chances.T).sum(axis=0).argmax()]
    shares = (shares / shares.sum(axis=1, keepdims=True))[mode]
    kept = shares * ratios * lost
    counts = kept.sum(axis=1)
    factors = counts / (shares * lost).sum(axis=1) / signals
    wavering = (shares * (lost - (shares * lost).sum(axis=1, keepdims=True)) ** 2).sum(axis=1)
    return Reweighed(factors, squares * (kept * lost).sum(axis=1), counts, squares @ wavering)


def scan(sampled: Batch, posterior: Posterior, precision: float) -> ByMode:
    """The modes that stand out in the residuals' periodogram, and the variance that each needs.

    `precision` is that with which the data would measure a constant that the space lacked.
    """
    space, q = posterior.space, posterior.space.q
    radius = min(len(sampled) * 4 ** (q - 1), MOST_SCANNED) ** (1 / q) / 2 + 2
    wide = Space(ellipsoid([radius] * q, space.even), space.even, space.symmetry)
    sums = sampled.operator(wide).adjoint((posterior.residuals / posterior.noise)[: len(sampled)])
    precisions, mode = precision * wide.mean_squares, wide.slots // 2
    scores = np.bincount(mode, sums**2 / precisions)
    found = np.flatnonzero(scores > 2 * np.log(len(scores) / FALSE_ALARM))
    # On a regular grid a mode ties with its aliases, and the lowest of them is meant.
    found = found[np.argsort((wide.modes[found] ** 2).sum(axis=1), kind="stable")]
    found = found[np.unique(np.log(scores[found]).round(6), return_index=True)[1][-MOST_FOUND:]]
    return wide.modes[found], (scores / np.bincount(mode, precisions))[found]


def highest_frequencies(samples: Samples) -> Floats:
    """For each input that takes only a grid of values, the highest frequency that they resolve."""
    if samples.observations:  # which can tell aliases apart
        return np.full(samples.q, np.inf)
    limits = []
    for j, angles in enumerate(samples.angles.T):
        turns = np.unique(angles) / TAU
        steps = np.diff(turns, append=turns[0] + 1)
        nodes = np.rint(1 / steps[steps > 1 / MOST_SCANNED].min(initial=1))
        places = (turns - turns[0]) * nodes
        if j not in samples.domain.even and np.abs(places - np.rint(places)).max() < OFF_GRID:
            limits.append(nodes / 2)
        elif samples.q > 1 and 2 * len(turns) <= len(samples):  # lines at uneven steps
            limits.append(1 / (2 * np.median(steps)))
        else:
            limits.append(np.inf)
    return np.array(limits)


def observed_lines(data: Measurements) -> ByMode:
    """The modes whose coefficients were measured directly, and the squares of those."""
    domain = data.samples.domain
    modes: list[Ints] = [np.zeros((0, domain.q), int)]
    values: list[Floats] = [np.zeros(0)]
    for observed, batch in zip(data.samples.observations, data.batches[1:], strict=True):
        if isinstance(observed.functional, FourierCoefficients):
            modes.append(observed.functional.modes(domain))
            values.append(batch.values)
    order = np.argsort(np.abs(np.concatenate(values)))  # of a repeated mode, the last counts
    return np.vstack(modes)[order], np.concatenate(values)[order] ** 2
