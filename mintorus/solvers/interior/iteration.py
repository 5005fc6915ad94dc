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

from mintorus.errors import InfeasibleError, LimitError, SolverError, UnboundedError
from mintorus.modelling.entries import maxima
from mintorus.modelling.program import Kind, Program, Solution, shortfalls
from mintorus.runtime import progress
from mintorus.runtime.arrays import Floats
from mintorus.solvers.cones.exponential import exponential_violation
from mintorus.solvers.direct.least_squares import relaxed
from mintorus.solvers.interior.active_set import newton_steps
from mintorus.solvers.interior.rays import has_ray, is_farkas_ray
from mintorus.solvers.interior.steps import LEAST_AIM, PathFollower, Step
from mintorus.solvers.interior.warm import START_GAP, History, Run
from mintorus.solvers.proof.prover import Prover
from mintorus.solvers.proof.slater import epigraph_multipliers
from mintorus.solvers.stopping import SMALLEST_TOL, Stopping, negligible

MAX_ITERATIONS = 150
PATIENCE = 4  # iterations in the end game without a better proven gap
STALL = 12  # iterations in which neither the gap nor a residual has halved
MARGIN = 0.9  # aim a little below the tolerance, which is checked again on the returned answer
DIVERGED = 1e9  # the program is scaled, so few solutions are near this size
RESTARTS = (1.0, 1e3, 1e6)  # an infeasible start must be about as large as the solution
SLIGHT = 1e-4  # of the data's scale
WARM_ITERATIONS = 20
NO_MINIMUM = "The objective has no minimum. Add a constraint or a penalty."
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
        history.runs = [*history.runs[-1:], Run(method().point, prover)] if solved else []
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
        solution = method.run(method.start(start, size))
        if best is None or method.shortfall < best[0]:
            best = method.shortfall, solution
        if math.isfinite(method.shortfall) or solution.stopped:
            break
        if size == RESTARTS[0] and program.has_objective:
            find_feasible(program, stopping)
    assert best is not None
    return best[1]


def find_feasible(program: Program, stopping: Stopping) -> bool:
    """Whether a feasible point was found. Without an objective, a Farkas ray shows clearly."""
    constraints = program.with_rows(np.arange(program.count(Kind.SQUARE), program.rows))
    constraints = replace(constraints, cost=np.zeros(program.columns), constant=0.0)
    return not (constraints.rows and interior_point(Prover(constraints), stopping).stalled)


def require_no_ray(program: Program, stopping: Stopping) -> None:
    """Look for a direction in which the objective falls for ever from a feasible point."""
    if not program.cost.any():
        return
    found, strictly = False, Stopping(SMALLEST_TOL, stopping.deadline)
    with suppress(SolverError, LimitError):
        found = has_ray(program, lambda directions: interior_point(Prover(directions), strictly).x)
    if found and find_feasible(program, stopping):
        raise UnboundedError(NO_MINIMUM)


