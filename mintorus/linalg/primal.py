"""Routes through the normal matrix, for more rows than columns. They take no equalities.

With B = diag(noise)^-1/2 A diag(prior)^1/2, the matrix is I + B'B. A free coefficient keeps its
own scale, and has 0 in place of 1.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.linalg import lstsq

from mintorus.linalg.cholesky import Cholesky, Factor, qr_triangle
from mintorus.linalg.operators import Index, Operator
from mintorus.linalg.regularized import REFINEMENTS, LeastSquares, Minimizer, RouteError
from mintorus.runtime.arrays import EPS, Floats, row_squares
from mintorus.runtime.limits import require_entries

ENTRY_ERROR = 1e-13  # relative, of a basis function's value and of a normal matrix by transforms
NEGLIGIBLE = 1e-12  # an error in the objective, which counts squared standard deviations
CHUNK_ENTRIES = 2**22


class Primal(LeastSquares):
    """Cholesky factorisation of the normal matrix, which the operator assembles.

    `jitter`, relative to that matrix's diagonal, is added to it to cover its entries' rounding.
    """

    def __init__(
        self, operator: Operator, prior: Floats, noise: Floats, jitter: float = 0.0
    ) -> None:
        super().__init__(operator, prior, noise)
        self._jitter = jitter
        self._scales = np.sqrt(np.where(self.free, 1.0, prior))
        self._identity = 1.0 - self.free

    @cached_property
    def factor(self) -> Factor:
        require_entries(2 * len(self.prior) ** 2)
        return Cholesky(self._matrix, shift=float(self.free.any()))

    def _matrix(self) -> Floats:
        matrix = self.operator.gram(1 / self.noise).upper()
        squares = matrix.diagonal().copy()
        if self.free.any() and self._vanishing(squares, ENTRY_ERROR).any():
            raise RouteError("A free coefficient has no effect on the data.")
        jitter = self._jitter and self._jitter * np.maximum(squares, np.median(squares))
        matrix *= self._scales
        matrix *= self._scales[:, None]
        matrix.flat[:: len(matrix) + 1] += self._identity + jitter * self._scales**2
        return matrix

    def _vanishing(self, squares: Floats, share: float) -> np.ndarray:
        """Which free columns have squared lengths below this share of the most they could be."""
        return self.free & (squares <= share * np.sum(1 / self.noise) * self.operator.sizes**2)

    def solve(self, values: Floats) -> Minimizer:
        # One step leaves an error of about EPS * columns * |y|, which noise usually hides.
        error = (EPS * len(self.prior)) ** 2 * (values @ (values / self.noise))
        found = Minimizer(np.zeros(len(self.prior)), values, values / self.noise)
        for count in range(1 if error < NEGLIGIBLE and not self.free.any() else REFINEMENTS):
            descent = self._descent(found)
            step = self.factor.solve(descent)
            if count and step @ descent < EPS**1.25 * self.objective(found):
                break
            step *= self._scales
            # Residuals that are updated, not recomputed, keep the multipliers in balance.
            found = self._at(step, found.residuals)._replace(coefficients=found.coefficients + step)
        return found

    def _at(self, coefficients: Floats, values: Floats) -> Minimizer:
        residuals = values - self.operator.forward(coefficients)
        return Minimizer(coefficients, residuals, residuals / self.noise)

    def _descent(self, found: Minimizer) -> Floats:
        """Minus half the objective's gradient in the scaled coefficients."""
        scaled = found.coefficients / np.where(self._scales > 0, self._scales, 1)
        return self._scales * self.operator.adjoint(found.multipliers) - self._identity * scaled

    def suboptimality(self, values: Floats, found: Minimizer) -> float:
        descent = self._descent(found)
        return float(descent @ self.factor.solve(descent))  # the Newton decrement

    @property
    def log_determinant(self) -> float:
        return self.factor.log_determinant + float(np.log(self.noise).sum())

    @cached_property
    def resolution(self) -> Floats:
        return 1 - self._identity * row_squares(self.factor.inverse_root)

    def one_minus_leverage(self, index: Index = slice(None)) -> Floats:
        variances = [self.variance(rows) for _, rows in _chunks(self.operator, index)]
        return 1 - np.concatenate(variances) / self.noise[index]

    def covariance_root(self, functionals: Floats) -> Floats:
        return self.factor.whiten(functionals * self._scales, overwrite=True)

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        normal = rng.normal(size=(len(self.prior), count))
        return self.factor.half_solve(normal, transposed=True).T * self._scales


class PrimalQR(Primal):
    """The same factor from QR of B, a block of rows at a time. The condition is not squared."""

    @cached_property
    def factor(self) -> Factor:
        require_entries(4 * len(self.prior) ** 2)
        roots = np.sqrt(self.noise)[:, None]
        blocks = (rows * self._scales / roots[part] for part, rows in _chunks(self.operator))
        return Factor(np.asfortranarray(qr_triangle(self._identity, blocks).T))


class PrimalSVD(PrimalQR):
    """QR and then an SVD, for free columns that may be dependent. Each solve factorises anew."""

    def solve(self, values: Floats) -> Minimizer:
        triangle, target, scales = self.compressed(values)
        return self._at(scales * lstsq(triangle, target)[0], values)

    def compressed(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        """R with unit columns, b and s: the objective at c = s w is ||R w - b||^2 + a constant."""
        require_entries(6 * len(self.prior) ** 2)
        stack = triangular_system(self.operator, values, self.noise, self._scales, self._identity)
        triangle, target = stack[:-1, :-1], stack[:-1, -1]
        lengths = np.linalg.norm(triangle, axis=0)
        unseen = self._vanishing(lengths**2, ENTRY_ERROR**2)  # waves that vanish at every sample
        triangle[:, unseen], lengths[unseen] = 0, 1
        return triangle / lengths, target, self._scales / lengths


def triangular_system(
    operator: Operator, values: Floats, noise: Floats, scales: Floats, diagonal: Floats
) -> Floats:
    """The R of [diag(`diagonal`), 0] stacked on diag(`noise`)^-1/2 [A diag(`scales`), y]."""
    blocks = (
        np.column_stack([rows * scales, values[part]]) / np.sqrt(noise[part, None])
        for part, rows in _chunks(operator)
    )
    return qr_triangle(np.append(diagonal, 0), blocks)


def _chunks(operator: Operator, index: Index = slice(None)) -> Iterator[tuple[Index, Floats]]:
    """These rows of the operator, some at a time, with their indices."""
    wanted, size = np.arange(operator.shape[0])[index], operator.shape[1]
    step = max(size, CHUNK_ENTRIES // size)
    for start in range(0, max(len(wanted), 1), step):
        yield (part := wanted[start : start + step]), operator.rows(part)
