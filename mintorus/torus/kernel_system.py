"""The linear system (3.1) of a kernel at given points: its conditioning, and rough solutions."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, eigvalsh, eigvalsh_tridiagonal
from scipy.linalg.lapack import dpocon, dpotrf

from mintorus.runtime.arrays import EPS, Floats
from mintorus.runtime.limits import require_within
from mintorus.runtime.threads import blas_threads
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.kernels import Kernel
from mintorus.torus.polynomial import TrigPolynomial

WELL_CONDITIONED = 100
ITERATE_FROM_POINTS = 300
MOST_DENSE_POINTS = 10_000
CG_STEPS = 100  # enough for a condition number of about 250
# A random right-hand side has a share of about M^(-1/2) in every eigenvector, so conjugate
# gradients cannot reach this residual without finding the smallest eigenvalue.
CG_TOL = 1e-5
STALLED = 0.1  # a residual that is still this large after a quarter of the steps will not get there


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
        known = len(self.angles) < ITERATE_FROM_POINTS or self._probe.run(WELL_CONDITIONED)
        return known and self.condition <= WELL_CONDITIONED

    def interpolant(self, values: Floats) -> TrigPolynomial:
        """L_N of `values` to a few digits, if `condition` is finite. Repeat it for more."""
        if self._ritz_values is None:
            return self.kernel.translates(self.at, cho_solve((self._factor, False), values))
        solve = _ConjugateGradients(self._rough, self.kernel.variances, values)
        solve.run()
        return self.kernel.translates(self.at, solve.weights)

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
        if len(self.angles) < ITERATE_FROM_POINTS or not self._probe.run():
            return None
        return self._probe.ritz_values

    @cached_property
    def _probe(self) -> _ConjugateGradients:
        values = np.random.default_rng(0).normal(size=len(self.angles))
        return _ConjugateGradients(self._rough, self.kernel.variances, values)

    @cached_property
    def _rough(self) -> Evaluation:
        return self.at.roughly() if self.at.fast else self.at


class _ConjugateGradients:
    """A solve of A diag(`variances`) A' weights = `values` that can be paused."""

    def __init__(self, at: Evaluation, variances: Floats, values: Floats) -> None:
        self.at, self.variances = at, variances
        self.weights = np.zeros_like(values)
        self._residual, self._direction = values.copy(), values.copy()
        self._goal = CG_TOL**2 * (values @ values)
        self._steps: list[float] = []
        self._ratios: list[float] = []  # each step's fall in |residual|^2

    def run(self, worst_condition: float | None = None) -> bool:
        """Whether it converges. It pauses once it finds the condition number to be worse."""
        while (square := self._residual @ self._residual) > self._goal:
            taken = len(self._steps)
            stalled = taken == CG_STEPS // 4 and np.cumprod(self._ratios).min() > STALLED**2
            if stalled or taken == CG_STEPS:
                return False
            if worst_condition and taken:
                least, greatest = self.ritz_values[[0, -1]]
                if greatest > worst_condition * least:
                    return False
            image = self.at.forward(self.variances * self.at.adjoint(self._direction))
            self._steps.append(step := float(square / (self._direction @ image)))
            self.weights += step * self._direction
            self._residual -= step * image
            self._ratios.append(ratio := float(self._residual @ self._residual / square))
            self._direction = self._residual + ratio * self._direction
        return True

    @property
    def ritz_values(self) -> Floats:
        """They lie within the spectrum, and spread towards its ends with each step."""
        steps, ratios = np.array(self._steps), np.array(self._ratios)
        diagonal = 1 / steps + np.r_[0, (ratios / steps)[:-1]]
        return eigvalsh_tridiagonal(diagonal, (np.sqrt(ratios) / steps)[:-1])
