"""The default estimator: the posterior mean of a model that is chosen from the data."""

from typing import Any, Literal

import cvxpy as cp
import numpy as np

from mintorus.estimators.interpolation import merged_rows, within_bounds
from mintorus.estimators.statement import Choices, Statement
from mintorus.gp.default import Assumptions, Prior
from mintorus.gp.record.system import System
from mintorus.gp.weights import Weights, choose_weights
from mintorus.linalg.operators import Dense
from mintorus.modelling.expressions import Image, LazyMatrix
from mintorus.modelling.side import SideVariable
from mintorus.modelling.variable import TrigVariable
from mintorus.torus.frequencies import Degree
from mintorus.torus.noise import error_bounds
from mintorus.torus.samples import Samples


def smooth(
    samples: Samples,
    *,
    degree: Degree | None = None,
    frequencies: Any = None,
    symmetry: Literal["even", "odd", "none"] | None = None,
    about: Any = None,
    prior: Prior | None = None,
    noise: float | None = None,
    derivative_noise: float | None = None,
    robust: bool = False,
    trend: bool | None = None,
) -> Statement:
    """Minimise sum_j ((T(x_j) - y_j) / sigma_j)^2 + sum_i u_i^2 / v_i, for T = sum_i u_i phi_i.

    The polynomials phi_i, the variances v_i and the noise sigma_j are those that make the data
    likely. `symmetry` states a mirror at `about`, or with "none" rules all symmetries out. `prior`
    maps frequencies to their relative variances. `noise` is a hard bound on every residual, and
    `derivative_noise` on those of observed derivatives. `robust` gives wild rows a large sigma_j.

    Covariates, offsets and a trend are further terms of the same kind, and correlated errors are
    whitened first. `trend` asks for one or rules it out; by default the data decide.
    """
    bounds = error_bounds(samples, noise, derivative_noise)
    assumed = Assumptions.of(samples, degree, frequencies, symmetry, about, prior, robust, trend)
    chosen = choose_weights(samples, assumed, bounds)

    T = TrigVariable(samples, space=chosen.space, basis=chosen.basis)
    roughness = cp.sum_squares(T.standardized(chosen.variances))
    misfit, side = _record_misfit(T, chosen.system) if chosen.system else (_misfit(T, chosen), None)
    beside = side.at_samples() if side is not None and bounds[0] is not None else None
    problem = cp.Problem(cp.Minimize(misfit + roughness), within_bounds(T, bounds, beside))

    choices = Choices(findings=chosen.findings, notes=chosen.notes).with_settings(
        frequencies=frequencies,
        symmetry=symmetry,
        about=assumed.mirror.about if assumed.mirror and about is not None else None,
        prior=prior and "the user's own",
        noise=bounds[0],
        robust=assumed.robust,
        trend=assumed.trend,
        sigma=np.median(chosen.sigmas[0]),
    )
    merged = [] if noise is None else merged_rows(samples, side is not None)
    return Statement(
        problem,
        choices.with_notes(*merged),
        inference=chosen.inference,
        effect_errors=chosen.effect_errors,
    )


def _misfit(T: TrigVariable, chosen: Weights) -> cp.Expression:
    samples = T.samples
    errors = [T(samples.x[chosen.rows]) - samples.y[chosen.rows]]
    errors += [T.measure(each.functional) - each.values for each in samples.observations]
    return sum(
        cp.sum_squares(cp.multiply(1 / sigma, error))
        for sigma, error in zip(chosen.sigmas, errors, strict=True)
    )


def _record_misfit(T: TrigVariable, system: System) -> tuple[cp.Expression, SideVariable | None]:
    """The same sum with side terms and their penalty, reduced by QR to a row for each unknown."""
    errors = Image(LazyMatrix(Dense(system.waves)), T.unknowns) - system.target
    if not len(system.sizes):
        return cp.sum_squares(errors) + system.rest, None
    side = SideVariable.of(system.basis, system.sizes)
    penalty = cp.sum_squares(side / system.deviation)
    return cp.sum_squares(errors + system.side @ side) + system.rest + penalty, side
