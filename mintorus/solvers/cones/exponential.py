"""The exponential cone, as an interior point sees it.

The cone holds (a, b, c) with psi = b log(c / b) - a >= 0, and its barrier is
F = -log psi - log b - log c. It is not symmetric, so the scaling and the corrector are those of
Dahl and Andersen, "A primal-dual interior-point algorithm for nonsymmetric exponential-cone
optimization" (2022). Vectors are held as arrays of shape (3, cones).
"""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array

from mintorus.runtime.arrays import EPS, Floats
from mintorus.solvers.cones.symmetric import Cone

CENTRE = np.array([-0.827838399065679, 0.805102001584795, 1.290927709856958])  # equals -F' there
START = 4  # an exponential outgrows its data, and a start that is too small is blocked for long
STRAYING = 0.2  # of the target of s . y, below which a cone is pulled back to the centre
NEWTON_STEPS = 4
BISECTIONS = 7
NEARLY_CENTRAL = 1e-6  # of s . y; below this, the secant update is mostly rounding
TINY = 1e-300


def _triples(vector: Floats) -> Floats:
    return np.ascontiguousarray(vector.reshape(-1, 3).T)


def _dot(u: Floats, v: Floats) -> Floats:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


def _log_ratio(top: Floats, bottom: Floats) -> Floats:
    return np.log(np.maximum(top, TINY)) - np.log(np.maximum(bottom, TINY))


def _primal_depth(s: Floats) -> Floats:
    """Positive inside the cone."""
    return np.minimum(s[1] * _log_ratio(s[2], s[1]) - s[0], np.minimum(s[1], s[2]))


def exponential_violation(values: Floats) -> float:
    return float(-_primal_depth(_triples(values)).min(initial=0))


def _dual_psi(y: Floats) -> Floats:
    return y[1] - y[0] * (1 + _log_ratio(y[2], -y[0]))


def _dual_depth(y: Floats) -> Floats:
    return np.minimum(_dual_psi(y), np.minimum(-y[0], y[2]))


