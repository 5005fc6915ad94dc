"""A misfit's 2-norm, or its square, plus a weighted 2-norm of the coefficients.

In the variable u of the second norm the objective is ||B u - b||^p + weight ||u||, for p = 1 or 2.
Its minimiser solves a ridge problem, whose alpha is the root of one increasing function. One
decomposition serves every weight.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import norm
from scipy.optimize import brentq

from mintorus.linalg.operators import Diagonal, Operator, Picked
from mintorus.linalg.ridge_path import RidgePath
from mintorus.modelling.program import Kind, Program, Solution
from mintorus.runtime.arrays import EPS, Floats, Ints
from mintorus.solvers.blocks import by_transform, one_polynomial
from mintorus.solvers.proof.prover import Prover
from mintorus.solvers.stopping import Stopping

# log(alpha / largest s^2) is sought between these. Beyond them the fit is, to rounding, the
# least-squares one or zero.
LOG_ALPHA_RANGE = (-300.0, 40.0)


@dataclass
class Term:
    """strength * ||factors * (operator @ c)[sites] + offset||^power, on the program's `rows`.

    Each row is its entry of the vector over `roots`. A norm has a `head` row too.
    """

    strength: float
    operator: Operator
    rows: Ints
    sites: Ints
    roots: Floats
    factors: Floats
    offset: Floats
    head: int | None

    @classmethod
    def of(cls, program: Program, rows: Ints, strength: float, head: int | None) -> Term | None:
        groups = list(by_transform(program, rows))
        if len(groups) != 1 or len(groups[0][1]) < len(rows) or program.lengths[rows].max() > 1:
            return None
        roots = np.sqrt(program.weights[rows] / strength) if head is None else np.ones(len(rows))
        factors, offset = roots * program.sites[1][rows], roots * program.offset[rows]
        return cls(strength, *groups[0], roots, factors, offset, head)

    @property
    def is_penalty(self) -> bool:
        operator, everything = self.operator, np.arange(self.operator.shape[1])
        diagonal = isinstance(operator, Diagonal) and operator.entries.all()
        return bool(diagonal and self.head is not None and np.array_equal(self.sites, everything))


class TwoNorms:
    """A program of this form."""

    def __init__(self, program: Program, misfit: Term, penalty: Term) -> None:
        self.program, self.misfit, self.penalty = program, misfit, penalty
        self.power = 2 if misfit.head is None else 1
        self.weight = penalty.strength / misfit.strength
        self.scales = 1 / (penalty.factors * penalty.operator.forward(np.ones(len(penalty.rows))))
        self.centre = -penalty.offset * self.scales
        self._path: RidgePath | None = None

    @classmethod
    def of(cls, program: Program) -> TwoNorms | None:
        squares, norms = program.count(Kind.SQUARE), len(program.epigraphs.row)
        if squares + program.count(Kind.SOC) < program.rows or not one_polynomial(program):
            return None
        # Each cone's head is a variable of its own, and nothing else has a cost.
        heads = squares + np.flatnonzero(program.places[squares:] == 0)
        variables, costs = program.cost[program.variables].size, np.count_nonzero(program.cost)
        if not norms == len(heads) == variables == costs == 2 - bool(squares):
            return None
        if (program.lengths[heads] > 1).any():
            return None
        terms = [Term.of(program, np.arange(squares), program.weights[0], None)] if squares else []
        for head, column, value in zip(*program.epigraphs, strict=True):
            tail = np.flatnonzero(program.heads == head)[1:]
            terms.append(Term.of(program, tail, program.cost[column] / value, head))
        misfit, penalty = sorted(terms, key=lambda term: bool(term and term.is_penalty))
        return cls(program, misfit, penalty) if misfit and penalty and penalty.is_penalty else None

    @property
    def bytes(self) -> float:
        rows, size = len(self.misfit.rows), len(self.scales)
        return 8 * (8 * min(rows, 2 * size) * size + 10 * rows)

    @property
    def path(self) -> RidgePath:
        if self._path is None:
            misfit = self.misfit
            operator = Picked(misfit.operator, misfit.sites, misfit.factors)
            target = -misfit.offset - operator.forward(self.centre)
            self._path = RidgePath(operator, np.abs(self.scales), target)
        return self._path

    def reuse(self, earlier: TwoNorms) -> None:
        """Take the decomposition of an `earlier` program, if only the weight has changed."""
        mine, theirs = (
            (each.scales, each.centre, each.misfit.sites, each.misfit.factors, each.misfit.offset)
            for each in (self, earlier)
        )
        if self.misfit.operator is earlier.misfit.operator and all(
            map(np.array_equal, mine, theirs)
        ):
            self._path = earlier._path

    def solve(self, prover: Prover, stopping: Stopping) -> Solution:
        path, alpha, tol = self.path, self._alpha(), stopping.tol
        finite = alpha < math.inf
        x = self.point(path.solution(alpha) if finite else np.zeros(len(self.scales)))
        objective = self.program.objective(x, self.program.values(x))
        enough, candidates = objective - tol * abs(objective), []
        for direction in (directions := path.residuals(alpha) if finite else [path.target]):
            solution = Solution(x, self._multipliers(direction))
            candidates.append((prover.bound(solution, enough, thorough=False).proven, solution))
            if prover.proved:
                return solution
        if finite:  # under a weak penalty, the rounding of B' z is no reason to shorten z
            residual, size = path.sizes(alpha)
            solution = Solution(x, self._multipliers(directions[0], alpha * size / residual))
            candidates.append((prover.bound(solution, enough).proven, solution))
        return max(candidates, key=lambda pair: pair[0])[1]

    def point(self, u: Floats) -> Floats:
        program, x = self.program, np.zeros(self.program.columns)
        x[program.coefficients] = self.centre + self.path.scales * u
        return program.tighten(program.complete(x))

    def _alpha(self) -> float:
        """B' (b - B u) = alpha u, so u is stationary if alpha ||u|| p ||r||^(p-2) is the weight."""
        path, power = self.path, self.power
        top = path.singular[0] ** 2

        def excess(log_alpha: float) -> float:
            alpha = top * math.exp(log_alpha)
            residual, size = path.sizes(alpha)
            return alpha * size * power / residual ** (2 - power) / self.weight - 1

        low, high = LOG_ALPHA_RANGE
        if not top or not path.target.any() or excess(high) <= 0:
            return math.inf
        return top * math.exp(low if excess(low) >= 0 else brentq(excess, low, high))

    def _multipliers(self, direction: Floats, gain: float = 0.0) -> Floats:
        """The best multiple z of `direction` with ||B' z|| <= weight, and ||z|| <= 1 if p = 1.

        If ||B' z|| / ||z|| is known to be `gain`, any excess is left as a dual residual.
        """
        misfit, penalty, path = self.misfit, self.penalty, self.path
        z = direction / (norm(direction) or 1)
        slope = self.scales * path.operator.adjoint(z)
        longest = 1 if self.power == 1 else 2 * max(float(z @ path.target), 0)
        inside, allowed = 1 - EPS * (64 + len(slope)), self.weight / (norm(slope) or EPS)
        length = inside * min(longest, self.weight / gain if gain else allowed)
        y = np.zeros(self.program.rows)
        y[misfit.rows] = misfit.strength * length * z * misfit.roots
        y[penalty.rows] = -misfit.strength * min(length, inside * allowed) * slope
        for term in (misfit, penalty):
            if term.head is not None:
                y[term.head] = term.strength
        return y
