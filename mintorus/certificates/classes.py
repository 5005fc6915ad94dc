"""Model classes: what may be assumed about the unknown function, as immutable values."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from mintorus.errors import AssumptionError, InputError
from mintorus.runtime.arrays import EPS, Floats
from mintorus.runtime.checks import positive
from mintorus.runtime.limits import require_within
from mintorus.torus.domain import Domain
from mintorus.torus.extrema import sup_norm
from mintorus.torus.frequencies import Space
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples

if TYPE_CHECKING:
    from mintorus.certificates.evidence import ConsistentSet, Evidence

MAX_ORDER = 20  # by then the weights of neighbouring frequencies differ by more than rounding
LARGEST_BOUND = 1e120  # its square must not overflow


def read_bound(value: object, name: str) -> float:
    bound = positive(value, name, or_zero=True)
    if bound > LARGEST_BOUND:
        raise InputError(f"`{name}={bound:g}` is too large to compute with. Rescale x or y.")
    return bound


class ModelClass(ABC):
    """A convex set of functions, with a `size` by which it can be scaled."""

    keyword: ClassVar[str]  # `certify(keyword=value)` names the same class

    @property
    @abstractmethod
    def size(self) -> float: ...

    @property
    @abstractmethod
    def value(self) -> float | list[float]:
        """The class as plain JSON."""

    @abstractmethod
    def resized(self, size: float) -> Self:
        """The class of the same shape and this size."""

    @abstractmethod
    def describe(self, domain: Domain) -> str:
        """The assumption in words."""

    @abstractmethod
    def size_of(self, polynomial: TrigPolynomial) -> float:
        """A size at which the class is proved to hold `polynomial`."""

    @abstractmethod
    def given(self, evidence: Evidence) -> ConsistentSet:
        """The members that fit `evidence`."""

    @property
    def setting(self) -> str:
        numbers = ",".join(f"{number:.6g}" for number in np.atleast_1d(self.value))
        return f"`{self.keyword}={numbers}`"

    def to_dict(self) -> dict[str, Any]:
        """The class as `read_classes` and `certify` take it."""
        return {self.keyword: self.value}

    def scaled(self, factor: float) -> Self:
        return self.resized(self.size * factor)

    def smallest(
        self, samples: Samples, *, noise: float, derivative_noise: float | None = None
    ) -> Self:
        """The class of this shape below which `samples` refute it.

        This is a floor, unsafe to certify with: f can do more between the samples than they show.
        """
        from mintorus.certificates.evidence import Evidence

        evidence = Evidence(samples, noise, derivative_noise)
        size, rows = self.given(evidence).floor
        if clash := evidence.clash(rows):
            raise AssumptionError(clash)
        return self.resized(size)


@dataclass(frozen=True)
class WStarBall(ModelClass):
    """The paper's class: the sum over the inputs of sup |df/dtheta_j| is at most `radius`."""

    keyword: ClassVar[str] = "w_star"
    radius: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "radius", read_bound(self.radius, self.keyword))

    @property
    def size(self) -> float:
        return self.radius

    @property
    def value(self) -> float:
        return self.radius

    def resized(self, size: float) -> Self:
        return replace(self, radius=size)

    def describe(self, domain: Domain) -> str:
        words = f"the W* norm of f is at most {self.radius:.6g} per radian"
        if domain.q > 1 or domain.even:
            return words
        slope = self.radius / domain.per_radian[0]
        return f"{words} (a slope of {slope:.6g} per unit of {domain.names[0]})"

    def size_of(self, polynomial: TrigPolynomial) -> float:
        return float(polynomial.slope_bounds().sum())

    def given(self, evidence: Evidence) -> ConsistentSet:
        from mintorus.certificates.lipschitz import WStarSet

        return WStarSet(self, evidence)


@dataclass(frozen=True)
class _PerInput(ModelClass):
    """A bound on a derivative in the user's units: one for all inputs, or one for each."""

    bound: Any

    def __post_init__(self) -> None:
        listed = isinstance(self.bound, list | tuple) or np.ndim(self.bound) > 0
        entries = self.bound if listed and len(self.bound) else [self.bound]
        bounds = tuple(read_bound(entry, self.keyword) for entry in entries)
        object.__setattr__(self, "bound", bounds if len(bounds) > 1 else bounds[0])

    @property
    def size(self) -> float:
        return float(np.max(self.bound))

    @property
    def value(self) -> float | list[float]:
        return np.asarray(self.bound).tolist()

    def resized(self, size: float) -> Self:
        return replace(self, bound=(size * self._proportions).tolist())

    @property
    def _proportions(self) -> Floats:
        return np.divide(self.bound, self.size) if self.size else np.ones(np.shape(self.bound))

    def proportions(self, domain: Domain) -> Floats:
        """Each input's bound as a multiple of `size`."""
        if np.size(self.bound) not in (1, domain.q):
            raise InputError(
                f"`{self.keyword}` has {np.size(self.bound)} entries for {domain.q} inputs "
                f"({', '.join(domain.names)}). Give one, or one for each."
            )
        return np.broadcast_to(self._proportions, domain.q)


