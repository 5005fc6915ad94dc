"""Routes through the kernel matrix K = A diag(prior) A' + diag(noise), for few rows.

The minimiser is c = prior * A' z, plus a part b in the free coefficients, whose columns are F:

    K z + F b = y,    F' z = 0.

K squares the condition number, so solutions are refined against the operator itself.
"""

from functools import cached_property, partial

import numpy as np
from scipy.linalg import null_space, qr, solve_triangular
from scipy.linalg.blas import strmm
from scipy.sparse.linalg import LinearOperator, cg

from mintorus.linalg.cholesky import Cholesky, Factor, plus_diagonal, qr_triangle
from mintorus.linalg.normal import add_outer
from mintorus.linalg.operators import Dense, Index, Operator, column_blocks
from mintorus.linalg.regularized import REFINEMENTS, LeastSquares, Minimizer, RouteError
from mintorus.runtime.arrays import Floats, Ints, row_squares
from mintorus.runtime.limits import require_entries
from mintorus.runtime.reuse import reuse

RESOLVED = 1e-11  # a smaller pivot, relative to its row, leaves too few digits to refine
CG_TOL = 1e-7  # about the accuracy of a rough operator; refinement restores the other digits
# Sixty steps serve a condition number of about 40. With more rows, a dense matrix is worth more.
CG_STEPS, ROWS_PER_STEP, MOST_CG_STEPS = 60, 10, 150
FEW_STEPS = 6  # a trial takes the most steps over this


class Dual(LeastSquares):
    """Cholesky factorisation of the kernel matrix, which the operator assembles.

    A solve takes `steps` steps of refinement, or stops once no equation is off by `tol`. `kernel`
    is A diag(`definite(prior)`) A', if the caller has it already.
    """

    def __init__(
        self,
        operator: Operator,
        prior: Floats,
        noise: Floats,
        *,
        steps: int = REFINEMENTS,
        tol: float = 0.0,
        kernel: Floats | None = None,
    ) -> None:
        super().__init__(operator, prior, noise)
        self._steps, self._tol, self._kernel = steps, tol, kernel

    @cached_property
    def factor(self) -> Factor:
        _require_kernel(len(self.noise))
        given, shift = self._kernel, float(not self.noise.all())
        # A route that is not refined serves a search, in which no matrix comes twice.
        if self._steps == 1 and given is None:
            return Cholesky(self._with_noise, shift)
        kernel = self.operator.upper_kernel(definite(self.prior)) if given is None else given
        factorize = partial(Cholesky, partial(plus_diagonal, kernel, self.noise), shift)
        return reuse(factorize, "factor", kernel, self.noise) if self._steps > 1 else factorize()

    def _with_noise(self) -> Floats:
        matrix = self.operator.upper_kernel(definite(self.prior))
        matrix.flat[:: len(matrix) + 1] += self.noise
        return matrix

    def _inverse(self, rhs: Floats) -> Floats:
        """K^-1 times a vector or a matrix."""
        return self.factor.solve(rhs)

    @cached_property
    def _border(self) -> tuple[Floats, Floats, Floats]:
        """F, K^-1 F, and the pseudo-inverse of the Schur complement F' K^-1 F."""
        units = np.flatnonzero(self.free)[:, None] == np.arange(len(self.free))
        columns = np.column_stack([self.operator.forward(unit.astype(float)) for unit in units])
        solved = self._inverse(columns)
        return columns, solved, np.linalg.pinv(columns.T @ solved)

    def _bordered(self, top: Floats, bottom: Floats | float = 0.0) -> tuple[Floats, Floats]:
        """z and b with K z + F b = `top` and F' z = `bottom`."""
        z = self._inverse(top)
        if not self.free.any():
            return z, np.zeros(0)
        columns, solved, inverse = self._border
        b = inverse @ (columns.T @ z - bottom)
        return z - solved @ b, b

    def solve(self, values: Floats) -> Minimizer:
        c, z, rest = np.zeros(len(self.prior)), np.zeros(len(values)), values
        for step in range(self._steps):
            if step:
                rest = values - self.operator.forward(c) - self.noise * z
                if np.abs(rest).max() < self._tol:
                    break
            dz, db = self._bordered(rest)
            c += self._variances * self.operator.adjoint(dz)
            c[self.free] += db
            z += dz
        return Minimizer(c, self.noise * z, z)

    def suboptimality(self, values: Floats, found: Minimizer) -> float:
        if not self.noise.all():
            return np.inf
        rest = values - self.operator.forward(found.coefficients) - found.residuals
        return float(rest @ (rest / self.noise))  # the duality gap

    @property
    def log_determinant(self) -> float:
        schur = -np.linalg.slogdet(self._border[2])[1] if self.free.any() else 0
        return self.factor.log_determinant + float(schur)

    @cached_property
    def _rows(self) -> Floats:
        require_entries(2 * len(self.noise) * len(self.prior))
        return self.operator.rows()

    def _projected(self, whitened: Floats) -> Floats:
        """Rows times X, where K^-1 = X X', less their parts along the free columns times X."""
        if not self.free.any():
            return whitened
        basis = np.linalg.qr(self.factor.half_solve(self._border[0]))[0]
        return whitened - whitened @ basis @ basis.T

    @cached_property
    def resolution(self) -> Floats:
        blocks = (self.factor.whiten(self._rows.T[part]) for part in column_blocks(len(self.prior)))
        squares = [row_squares(self._projected(block)) for block in blocks]
        return self.free + self._variances * np.concatenate(squares)

    def one_minus_leverage(self, index: Index = slice(None)) -> Floats:
        return self.noise[index] * row_squares(self._projected(self.factor.inverse_root[index]))

    def covariance_root(self, functionals: Floats) -> Floats:
        """The best linear predictor's error from each coefficient, and from each row's noise."""
        missed, weights = functionals, np.zeros((len(functionals), len(self.noise)))
        for _ in range(self._steps):
            rest = (missed * self._variances) @ self._rows.T - weights * self.noise
            weights += self._bordered(rest.T, missed[:, self.free].T)[0].T
            missed = functionals - weights @ self._rows
        return np.hstack([missed * np.sqrt(self._variances), weights * np.sqrt(self.noise)])

    def variance(self, functionals: Floats) -> Floats:
        if self.free.any() or self._steps > 1:
            return super().variance(functionals)
        # Prior less explained variance is quicker, but cancels where a solve needs refinement.
        scaled = functionals * self.prior
        prior = np.einsum("ij,ij->i", scaled, functionals)
        return np.maximum(prior - row_squares(self.factor.whiten(scaled @ self._rows.T, True)), 0)


