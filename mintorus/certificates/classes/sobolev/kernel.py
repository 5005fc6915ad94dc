"""The kernel of H^s, sum_k (1 + |k|^2)^-s exp(i k.x), with no frequency left out.

The trapezoidal rule in log t turns (1 + |k|^2)^-s into a sum of Gaussians c exp(-t |k|^2). Those
with small t are narrow in space, and are summed there, over close pairs only: the *near* kernel.
The rest is negligible beyond some degree, and is kept as *features*, whose products are the kernel.
The features hold nearly all of it, and their differences can be taken before they are squared. So
a norm keeps its digits where a kernel matrix would have lost them all.

Every approximation raises the weights. That enlarges the ball, so bounds for it remain valid.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import add, mul
from typing import NamedTuple

import numpy as np
from scipy.special import gammainccinv, loggamma

from mintorus.runtime.arrays import EPS, TAU, Floats
from mintorus.torus.domain import Domain
from mintorus.torus.frequencies import Space, degree_for
from mintorus.torus.geometry import signed

RAISED = 1e-6  # by at most this fraction the weights exceed the true ones
NEGLIGIBLE = 40.0  # a Gaussian is dropped where its exponent is below minus this
MOST_GAUSSIANS = 400
TERMS_AT_ONCE = 2**13
CLOSEST = 1e-37  # the end of single precision; every Gaussian is summed for closer pairs


class KernelWeights(NamedTuple):
    """The weights of a kernel: (1 + |k|^2)^-`order`, or others that are no larger but at k = 0.

    `weights` gives them for a space. From any degree above `least_degree`, they are at most
    `tail_share` of that degree times the usual ones.
    """

    order: float
    weights: Callable[[Space], Floats] | None = None
    tail_share: Callable[[float], float] = lambda degree: 1.0
    least_degree: float = 0.0


class SobolevKernel:
    """The kernel of this `spectrum`, with about `size` features."""

    def __init__(self, domain: Domain, spectrum: KernelWeights, size: int) -> None:
        order, q = spectrum.order, domain.q
        self.domain, self.order = domain, order
        self.degree = max(degree_for(size, q, len(domain.even)), spectrum.least_degree)
        self.space = Space.of(domain, self.degree)
        self._step = _trapezoid_step(order)
        # The terms fall geometrically, and more slowly for derivatives, if those are bounded.
        rate = self._step * (order - q / 2 - (order - q / 2 > 1))
        count = min(MOST_GAUSSIANS, math.ceil(NEGLIGIBLE / rate))
        widest = gammainccinv(order, RAISED / 4) / (1 + self.degree**2)
        self._times = widest * np.exp(-self._step * np.arange(count))
        scale = math.log((1 + RAISED) * self._step / math.gamma(order))
        scale += math.log(spectrum.tail_share(self.degree))
        self._log_weights = scale + order * np.log(self._times) - self._times
        self._peaks = np.exp(self._log_weights + q / 2 * np.log(np.pi / self._times))
        self._known_peaks: dict[tuple[int, ...], float] = {}
        self._reaches = 4 * NEGLIGIBLE * self._times  # squared distances

        squares = (self.space.frequencies**2).sum(axis=1)
        near = np.exp(self._log_weights - np.outer(squares, self._times)).sum(axis=1)
        whole = spectrum.weights(self.space) if spectrum.weights else (1.0 + squares) ** -order
        whole *= 1 + MOST_GAUSSIANS * EPS
        self.near_variances = near / self.space.mean_squares
        self.feature_scales = np.sqrt(np.maximum(whole - near, 0) / self.space.mean_squares)

    def left_out(self, derivatives: int) -> float:
        """The norm of a value, or of a first derivative, under the Gaussians after the last."""
        t, q = self._times[-1], self.domain.q
        log_term = self._log_weights[-1] + t + q * math.log1p(math.sqrt(math.pi / t))
        rate = self._step * (self.order - q / 2 - derivatives)
        return math.sqrt(math.exp(log_term - derivatives * math.log(2 * t)) / math.expm1(rate))

    def near_peak(self, orders: tuple[int, ...]) -> float:
        """The near kernel between a derivative of `orders` and itself, if every input wraps."""
        if orders not in self._known_peaks:
            origin = np.zeros((1, self.domain.q))
            self._known_peaks[orders] = abs(self.near(origin, origin, [2 * n for n in orders])[0])
        return self._known_peaks[orders]

    def near(self, first: Floats, second: Floats, orders: Sequence[int]) -> Floats:
        """The near kernel's derivative of `orders` in `first`. The angles broadcast, (..., q).

        Interval inputs must have order 0.
        """
        first, second = _snapped(first), _snapped(second)
        gaps = [signed(first[..., j] - second[..., j]) for j in range(self.domain.q)]
        squares = reduce(add, (gap * gap for gap in gaps)).ravel()
        # Sort the pairs by how many Gaussians reach them, so that each serves a leading run.
        pairs = np.flatnonzero(squares < self._reaches[0])
        shares = (squares.take(pairs) / self._reaches[0]).astype(np.float32)
        depth = np.log(np.maximum(shares, CLOSEST)) * np.float32(1 / self._step)
        depth[shares < CLOSEST] = -np.inf
        ranks = np.maximum(depth, -len(self._times)).astype(np.int16)
        pairs = pairs.take(ranks.argsort(kind="stable"))
        reached = np.bincount(-ranks, minlength=len(self._times))[::-1].cumsum()[::-1]

        plain = not (any(orders) or self.domain.even)
        squares, sums, level = squares.take(pairs), np.zeros(len(pairs)), 0
        if not plain or self._reaches[0] >= np.pi**2:
            images = [[gap.take(pairs)] for gap in gaps]
            for j in self.domain.even:
                mirrored = (first[..., j] + second[..., j]).take(pairs)
                images[j].append(np.minimum(mirrored, TAU - mirrored))
        while level < len(self._times) and (count := reached[level]):
            block = slice(level, level + max(1, TERMS_AT_ONCE // count))
            t = self._times[block, None]
            if plain and self._reaches[level] < np.pi**2:
                terms = _gaussian(squares[:count], t)
            else:
                terms = reduce(mul, map(partial(_along, count=count, t=t), images, orders))
            sums[:count] += np.dot(self._peaks[block], terms)
            level = block.stop
        values = np.zeros(gaps[0].shape)
        values.ravel()[pairs] = sums
        return values


def _trapezoid_step(order: float) -> float:
    """The rule's relative error is at most 2 sum_j |Gamma(s + 2 pi i j / step)| / Gamma(s)."""
    step, j = 0.6, np.arange(1, 20)
    while 8 * np.exp(loggamma(order + 1j * TAU * j / step).real - loggamma(order)).sum() > RAISED:
        step *= 0.95
    return step


