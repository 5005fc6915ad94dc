"""What it takes to call a problem infeasible or unbounded, whichever solver has run."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NoReturn

import cvxpy as cp
import numpy as np

from mintorus.errors import InfeasibleError, SolverError, UnboundedError
from mintorus.modelling.compiled import Compiled
from mintorus.modelling.program import Program, Solution
from mintorus.runtime.threads import blas_threads
from mintorus.solvers.interior.iteration import NO_MINIMUM, find_feasible, require_no_ray
from mintorus.solvers.interior.rays import FAR
from mintorus.solvers.kkt.equalities import Equalities
from mintorus.solvers.stopping import DEFAULT_TOL, Stopping
from mintorus.solvers.structured import is_mostly_sparse, obstacle

STRETCHES = (1e8, 1e16, 1e24, 1e32)
# Of the fall over the stretch before: a logarithm keeps all of it, and a bounded objective cannot.
STEADY = 0.99


def confirm(claim: SolverError, solver: str, program: Program, stopping: Stopping) -> NoReturn:
    """Raise a general solver's `claim` if a ray shows it, or if the torus solver cannot look."""
    if obstacle(program) or is_mostly_sparse(program):
        raise claim
    own = Stopping(deadline=stopping.deadline)
    try:
        with blas_threads(program.coefficients.stop):
            find_feasible(program, own)
            require_no_ray(program, own)
    except type(claim):
        raise claim from None
    missing = "solution" if isinstance(claim, InfeasibleError) else "minimum"
    raise SolverError(f"{solver} found no {missing}, but no ray confirms that. Try `solver=auto`.")


def require_bounded(compiled: Compiled, solution: Solution, stopping: Stopping) -> None:
    """Look for a ray if `solution` is far off."""
    program = compiled.program
    if len(program.integers) or not FAR < np.abs(solution.x).max(initial=0) < math.inf:
        return
    if _falls_for_ever(compiled, solution):
        raise UnboundedError(NO_MINIMUM)
    if solution.stalled and not obstacle(program):
        require_no_ray(program, stopping)


def _falls_for_ever(compiled: Compiled, solution: Solution) -> bool:
    """Whether `solution` stays feasible when stretched, and its objective does not level off.

    A logarithm or a root falls more slowly than any line, so its cone program has no ray. The
    problem as it was written still shows it. This overwrites the problem's variables.
    """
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
