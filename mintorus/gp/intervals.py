"""Waves that are even in x on an interval, and their Chebyshev series.

Chebyshev polynomials suit a function that is smooth throughout. But they crowd towards the ends, so
a prior that lets them be rough lets the fit ring there. Cosines of x on a longer interval do not
(Solin and Särkkä, 2020). They are the same modes, read at other angles.
"""

import numpy as np
from scipy import fft, sparse

from mintorus.runtime.arrays import EPS, Floats
from mintorus.torus.frequencies import Space, coefficient_places

EXTENSION = 1.6  # the longer interval's length, over that of the user's


def stretched(angles: Floats) -> Floats:
    """The angle of the cosines, from that of the Chebyshev polynomials."""
    return np.pi / 2 * (1 - np.cos(angles) / EXTENSION)


def as_chebyshev(
    space: Space, basis: sparse.csr_array, shares: Floats
) -> tuple[Space, sparse.csr_array]:
    """The columns of `basis` as polynomials, each to within 1 / its entry of `shares`."""
    for j in space.even:
        series = _series(space.extent[j])[space.frequencies[:, j]]
        sizes = np.sqrt(basis**2 @ shares**2)
        source, order = np.nonzero(np.abs(series) * np.minimum(sizes, 0.1 / EPS)[:, None] > 1)
        modes = space.frequencies[source]
        modes[:, j] = order
        wider = Space(np.vstack([modes, 0 * space.modes[:1]]), space.even)
        target = coefficient_places(wider, modes)[np.arange(len(modes)), space.slots[source] % 2]
        shape = wider.size, space.size
        space, basis = (
            wider,
            sparse.csr_array((series[source, order], (target, source)), shape) @ basis,
        )
    return space, basis


def _series(top: int) -> Floats:
    """Row k holds the Chebyshev coefficients of the k-th cosine. They are Bessel functions."""
    count = round(np.pi / 2 / EXTENSION * top + 12 * top ** (1 / 3) + 16)
    angles = stretched((np.arange(count) + 0.5) * np.pi / count)
    series = fft.dct(np.cos(np.outer(np.arange(top + 1), angles)), axis=1) / count
    series[:, 0] /= 2
    series[0] = np.arange(count) == 0
    return series * (np.add.outer(np.arange(top + 1), np.arange(count)) % 2 == 0)
