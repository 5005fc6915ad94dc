"""Evaluation in single precision, by a real transform along one input at a time.

A polynomial is a tensor of coefficients of products of 1, cos k x and sin k x. At low degrees, a
matrix product along each axis is several times quicker than an FFT, which spends most of its time
on the padding and is slow on a grid of awkward size. No proof may rest on these transforms.
"""

from __future__ import annotations

import math
from functools import lru_cache
from itertools import product

import numpy as np
from scipy import fft, sparse, special

from mintorus.linalg.operators import Operator
from mintorus.runtime.arrays import TAU, Floats, Ints
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Space
from mintorus.torus.phasors import phasors
from mintorus.torus.transforms import Grid, box_shape

HIGHEST_FREQUENCY = 90  # for a matrix product; past it an FFT is quicker
MOST_TERMS_PER_COEFFICIENT = 16  # a sparser set of frequencies leaves the tensor nearly empty
# A Kaiser-Bessel window over this many nodes, of a grid with this many for each frequency, errs by
# about exp(-pi WINDOW sqrt(1 - 2 / NODES)) = 3e-6.
WINDOW, NODES = 7, 3
BETA = math.pi * WINDOW * (1 - 1 / NODES)  # its transform dies away just at the first alias
MOST_WEIGHTS = 2**23  # kept for the scattered points


def in_single_precision(operator: Operator) -> Operator:
    """The same map to about five digits, if that is quicker."""
    if not isinstance(operator, Evaluation):
        return operator.roughly()
    space, sites = operator.space, operator.sites
    per_point = WINDOW ** (space.q - 1) + 2 * space.extent[-1]
    suits = (
        space.q > 1
        and math.prod(box_shape(space.extent)) <= MOST_TERMS_PER_COEFFICIENT * space.size
        and (isinstance(sites, Grid) or sites.size * per_point <= MOST_WEIGHTS)
    )
    return TensorEvaluation(operator) if suits else operator.roughly()


class TensorEvaluation(Evaluation):
    """Scattered points are summed directly in the last input, and interpolated in the others."""

    def __init__(self, exact: Evaluation) -> None:
        super().__init__(exact.space, exact.sites, exact.orders)
        self._products, self._widths = _products(self.space), _widths(self.space)
        kinds = [(n, self.orders[j], j in self.space.even) for j, n in enumerate(self.space.extent)]
        if isinstance(self.sites, Grid):
            shape, self._interpolation = self.sites.shape, None
        else:
            *firsts, last = self.sites.angles.T
            counts = (max(NODES * (n + 1), WINDOW) for n in self.space.extent[:-1])
            shape = tuple(fft.next_fast_len(count, real=True) for count in counts)
            self._interpolation = _interpolation(firsts, shape)
            self._last = _Axis(1, *kinds.pop()).waves(last)
        windowed = self._interpolation is not None
        self._axes = [_Axis(count, *own, windowed) for count, own in zip(shape, kinds, strict=True)]

    def forward(self, coefficients: Floats) -> Floats:
        tensor = self._products.T @ coefficients.astype(np.float32)
        for j, axis in reversed(list(enumerate(self._axes))):
            tensor = axis.synthesize(
                tensor.reshape(math.prod(self._widths[:j]), self._widths[j], -1)
            )
        if self._interpolation is None:
            return tensor.ravel()
        lines = self._interpolation @ tensor.reshape(-1, self._widths[-1])
        return np.einsum("ij,ij->i", lines, self._last).astype(float)

    def adjoint(self, weights: Floats) -> Floats:
        tensor: Floats = weights.astype(np.float32, copy=False)
        if self._interpolation is not None:
            tensor = self._interpolation.T @ (tensor[:, None] * self._last)
        for j, axis in enumerate(self._axes):
            tensor = axis.analyze(tensor.reshape(math.prod(self._widths[:j]), axis.count, -1))
        return (self._products @ tensor.ravel()).astype(float)


