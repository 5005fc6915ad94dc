"""A set of trial frequencies, and what can be done with it: step, thin, extend."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import TypeVar

import numpy as np

from mintorus.gp.periods.baseline import Baseline
from mintorus.gp.periods.folding import LEAST_LEFT, WIDEST_ERROR, Folds, fold, posteriors
from mintorus.gp.periods.richer import richer_evidence
from mintorus.gp.periods.rows import Range, design_effect
from mintorus.gp.periods.shapes import Shape
from mintorus.runtime.arrays import TAU, Floats, Ints

# A trial stays in the running while its log evidence is this close to the best. The margin grows
# with the root of the rows, as does what a richer prior may change.
REACH, REACH_PER_ROOT = 10.0, 0.7
NEGLIGIBLE = 6.0  # a shape whose log evidence is this far behind is left out of later steps
# In units of 1 / span, which is the width of a peak:
LONGEST_MOVE, SAME_PEAK, SAME_START, WEAK = 0.2, 0.25, 0.1, 0.015
JUMP_ERROR = 1.1  # in cycles times rows; gives simulated square waves and ramps 95% coverage
ACROSS_A_PEAK = np.linspace(-6, 6, 9)  # standard errors

Prior = TypeVar("Prior")


@dataclass(frozen=True)
class Trials:
    """Trial frequencies, with the `folds` of each band on its baseline."""

    baselines: Sequence[Baseline]
    within: Range
    frequencies: Floats
    folds: Sequence[Folds]
    evidence: Floats
    """The log marginal likelihood, integrated over the peak with the prior on the frequency."""
    errors: Floats
    """The standard error of each frequency."""
    promised: Floats
    """The part of the evidence that the last step only predicted. It may be off by as much."""
    bonus: Floats
    """The part that richer priors add, which is found once and kept."""
    copies: float
    """How many times over the bands show the same curve. It divides their log likelihood."""

    @classmethod
    def first(cls, baselines: Sequence[Baseline], within: Range, peaks: Floats) -> Trials:
        """Trials that have yet to take a step."""
        zeros = np.zeros(len(peaks))
        folds = [Folds.first(each, len(peaks)) for each in baselines]
        scores = [each.residuals * np.sqrt(each.weights / each.variances) for each in baselines]
        copies = min(design_effect([each.rows for each in baselines], scores), len(baselines))
        return cls(baselines, within, peaks, folds, zeros, zeros, zeros, zeros, copies)

    def __len__(self) -> int:
        return len(self.frequencies)

    @property
    def table(self) -> Floats:
        """The frequencies, the errors and the evidence, one to a row."""
        return np.array([self.frequencies, self.errors, self.evidence])

    @property
    def series(self) -> Floats:
        """The first trial's coefficients, in standard errors, in the band that shows them best."""
        return max((band.series[0] for band in self.folds), key=lambda each: each @ each)

    @property
    def powers(self) -> Floats:
        """Those of the harmonics of that `series`. Noise has a power of about 1."""
        return np.square(self.series).reshape(-1, 2).sum(axis=1) / 2

    @property
    def nearly_repeats(self) -> bool:
        """Whether those of even order outweigh the others."""
        return bool(self.powers[::2].sum() < self.powers[1::2].sum())

    def take(self, index: Ints) -> Trials:
        folds = [band.take(index) for band in self.folds]
        rest = self.evidence[index], self.errors[index], self.promised[index], self.bonus[index]
        return Trials(
            self.baselines, self.within, self.frequencies[index], folds, *rest, self.copies
        )

    def at(self, frequencies: Floats) -> Trials:
        """The same state, from which to take a step at other frequencies."""
        return replace(self, frequencies=frequencies)

    def step(self, priors: Sequence[Shape], careful: bool = False) -> Trials:
        """Fold every band, and take one Gauss-Newton step in each frequency."""
        within = self.within
        folds = [
            fold(baseline, self.frequencies, last, priors, careful)
            for baseline, last in zip(self.baselines, self.folds, strict=True)
        ]
        evidence, slope, *second = np.sum([band[:5] for band in folds], axis=0)
        information, curvature, scatter = np.add(second, (within.span / WIDEST_ERROR) ** 2)
        longest = LONGEST_MOVE / within.span
        moved = self.frequencies + np.clip(slope / information, -longest, longest)
        moved = np.clip(moved, within.low, within.high)
        move = moved - self.frequencies
        promised = np.zeros(len(self))
        for baseline, band in zip(self.baselines, folds, strict=True):
            # The misfit is a parabola in the move, and the evidence goes with its logarithm.
            left = 1 - move * (2 * band.slope - move * band.information) / baseline.freedom
            promised -= baseline.freedom / 2 * np.log(np.maximum(left, LEAST_LEFT))
        promised /= self.copies
        evidence = evidence / self.copies + promised + self.bonus + within.log_prior(moved)
        evidence += np.log(TAU / information) / 2  # Laplace's method
        errors = np.sqrt(np.maximum(curvature, scatter)) / curvature  # Huber's sandwich
        return replace(
            self,
            frequencies=moved,
            folds=folds,
            evidence=evidence,
            errors=errors,
            promised=promised,
        )

    def with_richer_priors(self) -> Trials:
        """Add each trial's gain from them, less the first one's. Octaves would gain alike."""
        if self.within.octaves(self.frequencies[1:], self.frequencies[0]).all():
            return self
        bands = zip(self.baselines, self.folds, strict=True)
        gains = np.sum(
            [richer_evidence(each, self.frequencies, band.strength) for each, band in bands], 0
        )
        bonus = (gains - gains[0]) / self.copies
        return replace(self, evidence=self.evidence + bonus, bonus=bonus)

    def split(self, most: int, margin: float = 1.0) -> tuple[Trials, Floats]:
        """The best on each peak, likeliest first: those within reach, and the others' `table`."""
        order = np.argsort(-self.evidence, kind="stable")
        order = order[distinct(self.frequencies[order], self.within)]
        reach = REACH + REACH_PER_ROOT * sum(len(each.rows) for each in self.baselines) ** 0.5
        kept = (self.evidence + self.promised)[order] > self.evidence[order[0]] - margin * reach
        kept[0] = True
        kept &= kept.cumsum() <= most
        return self.take(order[kept]), self.table[:, order[~kept]]

    def supported(self, priors: Sequence[Prior]) -> tuple[Prior, ...]:
        """Those of the last step's `priors` that a trial with some chance has a use for."""
        behind = np.maximum(self.evidence.max() - self.evidence - NEGLIGIBLE, 0)[:, None]
        support = np.max([(band.support - behind).max(axis=0) for band in self.folds], axis=0)
        return tuple(compress(priors, support > -NEGLIGIBLE))

    def with_multiples(self, leaders: int, multiples: Sequence[float]) -> Trials:
        """Add these multiples of the first frequencies, which start from their parents' state."""
        leaders = min(leaders, len(self))
        parents = np.repeat(
            np.arange(len(self)), 1 + len(multiples) * (np.arange(len(self)) < leaders)
        )
        factors = np.concatenate([np.tile([1, *multiples], leaders), np.ones(len(self) - leaders)])
        multiplied = self.within.lowest_aliases(self.frequencies[parents] * factors)
        frequencies = np.where(factors == 1, self.frequencies[parents], multiplied)
        kept = np.flatnonzero(self.within.allows(frequencies) | (factors == 1))
        kept = kept[distinct(frequencies[kept], self.within, SAME_START)]
        return self.take(parents[kept]).at(frequencies[kept])

    def centred(self, priors: Sequence[Shape]) -> Trials:
        """Give the first trial its posterior mean and deviation, if its peak is weak.

        Such a peak is no parabola: harmonics that fit the noise put narrow spikes on it.
        """
        within, error = self.within, self.errors[0]
        if error * within.span < WEAK:
            return self
        grid = self.frequencies[0] + error * ACROSS_A_PEAK
        grid = grid[(grid >= within.low) & (grid <= within.high)]
        logs = np.zeros(len(grid))
        for each, band in zip(self.baselines, self.folds, strict=True):
            parts = posteriors(each, grid, band.take(np.zeros(len(grid), int)), priors)
            logs += np.concatenate([part.evidence for part in parts])
        chances = np.exp(logs - np.logaddexp.reduce(logs))
        frequencies, errors = self.frequencies.copy(), self.errors.copy()
        frequencies[0] = mean = chances @ grid
        errors[0] = max(error, np.sqrt(chances @ (grid - mean) ** 2))
        return replace(self, frequencies=frequencies, errors=errors)

    def jump_error(self) -> float:
        """The error that a jump in the first trial's curve adds to its frequency.

        A jump lies anywhere between the rows on either side of it, however small the noise. So it
        places the phase only to about 1 / rows, and the slope that harmonics give it is not real.
        """
        errors = []
        for each, band in zip(self.baselines, self.folds, strict=True):
            times, values = each.rows.times, each.rows.values - band.effects[0] @ each.side
            order = np.argsort(phases := times * self.frequencies[0] % 1)
            near = order.take(np.arange(len(order))[:, None] + np.arange(-2, 3), mode="wrap")
            values = np.sort(values[near])[:, 2]  # a running median keeps jumps, and no outliers
            steps = np.abs(np.diff(values, append=values[0])) / (np.ptp(values) or 1)
            steps -= np.pi * np.diff(phases[order], append=phases[order[0]] + 1)  # a sinusoid's
            errors.append(JUMP_ERROR * max(steps.max(), 0) ** 2 / len(times) / (times.std() or 1))
        return min(errors)

    def on_the_leaders_baseline(self) -> Trials:
        """Fit the trend and the noise again, to what the first trial leaves."""
        baselines, folds = [], []
        for old, band in zip(self.baselines, self.folds, strict=True):
            baselines.append(new := Baseline.of(old.rows, band.curves[0], 1 / self.within.low))
            if old.red or new.red:  # which stood in for some of the curve, and hid the outliers
                fresh = Folds.first(new, len(self))
                folds.append(fresh._replace(strength=band.curves.var(axis=1)))
            else:
                folds.append(band._replace(strength=band.strength * new.scatter / old.scatter))
        return replace(self, baselines=baselines, folds=folds)


def distinct(frequencies: Floats, within: Range, apart: float = SAME_PEAK) -> np.ndarray:
    """Which of the `frequencies` are on a peak that no earlier one is on."""
    order = frequencies.argsort()
    ranked, firsts = frequencies[order], np.zeros(len(order), bool)
    starts = np.flatnonzero(ranked - np.append(-np.inf, ranked[:-1]) >= apart / within.span)
    firsts[np.minimum.reduceat(order, starts)] = True
    return firsts
