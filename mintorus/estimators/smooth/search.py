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
WORK_PER_ROW, MOST_WORK = 3e7, 1.5e11  # in floating-point operations
TRANSFORM_WORK = 5e4  # for each row
# Single modes get their own weights once the outline has had this many rounds.
OUTLINE_ROUNDS = 3


class Search:
    """The state of the search. With a `space`, only the weights and the noise are chosen.

    A row's noise is the variance that the user stated plus `jitter`, which is at most `ceiling`.
    If `robust`, each row's is then inflated as Student's t distribution has it.
    """

    def __init__(
        self,
        data: Measurements,
        space: Space | None,
        symmetry: Symmetry,
        ceiling: float = math.inf,
        robust: bool = False,
    ) -> None:
        self._data, self._robust, self._fixed = data, robust, space is not None
        self._ceiling = max(ceiling, LEAST_NOISE)
        self._spectrum, self._rounds = Spectrum(data.samples.domain, symmetry), 0
        self._stages = [len(data)]
        while self._stages[0] > FIRST_ROWS:
            self._stages.insert(0, self._stages[0] // GROWTH)
        none = np.zeros((0, data.samples.q), int)
        self._space = space or self._spectrum.strongest(self._size(self._stages[0]), 1e-30, none)
        self._spectrum.normalise(self._space)
        self.jitter, self.inflation = FIRST_NOISE, np.ones(self._stages[0])

    def run(self) -> Posterior:
        """The posterior of all the rows, for the weights at which the search ends."""
        for count in self._stages:
            posterior = self._stage(self._data.thinned(count))
        return posterior

    def _stage(self, data: Measurements) -> Posterior:
        self.inflation = np.ones(len(data))
        evidence: list[float] = []
        work = min(WORK_PER_ROW * max(len(data), SMALL_SPACE), MOST_WORK)
        while True:
            progress.report(f"choosing weights on {len(data):,} rows", len(evidence))
            with blas_threads(min(len(data), self._space.size)):
                noise = (data.stated + self.jitter) * self.inflation
                posterior = data.posterior(
                    self._space, self._spectrum.variances(self._space), noise
                )
            evidence.append(posterior.evidence)
            work -= _work(len(data), self._space.size)
            done = self._settled(evidence, len(data)) or (
                work < 0 and len(evidence) >= FEWEST_ROUNDS
            )
            if done and data is self._data:
                return posterior
            with blas_threads():
                self._learn(data, posterior, GROWTH if done else 1)
            if done:
                return posterior

    def _settled(self, evidence: list[float], rows: int) -> bool:
        if self._rounds < OUTLINE_ROUNDS + 2 or len(evidence) < 3:
            return False
        gain = np.ptp(evidence[-3:])
        return (
            gain < SMALL_GAIN + SMALL_GAIN_PER_ROW * min(rows, 10_000)
            or len(evidence) >= MOST_ROUNDS
        )

    def _learn(self, data: Measurements, posterior: Posterior, growth: int) -> None:
        """Update everything, for a next round on `growth` times as many rows."""
        freedom = posterior.freedom()
        precision = float((freedom / posterior.noise).sum())
        singly = self._rounds >= OUTLINE_ROUNDS
        self._spectrum.learn(posterior, singly=singly)
        self._rounds += 1
        drop = self._learn_noise(data, posterior, freedom)
        if self._fixed:
            return
        wanted = posterior.space.frequencies[posterior.resolved > RESOLVED]
        if singly and data.samples.q <= 3:  # beyond that there is no fast transform
            modes, variances = scan(data, posterior, precision)
            self._spectrum.add_lines(modes, variances)
            wanted = np.vstack([wanted, modes])
        floor = NEGLIGIBLE / (precision * growth * max(drop, 1))
        self._space = self._spectrum.strongest(self._size(len(data) * growth), floor, wanted)

    def _learn_noise(self, data: Measurements, posterior: Posterior, freedom: Floats) -> float:
        """MacKay's update of the noise. Returns the factor by which a typical row's has dropped."""
        squares, before = posterior.residuals**2, data.stated + self.jitter
        ratio = (squares / posterior.noise / before).sum() / (freedom / before).sum()
        self.jitter = float(np.clip(self.jitter * ratio, LEAST_NOISE, self._ceiling))
        after = data.stated + self.jitter
        if self._robust:
            self.inflation = (STUDENT_FREEDOM + squares / after) / (STUDENT_FREEDOM + freedom)
        return float(np.median(before / after))

    def _size(self, rows: int) -> int:
        size = min(max(PER_ROW * rows, min(SMALL_SPACE, 10 * rows + 50)), LARGEST_SPACE)
        if self._data.samples.q > 3:  # every row then costs size^2 operations
            return min(size, math.isqrt(int(MOST_WORK / rows)))
        return size


def _work(rows: int, size: int) -> float:
    return (size**3 if size < rows else 2 * size * rows**2 + rows**3) + TRANSFORM_WORK * rows
