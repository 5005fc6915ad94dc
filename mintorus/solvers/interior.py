"""A primal-dual interior point: Mehrotra's predictor and corrector, and Gondzio's further ones.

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
from mintorus.modelling.program import Kind, Program, Solution, maxima, shortfalls
from mintorus.runtime import progress
from mintorus.runtime.arrays import Floats
from mintorus.solvers.equalities import Equalities
from mintorus.solvers.least_squares import relaxed
from mintorus.solvers.newton import Newton
from mintorus.solvers.product import Cones
from mintorus.solvers.proof import Prover, epigraph_multipliers
from mintorus.solvers.stopping import Stopping, negligible
from mintorus.solvers.warm import History, Memento, Step

MAX_ITERATIONS = 150
MAX_CORRECTORS = 4
SHORT_STEP, LONG_STEP = 0.1, 0.9
TRIAL = (1.5, 0.2)  # a corrector aims at a step this many times as long, plus this much
LEAST_GAIN = 1.02  # of a corrector, in the step's length
CENTRING_POWER = 4  # Mehrotra's is 3; with the further correctors this saves an iteration
PATIENCE = 4  # iterations in the end game without a better proven gap
STALL = 12  # iterations in which neither the gap nor a residual has halved
MARGIN = 0.9  # aim a little below the tolerance, which is checked again on the returned answer
LEAST_AIM = 0.3  # of the gap allowed
TO_BOUNDARY = {False: 0.9995, True: 0.99}  # by whether any cone is curved
DIVERGED = 1e9  # the program is scaled, so a solution is nowhere near this size
RESTARTS = (1.0, 1e3, 1e6)  # an infeasible start must be about as large as the solution
REGULARIZATION_PER_GAP = 0.3  # more than this costs iterations, and much less loses the last digits
# The proof loses ten to a thousand times the dual residual, so the last step leaves less of it.
DUAL_ERROR_PER_GAP = {False: 1e-2, True: 1e-3}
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
            _require_feasible(program, stopping)
            raise
        if best is None or method.shortfall < best[0]:
            best = method.shortfall, solution
        if math.isfinite(method.shortfall) or solution.stopped:
            break
        if size == RESTARTS[0] and program.has_objective:
            _require_feasible(program, stopping)
    assert best is not None
    return best[1]


def _require_feasible(program: Program, stopping: Stopping) -> None:
    """Without an objective, an infeasible program shows its certificate clearly."""
    constraints = program.with_rows(np.arange(program.count(Kind.SQUARE), program.rows))
    constraints = replace(constraints, cost=np.zeros(program.columns), constant=0.0)
    if constraints.rows:
        interior_point(Prover(constraints), stopping)


class InteriorPoint:
    def __init__(self, prover: Prover, stopping: Stopping) -> None:
        self.prover, self.stopping = prover, stopping
        self.program = program = prover.program
        self.cones, self.equalities = Cones(program), Equalities(program)
        self.newton = Newton(prover.schur, self.cones, self.equalities)
        self.squares, self.floor = program.span(Kind.SQUARE), negligible(program)
        self.curved = bool(program.count(Kind.SOC, Kind.EXP))
        self.together = bool(program.count(Kind.SQUARE) or program.count(Kind.EXP))
        self.iterations, self.lengths = 0, list[float]()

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
        self.precision: type = np.float32 if cheap else np.float64
        self.interior: list[Floats] = []
        best, self.shortfall, idle = None, math.inf, 0
        kept, records, waited = math.inf, np.full(3, math.inf), 0
        most = self.stopping.options.get("max_iters", MAX_ITERATIONS)
        while True:
            errors = self._measure()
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
            if stopped or stuck or not self._advance(LEAST_AIM * allowed):
                solution = best or replace(self._solution(), stalled=True)
                solution.stopped = stopped
                return solution
            self.iterations += 1

    def _measure(self) -> Floats:
        """The gap, and the sizes of the residuals of the optimality conditions."""
        program, rows, (x, v, s, y) = self.program, self.cones.rows, self.point
        values = self.newton.matrix @ x + program.offset
        y[self.squares] = -self.cones.curvatures[self.squares] * values[self.squares]
        self.objective = program.objective(x, values)
        self.dual_error = program.pull_back(program.cost - self.newton.transposed @ y)
        self.dual_error[self.newton.schur.core] -= v @ self.newton.rows
        self.primal_error = values - s
        self.primal_error[: rows.start] = 0
        self.equality_error = self.equalities.error(x)
        self.gap = float(s[rows] @ y[rows])
        errors = (np.abs(each).max(initial=0) for each in (self.primal_error, self.dual_error))
        return np.array([self.gap, *errors])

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
        descent = program.constant - self.objective
        if (
            descent
            > DIVERGED
            * max(1, np.abs(self.primal_error).max(initial=0))
            * min(1, np.abs(self.dual_error).max())
            and descent > DIVERGED**0.5 * np.abs(y).max(initial=0)
            and np.abs(x).max() > DIVERGED
        ):
            raise UnboundedError("The objective has no minimum. Add a constraint or a penalty.")

    def _advance(self, least_gap: float) -> bool:
        """One step, which aims no lower than `least_gap`: past that, only accuracy is lost."""
        point, cones = self.point, self.cones
        largest = point.y[cones.rows].max(initial=1.0)
        cones.orthant.regularization = REGULARIZATION_PER_GAP * self.gap / largest**2
        diagonal, terms = cones.scale(point.s, point.y)
        if not (np.isfinite(diagonal).all() and (terms is None or np.isfinite(terms.data).all())):
            return False
        self.newton.factor(diagonal, terms, self.precision)
        self._pushed = cones.times(self.primal_error)
        step = self._direction(cones.each(lambda cone: cone.affine()))
        tolerance = 0.0
        if cones.degree:
            step, tolerance = self._corrected(step, least_gap)
        step = self._refined(step, tolerance)
        lengths = self._lengths(step)
        self.lengths.append(min(lengths))
        shrink = TO_BOUNDARY[self.curved and min(lengths) < 0.99] if cones.degree else 1.0
        moved = point.plus(step, *(shrink * length for length in lengths))
        if not all(np.isfinite(part.sum()) for part in moved):
            retry, self.precision = self.precision is np.float32, np.float64
            return retry
        self.point = moved
        return True

    def _corrected(self, step: Step, least_gap: float) -> tuple[Step, float]:
        """The step after all correctors, and the dual residual that it may leave."""
        cones, (_, _, s, y) = self.cones, self.point

        def gap_after(step: Step, lengths: tuple[float, float]) -> float:
            rows, (primal, dual) = cones.rows, lengths
            return float((s[rows] + primal * step.s[rows]) @ (y[rows] + dual * step.y[rows]))

        lengths = self._lengths(step)
        aim = min(gap_after(step, lengths) / self.gap, 1) ** CENTRING_POWER * self.gap
        # A predictor that is blocked at once says little about the second-order term.
        ds = step.s * min(1.0, min(lengths) / SHORT_STEP)
        target = max(aim, min(least_gap, self.gap)) / cones.degree
        wanted = cones.each(lambda cone, *own: cone.centring(target, *own), ds, step.y)
        step = self._direction(wanted)
        lengths = self._lengths(step)
        for _ in range(MAX_CORRECTORS):
            if min(lengths) > LONG_STEP:
                break
            # Try for a longer step, and pull back the products that would stray on it.
            primal, dual = (min(1.0, TRIAL[0] * length + TRIAL[1]) for length in lengths)
            trial = s + primal * step.s, y + dual * step.y
            wanted = wanted + cones.each(lambda cone, *own: cone.recentring(target, *own), *trial)
            better = self._direction(wanted)
            if sum(longer := self._lengths(better)) < LEAST_GAIN * sum(lengths):
                break
            step, lengths = better, longer
        gap = gap_after(step, lengths)
        return step, gap * DUAL_ERROR_PER_GAP[gap * LEAST_AIM < least_gap]

    def _refined(self, step: Step, tolerance: float) -> Step:
        """The step, corrected until it removes the dual residual to `tolerance`."""
        error = self.newton.pull(step.y, step.v) - self.dual_error
        dx, dv, change, reached = self.newton.refine(error, tolerance)
        if not reached:
            self.precision = np.float64
        return step.plus(self._step(dx, dv, change, -self.cones.times(change)))

    def _direction(self, wanted: Floats) -> Step:
        """The Newton step that removes the residuals, with dy + H ds = `wanted`."""
        push = wanted - self._pushed
        a = self.newton.transposed @ push - self.dual_error
        dx, dv = self.newton.solve(a, self.equality_error)
        change = self.newton.matrix @ dx
        return self._step(dx, dv, change + self.primal_error, push - self.cones.times(change))

    def _step(self, dx: Floats, dv: Floats, ds: Floats, dy: Floats) -> Step:
        orthant = self.cones.orthant
        regularized = ds.copy()
        regularized[orthant.rows] += orthant.regularization * dy[orthant.rows]
        return Step(dx, dv, regularized, dy)

    def _lengths(self, step: Step) -> tuple[float, float]:
        """How far s and y can each go, up to 1. With squares or exponentials they go together."""
        lengths = self.cones.lengths(step.s, step.y)
        return (min(lengths),) * 2 if self.together else lengths
