"""Functions with a bound on each partial derivative. pairs.py has the mathematics."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mintorus.certificates.classes.pairs import Pairs
from mintorus.certificates.classes.pointwise import (
    PointwiseClass,
    PointwiseSet,
    derivatives_on,
    sup_of,
)
from mintorus.certificates.data import BoundedData
from mintorus.certificates.interface import ConsistentSet, Floor
from mintorus.linalg.operators import Operator
from mintorus.runtime.arrays import EPS, Floats
from mintorus.torus.domain import Domain
from mintorus.torus.frequencies import Space
from mintorus.torus.geometry import offsets
from mintorus.torus.model import Band
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.transforms import Grid


@dataclass(frozen=True)
class SlopeBound(PointwiseClass):
    """The functions with |df/dx_j| at most `bound` everywhere.

    Parameters
    ----------
    bound : float or sequence of float
        In units of y per unit of x: one number for all inputs, or one for each.

    Examples
    --------
    >>> import mintorus as mt
    >>> fit = mt.fit(mt.Samples([0, 90, 180, 270], [0, 0, 0, 0], period=360), "exact")
    >>> fit.certify(mt.SlopeBound(0.01), noise=0).error_bound(45).round(6).item()
    0.45
    """

    keyword = "slope"
    per_input = True
    bound: float | tuple[float, ...]

    def describe(self, domain: Domain) -> str:
        bounds = self.size * self.proportions(domain)
        return ", and ".join(
            f"|df/d{name}| is at most {bound:.6g} ({bound * unit:.6g} per radian)"
            for name, bound, unit in zip(domain.names, bounds, domain.per_radian, strict=True)
        )

    def size_of(self, polynomial: TrigPolynomial) -> float:
        slopes = np.array([sup_of(polynomial, j) for j in range(polynomial.domain.q)])
        units, beyond = self.proportions(polynomial.domain), np.where(slopes, np.inf, 0)
        return float(np.divide(slopes, units, out=beyond, where=units > 0).max())

    def norm_terms(self, domain: Domain, space: Space, grid: Grid) -> list[Operator]:
        bounds = {(j,): bound for j, bound in enumerate(self.proportions(domain)) if bound}
        return [derivatives_on(domain, space, grid, bounds)]

    def given(self, data: BoundedData) -> ConsistentSet:
        return SlopeSet(self, data)


class SlopeSet(PointwiseSet):
    def __init__(self, model_class: SlopeBound, data: BoundedData) -> None:
        super().__init__(model_class, data)
        self._shape = model_class.per_radian(self.domain)
        points = data.linearize(self.samples.angles)
        self._pairs = Pairs(data, points, data.x_error, self._shape)

    @property
    def cost(self) -> float:
        return 1.5 * self.domain.q**2

    @cached_property
    def floor(self) -> Floor:
        measured = self.data.least_slopes / np.maximum(self._shape, EPS * self._shape.max())
        return self._pairs.least_multiple(self._shape).at_least(measured.max())

    def refuted(self) -> bool:
        too_steep = (self.data.least_slopes > self.slopes).any()
        return (too_steep or len(self._pairs.broken(self.slopes)) > 0) and super().refuted()

    def contains(self, other: ConsistentSet) -> bool:
        comparable = not (other.slopes_per_radian and self.domain.even)
        return comparable and bool((other.slopes <= self.slopes).all())

    def change(self, first: Floats, second: Floats) -> Floats:
        ends = self.data.linearize(first), self.data.linearize(second)
        return (offsets(*ends) + 2 * self.data.x_error) @ self.slopes

    @property
    def slopes(self) -> Floats:
        return self.model_class.size * self._shape

    def band(self, angles: Floats, sharp: bool = False) -> Band:
        return self._pairs.band(angles, self.data.linearize(angles), self.slopes)

    def excess(self, halves: Floats) -> Floats:
        return halves @ self.slopes
