"""A real trigonometric polynomial as an immutable value, in the user's units."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mintorus.errors import InputError
from mintorus.runtime.arrays import Floats, as_floats
from mintorus.runtime.checks import whole
from mintorus.torus.calculus import algebra, landmarks, lookup, roots, sections, series
from mintorus.torus.calculus.c_source import Interpolation
from mintorus.torus.calculus.grids import Size
from mintorus.torus.domain import Domain
from mintorus.torus.expansion import Expansion
from mintorus.torus.extrema import Enclosure, sup_norm
from mintorus.torus.frequencies import read_frequencies

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class TrigPolynomial(Expansion):
    """The function on `domain` with these real `coefficients` in the basis of `space`."""

    kind: ClassVar[str] = "polynomial"
    __array_ufunc__: ClassVar[None] = None  # so that a NumPy number times a polynomial is one too

    # Arithmetic

    def _with(self, terms: algebra.Terms) -> TrigPolynomial:
        return self.from_amplitudes(self.domain, *terms)

    def __add__(self, other: TrigPolynomial | float) -> TrigPolynomial:
        if isinstance(other, Real):
            terms = np.zeros((1, self.domain.q), int), np.array([other], complex)
        elif isinstance(other, TrigPolynomial):
            algebra.require_same_domain(self.domain, other.domain)
            if other.space is self.space:
                return replace(self, coefficients=self.coefficients + other.coefficients)
            terms = other.space.modes, other.amplitudes
        else:
            return NotImplemented
        return self._with(algebra.total((self.space.modes, self.amplitudes), terms))

    def __mul__(self, other: TrigPolynomial | float) -> TrigPolynomial:
        if isinstance(other, Real):
            return replace(self, coefficients=float(other) * self.coefficients)
        if not isinstance(other, TrigPolynomial):
            return NotImplemented
        algebra.require_same_domain(self.domain, other.domain)
        return self._with(algebra.product(self, other))

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: TrigPolynomial | float) -> TrigPolynomial:
        return self + other * -1.0

    def __rsub__(self, other: float) -> TrigPolynomial:
        return -self + other

    def __truediv__(self, other: float) -> TrigPolynomial:
        if not isinstance(other, Real) or other == 0:
            raise InputError("A polynomial can be divided only by a number other than zero.")
        return replace(self, coefficients=self.coefficients / float(other))

    def __pow__(self, power: int) -> TrigPolynomial:
        if whole(power, "power", 0) < 2:
            return self if power else self * 0 + 1
        algebra.require_power(self.space, power)
        root = self ** (power // 2)
        return root * root * self if power % 2 else root * root

    # Derivatives and integrals

    def slope_enclosures(self) -> list[Enclosure]:
        """For each input, bounds on sup |dT/dtheta_j|. The W* norm is their sum."""
        return list(self._slopes)

    @cached_property
    def _slopes(self) -> tuple[Enclosure, ...]:
        units = np.eye(self.domain.q, dtype=int).tolist()
        return tuple(sup_norm(self.space, self.coefficients, orders) for orders in units)

    def slope_bounds(self) -> Floats:
        return np.array([enclosure.upper for enclosure in self._slopes])

    @cached_property
    def _partials(self) -> tuple[TrigPolynomial, ...]:
        return tuple(map(self.derivative, range(self.domain.q)))

    def gradient(self, x: ArrayLike) -> Floats:
        """The q first derivatives at each of `x`, along a last axis."""
        return np.stack([partial(x) for partial in self._partials], axis=-1)

    def hessian(self, x: ArrayLike) -> Floats:
        """The q by q second derivatives at each of `x`, along two last axes."""
        q = self.domain.q
        upper = {(i, j): self._partials[i]._partials[j](x) for i in range(q) for j in range(i, q)}
        entries = np.array([[upper[min(i, j), max(i, j)] for j in range(q)] for i in range(q)])
        return np.moveaxis(entries, (0, 1), (-2, -1))

    def mean(self, axis: int | str | None = None) -> Any:
        """The mean over the domain; or over one input, as a polynomial in the others."""
        if axis is None:
            return float(self.space.means() @ self.coefficients)
        entry = self.domain.inputs[self.domain.axis(axis)]
        return self.integral(axis=axis) / (entry.period or 2 * entry.per_radian)

    def integral(
        self,
        low: ArrayLike | None = None,
        high: ArrayLike | None = None,
        *,
        axis: int | str | None = None,
    ) -> Any:
        """The integral over the domain, or over the box from `low` to `high`.

        With `axis` it runs over that input alone, and is a polynomial in the others.
        """
        return sections.integral(self, low, high, axis)

    def slice(self, fixed: Mapping[Any, Any] | None = None, /, **named: Any) -> Any:
        """The polynomial in the other inputs when some are fixed: `slice(psi=60)`.

        A mapping takes any name, or positions. With every input fixed, the result is a number.
        """
        return sections.fix(self, {**(fixed or {}), **named})

    # Roots and extrema

    def roots(self, level: float = 0.0) -> Floats:
        """Every x where a polynomial in one input crosses or touches `level`, in rising order."""
        return roots.roots(self, level)

    def minimum(self) -> landmarks.GlobalExtremum:
        """The global minimum: `x`, `value`, and a rigorous enclosure from `lower` to `upper`."""
        return landmarks.global_minimum(self)

    def maximum(self) -> landmarks.GlobalExtremum:
        return landmarks.global_maximum(self)

    def local_minima(self) -> list[landmarks.Extremum]:
        """Lowest first. All of them for one input; for several, those that a search finds."""
        return landmarks.local_minima(self)

    def local_maxima(self) -> list[landmarks.Extremum]:
        return landmarks.local_maxima(self)

    def barriers(self) -> list[landmarks.Barrier]:
        """The passes between minima, lowest first, with their `forward` and `backward` heights."""
        return landmarks.barriers(self)

    # Tables and storage

    def coefficient_table(self, form: series.Form = "cosine-sine") -> pd.DataFrame:
        """One row for each frequency k, whose angle is t = 2 pi k x / period, zero at x = 0.

        The term is cosine * cos(t) + sine * sin(t), or amplitude * cos(t - phase).
        """
        return series.coefficient_table(self, form)

    def lookup_table(
        self,
        size: Size,
        dtype: str = "float64",
        interpolation: Interpolation = "linear",
    ) -> lookup.LookupTable:
        """The values on `grid(size)`, with a bound on the error of reading between them."""
        return lookup.lookup_table(self, size, dtype, interpolation)

    def to_dict(self) -> dict[str, Any]:
        return {
            "frequencies": self.space.modes.tolist(),
            "cosine": self.amplitudes.real.tolist(),
            "sine": (0.0 - self.amplitudes.imag).tolist(),
        }

    @classmethod
    def from_dict(cls, domain: Domain, record: dict[str, Any]) -> TrigPolynomial:
        modes = read_frequencies(record["frequencies"], domain.q)
        cosine, sine = (as_floats(record[key], f"The {key} terms") for key in ("cosine", "sine"))
        if not cosine.shape == sine.shape == (len(modes),) or not np.isfinite([cosine, sine]).all():
            raise InputError("Each frequency needs one finite cosine and sine coefficient.")
        return cls.from_amplitudes(domain, modes, cosine - 1j * sine)
