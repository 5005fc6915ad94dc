"""The stability constant mu of least squares, and the error bound that it gives.

Errors are measured in the Sobolev space H of some order, in which the data l_j are bounded. W is
the span of their representers, and K their Gram matrix. A least-squares fit in the space Sigma is
B w for a left inverse B of the design matrix, so f -> B l(f) is a projector onto Sigma, and

    ||f - fit|| <= ||projector|| dist(f, Sigma),   where ||projector||^2 = ||B K B'||.

No projector has a smaller norm than mu = sup over Sigma of ||S|| / ||P_W S||. The fit that
minimises ||w - P_W S|| attains it.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, eigvalsh, norm, pinv

from mintorus.certificates.classes import SobolevBall
from mintorus.certificates.classes.sobolev.representers import gram
from mintorus.certificates.interface import ModelClass
from mintorus.runtime.arrays import EPS, Floats
from mintorus.torus.domain import Domain
from mintorus.torus.frequencies import Space
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples
from mintorus.torus.stacked import measurements

# A computed left inverse may miss the identity by this much. Past it, mu counts as infinite.
LARGEST_DEFECT = 0.5
LEAST_MARGIN = 1e-5  # by which the Gram matrix is raised: too little to show in mu's four digits


class DataSpan:
    """W: the span of the data's representers in the Sobolev space of `order`."""

    def __init__(self, samples: Samples, order: float) -> None:
        self.samples, self.unit_ball = samples, SobolevBall(order, 1)

    @cached_property
    def gram(self) -> Floats:
        """A matrix that is at least K, with room for the rounding of products with it.

        (x + y)^2 <= (1 + t) x^2 + (1 + 1/t) y^2 and Cauchy-Schwarz put the margins on the diagonal.
        """
        matrix, margins = gram(self.samples, self.unit_ball.order)
        squares = np.maximum(matrix.diagonal() + margins**2, EPS * matrix.diagonal().max())
        shares = margins / np.sqrt(squares)
        t = max(LEAST_MARGIN, math.sqrt(shares.sum() * shares.max()))
        room = (1 + 1 / t) * shares.sum() * shares + 8 * EPS * len(matrix) ** 2
        return (1 + t) * matrix + np.diag(room * squares)

    @cached_property
    def orthonormal(self) -> Floats:
        """Rows that turn the data into their coordinates in an orthonormal basis of W."""
        squares, vectors = eigh(self.gram)
        # Only the room for rounding is left along the difference of two samples at one point.
        repeats = len(self.samples) - len(self.samples.points.distinct)
        return (vectors / np.sqrt(squares))[:, repeats:].T


class Projector(NamedTuple):
    """A left inverse B, in an orthonormal basis of Sigma, and the `inflation` of its errors."""

    inverse: Floats
    inflation: float
    norm: float


