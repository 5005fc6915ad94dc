"""Choosing the space, the weights and the noise, by rounds that raise the marginal likelihood."""

import math

import numpy as np

from mintorus import progress
from mintorus.estimators.smooth.lines import scan
from mintorus.estimators.smooth.spectrum import Spectrum
from mintorus.inference.measurements import Measurements
from mintorus.inference.posterior import Posterior
from mintorus.threads import blas_threads
from mintorus.torus.arrays import Floats
from mintorus.torus.frequencies import Space, Symmetry

# Variances are in units of the data's.
FIRST_NOISE = 0.03
LEAST_NOISE = 1e-20  # a deviation of 1e-10 leaves the factorisations five digits
STUDENT_FREEDOM = 3.0  # with this many, up to a quarter of the rows may be wild
WILD = 3.0  # deviations, past which a row starts out distrusted

# A space has up to this many coefficients for each row, within these ends.
PER_ROW, SMALL_SPACE, LARGEST_SPACE = 4, 600, 5000
# A mode is left out if the data would resolve less than about this share of its variance.
NEGLIGIBLE = 0.04
# A mode that they resolve to this share stays, whatever the outline says.
RESOLVED = 0.3

# The search starts on at most this many rows, and then takes more by this factor.
FIRST_ROWS, GROWTH = 1000, 5
# A stage ends when two rounds gain less than this much log-likelihood, or when its work is spent.
SMALL_GAIN, SMALL_GAIN_PER_ROW = 0.1, 1e-3
FEWEST_ROUNDS, MOST_ROUNDS = 2, 30
WORK_PER_ROW, MOST_WORK = 2e7, 1.5e11  # in floating-point operations
# Single modes get their own weights once the outline has had this many rounds.
OUTLINE_ROUNDS = 3


class Search:
    """The state of the search. With a `space`, only the weights and the noise are chosen.

    A row's noise is the variance that the user stated plus `jitter`. If `robust`, it is then
    multiplied by an `inflation`, as Student's t distribution has it.
    """

    def __init__(
        self, data: Measurements, space: Space | None, symmetry: Symmetry, robust: bool = False
    ) -> None:
        self._data, self._robust, self._fixed = data, robust, space is not None
        self._stages = [len(data)]
        while self._stages[0] > FIRST_ROWS:
            self._stages.insert(0, self._stages[0] // GROWTH)
        self.spectrum, self._rounds = Spectrum(data.samples.domain, symmetry), 0
        size, none = largest_size(self._stages[0], data.samples.q), np.zeros((0, data.samples.q), int)
        self._space = space or self.spectrum.strongest(size, LEAST_NOISE, none)
        variance = _typical_square(data.values - np.median(data.values)) if robust else 1.0
        self.spectrum.normalise(self._space, variance)
        self.jitter, self.inflation = FIRST_NOISE * variance, np.ones(len(data))

    def run(self) -> Posterior:
        """The posterior of all the rows, for the weights at which the search ends."""
        found = None
        for count in self._stages:
            data = self._data.thinned(count)
            self.inflation = _first_inflation(data, found) if self._robust else np.ones(len(data))
            found = self._stage(data)
            if data is not self._data:
                self._learn(data, found, GROWTH)
        assert found
        return found

    def _stage(self, data: Measurements) -> Posterior:
        """Rounds on one set of rows, until they settle or the work allowed is spent."""
        evidence: list[float] = []
        work = min(WORK_PER_ROW * max(len(data), SMALL_SPACE), MOST_WORK)
        small_gain = SMALL_GAIN + SMALL_GAIN_PER_ROW * len(data)
        while True:
            progress.report(f"choosing weights on {len(data):,} rows", len(evidence))
            space, noise = self._space, (data.stated + self.jitter) * self.inflation
            with blas_threads(min(len(data), space.size)):
                found = data.posterior(space, self.spectrum.variances(space), noise)
            evidence.append(found.evidence)
            work -= found.work
            if len(evidence) >= FEWEST_ROUNDS and self._rounds > OUTLINE_ROUNDS + 1:
                settled = np.ptp(evidence[-3:]) < small_gain
                if settled or _is_exact(found) or work < 0 or len(evidence) >= MOST_ROUNDS:
                    return found
            self._learn(data, found)

    def _learn(self, data: Measurements, found: Posterior, growth: int = 1) -> None:
        """Update everything, for a next round on `growth` times as many rows."""
        with blas_threads():
            freedom = found.freedom()
            precision = float((freedom / found.noise).sum())
            singly = self._rounds >= OUTLINE_ROUNDS
            self.spectrum.learn(found, singly=singly)
            self._rounds += 1
            drop = self._learn_noise(data, found, freedom)
            if self._fixed:
                return
            wanted = found.space.frequencies[found.resolved > RESOLVED]
            if singly and data.samples.q <= 3:  # beyond that there is no fast transform
                modes, variances = scan(data, found, precision)
                self.spectrum.add_lines(modes, variances)
                wanted = np.vstack([wanted, modes])
            size = largest_size(len(data) * growth, data.samples.q)
            floor = NEGLIGIBLE / (precision * growth * max(drop, 1))
            self._space = self.spectrum.strongest(size, floor, wanted)

    def _learn_noise(self, data: Measurements, found: Posterior, freedom: Floats) -> float:
        """MacKay's update of the noise. Returns the factor by which a typical row's has dropped."""
        squares, before = found.residuals**2, data.stated + self.jitter
        ratio = (squares / found.noise / before).sum() / (freedom / before).sum()
        self.jitter = max(float(self.jitter * ratio), LEAST_NOISE)
        after = data.stated + self.jitter
        if self._robust:
            self.inflation = (STUDENT_FREEDOM + squares / after) / (STUDENT_FREEDOM + freedom)
        return float(np.median(before / after))


def largest_size(rows: int, q: int) -> int:
    """The most coefficients that a fit to this many rows may have."""
    size = min(max(PER_ROW * rows, min(SMALL_SPACE, 10 * rows + 50)), LARGEST_SPACE)
    # With no fast transform, every row costs size^2 operations.
    return size if q <= 3 else min(size, math.isqrt(int(MOST_WORK / rows)))


def _is_exact(found: Posterior) -> bool:
    """Whether even the leave-one-out errors are down at the least noise."""
    close = 100 * LEAST_NOISE
    return found.noise.max() < close and np.mean((found.residuals / found.freedom()) ** 2) < close


def _first_inflation(data: Measurements, earlier: Posterior | None) -> Floats:
    """Distrust the rows that are far from the `earlier` fit, or at first from the median."""
    guess = data.operator(earlier.space).forward(earlier.coefficients) if earlier else 0.0
    errors = data.values - guess - np.median(data.values - guess)
    ratios = errors**2 / _typical_square(errors)
    return np.where(ratios > WILD**2, ratios / (1 if earlier else FIRST_NOISE), 1)


def _typical_square(errors: Floats) -> float:
    """A variance that a quarter of the `errors` cannot spoil. Normal ones pass 1.15 that often."""
    return float(np.quantile(np.abs(errors), 0.75) / 1.15) ** 2 or 1.0
