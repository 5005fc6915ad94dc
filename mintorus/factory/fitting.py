"""Build an estimator's statement, solve it, verify the answer, and certify it."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import cvxpy as cp

from mintorus.errors import InputError, MintorusWarning
from mintorus.estimators.recovery.assumed import options_from
from mintorus.estimators.statement import Statement
from mintorus.factory.estimators import Estimator, estimator_named
from mintorus.factory.periods import Between, fit_between
from mintorus.factory.side import fitted_side_terms
from mintorus.gp.periods.nearby import note_on_period
from mintorus.modelling.variable import fitted_variable, require_samples, variable
from mintorus.results.fit import Fit
from mintorus.results.result import Result
from mintorus.solvers.route import Outcome, review, run, solver_name
from mintorus.solvers.semi_infinite.overshoot import between_nodes
from mintorus.solvers.stopping import DEFAULT_TOL, Stopping
from mintorus.torus.inputs import Period
from mintorus.torus.samples import Samples

Assumptions = Mapping[str, Any] | None
AnyResult = TypeVar("AnyResult", bound=Result)


def fit(
    samples: Samples,
    estimator: str = "smooth",
    *,
    solver: str = "auto",
    tol: float | None = None,
    time_limit: float | None = None,
    solver_options: Mapping[str, Any] | None = None,
    assume: Assumptions = None,
    between: Sequence[Period] | None = None,
    **options: Any,
) -> Fit:
    """Fit a periodic function to samples.

    Parameters
    ----------
    samples : Samples
        The data, with the period of each input.
    estimator : str, default "smooth"
        "smooth" predicts best, and has error bars. "exact" interpolates. "min-wstar" is the least
        steep function within the noise. "regularized" is the estimator of Theorem 3.3.
        ``mintorus estimators`` lists all of them, with their options.
    solver : str, default "auto"
        "torus", which uses fast transforms, or any that CVXPY has installed, such as "clarabel",
        "ecos", "scs" or "highs".
    tol : float, optional
        The relative gap to prove. By default 1e-6, or 0.01 for a very large problem.
    time_limit : float, optional
        In seconds. By default there is none.
    solver_options : dict, optional
        The named solver's own options, such as ``{"max_iters": 500}``.
    assume : dict, optional
        The arguments of `Fit.certify`, such as ``{"slope": 0.3, "noise": 0.01}``. The fit then
        carries its `certificate`.
    between : (shortest, longest), optional
        Find the period in this range, as `find_period` does, and use it in place of the samples'.
    **options
        The estimator's own settings. One that it would ignore is refused. Most estimators take:

        degree : float, or one for each input
            N, for the frequencies with ``|k| < N`` cycles per period. By default the data decide.
        frequencies : list
            These frequencies and the constant, in place of a degree.
        symmetry : {"even", "odd"}
            What f does when all the periodic inputs change sign.
        noise : float
            A hard bound on the error of every sample, in the units of y.

    Returns
    -------
    Fit
        Call it for values; print it for a summary.

    Raises
    ------
    InputError
        If the data or a setting cannot be used.
    SolverError
        If the solver gives no usable answer. One that misses `tol` gives a `MintorusWarning`.

    Examples
    --------
    >>> import numpy as np, mintorus as mt
    >>> x = np.arange(0, 360, 15)
    >>> data = mt.Samples(x, np.sin(np.radians(x)), period=360)
    >>> print(round(mt.fit(data)(37), 3))
    0.602
    >>> fit = mt.fit(data, "regularized", degree=16, assume={"slope": 0.02, "noise": 0})
    >>> fit.status, fit.certificate.holds
    ('optimal', True)
    """
    options |= {"solver_options": solver_options, "between": between}
    return _warned(Job.of(estimator, solver, tol, time_limit, assume, options).fit(samples))


def problem(
    estimator: str,
    samples: Samples,
    *,
    solver: str = "auto",
    tol: float | None = None,
    **options: Any,
) -> cp.Problem:
    """State an estimator as a CVXPY problem, to read, change or solve.

    Parameters
    ----------
    estimator : str
        The name of a convex estimator, as for `fit`.
    samples : Samples
        The data.
    solver, tol : optional
        As for `fit`. They serve any problem that the estimator solves on the way to this one.
    **options
        The estimator's own settings, as for `fit`.

    Returns
    -------
    cvxpy.Problem
        `solve` gives its Fit, and `variable` its unknown polynomial.

    Examples
    --------
    >>> import mintorus as mt
    >>> data = mt.Samples([0, 90, 200], [1, 3, 2], period=360)
    >>> problem = mt.problem("exact", data, degree=8)
    >>> print(round(mt.solve(problem, solver="clarabel")(90), 6))
    3.0
    """
    for name in options.keys() & {"time_limit", "assume"}:
        raise InputError(f"`{name}` is no part of a problem. Give it to mt.solve.")
    if "between" in options:
        raise InputError("`between` is no part of a problem. Use the samples of mt.find_period.")
    job = Job.of(estimator, solver, tol, None, None, options)
    if not job.estimator.convex:
        raise InputError(f"The estimator {job.estimator.name} is not a convex problem. Use mt.fit.")
    return EstimatorProblem(job.estimator.name, job.build(samples))


def solve(
    problem: cp.Problem,
    solver: str = "auto",
    *,
    tol: float | None = None,
    time_limit: float | None = None,
    solver_options: Mapping[str, Any] | None = None,
    assume: Assumptions = None,
) -> Any:
    """Solve a convex problem, and verify the answer.

    It may hold any number of `TrigVariable`s and ordinary variables. As with CVXPY's own solve, the
    variables' values, the constraints' duals and the problem's status and value are set.

    Parameters
    ----------
    problem : cvxpy.Problem
        From `problem`, or the user's own.
    solver, tol, time_limit, solver_options, assume : optional
        As for `fit`.

    Returns
    -------
    Fit or Result
        A Fit if the problem has just one TrigVariable, made with samples. Its estimator is
        "custom", unless the problem came from `problem` as it is.

    Raises
    ------
    InfeasibleError, UnboundedError
        If the problem has no solution.

    Examples
    --------
    >>> import cvxpy as cp, mintorus as mt
    >>> data = mt.Samples([0, 120, 240], [1, 2, 6], period=360)
    >>> T = mt.TrigVariable(data, degree=1)  # a constant
    >>> fit = mt.solve(cp.Problem(cp.Minimize(cp.norm_inf(T(data.x) - data.y))))
    >>> fit.status, round(fit.objective, 4)
    ('optimal', 2.5)
    """
    stopping = Stopping.of(tol, time_limit, solver_options)
    outcome = run(problem, solver_name(solver, stopping), stopping)
    return _warned(_reported(problem, outcome, stopping, assume))


def result(problem: cp.Problem, *, tol: float | None = None, assume: Assumptions = None) -> Any:
    """Verify the answer that CVXPY's own ``problem.solve()`` found.

    Parameters
    ----------
    problem : cvxpy.Problem
        A solved problem that is written with a `TrigVariable`.
    tol, assume : optional
        As for `fit`.

    Returns
    -------
    Fit or Result
        Its status is recomputed from the coefficients, whatever the solver claimed.
    """
    stopping = Stopping.of(tol, None)
    outcome = review(problem, stopping)
    return _warned(_reported(problem, outcome, stopping, assume))


class EstimatorProblem(cp.Problem):
    """An estimator's problem as users get it. One that they build from its parts is their own."""

    def __init__(self, estimator: str, statement: Statement) -> None:
        super().__init__(statement.problem.objective, statement.problem.constraints)
        self.estimator, self.statement = estimator, statement


