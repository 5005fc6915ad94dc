"""The noise of the rows, and how a posterior improves it."""

import numpy as np

from mintorus.gp.measurements import LEAST_NOISE, Measurements
from mintorus.gp.posterior import Posterior
from mintorus.runtime.arrays import Floats

FIRST_NOISE = 0.03  # of the data's variance
STUDENT_FREEDOM = 3.0  # with this many, up to a quarter of the rows may be wild
WILD = 3.0  # deviations, past which a row starts out distrusted


class Noise:
    """A `jitter` for each pool of rows, on top of the variances that the user stated.

    If `robust`, each sample's variance also has an `inflation`, as Student's t distribution has it.
    """

    def __init__(self, data: Measurements, robust: bool) -> None:
        self._robust = robust
        self.signal = _typical_square(data.sampled.values) if robust else 1.0
        self.jitter = np.full(len(data.batches), FIRST_NOISE * self.signal)
        self.inflation: Floats = np.ones(1)

    def variances(self, data: Measurements) -> Floats:
        return data.noise(self.jitter, self.inflation)

    def begin(self, data: Measurements, earlier: Posterior | None) -> None:
        """For new rows: distrust those far from the `earlier` fit, or at first from the median."""
        if self._robust:
            errors = data.sampled.values
            if earlier:
                errors = errors - data.sampled.operator(earlier.space).forward(earlier.coefficients)
            ratios = (errors - np.median(errors)) ** 2 / _typical_square(errors)
            self.inflation = np.where(ratios > WILD**2, ratios / (1 if earlier else FIRST_NOISE), 1)

    def learn(self, data: Measurements, found: Posterior, freedom: Floats) -> float:
        """MacKay's update. Returns the factor by which a typical row's variance has dropped."""
        before, squares = data.noise(self.jitter, np.ones(1)), found.residuals**2
        seen, expected = np.zeros((2, len(self.jitter)))
        parts = data.split(squares / found.noise / before), data.split(freedom / before)
        for batch, misfits, shares in zip(data.batches, *parts, strict=True):
            seen[batch.pool] += batch.share * misfits.sum()
            expected[batch.pool] += batch.share * shares.sum()
        ratios = np.divide(seen, expected, out=np.ones_like(seen), where=expected > 0)
        self.jitter = np.maximum(self.jitter * ratios, LEAST_NOISE)
        after = data.noise(self.jitter, np.ones(1))
        if self._robust:
            inflation = (STUDENT_FREEDOM + squares / after) / (STUDENT_FREEDOM + freedom)
            self.inflation = data.split(inflation)[0]
        return float(np.median(before / after))


def _typical_square(values: Floats) -> float:
    """A variance that a quarter of the `values` cannot spoil: normal ones pass 1.15 that often."""
    return float(np.quantile(np.abs(values - np.median(values)), 0.75) / 1.15) ** 2 or 1.0
