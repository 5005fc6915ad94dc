"""Least squares in a chosen space, with its stability constant, and the improved estimate."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.linalg import eigvalsh

from mintorus.certificates.classes import SobolevBall
from mintorus.certificates.evidence import Evidence
from mintorus.certificates.stability import Stability, data_errors
from mintorus.errors import InputError
from mintorus.estimators.degree import unknown
from mintorus.estimators.interpolation import least_norm
from mintorus.estimators.recovery.assumed import Assumed, Class
from mintorus.estimators.recovery.misfit import MOST_REPRESENTERS, Misfit, switch
from mintorus.estimators.recovery.optimal import fine_degree
from mintorus.estimators.wstar import Solve
from mintorus.fitted import Fit
from mintorus.modelling.variable import TrigVariable
from mintorus.torus.arrays import EPS
from mintorus.torus.frequencies import Degree, Space, Symmetry
from mintorus.torus.normal import NormalMatrix
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples
from mintorus.torus.stacked import measurements

# The default space has at most half as many coefficients as there are data, and this many. Its
# design matrix has at most this condition number, so that gaps in the data do not blow it up.
MOST_DEFAULT_COEFFICIENTS = 500
DEFAULT_CONDITION = 10
DEGREE_STEP = 1.15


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
        degree = _stable_degree(misfit, symmetry)
        notes.append(f"Degree {degree} was chosen as one that the data determine well.")
    S = unknown(samples, degree, frequencies, symmetry)
    chosen = {"improved": improved, "orthonormal": misfit.orthonormal}
    S.record(chosen | {"error_order": misfit.error_order} | assumed.settings, notes)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(misfit(S))))
    if not improved:
        S.record(finish=partial(_finish, assumed, misfit, None))
        return problem

    # w + P_W-perp S is the function nearest to S that meets the data.
    first = solve(problem).polynomial
    T = _around(S, misfit.error_order, direct=assumed.exact)
    T.record(finish=partial(_finish, assumed, misfit, first))
    centre = (first + TrigPolynomial(samples.domain, T.space, np.zeros(T.space.size))).amplitudes
    variances = misfit.span.unit_ball.variances(T.space)
    distance = T.weighted_norm(variances, T.space.coefficients(centre))
    return least_norm(T, distance, **assumed.noises)


def _stable_degree(misfit: Misfit, symmetry: Symmetry) -> int:
    """The last of a rising sequence of degrees to keep within the limits of the default space."""
    most = min(len(misfit.weights) / 2, MOST_DEFAULT_COEFFICIENTS)
    degree = 1 + (symmetry == "odd")
    while True:
        higher = max(degree + 1, int(DEGREE_STEP * degree))
        space = Space.of(misfit.samples.domain, higher, symmetry=symmetry)
        if space.size > most:
            return degree
        operator, normal = measurements(misfit.samples, space)[0], NormalMatrix(space)
        operator.add_gram(misfit.weights**2, normal)
        matrix = normal.symmetric()
        lengths = np.sqrt(np.maximum(matrix.diagonal(), EPS * matrix.trace()))
        squares = eigvalsh(matrix / np.outer(lengths, lengths))
        if squares[-1] > DEFAULT_CONDITION**2 * squares[0]:
            return degree
        degree = higher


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


def _finish(assumed: Assumed, misfit: Misfit, first: TrigPolynomial | None, fit: Fit) -> Fit:
    """Add mu, and the bound for the class. `first` is the fit that was improved, if it was."""
    fit, plain = assumed.certified(fit), first or fit.polynomial
    if len(misfit.weights) > MOST_REPRESENTERS:
        note = f"mu and its bound are computed for at most {MOST_REPRESENTERS:,} data."
        return replace(fit, notes=(*fit.notes, note))
    stability = Stability(misfit.span, plain.space, misfit.weighting)
    findings = {"mu": stability.mu, "amplification": stability.amplification}
    norm = f"the Sobolev norm of order {misfit.error_order:g}"
    notes = [
        f"mu = {stability.mu:.4g}. In {norm}, the error from exact data is at most "
        f"{stability.amplification:.4g} times the distance from f to the space."
        if math.isfinite(stability.amplification)
        else "The data do not determine a member of this space, so least squares has no error "
        "bound. Lower `degree`, or use `estimator=penalized`."
    ]
    ball = assumed.model_class
    if isinstance(ball, SobolevBall) and math.isfinite(stability.amplification):
        if (errors := data_errors(Evidence(fit.samples, **assumed.noises))) is None:
            notes.append("The bound from mu needs `derivative_noise` too.")
        else:
            bound = stability.bound(plain, ball, errors)
            if first:
                bound = stability.improved_bound(first, fit.polynomial, bound, errors)
            findings |= {"distance": stability.distance(ball), "error_bound": bound}
            notes.append(f"For f in the class, the error in that norm is at most {bound:.4g}.")
    finite = {name: value if math.isfinite(value) else None for name, value in findings.items()}
    return replace(fit, findings=finite, notes=(*fit.notes, *notes))
