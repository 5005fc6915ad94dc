"""Linear measurements of a function, in the user's units, and their observed values.

Each class stands for a batch of functionals of one kind. It knows no domain until it is used.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Literal

import numpy as np

from mintorus.errors import InputError
from mintorus.linalg.operators import Dense, Mapped, Operator
from mintorus.runtime.arrays import TAU, Floats, Ints, as_floats, frozen
from mintorus.runtime.checks import positive
from mintorus.torus.domain import Domain
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.expansion import Expansion
from mintorus.torus.frequencies import Space, canonical, read_frequencies
from mintorus.torus.transforms import Points

NARROWEST_BOX = 1e-8  # radians; the sides of a narrower box are one point


@dataclass(frozen=True, eq=False)
class LinearFunctional(ABC):
    kind: ClassVar[str]
    order: ClassVar[int] = 0  # how many derivatives of f it takes

    def __post_init__(self) -> None:
        for entry in fields(self):  # so that later changes to the user's arrays do not reach it
            object.__setattr__(self, entry.name, copy(getattr(self, entry.name)))

    @abstractmethod
    def shape(self, domain: Domain) -> tuple[int, ...]:
        """The shape of the batch."""

    @abstractmethod
    def operator(self, domain: Domain, space: Space) -> Operator:
        """The map from coefficients in `space` to the batch's values, flattened."""

    @abstractmethod
    def arguments(self, domain: Domain) -> dict[str, Any]:
        """The constructor's arguments as plain JSON."""

    def count(self, domain: Domain) -> int:
        return math.prod(self.shape(domain))

    def parts(self, domain: Domain, size: int) -> Iterator[LinearFunctional]:
        """The batch in pieces of at most `size`."""
        arguments, count = self.arguments(domain), self.count(domain)
        each = {k: v for k, v in arguments.items() if isinstance(v, list) and len(v) == count}
        for first in range(0, count, size):
            yield replace(self, **arguments | {k: v[first : first + size] for k, v in each.items()})

    def rows(self, domain: Domain, space: Space) -> Floats:
        return self.operator(domain, space).rows()

    def __call__(self, polynomial: Expansion) -> Floats:
        values = self.operator(polynomial.domain, polynomial.space).forward(polynomial.coefficients)
        return values.reshape(self.shape(polynomial.domain))[()]


@dataclass(frozen=True, eq=False)
class _AtPoints(LinearFunctional):
    x: Any

    def shape(self, domain: Domain) -> tuple[int, ...]:
        return domain.locate(self.x)[1]

    def arguments(self, domain: Domain) -> dict[str, Any]:
        return {"x": domain.points(self.x)[0].tolist()}


@dataclass(frozen=True, eq=False)
class Values(_AtPoints):
    """f at the points `x`."""

    kind: ClassVar[str] = "values"

    def operator(self, domain: Domain, space: Space) -> Operator:
        return Evaluation(space, Points(domain.angles(self.x)))


@dataclass(frozen=True, eq=False)
class Derivatives(_AtPoints):
    """df/dx_j at the points `x`, for the input `axis`, given by name or number."""

    kind: ClassVar[str] = "derivatives"
    order: ClassVar[int] = 1
    axis: int | str = 0

    def operator(self, domain: Domain, space: Space) -> Operator:
        j = domain.axis(self.axis)
        image, matrix = space.derivative(j)
        evaluation = Evaluation(image, Points(domain.angles(self.x)))
        return Mapped(evaluation, matrix / domain.per_radian[j])

    def arguments(self, domain: Domain) -> dict[str, Any]:
        return super().arguments(domain) | {"axis": domain.axis(self.axis)}


