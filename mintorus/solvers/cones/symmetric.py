"""The symmetric cones, as an interior point sees them.

A cone holds some rows of the slacks s and the multipliers y. Linearising its central path gives
dy + H ds = g, where H is a diagonal matrix plus a few terms of rank one.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from mintorus.runtime.arrays import Floats, Ints

CENTRAL = (0.5, 20.0)  # the range, relative to their target, in which products s y are left alone

ROWS_PER_SHARE = 8


class Cone(ABC):
    """A product of cones of one kind. Its methods take and give vectors over its own `rows`."""

    degree: int
    diagonal: Floats

    def __init__(self, rows: slice) -> None:
        self.rows = rows

    @abstractmethod
    def start(self, values: Floats, margin: Floats, product: float) -> tuple[Floats, Floats]:
        """A point of the central path, with s near `values` and at least `margin` inside."""

    @abstractmethod
    def smooth(self, values: Floats, y: Floats, product: float) -> tuple[Floats, Floats]:
        """A point of the central path near `values` and `y`, which may lie outside the cones."""

    @abstractmethod
    def scale(self, s: Floats, y: Floats) -> None:
        """Set H for this point."""

    def rank_one(self) -> csr_array | None:
        """U, with H = diag(`diagonal`) + U' U."""
        return None

    def times(self, ds: Floats) -> Floats:
        """H ds."""
        return self.diagonal * ds

    @abstractmethod
    def affine(self) -> Floats:
        """g for the step that aims at products of zero."""

    @abstractmethod
    def centring(self, target: float, ds: Floats, dy: Floats) -> Floats:
        """g for products of `target`, with Mehrotra's correction for the affine step ds, dy."""

    @abstractmethod
    def recentring(self, target: float, s: Floats, y: Floats) -> Floats:
        """The change of g that pulls back the products that stray at a trial point (Gondzio)."""

    @abstractmethod
    def lengths(self, ds: Floats, dy: Floats) -> tuple[float, float]:
        """How far s and y can each go, up to 1."""

    @abstractmethod
    def margins(self, y: Floats) -> Floats:
        """d with |d s|_2 <= y . s for every s in the cone. Some are negative if y is outside."""

    @abstractmethod
    def nearest_dual(self, y: Floats) -> Floats:
        """`y`, moved into the dual cone with room for rounding."""


def _smoothed(difference: Floats, product: Floats | float) -> Floats:
    """The s > 0 with s - product / s = `difference`: Chen, Harker, Kanzow and Smale's function."""
    larger = (np.abs(difference) + np.sqrt(difference**2 + 4 * product)) / 2
    return np.where(difference > 0, larger, product / larger)


def slack_ratio(s: Floats, y: Floats) -> float:
    """The size of a typical slack over that of a typical multiplier."""
    return float(np.abs(s).sum() / (np.abs(y).sum() or 1)) or 1.0


def _pull_back(products: Floats, target: Floats | float) -> Floats:
    low, high = (target * end for end in CENTRAL)
    return np.maximum(products.clip(low, high) - products, -high)


class Orthant(Cone):
    """Rows that are not negative.

    A few tight rows would swamp the rest of the normal matrix. Dual regularisation lets each row
    give way by `regularization` times dy, which caps its weight.
    """

    regularization = 0.0

    def __init__(self, rows: slice) -> None:
        super().__init__(rows)
        self.degree = rows.stop - rows.start

    def start(self, values: Floats, margin: Floats, product: float) -> tuple[Floats, Floats]:
        s = np.maximum(np.abs(values), margin)
        return s, product / s

    def smooth(self, values: Floats, y: Floats, product: float) -> tuple[Floats, Floats]:
        ratio = slack_ratio(values, y)
        s = _smoothed(values - ratio * y, ratio * product)
        return s, product / s

    def scale(self, s: Floats, y: Floats) -> None:
        self._s, self._y = s, y
        self._reciprocals = 1 / s, 1 / y
        self._products, self._inverse = s * y, 1 / (s + self.regularization * y)
        self.diagonal = y * self._inverse

    def affine(self) -> Floats:
        return -self._s * self.diagonal

    def centring(self, target: float, ds: Floats, dy: Floats) -> Floats:
        return (target - self._products - ds * dy) * self._inverse

    def recentring(self, target: float, s: Floats, y: Floats) -> Floats:
        return _pull_back(s * y, target) * self._inverse

    def lengths(self, ds: Floats, dy: Floats) -> tuple[float, float]:
        over_s, over_y = self._reciprocals
        return 1 / max(1.0, -(ds * over_s).min()), 1 / max(1.0, -(dy * over_y).min())

    def margins(self, y: Floats) -> Floats:
        return y

    def nearest_dual(self, y: Floats) -> Floats:
        return np.maximum(y, 0)


