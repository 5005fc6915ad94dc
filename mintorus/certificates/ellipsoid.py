"""Classes that are ellipsoids in the Fourier coefficients, and what they bound about f."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigvalsh

from mintorus.certificates import lattice
from mintorus.certificates.data import Data
from mintorus.certificates.interface import ConsistentSet, D, ModelClass
from mintorus.certificates.tails import moved
from mintorus.errors import InputError
from mintorus.runtime.arrays import Floats
from mintorus.torus.domain import Domain
from mintorus.torus.frequencies import Degree, Space
from mintorus.torus.functionals import NARROWEST_BOX, LinearFunctional


@dataclass(frozen=True)
class Ellipsoid(ModelClass):
    """For any N: sum c_k^2 / prior_k over |k| < N, plus (norm of the rest / tail radius)^2, <= 1.

    The rest is measured in the Sobolev norm of order `smoothness`.
    """

    power = 2

    @abstractmethod
    def prior(self, domain: Domain, space: Space) -> Floats:
        """The square of each coefficient's semi-axis. An infinite one leaves it free."""

    @abstractmethod
    def tail_radius(self, domain: Domain, degree: float) -> float:
        """A bound on the Sobolev norm of the part of f with |k| >= `degree`."""

    def least_degree(self, domain: Domain) -> Degree:
        """A degree whose space holds every free coefficient."""
        return 1.5


@dataclass(frozen=True)
class Envelope:
    """Bounds on the coefficients of f, and through them on its derivatives.

    The sum of c^2 / `prior` is at most 1 where that is positive, and |c| <= `free` elsewhere. From
    `degree` on, f has a Sobolev norm of `order` of at most `tail_radius`.
    """

    frequencies: Floats
    prior: Floats
    free: Floats
    order: float = 0.0
    degree: float = 0.0
    tail_radius: float = 0.0

    def norm(self, sizes: Floats) -> Floats:
        """A bound on the sum of |c| `sizes`, along their last axis."""
        return np.sqrt(sizes**2 @ self.prior) + sizes @ self.free

    def tail(self, derivatives: int = 0, degree: Floats | float = 0) -> Floats:
        """A bound on the sum of |k|^`derivatives` |f^(k)| beyond the space, from `degree` on."""
        if not self.tail_radius:
            return np.zeros(np.shape(degree))
        order, q = self.order - derivatives, self.frequencies.shape[1]
        return self.tail_radius * np.sqrt(lattice.tail(order, q, np.maximum(degree, self.degree)))

    @property
    def total(self) -> float:
        """A bound on the sum of |c| within the space."""
        return float(self.norm(np.ones(len(self.prior))))

    @property
    def slopes(self) -> Floats:
        return self.norm(np.abs(self.frequencies.T)) + self.tail(1)

    def excess(self, halves: Floats) -> Floats:
        """A wave is within sum (k_j h_j)^2 / 2 of its multilinear interpolant."""
        excess = self.norm(np.minimum(halves**2 @ self.frequencies.T**2 / 2, 2))
        if self.tail_radius:
            beyond = lattice.change(self.order, halves.shape[1], halves.max(axis=1) ** 2 / 2, 2)
            excess += np.minimum(self.tail_radius * beyond, 2 * self.tail())
        return excess

    def tails(self, degrees: Floats) -> Floats:
        squares = (self.frequencies**2).sum(axis=1)
        beyond = 1.0 * (squares >= degrees[:, None] ** 2)
        return np.array(
            [self.norm(beyond * squares ** (n // 2)) + self.tail(n, degrees) for n in (0, 2)]
        )

    def wave_errors(self, data: Data) -> Floats:
        """How far the rounding of a point can move each wave. By Markov, |T_k'| <= k^2."""
        return 2 * np.abs(self.frequencies) ** (2 - data.wraps) @ data.x_error

    def row_error(self, functional: LinearFunctional, data: Data, accuracy: float) -> float:
        """How far rounding can move a functional of one wave, given the `accuracy` of values."""
        error = accuracy + self.wave_errors(data).max()
        if functional.order:  # by Bernstein's and Markov's inequalities
            j = data.domain.axis(functional.arguments(data.domain)["axis"])
            steepest = np.abs(self.frequencies[:, j]).max() ** (2 - data.wraps[j])
            return float(error * steepest / data.domain.per_radian[j])
        if functional.kind == "averages" and data.domain.even:
            return float(error / math.sqrt(NARROWEST_BOX))  # its rows divide by a small sine
        return float(error * (1 if functional.kind == "values" else 4))

    def position_error(self, data: Data) -> float:
        """How far the rounding of a point can move f."""
        beyond = self.tail_radius and self.tail_radius * moved(
            data.domain, data.x_error, self.order
        )
        return float(self.norm(self.wave_errors(data)) + beyond)

    def with_free(
        self, data: Data, gram: Floats, error: float, size: float, setting: str
    ) -> Envelope:
        """The envelope with a bound, from the data, on the coefficients that no prior bounds.

        `gram` is the weighted mean of the products of their waves at the samples, to within `error`
        in norm. `size` bounds the weighted RMS of f there.
        """
        is_free = self.prior == 0
        if not is_free.any():
            return self
        least = math.sqrt(max(eigvalsh(gram, subset_by_index=(0, 0))[0] - error, 0))
        least -= float(np.linalg.norm(self.wave_errors(data)[is_free]))
        if least**2 < error or least < 0:
            raise undetermined(data, setting, len(gram))
        bound = (size + self.total + self.tail() + self.position_error(data)) / least
        return replace(self, free=bound * is_free)


class EnvelopedSet(ConsistentSet[D]):
    """A set whose members' derivatives are bounded through their coefficients."""

    smooth = True
    slopes_per_radian = True
    _envelope: Envelope

    @property
    def slopes(self) -> Floats:
        return self._envelope.slopes

    def excess(self, halves: Floats) -> Floats:
        return self._envelope.excess(halves)

    def tails(self, degrees: Floats) -> Floats:
        return self._envelope.tails(degrees)


def undetermined(data: Data, setting: str, count: int) -> InputError:
    return InputError(
        f"{data.setting(setting)} leaves {count:,} coefficient(s) of f free, and the samples do "
        "not determine them: there are too few, or they leave too wide a gap. So f may be as large "
        "as you like between them. Add samples, or assume more."
    )
