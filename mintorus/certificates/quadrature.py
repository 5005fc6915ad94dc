"""Bands on linear functionals, for classes that only bound the values and slopes of f."""

from __future__ import annotations

import numpy as np

from mintorus.certificates.cells import spans
from mintorus.certificates.evidence import Band, ConsistentSet
from mintorus.runtime.arrays import EPS, Floats, Ints
from mintorus.torus.functionals import (
    BoxAverages,
    Derivatives,
    Differences,
    FourierCoefficients,
    LinearFunctional,
    Values,
)

CELLS = 4096  # of a midpoint rule


def band_from_values(members: ConsistentSet, functional: LinearFunctional, sharp: bool) -> Band:
    domain = members.domain
    if isinstance(functional, Values):
        return members.band(domain.angles(functional.x), sharp)
    if isinstance(functional, Differences):
        ends = functional.ends(domain)
        (low, high), (base_low, base_high) = (members.band(end, sharp) for end in ends)
        most = members.change(*ends)
        return np.maximum(low - base_high, -most), np.minimum(high - base_low, most)
    if isinstance(functional, Derivatives):
        j, angles = domain.axis(functional.axis), domain.angles(functional.x)
        most = members.slopes[j] / domain.per_radian[j] * _stretch(members, angles)[:, j]
        return -most * (1 + 4 * EPS), most * (1 + 4 * EPS)
    if isinstance(functional, BoxAverages):
        bands = [_average(members, *box) for box in zip(*functional.boxes(domain), strict=True)]
    else:
        assert isinstance(functional, FourierCoefficients)
        bands = _coefficients(members, functional.modes(domain), functional.part == "sine")
    lower, upper = np.transpose(bands)
    return lower, upper


def _stretch(members: ConsistentSet, angles: Floats) -> Floats:
    """How much steeper than `slopes` f can be in the straight coordinates at these points."""
    stretch = np.ones(angles.shape)
    if members.slopes_per_radian:
        even = list(members.domain.even)
        sines = np.sin(angles[:, even]) - members.evidence.angle_blur[even]
        stretch[:, even] = np.divide(1, sines, out=np.full(sines.shape, np.inf), where=sines > 0)
    return stretch


def _midpoints(q: int) -> tuple[Floats, int]:
    """The centres of the cells of the unit cube, and how many lie along a side."""
    count = max(1, round(CELLS ** (1 / q) - 0.4))
    return (np.array(list(np.ndindex(*[count] * q))) + 0.5) / count, count


def _average(members: ConsistentSet, low: Floats, sides: Floats) -> tuple[float, float]:
    domain = members.domain
    centres, count = _midpoints(domain.q)
    angles = domain.angles(low + centres * sides)
    lower, upper = members.band(angles)
    # From a cell's centre, f changes by no more than it can to the furthest corner.
    halves = sides / domain.per_radian / count / 2
    if members.slopes_per_radian:
        corners = [domain.angles(low + (centres + side / count) * sides) for side in (-0.5, 0.5)]
        halves = np.where(members.evidence.wraps, halves, np.abs(corners - angles).max(axis=0))
    stray = (halves @ members.slopes).mean() + 4 * members.evidence.rounding
    stray += members.change(angles[:1], angles[:1])[0]
    return lower.mean() - stray, upper.mean() + stray


def _coefficients(members: ConsistentSet, modes: Ints, sine: bool) -> list[tuple[float, float]]:
    """Each is the mean of f times a wave, over the mean square of that wave."""
    domain, centre = members.domain, members.samples.centre
    centres, count = _midpoints(domain.q)
    angles, halves, even = centres * spans(domain), spans(domain) / count / 2, list(domain.even)
    lower, upper = members.band(angles)
    middle, half_width = (upper + lower) / 2 - centre, (upper - lower) / 2
    stray = halves @ members.slopes + 4 * members.evidence.rounding
    bands = []
    for k in modes:
        periodic = k * members.evidence.wraps
        phases = angles @ periodic
        # The wave's exact mean over each cell.
        waves = (np.sin(phases) if sine else np.cos(phases)) * np.sinc(k * halves / np.pi).prod()
        waves *= np.cos(angles[:, even] * k[even]).prod(axis=1)
        scale = 2.0 ** (periodic.any() + np.count_nonzero(k[even]))
        value = scale * (waves * middle).mean() + (0 if k.any() or sine else centre)
        doubt = scale * ((np.abs(waves) * half_width).mean() + stray)
        bands.append((value - doubt, value + doubt))
    return bands
