"""The error bound of penalised least squares: C epsilon + C R(union of K_w' for w' near w).

A penalised fit is nearly in the class, and nearly meets the data. Shrink it into the class, and
widen the noise until it meets them. Then it and f are two members of one consistent set, and so at
most twice that set's radius apart. Every term is measured on the fit, so the bound holds for any
weight and any space. It is small when the weight is small and the space approximates the class.
"""

from copy import copy
from typing import NamedTuple

import numpy as np

from mintorus.certificates.certificate import certify
from mintorus.certificates.data import BoundedData
from mintorus.certificates.interface import ModelClass
from mintorus.runtime.arrays import EPS
from mintorus.torus.extrema import sup_norm
from mintorus.torus.functionals import Observations
from mintorus.torus.polynomial import TrigPolynomial


class PenaltyBound(NamedTuple):
    """sup |f - fit| <= shrinkage + 2 widened_radius, the radius being that at `widened_noise`."""

    shrinkage: float
    widened_noise: float
    widened_radius: float

    @property
    def total(self) -> float:
        return self.shrinkage + 2 * self.widened_radius


def penalty_bound(fit: TrigPolynomial, data: BoundedData, model_class: ModelClass) -> PenaltyBound:
    """The bound for every f in `model_class` that fits `data`."""
    samples = data.samples
    size = model_class.size_of(fit) * (1 + 4 * EPS)
    member = fit if size <= model_class.size else fit * (model_class.size / size)
    lost = fit - member
    shrinkage = 0.0 if member is fit else sup_norm(lost.space, lost.coefficients).upper
    missed = np.abs(member.at_angles(samples.angles) - samples.y).max() + member.rounding
    widened = copy(samples)
    widened.observations = tuple(_widened(each, member) for each in data.observations)
    tolerance = max(data.noise, float(missed))
    radius = certify(member, widened, model_class, noise=tolerance).radius
    return PenaltyBound(shrinkage, tolerance, radius)


def _widened(observed: Observations, member: TrigPolynomial) -> Observations:
    """The observations, with a noise that admits `member` too."""
    operator = observed.operator(member.domain, member.space)
    missed = np.abs(operator.forward(member.coefficients) - observed.values).max()
    missed += operator.accuracy * operator.sizes @ np.abs(member.coefficients)
    noise = max(observed.noise or 0, float(missed))
    return Observations(observed.functional, observed.values, noise=noise)
