"""The one path from a statement to a verified answer.

The problem is compiled to a cone program, a solver is chosen and run, its solution is written into
the user's variables and constraints, and the verifier judges what they then hold.
"""

from __future__ import annotations

import math
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import cvxpy as cp
import numpy as np
from cvxpy.problems.problem import SolverStats
from cvxpy.reductions.solution import Solution as Unpacked
from cvxpy.transforms.partial_optimize import PartialProblem

from mintorus.errors import InfeasibleError, InputError, LimitError, SolverError, UnboundedError
from mintorus.modelling.canonical import Canonical
from mintorus.modelling.compiled import Compiled
from mintorus.modelling.expressions import BYTES_PER_ENTRY
from mintorus.modelling.over_uses import find_overs
from mintorus.modelling.perspective import evaluable
from mintorus.modelling.program import Program, Solution
from mintorus.runtime import progress
from mintorus.runtime.limits import require_memory
from mintorus.runtime.threads import blas_threads
from mintorus.solvers.general.separable import entries
from mintorus.solvers.general.statement import solve_generally
from mintorus.solvers.general.table import general_solver, integer_solver, raise_for_status
from mintorus.solvers.perturbed import lightened
from mintorus.solvers.proof.prover import Prover
from mintorus.solvers.semi_infinite.exchange import Exchange
from mintorus.solvers.stopping import EQUALITY_TOL, Stopping
from mintorus.solvers.structured import (
    Memory,
    abridged,
    check_options,
    is_mostly_sparse,
    method_for,
    obstacle,
)
from mintorus.solvers.unseen import anchors
from mintorus.solvers.unsolvable import confirm, require_bounded
from mintorus.solvers.verify import Verdict, allowed_gap, reference_multipliers, verify, violation

MOST_PASSES = 3  # of a general solver, each scaled to the answer of the one before
CLOSER = 0.2  # with `over`, each such pass asks instead for this share of the last one's tolerance
MOST_CENTRINGS = 2  # each gains at least the digits of one solve
MOST_EXCHANGES = 40
# An answer that breaks a constraint gains on the objective, so `over` is met more closely.
EXCHANGE_FEASIBILITY = 0.05
MOST_SETTLED = 3  # further rounds for an answer that meets it, and still gains more than `tol`
ROUGH_EXCHANGE = 1e-4
STATUSES = {"inaccurate": cp.OPTIMAL_INACCURATE, "stopped": cp.USER_LIMIT}

_memories: WeakKeyDictionary[cp.Problem, Memory] = WeakKeyDictionary()


class Outcome(NamedTuple):
    solver: str
    reason: str
    verdict: Verdict
    verifying: float = 0.0
    """The seconds that it took to verify a general solver's answer."""


def solver_name(solver: object, stopping: Stopping) -> str:
    """The name in lower case, once it is known that this solver can be used with `stopping`."""
    name = str(solver).lower()
    if name in ("auto", "torus"):
        check_options(stopping)
    else:
        general_solver(name).options(stopping)
    return name


def run(problem: cp.Problem, name: str, stopping: Stopping) -> Outcome:
    """Solve `problem`, and set its status, its variables and its duals, as CVXPY would."""
    _require_convex(problem)
    began, sign = time.perf_counter(), -1 if isinstance(problem.objective, cp.Maximize) else 1
    attempt = _Attempt(evaluable(problem), _memory(problem), name, stopping)
    try:
        outcome = attempt.solve()
    except InfeasibleError:
        problem.unpack(Unpacked(cp.INFEASIBLE, sign * math.inf, {}, {}, {}))
        raise
    except UnboundedError:
        problem.unpack(Unpacked(cp.UNBOUNDED, -sign * math.inf, {}, {}, {}))
        raise
    except SolverError:
        problem.unpack(Unpacked(cp.INFEASIBLE_INACCURATE, None, {}, {}, {}))
        problem._status = cp.SOLVER_ERROR
        raise
    finally:
        seconds = time.perf_counter() - began - attempt.verifying
        problem._solver_stats = SolverStats(attempt.name.upper(), seconds, None, attempt.iterations)
    problem._value, problem._solution = attempt.problem.value, attempt.problem.solution
    problem._status = problem.solution.status = STATUSES.get(outcome.verdict.status, cp.OPTIMAL)
    return outcome


