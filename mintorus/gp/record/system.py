"""A record's least squares as a small dense system, and what a fit reports of its parts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cholesky, qr, solve_triangular

from mintorus.gp.model import Model
from mintorus.gp.posterior import Posterior
from mintorus.gp.record.noise import CorrelatedNoise
from mintorus.gp.record.terms import (
    Bend,
    Constituents,
    Drift,
    Effects,
    Lags,
    Shapes,
    SideTerm,
    Wander,
)
from mintorus.linalg.primal import Primal
from mintorus.runtime.arrays import Floats, Ints
from mintorus.runtime.threads import blas_threads
from mintorus.torus.beside import SideBasis, Sites
from mintorus.torus.samples import Samples

JITTER = 1e-11  # of a normal matrix's diagonal, and above its rounding
STRETCHES = 8
AHEAD = 0.25  # of the record's length: where the summary gives a forecast's error
SOME_ROWS = 300  # whose mean posterior variance stands for that of all


class System(NamedTuple):
    """The misfit is ||`waves` u + `side` b - `target`||^2 + `rest`, in the user's units of y.

    u holds the polynomial's unknowns. `sizes` * b holds the weights of the columns of `basis`, and
    then of any that are only noise. Each b has the prior `deviation`.
    """

    waves: Floats
    side: Floats
    target: Floats
    rest: float
    basis: SideBasis
    sizes: Floats
    deviation: float


def is_record(model: Model) -> bool:
    """Whether the model is more than a polynomial with independent errors."""
    return any(isinstance(part, SideTerm | CorrelatedNoise) for part in model.parts)


def drifts(model: Model) -> bool:
    return any(isinstance(part, Drift | CorrelatedNoise) for part in model.parts)


def side_basis(samples: Samples, model: Model) -> SideBasis:
    bent = sorted(term.covariate for term in model.terms if isinstance(term, Bend))
    trends = [term.basis for term in model.terms if isinstance(term, Drift)]
    shaped = any(isinstance(term, Shapes) for term in model.terms)
    return SideBasis(samples, tuple(bent), trends[0] if trends else None, shaped)


def _side_columns(posterior: Posterior) -> Ints:
    """The places of the side terms' weights, in the order of `side_basis`."""
    kinds, places = [Effects, Bend, Shapes, Drift, Lags, Wander], np.arange(len(posterior.prior))
    found = sorted(
        (kinds.index(type(term)), getattr(term, "covariate", 0), index)
        for index, term in enumerate(posterior.model.terms)
        if isinstance(term, SideTerm)
    )
    return np.concatenate([places[:0], *(places[posterior.spans[i]] for _, _, i in found)])


def system(posterior: Posterior, waves: Ints, free: Ints) -> System:
    """The polynomial's unknowns weigh the columns `waves`. One in `free` is the constant."""
    data, side, sizes = posterior.data, _side_columns(posterior), np.sqrt(posterior.prior)
    with blas_threads(len(sizes)):
        matrix, target, rest = _compressed(posterior)
    matrix[:, waves] /= sizes[waves]
    matrix /= data.scale
    target = target + data.offset * matrix[:, free].sum(axis=1)
    basis = side_basis(data.samples, posterior.model)
    return System(matrix[:, waves], matrix[:, side], target, rest, basis, sizes[side], data.scale)


def _compressed(posterior: Posterior) -> tuple[Floats, Floats, float]:
    """R, z and r: the misfit is ||R w - z||^2 + r, for weights w in their prior deviations."""
    solver, sizes = posterior.solver, np.sqrt(posterior.prior)
    if posterior.formed:
        values = posterior.model.noise.whiten(posterior.data, posterior.data.values)
        both = np.column_stack([solver.operator.rows() * sizes, values])
        triangle = qr(both / np.sqrt(solver.noise)[:, None], mode="r")[0][: both.shape[1]]
        return triangle[:, :-1], triangle[:, -1], 0.0
    # R'R is the normal matrix, and the misfit's slope at the posterior mean gives z.
    assert isinstance(solver, Primal)
    lower = np.tril(solver.factor.lower)
    normal = lower @ lower.T
    np.fill_diagonal(normal, normal.diagonal() * (1 + JITTER) - 1)
    triangle, mean = cholesky(normal), posterior.weights / sizes
    misses = solve_triangular(triangle, mean, trans="T")
    misfit = posterior.found.residuals @ posterior.found.multipliers
    return triangle, triangle @ mean + misses, max(float(misfit - misses @ misses), 0.0)


def effects(posterior: Posterior) -> tuple[Floats, Floats]:
    """The mean and the standard deviation of each of the side terms' effects, in units of y."""
    data, side = posterior.data, posterior.data.samples.side
    rows = np.zeros((len(side.effects), len(posterior.prior)))
    if not side.size:
        return np.zeros(len(rows)), np.zeros(len(rows))
    rows[:, _side_columns(posterior)[: side.size]] = list(side.effects.values())
    deviations = np.sqrt(posterior.solver.variance(rows))
    return data.scale * rows @ posterior.weights, data.scale * deviations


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


def unsteadiness(posterior: Posterior) -> float:
    """A factor on the size of correlated errors, since one forecast may fall in a stormy season.

    The log of their mean square varies between stretches of the record. The factor allows for a
    third of a standard deviation of what chance does not explain of that.
    """
    data, noise = posterior.data, posterior.model.noise
    assert isinstance(noise, CorrelatedNoise)
    order = noise.filter(data).order[: len(data.sampled)]
    stretches = np.array_split(forecast_errors(posterior)[order], min(STRETCHES, len(order)))
    logs = np.log([np.mean(each**2) + noise.variance / len(order) for each in stretches])
    chance = 2 * len(logs) * (1 / len(order) + noise.memory / noise.span)
    return float(np.exp(np.sqrt(max(logs.var(ddof=1) - chance, 0)) / 3 / 2))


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
            variance += term.unresolved(sites)[0]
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
