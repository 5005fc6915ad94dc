"""What the classes that bound a derivative at every point have in common."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mintorus.certificates.classes.rms import RmsBound
from mintorus.certificates.data import BoundedData, GaussianData
from mintorus.certificates.gaussian.bins import BinnedSet
from mintorus.certificates.gaussian.means import LocalClass
from mintorus.certificates.interface import ConsistentSet, ModelClass
from mintorus.linalg.operators import Mapped, Operator, Stacked
from mintorus.runtime.arrays import EPS, Floats
from mintorus.torus.boxes import spans
from mintorus.torus.domain import Domain
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.extrema import sup_norm
from mintorus.torus.frequencies import Space
from mintorus.torus.functionals import (
    BoxAverages,
    Derivatives,
    Differences,
    FourierCoefficients,
    LinearFunctional,
)
from mintorus.torus.model import Band
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.transforms import Grid

CELLS = 4096  # of a midpoint rule
SHIFTS = (0, -0.5, 0.5)  # to a cell's centre and two opposite corners


def sup_of(polynomial: TrigPolynomial, *axes: int) -> float:
    """A bound on the size of a derivative, in the user's units."""
    for axis in axes:
        polynomial = polynomial.derivative(axis)
    return sup_norm(polynomial.space, polynomial.coefficients).upper


def derivatives_on(
    domain: Domain, space: Space, grid: Grid, bounds: Mapping[Any, float]
) -> Operator:
    """The derivatives along each tuple of axes in `bounds`, on `grid`, divided by their bounds."""
    parts = [derivative_at(space, grid, axes) for axes in bounds]
    units = [domain.per_radian[list(axes)].prod() * bound for axes, bound in bounds.items()]
    return Stacked(parts, [1 / unit for unit in units])


def derivative_at(space: Space, grid: Grid, axes: tuple[int, ...]) -> Operator:
    """Along an interval the variable is cos(theta), whose derivative changes the space."""
    for j in set(axes) & set(space.even):
        (image, step), others = space.derivative(j), list(axes)
        others.remove(j)
        return Mapped(derivative_at(image, grid, tuple(others)), step)
    return Evaluation(space, grid, [axes.count(j) for j in range(space.q)])


@dataclass(frozen=True)
class PointwiseClass(LocalClass):
    def enclosing_ellipsoid(self, domain: Domain) -> ModelClass | None:
        """A bound at every point bounds the root mean square too."""
        if self.smoothness <= domain.q / 2:
            return None
        return RmsBound(int(self.smoothness), tuple(self.size * self.proportions(domain)))

    def given_gaussian(self, data: GaussianData) -> ConsistentSet:
        return BinnedSet(self, data)


class PointwiseSet(ConsistentSet[BoundedData]):
    """Bands on functionals, from the band on values and the bound on slopes."""

    def band_of(self, functional: LinearFunctional, sharp: bool = False) -> Band:
        rules: dict[str, Callable[[Any, bool], Band]] = {
            "values": lambda values, sharp: self.band(self.domain.angles(values.x), sharp),
            "differences": self._differences,
            "derivatives": self._derivatives,
            "fourier": self._coefficients,
        }
        return rules.get(functional.kind, self._averages)(functional, sharp)

    def _differences(self, functional: Differences, sharp: bool) -> Band:
        ends = functional.ends(self.domain)
        (low, high), (base_low, base_high) = (self.band(end, sharp) for end in ends)
        most = self.change(*ends)
        return np.maximum(low - base_high, -most), np.minimum(high - base_low, most)

    def _derivatives(self, functional: Derivatives, sharp: bool) -> Band:
        j, angles = self.domain.axis(functional.axis), self.domain.angles(functional.x)
        most = np.full(len(angles), self.slopes[j] / self.domain.per_radian[j] * (1 + 4 * EPS))
        if self.slopes_per_radian and j in self.domain.even:  # dx = sin(theta) dtheta
            sines = np.sin(angles[:, j]) - self.data.angle_error[j]
            most = np.divide(most, sines, out=np.full(len(angles), np.inf), where=sines > 0)
        return -most, most

    def _averages(self, functional: BoxAverages, sharp: bool) -> Band:
        """The midpoint rule, and the most that f can change from a cell's centre to its corner."""
        domain, bands = self.domain, []
        centres, count = _midpoints(domain.q)
        for low, sides in zip(*functional.boxes(domain), strict=True):
            angles, *corners = (domain.angles(low + (centres + t / count) * sides) for t in SHIFTS)
            lower, upper = self.band(angles)
            halves = sides / domain.per_radian / count / 2
            if self.slopes_per_radian:
                halves = np.where(self.data.wraps, halves, np.abs(corners - angles).max(axis=0))
            error = (halves @ self.slopes).mean() + 4 * self.data.rounding
            error += self.change(angles[:1], angles[:1])[0]
            bands.append((lower.mean() - error, upper.mean() + error))
        return tuple(np.transpose(bands))

    def _coefficients(self, functional: FourierCoefficients, sharp: bool) -> Band:
        """Each is the mean of f times a wave, over the mean square of that wave."""
        domain, centre, sine = self.domain, self.samples.centre, functional.part == "sine"
        centres, count = _midpoints(domain.q)
        angles, halves, even = centres * spans(domain), spans(domain) / count / 2, list(domain.even)
        lower, upper = self.band(angles)
        middle, half_width = (upper + lower) / 2 - centre, (upper - lower) / 2
        change, bands = halves @ self.slopes + 4 * self.data.rounding, []
        for k in functional.modes(domain):
            periodic = k * self.data.wraps
            # The wave's exact mean over each cell.
            waves = (np.sin if sine else np.cos)(angles @ periodic) * np.sinc(
                k * halves / np.pi
            ).prod()
            waves *= np.cos(angles[:, even] * k[even]).prod(axis=1)
            scale = 2.0 ** (periodic.any() + np.count_nonzero(k[even]))
            value = scale * (waves * middle).mean() + (0 if k.any() or sine else centre)
            error = scale * ((np.abs(waves) * half_width).mean() + change)
            bands.append((value - error, value + error))
        return tuple(np.transpose(bands))


def _midpoints(q: int) -> tuple[Floats, int]:
    """The centres of the cells of the unit cube, and how many lie along a side."""
    count = max(1, round(CELLS ** (1 / q) - 0.4))
    return (np.array(list(np.ndindex(*[count] * q))) + 0.5) / count, count
