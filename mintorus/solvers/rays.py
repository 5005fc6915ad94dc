"""Whether an answer that has run far off lies on a ray along which the objective falls for ever.

A logarithm or a root falls more slowly than any line, so its cone program has no improving ray, and
no solver can give the usual certificate. The problem as it was written still shows it.
"""

from __future__ import annotations

import math
from dataclasses import replace

import cvxpy as cp
import numpy as np

from mintorus.errors import LimitError, SolverError, UnboundedError
from mintorus.modelling.compiled import Compiled
from mintorus.modelling.entries import Entries
from mintorus.modelling.program import Kind, Program, Solution
from mintorus.solvers.equalities import Equalities
from mintorus.solvers.interior import interior_point, require_feasible
from mintorus.solvers.proof import Prover
from mintorus.solvers.stopping import DEFAULT_TOL, Stopping

FAR = 1e6  # in a scaled program; an unknown this many times smaller than the largest has stayed
STRETCHES = (1e8, 1e16, 1e24, 1e32)
# Of the fall over the stretch before: a logarithm keeps all of it, and a bounded objective cannot.
STEADY = 0.99
RAY_ROUNDING = 1e-13  # a ray that misses by d shows only that the optimum is beyond 1 / d


def require_bounded(compiled: Compiled, solution: Solution, stopping: Stopping) -> None:
    """Look for a ray if `solution` is far off. That overwrites the problem's variables."""
    program = compiled.program
    if len(program.integers) or not FAR < np.abs(solution.x).max(initial=0) < math.inf:
        return
    if not _falls_for_ever(compiled, solution):
        if not (solution.stalled and _has_ray(program, stopping)):
            return
        require_feasible(program, stopping)
    raise UnboundedError("The objective has no minimum. Add a constraint or a penalty.")


def _has_ray(program: Program, stopping: Stopping) -> bool:
    """Whether some direction lowers the cost by one, stays in the cones and moves no square."""
    columns = np.flatnonzero(program.cost)
    if program.count(Kind.EXP, Kind.PSD) or not len(columns):
        return False
    descent = Entries(np.zeros(len(columns), int), columns, program.cost[columns])
    recession = replace(
        program,
        entries=descent.joined(program.entries._replace(row=program.entries.row + 1)),
        offset=np.r_[1.0, np.zeros(program.rows)],
        kinds=np.r_[Kind.ZERO, np.maximum(program.kinds, Kind.ZERO)],
        places=np.r_[0, program.places],
        weights=np.zeros(program.rows + 1),
        cost=np.zeros(program.columns),
    )
    try:
        values = recession.values(interior_point(Prover(recession), stopping).x)
    except (SolverError, LimitError):
        return False
    return max(recession.violation(values), recession.equality_error(values)) <= RAY_ROUNDING


def _falls_for_ever(compiled: Compiled, solution: Solution) -> bool:
    """Whether `solution` stays feasible when stretched, and its objective does not level off."""
    program, sizes = compiled.program, np.abs(solution.x)
    running, equalities, values = FAR * sizes > sizes.max(), Equalities(program), []
    with np.errstate(all="ignore"):
        for stretch in STRETCHES:
            x = program.complete(equalities.project(solution.x * np.where(running, stretch, 1)))
            values.append(_objective(compiled, replace(solution, x=x)))
            if not math.isfinite(values[-1]):
                return False
    falls = -np.diff(values)
    return bool(falls[0] > DEFAULT_TOL * abs(values[0]) and (falls[1:] > STEADY * falls[:-1]).all())


def _objective(compiled: Compiled, solution: Solution) -> float:
    """What is minimised, at a point that meets the equalities; infinity if it is not feasible."""
    problem, primal = compiled.problem, compiled.restore(solution)[0]
    for each in problem.variables():
        if not np.isfinite(np.abs(primal[each.id]).max()):
            return math.inf
        each.save_value(primal[each.id])
    sides = [problem.objective.expr, *(side for each in problem.constraints for side in each.args)]
    for each in (*(limit for side in sides for limit in side.domain), *problem.constraints):
        if not isinstance(each, cp.constraints.Equality | cp.Zero) and np.any(each.violation()):
            return math.inf
    return compiled.sign * float(problem.objective.value)
