"""Penalised least squares read as Gaussian inference.

The coefficients c have independent priors of variance v, and the values are y = A c + noise. In
the units u = c / sqrt(v) and t = y / sigma, with B = A sqrt(v) / sigma, the posterior mean
minimises |B u - t|^2 + |u|^2. It is found from the smaller of I + B'B and I + BB'.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from mintorus.errors import SolverError
from mintorus.linalg.operators import Operator
from mintorus.runtime.arrays import EPS, Floats
from mintorus.runtime.limits import require_memory
from mintorus.torus.frequencies import Space
from mintorus.torus.normal import NormalMatrix

# Forming I + B'B rounds it by EPS * |B|^2. Past this |B|^2 that shows beside I, and QR takes over.
LARGEST_SQUARED = 0.1 / EPS
# Past this many operations, rows * columns^2, a tall B is never formed: transforms give B'B.
LARGEST_DENSE_WORK = 5e8
TRANSFORM_WORK = 5e4  # what they cost for each row, in operations of a matrix product
# Each step of refinement gains the digits that EPS * |B| leaves, which is four or more.
REFINEMENTS = 3
# Shares of 1 that come from a subtraction are rounding below this.
SMALLEST_SHARE = 1e-12


def posterior(
    space: Space, operator: Operator, values: Floats, prior: Floats, noise: Floats
) -> "Posterior":
    """The posterior, given the variance of each coefficient and of each value's noise."""
    rows, columns = operator.shape
    memory = 16 * min(rows, columns) * (columns + min(rows, columns))
    require_memory(memory, "`estimator=smooth`", "Choose a lower `degree`.")
    form = _Wide if columns >= rows else _Tall
    return form(space, operator, values, prior, noise)


class Posterior:
    """What the values say about the coefficients."""

    coefficients: Floats
    residuals: Floats
    resolved: Floats
    """For each coefficient, the share of its prior variance that the values remove."""
    _root: Floats
    """The inverse of the upper Cholesky factor of I + B'B or of I + BB'."""

    def __init__(
        self, space: Space, operator: Operator, values: Floats, prior: Floats, noise: Floats
    ) -> None:
        self.space, self.operator, self.prior, self.noise = space, operator, prior, noise
        self._deviations, self._weights = np.sqrt(prior), 1 / np.sqrt(noise)
        u, misfits, resolved = self._solve(values * self._weights)
        self.coefficients, self.residuals = u * self._deviations, misfits / self._weights
        self.resolved = np.clip(resolved, EPS**4, 1 - SMALLEST_SHARE)
        volume = np.log(np.abs(self._root.diagonal())).sum() + np.log(self._weights).sum()
        self.evidence = float(volume - (u @ u + misfits @ misfits) / 2)
        """The logarithm of the density of the values, less a constant."""

    def _solve(self, targets: Floats) -> tuple[Floats, Floats, Floats]:
        """The minimiser u, the misfits t - B u, and `resolved`."""
        raise NotImplementedError

    def variance(self, rows: Floats) -> Floats:
        """The posterior variance of each of these linear functions of the coefficients."""
        raise NotImplementedError

    def freedom(self, exact: np.ndarray | None = None) -> Floats:
        """One less each row's leverage. A residual over this is the leave-one-out error.

        Where that is costly, the rows other than those at the indices `exact` get the mean.
        """
        raise NotImplementedError

    @property
    def work(self) -> float:
        """Roughly the floating-point operations that this took."""
        short, long = sorted(self.operator.shape)
        return (2 * long + short) * short**2 * (2 if self._stiff else 1)

    @cached_property
    def _scaled(self) -> Floats:
        """B."""
        matrix = self.operator.rows(np.arange(len(self.noise)))  # a copy, whatever the operator
        matrix *= self._deviations
        matrix *= self._weights[:, None]
        return matrix

    @cached_property
    def _stiff(self) -> bool:
        return bool(_row_squares(self._scaled).sum() > LARGEST_SQUARED)


