"""The values of waves at some rows. A search asks for much the same ones at every step."""

from collections.abc import Callable
from functools import cache

import numpy as np

from mintorus.linalg.operators import Operator
from mintorus.runtime.arrays import Floats, Ints
from mintorus.torus.frequencies import Space

CHUNK_ENTRIES = 2**18  # waves are transposed in pieces that stay in cache
SPARE = 2  # a new table has room for this many times the modes that are wanted at once


class WaveTable:
    """The cosine and the sine of each mode that has been asked for, at `length` rows."""

    def __init__(self, length: int, even: tuple[int, ...]) -> None:
        self._values, self._even = np.empty((0, 2, length)), even
        self._index(np.zeros(0, np.int64))

    def look_up(self, modes: Ints, operator: Callable[[Space], Operator]) -> tuple[Floats, Ints]:
        """The table, (modes, 2, rows), and the place in it of each of the canonical `modes`.

        Those that it lacks are the columns of a space's `operator`.
        """
        keys = _keys(modes)
        found = self._sorted.searchsorted(keys)
        if (missing := self._sorted[found] != keys).any():
            new = Space(modes[missing], self._even)
            self._add(new, operator(new), self._order[found[~missing]])
            found = self._sorted.searchsorted(keys)
        return self._values[: len(self._keys)], self._order[found]

    def _add(self, space: Space, operator: Operator, wanted: Ints) -> None:
        """When the table is full, all but the places that are `wanted` are dropped."""
        keys, count, length = self._keys, len(space.modes), self._values.shape[2]
        if len(keys) + count > len(self._values):
            kept = np.unique(wanted)
            keys, values = keys[kept], np.zeros((SPARE * (len(kept) + count), 2, length))
            values[: len(kept)] = self._values[kept]
            self._values = values
        added, step = self._values[len(keys) :].reshape(-1, length), 1 + CHUNK_ENTRIES // space.size
        for rows in (slice(first, first + step) for first in range(0, length, step)):
            added[space.slot_index, rows] = operator.rows(rows).T
        self._index(np.concatenate([keys, _keys(space.modes)]))

    def _index(self, keys: Ints) -> None:
        self._keys, self._order = keys, keys.argsort()
        self._sorted = np.append(keys[self._order], np.iinfo(np.int64).max)


def _keys(modes: Ints) -> Ints:
    """A linear hash. Two modes share one with a chance of about 2^-64."""
    return modes @ _multipliers(modes.shape[-1])


@cache
def _multipliers(q: int) -> Ints:
    return np.random.default_rng(0).integers(-(2**63), 2**63, q) | 1
