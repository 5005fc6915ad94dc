"""Several operators as one, and the operator that measures all the data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mintorus.linalg.operators import Operator
from mintorus.runtime.arrays import EPS, Floats
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Space
from mintorus.torus.samples import Samples
from mintorus.torus.transforms import Points

if TYPE_CHECKING:
    from mintorus.torus.normal import NormalMatrix


class Stacked(Operator):
    """The rows of each of `parts` in turn."""

    def __init__(self, parts: Sequence[Operator]) -> None:
        self.parts = parts
        self._starts = np.cumsum([0, *(part.shape[0] for part in parts)])
        self.shape = (int(self._starts[-1]), parts[0].shape[1])

    def forward(self, coefficients: Floats) -> Floats:
        return np.concatenate([part.forward(coefficients) for part in self.parts])

    def adjoint(self, weights: Floats) -> Floats:
        return np.sum([part.adjoint(share) for part, share in self._shares(weights)], axis=0)

    def rows(self, index: Any = slice(None)) -> Floats:
        wanted = np.arange(self.shape[0])[index]
        matrix = np.empty((len(wanted), self.shape[1]))
        for part, start in zip(self.parts, self._starts, strict=False):
            if (own := (wanted >= start) & (wanted < start + part.shape[0])).any():
                matrix[own] = part.rows(wanted[own] - start)
        return matrix

    def add_gram(self, weights: Floats, normal: NormalMatrix) -> None:
        for part, share in self._shares(weights):
            part.add_gram(share, normal)

    @property
    def sizes(self) -> Floats:
        return np.max([part.sizes for part in self.parts], axis=0)

    @property
    def accuracy(self) -> float:
        return max(part.accuracy for part in self.parts) + EPS * len(self.parts)

    def _shares(self, weights: Floats) -> list[tuple[Operator, Floats]]:
        return list(zip(self.parts, np.split(weights, self._starts[1:-1]), strict=True))


def measurements(samples: Samples, space: Space) -> tuple[Operator, Floats]:
    """The functionals l_j on `space`, and the data w_j: the values, then the observations."""
    values = Evaluation(space, Points(samples.angles))
    if not samples.observations:
        return values, samples.y
    others = [each.operator(samples.domain, space) for each in samples.observations]
    data = np.concatenate([samples.y, *(each.values for each in samples.observations)])
    return Stacked([values, *others]), data
