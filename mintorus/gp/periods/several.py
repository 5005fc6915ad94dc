"""Several independent periods, by backfitting: each is sought in turn, without the others."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from mintorus.gp.periods.periodogram import PLAIN, harmonic_sum
from mintorus.gp.periods.rows import RESOLVED, Range, Rows
from mintorus.gp.periods.search import Candidates, periodic_part, rough_search, search
from mintorus.gp.periods.trials import Trials
from mintorus.runtime.arrays import TAU, Floats

# The multiples of two frequencies at which a nonlinear system mixes them most, strongest first.
MIXTURES = np.array([[1, 1], [1, -1], [2, 1], [1, 2], [2, -1], [1, -2]])
ROWS_PER_WAVE, ROWS_PER_MIXTURE = 8, 40
MOST_SWEEPS = 3
LONE = 5.0  # times the power of any like harmonic


def search_several(rows: Rows, within: Range, count: int) -> list[Candidates]:
    """A search for each period, strongest first.

    All but the last are first taken out roughly, or one long period might pass for two.
    """
    if count == 1:
        alone = search(rows, within)
        return search_several(rows, within, 2)[:1] if _is_two_in_one(alone.best) else [alone]
    curves, frequencies = np.zeros((count, len(rows))), np.zeros(count)

    def without_others(j: int) -> tuple[Rows, Range]:
        rest = rows.less(curves.sum(axis=0) - curves[j])
        waves = _interference(rest, frequencies, j, within)
        rest = replace(rest, covariates=np.column_stack([rows.covariates, waves]))
        return rest, replace(within, taken=tuple(frequencies[:j]))

    for j in range(count - 1):
        best = rough_search(*without_others(j))
        curves[j], frequencies[j] = periodic_part(best), best.frequencies[0]
    found = {}
    for turn in range(-1, MOST_SWEEPS * count):
        j = turn % count
        found[j] = search(*without_others(j))
        moved = abs(found[j].frequencies[0] - frequencies[j]) > found[j].errors[0]
        curves[j], frequencies[j] = periodic_part(found[j].best), found[j].frequencies[0]
        if j == count - 1 and not moved:
            break
    return [found[j] for j in np.argsort(-curves.var(axis=1), kind="stable").tolist()]


def _is_two_in_one(best: Trials) -> bool:
    """Whether the `best` may be a mere common multiple of one period and another's alias.

    That alias is then a lone harmonic, out of step with the strongest, and leaves a peak behind.
    """
    powers = best.powers
    k, step = np.arange(1, len(powers) + 1), powers.argmax() + 1
    others = np.sort(powers[k % step > 0])
    if len(others) < 2 or others[-1] < max(PLAIN, LONE * others[-2], LONE * powers[0]):
        return False
    left = [
        (each.rows.times, band.scores[0])
        for each, band in zip(best.baselines, best.folds, strict=True)
    ]
    return bool(harmonic_sum(left, best.within).power.max() > PLAIN)


def _interference(rows: Rows, frequencies: Floats, own: int, within: Range) -> Floats:
    """Columns to fit along with each trial, as many as the smallest band can spare.

    First come the other fundamentals, with their derivatives by the frequency, which take up the
    error of what was subtracted. Then come the mixtures, whose aliases may pass for harmonics.
    """
    known, size = frequencies[frequencies > 0], min(map(len, rows.bands()))
    pairs = np.reshape(list(combinations(known, 2)), (-1, 2))
    mixed = np.abs(MIXTURES @ pairs.T).ravel()
    anywhere = replace(within, low=RESOLVED / within.span, high=3 * within.high, taken=tuple(known))
    mixed = mixed[anywhere.allows(mixed)][: size // ROWS_PER_MIXTURE]
    others = np.exp(1j * TAU * np.outer(rows.times, known[known != frequencies[own]]))
    drifts = others * (rows.times / rows.span)[:, None]
    waves = np.hstack([others, drifts, np.exp(1j * TAU * np.outer(rows.times, mixed))])
    return np.ascontiguousarray(waves[:, : size // ROWS_PER_WAVE]).view(float)
