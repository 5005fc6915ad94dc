"""Linear maps that need not be stored as matrices."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mintorus.linalg.normal import NormalMatrix, add_outer
from mintorus.runtime.arrays import EPS, Floats, Ints
from mintorus.runtime.limits import require_entries

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Index = slice | Ints

BLOCK_COLUMNS = 512  # enough for the BLAS to reach its full speed, without copying a whole matrix
SMALL_ENTRIES = 2**12


def column_blocks(count: int) -> list[slice]:
    return [slice(start, start + BLOCK_COLUMNS) for start in range(0, count, BLOCK_COLUMNS)]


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
    def rows(self, index: Index = slice(None)) -> Floats:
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

    @property
    def errors(self) -> Floats:
        """For each column, the rounding that a unit coefficient can add to an entry of A c."""
        return self.accuracy * self.sizes

    def roughly(self) -> Operator:
        """The same map to about eight digits, if that is quicker. No proof may rest on it."""
        return self

    def gram(self, weights: Floats) -> NormalMatrix:
        """A' diag(w) A, for w >= 0."""
        normal = NormalMatrix(self.shape[1])
        self.add_gram(weights, normal)
        return normal

    def kernel(self, variances: Floats) -> Floats:
        """A diag(variances) A'."""
        require_entries(2 * self.shape[0] * self.shape[1])
        rows = self.rows() * np.sqrt(variances)
        return rows @ rows.T

    def upper_kernel(self, variances: Floats) -> Floats:
        """A new array with the upper triangle of `kernel`. The rest has no meaning."""
        return self.kernel(variances)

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

    def rows(self, index: Index = slice(None)) -> Floats:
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

    def rows(self, index: Index = slice(None)) -> Floats:
        return self.matrix[index]

    def add_gram(self, weights: Floats, normal: NormalMatrix) -> None:
        normal.add_rows(self.matrix, weights)

    def upper_kernel(self, variances: Floats) -> Floats:
        lower: Floats = np.zeros((self.shape[0],) * 2, order="F")
        for part in column_blocks(self.shape[1]):
            lower = add_outer(lower, self.matrix[:, part] * np.sqrt(variances[part]))
        return lower.T

    @cached_property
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

    def rows(self, index: Index = slice(None)) -> Floats:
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
    """An operator on another space, after the sparse `matrix` that leads there."""

    def __init__(self, inner: Operator, matrix: csr_array) -> None:
        self.inner, self.matrix = inner, matrix
        self.shape = (inner.shape[0], matrix.shape[1])

    @cached_property
    def _maps(self) -> tuple[Any, Any]:
        """The matrix and its transpose, whole if that is quicker than SciPy's checks."""
        small = math.prod(self.matrix.shape) <= SMALL_ENTRIES
        matrix = self.matrix.toarray() if small else self.matrix
        return matrix, matrix.T

    def forward(self, coefficients: Floats) -> Floats:
        return self.inner.forward(self._maps[0] @ coefficients)

    def adjoint(self, weights: Floats) -> Floats:
        return self._maps[1] @ self.inner.adjoint(weights)

    def rows(self, index: Index = slice(None)) -> Floats:
        return self.inner.rows(index) @ self._maps[0]

    def add_gram(self, weights: Floats, normal: NormalMatrix) -> None:
        if self.inner.shape[1] > 2 * max(self.shape):  # its normal matrix would be the dearer one
            Dense(self.rows()).add_gram(weights, normal)
        else:
            self.inner.add_gram(weights, normal.through(self.matrix))

    @cached_property
    def sizes(self) -> Floats:
        return abs(self._maps[1]) @ self.inner.sizes

    @property
    def accuracy(self) -> float:
        return self.inner.accuracy + super().accuracy

    @cached_property
    def errors(self) -> Floats:
        terms = np.diff(self.matrix.tocsr().indptr).max()
        return abs(self._maps[1]) @ self.inner.errors + EPS * terms * self.sizes


class Stacked(Operator):
    """The rows of each of `parts` in turn, times that part's entry of `factors`."""

    def __init__(self, parts: Sequence[Operator], factors: Sequence[float] | None = None) -> None:
        self.parts, self.factors = parts, factors or [1.0] * len(parts)
        starts = np.cumsum([0, *(part.shape[0] for part in parts)]).tolist()
        self._pieces = list(zip(parts, self.factors, map(slice, starts, starts[1:]), strict=True))
        self.shape = (starts[-1], parts[0].shape[1])

    def forward(self, coefficients: Floats) -> Floats:
        return np.concatenate([f * part.forward(coefficients) for part, f, _ in self._pieces])

    def adjoint(self, weights: Floats) -> Floats:
        first, *rest = (part.adjoint(f * weights[own]) for part, f, own in self._pieces)
        return sum(rest, first)

    def rows(self, index: Index = slice(None)) -> Floats:
        wanted = np.arange(self.shape[0])[index]
        matrix = np.empty((len(wanted), self.shape[1]))
        for part, factor, own in self._pieces:
            if (inside := (wanted >= own.start) & (wanted < own.stop)).any():
                matrix[inside] = factor * part.rows(wanted[inside] - own.start)
        return matrix

    def add_gram(self, weights: Floats, normal: NormalMatrix) -> None:
        for part, factor, own in self._pieces:
            part.add_gram(factor**2 * weights[own], normal)

    def roughly(self) -> Stacked:
        return Stacked([part.roughly() for part in self.parts], self.factors)

    def kernel(self, variances: Floats) -> Floats:
        if len(self.parts) > 1:
            return super().kernel(variances)
        return self.parts[0].kernel(self.factors[0] ** 2 * variances)

    @property
    def sizes(self) -> Floats:
        return np.max([abs(factor) * part.sizes for part, factor, _ in self._pieces], axis=0)

    @property
    def accuracy(self) -> float:
        return max(part.accuracy for part in self.parts) + EPS * len(self.parts)


class Augmented(Operator):
    """[A, C]: another operator, with some dense `columns` after its own."""

    def __init__(self, inner: Operator, columns: Floats) -> None:
        self.inner, self.columns, self._split = inner, columns, inner.shape[1]
        self.shape = (inner.shape[0], self._split + columns.shape[1])

    def forward(self, coefficients: Floats) -> Floats:
        own, others = coefficients[: self._split], coefficients[self._split :]
        return self.inner.forward(own) + self.columns @ others

    def adjoint(self, weights: Floats) -> Floats:
        return np.concatenate([self.inner.adjoint(weights), weights @ self.columns])

    def rows(self, index: Index = slice(None)) -> Floats:
        return np.hstack([self.inner.rows(index), self.columns[index]])

    def add_gram(self, weights: Floats, normal: NormalMatrix) -> None:
        upper = np.zeros((self.shape[1],) * 2)
        self.inner.gram(weights).fill(upper[: self._split, : self._split])
        for k, column in enumerate(self.columns.T, self._split):
            upper[:, k] = self.adjoint(weights * column)
        normal.add_matrix(upper)

    def roughly(self) -> Augmented:
        return Augmented(self.inner.roughly(), self.columns)

    def kernel(self, variances: Floats) -> Floats:
        own, others = variances[: self._split], variances[self._split :]
        return self.inner.kernel(own) + Dense(self.columns).kernel(others)

    @property
    def sizes(self) -> Floats:
        return np.concatenate([self.inner.sizes, Dense(self.columns).sizes])

    @property
    def accuracy(self) -> float:
        return self.inner.accuracy + EPS * (self.columns.shape[1] + 2)
