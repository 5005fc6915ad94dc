"""The polynomial whose values are nearest to given ones: the linear half of the splitting.

It minimises sum_b penalty_b ||A_b u - wanted_b||^2. The blocks on full grids make that diagonal in
u. The blocks at scattered points add a system of their own size, or are left to conjugate
gradients when they have too many rows for that.
"""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import reduce
from typing import TypeVar

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from mintorus.linalg.dual import Dual, definite
from mintorus.runtime.arrays import Floats
from mintorus.solvers.blocks import stacked, unstack
from mintorus.solvers.matrix_free.bands import Band, Bands
from mintorus.torus.tensor import in_single_precision

Vectors = dict[Band, Floats]
Result = TypeVar("Result")

MOST_KERNEL_ROWS = 5000
MOST_SIDE_ROWS = 300  # outside the largest block; each costs a pair of transforms
CG_REDUCTION = 0.03  # of the residual left by the last solution; the next solve goes on from there
CG_STEPS = 30
SMALLEST_THREADED = 200_000  # rows, below which handing a block to a thread gains nothing


class Threads(ThreadPoolExecutor):
    def each(self, work: Callable[[Band], Result], blocks: list[Band]) -> dict[Band, Result]:
        """Large blocks run side by side, since NumPy and the transforms release the lock."""
        worthwhile = sum(block.size >= SMALLEST_THREADED for block in blocks) > 1
        return dict(zip(blocks, (self.map if worthwhile else map)(work, blocks), strict=True))


class Nearest:
    """It works to five digits if `single`, and else to eight."""

    def __init__(
        self, bands: Bands, penalties: dict[Band, float], threads: Threads, single: bool
    ) -> None:
        self.bands, self.threads, self.single = bands, threads, single
        self.grids = [block for block in bands.blocks if block.gram_diagonal is not None]
        self.points = sorted(scattered(bands), key=lambda block: -block.size)
        self._held = [block for block in self.points if block not in bands.sups]
        quick = in_single_precision if single else lambda operator: operator.roughly()
        self._rough = {b: replace(b, operator=quick(b.operator)) for b in bands.blocks}
        self._u = np.zeros(bands.program.coefficients.stop)
        self._first = dict(penalties)
        self._shape = shape = self._shape_of(self.grids)
        self._variances = np.divide(1, shape, out=np.zeros(len(shape)), where=shape > 0)
        self._prior = np.where(shape > 0, self._variances, np.inf)  # slopes leave the constant free
        self._kernel = self._kernel_matrix() if self.points and by_kernel(bands) else None
        self._projection: Dual | None = None
        self._softness: list[float] = []
        self.reweigh(penalties)

    def _shape_of(self, grids: list[Band]) -> Floats:
        """The diagonal of their part of the normal matrix, at the first penalties."""
        terms = (self._first[block] * np.asarray(block.gram_diagonal) for block in grids)
        return sum(terms, np.zeros(len(self._u)))

    def _kernel_matrix(self) -> Floats:
        variances, operator = definite(self._prior), stacked(self.points)
        largest, *others = self.points
        kernel = np.zeros((sum(block.size for block in self.points),) * 2)
        size = largest.size
        own = largest.operator if self._held else largest.operator.roughly()  # see `restore`
        kernel[:size, :size] = own.kernel(largest.factor**2 * variances)
        rows = (block.adjoint(unit) for block in others for unit in np.eye(block.size))
        for i, row in enumerate(rows, size):
            kernel[i] = kernel[:, i] = operator.forward(variances * row)
        return kernel

    def reweigh(self, penalties: dict[Band, float]) -> None:
        """Take new penalties. Those of the grids must all have changed by one factor."""
        self.penalties = dict(penalties)
        self._gain = penalties[self.grids[0]] / self._first[self.grids[0]]
        softness = [self._gain / penalties[block] for block in self.points]
        if self._kernel is not None and softness != self._softness:
            rough = stacked([self._rough[block] for block in self.points])
            noise = np.repeat(softness, [block.size for block in self.points])
            self._softness = softness
            self._dual = Dual(rough, self._prior, noise, steps=1, kernel=self._kernel)

    def solve(self, wanted: Vectors) -> tuple[Floats, Vectors]:
        """The minimiser u, and each block's values there."""
        sums = self.threads.each(lambda b: self._rough[b].adjoint(wanted[b]), self.grids)
        on_grids = reduce(np.add, (self._first[block] * own for block, own in sums.items()))
        u, values = self._variances * on_grids, {}
        if self._kernel is not None:
            target = np.concatenate([wanted[block] for block in self.points])
            found = self._dual.solve(target - self._dual.operator.forward(u))
            u += found.coefficients
            values = unstack(target - found.residuals, self.points)
        elif self.points:
            u = self._by_iteration(self._gain * on_grids, wanted)
        return u, values | self.values(u, [b for b in self.bands.blocks if b not in values])

    def values(self, u: Floats, blocks: list[Band]) -> Vectors:
        return self.threads.each(lambda block: self._rough[block].forward(u), blocks)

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

    def balanced(self, multipliers: Vectors) -> Vectors:
        """Nearby multipliers, with none on a missing side, that cancel under the exact transforms.

        Blocks with both sides make up the difference: the grids, and the points for the constant.
        """
        moved = {block: block.on_its_sides(z.astype(float)) for block, z in multipliers.items()}
        grids, points = ([b for b in own if b.two_sided] for own in (self.grids, self.points))
        residual = reduce(np.add, (block.adjoint(z) for block, z in moved.items()))
        shape = self._shape_of(grids)
        if points and shape[-1] == 0:
            column = stacked(points).forward(np.eye(1, len(shape), len(shape) - 1)[0])
            change = column * (residual[-1] / (column @ column or 1))
            residual -= stacked(points).adjoint(change)
            moved |= {block: moved[block] - own for block, own in unstack(change, points).items()}
        u = np.divide(residual, shape, out=np.zeros(len(shape)), where=shape > 0)
        return moved | {b: moved[b] - b.forward(self._first[b] * u) for b in grids}

    def restore(self, u: Floats) -> Floats:
        """The nearest polynomial to `u` that meets the constraints at scattered points."""
        if not (held := self._held) or self._kernel is None:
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
