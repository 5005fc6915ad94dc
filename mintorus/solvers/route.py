"""From a statement to a verified answer: choose the solver, run it, and judge what it returns."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from mintorus.errors import InputError, LimitError, SolverError
from mintorus.modelling.affine import Unstructured
from mintorus.modelling.expressions import BYTES_PER_ENTRY
from mintorus.modelling.program import Program, Solution
from mintorus.modelling.reader import read
from mintorus.modelling.variable import variable
from mintorus.runtime import progress
from mintorus.runtime.arrays import Floats
from mintorus.runtime.limits import require_memory
from mintorus.solvers.freeform import Rescaled, operators
from mintorus.solvers.general import solve_generally
from mintorus.solvers.separable import entries
from mintorus.solvers.stopping import EQUALITY_TOL, Stopping
from mintorus.solvers.structured import method_for
from mintorus.solvers.table import GeneralSolver, general_solver, raise_for_status
from mintorus.solvers.two_norms import TwoNorms
from mintorus.solvers.verify import Verdict, judge, verify


class Outcome(NamedTuple):
    solver: str
    reason: str
    verdict: Verdict


def solver_name(solver: object, stopping: Stopping) -> str:
    """The name in lower case, once it is known that this solver can be used with `stopping`."""
    name = str(solver).lower()
    if name not in ("auto", "torus"):
        general_solver(name).options(stopping)
    return name


def run(problem: cp.Problem, name: str, stopping: Stopping) -> Outcome:
    """Solve `problem`, and leave the answer in its variables."""
    T = variable(problem)
    if not problem.is_dcp():
        raise InputError("The problem is not convex by CVXPY's rules (DCP). Restate it.")
    try:
        program = read(problem)
    except Unstructured as obstacle:
        if pair := TwoNorms.read(problem):
            return _run_two_norms(pair, name, stopping)
        return _run_freeform(problem, name, stopping, str(obstacle))
    if name in ("auto", "torus"):
        method = method_for(program, stopping)
        stopping = replace(stopping, default_tol=method.default_tol)
        solution = method(program, stopping)
        witness: Solution | None = solution
        chosen = f"it fits the structured solver; {method.name} on {T.space.size:,} coefficients"
        reason = chosen if name == "auto" else f"named; {method.name}"
        name = "torus"
    else:
        solver = _general(problem, name, "Use `solver=torus`, which forms no such matrix.")
        witness, reason = _witness(program, stopping), "named"
        optimum = program.objective.value(witness.u) if witness else None
        solution = solve_generally(program, solver, stopping, optimum)
    coefficients = _finite(program.units.coefficients(solution.u))
    _require_equalities(program, coefficients, solution.stopped)
    T.unknowns.save_value(coefficients)
    return Outcome(name, reason, verify(program, coefficients, witness, solution.stopped, stopping))


def review(problem: cp.Problem, stopping: Stopping) -> Outcome:
    """Judge the values that CVXPY's own `solve` left in the variables."""
    T = variable(problem)
    if problem.solver_stats is None:
        raise InputError(
            "mt.result verifies the answer of CVXPY's own problem.solve(), and this problem has "
            "not been solved by that. mt.solve(problem) returns a verified fit itself."
        )
    name = problem.solver_stats.solver_name.lower()
    raise_for_status(problem, name)
    stopped, coefficients = problem.status == cp.USER_LIMIT, _finite(T.unknowns.value)
    try:
        program = read(problem)
        verdict = verify(program, coefficients, _witness(program, stopping), stopped, stopping)
    except Unstructured:
        if pair := TwoNorms.read(problem):
            verdict = pair.judge(coefficients, stopped, stopping)
        else:
            verdict = _judge_freeform(Rescaled(problem), stopped, stopping)
    return Outcome(name, "run by CVXPY's own solve", verdict)


def _run_two_norms(pair: TwoNorms, name: str, stopping: Stopping) -> Outcome:
    require_memory(pair.bytes, name, "Lower `degree`, or use fewer samples.")
    reason = "named"
    if name in ("auto", "torus"):
        why = "it is a sum of two 2-norms" if name == "auto" else reason
        name, reason = "torus", f"{why}; one singular value decomposition"
        coefficients, stopped = pair.minimiser, False
    else:
        coefficients, stopped = pair.solve_with(general_solver(name), stopping)
    pair.T.unknowns.save_value(_finite(coefficients))
    return Outcome(name, reason, pair.judge(coefficients, stopped, stopping))


def _run_freeform(problem: cp.Problem, name: str, stopping: Stopping, obstacle: str) -> Outcome:
    if name == "torus":
        raise InputError(
            f"The torus solver takes sup norms, squared norms, equalities and bounds, and this "
            f"problem has {obstacle}. Use `solver=auto`."
        )
    reason = "named"
    if name == "auto":
        name = "highs" if problem.is_mixed_integer() else "clarabel"
        reason = f"the structured solver does not take {obstacle}"
    solver = _general(problem, name, "Lower `degree`, or restate it for the torus solver.")
    rescaled = Rescaled(problem)
    stopped = rescaled.solve(solver, stopping)
    return Outcome(name, reason, _judge_freeform(rescaled, stopped, stopping))


def _judge_freeform(rescaled: Rescaled, stopped: bool, stopping: Stopping) -> Verdict:
    violation = rescaled.violation()
    status, remark = judge(0 if violation <= stopping.feasibility else violation, stopped, stopping)
    return Verdict(status, float(rescaled.problem.objective.value), None, remark)


def _general(problem: cp.Problem, name: str, remedy: str) -> GeneralSolver:
    require_memory(BYTES_PER_ENTRY * sum(map(entries, operators(problem))), name, remedy)
    progress.report(f"solving with {name}")
    return general_solver(name)


def _witness(program: Program, stopping: Stopping) -> Solution | None:
    """Multipliers for another solver's answer.

    Any multipliers give a valid bound, and the structured solver's give a tight one at a small
    share of the other solver's time. Its coefficients are never returned.
    """
    tighter = Stopping(stopping.tol / 10, stopping.deadline)
    with suppress(SolverError, LimitError):
        return method_for(program, tighter)(program, tighter)
    return None


def _finite(coefficients: Floats) -> Floats:
    if not np.isfinite(coefficients).all():
        raise SolverError("The solver's answer is not finite. Check the problem's constants.")
    return coefficients


def _require_equalities(program: Program, coefficients: Floats, stopped: bool) -> None:
    miss = program.equality_error(program.units.unknowns(coefficients))
    if miss > EQUALITY_TOL + program.units.rounding and not stopped:
        raise SolverError(
            f"The equalities cannot be met to {EQUALITY_TOL:g} of the data's scale in double "
            f"precision: the answer misses by {miss:.1e}. Raise `degree`, lower `order`, or allow "
            "an error with `estimator=smooth`."
        )
