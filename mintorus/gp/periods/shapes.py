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


class FixedEnvelope(NamedTuple):
    """The parameters of an `Envelope`, the harmonics that it needs, and its prior chance."""

    rate: float
    bend: float
    width: float
    harmonics: int
    chance: float = 1.0


ENVELOPES = (
    FixedEnvelope(2.0, 0.7, 1.0, 3, 0.25),  # nearly a sinusoid
    FixedEnvelope(1.6, 0.1, 1.0, 8, 0.35),
    FixedEnvelope(1.5, 0.1, 2.0, 12, 0.3),  # a steep edge
    FixedEnvelope(1.5, 0.1, 6.0, 16, 0.1),  # a narrow peak or dip
)
BROAD = FixedEnvelope(1.4, 0.1, 1.5, 8)  # stands in for them all in the first rounds
REPEAT_CHANCE = 0.02
ODD_SHARES = (0.1, 0.004)  # the variance of a near repeat's odd harmonics, over its even ones'


class Shape(NamedTuple):
    shares: Floats
    """Of the curve's variance, for the cosine and the sine of each harmonic."""
    log_chance: float


@cache
def shapes(
    envelopes: tuple[FixedEnvelope, ...], most: int, repeats: bool = False
) -> tuple[Shape, ...]:
    """The shapes with these `envelopes`, cut off at `most` harmonics of what repeats."""
    found = []
    for envelope in envelopes:
        count = min(envelope.harmonics, most)
        found.append(_shape(envelope, np.arange(1, count + 1), 1.0, 1 - REPEAT_CHANCE))
        if repeats:
            halves = np.maximum(np.arange(1, 2 * count + 1) / 2, 1)
            chance = REPEAT_CHANCE / len(ODD_SHARES)
            found += [_shape(envelope, halves, odd, chance) for odd in ODD_SHARES]
    return tuple(found)


def _shape(envelope: FixedEnvelope, modes: np.ndarray, odd: float, chance: float) -> Shape:
    parameters = np.log([1, envelope.rate, envelope.bend, envelope.width])
    variances = np.exp(envelope_of(1, ())(parameters, modes[:, None]))
    variances[::2] *= odd
    return Shape((variances / variances.sum()).repeat(2), math.log(envelope.chance * chance))
