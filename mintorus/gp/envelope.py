"""The prior spectrum: the logarithm of a coefficient's variance, as a smooth function of mode k.

    log v(k) = level - fall(|A k|^2) - sum_j fall_j((k_j / width_j)^2) + sum_j lift_j [k_j = 0]
    fall(u)  = rate * ((1 + u)^bend - 1) / bend

A bend near 0 is a power law (the Matern kernels), 1/2 is the exponential decay of an analytic
function, 1 is the Gaussian kernel, and a large one ends the spectrum.
The first fall is radial, and the triangular A scales and
couples the inputs. The others make a product kernel. The lifts add functions of fewer inputs.
"""

from functools import cache, lru_cache
from itertools import accumulate, combinations, pairwise

import numpy as np

from mintorus.gp.model import LEVEL_DEVIATION
from mintorus.runtime.arrays import Floats, Ints

PROBE_RATIO = 1.3  # between the frequencies at which each input's reach is sought
LARGEST_POWER = 20.0  # past this, a variance is zero and its logarithm need not overflow


class Envelope:
    """The family of prior spectra on a domain, with a Gaussian prior on its parameters."""

    def __init__(self, q: int, even: tuple[int, ...]) -> None:
        self.q, self.even = q, even
        self._periodic = periodic = [j for j in range(self.q) if j not in self.even]
        self._pairs = tuple(np.array([*combinations(periodic, 2)], int).reshape(-1, 2).T)
        each = self.q if self.q > 1 else 0  # with one input the radial fall says it all
        # Count, mean and deviation. Rates, widths and bends are logarithms.
        table = [
            (1, 0.0, LEVEL_DEVIATION),  # level
            (1, np.log(max(self.q, 2) / 2 + 0.5), 1.0),  # radial rate
            (1, -1.3, 1.3),  # radial bend
            (self.q, 0.7, 1.5),  # widths
            (len(self._pairs[0]), 0.0, 0.5),  # couplings
            (each, -0.7, 1.5),  # rates
            (each, -1.3, 1.3),  # bends
            (each, 0.0, 1.5),  # lifts
        ]
        counts, means, deviations = zip(*table, strict=True)
        self.means, self.deviations = np.repeat(means, counts), np.repeat(deviations, counts)
        self._parts = [slice(*ends) for ends in pairwise([0, *accumulate(counts)])]
        # The search starts from power laws, which rule out no frequency.
        self.start = self.means.copy()
        _, _, bend, _, _, _, bends, _ = self._unpack(self.start)
        bend[:] = bends[:] = -2.5
        self.widths = self._parts[3]

    def _unpack(self, parameters: Floats) -> list[Floats]:
        return [parameters[part, None] for part in self._parts]

    def __call__(self, parameters: Floats, modes: Ints | Floats) -> Floats:
        """log v at each of `modes`."""
        level, rate, bend, widths, couplings, rates, bends, lifts = self._unpack(parameters)
        scaled = modes.T.astype(float, order="C") * np.exp(-widths)
        radii = ((self._shear(couplings) @ scaled) ** 2).sum(axis=0)
        logs = (level - _fall(radii, rate, bend))[0]
        if self.q > 1:
            logs += (lifts * (scaled == 0) - _fall(scaled**2, rates, bends)).sum(axis=0)
        return logs

    def slopes(self, parameters: Floats, modes: Ints | Floats) -> Floats:
        """The derivatives of log v, one row for each parameter."""
        _, rate, bend, widths, couplings, rates, bends, _ = self._unpack(parameters)
        scaled, shear = modes.T.astype(float, order="C") * np.exp(-widths), self._shear(couplings)
        sheared = shear @ scaled
        by_rate, by_bend, by_radius = _fall_slopes((sheared**2).sum(axis=0), rate, bend)
        by_widths = 2 * by_radius * scaled * (shear.T @ sheared)
        by_couplings = -2 * by_radius * sheared[self._pairs[0]] * scaled[self._pairs[1]]
        rows = [np.ones(len(modes)), -by_rate, -by_bend, by_widths, by_couplings]
        if self.q > 1:
            by_rates, by_bends, by_squares = _fall_slopes(scaled**2, rates, bends)
            by_widths += 2 * by_squares * scaled**2
            rows += [-by_rates, -by_bends, scaled == 0]
        return np.vstack(rows)

    def _shear(self, couplings: Floats) -> Floats:
        shear = np.eye(self.q)
        shear[self._pairs] = couplings[:, 0]
        return shear

    def strongest(self, parameters: Floats, count: int, floor: float) -> Ints:
        """Up to `count` modes with log v above `floor`, strongest first.

        Inputs join one at a time. The i-th strongest mode so far, with the r-th frequency of the
        next input, is weaker than about i * r others, so few such pairs need to be tried.
        """
        if self.q == 1:
            modes = np.arange(count)[:, None]
            return modes[self(parameters, modes) > floor]
        probes, along = _probes(count, self.q)
        strong_enough = (self(parameters, along) > floor).reshape(self.q, -1)
        modes, periodic = np.zeros((1, self.q), int), self._periodic
        for j, unit in enumerate(np.eye(self.q, dtype=int)):
            reach = np.max(probes[strong_enough[j]], initial=0) * PROBE_RATIO + 2
            counts = np.minimum(count // np.arange(1, len(modes) + 1), int(reach))
            steps = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
            parents, moves = np.repeat(modes, counts, axis=0), np.outer(steps, unit)
            both_ways = (steps > 0) & parents[:, periodic].any(axis=1)
            both_ways &= j not in self.even
            modes = np.concatenate([parents + moves, (parents - moves)[both_ways]])
            logs = self(parameters, modes)
            strong = min(max(np.count_nonzero(logs > floor), 1), count)
            modes = modes[np.argsort(-logs, kind="stable")[:strong]]
        return modes


envelope_of = cache(Envelope)


@lru_cache(maxsize=16)
def _probes(count: int, q: int) -> tuple[Floats, Floats]:
    """Frequencies up to `count`, and those along each input in turn."""
    probes = PROBE_RATIO ** np.arange(np.log(count) / np.log(PROBE_RATIO))
    return probes, np.multiply.outer(probes, np.eye(q)).swapaxes(0, 1).reshape(-1, q)


def _fall(u: Floats, log_rate: Floats, log_bend: Floats) -> Floats:
    power = np.minimum(np.exp(log_bend) * np.log1p(u), LARGEST_POWER)
    return np.exp(log_rate - log_bend) * np.expm1(power)


def _fall_slopes(u: Floats, log_rate: Floats, log_bend: Floats) -> tuple[Floats, Floats, Floats]:
    """The derivatives of `_fall` by its second, third and first arguments."""
    fall = _fall(u, log_rate, log_bend)
    steepness = np.exp(log_rate) + np.exp(log_bend) * fall
    return fall, steepness * np.log1p(u) - fall, steepness / (1 + u)