class InteriorPoint(PathFollower):
    def __init__(self, prover: Prover, stopping: Stopping) -> None:
        super().__init__(prover.schur)
        self.prover, self.stopping = prover, stopping
        self.floor, self.iterations = negligible(prover.program), 0
        self.interior: list[Floats] = []
        self._sought_ray = False

    def start(self, x: Floats, size: float = 1.0) -> Step:
        """A point near `x` with equal products s y, and each epigraph's multipliers balanced."""
        program, cones = self.program, self.cones
        x = program.tighten(program.complete(self.equalities.project(x)))
        row, column, value = program.epigraphs
        values, shares = program.values(x), epigraph_multipliers(program)[row]
        # Squares alone are least at `x`. With a cost, a slight violation says nothing of distance.
        violation = program.violation(values)
        violation *= violation > SLIGHT or not program.cost.any()
        margin = np.full(program.rows, size * (min(1, violation) or 1))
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
        values, s = program.values(program.complete(x)), np.zeros(program.rows)
        objective = program.objective(x, values)
        if history.tries_newton():
            solution = self._by_newton(point, objective, history)
            history.newton_failures = 0 if solution else history.newton_failures + 1
            if solution:
                return solution
        gap = START_GAP[program.is_linear] * abs(objective - program.constant) + self.floor
        for cone in cones.parts:
            own = cone.rows
            s[own], y[own] = cone.smooth(values[own], y[own], gap / cones.degree)
        with suppress(SolverError):
            solution = self.run(Step(x, v, s, y), self.iterations + WARM_ITERATIONS)
            as_well = self.prover.proved >= history.runs[-1].prover.proved
            if solution.stopped or (self.shortfall <= 1 and as_well):
                return solution
        self.prover.start_again()
        return None

    def _by_newton(self, start: Step, objective: float, history: History) -> Solution | None:
        """The solution, if steps on one factorisation prove it."""
        self.interior, allowed = [], self._allowed(objective)
        self.begin(start)
        with suppress(SolverError, np.linalg.LinAlgError):
            for point in newton_steps(self, start, LEAST_AIM * allowed):
                if self._is_stopped():
                    break
                self.point = point
                self.iterations += 1
                if self.iterations < min(history.newton_steps - 1, 2):
                    continue  # a proof costs as much as a step, and the last solve needed more
                solution = self._solution()
                outside = exponential_violation(point.s[self.program.span(Kind.EXP)])
                self.shortfall = self._shortfall(solution, allowed, outside, insist=False)
                if self.shortfall <= 1 and self.prover.proved:
                    history.newton_steps = self.iterations
                    return solution
        return None

    def _allowed(self, objective: float) -> float:
        return MARGIN * (self.stopping.tol * abs(objective) + self.floor)

    def _is_stopped(self) -> bool:
        most = self.stopping.options.get("max_iters", MAX_ITERATIONS)
        return self.stopping.remaining <= 0 or self.iterations >= most

    def run(self, point: Step, patience: float = math.inf) -> Solution:
        """Iterate from `point`. Then `shortfall` is at most 1 if the tolerance was proved."""
        program = self.program
        self.begin(point)
        self.interior = []
        best, self.shortfall, idle = None, math.inf, 0
        kept, records, waited = math.inf, np.full(4, math.inf), 0
        while True:
            # Iterates that are still growing towards a far optimum have not stalled.
            errors = np.append(self.measure(), 1 / self.size)
            allowed = self._allowed(self.objective)
            progress.report("interior point", self.iterations)
            if self.gap < kept / KEPT_EVERY and self.cones.degree:
                self.interior.append(self.equalities.assign(self.point.y.copy(), self.point.v))
                kept = self.gap
            if self.gap <= 2 * allowed or not program.has_objective:
                solution = self._solution()
                outside = np.abs(self.primal_error[program.span(Kind.EXP)]).max(initial=0)
                shortfall = self._shortfall(solution, allowed, outside, insist=idle > 0)
                near = self.gap <= 2 * allowed and errors[1] <= self.stopping.feasibility
                idle = 0 if shortfall < 0.9 * self.shortfall else idle + near
                if shortfall <= self.shortfall and (near or shortfall <= 1):
                    best, self.shortfall = solution, shortfall
                if best and (self.shortfall <= 1 or idle >= PATIENCE):
                    return best
            self._check_divergence()
            waited = 0 if (errors < records / 2).any() else waited + 1
            records = np.where(errors < records / 2, errors, records)
            stopped = self._is_stopped()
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

    def _shortfall(self, solution: Solution, allowed: float, outside: float, insist: bool) -> float:
        """The larger of the proven gap and the violation, each over what is allowed.

        The solution is no further than `outside` from the exponential cones.
        """
        program, values = self.program, self.program.values(solution.x)
        objective = program.objective(solution.x, values)
        violation = max(program.violation(values), outside) / (1e-2 * self.stopping.feasibility)
        allowed = min(allowed, self._allowed(objective))
        bound = self.prover.bound(solution, objective - allowed, thorough=False)
        # Another step costs less than a factorisation for the proof, if a step can help.
        if violation <= 1 and (bound.hopeless or (insist and bound.gap > allowed)):
            bound = self.prover.bound(solution, objective - allowed)
        # Some programs admit no proof. Their iterates are ranked by the usual estimate, after any
        # that has one.
        estimate = abs(objective - bound.estimate) + bound.doubt
        solution.stalled = estimate > allowed / MARGIN and bound.gap > allowed
        gap = min(bound.gap, 2 * allowed + 1e3 * estimate)
        if bound.hopeless and (insist or not bound.doubt) and estimate <= LEAST_AIM * 2 * allowed:
            gap = 0
        return max(gap / allowed, (bound.estimate - objective) / allowed, violation)

    def _check_divergence(self) -> None:
        """Iterates that run off suggest a ray, but only one that is verified ends the run."""
        program, (_, v, _, y), rows = self.program, self.point, self.cones.rows
        contradiction = v @ self.equalities.target - y[rows] @ program.offset[rows]
        if contradiction > DIVERGED**0.25 and is_farkas_ray(
            program, self.equalities.assign(y.copy(), v)
        ):
            raise InfeasibleError(
                "Nothing meets the constraints. Loosen them, or raise `degree` or `noise`."
            )
        falling = self.objective < program.constant and self.size > DIVERGED
        if falling and not self._sought_ray:
            self._sought_ray = True
            require_no_ray(program, self.stopping)
