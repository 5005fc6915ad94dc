"""A polynomial's first and second derivatives, and how far they let it rise near a point."""

from itertools import combinations_with_replacement

import numpy as np

from mintorus.runtime.arrays import EPS, TAU, Floats
from mintorus.torus.summation import Waves
from mintorus.torus.transforms import Points


class Taylor:
    """The errors bound the rounding of a gradient's entries, and of a Hessian's, added up."""

    def __init__(self, waves: Waves) -> None:
        self.waves, self.q = waves, waves.space.q
        self.slopes = [waves.derivative(j) for j in range(self.q)]
        pairs = combinations_with_replacement(range(self.q), 2)
        self.second_derivatives = {pair: waves.derivative(*pair) for pair in pairs}
        self.gradient_error = sum(slope.error for slope in self.slopes)
        self.hessian_error = 2 * sum(each.error for each in self.second_derivatives.values())

    def derivatives(self, points: Points) -> tuple[Floats, Floats]:
        """The gradient and the Hessian at each point."""
        hessian = np.empty((points.size, self.q, self.q))
        for (i, j), curvature in self.second_derivatives.items():
            hessian[:, i, j] = hessian[:, j, i] = curvature(points)
        return np.column_stack([slope(points) for slope in self.slopes]), hessian

    def remainder(self, halves: Floats) -> float:
        """A bound on the error of a computed quadratic model, within these half-widths."""
        third = self.waves.sizes @ (np.abs(self.waves.space.modes) @ halves) ** 3 / 6
        widest = halves.max()
        return float(third + self.gradient_error * widest + self.hessian_error * widest**2)

    def model_range(self, centres: Floats, halves: Floats) -> tuple[Floats, Floats]:
        """Bounds on the least and the greatest of the quadratic model, in the box at each centre.

        They are found one direction at a time. Along the inputs that is tight at a face, and along
        the Hessian's eigenvectors it is tight on a ridge.
        """
        points = Points(centres % TAU)
        gradient, hessian = self.derivatives(points)
        gradient *= halves
        hessian *= halves[:, None] * halves[:, :, None]
        diagonal, sizes = hessian.diagonal(axis1=1, axis2=2), np.abs(hessian).sum(axis=2)
        mixed = sizes - np.abs(diagonal)  # Gershgorin
        curvatures, directions = np.linalg.eigh(hessian)
        slopes = np.einsum("mj,mji->mi", gradient, directions)
        reach = np.abs(directions).sum(axis=1)
        rounding = 64 * EPS * self.q**2 * (np.abs(gradient) + sizes).sum(axis=1)
        fall, rise = (
            np.minimum(
                _highest(gradient, sign * diagonal + mixed),
                _highest(slopes * reach, sign * curvatures * reach**2),
            )
            + rounding
            for sign in (-1, 1)
        )
        values = self.waves(points)
        return values - fall, values + rise


def _highest(slopes: Floats, curvatures: Floats) -> Floats:
    """The sum over each row of the greatest slope t + curvature t^2 / 2, for |t| <= 1."""
    slopes = np.abs(slopes)
    t = np.divide(slopes, -curvatures, out=np.ones(slopes.shape), where=slopes < -curvatures)
    return (t * (slopes + curvatures * t / 2)).sum(axis=1)
