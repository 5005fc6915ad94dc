"""Minima, maxima and the barriers between minima, in the user's units."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from mintorus.runtime.arrays import Floats
from mintorus.torus.calculus.newton import PROBE, Landscape
from mintorus.torus.calculus.roots import snap_angles, turning_points
from mintorus.torus.expansion import Expansion
from mintorus.torus.extrema import maximum

EFFORT = 8  # a user who asks for the minimum will wait longer than a fit waits for its norms


class Extremum(NamedTuple):
    """A point and the value there. `x` is a number for one input, and an array for several."""

    x: Any
    value: float


class GlobalExtremum(NamedTuple):
    """The best point found and its value. The true extreme value is from `lower` to `upper`."""

    x: Any
    value: float
    lower: float
    upper: float


class Barrier(NamedTuple):
    """The way from the minimum `start` over the pass `top` to the minimum `end`."""

    start: Extremum
    top: Extremum
    end: Extremum

    @property
    def forward(self) -> float:
        """The height of the top above the start."""
        return self.top.value - self.start.value

    @property
    def backward(self) -> float:
        """The height of the top above the end."""
        return self.top.value - self.end.value


def global_minimum(polynomial: Expansion) -> GlobalExtremum:
    polynomial.domain.require_unwound("The search for extrema")
    peak = maximum(polynomial.space, -polynomial.coefficients, rtol=0, effort=EFFORT)
    angles = peak.angles[None]
    if polynomial.waves.sizes.any():
        angles = Landscape(polynomial.waves).descend(angles)[0]
    [(x, value)] = _extrema(polynomial, angles)
    lower = 0 - peak.upper
    upper = min(0 - peak.lower, value + polynomial.rounding)
    return GlobalExtremum(x, min(max(value, lower), upper), lower, upper)


def global_maximum(polynomial: Expansion) -> GlobalExtremum:
    x, value, lower, upper = global_minimum(-polynomial)
    return GlobalExtremum(x, 0 - value, 0 - upper, 0 - lower)


def local_minima(polynomial: Expansion) -> list[Extremum]:
    polynomial.domain.require_unwound("The search for extrema")
    if not polynomial.waves.sizes.any():
        return []
    if polynomial.domain.q == 1:
        angles, values = turning_points(polynomial.waves)
        start = int(values[:1].sum() > values[1:2].sum())
        angles = angles[start : None if polynomial.domain.even else -1 : 2, None]
    else:
        landscape = Landscape(polynomial.waves)
        angles, converged = landscape.descend(landscape.starts(0))
        angles = angles[converged][landscape.distinct(angles[converged])]
    return sorted(_extrema(polynomial, angles), key=lambda minimum: minimum.value)


def local_maxima(polynomial: Expansion) -> list[Extremum]:
    return [Extremum(x, 0 - value) for x, value in local_minima(-polynomial)]


def barriers(polynomial: Expansion) -> list[Barrier]:
    polynomial.domain.require_unwound("The search for extrema")
    if not polynomial.waves.sizes.any():
        return []
    found = _peak_barriers(polynomial) if polynomial.domain.q == 1 else _saddle_barriers(polynomial)
    return sorted(found, key=lambda barrier: barrier.top.value)


def _peak_barriers(polynomial: Expansion) -> list[Barrier]:
    """Each maximum between two minima, from left to right."""
    turns = _extrema(polynomial, turning_points(polynomial.waves)[0][:, None])
    if polynomial.domain.even:
        turns.reverse()  # x falls as the angle rises
    triples = map(Barrier, turns, turns[1:], turns[2:])
    return [barrier for barrier in triples if barrier.forward > 0]


def _saddle_barriers(polynomial: Expansion) -> list[Barrier]:
    """Each saddle with the minima on its two sides, the lower one first."""
    landscape, even = Landscape(polynomial.waves), list(polynomial.domain.even)
    saddles, unstable = landscape.saddles(landscape.starts(1))
    # A saddle that falls across an interval's end only joins a minimum to its mirror image.
    at_end = np.abs(np.sin(saddles[:, even])) < PROBE * landscape.length_scale
    real = np.flatnonzero(~(at_end & (np.abs(unstable[:, even]) > 0.5)).any(axis=1))
    real = real[landscape.distinct(saddles[real])]
    saddles, steps = saddles[real], PROBE * landscape.length_scale * unstable[real]
    ends, converged = landscape.descend(np.concatenate([saddles - steps, saddles + steps]))
    complete = converged.reshape(2, -1).all(axis=0)
    one, other = (_extrema(polynomial, side[complete]) for side in np.split(ends, 2))
    return [
        Barrier(a, top, b) if a.value <= b.value else Barrier(b, top, a)
        for a, top, b in zip(one, _extrema(polynomial, saddles[complete]), other, strict=True)
    ]


def _extrema(polynomial: Expansion, angles: Floats) -> list[Extremum]:
    angles = snap_angles(angles)
    points = polynomial.domain.from_angles(angles)
    places = points[:, 0].tolist() if polynomial.domain.q == 1 else list(points)
    return list(map(Extremum, places, polynomial.at_angles(angles).tolist()))
