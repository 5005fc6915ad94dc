"""A polynomial's first and second derivatives, and how far they let it rise near a point."""

from functools import cached_property, reduce
from typing import Any

import numpy as np

from mintorus.runtime.arrays import EPS, TAU, Complexes, Floats, Ints
from mintorus.torus.evaluation import CHUNK_ENTRIES
from mintorus.torus.phasors import phasors
from mintorus.torus.summation import Waves, exponentials
from mintorus.torus.transforms import Points

# A transform's cost for each point grows by this factor with each input, in terms of a table.
TERMS_PER_INPUT = 12
MOST_TERMS = 2000  # whose sum rounds by less than a transform is allowed to


class Taylor:
    """The errors bound the rounding of a gradient's entries, and of a Hessian's, added up."""

    def __init__(self, waves: Waves) -> None:
        self.waves, self.q = waves, waves.space.q
        self.slopes = [waves.derivative(j) for j in range(self.q)]
        seconds = [waves.derivative(i, j) for i in range(self.q) for j in range(i, self.q)]
        self._all = [waves, *self.slopes, *seconds]
        self.gradient_error = sum(slope.error for slope in self.slopes)
        self.hessian_error = 2 * sum(each.error for each in seconds)

    def __call__(self, angles: Floats) -> tuple[Floats, Floats, Floats]:
        """The value, the gradient and the Hessian at each of `angles`."""
        if self._terms is None:
            points = Points(angles % TAU)
            columns = np.column_stack([each(points) for each in self._all])
        else:
            modes, matrix = self._terms
            parts = np.array_split(angles % TAU, len(angles) * len(matrix) // CHUNK_ENTRIES + 1)
            columns = np.vstack([_waves(modes, part).view(float) @ matrix for part in parts])
        hessian, (i, j) = np.empty((len(angles), self.q, self.q)), np.triu_indices(self.q)
        hessian[:, i, j] = hessian[:, j, i] = columns[:, self.q + 1 :]
        return columns[:, 0], columns[:, 1 : self.q + 1], hessian

    @cached_property
    def _terms(self) -> tuple[Any, Floats] | None:
        """If they are few: the plain exponentials, and their weights in every derivative.

        One table of them then serves for all, in place of a transform for each.
        """
        space = self.waves.space
        if len(space.modes) << len(space.even) > min(2 * TERMS_PER_INPUT**self.q, MOST_TERMS):
            return None
        modes, amplitudes = exponentials(space.modes, self.waves.amplitudes, space.even)
        factors = np.array([np.prod((1j * modes) ** each.orders, axis=1) for each in self._all])
        by_input = [np.unique(column, return_inverse=True) for column in modes.T]
        return by_input, np.conj(factors * amplitudes, order="C").view(float).T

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
        values, gradient, hessian = self(centres)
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
        return values - fall, values + rise


def _waves(by_input: list[tuple[Ints, Ints]], angles: Floats) -> Complexes:
    tables = (
        phasors(x, k).take(place, axis=1) for x, (k, place) in zip(angles.T, by_input, strict=True)
    )
    return reduce(np.multiply, tables)


def _highest(slopes: Floats, curvatures: Floats) -> Floats:
    """The sum over each row of the greatest slope t + curvature t^2 / 2, for |t| <= 1."""
    slopes = np.abs(slopes)
    t = np.divide(slopes, -curvatures, out=np.ones(slopes.shape), where=slopes < -curvatures)
    return (t * (slopes + curvatures * t / 2)).sum(axis=1)
