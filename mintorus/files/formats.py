"""Opening a file of any supported format, and picking one of its tables."""

import io
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes
from numpy.typing import NDArray

from mintorus.errors import InputError, MintorusError
from mintorus.files.cells import Notation
from mintorus.files.table import Column, Table, listing
from mintorus.files.text import Grid, text_tables
from mintorus.runtime.disk import FilePath, check_size, name_of, read_bytes
from mintorus.runtime.limits import MAX_FILE_BYTES, require_within

MAX_SHEET_CELLS = 100_000_000
MAX_ARRAY_COLUMNS = 10_000
DECIMAL_MARKS = {"point": ".", ".": ".", "comma": ",", ",": ","}
ENCODINGS = ["utf_8", "utf_16", "cp1252"]

_FORMATS = "Give a table with one sample a row, as text (such as CSV), .xlsx, .npy or .npz."

Titled = list[tuple[str, Table]]


def read_table(
    path: FilePath,
    table: int | str | None = None,
    header: int | None = None,
    decimal: str | None = None,
    labels: Column | None = None,
) -> Table:
    """The table in a text, .xlsx, .npy or .npz file. The path "-" is standard input."""
    if decimal is not None and decimal not in DECIMAL_MARKS:
        raise InputError(f"`decimal={decimal}` is not a decimal mark. Use point or comma.")
    source, content = name_of(path), read_bytes(path, MAX_FILE_BYTES)
    reader = _BINARY_READERS.get(suffix := Path(path).suffix.lower())
    if reader is None:
        tables = text_tables(_decode(content, source), source, labels)
    else:
        try:
            _check_unpacked_size(content, source)
            tables = reader(content, source)
        except MintorusError:
            raise
        except Exception as error:  # Each library has its own many errors for a damaged file.
            raise InputError(
                f"{source} is not a readable {suffix} file ({error}). Save it again, or as CSV."
            ) from error
    chosen = _pick(tables, table, source)
    if header is not None:
        chosen = chosen.below(header)
    if decimal is not None:
        return replace(chosen, notation=Notation(DECIMAL_MARKS[decimal], stated=True))
    return chosen


def _decode(content: bytes, source: str) -> str:
    # Its test for garbled text takes a table of numbers for noise, so the threshold turns it off.
    text = from_bytes(content, cp_isolation=ENCODINGS, threshold=inf).best()
    if text is None:
        raise InputError(f"{source} is not text in UTF-8, UTF-16 or Windows-1252. {_FORMATS}")
    return str(text)


def _check_unpacked_size(content: bytes, source: str) -> None:
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_size(sum(item.file_size for item in archive.infolist()), MAX_FILE_BYTES, source)


def _workbook_tables(content: bytes, source: str) -> Titled:
    from openpyxl import load_workbook

    tables = []
    with warnings.catch_warnings(action="ignore"):  # It warns of styles that it cannot keep.
        for sheet in load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # Some programs record a wrong size, which would cut rows.
            rows = [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
            width = max(map(len, rows), default=0)
            require_within(width * len(rows), MAX_SHEET_CELLS, "cells", "Save the table as CSV.")
            padded = [(*row, *[""] * (width - len(row))) for row in rows]
            grid = Grid(source, padded, range(1, len(rows) + 1))
            tables += [(sheet.title, table) for _, table in grid.tables()]
    return tables


def _array_tables(content: bytes, source: str) -> Titled:
    loaded = np.load(io.BytesIO(content), allow_pickle=False)
    arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    if arrays.keys() == {"x", "y"}:
        arrays = dict(sorted(arrays.items()))
    named = [pair for name, array in arrays.items() for pair in _array_columns(name, array, source)]
    if len({len(column) for _, column in named}) > 1:
        shapes = listing([f"{name} {array.shape}" for name, array in arrays.items()])
        raise InputError(f"{source}: the arrays need one row per sample, but are {shapes}.")
    if not named or not len(named[0][1]):
        return []
    header, columns = zip(*named, strict=True)
    return [("", Table(source, header, columns, np.arange(1, len(columns[0]) + 1)))]


def _array_columns(name: str, array: NDArray, source: str) -> Iterator[tuple[str, NDArray]]:
    if array.dtype.names:
        for field in array.dtype.names:
            yield from _array_columns(field, array[field], source)
    elif array.ndim > 2 or array.dtype.kind not in "biufUSM":
        raise InputError(
            f"{source} holds an array of {array.dtype} with shape {array.shape}. "
            "Save real numbers, with one row per sample."
        )
    elif array.ndim == 2:
        require_within(array.shape[1], MAX_ARRAY_COLUMNS, "columns", "Save one row per sample.")
        for index, column in enumerate(array.T, 1):
            yield from _array_columns(name and f"{name}{index}", column, source)
    elif array.ndim == 1:  # A lone number beside the arrays is no column.
        yield name, array if array.dtype.kind in "biuf" else array.astype(str).astype(object)


_BINARY_READERS = {
    ".xlsx": _workbook_tables,
    ".xlsm": _workbook_tables,
    ".npy": _array_tables,
    ".npz": _array_tables,
}


def _pick(tables: Titled, choice: int | str | None, source: str) -> Table:
    if not tables:
        raise InputError(f"{source} has no rows of numbers. {_FORMATS}")
    if choice == "all" or (choice is None and len(tables) == 1):
        return _joined([table for _, table in tables])
    if str(choice).isdecimal() and 1 <= int(str(choice)) <= len(tables):
        return tables[int(str(choice)) - 1][1]
    if len(titled := [table for title, table in tables if title == choice]) == 1:
        return titled[0]
    lines = [
        f"  {number}: rows {table.rows[0]} to {table.rows[-1]}" + (title and f", {title[:60]!r}")
        for number, (title, table) in enumerate(tables, 1)
    ]
    count = "1 table" if len(tables) == 1 else f"{len(tables)} tables"
    raise InputError(
        f"{source} holds {count}. Pick one by its number, as in `table=1`, or join them with "
        "`table=all`:\n" + listing(lines, 30, "\n")
    )


def _joined(tables: Sequence[Table]) -> Table:
    first = tables[0]
    for other in tables[1:]:
        renamed = any(other.header) and other.header != first.header
        if renamed or len(other.columns) != len(first.columns):
            raise InputError(
                f"{first.source}: the table at row {other.rows[0]} has other columns than the "
                "first, so they cannot be joined. Pick one, as in `table=1`."
            )
    columns = [np.concatenate(parts) for parts in zip(*(t.columns for t in tables), strict=True)]
    return replace(first, columns=columns, rows=np.concatenate([table.rows for table in tables]))
