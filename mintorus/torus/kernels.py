"""The cutoff h, the localised kernel Phi_N of (2.2), and the operator sigma_N of (2.3)."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mintorus.errors import InputError
from mintorus.runtime.arrays import Floats, Ints
from mintorus.torus.domain import Domain
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Degree, Space
from mintorus.torus.inputs import Intervals, Periods
from mintorus.torus.known import Function, Known, domain_of
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.transforms import Points

# -log of each cutoff where it falls, as a function of u = 2|t| - 1 in (0, 1).
CUTOFFS: dict[str, Callable[[Floats], Floats]] = {
    "h": lambda u: np.logaddexp(0, 1 / (1 - u) - 1 / u),
    "h2": lambda u: 2 * np.exp(-2 / u) / (1 - u),
}


def h(t: ArrayLike, cutoff: str = "h") -> Floats:
    """A smooth even function that is 1 up to |t| = 1/2 and 0 from |t| = 1."""
    if not isinstance(cutoff, str) or cutoff not in CUTOFFS:
        raise InputError(f"There is no `cutoff={cutoff}`. Use one of: {', '.join(CUTOFFS)}.")
    u = 2 * np.abs(np.asarray(t, float)) - 1
    falling = (u > 0) & (u < 1)
    return np.where(falling, np.exp(-CUTOFFS[cutoff](np.where(falling, u, 0.5))), u <= 0)


class Kernel:
    """The localised kernel Phi_N(x) = sum h(|k| / N) exp(i k.x) of the paper's (2.2).

    On an interval a point stands for its angle and for minus that angle, so the kernel between two
    points is the mean of Phi_N over those mirror images.

    Parameters
    ----------
    domain : Domain
        The inputs.
    degree : float or sequence of float
        N, in cycles per period: for all the inputs, or for each.
    cutoff : {"h", "h2"}, default "h"
        The smooth function that falls from 1 at |k| = N / 2 to 0 at |k| = N.

    Examples
    --------
    >>> import mintorus as mt
    >>> mt.Kernel(mt.Domain.of(1, period=360), degree=2).peak
    3.0
    """

    def __init__(self, domain: Domain, degree: Degree, cutoff: str = "h") -> None:
        self.domain, self.cutoff = domain, cutoff
        self.space = Space.of(domain, degree)
        self.variances = self.variances_in(self.space)

    @property
    def degree(self) -> Any:
        """N: one number, or a tuple with one for each input."""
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
        """The operator that evaluates the kernel's space at `angles` (M, q), in radians."""
        return Evaluation(self.space, Points(angles))

    def diagonal(self, angles: Floats) -> Floats:
        """The kernel between each of `angles` and itself: `peak`, but for interval inputs."""
        values = [self.polynomial.at_angles(angles * (1 - flips)) for flips in self.space.mirrors]
        return np.mean(values, axis=0)

    def sigma(self, f: Function | Known) -> TrigPolynomial:
        """sigma_N(f): the convolution of f with the kernel.

        Parameters
        ----------
        f : callable, Fit, TrigPolynomial, dict, Samples or ndarray
            A function of many points at once, in the user's units; coefficients as
            `TrigPolynomial.to_dict` gives them; or values that fill an equally spaced grid.

        Returns
        -------
        TrigPolynomial
        """
        series = (f if isinstance(f, Known) else Known(f, self.domain)).series(self.space)
        modes = series.space.modes
        taper = self.taper(modes)
        inside = taper > 0
        inside[-1] = True  # a space is never empty
        amplitudes = (taper * series.amplitudes)[inside]
        return TrigPolynomial.from_amplitudes(self.domain, modes[inside], amplitudes)


def sigma(
    f: Function,
    degree: Degree,
    period: Periods = None,
    interval: Intervals = None,
    *,
    cutoff: str = "h",
) -> TrigPolynomial:
    """sigma_N(f) of the paper's (2.3): f's Fourier series, with its terms faded out by the cutoff.

    Parameters
    ----------
    f : callable, Fit, TrigPolynomial, dict, Samples or ndarray
        A function of many points at once, in the user's units; coefficients as
        `TrigPolynomial.to_dict` gives them; or values that fill an equally spaced grid.
    degree : float or sequence of float
        N, in cycles per period: for all the inputs, or for each.
    period, interval : optional
        As for `Samples`, with one entry for each input. Leave them out if f carries its inputs.
    cutoff : {"h", "h2"}, default "h"
        The smooth function that falls from 1 at |k| = N / 2 to 0 at |k| = N.

    Returns
    -------
    TrigPolynomial

    Examples
    --------
    Frequencies up to N / 2 are kept whole:

    >>> import mintorus as mt
    >>> print(mt.sigma(lambda x: np.cos(4 * x), 8, period="2pi")(0).round(9))
    1.0
    """
    return Kernel(domain_of(f, period, interval), degree, cutoff).sigma(f)
