"""The minimisers of ||B u - b||^2 + alpha ||u||^2 for every alpha, from one decomposition.

B is an operator with scaled columns. With its singular values s, and the target's parts beta along
its left singular vectors, u has the parts s beta / (s^2 + alpha) along the right ones.
"""

import numpy as np
from scipy.linalg import eigh, norm, svd
from scipy.linalg.blas import dnrm2

from mintorus.linalg.operators import Operator
from mintorus.linalg.primal import triangular_system
from mintorus.runtime.arrays import Floats

# A normal matrix with this ratio of least to greatest eigenvalue costs at most three digits.
WELL_CONDITIONED = 1e-3


class RidgePath:
    """The path for B = `operator` times diag(`scales`), and b = `target`.

    `parts` is beta, and `outside` is the size of the rest of b.
    """

    def __init__(self, operator: Operator, scales: Floats, target: Floats) -> None:
        self.operator, self.scales, self.target = operator, scales, target
        self._tall = operator.shape[0] > 2 * operator.shape[1]
        if self._tall:
            rows, wanted, self.outside = _square_system(operator, target)
        else:
            rows, wanted, self.outside = operator.rows(), target, 0.0
        # With the largest columns first, the small singular values keep their relative accuracy.
        order = np.argsort(-scales, kind="stable")
        right, self.singular, left = svd((rows * scales).T[order], full_matrices=False)
        self.right, self._left = right[np.argsort(order)], left.T
        self.parts = left @ wanted
        if len(wanted) > len(self.singular):
            self.outside = float(norm(wanted - self._left @ self.parts))

    def sizes(self, alpha: float) -> tuple[float, float]:
        """||B u - b|| and ||u||."""
        damped = self._damped(alpha)
        return float(np.hypot(alpha * dnrm2(damped), self.outside)), dnrm2(self.singular * damped)

    def solution(self, alpha: float) -> Floats:
        return self.right @ (self.singular * self._damped(alpha))

    def residuals(self, alpha: float) -> list[Floats]:
        """Two computations of the direction of b - B u.

        The first is all rounding when the fit passes through the data. The second leaves out the
        part of b that no u can reach.
        """
        direct = self.target - self.forward(self.solution(alpha))
        if not self._tall:
            return [direct, self._left @ self._damped(alpha)]
        seen = self.singular > 0
        parts = self._damped(alpha)[seen] / self.singular[seen]
        return [direct, self.forward(self.right[:, seen] @ parts)]

    def forward(self, u: Floats) -> Floats:
        return self.operator.forward(self.scales * u)

    def _damped(self, alpha: float) -> Floats:
        return self.parts / (self.singular**2 + alpha)


def _square_system(operator: Operator, target: Floats) -> tuple[Floats, Floats, float]:
    """A square R, and d and e, with ||A c - b||^2 = ||R c - d||^2 + e^2 for every c."""
    count, size = operator.shape
    squares, vectors = eigh(operator.gram(np.ones(count)).symmetric())
    if squares[0] > WELL_CONDITIONED * squares[-1]:
        roots = np.sqrt(squares)
        wanted = operator.adjoint(target) @ vectors / roots
        outside = norm(target - operator.forward(vectors @ (wanted / roots)))
        return (vectors * roots).T, wanted, outside
    stack = triangular_system(operator, target, np.ones(count), np.ones(size), np.zeros(size))
    return stack[:-1, :-1], stack[:-1, -1], abs(stack[-1, -1])
