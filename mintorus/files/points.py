"""The points at which to predict: a table's columns, matched to a model's inputs by name."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from mintorus.errors import InputError
from mintorus.files.cells import is_time
from mintorus.files.table import Column, Table, entries, matching
from mintorus.results.fit import Fit
from mintorus.runtime.arrays import Floats
from mintorus.torus.dates import are_dates
from mintorus.torus.domain import Domain
from mintorus.torus.side import SideTerms

log = logging.getLogger("mintorus")

FARTHEST = 10  # lengths of the record; a plain number further from it may be in another unit


def typed_points(points: Sequence[str], domain: Domain, source: str) -> Table:
    """Points such as "60,180" as a table. One time serves a model that folds it several ways."""
    q = len(domain.names)
    rows = [[point] * q if is_time(point) else point.split(",") for point in points]
    if any(len(row) != q for row in rows):
        raise InputError(f"{source} needs one value for each input: {', '.join(domain.names)}.")
    return Table(source, [""] * q, list(np.array(rows, object).T), 1 + np.arange(len(rows)))


def input_columns(table: Table, domain: Domain, x: Column | Sequence[Column] | None) -> list[int]:
    """The column for each input. Position decides only where one side has no names."""
    names, q = ", ".join(map(repr, domain.names)), len(domain.names)
    if x is not None:
        if len(columns := table.find_all(x)) != q:
            raise InputError(f"`x` must give one column for each of the model's inputs: {names}.")
        return columns
    if all(table.matches(name) for name in domain.names):
        return [table.find(name) for name in domain.names]
    unnamed_model = domain.names == Domain.of(q, period=1).names
    unnamed_table = not any(table.header)
    partly_matched = any(table.matches(name) for name in domain.names)
    spare = len(table.columns) - q
    if spare == 0 and (unnamed_model or unnamed_table) and not partly_matched:
        return list(range(q))
    if spare == 1 and unnamed_model and unnamed_table:  # The layout that the model was fitted to.
        return list(range(q))
    raise InputError(
        f"The model's inputs are {names}, but the columns of {table.source} are "
        f"{table.describe_columns()}. Rename them, or say which to use with `x`."
    )


def read_points(
    table: Table, columns: list[int], domain: Domain, date_format: str | None
) -> Floats:
    """The points, each of which is one where the model is defined."""
    points = table.points(columns, domain, date_format)
    for values, entry in zip(domain.per_input(points), domain.inputs, strict=True):
        for bad, fault in (
            (~np.isfinite(values), "is missing or infinite"),
            (entry.outside(values), f"is outside the model's interval {entry.ends}"),
        ):
            if bad.any():
                where = table.name_rows(np.flatnonzero(bad))
                raise InputError(f"{where}: {entry.name!r} {fault}. Correct or remove such rows.")
    return points


def points_for(fit: Fit, table: Table, columns: list[int], date_format: str | None) -> Floats:
    """The points at which to evaluate a fit. A year or an hour is not taken for a date in 1970."""
    domain = fit.samples.domain
    points = read_points(table, columns, domain, date_format)
    for j, (entry, column) in enumerate(zip(domain.columns, columns, strict=True)):
        x, known, unit = points[:, j], fit.samples.x[:, j], entry.time_unit
        if not unit or not are_dates(known, unit) or table.holds_times(column, date_format):
            continue
        apart = np.abs(x - x.clip(known.min(), known.max()))
        far = (apart > np.abs(x)) | ((apart > FARTHEST * np.ptp(known)) & (unit != "y"))
        reading = "is a decimal year" if unit == "y" else f"counts {unit} from 1970-01-01"
        meaning = f"A plain number for {entry.name!r} {reading}"
        drifts = domain.sources.count(j) > 1 or (fit.trend and fit.trend.basis.column == j)
        if drifts and far.any():
            raise InputError(
                f"{table.name_rows(np.flatnonzero(far))}: {meaning}, so {x[far][0]:.10g} is far "
                f"from the samples. Give a date, such as {entry.show(known.max())}."
            )
        log.warning("%s.", meaning)
    return points


def read_side_terms(
    table: Table, side: SideTerms, covariates: str | None = None, offsets: str | None = None
) -> dict[str, Any]:
    """The `covariates` and `offsets` of a table's rows, as a fit takes them.

    By default they are the columns with the model's names. `covariates` may list other columns, or
    values as in "load=3". `offsets` may name a column, or one label for all the rows.
    """
    given: dict[str, Any] = {}
    listed = entries(covariates) or [name for name in side.names if table.matches(name)]
    if listed:
        typed = (each.rpartition("=")[::2] for each in listed if "=" in each)
        values = {_covariate_named(name, side): value for name, value in typed}
        columns = [table.find(each) for each in listed if "=" not in each]
        names = [name for name in side.names if name not in values]
        if len(columns) != len(names) or values.keys() - side.names:
            raise InputError(
                f"The model's covariates are {list(side.names)}, and {listed} were given. Give "
                "all of them, or none."
            )
        if all(table.matches(name) and table.find(name) in columns for name in names):
            columns = [table.find(name) for name in names]
        given["covariates"] = values | dict(zip(names, map(table.numbers, columns), strict=True))
        for name in names:
            if (missing := ~np.isfinite(given["covariates"][name])).any():
                where = table.name_rows(np.flatnonzero(missing))
                raise InputError(f"{where}: {name!r} is missing. Correct or remove such rows.")
    heading = side.label_name if offsets is None else offsets
    if heading and table.matches(heading):
        given["offsets"] = table.labels(table.find(heading))
    elif offsets is not None:
        given["offsets"] = offsets
    for kind, terms in ("covariates", side.names), ("offsets", side.labels):
        if terms and kind not in given:
            log.warning("No %s were given for these points, so they stand at their mean.", kind)
    return given


def _covariate_named(typed: str, side: SideTerms) -> str:
    """As a column is found: case and a unit in brackets may be left out."""
    found = matching(typed.strip(), side.names)
    return side.names[found[0]] if len(found) == 1 else typed
