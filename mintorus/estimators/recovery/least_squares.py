"""Least squares in a chosen space, with its stability constant, and the improved estimate."""

import math
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

from mintorus.certificates.classes import SobolevBall
from mintorus.certificates.evidence import Evidence
from mintorus.certificates.report import rounded_up
from mintorus.certificates.stability import Stability, data_errors
from mintorus.errors import InputError
from mintorus.estimators.degree import unknown
from mintorus.estimators.interpolation import least_norm
from mintorus.estimators.recovery.assumed import Assumed, Class, noted
from mintorus.estimators.recovery.misfit import MOST_REPRESENTERS, Misfit
from mintorus.estimators.recovery.optimal import fine_degree
from mintorus.estimators.recovery.spaces import stable_degree, unseen
from mintorus.estimators.wstar import Solve
from mintorus.modelling.variable import TrigVariable
from mintorus.results.fit import Fit
from mintorus.runtime.arrays import Floats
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
    solve: Solve,
) -> cp.Problem:
    """Minimise sum_j (w_j - l_j(S))^2. `improved` goes on from the minimiser to w + P_W-perp S."""
    assumed = Assumed.of(samples, model_class, noise, derivative_noise)
    improved = switch(improved, "improved")
    if assumed.noises and model_class is None and not improved:
        raise InputError("Least squares uses `noise` only with `model_class` or `improved`.")
    misfit, notes = Misfit(samples, orthonormal, error_order, assumed.model_class), []
    if degree is None and frequencies is None:
        degree = stable_degree(samples, symmetry)
        notes.append(f"Degree {degree} was chosen as one that the data determine well.")
    S = unknown(samples, degree, frequencies, symmetry)
    chosen = {"improved": improved, "orthonormal": misfit.orthonormal}
    S.record(chosen | {"error_order": misfit.error_order} | assumed.settings, notes)
    missed = unseen(samples, S.space)
    problem = cp.Problem(cp.Minimize(_squares(S, misfit, missed)))
    finish = partial(_finish, assumed, misfit, not len(missed))
    if not improved:
        S.record(finish=partial(finish, None))
        return problem

    # w + P_W-perp S is the function nearest to S that meets the data.
    first = solve(problem).polynomial
    T = _around(S, misfit.error_order, direct=assumed.exact)
    T.record(finish=partial(finish, first))
    centre = (first + TrigPolynomial(samples.domain, T.space, np.zeros(T.space.size))).amplitudes
    variances = misfit.span.unit_ball.variances(T.space)
    distance = T.weighted_norm(variances, T.space.coefficients(centre))
    return least_norm(T, distance, **assumed.noises)


def _squares(S: TrigVariable, misfit: Misfit, missed: Floats) -> cp.Expression:
    """The objective, with a term that picks the least minimiser if there are many."""
    squares = cp.sum_squares(misfit(S))
    if not len(missed):
        return squares
    note = (
        f"The data cannot tell {len(missed):,} of the space's {S.space.size:,} dimensions from "
        "zero. Of all the least-squares fits, this has the smallest coefficients."
    )
    S.record(notes=[note])
    return squares + cp.sum_squares(S.linear(misfit.gain * missed))


def _around(S: TrigVariable, order: float, direct: bool) -> TrigVariable:
    """An unknown with the record of S, in a space that holds S and most of each representer."""
    samples = S.samples
    ball = Space.of(samples.domain, fine_degree(samples, order, direct), symmetry=S.space.symmetry)
    both = Space(np.vstack([ball.modes, S.space.modes]), ball.even, ball.symmetry)
    T = TrigVariable(samples, space=ball if both.size == ball.size else both)
    note = (
        f"The least-squares fit with {S.space.size:,} coefficients was moved to meet the data. The "
        "objective is the distance moved."
    )
    T.record(S.origin.settings | {"degree": np.asarray(S.degree).tolist()}, [*S.origin.notes, note])
    return T


def _finish(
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
    if not isinstance(ball, SobolevBall):
        return fit
    if (errors := data_errors(Evidence(fit.samples, **assumed.noises))) is None:
        return noted(fit, "The bound from mu needs `derivative_noise` too.")
    bound = stability.bound(plain, ball, errors)
    if first:
        bound = stability.improved_bound(first, fit.polynomial, bound, errors)
    note = f"For f in the class, this fit's error in that norm is at most {rounded_up(bound)}."
    return noted(fit, note, distance=stability.distance(ball), error_bound=bound)
