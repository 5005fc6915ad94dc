"""Samples from a file: which columns are the inputs and the value, and which rows count."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from mintorus.errors import InputError
from mintorus.files.formats import read_table
from mintorus.files.roles import count_inputs, derivative_columns, input_names, pick_columns
from mintorus.files.table import Column, Table, entries, listing
from mintorus.files.units import check_derivatives, check_unit
from mintorus.runtime.arrays import Floats, Ints
from mintorus.runtime.disk import FilePath
from mintorus.torus.domain import Domain
from mintorus.torus.functionals import Derivatives, Observations
from mintorus.torus.samples import Samples

log = logging.getLogger("mintorus")

_OPTION_KINDS: dict[str, tuple[Any, str]] = {
    "drop_missing": (bool, "true or false"),
    "trust_period": (bool, "true or false"),
    "derivative_scale": (float | int | None, "a number"),
    "period_from": (str | int | None, "a column"),
    "header": (int | None, "a row number"),
    "decimal": (str | None, "text"),
    "date_format": (str | None, "text"),
}


def read_samples(
    path: FilePath, period: Any = None, interval: Any = None, **options: Any
) -> Samples:
    """Read samples from a text, .xlsx, .npy or .npz file, or from standard input ("-").

    `period` has one entry for each input. The inputs come first and the value last, unless the
    options say otherwise. A column is given by its name, or by its number counted from 1.

    period_from: the column that holds the period of a single input, in place of `period`.
    x, y: the input columns, and the value's.
    sigma: the column of standard deviations, or one float for every row.
    derivatives: a column of dy/dx for each input, with None or "-" for an input that has none.
    derivative_scale: the factor that turns those columns into dy/dx, such as -1 for forces.
    table: the number of the table or sheet if there are several, or "all" to join them.
    header: the row of the column names, which is needed only if some of them are numbers.
    drop_missing: leave out the rows with a missing value, which are otherwise an error.
    trust_period: accept data that look like degrees with period 2 pi, or like radians with 360.
    decimal: "point" or "comma", where a number such as 1,234 could be read in two ways.
    date_format: a strptime layout, for dates that do not start with the year.
    """
    return Reading.of(period=period, interval=interval, **options).samples(path)


@dataclass(frozen=True)
class Reading:
    """How to read samples from a table. `read_samples` describes the fields."""

    period: Any = None
    interval: Any = None
    period_from: Column | None = None
    x: Column | Sequence[Column] | None = None
    y: Column | None = None
    sigma: Column | float | None = None
    derivatives: Column | Sequence[Column | None] | None = None
    derivative_scale: float | None = None
    table: int | str | None = None
    header: int | None = None
    drop_missing: bool = False
    trust_period: bool = False
    decimal: str | None = None
    date_format: str | None = None

    @classmethod
    def of(cls, **options: Any) -> "Reading":
        known = [field.name for field in fields(cls)]
        if unknown := sorted(options.keys() - known):
            raise InputError(f"{unknown[0]!r} is no option for reading. Use {', '.join(known)}.")
        return cls(**options)

    def __post_init__(self) -> None:
        for name, (kind, wanted) in _OPTION_KINDS.items():
            if not isinstance(value := getattr(self, name), kind):
                raise InputError(f"`{name}` must be {wanted}, not {value!r}.")
        if self.period_from is not None and not (self.period is None and self.interval is None):
            raise InputError("Give either `period` or `period_from`.")
        if self.derivative_scale is not None and self.derivatives is None:
            raise InputError("`derivative_scale` has no use without `derivatives`.")

    def samples(self, path: FilePath) -> Samples:
        table = read_table(path, self.table, self.header, self.decimal)
        return _Selection(table, self).samples(np.arange(len(table.rows)))

    def groups(self, path: FilePath, by: Column) -> dict[str, Samples | InputError]:
        """The samples for each label in the column `by`, or what is wrong with them."""
        table = read_table(path, self.table, self.header, self.decimal, labels=by)
        labels = table.find(by)
        selection = _Selection(table, self, labels)
        members = defaultdict(list)
        for position, label in enumerate(table.columns[labels].tolist()):
            members[str(label).strip()].append(position)
        groups: dict[str, Samples | InputError] = {}
        for label, positions in members.items():
            try:
                if not label:
                    raise InputError(f"{table.name_rows(positions)}: the group has no name.")
                groups[label] = selection.samples(np.array(positions))
            except InputError as error:
                groups[label] = error
        return groups


class _Selection:
    """The columns that a Reading picks from a table, as numbers."""

    def __init__(self, table: Table, reading: Reading, labels: int | None = None) -> None:
        self.table, self.reading = table, reading
        self.sigma, self.periods = (
            None if column is None or isinstance(column, float) else table.find(column)
            for column in (reading.sigma, reading.period_from)
        )
        self.slopes = derivative_columns(table, reading.derivatives)
        extra = [index for index in (self.sigma, self.periods, *self.slopes) if index is not None]
        period = reading.period if self.periods is None else 1  # Each group will have its own.
        q = count_inputs(period, reading.interval)
        others = extra if labels is None else [*extra, labels]
        self.x, self.y = pick_columns(table, reading.x, reading.y, q, others)
        self.domain = self._domain(entries(period))
        self.points = table.points(self.x, self.domain, reading.date_format)
        self.values: dict[int, Floats] = {j: table.numbers(j) for j in (self.y, *extra)}
        if not reading.trust_period:
            for column, entry in zip(self.points.T, self.domain.inputs, strict=True):
                check_unit(column, entry, table.source)
        # Numbers such as Julian dates count from an unknown day, so their model must refuse dates.
        self.domain = Domain(
            tuple(
                entry
                if table.holds_times(j, reading.date_format)
                else replace(entry, time_unit=None)
                for j, entry in zip(self.x, self.domain.inputs, strict=True)
            )
        )

    def _domain(self, period: list[Any]) -> Domain:
        q = len(self.x)
        for name, count in (("period", len(period)), ("derivatives", len(self.slopes))):
            if count not in (0, q) and (name, count) != ("period", 1):
                raise InputError(f"`{name}` needs one entry per input: {q}, not {count}.")
        if self.periods is not None and q > 1:
            raise InputError(f"`period_from` gives the period of one input, and there are {q}.")
        each = period if len(period) > 1 else next(iter(period), None)
        return Domain.of(q, each, self.reading.interval, input_names(self.table, self.x, period))

    def samples(self, positions: Ints) -> Samples:
        kept = self._complete(positions)
        return Samples(
            self.points[kept],
            self.values[self.y][kept],
            sigma=self.reading.sigma if self.sigma is None else self.values[self.sigma][kept],
            observations=self._observations(kept),
            domain=self._domain_of(kept),
            y_name=self.table.header[self.y] or None,
            rows=self.table.rows[kept],
            source=self.table.source,
        )

    def _domain_of(self, kept: Ints) -> Domain:
        if self.periods is None or not len(kept):
            return self.domain
        periods, first = np.unique(self.values[self.periods][kept], return_index=True)
        if len(periods) > 1:
            where = self.table.name_rows(np.sort(kept[first]))
            raise InputError(f"{where}: the periods differ, but one fit has one period.")
        return Domain.of(1, float(periods[0]), names=self.domain.names)

    def _observations(self, kept: Ints) -> Iterator[Observations]:
        x, scale = self.points[kept], self.reading.derivative_scale
        for axis, index in enumerate(self.slopes):
            if index is not None:
                slopes = self.values[index][kept] * (1 if scale is None else scale)
                observed = Observations(Derivatives(x, axis), slopes)
                if scale is None:
                    what = f"{self.table.source}, column {self.table.names[index]!r}"
                    check_derivatives(x, self.values[self.y][kept], axis, slopes, what)
                yield observed

    def _complete(self, positions: Ints) -> Ints:
        columns = dict(zip(self.x, self.points.T, strict=True)) | self.values
        gaps = {index: ~np.isfinite(column[positions]) for index, column in columns.items()}
        missing = np.any(list(gaps.values()), axis=0)
        if missing.any():
            names = listing([repr(self.table.names[j]) for j, gap in gaps.items() if gap.any()])
            fault = f"{self.table.name_rows(positions[missing])}: no finite value for {names}"
            if not self.reading.drop_missing:
                raise InputError(
                    f"{fault}. Fill in such rows, or leave them out with `drop_missing=True`."
                )
            log.warning("%s, so left out.", fault)
        return positions[~missing]
