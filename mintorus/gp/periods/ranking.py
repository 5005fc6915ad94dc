"""Successive halving: rounds of ever richer priors, on ever fewer trial frequencies."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mintorus.gp.periods.background import Background
from mintorus.gp.periods.rows import Range, median
from mintorus.gp.periods.shapes import BROAD, ENVELOPES, shapes
from mintorus.gp.periods.trials import Trials
from mintorus.runtime.arrays import Floats

FIRST_HARMONICS = 4
THINNING, FINALISTS, FEWEST_KEPT = 5, 8, 3
FINALIST_ROWS = 400
USUAL_STEPS, MOST_STEPS = 3, 8  # more than usual only while the fit is still closing on exact data
SHORT_MEMORY = 0.05  # of a period
SETTLED = 0.5  # a change in a log Bayes factor


class Ranking(NamedTuple):
    """The `best` trials, and those that were `beaten`, the last to be dropped first."""

    best: Trials
    beaten: Sequence[Trials]


def rank_roughly(backgrounds: Sequence[Background], within: Range, peaks: Floats) -> Trials:
    """Choose among the `peaks` by two harmonics alone, and then fit the whole of that curve."""
    plain, full = shapes((BROAD,), 2), shapes(ENVELOPES, most_harmonics(backgrounds))
    kept, _ = Trials.first(backgrounds, within, peaks).step(plain).split(FINALISTS)
    best, _ = kept.step(plain).split(1)
    return best.on_the_leaders_background().step(full).step(full)


def rank(backgrounds: Sequence[Background], within: Range, peaks: Floats) -> Ranking:
    """Two rounds under one broad prior. The third has each envelope, and the leader's harmonics."""
    trials = Trials.first(backgrounds, within, peaks).step(shapes((BROAD,), FIRST_HARMONICS))
    kept, dropped = trials.split(max(len(trials) // THINNING, FINALISTS), FEWEST_KEPT)
    trials = kept.step(shapes((BROAD,), BROAD.harmonics))
    beaten = _carried([dropped], kept, trials)

    for multiples in (2, 3, 1 / 3), ():
        kept, dropped = trials.split(FINALISTS, FEWEST_KEPT)
        kept = kept.on_the_leaders_background().with_multiples(1, multiples)
        trials = kept.step(shapes(ENVELOPES, most_harmonics(backgrounds)))
        beaten = _carried([dropped, *beaten], kept, trials)
        # Smooth red noise may only be what a poor first curve left, so it is fitted once more.
        memories = [each.red.memory for each in kept.backgrounds if each.red]
        smooth = max(memories, default=0) * kept.frequencies[0] > SHORT_MEMORY
        if not (smooth and any(each.red for each in backgrounds)):
            break
    kept, dropped = trials.split(_finalists(trials))
    return Ranking(kept, [dropped, *beaten])


def refine(ranking: Ranking) -> Ranking:
    """Add the leaders' halves and doubles, and near repeats. Step until the odds settle."""
    kept, beaten = ranking.best, ranking.beaten
    most = most_harmonics(kept.backgrounds)
    priors = shapes(kept.supported(ENVELOPES), most, repeats=True)
    tried = np.outer(kept.frequencies[:2], [1, 1 / 2, 2]).ravel()
    trials = (kept := kept.with_multiples(2, (1 / 2, 2))).step(priors)
    beaten = _carried(beaten, kept, trials)
    for count in range(2, MOST_STEPS + 1):
        kept, dropped = trials.split(_finalists(trials), margin=0.6 / (count - 1))
        priors = kept.supported(priors)
        if np.abs(kept.frequencies[0] - tried).min() * kept.within.span > 1:  # a new leader
            tried = np.append(tried, kept.frequencies[0])
            kept = kept.with_multiples(1, (1 / 2, 2))
        trials = kept.step(priors, careful=True)
        beaten = _carried([dropped, *beaten], kept, trials)
        before, after = (sum(band.information[0] for band in each.folds) for each in (kept, trials))
        sharpening = after > 2 * before + kept.within.span**2
        if not sharpening and (count >= USUAL_STEPS or _settled(kept.evidence, trials.evidence)):
            break
    kept, dropped = trials.split(len(trials))
    return Ranking(kept.centred(shapes(ENVELOPES, most)), [dropped, *beaten])


def most_harmonics(backgrounds: Sequence[Background]) -> int:
    """Harmonics past a third of the rows only add to the noise."""
    rows = max(len(each.rows) for each in backgrounds)
    return min(max(FIRST_HARMONICS, rows // 3), max(each.harmonics for each in ENVELOPES))


def _finalists(trials: Trials) -> int:
    """With many rows the odds are sharp, and each trial is costly."""
    rows = max(len(each.rows) for each in trials.backgrounds)
    return min(FEWEST_KEPT + FINALIST_ROWS // rows, FINALISTS)


def _settled(before: Floats, after: Floats) -> bool:
    """Whether no Bayes factor against the best has changed by enough to matter."""
    best = after.argmax()
    behind = after[best] - after
    closing = np.abs(before[best] - before - behind)
    return bool((closing < SETTLED * (1 + behind / 2)).all())


def _carried(dropped: Sequence[Trials], before: Trials, after: Trials) -> list[Trials]:
    """The `dropped` trials, had they gained from a round as much as a typical survivor did.

    They never gain on the leader.
    """
    gain = min(
        -median(before.evidence - after.evidence), after.evidence.max() - before.evidence.max()
    )
    return [replace(each, evidence=each.evidence + gain, folds=()) for each in dropped if len(each)]
