"""Samples from a file: which columns are the inputs and the value, and which rows count."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from mintorus.errors import InputError
from mintorus.files.formats import read_table
from mintorus.files.roles import (
    count_inputs,
    derivative_columns,
    input_names,
    pick_columns,
    require_record,
)
from mintorus.files.table import Column, Table, entries, listing
from mintorus.files.units import check_derivatives, check_unit, in_column_unit
from mintorus.runtime.arrays import Floats, Ints
from mintorus.runtime.disk import FilePath
from mintorus.torus.domain import Domain, Input
from mintorus.torus.functionals import Derivatives, Observations
from mintorus.torus.samples import Samples

log = logging.getLogger("mintorus")


def read_samples(
    path: FilePath,
    period: Any = None,
    interval: Any = None,
    *,
    x: Column | Sequence[Column] | None = None,
    y: Column | None = None,
    sigma: Column | float | None = None,
    covariates: Column | Sequence[Column] | None = None,
    offsets: Column | None = None,
    value_period: float | str | None = None,
    derivatives: Column | Sequence[Column | None] | None = None,
    derivative_scale: float | None = None,
    period_from: Column | None = None,
    time_unit: str | None = None,
    table: int | str | None = None,
    header: int | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    drop_missing: bool = False,
    trust_period: bool = False,
) -> Samples:
    """Read samples from a table, as it was saved.

    The inputs come first and the value last, unless `x` and `y` name them. A column is given by
    its name, or by its number counted from 1. Titles, comments and columns of remarks are passed
    over.

    Parameters
    ----------
    path : str or path
        Text (also as .gz, .bz2 or .xz), .xlsx, .npy or .npz; or "-" for standard input.
    period : float, str or list
        One for each input: a number in the column's unit, "2pi", a time such as "12.42h", or
        "0:90" for an input that does not wrap. A single input may have several.
    interval : (low, high) or list, optional
        The range of each input that does not wrap, in the column's unit.
    x : column or list of columns, optional
        The inputs. A date with its time of day in the next column is one input.
    y : column, optional
        The value.
    sigma : column or float, optional
        The standard deviation of each value, or one for all, in the value's unit.
    covariates : column or list of columns, optional
        Numbers on which the value depends, besides the inputs.
    offsets : column, optional
        Labels, such as a band or an instrument, each of which has its own offset.
    value_period : float or str, optional
        The period of the value, if it wraps too.
    derivatives : column or list of columns, optional
        dy/dx for each input, with None or "-" for an input that has none.
    derivative_scale : float, optional
        The factor that turns those columns into dy/dx, such as -1 for forces.
    period_from : column, optional
        Holds the period of a single input, in place of `period`.
    time_unit : {"ms", "s", "min", "h", "d", "w"}, optional
        The unit of a column of plain numbers whose period is a time. By default its name must
        say it, as "hour", "t (s)" and "MJD" do.
    table : int or str, optional
        Which of several tables or sheets: its number from 1, its title, or "all" to join them.
    header : int, optional
        The row of the column names, counted from 1. By default it is found.
    decimal : {"point", "comma"}, optional
        The decimal mark, where a number such as 1,234 could be read in two ways.
    date_format : str, optional
        A strptime layout, where a date such as 01/02/2024 could be read in two ways.
    drop_missing : bool, default False
        Leave out, and name, the rows with a missing value or a limit such as >15.2.
    trust_period : bool, default False
        Take the period to be in the column's own unit, whatever the numbers look like.

    Returns
    -------
    Samples
        With the columns' names, and each sample's row in the file.

    Raises
    ------
    InputError
        If the file has a fault, or can be read in two ways. It names the row and the remedy.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import mintorus as mt
    >>> path = pathlib.Path(tempfile.mkdtemp(), "scan.csv")
    >>> _ = path.write_text("Scan 12\\nphi (deg);energy\\n0;1,5\\n120;0,25\\n240;0,75\\n")
    >>> samples = mt.read_samples(path, period=360)
    >>> samples
    <Samples: 3 values of energy(phi (deg))>
    >>> samples.y.tolist()
    [1.5, 0.25, 0.75]
    """
    options = {name: value for name, value in locals().items() if name != "path"}
    return Reading(**options).samples(path)


@dataclass(frozen=True)
class Reading:
    """The keywords of `read_samples`. Each is checked against its type, where that is not Any."""

    period: Any = None
    interval: Any = None
    x: Any = None
    y: Any = None
    sigma: Any = None
    covariates: Any = None
    offsets: Column | None = None
    value_period: float | int | str | None = None
    derivatives: Any = None
    derivative_scale: float | int | None = None
    period_from: Column | None = None
    time_unit: str | None = None
    table: int | str | None = None
    header: int | None = None
    decimal: str | None = None
    date_format: str | None = None
    drop_missing: bool = False
    trust_period: bool = False

    @classmethod
    def of(cls, **options: Any) -> "Reading":
        known = [field.name for field in fields(cls)]
        if unknown := sorted(options.keys() - known):
            raise InputError(f"{unknown[0]!r} is no option for reading. Use {', '.join(known)}.")
        return cls(**options)

    def __post_init__(self) -> None:
        for field in fields(self):
            kind: Any = field.type
            if kind is not Any and not isinstance(value := getattr(self, field.name), kind):
                wanted = "true or false" if kind is bool else str(kind).removesuffix(" | None")
                raise InputError(f"`{field.name}` must be {wanted}, not {value!r}.")
        if self.period_from is not None and not (self.period is None and self.interval is None):
            raise InputError("Give either `period` or `period_from`.")
        if self.derivative_scale is not None and self.derivatives is None:
            raise InputError("`derivative_scale` has no use without `derivatives`.")

    def samples(self, path: FilePath) -> Samples:
        return self.select(path).whole()

    def select(self, path: FilePath, by: Column | None = None) -> "Selection":
        """The file's columns in their roles. The column `by` holds the labels of groups."""
        labels = [column for column in (by, self.offsets) if column is not None]
        return Selection(read_table(path, self.table, self.header, self.decimal, labels), self, by)