class _Wide(Posterior):
    """No fewer coefficients than values: factorise I + BB'."""

    def _solve(self, targets: Floats) -> tuple[Floats, Floats, Floats]:
        self._root = _inverse_root(self._scaled.T, self._stiff)
        self._whitened = _times_root(self._scaled.T, self._root, overwrite=not self._stiff)
        if not self._stiff:
            del self._scaled
        step = targets @ self._root
        u, misfits = self._whitened @ step, self._root @ step
        for _ in range(REFINEMENTS if self._stiff else 0):
            step = (targets - self._scaled @ u - misfits) @ self._root
            u += self._whitened @ step
            misfits += self._root @ step
        return u, misfits, _row_squares(self._whitened)

    def variance(self, rows: Floats) -> Floats:
        scaled = rows * self._deviations
        if not self._stiff:
            return np.maximum(_row_squares(scaled) - _row_squares(scaled @ self._whitened), 0)
        # That difference would cancel. This is a sum of squares: the best linear predictor's
        # error from the coefficients, and from the noise.
        missed, predictor = scaled, np.zeros((len(rows), len(self.noise)))
        for _ in range(REFINEMENTS):
            predictor += (missed @ self._whitened - predictor @ self._root) @ self._root.T
            missed = scaled - predictor @ self._scaled
        return _row_squares(missed) + _row_squares(predictor)

    def freedom(self, exact: np.ndarray | None = None) -> Floats:
        return _row_squares(self._root)


class _Tall(Posterior):
    """More values than coefficients: factorise I + B'B."""

    def _solve(self, targets: Floats) -> tuple[Floats, Floats, Floats]:
        rows, columns = self.operator.shape
        self._dense = rows * columns**2 <= LARGEST_DENSE_WORK
        self._root = (
            _inverse_root(self._scaled, self._stiff) if self._dense else self._root_by_transforms()
        )
        u, misfits = np.zeros(columns), targets
        for _ in range(REFINEMENTS):
            pull = self._deviations * self.operator.adjoint(self._weights * misfits) - u
            u += self._root @ (pull @ self._root)
            misfits = targets - self._weights * self.operator.forward(self._deviations * u)
            # A step leaves an error of about EPS * columns * |t|, which noise usually hides.
            if (EPS * columns) ** 2 * (targets @ targets) < SMALLEST_SHARE:
                break
        return u, misfits, np.maximum(1 - _row_squares(self._root), SMALLEST_SHARE)

    @property
    def work(self) -> float:
        rows, columns = self.operator.shape
        per_row = TRANSFORM_WORK if self.space.q <= 3 else 2 * columns**2
        return super().work if self._dense else columns**3 + per_row * rows

    def _root_by_transforms(self) -> Floats:
        normal = NormalMatrix(self.space)
        self.operator.add_gram(1 / self.noise, normal)
        size = self.space.size
        matrix = normal.fill(np.zeros((size, size)))
        # The ridge covers the rounding of the entries, which a gap in the data would expose.
        ridge = 4 * EPS * size * np.maximum(matrix.diagonal(), np.median(matrix.diagonal()))
        matrix[np.diag_indices(size)] += 1 / self.prior + ridge
        matrix *= self._deviations
        matrix *= self._deviations[:, None]
        return _invert(_cholesky(matrix.T))

    def variance(self, rows: Floats) -> Floats:
        return _row_squares(_times_root(rows * self._deviations, self._root))

    def freedom(self, exact: np.ndarray | None = None) -> Floats:
        if self._dense:
            leverage = _row_squares(_times_root(self._scaled, self._root))
        else:
            leverage = np.full(len(self.noise), self.resolved.sum() / len(self.noise))
            if exact is not None:
                leverage[exact] = self.variance(self.operator.rows(exact)) / self.noise[exact]
        return np.maximum(1 - leverage, SMALLEST_SHARE)


def _inverse_root(tall: Floats, stiff: bool) -> Floats:
    """The inverse of the upper triangular R with R'R = I + tall' tall."""
    size = tall.shape[1]
    if stiff:
        return _invert(lapack.dtpqrt(0, min(32, size), np.eye(size, order="F"), tall)[0].T)
    gram = tall.T @ tall
    gram[np.diag_indices(size)] += 1
    return _invert(_cholesky(gram.T))


def _cholesky(lower: Floats) -> Floats:
    factor, failed = lapack.dpotrf(lower, lower=True, overwrite_a=True)
    if failed:
        raise SolverError("The least-squares problem is too ill-conditioned. Lower `degree`.")
    return factor


def _invert(lower: Floats) -> Floats:
    """The inverse X of R, given R'. Inverting R' makes R X - I small, which whitening needs."""
    return lapack.dtrtri(lower, lower=True, overwrite_c=True)[0].T


def _times_root(matrix: Floats, root: Floats, overwrite: bool = False) -> Floats:
    return blas.dtrmm(1.0, root.T, matrix, side=1, lower=True, trans_a=True, overwrite_b=overwrite)


def _row_squares(matrix: Floats) -> Floats:
    return np.einsum("ij,ij->i", matrix, matrix)
