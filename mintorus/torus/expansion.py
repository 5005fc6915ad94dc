"""A polynomial's coefficients, values and derivatives: what `calculus` works on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from mintorus.errors import InputError
from mintorus.runtime.arrays import EPS, TAU, Complexes, Floats, Ints, as_floats, frozen
from mintorus.runtime.checks import whole
from mintorus.runtime.limits import MAX_GRID_POINTS, require_within
from mintorus.torus.calculus.grids import Size, grid_axes, mesh
from mintorus.torus.domain import Domain
from mintorus.torus.frequencies import Space, canonical, unique_modes
from mintorus.torus.summation import PointSum, Waves
from mintorus.torus.transforms import Grid


@dataclass(frozen=True, eq=False)
class Expansion:
    """The function on `domain` with these real `coefficients` in the basis of `space`."""

    domain: Domain
    space: Space
    coefficients: Floats

    def __post_init__(self) -> None:
        values = as_floats(self.coefficients, "The coefficients")
        if values.shape != (self.space.size,) or not np.isfinite(values).all():
            raise InputError(f"This polynomial needs {self.space.size} finite coefficients.")
        object.__setattr__(self, "coefficients", frozen(values))

    @classmethod
    def from_amplitudes(cls, domain: Domain, modes: Ints, amplitudes: Complexes) -> Self:
        """Re sum a_k psi_k, for modes of any sign and order. Repeated ones add up."""
        kept, sign = canonical(modes, domain.even)
        distinct, place = unique_modes(kept)
        sums = np.bincount(place, amplitudes.real) + 1j * np.bincount(place, sign * amplitudes.imag)
        space = Space(distinct, domain.even)
        return cls(domain, space, space.coefficients(sums))

    def __repr__(self) -> str:
        inputs = ", ".join(self.domain.names)
        return f"<{type(self).__name__} in {inputs}: {self.space.size} coefficients>"

    @cached_property
    def amplitudes(self) -> Complexes:
        """One complex number for each of `space.modes`: cosine - i * sine coefficient."""
        return frozen(self.space.amplitudes(self.coefficients))

    @cached_property
    def waves(self) -> Waves:
        return Waves(self.space, self.coefficients)

    @cached_property
    def _point_sum(self) -> PointSum:
        return PointSum(self.domain, self.waves)

    def __call__(self, x: ArrayLike) -> Floats:
        """Values at `x`, whose last axis runs over the inputs, or a table with their columns."""
        value = self._point_sum(x)
        if value is not None:
            return value
        angles, shape = self.domain.locate(x)
        return self.at_angles(angles).reshape(shape)[()]

    def at_angles(self, angles: Floats, orders: tuple[int, ...] | None = None) -> Floats:
        """Values at `angles` (M, q), or the derivative of `orders` in the angles."""
        waves = Waves(self.space, self.coefficients, orders) if orders else self.waves
        values = waves(angles)
        values += waves.constant
        return values

    def grid(self, size: Size) -> list[Floats]:
        """For each input, `size` equally spaced values: from 0, or across an interval."""
        return grid_axes(self.domain, size)

    def on_grid(self, size: Size) -> Floats:
        """The values on `grid(size)`, with one axis for each input."""
        axes = self.grid(size)
        shape = [len(axis) for axis in axes]
        if not self.domain.even:
            return self.waves.on_grid(Grid(shape)) + self.waves.constant
        # Equal steps along an interval are unequal in its angle, so no FFT applies.
        angles = mesh([each.angles(x) for each, x in zip(self.domain.inputs, axes, strict=True)])
        return self.at_angles(angles.reshape(-1, self.domain.q)).reshape(shape)

    @cached_property
    def rounding(self) -> float:
        """A bound on the error of one computed value, whichever way it is evaluated."""
        k, sizes = np.abs(self.space.modes), self.waves.sizes
        # An angle is off by a few ulps. On an interval that happens to cos(theta), and Markov's
        # inequality puts the slope there at k^2.
        slopes = k.sum(axis=1) + (k[:, list(self.space.even)] ** 2).sum(axis=1)
        conversion = 2 * EPS * TAU * (sizes @ slopes)
        return float(self.waves.error + conversion + EPS * abs(self.waves.constant))

    def __neg__(self) -> Self:
        return replace(self, coefficients=-self.coefficients)

    def derivative(self, axis: int | str = 0, order: int = 1) -> Self:
        """The partial derivative with respect to the user's x, taken `order` times."""
        j, result = self.domain.axis(axis), self
        for _ in range(whole(order, "order", 0)):
            result = self.from_amplitudes(self.domain, *_derivative(result, j))
        return result


def _derivative(polynomial: Expansion, axis: int) -> tuple[Ints, Complexes]:
    """In the user's x. `Space.derivative` is a matrix, of degree^2 entries on an interval."""
    modes, entry = polynomial.space.modes, polynomial.domain.inputs[axis]
    k, amplitudes = modes[:, axis], polynomial.amplitudes / entry.per_radian
    if entry.period:
        return modes, 1j * k * amplitudes
    # The modes that agree in the other inputs are one Chebyshev series.
    others, place = unique_modes(np.where(np.arange(modes.shape[1]) == axis, 0, modes))
    require_within(len(others) * k.max(), MAX_GRID_POINTS, "terms", "Lower the degree.")
    series = np.zeros((k.max() + 1, len(others)), complex)
    series[k, place] = amplitudes
    slopes = np.asarray(np.polynomial.chebyshev.chebder(series), complex)
    degree, place = np.nonzero((slopes != 0) | (np.arange(len(slopes)) == 0)[:, None])
    modes = others[place]
    modes[:, axis] = degree
    return modes, slopes[degree, place]
