"""The terms beside the periodic function. Observations other than the samples do not see them."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import orth
from scipy.spatial import KDTree
from scipy.special import expit

from mintorus.gp.data import Data
from mintorus.gp.model import LEVEL_DEVIATION, Columns, Context, Term
from mintorus.gp.record.clock import Clock
from mintorus.gp.record.noise import Filter
from mintorus.gp.record.sampling import Record
from mintorus.gp.waves import FREE, Tabulated
from mintorus.linalg.least_squares import least_squares
from mintorus.runtime.arrays import Floats, Ints
from mintorus.torus.beside import SideBasis, Sites
from mintorus.torus.frequencies import Space
from mintorus.torus.groups import Group
from mintorus.torus.orbits import symmetric_sums
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples
from mintorus.torus.trend import TrendBasis

PART_COST = 2.0  # odds of 1 to 7
# A level often moves between campaigns. This is taken off that cost, and shared among the gaps.
CAMPAIGN_ODDS = 3.0
SHIFT_DEVIATION = 1.5  # of the log variance that is expected of a trend across campaigns
BEND_COST = 5.0  # a covariate is linear unless the data leave little doubt
# A record holds few turns of its trend, so their variance is as doubtful as Student's t has it with
# four degrees of freedom.
FEW_TURNS = 2.0
OUT_OF_STEP = 0.05  # of the record: in twice this, waves one cycle apart slip by 36 degrees
DISTINCT = 1e-5  # of the largest singular value, and above the error of a transform


@dataclass(frozen=True, eq=False)
class SideTerm(Term):
    """Dense columns. Each of the `parameters` is the log variance of some of their weights."""

    @abstractmethod
    def rows(self, samples: Samples, sites: Sites) -> Floats:
        """The columns at any `sites`."""

    def groups(self, size: int) -> Floats:
        """For each parameter, 1 at the columns whose variance it is."""
        return np.ones((len(self.parameters), size))

    def unresolved(self, samples: Samples, sites: Sites, weights: Floats) -> Floats | float:
        """The variance of what the columns leave out, if they have these `weights`."""
        return 0.0

    def at_samples(self, data: Data) -> Floats:
        return self.rows(data.samples, Sites.of(data.samples, data.sampled.index))

    def columns(self, context: Context) -> Columns:
        rows = self.at_samples(data := context.data)
        if data.batches[1:]:
            rows = np.pad(rows, [(0, len(data) - len(rows)), (0, 0)])
        groups = self.groups(rows.shape[1])
        logs = self.parameters @ groups if len(groups) else np.full(rows.shape[1], np.log(FREE**2))
        return Columns(None, rows, logs, groups)

    def hyperprior(self) -> tuple[Floats, Floats]:
        ones = np.ones(len(self.parameters))
        return -2 * ones, LEVEL_DEVIATION / 2 * ones

    def scaled(self, factor: float) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class Effects(SideTerm):
    """The covariates' slopes and the labels' offsets, which are all but free."""

    kind: ClassVar[str] = "effects"
    parameters: Floats = field(default_factory=lambda: np.zeros(0))

    def rows(self, samples: Samples, sites: Sites) -> Floats:
        return sites.side


@dataclass(frozen=True, eq=False)
class Bend(SideTerm):
    """A smoothing spline in one `covariate`, beside its slope."""

    kind: ClassVar[str] = "bend"
    covariate: int

    @property
    def cost(self) -> float:
        return BEND_COST

    def rows(self, samples: Samples, sites: Sites) -> Floats:
        return SideBasis(samples, (self.covariate,)).curve(
            self.covariate, sites.side[:, self.covariate]
        )


@dataclass(frozen=True, eq=False)
class Shapes(SideTerm):
    """How each label's curve differs from the mean one, as a star's amplitude does by band."""

    kind: ClassVar[str] = "shapes"

    @property
    def cost(self) -> float:
        return BEND_COST

    def rows(self, samples: Samples, sites: Sites) -> Floats:
        return SideBasis(samples).shapes(sites)


@dataclass(frozen=True, eq=False)
class Drift(SideTerm):
    """A local linear trend: a mean slope, a random walk of the level, and one of the slope.

    If there are `gaps` between campaigns, a third walk moves only in those, as an instrument's zero
    does. The walks' log variances are counted from the slope's, since what has moved far may well
    turn. The fields are those of a `TrendBasis`.

    A few campaigns can agree by chance, and then say little of the variances. So with gaps, the
    first parameter is held near one that is `expected`, which allows for a shift beyond the noise.
    """

    kind: ClassVar[str] = "drift"
    column: int
    low: float
    high: float
    count: int
    gaps: Floats = field(default_factory=lambda: np.zeros((0, 2)), kw_only=True)
    expected: float | None = field(default=None, kw_only=True)

    def basis(self, samples: Samples) -> TrendBasis:
        return TrendBasis(self.column, self.low, self.high, self.count, self.gaps.reshape(-1, 2))

    @property
    def cost(self) -> float:
        return PART_COST - (CAMPAIGN_ODDS / len(self.gaps) if len(self.gaps) else 0)

    def rows(self, samples: Samples, sites: Sites) -> Floats:
        return self.basis(samples).rows(sites.points)

    @property
    def _shared(self) -> Floats:
        """From the parameters to the log variances of the slope and of each walk."""
        matrix = np.eye(len(self.parameters), 4)
        matrix[0], matrix[3:] = 1, matrix[3:] * bool(len(self.gaps))
        return matrix

    def groups(self, size: int) -> Floats:
        return np.repeat(self._shared, [1, self.count, self.count, len(self.gaps)], axis=1)

    def hyperprior(self) -> tuple[Floats, Floats]:
        if self.expected is not None:
            # What differs between campaigns is likelier a shift than a slope, and least a bend.
            return np.array([self.expected, 0, -3, 2]), np.array([SHIFT_DEVIATION, 3, 3, 3])
        others = np.zeros(2 + bool(len(self.gaps)))
        return np.r_[-2, others], np.r_[LEVEL_DEVIATION / 2, others + 3]

    @property
    def remainder(self) -> float:
        """The variance of the walks' further terms, which are too quick to tell from the noise."""
        _, level, slope, _ = np.exp(self.parameters @ self._shared)
        first = np.pi * (self.count + 0.5)
        return float(level / first + slope / (3 * first**3)) / np.pi if self.count else 0.0

    def unresolved(self, samples: Samples, sites: Sites, weights: Floats) -> Floats:
        """Past an end the walks go on, from a level and a slope that the series only nears.

        The curve may also go on bending as it did, which a smooth walk's variance does not show.
        Midway in a gap, a new campaign's own level has three times a tied-down walk's variance.
        """
        basis = self.basis(samples)
        _, level, slope, between = np.exp(self.parameters @ self._shared)
        u, lengths = basis.progress(sites.points), np.diff(basis.gaps)[:, 0]
        ahead, tail = np.abs(u - u.clip(0, 1)), 2 / (np.pi**2 * (self.count + 0.5))
        crossed = basis.crossed(u)
        variances = (
            level * (ahead + np.minimum(ahead, tail))
            + slope * ahead**2 * (ahead / 3 + tail)
            + between * (ahead * lengths.sum() + 3 * crossed * (1 - crossed) @ lengths)
            + basis.departure(u, weights) ** 2
        )
        return FEW_TURNS * variances * basis.factors(sites.points) ** 2


