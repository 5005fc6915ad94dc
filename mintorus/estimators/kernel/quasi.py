"""The kernel sum after Remark 3.2, which solves no system."""

import numpy as np
from scipy.optimize import brentq

from mintorus.estimators.kernel import conditioning
from mintorus.results.fit import Fit
from mintorus.runtime.arrays import Floats
from mintorus.torus.frequencies import Degree
from mintorus.torus.kernels import Kernel
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples

DEGREE_TOL = 1e-6  # a relative error in the degree scales the whole fit by q times as much


def quasi(samples: Samples, *, degree: Degree | None = None, cutoff: str = "h") -> Fit:
    """sum_j y_j Phi_N(x - x_j) / Phi_N(0), with the rows at one point averaged."""
    labels = samples.points.labels
    angles = samples.angles[samples.points.distinct]
    places = conditioning.places_among(angles)
    N = _balanced_degree(samples, angles, places, cutoff) if degree is None else degree
    kernel = Kernel(samples.domain, N, cutoff)
    miss = conditioning.constant_miss(_sum(kernel, angles, np.ones(len(angles))), places)
    return Fit(
        _sum(kernel, angles, np.bincount(labels, samples.y) / np.bincount(labels)),
        samples,
        estimator="quasi",
        status="constructed",
        settings={"cutoff": cutoff},
        degree=kernel.degree,
        notes=conditioning.sagging(miss, samples, chosen=degree is None),
    )


def _sum(kernel: Kernel, angles: Floats, values: Floats) -> TrigPolynomial:
    return kernel.translates(kernel.at(angles), values / kernel.diagonal(angles))


def _balanced_degree(samples: Samples, angles: Floats, places: Floats, cutoff: str) -> float:
    """The N at which the translates add up to 1 among the samples. On a grid, Phi_N(0) = M."""

    def excess(degree: float) -> float:
        total = _sum(Kernel(samples.domain, degree, cutoff), angles, np.ones(len(angles)))
        return float(np.median(total.at_angles(places))) - 1

    low, high, most = 1.0, 1.0, conditioning.affordable_degree(samples)
    while excess(high) > 0:
        if high >= most:
            return high
        low, high = high, min(2 * high, most)
    return brentq(excess, low, high, rtol=DEGREE_TOL) if low < high else high
