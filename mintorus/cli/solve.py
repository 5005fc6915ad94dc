"""mintorus solve, and the steps that it shares with fit: solve, save, draw and report."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit

from mintorus import progress
from mintorus.cli.options import AsJson, Assumed, EstimatorOptions, ModelOutput, Plot
from mintorus.cli.output import show
from mintorus.cli.running import FAILED
from mintorus.files.disk import FilePath, check_output

if TYPE_CHECKING:
    from mintorus.files.problem import Problem
    from mintorus.files.samples import Reading
    from mintorus.fitted import Fit


def solve(
    file: Annotated[Path, Argument(metavar="PROBLEM", help="A problem file, in TOML.")],
    method: EstimatorOptions,
    output: ModelOutput = None,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Fit and certify as a problem file says.

    An option takes the place of the same setting in the file.

    \b
    Examples:
      mintorus solve problems/butane.toml
      mintorus solve problems/example_3_1.toml --solver ecos --degree 32
    """
    from mintorus.files.problem import read_problem

    run_problem(read_problem(file).with_settings(**method.settings()), output, plot, as_json, file)


def problem_from_options(
    file: str, reading: "Reading", method: EstimatorOptions, assumed: Assumed
) -> "Problem":
    """--noise is one fact about the data, so the estimator and the certificate both get it."""
    from mintorus.estimators.table import estimator_named
    from mintorus.files.problem import Problem

    settings = method.settings()
    assume = assumed.keywords() if assumed.bounds_function else None
    if assumed.noise is not None and (
        assume is None or "noise" in estimator_named(settings.get("estimator", "smooth")).options
    ):
        settings.setdefault("noise", assumed.noise)
    return Problem(file, reading, settings, assume)


def run_problem(
    problem: "Problem", output: Path | None, plot: Path | None, as_json: bool, *inputs: FilePath
) -> None:
    check_output(output, problem.data, problem.test, *inputs)
    check_output(plot, problem.data, problem.test, output, *inputs)
    progress.report("reading")
    samples, test = problem.samples(), problem.test_samples()
    progress.report("fitting")
    fit = problem.solve(samples)
    if output:
        progress.report("saving")
        fit.save(output)
    if plot:
        progress.report("drawing")
        fit.plot(plot)
    record = fit.summary()
    parts = [problem.title, str(fit)]
    if test is not None:
        record["test"] = errors = prediction_errors(test.y - fit(test.x))
        parts.append(
            f"Measured error on the {len(test):,} samples of {Path(str(test.source)).name}: "
            f"RMS {errors['rms_error']:.3g}, largest {errors['max_error']:.3g}"
        )
    if fit.certificate is not None:
        record["certificate"] = fit.certificate.summary()
        parts.append(str(fit.certificate))
    show("\n\n".join(filter(None, parts)), record, as_json)
    if fit.failed or check_failed(fit, fit.certificate):
        raise Exit(FAILED)


def prediction_errors(errors: Any) -> dict[str, float]:
    return {"rms_error": float((errors**2).mean() ** 0.5), "max_error": float(abs(errors).max())}


def check_failed(fit: "Fit", certificate: Any) -> bool:
    """Theorem 3.3 promises (3.14) of the regularized estimator, and of no other."""
    return fit.estimator == "regularized" and certificate is not None and certificate.holds is False
