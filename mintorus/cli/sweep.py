"""mintorus sweep"""

from typing import Annotated

from typer import Argument, Exit

from mintorus.cli.job import with_options
from mintorus.cli.options import (
    AsJson,
    Assumed,
    DataOptions,
    EstimatorOptions,
    TableOptions,
    option,
    parse_value,
)
from mintorus.cli.output import aligned, show
from mintorus.cli.running import FAILED
from mintorus.errors import InputError


def sweep(
    file: Annotated[str, Argument(metavar="FILE", help="A table of samples; - is standard input.")],
    weights: Annotated[str, option("W,..", "The weights of the penalty, such as 1,0.1,0.01.")],
    data: DataOptions,
    reading: TableOptions,
    method: EstimatorOptions,
    assumed: Assumed,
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
    problem = with_options(problem, data, reading, method, assumed)
    samples, listed = problem.samples(), parse_value(weights)
    keywords = problem.keywords(samples.domain)
    if keywords.pop("estimator") != "penalized":
        raise InputError("A sweep is over the weight of `estimator=penalized`, and of no other.")
    fits = sweeps.sweep(samples, listed if isinstance(listed, list) else [listed], **keywords)
    records = [
        {"weight": fit.settings["weight"], "status": fit.status}
        | {name: fit.findings[name] for name in ("misfit", "size")}
        | {"training_error": fit.training_error}
        | ({"error_bound": fit.findings["error_bound"]} if "error_bound" in fit.findings else {})
        | ({"worst_case": fit.certificate.worst_case} if fit.certificate else {})
        for fit in fits
    ]
    show(aligned(records, digits=4), records, as_json)
    if any(fit.failed for fit in fits):
        raise Exit(FAILED)
