"""A primal-dual interior point: Mehrotra's predictor and corrector, and Gondzio's further ones.

It keeps slacks s = -g(x) and multipliers z positive while it drives s z to zero, and stops when
the multipliers prove the gap.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mintorus.errors import InfeasibleError, UnboundedError
from mintorus.modelling.program import Cost, Program, Solution
from mintorus.runtime import progress
from mintorus.runtime.arrays import Floats
from mintorus.solvers.equalities import Equalities
from mintorus.solvers.inequalities import Inequalities
from mintorus.solvers.least_squares import least_squares
from mintorus.solvers.newton import Newton
from mintorus.solvers.proof import lower_bound
from mintorus.solvers.stopping import Stopping

MAX_ITERATIONS = 150
MAX_CORRECTORS = 4
PATIENCE = 4  # iterations in the end game without a better proven gap
MARGIN = 0.9  # aim a little below the tolerance, which is checked again on the returned answer
LEAST_AIM = 0.3  # of the gap allowed
TO_BOUNDARY = 0.9995
CENTRAL = (0.2, 5.0)  # the range, relative to their target, in which products s z are left alone
DIVERGED = 1e9  # the program is scaled, so a solution is nowhere near this size
GIVE_PER_GAP = 1.0  # more than this costs iterations, and much less loses the last digits
DUAL_ERROR_PER_GAP = 1e-2  # the proof loses about ten times the dual residual
SMALLEST_SINGLE_PRECISION = 200  # coefficients; with fewer, the factorisation is not the cost


class Step(NamedTuple):
    """A point (x, v, s, z), or a direction. v multiplies the equalities."""

    x: Floats
    v: Floats
    s: Floats
    z: Floats

    def plus(self, other: Step, primal: float = 1.0, dual: float = 1.0) -> Step:
        lengths = (primal, dual, primal, dual)
        return Step(*(a + length * b for a, b, length in zip(self, other, lengths, strict=True)))


def interior_point(program: Program, stopping: Stopping) -> Solution:
    start: Floats = np.zeros(program.space.size)
    if program.squares:
        # Their weights can span many orders of magnitude, so start where they are least.
        solution = relaxed(program, stopping)
        only_bounds_left = replace(program, bounds=[]).is_least_squares
        if only_bounds_left and program.violation(solution.u) == 0:
            return solution
        start = solution.u
    return _InteriorPoint(program, stopping, start).run()


def relaxed(program: Program, stopping: Stopping) -> Solution:
    """Where the sum of all the program's squares is least, under its equalities alone."""
    squares = Cost(squares=program.squares)
    return least_squares(
        Program(program.space, program.units, squares, program.equalities), stopping
    )


