"""The interface of a class of functions, and of its members that fit the data."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import astuple, dataclass, fields, replace
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from mintorus.certificates.data import BoundedData, Data, GaussianData, read_bound
from mintorus.errors import AssumptionError, InputError
from mintorus.linalg.operators import Operator
from mintorus.runtime.arrays import Floats, Ints
from mintorus.runtime.checks import is_list
from mintorus.torus.domain import Domain
from mintorus.torus.frequencies import Space
from mintorus.torus.functionals import LinearFunctional, Observations
from mintorus.torus.geometry import offsets
from mintorus.torus.model import Band
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples
from mintorus.torus.transforms import Grid

SOLVED = 1e-6  # ten times the tolerance to which the programs for a sharp band are solved
FEASIBLE = 1e-12  # of a vertex's size: a smaller violation is the rounding of a basis's inverse

D = TypeVar("D", bound=Data)


@dataclass(frozen=True)
class ModelClass(ABC):
    """A convex set of functions, as a rule a ball of some norm. Its last field is its size."""

    keyword: ClassVar[str]  # `certify(keyword=value)` names the same class
    per_input: ClassVar[bool] = False  # whether each input may have a bound of its own
    has_norm: ClassVar[bool] = True  # whether its size is the radius of a ball
    power: ClassVar[float] = np.inf  # the p of the p-norms in `norm_terms`

    def __post_init__(self) -> None:
        name = fields(self)[-1].name
        given = getattr(self, name)
        entries = given if self.per_input and is_list(given) and len(given) else [given]
        bounds = tuple(read_bound(entry, self.keyword) for entry in entries)
        object.__setattr__(self, name, bounds if len(bounds) > 1 else bounds[0])

    @classmethod
    def of(cls, value: Any) -> Self:
        """The class from the `value` of its keyword."""
        return cls(value)  # type: ignore[call-arg]

    @property
    def size(self) -> float:
        """The bound, or the largest of several."""
        return float(np.max(astuple(self)[-1]))

    @property
    def value(self) -> float | list[float]:
        """The value of the class's keyword, as plain JSON."""
        return np.hstack(astuple(self)).squeeze().tolist()

    @property
    def setting(self) -> str:
        """The keyword and its value, for messages."""
        numbers = ",".join(f"{number:.6g}" for number in np.atleast_1d(self.value))
        return f"`{self.keyword}={numbers}`"

    @property
    def smoothness(self) -> float:
        """How many derivatives the class bounds."""
        return 1

    @property
    def sobolev_order(self) -> float | None:
        """The order of the Sobolev space whose ball this is, if it is one."""
        return None

    @abstractmethod
    def describe(self, domain: Domain) -> str:
        """The assumption in words."""

    @abstractmethod
    def size_of(self, polynomial: TrigPolynomial) -> float:
        """A size at which the class is proved to hold a polynomial.

        Parameters
        ----------
        polynomial : TrigPolynomial
            Such as `fit.polynomial`.

        Returns
        -------
        float
            In the units of `size`.
        """

    @abstractmethod
    def norm_terms(self, domain: Domain, space: Space, grid: Grid) -> list[Operator]:
        """Operators A on coefficients c, for which the sum of ||A c||_`power` is the class's norm.

        A supremum is taken over `grid`.
        """

    @abstractmethod
    def given(self, data: BoundedData) -> ConsistentSet:
        """The members that fit `data`."""

    @abstractmethod
    def given_gaussian(self, data: GaussianData) -> ConsistentSet:
        """A set of members that holds f, but for the risk of `data`."""

    def gauge_terms(self, domain: Domain, space: Space, grid: Grid) -> list[Operator]:
        """`norm_terms` for the search for members, whose results `size_of` then checks."""
        return self.norm_terms(domain, space, grid)

    def to_dict(self) -> dict[str, Any]:
        """The class as keywords of `certify`."""
        return {self.keyword: self.value}

    def resized(self, size: float) -> Self:
        """The class of the same shape and this `size`."""
        return replace(self, **{fields(self)[-1].name: (size * self._proportions).tolist()})

    def scaled(self, factor: float) -> Self:
        """The class with every bound multiplied.

        Parameters
        ----------
        factor : float
            The multiple.

        Returns
        -------
        ModelClass
        """
        return self.resized(self.size * factor)

    @property
    def _proportions(self) -> Floats:
        bound = astuple(self)[-1]
        return np.divide(bound, self.size) if self.size else np.ones(np.shape(bound))

    def proportions(self, domain: Domain) -> Floats:
        """Each input's bound as a multiple of `size`."""
        if (count := self._proportions.size) not in (1, domain.q):
            raise InputError(
                f"`{self.keyword}` has {count} entries for {domain.q} inputs "
                f"({', '.join(domain.names)}). Give one, or one for each."
            )
        return np.broadcast_to(self._proportions, domain.q)

    def per_radian(self, domain: Domain) -> Floats:
        """Each input's bound at size 1, with derivatives taken in radians."""
        return self.proportions(domain) * domain.per_radian ** (self.per_input * self.smoothness)

    def smallest(
        self, samples: Samples, *, noise: float, derivative_noise: float | None = None
    ) -> Self:
        """Find the class of this shape below which the samples refute it.

        This is a floor, unsafe to certify with: f can do more between the samples than they show.

        Parameters
        ----------
        samples : Samples
            The data.
        noise : float
            A hard bound on the error of every sample, in the units of y.
        derivative_noise : float, optional
            The same for observed derivatives, which are left out without one.

        Returns
        -------
        ModelClass
            A class of the same kind and proportions.

        Examples
        --------
        >>> import mintorus as mt
        >>> data = mt.Samples([0, 180], [0, 18], period=360)
        >>> round(mt.SlopeBound(1).smallest(data, noise=0).bound, 6)
        0.1
        """
        if not self.has_norm:
            raise InputError(f"{self.setting} has no radius to make smaller.")
        samples.require_plain("A class's floor")
        data = BoundedData(samples, noise, derivative_noise)
        members = self.given(data)
        size, rows = members.floor
        if conflict := members.data.conflict(rows):
            raise AssumptionError(conflict)
        return self.resized(size)


