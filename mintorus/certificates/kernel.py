"""Theorem 3.1 for given points and degree, with its constant made explicit.

Write L for kernel interpolation and P = sigma_N(f), so that T# = P + L(y - P). With Lambda the norm
of L from values to the sup norm (its Lebesgue constant),

    ||f - T#|| <= (1 + Lambda) ||f - P|| + Lambda eps.

sigma_N keeps H_{N/2} and has norm s = mean |Phi_N|, so ||f - P|| <= (1 + s) E_{N/2}(f). Hence (3.6)
holds with c = (1 + Lambda)(1 + s).
"""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy import fft

from mintorus.certificates.report import rounded_up
from mintorus.errors import InputError
from mintorus.linalg.cholesky import Cholesky
from mintorus.runtime import progress
from mintorus.runtime.arrays import EPS, Floats
from mintorus.runtime.checks import positive
from mintorus.runtime.limits import require_within
from mintorus.runtime.threads import blas_threads
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Degree
from mintorus.torus.kernel_system import KernelSystem
from mintorus.torus.kernels import Kernel
from mintorus.torus.known import roomy_grid
from mintorus.torus.samples import Samples
from mintorus.torus.transforms import Grid

MOST_POINTS = 5000  # the matrix is inverted
# Each point's cardinal function is summed on a grid. The grid is as fine as the first number of
# values in all allows, and a job past the second is refused.
AMPLE_VALUES, MOST_VALUES = 2**25, 2**33
NODES_PER_COEFFICIENT = 32
NORM_POINTS = 2**18


@dataclass(frozen=True)
class KernelCertificate:
    """Upper bounds, rounding included, that depend on the points and not on the values.

    `dominance` is the largest ratio of the rest of a row of the kernel matrix to its diagonal.
    `lebesgue` is infinite where the matrix cannot be proved invertible.
    """

    degree: float | tuple[float, ...]
    cutoff: str
    separation: float
    dominance: float
    lebesgue: float
    sigma_norm: float

    @property
    def holds(self) -> bool:
        """Whether (5.8) holds at the samples. The paper needs that; `constant` does not."""
        return self.dominance <= 1 / 2

    @property
    def constant(self) -> float:
        """The c of (3.6)."""
        return (1 + self.lebesgue) * (1 + self.sigma_norm)

    def bound(self, approximation: float, noise: float) -> float:
        """A bound on ||f - T#_N||, if E_{N/2}(f) <= `approximation`; never above that of (3.6)."""
        known_error = (1 + self.sigma_norm) * positive(approximation, "approximation", or_zero=True)
        return self.corrected(known_error, noise)

    def corrected(self, known_error: float, noise: float) -> float:
        """A bound on the error after correcting any model that is within `known_error` of f."""
        before = positive(known_error, "known_error", or_zero=True)
        residual = before + positive(noise, "noise", or_zero=True)
        return math.inf if math.isinf(self.lebesgue) else before + self.lebesgue * residual

    def summary(self) -> dict[str, Any]:
        """The figures as plain JSON. One that is infinite is None."""
        figures = asdict(self) | {"holds": self.holds, "constant": self.constant}
        return {name: None if value == math.inf else value for name, value in figures.items()}

    def __str__(self) -> str:
        product = np.min(self.degree) * self.separation
        verdict = "holds" if self.holds else "FAILS"
        lines = [
            f"Theorem 3.1 at degree {self.degree}, where N eta = {product:.3g}:",
            f"(5.8) {verdict}: the rest of a row is up to {rounded_up(self.dominance)} of the "
            "diagonal, and 0.5 is allowed",
        ]
        if math.isinf(self.lebesgue):
            lines.append("the system may be singular, so nothing follows: raise the degree")
        else:
            lines.append(f"the Lebesgue constant is at most {rounded_up(self.lebesgue)}")
            lines.append(f"(3.6) ||f - T#|| <= {rounded_up(self.constant)} (noise + E_N/2(f))")
        return "\n  ".join(lines)


