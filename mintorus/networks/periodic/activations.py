"""Periodic activations, and how well 2N + 1 shifted copies of one make up exp(i t).

The sum in (2.6) is exp(i t) plus the aliases (phi^(m) / phi^(1)) exp(i m t), over the other m that
are 1 modulo 2N + 1. `miss` is the sup norm of those aliases.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mintorus.errors import InputError
from mintorus.runtime.arrays import TAU, Complexes, Floats, Ints
from mintorus.runtime.checks import positive
from mintorus.torus.domain import Domain
from mintorus.torus.known import Known
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.transforms import Grid

CIRCLE = Domain.of(1, TAU)
SAMPLED_POINTS = 2**17
# Shares of the activation's size: a first coefficient that is zero but for quadrature and
# rounding, and a change over one period that is more than rounding.
NO_FIRST_COEFFICIENT = 1e-7
NOT_PERIODIC = 1e-9


def shifts(size: int) -> Floats:
    """The 2N + 1 thresholds, for N = `size`."""
    return TAU * np.arange(2 * size + 1) / (2 * size + 1)


class Activation:
    """An activation of your own for `network`, with what is needed to prove its error.

    Parameters
    ----------
    function : callable
        Takes an array of angles in radians. It must have period 2 pi, and a first Fourier
        coefficient that is not zero.
    slope : float, optional
        A bound on the size of its derivative. A formula can only be sampled, so without this
        the network's deviation is an estimate.

    Examples
    --------
    >>> import mintorus as mt
    >>> phi = mt.Activation(lambda t: np.maximum(np.cos(t), 0), slope=1)
    >>> phi.proven, phi.miss(20) < 0.01
    (True, True)
    """

    name = "a function"

    def __init__(self, function: Callable[[Floats], ArrayLike], slope: float | None = None) -> None:
        if not callable(function):
            raise InputError(f"An activation needs a function of an angle, not {function!r}.")
        self._known = Known(function, CIRCLE)
        self.slope = math.inf if slope is None else positive(slope, "slope")
        angles = Grid([SAMPLED_POINTS]).angles.ravel()
        values = self(angles)
        self.height = float(np.abs(values).max())
        self.first = complex(np.mean(values * np.exp(-1j * angles)))
        # Half a step on, so that no jump sits on a node.
        between = angles[::64] + angles[1] / 2
        if np.abs(self(between - TAU) - self(between)).max() > NOT_PERIODIC * self.height:
            raise InputError("The activation must have period 2 pi. Try `activation=smooth-relu`.")
        steepest = np.abs(np.diff(values)).max() / angles[1]
        if steepest > self.slope * (1 + 1e-6):
            raise InputError(
                f"The activation's slope reaches {steepest:.6g}, above `slope={slope}`."
            )
        self._require_first()

    def _require_first(self) -> None:
        if abs(self.first) <= NO_FIRST_COEFFICIENT * self.height:
            raise InputError(
                "The activation's first Fourier coefficient is zero, so its shifts cannot make a "
                "wave. Use one whose shortest period is 2 pi."
            )

    def __call__(self, t: ArrayLike) -> Floats:
        """The values at the angles `t`, in radians."""
        return self._known.at_angles(np.reshape(t, (-1, 1)).astype(float)).reshape(np.shape(t))

    def __repr__(self) -> str:
        return f"<Activation: {self.name}>"

    @property
    def proven(self) -> bool:
        """Whether `miss` is a bound, and not an estimate."""
        return math.isfinite(self.slope)

    def combination(self, size: int) -> Complexes:
        """The weights with which the 2N + 1 shifts of phi make about exp(i t), for N = `size`."""
        return np.exp(1j * shifts(size)) / ((2 * size + 1) * self.first)

    def miss(self, size: int, enough: float = math.inf) -> float:
        """How far 2N + 1 shifted copies are from making exp(i t): the left side of (2.6).

        Parameters
        ----------
        size : int
            N.
        enough : float, optional
            If a few nodes already show an error above this, that figure is returned.

        Returns
        -------
        float
            The largest error over t. It is a bound if `proven`, and otherwise an estimate.
        """
        t = np.linspace(0, shifts(size)[1], SAMPLED_POINTS // (2 * size + 1) + 1)
        between = self.miss_slope(size) * t[1] / 2 if self.proven else 0
        for nodes in t[:: len(t) // 3], t:
            made = self(nodes[:, None] - shifts(size)) @ self.combination(size)
            if (found := np.abs(made - np.exp(1j * nodes)).max() + between) > enough:
                break
        return float(found)

    def miss_slope(self, size: int) -> float:
        """A bound on the derivative of the aliases' sum, for N = `size`."""
        return 1 + self.slope / abs(self.first)

    def to_json(self) -> str | dict[str, Any]:
        """The activation as a model file holds it. A Python function is refused."""
        raise InputError(
            "A model file cannot hold a Python function. Keep the network's `arrays()`, or give "
            "the activation as a polynomial, such as mt.sigma(phi, 64, '2pi')."
        )


