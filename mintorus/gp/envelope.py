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
        _, rate, bend, self.widths, self._couplings, rates, bends, self._lifts = self._parts
        # The radial fall and each input's are computed together, one to a row.
        self._rates, self._bends = np.r_[rate, rates], np.r_[bend, bends]
        self._forms = np.vstack([np.eye(q), np.eye(each, q)])  # of k, whose squares are added
        self._adding = np.repeat(np.eye(1 + each), [q, *[1] * each], axis=1)
        # The search starts from power laws, which rule out no frequency.
        self.start = self.means.copy()
        self.start[self._bends] = -2.5

    def __call__(self, parameters: Floats, modes: Ints | Floats) -> Floats:
        """log v at each of `modes`."""
        return self._evaluate(parameters, modes.T, False)[0]

    def with_slopes(self, parameters: Floats, modes: Ints | Floats) -> tuple[Floats, Floats]:
        """log v, and its derivatives, one row for each parameter."""
        return self._evaluate(parameters, modes.T, True)

    def _evaluate(
        self, parameters: Floats, k: Ints | Floats, sloped: bool
    ) -> tuple[Floats, Floats]:
        forms = self._forms
        if self._pairs[0].size:
            forms = forms.copy()
            forms[self._pairs] = parameters[self._couplings]
        forms = forms * np.exp(-parameters[self.widths])
        scaled = forms @ k
        squares = self._adding @ (scaled * scaled)
        logs = np.log1p(squares)
        rates, bends = np.exp(parameters[self._rates]), np.exp(parameters[self._bends])
        rises = np.expm1(np.minimum(bends[:, None] * logs, LARGEST_POWER))
        values = parameters[0] - (rates / bends) @ rises
        if self.q > 1:
            values += parameters[self._lifts] @ (k == 0)
        if not sloped:
            return values, values
        falls, steepness = (rates / bends)[:, None] * rises, rates[:, None] * (1 + rises)
        by_scaled = self._adding.T @ (steepness / (1 + squares)) * (2 * scaled)
        slopes = np.ones((len(parameters), k.shape[1]))
        slopes[self._rates], slopes[self._bends] = -falls, falls - steepness * logs
        slopes[self.widths] = forms.T @ by_scaled * k
        if self.q > 1:
            slopes[self._couplings] = -by_scaled[self._pairs[0]] * scaled[self.q :][self._pairs[1]]
            slopes[self._lifts] = k == 0
        return values, slopes

    def reach(self, parameters: Floats, count: int, floor: float) -> Floats:
        """For each input, a frequency up to about `count` past which log v is below `floor`."""
        probes, along = _probes(count, self.q)
        strong_enough = (self(parameters, along) > floor).reshape(self.q, -1)
        return (probes * strong_enough).max(axis=1, initial=0) * PROBE_RATIO + 2

    def strongest(self, parameters: Floats, count: int, floor: float) -> Ints:
        """Up to `count` modes with log v above `floor`, strongest first.

        Inputs join one at a time. The i-th strongest mode so far, with the r-th frequency of the
        next input, is weaker than about i * r others, so few such pairs need to be tried.
        """
        modes, periodic = np.zeros((1, self.q), int), self._periodic
        reach = self.reach(parameters, count, floor)
        for j, unit in enumerate(np.eye(self.q, dtype=int)):
            counts = np.minimum(count // np.arange(1, len(modes) + 1), int(reach[j]))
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
