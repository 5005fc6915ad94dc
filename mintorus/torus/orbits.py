"""The polynomials that have a group's symmetries. Each is a sum of waves over one mode's orbit."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.sparse import csr_array

from mintorus.runtime.arrays import Complexes, Floats, Ints
from mintorus.torus.frequencies import Space, canonical, unique_modes
from mintorus.torus.groups import Group


@dataclass(frozen=True, eq=False)
class Sums:
    """Columns that are each Re sum `amplitudes` * psi(`images`), over the arrays' second axis.

    `modes` lead the orbits. Unless `reflected`, the columns are the basis functions of `space`.
    """

    modes: Ints
    images: Ints
    amplitudes: Complexes
    even: tuple[int, ...]
    reflected: bool

    def take(self, index: Ints) -> Sums:
        parts = (each.take(index, 0) for each in (self.modes, self.images, self.amplitudes))
        return Sums(*parts, self.even, self.reflected)  # type: ignore[call-arg, arg-type]

    def about(self, centre: Floats) -> Sums:
        """With the mirrors moved from 0 to `centre`."""
        if not self.reflected:
            return self
        turned = self.amplitudes * np.exp(-1j * (self.images @ centre))
        return Sums(self.modes, self.images, turned, self.even, True)

    @cached_property
    def expanded(self) -> tuple[Space, csr_array | None]:
        """A space, and the columns' coefficients in it. None stands for the identity."""
        if not self.reflected:
            return Space(self.modes, self.even), None
        q = self.modes.shape[1]
        distinct, place = unique_modes(np.vstack([self.images.reshape(-1, q), np.zeros(q, int)]))
        space = Space(distinct, self.even)
        by_slot = np.full(2 * len(distinct), -1)
        by_slot[space.slots] = np.arange(space.size)
        rows = by_slot.reshape(-1, 2)[place[:-1]].ravel()
        values = self.amplitudes.conj().view(float).ravel()
        (kept,) = np.nonzero((rows >= 0) & (values != 0))
        entries = values[kept], (rows[kept], kept // (2 * self.images.shape[1]))
        return space, csr_array(entries, (space.size, len(self.modes)))


class Orbits:
    """A cosine and a sine for each of the `modes` that leads its orbit, unless they cancel.

    The modes are distinct and canonical, in a space's order. The `sums` are orthonormal, with their
    mirrors at 0, and `sources` says which of the modes leads each.
    """

    def __init__(self, group: Group, modes: Ints, even: tuple[int, ...]) -> None:
        self.modes, q = modes, modes.shape[1]
        (allowed,) = np.nonzero(group.allows(modes))
        modes = modes[allowed]
        elements = group.elements or {tuple(map(tuple, np.eye(q, dtype=int))): 1}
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
        self.sources = allowed[leader]
        self.sums = Sums(
            modes[leader],
            np.ascontiguousarray(images[:, leader].swapaxes(0, 1)),
            np.ascontiguousarray(amplitudes.T),
            even,
            bool(group.reflections),
        )


def symmetric_sums(group: Group, modes: Ints, even: tuple[int, ...], centre: Floats) -> Sums:
    """The columns that any `modes` lead. If the group allows none of them, that is the constant."""
    return _sums(group, modes.astype(np.int64).tobytes(), modes.shape[1], even).about(centre)


@lru_cache(maxsize=32)
def _sums(group: Group, packed: bytes, q: int, even: tuple[int, ...]) -> Sums:
    """The modes come `packed` as bytes, since the steps of a search often have the same ones."""
    modes = np.frombuffer(packed, np.int64).reshape(-1, q)
    if not group.allows(modes).any():
        group, modes = Group(group.reflections), np.zeros((1, q), int)
    return Orbits(group, unique_modes(canonical(modes, even)[0])[0], even).sums
