"""The polynomial whose values are nearest to given ones: the linear half of the splitting.

It minimises sum_b penalty_b ||A_b u - wanted_b||^2. The blocks on full grids make that diagonal in
u. The blocks at scattered points add a system of their own size, or are left to conjugate
gradients when they have too many rows for that.
"""

from __future__ import annotations

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from mintorus.linalg.dual import Dual, definite
from mintorus.runtime.arrays import Floats
from mintorus.solvers.bands import Band, Bands
from mintorus.solvers.blocks import stacked, unstack

Vectors = dict[Band, Floats]

MOST_KERNEL_ROWS = 5000
MOST_SIDE_ROWS = 300  # outside the largest block; each costs a pair of transforms
CG_REDUCTION = 0.03  # of the residual left by the last solution; the next solve goes on from there
CG_STEPS = 30


class Nearest:
    def __init__(self, bands: Bands, penalties: dict[Band, float]) -> None:
        self.bands = bands
        self.grids = [block for block in bands.blocks if block.gram_diagonal is not None]
        self.points = sorted(scattered(bands), key=lambda block: -block.size)
        self._rough = {block: block.roughly() for block in self.points}
        self._u = np.zeros(bands.program.coefficients.stop)
        self._first = dict(penalties)
        self._shape = shape = np.sum(
            [penalties[b] * np.array(b.gram_diagonal) for b in self.grids], 0
        )
        self._variances = np.divide(1, shape, out=np.zeros(len(shape)), where=shape > 0)
        self._prior = np.where(shape > 0, self._variances, np.inf)  # slopes leave the constant free
        self._kernel = self._kernel_matrix() if self.points and by_kernel(bands) else None
        self._projection: Dual | None = None
        self.reweigh(penalties)

    def _kernel_matrix(self) -> Floats:
        variances, operator = definite(self._prior), stacked(self.points)
        largest, *others = self.points
        kernel = np.zeros((sum(block.size for block in self.points),) * 2)
        size = largest.size
        kernel[:size, :size] = largest.factor**2 * largest.operator.kernel(variances)
        rows = (block.adjoint(unit) for block in others for unit in np.eye(block.size))
        for i, row in enumerate(rows, size):
            kernel[i] = kernel[:, i] = operator.forward(variances * row)
        return kernel

    def reweigh(self, penalties: dict[Band, float]) -> None:
        """Take new penalties. Those of the grids must all have changed by one factor."""
        self.penalties = dict(penalties)
        self._gain = penalties[self.grids[0]] / self._first[self.grids[0]]
        if self._kernel is not None:
            softness = [np.full(block.size, self._gain / penalties[block]) for block in self.points]
            rough, noise = stacked(list(self._rough.values())), np.concatenate(softness)
            self._dual = Dual(rough, self._prior, noise, steps=1, kernel=self._kernel)

    def solve(self, wanted: Vectors) -> tuple[Floats, Vectors]:
        """The minimiser u, and each block's values there."""
        on_grids = np.sum([self._first[b] * b.adjoint(wanted[b]) for b in self.grids], axis=0)
        u, values = self._variances * on_grids, {}
        if self._kernel is not None:
            target = np.concatenate([wanted[block] for block in self.points])
            found = self._dual.solve(target - self._dual.operator.forward(u))
            u += found.coefficients
            values = unstack(target - found.residuals, self.points)
        elif self.points:
            u = self._by_iteration(self._gain * on_grids, wanted)
            values = {block: self._rough[block].forward(u) for block in self.points}
        return u, values | {block: block.forward(u) for block in self.grids}

    def _by_iteration(self, on_grids: Floats, wanted: Vectors) -> Floats:
        terms = [(self.penalties[block], self._rough[block], block) for block in self.points]
        shape = self._gain * self._shape  # a wave's mean square is a half
        diagonal = shape + sum(
            p * b.size * (b.factor * b.operator.sizes) ** 2 / 2 for p, b, _ in terms
        )

        def normal(u: Floats) -> Floats:
            return shape * u + sum(p * rough.adjoint(rough.forward(u)) for p, rough, _ in terms)

        residual = on_grids - shape * self._u
        for penalty, rough, block in terms:
            residual += penalty * rough.adjoint(wanted[block] - rough.forward(self._u))
        matrix, scaling = (
            LinearOperator((len(diagonal),) * 2, product, dtype=float)
            for product in (normal, lambda r: r / diagonal)
        )
        self._u = self._u + cg(matrix, residual, rtol=CG_REDUCTION, maxiter=CG_STEPS, M=scaling)[0]
        return self._u

    def restore(self, u: Floats) -> Floats:
        """The nearest polynomial to `u` that meets the constraints at scattered points."""
        held = [b for b in self.points if b in self.bands.bounds + self.bands.equalities]
        if not held or self._kernel is None:
            return u
        if self._projection is None:
            rows = np.concatenate([np.full(b.size, b in held) for b in self.points])
            kernel = self._kernel[np.ix_(rows, rows)]
            self._projection = Dual(
                stacked(held), self._prior, np.zeros(len(kernel)), kernel=kernel
            )
        moves = [np.clip(now := b.forward(u), b.lower, b.upper) - now for b in held]
        return u + self._projection.solve(np.concatenate(moves)).coefficients


def scattered(bands: Bands) -> list[Band]:
    return [block for block in bands.blocks if block.gram_diagonal is None]


def by_kernel(bands: Bands) -> bool:
    sizes = sorted(block.size for block in scattered(bands))
    return sum(sizes) <= MOST_KERNEL_ROWS and sum(sizes[:-1]) <= MOST_SIDE_ROWS
