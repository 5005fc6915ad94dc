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
from numpy.typing import ArrayLike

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
    """A batch of linear measurements. Call it on a polynomial, or give it to `Observations`."""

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
        """The number of functionals in the batch."""
        return math.prod(self.shape(domain))

    def parts(self, domain: Domain, size: int) -> Iterator[LinearFunctional]:
        """The batch in pieces of at most `size`."""
        arguments, count = self.arguments(domain), self.count(domain)
        each = {k: v for k, v in arguments.items() if isinstance(v, list) and len(v) == count}
        for first in range(0, count, size):
            yield replace(self, **arguments | {k: v[first : first + size] for k, v in each.items()})

    def rows(self, domain: Domain, space: Space) -> Floats:
        """`operator` as a dense matrix."""
        return self.operator(domain, space).rows()

    def __call__(self, polynomial: Expansion) -> Floats:
        """Measure a polynomial.

        Parameters
        ----------
        polynomial : TrigPolynomial
            Such as `fit.polynomial`.

        Returns
        -------
        ndarray or float
            One number for each functional in the batch.
        """
        values = self.operator(polynomial.domain, polynomial.space).forward(polynomial.coefficients)
        return values.reshape(self.shape(polynomial.domain))[()]


@dataclass(frozen=True, eq=False)
class _AtPoints(LinearFunctional):
    x: ArrayLike

    def shape(self, domain: Domain) -> tuple[int, ...]:
        return domain.locate(self.x)[1]

    def arguments(self, domain: Domain) -> dict[str, Any]:
        return {"x": domain.points(self.x)[0].tolist()}


@dataclass(frozen=True, eq=False)
class Values(_AtPoints):
    """The functionals f(x).

    Parameters
    ----------
    x : array_like or DataFrame
        The points, in the user's units.
    """

    kind: ClassVar[str] = "values"

    def operator(self, domain: Domain, space: Space) -> Operator:
        return Evaluation(space, Points(domain.angles(self.x)))


@dataclass(frozen=True, eq=False)
class Derivatives(_AtPoints):
    """The functionals df/dx_j, in units of y per unit of that input.

    Parameters
    ----------
    x : array_like or DataFrame
        The points, in the user's units.
    axis : int or str, default 0
        The input, by position or by name.
    """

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
    """The functionals f(x) - f(reference), such as a barrier's height.

    Parameters
    ----------
    x : array_like or DataFrame
        The points, in the user's units.
    reference : array_like or DataFrame
        One point for all of `x`, or one for each.

    Examples
    --------
    >>> import mintorus as mt
    >>> T = mt.TrigPolynomial.from_dict(
    ...     mt.Domain.of(1, period=360), {"frequencies": [0, 1], "cosine": [1, 2], "sine": [0, 0]}
    ... )
    >>> mt.Differences([0, 90], reference=180)(T).round(9)
    array([4., 2.])
    """

    kind: ClassVar[str] = "differences"
    reference: ArrayLike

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


def _chebyshev_means(k: Ints, start: Floats, end: Floats) -> Floats:
    """The mean of cos(k theta) under the weight sin(theta), written so that little cancels."""
    middle, half = (start + end) / 2, (start - end) / TAU
    above, below = (np.sin(n * middle) * np.sinc(n * half) for n in (k + 1, k - 1))
    return (above - below) / (2 * np.sin(middle) * np.sinc(half))


@dataclass(frozen=True, eq=False)
class Averages(BoxAverages):
    """The means of f over boxes, uniform in the user's x.

    Parameters
    ----------
    low, high : array_like or DataFrame
        Opposite corners of each box, in the user's units. To pass through the end of a period, go
        on counting: from 350 to 370.
    """

    kind: ClassVar[str] = "averages"
    low: ArrayLike
    high: ArrayLike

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
    """The a_k or b_k in f = sum a_k cos(k.theta) + b_k sin(k.theta), in the units of y.

    The sum has one of k and -k. An interval input contributes the factor cos(k_j theta_j).

    Parameters
    ----------
    frequencies : array_like of int, shape (terms,) or (terms, q)
        The k, in cycles per period.
    part : {"cosine", "sine"}, default "cosine"
        Whether a_k or b_k.
    """

    kind: ClassVar[str] = "fourier"
    frequencies: ArrayLike
    part: Literal["cosine", "sine"] = "cosine"

    def modes(self, domain: Domain) -> Ints:
        """The frequencies, checked, with shape (terms, q)."""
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
    """Measured values of a batch of functionals, for `Samples(..., observations=[...])`.

    Without `noise` or `sigma`, those of the samples serve where the units are those of y.

    Parameters
    ----------
    functional : Values, Derivatives, Differences, Averages, Mean or FourierCoefficients
        What was measured.
    values : array_like
        One for each functional in the batch.
    noise : float, optional
        A hard bound on each one's error, in the units of `values`.
    sigma : float or array_like, optional
        The standard deviation of each one's error, in the units of `values`.

    Examples
    --------
    sin(3x) vanishes at these points, so only its slopes show it:

    >>> import mintorus as mt
    >>> x = np.radians([0, 120, 240])
    >>> slopes = mt.Observations(mt.Derivatives(x), [3, 3, 3])
    >>> data = mt.Samples(x, [0, 0, 0], period="2pi", observations=slopes)
    >>> print(mt.fit(data, "exact", frequencies=[3])(np.pi / 6).round(6))
    1.0
    """

    def __init__(
        self,
        functional: LinearFunctional,
        values: ArrayLike,
        *,
        noise: float | None = None,
        sigma: ArrayLike | None = None,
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
        """The map from coefficients in `space` to the measured values."""
        self.check(domain)
        return self.functional.operator(domain, space)

    def to_dict(self, domain: Domain) -> dict[str, Any]:
        """The functional, values and noise as plain JSON values."""
        return {
            "kind": self.functional.kind,
            "arguments": self.functional.arguments(domain),
            "values": self.values.tolist(),
            "noise": self.noise,
            "sigma": None if self.sigma is None else self.sigma.tolist(),
        }

    @classmethod
    def from_dict(cls, domain: Domain, record: Mapping[str, Any]) -> Observations:
        """The inverse of `to_dict`."""
        if record["kind"] not in KINDS:
            raise InputError(f"{record['kind']!r} is no kind of observation: use {list(KINDS)}.")
        functional = KINDS[record["kind"]](**record["arguments"])
        observed = cls(functional, record["values"], noise=record["noise"], sigma=record["sigma"])
        observed.check(domain)
        return observed
