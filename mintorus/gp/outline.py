"""The outline of a spectrum: its envelope times a weight for each pattern, and how it is fitted."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from mintorus.gp.envelope import Envelope
from mintorus.gp.patterns import patterns_of
from mintorus.runtime.arrays import Floats, Ints
from mintorus.torus.frequencies import Space

LOG_RANGE = (-80.0, 20.0)  # of a variance, in units of the data's
PATTERN_DEVIATION = 10.0  # of one move in the logarithm of a pattern's weight
# A function may vary more than its samples do by about exp(this). A freer one swings in a gap.
EXCESS_DEVIATION = 0.3
SPLINE_DECAY = 4.0  # a cubic spline is the best guess when variances fall as k^-4
SCORING_STEPS, HALVINGS = 3, 8
SETTLED = 0.05  # in twice the log-likelihood


@dataclass(frozen=True, eq=False)
class Outline:
    """`parameters` are the envelope's, then the logarithm of a weight for each pattern `chosen`.

    Past the `highest` frequency of an input the data cannot tell how fast the spectrum falls. It
    falls at least as a cubic spline's does, or the fit would ripple between the grid's lines.
    """

    envelope: Envelope
    highest: Floats
    parameters: Floats
    chosen: tuple[int, ...] = ()

    def __call__(self, space: Space) -> Floats:
        """The variance of each coefficient."""
        logs = self._capped(space)[0][space.slots // 2]
        if self.chosen:
            logs += self._weights @ self._silenced(space)
        return np.exp(logs.clip(*LOG_RANGE))

    def strongest(self, count: int, floor: float) -> Ints:
        return self.envelope.strongest(self._shape, count, np.log(floor))

    def scaled(self, factor: float | Floats) -> Outline:
        return self._moved(np.log(factor) * np.eye(len(self.parameters))[0])

    def with_pattern(self, pattern: int, weight: float = 1.0) -> Outline:
        parameters = np.append(self.parameters, np.log(weight))
        return replace(self, parameters=parameters, chosen=(*self.chosen, pattern))

    def fitted(self, space: Space, squares: Floats, counts: Floats) -> Outline:
        """Lower sum (squares / v + counts * log v), plus the priors, by Fisher's scoring."""
        # A pattern that has silenced its coefficients hears no more of them, and must stay put.
        means = np.append(self.envelope.means, self._weights)
        deviations = np.append(self.envelope.deviations, [PATTERN_DEVIATION] * len(self.chosen))
        shares = space.mean_squares * (counts > 0)

        def misfit(outline: Outline) -> float:
            v, unusual = outline(space), (outline.parameters - means) / deviations
            likelihood = (squares / v).sum() + counts @ np.log(v)
            return likelihood + unusual @ unusual + _excess(shares @ v) ** 2

        def scoring_step(outline: Outline) -> Floats:
            v, slopes = outline(space), outline._slopes(space)
            powers, excess = squares / v, _excess(shares @ v)
            swelling = (excess > 0) * slopes @ (shares * v) / (shares @ v * EXCESS_DEVIATION)
            curvature = (slopes * (counts + powers) / 4) @ slopes.T + np.outer(swelling, swelling)
            downhill = slopes @ (powers - counts) / 2 - excess * swelling
            downhill -= (outline.parameters - means) / deviations**2
            step = np.linalg.lstsq(curvature + np.diag(deviations**-2), downhill)[0]
            return step / max(1, np.abs(step / deviations).max())

        best, least = self, misfit(self)
        for _ in range(SCORING_STEPS if counts.any() else 0):
            step, before = scoring_step(best), least
            for trial in [best._moved(step / 2**halvings) for halvings in range(HALVINGS)]:
                if (value := misfit(trial)) < least:
                    best, least = trial, value
                    break
            if before - least < SETTLED:
                break
        return best

    @property
    def _shape(self) -> Floats:
        return self.parameters[: len(self.envelope.start)]

    @property
    def _weights(self) -> Floats:
        return self.parameters[len(self.envelope.start) :]

    def _capped(self, space: Space) -> tuple[Floats, Floats]:
        """The envelope's logarithm for each mode, and the frequencies at which it was read."""
        logs = self.envelope(self._shape, space.modes)
        past = np.maximum(np.abs(space.modes) / self.highest, 1)
        if past.max() == 1:
            return logs, space.modes / 1
        within = space.modes / past
        caps = self.envelope(self._shape, within) - SPLINE_DECAY * np.log(past).sum(axis=1)
        return np.minimum(logs, caps), np.where((caps < logs)[:, None], within, space.modes)

    def _silenced(self, space: Space) -> np.ndarray:
        return patterns_of(space).silences[list(self.chosen)]

    def _slopes(self, space: Space) -> Floats:
        slopes = self.envelope.slopes(self._shape, self._capped(space)[1])[:, space.slots // 2]
        return np.vstack([slopes, self._silenced(space)])

    def _moved(self, step: Floats) -> Outline:
        return replace(self, parameters=self.parameters + step)


def _excess(variance: Floats) -> float:
    """By how many deviations a function's `variance` is above that of the data."""
    return float(np.log(np.maximum(variance, 1))) / EXCESS_DEVIATION
