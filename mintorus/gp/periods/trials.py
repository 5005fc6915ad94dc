"""A set of trial frequencies, and what can be done with it: step, thin, extend."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import TypeVar

import numpy as np

from mintorus.gp.periods.background import Background
from mintorus.gp.periods.folding import LEAST_LEFT, WIDEST_ERROR, Folds, fold
from mintorus.gp.periods.noise import outlier_cost
from mintorus.gp.periods.rows import Range
from mintorus.gp.periods.shapes import Shape
from mintorus.runtime.arrays import TAU, Floats, Ints

FIRST_STRENGTH = 8.0  # a curve's variance over the noise's, before either is fitted
# A trial stays in the running while its log evidence is this close to the best. The margin grows
# with the root of the rows, as does what a richer prior may change.
REACH, REACH_PER_ROOT = 10.0, 0.7
NEGLIGIBLE = 6.0  # a shape whose log evidence is this far behind is left out of later steps
# In units of 1 / span, which is the width of a peak:
LONGEST_MOVE, SAME_PEAK, SAME_START, WEAK = 0.2, 0.25, 0.1, 0.015
ACROSS_A_PEAK = np.linspace(-6, 6, 9)  # standard errors

Prior = TypeVar("Prior")


@dataclass(frozen=True)
class Trials:
    """Trial frequencies, with the `folds` of each band on its background."""

    backgrounds: Sequence[Background]
    within: Range
    frequencies: Floats
    folds: Sequence[Folds]
    evidence: Floats
    """The log marginal likelihood, integrated over the peak with a prior uniform in log period."""
    errors: Floats
    """The standard error of each frequency."""
    promised: Floats
    """The part of the evidence that the last step only predicted. It may be off by as much."""

    @classmethod
    def first(cls, backgrounds: Sequence[Background], within: Range, peaks: Floats) -> Trials:
        """Trials that have yet to take a step."""
        zeros = np.zeros(len(peaks))
        folds = [
            Folds(*[zeros] * len(Folds._fields))._replace(
                weights=np.broadcast_to(each.weights, (len(peaks), len(each.rows))),
                cost=zeros + outlier_cost(each.weights),
                strength=zeros + FIRST_STRENGTH * each.scatter,
            )
            for each in backgrounds
        ]
        return cls(backgrounds, within, peaks, folds, zeros, zeros, zeros)

    def __len__(self) -> int:
        return len(self.frequencies)

    def take(self, index: Ints) -> Trials:
        folds = [Folds(*(each[index] for each in band)) for band in self.folds]
        rest = self.evidence[index], self.errors[index], self.promised[index]
        return Trials(self.backgrounds, self.within, self.frequencies[index], folds, *rest)

    def at(self, frequencies: Floats) -> Trials:
        """The same state, from which to take a step at other frequencies."""
        return replace(self, frequencies=frequencies)

    def step(self, priors: Sequence[Shape], careful: bool = False) -> Trials:
        """Fold every band, and take one Gauss-Newton step in each frequency."""
        within = self.within
        folds = [
            fold(background, self.frequencies, last, priors, careful)
            for background, last in zip(self.backgrounds, self.folds, strict=True)
        ]
        evidence, slope, *second = np.sum([band[:5] for band in folds], axis=0)
        information, curvature, scatter = np.add(second, (within.span / WIDEST_ERROR) ** 2)
        longest = LONGEST_MOVE / within.span
        moved = self.frequencies + np.clip(slope / information, -longest, longest)
        moved = np.clip(moved, within.low, within.high)
        move = moved - self.frequencies
        promised = np.zeros(len(self))
        for background, band in zip(self.backgrounds, folds, strict=True):
            # The misfit is a parabola in the move, and the evidence goes with its logarithm.
            left = 1 - move * (2 * band.slope - move * band.information) / background.freedom
            promised -= background.freedom / 2 * np.log(np.maximum(left, LEAST_LEFT))
        evidence += promised + np.log(TAU / information) / 2 - np.log(moved)  # Laplace's method
        errors = np.sqrt(np.maximum(curvature, scatter)) / curvature  # Huber's sandwich
        return Trials(self.backgrounds, within, moved, folds, evidence, errors, promised)

    def split(self, most: int, fewest: int = 1, margin: float = 1.0) -> tuple[Trials, Trials]:
        """The best trial on each peak, likeliest first: those within reach, and the others."""
        order = np.argsort(-self.evidence, kind="stable")
        order = order[distinct(self.frequencies[order], self.within)]
        reach = REACH + REACH_PER_ROOT * sum(len(each.rows) for each in self.backgrounds) ** 0.5
        kept = (self.evidence + self.promised)[order] > self.evidence[order[0]] - margin * reach
        kept[:fewest] = True
        kept &= kept.cumsum() <= most
        return self.take(order[kept]), self.take(order[~kept])

    def supported(self, priors: Sequence[Prior]) -> tuple[Prior, ...]:
        """Those of the last step's `priors` that some trial has a use for."""
        support = np.max([band.support.max(axis=0) for band in self.folds], axis=0)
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
        copies = self.take(np.zeros(len(grid), int)).at(grid)
        logs = np.sum([band.evidence for band in copies.step(priors).folds], axis=0)
        chances = np.exp(logs - np.logaddexp.reduce(logs))
        frequencies, errors = self.frequencies.copy(), self.errors.copy()
        frequencies[0] = mean = chances @ grid
        errors[0] = max(error, np.sqrt(chances @ (grid - mean) ** 2))
        return replace(self, frequencies=frequencies, errors=errors)

    def on_the_leaders_background(self) -> Trials:
        """Fit the trend and the noise again, to what the first trial leaves."""
        backgrounds, folds = [], []
        for old, band in zip(self.backgrounds, self.folds, strict=True):
            backgrounds.append(new := Background.of(old.rows, band.curves[0], 1 / self.within.low))
            if old.red or new.red:  # which stood in for some of the curve, and hid the outliers
                fresh = Trials.first([new], self.within, self.frequencies).folds[0]
                folds.append(
                    band._replace(
                        weights=fresh.weights, cost=fresh.cost, strength=band.curves.var(axis=1)
                    )
                )
            else:
                folds.append(band._replace(strength=band.strength * new.scatter / old.scatter))
        return replace(self, backgrounds=backgrounds, folds=folds)


def distinct(frequencies: Floats, within: Range, apart: float = SAME_PEAK) -> np.ndarray:
    """Which of the `frequencies` are on a peak that no earlier one is on."""
    close = np.abs(frequencies[:, None] - frequencies) < apart / within.span
    return close.argmax(axis=1) == np.arange(len(frequencies))
