"""The chance that noise alone fits as well, at some frequency in the range.

The share R of the noise's variance that d columns explain follows a beta law at each frequency.
Rice's formula counts how often it crosses a level as the frequency varies, which bounds the chance
that it ever does (Davies's bound, which Baluev applied to periodograms).
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import betainc, gammaln

from mintorus.gp.periods.baseline import WILD, Baseline
from mintorus.gp.periods.folding import design
from mintorus.gp.periods.rows import Range
from mintorus.linalg.batch import Batch
from mintorus.runtime.arrays import EPS

# Each number of harmonics is one test, with this share of the false alarms (Bonferroni).
HARMONICS = np.array([1, 2, 4, 8, 16])
SHARES = np.array([0.6, 0.15, 0.1, 0.1, 0.05])


def false_alarm(groupings: Sequence[Sequence[Baseline]], frequency: float, within: Range) -> float:
    """The false-alarm probability of `frequency`, given baselines that were fitted without it.

    Each band is tested alone, and so are all together. The bound then holds even where the bands'
    errors are correlated.
    """
    expected = min(
        len(groupings) * len(bands) * _expected_alarms(baseline, frequency, within)
        for bands in groupings
        for baseline in bands
    )
    return -math.expm1(-expected)


def _expected_alarms(baseline: Baseline, frequency: float, within: Range) -> float:
    freedom, fixed, noise = baseline.freedom, len(baseline.side), baseline.noise()
    tested = np.less_equal(2 * HARMONICS + 2, freedom)
    if not tested.any():
        return math.inf
    k = HARMONICS[tested]
    # The beta law is for normal errors, and a few outliers can always be folded onto one phase.
    residuals = baseline.rows.centred(baseline.residuals)
    clipped = np.clip(residuals, -WILD * noise.deviations, WILD * noise.deviations)
    rows = replace(
        baseline.rows,
        values=residuals * np.sqrt(baseline.weights) if baseline.red else clipped,
    )
    columns = design(
        replace(baseline, rows=rows), np.array([frequency]), k[-1], 1 / noise.deviations
    )
    columns = noise.whiten(columns[:, 0])
    if baseline.red:
        edge = WILD * np.abs(columns[-1]).mean() * math.sqrt(math.pi / 2)
        np.clip(columns[-1], -edge, edge, out=columns[-1])
    objectives = Batch(columns @ columns.T, np.full(len(columns) - 1, np.inf)).nested_objectives()
    left = np.clip(objectives[fixed + 2 * k] / objectives[fixed], EPS, 1 - EPS)  # 1 - R

    weights = 1 / baseline.variances
    deviations = rows.times - np.average(rows.times, weights=weights)
    spread = np.average(deviations**2, weights=weights) * (k + 1) * (2 * k + 1) / 6
    width = min(within.high - within.low, within.rate / 2) * np.sqrt(4 * math.pi * spread)
    half = freedom / 2 - k
    logs = gammaln(freedom / 2) - gammaln(k) - gammaln(half + 0.5)
    crossings = width * np.exp(logs + (k - 0.5) * np.log1p(-left) + (half - 0.5) * np.log(left))
    at_one_frequency = betainc(half, k, left)
    # Below its usual level R crosses seldom too, but because it is nearly always above.
    expected = np.where(at_one_frequency < 0.5, at_one_frequency + crossings, np.inf)
    return float((expected / SHARES[tested]).min())
