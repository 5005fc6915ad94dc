"""A modulated cycle has sidebands, whose aliases may pass for a longer period's harmonics."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mintorus.gp.periods.periodogram import PLAIN, strongest_beat
from mintorus.gp.periods.richer import DEPTH_CHANCES, WALKING, swinging_evidence
from mintorus.gp.periods.shapes import BROAD, Shape, repeat_chance, shapes
from mintorus.gp.periods.trials import NEGLIGIBLE, Trials

MIRRORED = 0.1  # the chance of a repeat, if that of a mirror is a fifth


def with_modulated_rival(kept: Trials, priors: Sequence[Shape]) -> Trials:
    """If a higher harmonic of the leader is its strongest, that may be the cycle, modulated.

    Sidebands seldom fall into step, so a leader with a mirror, as two eclipses have, is left alone.
    """
    order, within = int(kept.powers.argmax()) + 1, kept.within
    cycle = within.lowest_aliases(order * kept.frequencies[:1])
    others = np.delete(kept.powers, np.s_[order - 1 :: order])
    if not (others > PLAIN).any() or repeat_chance(kept.series) > MIRRORED:
        return kept
    if not within.allows(cycle)[0] or (odds := _log_odds(kept, order)) < -NEGLIGIBLE:
        return kept
    trials = kept.with_multiples(1, [order]).step(priors).step(priors, careful=True)
    own = np.abs(trials.frequencies - cycle) * within.span < 0.5
    modulated = np.where(own, trials.evidence[0] + odds, -np.inf)
    return replace(trials, evidence=np.logaddexp(trials.evidence, modulated))


def _log_odds(kept: Trials, order: int) -> float:
    """Of that cycle with the beat that suits it best, against the leader with or without it.

    The harmonics of both reach about as high.
    """
    harmonics = BROAD.harmonics, WALKING
    leader = kept.take(np.zeros(1, int))
    cycle = leader.at(order * leader.frequencies).step(shapes((BROAD,), harmonics[1]))
    bands = zip(cycle.baselines, cycle.folds, strict=True)
    left = [(each.rows.times, band.scores[0] / np.sqrt(band.weights[0])) for each, band in bands]
    beat, count = strongest_beat(left, cycle.frequencies[0], kept.within.span)
    logs = np.zeros((2, len(DEPTH_CHANCES)))
    for row, multiple, most in zip(logs, (1, order), harmonics, strict=True):
        for each, band in zip(leader.baselines, leader.folds, strict=True):
            row += swinging_evidence(each, multiple * leader.frequencies, band.strength, most, beat)
    logs = logs / kept.copies + np.log(DEPTH_CHANCES)
    logs[:, 1:] -= np.log(count)
    return float(np.logaddexp.reduce(logs[1, 1:]) - np.logaddexp.reduce(logs[0]))
