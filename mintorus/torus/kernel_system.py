"""The linear system (3.1) of a kernel at given points: its conditioning, and rough solutions."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, eigvalsh, eigvalsh_tridiagonal
from scipy.linalg.lapack import dpocon, dpotrf

from mintorus.limits import require_within
from mintorus.threads import blas_threads
from mintorus.torus.arrays import EPS, Floats
from mintorus.torus.kernels import Kernel
from mintorus.torus.polynomial import TrigPolynomial

WELL_CONDITIONED = 100
ITERATE_FROM_POINTS = 300
MOST_DENSE_POINTS = 10_000
CG_STEPS = 100  # enough for a condition number of about 250
# A random right-hand side has a share of about M^(-1/2) in every eigenvector, so conjugate
# gradients cannot reach this residual without finding the smallest eigenvalue.
CG_TOL = 1e-5


class KernelSystem:
    """The matrix [Phi_N(x_j - x_k)]. It is formed only if it is small or badly conditioned."""

    def __init__(self, kernel: Kernel, angles: Floats) -> None:
        self.kernel, self.angles = kernel, angles
        self.at = kernel.at(angles)

    @cached_property
    def spectrum(self) -> tuple[float, float]:
        """The least and the greatest eigenvalue; for many points, estimates of them."""
        if len(self.angles) > self.kernel.space.size:
            return 0.0, self.kernel.peak
        if len(self.angles) < ITERATE_FROM_POINTS:
            values = eigvalsh(self.matrix)
        elif (values := self._ritz_values) is None:
            greatest = np.linalg.norm(self.matrix, 1)
            share = 0 if self._factor is None else dpocon(self._factor, greatest)[0]
            values = np.array([share * greatest, greatest])
        return values[0], values[-1]

    @property
    def condition(self) -> float:
        """The condition number; infinity where rounding hides the least eigenvalue."""
        least, greatest = self.spectrum
        return float(greatest / least) if least > 10 * EPS * greatest else math.inf

    @property
    def well_conditioned(self) -> bool:
        """Whether it is; no large matrix is formed to find out."""
        known = len(self.angles) < ITERATE_FROM_POINTS or self._ritz_values is not None
        return known and self.condition <= WELL_CONDITIONED

    def interpolant(self, values: Floats) -> TrigPolynomial:
        """L_N of `values` to a few digits, if `condition` is finite. Repeat it for more."""
        if self._ritz_values is None:
            return self.kernel.translates(self.at, cho_solve((self._factor, False), values))
        return self.kernel.translates(self.at, self._iterate(values)[0])

    @cached_property
    def matrix(self) -> Floats:
        require_within(
            len(self.angles),
            MOST_DENSE_POINTS,
            "points for a kernel matrix that is not well conditioned",
            "Raise `degree`, or use `estimator=smooth`.",
        )
        return self.at.kernel(self.kernel.variances)

    @cached_property
    def _factor(self) -> Floats | None:
        with blas_threads(len(self.angles)):
            upper, failed = dpotrf(self.matrix)
        return None if failed else upper

    @cached_property
    def _ritz_values(self) -> Floats | None:
        """Eigenvalues of the Lanczos matrix that conjugate gradients build, if they converge."""
        if len(self.angles) < ITERATE_FROM_POINTS:
            return None
        _, steps, ratios = self._iterate(np.random.default_rng(0).normal(size=len(self.angles)))
        if ratios.prod() > CG_TOL**2:
            return None
        diagonal = 1 / steps + np.r_[0, (ratios / steps)[:-1]]
        return eigvalsh_tridiagonal(diagonal, (np.sqrt(ratios) / steps)[:-1])

    def _iterate(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        """Conjugate gradients: the weights, each step's length, and its fall in |residual|^2."""
        weights, residual, direction = np.zeros_like(values), values.copy(), values.copy()
        steps: list[float] = []
        ratios: list[float] = []
        first = square = values @ values
        while square > CG_TOL**2 * first and len(steps) < CG_STEPS:
            image = self.at.forward(self.kernel.variances * self.at.adjoint(direction))
            steps.append(float(square / (direction @ image)))
            weights += steps[-1] * direction
            residual -= steps[-1] * image
            ratios.append(float(residual @ residual / square))
            square *= ratios[-1]
            direction = residual + ratios[-1] * direction
        return weights, np.array(steps), np.array(ratios)
