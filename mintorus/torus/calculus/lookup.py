"""Lookup tables, with a rigorous bound on their distance from the polynomial."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mintorus.errors import InputError
from mintorus.runtime.arrays import EPS, TAU, Floats, as_floats, frozen
from mintorus.runtime.checks import positive, switch, whole
from mintorus.runtime.limits import require_within
from mintorus.torus.calculus import fixed_point
from mintorus.torus.calculus.c_source import MOST_ENTRIES, Interpolation, StoredTable, c_source
from mintorus.torus.domain import Domain, Input
from mintorus.torus.expansion import Expansion
from mintorus.torus.extrema import sup_norm
from mintorus.torus.grids import Size, grid_axes, mesh

ENTRY_TYPES = ("float64", "float32", "int32", "int16", "int8", "uint32", "uint16", "uint8")
MEASURED_NODES = 2**18
PHASE_BITS = 16
SIZE_PRECISION = 0.01  # The search for a size stops within this share of the least.


@dataclass(frozen=True, eq=False)
class LookupTable(StoredTable):
    """Values on an equally spaced grid, from `TrigPolynomial.lookup_table`. Call it to read them.

    Attributes
    ----------
    entries : ndarray
        One axis for each input. Each entry stands for the value ``offset + scale * entry``.
    worst_case : float
        A bound on the distance from the polynomial, in the units of y. It is the sum of
        `interpolation_error` and `rounding_error`.
    phase_bits : int or None
        The bits of each input, if the table is in fixed point.
    phase_error : float
        The most that rounding x to the nearest phase adds to `worst_case`; else 0.
    """

    @property
    def axes(self) -> list[Floats]:
        """Each input's nodes."""
        axes = grid_axes(self.domain, self.entries.shape)
        return [axis + (start - axis[0]) for axis, start in zip(axes, self.start, strict=True)]

    @property
    def values(self) -> Floats:
        """What the entries stand for."""
        return self.offset + self.scale * self.entries.astype(float)

    def __repr__(self) -> str:
        size = " x ".join(map(str, self.entries.shape))
        return f"<LookupTable: {size} {self.entries.dtype}, {self.interpolation}>"

    def __call__(self, x: ArrayLike) -> Floats:
        """Read the table as its C function does.

        Parameters
        ----------
        x : array_like or DataFrame
            Points in the user's units. In fixed point each is rounded to the nearest phase.

        Returns
        -------
        ndarray
            One value for each point, in the units of y.
        """
        from scipy.interpolate import RegularGridInterpolator

        self.domain.locate(x)  # refuses points that are not in the domain
        points, shape = self.domain.points(x)
        lengths = _lengths(self.domain)
        for j, entry in enumerate(self.domain.inputs):
            if entry.period:
                first = self.start[j] % entry.period
                points[:, j] = (points[:, j] % entry.period - first) % entry.period
            else:
                points[:, j] -= self.start[j]
        if self.phase_bits:
            return self._in_fixed_point(points / lengths, self.phase_bits).reshape(shape)[()]
        closing = [(0, int(not entry.interval)) for entry in self.domain.inputs]
        values = np.pad(self.values, closing, "wrap")
        axes = [np.linspace(0, *each) for each in zip(lengths, values.shape, strict=True)]
        read = RegularGridInterpolator(axes, values, self.interpolation, False, None)
        return read(points).reshape(shape)[()]

    def _in_fixed_point(self, shares: Floats, bits: int) -> Floats:
        phases, ends = np.rint(shares * 2**bits).astype(np.int64), list(self.domain.even)
        phases[:, ends] = phases[:, ends].clip(0, 2**bits - 1)
        fractions = fixed_point.fraction_bits(self.domain, self.entries.shape, bits)
        offset, linear = round(self.offset / self.scale), self.interpolation == "linear"
        counts = fixed_point.counts_at(self.entries, offset, fractions, phases % 2**bits, linear)
        return self.scale * counts

    def columns(self) -> list[np.ndarray]:
        """The table with one row for each node. The last input runs fastest.

        Returns
        -------
        list of ndarray
            A column for each input, and then the values.
        """
        return [*mesh(self.axes).reshape(-1, self.domain.q).T, self.values.ravel()]

    def c_source(self, name: str = "table") -> str:
        """Write the table as a C99 header.

        Parameters
        ----------
        name : str, default "table"
            The header defines the array NAME_entries, the function NAME_at and NAME_WORST_CASE.

        Returns
        -------
        str
        """
        return c_source(self, name)