def certify_kernel(samples: Samples, degree: Degree, cutoff: str = "h") -> KernelCertificate:
    """Check (5.8) at the points of `samples`, and bound the constant of (3.6).

    Parameters
    ----------
    samples : Samples
        At most 5,000 distinct points. Their values play no part.
    degree : float or sequence of float
        The N of the kernel: its frequencies have |k| < N, in cycles per period.
    cutoff : str, default "h"
        The kernel's cutoff function, as for the `kernel` estimator.

    Returns
    -------
    KernelCertificate
        The diagonal dominance, the Lebesgue constant, and the error bounds that follow.

    Examples
    --------
    >>> import mintorus as mt
    >>> data = mt.Samples([0, 90, 180, 270], [1, 2, 0, 3], period=360)
    >>> mt.certify_kernel(data, degree=16).holds
    True
    """
    if not isinstance(samples, Samples):
        raise InputError(f"Give the samples, such as fit.samples, not {type(samples).__name__}.")
    angles = samples.angles[samples.points.distinct]
    require_within(len(angles), MOST_POINTS, "points to certify a kernel at", "Thin the samples.")
    kernel = Kernel(samples.domain, degree, cutoff)
    nodes = min(AMPLE_VALUES / len(angles), NODES_PER_COEFFICIENT * kernel.space.size)
    grid = roomy_grid(kernel.space, nodes)
    require_within(len(angles) * grid.size, MOST_VALUES, "values to sum", "Lower `degree`.")
    system = KernelSystem(kernel, angles)
    # An entry is Phi_N at the difference of two angles, or a sum of products of two waves.
    entry_error = 4 * kernel.polynomial.rounding
    with blas_threads(len(angles)):
        diagonal = system.matrix.diagonal()
        rest = np.abs(system.matrix).sum(axis=1) - diagonal + len(angles) * entry_error
        dominance = float(np.max(rest / (diagonal - entry_error)))
        lebesgue = _lebesgue_constant(system, entry_error, grid)
    return KernelCertificate(
        kernel.degree, cutoff, samples.points.separation, dominance, lebesgue, sigma_norm(kernel)
    )


def sigma_norm(kernel: Kernel) -> float:
    """A bound on the mean of |Phi_N|, which is the c of (5.9).

    On each cell of a grid the mean of |Phi_N| is at most its root mean square. Phi_N^2 is a
    polynomial that the grid resolves, so its means over the cells are exact, by one filter.
    """
    grid = roomy_grid(kernel.space, NORM_POINTS, factor=4)
    evaluation = Evaluation(kernel.space, grid)
    values = evaluation.forward(kernel.polynomial.coefficients).reshape(grid.shape)
    spectrum = fft.fftn(values**2)
    for along in np.ix_(*[np.sinc(fft.fftfreq(count)) for count in grid.shape]):
        spectrum *= along
    # Squaring doubles an error, as do the two transforms, and the filter does at most per input.
    error = 2 ** (kernel.space.q + 2) * evaluation.accuracy * kernel.peak**2
    return float(np.sqrt(fft.ifftn(spectrum).real + error).mean())


def _lebesgue_constant(system: KernelSystem, entry_error: float, grid: Grid) -> float:
    """A bound on sup_x ||K^-1 b(x)||_1, where b(x) holds the translates at x.

    For any X with r = ||I - X K||_1 < 1 it is at most sup ||X b(x)||_1 / (1 - r).
    """
    kernel, count = system.kernel, len(system.angles)
    root = Cholesky(system.matrix.copy, shift=0).inverse_root
    inverse = root @ root.T
    rounding = count * (entry_error + count * EPS * kernel.peak) * np.linalg.norm(inverse, 1)
    defect = np.linalg.norm(np.eye(count) - inverse @ system.matrix, 1) + rounding
    return float(_largest_sum(system, inverse, grid) / (1 - defect)) if defect < 1 else math.inf


def _largest_sum(system: KernelSystem, weights: Floats, grid: Grid) -> float:
    """A bound on sup_x sum_j |l_j(x)|, where each row of `weights` combines translates into l_j.

    With any signs the sum is a polynomial of the kernel's degree, so a grid bounds it.
    """
    kernel, space, count = system.kernel, system.kernel.space, len(weights)
    evaluation, total = Evaluation(space, grid), np.zeros(grid.size)
    for done, row in enumerate(weights):
        progress.report("bounding the Lebesgue constant", done, count)
        total += np.abs(evaluation.forward(kernel.variances * system.at.adjoint(row)))
    accuracy = evaluation.accuracy + system.at.accuracy + 2 * count * EPS
    error = accuracy * kernel.variances.sum() * np.abs(weights).sum()
    kappa = 1 / np.cos(np.pi * np.array(space.extent) / grid.shape).prod()
    return float(kappa * (total.max() + error))
