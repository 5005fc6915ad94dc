"""The prior on the folded curve.

A search cannot afford to optimise the default fit's envelope at every trial period, so it averages
over a few members of that family. Each may also repeat after half a period.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import i0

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
# The prior chance that a curve repeats after half its period, exactly or nearly. That is rare
# alone, but common beside a mirror, as in anything with two opposite sides that turns.
MIRROR_CHANCE, REPEAT_CHANCES = 0.05, (0.01, 0.45)
MIRROR_ERROR = 0.15  # radians, by which a harmonic's phase may miss a real curve's mirror
MIRRORS = np.linspace(0, np.pi, 128, endpoint=False)
EXACT = 1 / 3  # the share of repeats that are exact
ODD_SHARES = (0.1, 0.004)  # the variance of a near repeat's odd harmonics, over its even ones'


class Shape(NamedTuple):
    shares: Floats
    """Of the curve's variance, for the cosine and the sine of each harmonic."""
    log_chance: float


def shapes(envelopes: Sequence[FixedEnvelope], most: int, repeats: float = 0.0) -> list[Shape]:
    """The shapes with these `envelopes`, and those that nearly repeat, which have that chance.

    They are cut off at `most` harmonics of what repeats.
    """
    kinds = [(1.0, 1 - repeats)]
    if repeats:
        kinds += [(odd, repeats * (1 - EXACT) / len(ODD_SHARES)) for odd in ODD_SHARES]
    return [
        Shape(shares_of(each, most, odd), math.log(each.chance * chance))
        for each in envelopes
        for odd, chance in kinds
    ]


@cache
def shares_of(envelope: FixedEnvelope, most: int, odd: float = 1.0) -> Floats:
    """The `shares` of a shape. With `odd` below 1, the envelope is that of the even harmonics."""
    step = 1 if odd == 1 else 2
    modes = np.maximum(np.arange(1, step * min(envelope.harmonics, most) + 1) / step, 1)
    parameters = np.log([1, envelope.rate, envelope.bend, envelope.width])
    variances = np.exp(envelope_of(1, ())(parameters, modes[:, None]))
    variances[::2] *= odd
    return (variances / variances.sum()).repeat(2)


def repeat_chance(series: Floats) -> float:
    """The prior chance of a repeat, for a curve with these coefficients, in standard errors.

    About a mirror each harmonic's phase is 0 or pi, so twice it follows von Mises's law.
    """
    waves = series[::2] + 1j * series[1::2]
    squares = np.abs(waves) ** 2
    sharpness = squares / (4 + 4 * MIRROR_ERROR**2 * squares)
    phases = np.angle(waves) - np.outer(MIRRORS, np.arange(1, len(waves) + 1))
    factor = np.exp(np.cos(2 * phases) @ sharpness).mean() / i0(sharpness).prod()
    odds = (1 - MIRROR_CHANCE, MIRROR_CHANCE * factor)
    return float(np.dot(odds, REPEAT_CHANCES) / sum(odds))
