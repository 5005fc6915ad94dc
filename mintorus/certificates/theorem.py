"""Theorem 3.3 of Mhaskar and Poggio, with its constants made explicit.

Convolving f with a Fejer-Korovkin kernel in each input gives a T in H_N with ||T||_W* <= F and
||f - T|| <= mu1 F, where F is the W* norm of f. That T shows min R_N <= noise + c F / N.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from mintorus.certificates.models import bounds_on
from mintorus.errors import InputError
from mintorus.runtime.arrays import Floats
from mintorus.runtime.checks import positive
from mintorus.torus.model import Model


@dataclass(frozen=True)
class Functional:
    """R_N(T) = max |y_j - T(x_j)| + `weight` ||T||_W* / N, for N = `degree`.

    The norm is taken on the grid of `grid_factor` N points per input. `minimised` says that the
    model is within the factors 1 + `slack` and 1 + `tol` of the least R_N over all of H_N.
    """

    degree: float
    weight: float = 1.0
    grid_factor: float = 3.0
    slack: float = 0.0
    tol: float = 1e-6
    minimised: bool = False

    def __post_init__(self) -> None:
        for name in ("degree", "grid_factor"):
            positive(getattr(self, name), name)
        for name in ("weight", "slack", "tol"):
            positive(getattr(self, name), name, or_zero=True)

    @property
    def grid_points(self) -> int:
        return math.ceil(self.grid_factor * self.degree)


def first_moment(m: int) -> float:
    """mu1: the mean of |t| under the Fejer-Korovkin kernel of degree m."""
    a, k = math.pi / (m + 2), np.arange(1, m + 1, 2)
    rho = ((m + 2 - k) * np.cos(k * a) + np.sin(k * a) / math.tan(a)) / (m + 2)
    return math.pi / 2 - 4 / math.pi * math.fsum(rho / k**2)


def training_constant(degree: float, q: int, weight: float = 1.0) -> float:
    """The c of (3.14). The kernel's degree is the largest m with m^2 q < N^2."""
    m = math.isqrt(math.ceil(Fraction(float(degree)) ** 2 / q) - 1)
    return weight + degree * first_moment(m)


def grid_constant(degree: float, q: int, grid_points: int) -> float:
    """kappa: no polynomial in H_N exceeds its maximum on the grid by more than this factor."""
    n = math.ceil(degree) - 1
    return math.cos(math.pi * n / grid_points) ** -q if grid_points > 2 * n else math.inf


@dataclass(frozen=True)
class TheoremCheck:
    """(3.14) says `value` <= `limit`; (3.15) follows from it, with the constant `pointwise`."""

    functional: Functional
    value: float
    limit: float
    holds: bool
    constant: float
    pointwise: float
    rate: float  # noise + F / N, and the rounding that the check forgave

    @classmethod
    def of(
        cls, functional: Functional, model: Model, misfit: float, noise: float, w_star: float
    ) -> TheoremCheck:
        """Check a model with the training error `misfit`. `noise` includes rounding."""
        N, weight, q = functional.degree, functional.weight, model.domain.q
        value = misfit + weight * bounds_on(model).grid_norm(functional.grid_points) / N
        allowed = (1 + functional.slack) * (1 + functional.tol)
        constant = training_constant(N, q, weight)
        limit = allowed * (noise + constant * w_star / N)
        # From misfit + weight ||T||_W* / (kappa N) <= limit <= allowed max(1, c) rate.
        kappa = grid_constant(N, q, functional.grid_points)
        steepness = max(1, kappa / weight) if weight else math.inf
        pointwise = 1 + steepness * allowed * max(1, constant)
        holds = bool(value <= limit)
        return cls(functional, value, limit, holds, constant, pointwise, noise + w_star / N)

    def bound(self, distances: Floats) -> Floats:
        """(3.15) at these distances from the samples. Where N delta >= 1 it implies (3.16)."""
        if math.isinf(self.pointwise):
            raise InputError(
                "(3.15) needs a positive `weight` and a `grid_factor` of at least 2, since "
                "otherwise R_N does not limit the fit's slope. Use error_bound."
            )
        return self.pointwise * (1 + self.functional.degree * distances) * self.rate
