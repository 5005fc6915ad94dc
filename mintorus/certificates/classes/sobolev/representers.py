"""Linear functionals as vectors in the dual of H^s, each with a bound on what that leaves out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, cached_property, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from mintorus.certificates.classes.sobolev.kernel import (
    MOST_GAUSSIANS,
    KernelWeights,
    SobolevKernel,
)
from mintorus.certificates.data import BoundedData
from mintorus.certificates.tails import moved, require_bounded, tail_norm
from mintorus.runtime.arrays import EPS, Floats
from mintorus.torus.evaluation import design_matrix
from mintorus.torus.samples import Samples

# There is a feature for each observation, and up to as many again, so that the near kernel is
# small beside what the data leave open.
SPARE_FEATURES = 500
FEATURES_FOR_TRUNCATION = 4096
UNDERFLOW = 1e-100  # a norm far below this is lost when it is squared


class PointDerivative(NamedTuple):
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
        self,
        kernel: SobolevKernel,
        rows: Floats,
        terms: Sequence[PointDerivative],
        omitted: Floats | float,
    ) -> None:
        self.kernel, self.rows, self.terms, self._omitted = kernel, rows, terms, omitted
        self.features = rows * kernel.feature_scales

    def near(self, other: Representers) -> Floats:
        """The near kernel between each of these and each of the `other`."""
        if not (self.terms and other.terms):
            return self.rows * self.kernel.near_variances @ other.rows.T
        columns = [term._replace(angles=term.angles[:, None]) for term in self.terms]
        return reduce(add, (self._between(a, b) for a in columns for b in other.terms))

    def _between(self, a: PointDerivative, b: PointDerivative) -> Floats:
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
    def margins(self) -> Floats:
        """If Q is the computed norm of sum a_i lambda_i, the true one is below Q + |a| . margins.

        A sum of products is off by its length times EPS, as a fraction of its terms' sizes. The
        near kernel is such a sum in Q^2, and the features in Q.
        """
        rounding = 2 * EPS * (self.kernel.space.size + MOST_GAUSSIANS)
        near = np.sqrt(self._alone).sum(axis=0) if self.terms else np.sqrt(self.own_near)
        return UNDERFLOW + self._omitted + rounding * self.norms + math.sqrt(rounding) * near


class DualSpace:
    """Makes representers for a `spectrum`. A `fine` one has features for truncated ones."""

    def __init__(self, data: BoundedData, spectrum: KernelWeights, fine: bool = False) -> None:
        order = self.order = spectrum.order
        self.data, self.domain = data, data.domain
        observed = [each.functional for each in data.observations]
        self.fine = fine or any(map(self.truncates, observed))
        count = len(data.samples) + sum(map(len, data.observations))
        require_bounded(self.domain, order, "values", 0)
        size = count + min(count, SPARE_FEATURES) + 8 ** min(self.domain.q, 3)
        if self.fine:
            size = max(size, FEATURES_FOR_TRUNCATION)
        self.kernel = SobolevKernel(self.domain, spectrum, size)
        self._omitted = cache(
            lambda n: self.kernel.left_out(n) + moved(self.domain, data.x_error, order - n)
        )
        self.batches = [
            self._pointwise([PointDerivative(1.0, data.samples.angles, (0,) * self.domain.q)])
        ]
        self.batches += map(self.of, observed)

    def truncates(self, functional: Any) -> bool:
        """Whether the functional is no sum of values and slopes that the near kernel can take."""
        if functional.order:
            return self.domain.axis(functional.axis) in self.domain.even
        return functional.kind not in ("values", "differences")

    def at(self, angles: Floats) -> Representers:
        flat = (0,) * self.domain.q
        return self._pointwise(
            [PointDerivative(*each, flat) for each in self.data.symmetrised(angles)]
        )

    def of(self, functional: Any) -> Representers:
        domain, flat = self.domain, (0,) * self.domain.q
        if self.truncates(functional):
            rows = functional.rows(domain, self.kernel.space)
            omitted = tail_norm(
                functional, domain, self.data.x_error, self.order, self.kernel.degree
            )
            return Representers(self.kernel, rows, [], omitted)
        if functional.order:
            require_bounded(domain, self.order, "derivatives", 1)
            j, angles = domain.axis(functional.axis), domain.angles(functional.x)
            orders = tuple(int(i == j) for i in range(domain.q))
            return self._pointwise([PointDerivative(1 / domain.per_radian[j], angles, orders)])
        if functional.kind == "differences":
            points, references = functional.ends(domain)
            return self._pointwise(
                [PointDerivative(1.0, points, flat), PointDerivative(-1.0, references, flat)]
            )
        return self.at(domain.angles(functional.x))

    def _pointwise(self, terms: list[PointDerivative]) -> Representers:
        space = self.kernel.space
        rows = reduce(
            add, (_times(t.factor, design_matrix(space, t.angles, t.orders)) for t in terms)
        )
        each = self._omitted(sum(terms[0].orders))
        return Representers(self.kernel, rows, terms, each * sum(abs(t.factor) for t in terms))

    @cached_property
    def features(self) -> Floats:
        return np.vstack([batch.features for batch in self.batches])

    @cached_property
    def margins(self) -> Floats:
        return np.concatenate([batch.margins for batch in self.batches])

    def near(self, batch: Representers) -> Floats:
        """The near kernel between `batch` and all the data."""
        return np.hstack([batch.near(each) for each in self.batches])

    @cached_property
    def near_gram(self) -> Floats:
        return np.vstack([self.near(batch) for batch in self.batches])


def gram(samples: Samples, order: float) -> tuple[Floats, Floats]:
    """The Gram matrix K of the values and then the observations in H^order, and their margins.

    The norm of sum a_i lambda_i is at most sqrt(a K a) + |a| . margins, apart from the rounding of
    that product.
    """
    data = BoundedData(samples, 0.0)
    data.observations = list(samples.observations)  # their noise plays no part
    dual = DualSpace(data, KernelWeights(order))
    return dual.features @ dual.features.T + dual.near_gram, dual.margins
