"""The prior on the folded curve.

A search cannot afford to optimise the default fit's envelope at every trial period, so it averages
over a few members of that family. Each may also nearly repeat after half a period.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from mintorus.gp.envelope import envelope_of
from mintorus.runtime.arrays import Floats


class Outline(NamedTuple):
    """The parameters of an `Envelope`, the harmonics that it needs, and its prior chance."""

    rate: float
    bend: float
    width: float
    harmonics: int
    chance: float = 1.0


OUTLINES = (
    Outline(2.0, 0.7, 1.0, 3, 0.25),  # nearly a sinusoid
    Outline(1.6, 0.1, 1.0, 8, 0.35),
    Outline(1.5, 0.1, 2.0, 12, 0.3),  # a steep edge
    Outline(1.5, 0.1, 6.0, 16, 0.1),  # a narrow peak or dip
)
BROAD = Outline(1.4, 0.1, 1.5, 8)  # stands in for them all in the first rounds
REPEAT_CHANCE = 0.02
ODD_SHARES = (0.1, 0.004)  # the variance of a near repeat's odd harmonics, over its even ones'


class Shape(NamedTuple):
    shares: Floats
    """Of the curve's variance, for the cosine and the sine of each harmonic."""
    log_chance: float


@cache
def shapes(outlines: tuple[Outline, ...], most: int, repeats: bool = False) -> tuple[Shape, ...]:
    """The shapes with these `outlines`, cut off at `most` harmonics of what repeats."""
    found = []
    for outline in outlines:
        count = min(outline.harmonics, most)
        found.append(_shape(outline, np.arange(1, count + 1), 1.0, 1 - REPEAT_CHANCE))
        if repeats:
            halves = np.maximum(np.arange(1, 2 * count + 1) / 2, 1)
            chance = REPEAT_CHANCE / len(ODD_SHARES)
            found += [_shape(outline, halves, odd, chance) for odd in ODD_SHARES]
    return tuple(found)


def _shape(outline: Outline, modes: np.ndarray, odd: float, chance: float) -> Shape:
    parameters = np.log([1, outline.rate, outline.bend, outline.width])
    variances = np.exp(envelope_of(1, ())(parameters, modes[:, None]))
    variances[::2] *= odd
    return Shape((variances / variances.sum()).repeat(2), math.log(outline.chance * chance))
