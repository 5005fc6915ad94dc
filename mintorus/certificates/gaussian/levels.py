"""How many standard deviations a Gaussian field stays within, everywhere at once.

The field is Z(x) = psi(x) . xi for a standard Gaussian vector xi and a vector psi of trigonometric
polynomials. A level is a u with P(|Z(x)| > u |psi(x)| for some x) <= risk. Every bound
here is an exact inequality, at any number of samples.
"""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtri, gammaln, ndtr

from mintorus.runtime.arrays import TAU, Floats
from mintorus.torus.frequencies import Space
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.summation import Waves
from mintorus.torus.transforms import Grid

POWERS = np.arange(1, 200)  # the best is near log(dimension / risk)
NODES_PER_WAVE = 128  # on which the curve's length is summed
STEPS = 2048  # of the curve, on each of which the threshold counts as constant
LARGEST_LEVEL = 40  # beyond it the Gaussian tail underflows


def by_dimension(space: Space, rank: int, risk: float) -> float:
    """A level for any number of inputs, if xi has `rank` entries and psi lies in `space`.

    The functions (Z / |psi|)^p span at most D dimensions, those of the products of p waves. By the
    Kiefer-Wolfowitz theorem there is a measure on the domain under which sup g^2 <= D mean g^2 for
    every g in that span. So E sup (Z / |psi|)^2p <= D (2p - 1)!!, and Markov's inequality gives u.
    Scheffe's level, |xi| itself, is lower for a small rank.
    """
    p, q = POWERS, space.q
    radius = np.linalg.norm(space.modes, axis=1).max()
    sides = np.outer(p, space.extent) * [1 if j in space.even else 2 for j in range(q)] + 1
    box = np.log(sides).sum(axis=1)
    # The unit cubes round the frequencies of the products lie in a ball.
    ball = q * np.log(math.sqrt(math.pi) * (p * radius + math.sqrt(q) / 2)) - gammaln(q / 2 + 1)
    moments = gammaln(2 * p + 1) - gammaln(p + 1) - p * math.log(2)
    markov = np.exp((np.minimum(box, ball) + moments - math.log(risk)) / (2 * p)).min()
    return float(min(markov, math.sqrt(chdtri(rank, risk))))


class Curve:
    """The curve psi / |psi| of one input, in short steps, for Rice's formula.

    `squares` is |psi|^2 and `mixed` is -psi . psi'', each to within `errors`. If the curve retraces
    itself beyond the angle `mirror`, only the half turn from there counts.
    """

    def __init__(
        self, squares: TrigPolynomial, mixed: TrigPolynomial, errors: Floats, mirror: float | None
    ) -> None:
        n = squares.space.extent[0] / 2
        self._grid = Grid([max(2 ** math.ceil(math.log2(NODES_PER_WAVE * (n + 1))), STEPS)])
        self._steps = np.arange(STEPS)
        if mirror is not None:
            first = int(mirror % TAU / TAU * STEPS) - 1
            self._steps = (first + np.arange(STEPS // 2 + 3)) % STEPS
        # The speed is at most |psi'| / |psi|, and |psi'|^2 = (|psi|^2)'' / 2 - psi . psi''.
        least = self._enclose(squares, errors[0])[0]
        velocities = self._enclose(squares, 4 * n**2 * errors[0], 2)[1] / 2
        velocities = np.abs(velocities + self._enclose(mixed, errors[1])[1])
        speeds = np.divide(velocities, least, out=np.full(least.shape, np.inf), where=least > 0)
        # A curve of degree n meets each great circle at most 2n times: Crofton's formula.
        self._longest = TAU * n if mirror is None else np.pi * n
        self._lengths = np.minimum(TAU / self._grid.size * np.sqrt(speeds).sum(axis=1), TAU * n)

    def _enclose(self, polynomial: TrigPolynomial, error: float, order: int = 0) -> Floats:
        """Lower and upper bounds on a derivative between neighbouring nodes, (2, steps, nodes)."""
        waves = Waves(polynomial.space, polynomial.coefficients, [order])
        values = waves.on_grid(self._grid).ravel() + waves.constant
        slack = (TAU / self._grid.size) ** 2 / 8 * waves.derivative(0, 0).sizes.sum()
        slack += waves.error + error
        ends = np.sort([values, np.roll(values, -1)], axis=0) + np.array([[-slack], [slack]])
        return ends.reshape(2, STEPS, -1)[:, self._steps]

    def ranges(self, polynomial: TrigPolynomial, error: float) -> Floats:
        """For each step, both bounds on a function that is within `error` of `polynomial`."""
        lower, upper = self._enclose(polynomial, error)
        return np.array([lower.min(axis=1), upper.max(axis=1)])

    def risk(self, levels: Floats) -> float:
        """The chance that |Z| / |psi| passes `levels`, which has an entry for each step.

        For that it must start beyond the level, cross it within a step, or be left beyond it where
        the level drops. Rice's formula gives the expected number of crossings.
        """
        levels = np.minimum(levels, LARGEST_LEVEL)
        beyond, rates = 2 * ndtr(-levels), np.exp(-(levels**2) / 2) / np.pi
        by_steps = beyond[0] + self._lengths @ rates + np.maximum(np.diff(beyond), 0).sum()
        return float(min(by_steps, beyond.max() + self._longest * rates.max()))

    def least(self, risk: float, levels: Floats, rates: Floats) -> float:
        """The least t >= 0 for which `levels` + t `rates` are passed with at most this `risk`."""
        if self.risk(levels) <= risk:
            return 0.0
        end = LARGEST_LEVEL / rates.min()
        t = brentq(lambda t: self.risk(levels + t * rates) - risk, 0, end, xtol=1e-9 * end)
        return t + 2e-9 * end
