"""Groups of symmetries, and the polynomials that have them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mintorus.runtime.arrays import Floats, Ints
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
        q = modes.shape[1]
        elements = self.elements
        signs = np.array(list(elements.values()))[:, None]
        flat, conjugates = canonical((modes @ np.array(list(elements))).reshape(-1, q), even)
        images, conjugates = flat.reshape(len(signs), -1, q), conjugates.reshape(len(signs), -1)
        changes = images - modes
        order = np.take_along_axis(changes, (changes != 0).argmax(axis=2)[..., None], 2)[..., 0]
        leads = ((order <= 0) & self.allows(flat).reshape(order.shape)).all(axis=0)
        # The amplitude of each image, in the orbit's sum of cosines and in that of sines.
        amplitudes = np.stack([signs + 0j * conjugates, -1j * signs * conjugates], axis=2)
        own = (amplitudes * (order == 0)[..., None]).sum(axis=0)
        own[~np.delete(modes, even, axis=1).any(axis=1), 1] = 0
        leader, phase = np.nonzero(leads[:, None] & (own != 0))
        amplitudes = amplitudes[:, leader, phase] / np.sqrt(len(signs) * np.abs(own[leader, phase]))
        images = images[:, leader]
        entries = np.nonzero(amplitudes)
        images, amplitudes = images[entries], amplitudes[entries]
        amplitudes = amplitudes * np.exp(-1j * (images @ centre))
        distinct, place = unique_modes(np.vstack([images, np.zeros(q, int)]))
        space = Space(distinct, even)
        pairs = np.add.outer(2 * place[:-1], [0, 1]).ravel()
        values, columns = amplitudes.conj().view(float), np.repeat(entries[1], 2)
        kept = values != 0
        places = np.searchsorted(space.slots, pairs[kept]), columns[kept]
        return space, csr_array((values[kept], places), (space.size, len(leader))), modes[leader]
