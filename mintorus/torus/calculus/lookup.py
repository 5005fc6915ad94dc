"""Lookup tables, with a rigorous bound on their distance from the polynomial."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import EPS, Floats, frozen
from mintorus.torus.calculus.c_source import Interpolation, StoredTable, c_source
from mintorus.torus.calculus.grids import grid_axes, mesh
from mintorus.torus.domain import Input
from mintorus.torus.expansion import Expansion
from mintorus.torus.extrema import sup_norm

ENTRY_TYPES = ("float64", "float32", "int32", "int16", "int8", "uint32", "uint16", "uint8")
MEASURED_NODES = 2**18


@dataclass(frozen=True, eq=False)
class LookupTable(StoredTable):
    """`entries` on an equally spaced grid. Each stands for the value `offset + scale * entry`."""

    @property
    def axes(self) -> list[Floats]:
        return grid_axes(self.domain, self.entries.shape)

    @property
    def values(self) -> Floats:
        return self.offset + self.scale * self.entries.astype(float)

    def __repr__(self) -> str:
        size = " x ".join(map(str, self.entries.shape))
        return f"<LookupTable: {size} {self.entries.dtype}, {self.interpolation}>"

    def __call__(self, x: Any) -> Floats:
        """What the table gives at `x`, interpolated as its C function does it."""
        from scipy.interpolate import RegularGridInterpolator

        self.domain.locate(x)  # refuses points that are not in the domain
        points, shape = self.domain.points(x)
        axes, values = self.axes, self.values
        for j, entry in enumerate(self.domain.inputs):
            if entry.period:
                points[:, j] %= entry.period
                axes[j] = np.r_[axes[j], entry.period]
                values = np.concatenate([values, values.take([0], axis=j)], axis=j)
        read = RegularGridInterpolator(axes, values, self.interpolation, False, None)
        return read(points).reshape(shape)[()]

    def columns(self) -> list[np.ndarray]:
        """Each input and then the value, one row for each node. The last input runs fastest."""
        return [*mesh(self.axes).reshape(-1, self.domain.q).T, self.values.ravel()]

    def c_source(self, name: str = "table") -> str:
        """A C header with the array `name`_entries, and the function `name`_at that reads it."""
        return c_source(self, name)


def lookup_table(
    polynomial: Expansion, size: Any, dtype: str, interpolation: Interpolation
) -> LookupTable:
    if not isinstance(dtype, str) or dtype not in ENTRY_TYPES:
        raise InputError(f"`dtype` must be one of {', '.join(ENTRY_TYPES)}; not {dtype!r}.")
    if interpolation not in ("linear", "nearest"):
        raise InputError(f"`interpolation` must be 'linear' or 'nearest', not {interpolation!r}.")
    domain, values = polynomial.domain, polynomial.on_grid(size)
    entries, offset, scale = _store(values, np.dtype(dtype))
    stored = np.abs(offset + scale * entries.astype(float) - values).max()

    steps, shifts = np.array(
        [_step(*pair) for pair in zip(domain.inputs, values.shape, strict=True)]
    ).T
    slopes = np.array([_largest(polynomial, j, 1) for j in range(domain.q)])
    # The reader adds 2^q products of q weights in double precision, then applies scale and offset.
    largest = np.abs(values).max() + stored + abs(offset)
    arithmetic = EPS * (2**domain.q + 2 * domain.q + 4) * largest
    computing = float(polynomial.rounding + slopes @ shifts + arithmetic)
    # Interpolating one input at a time adds the errors, as each step only averages.
    between = float(slopes @ steps / 2)
    if interpolation == "linear":
        between = min(between, _linear_error(polynomial, values, steps) + 2 * computing)
    rounding = float(stored) + computing
    return LookupTable(domain, frozen(entries), offset, scale, interpolation, between, rounding)


def _linear_error(polynomial: Expansion, values: Floats, steps: Floats) -> float:
    """The error measured on a finer grid, plus the most that it can grow between those nodes.

    In a fine cell the table is linear in each input, so the error bends as the polynomial does,
    and is within step^2 / 8 times the second derivative of its own interpolant.
    """
    domain = polynomial.domain
    bound = float(np.dot([_largest(polynomial, j, 2) for j in range(domain.q)], steps**2) / 8)
    parts = int((MEASURED_NODES / values.size) ** (1 / domain.q))
    if parts < 2:
        return bound
    for j, count in enumerate(values.shape):
        fine = (count - 1) * parts + 1 if j in domain.even else count * parts
        node, part = np.divmod(np.arange(fine), parts)
        rows = np.moveaxis(values, j, -1)
        blend = (rows[..., node] * (parts - part) + rows[..., (node + 1) % count] * part) / parts
        values = np.moveaxis(blend, -1, j)
    return float(np.abs(values - polynomial.on_grid(values.shape)).max() + bound / parts**2)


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
