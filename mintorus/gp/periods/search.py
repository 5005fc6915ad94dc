"""The search as a whole: screen, rank, and turn the evidence into probabilities."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mintorus.errors import InputError
from mintorus.gp.periods.baseline import Baseline, has_many_gross
from mintorus.gp.periods.periodogram import Periodogram, harmonic_sum
from mintorus.gp.periods.ranking import Ranking, rank, rank_roughly, refine
from mintorus.gp.periods.rows import Range, Rows, design_effect
from mintorus.gp.periods.shapes import EXACT, REPEAT_CHANCES, repeat_chance
from mintorus.gp.periods.significance import false_alarm
from mintorus.gp.periods.trials import WEAK, Trials, distinct
from mintorus.runtime import progress
from mintorus.runtime.arrays import Floats

# The fewer the rows, the lower the true peak may stand, and the cheaper each is to try.
PEAKS_TIMES_ROWS, FEWEST_PEAKS, MOST_PEAKS = 5000, 12, 200
MANY_ROWS = 10**6  # with so many the screen is sharp, and each peak takes 50 MB to try
MOST_CANDIDATES = 10  # besides the half and the double
# Where noise could pass for the best peak, the right one is often not among those tried. This is
# how often, in the simulations of tests/benchmarks/period_calibration.py.
UNTRIED = 0.4


@dataclass(frozen=True)
class Candidates:
    """The candidates for one period, likeliest first."""

    frequencies: Floats
    errors: Floats
    probabilities: Floats
    false_alarm: float
    outline: tuple[Floats, Floats]
    """Of the periodogram."""
    best: Trials

    @property
    def may_be_half(self) -> bool:
        """Whether the best curve may have a mirror, and does not nearly repeat already."""
        mirrored = repeat_chance(self.best.series) > 2 * REPEAT_CHANCES[0]
        return mirrored and not self.best.nearly_repeats


def search(rows: Rows, within: Range) -> Candidates:
    """The likeliest frequencies. Many gross outliers are tried again as a tall pulse."""
    bands = _without_a_period(rows.bands(), within)
    ranking, periodogram = _ranked(bands, within)
    if any(has_many_gross(band.weights[0]) for band in ranking.best.folds):
        second, its_periodogram = _ranked([each.trusting() for each in bands], within)
        if second.best.evidence[0] > ranking.best.evidence[0]:
            ranking, periodogram = second, its_periodogram
    if any(each.red for each in bands) and any(each.red for each in ranking.best.baselines):
        ranking, periodogram = _also_without_red_noise(bands, within, ranking, periodogram)
    frequencies, errors, evidence = _listed(ranking, within)
    scores = [band.scores[0] for band in ranking.best.folds]
    inflation = design_effect([each.rows for each in bands], scores)
    odds = np.exp(evidence - evidence[0])
    groupings = [bands, _without_a_period([rows], within)] if len(bands) > 1 else [bands]
    alarm = false_alarm(groupings, frequencies[0], within)
    freedom = max(sum(each.freedom for each in ranking.best.baselines) - 3, 3)  # Student's
    shown = within.octaves(frequencies, frequencies[0]) | (np.arange(len(odds)) < MOST_CANDIDATES)
    widening = math.sqrt(inflation * freedom / (freedom - 2))
    return Candidates(
        frequencies[shown],
        np.hypot(errors[shown], ranking.best.jump_error()) * widening,
        (odds / odds.sum() * (1 - UNTRIED * alarm))[shown],
        alarm,
        periodogram.outline(),
        ranking.best,
    )


def rough_search(rows: Rows, within: Range) -> Trials:
    """The likeliest frequency under a prior of few harmonics."""
    bands = _without_a_period(rows.bands(), within)
    return rank_roughly(bands, within, _screen(bands, within)[1])


def periodic_part(trials: Trials) -> Floats:
    """The first trial's curve at each of the samples."""
    return _gathered(trials, [band.curves[0] for band in trials.folds])


def remainder(trials: Trials) -> Floats:
    """What the first trial's curve, side terms and trend leave of each sample."""
    parts = [
        baseline.rows.values - band.curves[0] - band.effects[0] @ baseline.side
        for baseline, band in zip(trials.baselines, trials.folds, strict=True)
    ]
    return _gathered(trials, parts)


