"""The values of waves at some rows. A search asks for much the same ones at every step."""

from collections.abc import Callable, Sequence
from itertools import count, repeat

import numpy as np

from mintorus.linalg.operators import Operator
from mintorus.runtime.arrays import Floats, Ints
from mintorus.torus.frequencies import Space

CHUNK_ENTRIES = 2**18  # waves are transposed in pieces that stay in cache
SPARE = 2  # a new table has room for this many times the waves that are wanted at once


class WaveTable:
    """Waves that have been evaluated, one to a row of this `length`."""

    def __init__(self, length: int) -> None:
        self._values = np.empty((0, length))
        self._places: dict[bytes, int] = {}

    def look_up(
        self, spaces: Sequence[Space], operator: Callable[[Space], Operator]
    ) -> tuple[Floats, Ints]:
        """The table, and the row in it of each basis function of each of `spaces` in turn.

        Those that it lacks are the columns of a space's `operator`.
        """
        names = [name for space in spaces for name in _names(space)]
        places = np.fromiter(map(self._places.get, names, repeat(-1)), int, len(names))
        if (missing := places < 0).any():
            modes = np.vstack([space.frequencies for space in spaces])
            new = Space(modes[missing], spaces[0].even)
            self._add(new, operator(new), names)
            places = np.fromiter(map(self._places.get, names), int, len(names))
        return self._values[: len(self._places)], places

    def _add(self, space: Space, operator: Operator, wanted: list[bytes]) -> None:
        """When the table is full, the waves that are not `wanted` are dropped."""
        if len(self._places) + space.size > len(self._values):
            self._keep(self._places.keys() & wanted, space.size)
        start = len(self._places)
        added, step = self._values[start : start + space.size], 1 + CHUNK_ENTRIES // space.size
        for first in range(0, added.shape[1], step):
            added[:, first : first + step] = operator.rows(slice(first, first + step)).T
        self._places.update(zip(_names(space), count(start)))

    def _keep(self, names: set[bytes], room: int) -> None:
        # A cosine and its sine are added together, and so they are kept together.
        modes = {name[:-1] for name in names}
        kept = {name: place for name, place in self._places.items() if name[:-1] in modes}
        values = np.empty((SPARE * (len(kept) + room), self._values.shape[1]))
        values[: len(kept)] = self._values[list(kept.values())]
        self._values, self._places = values, dict(zip(kept, count()))


def _names(space: Space) -> list[bytes]:
    """For each basis function, the bytes of its mode, and a last one that is 1 for a sine."""
    modes = np.ascontiguousarray(space.frequencies, np.int64).view(np.uint8)
    names = np.column_stack([modes, (space.slots % 2).astype(np.uint8)])
    return np.ascontiguousarray(names).view(f"V{names.shape[1]}").ravel().tolist()
