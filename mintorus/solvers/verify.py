"""What an answer is really worth. This is the one place that decides a status.

The objective and the constraints are recomputed as the user wrote them, from the values of the
variables. The bound comes from the multipliers of the cone program, through `proof`.
"""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np

from mintorus.errors import LimitError, SolverError
from mintorus.modelling.compiled import Compiled
from mintorus.modelling.program import Program, Solution
from mintorus.results.result import Status
from mintorus.runtime.arrays import EPS, Floats
from mintorus.solvers.interior.rays import FAR
from mintorus.solvers.perturbed import lightened, with_slater_points
from mintorus.solvers.proof.prover import Prover
from mintorus.solvers.stopping import (
    DEFAULT_TOL,
    EQUALITY_TOL,
    RESOLUTION,
    Stopping,
    hidden_by_rounding,
    negligible,
)
from mintorus.solvers.structured import is_mostly_sparse, obstacle, solve_closely

# An answer that breaks a constraint by this share of the data's scale is no answer.
GROSS_VIOLATION = 1e-3
EVALUATION = 1e-14  # the rounding of a residual, as a share of the data's scale
MOST_EXCUSED = 1e-4  # of the objective, by the rounding of terms that are not squares


@dataclass(frozen=True)
class Verdict:
    """The status, with the objective and the proven bound on its optimum in the user's units."""

    status: Status
    objective: float
    bound: float | None
    remark: str | None = None
    tol: float = DEFAULT_TOL


def verify(
    compiled: Compiled,
    objective: float,
    dual: tuple[Prover, Solution] | None,
    stopped: bool,
    stopping: Stopping,
    gain: float = 0.0,
    answer: Floats | None = None,
    doubt: float = 0.0,
) -> Verdict:
    """Judge the values that the problem's variables hold, at which it has this `objective`.

    `gain` estimates how much of it is owed to passing a limit between the nodes of an `over`.
    `doubt` is how much the enclosures of those may have added to it. `answer` is the variables'
    values as a point of the program.
    """
    broken = violation(compiled, stopping)
    if broken > max(GROSS_VIOLATION, stopping.tol) or math.isnan(broken):
        cause = (
            "stopped at a limit while it still broke" if stopped else "gave an answer that breaks"
        )
        advice = "If the constraints are too tight, loosen them or raise `degree`."
        if answer is not None and (size := np.abs(answer).max(initial=0)) > FAR:
            advice = (
                f"Its variables have run to {size:.0e} times that scale, so any optimum may be "
                "too far off for double precision. Limit them, or lower `degree`."
            )
        raise SolverError(
            f"The solver {cause} a constraint by {broken:.2g} of the data's scale. "
            + ("Allow it more time. " if stopped else "")
            + advice
        )
    tol, value = stopping.tol, compiled.sign * objective
    allowed = allowed_gap(compiled, objective, stopping)
    proven, estimate, stalled, resolution = _known_bound(compiled), value, False, EVALUATION
    gap, exact_penalty = value - proven, False
    if dual is not None and gap > allowed:
        prover, solution = dual
        bound = prover.bound(solution, enough := compiled.in_program(value - allowed))
        unproved = not (prover.proved or stopped) and bound.estimate >= enough
        for centred in with_slater_points(prover, solution, stopping) if unproved else ():
            bound = prover.bound(centred, enough)
            if prover.proved:
                break
        proven = max(proven, _in_user_units(compiled, bound.proven))
        gap = value - proven
        if gap > allowed and answer is not None:
            gap = min(gap, _gap_at(compiled, prover, replace(solution, x=answer), value, enough))
        if gap > allowed and not stopped:
            lighter = lightened(compiled.program, stopping)
            proven = max(proven, _in_user_units(compiled, lighter.bound))
            gap, exact_penalty = min(gap, value - proven), lighter.solution is solution
        estimate, stalled = compiled.objective(bound.estimate), solution.stalled
        resolution = RESOLUTION if solution.direct else EVALUATION
    share = gap / (abs(value) or 1)
    remark: str | None = (
        "The constraints hold, but no bound proves that the objective is the least."
    )
    if math.isfinite(gap):
        remark = f"The proven relative gap is {share:.2g}, and tol is {tol:g}."

    status: Status
    if stopped:
        status, remark = "stopped", "The solver stopped at a limit of time or iterations."
    elif broken:
        status, remark = (
            "inaccurate",
            f"A constraint is broken by {broken:.1e} of the data's scale.",
        )
    elif gap < -allowed - _rounding(compiled, value) * (not _swamped(compiled, value)):
        status, remark = "inaccurate", "The objective is below its optimum, by a broken constraint."
    elif gap <= allowed < gain:
        status, remark = (
            "feasible",
            "The constraints hold to the tolerance, but leave so little room that the objective "
            f"may be below its optimum, by roughly {gain:.1g}.",
        )
    elif tol * abs(value) < gap <= allowed < abs(value) and np.any(
        compiled.program.level_roundings
    ):
        status, remark = "feasible", f"{remark} Variables this far from zero hold no more digits."
    elif gap <= allowed:
        status, remark = "optimal", remark if DEFAULT_TOL < share <= tol else None
    elif exact_penalty:
        status = "feasible" if share <= MOST_EXCUSED else "inaccurate"
        remark = (
            "The variables are optimal, and the heavy penalty is zero but for rounding. Its weight "
            f"makes that {share:.2g} of the objective; as a constraint it would add nothing."
        )
    elif (
        stalled
        or _swamped(compiled, value)
        or not abs(value - estimate) <= allowed + doubt + _rounding(compiled, value, resolution)
    ):
        status = "inaccurate"
        remark = remark if math.isfinite(gap) else "The solver did not reach its tolerance."
    else:
        status = "feasible"
        if gap <= allowed + _rounding(compiled, value, RESOLUTION):
            remark = f"{remark} Rounding in double precision keeps the proof from being closer."
    bounded = compiled.sign * min(proven, value) if math.isfinite(proven) else None
    return Verdict(status, objective, bounded, remark, tol)


