"""Rigorous enclosures of a polynomial's maximum, by branch and bound.

The gradient vanishes at a maximum, so the centre of a cell that holds one is below it by at most
half the largest second derivative across the cell. A cell whose centre is further below the best
value seen can be dropped, and the others are halved.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from mintorus.torus.arrays import EPS, TAU, Floats
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Space
from mintorus.torus.transforms import Grid, Points

OVERSAMPLING = 8  # starting grid points per cycle of the highest frequency
GRID_BUDGET = 2**22
POINT_BUDGET = 2**17  # per round; a plateau ends the search here, with a wider enclosure
ROUNDS = 48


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
) -> Enclosure:
    """Enclose the maximum to `rtol` of the variation, or as well as the budgets allow."""
    k = np.abs(space.modes)
    extent = np.array(space.extent)
    grid = Grid(_starting_shape(extent))
    boxed = math.prod(2 * extent + 1.0) <= 4 * GRID_BUDGET
    start = Evaluation(space, grid if boxed else Points(grid.angles), orders, uses=1)
    sizes = np.abs(space.amplitudes(coefficients) * start.multipliers)
    constant = 0.0 if space.constant is None else coefficients[-1] * start.multipliers[-1]
    waves = float(sizes[k.any(axis=1)].sum())

    def rounding(evaluation: Evaluation) -> float:
        return 2 * evaluation.accuracy * waves + 2 * EPS * abs(constant)

    values = start.forward(coefficients)
    half = np.where(extent > 0, np.pi / np.array(grid.shape), 0.0)
    # sup |T - constant| is at most the sum of the amplitudes, and kappa times the grid's maximum.
    variation = waves * (1 + EPS * len(sizes))
    if (extent * half < np.pi / 2).all():
        on_grid = np.abs(values - constant).max() + rounding(start)
        variation = min(variation, on_grid / np.cos(extent * half).prod())
    upper = (abs(constant) if absolute else constant) + variation + rounding(start)

    evaluation = start
    lower, best = -math.inf, grid.angles_at(0)
    for _ in range(ROUNDS):
        values = np.abs(values) if absolute else values
        top, error = int(values.argmax()), rounding(evaluation)
        if values[top] - error > lower:
            lower, best = values[top] - error, evaluation.sites.angles_at(top)
        # Along a segment from the centre, the second derivative is bounded term by term, and by
        # Bernstein's inequality for a function of exponential type.
        phases = k @ half
        drop = min(sizes @ phases**2, variation * phases.max() ** 2) / 2 + error
        upper = min(upper, values[top] + drop)
        alive = np.flatnonzero(values + drop >= lower)
        close = upper - lower <= max(rtol * variation, 4 * error)
        if close or len(alive) * 2 ** int(np.count_nonzero(extent)) > POINT_BUDGET:
            break
        half = half / 2
        corners = np.array(list(product(*[(-1, 1) if n else (0,) for n in extent])))
        centres = evaluation.sites.angles_at(alive)[:, None] + corners * half
        evaluation = Evaluation(space, Points(centres.reshape(-1, space.q)), orders, uses=1)
        values = evaluation.forward(coefficients)
    return Enclosure(float(max(lower, 0) if absolute else lower), float(upper), best % TAU)


def _starting_shape(extent: np.ndarray) -> list[int]:
    from scipy.fft import next_fast_len

    wanted = OVERSAMPLING * extent + 1.0
    while wanted.prod() > GRID_BUDGET:
        wanted = np.maximum(0.9 * wanted, 1)
    return [next_fast_len(int(count), real=True) if count > 16 else int(count) for count in wanted]
