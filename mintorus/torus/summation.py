"""Summing one fixed polynomial: at many points, on a grid, and at a single point.

`Evaluation` is a linear map for solvers, whose coefficients change and whose points stay. Here the
coefficients stay and the points change, so the work that can be saved is different.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from mintorus.runtime.arrays import EPS, TAU, Complexes, Floats, Ints
from mintorus.runtime.limits import MAX_GRID_POINTS, require_within
from mintorus.torus.domain import Domain
from mintorus.torus.evaluation import CHUNK_ENTRIES, NUFFT_SAFETY, Evaluation
from mintorus.torus.frequencies import Space, unique_modes
from mintorus.torus.phasors import phasors
from mintorus.torus.transforms import Grid, Points, SummedPoints, box_shape, nufft_tolerance

# A term of a matrix product costs about a fortieth of one input's factor in a design matrix.
PRODUCT_ADVANTAGE = 40
LARGEST_PRODUCT = 2**24
# Past this many terms, one cosine for each costs more than the general route's overhead.
MOST_POINT_TERMS = 7000
SUMMED_AT_ONCE = 4096  # points


def exponentials(modes: Ints, amplitudes: Complexes, even: Sequence[int]) -> tuple[Ints, Complexes]:
    """The same sum in plain exponentials: each cosine of an interval input splits in two."""
    count = np.sum(2.0 ** np.count_nonzero(modes[:, list(even)], axis=1))
    require_within(count, MAX_GRID_POINTS // modes.shape[1], "terms", "Lower the degree.")
    for j in even:
        waving = modes[:, j] != 0
        mirrored = modes[waving]
        mirrored[:, j] *= -1
        halved = np.where(waving, amplitudes / 2, amplitudes)
        modes, amplitudes = np.vstack([modes, mirrored]), np.r_[halved, halved[waving]]
    return modes, amplitudes


class Waves:
    """A polynomial, or its derivative of `orders` in the angles, less its `constant` term.

    The constant is kept out of the sums, so that a large offset costs them no accuracy.
    """

    def __init__(
        self, space: Space, coefficients: Floats, orders: Sequence[int] | None = None
    ) -> None:
        self.space, self.orders = space, tuple(orders or (0,) * space.q)
        self.coefficients, self.constant = np.array(coefficients, float), 0.0
        if space.constant is not None:
            self.constant = 0.0 if any(self.orders) else float(coefficients[-1])
            self.coefficients[-1] = 0
        self.amplitudes = space.amplitudes(self.coefficients)

    @cached_property
    def sizes(self) -> Floats:
        """The largest |value| of each mode's term."""
        return np.abs(self.amplitudes * self._factors(self.space.modes))

    @cached_property
    def error(self) -> float:
        """A bound on the error of one computed value, by any route: phases, transform and sum."""
        space = self.space
        transform = self._transform_error() + EPS * (space.size + 8 * space.q)
        phases = (4 + space.q) * EPS * TAU * np.abs(space.modes).sum(axis=1)
        return float(self.sizes @ (transform + phases))

    def _transform_error(self) -> float:
        return NUFFT_SAFETY * nufft_tolerance(self.space.extent)

    def derivative(self, *axes: int) -> "Waves":
        orders = np.add(self.orders, np.bincount(axes, minlength=self.space.q))
        return Waves(self.space, self.coefficients, orders.tolist())

    def __call__(self, angles: Floats | Points) -> Floats:
        """Values at (M, q) angles. Calls that are given the same `Points` share its plan."""
        points = angles if isinstance(angles, Points) else Points(angles)
        evaluation = Evaluation(self.space, points, self.orders, uses=1)
        if evaluation.fast or self._halves is None:
            return evaluation.forward(self.coefficients)
        first, matrix, second = self._halves
        values = np.empty(points.size)
        step = max(16, CHUNK_ENTRIES // (2 * sum(matrix.shape)))
        for start in range(0, points.size, step):
            part = points.angles[start : start + step]
            products = np.einsum("km,km->m", matrix @ second(part), first(part))
            values[start : start + step] = products.real
        return values

    def on_grid(self, grid: Grid) -> Floats:
        """Values at the grid's nodes, in its shape."""
        if math.prod(box_shape(self.space.extent)) <= 2 * grid.size:
            values = Evaluation(self.space, grid, self.orders, uses=1).forward(self.coefficients)
            return values.reshape(grid.shape)
        from scipy import fft

        # A sparse set's box can be vast, and on the grid only k mod G matters.
        modes, amplitudes = exponentials(self.space.modes, self.amplitudes, self.space.even)
        folded = np.zeros(grid.shape, complex)
        np.add.at(folded, tuple((modes % grid.shape).T), amplitudes * self._factors(modes))
        return fft.ifftn(folded, norm="forward", overwrite_x=True).real

    def _factors(self, modes: Ints) -> Complexes:
        return 1j ** sum(self.orders) * np.prod(modes.astype(float) ** self.orders, axis=1)

    @cached_property
    def _halves(self) -> "tuple[_Factor, Complexes, _Factor] | None":
        """The sum as u^T A v, where u and v hold the waves of one half of the inputs each."""
        q = self.space.q
        if q == 1:
            return None
        first, second = _Factor(self, range(q // 2)), _Factor(self, range(q // 2, q))
        entries = first.count * second.count
        if entries > min(PRODUCT_ADVANTAGE * q * self.space.size, LARGEST_PRODUCT):
            return None
        matrix = np.zeros((first.count, second.count), complex)
        matrix[first.place, second.place] = self.amplitudes
        return first, matrix, second


class SummedWaves(Waves):
    """The same in one input, summed term by term, so that its `error` is far smaller."""

    def _transform_error(self) -> float:
        return 8 * EPS * math.log2(MAX_GRID_POINTS)  # a grid still has its FFT

    def __call__(self, angles: Floats | Points) -> Floats:
        angles = angles.angles if isinstance(angles, Points) else angles
        parts = np.array_split(angles, len(angles) // SUMMED_AT_ONCE + 1)
        return np.concatenate([Waves.__call__(self, SummedPoints(part)) for part in parts])


class _Factor:
    """The distinct products of waves in some of the inputs, and each mode's `place` among them."""

    def __init__(self, waves: Waves, axes: range) -> None:
        modes, self.place = unique_modes(waves.space.modes[:, axes])
        self.count, self.even, self.orders = len(modes), waves.space.even, waves.orders
        self.columns = {
            j: np.unique(column, return_inverse=True)
            for j, column in zip(axes, modes.T, strict=True)
        }

    def __call__(self, angles: Floats) -> Complexes:
        """One row for each product, one column for each point."""
        products: Any = None
        for j, (distinct, place) in self.columns.items():
            rows = phasors(angles[:, j], distinct, self.orders[j], j in self.even).T[place]
            products = rows if products is None else np.multiply(products, rows, out=rows)
        return products


class PointSum:
    """The value at one point in the user's units, as an optimiser asks for it.

    Array calls cost a microsecond each, so the point is converted in plain Python, and each term
    is a single shifted cosine.
    """

    def __init__(self, domain: Domain, waves: Waves) -> None:
        space = waves.space
        self.usable = len(space.modes) << len(space.even) <= MOST_POINT_TERMS and not domain.wound
        if not self.usable:
            return
        # With intervals alone the amplitudes are real, and the real part supplies one cosine.
        even = space.even[1:] if len(space.even) == space.q else space.even
        modes, amplitudes = exponentials(space.modes, waves.amplitudes, even)
        self.q, self.constant, self.sizes = space.q, waves.constant, np.abs(amplitudes)
        self.phases = np.asfortranarray(np.column_stack([modes, np.angle(amplitudes)]))
        self.inputs = [(entry.period, entry.interval, entry.per_radian) for entry in domain.inputs]

    def __call__(self, x: Any) -> Any:
        """The value; or None if `x` is anything but one valid point of plain numbers."""
        if not self.usable:
            return None
        kind, wrapped = type(x), False
        if kind is np.ndarray:
            if x.size != self.q or x.dtype.kind not in "fiu" or not 0 < x.ndim < 3:
                return None
            x = x.tolist()
            if type(x[0]) is list:
                x, wrapped = x[0], True
        elif kind is not list and kind is not tuple:
            return self._sum((x,))
        value = self._sum(x)
        if value is None or not (wrapped or self.q == 1):
            return value
        return np.array([value])

    def _sum(self, point: Sequence[Any]) -> Any:
        if len(point) != self.q:
            return None
        angles = []
        for x, (period, interval, per_radian) in zip(point, self.inputs):  # noqa: B905
            if not ((isinstance(x, float) and math.isfinite(x)) or type(x) is int):
                return None
            if period:
                angles.append(x % period / per_radian)
            elif interval and interval[0] <= x <= interval[1]:
                angles.append(math.acos(min((x - interval[0]) / per_radian - 1, 1)))
            else:
                return None
        angles.append(1.0)
        return self.sizes.dot(np.cos(self.phases.dot(angles))) + self.constant
