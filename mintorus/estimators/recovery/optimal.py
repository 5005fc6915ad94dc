"""The least-norm fit: a member of K_w, and for exact data in a Sobolev ball its centre."""

import math
from functools import partial
from typing import Any

import cvxpy as cp

from mintorus.certificates.interface import ModelClass
from mintorus.estimators.degree import default_degree, make_variable
from mintorus.estimators.interpolation import merged_rows, within_noise
from mintorus.estimators.recovery.assumed import Assumed, Class, class_norm, critical_order, noted
from mintorus.estimators.statement import Choices, Statement
from mintorus.modelling.variable import TrigVariable
from mintorus.results.fit import Fit
from mintorus.torus.frequencies import Degree, Symmetry, degree_for
from mintorus.torus.samples import Samples

# The centre is no polynomial. Its tail past N falls as N^(q - 2 order), and the default degree aims
# to cut it by this factor, within the two budgets.
TAIL_FACTOR = 1000
MOST_OVERSAMPLING = 32
DIRECT_ENTRIES = 4_000_000  # data times coefficients, for linear algebra: under a second
INTERIOR_COEFFICIENTS = 600  # the same for the interior point


def optimal(
    samples: Samples,
    *,
    model_class: Class | None = None,
    order: float | None = None,
    noise: float | None = None,
    derivative_noise: float | None = None,
    degree: Degree | None = None,
    frequencies: Any = None,
    symmetry: Symmetry = None,
) -> Statement:
    """Minimise the Sobolev norm of `order`, or else that of `model_class`, within `noise`."""
    assumed = Assumed.of(samples, model_class, noise, derivative_noise)
    shape = assumed.shape(samples, order)
    T, choices = class_variable(samples, shape, degree, frequencies, symmetry, direct=assumed.exact)

    problem = cp.Problem(cp.Minimize(class_norm(T, shape)), within_noise(T, **assumed.noises))

    choices = choices.with_settings(**assumed.settings).with_notes(*merged_rows(samples))
    return Statement(problem, choices, partial(_assess, assumed))


def class_variable(
    samples: Samples,
    shape: ModelClass,
    degree: Degree | None,
    frequencies: Any,
    symmetry: Symmetry,
    direct: bool,
    interpolating: bool = True,
) -> tuple[TrigVariable, Choices]:
    """The variable, by default in a space that stands in for all functions of finite norm."""
    if (order := shape.sobolev_order) is None:
        return make_variable(samples, degree, frequencies, symmetry, interpolating=interpolating)
    notes = []
    if degree is None and frequencies is None:
        degree = fine_degree(samples, order, direct, interpolating)
        notes.append(f"Degree {degree} was chosen from the samples' spacing and the order.")
    T, choices = make_variable(samples, degree, frequencies, symmetry)
    return T, choices.with_settings(order=order).with_notes(*notes)


def fine_degree(samples: Samples, order: float, direct: bool, interpolating: bool = True) -> int:
    """A degree that leaves out little of a least-norm function of `order`."""
    q, count = samples.q, len(samples) + sum(map(len, samples.observations))
    base = default_degree(samples, interpolating)[0]
    decay = 2 * (order - critical_order(samples))
    wanted = base * math.exp(min(math.log(TAIL_FACTOR) / decay, math.log(MOST_OVERSAMPLING)))
    budget = DIRECT_ENTRIES / max(count, 200) if direct else INTERIOR_COEFFICIENTS
    return math.ceil(max(base, min(wanted, degree_for(budget, q, len(samples.domain.even)))))


def _assess(assumed: Assumed, fit: Fit) -> Fit:
    if assumed.model_class is None:
        return fit
    fit = assumed.certified(fit)
    size, allowed = assumed.model_class.size_of(fit.polynomial), assumed.model_class.size
    verdict = (
        "so it is a member, and its error is at most twice the radius"
        if size <= allowed
        else "so it is not proved a member; a higher `degree` may make it one"
    )
    note = f"The fit has size {size:.6g} in a class of size {allowed:.6g}, {verdict}."
    return noted(fit, note, size=size)
