"""Successive halving: rounds of ever richer priors, on ever fewer trial frequencies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mintorus.gp.periods.baseline import Baseline
from mintorus.gp.periods.rows import Range, median
from mintorus.gp.periods.shapes import (
    BROAD,
    ENVELOPES,
    REPEAT_CHANCES,
    Shape,
    repeat_chance,
    shapes,
)
from mintorus.gp.periods.sidebands import with_modulated_rival
from mintorus.gp.periods.trials import NEGLIGIBLE, SAME_PEAK, Trials
from mintorus.runtime.arrays import Floats

FIRST_HARMONICS = 4
THINNING, FINALISTS, FEWEST_FINALISTS = 5, 8, 3
FINALIST_ROWS = 400
USUAL_STEPS, MOST_STEPS = 3, 8  # more than usual only while the fit is still closing on exact data
SHORT_MEMORY = 0.05  # of a period
SETTLED = 0.5  # a change in a log Bayes factor


class Ranking(NamedTuple):
    """The `best` trials, and the `table` of those that were `beaten`, the last to go first."""

    best: Trials
    beaten: Floats
    repeats: float = 0.0
    """The prior chance that the best curve is half of the true one."""


def rank_roughly(baselines: Sequence[Baseline], within: Range, peaks: Floats) -> Trials:
    """Choose among the `peaks` by two harmonics alone, and then fit the whole of that curve."""
    plain, full = shapes((BROAD,), 2), shapes(ENVELOPES, most_harmonics(baselines))
    kept, _ = Trials.first(baselines, within, peaks).step(plain).split(FINALISTS)
    best, _ = kept.step(plain).split(1)
    return best.on_the_leaders_baseline().step(full).step(full)


def rank(baselines: Sequence[Baseline], within: Range, peaks: Floats) -> Ranking:
    """Two rounds with one broad prior. The third has each envelope, and the leader's harmonics."""
    trials = Trials.first(baselines, within, peaks).step(shapes((BROAD,), FIRST_HARMONICS))
    trials, beaten = trials.split(max(len(trials) // THINNING, FINALISTS))
    if len(kept := trials) > 1:
        trials = kept.step(shapes((BROAD,), BROAD.harmonics))
        beaten = _carried([beaten], kept, trials)

    for again in False, True:
        kept, dropped = trials.split(FINALISTS)
        multiples = [k for k in (2, 3) if kept.powers[k - 1] > kept.powers[0] and not again]
        kept = kept.on_the_leaders_baseline().with_multiples(1, multiples)
        trials = kept.step(shapes(ENVELOPES, most_harmonics(baselines)))
        beaten = _carried([dropped, beaten], kept, trials)
        # Smooth red noise may only be what a poor first curve left, so it is fitted once more.
        memories = [each.red.memory for each in kept.baselines if each.red]
        smooth = max(memories, default=0) * kept.frequencies[0] > SHORT_MEMORY
        if not (smooth and any(each.red for each in baselines)):
            break
    kept, dropped = trials.split(_finalists(trials))
    trials = kept.with_richer_priors()
    beaten = _carried([dropped, beaten], kept, trials)
    kept, dropped = trials.split(len(trials))
    return Ranking(kept, np.hstack([dropped, beaten]))


def refine(ranking: Ranking) -> Ranking:
    """Add the leaders' halves and doubles, and near repeats. Step until the odds settle."""
    kept, beaten, _ = ranking
    envelopes, most = kept.supported(ENVELOPES), most_harmonics(kept.baselines)
    repeats = _repeat_chance(kept)
    priors: Sequence[Shape] = shapes(envelopes, most, repeats)
    leaders = 1 + (kept.evidence[1:2] > kept.evidence[0] - NEGLIGIBLE).sum()
    tried = np.outer(kept.frequencies[:leaders], [1, 1 / 2, 2]).ravel()
    # A half that has lost already has nothing to gain from the repeats.
    lost = leaders == 1 and (np.abs(beaten[0] - tried[2]) * kept.within.span < SAME_PEAK).any()
    kept = kept.with_multiples(leaders, (1 / 2,) if lost else (1 / 2, 2))
    for count in range(1, MOST_STEPS + 1):
        trials = kept.step(priors, careful=True)
        before, after = (sum(band.information[0] for band in each.folds) for each in (kept, trials))
        sharpening = after > 2 * before + kept.within.span**2
        settled = not sharpening and (count >= USUAL_STEPS or _settled(kept, trials))
        beaten = _carried([beaten], kept, trials)
        kept, dropped = trials.split(_finalists(trials), margin=0.6 / count)
        beaten, priors = np.hstack([dropped, beaten]), kept.supported(priors)
        if np.abs(kept.frequencies[0] - tried).min() * kept.within.span > 1:  # a new leader
            tried = np.append(tried, kept.frequencies[0])
            if count < MOST_STEPS:
                kept, settled = kept.with_multiples(1, (1 / 2, 2)), False
        if settled:
            break
    kept, dropped = with_modulated_rival(kept, shapes(envelopes, most, repeats)).split(FINALISTS)
    beaten = np.hstack([dropped, beaten])
    return Ranking(kept.centred(shapes(envelopes, most)), beaten, repeats)


def most_harmonics(baselines: Sequence[Baseline]) -> int:
    """Harmonics past a third of the rows only add to the noise."""
    rows = max(len(each.rows) for each in baselines)
    return min(max(FIRST_HARMONICS, rows // 3), max(each.harmonics for each in ENVELOPES))


def _repeat_chance(trials: Trials) -> float:
    """That for the leader's shape, or less, so that priors alone never put its double first."""
    within, chance = trials.within, repeat_chance(trials.series)
    pair = trials.frequencies[0] * np.array([0.5, 1]) * (1 + trials.nearly_repeats)
    double, single = within.log_prior(pair.clip(within.low, within.high))
    most = REPEAT_CHANCES[1] / (1 - REPEAT_CHANCES[1]) * 2 * np.exp(single - double)
    return min(chance, most / (1 + most))


def _finalists(trials: Trials) -> int:
    """With many rows the odds are sharp, and each trial is costly."""
    rows = max(len(each.rows) for each in trials.baselines)
    return min(FEWEST_FINALISTS + FINALIST_ROWS // rows, FINALISTS)


def _settled(before: Trials, after: Trials) -> bool:
    """Whether the leader stays, and no Bayes factor against it has moved by enough to matter."""
    behind = after.evidence[0] - after.evidence
    closing = np.abs(before.evidence[0] - before.evidence - behind)
    closing[before.evidence == before.evidence[0]] = 0  # its multiples had only its own evidence
    return bool((closing + after.promised < SETTLED * (1 + behind / 2)).all())


def _carried(dropped: Sequence[Floats], before: Trials, after: Trials) -> Floats:
    """The `dropped` trials, had they gained from a round as much as a typical survivor did.

    They never gain on the leader.
    """
    typical = -median(before.evidence - after.evidence)
    table = np.concatenate(dropped, axis=1)
    table[2] += min(typical, after.evidence.max() - before.evidence.max())
    return table