@dataclass(frozen=True, eq=False)
class Differences(_AtPoints):
    """f(x) - f(reference), such as a barrier's height. One reference may serve every point."""

    kind: ClassVar[str] = "differences"
    reference: Any

    def ends(self, domain: Domain) -> tuple[Floats, Floats]:
        """The angles of the points and of their references."""
        points, references = domain.angles(self.x), domain.angles(self.reference)
        if len(references) not in (1, len(points)):
            raise InputError(f"Give one reference, or {len(points)}; not {len(references)}.")
        return points, np.broadcast_to(references, points.shape)

    def operator(self, domain: Domain, space: Space) -> Operator:
        first, second = (Evaluation(space, Points(end)).rows() for end in self.ends(domain))
        return Dense(first - second)

    def arguments(self, domain: Domain) -> dict[str, Any]:
        return super().arguments(domain) | {"reference": domain.points(self.reference)[0].tolist()}


class BoxAverages(LinearFunctional):
    """Means over boxes, uniform in the user's x."""

    @abstractmethod
    def boxes(self, domain: Domain) -> tuple[Floats, Floats]:
        """The low corners and the side lengths in the user's x, each (boxes, q)."""

    def operator(self, domain: Domain, space: Space) -> Operator:
        low, sides = self.boxes(domain)
        waves = np.ones((len(low), len(space.modes)), complex)
        for j, (entry, (k, place)) in enumerate(zip(domain.inputs, space.by_input, strict=True)):
            start = entry.angles(low[:, j])[:, None]
            if entry.interval:
                table = _chebyshev_means(k, start, entry.angles(low[:, j] + sides[:, j])[:, None])
            else:
                turns = sides[:, j, None] / (TAU * entry.per_radian)
                table = np.exp(1j * k * (start + np.pi * turns)) * np.sinc(k * turns)
            waves *= table.take(place, axis=1)
        return Dense(waves.view(float)[:, space.slot_index])


def _chebyshev_means(k: Ints, start: Floats, end: Floats) -> Any:
    """The mean of cos(k theta) under the weight sin(theta), written so that little cancels."""
    middle, half = (start + end) / 2, (start - end) / TAU
    above, below = (np.sin(n * middle) * np.sinc(n * half) for n in (k + 1, k - 1))
    return (above - below) / (2 * np.sin(middle) * np.sinc(half))


@dataclass(frozen=True, eq=False)
class Averages(BoxAverages):
    """The mean of f over each box from the corner `low` to the corner `high`."""

    kind: ClassVar[str] = "averages"
    low: Any
    high: Any

    def shape(self, domain: Domain) -> tuple[int, ...]:
        return domain.locate(self.low)[1]

    def boxes(self, domain: Domain) -> tuple[Floats, Floats]:
        if self.shape(domain) != domain.locate(self.high)[1]:
            raise InputError("`low` and `high` must have one corner each for every box.")
        low, high = domain.points(self.low)[0], domain.points(self.high)[0]
        if (flat := (high - low <= NARROWEST_BOX * domain.per_radian).any(axis=1)).any():
            raise InputError(
                f"Box {flat.argmax()} needs `high` above `low` in every input. To pass through the "
                "end of a period, go on counting: from 350 to 370, not from 350 to 10."
            )
        return low, high - low

    def arguments(self, domain: Domain) -> dict[str, Any]:
        return {name: domain.points(getattr(self, name))[0].tolist() for name in ("low", "high")}


@dataclass(frozen=True, eq=False)
class Mean(BoxAverages):
    """The mean of f over the whole domain."""

    kind: ClassVar[str] = "mean"

    def shape(self, domain: Domain) -> tuple[int, ...]:
        return ()

    def boxes(self, domain: Domain) -> tuple[Floats, Floats]:
        low, high = np.array([entry.interval or (0, entry.period) for entry in domain.inputs]).T
        return low[None] * 1.0, (high - low)[None] * 1.0

    def arguments(self, domain: Domain) -> dict[str, Any]:
        return {}