@dataclass(frozen=True)
class SlopeBound(_PerInput):
    """|df/dx_j| is at most `bound`, in the user's units."""

    keyword: ClassVar[str] = "slope"

    def describe(self, domain: Domain) -> str:
        bounds = self.size * self.proportions(domain)
        return ", and ".join(
            f"|df/d{name}| is at most {bound:.6g} ({bound * unit:.6g} per radian)"
            for name, bound, unit in zip(domain.names, bounds, domain.per_radian, strict=True)
        )

    def size_of(self, polynomial: TrigPolynomial) -> float:
        slopes = [_sup(polynomial.derivative(j)) for j in range(polynomial.domain.q)]
        return _largest_ratio(np.array(slopes), self.proportions(polynomial.domain))

    def given(self, evidence: Evidence) -> ConsistentSet:
        from mintorus.certificates.lipschitz import SlopeSet

        return SlopeSet(self, evidence)


@dataclass(frozen=True)
class CurvatureBound(_PerInput):
    """Second derivatives are bounded by C = `bound`, in the user's units.

    Along every line x + t v, |d^2 f / dt^2| <= sum C_j v_j^2. For one input that is |f''| <= C.
    """

    keyword: ClassVar[str] = "curvature"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size and not np.all(self.bound):
            raise InputError("Give every input a positive `curvature`, however small.")

    def describe(self, domain: Domain) -> str:
        bounds = self.size * self.proportions(domain)
        words = ", and ".join(
            f"f'' along {name} is within {bound:.6g} of 0 ({bound * unit**2:.6g} per radian^2)"
            for name, bound, unit in zip(domain.names, bounds, domain.per_radian, strict=True)
        )
        slanted = "; along any direction v, at most the sum of these times v_j^2"
        return words if domain.q == 1 else words + slanted

    def size_of(self, polynomial: TrigPolynomial) -> float:
        inputs, roots = range(polynomial.domain.q), np.sqrt(self.proportions(polynomial.domain))
        sups = [[_sup(polynomial.derivative(i).derivative(j)) for j in inputs] for i in inputs]
        return float(np.linalg.norm(sups / np.outer(roots, roots), 2))

    def given(self, evidence: Evidence) -> ConsistentSet:
        from mintorus.certificates.curvature import CurvatureSet

        return CurvatureSet(self, evidence)


def _sup(polynomial: TrigPolynomial) -> float:
    return sup_norm(polynomial.space, polynomial.coefficients).upper


def _largest_ratio(sizes: Floats, units: Floats) -> float:
    return float(np.divide(sizes, units, out=np.where(sizes, np.inf, 0), where=units > 0).max())


@dataclass(frozen=True)
class SobolevBall(ModelClass):
    """The sum over all k of (1 + |k|^2)^`order` |f^(k)|^2 is at most `radius` squared.

    The norm is per radian, and counts the mean of f too.
    """

    keyword: ClassVar[str] = "sobolev"
    order: float
    radius: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "order", positive(self.order, "order"))
        object.__setattr__(self, "radius", read_bound(self.radius, "radius"))
        require_within(self.order, MAX_ORDER, "orders of smoothness", "Assume a lower `order`.")

    @classmethod
    def of(cls, value: Any) -> SobolevBall:
        if np.array(value, object).shape != (2,):
            raise InputError(f"Give an order and a radius, as in `sobolev=3,50`; not {value!r}.")
        return cls(*value)

    @property
    def size(self) -> float:
        return self.radius

    @property
    def value(self) -> list[float]:
        return [self.order, self.radius]

    def resized(self, size: float) -> Self:
        return replace(self, radius=size)

    def describe(self, domain: Domain) -> str:
        return (
            f"the Sobolev norm of f of order {self.order:g}, per radian and with its mean, is at "
            f"most {self.radius:.6g}"
        )

    def variances(self, space: Space) -> Floats:
        """The v for which a polynomial's squared norm is the sum of coefficient^2 / v."""
        return (1.0 + (space.frequencies**2).sum(axis=1)) ** -self.order / space.mean_squares

    def size_of(self, polynomial: TrigPolynomial) -> float:
        scaled = polynomial.coefficients / np.sqrt(self.variances(polynomial.space))
        return float(np.linalg.norm(scaled) * (1 + EPS * (len(scaled) + self.order)))

    def given(self, evidence: Evidence) -> ConsistentSet:
        from mintorus.certificates.sobolev.bands import SobolevSet

        return SobolevSet(self, evidence)


NOISES = ("noise", "derivative_noise")  # the assumptions that say nothing about the function
BY_KEYWORD: dict[str, Callable[[Any], ModelClass]] = {
    "w_star": WStarBall,
    "slope": SlopeBound,
    "curvature": CurvatureBound,
    "sobolev": SobolevBall.of,
}


def read_classes(*classes: Any, **settings: Any) -> tuple[ModelClass, ...]:
    """The classes that a user gave as values, or by keyword. A setting of None is left out."""
    for entry in classes:
        if not isinstance(entry, ModelClass):
            raise InputError(
                f"{entry!r} is no model class. Name the assumption, as in `slope=0.3` or "
                "`w_star=4`, or pass a class such as SobolevBall(3, 50.0)."
            )
    if unknown := sorted(set(settings) - set(BY_KEYWORD)):
        known = ", ".join(f"`{keyword}`" for keyword in BY_KEYWORD)
        raise InputError(f"`{unknown[0]}` is no assumption. Give `noise` and any of {known}.")
    named = [BY_KEYWORD[key](value) for key, value in settings.items() if value is not None]
    if not classes and not named:
        raise InputError(
            "Samples alone say nothing about f between them, so a certificate needs an assumption. "
            "Give `slope` (a bound on |df/dx| in your units), `w_star`, `curvature` or `sobolev`."
        )
    return (*classes, *named)
