"""Regularised least squares: the problem, and what every route to its solution offers.

    minimise  sum_j (y_j - (A c)_j)^2 / noise_j  +  sum_k c_k^2 / prior_k

The minimiser is the posterior mean of c, if y = A c + e for independent Gaussian c and e with the
variances `prior` and `noise`. Zero noise makes a row an equality. An infinite prior leaves a
coefficient free, and a zero prior holds it at zero.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from mintorus.errors import SolverError
from mintorus.linalg.operators import Index, Operator
from mintorus.runtime.arrays import Floats, row_squares

# Each step of iterative refinement gains four digits or more, unless the route is the wrong one.
REFINEMENTS = 3


class RouteError(SolverError):
    """This route cannot solve the problem. A more careful one may."""


class Minimizer(NamedTuple):
    coefficients: Floats
    residuals: Floats
    """y - A c."""
    multipliers: Floats
    """z with residuals = noise * z and c = prior * A' z: the Lagrange multiplier of each row."""


def log_marginal(
    objective: Floats | float, log_determinant: Floats | float, freedom: int
) -> Floats:
    """The log marginal likelihood, for `freedom` more rows than free coefficients."""
    return np.add(objective, log_determinant + freedom * math.log(math.tau)) / -2


class LeastSquares(ABC):
    """The problem for one `operator` A, `prior` and `noise`, ready for any values y.

    Each subclass is one route. It factorises when first asked, and keeps the factor.
    """

    def __init__(self, operator: Operator, prior: Floats, noise: Floats) -> None:
        self.operator, self.prior, self.noise = operator, prior, noise
        self.free = np.isinf(prior)
        self._variances = np.where(self.free, 0.0, prior)

    @abstractmethod
    def solve(self, values: Floats) -> Minimizer:
        """The minimiser for y = `values`."""

    @abstractmethod
    def suboptimality(self, values: Floats, found: Minimizer) -> float:
        """An estimate of how far the objective at `found` is above its minimum."""

    @property
    @abstractmethod
    def log_determinant(self) -> float:
        """log det K, for K = A diag(prior) A' + diag(noise), the covariance of y.

        With free columns F it is log det K + log det F' K^-1 F, as in restricted likelihood.
        """

    @property
    @abstractmethod
    def resolution(self) -> Floats:
        """For each coefficient, the share of its prior variance that the data remove.

        This is the diagonal of the resolution matrix. Its sum is the effective degrees of freedom.
        """

    @abstractmethod
    def one_minus_leverage(self, index: Index = slice(None)) -> Floats:
        """1 - h for these rows. A residual divided by it is the leave-one-out error."""

    @abstractmethod
    def covariance_root(self, functionals: Floats) -> Floats:
        """M with M M' the posterior covariance of `functionals @ c`."""

    def covariance(self, functionals: Floats) -> Floats:
        """The posterior covariance of `functionals @ c`."""
        root = self.covariance_root(functionals)
        return root @ root.T

    def variance(self, functionals: Floats) -> Floats:
        """The diagonal of `covariance`."""
        return row_squares(self.covariance_root(functionals))

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        """`count` rows, each a draw of c from the posterior, less the posterior mean.

        By Matheron's rule, that is the error of the fit to data simulated from the prior.
        """
        draws = rng.normal(size=(count, len(self.prior))) * np.sqrt(self._variances)
        for draw in draws:
            errors = rng.normal(size=len(self.noise)) * np.sqrt(self.noise)
            draw -= self.solve(self.operator.forward(draw) + errors).coefficients
        return draws

    def objective(self, found: Minimizer) -> float:
        penalized = self._variances > 0
        penalty = np.sum(found.coefficients[penalized] ** 2 / self.prior[penalized])
        return float(found.residuals @ found.multipliers + penalty)

    def log_likelihood(self, found: Minimizer) -> float:
        """The log marginal likelihood of the values that gave `found`.

        Its slope in log prior_k is (c_k^2 / prior_k - resolution_k) / 2, and its slope in
        log noise_j is (residual_j^2 / noise_j - one_minus_leverage_j) / 2.
        """
        freedom = len(self.noise) - int(np.count_nonzero(self.free))
        return float(log_marginal(self.objective(found), self.log_determinant, freedom))
