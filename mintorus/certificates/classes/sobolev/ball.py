"""The Sobolev ball, and its members that fit the data. bounds.py has the mathematics."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from mintorus.certificates import lattice
from mintorus.certificates.classes.sobolev.bounds import Bounds
from mintorus.certificates.classes.sobolev.kernel import KernelWeights
from mintorus.certificates.classes.sobolev.members import Members
from mintorus.certificates.classes.sobolev.representers import DualSpace, Representers
from mintorus.certificates.data import BoundedData, GaussianData
from mintorus.certificates.ellipsoid import Ellipsoid
from mintorus.certificates.gaussian.linear import LinearSet
from mintorus.certificates.interface import NO_FLOOR, ConsistentSet, Floor, ModelClass
from mintorus.certificates.tails import require_bounded
from mintorus.certificates.thinning import ThinnedSet, thinned
from mintorus.errors import InputError
from mintorus.linalg.operators import Diagonal, Operator
from mintorus.runtime.arrays import EPS, Floats
from mintorus.runtime.checks import is_list, positive
from mintorus.runtime.limits import require_within
from mintorus.runtime.progress import report
from mintorus.runtime.threads import blas_threads
from mintorus.torus.domain import Domain
from mintorus.torus.frequencies import Space, degree_for
from mintorus.torus.functionals import LinearFunctional
from mintorus.torus.model import Band
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import ROWS_NAMED
from mintorus.torus.transforms import Grid

MAX_ORDER = 20  # by then the weights of neighbouring frequencies differ by more than rounding
MOST_DATA, KEPT_DATA = (
    2500,
    2000,
)  # their Gram matrix is dense. Of more than the first, some are kept
PILOT_COEFFICIENTS = 400
ENTRIES_AT_ONCE = 2**15  # of a (functionals, features) array, so that it stays in cache
FEWEST_AT_ONCE = 128  # functionals; fewer would not keep a matrix product busy
KEPT_BYTES = 2**24


@dataclass(frozen=True)
class OrderedEllipsoid(Ellipsoid):
    """A class that is given by an order of smoothness, and then its size."""

    order: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "order", positive(self.order, "order"))
        require_within(self.order, MAX_ORDER, "orders of smoothness", "Assume a lower `order`.")
        super().__post_init__()

    @classmethod
    def of(cls, value: Any) -> Self:
        if not is_list(value) or len(value) < 2 or (len(value) > 2 and not cls.per_input):
            raise InputError(
                f"Give an order and a radius, as in `{cls.keyword}=3,50`; not {value!r}."
            )
        return cls(value[0], value[1] if len(value) == 2 else list(value[1:]))  # type: ignore[call-arg]

    @property
    def smoothness(self) -> float:
        return self.order

    def given_gaussian(self, data: GaussianData) -> ConsistentSet:
        return LinearSet(self, data)


@dataclass(frozen=True)
class SobolevBall(OrderedEllipsoid):
    """The functions with sum_k (1 + |k|^2)^`order` |f^(k)|^2 at most `radius` squared.

    Parameters
    ----------
    order : float
        Above q / 2 for q inputs, and at most 20.
    radius : float
        In the units of y. The norm is per radian, and counts the mean of f too.

    Examples
    --------
    >>> import mintorus as mt
    >>> fit = mt.fit(mt.Samples([0, 90, 180, 270], [0, 0, 0, 0], period=360), "exact")
    >>> fit.certify(mt.SobolevBall(3, 1), noise=0).error_bound(45).round(2).item()
    0.16
    """

    keyword = "sobolev"
    radius: float

    @property
    def sobolev_order(self) -> float:
        return self.order

    def describe(self, domain: Domain) -> str:
        return (
            f"the Sobolev norm of f of order {self.order:g}, per radian and with its mean, is at "
            f"most {self.radius:.6g}"
        )

    def variances(self, space: Space) -> Floats:
        """The v for which a polynomial's squared norm is the sum of coefficient^2 / v."""
        return space.sobolev_variances(self.order)

    def size_of(self, polynomial: TrigPolynomial) -> float:
        scaled = polynomial.coefficients / np.sqrt(self.variances(polynomial.space))
        return float(np.linalg.norm(scaled) * (1 + EPS * (len(scaled) + self.order)))

    def norm_terms(self, domain: Domain, space: Space, grid: Grid) -> list[Operator]:
        return [Diagonal(self.variances(space) ** -0.5)]

    def prior(self, domain: Domain, space: Space) -> Floats:
        return self.radius**2 * self.variances(space)

    def tail_radius(self, domain: Domain, degree: float) -> float:
        return self.radius

    def given(self, data: BoundedData) -> ConsistentSet:
        return SobolevSet(self, data, KernelWeights(self.order), self.radius)


