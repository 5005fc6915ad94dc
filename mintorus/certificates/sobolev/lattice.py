"""Upper bounds on sums of (1 + |k|^2)^-s over the whole numbers k in q dimensions.

They rest on u^-s Gamma(s) = integral of t^(s-1) exp(-t u) dt, and on
sum_k exp(-t |k|^2) <= (1 + sqrt(pi / t))^q.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from scipy.special import comb, gammainc, gammaln

from mintorus.torus.arrays import Floats


@cache
def total(s: float, q: int) -> float:
    """The sum over every k."""
    if s <= q / 2:
        return math.inf
    m = np.arange(q + 1)
    return float(comb(q, m) * np.pi ** (m / 2) @ np.exp(gammaln(s - m / 2) - gammaln(s)))


def tail(s: float, q: int, degree: Any) -> Floats:
    """The sum over |k| >= `degree`.

    For those k, the part of the integral below t = x / (1 + degree^2) is at least the fraction
    gammainc(s, x) of the whole.
    """
    if s <= q / 2:
        return np.full(np.shape(degree), np.inf)
    x = q * 2.0 ** np.arange(-3, 1)
    t = x / (1 + np.square(degree, dtype=float))[..., None]
    part = sum(comb(q, m) * np.pi ** (m / 2) * t ** (s - m / 2) / (s - m / 2) for m in range(q + 1))
    by_gaussians = (part / (math.gamma(s) * gammainc(s, x))).min(axis=-1)
    # Far out it is sharper to compare each term with an integral over the unit cube around its k.
    inner = np.maximum(np.subtract(degree, math.sqrt(q)), 1e-3)
    shell = 2 * np.pi ** (q / 2) / math.gamma(q / 2) * (1 + math.sqrt(q) / (2 * inner)) ** (q - 1)
    by_cubes = np.where(inner >= 1, shell * inner ** (q - 2 * s) / (2 * s - q), np.inf)
    return np.minimum(np.minimum(by_gaussians, by_cubes), total(s, q))


def change(s: float, q: int, step: Any, power: int) -> Floats:
    """The norm in H^-s of a functional that is at most min(2, step |k|^power) on each wave.

    That is at most 2 (step / 2)^(p / power) |k|^p for every p from 0 to `power`.
    """
    room = s - q / 2
    powers = np.minimum(room * np.array([0, 0.5, 0.7, 0.8, 0.87, 0.93, 0.97]), power)
    norms = np.sqrt([total(s - p, q) for p in powers])
    return (2 * np.divide(step, 2)[..., None] ** (powers / power) * norms).min(axis=-1)
