"""Sums, products and derivatives as *terms*: modes of any sign and order, with amplitudes."""

from __future__ import annotations

import math

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import Complexes, Ints
from mintorus.runtime.limits import MAX_COEFFICIENTS, MAX_DEGREE, MAX_GRID_POINTS, require_within
from mintorus.torus.domain import Domain
from mintorus.torus.expansion import Expansion
from mintorus.torus.frequencies import Space
from mintorus.torus.summation import exponentials
from mintorus.torus.transforms import box_shape

Terms = tuple[Ints, Complexes]

# Up to here a product is formed pair by pair, which leaves no rounding in absent terms.
FEW_PAIRS = 20_000
REMEDY = "Multiply the factors' values instead."


def require_same_domain(first: Domain, second: Domain) -> None:
    if first != second:
        raise InputError(
            f"These polynomials have different inputs: {_describe(first)}, against "
            f"{_describe(second)}. The names, periods and intervals must agree."
        )


def require_degree(degree: int) -> None:
    require_within(degree, MAX_DEGREE, "cycles per period in the product", REMEDY)


def require_power(space: Space, power: int) -> None:
    """Refuse a power that is sure to be too large, before the lower ones are formed."""
    require_degree(power * max(space.extent))
    if space.degree is not None and not space.symmetry:
        # The frequencies along the axes alone add up to fill a diamond.
        widths = [2 * max(power - space.q, 0) * n for n in space.extent]
        least = math.prod(widths) // math.factorial(space.q) >> len(space.even)
        require_within(least, MAX_COEFFICIENTS, "terms in the product", REMEDY)


def _describe(domain: Domain) -> str:
    return " and ".join(
        f"{entry.name} on {entry.interval}"
        if entry.interval
        else f"{entry.name} of period {entry.period}{entry.time_unit or ''}"
        for entry in domain.inputs
    )


def total(*summands: Terms) -> Terms:
    modes, amplitudes = zip(*summands, strict=True)
    return np.vstack(modes), np.concatenate(amplitudes)


def product(first: Expansion, second: Expansion) -> Terms:
    """(a + f)(b + g) = a (b + g) + b f + f g, with the constants a and b kept out of the FFT."""
    f, g = first.waves, second.waves
    return total(
        (g.space.modes, f.constant * second.amplitudes),
        (f.space.modes, g.constant * f.amplitudes),
        _convolve((f.space.modes, f.amplitudes), _two_sided(second)),
    )


def _two_sided(polynomial: Expansion) -> Terms:
    """Plain exponentials whose sum is real as it stands.

    A real factor can go inside the other's Re. The other's cosines of interval inputs may stay
    exponentials, since reading the result as terms takes its even part.
    """
    space = polynomial.space
    modes, amplitudes = exponentials(space.modes, polynomial.waves.amplitudes, space.even)
    return total((modes, amplitudes / 2), (-modes, amplitudes.conj() / 2))


def _convolve(first: Terms, second: Terms) -> Terms:
    extent = np.abs(first[0]).max(axis=0) + np.abs(second[0]).max(axis=0)
    require_degree(extent.max())
    shape = box_shape(extent.tolist())
    pairs, cells = len(first[0]) * len(second[0]), math.prod(shape)
    require_within(min(pairs, cells), MAX_GRID_POINTS // 4, "terms in the product", REMEDY)
    if pairs <= max(cells, FEW_PAIRS):
        modes = first[0][:, None] + second[0]
        return modes.reshape(pairs, -1), np.outer(first[1], second[1]).ravel()

    from scipy import fft

    padded = [fft.next_fast_len(width) for width in shape]

    def spectrum(modes: Ints, amplitudes: Complexes | float) -> Complexes:
        box = np.zeros(padded, complex)
        np.add.at(box, tuple(modes.T), amplitudes)
        return fft.fftn(box, overwrite_x=True)

    # The same convolution with ones counts the pairs that reach each mode.
    reached = fft.ifftn(spectrum(first[0], 1.0) * spectrum(second[0], 1.0)).real > 0.5
    require_within(np.count_nonzero(reached) / 2, MAX_COEFFICIENTS, "terms in the product", REMEDY)
    amplitudes = fft.ifftn(spectrum(*first) * spectrum(*second))
    return (np.argwhere(reached) + extent) % padded - extent, amplitudes[reached]
