"""mintorus sweep"""

from typing import Annotated, Any

from typer import Exit

from mintorus.cli.job import with_options
from mintorus.cli.options import (
    AsJson,
    AssumedWithFit,
    DataFile,
    DataOptions,
    EstimatorOptions,
    typed,
)
from mintorus.cli.output import aligned, show
from mintorus.cli.running import FAILED
from mintorus.errors import InputError


def sweep(
    file: DataFile,
    weights: Annotated[Any, typed("W,..", "The weights of the penalty, such as 1,0.1,0.01.")],
    data: DataOptions,
    method: EstimatorOptions,
    assumed: AssumedWithFit,
    as_json: AsJson = False,
) -> None:
    """Fit the penalized estimator at several weights.

    Each line has the misfit and the norm of one fit. With --noise and a bound on the function,
    that bound's norm is the penalty, and each fit's error is bounded too.

    \b
    Examples:
      mintorus sweep scan.csv --period 360 --weights 1,0.1,0.01 --set order=3
      mintorus sweep scan.csv --period 360 --weights 1e-2,1e-4 --sobolev 3,150 --noise 0.001
    """
    from mintorus.files.problem import Problem
    from mintorus.workflows import sweeps

    problem = Problem(file, settings={"estimator": "penalized"})
    problem = with_options(problem, data, method, assumed)
    samples = problem.samples()
    keywords = problem.keywords(samples.domain)
    if keywords.pop("estimator") != "penalized":
        raise InputError("A sweep is over the weight of `estimator=penalized`, and of no other.")
    fits = sweeps.sweep(samples, weights if isinstance(weights, list) else [weights], **keywords)
    records = [
        {"weight": fit.settings["weight"], "status": fit.status}
        | {name: fit.findings[name] for name in ("misfit", "size")}
        | {"training_error": fit.training_error}
        | ({"error_bound": fit.findings["error_bound"]} if "error_bound" in fit.findings else {})
        | ({"worst_case": fit.certificate.worst_case} if fit.certificate else {})
        | (
            {"confidence": level}
            if (level := fit.certificate and fit.certificate.confidence)
            else {}
        )
        for fit in fits
    ]
    show(aligned(records, digits=4), records, as_json)
    if any(fit.failed for fit in fits):
        raise Exit(FAILED)