class SobolevSet(ThinnedSet):
    """The functions that fit the data, and are within `radius` of `shift` in a kernel's norm."""

    smooth = True
    slopes_per_radian = True

    def __init__(
        self,
        model_class: ModelClass,
        data: BoundedData,
        spectrum: KernelWeights,
        radius: float,
        shift: float = 0.0,
    ) -> None:
        self._all, self._spectrum, self._order, self._radius = (
            data,
            spectrum,
            spectrum.order,
            radius,
        )
        require_bounded(data.domain, self._order, "values", 0)
        if len(data.measurements[0]) > MOST_DATA:
            pilot = Space.of(
                data.domain, degree_for(PILOT_COEFFICIENTS, data.domain.q, len(data.domain.even))
            )
            data = thinned(data, KEPT_DATA, pilot, SobolevBall(self._order, 1).variances(pilot))
        super().__init__(model_class, data)
        with blas_threads(len(self.samples)):
            self._bounds = Bounds(DualSpace(data, spectrum), radius, shift)

    @property
    def cost(self) -> float:
        count = len(self._bounds.y)
        return (4 + count / 10 + count**2 / 5000) * (1 + self._bounds.search.steps / 4)

    @cached_property
    def _fine_bounds(self) -> Bounds:
        return Bounds(DualSpace(self.data, self._spectrum, True), self._radius, self._bounds.shift)

    def refuted(self) -> bool:
        return self._bounds.floor_from(self._bounds.least) > self._radius

    @cached_property
    def floor(self) -> Floor:
        return self._least_radius()

    def _least_radius(self) -> Floor:
        size, a = self._bounds.floor()
        influence = np.abs(a * self._bounds.basis.scales)
        rows = np.argsort(-influence)[:ROWS_NAMED]
        rows = rows[(rows < len(self.samples)) & (influence[rows] > influence.max() / 100)]
        return Floor(float(size), rows) if size else NO_FLOOR

    @property
    def slopes(self) -> Floats:
        # By symmetry each input has an equal share of sum |k|^2 (1 + |k|^2)^-s, and k = 0 none.
        q = self.domain.q
        return np.full(q, self._bounds.radius * np.sqrt((lattice.tail(self._order - 1, q) - 1) / q))

    def excess(self, halves: Floats) -> Floats:
        # A wave is within sum (k_j h_j)^2 / 2 of its multilinear interpolant.
        steps = halves.max(axis=1) ** 2 / 2
        return self._bounds.radius * lattice.change(self._order, self.domain.q, steps, 2)

    def tails(self, degrees: Floats) -> Floats:
        squares = [lattice.tail(s, self.domain.q, degrees) for s in (self._order, self._order - 2)]
        return self._bounds.radius * np.sqrt(squares)

    def band(self, angles: Floats, sharp: bool = False) -> Band:
        bounds = self._bounds
        step = _batch_size(bounds)
        batches = (bounds.dual.at(angles[i : i + step]) for i in range(0, len(angles), step))
        return self._collect(bounds, batches, len(angles), sharp)

    def attained(self, angles: Floats) -> float:
        with blas_threads(len(self._bounds.y)):
            return Members(self._bounds, self._bounds.dual.at(angles)).half_gap()

    def band_of(self, functional: LinearFunctional, sharp: bool = False) -> Band:
        dual = self._bounds.dual
        bounds = self._fine_bounds if dual.truncates(functional) and not dual.fine else self._bounds
        batches = map(bounds.dual.of, functional.parts(self.domain, _batch_size(bounds)))
        return self._collect(bounds, batches, functional.count(self.domain), sharp)

    def _collect(
        self, bounds: Bounds, batches: Iterable[Representers], total: int, sharp: bool
    ) -> Band:
        bands = []
        # Once it has freed a block this large, glibc keeps the batches' memory between them, and
        # does not fault it in afresh each time. That is a quarter of a small band's time.
        np.empty(KEPT_BYTES, np.uint8)
        with blas_threads(len(bounds.y)):
            for index, batch in enumerate(batches):
                bands.append(bounds.band(batch, sharp))
                if index:
                    report("band", index * _batch_size(bounds), total)
        lower, upper = np.hstack(bands)
        return lower, upper


def _batch_size(bounds: Bounds) -> int:
    return max(FEWEST_AT_ONCE, ENTRIES_AT_ONCE // bounds.dual.kernel.space.size)
