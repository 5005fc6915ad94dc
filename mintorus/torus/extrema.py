"""Rigorous enclosures of a polynomial's maximum, by branch and bound.

The gradient vanishes at a maximum, so the centre of a cell that holds one is below it by at most
half the largest second derivative across the cell. That is the excess of the box search, which
starts from the values on a grid. An interval input needs no care at its ends, since in the angle
they are ordinary points.

On a plateau, or among many equal ripples, the second derivative is far below its largest. There
each cell is also bounded by its own Taylor expansion.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from mintorus.runtime.arrays import EPS, TAU, Floats
from mintorus.torus.boxes import ROUNDS, Boxes, BoxSearch, Enclosure, halvings
from mintorus.torus.frequencies import Space
from mintorus.torus.summation import SummedWaves, Waves
from mintorus.torus.taylor import Taylor
from mintorus.torus.transforms import Grid, is_worth_summing

OVERSAMPLING = 8  # starting grid points per cycle of the highest frequency
# A plateau, or many inputs, ends the search at these budgets, with a wider enclosure.
GRID_BUDGET, LARGEST_GRID = 2**21, 2**24
NODES_PER_COEFFICIENT = 128  # what OVERSAMPLING needs for a sphere in three inputs
CELL_BUDGET = 2**18
TERM_BUDGET = 2**29  # cells times coefficients, where no fast transform applies
# A round costs no more than its overhead up to this many cells, and cells times coefficients.
CHEAP_CELLS, CHEAP_TERMS = 256, 2**15
WIDEST_REMAINDER = 0.01  # of the variation; in larger cells an expansion seldom decides anything
# Each halving rounds a centre by at most an ulp of 2 pi, and a double has 53 bits to halve.
DRIFT = 64 * EPS * TAU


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
    box: tuple[Floats, Floats] | None = None,
) -> Enclosure:
    """Enclose the maximum to `rtol` of the variation, or as well as `effort` budgets allow.

    `box` restricts it to the angles between two corners. The second may pass 2 pi.
    """
    waves = Waves(space, coefficients, orders)
    # Heights are measured from `offset`, so that a large constant cannot swamp the waves.
    offset = abs(waves.constant) if absolute else waves.constant
    if not waves.sizes.any():
        return Enclosure(offset, offset, np.zeros(space.q) if box is None else box[0] % TAU)
    if waves.error > rtol * waves.sizes.sum() and is_worth_summing(space.extent):
        waves = SummedWaves(space, coefficients, orders)
    search = _search if box is None else partial(_search_box, np.asarray(box, float))
    lower, upper, angles = search(waves, absolute, rtol, effort)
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


def _hessian_bound(waves: Waves) -> Floats:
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


def _heights(constant: float, absolute: bool, values: Floats) -> Floats:
    """From values less the `constant`: the same, or their sizes less the constant's size."""
    if not (absolute and constant):
        return np.abs(values) if absolute else values
    return np.maximum(values + min(2 * constant, 0), -values - max(2 * constant, 0))


def _by_taylor(
    waves: Waves, absolute: bool, low: Floats | float, span: Floats | float, halves: Floats
) -> Callable[[Boxes], Floats]:
    """Bounds on the `_heights` in boxes of a search that starts at the corner `low`."""
    widths, expansion = halves * span + DRIFT, cache(lambda: Taylor(waves))
    remainder = cache(lambda depth: expansion().remainder(widths[depth]))

    def bounds(boxes: Boxes) -> Floats:
        depths, place = np.unique(boxes.depths, return_inverse=True)
        rest = np.array([remainder(depth) for depth in depths])[place]
        found = np.full(len(rest), np.inf)
        if (small := rest < waves.sizes.sum() * WIDEST_REMAINDER).any():
            own = boxes.take(small)
            ends = np.array(expansion().model_range(low + own.centres * span, widths[own.depths]))
            found[small] = _heights(waves.constant, absolute, ends).max(axis=0) + rest[small]
        return found

    return bounds


