"""Samples and observations as the rows of one linear model, with y at mean 0 and deviation 1."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mintorus.errors import InputError
from mintorus.gp import intervals
from mintorus.gp.wave_table import WaveTable
from mintorus.linalg.operators import Operator, Picked, Stacked
from mintorus.runtime.arrays import EPS, TAU, Floats, Ints, group_rows
from mintorus.torus.domain import Domain
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Space
from mintorus.torus.functionals import Observations
from mintorus.torus.noise import standard_deviations
from mintorus.torus.samples import Samples
from mintorus.torus.transforms import Points

LEAST_NOISE = 1e-20  # a deviation of 1e-10 leaves the factorisations five digits
# Variances in the user's units are squares of the scale times 1e-35 to 1e8, and must stay finite.
WIDEST_SCALE = 1e100
FEW_ROWS = 100  # thinning leaves a batch at least this many
FEW_LEVELS = 5  # so few values neither set a scale nor show that they were rounded
KNOTS = 32  # steps between the quantiles that are kept
OFF_GRID = 0.02  # of a step: room for angles that were rounded when they were written down


@dataclass(frozen=True, eq=False)
class Batch:
    """The rows `index` of the samples, or of one set of `observed` functionals.

    A row's noise has the variance `stated` + `share` * the jitter learned for its `pool`.
    """

    observed: Observations | None
    index: Ints
    values: Floats
    stated: Floats
    share: float = 1.0
    pool: int = 0

    def __len__(self) -> int:
        return len(self.index)

    def some(self, count: int) -> Ints:
        """The places of up to `count` rows. They are random, lest they alias, with a fixed seed."""
        if count >= len(self):
            return np.arange(len(self))
        return np.sort(np.random.default_rng(0).choice(len(self), count, replace=False))

    def take(self, part: Ints) -> Batch:
        return replace(
            self, index=self.index[part], values=self.values[part], stated=self.stated[part]
        )


@dataclass(frozen=True, eq=False)
class Data:
    """The user's f is `offset` + `scale` * the function that the `batches` measure.

    The first batch holds the samples' values, and each of the others one set of observations.
    `nyquist` is the highest frequency of each input that a grid of samples resolves, or infinity.
    `quantiles` run from the least value to the largest, and thinning leaves them as they are.
    If `stretched`, the modes of an interval are cosines of x, as in `intervals`.
    """

    samples: Samples
    offset: float
    scale: float
    nyquist: Floats
    quantiles: Floats
    batches: tuple[Batch, ...]
    stretched: bool = False

    @classmethod
    def of(cls, samples: Samples, ignored: tuple[int, ...] = (), centred: bool = True) -> Data:
        """The rows other than exact copies and those `ignored`. An odd f is not `centred`."""
        kept = originals(samples, in_time=bool(samples.side) or samples.domain.wound)[0]
        kept = np.setdiff1d(kept, ignored) if ignored else kept
        offset, scale = _units(samples, kept, centred)
        sigma, *others = standard_deviations(samples)
        stated = rounding_variance(samples.y[kept], scale)
        if sigma is not None:
            stated = np.maximum(stated, (sigma[kept] / scale) ** 2)
        batches = [Batch(None, kept, (samples.y[kept] - offset) / scale, stated + LEAST_NOISE)]
        for observed, sigma in zip(samples.observations, others, strict=True):
            values, gain = _less_offset(samples, observed, offset)
            stated = rounding_variance(observed.values, scale) + LEAST_NOISE * gain**2
            stated = stated if sigma is None else np.maximum(stated, (sigma / scale) ** 2)
            share, pool = 1.0, 0  # in the units of y: as noisy as a sample
            if observed.sigma is not None or observed.noise is not None:
                share = 0.0
            elif observed.functional.order:
                share, pool = gain**2, len(batches)
            rows = np.arange(len(values))
            batches.append(Batch(observed, rows, values / scale, stated, share, pool))
        quantiles = np.sort(batches[0].values)[np.arange(KNOTS + 1) * (len(kept) - 1) // KNOTS]
        nyquist = _nyquist(samples, samples.angles)
        return cls(samples, offset, scale, nyquist, quantiles, tuple(batches))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def sampled(self) -> Batch:
        return self.batches[0]

    @cached_property
    def values(self) -> Floats:
        return np.concatenate([batch.values for batch in self.batches])

    @cached_property
    def stated(self) -> Floats:
        return np.concatenate([batch.stated for batch in self.batches])

    @cached_property
    def pools(self) -> Ints:
        return np.concatenate([np.full(len(batch), batch.pool) for batch in self.batches])

    @cached_property
    def shares(self) -> Floats:
        return np.concatenate([np.full(len(batch), batch.share) for batch in self.batches])

    @cached_property
    def points(self) -> Points:
        """The angles of the samples in use."""
        return Points(self.angles_of(self.sampled.index))

    @cached_property
    def waves(self) -> WaveTable:
        return WaveTable(len(self), self.samples.domain.even)

    def angles_of(self, index: Ints | slice) -> Floats:
        angles, even = self.samples.angles[index].copy(), list(self.samples.domain.even)
        if self.stretched:
            angles[:, even] = intervals.stretched(angles[:, even])
        return angles

    def stretch(self) -> Data:
        data = replace(self, stretched=True)
        return replace(data, nyquist=_nyquist(self.samples, data.angles_of(slice(None))))

    @cached_property
    def nodes(self) -> Floats:
        """The first input's distinct angles in order, with one more at each end."""
        angles = np.unique(self.points.angles[:, 0].round(9))
        if 0 in self.samples.domain.even:
            return np.r_[-angles[angles > 0][:1], angles, TAU - angles[angles < 3.14159][-1:]]
        return np.r_[angles[-1] - TAU, angles, angles[0] + TAU]

    def along(self, axis: int) -> Data:
        """The samples as a function of one input alone."""
        return self._lines[axis] if self.samples.q > 1 else self

    @cached_property
    def _lines(self) -> list[Data]:
        samples = self.samples
        return [
            replace(self, samples=Samples(x, samples.y, domain=Domain((each,))), nyquist=limit)
            for x, each, limit in zip(
                samples.x.T, samples.domain.inputs, self.nyquist[:, None], strict=True
            )
        ]

    def thinned(self, count: int) -> Data:
        """About `count` of the rows, from every batch alike."""
        if count >= len(self):
            return self
        parts = [b.take(b.some(max(len(b) * count // len(self), FEW_ROWS))) for b in self.batches]
        return replace(self, batches=tuple(parts))

    def split(self, by_row: Floats) -> list[Floats]:
        """The part of `by_row` that belongs to each batch."""
        return np.split(by_row, np.cumsum([len(batch) for batch in self.batches[:-1]], dtype=int))

    def operator(self, space: Space, uses: int = 4) -> Operator:
        """From the coefficients in `space` to every row."""
        parts: list[Operator] = [Evaluation(space, self.points, uses=uses)]
        for batch in self.batches[1:]:
            assert batch.observed is not None
            whole = batch.observed.functional.operator(self.samples.domain, space)
            parts.append(Picked(whole, batch.index, np.ones(len(batch))))
        return Stacked(parts) if parts[1:] else parts[0]


def rounding_variance(y: Floats, scale: float) -> Floats:
    """step^2 / 12 in units of `scale`, for values cut to so many decimals or significant digits."""
    some = np.unique(y[:: max(1, len(y) // FEW_ROWS**2)])
    some = some[some != 0]
    if len(some) < 2:
        return np.zeros(len(y))

    def places(values: Floats) -> float:
        """The least power of ten of which all are multiples, above their own precision."""
        top = np.floor(np.log10(np.abs(values).max()))
        steps = 10.0 ** np.arange(min(top, 0), top - 12, -1)
        counts = values / steps[:, None]
        whole = (np.abs(counts - np.rint(counts)) <= 8 * EPS * np.abs(counts)).all(axis=1)
        return float(steps[whole].max(initial=0))

    def decade(values: Floats) -> Floats:
        return 10.0 ** np.floor(np.log10(np.maximum(np.abs(values), np.abs(some).min())))

    decimals, digits = places(some), places(some / decade(some))
    # Of the two accounts, the one that leaves more of the digits shown with nothing to explain.
    by_digits = digits * np.exp(np.log(decade(some)).mean()) > 2 * decimals
    steps = digits * decade(y) if by_digits else np.full(len(y), decimals)
    # A step that is much of the range marks exact small numbers, such as counts or levels.
    fewest = 2 * FEW_LEVELS if len(some) >= FEW_LEVELS else FEW_ROWS * FEW_LEVELS
    return (steps / scale) ** 2 / 12 * (steps.max() * fewest < np.ptp(y))


def _less_offset(samples: Samples, observed: Observations, offset: float) -> tuple[Floats, float]:
    """What would be observed of f - `offset`, and the size of that for a slow wave of height 1."""
    waves = np.eye(samples.q + 1, samples.q, dtype=int)
    operator = observed.operator(samples.domain, Space(waves, samples.domain.even))
    constant = np.eye(operator.shape[1])[-1]
    return observed.values - offset * operator.forward(constant), operator.gain


def _units(samples: Samples, kept: Ints, centred: bool) -> tuple[float, float]:
    y = samples.y[kept]
    half = float(y.max() / 2 - y.min() / 2)
    unit = (y - y[0]) / (half or 1)  # which cannot overflow when squared
    offset, scale = y[0] + half * unit.mean(), half * unit.std()
    if not centred:
        offset, scale = 0.0, np.abs(y).max()
    if len(kept) < FEW_LEVELS or not scale:
        for values, gain in (_less_offset(samples, each, offset) for each in samples.observations):
            scale = max(scale, np.abs(values).mean() / gain)
    scale = scale or abs(y[0]) or 1.0
    if not 1 / WIDEST_SCALE < scale < WIDEST_SCALE:
        raise InputError(f"{samples.y_name} varies by {scale:.1e}. Give it in another unit.")
    return float(offset), float(scale)


def originals(samples: Samples, in_time: bool) -> tuple[Ints, Ints]:
    """The rows that are no mere copies, and each row's place among those.

    A copy would pass for proof that there is no noise. The rows at one point are copies if they
    all agree, as those at most other points do too. Otherwise they are repeated measurements.
    `in_time`, a period later is another point.
    """
    every = np.arange(len(samples))
    if len(np.unique(samples.y)) == len(samples):
        return every, every
    if in_time:
        sites = np.column_stack([samples.side.columns, samples.x])
        first, labels = group_rows(sites, np.lexsort(sites.T))
    else:
        first, labels = samples.points.distinct, samples.points.labels
    differs = samples.y != samples.y[first][labels]
    if samples.sigma is not None:
        differs |= samples.sigma != samples.sigma[first][labels]
    measured = np.bincount(labels, differs) > 0
    if measured.sum() > np.sum(np.bincount(labels) > 1) / 4:  # so the others agree by nature
        return every, every
    keep = measured[labels]
    keep[first] = True
    return every[keep], (keep.cumsum() - 1)[np.where(keep, every, first[labels])]


def _nyquist(samples: Samples, points: Floats) -> Floats:
    limits = np.full(samples.q, np.inf)
    for j, angles in enumerate(points.T):
        turns = np.unique(angles) / TAU
        steps = np.diff(turns, append=turns[0] + 1)
        steps = steps[steps > 1 / FEW_ROWS**3]
        nodes = np.rint(1 / steps.min(initial=1))
        places = (turns - turns[0]) * nodes
        if j not in samples.domain.even and np.abs(places - np.rint(places)).max() < OFF_GRID:
            limits[j] = nodes / 2
        elif np.ptp(steps[:-1] if steps[1:].size else 0) < OFF_GRID / nodes or (
            samples.q > 1 and 2 * len(steps) <= len(samples)
        ):  # part of a grid, or lines at uneven steps
            limits[j] = 1 / (2 * np.median(steps))
    return limits + (np.inf if samples.observations else 0)  # which can tell aliases apart
