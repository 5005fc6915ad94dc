"""A cone program handed to a general solver, through CVXPY."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.linalg import qr, solve_triangular

from mintorus.errors import SolverError
from mintorus.modelling.entries import totals
from mintorus.modelling.program import Kind, Program, Solution
from mintorus.runtime.arrays import Floats, Ints
from mintorus.solvers.direct.least_squares import LeastNorm, Squares, is_least_squares
from mintorus.solvers.general.separable import factors
from mintorus.solvers.general.table import GeneralSolver
from mintorus.solvers.kkt.equalities import Equalities
from mintorus.solvers.stopping import Stopping, negligible

# A solver's answer is moved onto the equalities only if it is this near them, in its own units.
POLISHED = 1e-5


def solve_generally(
    program: Program, solver: GeneralSolver, stopping: Stopping, earlier: Solution | None = None
) -> Solution:
    """With the solver's `earlier` answer, the program is centred on that and scaled to it."""
    if is_least_squares(program) and not len(program.integers) and Squares(program).count:
        return _least_squares(Squares(program), solver, stopping)
    return _Statement(program, earlier).solve(solver, stopping)


class _Statement:
    """The program over x = `origin` + `stretch` * the solver's variable."""

    def __init__(self, program: Program, earlier: Solution | None) -> None:
        self.program, self.size = program, 1.0
        self.origin = np.zeros(program.columns) if earlier is None else earlier.x.copy()
        self.origin[program.integers] = 0
        self.offset = program.values(self.origin)
        if earlier is not None:
            objective = program.objective(earlier.x, program.values(earlier.x))
            self.size = max(abs(objective - program.constant), negligible(program))
        self.stretch, scales = self._stretch(), np.ones(program.columns)
        scales[program.variables] = self.stretch[program.coefficients.stop :]
        self._matrix, self._cost = sparse.csr_array(program.matrix * scales), program.cost * scales
        places = np.searchsorted(program.unknowns, program.integers)
        self.unknown = cp.Variable(len(self.stretch), integer=(places,) if len(places) else False)
        self.constraints: list[cp.Constraint] = []
        self._images = [self._image(operator, source) for operator, source, _ in program.transforms]

    def _stretch(self) -> Floats:
        """Each unknown is measured by how much the squares let it move."""
        program, (row, column, value) = self.program, self.program.entries
        weights = np.where(program.kinds == Kind.SQUARE, program.weights / self.size, 0)
        curvature = totals(column, weights[row] * value**2, program.columns)
        for transform in program.transforms:
            curvature[transform.source] += transform.adjoint_bound(curvature, power=2)
        curvature[program.integers] = 1
        return 1 / np.sqrt(np.maximum(curvature[program.unknowns], 1))

    def _image(self, operator: Any, source: slice) -> tuple[Any, cp.Expression]:
        """The operator's last stage and its argument, with a variable between the other stages.

        The last has none: ECOS and Clarabel break down on dense rows of free variables.
        """
        chain, values = factors(operator), self.unknown[source]
        chain[0] = chain[0] @ sparse.diags_array(self.stretch[source])
        for matrix in chain[:-1]:
            product, values = matrix @ values, cp.Variable(matrix.shape[0])
            self.constraints.append(values == product)
        return chain[-1], values

    def _linear(self, matrix: sparse.csr_array) -> cp.Expression:
        program, total = self.program, cp.Constant(np.zeros(matrix.shape[0]))
        for (_, _, image), (stage, values) in zip(program.transforms, self._images, strict=True):
            if (part := matrix[:, image]).nnz:
                used = np.flatnonzero(np.diff(part.indptr))
                spread = sparse.eye_array(matrix.shape[0], format="csc")[:, used]
                total += (spread @ sparse.csr_array(part[used] @ stage)) @ values
        if (part := matrix[:, program.variables]).nnz:
            total += part @ self.unknown[program.coefficients.stop :]
        return total

    def _rows(self, rows: Ints, factors: Floats | float = 1.0) -> cp.Expression:
        scaled = sparse.csr_array(self._matrix[rows] * np.reshape(factors, (-1, 1)))
        return self._linear(scaled) + factors * self.offset[rows]

    def _objective(self) -> cp.Expression:
        program, squares = self.program, np.r_[self.program.span(Kind.SQUARE)]
        cost = self._cost / self.size
        # The solver's relative gap is then that of the whole objective.
        constant = (program.constant + program.cost @ self.origin) / self.size
        total = self._linear(sparse.csr_array(cost[None]))[0] + constant + 0 * self.unknown[0]
        if len(squares):
            roots = np.sqrt(program.weights[squares] / self.size)
            total += cp.sum_squares(self._rows(squares, roots))
        return total

    def _cones(self) -> list[tuple[cp.Constraint, list[Ints]]]:
        """The constraints, each with the rows of its dual variables."""
        program, found = self.program, []
        if len(rows := np.r_[program.span(Kind.NONNEG)]):
            found.append((self._rows(rows) >= 0, [rows]))
        sizes = np.bincount(program.heads, minlength=program.rows)
        for size in np.unique(sizes[program.span(Kind.SOC)]):
            if size:
                heads = np.flatnonzero((sizes == size) & (program.kinds == Kind.SOC))
                tails = heads[:, None] + np.arange(1, size)
                inside = cp.reshape(self._rows(tails.ravel()), tails.shape, order="C")
                found.append((cp.SOC(self._rows(heads), inside, axis=1), [heads, tails]))
        for kind in (Kind.EXP, Kind.POWER):
            if len(heads := np.r_[program.span(kind)][::3]):
                parts = [self._rows(heads + k) for k in range(3)]
                powers = [program.weights[heads]] * (kind == Kind.POWER)
                cone = (cp.ExpCone if kind == Kind.EXP else cp.PowCone3D)(*parts, *powers)
                found.append((cone, [heads + k for k in range(3)]))
        for head in np.flatnonzero((program.kinds == Kind.PSD) & (sizes > 0)):
            square = (head + np.arange(sizes[head])).reshape((round(sizes[head] ** 0.5),) * 2)
            found.append((cp.reshape(self._rows(square.ravel()), square.shape, "C") >> 0, [square]))
        return found

    def solve(self, solver: GeneralSolver, stopping: Stopping) -> Solution:
        program, cones, equalities = self.program, self._cones(), Equalities(self.program)
        constraints = [*self.constraints, *(cone for cone, _ in cones)]
        if len(equalities):
            q, r = qr((equalities.rows * self.stretch).T, mode="economic")
            target = solve_triangular(r, equalities.error(self.origin), trans="T")
            constraints.append(pinned := q.T @ self.unknown == target)
        problem = cp.Problem(cp.Minimize(self._objective()), constraints)
        stopped = solver.run(problem, stopping)

        x, y = self.origin.copy(), np.zeros(program.rows)
        x[program.unknowns] += self.stretch * self.unknown.value
        if np.abs(equalities.error(x)).max(initial=0) <= POLISHED and not len(program.integers):
            x = equalities.project(x)
        x[program.integers] = np.round(x[program.integers])
        x = program.tighten(program.complete(x))
        for cone, parts in cones:
            for dual, rows in zip(cone.dual_variables, parts, strict=True):
                y[rows] = 0 if dual.value is None else self.size * dual.value.reshape(rows.shape)
        if len(equalities) and pinned.dual_value is not None:
            equalities.assign(y, -self.size * solve_triangular(r, pinned.dual_value))
        squares = program.span(Kind.SQUARE)
        y[squares] = -2 * (program.weights * program.values(x))[squares]
        return Solution(x, y, iterations=problem.solver_stats.num_iters, stopped=stopped)


