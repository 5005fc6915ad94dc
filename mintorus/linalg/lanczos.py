"""The extreme eigenvalues of a positive definite operator, from conjugate gradients."""

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal
from scipy.sparse.linalg import LinearOperator

from mintorus.runtime.arrays import Floats

MOST_STEPS = 100  # enough for a condition number of about 250
# A random right-hand side has a share of about M^(-1/2) in every eigenvector, so conjugate
# gradients cannot reach this residual without finding the smallest eigenvalue.
TOL = 1e-5
STALLED = 0.1  # a residual that is still this large after a quarter of the steps will not get there


class Lanczos:
    """Conjugate gradients on a random right-hand side, whose steps give the Lanczos matrix."""

    def __init__(self, matrix: LinearOperator) -> None:
        self.matrix = matrix
        self._residual = np.random.default_rng(0).normal(size=matrix.shape[0])
        self._direction = self._residual.copy()
        self._goal = TOL**2 * (self._residual @ self._residual)
        self._steps: list[float] = []
        self._ratios: list[float] = []  # each step's fall in |residual|^2

    def run(self, worst_condition: float | None = None) -> bool:
        """Whether it converges. It pauses once it finds the condition number to be worse."""
        while (square := self._residual @ self._residual) > self._goal:
            taken = len(self._steps)
            stalled = taken == MOST_STEPS // 4 and np.cumprod(self._ratios).min() > STALLED**2
            if stalled or taken == MOST_STEPS:
                return False
            if worst_condition and taken:
                least, greatest = self.ritz_values[[0, -1]]
                if greatest > worst_condition * least:
                    return False
            image = self.matrix @ self._direction
            self._steps.append(step := float(square / (self._direction @ image)))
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
