"""The linear system (3.1) of a kernel at given points: its conditioning, and rough solutions."""

from __future__ import annotations

import math
from contextlib import suppress
from functools import cached_property

import numpy as np
from scipy.linalg import eigvalsh
from scipy.linalg.lapack import dpocon, dpotrf

from mintorus.linalg.cholesky import Factor
from mintorus.linalg.dual import Iterative
from mintorus.linalg.lanczos import Lanczos
from mintorus.linalg.regularized import RouteError
from mintorus.runtime.arrays import EPS, Floats
from mintorus.runtime.limits import require_within
from mintorus.runtime.threads import blas_threads
from mintorus.torus.kernels import Kernel
from mintorus.torus.polynomial import TrigPolynomial

WELL_CONDITIONED = 100
ITERATE_FROM_POINTS = 300
MOST_DENSE_POINTS = 10_000
INTERPOLANT_TOL = 2e-6  # in each value, of the 2-norm of them all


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
            share = 0 if self._factor is None else dpocon(self._factor.lower, greatest, "L")[0]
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
        known = len(self.angles) < ITERATE_FROM_POINTS or self._probe.run(WELL_CONDITIONED)
        return known and self.condition <= WELL_CONDITIONED

    def interpolant(self, values: Floats) -> TrigPolynomial:
        """L_N of `values` to a few digits, if `condition` is finite. Repeat it for more."""
        if self._ritz_values is not None:
            size = float(np.linalg.norm(values)) or 1.0
            with suppress(RouteError):
                weights = self._iterative.solve(values / size).multipliers
                return self.kernel.translates(self.at, size * weights)
        assert self._factor is not None
        return self.kernel.translates(self.at, self._factor.solve(values))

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
    def _factor(self) -> Factor | None:
        """With no shift, which would hide the least eigenvalue."""
        with blas_threads(len(self.angles)):
            lower, failed = dpotrf(self.matrix, lower=True)
        return None if failed else Factor(lower)

    @cached_property
    def _ritz_values(self) -> Floats | None:
        """Eigenvalues of the Lanczos matrix that conjugate gradients build, if they converge."""
        if len(self.angles) < ITERATE_FROM_POINTS or not self._probe.run():
            return None
        return self._probe.ritz_values

    @cached_property
    def _probe(self) -> Lanczos:
        return Lanczos(self._iterative.product)

    @cached_property
    def _iterative(self) -> Iterative:
        exact = np.zeros(len(self.angles))
        return Iterative(self.at, self.kernel.variances, exact, steps=1, tol=INTERPOLANT_TOL)
