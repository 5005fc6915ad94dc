"""The problem factory: build a statement, solve it, verify the answer, certify it."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import cvxpy as cp

from mintorus.errors import InputError
from mintorus.estimators.recovery.assumed import options_from
from mintorus.factory.estimators import Estimator, estimator_named
from mintorus.modelling.variable import require_samples, variable
from mintorus.results.fit import Fit
from mintorus.solvers.route import Outcome, review, run, solver_name
from mintorus.solvers.stopping import DEFAULT_TOL, Stopping
from mintorus.solvers.verify import between_nodes
from mintorus.torus.samples import Samples

Assumptions = Mapping[str, Any] | None


def fit(
    samples: Samples,
    estimator: str = "smooth",
    *,
    solver: str = "auto",
    tol: float | None = None,
    time_limit: float | None = None,
    assume: Assumptions = None,
    **options: Any,
) -> Fit:
    """Fit `samples` with the named estimator and its `options`, such as `degree`.

    `tol` is the relative gap to prove, and `time_limit` is in seconds. `assume` holds the
    arguments of `Fit.certify`, and sets the fit's `certificate`.
    """
    chosen, name, stopping = prepare(estimator, solver, tol, time_limit, assume, **options)
    if "model_class" in chosen.options:
        options = options_from(assume, options)
    built = _build(chosen, samples, name, stopping, options)
    return _finish(built if isinstance(built, Fit) else _solve(built, name, stopping), assume)


def prepare(
    estimator: str,
    solver: str = "auto",
    tol: float | None = None,
    time_limit: float | None = None,
    assume: Assumptions = None,
    **options: Any,
) -> tuple[Estimator, str, Stopping]:
    """Check what can be checked of `fit`'s settings without the samples, and start the clock."""
    chosen, stopping = estimator_named(estimator), Stopping.of(tol, time_limit)
    name = solver_name(solver, stopping)
    chosen.check(options)
    _assumed(assume)
    if not chosen.solves and (name != "auto" or tol is not None or time_limit is not None):
        raise InputError(
            f"The estimator {chosen.name} has no choice of solver. Leave out `solver`, `tol` and "
            "`time_limit`."
        )
    return chosen, name, stopping


def problem(
    estimator: str,
    samples: Samples,
    *,
    solver: str = "auto",
    tol: float | None = None,
    **options: Any,
) -> cp.Problem:
    """The named estimator's CVXPY problem. Any earlier steps are solved with `solver` to `tol`."""
    chosen, name, stopping = prepare(estimator, solver, tol, **options)
    if not chosen.convex:
        raise InputError(f"The estimator {chosen.name} is not a convex problem. Use mt.fit.")
    return _build(chosen, samples, name, stopping, options)


def solve(
    problem: cp.Problem,
    solver: str = "auto",
    *,
    tol: float | None = None,
    time_limit: float | None = None,
    assume: Assumptions = None,
) -> Fit:
    """Solve a problem that is written with a TrigVariable. The settings are those of `fit`."""
    stopping = Stopping.of(tol, time_limit)
    return _finish(_solve(problem, solver_name(solver, stopping), stopping), assume)


def result(problem: cp.Problem, *, tol: float | None = None, assume: Assumptions = None) -> Fit:
    """Verify the answer that CVXPY's own `problem.solve` found."""
    stopping = Stopping.of(tol, None)
    return _finish(_record(problem, review(problem, stopping), stopping), assume)


def _build(
    estimator: Estimator, samples: Samples, solver: str, stopping: Stopping, options: dict[str, Any]
) -> Any:
    step = partial(_solve, solver=solver, stopping=stopping)
    built = estimator.build(require_samples(samples), step, options)
    if isinstance(built, cp.Problem):
        origin = variable(built).origin
        origin.estimator, origin.problem = estimator.name, built
    return built


def _solve(problem: cp.Problem, solver: str, stopping: Stopping) -> Fit:
    return _record(problem, run(problem, solver, stopping), stopping)


def _record(problem: cp.Problem, outcome: Outcome, stopping: Stopping) -> Fit:
    T, verdict = variable(problem), outcome.verdict
    origin, tol = T.origin, stopping.given_tol or verdict.tol
    estimator, notes = origin.estimator, origin.notes
    as_built = origin.problem is not None and _parts(problem) == _parts(origin.problem)
    if origin.problem is not None and not as_built:
        # The theorems about an estimator say nothing of a changed one.
        estimator, notes = "custom", [f"A changed {estimator} problem.", *notes]
    found = Fit(
        model=T.value,
        samples=T.samples,
        estimator=estimator,
        status=verdict.status,
        settings=origin.settings | ({} if tol == DEFAULT_TOL else {"tol": tol}),
        degree=T.degree,
        solver=outcome.solver,
        solver_reason=outcome.reason,
        objective=verdict.objective,
        lower_bound=verdict.bound,
        grid_violation=between_nodes(problem),
        notes=(*notes, verdict.remark) if verdict.remark else tuple(notes),
        spread=origin.spread,
    )
    return origin.finish(found) if as_built and origin.finish else found


def _parts(problem: cp.Problem) -> list[int]:
    return [id(problem.objective), *sorted(map(id, problem.constraints))]


def _finish(found: Fit, assume: Assumptions) -> Fit:
    if found.failed:
        warnings.warn(f"This fit is not optimal: its status is {found.status}.", stacklevel=3)
    if assume is None:
        return found
    classes, keywords = _assumed(assume)
    return replace(found, certificate=found.certify(*classes, **keywords))


def _assumed(assume: Assumptions) -> tuple[Any, dict[str, Any]]:
    """The model classes and the keywords for `Fit.certify`."""
    if not isinstance(assume, Mapping | None):
        raise InputError('`assume` must be a dict, such as {"slope": 0.3, "noise": 0.01}.')
    keywords = dict(assume or {})
    return keywords.pop("classes", ()), keywords