class SecondOrder(Cone):
    """Second-order cones of any sizes, with the scaling W of Nesterov and Todd: H = W W.

    The formulas are those of Vandenberghe's "The CVXOPT linear and quadratic cone program solvers".
    """

    def __init__(self, rows: slice, places: Ints) -> None:
        super().__init__(rows)
        self._heads, self._tail = np.flatnonzero(places == 0), (places > 0) * 1.0
        self._cone, self._flip = np.cumsum(places == 0) - 1, 1 - 2 * self._tail
        # A large cone counts as several on the central path, or it would hug its boundary.
        self._shares = np.maximum(np.bincount(self._cone) // ROWS_PER_SHARE, 1)
        self.degree = int(self._shares.sum())

    def _dot(self, a: Floats, b: Floats) -> Floats:
        return np.add.reduceat(a * b, self._heads)

    def _tail_norm(self, a: Floats) -> Floats:
        return np.sqrt(self._dot(a * self._tail, a))

    def _hyperbolic_norm(self, a: Floats) -> Floats:
        head, tail = a[self._heads], self._tail_norm(a)
        return np.sqrt(np.maximum(head - tail, np.spacing(head)) * (head + tail))

    def _boost(self, w: Floats, a: Floats) -> Floats:
        """The Lorentz transformation that takes (1, 0) to `w`, applied to `a`."""
        heads, product = self._heads, self._dot(w, a)
        boosted = a + w * ((product + a[heads]) / (1 + w[heads]))[self._cone]
        boosted[heads] = product
        return boosted

    def start(self, values: Floats, margin: Floats, product: float) -> tuple[Floats, Floats]:
        s, heads, tail = values.copy(), self._heads, self._tail_norm(values)
        s[heads] = np.maximum(s[heads], 1.5 * tail + margin[heads])
        return s, self._inverse(s) * (product * self._shares)[self._cone]

    def _inverse(self, s: Floats) -> Floats:
        return self._flip * s / self._hyperbolic_norm(s)[self._cone] ** 2

    def _spectral(self, function: Callable[[Floats], Floats], a: Floats) -> Floats:
        """`function`, applied to the two eigenvalues of each cone's part of `a`."""
        head, tail = a[self._heads], self._tail_norm(a)
        upper, lower = function(head + tail), function(head - tail)
        mapped = a * ((upper - lower) / (2 * np.where(tail > 0, tail, 1)))[self._cone]
        mapped[self._heads] = (upper + lower) / 2
        return mapped

    def smooth(self, values: Floats, y: Floats, product: float) -> tuple[Floats, Floats]:
        ratio = slack_ratio(values[self._heads], y[self._heads])
        s = self._spectral(
            partial(_smoothed, product=ratio * product * self._shares), values - ratio * y
        )
        return s, self._inverse(s) * (product * self._shares)[self._cone]

    def scale(self, s: Floats, y: Floats) -> None:
        cone = self._cone
        self._norms = s_norm, y_norm = self._hyperbolic_norm(s), self._hyperbolic_norm(y)
        self._units = s_unit, y_unit = s / s_norm[cone], y / y_norm[cone]
        gamma = np.sqrt(2 + 2 * np.maximum(self._dot(s_unit, y_unit), 1))
        self._w = (y_unit + self._flip * s_unit) / gamma[cone]
        self._eta, self._y = np.sqrt(y_norm / s_norm)[cone], y
        self._lambda = self._scaled(s)
        self.diagonal = -self._flip * self._eta**2

    def _scaled(self, ds: Floats) -> Floats:
        return self._eta * self._boost(self._w, ds)

    def _unscaled(self, dy: Floats) -> Floats:
        return self._boost(self._flip * self._w, dy) / self._eta

    def rank_one(self) -> csr_array:
        count = len(self._w)
        parts = (np.sqrt(2) * self._eta * self._w, np.arange(count), np.append(self._heads, count))
        return csr_array(parts, shape=(len(self._heads), count))

    def times(self, ds: Floats) -> Floats:
        return self._scaled(self._scaled(ds))

    def affine(self) -> Floats:
        return -self._y

    def _jordan(self, a: Floats, b: Floats) -> Floats:
        product = a * b[self._heads][self._cone] + b * a[self._heads][self._cone]
        product[self._heads] = self._dot(a, b)
        return product

    def _divided(self, wanted: Floats) -> Floats:
        """W times the u whose Jordan product with lambda is `wanted`."""
        heads, point = self._heads, self._lambda
        head = self._dot(self._flip * point, wanted) / (self._norms[0] * self._norms[1])
        u = (wanted - point * head[self._cone]) / point[heads][self._cone]
        u[heads] = head
        return self._scaled(u)

    def centring(self, target: float, ds: Floats, dy: Floats) -> Floats:
        wanted = -self._jordan(self._scaled(ds), self._unscaled(dy))
        wanted[self._heads] += target * self._shares
        return self._divided(wanted) - self._y

    def recentring(self, target: float, s: Floats, y: Floats) -> Floats:
        products = self._jordan(self._scaled(s), self._unscaled(y))
        return self._divided(
            self._spectral(partial(_pull_back, target=target * self._shares), products)
        )

    def lengths(self, ds: Floats, dy: Floats) -> tuple[float, float]:
        found = []
        for unit, norm, step in zip(self._units, self._norms, (ds, dy), strict=True):
            moved = self._boost(self._flip * unit, step)
            found.append(1 / max(1.0, ((self._tail_norm(moved) - moved[self._heads]) / norm).max()))
        return found[0], found[1]

    def margins(self, y: Floats) -> Floats:
        return ((y[self._heads] - self._tail_norm(y)) / np.sqrt(2))[self._cone]

    def nearest_dual(self, y: Floats) -> Floats:
        sizes = np.bincount(self._cone)
        least = self._tail_norm(y) * (1 + np.spacing(1.0) * (4 + np.log2(sizes) + np.sqrt(sizes)))
        y = y.copy()
        y[self._heads] = np.maximum(y[self._heads], least)
        return y