class MixedDual(Dual):
    """For a search, which needs few digits: weak columns are multiplied in single precision.

    `single` is the operator's matrix in that precision, and is overwritten. The noise must hide the
    rounding of the kernel of all but the `strong` columns. No coefficient is free.
    """

    def __init__(self, operator: Dense, prior: Floats, noise: Floats, single: Floats, strong: Ints):
        super().__init__(operator, prior, noise, steps=1)
        self._unit = float(noise.min())  # so that no product underflows
        scales = np.sqrt(prior / self._unit)
        self._index, self._strong = strong, operator.matrix[:, strong] * np.sqrt(prior[strong])
        scales[strong] = 0
        self._weak = np.multiply(single, scales.astype(np.float32), out=single)

    def _with_noise(self) -> Floats:
        lower = add_outer(np.zeros((len(self.noise),) * 2, np.float32, "F"), self._weak)
        matrix = add_outer(np.multiply(lower, self._unit, dtype=float), self._strong).T
        matrix.flat[:: len(matrix) + 1] += self.noise
        return matrix

    @cached_property
    def resolution(self) -> Floats:
        inverse = (self.factor.inverse_root.T * self._unit**0.5).astype(np.float32)
        resolution = row_squares(strmm(1.0, inverse, self._weak, lower=True).T).astype(float)
        resolution[self._index] = row_squares(self.factor.whiten(self._strong.T))
        return resolution


class DualQR(Dual):
    """The same factor from QR of the kernel's root, in which close points keep their digits."""

    @cached_property
    def factor(self) -> Factor:
        root = self._rows * np.sqrt(definite(self.prior))
        upper = qr_triangle(np.sqrt(self.noise), [root.T])
        exact = self.noise == 0
        if (upper.diagonal() ** 2 <= RESOLVED**2 * row_squares(root))[exact].any():
            raise RouteError("The equalities are dependent, to within rounding.")
        return Factor(np.asfortranarray(upper.T))


def require_interpolable(prior: Floats, rows: int) -> None:
    """Refuse so many exact values, if only a matrix past the limit on memory could meet them."""
    if _is_stiff(definite(prior), rows):
        _require_kernel(rows)


