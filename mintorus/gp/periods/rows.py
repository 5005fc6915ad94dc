"""The samples as the search reads them, and the frequencies that it may try."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mintorus.gp.data import originals
from mintorus.runtime.arrays import TAU, Floats, Ints
from mintorus.torus.samples import Samples

FEWEST_FOR_A_SHAPE = 8  # rows of a band; fewer share the shape of the largest band
MOST_SHAPES = 12  # each costs a transform, so the smallest of more bands share a shape too
LATTICE_ERROR = 1e-3  # of a step; times this close to a lattice have aliases as good as exact
WILDEST = 1e12  # times the usual scale; a fill value of 1e36 is no more informative
ANYWHERE = 0.15  # the share of the prior on the period that is uniform in its logarithm
CORRELATED = 3.0  # standard errors, past which the bands are taken to be correlated
WINDOW_ROWS = 1000  # place its height within 0.03
# Two waves are aliases if they overlap by this much, and by this many times what any two do.
ALIASED, UNUSUAL, PROBES = 0.3, 3.5, 32
SCREENED = 4  # harmonics, any of which may put a peak in the periodogram
RESOLVED = 1.5  # in units of 1 / span, the distance at which two frequencies are told apart


@dataclass(frozen=True)
class Rows:
    """Rows that share a shape, in order of time. `index` gives their places among the samples.

    Times count from the middle of the record, and values are scaled to about 1.
    """

    index: Ints
    times: Floats
    values: Floats
    stated: Floats | None
    """The variances that the user gave."""
    labels: Ints
    covariates: Floats

    @classmethod
    def of(cls, samples: Samples) -> Rows:
        index = np.argsort(samples.x[:, 0], kind="stable")
        times = samples.x[index, 0]
        scale = usual_scale(samples)
        values = np.clip((samples.y[index] - median(samples.y)) / scale, -WILDEST, WILDEST)
        stated = None
        if samples.sigma is not None:
            stated = np.clip(samples.sigma[index] / scale, 1 / WILDEST, WILDEST) ** 2
        covariates = samples.side.columns[index, : len(samples.side.names)]
        middle = times[0] / 2 + times[-1] / 2
        return cls(index, times - middle, values, stated, samples.side.codes[index], covariates)

    def __len__(self) -> int:
        return len(self.times)

    @property
    def span(self) -> float:
        return float(self.times[-1] - self.times[0])

    def take(self, kept: np.ndarray) -> Rows:
        index, times, values = self.index[kept], self.times[kept], self.values[kept]
        stated = None if self.stated is None else self.stated[kept]
        return Rows(index, times, values, stated, self.labels[kept], self.covariates[kept])

    def less(self, curve: Floats) -> Rows:
        """These rows without `curve`, which has a value for each of the samples."""
        return replace(self, values=self.values - curve[self.index])

    @cached_property
    def members(self) -> np.ndarray:
        """For each label, which rows have it."""
        return self.labels == np.flatnonzero(np.bincount(self.labels))[:, None]

    def centred(self, values: Floats) -> Floats:
        """`values`, less the median of each label's."""
        return values - np.array([median(values[each]) for each in self.members]) @ self.members

    def bands(self) -> list[Rows]:
        """The rows of each label that has enough for a shape of its own."""
        counts = np.bincount(self.labels)
        largest = np.argsort(-counts, kind="stable")[:MOST_SHAPES]
        enough = largest[counts[largest] >= max(FEWEST_FOR_A_SHAPE, 2 * len(self.covariates.T) + 4)]
        own = [label for label in enough if np.ptp(self.values[self.labels == label]) > 0]
        if len(own) < 2:
            return [self]
        shapes = np.where(np.isin(self.labels, own), self.labels, own[0])
        return [self.take(shapes == label) for label in own]

    def lattice_rate(self) -> float:
        """The sampling rate, if the times are evenly spaced but for gaps; else infinity."""
        gaps = np.diff(self.times)
        steps = np.rint(gaps / gaps[gaps > 0].min()).cumsum()
        rate = float(steps[-1] / self.span)
        errors = (self.times[1:] - self.times[0]) * rate - steps
        return rate if np.abs(errors).max() < LATTICE_ERROR else math.inf


