"""Several independent periods, by backfitting: each is sought in turn, without the others."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from mintorus.gp.periods.rows import RESOLVED, Range, Rows
from mintorus.gp.periods.search import Search, periodic_part, rough_search, search
from mintorus.runtime.arrays import TAU, Floats

# The multiples of two frequencies at which a nonlinear system mixes them most, strongest first.
MIXTURES = np.array([[1, 1], [1, -1], [2, 1], [1, 2], [2, -1], [1, -2]])
ROWS_PER_WAVE = 30


def search_several(rows: Rows, within: Range, count: int) -> list[Search]:
    """A search for each period, strongest first.

    All but the last are first taken out roughly, or one long period might pass for two.
    """
    if count == 1:
        return [search(rows, within)]
    curves, frequencies = np.zeros((count, len(rows))), np.zeros(count)

    def without_others(j: int) -> tuple[Rows, Range]:
        rest = rows.less(curves.sum(axis=0) - curves[j])
        waves = _waves(rows, _interfering(frequencies, j, within))
        rest = replace(rest, covariates=np.column_stack([rows.covariates, waves]))
        return rest, replace(within, taken=tuple(frequencies[:j]))

    for j in range(count - 1):
        best = rough_search(*without_others(j))
        curves[j], frequencies[j] = periodic_part(best), best.frequencies[0]
    found = {}
    for j in (count - 1, *range(count)):
        found[j] = search(*without_others(j))
        curves[j], frequencies[j] = periodic_part(found[j].best), found[j].frequencies[0]
    return [found[j] for j in np.argsort(-curves.var(axis=1), kind="stable").tolist()]


def _interfering(frequencies: Floats, own: int, within: Range) -> Floats:
    """The other frequencies so far, and the mixtures that are no harmonic of any of them.

    Their waves are fitted along with each trial, since an alias of one may lie on its harmonics.
    """
    known = frequencies[frequencies > 0]
    pairs = np.reshape(list(combinations(known, 2)), (-1, 2))
    mixed = np.abs(MIXTURES @ pairs.T).ravel()
    anywhere = Range(RESOLVED / within.span, np.inf, within.span, within.rate, tuple(known))
    return np.concatenate([known[known != frequencies[own]], mixed[anywhere.allows(mixed)]])


def _waves(rows: Rows, frequencies: Floats) -> Floats:
    """The cosines and sines of as many of the `frequencies` as the smallest band can spare."""
    most = min(map(len, rows.bands())) // ROWS_PER_WAVE
    angles = TAU * np.outer(rows.times, frequencies[:most])
    return np.column_stack([np.cos(angles), np.sin(angles)])
