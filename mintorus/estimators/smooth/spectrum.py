"""The prior variance of every coefficient, and how a posterior improves it.

A variance is the product of a smooth envelope, a weight for each symmetry found so far, and the
mode's own factor. The update is MacKay's: a coefficient's posterior mean square counts as a sum of
squares with `resolved` degrees of freedom. Its fixed points are those of the marginal likelihood.
"""

import numpy as np

from mintorus.estimators.smooth.envelope import Envelope
from mintorus.estimators.smooth.lines import ByMode, reweigh
from mintorus.estimators.smooth.patterns import Patterns
from mintorus.inference.posterior import Posterior
from mintorus.torus.arrays import Floats, Ints
from mintorus.torus.domain import Domain
from mintorus.torus.frequencies import Space, Symmetry, canonical, unique_modes

# Variances are in units of the data's. The largest is that of the constant, all but free.
LARGEST_VARIANCE = 20.0
LOG_RANGE = (-80.0, 20.0)
# The support that admits a pattern. Chance gives this much once in four hundred tries.
CONVINCING = 8.0
PATTERN_DEVIATION = 10.0  # of the logarithm of a pattern's weight: it may come close to exact
SCORING_STEPS = 4
HALVINGS = 8
SETTLED = 0.05  # in twice the log-likelihood


class Spectrum:
    """It starts broad and rough, and `learn` narrows it."""

    def __init__(self, domain: Domain, symmetry: Symmetry) -> None:
        self._envelope, self._symmetry = Envelope(domain), symmetry
        self._size = len(self._envelope.start)
        self._parameters = self._envelope.start  # then the log weight of each pattern chosen
        self._chosen: list[int] = []
        self._factors: ByMode = np.zeros((0, domain.q), int), np.zeros(0)
        self.lines: ByMode = self._factors
        """Modes that have at least these variances, whatever the rest says."""
        self._freedom = 0.0

    @property
    def freedom(self) -> float:
        """About how many numbers the variances have taken from the data."""
        return self._freedom + len(self._parameters)

    def variances(self, space: Space) -> Floats:
        factors = _spread_over(space, *self._factors, default=1.0)
        least = _spread_over(space, *self.lines, default=0.0).clip(np.exp(LOG_RANGE[0]))
        variances = np.maximum(self._outline(space) * factors, least)
        varies = space.frequencies.any(axis=1)
        return np.where(varies, np.minimum(variances, LARGEST_VARIANCE), LARGEST_VARIANCE)

    def strongest(self, size: int, floor: float, wanted: Ints) -> Space:
        """The `wanted` modes, and up to `size` coefficients whose outline is above `floor`."""
        even, units = self._envelope.even, np.eye(self._envelope.q, dtype=int)
        lowest = np.vstack([0 * units, units, 2 * units])
        strong = self._envelope.strongest(self._parameters[: self._size], size, np.log(floor))
        pool = Space(np.vstack([strong, lowest]), even, self._symmetry)
        mode = pool.slots // 2
        power = np.bincount(mode, self._outline(pool))
        order = np.argsort(-power, kind="stable")
        fits = (np.cumsum(np.bincount(mode)[order]) <= size) & (power[order] > floor)
        return Space(np.vstack([pool.modes[order[fits]], wanted, lowest]), even, self._symmetry)

    def normalise(self, space: Space, variance: float) -> None:
        """Give the functions of `space` this variance."""
        self._parameters[0] += np.log(variance / (self._outline(space) @ space.mean_squares))

    def learn(self, posterior: Posterior, *, singly: bool) -> None:
        """Refit the outline, admit at most one more pattern, and reweigh each mode if `singly`."""
        space = posterior.space
        squares, counts = posterior.coefficients**2, posterior.resolved
        if singly:
            outline = self._outline(space)
            _, powers, counts, _ = reweigh(posterior, outline)
            squares = powers * outline
        varies = space.frequencies.any(axis=1)
        squares, counts = squares * varies, counts * varies
        patterns = Patterns(space)
        self._fit(space, patterns.silences[self._chosen], squares, counts)
        support = patterns.support(squares / self._outline(space), counts)
        support[self._chosen] = 0
        if support.max() > CONVINCING:
            self._chosen.append(int(support.argmax()))
            self._parameters = np.append(self._parameters, 0.0)
            self._fit(space, patterns.silences[self._chosen], squares, counts)
        if singly:
            factors, _, _, self._freedom = reweigh(posterior, self._outline(space))
            pairs = np.ones(2 * len(space.modes))
            pairs[space.slots] = factors
            self._factors = space.modes, pairs.reshape(-1, 2)

    def _outline(self, space: Space) -> Floats:
        masks = (
            Patterns(space).silences[self._chosen] if self._chosen else np.zeros((0, space.size))
        )
        return np.exp(self._logs(self._parameters, space, masks))

    def _logs(self, parameters: Floats, space: Space, masks: np.ndarray) -> Floats:
        logs = self._envelope(parameters[: self._size], space.modes)[space.slots // 2]
        return (logs + parameters[self._size :] @ masks).clip(*LOG_RANGE)

    def _fit(self, space: Space, masks: np.ndarray, squares: Floats, counts: Floats) -> None:
        """Lower sum (squares / v + counts * log v), plus the parameters' prior, by scoring."""
        # A pattern that has silenced its coefficients hears no more of them, and must stay put.
        means = np.append(self._envelope.means, self._parameters[self._size :])
        deviations = np.append(self._envelope.deviations, [PATTERN_DEVIATION] * len(masks))

        def misfit(parameters: Floats) -> tuple[float, Floats]:
            logs, unusual = self._logs(parameters, space, masks), (parameters - means) / deviations
            powers = squares * np.exp(-logs)
            return powers.sum() + counts @ logs + unusual @ unusual, powers

        least, powers = misfit(self._parameters)
        for _ in range(SCORING_STEPS):
            slopes = self._envelope.slopes(self._parameters[: self._size], space.modes)
            slopes = np.vstack([slopes[:, space.slots // 2], masks])
            curvature = (slopes * (counts + powers) / 2) @ slopes.T + np.diag(2 / deviations**2)
            downhill = slopes @ (powers - counts) - 2 * (self._parameters - means) / deviations**2
            step = np.linalg.lstsq(curvature, downhill)[0]
            step /= max(1, np.abs(step / deviations).max())
            for _ in range(HALVINGS):
                value, powers = misfit(self._parameters + step)
                if value < least:
                    self._parameters = self._parameters + step
                    break
                step /= 2
            if not value < least - SETTLED:
                return
            least = value


def _spread_over(space: Space, modes: Ints, numbers: Floats, default: float) -> Floats:
    """For each coefficient, the number given for its mode, or else `default`.

    A mode may have two numbers, for its cosine and its sine.
    """
    distinct, place = unique_modes(np.vstack([space.modes, canonical(modes, space.even)[0]]))
    table = np.full((len(distinct), 2), default)
    table.T[:, place[len(space.modes) :]] = numbers.T
    return table[place[: len(space.modes)]].ravel()[space.slots]
