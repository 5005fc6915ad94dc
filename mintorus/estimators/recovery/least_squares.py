"""Least squares in a chosen space, with its stability constant, and the improved estimate."""

import math
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

from mintorus.certificates.data import BoundedData
from mintorus.certificates.report import rounded_up
from mintorus.certificates.stability import Stability
from mintorus.errors import InputError
from mintorus.estimators.degree import make_variable
from mintorus.estimators.interpolation import merged_rows, within_noise
from mintorus.estimators.recovery.assumed import Assumed, Class, noted
from mintorus.estimators.recovery.misfit import MOST_REPRESENTERS, Misfit
from mintorus.estimators.recovery.optimal import fine_degree
from mintorus.estimators.recovery.spaces import stable_degree, unseen
from mintorus.estimators.statement import Solve, Statement
from mintorus.modelling.side import side_terms
from mintorus.modelling.variable import TrigVariable
from mintorus.results.fit import Fit
from mintorus.runtime.checks import switch
from mintorus.torus.frequencies import Degree, Space, Symmetry
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples


def least_squares(
    samples: Samples,
    *,
    degree: Degree | None = None,
    frequencies: Any = None,
    symmetry: Symmetry = None,
    improved: bool = False,
    orthonormal: bool = False,
    error_order: float | None = None,
    model_class: Class | None = None,
    noise: float | None = None,
    derivative_noise: float | None = None,
    trend: bool = False,
    solve: Solve,
) -> Statement:
    """Minimise sum_j (w_j - l_j(S))^2. `improved` goes on from the minimiser to w + P_W-perp S."""
    assumed = Assumed.of(samples, model_class, noise, derivative_noise)
    improved = switch(improved, "improved")
    if assumed.noises and model_class is None and not improved:
        raise InputError("Least squares uses `noise` only with `model_class` or `improved`.")
    side = side_terms(samples, trend=trend)
    plain = side is None and not samples.domain.wound
    if not plain and (improved or model_class is not None):
        raise InputError(
            "`improved` and `model_class` cannot account for side terms, or for several periods "
            "on one input."
        )
    misfit, notes = Misfit(samples, orthonormal, error_order, assumed.model_class), []
    if degree is None and frequencies is None:
        degree = stable_degree(samples, symmetry)
        notes.append(f"Degree {degree} was chosen as one that the data determine well.")
    S, choices = make_variable(samples, degree, frequencies, symmetry)

    squares = cp.sum_squares(misfit(S, side))
    if len(missed := unseen(samples, S.space)):  # of the many minimisers, take the least
        squares += cp.sum_squares(S.linear(misfit.gain * missed))
        notes.append(
            f"The data cannot tell {len(missed):,} of the space's {S.space.size:,} dimensions from "
            "zero. Of all the least-squares fits, this has the smallest coefficients."
        )
    problem = cp.Problem(cp.Minimize(squares))

    choices = choices.with_notes(*notes).with_settings(
        improved=improved,
        trend=trend or None,
        orthonormal=misfit.orthonormal,
        error_order=misfit.error_order,
        **assumed.settings,
    )
    if not plain:  # mu is that of a polynomial alone, on its whole torus
        return Statement(problem, choices)
    assess = partial(_assess, assumed, misfit, not len(missed))
    if not improved:
        return Statement(problem, choices, partial(assess, None))
    first = solve(Statement(problem)).polynomial
    choices = choices.with_settings(degree=S.degree).with_notes(
        f"The least-squares fit with {S.space.size:,} coefficients was moved to meet the data. The "
        "objective is the distance moved.",
        *merged_rows(samples),
    )
    return Statement(_nearest_interpolant(first, misfit, assumed), choices, partial(assess, first))


def _nearest_interpolant(S: TrigPolynomial, misfit: Misfit, assumed: Assumed) -> cp.Problem:
    """w + P_W-perp S: the function nearest to S that meets the data.

    Its space holds S, and most of each representer.
    """
    samples = misfit.samples
    degree = fine_degree(samples, misfit.error_order, assumed.exact)
    ball = Space.of(samples.domain, degree, symmetry=S.space.symmetry)
    both = Space(np.vstack([ball.modes, S.space.modes]), ball.even, ball.symmetry)
    T = TrigVariable(samples, space=ball if both.size == ball.size else both)
    centre = (S + TrigPolynomial(samples.domain, T.space, np.zeros(T.space.size))).amplitudes
    variances = misfit.span.unit_ball.variances(T.space)
    distance = T.weighted_norm(variances, T.space.coefficients(centre))
    return cp.Problem(cp.Minimize(distance), within_noise(T, **assumed.noises))


def _assess(
    assumed: Assumed, misfit: Misfit, determined: bool, first: TrigPolynomial | None, fit: Fit
) -> Fit:
    """Add mu, and the bound for the class. `first` is the fit that was improved, if it was."""
    fit, plain, ball = assumed.certified(fit), first or fit.polynomial, assumed.model_class
    if determined and len(misfit.weights) > MOST_REPRESENTERS:
        return noted(fit, f"mu and its bound are computed for at most {MOST_REPRESENTERS:,} data.")
    stability = Stability(misfit.span, plain.space, misfit.weighting) if determined else None
    if stability is None or math.isinf(stability.amplification):
        note = (
            "The data do not determine a member of this space, so least squares has no error "
            "bound. Lower `degree`, or use `estimator=penalized`."
        )
        return noted(fit, note, mu=None, amplification=None)
    note = (
        f"mu = {stability.mu:.4g}. In the Sobolev norm of order {misfit.error_order:g}, least "
        f"squares on exact data errs by at most {rounded_up(stability.amplification)} times the "
        "distance from f to the space."
    )
    fit = noted(fit, note, mu=stability.mu, amplification=stability.amplification)
    if not (ball and ball.sobolev_order):
        return fit
    errors = BoundedData(fit.samples, **assumed.noises).measurements[1]
    if len(errors) < len(misfit.weights):
        return noted(fit, "The bound from mu needs `derivative_noise` too.")
    bound = stability.bound(plain, ball, errors)
    if first:
        bound = stability.improved_bound(first, fit.polynomial, bound, errors)
    note = f"For f in the class, this fit's error in that norm is at most {rounded_up(bound)}."
    return noted(fit, note, distance=stability.distance(ball), error_bound=bound)
