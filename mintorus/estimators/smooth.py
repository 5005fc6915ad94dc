"""The default estimator: the posterior mean of a model that is chosen from the data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import cvxpy as cp
import numpy as np

from mintorus.estimators.interpolation import merged_rows, within_bounds
from mintorus.estimators.limits import Limits
from mintorus.estimators.statement import Choices, Solve, Statement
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
from mintorus.torus.transforms import Points

DEVIATIONS_PER_OVERSHOOT = 3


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
    robust: bool | None = None,
    trend: bool | None = None,
    limits: tuple[float | None, float | None] | None = None,
    solve: Solve,
) -> Statement:
    """Minimise sum_j ((T(x_j) - y_j) / sigma_j)^2 + sum_i u_i^2 / v_i, for T = sum_i u_i phi_i.

    The polynomials phi_i, the variances v_i and the noise sigma_j are those that make the data
    likely. `symmetry` states a mirror at `about`, or with "none" rules all symmetries out. `prior`
    maps frequencies to their relative variances. `noise` is a hard bound on every residual, and
    `derivative_noise` on those of observed derivatives. `robust` gives wild rows a large sigma_j;
    by default it is used where a few rows that stand alone would move the fit.

    `limits` holds at every point: (0, None) gives a fit that is nowhere negative.

    Covariates, offsets and a trend are further terms of the same kind, and correlated errors are
    whitened first. `trend` asks for one or rules it out; by default the data decide.
    """
    bounds = error_bounds(samples, noise, derivative_noise)
    within = None if limits is None else Limits.of(limits, samples, trend)
    trend = False if within else trend
    assumed = Assumptions.of(samples, degree, frequencies, symmetry, about, prior, robust, trend)
    assumed = replace(assumed, constrained=bool(within) or any(b is not None for b in bounds))
    chosen = choose_weights(samples, assumed, bounds)

    T = TrigVariable(samples, space=chosen.space, basis=chosen.basis)
    problem, side = _posterior_mode(T, chosen, bounds)
    held = within.constraints(T) if within else []
    if within:
        # The limits show that the model errs by as much as its mean passes them.
        solve(Statement(problem))
        floor = within.overshoot(T) / DEVIATIONS_PER_OVERSHOOT
        chosen = chosen._replace(sigmas=[np.maximum(chosen.sigmas[0], floor), *chosen.sigmas[1:]])
        problem, side = _posterior_mode(T, chosen, bounds, held)

    choices = Choices(findings=chosen.findings, notes=chosen.notes).with_settings(
        frequencies=frequencies,
        symmetry=symmetry,
        about=assumed.mirror.about if assumed.mirror and about is not None else None,
        prior=prior and "the user's own",
        noise=bounds[0],
        limits=within and list(within),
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


def _posterior_mode(
    T: TrigVariable, chosen: Weights, bounds: list[float | None], held: Sequence[cp.Constraint] = ()
) -> tuple[cp.Problem, SideVariable | None]:
    roughness = cp.sum_squares(T.standardized(chosen.variances))
    misfit, side = _record_misfit(T, chosen.system) if chosen.system else (_misfit(T, chosen), None)
    beside = side.at_samples() if side is not None and bounds[0] is not None else None
    constraints = [*within_bounds(T, bounds, beside), *held]
    return cp.Problem(cp.Minimize(misfit + roughness), constraints), side


def _misfit(T: TrigVariable, chosen: Weights) -> cp.Expression:
    samples = T.samples
    errors = [T.at_sites(Points(samples.angles[chosen.rows])) - samples.y[chosen.rows]]
    errors += [T.measure(each.functional) - each.values for each in samples.observations]
    first, *rest = (
        cp.sum_squares(cp.multiply(1 / sigma, error))
        for sigma, error in zip(chosen.sigmas, errors, strict=True)
    )
    return sum(rest, first)


def _record_misfit(T: TrigVariable, system: System) -> tuple[cp.Expression, SideVariable | None]:
    """The same sum with side terms and their penalty, reduced by QR to a row for each unknown."""
    errors = Image(LazyMatrix(Dense(system.waves)), T.unknowns) - system.target
    if not len(system.sizes):
        return cp.sum_squares(errors) + system.rest, None
    side = SideVariable.of(system.basis, system.sizes)
    penalty = cp.sum_squares(side / system.deviation)
    return cp.sum_squares(errors + system.side @ side) + system.rest + penalty, side