def _search_box(box: Floats, waves: Waves, absolute: bool, rtol: float, effort: int) -> Enclosure:
    """On a face the gradient need not vanish, so a cell is bounded from its corners instead."""
    low, span = box[0], np.minimum(box[1] - box[0], TAU)
    curvatures = _hessian_bound(waves).diagonal()
    halves = halvings(np.full(len(span), 0.5), span * np.sqrt(curvatures))
    excess = ((halves * span) ** 2 @ curvatures)[:, None] / 2
    error = waves.error + DRIFT * float(waves.sizes @ np.abs(waves.space.modes).sum(axis=1)) / 8

    def heights(angles: Floats) -> Floats:
        return _heights(waves.constant, absolute, waves((low + angles) % TAU))

    budget = effort * CELL_BUDGET
    search = BoxSearch(
        heights, span, halves, excess, budget, budget // ROUNDS, CHEAP_CELLS, corners=True
    )
    search.sharper = _by_taylor(waves, absolute, low, span, halves)
    tolerance = max(rtol * waves.sizes.sum() / 2 - 2 * error, error)
    lower, upper, angles = search.supremum(search.tiling(1), 0, tolerance)
    return Enclosure(lower - error, upper + error, low + angles)


def _search(waves: Waves, absolute: bool, rtol: float, effort: int) -> Enclosure:
    """Enclose the largest of the `_heights` over the whole torus."""
    space, error, hessian = waves.space, waves.error, _hessian_bound(waves)
    k = np.abs(space.modes[waves.sizes > 0]).astype(float)
    extent = k.max(axis=0)
    nodes = max(effort * GRID_BUDGET, NODES_PER_COEFFICIENT * space.size)
    grid = search_grid(waves, OVERSAMPLING, min(nodes, LARGEST_GRID))
    halves = halvings(0.5 / np.array(grid.shape), np.sqrt(hessian.diagonal()))
    h = TAU * halves + DRIFT

    heights = partial(_heights, waves.constant, absolute)

    # sup |waves| is at most the sum of the amplitudes, and kappa times the grid's maximum.
    on_grid, variation = waves.on_grid(grid).ravel(), waves.sizes.sum() + error
    if (extent * h[0] < 1.5).all():  # kappa = 1 / prod cos(extent h) is infinite at pi / 2
        largest = max(on_grid.max(), -on_grid.min()) + error
        variation = min(variation, largest / np.cos(extent * h[0]).prod() + error)
    tops = heights(on_grid)
    for j in space.even:  # along an interval input, the nodes past pi repeat those before it
        if absolute or waves.orders[j] % 2 == 0:
            np.moveaxis(tops.reshape(grid.shape), j, 0)[grid.shape[j] // 2 + 1 :] = -np.inf

    # Along a segment from a centre, the second derivative is bounded term by term, and by
    # Bernstein's inequality for the exponential type max k.h, which Cauchy-Schwarz bounds.
    types = (k**2 @ np.maximum(extent, 1) ** -2).max() * (h**2 @ extent**2)
    drops = np.minimum(np.vecdot(h @ hessian, h), variation * types)[:, None] / 2
    # Multilinear interpolation has no mixed derivatives, so it is the better bound in many inputs.
    ceiling = tops.max() + np.minimum(hessian.diagonal(), variation * extent**2) @ h[0] ** 2 / 2

    budget = effort * min(CELL_BUDGET, TERM_BUDGET // (space.size if space.q > 3 else 1))
    batch, cheap = budget // ROUNDS + 1, min(CHEAP_CELLS, CHEAP_TERMS / space.size)
    search = BoxSearch(lambda at: heights(waves(at)), TAU, halves, drops, budget, batch, cheap)
    search.sharper = _by_taylor(waves, absolute, 0.0, TAU, halves)
    alive = np.flatnonzero(tops >= tops.max() - drops[0])
    if len(alive) > (kept := budget // 8 + 1):
        alive = alive[np.argpartition(-tops[alive], kept)]
        alive, search.outside = alive[:kept], tops[alive[kept]] + drops.item(0)
    tolerance = max(rtol * variation / 2 - 2 * error, error)
    start = Boxes(grid.angles_at(alive) / TAU, np.zeros(len(alive), int))
    lower, upper, angles = search.supremum(start, 0, tolerance, tops[alive])
    return Enclosure(lower - error, float(min(variation, min(ceiling, upper) + error)), angles)
