"""Tables of exp(i k x) along one input. The exponentials are the dearest part of a small job."""

import math

import numpy as np

from mintorus.runtime.arrays import Complexes, Floats, Ints

# Splitting pays from about this many entries, if it spares all but this share of the exponentials.
FEWEST_SPLIT, SPLIT_SHARE = 1000, 0.5


def phasors(angles: Floats, k: Ints, order: int = 0, even: bool = False) -> Complexes:
    """The derivative of `order` of exp(i k x), or of cos(k x) if `even`, for ascending `k`.

    It has a row for each of `angles`.
    """
    low, high = int(k[0]), int(k[-1])
    if len(angles) * len(k) < FEWEST_SPLIT or 2 * math.sqrt(high - low) > SPLIT_SHARE * len(k):
        table = np.exp(1j * np.outer(angles, k))
    else:
        coarse, fine = split_phasors(angles, low, high)
        products = (coarse[:, :, None] * fine[:, None]).reshape(len(angles), -1)
        table = products.take(k - low + low % fine.shape[1], axis=1)
    if order:
        table *= (1j * k) ** order
    if even:
        table.imag = 0
    return table


def split_phasors(angles: Floats, low: int, high: int) -> tuple[Complexes, Complexes]:
    """Coarse and fine tables, whose products give exp(i k x) for k from `low` to `high`.

    The fine one has each k below a step, and the coarse one the multiples of that step.
    """
    phases, step = 1j * angles[:, None], math.isqrt(high - low) + 1
    multiples = np.arange(low - low % step, high + 1, step)
    return np.exp(phases * multiples), np.exp(phases * np.arange(step))
