"""The network G_N(phi, T) of (2.7), as a model."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mintorus.errors import InputError
from mintorus.networks.periodic.activations import Activation, Series, read_activation, shifts
from mintorus.runtime.arrays import EPS, TAU, Complexes, Floats, Ints
from mintorus.runtime.checks import whole
from mintorus.runtime.limits import require_within
from mintorus.torus.domain import Domain
from mintorus.torus.evaluation import CHUNK_ENTRIES
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.summation import exponentials

MOST_SIZE = 1000
MOST_UNITS = 20_000_000


@dataclass(frozen=True, eq=False)
class PeriodicNetwork:
    """bias + sum of coefficient * phi(weights . x - threshold): the model that `network` makes.

    As T is real, the real part of (2.7) over one of k and -k is enough, and the constant is an
    exact bias.

    Parameters
    ----------
    polynomial : TrigPolynomial
        T, which the network stands in for.
    activation : Activation
        phi.
    size : int
        N, at most 1,000. Each wave of T gets 2N + 1 units.
    """

    kind: ClassVar[str] = "periodic-network"

    polynomial: TrigPolynomial
    activation: Activation
    size: int

    def __post_init__(self) -> None:
        require_within(whole(self.size, "size"), MOST_SIZE, "shifts each way", "Lower `size`.")
        require_within(self.units, MOST_UNITS, "units", "Lower the degree or `size`.")

    def __repr__(self) -> str:
        return f"<PeriodicNetwork: {self.units:,} units of {self.activation.name}>"

    @property
    def domain(self) -> Domain:
        """The inputs."""
        return self.polynomial.domain

    @property
    def units(self) -> int:
        """The number of hidden units."""
        return len(self._waves[0]) * (2 * self.size + 1)

    @property
    def bias(self) -> float:
        """The output's constant, in the units of y."""
        return self.polynomial.waves.constant

    @cached_property
    def _waves(self) -> tuple[Ints, Complexes]:
        return plain_waves(self.polynomial)

    @cached_property
    def _outputs(self) -> Floats:
        """The output coefficients: a row for each wave, a column for each shift."""
        return np.outer(self._waves[1], self.activation.combination(self.size)).real

    def arrays(self) -> dict[str, Floats]:
        """The network's parameters, for use in another library.

        Returns
        -------
        dict of ndarray
            `weights` (units, q), `thresholds` in radians, `coefficients` and `bias`. The weights
            act on a periodic input in the user's units, and on the angle
            arccos((x - middle) / half the length) of an interval input.
        """
        modes = self._waves[0]
        scales = [entry.per_radian if entry.period else 1 for entry in self.domain.inputs]
        return {
            "weights": np.repeat(modes / scales, 2 * self.size + 1, axis=0),
            "thresholds": np.tile(shifts(self.size), len(modes)),
            "coefficients": self._outputs.flatten(),
            "bias": np.array(self.bias),
        }

    # Values

    def __call__(self, x: ArrayLike) -> Floats:
        """The values at some points.

        Parameters
        ----------
        x : array_like or DataFrame
            Points in the user's units, with the inputs along the last axis.

        Returns
        -------
        ndarray or float
        """
        angles, shape = self.domain.locate(x)
        return self.at_angles(angles).reshape(shape)[()]

    def at_angles(self, angles: Floats) -> Floats:
        """The values at `angles` (M, q), in radians."""
        if self._expansion is not None:
            return self._expansion.at_angles(angles)
        values = np.full(len(angles), self.bias)
        step = max(1, CHUNK_ENTRIES // max(self.units, 1))
        for start in range(0, len(angles) if self.units else 0, step):
            phases = angles[start : start + step] @ self._waves[0].T
            hidden = self.activation(phases[..., None] - shifts(self.size))
            values[start : start + step] += np.tensordot(hidden, self._outputs)
        return values

    @cached_property
    def _expansion(self) -> TrigPolynomial | None:
        """With finitely many harmonics the units add up to a polynomial, which is far quicker."""
        if not isinstance(self.activation, Series):
            return None
        (modes, amplitudes), q = self._waves, self.domain.q
        harmonics, ratios = self.activation.aliases(self.size)
        multiples = np.multiply.outer(np.r_[1, harmonics], modes).reshape(-1, q)
        return TrigPolynomial.from_amplitudes(
            Domain.of(q, TAU),
            np.vstack([multiples, np.zeros(q, int)]),
            np.r_[np.outer(np.r_[1, ratios], amplitudes).ravel(), self.bias],
        )

    # Bounds

    @cached_property
    def deviation(self) -> float:
        """(2.8): how far the network is from the polynomial. It is a bound if phi is `proven`."""
        total = np.abs(self._waves[1]).sum()
        return float(self.activation.miss(self.size) * total + self.rounding)

    def slope_bounds(self) -> Floats:
        """For each input, a proven bound on the slope, in units of y per radian."""
        if not self.activation.proven:
            raise InputError(
                "Nothing bounds the slope of this network's activation. Give it as "
                "mt.Activation(phi, slope=...), or as a polynomial."
            )
        return self.polynomial.slope_bounds() + self._missed_slopes

    @property
    def _missed_slopes(self) -> Floats:
        modes, amplitudes = self._waves
        return self.activation.miss_slope(self.size) * (np.abs(amplitudes) @ np.abs(modes))

    @cached_property
    def rounding(self) -> float:
        """A bound on the error of one computed value, if phi is computed to a few ulps."""
        phi, sizes = self.activation, np.abs(self._outputs).sum(axis=1)
        error = EPS * (self.units + 16) * phi.height * sizes.sum() + self.polynomial.rounding
        if phi.proven:
            phases = (4 + self.domain.q) * EPS * TAU * (np.abs(self._waves[0]).sum(axis=1) + 1)
            # At an interval's ends its angle is known to sqrt(eps) only, and the part that is
            # missed need not be flat there.
            ends = 4 * math.sqrt(EPS) * self._missed_slopes[list(self.domain.even)].sum()
            error += phi.slope * (sizes @ phases) + ends
        return float(error + (0 if self._expansion is None else self._expansion.rounding))

    # Storage

    def to_dict(self) -> dict[str, Any]:
        """The network as plain JSON values."""
        return {
            "activation": self.activation.to_json(),
            "size": int(self.size),
            "polynomial": self.polynomial.to_dict(),
        }

    @classmethod
    def from_dict(cls, domain: Domain, record: dict[str, Any]) -> PeriodicNetwork:
        """The inverse of `to_dict`."""
        polynomial = TrigPolynomial.from_dict(domain, record["polynomial"])
        return cls(polynomial, read_activation(record["activation"]), record["size"])


def plain_waves(polynomial: TrigPolynomial) -> tuple[Ints, Complexes]:
    """The k and a_k with which the polynomial is its constant plus Re sum a_k exp(i k.theta)."""
    space = polynomial.space
    terms = exponentials(space.modes, polynomial.waves.amplitudes, space.even)
    merged = TrigPolynomial.from_amplitudes(Domain.of(space.q, TAU), *terms)
    present = merged.amplitudes != 0
    return merged.space.modes[present], merged.amplitudes[present]
