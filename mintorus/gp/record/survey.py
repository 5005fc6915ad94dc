"""A first look at a record, which decides the model that the default fit starts from.

A fit that took the errors to be independent would bend its highest frequencies to a drift or to the
weather, and leave no trace of either. So the periodic part is first held to the waves that stand
out of the noise near them, and the record's own parts are weighed on what those leave.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from mintorus.errors import InputError
from mintorus.gp.data import Data
from mintorus.gp.model import Centre, Model, Term
from mintorus.gp.noise import WhiteNoise
from mintorus.gp.record.clock import FEWEST_PERIODS, SHORTEST_ARC, Clock
from mintorus.gp.record.harmonics import Harmonics, find_harmonics, forecast_excess
from mintorus.gp.record.noise import CorrelatedNoise
from mintorus.gp.record.proposals import (
    SLOWEST,
    propose_bends,
    propose_drift,
    propose_growth,
    propose_lags,
    propose_memory,
    propose_shapes,
)
from mintorus.gp.record.sampling import ALIASED_ORDER, Record
from mintorus.gp.record.steadiness import is_steady, size_variance
from mintorus.gp.record.system import is_record
from mintorus.gp.record.terms import (
    OUT_OF_STEP,
    Constituents,
    Drift,
    Effects,
    Growth,
    SideTerm,
    Wander,
)
from mintorus.gp.record.unlisted import sinusoids, unlisted_frequencies
from mintorus.gp.selection import Proposer, Search
from mintorus.gp.waves import Constant
from mintorus.runtime import progress
from mintorus.runtime.arrays import Floats, Ints
from mintorus.runtime.threads import blas_threads
from mintorus.torus.beside import BENDS, SideBasis, Sites
from mintorus.torus.evaluation import design_matrix
from mintorus.torus.frequencies import Space, degree_for
from mintorus.torus.groups import Group
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples
from mintorus.torus.trend import TrendBasis

FEWEST_ROWS = 12
# The record's parts are weighed on at most this many runs of neighbouring rows, of this length.
RUNS, RUN = 250, 40
PILOT_ROWS = 30_000  # enough to find the waves that could pass for correlated noise
MOST_WALKS, ROWS_PER_WALK = 24, 8
TREND_ENTRIES, LEAST_WALKS = 10**7, 6  # a longer record has fewer walks, lest they fill the memory
LONG_GAP = 20  # median steps; between random times, one step in a million is so long
MOST_GROWING = 24  # waves of a season that grows with the level
LEAST_NOISE = 1e-13  # that the pursuit's ridge and transforms can tell from none
BACKGROUND_WORK = 1e8  # rows times columns squared
SAME_CYCLES = 0.1  # over the whole record
SMOOTH_TERMS, PERIODIC = 40, 1e-4  # a covariate that so many terms match so closely is periodic
# If a season's shape walks at random, the excess at a quarter of the record ahead is three times
# that which `forecast_excess` measures. Waves soon slip out of step, and get little worse.
SEASON_GROWTH, SLIP_GROWTH = 8.0, 2.0
# A year of tides. The excess falls as 1 / cycles, and is by then lost in the weather.
STEADY_CYCLES = 750


@dataclass(frozen=True, eq=False)
class Survey:
    """Of `data` along their `clock`, if they have one. `trend` is the user's setting."""

    data: Data
    clock: Clock | None
    trend: bool | None

    @classmethod
    def of(cls, data: Data, trend: bool | None) -> Survey:
        data.samples.side.require_independent()
        samples, index = data.samples, data.sampled.index
        if len(index) < FEWEST_ROWS and not samples.domain.wound:
            return cls(data, None, trend)
        return cls(
            data, Clock.of(samples.take(index) if len(index) < len(samples) else samples), trend
        )

    @cached_property
    def record(self) -> Record:
        assert self.clock
        rows = self.data.sampled
        weights = 2 / (1 + rows.stated / np.median(rows.stated))
        return Record.of(self.data.samples, self.clock, rows.index, weights)

    @property
    def is_one_clock(self) -> bool:
        """Whether there are several periods and all follow time, so the samples lie on one line."""
        return self.clock is not None and self.data.samples.q > 1 and bool(self.record.rates.all())

    @cached_property
    def drift(self) -> Drift | None:
        """The form of the trend, if there may be one. No wave of it is as short as a period."""
        samples, rows = self.data.samples, len(self.data.sampled)
        spans = samples.periods_spanned
        repeats = spans[spans >= FEWEST_PERIODS]
        # An interval that runs with time is the user's own model of the trend.
        taken = self.clock and self.clock.paces(samples)[list(samples.domain.even)].any()
        if not (self.trend or (self.trend is None and self.clock and len(repeats) and not taken)):
            return None
        most = min(MOST_WALKS, rows // ROWS_PER_WALK, max(TREND_ENTRIES // rows // 2, LEAST_WALKS))
        count = min(int(spans[spans >= SHORTEST_ARC].min()), most) if len(repeats) else 0
        gaps = _gaps(TrendBasis.along(samples, 0).progress(samples.x[self.data.sampled.index]))
        gaps = gaps if count else gaps[:0]
        return Drift(np.zeros(3 + bool(len(gaps))), *self._extent, count, gaps=gaps)

    @property
    def _extent(self) -> tuple[int, float, float]:
        basis = TrendBasis.along(self.data.samples, 0)
        return basis.column, basis.low, basis.high

    @property
    def proposers(self) -> list[Proposer]:
        """What a search may add or take away."""
        proposers: list[Proposer] = [propose_bends, propose_shapes]
        if self.clock and len(self.data.sampled) >= FEWEST_ROWS:
            span = self.record.span * (1 - (np.diff(self.drift.gaps).sum() if self.drift else 0))
            proposers.append(partial(propose_memory, clock=self.clock, span=span))
            if self.drift and not self.trend:
                proposers.append(partial(propose_drift, drift=self.drift))
            if self.drift:
                season = cache(partial(self._waves, MOST_GROWING))
                proposers.append(partial(propose_growth, drift=self.drift, find_season=season))
        return proposers

    @cached_property
    def _pilot_rows(self) -> Ints:
        rows = self.data.sampled
        return rows.some(len(rows) if self.is_one_clock else PILOT_ROWS)

    @cached_property
    def _pilot(self) -> tuple[Record, Floats, Floats]:
        """The rows in which waves are sought, their values, and the columns beside the waves."""
        samples, part = self.data.samples, self._pilot_rows
        record, rows = self.record.take(part), self.data.sampled.take(part)
        covariates = samples.side.covariates.T[: len(rows) // (ROWS_PER_WALK * BENDS) ** 2]
        bent = tuple(j for j, each in enumerate(covariates) if len(np.unique(each)) > 3 * BENDS)
        sites = Sites.of(samples, rows.index)
        columns = SideBasis(samples, bent).rows(sites)
        if self.drift:
            count = min(self.drift.count, SLOWEST)
            slow = replace(self.drift, count=count).rows(samples, sites)[:, : 1 + count]
            columns = np.hstack([columns, slow])
        return record, rows.values, columns / np.sqrt(np.mean(columns**2, axis=0))

    @cached_property
    def _is_short(self) -> bool:
        """Whether its waves may be too near each other to stay as they are found."""
        cycles = np.abs(self.record.rates) * self.record.span
        enough = len(self.data.sampled) >= FEWEST_ROWS
        return bool(enough and cycles.all() and cycles.max() <= STEADY_CYCLES)

    @cached_property
    def _unlisted(self) -> Floats:
        sought = self.is_one_clock and self._is_short
        return unlisted_frequencies(*self._pilot) if sought else np.zeros(0)

    @property
    def _beside_waves(self) -> tuple[Record, Floats, Floats]:
        """The pilot, with columns for the waves that no mode can stand for."""
        record, values, columns = self._pilot
        if len(self._unlisted):
            columns = np.c_[columns, sinusoids(record.times, self._unlisted)]
        return record, values, columns

    @cached_property
    def harmonics(self) -> Harmonics:
        progress.report("looking along the record")
        with blas_threads():
            return find_harmonics(*self._beside_waves, LEAST_NOISE)

    @cached_property
    def _wander(self) -> list[Wander]:
        """The term for waves that do not stay as they were found, if there are any."""
        if not self._is_short:
            return []
        (record, values, columns), found = self._beside_waves, self.harmonics
        with blas_threads():
            if (grown := self._grown).any():  # which is no wandering
                values = values - grown
                found = find_harmonics(record, values, columns, LEAST_NOISE)
            places = _edges(record.times)
            excess = max(forecast_excess(record, values, columns, found, at) for at in places)
            excess = max(excess, 0 if grown.any() else self._size_variance)
        growth = SLIP_GROWTH if self.is_one_clock else SEASON_GROWTH
        return [Wander(np.zeros(0), *self._extent, excess, growth)] if excess else []

    @cached_property
    def _size_variance(self) -> float:
        """What slow changes in the size of the waves add to the errors' mean square."""
        if not self._is_short:
            return 0.0
        record, found = self._pilot[0], self.harmonics
        season = self._waves(MOST_GROWING).at_angles(record.angles)
        level = np.average(found.errors, weights=found.variances) * record.weights.sum() / 2
        roots = np.sqrt(record.weights)
        return size_variance(record.times, roots * season, roots * found.residuals, float(level))

    @property
    def _grown(self) -> Floats:
        """What the season has gained from the level, at the pilot's rows."""
        best, samples = self.search.best, self.data.samples
        for term, span in zip(best.model.terms, best.spans, strict=True):
            if isinstance(term, Growth):
                basis = term.basis(samples)
                points = samples.x[self.data.sampled.index[self._pilot_rows]]
                levels = basis.levels(basis.progress(points)) @ best.weights[span]
                return levels * (basis.factors(points) - 1)
        return np.zeros(1)

    def _waves(self, most: int | None = None) -> TrigPolynomial:
        """The strongest of the harmonics that repeat often enough to be told from a trend."""
        found = self.harmonics
        amplitudes = found.coefficients @ np.array([1, -1j]) * ~found.slow
        kept = np.argsort(-np.abs(amplitudes))[:most]
        domain = self.data.samples.domain
        return TrigPolynomial.from_amplitudes(domain, found.modes[kept], amplitudes[kept])

    def constituents(self, group: Group, which: Any = slice(None)) -> Constituents:
        modes, variances, errors = (each[which] for each in self.harmonics[:3])
        both, periods = np.c_[variances, variances], 1 / self._unlisted
        return Constituents(np.zeros(0), modes, both, group, errors=errors, unlisted=periods)

    def weak_modes(self) -> Ints:
        """As many of the cheapest other modes as can be afforded, no two of one frequency."""
        record, strong, rows = self.record, self.harmonics.modes, len(self.data.sampled)
        count = min(rows, int((BACKGROUND_WORK / rows) ** 0.5) // 2 - len(strong))
        if count <= 0:
            return strong[:0]
        modes = np.vstack([0 * strong[:1], strong, record.candidates])
        cycles = np.abs(modes @ record.rates) * record.span
        first = np.sort(np.unique(np.rint(cycles / SAME_CYCLES), return_index=True)[1])
        return modes[first[first > len(strong)][:count]]

    @cached_property
    def search(self) -> Search:
        """Among the record's parts, for what the harmonics leave of the samples."""
        found, rows = self.harmonics, self.data.sampled.take(_runs(self.record.times))
        waves = self._waves().at_angles(self.data.samples.angles[rows.index])
        left = replace(rows, values=rows.values - waves)
        data = replace(self.data, batches=(left,))
        noise = WhiteNoise(np.log([found.residuals.var() + LEAST_NOISE]))
        centre = Centre(np.zeros(data.samples.q), known=True)
        slow = [self.constituents(Group(), found.slow)] if found.slow.any() else []
        with blas_threads():
            search = Search(Model((*slow, Constant(), *self._given), noise, centre), data)
            search.climb(self.proposers)
            search.climb([partial(propose_lags, modes=found.modes)])
        return search

    @property
    def _given(self) -> list[Term]:
        terms: list[Term] = [Effects()] if self.data.samples.side.size else []
        return [*terms, self.drift] if self.trend and self.drift else terms

    @property
    def _is_plain(self) -> bool:
        """Whether it is not worth a search. The default fit's own still tries the same parts."""
        rows, samples = self.data.sampled, self.data.samples
        if samples.q > 1 or self._given or len(rows) < FEWEST_ROWS:
            return False
        record = self.record.take(part := _runs(self.record.times))
        with blas_threads():
            angles, values = record.angles[:, 0], rows.values[part]
            return is_steady(record.times, angles, values, record.weights, self._is_short)

    def added_to(self, model: Model, found: Model | None = None) -> Model:
        """`model` with the side terms and the noise that were `found`; by default, the best."""
        if self.clock is None or self._is_plain:
            return model.plus(*self._given)
        found = found or self.search.best.model
        terms = [term for term in found.terms if isinstance(term, SideTerm)]
        if not (self.is_one_clock or is_record(found) or self._size_variance):
            return model
        own, others = found.noise.parameters, model.noise.parameters[1:]
        noise = replace(found.noise, parameters=np.r_[own[0], others, own[1:]])
        return replace(model.plus(*terms, *self._wander), noise=noise)


def below_nyquist(data: Data, model: Model) -> Data:
    """Errors with a memory hold slow waves, which none faster than the sampling may alias."""
    if not isinstance(model.noise, CorrelatedNoise):
        return data
    rows, clock = data.sampled, Clock.read(model.noise.clock)
    record = Record.of(data.samples, clock, rows.index, np.ones(len(rows)))
    with np.errstate(divide="ignore"):
        limits = np.maximum(record.nyquist / np.abs(record.rates), ALIASED_ORDER)
    return replace(data, nyquist=np.minimum(data.nyquist, limits))


def _gaps(progress: Floats) -> Floats:
    """The ends of each gap that is far longer than the usual step, if such fill half the record."""
    seen = np.unique(progress)
    steps = np.diff(seen)
    (long,) = np.nonzero(steps > np.maximum(LONG_GAP * np.median(steps), 1 / MOST_WALKS))
    return np.c_[seen[long], seen[long + 1]][: len(long) * (steps[long].sum() > 0.5)]


def _edges(times: Floats) -> list[float]:
    """The record's end, and the middle of its longest gap if waves can slip out of step there."""
    seen = np.unique(times)
    start, end = seen[np.diff(seen).argmax() :][:2]
    return [seen[-1], (start + end) / 2][: 1 + bool(end - start > 2 * OUT_OF_STEP * np.ptp(seen))]


def _runs(times: Floats) -> Ints:
    """Rows from all over the record that still show how neighbours differ."""
    if len(times) <= RUNS * RUN:
        return np.arange(len(times))
    ends = np.linspace(0, len(times), RUNS + 1).astype(int)
    starts = np.random.default_rng(0).integers(ends[:-1], ends[1:] - RUN + 1)
    return np.sort(np.argsort(times)[np.add.outer(starts, np.arange(RUN)).ravel()])


def require_aperiodic(samples: Samples) -> None:
    """Refuse a side term that is a smooth function of the inputs, which T could replace."""
    domain, index = samples.domain, _runs(np.arange(len(samples), dtype=float))
    size = min(len(index) / ROWS_PER_WALK, SMOOTH_TERMS)
    if not samples.side.names or domain.wound or (degree := degree_for(size, domain.q)) <= 1:
        return
    waves = design_matrix(Space.of(domain, degree), samples.angles[index])
    columns = samples.side.columns[index, : len(samples.side.names)]
    left = columns - waves @ np.linalg.lstsq(waves, columns, rcond=PERIODIC)[0]
    for j in np.flatnonzero(left.std(axis=0) < PERIODIC * columns.std(axis=0)):
        raise InputError(
            f"The covariate {samples.side.names[j]!r} is itself a smooth function of "
            f"{', '.join(domain.names)}, so its effect cannot be told from the periodic part. "
            "Leave it out, or list the `frequencies` that the periodic part has."
        )
