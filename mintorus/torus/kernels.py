"""The cutoff h, the localised kernel Phi_N of (2.2), and the operator sigma_N of (2.3)."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import Floats, Ints
from mintorus.torus.domain import Domain
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Degree, Space
from mintorus.torus.known import Known, domain_of
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.transforms import Points

# -log of each cutoff where it falls, as a function of u = 2|t| - 1 in (0, 1).
CUTOFFS: dict[str, Callable[[Floats], Floats]] = {
    "h": lambda u: np.logaddexp(0, 1 / (1 - u) - 1 / u),
    "h2": lambda u: 2 * np.exp(-2 / u) / (1 - u),
}


def h(t: Any, cutoff: str = "h") -> Floats:
    """A smooth even function that is 1 up to |t| = 1/2 and 0 from |t| = 1."""
    if not isinstance(cutoff, str) or cutoff not in CUTOFFS:
        raise InputError(f"There is no `cutoff={cutoff}`. Use one of: {', '.join(CUTOFFS)}.")
    u = 2 * np.abs(np.asarray(t, float)) - 1
    falling = (u > 0) & (u < 1)
    return np.where(falling, np.exp(-CUTOFFS[cutoff](np.where(falling, u, 0.5))), u <= 0)


class Kernel:
    """Phi_N(x) = sum h(|k| / N) exp(i k.x) on `domain`, for N = `degree`.

    On an interval a point stands for its angle and for minus that angle, so the kernel between two
    points is the mean of Phi_N over those mirror images.
    """

    def __init__(self, domain: Domain, degree: Degree, cutoff: str = "h") -> None:
        self.domain, self.cutoff = domain, cutoff
        self.space = Space.of(domain, degree)
        self.variances = self.variances_in(self.space)

    @property
    def degree(self) -> Any:
        return self.space.degree

    def taper(self, modes: Ints) -> Floats:
        """h(|k| / N) for each mode."""
        return h(np.linalg.norm(modes / np.asarray(self.degree), axis=1), self.cutoff)

    def variances_in(self, space: Space) -> Floats:
        """The v for which the kernel is sum v_b b(x) b(z) over the basis of `space`."""
        return self.taper(space.frequencies) / space.mean_squares

    @cached_property
    def polynomial(self) -> TrigPolynomial:
        """Phi_N itself."""
        cosines = self.space.slots % 2 == 0
        return TrigPolynomial(self.domain, self.space, self.variances * cosines)

    @property
    def peak(self) -> float:
        """Phi_N(0), which is also the sum of its coefficients' sizes."""
        return float(self.polynomial.coefficients.sum())

    def translates(self, at: Evaluation, weights: Floats) -> TrigPolynomial:
        """sum_j weights_j Phi_N(x - x_j), where `at` evaluates the space at the x_j."""
        return TrigPolynomial(self.domain, self.space, self.variances * at.adjoint(weights))

    def at(self, angles: Floats) -> Evaluation:
        return Evaluation(self.space, Points(angles))

    def diagonal(self, angles: Floats) -> Floats:
        """The kernel between each of `angles` and itself: `peak`, but for interval inputs."""
        values = [self.polynomial.at_angles(angles * (1 - flips)) for flips in self.space.mirrors]
        return np.mean(values, axis=0)

    def sigma(self, f: Any) -> TrigPolynomial:
        """sigma_N(f), for anything that `Known` takes."""
        series = (f if isinstance(f, Known) else Known(f, self.domain)).series(self.space)
        modes = series.space.modes
        taper = self.taper(modes)
        inside = taper > 0
        inside[-1] = True  # a space is never empty
        amplitudes = (taper * series.amplitudes)[inside]
        return TrigPolynomial.from_amplitudes(self.domain, modes[inside], amplitudes)


def sigma(
    f: Any, degree: Degree, period: Any = None, interval: Any = None, *, cutoff: str = "h"
) -> TrigPolynomial:
    """sigma_N(f) for N = `degree`: f's Fourier series, with its terms faded out by the cutoff.

    f is a function, a fit, a polynomial, coefficients, or values on a grid. One that does not carry
    its inputs needs `period` or `interval`, with one entry for each input.
    """
    return Kernel(domain_of(f, period, interval), degree, cutoff).sigma(f)
