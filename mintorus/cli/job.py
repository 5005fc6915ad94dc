"""The steps that fit and solve share: apply the options, solve, save, draw and report."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Exit

from mintorus.cli.options import AssumedWithFit, DataOptions, EstimatorOptions
from mintorus.cli.output import show, tell
from mintorus.cli.running import FAILED
from mintorus.runtime import progress
from mintorus.runtime.disk import FilePath, check_output

if TYPE_CHECKING:
    from mintorus.files.problem import Problem
    from mintorus.results.fit import Fit
    from mintorus.torus.samples import Samples


def with_options(
    problem: "Problem", data: DataOptions, method: EstimatorOptions, assumed: AssumedWithFit
) -> "Problem":
    """The problem, with the options that were given in place of its own settings."""
    reading = replace(problem.reading, **data.keywords())
    problem = replace(problem, reading=reading, settings={**problem.settings, **method.keywords()})
    given = assumed.keywords()
    return _assuming(problem, given, method.symmetry) if given or problem.assume else problem


def _assuming(problem: "Problem", given: dict[str, Any], symmetry: str | None) -> "Problem":
    from mintorus.certificates.classes import NOISES

    # An option for one kind of noise takes the place of the problem's other kind.
    kinds = [{*NOISES}, {"sigma", "confidence"}]
    dropped = {name for kind, other in (kinds, kinds[::-1]) if kind & {*given} for name in other}
    assume = {name: v for name, v in problem.assume.items() if name not in dropped} | given
    certifies = bool(assume.keys() - NOISES)
    if certifies and problem.reading.sigma is not None and not assume.keys() & {"noise", "sigma"}:
        assume["sigma"] = True
    if certifies and symmetry in ("even", "odd") and "symmetry" not in assume:
        tell(
            "note: --symmetry shapes the fit alone. If you know it of the true function, "
            f"--assume symmetry={symmetry} lets the certificate use it."
        )
    problem = replace(problem, assume=assume if certifies else {})
    # A noise bound is a fact about the data, so it goes to the certificate and the estimator alike.
    # If neither can use it, the estimator refuses it.
    noises = {
        name: given[name]
        for name in given.keys() & NOISES
        if not certifies or any(name in estimator.options for estimator in problem.estimators())
    }
    return problem.with_settings(**noises)


def run_problem(
    problem: "Problem",
    output: Path | None,
    plot: Path | None,
    as_json: bool,
    samples: "Samples | None" = None,
) -> None:
    """Solve, save, draw and report. The `samples` are given if they have been read already."""
    check_output(output, *problem.files)
    check_picture(plot, output, *problem.files)
    progress.report("reading")
    samples, test = samples or problem.samples(), problem.test_samples()
    progress.report("fitting")
    fit = problem.solve(samples)
    save_and_draw(fit, output, plot)
    progress.report("summing up")
    text, record = describe(fit, test, solver_first=problem.origin is not None)
    show(f"{problem.title}\n\n{text}".lstrip(), record, as_json)
    if has_failed(fit):
        raise Exit(FAILED)


def save_and_draw(fit: "Fit", output: Path | None, plot: Path | None) -> None:
    if output:
        progress.report("saving")
        fit.save(output)
    if plot:
        progress.report("drawing")
        fit.plot(plot)


def describe(
    fit: "Fit", test: "Samples | None" = None, solver_first: bool = False
) -> tuple[str, dict[str, Any]]:
    from mintorus.results.summary import as_text

    record = summary_of(fit)
    parts = [as_text(record, solver_first)]
    if test is not None:
        record["test"] = errors = prediction_errors(fit.errors_on(test))
        parts.append(
            f"Measured error on the {len(test):,} samples of {Path(str(test.source)).name}: "
            f"RMS {errors['rms_error']:.3g}, largest {errors['max_error']:.3g}"
        )
    if fit.certificate is not None:
        parts.append(str(fit.certificate))
    return "\n\n".join(parts), record


def summary_of(fit: "Fit") -> dict[str, Any]:
    certified = {} if fit.certificate is None else {"certificate": fit.certificate.summary()}
    return fit.summary() | certified


def check_picture(path: Path | None, *others: FilePath | None) -> None:
    """Refuse a picture that cannot be written before the work, and not after it."""
    if path is not None:
        from mintorus.plots.style import file_format

        check_output(path, *others)
        file_format(path)


def prediction_errors(errors: Any) -> dict[str, float]:
    return {"rms_error": float((errors**2).mean() ** 0.5), "max_error": float(abs(errors).max())}


def has_failed(fit: "Fit") -> bool:
    return fit.failed or (fit.certificate is not None and fit.certificate.failed)
