"""Sums of complex exponentials on grids and at scattered points.

Both work on a *box*: a complex array over the frequencies -n_j..n_j, with zero in the middle.
`synthesize` gives Re sum box_k exp(i k.x) at each site. `analyze` is its adjoint: it gives
sum_j w_j exp(-i k.x_j) for each k in a box of the given extent n.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from mintorus.runtime.arrays import EPS, TAU, Complexes, Floats
from mintorus.runtime.limits import MAX_GRID_POINTS, require_within
from mintorus.torus.phasors import phasors, split_phasors

# finufft's threads pay for themselves only from about this many points and frequencies.
SMALLEST_THREADED_NUFFT = 200_000
# Up to this sum of a grid's sides, matrix products axis by axis beat the FFT's overheads, and round
# no worse than the FFT is allowed to.
LONGEST_PRODUCTS = 128
# Points times frequencies, likewise for two inputs against finufft, by whether tables are reused.
MOST_PRODUCT_TERMS = {False: 2_000_000, True: 24_000_000}
LEAST_TERMS = 400  # a point's sines and cosines cost as much as this many terms
WIDEST_PRODUCTS = 200  # frequencies of the first input, which pass through a square matrix
FEW_POINTS, FEW_MODES = 300, 2000  # in one input, up to which a matrix product beats finufft
LEAST_SUMMED, MOST_SUMMED = 128, 8192  # frequencies
ROUGH_TOLERANCE = 1e-8  # which finufft reaches with a much smaller FFT, or a narrower kernel
NODE_COST = 20  # of one node of the FFT, in terms of the spreading kernel
DENSE_POINTS = 16  # for each frequency
# A box this small stays in cache, so sorting the points gains nothing.
LARGEST_UNSORTED_BOX = 5000


def box_shape(extent: Sequence[int]) -> tuple[int, ...]:
    return tuple(2 * n + 1 for n in extent)


def nufft_tolerance(extent: Sequence[int]) -> float:
    """The accuracy asked of finufft, which refuses less than the rounding of its phases."""
    return max(1e-14, 2 * EPS * max(box_shape(extent)))


class Grid:
    """The angles 2 pi m / G for 0 <= m_j < G_j, in row-major order."""

    def __init__(self, shape: Sequence[int]) -> None:
        self.shape = tuple(int(count) for count in shape)
        self.size = math.prod(self.shape)
        require_within(self.size, MAX_GRID_POINTS, "grid points", "Lower the degree or the grid.")

    def angles_at(self, index: Any) -> Floats:
        """The angles of the nodes with these flat indices."""
        return np.stack(np.unravel_index(index, self.shape), axis=-1) * (TAU / np.array(self.shape))

    @property
    def angles(self) -> Floats:
        return self.angles_at(np.arange(self.size))

    def _is_small(self, widths: Sequence[int]) -> bool:
        return len(widths) > 1 and sum(map(max, self.shape, widths)) <= LONGEST_PRODUCTS

    def synthesize(self, box: Complexes) -> Floats:
        if self._is_small(box.shape):
            *firsts, last = (
                _waves(count, width // 2, 1)
                for count, width in zip(self.shape, box.shape, strict=True)
            )
            for waves in firsts:
                box = box.reshape(waves.shape[1], -1).T @ waves.T
            # Re(a b) is the real dot product of conj(a) and b, which is half the work.
            rows = np.conj(box.reshape(last.shape[1], -1).T, order="C")
            return (rows.view(float) @ last.view(float).T).ravel()
        from scipy import fft

        # The real part is the sum of the Hermitian part, of which the last axis needs one half.
        n = box.shape[-1] // 2
        values = (box[..., n:] + _opposite(box[..., : n + 1])) * 0.5
        for axis, count in enumerate(self.shape[:-1]):
            values = fft.ifft(
                _alias(values, axis, count), axis=axis, norm="forward", overwrite_x=True
            )
        step = 2 * n // self.shape[-1] + 1  # a coarse grid is part of one that holds the degree
        return fft.irfft(values, step * self.shape[-1], norm="forward")[..., ::step].ravel()

    def analyze(self, weights: Floats, extent: Sequence[int]) -> Complexes:
        if self._is_small(box_shape(extent)):
            first, *rest = (
                _waves(count, n, -1) for count, n in zip(self.shape, extent, strict=True)
            )
            box = (weights.reshape(len(first), -1).T @ first.view(float)).view(complex)
            for waves in rest:
                box = box.reshape(len(waves), -1).T @ waves
            return box.reshape(box_shape(extent))
        from scipy import fft

        count, n = self.shape[-1], extent[-1]
        if 2 * n <= count:
            half = fft.rfft(weights.reshape(self.shape))[..., : n + 1]
        else:
            half = fft.fft(weights.reshape(self.shape)).take(range(n + 1), axis=-1, mode="wrap")
        for axis, n in enumerate(extent[:-1]):
            spectrum = fft.fft(half, axis=axis, overwrite_x=True)
            half = spectrum.take(np.arange(-n, n + 1), axis=axis, mode="wrap")
        return np.concatenate([_opposite(half[..., 1:]), half], axis=-1)


@lru_cache(maxsize=64)
def _waves(count: int, n: int, sign: int) -> Complexes:
    """exp(sign i k x) for each of `count` nodes x, and k from -n to n."""
    turns = np.outer(np.arange(count), np.arange(-n, n + 1)) % count
    return np.exp(sign * 1j * TAU / count * turns)


@lru_cache(maxsize=16)
def _euler(n: int) -> Complexes:
    """Column k, from -n to n, has exp(-i k x) in terms of 1, 0, cos x, sin x, ..., sin n x."""
    k = np.arange(-n, n + 1)
    matrix = np.zeros((2 * n + 2, len(k)), complex)
    matrix[2 * abs(k), k + n], matrix[2 * abs(k) + 1, k + n] = 1, -1j * np.sign(k)
    return matrix


def _opposite(box: Complexes) -> Complexes:
    """The conjugates, at the opposite frequencies."""
    return box[(slice(None, None, -1),) * box.ndim].conj()


def _alias(box: Complexes, axis: int, count: int) -> Complexes:
    """Add each frequency k along `axis` into place k mod `count`."""
    rows = np.swapaxes(box, 0, axis)
    folded = np.zeros((count, *rows.shape[1:]), box.dtype)
    n = len(rows) // 2
    for start in range(-n // count * count, n + 1, count):
        low, high = max(start, -n), min(start + count, n + 1)
        folded[low - start : high - start] += rows[low + n : high + n]
    return np.swapaxes(folded, 0, axis)


class Points:
    """Scattered angles (M, q). The transforms are finufft's, which needs q <= 3."""

    def __init__(self, angles: Floats, rough: bool = False) -> None:
        self.angles, self.rough = angles, rough
        self.size = len(angles)
        self.reused = False  # whether many transforms are expected
        self._tables: dict[tuple[int, int], Floats] = {}
        self._splits: dict[int, tuple[Complexes, Complexes]] = {}
        self._plans: dict[tuple[int, tuple[int, ...]], Any] = {}

    def __reduce__(self) -> tuple[type, tuple[Floats, bool]]:
        return type(self), (self.angles, self.rough)  # plans are pointers

    def angles_at(self, index: Any) -> Floats:
        return self.angles[index]

    def by_products(self, shape: Sequence[int]) -> bool:
        """Whether a box of this shape is summed by matrix products, one input at a time."""
        if len(shape) != 2 or shape[0] > WIDEST_PRODUCTS:
            return False
        return self.size * max(math.prod(shape), LEAST_TERMS) <= MOST_PRODUCT_TERMS[self.reused]

    def synthesize(self, box: Complexes) -> Floats:
        if self.by_products(box.shape):
            m, n = (width // 2 for width in box.shape)
            # The real part needs only the frequencies from zero up in the last input.
            half = box[:, n:].conj() + box[::-1, n::-1]
            half[:, 0] /= 2
            products = self._waves(0, m) @ (_euler(m) @ half).view(float)
            return np.einsum("ij,ij->i", products, self._waves(1, n))
        plan = self._plan(2, tuple(width // 2 for width in box.shape))
        return plan.execute(np.ascontiguousarray(box, dtype=complex)).real

    def analyze(self, weights: Floats, extent: Sequence[int]) -> Complexes:
        if self.by_products(box_shape(extent)):
            m, n = extent
            sums = self._waves(0, m).T @ (weights[:, None] * self._waves(1, n))
            half = _euler(m).T @ sums.view(complex).conj()
            return np.concatenate([half[::-1, :0:-1].conj(), half], axis=1)
        if len(extent) == 1 and self.size <= FEW_POINTS and (n := extent[0]) <= FEW_MODES:
            return self._analyze_by_terms(weights, n)
        return self._plan(1, tuple(extent)).execute(weights.astype(complex))

    def _analyze_by_terms(self, weights: Floats, n: int) -> Complexes:
        coarse, fine = self._split(n)
        half = ((coarse.T * weights) @ fine).ravel()[: n + 1]
        return np.concatenate([half[:0:-1], half.conj()])

    def _split(self, n: int) -> tuple[Complexes, Complexes]:
        if n not in self._splits:
            self._splits[n] = split_phasors(self.angles[:, 0], 0, n)
        return self._splits[n]

    def _waves(self, axis: int, n: int) -> Floats:
        """cos k x and sin k x in turn, for k from 0 to n."""
        if (axis, n) not in self._tables:
            self._tables[axis, n] = phasors(self.angles[:, axis], np.arange(n + 1)).view(float)
        return self._tables[axis, n]

    def _plan(self, kind: int, extent: tuple[int, ...]) -> Any:
        if (kind, extent) not in self._plans:
            import finufft

            shape = box_shape(extent)
            large = self.size + math.prod(shape) >= SMALLEST_THREADED_NUFFT
            # Left to choose, finufft may take a coarser grid, on which it errs four times as much.
            # For dense points it takes a finer one, which is as accurate and has a narrower kernel.
            upsampling = 0.0 if self.size >= DENSE_POINTS * math.prod(shape) else 2.0
            if self.rough:  # whichever costs less: the wider kernel, or the larger FFT
                wider = self.size * (13 ** len(shape) - 9 ** len(shape))
                larger = NODE_COST * math.prod(shape) * (2 ** len(shape) - 1.25 ** len(shape))
                upsampling = 2.0 if wider > larger else 1.25
            plan = finufft.Plan(
                kind,
                shape,
                eps=ROUGH_TOLERANCE if self.rough else nufft_tolerance(extent),
                isign=1 if kind == 2 else -1,
                # Threads add into the box in no fixed order, and results must repeat exactly.
                nthreads=0 if large and kind == 2 else 1,
                upsampfac=upsampling,
                spread_sort=0 if kind == 2 and math.prod(shape) <= LARGEST_UNSORTED_BOX else 2,
            )
            plan.setpts(*np.ascontiguousarray(self.angles.T))
            self._plans[kind, extent] = plan
        return self._plans[kind, extent]


class SummedPoints(Points):
    """Angles of one input, at which every term is summed, in place of a fast transform.

    That is slower, and has the rounding of a design matrix: far less than finufft must be allowed.
    """

    def synthesize(self, box: Complexes) -> Floats:
        coarse, fine = self._split(n := len(box) // 2)
        half = np.zeros(coarse.shape[1] * fine.shape[1], complex)
        half[: n + 1] = box[n:] + box[n::-1].conj()
        half[0] /= 2
        return np.einsum("mj,mj->m", coarse @ half.reshape(coarse.shape[1], -1), fine).real

    def analyze(self, weights: Floats, extent: Sequence[int]) -> Complexes:
        return self._analyze_by_terms(weights, extent[0])


def is_worth_summing(extent: Sequence[int]) -> bool:
    """Whether `SummedPoints` gain digits that matter, at a cost that a solve can bear."""
    return len(extent) == 1 and LEAST_SUMMED <= extent[0] <= MOST_SUMMED
