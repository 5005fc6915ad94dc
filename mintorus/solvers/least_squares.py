"""Squared norms under equalities, by direct linear algebra.

The diagonal squares are a prior: u_k = centre_k + sqrt(variance_k) * a number to keep small. Every
other square asks for A u = target up to a variance 1 / weight, and an equality for no variance.
With few such rows the work is done on their kernel matrix, and with many on the normal matrix.
Both square the condition number, so each is refined against the transforms themselves, and gives
way to an orthogonal factorisation when that fails.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.linalg import cho_solve, lstsq, null_space, qr, solve_triangular
from scipy.sparse.linalg import LinearOperator, cg

from mintorus.linalg.cholesky import Cholesky
from mintorus.linalg.operators import Dense, Diagonal
from mintorus.modelling.program import Block, Program, Solution
from mintorus.runtime.arrays import Floats
from mintorus.runtime.limits import require_memory
from mintorus.runtime.reuse import reuse
from mintorus.solvers.equalities import Equalities, unstack
from mintorus.solvers.proof import lower_bound
from mintorus.solvers.stopping import EQUALITY_TOL, Stopping
from mintorus.torus.normal import NormalMatrix

REFINEMENTS = 3
SETTLED = 1e-2  # of the gap allowed: what refinement may still have left to gain
ENTRY_ERROR = 1e-13  # relative, of a basis function's value and of a normal matrix by transforms
ITERATE_FROM_ROWS = 500
# Sixty steps serve a condition number of about 40. With more rows, a dense matrix is worth more.
CG_STEPS, ROWS_PER_STEP, MOST_CG_STEPS = 60, 10, 150
RESOLVED = 1e-11  # a smaller pivot, relative to the first, leaves too few digits to refine
CHUNK_ENTRIES = 2**24


def least_squares(program: Program, stopping: Stopping) -> Solution:
    """The first method's answer that proves itself or has converged; else the most careful one's.

    With a tiny noise, rounding can hide the proof of an answer that no other method would improve.
    """
    system = LeastSquares(program)
    margin = 100 if system.count < ITERATE_FROM_ROWS else 2  # spare digits, while they are cheap
    for solution in system.attempts():
        objective = program.objective.value(solution.u)
        gap = objective - lower_bound(program, solution, objective)
        exact = program.equality_error(solution.u) <= EQUALITY_TOL / margin
        if exact and min(gap, system.unsettled / SETTLED) <= stopping.allowed_gap(
            program, objective
        ):
            break
    return solution


def _require_entries(count: int) -> None:
    require_memory(8 * count, "torus", "Choose a lower `degree`, or use fewer samples.")


def _raised(matrix: Floats, diagonal: Floats) -> Floats:
    raised = matrix.copy()
    raised[np.diag_indices(len(matrix))] += diagonal
    return raised


class LeastSquares:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.precision, pull = np.zeros((2, program.space.size))
        self.misfits = [b for b in program.squares if not isinstance(b.operator, Diagonal)]
        for block in program.squares:
            if block not in self.misfits:
                self.precision += block.weight * block.sizes**2
                pull += block.weight * block.adjoint(block.target)
        self.free = self.precision == 0
        self.variances = np.divide(1, self.precision, out=np.zeros_like(pull), where=~self.free)
        self.centre = self.variances * pull
        self.blocks = self.misfits + program.equalities
        self.count = sum(block.size for block in self.blocks)
        noises = [np.full(b.size, 1 / b.weight if b in self.misfits else 0.0) for b in self.blocks]
        self.noise = np.concatenate([np.zeros(0), *noises])
        self.unsettled = math.inf  # an estimate of how far the last attempt was from the optimum

    @property
    def by_rows(self) -> bool:
        """Whether the rows are the smaller side to work on."""
        few = self.count + self.free.sum() ** 2 <= self.program.space.size + 1
        return bool(few or self.program.equalities)

    def attempts(self) -> Iterator[Solution]:
        """Answers from the quickest method to the most careful."""
        if not self.blocks:
            yield Solution(self.centre)
        elif not self.by_rows:
            if found := self._by_normal_matrix():
                yield found
            yield self._by_tall_qr()
        else:
            if self.count <= self.program.space.size and not self.free.all():
                if self.count >= ITERATE_FROM_ROWS and (found := self._by_iteration()):
                    yield found
                yield self._by_kernel_matrix()
                large = self.count >= ITERATE_FROM_ROWS
                if large and not self.misfits and (found := self._by_kernel_root()):
                    yield found
                    self.unsettled = math.inf
            least_norm = LeastNorm(self)
            yield least_norm.solution(least_norm.target @ least_norm.rows)

    def forward(self, u: Floats) -> Floats:
        return np.concatenate([block.forward(u) for block in self.blocks])

    def adjoint(self, z: Floats) -> Floats:
        return np.sum([b.adjoint(part) for b, part in unstack(z, self.blocks).items()], axis=0)

    def residual(self, u: Floats) -> Floats:
        return np.concatenate([block.residual(u) for block in self.blocks])

    @property
    def _filled_variances(self) -> Floats:
        """Any variance for the free coefficients gives the same answer, and a definite kernel."""
        return np.where(self.free, self.variances.max(), self.variances)

    def _by_iteration(self) -> Solution | None:
        """Conjugate gradients, in O(rows) memory: for well-separated points or strong smoothing."""
        variances = self._filled_variances
        rough = [block.roughly() for block in self.blocks]  # refinement restores the digits

        def product(z: Floats) -> Floats:
            u = variances * sum(block.adjoint(part) for block, part in unstack(z, rough).items())
            return np.concatenate([block.forward(u) for block in rough]) + self.noise * z

        kernel = LinearOperator((self.count, self.count), product, dtype=float)
        most = min(max(CG_STEPS, self.count // ROWS_PER_STEP), MOST_CG_STEPS)
        enough = 0 if self.misfits else EQUALITY_TOL / 20  # a 2-norm, over hundreds of rows

        def solve(rhs: Floats, rtol: float = 1e-7, steps: int = most) -> Floats:
            z, failed = cg(kernel, rhs, rtol=rtol, atol=enough, maxiter=steps)
            if failed:
                raise StopIteration
            return z

        try:
            solve(np.random.default_rng(0).normal(size=self.count), 0.1, most // 6)
            return self._by_kernel(solve)
        except StopIteration:
            return None

    def _by_kernel_matrix(self) -> Solution:
        _require_entries(3 * self.count**2)
        if len(self.blocks) == 1:
            kernel = self.blocks[0].operator.kernel(
                self.blocks[0].factor ** 2 * self._filled_variances
            )
        else:
            _require_entries(3 * self.count * len(self.free))
            rows = np.vstack([block.rows() for block in self.blocks])
            kernel = Dense(rows).kernel(self._filled_variances)
        factor = reuse(
            lambda: Cholesky(lambda: _raised(kernel, self.noise)), "factor", kernel, self.noise
        )
        return self._by_kernel(factor.solve)

    def _by_kernel_root(self) -> Solution | None:
        """The kernel's factor from a QR of its root, in which close points keep their digits."""
        _require_entries(2 * self.count * len(self.free))
        root = np.vstack([block.rows() for block in self.blocks])
        root *= np.sqrt(self._filled_variances)
        upper = qr(root.T, mode="raw", overwrite_a=True)[1]
        if np.abs(upper.diagonal()).min() < RESOLVED * abs(upper[0, 0]):
            return None
        self.unsettled = 0.0  # if it meets the equalities, only rounding is left
        return self._by_kernel(partial(cho_solve, (upper.T, True), check_finite=False))

    def _by_kernel(self, solve: Callable[[Floats], Floats]) -> Solution:
        """u = centre + V A' z + free part, where (A V A' + noise) z takes up the residual."""
        units = (np.flatnonzero(self.free)[:, None] == np.arange(len(self.free))).astype(float)
        columns = np.array([self.forward(unit) for unit in units]).reshape(-1, self.count)
        solved = np.array([solve(column) for column in columns]).reshape(columns.shape)
        u, z = self.centre.copy(), np.zeros(self.count)
        for _ in range(REFINEMENTS):
            rest = -self.residual(u) - self.noise * z
            if np.abs(rest).max() < EQUALITY_TOL / (1000 if self.misfits else 100) and z.any():
                break
            dz = solve(rest)
            shift = np.linalg.lstsq(solved @ columns.T, columns @ dz)[0]
            dz -= shift @ solved
            u += self.variances * self.adjoint(dz) + shift @ units
            z += dz
        if not self.program.equalities:
            self.unsettled = float(np.sum((self.residual(u) + self.noise * z) ** 2 / self.noise))
        return Solution(u, unstack(-2 * z, self.blocks))

    def _by_normal_matrix(self) -> Solution | None:
        _require_entries(2 * len(self.free) ** 2)
        normal = NormalMatrix(self.program.space)
        for block in self.program.squares:
            block.add_gram(block.weight, normal)
        matrix = normal.fill(np.zeros((len(self.free),) * 2))
        if self._faint(matrix.diagonal(), ENTRY_ERROR).any():
            return None  # such a column is lost in this matrix's rounding
        return self._refined(Cholesky(matrix.copy).solve)

    def _faint(self, squares: Floats, share: float) -> np.ndarray:
        """Which free columns have squared lengths below this share of the most they could be."""
        full = sum(block.weight * block.size * block.sizes**2 for block in self.misfits)
        return self.free & (squares <= share * full)

    def _by_tall_qr(self) -> Solution:
        triangle, target, lengths = self.compressed()
        return self._with_multipliers(lstsq(triangle, target)[0] / lengths)

    def compressed(self) -> tuple[Floats, Floats, Floats]:
        """R with unit columns, b and d: the objective is ||R (d u) - b||^2 plus a constant."""
        _require_entries(6 * len(self.free) ** 2)
        roots = np.sqrt(self.precision)
        stack = np.column_stack([np.diag(roots), roots * self.centre])
        step = max(len(roots), CHUNK_ENTRIES // len(roots))
        for block in self.misfits:
            for start in range(0, block.size, step):
                part = slice(start, start + step)
                rows = math.sqrt(block.weight) * np.column_stack(
                    [block.rows(part), block.target[part]]
                )
                stack = qr(np.vstack([rows, stack]), mode="r")[0][: len(roots)]
        lengths = np.linalg.norm(stack[:, :-1], axis=0)
        unseen = self._faint(lengths**2, ENTRY_ERROR**2)  # waves that vanish at every sample
        stack[:, :-1][:, unseen], lengths[unseen] = 0, 1
        return stack[:, :-1] / lengths, stack[:, -1], lengths

    def _refined(self, solve: Callable[[Floats], Floats]) -> Solution:
        u = self.centre.copy()
        for _ in range(REFINEMENTS):
            slope = self.adjoint(self.residual(u) / self.noise) + self.precision * (u - self.centre)
            step = solve(slope)
            u -= step
            self.unsettled = float(slope @ step)
        return self._with_multipliers(u)

    def _with_multipliers(self, u: Floats) -> Solution:
        return Solution(u, unstack(2 * self.residual(u) / self.noise, self.blocks))


class LeastNorm:
    """The same problem as: least ||w|| with `rows @ w = target`, for orthonormal rows.

    w holds the prior's numbers and each misfit over its standard deviation. Householder QR with
    sorted rows and pivoting is accurate row by row, however widely the variances range.
    """

    def __init__(self, system: LeastSquares) -> None:
        _require_entries(5 * system.count * (system.count + len(system.free)))
        self.system = system
        self.equalities = Equalities(system.program)
        matrix = np.vstack([*(block.rows() for block in system.misfits), self.equalities.rows])
        wanted = np.concatenate([*(b.target for b in system.misfits), self.equalities.target])
        self._noisy = len(wanted) - len(self.equalities)
        deviations = np.sqrt(system.noise[: self._noisy])
        self._scales = np.concatenate([np.sqrt(system.variances), deviations])
        self._free_columns = matrix[:, system.free]
        self._matrix = np.hstack([matrix, np.eye(len(wanted), self._noisy)]) * self._scales
        self._wanted = wanted - matrix @ system.centre
        # The free coefficients take up whatever lies in the span of their columns.
        self._rest = null_space(self._free_columns.T) if system.free.any() else np.eye(len(wanted))
        order = np.argsort(-self._scales, kind="stable")
        q, self._triangle, self._pivots = qr(
            self._matrix.T[order] @ self._rest, mode="economic", pivoting=True
        )
        self.rows = q[np.argsort(order)].T
        self.target = self._whiten(self._wanted)

    def _whiten(self, values: Floats) -> Floats:
        return solve_triangular(self._triangle, (values @ self._rest)[self._pivots], trans="T")

    def solution(self, w: Floats) -> Solution:
        """The program's solution for a `w`, which is first moved onto the equalities."""
        system = self.system
        for _ in range(REFINEMENTS):
            w = w + self._whiten(self._wanted - self._matrix @ w) @ self.rows
        u = system.centre + (self._scales * w)[: len(system.free)]
        u[system.free] = np.linalg.lstsq(self._free_columns, self._wanted - self._matrix @ w)[0]
        z = -2 * self._rest[:, self._pivots] @ solve_triangular(self._triangle, self.target)
        multipliers: dict[Block, Floats] = unstack(z[: self._noisy], system.misfits)
        return Solution(u, multipliers | self.equalities.multipliers(z[self._noisy :]))
