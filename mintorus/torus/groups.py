"""Groups of symmetries."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mintorus.runtime.arrays import Ints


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

    @property
    def residue(self) -> int:
        """That of direction . k, modulo the order, for the modes k that are allowed."""
        return (self.sign < 0) * self.order // 2

    def allows(self, modes: Ints) -> np.ndarray:
        along = modes @ np.array(self.direction)
        return (along % self.order if self.order else along) == self.residue


@dataclass(frozen=True)
class Group:
    """All that these symmetries generate."""

    reflections: tuple[Reflection, ...] = ()
    repeats: tuple[Repeat, ...] = ()

    @property
    def generator_count(self) -> int:
        return len(self.reflections) + len(self.repeats)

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
