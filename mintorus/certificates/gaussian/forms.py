"""Quadratic forms in a space's basis functions, as polynomials of twice the degree."""

import math

import numpy as np
from scipy.sparse import csr_array

from mintorus.runtime.arrays import EPS, Floats
from mintorus.runtime.limits import require_within
from mintorus.torus.domain import Domain
from mintorus.torus.frequencies import Space
from mintorus.torus.polynomial import TrigPolynomial

LARGEST_KEY = 2**62  # a frequency is coded as one integer


class QuadraticForms:
    """Turns a matrix A into phi(x)' A phi(x), where phi holds the basis functions of `space`.

    The polynomial then costs one transform at any number of points, and no product with A.
    """

    def __init__(self, domain: Domain, space: Space) -> None:
        self.domain, self.space = domain, space
        shape = [4 * n + 1 for n in space.extent]
        what = "frequencies for a band under random noise"
        require_within(math.prod(shape), LARGEST_KEY, what, "Certify with `slope` or `curvature`.")
        strides = np.cumprod([1, *shape[:0:-1]])[::-1]
        # Re a Re b = Re(a b + a conj b) / 2, and a product of cosines is a mean over both signs.
        keys = [
            (space.modes @ strides)[:, None] + sign * (space.modes * flips @ strides)
            for sign in (1, -1)
            for flips in space.mirrors
        ]
        distinct, places = np.unique(np.ravel(keys), return_inverse=True)
        self._places = places.reshape(2, len(space.mirrors), -1)
        centre = 2 * np.array(space.extent)
        self._modes = np.column_stack(np.unravel_index(distinct + centre @ strides, shape)) - centre
        phases = np.where(space.slots % 2, -1j, 1)
        self._to_modes = csr_array((phases, (space.slots // 2, np.arange(space.size))))

    def __call__(self, matrix: Floats) -> TrigPolynomial:
        left, count = self._to_modes @ matrix, len(self._modes)
        amplitudes = np.zeros(count, complex)
        for right, places in zip(
            (self._to_modes, self._to_modes.conj()), self._places, strict=True
        ):
            products = (right @ left.T).T.ravel() / (2 * len(places))
            for place in places:
                amplitudes += np.bincount(place, products.real, count)
                amplitudes += 1j * np.bincount(place, products.imag, count)
        return TrigPolynomial.from_amplitudes(self.domain, self._modes, amplitudes)

    def error(self, matrix: Floats) -> float:
        """The rounding of the form, and of its `matrix` if that was computed as a product R' R."""
        terms = self.space.size * (4 + 2 * len(self.space.mirrors))
        return float(EPS * terms * np.sqrt(matrix.diagonal()).sum() ** 2)
