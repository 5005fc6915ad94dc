"""How far the evidence can be trusted. It takes the leave-one-out errors to be normal.

If a few are far larger than the rest, as with rainfall or where f is rough in one place, those rows
decide the evidence, and any part that happens to suit them would win.
"""

import numpy as np

from mintorus.gp.posterior import Posterior
from mintorus.runtime.arrays import Floats

HEAVY_TAILED = 2.5  # an excess kurtosis
PER_KURTOSIS, MOST_DOUBT = 3.0, 50.0
NOISY = 0.15  # a mean leave-one-out error, in deviations of y


def excess_kurtosis(scores: Floats) -> float:
    """About zero, or 0 if the tails are lighter than a normal law's."""
    squares = scores**2
    return max(float(np.mean((squares / (squares.mean() or 1)) ** 2)) - 3, 0.0)


def doubt(scores: Floats) -> float:
    """The gain in evidence that the tails of these scores could give by chance."""
    return min(PER_KURTOSIS * excess_kurtosis(scores), MOST_DOUBT)


def is_wild(posterior: Posterior) -> bool:
    """Whether the errors are large, and have heavy tails. Any detail of the fit is then noise."""
    heavy = excess_kurtosis(posterior.scores) > HEAVY_TAILED
    return heavy and bool(np.abs(posterior.left_out()).mean() > NOISY)
