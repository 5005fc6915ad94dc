"""Symmetries, whole or partial, as the sets of coefficients that each one makes small."""

from functools import lru_cache
from itertools import combinations

import numpy as np

from mintorus.runtime.arrays import Floats
from mintorus.torus.frequencies import Space

MOST_REPEATS = 12
EMPTY = np.array([1e-9, 1e-9, 0, 0, 0])  # added to the moments, so that no power or count is zero


class Patterns:
    """Masks (patterns, coefficients) of what each pattern `silences` and what it `favours`.

    The patterns and their order depend on the domain alone.
    """

    def __init__(self, space: Space) -> None:
        k, sine = space.frequencies.T, space.slots % 2 == 1
        periodic = [j for j in range(space.q) if j not in space.even]
        waving = k[periodic].any(axis=0)
        # Each entry splits some coefficients in two, and either side may be the small one.
        splits = [(sine, waving)]  # even or odd
        splits += [(sine ^ (k[j] % 2 == 1), waving) for j in periodic]  # so about a quarter turn
        splits += [(each % 2 == 1, each != 0) for each in k]  # kept or negated by half a turn
        found = splits + [(~side, among) for side, among in splits]
        for each in k[periodic]:  # repeats several times in one period
            found += [(each % m != 0, each != 0) for m in range(3, MOST_REPEATS + 1)]
        for a, b in combinations(k[periodic], 2):
            found.append(((a + b) % 2 == 1, waving))  # kept by half a turn of two inputs
            found += [(a != b, a * b != 0), (a != -b, a * b != 0)]  # only their sum or difference
        side, among = np.array(found).transpose(1, 0, 2)
        self.silences, self.favours = side & among, ~side & among

    def support(self, powers: Floats, counts: Floats) -> Floats:
        """Twice the log-likelihood that each pattern gains by a lower variance on its one side.

        Each power is a sum of squares with `counts` degrees of freedom, of variance 1 if there is
        no pattern. Powers that scatter more than such sums would are trusted less.
        """
        moments = np.column_stack([powers, counts, powers**2, powers * counts, counts**2])
        low, high = (self.silences @ moments + EMPTY).T, (self.favours @ moments + EMPTY).T
        gain = _misfit(low + high) - _misfit(low) - _misfit(high)
        dispersion = (_scatter(low) + _scatter(high)) / (2 * (low[1] + high[1]))
        return np.where(low[0] / low[1] < high[0] / high[1], gain / np.maximum(dispersion, 1), 0)


patterns_of = lru_cache(maxsize=2)(Patterns)


def _misfit(moments: Floats) -> Floats:
    power, count = moments[:2]
    return count * np.log(power / count)


def _scatter(moments: Floats) -> Floats:
    """sum (power / variance - count)^2, at the variance that fits best."""
    power, count, squares, products, square_counts = moments
    return squares * (count / power) ** 2 - 2 * products * count / power + square_counts
