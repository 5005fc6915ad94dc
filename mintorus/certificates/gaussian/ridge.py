"""Ridge weights for an ellipsoid, with their bias and their standard deviation.

For weights a that do not depend on y, and any f in the class (Donoho, 1994),

    |lambda(f) - a.y| <= sup over the class of |lambda(f) - a.f(X)| + |a.errors|.

Here a = W Phi beta, for the weights W of the samples and the design matrix Phi of a space. A ridge
regression picks beta. Both terms are then evaluated for the beta that was computed, so an inexact
solve can widen a bound but never falsify it. Nothing that picks beta looks at y.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigvalsh
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array, eye_array

from mintorus.certificates import lattice
from mintorus.certificates.data import CERTAIN, GaussianData
from mintorus.certificates.ellipsoid import Ellipsoid, Envelope
from mintorus.certificates.gaussian.sieve import Sieve, leakage
from mintorus.certificates.tails import require_bounded
from mintorus.errors import InputError
from mintorus.linalg.cholesky import Cholesky, Factor, plus_diagonal
from mintorus.runtime.arrays import EPS, TAU, Floats, Ints
from mintorus.torus.evaluation import NUFFT_SAFETY, Evaluation, design_matrix
from mintorus.torus.frequencies import Space, degree_for
from mintorus.torus.orbits import symmetric_sums
from mintorus.torus.symmetry import Mirror
from mintorus.torus.transforms import Points, nufft_tolerance

MOST_COEFFICIENTS = 1500  # of a space that is chosen: its matrices then take a second or two
TAIL_SHARE = 0.04  # of the expected half-width; in quadrature with the bias, that costs about 1%
TYPICAL_LEVEL = 4.0  # standard deviations, for choosing the space before the level is known
LOG_RIDGES = (-10.0, 10.0)  # about the ridge at which bias and noise weigh the same
STIFF = 3.0  # a log ridge whose fit is usually in the class, which the tuned one's noise leaves
DENSE = 2  # samples for each coefficient, from which their own transform is worth asking
NOTICEABLE = 0.2  # of the noise term; less aliasing than this costs the band about 1%
FARTHEST = 3  # times the space's degree: where the sieve takes over from that transform
BLOCK_ENTRIES = 2e7  # of the matrix that it needs: about a second
MOST_KNOWN = 32  # coefficients whose size the data are asked to show
MOST_SUSPECTS = 64  # rows that are tried as outliers
SMALLEST_AXIS = 1e-12  # of the mean's standard error. Raising a semi-axis only enlarges the class


class LinearEstimates(NamedTuple):
    """One column for each functional. Norms of columns, and `slack`, are linear in the functional.

    `noise` has the norm of the weights' standard deviation, in units of the mean's. `bias` has that
    of their worst bias within the space. `slack` bounds the rounding of these and of `estimate`.
    """

    estimate: Floats
    noise: Floats
    bias: Floats
    slack: Floats

    @property
    def norms(self) -> tuple[Floats, Floats]:
        """Those of the columns of `noise`, and of `bias`."""
        return np.linalg.norm(self.noise, axis=0), np.linalg.norm(self.bias, axis=0)


class Ridge:
    """The normal equations of the samples in the part of a space that has the data's symmetry."""

    def __init__(self, ellipsoid: Ellipsoid, data: GaussianData) -> None:
        self.data, samples, domain = data, data.samples, data.domain
        degree, order, tail_radius = ellipsoid.least_degree(domain), 0.0, 0.0
        self._tail_at_samples = 0.0
        if ellipsoid.has_norm:
            order, sieve = ellipsoid.smoothness, Sieve(samples.angles, data.weights)
            require_bounded(domain, order, "values", 0)
            degree = _degree(ellipsoid, data, sieve)
            tail_radius = ellipsoid.tail_radius(domain, degree)
            # The weighted RMS at the samples of the part of f beyond the space.
            self._tail_at_samples = tail_radius * math.sqrt(sieve.constant(order, degree))
        space, self.basis = _symmetric_part(Space.of(domain, degree), data.mirror)
        self.space, kept = space, abs(self.basis).argmax(axis=0)  # a coefficient of each one's mode
        prior = np.maximum(ellipsoid.prior(domain, space), (SMALLEST_AXIS * data.mean_error) ** 2)
        self.is_free, self.size = np.isinf(prior[kept]), len(kept)
        self._prior = np.where(self.is_free, 0, prior[kept])

        self._at_samples = Evaluation(space, Points(samples.angles), uses=3)
        self._gram = self.basis.T @ self._at_samples.gram(data.weights).symmetric() @ self.basis
        # The error of an entry of the Gram matrix, or of a product: phases, sums and transforms.
        doubled = [2 * n for n in space.extent]
        self.accuracy = 2 * EPS * (4 * TAU * sum(doubled) + len(samples) + 4 * space.size)
        self.accuracy += 2 * NUFFT_SAFETY * nufft_tolerance(doubled)

        frequencies = space.frequencies[kept].astype(float)
        free_constant = (self.is_free & ~frequencies.any(axis=1)).any()
        self.shift = samples.centre if free_constant else 0.0  # so that an offset costs no digits
        self._y = samples.y - self.shift
        self._moments = self._adjoint(self._y)
        known = Envelope(
            frequencies, self._prior, 0 * self._prior, order, np.max(degree), tail_radius
        )
        errors = data.mean_error * (math.sqrt(len(samples)) + CERTAIN) + data.rounding
        free_gram = self._gram[np.ix_(self.is_free, self.is_free)]
        error, size = self.accuracy * len(free_gram), self._rms(self._y) + errors
        self.envelope = known.with_free(data, free_gram, error, size, ellipsoid.setting)
        self.row_error = data.rounding + self.envelope.position_error(data)

        # The most that the part of f beyond the space adds to an estimate, per unit of `noise`.
        self.aliasing = self._tail_at_samples
        is_dense = domain.q <= 3 and len(samples) > DENSE * space.size  # finufft takes no more
        if is_dense and self.aliasing > NOTICEABLE * TYPICAL_LEVEL * data.mean_error:
            self.aliasing = min(
                self.aliasing, self._dense_aliasing(sieve, space.mean_squares[kept])
            )

    def _dense_aliasing(self, sieve: Sieve, mean_squares: Floats) -> float:
        """The same from the samples' own transform, with the sieve only for much higher degrees."""
        known, roots = self.envelope, np.sqrt(np.outer(mean_squares, mean_squares))
        least = eigvalsh(self._gram / roots, subset_by_index=(0, 0))[0]
        if (least := least - 2 * self.accuracy * self.size / mean_squares.min()) <= 0:
            return math.inf
        domain = self.data.domain
        columns = (known.degree / degree_for(1, domain.q)) ** domain.q
        far = min(FARTHEST * known.degree, degree_for(BLOCK_ENTRIES / columns, domain.q))
        if far < known.degree + 2:
            return math.inf
        angles, weights = self.data.samples.angles, self.data.weights
        near = leakage(angles, weights, domain.even, known.order, (known.degree, far))
        return known.tail_radius * math.sqrt(near**2 / least + sieve.constant(known.order, far))

    def _rms(self, values: Floats) -> float:
        return math.sqrt(self.data.weights @ values**2)

    def _adjoint(self, values: Floats) -> Floats:
        return self._at_samples.adjoint(self.data.weights * values) @ self.basis

    @cached_property
    def _root(self) -> Floats:
        """L' for an L L' that is at least the true Gram matrix."""
        raised = 2 * self.accuracy * self.size
        return np.triu(Cholesky(lambda: plus_diagonal(self._gram, raised)).lower.T)

    def _factor(self, log_ridge: float) -> Factor:
        noise = TYPICAL_LEVEL * self.data.mean_error + self.aliasing
        ridge = math.exp(log_ridge) * noise**2 / np.where(self.is_free, np.inf, self._prior)
        return Cholesky(lambda: plus_diagonal(self._gram, ridge + self.accuracy * ~self.is_free))

    def weights(self, factor: Factor, rows: Floats) -> LinearEstimates:
        """The weights that this `factor` gives functionals with these `rows` in the space."""
        targets = (rows @ self.basis).T
        beta = factor.solve(targets)
        missed = targets - self._gram @ beta
        # The roundings of the bias, of the estimate and of the noise's root, in turn.
        sizes = self.envelope.total + self._rms(self._y) + self.row_error + self._tail_at_samples
        sizes += self.data.mean_error * math.sqrt(self.size) * (math.sqrt(self.size) + CERTAIN)
        slack = self.accuracy * sizes * (np.abs(beta).sum(axis=0) + np.abs(targets).max(axis=0))
        slack += self.envelope.free @ np.abs(missed)
        bias = np.sqrt(self._prior)[:, None] * missed
        return LinearEstimates(self._moments @ beta, self._root @ beta, bias, slack)

    def half_width(self, noise: Floats, bias: Floats, tail: Floats | float, level: float) -> Floats:
        """From the norms of the weights' `noise` and `bias`, and the functional's own `tail`."""
        return np.hypot(bias, tail + self.aliasing * noise) + level * self.data.mean_error * noise

    def tuned(self, rows: Floats, tails: Floats | float, level: float) -> Factor:
        """The factor that makes the bounds on some functionals narrowest, on average."""
        if self.is_free.all():
            return self._factor(0)

        def width(log_ridge: float) -> float:
            noise, bias = self.weights(self._factor(log_ridge), rows).norms
            return float(self.half_width(noise, bias, tails, level).mean())

        return self._factor(_minimiser(width))

    def known_part(self, factor: Factor) -> tuple[Floats, float]:
        """A vector d, in units of the semi-axes, and a radius about it that holds the coefficients.

        Each entry of d is the end nearer to 0 of an interval for a low coefficient c. Then
        (c - d).d >= 0, so |c - d|^2 <= 1 - |d|^2: what the data show of the norm is not left for
        the bias.
        """
        known = np.zeros(self.size)
        low = np.argsort(-self._prior)[: min(MOST_KNOWN, np.sum(~self.is_free))]
        if len(low):
            found = self.weights(factor, self.basis.T[low].toarray())
            noise, bias = found.norms
            half = self.half_width(noise, bias, 0, self.data.sure_level(len(low)))
            half += found.slack + self.row_error * noise
            known[low] = (found.estimate - found.estimate.clip(-half, half)) / np.sqrt(
                self._prior[low]
            )
        if known @ known >= 1:  # no member is so large: the samples all but refute the class
            return 0 * known, 1.0
        return known, math.sqrt(1 - known @ known + MOST_KNOWN * EPS)

    def _fit(self, factor: Factor) -> tuple[Floats, Floats]:
        """The coefficients of the ridge fit, and its residuals."""
        c = factor.solve(self._moments)
        return c, self._y - self._at_samples.forward(self.basis @ c)

    def outliers(self, factor: Factor) -> Ints:
        """Rows whose residual is more than their own error and the estimate's can explain."""
        data, residuals = self.data, np.abs(self._fit(factor)[1])
        unexplained = residuals - data.outlier_level * data.sigma
        rows = np.flatnonzero(unexplained > 0)
        rows = rows[np.argsort(-unexplained[rows])[:MOST_SUSPECTS]]
        if not len(rows):
            return rows
        found = self.weights(factor, design_matrix(self.space, data.samples.angles[rows]))
        noise, bias = found.norms
        half = self.half_width(noise, bias, float(self.envelope.tail()), data.outlier_level)
        return rows[unexplained[rows] > half + 2 * found.slack + self.row_error * (1 + noise)]

    def scatter(self, factor: Factor) -> float:
        """How many times too far the samples are from the class. Above 1, that refutes the noise.

        For any vector r and any member, r.y - r.f(X) = r.errors <= |r| |errors|, and |errors|^2 is
        chi-squared. The residuals of a ridge fit serve as r. They are orthogonal to the free waves.
        """
        if (freedom := len(self._y) - self.is_free.sum()) <= 0:
            return 0.0
        limit, envelope = self.data.scatter_limit(freedom), self.envelope
        allowance = self._tail_at_samples + self.row_error
        allowance += self.accuracy * (envelope.total + self._rms(self._y))

        def distance(log_ridge: float) -> float:
            r = self._fit(self._factor(log_ridge))[1]
            gain = self.data.weights @ (r * self._y) - envelope.norm(np.abs(self._adjoint(r)))
            return float(gain / (self._rms(r) or 1) - allowance)

        def is_near_member(c: Floats, residuals: Floats) -> bool:
            size = c**2 @ np.divide(1, self._prior, where=~self.is_free, out=0 * c)
            return bool(size <= 1 and self._rms(residuals) <= limit)

        if is_near_member(*self._fit(factor)) or is_near_member(*self._fit(self._factor(STIFF))):
            return 0.0
        wide = (2 * LOG_RIDGES[0], 4 * LOG_RIDGES[1])  # the class may be far too small
        return (
            distance(0 if self.is_free.all() else _minimiser(lambda t: -distance(t), wide)) / limit
        )


