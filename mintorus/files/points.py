"""The points at which to predict: a table's columns, matched to a model's inputs by name."""

from collections.abc import Sequence

import numpy as np

from mintorus.errors import InputError
from mintorus.files.cells import is_time
from mintorus.files.table import Column, Table
from mintorus.runtime.arrays import Floats
from mintorus.torus.domain import Domain


def typed_points(points: Sequence[str], domain: Domain, source: str) -> Table:
    """Points such as "60,180" as a table. One time serves a model that folds it several ways."""
    rows = [[point] * domain.q if is_time(point) else point.split(",") for point in points]
    if any(len(row) != domain.q for row in rows):
        raise InputError(f"{source} needs one value for each input: {', '.join(domain.names)}.")
    return Table(source, [""] * domain.q, list(np.array(rows, object).T), 1 + np.arange(len(rows)))


def input_columns(table: Table, domain: Domain, x: Column | Sequence[Column] | None) -> list[int]:
    """The column for each input. Position decides only where one side has no names."""
    names = ", ".join(map(repr, domain.names))
    if x is not None:
        if len(columns := table.find_all(x)) != domain.q:
            raise InputError(f"`x` must give one column for each of the model's inputs: {names}.")
        return columns
    if all(table.matches(name) for name in domain.names):
        return [table.find(name) for name in domain.names]
    unnamed_model = domain.names == Domain.of(domain.q, period=1).names
    unnamed_table = not any(table.header)
    partly_matched = any(table.matches(name) for name in domain.names)
    spare = len(table.columns) - domain.q
    if spare == 0 and (unnamed_model or unnamed_table) and not partly_matched:
        return list(range(domain.q))
    if spare == 1 and unnamed_model and unnamed_table:  # The layout that the model was fitted to.
        return list(range(domain.q))
    raise InputError(
        f"The model's inputs are {names}, but the columns of {table.source} are "
        f"{table.describe_columns()}. Rename them, or say which to use with `x`."
    )


def read_points(
    table: Table, columns: list[int], domain: Domain, date_format: str | None
) -> Floats:
    """The points, each of which is one where the model is defined."""
    points = table.points(columns, domain, date_format)
    for values, entry in zip(points.T, domain.inputs, strict=True):
        for bad, fault in (
            (~np.isfinite(values), "is missing or infinite"),
            (entry.outside(values), f"is outside the model's interval {entry.interval}"),
        ):
            if bad.any():
                where = table.name_rows(np.flatnonzero(bad))
                raise InputError(f"{where}: {entry.name!r} {fault}. Correct or remove such rows.")
    return points
