"""Rigorous enclosures of a polynomial's maximum, by branch and bound.

The gradient vanishes at a maximum, so the centre of a cell that holds one is below it by at most
half the largest second derivative across the cell. A cell whose centre is further below the best
value seen can be dropped, and the others are split. An interval input needs no care at its ends,
since in the angle they are ordinary points.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mintorus.runtime.arrays import EPS, TAU, Floats
from mintorus.torus.frequencies import Space
from mintorus.torus.summation import Waves
from mintorus.torus.transforms import Grid

OVERSAMPLING = 8  # starting grid points per cycle of the highest frequency
# A plateau, or many inputs, ends the search at these budgets, with a wider enclosure.
GRID_BUDGET, LARGEST_GRID = 2**21, 2**24
NODES_PER_COEFFICIENT = 128  # what OVERSAMPLING needs for a sphere in three inputs
CELL_BUDGET = 2**18
TERM_BUDGET = 2**29  # cells times coefficients, where no fast transform applies
# A round costs no more than its overhead up to this many cells, and cells times coefficients.
CHEAP_CELLS, CHEAP_TERMS = 256, 2**15
# Each halving rounds a centre by at most an ulp of 2 pi, and a double has 53 bits to halve.
DRIFT = 64 * EPS * TAU


class Enclosure(NamedTuple):
    """lower <= the true value <= upper, and the angles of the best point found."""

    lower: float
    upper: float
    angles: Floats


def sup_norm(
    space: Space, coefficients: Floats, orders: Sequence[int] | None = None, rtol: float = 1e-4
) -> Enclosure:
    """Enclose the largest |value| of a polynomial, or of its derivative of `orders`."""
    return maximum(space, coefficients, orders, rtol, absolute=True)


def maximum(
    space: Space,
    coefficients: Floats,
    orders: Sequence[int] | None = None,
    rtol: float = 1e-4,
    absolute: bool = False,
    effort: int = 1,
) -> Enclosure:
    """Enclose the maximum to `rtol` of the variation, or as well as `effort` budgets allow."""
    waves = Waves(space, coefficients, orders)
    # Heights are measured from `offset`, so that a large constant cannot swamp the waves.
    offset = abs(waves.constant) if absolute else waves.constant
    if not waves.sizes.any():
        return Enclosure(offset, offset, np.zeros(space.q))
    lower, upper, angles = _Search(waves, absolute, effort).run(rtol)
    lower = math.nextafter(lower + offset, -math.inf)
    upper = math.nextafter(upper + offset, math.inf)
    return Enclosure(max(lower, 0.0) if absolute else lower, upper, angles % TAU)


def search_grid(waves: Waves, oversampling: int, budget: float) -> Grid:
    """`oversampling` nodes to each cycle of the highest frequency, or about `budget` in all."""
    from scipy.fft import next_fast_len

    wanted = oversampling * np.abs(waves.space.modes[waves.sizes > 0]).max(axis=0) + 1.0
    while wanted.prod() > budget:
        wanted = np.maximum(0.98 * wanted, 1)
    return Grid([next_fast_len(int(n), real=True) if n > 16 else int(n) for n in wanted])


def _bends(waves: Waves) -> Floats:
    """A matrix B such that |h| B |h| bounds the second derivative along any h, anywhere.

    The derivative is at most sum size_k (k . h)^2, in whose matrix most mixed terms cancel. Those
    of an interval input cancel exactly, since its cosine holds k_j with both signs.
    """
    k, even = waves.space.modes.astype(float), list(waves.space.even)
    moments = np.abs((k.T * waves.sizes) @ k)
    diagonal = moments.diagonal().copy()
    moments[even, :] = moments[:, even] = 0
    # The mixed terms' rounding is covered, since 2 |k_i h_i k_j h_j| <= (k_i h_i)^2 + (k_j h_j)^2.
    np.fill_diagonal(moments, diagonal * (1 + EPS * waves.space.q * (len(k) + 8)))
    return moments


class _Search:
    """One search. All its cells have the half-widths `half`."""

    def __init__(self, waves: Waves, absolute: bool, effort: int) -> None:
        self.waves, self.absolute, space = waves, absolute, waves.space
        self.k = np.abs(space.modes[waves.sizes > 0]).astype(float)
        self.extent = self.k.max(axis=0)
        self.bends = _bends(waves)
        nodes = max(effort * GRID_BUDGET, NODES_PER_COEFFICIENT * space.size)
        self.grid = search_grid(waves, OVERSAMPLING, min(nodes, LARGEST_GRID))
        self.budget = effort * min(CELL_BUDGET, TERM_BUDGET // (space.size if space.q > 3 else 1))
        self.half = np.pi / np.array(self.grid.shape)
        self.on_grid = waves.on_grid(self.grid).ravel()
        self.variation = self._variation()

    def run(self, rtol: float) -> Enclosure:
        error = self.waves.error
        tolerance = max(rtol * self.variation / 2 - 2 * error, error)
        heights = self._heights(self.on_grid)
        self._skip_mirrors(heights)
        centres_at: Callable[[Any], Floats] = self.grid.angles_at
        lower, upper = -math.inf, min(self.variation, heights.max() + error + self._grid_drop())
        abandoned = -math.inf  # a bound on the cells that the budget did not cover
        while True:
            top, drop = int(heights.argmax()), self._drop()
            if heights[top] - error > lower:
                lower, best = heights[top] - error, centres_at(top)
            upper = min(upper, max(heights[top] + error + drop, abandoned))
            alive = np.flatnonzero(heights >= max(lower, abandoned) - error - drop)
            if len(alive) > (kept := max(self.budget // 8, 0)):
                alive = alive[np.argpartition(-heights[alive], kept)]
                abandoned, alive = heights[alive[kept]] + error + drop, alive[:kept]
            if drop <= tolerance or not len(alive):
                return Enclosure(float(lower), float(upper), best)
            centres = self._split(centres_at(alive), tolerance)
            self.budget -= len(centres)
            heights, centres_at = self._heights(self.waves(centres)), centres.__getitem__

    def _heights(self, values: Floats) -> Floats:
        """The values less the constant; or their sizes less the constant's size."""
        if not self.absolute:
            return values
        constant = self.waves.constant
        if constant == 0:
            return np.abs(values)
        return np.maximum(values + min(2 * constant, 0), -values - max(2 * constant, 0))

    def _skip_mirrors(self, heights: Floats) -> None:
        """Along an interval input, the grid's nodes past pi repeat those before it."""
        for j in self.waves.space.even:
            if self.absolute or self.waves.orders[j] % 2 == 0:
                rows = np.moveaxis(heights.reshape(self.grid.shape), j, 0)
                rows[len(rows) // 2 + 1 :] = -np.inf

    def _variation(self) -> float:
        """A bound on sup |waves|: the sum of the amplitudes, or kappa times the grid's maximum."""
        bound, phases = self.waves.sizes.sum(), self.extent * self.half
        if (phases < 1.5).all():  # kappa = 1 / prod cos(phases) is infinite at pi / 2
            largest = max(self.on_grid.max(), -self.on_grid.min()) + self.waves.error
            bound = min(bound, largest / np.cos(phases).prod())
        return float(bound + self.waves.error)

    def _drop(self) -> float:
        """How far a cell's centre can lie below a maximum in the cell.

        Along a segment from the centre, the second derivative is bounded term by term, and by
        Bernstein's inequality for a function of exponential type.
        """
        half = self.half + DRIFT
        return float(min(half @ self.bends @ half, self.variation * (self.k @ half).max() ** 2) / 2)

    def _grid_drop(self) -> float:
        """How far the whole grid can lie below the maximum: the error of multilinear interpolation.

        It has no mixed derivatives, so it is the better bound in many inputs.
        """
        bends = np.minimum(self.bends.diagonal(), self.variation * self.extent**2)
        return float(bends @ (self.half + DRIFT) ** 2 / 2)

    def _split(self, centres: Floats, tolerance: float) -> Floats:
        """Halve the cells across the input that adds most to the drop, and again while cheap."""
        while True:
            axis = np.argmax(self.half * (self.bends @ self.half))
            step = np.where(np.arange(len(self.half)) == axis, self.half / 2, 0)
            centres, self.half = np.concatenate([centres - step, centres + step]), self.half - step
            cheap = len(centres) <= min(CHEAP_CELLS, CHEAP_TERMS / self.waves.space.size)
            if not cheap or self._drop() <= tolerance:
                return centres
