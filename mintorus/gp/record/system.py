"""A record's least squares as a small dense system, and the effects of its side terms."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, qr, solve_triangular

from mintorus.gp.model import Model
from mintorus.gp.posterior import Posterior
from mintorus.gp.record.noise import CorrelatedNoise
from mintorus.gp.record.terms import (
    Bend,
    Drift,
    Effects,
    Growth,
    Lags,
    Shapes,
    SideTerm,
    Wander,
)
from mintorus.linalg.primal import Primal
from mintorus.runtime.arrays import Floats, Ints
from mintorus.runtime.threads import blas_threads
from mintorus.torus.beside import SideBasis
from mintorus.torus.samples import Samples

JITTER = 1e-11  # of a normal matrix's diagonal, and above its rounding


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
    trends = [term.basis(samples) for term in model.terms if isinstance(term, Drift)]
    shaped = any(isinstance(term, Shapes) for term in model.terms)
    return SideBasis(samples, tuple(bent), trends[0] if trends else None, shaped)


def _side_columns(posterior: Posterior) -> Ints:
    """The places of the side terms' weights, in the order of `side_basis`."""
    kinds = [Effects, Bend, Shapes, Drift, Growth, Lags, Wander]
    places = np.arange(len(posterior.prior))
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
