"""The general solvers, and how each is told the tolerance and the time limit."""

import math
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cache
from threading import Thread
from typing import Any

import cvxpy as cp

from mintorus.errors import InfeasibleError, InputError, SolverError, UnboundedError
from mintorus.solvers.stopping import Stopping

# A solver measures its own residuals, in its own scaling. It is asked for this much more than the
# tolerance, which is then checked on its answer.
HEADROOM = 1e-3


@dataclass(frozen=True)
class GeneralSolver:
    name: str
    about: str = "through CVXPY, with its own defaults"
    accuracy: Callable[[float], dict[str, Any]] | None = None
    time_option: str | None = None
    interrupted: Callable[[Any], bool] = lambda _: False  # for those that trap Ctrl-C themselves

    def options(self, stopping: Stopping) -> dict[str, Any]:
        """Its options for `stopping`. A setting that it has no option for is refused."""
        if stopping.given_tol and not self.accuracy:
            raise InputError(f"`tol` cannot be passed on to {self.name}. Leave it out.")
        options = self.accuracy(HEADROOM * stopping.tol) if self.accuracy else {}
        if math.isfinite(stopping.deadline):
            if not self.time_option:
                raise InputError(
                    f"{self.name} has no time limit. Leave out `time_limit`, or use torus, "
                    "clarabel, scs or highs."
                )
            options[self.time_option] = max(stopping.remaining, 1e-3)  # zero means none to SCS
        return options

    def run(self, problem: cp.Problem, stopping: Stopping) -> bool:
        """Solve `problem` in place, and say whether the solver stopped at a limit."""
        try:
            with warnings.catch_warnings():
                # Verification replaces this guess with a measured gap, and warns itself.
                warnings.filterwarnings("ignore", "Solution may be inaccurate")
                options = self.options(stopping)
                data, chain, inverse = problem.get_problem_data(
                    self.name.upper(), solver_opts=options
                )
                raw = _interruptibly(
                    lambda: chain.solve_via_data(problem, data, solver_opts=options)
                )
                if self.interrupted(raw):
                    raise KeyboardInterrupt
                problem.unpack_results(raw, chain, inverse)
        except cp.SolverError as error:
            why = (
                "it reached `time_limit`" if stopping.remaining <= 0 else str(error).split(". ")[0]
            )
            raise SolverError(f"{self.name} gave no answer: {why}. Try `solver=auto`.") from error
        raise_for_status(problem, self.name)
        return problem.status == cp.USER_LIMIT or stopping.remaining <= 0


def _interruptibly(work: Callable[[], Any]) -> Any:
    """Python acts on Ctrl-C only between its own instructions, so compiled code runs aside."""
    future: Future[Any] = Future()

    def aside() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    Thread(target=aside, daemon=True).start()
    return future.result()


def raise_for_status(problem: cp.Problem, solver: str) -> None:
    if problem.status in (cp.INFEASIBLE, cp.INFEASIBLE_INACCURATE):
        raise InfeasibleError(
            f"{solver} found that no polynomial meets all the constraints. Loosen them, or raise "
            "`degree` or `noise`."
        )
    if problem.status in (cp.UNBOUNDED, cp.UNBOUNDED_INACCURATE):
        raise UnboundedError(f"{solver} found no minimum. Add a constraint or a penalty.")
    if any(each.value is None for each in problem.variables()):
        raise SolverError(f"{solver} gave no answer ({problem.status}). Try `solver=auto`.")


GENERAL = {
    solver.name: solver
    for solver in [
        GeneralSolver(
            "clarabel",
            "interior point for cone programs",
            lambda tol: {
                "tol_gap_rel": tol,
                "tol_gap_abs": tol / 100,
                "tol_feas": tol,
                "static_regularization_constant": 1e-6,  # its default fails on free variables
                "accept_unknown": True,  # an answer that stalls just short is judged like any other
            },
            "time_limit",
        ),
        GeneralSolver(
            "ecos",
            "interior point for cone programs",
            lambda tol: {"reltol": tol, "abstol": tol / 100, "feastol": tol, "max_iters": 200},
            interrupted=lambda raw: raw["info"]["exitFlag"] == -4,
        ),
        GeneralSolver(
            "highs",
            "interior point for linear programs; also integer and some quadratic ones",
            lambda tol: {
                "highs_options": {"solver": "ipm", "ipm_optimality_tolerance": max(tol, 1e-12)},
                "qp_iteration_limit": 5000,  # its active-set method can cycle for ever
                "primal_feasibility_tolerance": max(tol, 1e-10),
                "dual_feasibility_tolerance": max(tol, 1e-10),
            },
            "time_limit",
        ),
        GeneralSolver(
            "scs",
            "first-order method for cone programs; slow to reach a tight tolerance",
            lambda tol: {"eps_rel": 3 * tol, "eps_abs": 3 * tol},
            "time_limit_secs",
            interrupted=lambda raw: raw["info"]["status_val"] == -5,
        ),
    ]
}


@cache
def _installed() -> list[str]:
    return sorted(name.lower() for name in cp.installed_solvers())


def general_solver(name: str) -> GeneralSolver:
    if name in _installed():
        return GENERAL.get(name) or GeneralSolver(name)
    usable = ", ".join(["auto", "torus", *_installed()])
    if name in GENERAL or name.upper() in cp.settings.SOLVERS:
        raise InputError(
            f"The solver {name} is not installed. Install it, or use one of: {usable}."
        )
    raise InputError(f"There is no solver {name!r}. Use one of: {usable}.")


def describe_solvers() -> list[dict[str, Any]]:
    """One record for each solver that is built in or installed."""
    own = "reads the statement and uses FFTs; sup norms, squared norms, equalities and bounds"
    others = [
        GENERAL.get(name) or GeneralSolver(name) for name in sorted({*GENERAL, *_installed()})
    ]
    return [
        {"name": "torus", "installed": True, "tol": True, "time_limit": True, "about": own},
        *(
            {
                "name": solver.name,
                "installed": solver.name in _installed(),
                "tol": solver.accuracy is not None,
                "time_limit": solver.time_option is not None,
                "about": solver.about,
            }
            for solver in others
        ),
    ]
