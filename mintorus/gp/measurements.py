"""Samples and observations as the rows of one linear model, with y at mean 0 and deviation 1."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from mintorus.errors import InputError
from mintorus.gp.posterior import Posterior
from mintorus.linalg.operators import Operator, Picked, Stacked
from mintorus.runtime.arrays import Floats, Ints
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Space, Symmetry
from mintorus.torus.functionals import Observations
from mintorus.torus.samples import Samples
from mintorus.torus.transforms import Points

LEAST_NOISE = 1e-20  # a deviation of 1e-10 leaves the factorisations five digits
# Variances in the user's units are squares of the scale times 1e-35 to 1e8, and must stay finite.
WIDEST_SCALE = 1e100
FEW_SAMPLES = 5  # too few to set the scale, if other observations can help
FEW_ROWS = 100  # thinning leaves a batch at least this many


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows of one kind. A row's noise has the variance `stated` + `share` * jitter[`pool`]."""

    measure: Callable[[Space, Ints], Operator]
    index: Ints
    values: Floats
    stated: Floats
    share: float = 1.0
    pool: int = 0

    def __len__(self) -> int:
        return len(self.index)

    def operator(self, space: Space) -> Operator:
        return self.measure(space, self.index)

    def some(self, count: int) -> Ints:
        """The places of up to `count` rows. They are random, lest they alias, with a fixed seed."""
        if count >= len(self):
            return np.arange(len(self))
        return np.sort(np.random.default_rng(0).choice(len(self), count, replace=False))

    def thinned(self, count: int) -> Batch:
        return self.take(self.some(count))

    def take(self, part: Ints) -> Batch:
        return replace(
            self, index=self.index[part], values=self.values[part], stated=self.stated[part]
        )


@dataclass(frozen=True, eq=False)
class Measurements:
    """The user's f is `offset` + `scale` * the function that the `batches` measure.

    The first batch holds the samples' values, and each of the others one set of observations.
    """

    samples: Samples
    offset: float
    scale: float
    batches: tuple[Batch, ...]

    @classmethod
    def of(cls, samples: Samples, symmetry: Symmetry = None) -> Measurements:
        kept = _originals(samples)
        offset, scale = _units(samples, kept, symmetry)
        sigma = np.zeros(len(kept)) if samples.sigma is None else samples.sigma[kept]
        values, stated = (samples.y[kept] - offset) / scale, (sigma / scale) ** 2
        batches = [Batch(partial(_at_samples, samples), kept, values, stated)]
        for observed in samples.observations:
            values, gain = _centred(samples, observed, offset)
            known, share, pool = np.median(stated), 1.0, 0  # as noisy as a typical sample
            if observed.sigma is not None or observed.noise is not None:
                sigma = observed.noise / np.sqrt(3) if observed.sigma is None else observed.sigma
                known, share = (sigma / scale) ** 2 + LEAST_NOISE * gain**2, 0.0
            elif observed.functional.order:  # in other units than y, so with a noise of its own
                known, share, pool = 0.0, gain**2, len(batches)
            rows, measure = np.arange(len(observed)), partial(_observing, samples, observed)
            batches.append(Batch(measure, rows, values / scale, known + 0.0 * rows, share, pool))
        return cls(samples, offset, scale, tuple(batches))

    def __len__(self) -> int:
        return sum(map(len, self.batches))

    @property
    def sampled(self) -> Batch:
        return self.batches[0]

    def thinned(self, count: int) -> Measurements:
        """About `count` of the rows, from every batch alike."""
        if count >= len(self):
            return self
        counts = [max(len(batch) * count // len(self), FEW_ROWS) for batch in self.batches]
        return replace(self, batches=tuple(map(Batch.thinned, self.batches, counts)))

    def split(self, by_row: Floats) -> list[Floats]:
        """The part of `by_row` that belongs to each batch."""
        return np.split(by_row, np.cumsum([len(batch) for batch in self.batches[:-1]], dtype=int))

    def noise(self, jitter: Floats, inflation: Floats) -> Floats:
        """The variance of every row. `inflation` multiplies those of the samples."""
        parts = [batch.stated + batch.share * jitter[batch.pool] for batch in self.batches]
        return np.concatenate([parts[0] * inflation, *parts[1:]])

    def posterior(self, space: Space, prior: Floats, noise: Floats) -> Posterior:
        parts = [batch.operator(space) for batch in self.batches]
        operator = Stacked(parts) if parts[1:] else parts[0]
        return Posterior(space, operator, self._values, prior, noise)

    @cached_property
    def _values(self) -> Floats:
        return np.concatenate([batch.values for batch in self.batches])


def _at_samples(samples: Samples, space: Space, index: Ints) -> Operator:
    return Evaluation(space, Points(samples.angles[index]), uses=4)


def _observing(samples: Samples, observed: Observations, space: Space, index: Ints) -> Operator:
    return Picked(observed.operator(samples.domain, space), index, np.ones(len(index)))


def _centred(samples: Samples, observed: Observations, offset: float) -> tuple[Floats, float]:
    """What would be observed of f - `offset`, and the size of that for a slow wave of height 1."""
    waves = np.eye(samples.q + 1, samples.q, dtype=int)
    operator = observed.operator(samples.domain, Space(waves, samples.domain.even))
    constant = np.eye(operator.shape[1])[-1]
    return observed.values - offset * operator.forward(constant), operator.gain


def _units(samples: Samples, kept: Ints, symmetry: Symmetry) -> tuple[float, float]:
    y = (samples.y[kept] - samples.centre) / samples.scale
    offset, scale = samples.centre + samples.scale * y.mean(), samples.scale * y.std()
    if symmetry == "odd":  # there is no constant to take up an offset
        offset, scale = 0.0, np.abs(samples.y).max()
    if len(kept) < FEW_SAMPLES or not scale:
        for values, gain in (_centred(samples, each, offset) for each in samples.observations):
            scale = max(scale, np.abs(values).mean() / gain)
    scale = scale or samples.scale
    if not 1 / WIDEST_SCALE < scale < WIDEST_SCALE:
        raise InputError(f"{samples.y_name} varies by {scale:.1e}. Give it in another unit.")
    return float(offset), float(scale)


def _originals(samples: Samples) -> Ints:
    """The rows that are no mere copies. A copy would pass for proof that there is no noise.

    The rows at one point are copies if they all agree. Otherwise they are repeated measurements.
    """
    if len(np.unique(samples.y)) == len(samples):
        return np.arange(len(samples))
    labels, first = samples.points.labels, samples.points.distinct
    differs = samples.y != samples.y[first][labels]
    if samples.sigma is not None:
        differs |= samples.sigma != samples.sigma[first][labels]
    keep = np.bincount(labels, differs)[labels] > 0
    keep[first] = True
    return np.flatnonzero(keep)
