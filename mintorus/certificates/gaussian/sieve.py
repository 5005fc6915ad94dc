"""A large sieve inequality: how much the samples can see of a function's high frequencies."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigvalsh
from scipy.special import gammainc

from mintorus.runtime.arrays import EPS, TAU, Floats
from mintorus.torus.evaluation import NUFFT_SAFETY
from mintorus.torus.frequencies import ellipsoid
from mintorus.torus.transforms import Points, nufft_tolerance

CELLS_PER_SAMPLE, FEWEST_CELLS, MOST_CELLS = 8, 2**16, 2**23  # of the finest histogram
TIMES = 2.0 ** np.arange(-120, 6, 0.25)  # the Gaussians' widths, in units of 1 / kappa^2


class Sieve:
    """Bounds sum w_i g(x_i)^2 for `weights` w that add up to 1, from histograms of the points."""

    def __init__(self, angles: Floats, weights: Floats) -> None:
        self.q = q = angles.shape[1]
        cells = min(max(CELLS_PER_SAMPLE * len(angles), FEWEST_CELLS), MOST_CELLS)
        levels = int(math.log2(cells) / q)
        shape = (2**levels,) * q
        index = np.minimum((angles * (2**levels / TAU)).astype(int), 2**levels - 1)
        counts = np.bincount(np.ravel_multi_index(tuple(index.T), shape), weights, math.prod(shape))
        peaks = [counts.max()]
        for level in range(levels - 1, -1, -1):
            counts = counts.reshape((2**level, 2) * q).sum(axis=tuple(range(1, 2 * q, 2)))
            peaks.append(counts.max())
        self._peaks = np.array(peaks) * (1 + 1e-6)  # which covers the rounding of all the sums
        self._sides = TAU / 2.0 ** np.arange(levels, -1, -1)

    def constant(self, s: float, degree: float) -> float:
        """A C with sum w_i g(x_i)^2 <= C ||g||_s^2, if g has no frequency with |k| < `degree`.

        There (1 + |k|^2)^-s <= (1 + s)^s (kappa^2 + |k|^2)^-s, for kappa^2 = s degree^2, which is
        a gamma mixture of Gaussians exp(-t |k|^2). The kernel of each is positive, so by Schur's
        test its matrix has a norm below its largest weighted row sum. A histogram bounds that sum.
        """
        q, kappa2 = self.q, s * degree**2
        t = TIMES / kappa2
        masses = np.diff(gammainc(s, TIMES), append=1)  # each goes to the narrower end of its step
        # Along one input, the Gaussian's suprema over the cells add up to at most 1 + theta.
        spacing = self._sides**2 / (4 * t[:, None])
        theta = np.minimum(_theta(spacing), np.sqrt(np.pi / spacing) * _theta(np.pi**2 / spacing))
        rows = (self._peaks * (1 + theta) ** q).min(axis=1)
        log_peaks = q / 2 * np.log(np.pi / t)
        with np.errstate(divide="ignore"):
            mixture = np.exp(np.log(masses) + log_peaks) @ rows
        # Below the first t, a row sum is at most the kernel's peak, (2 sqrt(pi / t))^q.
        first = s * math.log(TIMES[0]) + log_peaks[0] + q * math.log(2) - math.lgamma(s)
        return float(((1 + s) / kappa2) ** s * (mixture + math.exp(first) / (s - q / 2)))


def leakage(
    angles: Floats, weights: Floats, even: Sequence[int], s: float, degrees: tuple[float, float]
) -> float:
    """An F with |sum w_i p(x_i) g(x_i)| <= F ||p||_2 ||g||_s, if p has only frequencies below the
    first of `degrees`, and g only from there to the second. Both are even in the angles `even`.

    It is the norm of the matrix of (1 + |k|^2)^(-s/2) w^(k - l), for the transform w^ of the
    weights. For many evenly spread points that is far below what the sieve gives.
    """
    q = angles.shape[1]
    low, high = (ellipsoid([degree] * q) for degree in degrees)  # each has one of k and -k
    squares = (high**2).sum(axis=1)
    beyond = squares > (low**2).sum(axis=1).max()
    extent = [int(low.max() + high.max())] * q
    transform = Points(angles).analyze(weights, extent)
    for j in even:  # each point may share its weight with its image
        transform = (transform + np.flip(transform, j)) / 2
    strides = (2 * extent[0] + 1) ** np.arange(q)[::-1]
    k, l = ((high[beyond] + extent) @ strides)[:, None], low @ strides  # noqa: E741
    minus, plus = transform.take(k - l), transform.take(k + l)
    scales = (1.0 + squares[beyond, None]) ** (-s / 2)
    # The columns are the cosines and the sines of p, and the rows those of g.
    block = scales * np.hstack([(minus + plus) / np.where(l, 1, 2**0.5), 1j * (minus - plus)])
    rows = np.vstack([block.real, block.imag])
    gram = rows.T @ rows
    largest = eigvalsh(gram, subset_by_index=[len(gram) - 1] * 2)[0]
    error = NUFFT_SAFETY * nufft_tolerance(extent) + EPS * (len(angles) + 4 * TAU * sum(extent))
    rounding = 2 * error * float(np.linalg.norm(scales)) * math.sqrt(len(gram))
    return math.sqrt(largest + 2 * EPS * len(rows) * gram.trace()) + rounding


def _theta(a: Floats) -> Floats:
    """A bound on the sum of exp(-a n^2) over all whole n, since n^2 >= 3 |n| - 2."""
    return 1 - 2 * np.exp(-a) / np.expm1(-3 * a)
