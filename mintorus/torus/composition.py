"""A function of a polynomial, as the polynomial of its largest Fourier coefficients."""

import math
from collections.abc import Callable

import numpy as np
from scipy import fft

from mintorus.runtime.arrays import Floats
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Space
from mintorus.torus.transforms import Grid

MOST_NODES, LONGEST_SIDE = 2**18, 2**13
OVERSAMPLING = 3  # nodes for each cycle of the highest frequency that is kept


def composed_space(
    space: Space,
    coefficients: Floats,
    outer: Callable[[Floats], Floats],
    tolerance: float,
    size: int,
) -> Space:
    """The modes of `outer` of a polynomial, to within an RMS `tolerance` or up to about `size`.

    Each side of the grid is doubled until the frequencies that it cannot hold are negligible.
    """
    shape = np.array([fft.next_fast_len(2 * n + 8, real=True) for n in space.extent])
    while True:
        values = outer(Evaluation(space, Grid(shape.tolist())).forward(coefficients))
        powers = np.abs(fft.rfftn(values.reshape(shape), norm="forward")) ** 2
        orders = [np.minimum(np.arange(n), n - np.arange(n)) for n in shape]
        orders[-1] = orders[-1][: powers.shape[-1]]
        tails = np.array(
            [powers.compress(OVERSAMPLING * k > k.max() * 2, j).sum() for j, k in enumerate(orders)]
        )
        tails[shape >= LONGEST_SIDE] = 0
        if tails.max() < tolerance**2 / len(shape) or 2 * shape.prod() > MOST_NODES:
            break
        shape[tails.argmax()] *= 2
    order = np.argsort(-powers, axis=None)[: size * 2 ** len(space.even) // 2]
    left = np.cumsum(powers.ravel()[order][::-1])[::-1]
    modes = np.column_stack(np.unravel_index(order[2 * left > tolerance**2], powers.shape))
    modes -= shape * (2 * modes > shape)
    return Space(np.vstack([modes, space.modes, 0 * space.modes[:1]]), space.even)


def composed(
    space: Space, coefficients: Floats, outer: Callable[[Floats], Floats], onto: Space
) -> Floats:
    """The coefficients in `onto` of `outer` of each polynomial, one to a row."""
    grid = Grid([fft.next_fast_len(math.ceil(2.5 * n) + 2, real=True) for n in onto.extent])
    inner, projection = Evaluation(space, grid), Evaluation(onto, grid)
    sums = [projection.adjoint(outer(inner.forward(each))) for each in coefficients]
    return np.array(sums) / (grid.size * onto.mean_squares)
