"""Errors with a memory: independent ones, plus an Ornstein-Uhlenbeck (Matern 1/2) process in time.

Take from each error phi = exp(-gap / memory) times the one before. What is left has a tridiagonal
covariance L D L' at any spacing, so whitening is two bidiagonal steps, as in a Kalman filter.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg.lapack import dpttrf, dtbtrs

from mintorus.gp.data import Data
from mintorus.gp.model import LEVEL_DEVIATION
from mintorus.gp.noise import WhiteNoise
from mintorus.gp.posterior import Posterior
from mintorus.gp.record.clock import Clock
from mintorus.linalg.normal import NormalMatrix
from mintorus.linalg.operators import Dense, Index, Operator
from mintorus.runtime.arrays import EPS, Floats, Ints

MEMORY_COST = 3.0  # odds of 1 to 20, so that independent errors are seldom taken for correlated
LONGEST_MEMORY = 0.05  # of the record. Anything slower is the trend's.
STEP = 1e-5  # in a logarithm, for a finite difference
PROBES = 6  # draws that estimate a trace, when there are too many columns to sum it
BLOCK_ENTRIES = 2**20


class Filter:
    """For rows in the `order` of time, with these `gaps` before them in units of the memory."""

    def __init__(self, order: Ints, gaps: Floats, variance: Floats, white: Floats) -> None:
        self.order, self._phi = order, np.exp(-gaps)
        self._fresh, white = -variance * np.expm1(-2 * gaps), white[order]
        below = -self._phi[1:] * white[:-1]
        diagonal = self._fresh + white - np.append(0, self._phi[1:] * below)
        pivots, factors, _ = dpttrf(diagonal * (1 + 4 * EPS), below)  # definite despite rounding
        self._factors = np.append(0, factors)
        self.variances = self.unsorted(np.maximum(pivots, white))

    @classmethod
    def of(cls, times: Floats, memory: float, variance: float, white: Floats) -> Filter:
        """The first rows are at `times`. Further rows of `white` have no part in the process."""
        count, rows = len(times), np.arange(len(white))
        order = np.r_[np.argsort(times, kind="stable"), rows[count:]]
        gaps = np.full(len(white), np.inf)
        gaps[1:count] = np.diff(times[order[:count]]) / memory
        return cls(order, gaps, variance * (rows < count), white)

    def unsorted(self, rows: Floats) -> Floats:
        result = np.empty(rows.shape)
        result[self.order] = rows
        return result

    def blocks(
        self, rows_at: Callable[[Ints], Floats], width: int
    ) -> Iterator[tuple[Ints, Floats]]:
        """The whitened rows of a matrix, some at a time, each block with its indices."""
        step, last, carried = max(BLOCK_ENTRIES // width, width), np.zeros(width), np.zeros(width)
        for start in range(0, len(self.order), step):
            part = slice(start, start + step)
            rows, phi = rows_at(self.order[part]), self._phi[part, None]
            changes = np.array(rows, order="F")
            changes[1:] -= phi[1:] * changes[:-1]
            changes[0] -= phi[0] * last + self._factors[start] * carried
            whitened = _solve_bidiagonal(self._factors[part], changes)
            last, carried = rows[-1], whitened[-1].copy()
            yield self.order[part], whitened

    def whiten(self, rows: Floats) -> Floats:
        """Each row less its prediction from the earlier ones."""
        matrix = rows.reshape(len(rows), -1)
        result = np.empty(matrix.shape)
        for index, block in self.blocks(matrix.__getitem__, matrix.shape[1]):
            result[index] = block
        return result.reshape(rows.shape)

    def adjoint(self, weights: Floats) -> Floats:
        solved = _solve_bidiagonal(self._factors, weights[self.order], "T")
        solved[:-1] -= self._phi[1:] * solved[1:]
        return self.unsorted(solved)

    def correlated(self, weights: Floats) -> Floats:
        """The covariance matrix of the process, times `weights`."""
        backwards = _solve_bidiagonal(-self._phi, weights[self.order], "T")
        return self.unsorted(_solve_bidiagonal(-self._phi, self._fresh * backwards))

    def deviance(self, errors: Floats) -> float:
        """Minus twice the log density of a vector of errors, or of columns that add up to one."""
        squares = np.square(self.whiten(errors)).sum(axis=1)
        return float(np.sum(squares / self.variances + np.log(self.variances)))


def _solve_bidiagonal(below: Floats, right: Floats, transposed: str = "N") -> Floats:
    """With ones on the diagonal, and `below[i]` beside that of row i."""
    band = np.zeros((2, len(below)), order="F")
    band[1, :-1] = below[1:]
    return dtbtrs(band, right, uplo="L", trans=transposed, diag="U", overwrite_b=True)[0]


class Whitened(Operator):
    """Another operator, with each of its columns whitened."""

    def __init__(self, inner: Operator, whitener: Filter) -> None:
        self.inner, self._filter, self.shape = inner, whitener, inner.shape

    def forward(self, coefficients: Floats) -> Floats:
        return self._filter.whiten(self.inner.forward(coefficients))

    def adjoint(self, weights: Floats) -> Floats:
        return self.inner.adjoint(self._filter.adjoint(weights))

    def rows(self, index: Index = slice(None)) -> Floats:
        wanted, places = np.unique(np.arange(self.shape[0])[index], return_inverse=True)
        matrix = np.empty((len(wanted), self.shape[1]))
        for own, block in self._filter.blocks(self.inner.rows, self.shape[1]):
            kept = np.isin(own, wanted, kind="table")
            matrix[np.searchsorted(wanted, own[kept])] = block[kept]
        return matrix[places]

    def add_gram(self, weights: Floats, normal: NormalMatrix) -> None:
        for own, block in self._filter.blocks(self.inner.rows, self.shape[1]):
            normal.add_rows(block, weights[own])

    @property
    def sizes(self) -> Floats:
        return 2 * self.inner.sizes  # a prediction is at most a mean of earlier rows


@dataclass(frozen=True, eq=False, kw_only=True)
class CorrelatedNoise(WhiteNoise):
    """After the `parameters` of `WhiteNoise` come the process's log variance and its log memory.

    Time is that of the `clock`. The memory is counted in the `span` of the record without the gaps
    between its campaigns, and its rate of decay has 1 / LONGEST_MEMORY added. Other observations
    than the samples keep independent errors.
    """

    kind: ClassVar[str] = "correlated"
    clock: Floats
    span: float

    @classmethod
    def from_residuals(
        cls, white: WhiteNoise, data: Data, clock: Clock, span: float, residuals: Floats
    ) -> CorrelatedNoise:
        """A first guess, from the correlations at the first two lags."""
        times = clock.times(data.samples)[data.sampled.index]
        errors = residuals[np.argsort(times)]
        total, one, two = (float(errors[k:] @ errors[: -k or None]) / len(errors) for k in range(3))
        decay = np.clip(two / one if one > 0 else 0, max(one / total, 0.3), 0.999)
        share = np.clip(one / total / decay, 0.1, 0.99)
        memory = np.median(np.diff(np.unique(times))) / span / -np.log(decay)
        logs = np.log([total * (1 - share), total * share, min(memory, LONGEST_MEMORY)])
        parameters = np.r_[logs[0], white.parameters[1:], logs[1:]]
        return cls(parameters, white.inflation, clock=np.array(clock), span=span)

    @property
    def cost(self) -> float:
        return MEMORY_COST

    @property
    def variance(self) -> float:
        return float(np.exp(self.parameters[-2]))

    @property
    def memory(self) -> float:
        """The time in which the correlation falls by e, in the clock's unit."""
        return self.span / float(np.exp(-self.parameters[-1]) + 1 / LONGEST_MEMORY)

    @property
    def white(self) -> WhiteNoise:
        return WhiteNoise(self.parameters[:-2], self.inflation)

    def forgetful(self) -> WhiteNoise:
        """Independent errors of the same variance."""
        parameters = self.parameters[:-2].copy()
        parameters[0] = np.logaddexp(parameters[0], self.parameters[-2])
        return WhiteNoise(parameters, self.inflation)

    def hyperprior(self) -> tuple[Floats, Floats]:
        means, deviations = self.white.hyperprior()
        return np.r_[means, -4.0, -5.0], np.r_[deviations, LEVEL_DEVIATION / 2, 3.0]

    def scaled(self, factor: float) -> Self:
        return replace(self, parameters=self.parameters + (1 - self._unit(-1)) * np.log(factor))

    def _unit(self, j: int) -> Floats:
        return np.eye(len(self.parameters))[j]

    def filter(self, data: Data) -> Filter:
        if data not in self._filters:
            times = Clock.read(self.clock).times(data.samples)[data.sampled.index]
            white = self.white.variances(data)
            self._filters[data] = Filter.of(times, self.memory, self.variance, white)
        return self._filters[data]

    @cached_property
    def _filters(self) -> WeakKeyDictionary[Data, Filter]:
        return WeakKeyDictionary()

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_filters"}

    def whiten(self, data: Data, rows: Floats) -> Floats:
        return self.filter(data).whiten(rows)

    def whiten_adjoint(self, data: Data, weights: Floats) -> Floats:
        return self.filter(data).adjoint(weights)

    def whiten_operator(self, data: Data, operator: Operator) -> Operator:
        if isinstance(operator, Dense):
            return Dense(self.whiten(data, operator.matrix))
        return Whitened(operator, self.filter(data))

    def variances(self, data: Data) -> Floats:
        return self.filter(data).variances

    def of_new_sample(self, data: Data) -> float:
        return self.white.of_new_sample(data) + self.variance

    def score(self, posterior: Posterior) -> tuple[Floats, Floats, Floats]:
        """By Fisher's identity, the gradient is that of the errors' expected log density."""
        data, design = posterior.data, posterior.design
        if posterior.formed:
            deviations = posterior.solver.covariance_root(design.rows())
        else:
            draws = posterior.solver.draws(PROBES, np.random.default_rng(0)) / PROBES**0.5
            deviations = np.column_stack([design.forward(each) for each in draws])
        errors = np.column_stack([data.values - design.forward(posterior.weights), deviations])
        here, white = self.filter(data), self.white.variances(data)
        weights = here.adjoint(posterior.found.multipliers)
        deviance, product = here.deviance(errors), here.correlated(weights) + white * weights
        gradient, directions, rows = [], [], []
        for j in range(len(self.parameters)):
            moved = replace(self, parameters=self.parameters + STEP * self._unit(j))
            there = moved.filter(data)
            gradient.append((deviance - there.deviance(errors)) / 2)
            change = there.correlated(weights) + moved.white.variances(data) * weights - product
            directions.append(here.whiten(change))
            rows.append(np.sum(np.log(there.variances / here.variances) ** 2) / STEP)
        return np.array(gradient) / STEP, np.array(directions) / STEP, np.array(rows) / STEP
