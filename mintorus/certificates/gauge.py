"""A smoothed gauge of an intersection of classes: how near a polynomial is to their boundary.

It only guides the search for members, and proves nothing.
"""

from collections.abc import Sequence

import numpy as np

from mintorus.certificates.interface import ModelClass
from mintorus.runtime.arrays import Floats
from mintorus.torus.domain import Domain
from mintorus.torus.frequencies import Space
from mintorus.torus.transforms import Grid

SQUARINGS = 5  # so that the norm's power is 32
NODES_PER_WAVE = 4


class SmoothedGauge:
    """The logarithm of a high norm of all that the `classes` bound, each divided by its bound."""

    def __init__(self, classes: Sequence[ModelClass], domain: Domain, space: Space) -> None:
        grid = Grid([NODES_PER_WAVE * n + 4 for n in space.extent])
        self._terms = [
            (term, len(terms) / each.size, each.power == 2)
            for each in classes
            for terms in [each.gauge_terms(domain, space, grid)]
            for term in terms
        ]

    def __call__(self, coefficients: Floats) -> tuple[float, Floats]:
        """Its value and its gradient."""
        images = [scale * term.forward(coefficients) for term, scale, _ in self._terms]
        # A 2-norm counts as one entry, and a sup norm as all of its entries.
        squares = [
            np.sum(image**2, axis=0 if whole else (), keepdims=True)
            for image, (*_, whole) in zip(images, self._terms, strict=True)
        ]
        top = max(part.max() for part in squares) or 1.0
        total, gradient = 0.0, np.zeros(len(coefficients))
        for (term, scale, _), image, part in zip(self._terms, images, squares, strict=True):
            shares = slopes = np.maximum(part / top, 1e-12)  # so that no power underflows
            for _ in range(SQUARINGS - 1):
                slopes = slopes * slopes
            total += slopes.sum()
            gradient += scale * term.adjoint(slopes / shares * image)
        return np.log(top) / 2 + np.log(total) / 2**SQUARINGS, gradient / (total * top)
