"""Groups of symmetries, and the polynomials that have them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mintorus.runtime.arrays import Complexes, Floats, Ints, frozen
from mintorus.torus.frequencies import Space, canonical, unique_modes


class Reflection(NamedTuple):
    """f(centre + `matrix` z) = `sign` f(centre + z), where the matrix flips or exchanges inputs."""

    matrix: tuple[tuple[int, ...], ...]
    sign: int


class Repeat(NamedTuple):
    """A shift by 1 / `order` of a turn along `direction` multiplies f by `sign`.

    Order 0 stands for every shift. On an interval, half a turn is its mirror.
    """

    direction: tuple[int, ...]
    order: int
    sign: int

    def allows(self, modes: Ints) -> np.ndarray:
        along = modes @ np.array(self.direction)
        return (along % self.order if self.order else along) == (self.sign < 0) * self.order // 2


@dataclass(frozen=True)
class Group:
    """All that these symmetries generate."""

    reflections: tuple[Reflection, ...] = ()
    repeats: tuple[Repeat, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.reflections or self.repeats)

    def plus(self, symmetry: Reflection | Repeat) -> Group:
        if isinstance(symmetry, Reflection):
            return Group((*self.reflections, symmetry), self.repeats)
        return Group(self.reflections, (*self.repeats, symmetry))

    @cached_property
    def elements(self) -> dict[tuple[tuple[int, ...], ...], int]:
        """The sign of every product of the reflections."""
        found = dict(self.reflections)
        pending = list(self.reflections)
        while pending:
            first, sign = pending.pop()
            for second, other in self.reflections:
                product = tuple(map(tuple, np.matmul(first, second).tolist()))
                if product not in found:
                    found[product] = sign * other
                    pending.append(Reflection(product, sign * other))
        return found

    def strides(self, q: int) -> Ints:
        """For each input, a number that divides all its frequencies."""
        along = [[r for r in self.repeats if r.direction == tuple(u)] for u in np.eye(q, dtype=int)]
        return np.array([math.lcm(*(r.order for r in each if r.sign > 0)) for each in along])

    def allows(self, modes: Ints) -> np.ndarray:
        """Which modes have the repeats."""
        allowed = np.ones(len(modes), bool)
        for repeat in self.repeats:
            allowed &= repeat.allows(modes)
        return allowed

    def basis(
        self, modes: Ints, even: tuple[int, ...], centre: Floats
    ) -> tuple[Space, csr_array | None, Ints]:
        """A space, a basis of the symmetric polynomials in it, and the mode of each of those.

        There is a cosine and a sine for each of `modes` that leads its orbit, unless they cancel.
        """
        allowed = self.allows(modes)
        modes = modes[allowed] if allowed.any() else 0 * modes[:1]
        if not self.reflections:
            space = Space(modes, even)
            return space, None, space.frequencies
        orbits = _orbits(self, modes.astype(np.int64).tobytes(), modes.shape[1], even)
        values = (orbits.amplitudes * np.exp(-1j * (orbits.images @ centre))).conj().view(float)
        entries = np.bincount(orbits.places, values[orbits.parts], len(orbits.columns))
        shape = orbits.space.size, len(orbits.leaders)
        basis = csr_array((entries, orbits.columns, orbits.starts), shape, copy=True)
        basis.eliminate_zeros()
        return orbits.space, basis, orbits.leaders


class _Orbits(NamedTuple):
    """All of a symmetric basis that does not depend on the centre.

    Its columns are sums of `images` times `amplitudes`. These real and imaginary `parts` are added
    at `places` among the entries of a compressed matrix, with these `columns` and row `starts`.
    """

    space: Space
    leaders: Ints
    images: Ints
    amplitudes: Complexes
    parts: Ints
    places: Ints
    columns: Ints
    starts: Ints


@lru_cache(maxsize=32)
def _orbits(group: Group, packed: bytes, q: int, even: tuple[int, ...]) -> _Orbits:
    """The modes come `packed` as bytes, since the steps of a search often have the same ones."""
    modes = np.frombuffer(packed, np.int64).reshape(-1, q)
    elements = group.elements
    signs = np.array(list(elements.values()))[:, None]
    flat, conjugates = canonical((modes @ np.array(list(elements))).reshape(-1, q), even)
    images, conjugates = flat.reshape(len(signs), -1, q), conjugates.reshape(len(signs), -1)
    changes = images - modes
    order = np.take_along_axis(changes, (changes != 0).argmax(axis=2)[..., None], 2)[..., 0]
    leads = ((order <= 0) & group.allows(flat).reshape(order.shape)).all(axis=0)
    # The amplitude of each image, in the orbit's sum of cosines and in that of sines.
    amplitudes = np.stack([signs + 0j * conjugates, -1j * signs * conjugates], axis=2)
    own = (amplitudes * (order == 0)[..., None]).sum(axis=0)
    own[~np.delete(modes, even, axis=1).any(axis=1), 1] = 0
    leader, phase = np.nonzero(leads[:, None] & (own != 0))
    amplitudes = amplitudes[:, leader, phase] / np.sqrt(len(signs) * np.abs(own[leader, phase]))
    images = images[:, leader]
    entries = np.nonzero(amplitudes)
    images, amplitudes = images[entries], amplitudes[entries]
    distinct, place = unique_modes(np.vstack([images, np.zeros(q, int)]))
    space = Space(distinct, even)
    by_slot = np.full(2 * len(distinct), -1)
    by_slot[space.slots] = np.arange(space.size)
    rows = by_slot.reshape(-1, 2)[place[:-1]].ravel()
    (parts,) = np.nonzero(rows >= 0)
    width = max(len(leader), 1)
    flat, places = np.unique(rows[parts] * width + entries[1][parts // 2], return_inverse=True)
    starts = np.searchsorted(flat, width * np.arange(space.size + 1))
    leaders = frozen(modes[leader])
    return _Orbits(space, leaders, images, amplitudes, parts, places, flat % width, starts)
