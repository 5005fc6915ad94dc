"""The residuals w_j - l_j(T) of all the data, weighted for a sum of squares."""

from __future__ import annotations

import cvxpy as cp
import numpy as np
from scipy.sparse import diags_array

from mintorus.certificates.interface import ModelClass
from mintorus.certificates.stability import DataSpan
from mintorus.errors import InputError
from mintorus.estimators.recovery.assumed import critical_order, require_bounded
from mintorus.linalg.operators import Dense, Operator, Picked
from mintorus.modelling.variable import TrigVariable
from mintorus.runtime.arrays import Floats
from mintorus.runtime.checks import positive, switch
from mintorus.runtime.limits import require_within
from mintorus.torus.frequencies import Space
from mintorus.torus.functionals import Derivatives
from mintorus.torus.noise import standard_deviations
from mintorus.torus.samples import Samples
from mintorus.torus.stacked import measurements

MOST_REPRESENTERS = 2000  # their Gram matrix is dense, and its eigenvectors take seconds


class Misfit:
    """Each residual over its standard deviation; or with `orthonormal`, w - P_W T itself.

    The norm of the second is that of the Sobolev space H of `error_order`.
    """

    def __init__(
        self,
        samples: Samples,
        orthonormal: bool,
        error_order: float | None,
        model_class: ModelClass | None,
    ) -> None:
        self.samples, self.orthonormal = samples, switch(orthonormal, "orthonormal")
        self.weights = 1 / _deviations(samples)
        self.error_order = _error_order(samples, error_order, model_class)
        self.span = DataSpan(samples, self.error_order)
        self._last: tuple[Space, tuple[Operator, Floats]] | None = None
        if self.orthonormal:
            remedy = "Leave out `orthonormal`."
            require_within(len(self.weights), MOST_REPRESENTERS, "data to orthonormalise", remedy)
            if samples.sigma is not None:
                raise InputError("`orthonormal` sets the weights, and would ignore `sigma`.")

    def __call__(self, T: TrigVariable, side: cp.Expression | None = None) -> cp.Expression:
        operator, target = self.system(T.space)
        if side is None:
            return T.apply(operator) - target
        if self.orthonormal:
            raise InputError("`orthonormal` cannot account for side terms. Leave it out.")
        weighted = diags_array(self.weights[: side.size], shape=(len(target), side.size))
        return T.apply(operator) + weighted @ side - target

    def system(self, space: Space) -> tuple[Operator, Floats]:
        """The weighted functionals and data. Each fit of a sweep asks for the same."""
        if self._last is None or self._last[0] is not space:
            self._last = space, self._system(space)
        return self._last[1]

    def _system(self, space: Space) -> tuple[Operator, Floats]:
        operator, data = measurements(self.samples, space)
        if self.orthonormal:
            return Dense(self.weighting @ operator.rows()), self.weighting @ data
        if (self.weights == 1).all():
            return operator, data
        return Picked(operator, np.arange(len(data)), self.weights), self.weights * data

    @property
    def weighting(self) -> Floats:
        """The matrix that multiplies the residuals."""
        return self.span.orthonormal if self.orthonormal else np.diag(self.weights)

    @property
    def gain(self) -> float:
        """The size of the misfit when the fit is off by 1 everywhere."""
        constant = self._system(Space.of(self.samples.domain, 1))[0]
        return float(np.linalg.norm(constant.forward(np.ones(1))))


def units(samples: Samples) -> Floats:
    """For each datum, what is worth one unit of y: 1, or for a derivative 1 per radian."""
    parts, domain = [np.ones(len(samples))], samples.domain
    for each in samples.observations:
        slope = each.functional if isinstance(each.functional, Derivatives) else None
        parts.append(
            np.ones(len(each)) / (domain.per_radian[domain.axis(slope.axis)] if slope else 1)
        )
    return np.concatenate(parts)


def _deviations(samples: Samples) -> Floats:
    """Each datum's sigma. One that has none is as uncertain as a typical value."""
    if samples.sigma is None:
        if any(each.sigma is not None for each in samples.observations):
            raise InputError(
                "Some observations have a `sigma` and the values have none, so they cannot be "
                "weighed against each other. Give both one, or neither."
            )
        return units(samples)
    counts = [len(samples), *map(len, samples.observations)]
    batches = zip(standard_deviations(samples), counts, strict=True)
    stated = np.concatenate([np.zeros(n) if sigma is None else sigma for sigma, n in batches])
    return np.where(stated > 0, stated, np.median(samples.sigma) * units(samples))


def _error_order(samples: Samples, given: float | None, model_class: ModelClass | None) -> float:
    """By default half an order more than the data need, so that H is as weak as is convenient."""
    highest = (model_class and model_class.sobolev_order) or np.inf
    require_bounded(samples, highest, "order")
    if given is None:
        return min(critical_order(samples) + 0.5, highest)
    require_bounded(samples, positive(given, "error_order"), "error_order")
    if given > highest:
        raise InputError(
            f"A class of order {highest:g} bounds no error of `error_order={given:g}`. Lower it."
        )
    return float(given)
