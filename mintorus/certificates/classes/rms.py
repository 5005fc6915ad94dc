"""Functions with a bound on the root mean square of a derivative.

By Parseval's identity, the mean square of the derivative of order s along a periodic input is the
sum of k^2s |f^(k)|^2. Along an interval it is at least the sum of k^2 (k^2 - 1) ... (k^2 - (s-1)^2)
|f^(k)|^2, since those derivatives of the Chebyshev polynomials are orthogonal under the weight
sin(theta)^2s <= 1. Divided by their bounds and added, the q sums are at most q: an ellipsoid.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mintorus.certificates.classes.sobolev.ball import OrderedEllipsoid, SobolevSet
from mintorus.certificates.classes.sobolev.kernel import KernelWeights
from mintorus.certificates.data import BoundedData
from mintorus.certificates.ellipsoid import Envelope, EnvelopedSet
from mintorus.certificates.interface import ConsistentSet, Floor
from mintorus.certificates.tails import require_bounded
from mintorus.errors import InputError
from mintorus.linalg.operators import Diagonal, Operator
from mintorus.runtime.arrays import EPS, Floats
from mintorus.runtime.checks import whole
from mintorus.torus.domain import Domain
from mintorus.torus.evaluation import design_matrix
from mintorus.torus.frequencies import Space, degree_for
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.transforms import Grid

# The free coefficients join the ellipsoid with semi-axes so long that its square grows by this.
FREE_SHARE = 1e-3
FLATTEST = 1e-8  # of the data's scale: a smaller bound is lost beside the free coefficients
ENVELOPE_COEFFICIENTS = 200
ROUGH_FLOOR = 0.3  # of the assumed bound. Below it, the floor is found again from a smaller class


@dataclass(frozen=True)
class RmsBound(OrderedEllipsoid):
    """The functions whose derivative of `order` has a root mean square of at most `bound`.

    It says nothing about the mean of f, and allows a derivative that is large in a few places.

    Parameters
    ----------
    order : int
        Which derivative: above q / 2 for q inputs, and at most 20.
    bound : float or sequence of float
        In units of y per unit of x to the power `order`: one number for the derivative along every
        input, or one for each. Along an interval, the mean is taken over theta = arccos x.

    Examples
    --------
    >>> import mintorus as mt
    >>> fit = mt.fit(mt.Samples([0, 90, 180, 270], [500, 500, 500, 500], period=360), "exact")
    >>> fit.certify(mt.RmsBound(2, 8e-4), noise=0).error_bound(45).round(1).item()
    1.4
    """

    keyword = "rms"
    per_input = True
    order: int
    bound: float | tuple[float, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        order = int(self.order) if self.order % 1 == 0 else self.order
        object.__setattr__(self, "order", whole(order, "order"))
        if self.size and not np.all(self.bound):
            raise InputError("Give every input a positive `rms`, however small.")

    def describe(self, domain: Domain) -> str:
        power = "" if self.order == 1 else f"^{self.order}"
        bounds = zip(domain.names, self.size * self.proportions(domain), strict=True)
        words = ", and ".join(
            f"the root mean square of d{power}f/d{name}{power} is at most {bound:.6g}"
            for name, bound in bounds
        )
        ends = " (averaged over the angle of an interval, so that its ends count more)"
        return words + ends * (domain.q > 1 and bool(domain.even))

    def size_of(self, polynomial: TrigPolynomial) -> float:
        derivatives = [polynomial.derivative(j, self.order) for j in range(polynomial.domain.q)]
        squares = [each.coefficients**2 @ each.space.mean_squares for each in derivatives]
        rounding = 1 + 4 * EPS * self.order * polynomial.space.size
        return float((np.sqrt(squares) / self.proportions(polynomial.domain)).max() * rounding)

    def _weights(self, domain: Domain, space: Space) -> Floats:
        """The w for which the sum of w coefficient^2 is at most `size` squared."""
        lowered = np.outer(np.arange(self.order), [j in domain.even for j in range(domain.q)])
        factors = np.maximum(space.frequencies[:, None] ** 2.0 - lowered**2, 0).prod(axis=1)
        return factors @ self.per_radian(domain) ** -2 / domain.q * space.mean_squares

    def norm_terms(self, domain: Domain, space: Space, grid: Grid) -> list[Operator]:
        """The root mean square over the inputs stands for their largest."""
        return [Diagonal(np.sqrt(self._weights(domain, space)))]

    def prior(self, domain: Domain, space: Space) -> Floats:
        weights = self._weights(domain, space)
        return np.divide(self.size**2, weights, out=np.full(space.size, np.inf), where=weights > 0)

    def _lowering(self, domain: Domain) -> float:
        """How much shorter k gets if s - 1 is taken from its entries along intervals."""
        return (self.order - 1) * math.sqrt(len(domain.even))

    def least_degree(self, domain: Domain) -> float:
        return 1.5 * self._lowering(domain) + 1.5

    def tail_radius(self, domain: Domain, degree: float) -> float:
        # By Hoelder's inequality, sum k_j^2s >= |k|^2s / q^(s - 1).
        stretch = math.sqrt(domain.q * (1 + degree**2)) / (degree - self._lowering(domain))
        return float(self.size * self.per_radian(domain).max() * stretch**self.order)

    def given(self, data: BoundedData) -> ConsistentSet:
        return RmsSet(self, data)


class RmsSet(EnvelopedSet[BoundedData], SobolevSet):
    """The data bound the free coefficients, which makes the class part of a bounded ellipsoid.

    That is a Sobolev ball with other weights, and has the same algebra.
    """

    model_class: RmsBound
    is_sharp = False

    def __init__(self, model_class: RmsBound, data: BoundedData) -> None:
        domain, samples, s = data.domain, data.samples, model_class.order
        require_bounded(domain, s, "values", 0)
        self._least = FLATTEST * samples.scale / model_class.per_radian(domain).max()
        self._class = assumed = model_class.resized(max(model_class.size, self._least))
        degree = degree_for(ENVELOPE_COEFFICIENTS, domain.q, len(domain.even))
        space = Space.of(domain, degree := max(degree, assumed.least_degree(domain)))
        prior, tail_radius = assumed.prior(domain, space), assumed.tail_radius(domain, degree)
        is_free, k = np.isinf(prior), space.frequencies.astype(float)
        free = Space(space.frequencies[is_free], domain.even)
        waves = design_matrix(free, samples.angles)
        error = EPS * free.size * (len(samples) + 32 * degree)
        size = float(np.sqrt(np.mean(data.heights**2))) + data.tolerance
        known = Envelope(
            k, np.where(is_free, 0, prior), np.zeros(space.size), s, degree, tail_radius
        )
        self._envelope = known.with_free(
            data, waves.T @ waves / len(waves), error, size, assumed.setting
        )

        def weights(space: Space) -> Floats:
            longest = self._envelope.free.max() ** 2 / FREE_SHARE
            prior = assumed.prior(domain, space)
            return np.where(np.isinf(prior), longest, prior) * space.mean_squares

        growth = (1 + (k**2).sum(axis=1)) ** s * k.any(axis=1)
        unit = max(float((weights(space) * growth).max()), tail_radius**2)
        spectrum = KernelWeights(
            s,
            lambda space: weights(space) / unit,
            lambda N: assumed.tail_radius(domain, N) ** 2 / unit,
            assumed.least_degree(domain),
        )
        radius = math.sqrt(unit * (1 + FREE_SHARE))
        super().__init__(model_class, data, spectrum, radius, samples.centre)

    @cached_property
    def floor(self) -> Floor:
        """The class times t <= 1 lies in the ellipsoid times sqrt((t^2 + share) / (1 + share))."""
        radius, rows = self._least_radius()
        t = radius / self._radius
        t = min(t, math.sqrt(max(t**2 * (1 + FREE_SHARE) - FREE_SHARE, 0)))
        if t > ROUGH_FLOOR or self._class.size <= self._least:
            return Floor(t * self._class.size, rows)
        return self._class.scaled(2 * max(t, radius / self._radius, EPS)).given(self.data).floor
