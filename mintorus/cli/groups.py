"""mintorus fit --group-by: one fit for each label in a column."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from typer import Exit

from mintorus.cli.job import has_failed, summary_of
from mintorus.cli.output import show, tell, write_csv
from mintorus.cli.running import BAD_INPUT, FAILED
from mintorus.errors import InputError, MintorusError
from mintorus.runtime import progress
from mintorus.runtime.disk import check_output

if TYPE_CHECKING:
    from mintorus.files.problem import Problem
    from mintorus.results.fit import Fit

LONGEST_NAME = 200  # File systems allow 255 bytes.
COLUMNS = (
    "status",
    "samples",
    "coefficients",
    "objective",
    "training_error",
    "leave_one_out_error",
)


def run_groups(
    problem: "Problem", by: str, jobs: int | None, folder: Path | None, as_json: bool
) -> None:
    """Fit every group, save each model in `folder`, and print one row for each."""
    from mintorus.workflows.many import fit_many

    progress.report("reading")
    groups = {"/".join(k): v for k, v in problem.reading.select(problem.data, by).groups().items()}
    usable = [group for group in groups.values() if not isinstance(group, InputError)]
    if not usable:
        raise InputError(f"No group can be fitted. The first: {next(iter(groups.values()))}")
    paths = _model_paths(groups, folder, problem) if folder else {}
    outcomes = fit_many(groups, jobs=jobs, **problem.keywords(usable[0].domain))
    records = []
    for done, (label, outcome) in enumerate(outcomes.items()):
        progress.report("saving" if folder else "summing up", done, len(outcomes))
        records.append({"group": label, **_record(outcome, paths.get(label))})
        if isinstance(outcome, MintorusError):
            tell(f"error: group {label!r}: {outcome}")
    if as_json:
        show("", {"groups": records}, as_json)
    else:
        _print_table(records, by)
    if all(isinstance(outcome, InputError) for outcome in outcomes.values()):
        raise Exit(BAD_INPUT)
    if any(isinstance(each, MintorusError) or has_failed(each) for each in outcomes.values()):
        raise Exit(FAILED)


def _model_paths(labels: Iterable[str], folder: Path, problem: "Problem") -> dict[str, Path]:
    """A file inside the folder for each label, distinct even where the file system ignores case."""
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {folder} for the models: {error.strerror}."
        ) from error
    paths, taken = {}, set()
    for number, label in enumerate(labels, 1):
        name = quote(label, safe="+")[:LONGEST_NAME]
        if name.lower() in taken:
            name += f"={number}"  # No quoted label holds this sign.
        taken.add(name.lower())
        paths[label] = folder / f"{name}.json"
        check_output(paths[label], *problem.files)
    return paths


def _record(outcome: "Fit | MintorusError", path: Path | None) -> dict[str, Any]:
    if isinstance(outcome, MintorusError):
        return {"status": "error", "error": str(outcome)}
    if path is None:
        return summary_of(outcome)
    outcome.save(path)
    return summary_of(outcome) | {"file": str(path)}


def _print_table(records: list[dict[str, Any]], by: str) -> None:
    rows = [record.get("certificate", {}) | record for record in records]
    extra = [key for key in ("worst_case", "file") if any(key in row for row in rows)]
    columns = [[row.get(key) for row in rows] for key in ("group", *COLUMNS, *extra)]
    write_csv([by, *COLUMNS, *extra], columns)