@dataclass(frozen=True, eq=False)
class FourierCoefficients(LinearFunctional):
    """The a_k ("cosine") or b_k ("sine") in f = sum a_k cos(k.theta) + b_k sin(k.theta).

    The sum has one of k and -k. An interval input contributes the factor cos(k_j theta_j).
    """

    kind: ClassVar[str] = "fourier"
    frequencies: Any
    part: Literal["cosine", "sine"] = "cosine"

    def modes(self, domain: Domain) -> Ints:
        if self.part not in ("cosine", "sine"):
            raise InputError(f"`part` must be 'cosine' or 'sine', not {self.part!r}.")
        return read_frequencies(self.frequencies, domain.q)

    def shape(self, domain: Domain) -> tuple[int, ...]:
        return (len(self.modes(domain)),) if np.ndim(self.frequencies) else ()

    def operator(self, domain: Domain, space: Space) -> Operator:
        modes, sign = canonical(self.modes(domain), domain.even)
        sine = self.part == "sine"
        hits = np.array([(space.frequencies == mode).all(axis=1) for mode in modes])
        return Dense((hits & (space.slots % 2 == sine)) * (sign[:, None] if sine else 1) * 1.0)

    def arguments(self, domain: Domain) -> dict[str, Any]:
        return {"frequencies": self.modes(domain).tolist(), "part": self.part}


KINDS: dict[str, Any] = {
    each.kind: each
    for each in (Values, Derivatives, Differences, Averages, Mean, FourierCoefficients)
}


class Observations:
    """The measured `values` of a batch of functionals, for `Samples(..., observations=[...])`.

    `noise` is a hard bound on each one's error and `sigma` its standard deviation, both in the
    units of the values. Without them, those of the samples serve where the units are those of y.
    """

    def __init__(
        self,
        functional: LinearFunctional,
        values: Any,
        *,
        noise: float | None = None,
        sigma: Any = None,
    ) -> None:
        if not isinstance(functional, LinearFunctional):
            raise InputError(f"{functional!r} is no functional, such as Derivatives(x).")
        self.functional = functional
        self.values = frozen(as_floats(values, "The observed values").ravel())
        if not (len(self) and np.isfinite(self.values).all()):
            raise InputError(f"The observed {functional.kind} must be one or more finite numbers.")
        self.noise = None if noise is None else positive(noise, "noise", or_zero=True)
        self.sigma: Floats | None = None
        if sigma is not None:
            spread = as_floats(sigma, "sigma").ravel()
            if len(spread) not in (1, len(self)) or not (np.isfinite(spread) & (spread > 0)).all():
                raise InputError("`sigma` must be one positive number, or one for each value.")
            self.sigma = frozen(np.broadcast_to(spread, len(self)))

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"<Observations: {len(self)} {self.functional.kind}>"

    def check(self, domain: Domain) -> None:
        """Raise unless there is one value for each functional on `domain`."""
        count = self.functional.count(domain)
        if count != len(self):
            raise InputError(
                f"{len(self)} values were observed for {count} {self.functional.kind}. "
                "Give one for each."
            )
        self.functional.operator(domain, Space.of(domain, 1))  # which checks the other arguments

    def operator(self, domain: Domain, space: Space) -> Operator:
        self.check(domain)
        return self.functional.operator(domain, space)

    def to_dict(self, domain: Domain) -> dict[str, Any]:
        return {
            "kind": self.functional.kind,
            "arguments": self.functional.arguments(domain),
            "values": self.values.tolist(),
            "noise": self.noise,
            "sigma": None if self.sigma is None else self.sigma.tolist(),
        }

    @classmethod
    def from_dict(cls, domain: Domain, record: Mapping[str, Any]) -> Observations:
        if record["kind"] not in KINDS:
            raise InputError(f"{record['kind']!r} is no kind of observation: use {list(KINDS)}.")
        functional = KINDS[record["kind"]](**record["arguments"])
        observed = cls(functional, record["values"], noise=record["noise"], sigma=record["sigma"])
        observed.check(domain)
        return observed