@dataclass(frozen=True)
class Range:
    """The frequencies from `low` to `high`, but for harmonics and aliases of those `taken`."""

    low: float
    high: float
    span: float
    rate: float
    """Of an even sampling, at which f, rate - f and rate + f give the same values."""
    times: Floats
    """Enough of the rows' times to show their spectral window."""
    taken: tuple[float, ...] = ()

    @classmethod
    def of(cls, rows: Rows, low: float, high: float) -> Range:
        times = rows.times
        if len(times) > WINDOW_ROWS:
            times = np.random.default_rng(0).choice(times, WINDOW_ROWS)
        return cls(low, high, rows.span, rows.lattice_rate(), times)

    @property
    def has_aliases(self) -> bool:
        """Whether the range crosses a multiple of the Nyquist frequency."""
        return math.floor(2 * self.low / self.rate) < math.ceil(2 * self.high / self.rate) - 1

    def log_prior(self, frequencies: Floats) -> Floats:
        """The log density of a frequency. People leave a margin round the period that they expect,
        so its logarithm follows a beta(2, 2) law over the range, mixed with a uniform one."""
        width = math.log(self.high / self.low)
        u = np.log(frequencies / self.low) / width
        return np.log((ANYWHERE + (1 - ANYWHERE) * 6 * u * (1 - u)) / (width * frequencies))

    def allows(self, frequencies: Floats) -> np.ndarray:
        allowed = (frequencies >= self.low) & (frequencies <= self.high)
        for known in self.taken:
            # Round the first harmonics lie the sidebands of a cycle that is not quite steady.
            k = np.maximum(np.rint(frequencies / known), 1)
            allowed &= np.abs(frequencies - k * known) * self.span > np.maximum(RESOLVED / k, 0.25)
            # And at its aliases lies whatever varies with the hour or the season of observing.
            harmonics = np.outer(np.arange(1, SCREENED + 1), frequencies)
            overlaps = self.overlaps(harmonics.ravel(), known).reshape(harmonics.shape)
            allowed &= (overlaps < max(ALIASED, UNUSUAL * self.usual_overlap)).all(axis=0)
        return allowed

    @cached_property
    def usual_overlap(self) -> float:
        """The root mean square over the range, which is high for few times or a few clumps."""
        beats = np.random.default_rng(0).uniform(0, self.high - self.low, PROBES)
        return float(np.sqrt(np.mean(self.overlaps(beats, 0) ** 2)))

    def overlaps(self, frequencies: Floats, other: float) -> Floats:
        """How alike each wave is to the `other`, from 0 to 1: the spectral window at their beat."""
        beats = np.concatenate([frequencies - other, frequencies + other])
        heights = np.abs(rough_phasors(np.outer(beats, self.times)).sum(axis=1)) / len(self.times)
        return heights.reshape(2, -1).max(axis=0)

    def octaves(self, frequencies: Floats, other: float) -> np.ndarray:
        """Which of the `frequencies` are on the peak at half or twice the `other`."""
        return np.abs(frequencies[:, None] - [other / 2, 2 * other]).min(axis=1) < 0.5 / self.span

    def lowest_aliases(self, frequencies: Floats) -> Floats:
        """For each frequency, the lowest from `low` on that gives the same values."""
        if math.isinf(self.rate):
            return frequencies
        return self.low + np.minimum(
            *((f - self.low) % self.rate for f in (frequencies, -frequencies))
        )

    def aliases(self, frequency: float) -> Floats:
        """All in the range that give the same values as `frequency`, from which they start."""
        mirrored = frequency + (-2 * frequency) % self.rate
        others = [np.arange(f, self.high, self.rate) for f in (frequency + self.rate, mirrored)]
        found = np.sort(np.concatenate([[frequency], *others]))
        return found[np.diff(found, prepend=-np.inf) > 1 / self.span]


def design_effect(bands: Sequence[Rows], scores: Sequence[Floats]) -> float:
    """How many times over the `bands` count the same `scores`, as they may if observed together."""
    count = min(sum(len(each.members) for each in bands), MOST_SHAPES)
    if count == 1:
        return 1.0
    order = np.argsort(np.concatenate([each.times for each in bands]), kind="stable")
    labels, z = (
        np.concatenate([each.labels for each in bands])[order],
        np.concatenate(scores)[order],
    )
    pairs = np.concatenate(
        [(z[lag:] * z[:-lag])[labels[lag:] != labels[:-lag]] for lag in range(1, count)]
    )
    if pairs.sum() <= CORRELATED * np.mean(z**2) * math.sqrt(len(pairs)):
        return 1.0
    return float(1 + 2 * pairs.sum() / (z @ z))


def rough_phasors(turns: Floats) -> np.ndarray:
    """exp(2 pi i turns) in single precision, in which NumPy's sine is vectorised."""
    angles = (TAU * (turns - np.rint(turns))).astype(np.float32)
    return np.cos(angles) + 1j * np.sin(angles)


def without_copies(samples: Samples) -> tuple[Samples, Ints]:
    """The samples that the default fit would count, and each row's place among those."""
    kept, places = originals(samples, in_time=True)
    return samples.take(kept) if len(kept) < len(samples) else samples, places


def usual_scale(samples: Samples) -> float:
    """The size of the values about their median, which a fill value does not change."""
    sizes = np.abs(samples.y - median(samples.y))
    return max(median(sizes) or samples.scale, samples.scale * 1e-100)


def median(values: Floats) -> float:
    """The upper median, which is several times quicker to find than NumPy's."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])
