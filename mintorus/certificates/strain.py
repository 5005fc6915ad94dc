"""A smooth stand-in for how far a polynomial is from the edge of some classes.

It only guides the search for members, and proves nothing.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy.sparse import eye_array

from mintorus.certificates.classes import CurvatureBound, ModelClass, SlopeBound, SobolevBall
from mintorus.runtime.arrays import Floats
from mintorus.torus.domain import Domain
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Space
from mintorus.torus.transforms import Grid

SQUARINGS = 5  # so that the norm's power is 32
NODES_PER_WAVE = 4
MIXED_SHARE = 0.5  # of a curvature bound, for a mixed derivative


class Strain:
    """The logarithm of a high norm of all that the `classes` bound, each divided by its bound."""

    def __init__(self, classes: Sequence[ModelClass], domain: Domain, space: Space) -> None:
        self.domain, self.space = domain, space
        self._grid = Grid([NODES_PER_WAVE * n + 4 for n in space.extent])
        balls = [each for each in classes if isinstance(each, SobolevBall)]
        self._energies = [1 / (ball.variances(space) * ball.radius**2) for ball in balls]
        self._fields = [field for each in classes for field in self._bounded_by(each)]

    def _bounded_by(self, model_class: ModelClass) -> Iterator[tuple[Any, Evaluation]]:
        """Pairs of a matrix on the coefficients, and the evaluation that follows it."""
        domain, inputs = self.domain, range(self.domain.q)
        if isinstance(model_class, SlopeBound):
            bounds = model_class.size * model_class.proportions(domain)
            yield from (self._derivative([j], bounds[j]) for j in inputs if bounds[j])
        elif isinstance(model_class, CurvatureBound):
            roots = np.sqrt(model_class.size * model_class.proportions(domain))
            for i, j in combinations_with_replacement(inputs, 2):
                yield self._derivative([i, j], roots[i] * roots[j] * (1 if i == j else MIXED_SHARE))
        elif not isinstance(model_class, SobolevBall):
            share = eye_array(self.space.size) * domain.q / model_class.size
            for orders in np.eye(domain.q, dtype=int).tolist():
                yield share, Evaluation(self.space, self._grid, orders)

    def _derivative(self, axes: list[int], bound: float) -> tuple[Any, Evaluation]:
        space, matrix = self.space, eye_array(self.space.size) / bound
        for axis in axes:
            space, step = space.derivative(axis)
            matrix = step @ matrix / self.domain.per_radian[axis]
        return matrix, Evaluation(space, self._grid)

    def __call__(self, coefficients: Floats) -> tuple[float, Floats]:
        """Its value and its gradient."""
        fields = [values.forward(matrix @ coefficients) for matrix, values in self._fields]
        norms = [np.sqrt([energy @ coefficients**2]) for energy in self._energies]
        parts = fields + norms
        top = max(np.abs(part).max() for part in parts) or 1.0
        powers = [part / top for part in parts]
        for _ in range(SQUARINGS):
            powers = [np.maximum(power * power, 1e-100) for power in powers]
        total = sum(power.sum() for power in powers)
        pulls = [
            power / total / np.where(part, part, np.inf)
            for power, part in zip(powers, parts, strict=True)
        ]
        gradient = np.zeros(len(coefficients))
        for (matrix, values), pull in zip(self._fields, pulls, strict=False):
            gradient += values.adjoint(pull) @ matrix
        for energy, norm, pull in zip(self._energies, norms, pulls[len(fields) :], strict=True):
            gradient += pull / (norm or 1) * energy * coefficients
        return np.log(top) + np.log(total) / 2**SQUARINGS, gradient