class Selection:
    """The columns that a Reading picks from a table.

    To read a further column, add its index to `numeric` or `labelled`. It is then kept from the
    other roles and checked for missing values, and `samples` finds it in `values` or `labels`.
    """

    def __init__(self, table: Table, reading: Reading, by: Column | None = None) -> None:
        self.table, self.reading = table, reading
        self.sigma, self.periods, self.by, self.offsets = (
            None if column is None or isinstance(column, float) else table.find(column)
            for column in (reading.sigma, reading.period_from, by, reading.offsets)
        )
        self.slopes = derivative_columns(table, reading.derivatives)
        self.covariates = table.find_all(reading.covariates)
        numeric = [j for j in (self.sigma, self.periods, *self.slopes) if j is not None]
        numeric += self.covariates
        labelled = [j for j in (self.by, self.offsets) if j is not None]

        period = reading.period if self.periods is None else 1  # Each group will have its own.
        q = count_inputs(period, reading.interval)
        others = numeric + labelled
        self.x, self.y = pick_columns(table, reading.x, reading.y, q, others, reading.period)
        if len(self.y) > 1 and (self.slopes or self.sigma is not None):
            raise InputError("A column of `sigma` or `derivatives` belongs to one column of `y`.")
        domain = self._domain(entries(period))
        self.points = table.points(self.x, domain, reading.date_format)
        read = [self.x[j] for j in domain.sources], domain.inputs, self.points.T[[*domain.sources]]
        self.domain = Domain(tuple(map(self._in_unit, *read)))
        if self.domain.wound and reading.x is None:
            require_record(table, self.points[:, 0], self.domain)
        self.values: dict[int, Floats] = {j: table.numbers(j) for j in (*self.y, *numeric)}
        self.labels = {j: table.labels(j) for j in labelled}

    def _in_unit(self, index: int, entry: Input, values: Floats) -> Input:
        table, reading = self.table, self.reading
        if table.holds_times(index, reading.date_format):
            return entry
        entry = in_column_unit(entry, values, reading.time_unit, reading.trust_period, table.source)
        if not reading.trust_period:
            check_unit(values, entry, table.source)
        return entry

    def _domain(self, period: list[Any]) -> Domain:
        q = len(self.x)
        for name, count in (("period", len(period)), ("derivatives", len(self.slopes))):
            if count not in (0, q) and not (name == "period" and 1 in (count, q)):
                raise InputError(f"`{name}` needs one entry per input: {q}, not {count}.")
        if self.periods is not None and q > 1:
            raise InputError(f"`period_from` gives the period of one input, and there are {q}.")
        each = period if len(period) > 1 else next(iter(period), None)
        return Domain.of(q, each, self.reading.interval, input_names(self.table, self.x, period))

    @property
    def several(self) -> bool:
        """Whether there is one fit for each of some labels or values."""
        return self.by is not None or len(self.y) > 1

    def whole(self) -> Samples:
        if self.several:
            raise InputError("Give one column for `y`. Only the commands fit and series take more.")
        return self.samples(np.arange(len(self.table.rows)), self.y[0])

    def groups(self) -> dict[tuple[str, ...], Samples | InputError]:
        """The samples, or what is wrong with them, for each label and each of several values."""
        members: dict[tuple[str, ...], list[int]] = defaultdict(list)
        if self.by is None:
            members[()] = list(range(len(self.table.rows)))
        else:
            for position, label in enumerate(self.labels[self.by]):
                members[label,].append(position)
        if self.reading.drop_missing and ("",) in members:
            self._complete(np.array(members.pop(("",))), self.y[0])  # which names those rows
        groups: dict[tuple[str, ...], Samples | InputError] = {}
        for (label, positions), y in product(members.items(), self.y):
            key = (*label, self.table.names[y]) if self.y[1:] else label
            try:
                groups[key] = self.samples(np.array(positions), y)
            except InputError as error:
                groups[key] = error
        return groups

    def samples(self, positions: Ints, y: int) -> Samples:
        kept = self._complete(positions, y)
        covariates = {self.table.names[j]: self.values[j][kept] for j in self.covariates}
        samples = Samples(
            self.points.T.take(kept, axis=1).T,
            self.values[y][kept],
            sigma=self.reading.sigma if self.sigma is None else self.values[self.sigma][kept],
            covariates=covariates,
            offsets=None if self.offsets is None else self.labels[self.offsets][kept],
            value_period=self.reading.value_period,
            observations=self._observations(kept, y),
            domain=self._domain_of(kept),
            y_name=self.table.header[y] or None,
            rows=self.table.rows[kept],
            source=Path(self.table.source).name,  # Models are shared, and folders are private.
        )
        if self.offsets is not None:
            samples.side = replace(samples.side, label_name=self.table.names[self.offsets])
        return samples

    def _domain_of(self, kept: Ints) -> Domain:
        if self.periods is None or not len(kept):
            return self.domain
        periods, first = np.unique(self.values[self.periods][kept], return_index=True)
        if len(periods) > 1:
            where = self.table.name_rows(np.sort(kept[first]))
            raise InputError(f"{where}: the periods differ, but one fit has one period.")
        return Domain.of(1, float(periods[0]), names=self.domain.names)

    def _observations(self, kept: Ints, y: int) -> Iterator[Observations]:
        scale = self.reading.derivative_scale
        for axis, index in enumerate(self.slopes):
            if index is not None:
                x = self.points[kept]
                slopes = self.values[index][kept] * (1 if scale is None else scale)
                observed = Observations(Derivatives(x, axis), slopes)
                if scale is None:
                    what = f"{self.table.source}, column {self.table.names[index]!r}"
                    check_derivatives(x, self.values[y][kept], axis, slopes, what)
                yield observed

    def _complete(self, positions: Ints, y: int) -> Ints:
        columns = dict(zip(self.x, self.points.T, strict=True))
        columns |= {j: values for j, values in self.values.items() if j == y or j not in self.y}
        gaps = {index: ~np.isfinite(column[positions]) for index, column in columns.items()}
        gaps |= {index: labels[positions] == "" for index, labels in self.labels.items()}
        missing = np.any(list(gaps.values()), axis=0)
        if missing.any():
            names = listing([repr(self.table.names[j]) for j, gap in gaps.items() if gap.any()])
            fault = f"{self.table.name_rows(positions[missing])}: no value for {names}"
            if not self.reading.drop_missing:
                raise InputError(
                    f"{fault}. A cell is empty, not finite, or a limit such as >15.2. Fill in such "
                    "rows, or leave them out with `drop_missing=True`."
                )
            log.warning("%s, so left out.", fault)
        return positions[~missing]