def review(problem: cp.Problem, stopping: Stopping) -> Outcome:
    """Judge the values that CVXPY's own `solve` left in the variables."""
    _require_convex(problem)
    if problem.solver_stats is None:
        raise InputError(
            "mt.result verifies the answer of CVXPY's own problem.solve(), and this problem has "
            "not been solved by that. mt.solve(problem) returns a verified fit itself."
        )
    name = problem.solver_stats.solver_name.lower()
    raise_for_status(problem, name)
    compiled = _compile(evaluable(problem), _memory(problem))
    objective, stopped = _finite(compiled.problem.objective.value), problem.status == cp.USER_LIMIT
    reference = reference_multipliers(compiled, stopping)
    if reference and (moved := compiled.recentred(reference[1])):
        compiled, reference = moved, reference_multipliers(moved, stopping)
    verdict = verify(compiled, objective, reference, stopped, stopping)
    return Outcome(name, "run by CVXPY's own solve", verdict)


def _require_convex(problem: cp.Problem) -> None:
    if not isinstance(problem, cp.Problem):
        raise InputError(f"Expected a cvxpy.Problem, not {type(problem).__name__}.")
    if not problem.variables():
        raise InputError("The problem has no variables. State it with a TrigVariable.")
    if not problem.is_dcp():
        raise InputError("The problem is not convex by CVXPY's rules (DCP). Restate it.")
    if any(each.value is None for each in problem.parameters()):
        raise InputError("A parameter of the problem has no value. Set its `.value` first.")
    if any(map(_is_nested, [problem.objective, *problem.constraints])):
        raise InputError(
            "partial_optimize is not supported. Put its objective and constraints in the problem."
        )


def _is_nested(node: Any) -> bool:
    return isinstance(node, PartialProblem) or any(map(_is_nested, node.args))


def _memory(problem: cp.Problem) -> Memory:
    if problem not in _memories:
        overs = find_overs(problem)
        _memories[problem] = Memory(Exchange(overs) if overs else None)
    return _memories[problem]


@blas_threads()
def _compile(problem: cp.Problem, memory: Memory) -> Compiled:
    if memory.exchange:
        return Compiled(problem, memory.exchange.canonical(problem))
    canonical = memory.canonical.refreshed() if memory.canonical else Canonical(problem)
    compiled = Compiled(problem, canonical, earlier=memory.precedent)
    if compiled.precedent:
        memory.canonical, memory.precedent = canonical, compiled.precedent
    return compiled