class Floor(NamedTuple):
    """No member of a class smaller than `size` fits the samples, and `rows` show it."""

    size: float
    rows: Ints

    def at_least(self, size: float) -> Floor:
        """The higher of this floor and one that observations other than the samples show."""
        return self if self.size >= size else Floor(float(size), self.rows[:0])


NO_FLOOR = Floor(0.0, np.zeros(0, int))


class Edges(NamedTuple):
    """A band whose `centre` is a polynomial, and whose half-width is semiconvex.

    Its second derivative along each input is at least -`curvatures`, which limits how far it can
    rise above its multilinear interpolant.
    """

    centre: TrigPolynomial
    curvatures: Floats


class ConsistentSet(ABC, Generic[D]):
    """The members of a class that fit the data: the set K_w of optimal recovery."""

    # Whether `excess` is measured from a cell's corners, and not from its centre.
    smooth = False
    slopes_per_radian: ClassVar[bool] = False  # if not, `slopes` bound those in `linearize` too

    def __init__(self, model_class: ModelClass, data: D) -> None:
        self.model_class, self.data = model_class, data
        self.samples, self.domain = data.samples, data.domain

    @property
    def floor(self) -> Floor:
        """A proven lower bound on the size of any member that fits."""
        return NO_FLOOR

    @property
    def rows_used(self) -> int:
        """How many values the band passes close to, each with a gap beside it to search."""
        return len(self.samples)

    @property
    def edges(self) -> Edges | None:
        """The shape of the band itself, if it is known."""
        return None

    @property
    @abstractmethod
    def slopes(self) -> Floats:
        """For each input, a bound on |df/dtheta_j|. It may be infinite."""

    @property
    def w_star(self) -> float:
        """A bound on the W* norm of f."""
        return float(self.slopes.sum())

    @property
    def used(self) -> list[Observations]:
        """The observations that narrow the band."""
        return []

    @property
    def is_sharp(self) -> bool:
        """Whether functions that fit all the data reach both edges of the `sharp` band."""
        return len(self.used) == len(self.data.observations)

    @property
    @abstractmethod
    def cost(self) -> float:
        """Roughly, the microseconds that the band takes at one point. It sets the search budget."""

    @abstractmethod
    def band(self, angles: Floats, sharp: bool = False) -> Band:
        """Lower and upper bounds on f at `angles`."""

    @abstractmethod
    def excess(self, halves: Floats) -> Floats:
        """How far f can deviate in cells of these half-widths, (cells, q).

        It is measured from the multilinear interpolant of the corners. Unless the class is
        `smooth`, it bounds the change from the centre too.
        """

    @abstractmethod
    def band_of(self, functional: LinearFunctional, sharp: bool = False) -> Band:
        """Lower and upper bounds on a batch of functionals of f."""

    def attained(self, angles: Floats) -> float:
        """If `is_sharp`, half the difference that two members are known to have at one point."""
        (lower,), (upper,) = self.band(angles, sharp=True)
        allowances = 4 * self.data.rounding + self.change(angles, angles)[0]
        return float(
            (upper - lower) / 2 * (1 - SOLVED) - allowances - FEASIBLE * self.samples.scale
        )

    def contains(self, other: ConsistentSet) -> bool:
        """Whether the `other` is known to lie within this set."""
        return False

    def change(self, first: Floats, second: Floats) -> Floats:
        """A bound on how much f differs between two sets of angles."""
        return (offsets(first, second) + 2 * self.data.angle_error) @ self.slopes

    def tails(self, degrees: Floats) -> Floats:
        """Bounds on the sums over |k| >= each of `degrees` of |f^(k)|, and of |k|^2 |f^(k)|."""
        return np.full((2, len(degrees)), np.inf)

    def refuted(self) -> bool:
        return self.floor.size > self.model_class.size

    def require_members(self: ConsistentSet[Any]) -> None:
        """Raise if the samples refute the class."""
        if not self.refuted():
            return
        size, rows = self.floor
        least = self.model_class.resized(size).setting
        where = self.data.name_rows(rows) if len(rows) else "The observations"
        raise AssumptionError(
            self.data.conflict(rows)
            or f"{where}: no function with {self.data.setting(self.model_class.setting)} is within "
            f"{self.data.noise_setting} of the data, as these show most clearly. The least that "
            f"the data allow is {least}. That is a floor, unsafe to certify with, since f can do "
            "more between the samples than they show. Give a bound that you know to be true of f, "
            "or a larger `noise` if the values may be further off."
        )