def reference_multipliers(
    compiled: Compiled, stopping: Stopping, own: Solution | None = None, objective: float = 0.0
) -> tuple[Prover, Solution] | None:
    """Multipliers that bound the optimum closely, to judge another solver's answer by.

    Its `own` serve if they prove enough. Otherwise the torus solver supplies them, at a small share
    of the other solver's time. The coefficients that it finds are never returned.
    """
    program = compiled.program
    if obstacle(program):
        return None
    prover = Prover(program)
    if own is not None:
        enough = compiled.in_program(compiled.sign * objective - stopping.tol * abs(objective) / 10)
        if prover.bound(own, enough, thorough=False).proven >= enough or is_mostly_sparse(program):
            return prover, own
    with suppress(SolverError, LimitError):
        return prover, replace(solve_closely(prover, stopping), stalled=False, direct=False)
    return None if own is None else (prover, own)


def _in_user_units(compiled: Compiled, bound: float) -> float:
    return compiled.objective(bound) if bound > -math.inf else bound


def _gap_at(
    compiled: Compiled, prover: Prover, answer: Solution, value: float, enough: float
) -> float:
    """The gap that is proved for the exact objective at `answer`, of which `value` is a rounding.

    Whatever `value` has over the program's own objective there counts in full.
    """
    own = compiled.program.objective(answer.x, compiled.program.values(answer.x))
    least = _in_user_units(compiled, own - prover.bound(answer, enough, thorough=False).gap)
    return max(value, compiled.objective(own)) - least


def allowed_gap(compiled: Compiled, objective: float, stopping: Stopping) -> float:
    return stopping.tol * abs(objective) + compiled.difference(negligible(compiled.program))


def _known_bound(compiled: Compiled) -> float:
    """What the form of the objective shows by itself."""
    program, expression = compiled.program, compiled.problem.objective.expr
    if not program.has_objective:
        return compiled.objective(program.constant)
    signed = expression.is_nonneg() if compiled.sign > 0 else expression.is_nonpos()
    squares = -math.inf if program.cost.any() else compiled.objective(program.constant)
    return max(squares, 0.0 if signed else -math.inf)


def _linear_rounding(program: Program) -> float:
    return float(np.abs(program.cost).sum() * (EVALUATION + program.rounding))


def _swamped(compiled: Compiled, value: float) -> bool:
    """Whether the rounding of a heavy term hides the others, so that no estimate can be trusted."""
    return _linear_rounding(compiled.program) > MOST_EXCUSED * abs(compiled.in_program(value))


def _rounding(compiled: Compiled, value: float, resolution: float = EVALUATION) -> float:
    """How much of the objective the rounding of the residuals can explain."""
    program, own = compiled.program, compiled.in_program(value)
    change = hidden_by_rounding(program, own, resolution) + _linear_rounding(program)
    return compiled.objective(own + change) - compiled.objective(own)


def violation(compiled: Compiled, stopping: Stopping) -> float:
    """The worst miss of a constraint that is beyond its tolerance, as a share of its size."""
    worst, rounding = 0.0, compiled.program.rounding
    for constraint in compiled.problem.constraints:
        with np.errstate(all="ignore"):
            misses = np.abs(np.asarray(constraint.violation()))
        if not misses.any():
            continue
        equality = isinstance(constraint, cp.constraints.Equality | cp.Zero)
        limit = (EQUALITY_TOL if equality else stopping.feasibility) + rounding
        sides = [np.abs(side.value) for side in constraint.args]
        magnitude = max(np.max(side, where=np.isfinite(side), initial=0) for side in sides)
        sizes = np.abs(compiled.constraint_sizes.get(constraint.id, 0.0))
        if np.shape(sizes) != misses.shape:
            sizes = np.max(sizes)
        shares = np.maximum(misses - 8 * EPS * magnitude, 0) / np.where(
            sizes > 0, sizes, magnitude or 1
        )
        if not (share := float(shares.max())) <= max(limit, worst):
            worst = share
    return worst