class Tabulator:
    """Makes tables of one polynomial. `TrigPolynomial.lookup_table` describes the settings."""

    def __init__(
        self,
        polynomial: Expansion,
        dtype: str | None,
        interpolation: Interpolation,
        start: ArrayLike,
        whole_numbers: bool,
        phase_bits: int | None,
    ) -> None:
        fixed = switch(whole_numbers, "fixed_point")
        dtype = ("int16" if fixed else "float64") if dtype is None else dtype
        allowed = [name for name in ENTRY_TYPES if "int" in name or not fixed]
        if not isinstance(dtype, str) or dtype not in allowed:
            raise InputError(f"`dtype` must be one of {', '.join(allowed)}; not {dtype!r}.")
        if interpolation not in ("linear", "nearest"):
            raise InputError(f"`interpolation` must be linear or nearest, not {interpolation!r}.")
        if phase_bits is not None and (not fixed or whole(phase_bits, "phase_bits") > 32):
            raise InputError("`phase_bits` is from 1 to 32, and needs `fixed_point=True`.")
        self.domain, self.dtype, self.interpolation = polynomial.domain, dtype, interpolation
        self.domain.require_unwound("A lookup table")
        self.bits = int(phase_bits or PHASE_BITS) if fixed else None
        self.start = _starts(self.domain, start)
        self.polynomial, self.rounding = polynomial, polynomial.rounding
        if any(self.start[j] for j in range(self.domain.q) if j not in self.domain.even):
            # Turning each term is as exact as evaluating it at the start.
            self.polynomial = _moved(polynomial, self.start)
            self.rounding += self.polynomial.rounding

    @cached_property
    def slopes(self) -> Floats:
        return np.array([_largest(self.polynomial, j, 1) for j in range(self.domain.q)])

    @cached_property
    def curvatures(self) -> Floats:
        return np.array([_largest(self.polynomial, j, 2) for j in range(self.domain.q)])

    def table(self, size: Size | None, tolerance: float | None) -> LookupTable:
        if (size is None) == (tolerance is None):
            raise InputError("Give either the table's `size`, or a `tolerance` that picks it.")
        return self._within(positive(tolerance, "tolerance")) if size is None else self._sized(size)

    def _sized(self, size: Size) -> LookupTable:
        domain, values = self.domain, self.polynomial.on_grid(size)
        store = fixed_point.quantize if self.bits else _store
        entries, offset, scale = store(values, np.dtype(self.dtype))
        stored = np.abs(offset + scale * entries.astype(float) - values).max()
        steps, shifts = np.array(list(map(_step, domain.inputs, values.shape))).T
        # The reader adds 2^q products of q weights in doubles, then applies scale and offset.
        largest = np.abs(values).max() + stored + abs(offset)
        arithmetic = EPS * (2**domain.q + 2 * domain.q + 4) * largest
        computing = float(self.rounding + self.slopes @ shifts + arithmetic)
        # Interpolating one input at a time adds the errors, as each step only averages.
        between = float(self.slopes @ steps / 2)
        if self.interpolation == "linear":
            between = min(between, self._linear_error(values, steps) + 2 * computing)
        rounding, phase_error = float(stored) + computing, 0.0
        if self.bits:
            blends = np.count_nonzero(fixed_point.fraction_bits(domain, values.shape, self.bits))
            rounding += float(blends * scale / 2) if self.interpolation == "linear" else 0.0
            # The last phase of an interval is a whole step short of its end.
            reach = [1 if entry.interval else 0.5 for entry in domain.inputs]
            phase_error = float(self.slopes @ (reach * _lengths(domain) / 2**self.bits + shifts))
        stored_as = frozen(entries), offset, scale, self.interpolation
        return LookupTable(
            domain, *stored_as, between, rounding, self.start, self.bits, phase_error
        )

    def _linear_error(self, values: Floats, steps: Floats) -> float:
        """The error measured on a finer grid, plus the most that it can grow between those nodes.

        In a fine cell the table is linear in each input, so the error bends as the polynomial does,
        and is within step^2 / 8 times the second derivative of its own interpolant.
        """
        bound = float(self.curvatures @ steps**2 / 8)
        parts = int((MEASURED_NODES / values.size) ** (1 / self.domain.q))
        if parts < 2:
            return bound
        for j, count in enumerate(values.shape):
            fine = (count - 1) * parts + 1 if j in self.domain.even else count * parts
            node, part = np.divmod(np.arange(fine), parts)
            rows = np.moveaxis(values, j, -1)
            blend = rows[..., node] * (parts - part) + rows[..., (node + 1) % count] * part
            values = np.moveaxis(blend / parts, -1, j)
        fine_error = np.abs(values - self.polynomial.on_grid(values.shape)).max()
        return float(fine_error + bound / parts**2)

    def _within(self, tolerance: float) -> LookupTable:
        """Bisects on the size, with each input given an equal share of the tolerance."""
        share, lengths = tolerance / self.domain.q, _lengths(self.domain)
        if self.interpolation == "linear":
            cells = lengths * np.sqrt(self.curvatures / (8 * share))
        else:
            cells = lengths * self.slopes / (2 * share)

        def sized(factor: float) -> LookupTable:
            counts = np.ceil(factor * cells).clip(1)
            if self.bits:
                counts = 2 ** np.ceil(np.log2(counts)).clip(max=self.bits)
            counts[list(self.domain.even)] += 1
            require_within(
                math.prod(counts.tolist()), MOST_ENTRIES, "entries", "Raise `tolerance`."
            )
            return self._sized(counts.astype(int).tolist())

        low, high = 0.0, 1.0
        while (best := sized(high)).worst_case > tolerance:
            finest = self.bits and (high * cells).max() >= 2**self.bits
            if best.rounding_error >= tolerance or finest:
                wider = "`phase_bits`" if best.rounding_error < tolerance else "`dtype`"
                raise InputError(
                    f"`tolerance={tolerance:g}` is out of reach: rounding in {self.dtype} alone "
                    f"is {best.rounding_error:.2g}. Raise the tolerance, or take a wider {wider}."
                )
            low, high = high, 2 * high
        while high - low > SIZE_PRECISION * high and (high - low) * cells.max() > 0.5:
            middle = (low + high) / 2
            if (table := sized(middle)).worst_case <= tolerance:
                best, high = table, middle
            else:
                low = middle
        return best