def _minimiser(
    function: Callable[[float], float], bounds: tuple[float, float] = LOG_RIDGES
) -> float:
    return minimize_scalar(function, bounds=bounds, method="bounded", options={"xatol": 0.2}).x


def _degree(ellipsoid: Ellipsoid, data: GaussianData, sieve: Sieve) -> float:
    """The least degree that leaves out little of the band of evenly spread samples."""
    domain, q, s = data.domain, data.domain.q, ellipsoid.smoothness
    intervals, least = len(domain.even), float(np.max(ellipsoid.least_degree(domain)))
    most = max(degree_for(MOST_COEFFICIENTS / 2 ** (intervals / 2), q, intervals), least)
    degrees = np.geomspace(least, most, 48)
    counts = (degrees / degree_for(1, q, intervals + bool(data.mirror))) ** q
    radii = np.array([ellipsoid.tail_radius(domain, N) for N in degrees])
    tails = radii * np.sqrt(lattice.tail(s, q, degrees))
    widths = tails + TYPICAL_LEVEL * data.mean_error * np.sqrt(counts)
    best = widths[: 1 + np.searchsorted(counts, len(data.samples))].argmin()
    for degree, radius, tail in list(zip(degrees, radii, tails, strict=True))[best:]:
        aliased = radius * math.sqrt(sieve.constant(s, degree) * counts[best])
        if tail + aliased <= TAIL_SHARE * widths[best]:
            return float(degree)
    return float(most)


def _symmetric_part(space: Space, mirror: Mirror | None) -> tuple[Space, csr_array]:
    """A space for the members with the symmetry, and orthonormal columns that span them in it."""
    if mirror is None:
        return space, eye_array(space.size, format="csr")
    sums = symmetric_sums(mirror.group, space.modes, space.even, mirror.angles)
    if not len(sums.modes):
        raise InputError("The only odd function of this `degree` is 0. Assume a higher one.")
    return sums.expanded
