"""A table's named columns, and reading them as numbers or times."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from mintorus.errors import InputError
from mintorus.files.cells import AmbiguousNumberError, Notation, is_missing, is_time
from mintorus.files.times import parse_times
from mintorus.runtime.arrays import Floats, Ints
from mintorus.torus.domain import Domain

Column = str | int
"""A column's name, or its position counted from 1."""

MOST_LISTED = 12
_UNIT = re.compile(r" ?(\([^()]*\)|\[[^\[\]]*\])$")


@dataclass(frozen=True)
class Table:
    source: str
    header: Sequence[str]
    """One name for each column, empty where the file gives none."""

    columns: Sequence[NDArray]
    """Arrays of floats, or of the cells' text."""

    rows: Ints
    """Each row's line in the file."""

    notation: Notation = field(default_factory=Notation)

    @property
    def names(self) -> list[str]:
        return [name or f"column {index}" for index, name in enumerate(self.header, 1)]

    def below(self, row: int) -> "Table":
        """The table under a header that was taken for data, because some names are numbers."""
        start = int(np.searchsorted(self.rows, row, side="right"))
        if start == 0 and any(self.header):
            return self
        if not 0 < start < len(self.rows) or self.rows[start - 1] != row:
            raise InputError(f"{self.source}: `header={row}` is not a row of names above data.")
        header = [str(column[start - 1]).strip() for column in self.columns]
        columns = [column[start:] for column in self.columns]
        return replace(self, header=header, columns=columns, rows=self.rows[start:])

    def describe_columns(self) -> str:
        return listing([f"{index} {name!r}" for index, name in enumerate(self.names, 1)], 40)

    def matches(self, name: str) -> list[int]:
        """The columns with that name; failing that, but for case; failing that, but for a unit."""
        wanted = _folded(name)
        folded = [_folded(name) for name in self.names]
        rules = (
            [own == name for own in self.names],
            [own == wanted for own in folded],
            [_UNIT.sub("", own) == wanted or own == _UNIT.sub("", wanted) for own in folded],
        )
        return next((np.flatnonzero(rule).tolist() for rule in rules if any(rule)), [])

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

    def holds_times(self, index: int, date_format: str | None = None) -> bool:
        """Whether a column looks like times, or like numbers (20240131) in the stated layout."""
        first = next((cell for cell in self._texts(index) if not is_missing(cell)), "")
        if is_time(first):
            return True
        return date_format is not None and not np.isnat(
            parse_times([first.strip()], date_format)[0]
        )

    def numbers(self, index: int) -> Floats:
        """A column's values, with NaN where one is missing."""
        cells = self.columns[index]
        if cells.dtype != object or self.notation.decimal == ".":
            try:
                return cells.astype(float)
            except ValueError:
                pass  # Some cell needs a closer look.
        values = np.empty(len(cells))
        for position, cell in enumerate(cells):
            try:
                values[position] = self.notation.number(cell)
            except AmbiguousNumberError:
                advice = "Name the decimal mark with `decimal=point` or `decimal=comma`."
                self._refuse(index, position, f"can be read in two ways. {advice}")
            except ValueError:
                advice = "Correct it, or remove the row."
                if position == 0 and not any(self.header):
                    advice += f" If the row names the columns, pass `header={self.rows[0]}`."
                self._refuse(index, position, f"is not a number. {advice}")
        return values

    def points(self, indices: Sequence[int], domain: Domain, date_format: str | None) -> Floats:
        """The columns as the domain's inputs, (M, q), with NaN where a value is missing."""
        dated = [self.holds_times(index, date_format) for index in indices]
        if date_format is not None and not any(dated):
            raise InputError(
                f"No input in {self.source} has the layout `date_format={date_format}`."
            )
        columns = [
            entry.numbers(self._times(index, date_format)) if is_dated else self.numbers(index)
            for index, entry, is_dated in zip(indices, domain.inputs, dated, strict=True)
        ]
        return np.column_stack(columns)

    def _texts(self, index: int) -> Iterator[str]:
        cells = self.columns[index]
        return iter(cells) if cells.dtype == object else (f"{cell:.17g}" for cell in cells)

    def _times(self, index: int, date_format: str | None) -> NDArray[np.datetime64]:
        cells = ["" if is_missing(cell) else cell.strip() for cell in self._texts(index)]
        try:
            times = parse_times(cells, date_format)
        except InputError as error:
            raise InputError(f"{self.source}, column {self.names[index]!r}: {error}") from error
        for position in np.flatnonzero(np.isnat(times)).tolist():
            if cells[position]:
                advice = "Correct it, or give the layout, as in `date_format=%d/%m/%Y`."
                self._refuse(index, position, f"cannot be read as a time. {advice}")
        return times

    def name_rows(self, positions: Sequence[int] | Ints) -> str:
        rows = self.rows[np.asarray(positions)]
        return f"{self.source}, {'row' if len(rows) == 1 else 'rows'} {listing(rows)}"

    def _refuse(self, index: int, position: int, complaint: str) -> NoReturn:
        raise InputError(
            f"{self.name_rows([position])}, column {self.names[index]!r}: "
            f"{str(self.columns[index][position])[:60]!r} {complaint}"
        )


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
