"""The route for many small problems at once, each given by its normal matrix.

`regularized` states the problem. Here the noise may be correlated, since only products of whitened
columns are needed. The arrays' leading axes, if any, run over the problems.
"""

import numpy as np

from mintorus.runtime.arrays import EPS, Floats

# Relative to a normal matrix's diagonal. It covers the rounding of the entries, so that dependent
# columns and an exact fit still leave the matrix positive definite.
JITTER = 1024 * EPS
TINY = 1e-200  # does the same for a column of zeros


class Batch:
    """Problems with `bordered` = [A y]' N^-1 [A y], for the noise's covariance N.

    `prior` has no zeros. If it is shorter than A is wide, the further coefficients are held at 0.
    """

    def __init__(self, bordered: Floats, prior: Floats) -> None:
        self.prior, size = prior, prior.shape[-1]
        self._matrix = matrix = bordered[..., : size + 1, : size + 1].copy()
        matrix[..., -1, :-1] = matrix[..., :-1, -1] = bordered[..., -1, :size]
        matrix[..., -1, -1] = bordered[..., -1, -1]
        diagonal = matrix.reshape(*matrix.shape[:-2], -1)[..., :: size + 2]
        diagonal *= 1 + JITTER
        diagonal[..., :-1] += 1 / prior + TINY
        diagonal[..., -1] += TINY

    def statistics(self) -> tuple[Floats, Floats]:
        """The least objective, and `LeastSquares.log_determinant` less log det N."""
        pivots = np.linalg.cholesky(self._matrix).diagonal(0, -2, -1)
        squares, variances = pivots**2, np.where(self.prior == np.inf, 1, self.prior)
        return squares[..., -1], np.log(squares[..., :-1] * variances).sum(axis=-1)

    def nested_objectives(self) -> Floats:
        """The least objective with only the first j columns, for j from 0 to all of them."""
        squares = np.linalg.cholesky(self._matrix)[..., -1, ::-1] ** 2
        return np.cumsum(squares, axis=-1)[..., ::-1]

    def solve(self, products: Floats | None = None) -> Floats:
        """The coefficients for y; or a column for each column of `products` = A' N^-1 values."""
        normal = self._matrix[..., :-1, :-1]
        if products is None:
            return np.linalg.solve(normal, self._matrix[..., :-1, -1:])[..., 0]
        return np.linalg.solve(normal, products)
