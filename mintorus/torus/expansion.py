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
from mintorus.torus.dates import CALENDAR, convert
from mintorus.torus.domain import Domain
from mintorus.torus.frequencies import Space, canonical, unique_modes
from mintorus.torus.grids import Size, grid_axes, mesh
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
        """The polynomial Re sum a_k exp(i k.theta), with theta = 2 pi x / period.

        Parameters
        ----------
        domain : Domain
            The inputs. An interval input contributes the factor cos(k_j theta_j).
        modes : ndarray of int, shape (terms, q)
            The frequencies k, of any sign and in any order. Repeated ones add up.
        amplitudes : ndarray of complex, shape (terms,)
            Each a_k: the cosine coefficient - i * the sine coefficient.

        Returns
        -------
        TrigPolynomial
        """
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
        """The polynomial less its constant, in the form that is summed at many points."""
        return Waves(self.space, self.coefficients)

    @cached_property
    def _point_sum(self) -> PointSum:
        return PointSum(self.domain, self.waves)

    def __call__(self, x: ArrayLike) -> Floats:
        """The values at some points.

        Parameters
        ----------
        x : array_like or DataFrame
            Points in the user's units. The last axis runs over the inputs, and may be left out for
            one input. A table's columns are matched by name.

        Returns
        -------
        ndarray or float
            One value for each point, in the units of y.
        """
        value = self._point_sum(x)
        if value is not None:
            return value
        angles, shape = self.domain.locate(x)
        return self.at_angles(angles).reshape(shape)[()]

    def at_angles(self, angles: Floats, orders: tuple[int, ...] | None = None) -> Floats:
        """The values, or a derivative in the angles, at points given as angles.

        Parameters
        ----------
        angles : ndarray of shape (M, q)
            In radians, as `domain.angles` gives them.
        orders : tuple of int, optional
            How often to differentiate in each angle. By default not at all.

        Returns
        -------
        ndarray of shape (M,)
        """
        waves = Waves(self.space, self.coefficients, orders) if orders else self.waves
        values = waves(angles)
        values += waves.constant
        return values

    def grid(self, size: Size) -> list[Floats]:
        """The nodes of an equally spaced grid.

        Parameters
        ----------
        size : int or sequence of int
            The number of nodes, for every input or for each.

        Returns
        -------
        list of ndarray
            For each input, from 0 to just short of its period, or from end to end of its interval.
        """
        return grid_axes(self.domain, size)

    def on_grid(self, size: Size) -> Floats:
        """The values on `grid(size)`, by an FFT if every input is periodic.

        Parameters
        ----------
        size : int or sequence of int
            The number of nodes, for every input or for each.

        Returns
        -------
        ndarray
            With one axis for each input.
        """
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
        """A partial derivative, in units of y per unit of that input.

        Parameters
        ----------
        axis : int or str, default 0
            The input, by position or by name.
        order : int, default 1
            How often to differentiate.

        Returns
        -------
        TrigPolynomial
        """
        column, result = self.domain.column(axis), self
        for _ in range(whole(order, "order", 0)):
            result = self.from_amplitudes(self.domain, *_derivative(result, column))
        return result


def _derivative(polynomial: Expansion, column: int) -> tuple[Ints, Complexes]:
    """Along a column of x, which moves all the inputs that read it."""
    domain, terms = polynomial.domain, []
    for axis in np.flatnonzero(np.equal(domain.sources, column)).tolist():
        modes, slopes = _partial(polynomial, axis)
        own, counted = domain.inputs[axis].time_unit, domain.columns[column].time_unit
        if own != counted and {own, counted} & CALENDAR.keys():
            raise InputError("Months and years vary in length, so this slope is no polynomial.")
        terms.append((modes, slopes * convert(np.ones(1), counted, own)))
    return np.vstack([modes for modes, _ in terms]), np.concatenate([each for _, each in terms])


def _partial(polynomial: Expansion, axis: int) -> tuple[Ints, Complexes]:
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
