"""A real trigonometric polynomial as an immutable value, in the user's units."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from mintorus.errors import InputError
from mintorus.torus.arrays import EPS, TAU, Complexes, Floats, Ints, as_floats, frozen
from mintorus.torus.domain import Domain
from mintorus.torus.evaluation import NUFFT_SAFETY, Evaluation
from mintorus.torus.extrema import Enclosure, sup_norm
from mintorus.torus.frequencies import Space, canonical, read_frequencies, unique_modes
from mintorus.torus.transforms import Points, nufft_tolerance


@dataclass(frozen=True, eq=False)
class TrigPolynomial:
    """The function on `domain` with these real `coefficients` in the basis of `space`."""

    kind: ClassVar[str] = "polynomial"

    domain: Domain
    space: Space
    coefficients: Floats

    def __post_init__(self) -> None:
        values = as_floats(self.coefficients, "The coefficients")
        if values.shape != (self.space.size,) or not np.isfinite(values).all():
            raise InputError(f"This polynomial needs {self.space.size} finite coefficients.")
        object.__setattr__(self, "coefficients", frozen(values))

    @classmethod
    def from_amplitudes(cls, domain: Domain, modes: Ints, amplitudes: Complexes) -> TrigPolynomial:
        """Re sum a_k psi_k, for modes of any sign and order. Repeated ones add up."""
        kept, sign = canonical(modes, domain.even)
        distinct, place = unique_modes(kept)
        sums = np.bincount(place, amplitudes.real) + 1j * np.bincount(place, sign * amplitudes.imag)
        space = Space(distinct, domain.even)
        return cls(domain, space, space.coefficients(sums))

    def __repr__(self) -> str:
        inputs = ", ".join(self.domain.names)
        return f"<TrigPolynomial in {inputs}: {self.space.size} coefficients>"

    @cached_property
    def amplitudes(self) -> Complexes:
        """One complex number for each of `space.modes`: cosine - i * sine coefficient."""
        return frozen(self.space.amplitudes(self.coefficients))

    def __call__(self, x: Any) -> Floats:
        angles, shape = self.domain.locate(x)
        return self.at_angles(angles).reshape(shape)[()]

    def at_angles(self, angles: Floats, orders: tuple[int, ...] | None = None) -> Floats:
        """Values at `angles` (M, q), or the derivative of `orders` in the angles."""
        return Evaluation(self.space, Points(angles), orders, uses=1).forward(self.coefficients)

    @cached_property
    def rounding(self) -> float:
        """A bound on the error of one computed value, whichever way it is evaluated."""
        space, sizes = self.space, np.abs(self.coefficients)
        frequencies = np.abs(space.frequencies)
        # An angle is off by a few ulps. On an interval that happens to cos(theta), and Markov's
        # inequality puts the slope there at k^2.
        slopes = frequencies.sum(axis=1) + (frequencies[:, list(space.even)] ** 2).sum(axis=1)
        transform = NUFFT_SAFETY * nufft_tolerance(space.extent) + EPS * (space.size + 8 * space.q)
        waving = slopes > 0
        error = sizes[waving] @ (transform + 4 * EPS * TAU * slopes[waving])
        return float(error + EPS * sizes.sum())

    def slope_enclosures(self) -> list[Enclosure]:
        """For each input, bounds on sup |dT/dtheta_j|. The W* norm is their sum."""
        return list(self._slopes)

    @cached_property
    def _slopes(self) -> tuple[Enclosure, ...]:
        units = np.eye(self.domain.q, dtype=int).tolist()
        return tuple(sup_norm(self.space, self.coefficients, orders) for orders in units)

    def slope_bounds(self) -> Floats:
        return np.array([enclosure.upper for enclosure in self._slopes])

    def derivative(self, axis: int | str = 0) -> TrigPolynomial:
        """The partial derivative with respect to the user's x."""
        j = self.domain.axis(axis)
        image, matrix = self.space.derivative(j)
        slopes = matrix @ self.coefficients / self.domain.per_radian[j]
        return TrigPolynomial(self.domain, image, slopes)

    def mean(self) -> float:
        """The mean over the domain, in the user's x."""
        return float(self.space.means() @ self.coefficients)

    def to_dict(self) -> dict[str, Any]:
        return {
            "frequencies": self.space.modes.tolist(),
            "cosine": self.amplitudes.real.tolist(),
            "sine": (0.0 - self.amplitudes.imag).tolist(),
        }

    @classmethod
    def from_dict(cls, domain: Domain, record: dict[str, Any]) -> TrigPolynomial:
        modes = read_frequencies(record["frequencies"], domain.q)
        cosine, sine = (as_floats(record[key], f"The {key} terms") for key in ("cosine", "sine"))
        if not cosine.shape == sine.shape == (len(modes),) or not np.isfinite([cosine, sine]).all():
            raise InputError("Each frequency needs one finite cosine and sine coefficient.")
        return cls.from_amplitudes(domain, modes, cosine - 1j * sine)