class Stability:
    """Least squares in `space`, with the residuals first multiplied by the rows of `weighting`."""

    def __init__(self, data: DataSpan, space: Space, weighting: Floats) -> None:
        self.data, self.space, self._weighting = data, space, weighting

    @cached_property
    def mu(self) -> float:
        """An upper bound on mu, which is infinite if the data miss a member of the space."""
        return min(self._projector(self.data.orthonormal).norm, self.amplification)

    @property
    def amplification(self) -> float:
        """An upper bound on the norm of this fit's projector."""
        return self._own.norm

    @cached_property
    def _own(self) -> Projector:
        return self._projector(self._weighting)

    def _projector(self, weighting: Floats) -> Projector:
        operator = measurements(self.data.samples, self.space)[0]
        count, size = operator.shape
        if size <= len(weighting):
            roots = np.sqrt(self.data.unit_ball.variances(self.space))
            rows = operator.rows()
            inverse = pinv(weighting @ rows) @ weighting / roots[:, None]
            rounding = (operator.accuracy + EPS * count) * norm(roots * operator.sizes)
            defect = (
                norm(inverse @ rows * roots - np.eye(size)) + rounding * norm(inverse, axis=0).sum()
            )
            if defect < LARGEST_DEFECT:
                inflation, square = (
                    1 / (1 - defect),
                    eigvalsh(inverse @ self.data.gram @ inverse.T)[-1],
                )
                return Projector(inverse, inflation, inflation * math.sqrt(square))
        return Projector(np.zeros(0), math.inf, math.inf)

    def distance(self, ball: ModelClass) -> float:
        """The largest dist(f, Sigma) over `ball`, which the lowest missing wave attains."""
        lowest = lowest_missing(self.data.samples.domain, self.space)
        return ball.size * (1 + lowest**2) ** ((self.data.unit_ball.order - ball.smoothness) / 2)

    def bound(self, fit: TrigPolynomial, ball: ModelClass, noises: Floats) -> float:
        """A bound on ||f - fit|| for f in `ball`, when each datum is within its entry of `noises`.

        B takes the residuals of an exact minimiser to zero. What it leaves of these is added, so
        nothing rests on the solver.
        """
        inverse, inflation, amplification = self._own
        if math.isinf(amplification):
            return math.inf
        residuals, errors = self._residuals(fit, noises)
        from_errors = min(
            norm(inverse * errors, 2) * math.sqrt(len(errors)), norm(inverse, axis=0) @ errors
        )
        drift = inflation * (norm(inverse @ residuals) + from_errors)
        return float(amplification * self.distance(ball) + drift)

    def improved_bound(
        self, fit: TrigPolynomial, improved: TrigPolynomial, bound: float, noises: Floats
    ) -> float:
        """A bound on x = ||f - improved||, given a `bound` on ||f - fit||.

        The step d = improved - fit is the part in W with coordinates z, and a rest that truncation
        left. Expanding ||f - improved + d||^2 <= bound^2 gives a quadratic inequality in x.
        """
        step, span = improved - fit, self.data
        length = span.unit_ball.size_of(step)
        moved, moved_errors = self._measured(step)
        z = span.orthonormal @ moved @ span.orthonormal
        rounding = 2 * np.abs(z) @ moved_errors + 8 * EPS * step.space.size * length**2
        rest_squared = float(length**2 - 2 * z @ moved + z @ span.gram @ z + rounding)
        residuals, errors = self._residuals(improved, noises)
        along = z @ residuals - np.abs(z) @ errors  # at most the product of f - improved with z
        room = float(rest_squared + bound**2 - length**2 - 2 * along + rounding)
        return min(math.sqrt(max(rest_squared, 0)) + math.sqrt(max(room, 0)), bound + length)

    def _measured(self, fit: TrigPolynomial) -> tuple[Floats, Floats]:
        """l(fit), and a bound on the rounding of each entry."""
        operator = measurements(self.data.samples, fit.space)[0]
        rounding = operator.accuracy * operator.sizes @ np.abs(fit.coefficients)
        return operator.forward(fit.coefficients), np.full(operator.shape[0], rounding)

    def _residuals(self, fit: TrigPolynomial, noises: Floats) -> tuple[Floats, Floats]:
        """w - l(fit), and how far each entry may be from l(f - fit)."""
        data = measurements(self.data.samples, self.space)[1]
        values, rounding = self._measured(fit)
        return data - values, noises + rounding


def lowest_missing(domain: Domain, space: Space) -> float:
    """The least |k| of a sine or cosine that is not in `space`."""
    present, radius = np.sort((space.frequencies**2).sum(axis=1)), 1.5
    while True:
        wanted = np.sort((Space.of(domain, radius).frequencies ** 2).sum(axis=1))
        differs = np.r_[present, np.full(len(wanted), -1)][: len(wanted)] != wanted
        if differs.any():
            return math.sqrt(wanted[differs.argmax()])
        radius *= 1.5 ** (1 / domain.q)