def _gathered(trials: Trials, parts: Sequence[Floats]) -> Floats:
    """The bands' `parts`, in the order of the samples."""
    index = np.concatenate([each.rows.index for each in trials.baselines])
    return np.bincount(index, np.concatenate(parts)).astype(float, copy=False)


def _without_a_period(bands: Sequence[Rows], within: Range) -> list[Baseline]:
    return [Baseline.of(each, 0.0, 1 / within.low) for each in bands]


def _ranked(bands: Sequence[Baseline], within: Range) -> tuple[Ranking, Periodogram]:
    periodogram, peaks = _screen(bands, within)
    progress.report("ranking periods")
    return refine(rank(bands, within, peaks)), periodogram


def _also_without_red_noise(
    bands: Sequence[Baseline], within: Range, first: Ranking, periodogram: Periodogram
) -> tuple[Ranking, Periodogram]:
    """Red noise that is fitted before any period can swallow a smooth one of a few cycles.

    That period then leads the plain periodogram, and once it is tried the red noise goes.
    """
    sharp = first.best.errors[0] * within.span < WEAK
    if sharp and periodic_part(first.best).var() > remainder(first.best).var():
        return first, periodogram  # too little is left to hold a stronger period
    white = [each.white() for each in bands]
    plain, peaks = _screen(white, within)
    if sharp and abs(peaks[0] - first.best.frequencies[0]) * within.span < 0.5:
        return first, periodogram
    second = refine(rank(white, within, peaks))
    if second.best.evidence[0] <= first.best.evidence[0]:
        return first._replace(beaten=np.hstack([first.beaten, second.best.table])), periodogram
    return second._replace(beaten=np.hstack([second.beaten, first.best.table])), plain


def _screen(bands: Sequence[Baseline], within: Range) -> tuple[Periodogram, Floats]:
    progress.report("scanning periods")
    innovations = [(each.rows.times, each.innovations()) for each in bands]
    periodogram = harmonic_sum(innovations, within)
    rows = max(len(each.rows) for each in bands)
    count = min(max(PEAKS_TIMES_ROWS // rows, FEWEST_PEAKS), MOST_PEAKS, 3 + MANY_ROWS // rows)
    peaks = np.clip(periodogram.peaks(count * (1 + len(within.taken))), within.low, within.high)
    if within.has_aliases:
        peaks = within.lowest_aliases(peaks)
    peaks = peaks[within.allows(peaks) & distinct(peaks, within)][:count]
    if not len(peaks):
        raise InputError(
            "The range holds no further period that this record can tell from those found. Widen "
            "`between`, or lower `count`."
        )
    return periodogram, peaks


def _listed(ranking: Ranking, within: Range) -> Floats:
    """The frequency, error and evidence of each peak that was tried, likeliest first."""
    table = np.hstack([ranking.best.table, ranking.beaten])
    table = table[:, distinct(table[0], within)]
    table[2] = _with_exact_repeats(table[0], table[2], ranking)
    if within.has_aliases:  # which only the prior tells apart
        aliases = [within.aliases(each) for each in table[0, :MOST_CANDIDATES]]
        counts = np.ones(table.shape[1], int)
        counts[: len(aliases)] = list(map(len, aliases))
        frequencies = np.concatenate([*aliases, table[0, len(aliases) :]])
        table = table.repeat(counts, axis=1)
        table[0], table[2] = frequencies, table[2] + np.log(table[0] / frequencies)
    return table[:, np.argsort(-table[2], kind="stable")]


def _with_exact_repeats(frequencies: Floats, evidence: Floats, ranking: Ranking) -> Floats:
    """The `evidence`, given that the leading curves fit as well at twice their periods.

    A mirror makes one repeat likely, but not a second in a curve that nearly repeats already.
    """
    within, chance, evidence = ranking.best.within, ranking.repeats, evidence.copy()
    half, double = np.nonzero(np.abs(frequencies[:2, None] - 2 * frequencies) * within.span < 0.5)
    prior = within.log_prior(frequencies)
    odds = EXACT * chance / (1 - chance) / 2  # the double's peak is half as wide
    exact = evidence[half] + prior[double] - prior[half] + math.log(odds)
    evidence[double] = np.logaddexp(evidence[double], exact)
    if ranking.best.nearly_repeats:
        evidence[double[half == 0]] += math.log(REPEAT_CHANCES[0] / chance)
    return evidence
