"""Removing inputs from a polynomial, by fixing them or by integrating over them.

Either is a number for each frequency of that input, which multiplies the amplitudes.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mintorus.errors import InputError
from mintorus.runtime.arrays import Complexes, Floats, Ints
from mintorus.torus.domain import Domain, regular
from mintorus.torus.expansion import Expansion
from mintorus.torus.inputs import Input


def fixed_inputs(domain: Domain, values: Mapping[Any, Any]) -> dict[int, float]:
    """A user's {name or position: value}, checked, by position."""
    fixed = {}
    for which, value in values.items():
        j = domain.axis(which)
        if j in fixed:
            raise InputError(f"{domain.names[j]} is fixed twice. Give it one value.")
        fixed[j] = _locate(domain.inputs[j], value)[0]
    return fixed


def fix(polynomial: Expansion, values: Mapping[Any, Any]) -> Expansion | float:
    factors = {}
    for j, value in fixed_inputs(polynomial.domain, values).items():
        entry = polynomial.domain.inputs[j]
        waves = np.exp(1j * polynomial.space.modes[:, j] * _locate(entry, value)[1])
        factors[j] = waves.real if entry.interval else waves
    return _contract(polynomial, factors)


def integral(
    polynomial: Expansion, low: ArrayLike | None, high: ArrayLike | None, axis: int | str | None
) -> Expansion | float:
    domain = polynomial.domain
    domain.require_unwound("An integral")
    axes = range(domain.q) if axis is None else [domain.axis(axis)]
    if (low is None) != (high is None):
        raise InputError("Give both `low` and `high`, or neither for the whole range.")
    if low is None or high is None:
        ends = [domain.inputs[j].interval or (0, domain.inputs[j].period) for j in axes]
    elif regular(low).size == regular(high).size == len(axes):
        ends = list(zip(np.ravel(low), np.ravel(high), strict=True))
    else:
        names = ", ".join(domain.names[j] for j in axes)
        raise InputError(
            f"`low` and `high` each need one number for each of: {names}. To integrate over a "
            "single input, name it with `axis`."
        )
    factors = {
        j: _integrals(domain.inputs[j], polynomial.space.modes[:, j], *pair)
        for j, pair in zip(axes, ends, strict=True)
    }
    return _contract(polynomial, factors)


def _locate(entry: Input, value: Any) -> tuple[float, float]:
    """One value of an input, as a number and as an angle."""
    line = Domain((entry,))
    if regular(value).size != 1:
        raise InputError(f"{entry.name} needs a single value here, not {value!r}.")
    return line.points(value)[0].item(), line.angles(value).item()


def _integrals(entry: Input, k: Ints, low: Any, high: Any) -> Complexes | Floats:
    """The integral from `low` to `high` of the wave of each frequency `k`."""
    (start, first), (stop, last) = _locate(entry, low), _locate(entry, high)
    if entry.period:
        # Whole periods add nothing to a wave. The sine form keeps a short arc accurate.
        arc = np.fmod(stop - start, entry.period)
        waves = np.exp(1j * k * (first + arc / (2 * entry.per_radian)))
        return np.where(k == 0, stop - start, arc * np.sinc(k * (arc / entry.period)) * waves)

    def sine_integral(m: Ints) -> Floats:
        half = (last - first) / 2
        return 2 * half * np.sinc(m * half / np.pi) * np.sin(m * (first + half))

    # dx = -per_radian sin(theta) dtheta, and 2 cos(k t) sin(t) = sin((k+1) t) - sin((k-1) t).
    waves = entry.per_radian * (sine_integral(k - 1) - sine_integral(k + 1)) / 2
    return np.where(k == 0, stop - start, waves)


def _contract(polynomial: Expansion, factors: Mapping[int, Any]) -> Expansion | float:
    amplitudes = polynomial.amplitudes * np.prod(list(factors.values()), axis=0)
    kept = [j for j in range(polynomial.domain.q) if j not in factors]
    if not kept:
        return float(amplitudes.real.sum())
    domain = Domain(tuple(polynomial.domain.inputs[j] for j in kept))
    return polynomial.from_amplitudes(domain, polynomial.space.modes[:, kept], amplitudes)
