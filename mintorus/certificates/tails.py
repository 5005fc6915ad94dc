"""Bounds in the dual of H^s on what truncation and rounding leave out of a functional."""

from functools import singledispatch
from typing import Any

import numpy as np

from mintorus.certificates import lattice
from mintorus.errors import InputError
from mintorus.runtime.arrays import EPS, TAU, Floats
from mintorus.torus.domain import Domain
from mintorus.torus.functionals import Derivatives, Differences, FourierCoefficients, Values


def require_bounded(domain: Domain, order: float, kind: str, derivatives: int) -> None:
    if order <= (least := domain.q / 2 + derivatives):
        raise InputError(
            f"With {domain.q} input(s), a bound of order {order:g} does not limit the {kind} "
            f"of f. Assume an order above {least:g}."
        )


def moved(domain: Domain, x_error: Floats, s: float) -> float:
    """The norm of the change in a value when x is off by `x_error`. By Markov, |T_k'| <= k^2."""
    steps, even = 2 * x_error, list(domain.even)
    turned = lattice.change(s, domain.q, np.delete(steps, even).sum(), 1)
    return float(turned + lattice.change(s, domain.q, steps[even].sum(), 2))


@singledispatch
def tail_norm(functional: Any, domain: Domain, x_error: Floats, s: float, N: float) -> Floats:
    """For each functional, the norm of its part at |k| >= N, and of the rounding in the rest."""
    # This is the rule for averages.
    # A wave's mean over a side of w radians is at most 3 / (|k_j| w), and 0 over a turn.
    widths, q = functional.boxes(domain)[1] / domain.per_radian, domain.q
    narrowest = np.where(abs(widths - TAU) < 4 * EPS * TAU, np.inf, widths).min(axis=1)
    decaying = 3 * np.sqrt(q * (1 + N**-2) * lattice.tail(s + 1, q, N)) / narrowest
    # Near the end of an interval the rows divide by the sine of a small angle.
    end = np.minimum(widths[:, list(domain.even)].min(axis=1, initial=1), 1)
    rounding = 4 * moved(domain, x_error, s) / end**0.5
    return np.minimum(decaying, np.sqrt(lattice.tail(s, q, N))) + rounding


@tail_norm.register
def _(
    functional: FourierCoefficients, domain: Domain, x_error: Floats, s: float, N: float
) -> Floats:
    # At most 2^q mirror images of the frequency contribute, each by at most 1.
    squares = (functional.modes(domain) ** 2).sum(axis=1)
    return np.where(squares < N**2 - 0.5, 0, 2 ** (domain.q / 2) * (1.0 + squares) ** (-s / 2))


@tail_norm.register
def _(functional: Derivatives, domain: Domain, x_error: Floats, s: float, N: float) -> Floats:
    j, q = domain.axis(functional.axis), domain.q
    if j not in domain.even:
        require_bounded(domain, s, "derivatives", 1)
        return (
            np.sqrt(lattice.tail(s - 1, q, N)) + moved(domain, x_error, s - 1)
        ) / domain.per_radian[j]
    # On an interval, |T_k'(cos theta)| is at most k^2, and at most k / sin(theta).
    require_bounded(domain, s, "derivatives along an interval", 2)
    sines = np.maximum(np.sin(domain.angles(functional.x)[:, j]), EPS)
    tail = np.minimum(lattice.tail(s - 2, q, N), lattice.tail(s - 1, q, N) / sines**2)
    return (np.sqrt(tail) + moved(domain, x_error, s - 2)) / domain.per_radian[j]


@tail_norm.register
def _(
    functional: Values | Differences, domain: Domain, x_error: Floats, s: float, N: float
) -> Floats:
    terms = 1 if functional.kind == "values" else 2
    return terms * (np.sqrt(lattice.tail(s, domain.q, N)) + moved(domain, x_error, s))