def _snapped(angles: Floats) -> Floats:
    """Angles on the grid of floats near 2 pi, so that their sums and differences are exact."""
    return np.rint(angles * 2.0**50) * 2.0**-50


def _along(images: list[Floats], order: int, count: int, t: Floats) -> Floats:
    """One input's factor for the first `count` pairs. An interval has a mirror image too."""
    waves = [_periodic(gap[:count], t, order) for gap in images]
    return waves[0] if len(waves) == 1 else (waves[0] + waves[1]) / 2


def _gaussian(squares: Floats, t: Floats) -> Floats:
    exponents = squares * (-0.25 / t)
    if len(t) > 1:  # the narrower ones may not reach these pairs, and underflow is slow
        np.maximum(exponents, -5 * NEGLIGIBLE, out=exponents)
    return np.exp(exponents, out=exponents)


def _periodic(gap: Floats, t: Floats, order: int) -> Floats:
    """The derivative of `order` (up to 2) of exp(-x^2 / 4t), summed over its periodic images."""

    def image(x: Floats) -> Floats:
        wave = _gaussian(x * x, t)
        if order:
            wave *= -x / (2 * t) if order == 1 else (x**2 / (2 * t) - 1) / (2 * t)
        return wave

    if not order:
        gap = np.abs(gap)
    total, turn = image(gap), np.copysign(TAU, gap) if order else TAU
    # Outwards from the nearest: one period back, one forward, two back, and so on.
    for n in range(1, math.ceil(math.sqrt(4 * NEGLIGIBLE * t.max()) / np.pi)):
        total += image(gap + (-1) ** n * ((n + 1) // 2) * turn)
    return total
