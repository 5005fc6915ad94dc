"""Several operators, one above the other."""

from typing import Any

import numpy as np

from mintorus.torus.arrays import Floats
from mintorus.torus.normal import NormalMatrix
from mintorus.torus.operators import Operator


class Stacked(Operator):
    def __init__(self, parts: list[Operator]) -> None:
        self.parts = parts
        self._starts = np.cumsum([0, *(part.shape[0] for part in parts)])
        self.shape = (int(self._starts[-1]), parts[0].shape[1])

    def forward(self, coefficients: Floats) -> Floats:
        return np.concatenate([part.forward(coefficients) for part in self.parts])

    def adjoint(self, weights: Floats) -> Floats:
        return np.sum([part.adjoint(share) for part, share in self._split(weights)], axis=0)

    def rows(self, index: Any = slice(None)) -> Floats:
        wanted = np.arange(self.shape[0])[index]
        owner = np.searchsorted(self._starts, wanted, side="right") - 1
        if not owner.any():  # the usual case, which needs no copy
            return self.parts[0].rows(wanted)
        matrix = np.empty((len(wanted), self.shape[1]))
        for j in np.unique(owner):
            matrix[owner == j] = self.parts[j].rows(wanted[owner == j] - self._starts[j])
        return matrix

    def add_gram(self, weights: Floats, normal: NormalMatrix) -> None:
        for part, share in self._split(weights):
            part.add_gram(share, normal)

    @property
    def sizes(self) -> Floats:
        return np.max([part.sizes for part in self.parts], axis=0)

    def _split(self, by_row: Floats) -> list[tuple[Operator, Floats]]:
        return list(zip(self.parts, np.split(by_row, self._starts[1:-1]), strict=True))
