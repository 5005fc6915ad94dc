"""Upper bounds on sums of (1 + |k|^2)^-s over the whole numbers k in q dimensions."""

import math
from functools import cache, lru_cache
from typing import Any

import numpy as np

from mintorus.runtime.arrays import EPS, Floats

COUNTED = 64  # terms with |k| below this are added up, and the others bounded by an integral
RADII = 2 ** np.arange(0, 100, 1 / 12)


@cache
def _counts(q: int) -> Floats:
    """How many k have |k|^2 = n, for each n below COUNTED^2."""
    if q == 0:
        return np.eye(1, COUNTED**2)[0]
    fewer, counts = _counts(q - 1), np.zeros(COUNTED**2)
    for k in range(1 - COUNTED, COUNTED):
        counts[k**2 :] += fewer[: COUNTED**2 - k**2]
    return counts


def tail(s: float, q: int, degree: Any = 0) -> Floats:
    """The sum over |k| >= `degree`."""
    if s <= q / 2:
        return np.full(np.shape(degree), np.inf)
    terms = _counts(q) * np.arange(1.0, COUNTED**2 + 1) ** -s
    counted = np.r_[terms[::-1].cumsum()[::-1], 0]
    first = np.ceil(np.minimum(degree, COUNTED) ** 2 - 1e-6).astype(int)
    # On the unit cube around k, |x| - sqrt(q) / 2 <= |k|: so each term is below an integral there.
    inner = np.maximum(degree, COUNTED) - math.sqrt(q)
    shell = 2 * np.pi ** (q / 2) / math.gamma(q / 2) * (1 + math.sqrt(q) / (2 * inner)) ** (q - 1)
    return (counted[first] + shell * inner ** (q - 2 * s) / (2 * s - q)) * (1 + EPS * len(terms))


def change(s: float, q: int, step: Any, power: int) -> Floats:
    """The norm in H^-s of a functional that is at most min(2, step |k|^power) on each wave.

    By parts: each rise of that bound, from one radius to the next, is paid by the whole tail.
    """
    squares = np.minimum(np.multiply.outer(step, RADII**power), 2) ** 2
    tails = _tails(s, q)
    return np.sqrt(squares[..., 0] * tails[0] + np.diff(squares, append=4) @ tails)


@lru_cache
def _tails(s: float, q: int) -> Floats:
    return tail(s, q, RADII)