class _InteriorPoint:
    def __init__(self, program: Program, stopping: Stopping, start: Floats) -> None:
        self.program, self.stopping = program, stopping
        self.system = Inequalities(program)
        self.equalities = Equalities(program)
        self.newton = Newton(self.system, self.equalities)
        # Single precision halves the work, and serves for as long as refinement makes up for it.
        cheap = self.system.n >= SMALLEST_SINGLE_PRECISION and not program.squares
        self.precision: type = np.float32 if cheap else np.float64
        self.point = self._start(start)

    def _start(self, u: Floats) -> Step:
        """A point at `u` with equal products s z, in which each sup norm's multipliers balance."""
        system, program = self.system, self.program
        x = np.zeros(system.size)
        x[: system.n] = u = self.equalities.project(u)
        prices = np.array([1 / max(1, budget.at_residual(1)) for budget in program.budgets])
        priced = zip([1.0, *prices], program.costs, strict=True)
        shares = {b: price * b.weight / (2 * b.size) for price, cost in priced for b in cost.sups}
        products = [share * (2 * np.abs(b.residual(u)).max() + 0.1) for b, share in shares.items()]
        # Without sup norms, the gap starts at what it would cost to mend the worst violation.
        stake = program.objective.at_residual(min(1, program.violation(u)) or 1) or 1.0
        product = max(products, default=stake / max(system.count, 1))
        for block, share in shares.items():
            x[system.height[block]] = product / share
        system.move_to(x)
        s = np.maximum(np.abs(system.values), min(1, program.violation(u)) or 1)
        z = product / s
        for block, share in shares.items():
            span = system.spans[block]
            s[span], z[span] = -system.values[span], share
        rows = system.budget_rows
        s[rows] = np.maximum(s[rows], product / prices)
        z[rows] = prices
        return Step(x, np.zeros(len(self.equalities)), s, z)

    def run(self) -> Solution:
        best, least, idle = None, math.inf, 0
        for iteration in range(MAX_ITERATIONS):
            self._measure()
            allowed = MARGIN * self.stopping.allowed_gap(self.program, self.system.objective)
            progress.report("interior point", iteration)
            if self.gap <= 2 * allowed:
                solution = self._solution()
                shortfall = self._shortfall(solution, allowed)
                idle = 0 if shortfall < 0.9 * least else idle + 1
                if best is None or shortfall <= least:
                    best, least = solution, shortfall
                if least <= 1 or idle >= PATIENCE:
                    return best
            if self.stopping.remaining <= 0:
                break
            self._check_divergence()
            self._advance(LEAST_AIM * allowed)
        solution = best or self._solution()
        solution.stopped = True
        return solution

    def _measure(self) -> None:
        """The residuals of the optimality conditions at the current point."""
        x, v, s, z = self.point
        self.system.move_to(x)
        self.pull = self.system.adjoint(z) + v @ self.newton.rows
        self.dual_error = self.system.gradients[0] + self.pull
        self.primal_error = self.system.values + s
        self.equality_error = self.newton.rows @ x - self.equalities.target
        self.gap = float(s @ z)

    def _solution(self) -> Solution:
        system, (x, v, _, z) = self.system, self.point
        multipliers = {block: system.net(z, block) for block in system.spans}
        for block, curvature in system.curvatures(z).items():
            multipliers[block] = curvature * system.residuals[block]
        multipliers |= self.equalities.multipliers(v)
        prices = dict(zip(self.program.budgets, z[system.budget_rows].tolist(), strict=True))
        u = self.equalities.project(x[: system.n])
        return Solution(u, multipliers, prices)

    def _shortfall(self, solution: Solution, allowed: float) -> float:
        """The larger of the proven gap and the violation, each over what is allowed."""
        objective = self.program.objective.value(solution.u)
        gap = objective - lower_bound(self.program, solution, objective)
        # Some programs admit no proof. Their iterates are ranked by the usual estimate, after any
        # that has one.
        estimate = self.gap + np.abs(self.dual_error).sum()
        gap = min(gap, 2 * allowed + 1e3 * estimate)
        violation = self.program.violation(solution.u) / (1e-2 * self.stopping.feasibility)
        return max(gap / allowed, violation)

    def _check_divergence(self) -> None:
        _, v, _, z = self.point
        # Farkas: every feasible point is at least strain / |pull| away from this one.
        strain = z @ self.system.values + v @ self.equality_error
        if strain > DIVERGED**0.75 * np.abs(self.pull).max() and strain > DIVERGED**0.25:
            raise InfeasibleError(
                "No polynomial meets the constraints. Loosen them, or raise `degree` or `noise`."
            )
        if self.system.objective < -DIVERGED * (1 + abs(self.program.objective.constant)):
            raise UnboundedError("The objective has no minimum. Add a constraint or a penalty.")

    def _advance(self, least_gap: float) -> None:
        """One step, which aims no lower than `least_gap`: past that, only accuracy is lost."""
        point, system = self.point, self.system
        # A few tight rows would swamp the rest of the normal matrix. Letting each row give way a
        # little caps their weight; what that leaves infeasible is small beside the gap.
        self.give = GIVE_PER_GAP * self.gap / point.z.max(initial=1.0) ** 2
        self.weights = 1 / (point.s / point.z + self.give)
        self.newton.factor(self.weights, system.curvatures(point.z), self.precision)
        products = point.s * point.z
        step = self._direction(-products, self.primal_error)
        if not system.count:
            self.point = point.plus(self._refined(step, 0.0))
            return
        trial = point.plus(step, *self._lengths(step))
        aim = (float(trial.s @ trial.z) / self.gap) ** 3 * self.gap
        target = max(aim, least_gap) / system.count
        curved_error = self.primal_error.copy()
        curved_error[system.budget_rows] += system.bend(step.x) * min(self._lengths(step)) ** 2
        wanted = target - products - step.s * step.z
        step = self._direction(wanted, curved_error)
        lengths = self._lengths(step)
        for _ in range(MAX_CORRECTORS):
            if min(lengths) > 0.9:
                break
            # Try for a longer step, and pull back the products that would stray on it.
            trial = point.plus(step, *(min(1.0, 1.5 * length + 0.2) for length in lengths))
            stray = trial.s * trial.z
            low, high = (target * end for end in CENTRAL)
            wanted = wanted + np.maximum(np.clip(stray, low, high) - stray, -high)
            better = self._direction(wanted, curved_error)
            if sum(longer := self._lengths(better)) < 1.02 * sum(lengths):
                break
            step, lengths = better, longer
        trial = point.plus(step, *lengths)
        step = self._refined(step, DUAL_ERROR_PER_GAP * float(trial.s @ trial.z))
        self.point = point.plus(step, *(TO_BOUNDARY * length for length in self._lengths(step)))

    def _refined(self, step: Step, tolerance: float) -> Step:
        """The step, corrected until it removes the dual residual to `tolerance`."""
        system, z = self.system, self.point.z
        pull = system.adjoint(step.z) + step.v @ self.newton.rows
        error = -self.dual_error - pull - system.hessian(step.x, system.curvatures(z))
        dx, dv, change, reached = self.newton.refine(error, tolerance)
        if not reached:
            self.precision = np.float64
        dz = self.weights * change
        return step.plus(Step(dx, dv, self.give * dz - change, dz))

    def _direction(self, wanted: Floats, primal_error: Floats) -> Step:
        """The Newton step that removes the residuals and changes s z by `wanted`."""
        push = self.weights * (wanted / self.point.z + primal_error)
        a = -self.dual_error - self.system.adjoint(push)
        dx, dv = self.newton.solve(a, -self.equality_error)
        change = self.system.forward(dx)
        dz = push + self.weights * change
        return Step(dx, dv, self.give * dz - primal_error - change, dz)

    def _lengths(self, step: Step) -> tuple[float, float]:
        """How far s and z can each go, up to 1. With squared norms they must go together."""
        primal = 1 / max(1.0, -float((step.s / self.point.s).min()))
        dual = 1 / max(1.0, -float((step.z / self.point.z).min()))
        return (min(primal, dual),) * 2 if self.program.squares else (primal, dual)