@dataclass(frozen=True, eq=False)
class Growth(Drift):
    """A trend that the season grows with, as sales do. Each column is multiplied by 1 + g T(x).

    T has these `modes` and `coefficients`, and is at most 1 in size at the samples. The last
    parameter is the logit of g, so that the level rises and falls together at every phase.
    """

    kind: ClassVar[str] = "growth"
    modes: Ints
    coefficients: Floats

    @property
    def cost(self) -> float:
        return super().cost + PART_COST

    def basis(self, samples: Samples) -> TrendBasis:
        amplitudes = expit(self.parameters[-1]) * self.coefficients @ np.array([1, -1j])
        season = TrigPolynomial.from_amplitudes(samples.domain, self.modes, amplitudes)
        return replace(super().basis(samples), season=season)

    def hyperprior(self) -> tuple[Floats, Floats]:
        means, deviations = super().hyperprior()
        return np.append(means, -1.0), np.append(deviations, 2.0)

    def columns(self, context: Context) -> Columns:
        columns, data = super().columns(context), context.data
        factors = self.basis(data.samples).factors(data.samples.x[data.sampled.index])
        slopes = np.zeros((len(self.parameters), len(data)))
        slopes[-1, : len(factors)] = (1 - 1 / factors) * expit(-self.parameters[-1])
        rows = np.asarray(columns.basis)
        return Columns(
            None, rows, columns.log_variances, columns.slopes, lambda w: slopes * (rows @ w)
        )


