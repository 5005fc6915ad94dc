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
from mintorus.torus.domain import Domain
from mintorus.torus.expansion import Expansion
from mintorus.torus.extrema import Enclosure, sup_norm
from mintorus.torus.frequencies import read_frequencies
from mintorus.torus.grids import Size

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class TrigPolynomial(Expansion):
    """A real trigonometric polynomial: an immutable function, with calculus on it.

    Most come from a fit, as `fit.polynomial`; `from_dict` makes one from its terms. Polynomials on
    one domain can be added, subtracted, multiplied and raised to whole powers.

    Parameters
    ----------
    domain : Domain
        The inputs, with their periods or intervals.
    space : Space
        The frequencies.
    coefficients : ndarray of shape (space.size,)
        The cosine and sine coefficient of each frequency in turn, in the units of y.

    Examples
    --------
    1 + 2 cos x, with x in degrees:

    >>> import mintorus as mt
    >>> T = mt.TrigPolynomial.from_dict(
    ...     mt.Domain.of(1, period=360), {"frequencies": [0, 1], "cosine": [1, 2], "sine": [0, 0]}
    ... )
    >>> T([0, 90, 180]).round(9)
    array([ 3.,  1., -1.])
    >>> T.roots().round(9)
    array([120., 240.])
    >>> round(T.minimum().x, 6), round((T**2).mean(), 9)
    (180.0, 3.0)
    """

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
        """Rigorous bounds on the steepest slope in each angle. The W* norm is their sum.

        Returns
        -------
        list of Enclosure
            For each input, `lower` and `upper` enclose sup |dT/dtheta_j|, in units of y per radian.
        """
        return list(self._slopes)

    @cached_property
    def _slopes(self) -> tuple[Enclosure, ...]:
        units = np.eye(self.domain.q, dtype=int).tolist()
        return tuple(sup_norm(self.space, self.coefficients, orders) for orders in units)

    def slope_bounds(self) -> Floats:
        """The upper ends of `slope_enclosures`.

        Returns
        -------
        ndarray of shape (q,)
            In units of y per radian.
        """
        return np.array([enclosure.upper for enclosure in self._slopes])

    @cached_property
    def _partials(self) -> tuple[TrigPolynomial, ...]:
        return tuple(map(self.derivative, self.domain.names))

    def gradient(self, x: ArrayLike) -> Floats:
        """The first derivatives, in units of y per unit of each input.

        Parameters
        ----------
        x : array_like or DataFrame
            Points, as for calling the polynomial.

        Returns
        -------
        ndarray of shape (..., q)
        """
        return np.stack([partial(x) for partial in self._partials], axis=-1)

    def hessian(self, x: ArrayLike) -> Floats:
        """The second derivatives, in the user's units.

        Parameters
        ----------
        x : array_like or DataFrame
            Points, as for calling the polynomial.

        Returns
        -------
        ndarray of shape (..., q, q)
        """
        q = len(self.domain.names)
        upper = {(i, j): self._partials[i]._partials[j](x) for i in range(q) for j in range(i, q)}
        entries = np.array([[upper[min(i, j), max(i, j)] for j in range(q)] for i in range(q)])
        return np.moveaxis(entries, (0, 1), (-2, -1))

    def mean(self, axis: int | str | None = None) -> Any:
        """The mean over the domain, or over one input.

        Parameters
        ----------
        axis : int or str, optional
            The input to average over, by position or by name. By default all.

        Returns
        -------
        float or TrigPolynomial
            A polynomial in the other inputs, if any are left.
        """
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
        """The integral over the domain or a box, in units of y times those of the inputs.

        Parameters
        ----------
        low, high : float or array_like, optional
            The box's corners, with one number for each input that is integrated. By default a whole
            period, or the whole interval.
        axis : int or str, optional
            The one input to integrate over, by position or by name. By default all.

        Returns
        -------
        float or TrigPolynomial
            A polynomial in the other inputs, if any are left.
        """
        return sections.integral(self, low, high, axis)

    def slice(self, fixed: Mapping[Any, ArrayLike] | None = None, /, **named: ArrayLike) -> Any:
        """The polynomial in the other inputs when some are fixed, as in `T.slice(psi=60)`.

        Parameters
        ----------
        fixed : dict, optional
            Values by position, or by a name that is no Python identifier.
        **named : float
            Values by name, in the user's units.

        Returns
        -------
        TrigPolynomial or float
            A number, if every input is fixed.
        """
        return sections.fix(self, {**(fixed or {}), **named})

    # Roots and extrema

    def roots(self, level: float = 0.0) -> Floats:
        """Every x where a polynomial in one input crosses or touches a level.

        Parameters
        ----------
        level : float, default 0
            In the units of y.

        Returns
        -------
        ndarray
            In rising order, within the first period or the interval.
        """
        return roots.roots(self, level)

    def minimum(self) -> landmarks.GlobalExtremum:
        """The global minimum, with a rigorous enclosure.

        Returns
        -------
        GlobalExtremum
            The best point `x` found and its `value`. The true minimum lies from `lower` to `upper`.
        """
        return landmarks.global_minimum(self)

    def maximum(self) -> landmarks.GlobalExtremum:
        """The global maximum, with a rigorous enclosure.

        Returns
        -------
        GlobalExtremum
            The best point `x` found and its `value`. The true maximum lies from `lower` to `upper`.
        """
        return landmarks.global_maximum(self)

    def local_minima(self) -> list[landmarks.Extremum]:
        """All the local minima for one input; for several, those that a search finds.

        Returns
        -------
        list of Extremum
            Each with its `x` and `value`, lowest first.
        """
        return landmarks.local_minima(self)

    def local_maxima(self) -> list[landmarks.Extremum]:
        """All the local maxima for one input; for several, those that a search finds.

        Returns
        -------
        list of Extremum
            Each with its `x` and `value`, highest first.
        """
        return landmarks.local_maxima(self)

    def barriers(self) -> list[landmarks.Barrier]:
        """The maxima between neighbouring minima; for several inputs, the saddles between them.

        Returns
        -------
        list of Barrier
            Lowest first. Each has its `start`, `top` and `end`, and the heights `forward` and
            `backward` in the units of y.
        """
        return landmarks.barriers(self)

    # Tables and storage

    def coefficient_table(self, form: series.Form = "cosine-sine") -> pd.DataFrame:
        """One row for each frequency k, whose angle is t = 2 pi k x / period, zero at x = 0.

        Parameters
        ----------
        form : {"cosine-sine", "amplitude-phase"}, default "cosine-sine"
            The term is cosine * cos(t) + sine * sin(t), or amplitude * cos(t - phase). The phase is
            given in radians and in degrees.

        Returns
        -------
        DataFrame
        """
        return series.coefficient_table(self, form)

    def lookup_table(
        self,
        size: Size | None = None,
        dtype: str | None = None,
        interpolation: Interpolation = "linear",
        *,
        tolerance: float | None = None,
        start: ArrayLike = 0.0,
        fixed_point: bool = False,
        phase_bits: int | None = None,
    ) -> lookup.LookupTable:
        """Tabulate the values, with a bound on the error of reading between them.

        Parameters
        ----------
        size : int or list of int, optional
            The nodes of `grid(size)`. In fixed point, a power of two, plus one on an interval.
        dtype : str, optional
            "float64" (the default), "float32", or a whole type from "int8" to "uint32". In fixed
            point the default is "int16".
        interpolation : {"linear", "nearest"}, default "linear"
            How the table is read.
        tolerance : float, optional
            In place of `size`: the worst case to keep within, in the units of y.
        start : float or list of float, default 0
            The first node of each periodic input, in its own units.
        fixed_point : bool, default False
            Read with whole numbers alone: a phase for each input, and a power-of-two scale.
        phase_bits : int, optional
            The bits of that phase, up to 32. By default 16.

        Returns
        -------
        LookupTable

        Examples
        --------
        >>> import mintorus as mt
        >>> T = mt.fit(mt.Samples([0, 120, 240], [1, -0.5, -0.5], period=360), "exact").polynomial
        >>> T.lookup_table(tolerance=1e-3, fixed_point=True)
        <LookupTable: 128 int16, linear>
        """
        maker = lookup.Tabulator(self, dtype, interpolation, start, fixed_point, phase_bits)
        return maker.table(size, tolerance)

    def to_dict(self) -> dict[str, Any]:
        """The terms as plain JSON values.

        Returns
        -------
        dict
            Lists of `frequencies`, and of their `cosine` and `sine` coefficients.
        """
        return {
            "frequencies": self.space.modes.tolist(),
            "cosine": self.amplitudes.real.tolist(),
            "sine": (0.0 - self.amplitudes.imag).tolist(),
        }

    @classmethod
    def from_dict(cls, domain: Domain, record: dict[str, Any]) -> TrigPolynomial:
        """A polynomial from its terms.

        Parameters
        ----------
        domain : Domain
            The inputs.
        record : dict
            `frequencies` in cycles per period, and their `cosine` and `sine` coefficients.

        Returns
        -------
        TrigPolynomial
        """
        modes = read_frequencies(record["frequencies"], domain.q)
        cosine, sine = (as_floats(record[key], f"The {key} terms") for key in ("cosine", "sine"))
        if not cosine.shape == sine.shape == (len(modes),) or not np.isfinite([cosine, sine]).all():
            raise InputError("Each frequency needs one finite cosine and sine coefficient.")
        return cls.from_amplitudes(domain, modes, cosine - 1j * sine)
