"""Values and derivatives of a space's polynomials at given sites, as a linear map."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from mintorus.linalg.normal import NormalMatrix
from mintorus.linalg.operators import Index, Operator
from mintorus.runtime.arrays import EPS, TAU, Complexes, Floats, Ints
from mintorus.runtime.reuse import reuse
from mintorus.torus.frequencies import Space
from mintorus.torus.phasors import phasors
from mintorus.torus.toeplitz import Orders, ToeplitzPlusHankel
from mintorus.torus.transforms import Grid, Points, SummedPoints, box_shape, nufft_tolerance

CHUNK_ENTRIES = 2**17  # rows of a design matrix are made in pieces that stay in cache
PAIRS_AT_ONCE = 2**20
KEPT_ENTRIES = 2**25  # the largest design matrix that is kept between products

# finufft's tolerance is a target, not a bound. The worst error measured on one mode, in 1 to 3
# inputs, is 7 times that with finufft 2.6, and 20 times with 2.3.
NUFFT_SAFETY = 100


def design_matrix(space: Space, angles: Floats, orders: Sequence[int] | None = None) -> Floats:
    """The basis functions, or their derivatives of `orders` in the angles, at each of `angles`."""
    orders = orders or (0,) * space.q
    waves = np.ones((1, 1), complex)
    for j, (distinct, place) in enumerate(space.by_input):
        factor = phasors(angles[:, j], distinct, orders[j], j in space.even).take(place, axis=1)
        waves = factor if j == 0 else np.multiply(waves, factor, out=waves)
    return waves.view(float)[:, space.slot_index]


def _lower_triangle(count: int) -> Iterator[tuple[Ints, Ints]]:
    """The indices of a lower triangle, some rows at a time."""
    step = max(1, PAIRS_AT_ONCE // count)
    for top in range(0, count, step):
        rows, columns = np.tril_indices(min(step, count - top), top, count)
        yield rows + top, columns


class Evaluation(Operator):
    """Coefficients to the derivative of `orders` in the angles, at each of `sites`.

    It uses fast transforms or the design matrix, whichever is cheaper over `uses` products.
    """

    def __init__(
        self,
        space: Space,
        sites: Grid | Points,
        orders: Sequence[int] | None = None,
        uses: int = 30,
    ) -> None:
        self.space, self.sites = space, sites
        self.orders = tuple(orders or (0,) * space.q)
        self.shape = (sites.size, space.size)
        self._last_table: tuple[Floats, Complexes] | None = None
        self._rough = isinstance(sites, Points) and sites.rough
        if isinstance(sites, Points):
            sites.reused |= uses > 1
        self._kept = uses > 1 and math.prod(self.shape) <= KEPT_ENTRIES
        # Times in nanoseconds, measured roughly; only their ratio matters.
        waves = 3 * space.q * space.size + 25 * sum(len(k) for k, _ in space.by_input)
        direct = sites.size * (waves / (uses if self._kept else 1) + 0.3 * space.size)
        fast = self._nufft_time(space.extent, uses)
        if isinstance(sites, Points) and sites.by_products(box := box_shape(space.extent)):
            fast = min(fast, 3e4 + sites.size * (0.1 * math.prod(box) + 50 * sum(box) / uses))
        self.fast = isinstance(sites, Grid) or fast < direct

    @property
    def _by_terms(self) -> bool:
        return not self.fast or isinstance(self.sites, SummedPoints)

    def _nufft_time(self, extent: Sequence[int], uses: int, count: int | None = None) -> float:
        if len(extent) > 3:
            return math.inf
        fine_grid = math.prod(max(2 * width, 32) for width in box_shape(extent))
        spreading = (count or self.shape[0]) * (30 + 0.6 * 16 ** len(extent))
        return 1e6 / uses + 2e4 + 15 * fine_grid + spreading

    @cached_property
    def gain(self) -> float:
        return float(np.abs(self.multipliers).max()) or 1.0

    @cached_property
    def multipliers(self) -> Floats:
        """The product of k_j^order_j for each mode."""
        return np.prod(self.space.modes.astype(float) ** self.orders, axis=1)

    @cached_property
    def sizes(self) -> Floats:
        return np.abs(self.multipliers)[self.space.slots // 2]

    @property
    def accuracy(self) -> float:
        """Bounds rounding in the angles, phases and sums, and the transform's own error."""
        extent = self.space.extent
        phases = 4 * EPS * TAU * sum(extent)
        if self._by_terms:
            return phases + EPS * (self.space.size + 8 * self.space.q)
        if isinstance(self.sites, Grid):
            return 8 * EPS * (math.log2(self.sites.size) + 4 * self.space.q)
        return phases + NUFFT_SAFETY * nufft_tolerance(extent)

    @cached_property
    def errors(self) -> Floats:
        """Term by term, the phase of each wave errs by its own frequency, not the highest."""
        if not self._by_terms:
            return self.accuracy * self.sizes
        k, extent = self.space.frequencies, np.array(self.space.extent)
        # Split phasors reach a negative frequency from up to a step beyond it.
        reach = np.abs(k) + (k < 0) * (np.sqrt(2 * extent) + 1)
        lower = np.maximum(extent - reach, 0).sum(axis=1)
        return (self.accuracy - 4 * EPS * TAU * lower) * self.sizes

    def forward(self, coefficients: Floats) -> Floats:
        if not self.fast:
            if self._kept:
                return self._matrix @ coefficients
            return np.concatenate([rows @ coefficients for _, rows in self._chunks()])
        amplitudes = self.space.amplitudes(coefficients)
        constant = 0.0
        if any(self.orders):
            amplitudes *= self._factors
        elif self.space.constant is not None:  # kept out, so a large offset costs no accuracy
            constant, amplitudes[-1] = coefficients[-1], 0
        if not (amplitudes[0] or amplitudes.any()):
            return np.full(self.shape[0], constant)
        values = self.sites.synthesize(self.box(amplitudes))
        return values + constant if constant else np.ascontiguousarray(values)

    def box(self, amplitudes: Complexes) -> Complexes:
        """The amplitudes laid out as a box of plain exponentials."""
        box = np.zeros(self._box_shape, complex)
        box.ravel()[self._places] = amplitudes
        return self._mirror(box, self.orders)

    def adjoint(self, weights: Floats) -> Floats:
        if not self.fast:
            if self._kept:
                return weights @ self._matrix
            return np.sum([weights[part] @ rows for part, rows in self._chunks()], axis=0)
        box = self._mirror(self.sites.analyze(weights, self.space.extent), self.orders)
        amplitudes = box.ravel()[self._places]
        if any(self.orders):
            amplitudes *= self._factors.conj()
        return self.space.coefficients(amplitudes)

    def rows(self, index: Index = slice(None)) -> Floats:
        angles = self.sites.angles_at(np.arange(self.shape[0])[index])
        matrix = np.empty((len(angles), self.shape[1]))
        for part in self._parts(len(angles), CHUNK_ENTRIES):
            matrix[part] = design_matrix(self.space, angles[part], self.orders)
        return matrix

    def add_gram(self, weights: Floats, normal: NormalMatrix) -> None:
        doubled = [2 * n for n in self.space.extent]
        count, size = self.shape
        gathers = size**2 * 2 ** len(self.space.even)
        direct = count * size * (0.025 * size + 3 * self.space.q * self.fast)
        if isinstance(self.sites, Grid) or self._nufft_time(doubled, 10) + gathers < direct:
            self._add_tables(weights, normal, (self.orders, self.orders))
            return
        for part in self._parts(count, max(CHUNK_ENTRIES, 8 * size**2)):
            normal.add_rows(self._matrix[part] if self._kept else self.rows(part), weights[part])

    def crosses(self, other: Evaluation) -> bool:
        """Whether `add_cross` takes `other`: a derivative of the same order at the same sites."""
        first, second = self.sites, other.sites
        if isinstance(first, Grid) and isinstance(second, Grid):
            same = first.shape == second.shape
        else:
            same = self.space.q <= 3 and np.array_equal(first.angles, second.angles)
        alike = self.space is other.space and sum(self.orders) == sum(other.orders)
        return same and alike and not self.space.even

    def add_cross(self, other: Evaluation, weights: Floats, normal: NormalMatrix) -> None:
        """Add A' diag(w) B and its transpose, for B = `other`."""
        self._add_tables(weights, normal, (self.orders, other.orders), (other.orders, self.orders))

    def _add_tables(self, weights: Floats, normal: NormalMatrix, *orders: Orders) -> None:
        # The weights of squares are the same in every step of an interior point.
        if (last := self._last_table) is None or not np.array_equal(last[0], weights):
            sums = self.sites.analyze(weights, [2 * n for n in self.space.extent])
            last = self._last_table = weights.copy(), self._mirror(sums, (0,) * self.space.q).conj()
        if not isinstance(normal.structured, ToeplitzPlusHankel):
            normal.structured = ToeplitzPlusHankel(self.space)
        for pair in orders:
            normal.structured.add(last[1], pair)

    def roughly(self) -> Evaluation:
        if isinstance(self.sites, Grid) or not self.fast:
            return self
        return Evaluation(self.space, Points(self.sites.angles, rough=True), self.orders)

    def kernel(self, variances: Floats) -> Floats:
        return self._reused(
            lambda: self._kernel(variances), "kernel", variances, self._rough
        ).copy()

    def _kernel(self, variances: Floats) -> Floats:
        """At scattered points it is a polynomial's values at their differences and sums."""
        count, size = self.shape
        images = self.space.mirrors
        by_transform = len(images) * self._nufft_time(self.space.extent, 1, count**2 // 2)
        if any(self.orders) or 0.02 * count**2 * size + 3 * count * size < by_transform:
            return super().kernel(variances)
        # v cos a cos b + w sin a sin b = (v + w)/2 cos(a - b) + (v - w)/2 cos(a + b)
        halves = self.space.amplitudes(variances) / (2 * len(images))
        angles, kernel = self.sites.angles, np.zeros((count, count))
        for sign, amplitudes in ((-1, halves.real - halves.imag), (1, halves.real + halves.imag)):
            if self.space.constant is not None:
                kernel += len(images) * amplitudes[-1]
                amplitudes[-1] = 0
            if amplitudes.any():
                box = self.box(amplitudes)
                for rows, columns in _lower_triangle(count):
                    for flips in images:
                        pairs = Points(angles[rows] + sign * flips * angles[columns], self._rough)
                        kernel[rows, columns] += pairs.synthesize(box)
        return np.tril(kernel) + np.tril(kernel, -1).T

    @cached_property
    def gram_diagonal(self) -> Floats | None:
        """On a grid that resolves the space, the basis stays orthogonal."""
        if not isinstance(self.sites, Grid):
            return None
        if any(
            count <= 2 * n for count, n in zip(self.sites.shape, self.space.extent, strict=True)
        ):
            return None
        return self.sites.size * self.space.mean_squares * self.sizes**2

    @cached_property
    def _factors(self) -> Complexes:
        return 1j ** sum(self.orders) * self.multipliers

    @cached_property
    def _box_shape(self) -> tuple[int, ...]:
        return box_shape(self.space.extent)

    @cached_property
    def _places(self) -> Ints:
        extent = self.space.extent
        return np.ravel_multi_index(tuple((self.space.modes + extent).T), box_shape(extent))

    def _mirror(self, box: Complexes, orders: Sequence[int]) -> Complexes:
        """Turn exponentials into cosines, or sines for odd derivatives, along interval inputs."""
        for j in self.space.even:
            box = (box + (-1) ** orders[j] * np.flip(box, j)) / 2
        return box

    @cached_property
    def _matrix(self) -> Floats:
        return self._reused(self.rows, "rows")

    def _reused(self, compute: Callable[[], Floats], *key: Any) -> Floats:
        space = self.space
        basis = (space.modes, space.slots, space.even, self.orders)
        return reuse(compute, *key, self.sites.angles, *basis)

    def _parts(self, count: int, entries: int) -> Iterator[slice]:
        step = max(1, entries // self.shape[1])
        return (slice(start, start + step) for start in range(0, max(count, 1), step))

    def _chunks(self) -> Iterator[tuple[slice, Floats]]:
        for part in self._parts(self.shape[0], CHUNK_ENTRIES):
            yield part, design_matrix(self.space, self.sites.angles[part], self.orders)
