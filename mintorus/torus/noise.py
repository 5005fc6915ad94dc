"""The one rule for how wrong each datum may be.

The data come in batches: the samples' values first, and then each set of other observations. A
batch's own noise always holds. A batch with none takes that of the values if it is in the units of
y. Derivatives are in other units, so they never do.
"""

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import Floats
from mintorus.runtime.checks import positive
from mintorus.torus.functionals import Observations
from mintorus.torus.samples import Samples


def error_bounds(
    samples: Samples, noise: float | None, derivative_noise: float | None = None
) -> list[float | None]:
    """For each batch, the hard bound on its errors, or None if it has none."""
    if noise is not None:
        noise = positive(noise, "noise", or_zero=True)
    if derivative_noise is not None:
        derivative_noise = positive(derivative_noise, "derivative_noise", or_zero=True)
        if not any(each.functional.order and each.noise is None for each in samples.observations):
            raise InputError(
                "`derivative_noise` would be ignored: no observed derivative needs it."
            )

    def bound(observed: Observations) -> float | None:
        if observed.noise is not None:
            return observed.noise
        return derivative_noise if observed.functional.order else noise

    return [noise, *map(bound, samples.observations)]


def standard_deviations(samples: Samples) -> list[Floats | None]:
    """For each batch, the standard deviation of each datum, or None if nothing is known of it."""

    def deviations(observed: Observations) -> Floats | None:
        if observed.sigma is not None:
            return observed.sigma
        if observed.noise is not None:  # as for errors spread evenly within the bound
            return np.full(len(observed), observed.noise / np.sqrt(3))
        if observed.functional.order or samples.sigma is None:
            return None
        return np.full(len(observed), np.median(samples.sigma))

    return [samples.sigma, *map(deviations, samples.observations)]
