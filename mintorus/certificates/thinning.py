"""A subset of many data with bounded noise, for the classes whose algebra is dense.

Every function that fits all the data fits the subset, so any choice of it gives a valid band.
"""

import math
from dataclasses import replace

import numpy as np

from mintorus.certificates.cells import cell_labels
from mintorus.certificates.data import BoundedData
from mintorus.certificates.interface import ConsistentSet
from mintorus.linalg.least_squares import least_squares
from mintorus.runtime.arrays import Floats, Ints
from mintorus.torus.boxes import spans
from mintorus.torus.domain import Domain
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Space
from mintorus.torus.functionals import Observations
from mintorus.torus.transforms import Points

OUTLIERS = 16  # the largest residuals are kept wherever they are, since they may refute the class
REFINEMENTS = 24  # of the grid, in search of the finest one with few enough occupied cells
NEARLY_FULL = 0.9
LEAST_NOISE = 1e-4  # of the data's scale, which keeps the ridge fit well conditioned


class ThinnedSet(ConsistentSet[BoundedData]):
    """A set that takes every kind of observation, and whose `data` may be a subset of `_all`."""

    _all: BoundedData

    @property
    def used(self) -> list[Observations]:
        return self._all.observations

    @property
    def is_sharp(self) -> bool:
        return self.data is self._all


def thinned(data: BoundedData, count: int, space: Space, prior: Floats) -> BoundedData:
    """About `count` of the data, or all if there are no more.

    One sample is kept in each cell of a grid: in turn the highest and the lowest residual of a
    ridge fit in `space`, since those limit f most from below and from above. `prior` has the
    relative variances of its coefficients. Observations are kept at even steps.
    """
    if len(data.measurements[0]) <= count:
        return data
    noise = np.full(len(data.samples), max(data.tolerance / data.samples.scale, LEAST_NOISE) ** 2)
    pilot = least_squares(Evaluation(space, Points(data.samples.angles)), prior, noise)
    residuals = pilot.solve(data.heights / data.samples.scale).residuals
    share = count / len(data.measurements[0])
    observations = [_every(each, math.ceil(1 / share), data.domain) for each in data.observations]
    wanted = max(share * len(data.samples), min(len(data.samples), count / 8))
    labels = _finest_cells(data.samples.angles / spans(data.domain), wanted)
    order = np.lexsort([np.where(labels % 2, residuals, -residuals), labels])
    extremes = order[np.r_[True, np.diff(labels[order]) > 0]]
    return data.subset(np.union1d(extremes, np.argsort(-abs(residuals))[:OUTLIERS]), observations)


def _finest_cells(places: Floats, most: float) -> Ints:
    """Labels of a grid's cells, of which nearly `most` are occupied, however points cluster."""
    sides, best = most ** (1 / places.shape[1]), np.zeros(len(places), int)
    for _ in range(REFINEMENTS):
        labels, occupied = cell_labels(places * sides)
        if best.max() < occupied <= most:
            best = labels
        if NEARLY_FULL * most <= occupied <= most or sides > 1e12:
            break
        sides *= (0.97 * most / occupied) ** (1 / places.shape[1])
    return best


def _every(observed: Observations, step: int, domain: Domain) -> Observations:
    arguments, count = observed.functional.arguments(domain), len(observed)
    each = {k: v[::step] for k, v in arguments.items() if isinstance(v, list) and len(v) == count}
    functional = replace(observed.functional, **arguments | each)
    return Observations(functional, observed.values[::step], noise=observed.noise)
