"""All of the model but its periodic part: side terms, a trend, and the noise."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.legendre import legvander

from mintorus.gp.periods.noise import Process, TrialNoise, log_evidence
from mintorus.gp.periods.rows import Rows, median
from mintorus.linalg.batch import Batch
from mintorus.runtime.arrays import Floats

WILD = 2.0  # deviations, at which residuals are clipped
MEDIAN_SQUARE = 0.455  # of a standard normal
LEAST_JITTER = 0.25  # of the median stated variance, so that no row is trusted without limit
STRONG = 5.0  # the log Bayes factor that admits a trend or red noise
ROWS_PER_TREND_TERM, HIGHEST_TREND, TREND_ROUNDS = 8, 8, 3
LEAST_VARIANCE = 1e-26  # of values scaled to 1; smaller residuals are rounding
# Until a period is tried, a narrow dip looks like outliers. So only this share of the rows is
# distrusted at first, and any that are more than this many deviations out.
RARE, GROSS = 0.02, 10.0
COMPASS = 1.4 * np.array([[0, 1], [0, -1], [1, 0], [-1, 0], [1, 1], [-1, -1], [0, 0.5], [0, -0.5]])
FARTHEST = 14.0  # e-folds that the red noise's parameters may move


@dataclass(frozen=True)
class Baseline:
    """The `side` terms' columns, one to a row, and the noise of these `rows`, up to a factor."""

    rows: Rows
    side: Floats
    residuals: Floats
    variances: Floats
    weights: Floats
    """1, or less for an outlier. They divide the variances."""
    red: Process | None = None
    white_share: float = 1.0
    """Of the residuals' variance, the part that is not red."""

    @classmethod
    def of(cls, rows: Rows, curve: Floats | float, longest: float) -> Baseline:
        """The likeliest one beside the periodic `curve`. Its trend is slower than `longest`."""
        fixed = np.vstack([rows.members, rows.covariates.T])
        degree = min(1 + int(rows.span / longest), len(rows) // ROWS_PER_TREND_TERM, HIGHEST_TREND)
        places = 2 * (rows.times - rows.times[0]) / (rows.span or 1) - 1
        side = np.vstack([fixed, legvander(places, degree).T[1:]])
        found = _with_white_noise(rows, side, centred := rows.centred(rows.values - curve))
        for _ in range(TREND_ROUNDS):  # a trend hides outliers, and they bend it
            found = replace(found, side=side, residuals=centred)._with_trend(len(fixed))
            if len(found.side) == len(rows.members):
                break
            found = _with_white_noise(rows, found.side, rows.centred(found.residuals))
            if not has_many_gross(found.weights):
                break
        return found._with_red_noise()

    @classmethod
    def straight(cls, rows: Rows) -> Baseline:
        """With a straight trend and independent errors, whatever the rows say."""
        side = np.vstack([rows.members, rows.covariates.T, rows.times / rows.span])
        return _with_white_noise(rows, side, rows.centred(rows.values))

    @property
    def freedom(self) -> int:
        return len(self.rows) - len(self.side)

    @property
    def scatter(self) -> float:
        """The variance of a typical residual."""
        return median(self.variances) / self.white_share

    def trusting(self) -> Baseline:
        """The same, if its gross outliers are a tall pulse instead."""
        squares = self.residuals**2 / self.variances * self.white_share
        weights = _clipping(squares / _rare_level(squares))
        factor = max(float(np.mean(squares * weights)), 1)
        plain = np.full(len(squares), factor * self.scatter)
        return replace(self, variances=plain, weights=weights, red=None, white_share=1.0)

    def white(self) -> Baseline:
        """The same, if its red noise is a smooth curve instead."""
        return replace(self, variances=self.variances / self.white_share, red=None, white_share=1.0)

    def noise(self, weights: Floats | float = 1.0) -> TrialNoise:
        return TrialNoise(self.rows.times, self.variances / weights, self.red)

    def innovations(self) -> Floats:
        """The residuals for a periodogram: clipped, whitened, weighted, and of mean square 1."""
        noise = self.noise()
        clipped = self.rows.centred(self.residuals) * np.sqrt(self.weights)
        columns = noise.whiten(np.vstack([self.side, clipped]) / noise.deviations)
        coefficients = Batch(columns @ columns.T, np.full(len(self.side), np.inf)).solve()
        weighted = (columns[-1] - coefficients @ columns[:-1]) / noise.deviations
        return weighted / (math.sqrt(weighted @ weighted / len(weighted)) or 1)

    def _bordered(self) -> tuple[Floats, Floats]:
        noise = self.noise(self.weights)
        columns = noise.whiten(np.vstack([self.side, self.residuals]) / noise.deviations)
        return columns @ columns.T, noise.log_determinant

    def _evidence(self) -> float:
        bordered, log_noise = self._bordered()
        objective, log_determinant = Batch(bordered, np.full(len(self.side), np.inf)).statistics()
        return float(log_evidence(objective, log_determinant + log_noise, self.freedom))

    def _with_trend(self, fixed: int) -> Baseline:
        """Keep the terms past the `fixed` ones that Schwarz's criterion wants, and fit them."""
        count, (bordered, _) = len(self.rows), self._bordered()
        free = np.full(len(self.side), np.inf)
        objectives = Batch(bordered, free).nested_objectives()[fixed:]
        terms = np.arange(len(objectives))
        costs = (count * np.log(objectives) + terms * math.log(count)) / 2 + STRONG * (terms > 0)
        size = fixed + int(np.argmin(costs))
        fitted = Batch(bordered, free[:size]).solve() @ self.side[:size]
        return replace(self, side=self.side[:size], residuals=self.residuals - fitted)

    def _with_red_noise(self) -> Baseline:
        """Add the likeliest process, by a compass search, if neighbours in time are alike."""
        standard = self.residuals * np.sqrt(self.weights / self.variances)
        alike, total = max(float(standard[1:] @ standard[:-1]), 0), standard @ standard
        if len(standard) * alike**2 <= 2 * STRONG * total**2 or not self.rows.span:
            return self
        gaps = np.diff(self.rows.times)
        first = np.array([median(self.variances), 3 * median(gaps[gaps > 0])])

        def at(point: Floats) -> Baseline:
            return replace(self, red=Process(*first * np.exp(point)))

        point = np.zeros(2)
        best = at(point)._evidence()
        for move in COMPASS:
            while np.abs(point + move).max() <= FARTHEST:
                if (evidence := at(point + move)._evidence()) < best + 0.5:
                    break
                best, point = evidence, point + move
        if best < self._evidence() + STRONG:
            return self
        bordered, _ = at(point)._bordered()
        scale = Batch(bordered, np.full(len(self.side), np.inf)).statistics()[0] / self.freedom
        red = Process(*first * np.exp(point) * [scale, 1])
        return replace(self, variances=self.variances * scale, red=red, white_share=float(scale))


def _with_white_noise(rows: Rows, side: Floats, residuals: Floats) -> Baseline:
    """The stated variances plus the jitter that the `residuals` show, and then scaled to them."""
    variances, squares = np.ones_like(residuals), residuals**2
    if rows.stated is not None:
        usual = median(rows.stated)
        variances = rows.stated + max(median(squares) / MEDIAN_SQUARE - usual, LEAST_JITTER * usual)
    ratios = squares / variances
    scale = max(median(ratios) / MEDIAN_SQUARE or ratios.mean(), LEAST_VARIANCE)
    ratios /= scale
    edge = _rare_level(ratios[ratios < GROSS**2])
    return Baseline(rows, side, residuals, variances * scale, _clipping(ratios / edge))


def has_many_gross(weights: Floats) -> bool:
    """Whether more than the rare rows have the weights of gross outliers."""
    return bool((weights < (WILD / GROSS) ** 2).sum() >= 2 + RARE * len(weights))


def _rare_level(squares: Floats) -> float:
    """The factor on the variance that leaves only the rarest of these `squares` outliers."""
    rare = -min(int(2 + RARE * len(squares)), len(squares))
    return max(np.partition(squares, rare)[rare] / WILD**2, 1) if rare else 1.0


def _clipping(squares: Floats) -> Floats:
    """The weights that clip standardised residuals with these `squares`."""
    return WILD**2 / np.maximum(squares, WILD**2)
