"""mintorus compare"""

from collections.abc import Callable
from dataclasses import replace
from time import perf_counter
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit

from mintorus.cli.job import prediction_errors, with_options
from mintorus.cli.options import (
    AsJson,
    AssumedWithFit,
    DataOptions,
    EstimatorOptions,
    Text,
    option,
)
from mintorus.cli.output import aligned, show
from mintorus.cli.running import BAD_INPUT, FAILED
from mintorus.cli.script import SOLVER_SETTINGS, Script, is_script
from mintorus.errors import InputError, MintorusError
from mintorus.runtime import progress

if TYPE_CHECKING:
    from mintorus.files.problem import Problem
    from mintorus.torus.samples import Samples

WARM_UP_SECONDS = 2  # A shorter run is repeated, since its time may be mostly imports.
SOLVERS = ["torus", "clarabel", "ecos", "highs", "scs"]
FACTS = ("solver", "status", "objective", "lower_bound")
ESTIMATORS = ["smooth", "exact", "regularized"]


def compare(
    file: Annotated[
        str, Argument(metavar="FILE", help="A problem file (.toml or .py), or a table.")
    ],
    method: EstimatorOptions,
    data: DataOptions,
    assumed: AssumedWithFit,
    solvers: Annotated[Text, option("A,B", "Compare these solvers.")] = None,
    estimators: Annotated[Text, option("A,B", "Compare these estimators.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run solvers or estimators side by side.

    By default a problem file is run under each solver, and a table under three estimators. Each
    estimator gets those settings that it takes. Its error is measured on the problem's test file,
    or else by 5-fold cross-validation. A solver's seconds leave out those that verifying it took.

    \b
    Examples:
      mintorus compare problems/example_3_1.toml --solvers torus,ecos
      mintorus compare problems/robust_fit.py
      mintorus compare scan.csv --period 360 --estimators smooth,exact
    """
    from mintorus.files.problem import Problem, read_problem
    from mintorus.files.table import entries

    if is_script(file):
        if estimators:
            raise InputError("A Python file states its own problem. Compare `solvers` on it.")
        return _compare_script(Script.of(file, method, data, assumed), entries(solvers), as_json)
    if file.lower().endswith(".toml"):
        problem = read_problem(file)
    else:
        problem = Problem(file, compare={"estimators": ESTIMATORS})
    wanted = problem.compare or {"solvers": SOLVERS}
    if solvers or estimators:
        wanted = {"solvers": entries(solvers), "estimators": entries(estimators)}
    if method.estimator:
        wanted = {**wanted, "estimators": entries(estimators) or [method.estimator]}
    problem = with_options(replace(problem, compare=wanted), data, method, assumed)
    samples, test = problem.samples(), problem.test_samples()
    variants = _variants(problem)
    records = []
    for done, variant in enumerate(variants):
        progress.report("comparing", done, len(variants))
        with progress.listening(None):
            records.append(_trial(variant, samples, test))
    return _report(records, as_json)


def _compare_script(script: Script, solvers: list[str], as_json: bool) -> None:
    from cvxpy import Problem

    from mintorus.factory.fitting import solve

    names = _known(solvers or ([named] if (named := script.settings.get("solver")) else SOLVERS))
    problem, records = script.problem(), []
    for done, name in enumerate(names):
        progress.report("comparing", done, len(names))
        settings = script.settings | {"solver": name}
        try:
            with progress.listening(None):
                # A copy of the problem starts cold.
                result, times = _timed(
                    lambda s=settings: solve(Problem(problem.objective, problem.constraints), **s)
                )
            records.append({name: getattr(result, name) for name in FACTS} | times)
        except MintorusError as error:
            records.append({"solver": name, **_failure(error)})
    _report(records, as_json)


def _known(solvers: list[str]) -> list[str]:
    from mintorus.solvers.general.table import describe_solvers

    known = ["auto", *(solver["name"] for solver in describe_solvers())]
    for name in solvers:
        if name.lower() not in known:
            raise InputError(f"There is no solver {name!r}. Use one of: {', '.join(known)}.")
    return solvers


def _failure(error: MintorusError) -> dict[str, Any]:
    return {"status": "refused" if isinstance(error, InputError) else "failed", "error": str(error)}


def _variants(problem: "Problem") -> list["Problem"]:
    settings = problem.settings
    solvers: list[Any] = _known(problem.compare.get("solvers", []))
    chosen = problem.estimators()
    taken = {e.name: {*e.options, *(SOLVER_SETTINGS if e.solves else ())} for e in chosen}
    for name in settings.keys() - {"estimator"}.union(*taken.values()):
        raise InputError(f"None of the estimators {', '.join(taken)} has the setting `{name}`.")
    return [
        replace(
            problem, settings={key: value for key, value in settings.items() if key in keys}
        ).with_settings(estimator=name, solver=solver)
        for name, keys in taken.items()
        for solver in solvers or [None]
    ]


def _trial(problem: "Problem", samples: "Samples", test: "Samples | None") -> dict[str, Any]:
    from mintorus.workflows.cross_validation import held_out_errors

    record = {key: problem.settings.get(key) for key in ("estimator", "solver")}
    try:
        fit, times = _timed(lambda: problem.solve(samples))
        record |= {name: getattr(fit, name) for name in (*FACTS, "degree", "training_error")}
        if fit.certificate is not None:
            record["worst_case"] = fit.certificate.worst_case
            if fit.certificate.confidence:
                record["confidence"] = fit.certificate.confidence
        if test is not None:
            record |= prediction_errors(fit.errors_on(test))
        elif problem.compare.get("estimators"):
            record |= prediction_errors(held_out_errors(problem.solve, samples))
    except MintorusError as error:
        return record | _failure(error)
    return record | times


def _timed(solve: Callable[..., Any]) -> tuple[Any, dict[str, float]]:
    for _ in range(2):
        start = perf_counter()
        result, seconds = solve(), perf_counter() - start
        if seconds >= WARM_UP_SECONDS:
            break
    verifying = result.verification_seconds
    return result, {"seconds": round(seconds - verifying, 3), "verifying": round(verifying, 3)}


def _report(records: list[dict[str, Any]], as_json: bool) -> None:
    """A solver that refuses the problem is no failure, unless all of them do."""
    rows = [{key: value for key, value in row.items() if key != "error"} for row in records]
    errors = [
        f"{row.get('estimator', 'custom')}, {row['solver'] or 'auto'}: {row['error']}"
        for row in records
        if "error" in row
    ]
    show("\n\n".join([aligned(rows), *errors]), {"runs": records}, as_json)
    statuses = {row["status"] for row in records}
    if statuses == {"refused"}:
        raise Exit(BAD_INPUT)
    if statuses & {"failed", "inaccurate", "stopped"}:
        raise Exit(FAILED)
