"""Linear maps of a polynomial's coefficients that need not be stored as matrices."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mintorus.runtime.arrays import EPS, Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from mintorus.torus.evaluation import Evaluation
    from mintorus.torus.normal import NormalMatrix


class Operator(ABC):
    """A matrix A of shape (rows, coefficients)."""

    shape: tuple[int, int]

    @abstractmethod
    def forward(self, coefficients: Floats) -> Floats:
        """A c."""

    @abstractmethod
    def adjoint(self, weights: Floats) -> Floats:
        """A' w."""

    @abstractmethod
    def rows(self, index: Any = slice(None)) -> Floats:
        """The dense twin: these rows of A."""

    @abstractmethod
    def add_gram(self, weights: Floats, normal: NormalMatrix) -> None:
        """Add A' diag(w) A to `normal`, for w >= 0."""

    @property
    @abstractmethod
    def sizes(self) -> Floats:
        """For each column, a bound on its entries."""

    @property
    def accuracy(self) -> float:
        """A computed product is exact for a matrix whose entries are within this times `sizes`."""
        return EPS * (self.shape[1] + 2)

    def roughly(self) -> Operator:
        """The same map to about eight digits, if that is quicker. No proof may rest on it."""
        return self

    def kernel(self, variances: Floats) -> Floats:
        """A diag(variances) A'."""
        rows = self.rows() * np.sqrt(variances)
        return rows @ rows.T

    @cached_property
    def gain(self) -> float:
        """The size of the largest entry."""
        return float(self.sizes.max()) or 1.0

    @cached_property
    def gram_diagonal(self) -> Floats | None:
        """The diagonal of A' A, if that matrix is known to be diagonal."""
        return None


class Diagonal(Operator):
    def __init__(self, entries: Floats) -> None:
        self.entries = entries
        self.shape = (len(entries), len(entries))

    def forward(self, coefficients: Floats) -> Floats:
        return self.entries * coefficients

    def adjoint(self, weights: Floats) -> Floats:
        return self.entries * weights

    def rows(self, index: Any = slice(None)) -> Floats:
        columns = np.arange(self.shape[1])
        return self.entries * (columns[index, None] == columns)

    def add_gram(self, weights: Floats, normal: NormalMatrix) -> None:
        normal.add_diagonal(weights * self.entries**2)

    @property
    def sizes(self) -> Floats:
        return np.abs(self.entries)

    @property
    def accuracy(self) -> float:
        return EPS

    @cached_property
    def gram_diagonal(self) -> Floats:
        return self.entries**2


class Dense(Operator):
    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix
        self.shape = (matrix.shape[0], matrix.shape[1])

    def forward(self, coefficients: Floats) -> Floats:
        return self.matrix @ coefficients

    def adjoint(self, weights: Floats) -> Floats:
        return weights @ self.matrix

    def rows(self, index: Any = slice(None)) -> Floats:
        return self.matrix[index]

    def add_gram(self, weights: Floats, normal: NormalMatrix) -> None:
        normal.add_rows(self.matrix, weights)

    @property
    def sizes(self) -> Floats:
        return np.abs(self.matrix).max(axis=0)


class Picked(Operator):
    """The rows `index` of another operator, each times its entry of `factors`."""

    def __init__(self, inner: Operator, index: Ints, factors: Floats) -> None:
        self.inner, self.index, self.factors = inner, index, factors
        self.shape = (len(index), inner.shape[1])

    def forward(self, coefficients: Floats) -> Floats:
        return self.factors * self.inner.forward(coefficients)[self.index]

    def adjoint(self, weights: Floats) -> Floats:
        return self.inner.adjoint(self._spread(self.factors * weights))

    def rows(self, index: Any = slice(None)) -> Floats:
        return self.factors[index, None] * self.inner.rows(self.index[index])

    def add_gram(self, weights: Floats, normal: NormalMatrix) -> None:
        self.inner.add_gram(self._spread(self.factors**2 * weights), normal)

    def _spread(self, values: Floats) -> Any:
        return np.bincount(self.index, values, self.inner.shape[0])

    @property
    def sizes(self) -> Floats:
        return np.abs(self.factors).max() * self.inner.sizes

    @property
    def accuracy(self) -> float:
        return self.inner.accuracy + EPS


class Mapped(Operator):
    """An evaluation in another space, after the sparse `matrix` that leads there."""

    def __init__(self, inner: Evaluation, matrix: csr_array) -> None:
        self.inner, self.matrix = inner, matrix
        self.shape = (inner.shape[0], matrix.shape[1])

    def forward(self, coefficients: Floats) -> Floats:
        return self.inner.forward(self.matrix @ coefficients)

    def adjoint(self, weights: Floats) -> Floats:
        return self.inner.adjoint(weights) @ self.matrix

    def rows(self, index: Any = slice(None)) -> Floats:
        return self.inner.rows(index) @ self.matrix

    def add_gram(self, weights: Floats, normal: NormalMatrix) -> None:
        image = type(normal)(self.inner.space)
        self.inner.add_gram(weights, image)
        normal.add_matrix(self.matrix.T @ image.symmetric() @ self.matrix)

    @property
    def sizes(self) -> Floats:
        return self.inner.sizes @ abs(self.matrix)

    @property
    def accuracy(self) -> float:
        return self.inner.accuracy + super().accuracy