def _least_squares(squares: Squares, solver: GeneralSolver, stopping: Stopping) -> Solution:
    """Weights may span thirty orders of magnitude, so the solver gets well-scaled rows."""
    if squares.by_rows:
        form = LeastNorm(squares)
        basis, target = form.route.basis, form.route.target(form.values)
        size = float(np.linalg.norm(target)) or 1.0
        w = cp.Variable(basis.shape[1])
        rows = [basis @ w == target / size] if len(target) else []
        stopped = solver.run(cp.Problem(cp.Minimize(cp.sum_squares(w)), rows), stopping)
        if (miss := np.abs(basis @ w.value - target / size).max(initial=0)) > max(
            POLISHED, stopping.tol
        ):
            why = "stopped at a limit of time or iterations with" if stopped else "gave"
            raise SolverError(
                f"{solver.name} {why} an answer that misses the data by {miss:.2g} of their size."
            )
        solution = form.solution(size * w.value)
    else:
        route = squares.by_columns()
        triangle, target, scales = route.compressed(squares.values)
        size = float(np.linalg.norm(target)) or 1.0
        w = cp.Variable(len(target))
        problem = cp.Problem(cp.Minimize(cp.sum_squares(triangle @ w - target / size)))
        stopped = solver.run(problem, stopping)
        solution = squares.at(size * scales * w.value)
    return replace(solution, stopped=stopped, direct=False)