def _lengths(domain: Domain) -> Floats:
    return np.array([entry.period or 2 * entry.per_radian for entry in domain.inputs])


def _starts(domain: Domain, start: Any) -> tuple[float, ...]:
    """Each input's first node. An interval's is its low end."""
    given = as_floats(start, "`start`").ravel()
    if len(given) not in (1, domain.q - len(domain.even)) or not np.isfinite(given).all():
        raise InputError("`start` is one finite number, or one for each periodic input.")
    if given.any() and len(domain.even) == domain.q:
        raise InputError("`start` has no use on an interval, whose nodes run from end to end.")
    each = iter(np.resize(given, domain.q).tolist())
    return tuple(entry.interval[0] if entry.interval else next(each) for entry in domain.inputs)


def _moved(polynomial: Expansion, start: tuple[float, ...]) -> Expansion:
    """x -> polynomial(x + start), in the periodic inputs."""
    domain, modes = polynomial.domain, polynomial.space.modes
    angles = [
        TAU * (first % entry.period) / entry.period if entry.period else 0.0
        for entry, first in zip(domain.inputs, start, strict=True)
    ]
    amplitudes = polynomial.amplitudes * np.exp(1j * (modes @ angles))
    return polynomial.from_amplitudes(domain, modes, amplitudes)


def _store(values: Floats, dtype: np.dtype) -> tuple[np.ndarray, float, float]:
    """The entries, offset and scale. Whole numbers span the range of the values."""
    if dtype.kind == "f":
        if np.abs(values).max() > float(np.finfo(dtype).max):
            raise InputError(f"The values are too large for {dtype}. Use `dtype=float64`.")
        return values.astype(dtype), 0.0, 1.0
    top = np.iinfo(dtype).max
    bottom = -top if dtype.kind == "i" else 0
    scale = float(np.ptp(values)) / (top - bottom) or 1.0
    offset = float(values.min()) - bottom * scale
    return np.rint((values - offset) / scale).clip(bottom, top).astype(dtype), offset, scale


def _step(entry: Input, count: int) -> tuple[float, float]:
    """The distance between nodes, and how far rounding can move a node and a point together."""
    if entry.interval:
        return 2 * entry.per_radian / (count - 1), 16 * EPS * max(map(abs, entry.interval))
    assert entry.period
    return entry.period / count, 16 * EPS * entry.period


def _largest(polynomial: Expansion, axis: int, order: int) -> float:
    """A bound on the size of a derivative in the user's x."""
    derivative = polynomial.derivative(axis, order)
    k = polynomial.space.modes[:, axis].astype(float)
    # Forming it rounds sums of up to k terms, whose sizes Markov's inequality bounds.
    growth = (k**2 if axis in polynomial.domain.even else np.abs(k)) / polynomial.domain.per_radian[
        axis
    ]
    rounding = 4 * EPS * (polynomial.waves.sizes @ ((np.abs(k) + 4) * growth**order))
    return sup_norm(derivative.space, derivative.coefficients).upper + float(rounding)
