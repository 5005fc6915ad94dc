"""A primal-dual interior point: where it starts, and when it stops.

It keeps the slacks s and the multipliers y inside their cones while it drives s . y and the
residuals to zero, and stops when the multipliers prove the gap.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from mintorus.errors import InfeasibleError, SolverError, UnboundedError
from mintorus.modelling.entries import maxima
from mintorus.modelling.program import Kind, Program, Solution, shortfalls
from mintorus.runtime import progress
from mintorus.runtime.arrays import Floats
from mintorus.solvers.centres import epigraph_multipliers
from mintorus.solvers.least_squares import relaxed
from mintorus.solvers.proof import Prover
from mintorus.solvers.steps import LEAST_AIM, PathFollower, Step
from mintorus.solvers.stopping import Stopping, negligible
from mintorus.solvers.warm import History, Memento

MAX_ITERATIONS = 150
PATIENCE = 4  # iterations in the end game without a better proven gap
STALL = 12  # iterations in which neither the gap nor a residual has halved
MARGIN = 0.9  # aim a little below the tolerance, which is checked again on the returned answer
DIVERGED = 1e9  # the program is scaled, so a solution is nowhere near this size
RESTARTS = (1.0, 1e3, 1e6)  # an infeasible start must be about as large as the solution
SMALLEST_SINGLE_PRECISION = 200  # unknowns; with fewer, the factorisation is not the cost
WARM_ITERATIONS = 20
KEPT_EVERY = 30  # a dual point is kept for the proof each time the gap falls by this factor


def interior_point(prover: Prover, stopping: Stopping, history: History | None = None) -> Solution:
    """`history` holds the last solves of the same problem, and this one is added to it."""
    program, method = prover.program, cache(lambda: InteriorPoint(prover, stopping))
    with np.errstate(all="ignore"):  # a diverging run is recognised by its iterates
        solution = None
        if history and (point := history.guess(program)):
            prover.inherit(history.runs[-1].prover)
            solution = method().resume(point, history)
        if solution is None and (solution := _from_scratch(program, stopping, method)).direct:
            return solution
    if history:
        solved = method().shortfall <= 1
        history.runs = [*history.runs[-1:], Memento(method().point, prover)] if solved else []
    return solution


def _from_scratch(
    program: Program, stopping: Stopping, make: Callable[[], InteriorPoint]
) -> Solution:
    start: Floats = np.zeros(program.columns)
    # The weights of squares can span many orders of magnitude, so start where they are least.
    if solution := relaxed(program, stopping):
        linear = program.cost.any() or program.count(Kind.EXP)
        if not linear and program.violation(program.values(solution.x)) == 0:
            return solution
        start = solution.x
    method, best = make(), None
    for size in RESTARTS:
        try:
            solution = method.run(method.start(start, size))
        except UnboundedError:
            require_feasible(program, stopping)
            raise
        if best is None or method.shortfall < best[0]:
            best = method.shortfall, solution
        if math.isfinite(method.shortfall) or solution.stopped:
            break
        if size == RESTARTS[0] and program.has_objective:
            require_feasible(program, stopping)
    assert best is not None
    return best[1]


def require_feasible(program: Program, stopping: Stopping) -> None:
    """Without an objective, an infeasible program shows its certificate clearly."""
    constraints = program.with_rows(np.arange(program.count(Kind.SQUARE), program.rows))
    constraints = replace(constraints, cost=np.zeros(program.columns), constant=0.0)
    if constraints.rows:
        interior_point(Prover(constraints), stopping)


class InteriorPoint(PathFollower):
    def __init__(self, prover: Prover, stopping: Stopping) -> None:
        super().__init__(prover.schur)
        self.prover, self.stopping = prover, stopping
        self.floor, self.iterations = negligible(prover.program), 0

    def start(self, x: Floats, size: float = 1.0) -> Step:
        """A point near `x` with equal products s y, and each epigraph's multipliers balanced."""
        program, cones = self.program, self.cones
        x = program.tighten(program.complete(self.equalities.project(x)))
        row, column, value = program.heights
        values, shares = program.values(x), epigraph_multipliers(program)[row]
        margin = np.full(program.rows, size * (min(1, program.violation(values)) or 1))
        # The gap starts at what it would cost to mend the worst violation.
        stake = program.at_residual(margin.max(initial=0)) or 1.0
        product = stake / max(cones.degree, 1)
        if len(row):
            x[column] = 0
            needed = shortfalls(program.values(x), program.places)[row]
            product = max(product, size * float(np.max(shares * (2 * np.abs(needed) + 0.1))))
            wanted = np.maximum(product / shares, 2 * needed)
            x[column] = maxima(column, wanted / value, program.columns)[column]
            values, margin[row] = program.values(x), 0
        s, y = np.zeros((2, program.rows))
        for cone in cones.parts:
            s[cone.rows], y[cone.rows] = cone.start(values[cone.rows], margin[cone.rows], product)
        linear = program.kinds[row] == Kind.NONNEG
        y[row[linear]] = shares[linear]
        return Step(x, np.zeros(len(self.equalities)), s, y)

    def resume(self, point: Step, history: History) -> Solution | None:
        """A run from the solution of a nearby program; None if it does less well than that did."""
        program, cones, (x, v, _, y) = self.program, self.cones, point
        if not cones.degree or len(v) != len(self.equalities):
            return None
        earlier = history.runs[-1].prover
        values, s = program.values(program.complete(x)), np.zeros(program.rows)
        gap = history.gap * abs(program.objective(x, values) - program.constant) + self.floor
        for cone in cones.parts:
            own = cone.rows
            s[own], y[own] = cone.smooth(values[own], y[own], gap / cones.degree)
        with suppress(SolverError):
            solution = self.run(Step(x, v, s, y), WARM_ITERATIONS)
            history.adapt(self.lengths[0] if self.lengths else 1.0)
            if solution.stopped or (self.shortfall <= 1 and self.prover.proved >= earlier.proved):
                return solution
        self.prover.start_again()
        return None

    def run(self, point: Step, patience: float = math.inf) -> Solution:
        """Iterate from `point`. Then `shortfall` is at most 1 if the tolerance was proved."""
        program, self.point = self.program, point
        # Single precision halves the work, and serves for as long as refinement makes up for it.
        cheap = len(self.newton.schur.core) >= SMALLEST_SINGLE_PRECISION and self.cones.degree
        self.precision = np.float32 if cheap else np.float64
        self.interior: list[Floats] = []
        best, self.shortfall, idle = None, math.inf, 0
        kept, records, waited = math.inf, np.full(3, math.inf), 0
        most = self.stopping.options.get("max_iters", MAX_ITERATIONS)
        while True:
            errors = self.measure()
            allowed = MARGIN * (self.stopping.tol * abs(self.objective) + self.floor)
            progress.report("interior point", self.iterations)
            if self.gap < kept / KEPT_EVERY and self.cones.degree:
                self.interior.append(self.equalities.assign(self.point.y.copy(), self.point.v))
                kept = self.gap
            if self.gap <= 2 * allowed or not program.has_objective:
                solution = self._solution()
                shortfall = self._shortfall(solution, allowed, insist=idle > 0)
                near = self.gap <= 2 * allowed and errors[1] <= self.stopping.feasibility
                idle = 0 if shortfall < 0.9 * self.shortfall else idle + near
                if shortfall <= self.shortfall and (near or shortfall <= 1):
                    best, self.shortfall = solution, shortfall
                if best and (self.shortfall <= 1 or idle >= PATIENCE):
                    return best
            self._check_divergence()
            waited = 0 if (errors < records / 2).any() else waited + 1
            records = np.where(errors < records / 2, errors, records)
            stopped = self.stopping.remaining <= 0 or self.iterations >= most
            stuck = waited >= STALL or self.iterations >= patience
            if stopped or stuck or not self.advance(LEAST_AIM * allowed):
                solution = best or replace(self._solution(), stalled=True)
                solution.stopped = stopped
                return solution
            self.iterations += 1

    def _solution(self) -> Solution:
        program, (x, v, _, y) = self.program, self.point
        x = program.tighten(program.complete(self.equalities.project(x)))
        y = self.equalities.assign(y.copy(), v) * program.has_objective
        return Solution(x, y, self.interior, self.iterations)

    def _shortfall(self, solution: Solution, allowed: float, insist: bool) -> float:
        """The larger of the proven gap and the violation, each over what is allowed."""
        program, values = self.program, self.program.values(solution.x)
        objective = program.objective(solution.x, values)
        curved = np.abs(self.primal_error[program.span(Kind.EXP)]).max(initial=0)
        violation = max(program.violation(values), curved) / (1e-2 * self.stopping.feasibility)
        allowed = min(allowed, MARGIN * (self.stopping.tol * abs(objective) + self.floor))
        bound = self.prover.bound(solution, objective - allowed, thorough=False)
        # Another step costs less than a factorisation for the proof, if a step can help.
        if violation <= 1 and (bound.hopeless or (insist and objective - bound.proven > allowed)):
            bound = self.prover.bound(solution, objective - allowed)
        # Some programs admit no proof. Their iterates are ranked by the usual estimate, after any
        # that has one.
        estimate = abs(objective - bound.estimate) + bound.doubt
        solution.stalled = estimate > allowed / MARGIN and objective - bound.proven > allowed
        gap = min(objective - bound.proven, 2 * allowed + 1e3 * estimate)
        if bound.hopeless and estimate <= LEAST_AIM * 2 * allowed:
            gap = 0
        return max(gap / allowed, (bound.estimate - objective) / allowed, violation)

    def _check_divergence(self) -> None:
        program, (x, v, _, y) = self.program, self.point
        # Farkas: every feasible point is at least strain / |pull| away from zero.
        rows = self.cones.rows
        strain = v @ self.equalities.target - y[rows] @ program.offset[rows]
        if strain > DIVERGED**0.25:
            pull = self.newton.pull(np.where(program.kinds > Kind.ZERO, y, 0), v)
            if strain > DIVERGED**0.75 * np.abs(pull).max(initial=0):
                raise InfeasibleError(
                    "Nothing meets the constraints. Loosen them, or raise `degree` or `noise`."
                )
        # A ray: x and the descent outgrow the rows' residuals, while the multipliers stay behind.
        descent = program.constant - self.objective
        primal, dual = (np.abs(e).max(initial=0) for e in (self.primal_error, self.dual_error))
        residuals = max(1, primal) * min(1, dual)
        least = max(DIVERGED * residuals, DIVERGED**0.5 * np.abs(y).max(initial=0))
        if descent > least and np.abs(x).max() > DIVERGED:
            raise UnboundedError("The objective has no minimum. Add a constraint or a penalty.")
