"""Linear functionals as vectors in the dual of H^s, each with a bound on what that leaves out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from mintorus.certificates.evidence import Evidence
from mintorus.certificates.sobolev import lattice
from mintorus.certificates.sobolev.kernel import MOST_GAUSSIANS, SobolevKernel
from mintorus.errors import InputError
from mintorus.runtime.arrays import EPS, TAU, Floats
from mintorus.runtime.limits import require_within
from mintorus.torus.functionals import (
    BoxAverages,
    Derivatives,
    Differences,
    FourierCoefficients,
    LinearFunctional,
    Values,
)
from mintorus.torus.samples import Samples

MAX_OBSERVATIONS = 2500  # their Gram matrix is factorised densely
# There is a feature for each observation, and up to as many again, so that the near kernel is
# small beside what the data leave open.
SPARE_FEATURES = 500
FEATURES_FOR_TRUNCATION = 4096
UNDERFLOW = 1e-100  # a norm far below this is lost when it is squared


class Term(NamedTuple):
    """`factor` times the derivative of `orders` at each of `angles`."""

    factor: float
    angles: Floats
    orders: tuple[int, ...]


def _times(factor: float, array: Floats) -> Floats:
    return array if factor == 1 else factor * array


class Representers:
    """A batch of functionals with these `rows` in the kernel's space.

    It is the sum of `terms`; with none, it is cut off beyond that space. `omitted` bounds the norm
    of the difference from the true functional.
    """

    def __init__(
        self, kernel: SobolevKernel, rows: Floats, terms: Sequence[Term], omitted: Floats | float
    ) -> None:
        self.kernel, self.rows, self.terms, self._omitted = kernel, rows, terms, omitted
        self.features = rows * kernel.feature_scales

    def near(self, other: Representers) -> Floats:
        """The near kernel between each of these and each of the `other`."""
        if not (self.terms and other.terms):
            return self.rows * self.kernel.near_variances @ other.rows.T
        columns = [term._replace(angles=term.angles[:, None]) for term in self.terms]
        return reduce(add, (self._between(a, b) for a in columns for b in other.terms))

    def _between(self, a: Term, b: Term) -> Floats:
        factor = a.factor * b.factor * (-1) ** sum(b.orders)
        orders = np.add(a.orders, b.orders).tolist()
        return _times(factor, self.kernel.near(a.angles, b.angles, orders))

    @cached_property
    def own_near(self) -> Floats:
        """The near kernel between each and itself."""
        if not self.terms:
            return self.rows**2 @ self.kernel.near_variances
        mixed = sum(
            2 * self._between(a, b) for a, b in zip(self.terms, self.terms[1:], strict=False)
        )
        return self._alone.sum(axis=0) + mixed

    @cached_property
    def _alone(self) -> Floats:
        if self.kernel.domain.even:  # only an interval's ends make one point differ from another
            return np.array([self._between(a, a) for a in self.terms])
        peaks = [[a.factor**2 * self.kernel.near_peak(a.orders)] for a in self.terms]
        return np.repeat(peaks, len(self.rows), axis=1)

    @cached_property
    def norms(self) -> Floats:
        return np.sqrt(np.vecdot(self.features, self.features) + np.abs(self.own_near))

    @cached_property
    def doubts(self) -> Floats:
        """If Q is the computed norm of sum a_i lambda_i, the true one is below Q + |a| . doubts.

        A sum of products is off by its length times EPS, as a fraction of its terms' sizes. The
        near kernel is such a sum in Q^2, and the features in Q.
        """
        rounding = 2 * EPS * (self.kernel.space.size + MOST_GAUSSIANS)
        near = np.sqrt(self._alone).sum(axis=0) if self.terms else np.sqrt(self.own_near)
        return UNDERFLOW + self._omitted + rounding * self.norms + math.sqrt(rounding) * near


class Dual:
    """Makes representers in H^`order`. A `fine` one has the features for those that are cut off."""

    def __init__(self, evidence: Evidence, order: float, fine: bool = False) -> None:
        self.evidence, self.domain, self.order = evidence, evidence.domain, order
        observed = [each.functional for each in evidence.observations]
        self.fine = fine or any(map(self.truncates, observed))
        count = len(evidence.samples) + sum(map(len, evidence.observations))
        remedy = "Certify with `slope` or `curvature`, which have no such limit, or thin the data."
        require_within(count, MAX_OBSERVATIONS, "observations for a Sobolev ball", remedy)
        self._require_bounded("values", 0)
        size = count + min(count, SPARE_FEATURES) + 8 ** min(self.domain.q, 3)
        if self.fine:
            size = max(size, FEATURES_FOR_TRUNCATION)
        self.kernel = SobolevKernel(self.domain, order, size)
        self.data = [self.at(evidence.samples.angles), *map(self.of, observed)]

    def _require_bounded(self, kind: str, derivatives: int) -> None:
        if self.order <= (least := self.domain.q / 2 + derivatives):
            raise InputError(
                f"With {self.domain.q} input(s), a Sobolev ball of order {self.order:g} does not "
                f"bound the {kind} of f. Assume an order above {least:g}."
            )

    def truncates(self, functional: LinearFunctional) -> bool:
        if isinstance(functional, Derivatives):
            return self.domain.axis(functional.axis) in self.domain.even
        return not isinstance(functional, Values | Differences)

    def at(self, angles: Floats) -> Representers:
        return self._pointwise([Term(1.0, angles, (0,) * self.domain.q)])

    def of(self, functional: LinearFunctional) -> Representers:
        domain, flat = self.domain, (0,) * self.domain.q
        if self.truncates(functional):
            rows = functional.rows(domain, self.kernel.space)
            return Representers(self.kernel, rows, [], self._cut_off(functional))
        if isinstance(functional, Differences):
            points, references = functional.ends(domain)
            return self._pointwise([Term(1.0, points, flat), Term(-1.0, references, flat)])
        if isinstance(functional, Derivatives):
            self._require_bounded("derivatives", 1)
            j, angles = domain.axis(functional.axis), domain.angles(functional.x)
            orders = tuple(int(i == j) for i in range(domain.q))
            return self._pointwise([Term(1 / domain.per_radian[j], angles, orders)])
        assert isinstance(functional, Values)
        return self.at(domain.angles(functional.x))

    def _pointwise(self, terms: list[Term]) -> Representers:
        rows = reduce(add, (_times(t.factor, self.kernel.rows(t.angles, t.orders)) for t in terms))
        each = self._omitted_from_slopes if any(terms[0].orders) else self._omitted_from_values
        return Representers(self.kernel, rows, terms, each * sum(abs(t.factor) for t in terms))

    @cached_property
    def _omitted_from_values(self) -> float:
        return self.kernel.left_out(0) + self._moved(self.order)

    @cached_property
    def _omitted_from_slopes(self) -> float:
        return self.kernel.left_out(1) + self._moved(self.order - 1)

    def _moved(self, order: float) -> float:
        """The norm of the change that the blur makes to a value. By Markov, |T_k'| <= k^2."""
        blur, even, q = 2 * self.evidence.blur, list(self.domain.even), self.domain.q
        turned = lattice.change(order, q, np.delete(blur, even).sum(), 1)
        return float(turned + lattice.change(order, q, blur[even].sum(), 2))

    def _cut_off(self, functional: LinearFunctional) -> Floats:
        """The norm of the part beyond the kernel's space, and of the rounding in the rest."""
        domain, s, q, N = self.domain, self.order, self.domain.q, self.kernel.degree
        if isinstance(functional, FourierCoefficients):
            # At most 2^q mirror images of the frequency contribute, each by at most 1.
            squares = (functional.modes(domain) ** 2).sum(axis=1)
            return np.where(squares < N**2 - 0.5, 0, 2 ** (q / 2) * (1.0 + squares) ** (-s / 2))
        if isinstance(functional, BoxAverages):
            # A wave's mean over a side of w radians is at most 3 / (|k_j| w), and 0 over a turn.
            widths = functional.boxes(domain)[1] / domain.per_radian
            narrowest = np.where(abs(widths - TAU) < 4 * EPS * TAU, np.inf, widths).min(axis=1)
            decaying = 3 * np.sqrt(q * (1 + N**-2) * lattice.tail(s + 1, q, N)) / narrowest
            # Near the end of an interval the rows divide by the sine of a small angle.
            end = np.minimum(widths[:, list(domain.even)].min(axis=1, initial=1), 1)
            return (
                np.minimum(decaying, np.sqrt(lattice.tail(s, q, N))) + 4 * self._moved(s) / end**0.5
            )
        assert isinstance(functional, Derivatives)
        # On an interval, |T_k'(cos theta)| is at most k^2, and at most k / sin(theta).
        self._require_bounded("derivatives along an interval", 2)
        j = domain.axis(functional.axis)
        sines = np.maximum(np.sin(domain.angles(functional.x)[:, j]), EPS)
        tail = np.minimum(lattice.tail(s - 2, q, N), lattice.tail(s - 1, q, N) / sines**2)
        return (np.sqrt(tail) + self._moved(s - 2)) / domain.per_radian[j]

    @cached_property
    def features(self) -> Floats:
        return np.vstack([batch.features for batch in self.data])

    @cached_property
    def doubts(self) -> Floats:
        return np.concatenate([batch.doubts for batch in self.data])

    def near(self, batch: Representers) -> Floats:
        """The near kernel between `batch` and all the data."""
        return np.hstack([batch.near(each) for each in self.data])

    @cached_property
    def near_gram(self) -> Floats:
        return np.vstack([self.near(batch) for batch in self.data])


def gram(samples: Samples, order: float) -> tuple[Floats, Floats]:
    """The Gram matrix K of the values and then the observations in H^order, and their doubts.

    The norm of sum a_i lambda_i is at most sqrt(a K a) + |a| . doubts, apart from the rounding of
    that product.
    """
    evidence = Evidence(samples, 0.0)
    evidence.observations = list(samples.observations)  # their noise plays no part
    dual = Dual(evidence, order)
    return dual.features @ dual.features.T + dual.near_gram, dual.doubts
