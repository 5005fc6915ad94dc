"""Least squares with the model class's norm as a penalty."""

from dataclasses import replace
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

from mintorus.certificates.data import BoundedData
from mintorus.certificates.interface import ModelClass
from mintorus.certificates.penalty import penalty_bound
from mintorus.certificates.report import rounded_up
from mintorus.errors import InputError
from mintorus.estimators.recovery.assumed import Assumed, Class, class_norm, noted
from mintorus.estimators.recovery.misfit import Misfit
from mintorus.estimators.recovery.optimal import class_variable
from mintorus.estimators.statement import Statement
from mintorus.modelling.variable import TrigVariable
from mintorus.results.fit import Fit
from mintorus.runtime.checks import positive, switch
from mintorus.torus.frequencies import Degree, Symmetry
from mintorus.torus.samples import Samples

# Room to interpolate costs the cube of the data. Past this many, the usual size budget applies.
MOST_INTERPOLATED = 1000


def penalized(
    samples: Samples,
    *,
    weight: float | None = None,
    squared: bool = False,
    model_class: Class | None = None,
    order: float | None = None,
    noise: float | None = None,
    derivative_noise: float | None = None,
    degree: Degree | None = None,
    frequencies: Any = None,
    symmetry: Symmetry = None,
    orthonormal: bool = False,
    error_order: float | None = None,
) -> Statement:
    """Minimise ||w - l(T)|| + `weight` ||T||_Y. `squared` squares the first term alone.

    Y is the Sobolev norm of `order`, or else that of `model_class`. The weight is the problem's one
    parameter, so the problem can be solved again with another.
    """
    assumed = Assumed.of(samples, model_class, noise, derivative_noise)
    squared = switch(squared, "squared")
    if assumed.noises and model_class is None:
        raise InputError("The penalised fit uses `noise` only with `model_class`.")
    if error_order is not None and not orthonormal:
        raise InputError("The penalised fit uses `error_order` only with `orthonormal`.")
    shape = assumed.shape(samples, order)
    misfit = Misfit(samples, orthonormal, error_order, shape)
    few = len(misfit.weights) <= MOST_INTERPOLATED
    T, choices = class_variable(
        samples, shape, degree, frequencies, symmetry, direct=True, interpolating=few
    )
    if weight is None:
        weight = _balanced_weight(T, shape, assumed, misfit, squared)
    lam = cp.Parameter(nonneg=True, name="weight", value=positive(weight, "weight"))

    distance = cp.sum_squares(misfit(T)) if squared else cp.pnorm(misfit(T), 2)
    problem = cp.Problem(cp.Minimize(distance + lam * class_norm(T, shape)))

    choices = choices.with_settings(
        squared=squared,
        orthonormal=misfit.orthonormal,
        error_order=misfit.error_order if orthonormal else None,
        **assumed.settings,
    )
    return Statement(problem, choices, partial(_assess, assumed, shape, misfit, lam))


def _balanced_weight(
    T: TrigVariable, shape: ModelClass, assumed: Assumed, misfit: Misfit, squared: bool
) -> float:
    """The weight at which f's norm costs as much as the misfit of its best approximation.

    A smaller one lets the fit leave the class to chase the noise and the missing frequencies, and
    a larger one lets it leave the data.
    """
    domain, samples = T.samples.domain, T.samples
    k = np.linalg.norm(T.space.modes, axis=1).max() + 2  # safely beyond the space
    size = (shape is assumed.model_class and shape.size) or float(np.abs(samples.y).max()) or 1.0
    per_radian = shape.per_radian(domain).max()
    expected = misfit.gain * (
        assumed.noises.get("noise", 0) + size * per_radian / k**shape.smoothness
    )
    if samples.sigma is not None and not assumed.noises.get("noise"):
        expected += len(misfit.weights) ** 0.5  # each residual is about one standard deviation
    return float(expected ** (1 + squared) / size)


def _assess(
    assumed: Assumed, shape: ModelClass, misfit: Misfit, weight: cp.Parameter, fit: Fit
) -> Fit:
    model, settings = fit.polynomial, {**fit.settings, "weight": float(weight.value)}
    operator, target = misfit.system(model.space)
    distance = float(np.linalg.norm(operator.forward(model.coefficients) - target))
    size = shape.size_of(model)
    note = f"At weight {weight.value:.4g} the misfit is {distance:.4g}, and the norm is {size:.6g}."
    fit = noted(
        replace(assumed.certified(fit), settings=settings), note, misfit=distance, size=size
    )
    if assumed.model_class is None:
        return fit
    bound = penalty_bound(model, BoundedData(fit.samples, **assumed.noises), assumed.model_class)
    note = (
        f"For f in the class, the error is at most {rounded_up(bound.total)}: "
        f"{bound.shrinkage:.3g} to shrink the fit into the class, and twice the radius at a noise "
        f"of {bound.widened_noise:.3g}."
    )
    return noted(fit, note, error_bound=bound.total, **bound._asdict())