@dataclass(frozen=True)
class Job:
    """The settings of `fit`, checked as far as they can be without the samples."""

    estimator: Estimator
    solver: str
    stopping: Stopping
    assume: Assumptions
    options: Mapping[str, Any]
    between: Sequence[Period] | None

    @classmethod
    def of(
        cls,
        estimator: str,
        solver: str,
        tol: float | None,
        time_limit: float | None,
        assume: Assumptions,
        options: Mapping[str, Any],
    ) -> Job:
        """Check the settings, and start the clock."""
        chosen, options = estimator_named(estimator), dict(options)
        stopping = Stopping.of(tol, time_limit, options.pop("solver_options", None))
        solver = solver_name(solver, stopping)
        if (between := options.pop("between", None)) is not None:
            Between.of(between)
        chosen.check(options)
        _require_mapping(assume)
        if not chosen.solves and (solver != "auto" or tol is not None or time_limit is not None):
            raise InputError(
                f"The estimator {chosen.name} has no choice of solver. Leave out `solver`, `tol` "
                "and `time_limit`."
            )
        if "model_class" in chosen.options:
            options = options_from(assume, options)
        return cls(chosen, solver, stopping, assume, options, between)

    def build(self, samples: Samples) -> Any:
        """A convex estimator's Statement, or any other's Fit."""
        return self.estimator.build(require_samples(samples), self.solve, self.options)

    def solve(self, statement: Statement) -> Fit:
        outcome = run(statement.problem, self.solver, self.stopping)
        return _as_fit(self.estimator.name, statement, outcome, self.stopping)

    def fit(self, samples: Samples) -> Fit:
        if self.between is not None:
            return fit_between(require_samples(samples), self.between, self._fit)
        found = self._fit(samples)
        notes = note_on_period(samples)
        return replace(found, notes=(*notes, *found.notes)) if notes else found

    def _fit(self, samples: Samples) -> Fit:
        built = self.build(samples)
        return _certified(self.solve(built) if self.estimator.convex else built, self.assume)