class _Attempt:
    """One solve. `name` becomes that of the solver that runs."""

    def __init__(self, problem: cp.Problem, memory: Memory, name: str, stopping: Stopping) -> None:
        self.problem, self.name, self.stopping = problem, name, stopping
        self.memory, self.asked, self.reason = memory, name, "named"
        self.verifying, self._closeness = 0.0, 1.0
        self.iterations: int | None = None
        self._prover: Any = None
        self._compiled: Compiled | None = None

    def solve(self) -> Outcome:
        """Solve again if there is no proof, and an unseen direction may be why."""
        try:
            outcome = self._judged()
        except SolverError as error:
            if isinstance(error, InfeasibleError) or not self._starts_anchoring():
                raise
        else:
            if outcome.verdict.status in ("optimal", "stopped") or not self._starts_anchoring():
                return outcome
        return self._judged()

    def _starts_anchoring(self) -> bool:
        compiled, memory = self._compiled, self.memory
        if memory.anchoring or compiled is None or self.stopping.remaining <= 0:
            return False
        with suppress(SolverError, LimitError):
            memory.anchoring = bool(len(anchors(compiled.program, compiled.constants)))
        return memory.anchoring

    def _judged(self) -> Outcome:
        compiled, solution = self._by_exchange() if self.memory.exchange else self._once()
        objective = self._store(compiled, solution)
        if self.name == "torus":
            verdict = self._verify(compiled, solution, objective, (self._prover, solution))
            unproved = verdict.status in ("feasible", "inaccurate") and not self.memory.exchange
            if unproved and (exact := lightened(compiled.program, self.stopping).solution):
                objective = self._store(compiled, exact)
                verdict = self._verify(compiled, exact, objective, (self._prover, exact))
            return Outcome(self.name, self.reason, verdict)
        reference = None
        for passes in range(1, MOST_PASSES + 1):
            began = time.perf_counter()
            reference = reference or reference_multipliers(
                compiled, self.stopping, solution, objective
            )
            verdict = self._verify(compiled, solution, objective, reference)
            self.verifying += time.perf_counter() - began
            limited = bool(self.stopping.options) or self.stopping.remaining <= 0
            limited |= solution.stopped and self.memory.exchange is not None
            if verdict.status not in STATUSES or limited or passes == MOST_PASSES:
                break
            if self.memory.exchange:  # a closer answer has other extrema
                self._closeness *= CLOSER
                (compiled, solution), reference = self._by_exchange(), None
            else:
                solution = self._generally(compiled.program, self.stopping, solution)
            objective = self._store(compiled, solution)
        return Outcome(self.name, self.reason, verdict, self.verifying)

    def _verify(
        self,
        compiled: Compiled,
        answer: Solution,
        objective: float,
        dual: tuple[Prover, Solution] | None,
    ) -> Verdict:
        exchange, stopping = self.memory.exchange, self.stopping
        gain, doubt = (exchange.gain, exchange.doubt()) if exchange else (0.0, 0.0)
        return verify(compiled, objective, dual, answer.stopped, stopping, gain, answer.x, doubt)

    def _once(self, share: float = 1.0) -> tuple[Compiled, Solution]:
        """Compile, and solve to this `share` of the tolerance."""
        ours = self.asked in ("auto", "torus") and not self.memory.exchange
        compiled = abridged(self.problem, self.stopping) if ours else None
        compiled, solution = self._solve(compiled or _compile(self.problem, self.memory), share)
        for _ in range(MOST_CENTRINGS):
            if solution.stopped or not (moved := compiled.recentred(solution)):
                break
            compiled, solution = self._solve(moved, share)
        return compiled, solution

    def _solve(self, compiled: Compiled, share: float) -> tuple[Compiled, Solution]:
        if self.memory.anchoring and len(rows := anchors(compiled.program, compiled.constants)):
            compiled = compiled.anchored(rows)
        self._compiled = compiled
        self._choose(program := compiled.program)
        if self.name == "torus":
            method, self._prover = method_for(program, self.stopping, self.memory), Prover(program)
            self.stopping = replace(self.stopping, default_tol=method.default_tol)
            solution = method(self._prover, self.stopping.tighter(share))
            size = f"{program.coefficients.stop:,} coefficients"
            chosen = f"it fits the structured solver; {method.name} on {size}"
            self.reason = chosen if self.asked == "auto" else f"named; {method.name}"
        else:
            share = max(share, 1) * self._closeness if general_solver(self.name).accuracy else 1
            solution = self._generally(program, self.stopping.tighter(share))
        require_bounded(compiled, solution, self.stopping)
        return compiled, solution

    def _by_exchange(self) -> tuple[Compiled, Solution]:
        exchange, miss, settled, last = self.memory.exchange, 1.0, 0, None
        assert exchange
        exchange.restart(first_order=self.name == "scs")
        rough = ROUGH_EXCHANGE
        for done in range(MOST_EXCHANGES):
            progress.report("adding extrema", done)
            # While the nodes are far from the extrema, a rough solve finds those as well.
            rough = min(rough, miss / 10) if done > 1 else min(ROUGH_EXCHANGE, miss / 10)
            share = max(0.5, rough / self.stopping.tol) if done else 0.5
            if done and share == 0.5:
                exchange.sharpen()
            try:
                compiled, solution = self._once(share)
            except UnboundedError:
                if done >= 2:
                    raise
                exchange.double()  # the polynomial may have escaped between the nodes
                continue
            if solution.stopped:
                if last:  # a finished round is a better answer than an unfinished one
                    compiled, solution, self._prover = last
                    solution = replace(solution, stopped=True)
                break
            if not (solution.stalled and last and not last[1].stalled):
                last = compiled, solution, self._prover
            levelled = exchange.add_tangents(compiled, solution)
            miss = exchange.refine(self.problem, *compiled.restore(solution))
            if levelled or share != 0.5 or miss > self.stopping.feasibility:
                continue
            with exchange.estimated():
                if miss and not self._holds(compiled, solution, miss):
                    continue
            holds = self._holds(compiled, solution, miss)
            settled += holds
            allowed = allowed_gap(compiled, self.problem.value, self.stopping)
            if holds and (exchange.gain <= allowed / 4 or settled > MOST_SETTLED):
                break
            if not (miss or exchange.probe()):
                break
        if solution.stalled and last and not solution.stopped:  # crowded nodes can stall a solve
            compiled, solution, self._prover = last
        return compiled, solution

    def _holds(self, compiled: Compiled, solution: Solution, miss: float) -> bool:
        """Whether the relaxation's solution does as well between the nodes. It is stored."""
        objective, program = self._store(compiled, solution), compiled.program
        relaxed = program.objective(solution.x, program.values(solution.x))
        excess = compiled.sign * objective - compiled.objective(relaxed)
        strict = self.stopping.tighter(EXCHANGE_FEASIBILITY)
        # On a plateau the enclosure, not the nodes, may be what falls short.
        rule = self.stopping if 0 < miss < strict.feasibility / 10 else strict
        close = excess <= allowed_gap(compiled, objective, self.stopping) / 4
        return bool(close and not violation(compiled, rule))

    def _choose(self, program: Program) -> None:
        found = obstacle(program)
        if self.asked == "torus" and found:
            raise InputError(
                "The torus solver takes linear, quadratic, second-order and exponential cones, "
                f"and this problem has {found}. Use `solver=auto`."
            )
        if self.asked == "auto" and found:
            self.name = integer_solver(program.is_linear) if len(program.integers) else "clarabel"
            self.reason = f"the torus solver does not take {found}"
        elif self.asked == "auto" and is_mostly_sparse(program):
            self.name, self.reason = "clarabel", "most of its unknowns are ordinary variables"
        elif self.asked == "auto":
            self.name = "torus"

    def _generally(
        self, program: Program, stopping: Stopping, earlier: Solution | None = None
    ) -> Solution:
        needed = BYTES_PER_ENTRY * sum(entries(each.operator) for each in program.transforms)
        require_memory(needed, self.name, "Use `solver=torus`, which forms no such matrix.")
        progress.report(f"solving with {self.name}")
        try:
            return solve_generally(program, general_solver(self.name), stopping, earlier)
        except (InfeasibleError, UnboundedError) as claim:
            confirm(claim, self.name, program, stopping)

    @blas_threads()
    def _store(self, compiled: Compiled, solution: Solution) -> float:
        """Write the solution into the problem, and return its objective there."""
        program, problem = compiled.program, compiled.problem
        self.iterations = solution.iterations
        values = program.values(_finite(solution.x))
        miss = program.equality_error(values)
        if miss > EQUALITY_TOL + program.rounding and self.name == "torus" and not solution.stopped:
            raise SolverError(
                f"The equalities cannot be met to {EQUALITY_TOL:g} of the data's scale in double "
                f"precision: the answer misses by {miss:.1e}. Raise `degree`, lower `order`, or "
                "allow an error with `estimator=smooth`."
            )
        primal, duals = compiled.restore(solution)
        if len(program.integers):
            problem.unpack(Unpacked(cp.INFEASIBLE, None, {}, {}, {}))  # which clears the duals
            duals = {}
        own = compiled.sign * compiled.objective(program.objective(solution.x, values))
        with np.errstate(all="ignore"):
            problem.unpack(Unpacked(cp.OPTIMAL, own, primal, duals, {}))
        if not np.isfinite(problem.value):  # rounding has put an argument outside its domain
            problem._value = own
        return float(problem.value)


def _finite(numbers: Any) -> Any:
    if numbers is None or not np.isfinite(numbers).all():
        raise SolverError("The solver's answer is not finite. Check the problem's constants.")
    return numbers
