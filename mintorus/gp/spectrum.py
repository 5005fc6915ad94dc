"""The prior variance of every coefficient, and how a posterior improves it.

A variance is the product of a smooth envelope, a weight for each symmetry found so far, and the
mode's own factor. The update is MacKay's: a coefficient's posterior mean square counts as a sum of
squares with `resolved` degrees of freedom. Its fixed points are those of the marginal likelihood.
"""

from __future__ import annotations

from copy import copy

import numpy as np

from mintorus.gp.envelope import Envelope
from mintorus.gp.lines import ByMode, highest_frequencies, reweigh
from mintorus.gp.outline import LOG_RANGE, Outline
from mintorus.gp.patterns import patterns_of
from mintorus.gp.posterior import Posterior
from mintorus.runtime.arrays import Floats, Ints
from mintorus.torus.frequencies import Space, Symmetry, canonical, unique_modes
from mintorus.torus.samples import Samples

# Variances are in units of the data's. The largest is that of the constant, which is all but free.
LARGEST_VARIANCE = 20.0
# The support that admits a pattern. Chance gives this much about once in four hundred tries.
CONVINCING = 8.0
# With this much it is a hunch, to be tried at this weight.
HUNCH, HUNCH_WEIGHT = 1.0, 1e-4


class Spectrum:
    """It starts broad and rough, and `learn` narrows it."""

    def __init__(self, samples: Samples, symmetry: Symmetry) -> None:
        domain = samples.domain
        envelope = Envelope(domain)
        self._domain, self._symmetry = domain, symmetry
        self._outline = Outline(envelope, highest_frequencies(samples), envelope.start)
        self._factors: ByMode = np.zeros((0, domain.q), int), np.zeros(0)
        self._freedom = 0.0
        self._hunch: int | None = None
        self.lines: ByMode = self._factors
        """Modes that have at least these variances, whatever the rest says."""

    @property
    def freedom(self) -> float:
        """About how many numbers the variances have taken from the data."""
        return self._freedom + len(self._outline.parameters)

    def variances(self, space: Space) -> Floats:
        factors = _spread_over(space, *self._factors, default=1.0)
        least = _spread_over(space, *self.lines, default=0.0).clip(np.exp(LOG_RANGE[0]))
        variances = np.maximum(self._outline(space) * factors, least)
        varies = space.frequencies.any(axis=1)
        return np.where(varies, np.minimum(variances, LARGEST_VARIANCE), LARGEST_VARIANCE)

    def strongest(self, size: int, floor: float, wanted: Ints) -> Space:
        """The `wanted` modes, and up to `size` coefficients whose outline is above `floor`."""
        even, units = self._domain.even, np.eye(self._domain.q, dtype=int)
        lowest = np.vstack([0 * units, units, 2 * units])
        pool = Space(
            np.vstack([self._outline.strongest(size, floor), lowest]), even, self._symmetry
        )
        mode = pool.slots // 2
        power = np.bincount(mode, self._outline(pool))
        order = np.argsort(-power, kind="stable")
        fits = (np.cumsum(np.bincount(mode)[order]) <= size) & (power[order] > floor)
        return Space(np.vstack([pool.modes[order[fits]], wanted, lowest]), even, self._symmetry)

    def normalise(self, space: Space, variance: float) -> None:
        """Give the functions of `space` this variance."""
        self._outline = self._outline.scaled(variance / (self._outline(space) @ space.mean_squares))

    def learn(self, posterior: Posterior, *, singly: bool) -> None:
        """Refit the outline, and then reweigh each mode if `singly`."""
        space = posterior.space
        squares, counts = posterior.coefficients**2, posterior.resolved
        aliases = (np.abs(space.modes) > self._outline.highest).sum(axis=1) > 0
        if singly:
            outline = self._outline(space)
            _, powers, counts, _ = reweigh(posterior, outline, aliases)
            squares = powers * outline
        varies = space.frequencies.any(axis=1)
        self._refit(space, squares * varies, counts * varies, ~aliases[space.slots // 2])
        if singly:
            pairs = np.ones(2 * len(space.modes))
            outline = self._outline(space)
            pairs[space.slots], _, _, self._freedom = reweigh(posterior, outline, aliases)
            self._factors = space.modes, pairs.reshape(-1, 2)

    def with_hunch(self) -> Spectrum | None:
        """This spectrum with the best pattern that did not convince, all but exact.

        The coefficients that it leaves, often half of them, take up the others' variance.
        """
        if self._hunch is None:
            return None
        bolder = copy(self)
        bolder._outline = self._outline.with_pattern(self._hunch, HUNCH_WEIGHT).scaled(2)
        return bolder

    def _refit(self, space: Space, squares: Floats, counts: Floats, plain: np.ndarray) -> None:
        """Fit the outline, and admit the best pattern among the rest if it is convincing.

        Only the `plain` coefficients, which are no aliases, may speak for a pattern.
        """
        outline = self._outline.fitted(space, squares, counts)
        support = patterns_of(space).support(plain * squares / outline(space), plain * counts)
        support[list(outline.chosen)] = 0
        if support.max() > CONVINCING:
            outline = outline.with_pattern(int(support.argmax())).fitted(space, squares, counts)
        self._outline = outline
        self._hunch = int(support.argmax()) if HUNCH < support.max() <= CONVINCING else None


def _spread_over(space: Space, modes: Ints, numbers: Floats, default: float) -> Floats:
    """For each coefficient, the number given for its mode, or else `default`.

    A mode may have two numbers, for its cosine and its sine.
    """
    distinct, place = unique_modes(np.vstack([space.modes, canonical(modes, space.even)[0]]))
    table = np.full((len(distinct), 2), default)
    table.T[:, place[len(space.modes) :]] = numbers.T
    return table[place[: len(space.modes)]].ravel()[space.slots]
