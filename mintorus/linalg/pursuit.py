"""Forward selection among pairs of columns, such as a cosine and its sine.

It is a Cholesky factorisation of the Gram matrix, whose pivots the caller picks a pair at a time.
"""

import numpy as np
from scipy.linalg import solve_triangular

from mintorus.runtime.arrays import Floats, Ints


class Pursuit:
    """For columns A and a target y, with `gram` A'A and `products` A'y.

    `pairs`, (2, count), holds the indices of each pair's columns. A column with a squared length
    of `least` or less beside those already taken is no new direction, and is passed over.
    """

    def __init__(self, gram: Floats, products: Floats, pairs: Ints, least: Floats | float) -> None:
        self._gram, self._products, self._pairs = gram, products.copy(), pairs
        self._least = np.broadcast_to(least, len(gram))
        self._squares, self._cross = gram.diagonal().copy(), gram[*pairs]
        self._factor = np.zeros(gram.shape)
        self._projections: list[float] = []
        self.taken: list[int] = []
        """The columns in the fit."""
        self.chosen: list[int] = []
        """The pairs in the fit."""

    @property
    def squares(self) -> Floats:
        """The squared lengths of what the fit leaves of each pair's columns, (2, count)."""
        return np.maximum(self._squares[self._pairs], 0)

    def drops(self, ridge: Floats | float) -> Floats:
        """What each pair would take off the sum of squares, with `ridge` added to its `squares`."""
        (a, c), b, (u, v) = self.squares + ridge, self._cross, self._products[self._pairs]
        drops = u**2 / a + (v - u * b / a) ** 2 / np.maximum(c - b**2 / a, ridge)
        drops[self.chosen] = 0
        return drops

    def choose(self, pair: int) -> None:
        self.chosen.append(pair)
        for column in self._pairs[:, pair]:
            self.take(column)

    def take(self, column: int) -> None:
        done = len(self.taken)
        row = self._gram[column] - self._factor[:done, column] @ self._factor[:done]
        if row[column] > self._least[column]:
            self._factor[done] = row = row / np.sqrt(row[column])
            self.taken.append(column)
            self._projections.append(self._products[column] / row[column])
            self._products -= row * self._projections[-1]
            self._squares -= row**2
            self._cross -= row[self._pairs[0]] * row[self._pairs[1]]

    def weights(self) -> Floats:
        """The least-squares weight of every column, which is 0 for those not taken."""
        triangle, weights = self._factor[: len(self.taken), self.taken], np.zeros(len(self._gram))
        weights[self.taken] = solve_triangular(triangle, self._projections, check_finite=False)
        return weights
