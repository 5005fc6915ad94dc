"""The choice of a route for a regularised least squares. `regularized` states the problem."""

import numpy as np

from mintorus.linalg.dual import Dual, DualQR, MixedDual
from mintorus.linalg.operators import Dense, Operator
from mintorus.linalg.primal import Primal, PrimalQR
from mintorus.linalg.regularized import REFINEMENTS, LeastSquares
from mintorus.runtime.arrays import EPS, Floats, row_squares
from mintorus.runtime.limits import require_entries

# Forming I + B'B rounds it by EPS * |B|^2. Past this |B|^2 that shows beside I, and QR takes over.
LARGEST_SQUARED = 0.1 / EPS
# Past this many operations, rows * columns^2, a tall A is never formed: transforms give A'A.
LARGEST_DENSE_WORK = 5e8
# Single precision rounds a kernel with this many times the noise's variance by 1e-4 of the noise.
SINGLE_SIGNAL, SMALLEST_MIXED_WORK = 2e3, 2e6


def least_squares(operator: Operator, prior: Floats, noise: Floats) -> LeastSquares:
    """The quickest direct route whose statistics are accurate, as well as its solutions.

    Parameters
    ----------
    operator : Operator
        A, of shape (rows, columns).
    prior : ndarray of shape (columns,)
        The variance of each coefficient, or infinity for a free one. The columns of the free
        coefficients must be independent.
    noise : ndarray of shape (rows,)
        The variance of each value's error, or zero for an equality. The equalities must be
        independent.

    Returns
    -------
    LeastSquares

    Examples
    --------
    A free constant, measured twice:

    >>> problem = least_squares(Dense(np.ones((2, 1))), np.array([np.inf]), np.array([1.0, 1.0]))
    >>> problem.solve(np.array([1.0, 3.0])).coefficients.round(9)
    array([2.])
    >>> problem.variance(np.eye(1)).round(9)
    array([0.5])
    """
    rows, columns = operator.shape
    exact = not noise.all()
    tall = rows > columns and not exact
    if tall and rows * columns**2 > LARGEST_DENSE_WORK:
        return by_transforms(operator, prior, noise)
    require_entries(2 * rows * columns)
    dense = Dense(operator.rows())
    signal = np.einsum(
        "ij,ij,j->i", dense.matrix, dense.matrix, np.where(np.isinf(prior), 0, prior)
    )
    stiff = exact or np.sum(signal / noise) > LARGEST_SQUARED
    if tall:
        return (PrimalQR if stiff else Primal)(dense, prior, noise)
    if stiff:
        return DualQR(dense, prior, noise, steps=1 + REFINEMENTS)
    return Dual(dense, prior, noise, steps=1)


def to_few_digits(dense: Dense, prior: Floats, noise: Floats) -> LeastSquares:
    """As `least_squares`, or quicker with statistics to about 0.01. All variances are finite."""
    rows, columns = dense.shape
    if rows < columns and rows**2 * columns > SMALLEST_MIXED_WORK:
        single = dense.matrix.astype(np.float32)
        signals = prior * row_squares(single.T) / noise.min()
        order = signals.argsort()
        weak = signals[order].cumsum().searchsorted(SINGLE_SIGNAL * rows)
        if 2 * weak > columns and signals.sum() < LARGEST_SQUARED:
            return MixedDual(dense, prior, noise, single, order[min(weak, columns - 1) :])
    return least_squares(dense, prior, noise)


def by_transforms(operator: Operator, prior: Floats, noise: Floats) -> LeastSquares:
    """The route for a tall operator that is never formed."""
    # A gap in the data would expose the rounding of the normal matrix's entries.
    return Primal(operator, prior, noise, jitter=4 * EPS * operator.shape[1])
