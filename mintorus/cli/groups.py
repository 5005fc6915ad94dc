"""Many fits in one run: one for each label of --group-by, and for each column of --y."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

from typer import Exit

from mintorus.cli.job import has_failed
from mintorus.cli.options import Text, option
from mintorus.cli.output import show, tell, write_csv
from mintorus.cli.running import BAD_INPUT, FAILED
from mintorus.errors import InputError, MintorusError
from mintorus.runtime import progress
from mintorus.runtime.disk import check_output

if TYPE_CHECKING:
    from mintorus.files.problem import Problem
    from mintorus.files.samples import Selection
    from mintorus.results.fit import Fit

LONGEST_NAME = 200  # File systems allow 255 bytes.

Key = tuple[str, ...]
GroupBy = Annotated[Text, option("COLUMN", "One fit for each label here; -o is then a folder.")]
Jobs = Annotated[int | None, option("N", "Workers for several fits. Default: chosen.")]


def read_selection(
    problem: "Problem", by: str | None, jobs: int | None, one_fit: dict[str, Any]
) -> "Selection":
    """The problem's table. The options `one_fit` are refused if it holds several fits."""
    progress.report("reading")
    selection = problem.reading.select(problem.data, by)
    if jobs is not None and not selection.several:
        raise InputError("`jobs` has no use without `group_by`.")
    for name, value in one_fit.items():
        if value and selection.several:
            raise InputError(f"`{name}` is for one fit. Save the models, or pick one with `y`.")
    return selection


def run_groups(
    problem: "Problem",
    selection: "Selection",
    jobs: int | None,
    folder: Path | None,
    as_json: bool,
    describe: Callable[["Fit"], tuple[str, dict[str, Any]]],
) -> None:
    """Fit them all and save each model in `folder`. Groups get a row each, and values a report."""
    from mintorus.cli import group_table
    from mintorus.runtime.threads import ignoring
    from mintorus.workflows.many import fit_many

    groups = selection.groups()
    usable = [group for group in groups.values() if not isinstance(group, InputError)]
    if not usable:
        raise InputError(
            f"No group can be fitted. The first: {next(iter(groups.values()), 'no rows')}"
        )
    paths = _model_paths(groups, folder, problem) if folder else {}
    with ignoring(r"\d+ of \d+ groups failed"):  # They are named below.
        outcomes = fit_many(groups, jobs=jobs, **problem.keywords(usable[0].domain))
    fits = {key: each for key, each in outcomes.items() if not isinstance(each, MintorusError)}
    texts, records = [], {}
    for done, (key, outcome) in enumerate(outcomes.items()):
        progress.report("saving" if folder else "summing up", done, len(outcomes))
        if key not in fits:
            tell(f"error: group {', '.join(map(repr, key))}: {outcome}")
            records[key] = {"status": "error", "error": str(outcome)}
            continue
        text, records[key] = describe(outcome)
        texts.append(text)
        if folder:
            outcome.save(paths[key])
            records[key]["file"] = str(paths[key])
    if as_json or selection.by is not None:
        records |= group_table.with_estimates(fits, records, jobs)
    _report(records, texts, selection, as_json)
    if all(isinstance(outcome, InputError) for outcome in outcomes.values()):
        raise Exit(BAD_INPUT)
    if len(fits) < len(outcomes) or any(map(has_failed, fits.values())):
        raise Exit(FAILED)


def _report(
    records: dict[Key, dict[str, Any]], texts: list[str], selection: "Selection", as_json: bool
) -> None:
    from mintorus.cli import group_table

    if as_json:
        listed = [
            dict(zip(("group", "value"), key, strict=False)) | r for key, r in records.items()
        ]
        show("", {"groups": listed}, as_json)
    elif selection.by is None:
        show("\n\n".join(texts))
    else:
        rows = group_table.rows(list(records.values()))
        if rows[0].keys() & {"trend", "turns"}:
            tell("note: Means, terms and extremes leave out the trend and any whole turns.")
        header = [selection.table.names[selection.by], *["value"] * (len(selection.y) > 1)]
        columns = [[row[name] for row in rows] for name in rows[0]]
        write_csv([*header, *rows[0]], [*zip(*records, strict=True), *columns])


def _model_paths(labels: Iterable[Key], folder: Path, problem: "Problem") -> dict[Key, Path]:
    """A file inside the folder for each label, distinct even where the file system ignores case."""
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {folder} for the models: {error.strerror}."
        ) from error
    paths, taken = {}, set()
    for number, label in enumerate(labels, 1):
        name = ",".join(quote(part, safe="+") for part in label)[:LONGEST_NAME]
        if name.lower() in taken:
            name += f"={number}"  # No quoted label holds this sign.
        taken.add(name.lower())
        paths[label] = folder / f"{name}.json"
        check_output(paths[label], *problem.files)
    return paths
