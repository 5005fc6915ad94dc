"""How far off a record's forecasts will be, and what its summary says of that."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from mintorus.gp.posterior import Posterior
from mintorus.gp.record.clock import Clock
from mintorus.gp.record.noise import CorrelatedNoise
from mintorus.gp.record.terms import (
    Constituents,
    Drift,
    Lags,
    Wander,
)
from mintorus.runtime.arrays import Floats, Ints
from mintorus.torus.beside import Sites
from mintorus.torus.trend import TrendBasis

STRETCHES = 8
AHEAD = 0.25  # of the record's length: where the summary gives a forecast's error
SOME_ROWS = 300  # whose mean posterior variance stands for that of all


def forecast_errors(posterior: Posterior, with_trend: bool = True) -> Floats:
    """Each sample less what a forecast would say of it, which knows nothing of the noise there."""
    weights = posterior.weights.copy()
    for term, span in zip(posterior.model.terms, posterior.spans, strict=True):
        weights[span] *= not isinstance(term, Lags if with_trend else Lags | Drift)
    data = posterior.data
    return (data.values - posterior.design.forward(weights))[: len(data.sampled)]


def optimism(posterior: Posterior) -> float:
    """What the mean square of `forecast_errors` lacks, since the fit has seen the same weather.

    It is twice the fit's variance (Efron, 2004).
    """
    rows = posterior.design.rows(posterior.data.sampled.some(SOME_ROWS))
    level = posterior.solver.variance(rows.mean(axis=0, keepdims=True))
    lines = [term for term in posterior.model.terms if isinstance(term, Constituents)]
    near_waves = sum(term.shrunk_errors.mean(axis=1).sum() for term in lines)
    return float(2 * max(posterior.solver.variance(rows).mean(), near_waves) - level[0])


def unsteadiness(posterior: Posterior, rows: Ints, scores: Floats) -> float:
    """A factor on the size of correlated errors, since one forecast may fall in a stormy season.

    The log mean square of the `scores` at these `rows` varies between stretches of the record. The
    factor allows for a third of a standard deviation of what chance does not explain of that.
    """
    data, noise = posterior.data, posterior.model.noise
    assert isinstance(noise, CorrelatedNoise)
    order = np.argsort(Clock.read(noise.clock).times(data.samples)[data.sampled.index[rows]])
    stretches = np.array_split(scores[order], min(STRETCHES, len(order)))
    logs = np.log([np.mean(each**2) + 1 / len(order) for each in stretches])
    chance = 2 * len(logs) * (1 / len(order) + noise.memory / noise.span)
    return float(np.exp(np.sqrt(max(logs.var(ddof=1) - chance, 0)) / 3 / 2))


def notes(posterior: Posterior) -> Iterator[str]:
    """Name the strongest wave that the listed periods cannot make."""
    samples = posterior.data.samples
    for term in posterior.model.terms:
        if isinstance(term, Constituents) and len(term.unlisted):
            column = samples.domain.columns[TrendBasis.along(samples, 0).column]
            period = f"{term.unlisted[0]:.4g} {column.time_unit or 'in ' + column.name}"
            yield (
                f"A strong wave with a period near {period} is no combination of the listed "
                "periods, and counts as noise. If it is steady, add its exact period to them."
            )


def findings(posterior: Posterior) -> Iterator[tuple[str, Any]]:
    noise, data = posterior.model.noise, posterior.data
    terms = zip(posterior.model.terms, posterior.spans, strict=True)
    if moving := [(term, span) for term, span in terms if isinstance(term, Drift | Wander)]:
        first, sites = moving[0][0], Sites.of(data.samples, [0])
        ahead, column = AHEAD * (first.high - first.low), data.samples.domain.columns[first.column]
        sites.points[:, first.column] = first.high + ahead
        row, variance = np.zeros((1, len(posterior.prior))), noise.of_new_sample(data)
        for term, span in moving:
            row[:, span] = term.rows(data.samples, sites)
            variance += term.unresolved(data.samples, sites, posterior.weights[span])[0]
            if isinstance(term, Drift):  # the noise has taken it in, so it is no larger
                remainder = min(term.remainder, noise.of_new_sample(data))
                yield "trend_remainder", data.scale * remainder**0.5
        error = data.scale * float(posterior.solver.variance(row)[0] + variance) ** 0.5
        where = {"input": column.name, "time_unit": column.time_unit}
        yield "forecast", where | {"ahead": ahead, "error": error}
    if isinstance(noise, CorrelatedNoise):
        yield (
            "correlated_noise",
            {
                "input": (column := data.samples.domain.columns[int(noise.clock[0])]).name,
                "time_unit": column.time_unit,
                "level": data.scale * noise.variance**0.5,
                "memory": noise.memory,
            },
        )