class _Axis:
    """From the coefficients of 1, cos x, sin x, ..., sin n x to a derivative at `count` nodes.

    An `even` input has only the cosines. Both transforms work along the middle of three axes.
    """

    def __init__(self, count: int, n: int, order: int, even: bool, windowed: bool = False) -> None:
        self.count, self._even, self._k = count, even, np.arange(n + 1)
        self._factors = (1j * self._k) ** order
        if windowed:
            self._factors /= _window_transform(self._k * (TAU / count))
        by_fft = n > HIGHEST_FREQUENCY and count > 2 * n
        self._matrix = None if by_fft else self.waves(np.arange(count) * (TAU / count))

    def waves(self, angles: Floats) -> Floats:
        table = phasors(angles, self._k) * self._factors
        columns = table.real if self._even else np.delete(table.view(float), 1, axis=1)
        return np.ascontiguousarray(columns, np.float32)

    def synthesize(self, slabs: Floats) -> Floats:
        if self._matrix is not None:
            return _times(self._matrix, slabs)
        spectrum = np.zeros((len(slabs), self.count // 2 + 1, slabs.shape[2]), np.complex64)
        own = spectrum[:, : len(self._k)]
        if self._even:
            own.real = slabs
        else:
            own.real[:, 0], own.real[:, 1:] = slabs[:, 0], slabs[:, 1::2]
            np.negative(slabs[:, 2::2], out=own.imag[:, 1:])
        own *= (self._factors / np.where(self._k, 2, 1)).astype(np.complex64)[:, None]
        return fft.irfft(spectrum, self.count, axis=1, norm="forward")

    def analyze(self, slabs: Floats) -> Floats:
        if self._matrix is not None:
            return _times(self._matrix.T, slabs)
        own = fft.rfft(slabs, axis=1)[:, : len(self._k)]
        own *= self._factors.conj().astype(np.complex64)[:, None]
        if self._even:
            return own.real
        sums = np.empty((len(own), 2 * own.shape[1] - 1, own.shape[2]), np.float32)
        sums[:, 0], sums[:, 1::2] = own.real[:, 0], own.real[:, 1:]
        np.negative(own.imag[:, 1:], out=sums[:, 2::2])
        return sums


def _times(matrix: Floats, slabs: Floats) -> Floats:
    return slabs[..., 0] @ matrix.T if slabs.shape[2] == 1 else matrix @ slabs


def _widths(space: Space) -> list[int]:
    return [n + 1 if j in space.even else 2 * n + 1 for j, n in enumerate(space.extent)]


@lru_cache(maxsize=1)
def _products(space: Space) -> sparse.csr_array:
    """Each basis function as a row of products of cosines and sines, by Euler's formula."""
    k, widths = space.frequencies, _widths(space)
    rows, places, values = [], [], []
    for sines in product(*[(0,) if j in space.even else (0, 1) for j in range(space.q)]):
        factors = np.prod(np.sign(k) ** sines, axis=1) * 1j ** sum(sines)
        entries = np.where(space.slots % 2, factors.imag, factors.real)
        own = np.abs(k[kept := np.flatnonzero(entries)])
        index = np.maximum(2 * own - 1 + sines, 0)
        index[:, space.even] = own[:, space.even]
        rows.append(kept)
        places.append(np.ravel_multi_index(tuple(index.T), widths))
        values.append(entries[kept])
    where = np.concatenate(rows, dtype=np.int32), np.concatenate(places, dtype=np.int32)
    shape = space.size, math.prod(widths)
    return sparse.csr_array((np.concatenate(values, dtype=np.float32), where), shape)


def _interpolation(angles: list[Floats], shape: tuple[int, ...]) -> sparse.csr_array:
    """The window's weight on each node near each point."""
    count = len(angles[0])
    nodes: Ints = np.zeros((count, 1), int)
    weights = np.ones((count, 1))
    for own, size in zip(angles, shape, strict=True):
        place = own[:, None] * (size / TAU)
        near = np.ceil(place - WINDOW / 2).astype(int) + np.arange(WINDOW)
        window = special.i0(BETA * np.sqrt(np.maximum(1 - (2 * (near - place) / WINDOW) ** 2, 0)))
        nodes = (nodes[:, :, None] * size + near[:, None] % size).reshape(count, -1)
        weights = (weights[:, :, None] * window[:, None] / special.i0(BETA)).reshape(count, -1)
    parts = weights.ravel(), nodes.ravel(), np.arange(count + 1) * nodes.shape[1]
    return sparse.csr_array(parts, (count, math.prod(shape)), np.float32)


def _window_transform(frequencies: Floats) -> Floats:
    """At these radians per node."""
    root = np.sqrt(BETA**2 - (WINDOW * frequencies / 2) ** 2)
    return WINDOW * np.sinh(root) / root / special.i0(BETA)
