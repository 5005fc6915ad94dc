"""The general solvers, and how each is told the tolerance and the time limit."""

import math
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from threading import Thread
from typing import Any

import cvxpy as cp
import numpy as np

from mintorus.errors import InfeasibleError, InputError, SolverError, UnboundedError
from mintorus.runtime.threads import ignoring
from mintorus.solvers.stopping import Stopping

# A solver measures its own residuals, in its own scaling. It is asked for this much more than the
# tolerance, which is then checked on its answer.
HEADROOM = 1e-3
LOOSER = 100  # after a breakdown


class BreakdownError(SolverError):
    """The solver failed by itself, and claimed nothing about the problem."""


@dataclass(frozen=True)
class GeneralSolver:
    name: str
    about: str = "through CVXPY, with its own defaults"
    accuracy: Callable[[float], dict[str, Any]] | None = None
    time_option: str | None = None
    interrupted: Callable[[Any], bool] = lambda _: False  # for those that trap Ctrl-C themselves
    limited: Callable[[Any], bool] = lambda _: False  # for those that hide a limit in their status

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
        return options | dict(stopping.options)

    def run(self, problem: cp.Problem, stopping: Stopping) -> bool:
        """Solve `problem` in place, and say whether the solver stopped at a limit."""
        try:
            return self._run(problem, stopping)
        except UnboundedError:
            # A solver's proof of that shows only that the dual problem is infeasible.
            self._run(
                cp.Problem(cp.Minimize(0 * problem.variables()[0].sum()), problem.constraints),
                stopping,
            )
            raise
        except BreakdownError:
            if not self.accuracy:
                raise
            # An answer to fewer digits may still pass verification, or serve as a start.
            return self._run(problem, stopping.tighter(min(LOOSER, 0.1 / stopping.tol)))

    def _run(self, problem: cp.Problem, stopping: Stopping) -> bool:
        options = self.options(stopping)
        if problem.is_mixed_integer() and "highs_options" not in stopping.options:
            options.pop("highs_options", None)  # an older HiGHS's interior point ignores integers
        try:
            data, chain, inverse = problem.get_problem_data(self.name.upper(), solver_opts=options)
        except cp.SolverError as error:
            raise InputError(f"{self.name} cannot take this problem. {_advice(problem)}") from error
        verbose = bool(options.pop("verbose", False))
        try:
            raw = _interruptibly(
                lambda: chain.solve_via_data(problem, data, verbose=verbose, solver_opts=options)
            )
            if self.interrupted(raw):
                raise KeyboardInterrupt
            # Verification replaces this guess with a measured gap, and warns itself.
            with ignoring("Solution may be inaccurate"), ignoring(r"\s*The problem is either"):
                problem.unpack_results(raw, chain, inverse)
        except (cp.SolverError, TypeError, ValueError) as error:
            if (given := dict(stopping.options)) and not isinstance(error, cp.SolverError):
                raise InputError(
                    f"{self.name} refused its `solver_options` {given}: {error}"
                ) from error
            if stopping.remaining <= 0:
                raise SolverError(
                    f"{self.name} stopped at a limit of time with no answer. Allow it more time."
                ) from error
            why = str(error).split(". ")[0]
            raise BreakdownError(
                f"{self.name} gave no answer: {why}. Try `solver=auto`."
            ) from error
        stopped = problem.status == cp.USER_LIMIT or stopping.remaining <= 0 or self.limited(raw)
        if stopped and problem.status not in (cp.INFEASIBLE, cp.UNBOUNDED):
            for each in problem.variables():  # at a limit, a claim of no solution is only a guess
                each.save_value(np.zeros(each.shape) if each.value is None else each.value)
        else:
            raise_for_status(problem, self.name)
        return stopped


def _advice(problem: cp.Problem) -> str:
    """Which of the installed solvers can take `problem`."""
    able = []
    for name in sorted({*_installed()} - {"ecos_bb"}):  # whose answers are often wrong
        with suppress(cp.SolverError):
            problem.get_problem_data(name.upper())
            able.append(name)
    if able:
        return f"Use one of: {', '.join(able)}."
    return (
        "HiGHS takes integer variables only in a linear problem. Restate it with 1-norms or sup "
        "norms, or install SCIP (pip install pyscipopt) and use `solver=scip`."
    )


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
            f"{solver} found that nothing meets all the constraints. Loosen them, or raise "
            "`degree` or `noise`."
        )
    if problem.status in (cp.UNBOUNDED, cp.UNBOUNDED_INACCURATE):
        raise UnboundedError(f"{solver} found no minimum. Add a constraint or a penalty.")
    if problem.status == cp.settings.INFEASIBLE_OR_UNBOUNDED:
        raise SolverError(f"{solver} found no solution or no minimum. `solver=auto` tells which.")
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
                "mip_rel_gap": tol / HEADROOM,
                "mip_abs_gap": 0.0,
                "qp_iteration_limit": 5000,  # either method can cycle for ever on a stiff problem
                "ipm_iteration_limit": 1000,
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
            limited=lambda raw: "reached" in raw["info"]["status"],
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


def integer_solver(linear: bool) -> str:
    """HiGHS, unless the problem is not linear and a solver for such problems is installed."""
    able = [name for name in ("gurobi", "mosek", "cplex", "xpress", "scip") if name in _installed()]
    return able[0] if able and not linear else "highs"


def describe_solvers() -> list[dict[str, Any]]:
    """One record for each solver that is built in or installed."""
    own = "uses fast transforms; linear, quadratic, second-order and exponential cones"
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
