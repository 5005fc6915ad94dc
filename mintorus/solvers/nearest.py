"""The polynomial whose values are nearest to given ones: the linear half of the splitting.

It minimises sum_b penalty_b ||A_b u - wanted_b||^2. The blocks on full grids make that diagonal in
u. The blocks at scattered points add a system of their own size, or are left to conjugate
gradients when they have too many rows for that.
"""

from __future__ import annotations

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from mintorus.linalg.cholesky import Cholesky
from mintorus.modelling.program import Block, Program
from mintorus.runtime.arrays import Floats
from mintorus.solvers.equalities import unstack

Vectors = dict[Block, Floats]

MOST_KERNEL_ROWS = 5000
MOST_SIDE_ROWS = 300  # outside the largest block; each costs a pair of transforms
CG_REDUCTION = 0.03  # of the residual left by the last solution; the next solve goes on from there
CG_STEPS = 30


class Nearest:
    def __init__(self, program: Program, penalties: dict[Block, float]) -> None:
        self.program = program
        self.grids = [block for block in program.blocks if block.gram_diagonal is not None]
        self.points = sorted(scattered(program), key=lambda block: -block.size)
        self._rough = {block: block.roughly() for block in self.points}
        self._u = np.zeros(program.space.size)
        self._first = dict(penalties)
        self._shape = shape = np.sum(
            [penalties[b] * np.array(b.gram_diagonal) for b in self.grids], 0
        )
        self._free = (shape == 0).astype(float)  # the constant, if only slopes are on the grid
        self._variances = np.divide(1, shape, out=np.zeros(len(shape)), where=shape > 0)
        self._kernel = self._kernel_matrix() if self.points and by_kernel(program) else None
        self._pull_exactly: _Puller | None = None
        self.reweigh(penalties)

    def _kernel_matrix(self) -> Floats:
        # Any variance for the constant gives the same answer, and a definite matrix.
        variances = self._variances + self._free * self._variances.max()
        largest, *others = self.points
        kernel = np.zeros((sum(block.size for block in self.points),) * 2)
        size = largest.size
        kernel[:size, :size] = largest.factor**2 * largest.operator.kernel(variances)
        rows = (block.adjoint(unit) for block in others for unit in np.eye(block.size))
        for i, row in enumerate(rows, size):
            kernel[i] = kernel[:, i] = _forward(self.points, variances * row)
        return kernel

    def reweigh(self, penalties: dict[Block, float]) -> None:
        """Take new penalties. Those of the grids must all have changed by one factor."""
        self.penalties = dict(penalties)
        self._gain = penalties[self.grids[0]] / self._first[self.grids[0]]
        if self._kernel is not None:
            softness = [np.full(block.size, self._gain / penalties[block]) for block in self.points]
            self._softness = np.concatenate(softness)
            self._pull = _Puller(
                self._kernel + np.diag(self._softness), _forward(self.points, self._free)
            )

    def solve(self, wanted: Vectors) -> tuple[Floats, Vectors]:
        """The minimiser u, and each block's values there."""
        on_grids = np.sum([self._first[b] * b.adjoint(wanted[b]) for b in self.grids], axis=0)
        u, values = self._variances * on_grids, {}
        if self._kernel is not None:
            rough = [self._rough[block] for block in self.points]
            target = np.concatenate([wanted[block] for block in self.points])
            z, constant = self._pull(target - _forward(rough, u))
            u += self._variances * _adjoint(rough, z) + constant * self._free
            values = unstack(target - self._softness * z, self.points)
        elif self.points:
            u = self._by_iteration(self._gain * on_grids, wanted)
            values = {block: self._rough[block].forward(u) for block in self.points}
        return u, values | {block: block.forward(u) for block in self.grids}

    def _by_iteration(self, on_grids: Floats, wanted: Vectors) -> Floats:
        terms = [(self.penalties[block], self._rough[block], block) for block in self.points]
        shape, squares = self._gain * self._shape, self.program.space.mean_squares
        diagonal = shape + sum(p * b.size * squares * b.sizes**2 for p, b, _ in terms)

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
        held = [b for b in self.points if b in self.program.bounds + self.program.equalities]
        if not held or self._kernel is None:
            return u
        if self._pull_exactly is None:
            rows = np.concatenate([np.full(b.size, b in held) for b in self.points])
            self._pull_exactly = _Puller(
                self._kernel[np.ix_(rows, rows)], _forward(held, self._free)
            )
        target = np.concatenate([np.clip(b.forward(u), b.lower, b.upper) for b in held])
        for _ in range(3):  # the later rounds remove the rounding of the first
            z, constant = self._pull_exactly(target - _forward(held, u))
            u = u + self._variances * _adjoint(held, z) + constant * self._free
        return u


class _Puller:
    """Solves kernel z + constant * column = misfit, with column . z = 0."""

    def __init__(self, kernel: Floats, column: Floats) -> None:
        self._factor, self._column = Cholesky(kernel.copy), column
        self._solved = self._factor.solve(column)

    def __call__(self, misfit: Floats) -> tuple[Floats, float]:
        z = self._factor.solve(misfit)
        constant = float(self._column @ z / (self._column @ self._solved or 1))
        return z - constant * self._solved, constant


def scattered(program: Program) -> list[Block]:
    return [block for block in program.blocks if block.gram_diagonal is None]


def by_kernel(program: Program) -> bool:
    sizes = sorted(block.size for block in scattered(program))
    return sum(sizes) <= MOST_KERNEL_ROWS and sum(sizes[:-1]) <= MOST_SIDE_ROWS


def _forward(blocks: list[Block], u: Floats) -> Floats:
    return np.concatenate([block.forward(u) for block in blocks])


def _adjoint(blocks: list[Block], z: Floats) -> Floats:
    first, *rest = (block.adjoint(part) for block, part in unstack(z, blocks).items())
    return sum(rest, first)
