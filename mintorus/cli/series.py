"""mintorus series"""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit

from mintorus.cli.groups import GroupBy, Jobs, read_selection, run_groups
from mintorus.cli.job import check_picture, describe
from mintorus.cli.options import (
    AsJson,
    DataFile,
    DataOptions,
    Plot,
    Text,
    Trend,
    flag,
    option,
    parse_value,
)
from mintorus.cli.output import show, tell
from mintorus.cli.running import FAILED
from mintorus.cli.section import SectionOptions
from mintorus.errors import InputError
from mintorus.runtime.disk import check_output, write_text

if TYPE_CHECKING:
    from mintorus.files.problem import Problem
    from mintorus.results.fit import Fit
    from mintorus.torus.samples import Samples


def series(
    file: DataFile,
    frequencies: Annotated[str, option("K,..", "The multiplicities: 1,2,3,6 or 1,0;0,1;1,1.")],
    data: DataOptions,
    symmetry: Annotated[Text, option("KIND", "even (cosines only) or odd, about zero.")] = None,
    robust: Annotated[bool, flag("--robust", "Discount outliers.")] = False,
    trend: Trend = None,
    group_by: GroupBy = None,
    jobs: Jobs = None,
    format: Annotated[Text, option("NAME", "Write terms for amber, gromacs or openmm.")] = None,
    energy_unit: Annotated[Text, option("UNIT", "The data's: kcal/mol, kJ/mol, hartree.")] = None,
    atoms: Annotated[Text, option("A,B,C,D", "The atom types for --format.")] = None,
    output: Annotated[
        Path | None, option("FILE", "Save the model; or the terms of --format.", "-o", "--output")
    ] = None,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Fit the best short series, and list its terms, minima and barrier heights.

    It is the least-squares fit with a constant and the given frequencies. Each term is
    amplitude * cos(k x - phase), where x goes once round in a period.

    \b
    Examples:
      mintorus series scan.csv --period 360 --frequencies 1,2,3,6 --plot series.png
      mintorus series scan.csv --period 360 --frequencies 1,2,3 --symmetry even --format amber
      mintorus series rhythms.csv --period 24 --frequencies 1 --group-by subject --robust
    """
    from mintorus.exports.dihedrals import dihedral_terms
    from mintorus.files.problem import Problem
    from mintorus.files.samples import Reading

    if format is None and (energy_unit or atoms):
        raise InputError("`energy_unit` and `atoms` have no use without `format`.")
    problem = Problem(file, Reading(**data.keywords()))
    selection = read_selection(problem, group_by, jobs, one_fit={"plot": plot, "format": format})
    wanted = parse_value(frequencies)
    if len(selection.domain.names) > 1 and not set(frequencies) & set(";["):
        wanted = [wanted]  # a single term
        if frequencies.count(",") + 1 != selection.domain.q:
            raise InputError(
                f"With {selection.domain.q} inputs, a term has as many numbers, and semicolons "
                "part the terms, as in `frequencies=1,0;0,1;1,1`."
            )
    problem = problem.with_settings(frequencies=wanted, symmetry=symmetry, robust=robust or None)
    problem = problem.with_settings(trend=trend)
    if selection.several:
        run_groups(problem, selection, jobs, output, as_json, describe if group_by else _describe)
        return
    check_output(output, file)
    check_picture(plot, file, output)
    fit = _solve(problem, selection.whole())
    text, record = _describe(fit)
    if format is not None:
        record["parameters"] = dihedral_terms(fit, format, energy_unit=energy_unit, atoms=atoms)
    saves_model = output is not None and (format is None or output.suffix.lower() == ".json")
    if output and saves_model:
        fit.save(output)
    elif output:
        write_text(output, record["parameters"])
    if plot:
        fit.plot(plot)
    if format and not as_json and (saves_model or not output):
        tell(text.partition("\n\n")[0])
        text = record["parameters"].removesuffix("\n")
    show(text, record, as_json)
    if fit.failed:
        raise Exit(FAILED)


def _solve(problem: "Problem", samples: "Samples") -> "Fit":
    """The default estimator gives error bars. Two kinds of series have none, and do without it."""
    plain = problem.with_settings(estimator="least-squares")
    try:
        fit = problem.solve(samples)
    except InputError:
        with suppress(InputError):  # A term that vanishes at every sample is set to 0.
            fit = plain.solve(samples)
            swing = abs(fit.polynomial.coefficients[1:]).max(initial=0)
            if fit.findings.get("mu", 0) is None and swing <= 2 * samples.scale:
                return fit
        raise
    # With as many terms as samples, none is left over to estimate the noise.
    return fit if fit.polynomial.space.size < len(samples) else plain.solve(samples)


def _describe(fit: "Fit") -> tuple[str, dict[str, Any]]:
    from mintorus.cli.landmarks import describe_landmarks, describe_terms
    from mintorus.results.landmarks import landmarks, terms
    from mintorus.results.summary import findings_as_text

    samples, rms = fit.samples, float((fit.residuals**2).mean() ** 0.5)
    record: dict[str, Any] = fit.summary() | {"rms_error": rms, "terms": terms(fit)}
    parts = [
        f"{samples.y_name}: least-squares series for {len(samples):,} samples\n"
        f"  {'residuals':<16}{rms:.3g} RMS, {fit.training_error:.3g} at most\n"
        + findings_as_text(record, without=("harmonics",)),
        describe_terms(record["terms"], samples.domain.inputs[0].per_radian),
    ]
    if not samples.domain.wound:  # Several periods on one column have no extrema that recur.
        record |= landmarks(section := SectionOptions().of(fit))
        parts.append(describe_landmarks(section, record))
    return "\n\n".join(part.rstrip() for part in parts), record