def _require_kernel(rows: int) -> None:
    require_entries(3 * rows**2)


def _most_steps(rows: int) -> int:
    return min(max(CG_STEPS, rows // ROWS_PER_STEP), MOST_CG_STEPS)


def _is_stiff(powers: Floats, rows: int) -> bool:
    """Whether columns with these variances are too unequal for conjugate gradients, at no noise.

    Each strong column makes an eigenvalue. The least is about that of the last column needed, plus
    the variance of the rest. The steps serve no ratio above their square.
    """
    if not 2 * (steps := _most_steps(rows) // FEW_STEPS) < rows <= len(powers):
        return False
    powers = np.sort(powers)[::-1]
    return bool(powers[2 * steps] > steps**2 * (powers[rows - 1] + powers[rows:].sum() / rows))


class Iterative(Dual):
    """Conjugate gradients on K, in O(rows) memory: for well-separated points or strong smoothing.

    Solves and draws form no matrix, and raise RouteError if they do not converge.
    """

    def well_conditioned(self) -> bool:
        """Whether a few steps gain a digit on a random right-hand side."""
        rows = len(self.noise)
        if not self.noise.any() and _is_stiff(definite(self.prior) * self.operator.sizes**2, rows):
            return False
        rhs = np.random.default_rng(0).normal(size=rows)
        return not cg(self.product, rhs, rtol=0.1, maxiter=_most_steps(rows) // FEW_STEPS)[1]

    @cached_property
    def product(self) -> LinearOperator:
        """K, to about eight digits."""
        rough, variances, noise = self.operator.roughly(), definite(self.prior), self.noise
        return LinearOperator(
            (len(noise), len(noise)),
            lambda z: rough.forward(variances * rough.adjoint(z)) + noise * z,
            dtype=float,
        )

    def _inverse(self, rhs: Floats) -> Floats:
        if rhs.ndim == 2:
            return np.column_stack([self._inverse(column) for column in rhs.T])
        # `tol` is for each row, and this is a 2-norm over hundreds of them.
        steps = _most_steps(len(rhs))
        z, failed = cg(self.product, rhs, rtol=CG_TOL, atol=5 * self._tol, maxiter=steps)
        if failed:
            raise RouteError("Conjugate gradients did not converge.")
        return z


class PivotedQR(DualQR):
    """The problem as: least ||w|| with `basis @ w = target(values)`, for orthonormal rows.

    w holds each coefficient and each residual over its standard deviation. Householder QR with
    sorted rows and pivoting is accurate row by row, however widely the variances range.
    """

    def __init__(self, operator: Operator, prior: Floats, noise: Floats) -> None:
        super().__init__(operator, prior, noise)
        require_entries(5 * len(noise) * sum(operator.shape))
        noisy, identity = noise > 0, np.eye(len(noise))
        self._scales = np.sqrt(np.concatenate([self._variances, noise[noisy]]))
        self._matrix = np.hstack([self._rows, identity[:, noisy]]) * self._scales
        # The free coefficients take up whatever lies in the span of their columns.
        rest = null_space(self._rows[:, self.free].T) if self.free.any() else identity
        order = np.argsort(-self._scales, kind="stable")
        q, self._triangle, pivots = qr(self._matrix.T[order] @ rest, mode="economic", pivoting=True)
        self.basis, self._rest = q[np.argsort(order)].T, rest[:, pivots]

    def target(self, values: Floats) -> Floats:
        return solve_triangular(self._triangle, values @ self._rest, trans="T")

    def solve(self, values: Floats, start: Floats | None = None) -> Minimizer:
        """`start` is a w found some other way, which is only moved onto the constraints."""
        target = self.target(values)
        w = target @ self.basis if start is None else start
        for _ in range(REFINEMENTS):
            w = w + self.target(values - self._matrix @ w) @ self.basis
        c = (self._scales * w)[: len(self.prior)]
        c[self.free] = np.linalg.lstsq(self._rows[:, self.free], values - self._matrix @ w)[0]
        z = self._rest @ solve_triangular(self._triangle, target)
        return Minimizer(c, self.noise * z, z)


def definite(prior: Floats) -> Floats:
    """Finite variances for the free coefficients. Any give the same answer, and a definite K."""
    free = np.isinf(prior)
    return np.where(free, prior.max(where=~free, initial=0) or 1.0, prior) if free.any() else prior
