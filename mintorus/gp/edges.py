"""A jump, a kink or a ridge at one value of one input, whose size varies with the others."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from mintorus.gp.data import Data
from mintorus.gp.design import at_rows, gathered
from mintorus.gp.features import Feature
from mintorus.gp.model import Columns, Context
from mintorus.runtime.arrays import Floats
from mintorus.torus.evaluation import design_matrix
from mintorus.torus.frequencies import Space, ellipsoid

DEGREES = {2: 3.5, 3: 2.1}  # of the size in the other inputs, by the number of inputs
ACROSS = (-2.0, 2.0), (4.0, 1.5)  # the prior means of the further parameters, and their deviations


@dataclass(frozen=True, eq=False)
class Edge(Feature):
    """A feature of the input `axis`, times a short series in the other inputs.

    Two more parameters give the variances of that series: the log ratio of the first waves' to the
    constant's, and the fall for each further frequency.
    """

    kind: ClassVar[str] = "edge"
    highest: ClassVar[int] = 512
    axis: int = 0

    @classmethod
    def of(cls, feature: Feature, axis: int) -> Edge:
        return cls(
            **vars(feature) | {"parameters": np.r_[feature.parameters, ACROSS[0]]}, axis=axis
        )

    def hyperprior(self) -> tuple[Floats, Floats]:
        means, deviations = np.c_[super().hyperprior(), ACROSS]
        return means, deviations

    def columns(self, context: Context) -> Columns:
        data, axis = context.data, self.axis
        along, across = self._along(context), self._across(data)
        assert along.space and along.motion
        basis = np.asarray(along.basis)
        whole, product, move = *_product(along.space, across, axis), along.motion

        def motion(weights: Floats) -> Floats:
            changes = np.stack([*map(move, weights.reshape(-1, across.size).T)], axis=-1)
            return changes.reshape(len(changes), -1) @ product.T

        k = np.linalg.norm(across.frequencies, axis=1)
        slopes = np.repeat(along.slopes, across.size, axis=1)
        slopes[-2:] = np.tile([k > 0, -(k - 1).clip(0)], len(along.log_variances))
        others = design_matrix(across, np.delete(data.points.angles, axis, axis=1))
        rows = at_rows(data.along(axis), along)[:, :, None] * others[:, None]
        return Columns(
            whole,
            lambda: product @ np.kron(basis, np.eye(across.size)),
            self.parameters @ slopes,
            slopes,
            motion,
            rows=rows.reshape(len(data), -1),
        )

    def shifted(
        self, data: Data, centre: Floats, own: Columns, weights: Floats
    ) -> tuple[Space, Floats]:
        along, across = self._along(Context(data, -math.inf, 0, centre)), self._across(data)
        table = weights.reshape(-1, across.size)
        space, plateaus = super().shifted(data.along(self.axis), centre, along, table)
        whole, product = _product(space, across, self.axis)
        return whole, product @ plateaus.reshape(-1, 1)

    def _along(self, context: Context) -> Columns:
        return super().columns(context._replace(data=context.data.along(self.axis)))

    def _across(self, data: Data) -> Space:
        domain = data.samples.domain
        return _series(domain.q, tuple(j - (j > self.axis) for j in domain.even if j != self.axis))


@cache
def _series(q: int, even: tuple[int, ...]) -> Space:
    return Space(ellipsoid([DEGREES[q] * (1 + (j in even)) for j in range(q - 1)], even), even)


@lru_cache(maxsize=32)
def _product(along: Space, across: Space, axis: int) -> tuple[Space, csr_array]:
    """The space of the products, and the map to it from each pair of coefficients in turn."""
    first, second = np.indices((along.size, across.size)).reshape(2, -1)
    k, others = along.frequencies[first, 0], across.frequencies[second]
    u, v = (-1j) ** (along.slots[first] % 2), (-1j) ** (across.slots[second] % 2)
    modes = np.stack([np.insert(sign * others, axis, k, axis=1) for sign in (1, -1)], axis=1)
    even = sorted([axis] * len(along.even) + [j + (j >= axis) for j in across.even])
    return gathered(modes, np.c_[u * v, u * v.conj()] / 2, tuple(even))
