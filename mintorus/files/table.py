"""A table's named columns, and reading them as numbers or times."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from mintorus.errors import InputError
from mintorus.files import cells
from mintorus.files.times import Times, parse_times
from mintorus.runtime.arrays import Floats, Ints
from mintorus.torus.domain import Domain

Column = str | int
"""A column's name, or its position counted from 1."""

MOST_LISTED = 12
LOOKED_AT = 50  # Cells that decide whether a column holds numbers, times or words.
_CLOCK_NAME = re.compile(r"^$|time|hour|clock|hh|utc|gmt|zeit|tijd|tid|heure|ora|czas|врем|时|時")
_UNIT = re.compile(r" ?(\([^()]*\)|\[[^\[\]]*\])$")


@dataclass(frozen=True)
class Table:
    source: str
    header: Sequence[str]
    """One name for each column, empty where the file gives none."""

    columns: Sequence[NDArray]
    """Arrays of numbers, of times in UTC, or of objects: text, numbers, NaN for an empty cell."""

    rows: Ints
    """Each row's line in the file."""

    notation: cells.Notation = field(default_factory=cells.Notation)
    verbatim: Callable[[int], NDArray] | None = None
    """Gives a column as it was written, where 007 is not 7."""

    @property
    def names(self) -> list[str]:
        return [name or f"column {index}" for index, name in enumerate(self.header, 1)]

    def describe_columns(self) -> str:
        return listing([f"{index} {name!r}" for index, name in enumerate(self.names, 1)], 40)

    def matches(self, name: str) -> list[int]:
        return matching(name, self.names)

    def find(self, column: Column) -> int:
        """The index of a column that the user named or numbered."""
        found = self.matches(column) if isinstance(column, str) else []
        if not found and str(column).isdecimal() and 1 <= int(column) <= len(self.columns):
            return int(column) - 1
        if len(found) != 1:
            count = "several columns" if found else "no column"
            raise InputError(
                f"{self.source} has {count} {column!r}. Give the name or the number of one of "
                f"its columns: {self.describe_columns()}."
            )
        return found[0]

    def find_all(self, columns: Column | Sequence[Column] | None) -> list[int]:
        """The indices of a list of columns, which may be one text with commas."""
        if isinstance(columns, str) and self.matches(columns):
            return [self.find(columns)]
        return [self.find(column) for column in entries(columns)]

    def first_is_one_of(self, columns: Sequence[Column]) -> bool:
        return any(str(column) == "1" or self.matches(str(column)) == [0] for column in columns)

    def holds_numbers(self, index: int) -> bool:
        """Whether a column is mostly numbers or times, and not remarks or labels."""
        first = self._first_cells(index)
        return 2 * sum(bool(cells.is_value(cell)) for cell in first) > len(first)

    def holds_times(self, index: int, date_format: str | None = None) -> bool:
        """Whether a column looks like times, or like numbers (20240131) in the stated layout."""
        first = self._first_cells(index)
        if 2 * sum(bool(cells.is_time(cell)) for cell in first) >= max(1, len(first)):
            return True
        if date_format is None or not first:
            return False
        return not np.isnat(parse_times(self.texts(index)[:LOOKED_AT].tolist(), date_format)).all()

    def partner(self, index: int) -> int | None:
        """The times of day beside a column of dates, or the dates beside the times."""
        for date, clock in (
            (index, index + 1),
            (index - 1, index),
            (index, index - 1),
            (index + 1, index),
        ):
            if min(date, clock) >= 0 and max(date, clock) < len(self.columns):
                dates, clocks = self._first_cells(date), self._first_cells(clock)
                named = _CLOCK_NAME.search(_folded(self.header[clock])) and dates and clocks
                if named and cells.is_date(dates[0]) and cells.is_clock(clocks[0]):
                    return date + clock - index
        return None

    def texts(self, index: int) -> NDArray:
        """A column as written, but for the spaces around each cell."""
        written = self.columns[index].tolist() if self.columns[index].dtype == object else []
        if set(map(type, written)) != {str}:
            column = self.verbatim(index) if self.verbatim else self.columns[index]
            written = [str(cell) if cell == cell else "" for cell in column.tolist()]
        return np.fromiter(map(str.strip, written), object, len(written))

    def labels(self, index: int) -> NDArray:
        """A column as labels, in which an accent is the same however it was typed."""
        return np.array([unicodedata.normalize("NFC", cell) for cell in self.texts(index)], object)

    def numbers(self, index: int) -> Floats:
        """A column's values, with NaN where one is missing."""
        column = self.columns[index]
        if column.dtype.kind == "M":
            column = self.texts(index)
        if column.dtype != object:
            return column.astype(float, copy=False)
        values = np.empty(len(column))
        for position, cell in enumerate(column):
            try:
                values[position] = self.notation.number(cell) if isinstance(cell, str) else cell
            except cells.AmbiguousNumberError:
                advice = "Name the decimal mark with `decimal=point` or `decimal=comma`."
                self._refuse(index, position, f"can be read in two ways. {advice}")
            except (ValueError, OverflowError):
                advice = "Correct it; or if the row is a title, put an empty line above it."
                if position == 0 and not any(self.header):
                    advice = (
                        f"Correct it; or if the row has the names, pass `header={self.rows[0]}`."
                    )
                self._refuse(index, position, f"is not a number. {advice}", column)
        return values

    def points(self, indices: Sequence[int], domain: Domain, date_format: str | None) -> Floats:
        """The columns as the domain's inputs, (M, q), with NaN where a value is missing."""
        dated = {j for j in indices if self.holds_times(j, date_format)}
        if date_format is not None and not dated:
            raise InputError(
                f"No input in {self.source} has the layout `date_format={date_format}`."
            )
        times = {j: self._times(j, indices, date_format) for j in dated}
        columns = [
            entry.numbers(times[j]) if j in dated else self.numbers(j)
            for j, entry in zip(indices, domain.columns, strict=True)
        ]
        return np.array(columns).T  # each column in one piece, as `Samples` reads them

    def written(self, index: int, inputs: Sequence[int]) -> NDArray:
        """A column of times as text, joined to its partner unless that is an input of its own."""
        texts, other = self.texts(index), self.partner(index)
        if other is None or other in inputs:
            return texts
        dates, clocks = texts, self.texts(other)
        if cells.is_clock(self._first_cells(index)[0]):
            dates, clocks = clocks, dates
        pairs = zip(dates, clocks, strict=True)
        missing = cells.is_missing
        return np.array(["" if missing(a) or missing(b) else f"{a} {b}" for a, b in pairs], object)

    def _first_cells(self, index: int) -> list[str]:
        column = self.columns[index]
        first = map(str, column[np.flatnonzero(column[:100_000] == column[:100_000])[:LOOKED_AT]])
        return [cell for cell in first if not cells.is_missing(cell)]

    def _times(self, index: int, inputs: Sequence[int], date_format: str | None) -> Times:
        column = self.columns[index]
        if column.dtype.kind == "M" and date_format is None:
            return column
        texts = self.written(index, inputs)
        try:
            times = parse_times(texts.tolist(), date_format)
        except InputError as error:
            raise InputError(f"{self.source}, column {self.names[index]!r}: {error}") from error
        for position in np.flatnonzero(np.isnat(times)).tolist():
            if not cells.is_missing(texts[position]):
                advice = "Correct it, or give the layout, as in `date_format=%d/%m/%Y %H:%M`."
                self._refuse(index, position, f"cannot be read as a time. {advice}", texts)
        return times

    def name_rows(self, positions: Sequence[int] | Ints) -> str:
        rows = self.rows[np.asarray(positions)]
        return f"{self.source}, {'row' if len(rows) == 1 else 'rows'} {listing(rows)}"

    def _refuse(self, index: int, position: int, complaint: str, texts: Any = None) -> NoReturn:
        cell = str((self.columns[index] if texts is None else texts)[position])
        if cells.is_formula(cell):
            complaint = (
                "is a formula with no saved value. Open the file in a spreadsheet, and save it."
            )
        where = f"{self.name_rows([position])}, column {self.names[index]!r}"
        raise InputError(f"{where}: {cell[:60]!r} {complaint}")


def matching(name: str, names: Sequence[str]) -> list[int]:
    """The places of that name; failing that, but for case; failing that, but for a unit."""
    wanted, folded = _folded(name), list(map(_folded, names))
    rules = (
        [own == name for own in names],
        [own == wanted for own in folded],
        [_UNIT.sub("", own) == wanted or own == _UNIT.sub("", wanted) for own in folded],
    )
    return next((np.flatnonzero(rule).tolist() for rule in rules if any(rule)), [])


def entries(value: Any) -> list[Any]:
    """A setting that has one entry for each input, given as a list, as "a,b" or as one value."""
    if isinstance(value, str):
        return [entry.strip() for entry in value.split(",")]
    if isinstance(value, Sequence) or np.ndim(value) > 0:
        return list(value)
    return [] if value is None else [value]


def listing(items: Sequence[object] | NDArray, most: int = MOST_LISTED, between: str = ", ") -> str:
    """The first few items, and how many more there are."""
    shown = between.join(str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip()
