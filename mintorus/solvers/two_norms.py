"""A misfit's 2-norm, or its square, plus a weighted 2-norm of the coefficients.

In the variable u of the second norm the objective is ||B u - b||^p + weight ||u||, for p = 1 or 2.
Its minimiser solves a ridge problem, whose alpha is the root of one increasing function. Any z with
||B' z|| <= weight proves a lower bound: z . b if p = 1 and ||z|| <= 1, and z . b - ||z||^2 / 4 if
p = 2.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import cvxpy as cp
import numpy as np
from scipy.linalg import norm
from scipy.optimize import brentq

from mintorus.linalg.operators import Diagonal, Operator
from mintorus.linalg.ridge_path import RidgePath
from mintorus.modelling.affine import Unstructured, read_affine
from mintorus.modelling.reader import expand, inside_squares, is_two_norm
from mintorus.modelling.variable import TrigVariable, variable
from mintorus.runtime.arrays import EPS, Floats
from mintorus.runtime.threads import blas_threads
from mintorus.solvers.stopping import Stopping
from mintorus.solvers.table import GeneralSolver
from mintorus.solvers.verify import Verdict, judge

# log(alpha / largest s^2) is sought between these. Beyond them the fit is, to rounding, the
# least-squares one or zero.
LOG_ALPHA_RANGE = (-300.0, 40.0)

# A problem that is solved again with another value of its weight keeps its decomposition.
_paths: WeakKeyDictionary[cp.Problem, RidgePath] = WeakKeyDictionary()


class Term(NamedTuple):
    """factor * ||operator c - target||^power."""

    factor: float
    power: int
    operator: Operator
    target: Floats
    fixed: bool  # whether no parameter can change the operator or the target

    @classmethod
    def read(cls, factor: float, atom: cp.Expression) -> Term:
        power = 1 if is_two_norm(atom) else 2
        divisor, inner = (1.0, atom.args[0]) if power == 1 else inside_squares(atom)
        affine = read_affine(inner)
        gain, operator = affine.as_operator()
        if factor * gain == 0:
            raise Unstructured("a term of weight zero")
        factor *= abs(gain) ** power / divisor
        return cls(factor, power, operator, -affine.constant / gain, not inner.parameters())

    @property
    def is_penalty(self) -> bool:
        diagonal = isinstance(self.operator, Diagonal) and self.operator.entries.all()
        return bool(diagonal and self.power == 1 and not self.target.any())

    def value(self, coefficients: Floats) -> float:
        return self.factor * norm(self.operator.forward(coefficients) - self.target) ** self.power


@dataclass(frozen=True, eq=False)
class TwoNorms:
    problem: cp.Problem
    T: TrigVariable
    misfit: Term
    penalty: Term

    @classmethod
    def read(cls, problem: cp.Problem) -> TwoNorms | None:
        """The two terms of `problem`, if it has this form."""
        if problem.constraints or not isinstance(problem.objective, cp.Minimize):
            return None
        try:
            atoms, constant = expand(problem.objective.expr, 1.0)
            if len(atoms) != 2 or constant.any():
                return None
            misfit, penalty = sorted(
                (Term.read(*each) for each in atoms), key=lambda t: t.is_penalty
            )
        except Unstructured:
            return None
        return cls(problem, variable(problem), misfit, penalty) if penalty.is_penalty else None

    @property
    def bytes(self) -> float:
        rows, size = self.misfit.operator.shape
        return 8 * (8 * min(rows, 2 * size) * size + 10 * rows)

    @cached_property
    def minimiser(self) -> Floats:
        if self._alpha == math.inf:
            return np.zeros(self.T.size)
        return self._path.scales * self._path.solution(self._alpha)

    def solve_with(self, solver: GeneralSolver, stopping: Stopping) -> tuple[Floats, bool]:
        """A general solver's coefficients, and whether it stopped at a limit.

        It works along the singular vectors. The unknown of each is the residual where the data
        outweigh the penalty, and u itself elsewhere, so that neither is found by cancellation.
        """
        path, power = self._path, self.misfit.power
        s, least = path.singular, self._objective(self.minimiser) / self.misfit.factor or 1.0
        residual_size, u_size = least ** (1 / power), least / self._weight
        seen = s * u_size > residual_size
        start = np.divide(path.parts, s, out=np.zeros_like(s), where=seen)
        step = residual_size / np.maximum(s, residual_size / u_size)
        unknown = cp.Variable(len(s))
        u = start + cp.multiply(step, unknown)
        residual = cp.hstack(
            [np.where(seen, 0, path.parts) - cp.multiply(s * step, unknown), [path.outside]]
        )
        misfit = (cp.norm if power == 1 else cp.sum_squares)(residual / residual_size)
        stopped = solver.run(cp.Problem(cp.Minimize(misfit + cp.norm(u / u_size))), stopping)
        return path.scales * (path.right @ u.value), stopped

    def judge(self, coefficients: Floats, stopped: bool, stopping: Stopping) -> Verdict:
        """What any solver's `coefficients` are worth."""
        objective = self._objective(coefficients)
        directions = self._path.residuals(self._alpha) if self._alpha < math.inf else []
        bound = self.misfit.factor * max(map(self._bound, [*directions, self.misfit.target]))
        # Only rounding may excuse a gap: under a weak penalty, every interpolant is near the least.
        resolved = self.misfit.operator.accuracy * norm(self.misfit.target)
        allowed = stopping.tol * objective + self.misfit.factor * resolved**self.misfit.power
        status, remark = judge(0, stopped, stopping)
        if not stopped and objective - bound <= allowed:
            status, remark = "optimal", None
        elif not stopped and objective - self._objective(self.minimiser) > allowed:
            status = "inaccurate"
            remark = (
                f"The relative gap is {1 - bound / objective:.1e}, and tol is {stopping.tol:g}."
            )
        return Verdict(status, objective, min(bound, objective), remark)

    def _objective(self, coefficients: Floats) -> float:
        return float(self.misfit.value(coefficients) + self.penalty.value(coefficients))

    @property
    def _weight(self) -> float:
        return self.penalty.factor / self.misfit.factor

    @cached_property
    def _path(self) -> RidgePath:
        if (path := _paths.get(self.problem)) is None:
            operator, scales = self.misfit.operator, 1 / self.penalty.operator.sizes
            with blas_threads(min(operator.shape)):
                path = RidgePath(operator, scales, self.misfit.target)
            if self.misfit.fixed and self.penalty.fixed:
                _paths[self.problem] = path
        return path

    @cached_property
    def _alpha(self) -> float:
        """B' (b - B u) = alpha u, so u is stationary if alpha ||u|| p ||r||^(p-2) is the weight."""
        top, power = self._path.singular[0] ** 2, self.misfit.power

        def excess(log_alpha: float) -> float:
            alpha = top * math.exp(log_alpha)
            residual, size = self._path.sizes(alpha)
            return alpha * size * power / residual ** (2 - power) / self._weight - 1

        low, high = LOG_ALPHA_RANGE
        if not top or not self.misfit.target.any() or excess(high) <= 0:
            return math.inf
        return top * math.exp(low if excess(low) >= 0 else brentq(excess, low, high))

    def _bound(self, direction: Floats) -> float:
        """The best bound from a multiple of `direction`, with its rounding paid for."""
        path, operator = self._path, self.misfit.operator
        if not direction.any():
            return 0.0
        z = direction / norm(direction)
        rounding = EPS * (math.log2(len(z)) + 16)
        error = operator.accuracy * np.abs(z).sum() * norm(path.scales * operator.sizes)
        longest = self._weight / (norm(path.scales * operator.adjoint(z)) + error)
        gain = max(np.sum(z * path.target) - rounding * np.abs(z * path.target).sum(), 0)
        if self.misfit.power == 1:
            return float(min(longest, 1) * gain * (1 - rounding))
        length = min(longest, 2 * gain)
        return float(length * (gain - length / 4) * (1 - 4 * rounding))