class Series(Activation):
    """An activation with finitely many harmonics, whose aliases are known exactly."""

    def __init__(self, polynomial: TrigPolynomial, name: str = "a polynomial") -> None:
        self._known, self.polynomial, self.name = Known(polynomial, CIRCLE), polynomial, name
        k, amplitudes = polynomial.space.modes[:, 0], polynomial.amplitudes
        self.slope, self.height = float(k @ np.abs(amplitudes)), float(np.abs(amplitudes).sum())
        self.first = complex(amplitudes[k == 1].sum() / 2)
        self._require_first()
        self._harmonics = np.r_[k, -k]
        self._ratios = np.r_[amplitudes, amplitudes.conj()] / (2 * self.first)

    def aliases(self, size: int) -> tuple[Ints, Complexes]:
        """Each m other than 1 that the shifts let through, and phi^(m) / phi^(1)."""
        passed = (self._harmonics % (2 * size + 1) == 1) & (self._harmonics != 1)
        return self._harmonics[passed], self._ratios[passed]

    def miss(self, size: int, enough: float = math.inf) -> float:
        return float(np.abs(self.aliases(size)[1]).sum())

    def miss_slope(self, size: int) -> float:
        harmonics, ratios = self.aliases(size)
        return float(np.abs(harmonics * ratios).sum())

    def to_json(self) -> str | dict[str, Any]:
        return self.name if self.name in NAMED else self.polynomial.to_dict()


def _smooth_relu() -> tuple[Ints, Floats]:
    """(2.10) by its series, which cannot overflow. The terms left out are below 1e-20."""
    k = np.arange(1, 15, 2)
    return np.r_[0, k], np.r_[np.pi / 2, 4 / (k * np.sinh(np.pi * k))]


# The frequencies and the cosine coefficients of each.
NAMED = {"cosine": (np.array([1]), np.array([1.0])), "smooth-relu": _smooth_relu()}

ActivationLike = str | Callable[..., Any] | Mapping[str, ArrayLike]


def read_activation(given: Any) -> Activation:
    """An Activation, a name, a function of an angle, or a polynomial or a fit in one input."""
    given = getattr(given, "model", given)
    if isinstance(given, Activation):
        return given
    if isinstance(given, str) and (name := given.lower().replace("_", "-")) in NAMED:
        k, cosines = NAMED[name]
        return Series(TrigPolynomial.from_amplitudes(CIRCLE, k[:, None], cosines + 0j), name)
    if isinstance(given, Mapping):
        given = Known(given, CIRCLE).polynomial
    if isinstance(given, TrigPolynomial):
        if given.domain.q > 1 or given.domain.even:
            raise InputError("A model that serves as an activation needs one periodic input.")
        return Series(TrigPolynomial(CIRCLE, given.space, given.coefficients))
    if callable(given):
        return Activation(given)
    raise InputError(
        f"There is no `activation={given}`. Use {', '.join(NAMED)}, a function of period 2 pi, or "
        "a model in one periodic input."
    )