@dataclass(frozen=True, eq=False)
class Wander(SideTerm):
    """Waves that do not stay as they were from `low` to `high`.

    A season changes shape. Or the record cannot part two waves, such as K2 and S2 in a month of
    tides, and one stands in for both until they slip out of step. The term has no columns. It adds
    its `variance` away from the samples, and `growth` times as much more a record's length away.
    """

    kind: ClassVar[str] = "wander"
    column: int
    low: float
    high: float
    variance: float
    growth: float

    def rows(self, samples: Samples, sites: Sites) -> Floats:
        return np.zeros((len(sites.points), 0))

    def unresolved(self, samples: Samples, sites: Sites, weights: Floats) -> Floats:
        basis = TrendBasis(self.column, self.low, self.high, 0)
        seen = KDTree(np.unique(basis.progress(samples.x))[:, None])
        ahead = np.minimum(seen.query(basis.progress(sites.points)[:, None])[0], 1)
        return -self.variance * (1 + self.growth * ahead) * np.expm1(-ahead / OUT_OF_STEP)


@dataclass(frozen=True, eq=False)
class Lags(SideTerm):
    """Errors that follow the covariates with a lag, as demand follows a holiday's first midnight.

    Under correlated noise, a covariate's effect is read from its quickest changes, and that is
    wrong if y answers slowly. These columns are the covariates, smoothed over the noise's memory
    and made orthogonal to the model. With them the effect is that of ordinary least squares
    (Mundlak, 1978), and the evidence for them is Hausman's test. They are noise, so no forecast has
    them.
    """

    kind: ClassVar[str] = "lags"
    modes: Ints
    bent: Floats
    clock: Floats
    memory: float

    @property
    def cost(self) -> float:
        return BEND_COST

    def rows(self, samples: Samples, sites: Sites) -> Floats:
        return np.zeros((len(sites.points), self._columns(samples).shape[1]))

    def at_samples(self, data: Data) -> Floats:
        return self._columns(data.samples)[data.sampled.index]

    def _columns(self, samples: Samples) -> Floats:
        known = _LAGS.setdefault(samples, {})
        if (key := (self.modes.tobytes(), self.bent.tobytes(), self.memory)) not in known:
            known[key] = self._computed(samples)
        return known[key]

    def _computed(self, samples: Samples) -> Floats:
        ones = np.ones(len(samples))
        record = Record.of(samples, Clock.read(self.clock), np.arange(len(samples)), ones)
        space = Space(np.vstack([self.modes, np.zeros(samples.q, int)]), samples.domain.even)
        waves = least_squares(record.operator(space), np.full(space.size, FREE), ones)

        def unexplained(columns: Floats) -> Floats:
            return np.column_stack([waves.solve(each).residuals for each in columns.T])

        basis = SideBasis(samples, tuple(map(int, self.bent)))
        own = orth(unexplained(basis.rows(Sites.of(samples))), DISTINCT)
        # The noise's memory shortens once these columns take their part of it.
        processes = [Filter.of(record.times, self.memory / k, k, ones) for k in (1, 4)]
        smoothed = np.column_stack([each.correlated(one) for each in processes for one in own.T])
        smoothed = unexplained(smoothed)
        return orth(smoothed - own @ (own.T @ smoothed), DISTINCT) * len(samples) ** 0.5


_LAGS: WeakKeyDictionary[Samples, dict[tuple[bytes, bytes, float], Floats]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False, kw_only=True)
class Constituents(Tabulated):
    """The waves of `find_harmonics`, with the variance that the noise near each one gives it.

    A tide's noise is far stronger beside its waves than any one process has it.
    """

    kind: ClassVar[str] = "spectrum"
    errors: Floats
    unlisted: Floats = field(default_factory=lambda: np.zeros(0))
    """The periods of strong waves that are no combination of the listed ones."""

    @property
    def shrunk_errors(self) -> Floats:
        return 1 / (1 / self.errors[:, None] + 1 / self.variances)

    def least_errors(self, context: Context) -> Floats:
        """For each column, the least that its weight's posterior variance should be."""
        return np.exp(replace(self, variances=self.shrunk_errors).columns(context).log_variances)


@dataclass(frozen=True, eq=False)
class Background(Term):
    """Waves too weak to stand out alone. Their variances fall as a power of each frequency.

    The `parameters` are the level, the fall for each period that a mode combines, and the powers.
    """

    kind: ClassVar[str] = "background"
    modes: Ints
    group: Group

    @property
    def cost(self) -> float:
        return -PART_COST  # the odds are for it, since a real cycle is seldom a few pure waves

    def hyperprior(self) -> tuple[Floats, Floats]:
        ones = np.ones(self.modes.shape[1])
        return np.r_[0, 1, 3 * ones], np.r_[LEVEL_DEVIATION / 2, 2, 2 * ones]

    def columns(self, context: Context) -> Columns:
        even = context.data.samples.domain.even
        sums = symmetric_sums(self.group, self.modes, even, context.centre)
        orders = np.abs(sums.modes.T)
        slopes = np.vstack([np.ones(len(sums.modes)), -(orders > 0).sum(axis=0), -np.log1p(orders)])
        return Columns(sums, None, self.parameters @ slopes, slopes)