def _reported(
    problem: cp.Problem, outcome: Outcome, stopping: Stopping, assume: Assumptions
) -> Result:
    if isinstance(problem, EstimatorProblem):
        return _certified(_as_fit(problem.estimator, problem.statement, outcome, stopping), assume)
    if fitted_variable(problem):
        return _certified(_as_fit("custom", Statement(problem), outcome, stopping), assume)
    if assume is not None:
        raise InputError("`assume` certifies a fit, which needs one TrigVariable with samples.")
    return Result(**_verified(problem, outcome))


def _verified(problem: cp.Problem, outcome: Outcome, notes: tuple[str, ...] = ()) -> dict[str, Any]:
    """The fields of a Result."""
    verdict = outcome.verdict
    return {
        "status": verdict.status,
        "objective": verdict.objective,
        "lower_bound": verdict.bound,
        "grid_violation": between_nodes(problem),
        "solver": outcome.solver,
        "solver_reason": outcome.reason,
        "verification_seconds": outcome.verifying,
        "notes": (*notes, verdict.remark) if verdict.remark else notes,
    }


def _as_fit(estimator: str, statement: Statement, outcome: Outcome, stopping: Stopping) -> Fit:
    T, verdict = variable(statement.problem), outcome.verdict
    tol = stopping.given_tol or verdict.tol
    choices = statement.choices.with_settings(tol=None if tol == DEFAULT_TOL else tol)
    polynomial = T.value
    assert polynomial is not None
    found = Fit(
        polynomial,
        T.samples,
        estimator,
        settings=choices.settings,
        findings=choices.findings,
        degree=T.degree,
        inference=statement.inference,
        beside=fitted_side_terms(statement, T.samples),
        **_verified(statement.problem, outcome, choices.notes),
    )
    return statement.assess(found) if statement.assess else found


def _certified(found: Fit, assume: Assumptions) -> Fit:
    if assume is None:
        return found
    keywords = dict(_require_mapping(assume))
    return replace(found, certificate=found.certify(*keywords.pop("classes", ()), **keywords))


def _warned(found: AnyResult) -> AnyResult:
    if found.failed:
        message = f"This fit is not optimal: its status is {found.status}."
        warnings.warn(message, MintorusWarning, stacklevel=3)
    return found


def _require_mapping(assume: Assumptions) -> Mapping[str, Any]:
    if not isinstance(assume, Mapping | None):
        raise InputError('`assume` must be a dict, such as {"slope": 0.3, "noise": 0.01}.')
    return assume or {}
