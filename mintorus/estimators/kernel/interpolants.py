"""Interpolation by translates of the kernel Phi_N: L_N of (3.2) and T# of (3.4)."""

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from mintorus.errors import InputError
from mintorus.estimators.interpolation import merged_rows, within_noise
from mintorus.estimators.kernel import conditioning
from mintorus.estimators.statement import Choices, Statement
from mintorus.modelling.variable import TrigVariable
from mintorus.runtime.arrays import EPS
from mintorus.runtime.checks import switch
from mintorus.torus.frequencies import Degree
from mintorus.torus.kernel_system import KernelSystem
from mintorus.torus.kernels import Kernel
from mintorus.torus.known import Known
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples

PINNED = EPS**2  # a coefficient with this variance stays at its centre, to rounding
FORCED = "It was solved only because of `force=True`, and rounding decides the answer."


def kernel(
    samples: Samples, *, degree: Degree | None = None, cutoff: str = "h", force: bool = False
) -> Statement:
    """L_N = sum a_j Phi_N(x - x_j): the interpolant of least sum |T^(k)|^2 / h(|k| / N)."""
    if degree is None:
        system, miss = conditioning.sound_system(samples, cutoff)
    else:
        system, miss = checked_system(samples, degree, cutoff, force), 0.0
        if system.condition <= conditioning.WORST_CONDITION:
            miss = conditioning.miss_of(system, conditioning.places_among(system.angles))
    T = TrigVariable(samples, space=system.kernel.space)
    notes = conditioning.sagging(miss, samples, chosen=degree is None)
    statement = _nearest(T, system, None, force, Choices())
    return replace(statement, choices=statement.choices.with_notes(*notes))


def kernel_fourier(
    samples: Samples,
    *,
    known: Any,
    degree: Degree | None = None,
    known_degree: Degree | None = None,
    cutoff: str = "h",
    force: bool = False,
) -> Statement:
    """T#_{n,N} = sigma_n(f) + sum a_j Phi_N(x - x_j), for f = `known` and n = `known_degree`."""
    system = checked_system(samples, degree, cutoff, force)
    start, settings = starting_polynomial(known, known_degree, system.kernel)
    space, degree = system.kernel.space, system.kernel.degree
    centre = start + TrigPolynomial(samples.domain, space, np.zeros(space.size))
    T = TrigVariable(samples, space=space if centre.space.size == space.size else centre.space)
    return _nearest(T, system, centre, force, Choices().with_settings(**settings, degree=degree))


def starting_polynomial(
    known: Any, known_degree: Degree | None, kernel: Kernel
) -> tuple[TrigPolynomial, dict[str, Any]]:
    """sigma_n(f), and n as a setting. By default a polynomial is kept whole; otherwise n = N."""
    f = Known(known, kernel.domain)
    if known_degree is None and f.polynomial is not None:
        return f.polynomial, {}
    low = kernel if known_degree is None else Kernel(kernel.domain, known_degree, kernel.cutoff)
    return low.sigma(f), {"known_degree": np.asarray(low.degree).tolist()}


def checked_system(
    samples: Samples, degree: Degree | None, cutoff: str, force: bool
) -> KernelSystem:
    """The system at `degree`, or at a stable one. It is refused if it cannot be trusted."""
    if degree is None:
        system = conditioning.stable_system(samples, cutoff)
    else:
        system = conditioning.system_at(samples, degree, cutoff)
    if not switch(force, "force") and system.condition > conditioning.WORST_CONDITION:
        what = f"At degree {system.kernel.degree} the kernel's system"
        raise InputError(conditioning.too_ill_conditioned(samples, cutoff, what, system.condition))
    return system


def describe(system: KernelSystem, samples: Samples) -> str:
    product = np.min(system.kernel.degree) * samples.points.separation
    condition = conditioning.describe_condition(system.condition)
    return f"N eta is {product:.3g}, and the kernel's system {condition}."


def within_rounding(
    T: TrigVariable, norm: cp.Expression, rounding: float, choices: Choices
) -> Statement:
    """Least `norm` under interpolation, with `rounding` added to the system's diagonal.

    A floating-point solve of a singular system does the same, with an error that no one chose.
    """
    misfit = cp.sum_squares(T(T.samples.x) - T.samples.y)
    problem = cp.Problem(cp.Minimize(misfit + rounding * cp.square(norm)))
    return Statement(problem, choices.with_settings(force=True).with_notes(FORCED))


def _nearest(
    T: TrigVariable,
    system: KernelSystem,
    centre: TrigPolynomial | None,
    force: bool,
    choices: Choices,
) -> Statement:
    """The interpolant that is nearest to `centre` in the kernel's norm."""
    choices = (
        choices.with_settings(cutoff=system.kernel.cutoff)
        .with_findings(condition_number=system.condition)
        .with_notes(describe(system, T.samples))
    )
    variances = np.maximum(system.kernel.variances_in(T.space), PINNED)
    norm = T.weighted_norm(variances, None if centre is None else centre.coefficients)
    if switch(force, "force") and system.condition > conditioning.WORST_CONDITION:
        return within_rounding(T, norm, EPS * system.spectrum[1], choices)
    problem = cp.Problem(cp.Minimize(norm), within_noise(T))
    return Statement(problem, choices.with_notes(*merged_rows(T.samples)))
