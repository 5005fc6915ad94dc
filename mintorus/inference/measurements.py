"""The samples as rows of a linear model, in units in which y has mean 0 and deviation 1."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from mintorus.errors import InputError
from mintorus.inference.posterior import Posterior, posterior
from mintorus.torus.arrays import Floats, Ints
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Space, Symmetry
from mintorus.torus.samples import Samples
from mintorus.torus.transforms import Points

# Variances in the user's units are squares of the scale times 1e-35 to 1e8, and must stay finite.
WIDEST_SCALE = 1e100


@dataclass(frozen=True, eq=False)
class Measurements:
    """The rows `kept` of `samples`, whose y is `offset` + `scale` * `values`."""

    samples: Samples
    kept: Ints
    offset: float
    scale: float

    @classmethod
    def of(cls, samples: Samples, symmetry: Symmetry = None) -> Measurements:
        kept = _originals(samples)
        y = (samples.y[kept] - samples.centre) / samples.scale
        if symmetry == "odd":  # there is no constant to take up an offset
            offset, scale = 0.0, float(np.abs(samples.y).max())
        else:
            offset, scale = samples.centre + samples.scale * y.mean(), samples.scale * y.std()
        scale = scale or samples.scale
        if not 1 / WIDEST_SCALE < scale < WIDEST_SCALE:
            raise InputError(f"{samples.y_name} varies by {scale:.1e}. Give it in another unit.")
        return cls(samples, kept, float(offset), float(scale))

    def __len__(self) -> int:
        return len(self.kept)

    def some(self, count: int) -> Ints:
        """Up to `count` places in `kept`. They are random, lest they alias, with a fixed seed."""
        if count >= len(self.kept):
            return np.arange(len(self.kept))
        return np.sort(np.random.default_rng(0).choice(len(self.kept), count, replace=False))

    def thinned(self, count: int) -> Measurements:
        return self if count >= len(self) else replace(self, kept=self.kept[self.some(count)])

    @property
    def angles(self) -> Floats:
        return self.samples.angles[self.kept]

    @property
    def values(self) -> Floats:
        return (self.samples.y[self.kept] - self.offset) / self.scale

    @property
    def stated(self) -> Floats:
        """The variance that the user gave for each row, or zero."""
        sigma = self.samples.sigma
        return np.zeros(len(self)) if sigma is None else (sigma[self.kept] / self.scale) ** 2

    def operator(self, space: Space) -> Evaluation:
        return Evaluation(space, Points(self.angles), uses=4)

    def posterior(self, space: Space, prior: Floats, noise: Floats) -> Posterior:
        return posterior(space, self.operator(space), self.values, prior, noise)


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
