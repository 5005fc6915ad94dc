"""``problem.solve(method="torus")``: the same path as `mt.solve`, with CVXPY's conventions."""

import warnings
from typing import Any

import cvxpy as cp

from mintorus.errors import InfeasibleError, MintorusWarning, SolverError, UnboundedError
from mintorus.solvers.route import run, solver_name
from mintorus.solvers.stopping import Stopping


def solve(
    problem: cp.Problem,
    solver: str | None = None,
    *,
    tol: float | None = None,
    time_limit: float | None = None,
    verbose: bool = False,
    **options: Any,
) -> float:
    """The optimal value, which is infinite if the problem is infeasible or unbounded."""
    stopping = Stopping.of(tol, time_limit, options)
    try:
        outcome = run(problem, solver_name(solver or "auto", stopping), stopping)
    except (InfeasibleError, UnboundedError):
        return problem.value
    except SolverError as error:
        raise cp.SolverError(str(error)) from error
    verdict = outcome.verdict
    if verbose:
        print(f"{outcome.solver} ({outcome.reason}): {verdict.status}, bound {verdict.bound}")
    if verdict.status in ("inaccurate", "stopped"):
        warnings.warn(f"The answer is {verdict.status}. {verdict.remark}", MintorusWarning, 3)
    return problem.value