class Exponential(Cone):
    def __init__(self, rows: slice) -> None:
        super().__init__(rows)
        self.degree = rows.stop - rows.start

    def start(self, values: Floats, margin: Floats, product: float) -> tuple[Floats, Floats]:
        size = np.maximum(np.abs(_triples(values)).max(axis=0), np.maximum(margin[::3], 1))
        size *= START
        return np.outer(size, CENTRE).ravel(), np.outer(START**2 * product / size, CENTRE).ravel()

    def smooth(self, values: Floats, y: Floats, product: float) -> tuple[Floats, Floats]:
        """The multiplier of b is set so that s, which follows from y, has the b of `values`.

        Where that b is nearly zero, the multiplier is only ever raised.
        """
        y, b = _triples(y).copy(), _triples(values)[1]
        y[0], y[2] = np.minimum(y[0], -product), np.maximum(y[2], product)
        d = product / (-y[0] * np.maximum(b, np.sqrt(product)))
        change = -y[0] * (d + np.log1p(d)) - _dual_psi(y)
        y[1] += np.where(b > np.sqrt(product), change, np.maximum(change, 0))
        return product * _primal_shadow(y).T.ravel(), y.T.ravel()

    def scale(self, s: Floats, y: Floats) -> None:
        """H maps s to y, and the shadow of y to that of s. Otherwise it is like F''(s)."""
        self._s, self._y = s, y = _triples(s), _triples(y)
        a, b, c = s
        log = np.log(c / b)
        self._psi = psi = np.maximum(b * log - a, EPS * np.abs(a) + TINY)
        self._slope = slope = np.array([-np.ones_like(a), log - 1, b / c])
        self._shadow = slope / psi
        self._shadow[1:] += 1 / s[1:]
        mu = np.maximum(_dot(s, y), EPS * _dot(np.abs(s), np.abs(y))) / 3
        ds, dy = s - mu * _primal_shadow(y), y - mu * self._shadow
        secant = _dot(ds, dy)
        central = ~(secant > NEARLY_CENTRAL * mu)
        normal = np.where(central, 1, np.cross(s, ds, axis=0))
        length = self._inverse_square(normal)
        terms = np.array(
            [
                y / np.sqrt(3 * mu),
                dy / np.sqrt(np.where(central, 1, secant)),
                normal * np.sqrt(mu / np.maximum(length, TINY)),
            ]
        )
        zero = np.zeros_like(a)
        hessian = [slope / psi, np.array([zero, zero + 1, -b / c]) / np.sqrt(b * psi), [zero] * 3]
        self._terms = np.where(central, np.sqrt(mu) * np.array(hessian), terms)
        self.diagonal = (central * mu * np.array([zero, b**-2, c**-2])).T.ravel()

    def _inverse(self, d: Floats) -> Floats:
        """F''(s)^-1 d."""
        (_, b, c), psi, slope = self._s, self._psi, self._slope
        e, f = b * (d[1] + d[0] * slope[1]), c * (d[2] + d[0] * slope[2])
        shared = b * (e - f) / (psi + 2 * b)
        second, third = b * (e - shared), c * (f + shared)
        return np.array([psi**2 * d[0] + slope[1] * second + slope[2] * third, second, third])

    def _inverse_square(self, d: Floats) -> Floats:
        """d . F''(s)^-1 d, as a sum of squares."""
        (_, b, c), psi, slope = self._s, self._psi, self._slope
        e, f = b * (d[1] + d[0] * slope[1]), c * (d[2] + d[0] * slope[2])
        return (psi * d[0]) ** 2 + (psi * (e**2 + f**2) + b * (e + f) ** 2) / (psi + 2 * b)

    def _third_derivative(self, u: Floats, v: Floats) -> Floats:
        """F'''(s)[u, v]."""
        (_, b, c), psi, slope = self._s, self._psi, self._slope
        along_u, along_v = _dot(slope, u) / psi, _dot(slope, v) / psi
        (ub, uc), (vb, vc) = u[1:] / self._s[1:], v[1:] / self._s[1:]
        bend = (ub - uc) * along_v + (vb - vc) * along_u
        third = slope * (-b * (ub - uc) * (vb - vc) / psi - 2 * along_u * along_v) / psi
        third[1] -= (bend + ub * vb - uc * vc) / psi + 2 * ub * vb / b
        third[2] += b / c * (bend + ub * vc + uc * vb - 2 * uc * vc) / psi - 2 * uc * vc / c
        return third

    def rank_one(self) -> csr_array:
        count = self.degree
        columns = np.repeat(np.arange(count).reshape(-1, 3), 3, axis=0).ravel()
        parts = (self._terms.transpose(2, 0, 1).ravel(), columns, 3 * np.arange(count + 1))
        return csr_array(parts, shape=(count, count))

    def times(self, ds: Floats) -> Floats:
        step = _triples(ds)
        first, second, third = (term * _dot(term, step) for term in self._terms)
        return self.diagonal * ds + (first + second + third).T.ravel()

    def affine(self) -> Floats:
        return -self._y.T.ravel()

    def centring(self, target: float, ds: Floats, dy: Floats) -> Floats:
        correction = self._third_derivative(_triples(ds), self._inverse(_triples(dy))) / 2
        return (target * self._shadow - self._y + correction).T.ravel()

    def recentring(self, target: float, s: Floats, y: Floats) -> Floats:
        """A cone that the trial point leaves, or nearly, gets the pull to the centre once more."""
        s, y = _triples(s), _triples(y)
        strays = np.minimum(_primal_depth(s), _dual_depth(y)) <= 0
        strays |= _dot(s, y) < STRAYING * 3 * target
        return (strays * target * self._shadow).T.ravel()

    def lengths(self, ds: Floats, dy: Floats) -> tuple[float, float]:
        found = []
        for point, step, depth in ((self._s, ds, _primal_depth), (self._y, dy, _dual_depth)):
            step, high = _triples(step), 1.0
            # Only the cones that a step leaves can limit a shorter one.
            while (outside := depth(point + high * step) <= 0).any() and high > EPS:
                point, step, high = point[:, outside], step[:, outside], high / 2
            low, high = high, min(2 * high, 1.0)
            for _ in range(BISECTIONS if low < high else 0):
                middle = (low + high) / 2
                if (outside := depth(point + middle * step) <= 0).any():
                    point, step, high = point[:, outside], step[:, outside], middle
                else:
                    low = middle
            found.append(low)
        return found[0], found[1]

    def margins(self, y: Floats) -> Floats:
        """Each entry of y can move this far, times the root of 3, and stay in the dual cone."""
        y = _triples(y)
        a, inside = np.maximum(-y[0], TINY), _dual_depth(y) > 0
        psi = np.where(inside, _dual_psi(y), 0)
        first = np.minimum(a / 2, psi / (np.abs(_log_ratio(y[2], a)) + 1))
        margins = np.array([first, psi, -y[2] * np.expm1(-psi / a)]) / 2
        return np.where(inside, margins, np.where(y.any(axis=0), -1.0, 0.0)).T.ravel()

    def nearest_dual(self, y: Floats) -> Floats:
        a, b, c = _triples(y).copy()
        c = np.maximum(c, 0)
        a = np.where(c > 0, np.minimum(a, 0), 0)
        log = _log_ratio(c, -a)
        least = a * (1 + log) - 8 * EPS * a * (1 + np.abs(log) + np.abs(_log_ratio(c, 1 + 0 * c)))
        return np.array([a, np.maximum(b, least), c]).T.ravel()


def _primal_shadow(y: Floats) -> Floats:
    """The s with -F'(s) = y. It follows from the root d of d + log(1 + d) = psi*(y) / -y_0."""
    a = -y[0]
    wanted = np.maximum(_dual_psi(y) / a, EPS)
    d = wanted - np.log1p(wanted / 2)
    for _ in range(NEWTON_STEPS):
        d -= (d + np.log1p(d) - wanted) * (1 + d) / (2 + d)
    b, c = 1 / (a * d), (1 + 1 / d) / y[2]
    return np.array([b * np.log(c / b) - 1 / a, b, c])
