"""Tables in text files, and in any other grid of cells."""

import csv
import io
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np

from mintorus.errors import InputError
from mintorus.files.cells import Notation, is_missing, is_value
from mintorus.files.layout import (
    SAMPLE_SIZE,
    Block,
    Row,
    find_blocks,
    find_header,
    is_blank,
    is_comment,
    spread,
)
from mintorus.files.table import Column, Table
from mintorus.runtime.limits import MAX_ROWS, require_within

SEPARATORS = ("\t", ";", ",", " ")  # The first wins a tie.
LONG_TABLE = 30_000  # Fewer rows are read sooner than pandas is imported.

log = logging.getLogger("mintorus")

_COMMENT_LINE = re.compile(r"\n[ \t]*#").search
_COMMENT_AFTER_DATA = re.compile(r'(?m)^([ \t]*[-+.\d][^#"\n]*[\d.])[ \t]+#(?: .*|[^\d\n]*)$')
_HAS_DIGIT = re.compile(r"\d").search
_SPACED_CELL = re.compile(r'"([^"]*)"|(\d{4}-\d\d-\d\d \d\d:\S+|\S+)')


@dataclass(frozen=True)
class Grid:
    """The cells of a text file or a worksheet."""

    source: str
    rows: Sequence[Row]
    lines: Sequence[int]
    separator: str = ""

    def tables(self, to_the_end: bool = True) -> list[tuple[str, Table]]:
        """Each table, after the first of the lines above it, which often says what it is."""
        blocks = find_blocks(self.rows)
        if blocks and to_the_end:
            self._report_footer(blocks[-1].rows[-1] + 1)
        return [(self._title(block), self._table(block)) for block in blocks]

    def _report_footer(self, start: int) -> None:
        for row, line in zip(self.rows[start:], self.lines[start:], strict=False):
            if not is_blank(row) and not is_comment(row[0]):
                words = " ".join(row)[:60]
                log.warning(
                    "%s, row %d: %r is no data, so the table ends.", self.source, line, words
                )
                return

    def _title(self, block: Block) -> str:
        return " ".join(self.rows[block.above[0]]).strip() if block.above else ""

    def _table(self, block: Block) -> Table:
        body = [self.rows[index] for index in block.rows]
        lines = np.array([self.lines[index] for index in block.rows])
        above = [self.rows[index] for index in block.above]
        named = len(above[-1]) if above and not is_comment(above[-1][0]) else 0
        width = self._width(body, lines, named)
        header = find_header(above, width, self.separator)
        if header is None and above:
            self._refuse_short_header(above[-1], width, block.above[-1], block.rows[0])
        cells = [[row[j] if j < len(row) else "" for row in body] for j in range(width)]
        kept = [
            (name, np.array(column or [""] * len(body), dtype=object))
            for name, column in zip_longest(header or [], cells, fillvalue="")
            if name or any(map(str.strip, column))
        ]
        names, columns = zip(*kept, strict=True)
        sample = (cell for row in spread(body) for cell in row)
        notation = Notation.of(sample, usual="," if self.separator == ";" else ".")
        return Table(self.source, names, columns, lines, notation)

    def _width(self, body: Sequence[Row], lines: np.ndarray, named: int) -> int:
        """The number of columns. A row with a cell too many or too few may be out of step."""
        lengths = np.fromiter(map(len, body), int, len(body))
        width = int(np.bincount(lengths).argmax())
        if self.separator != " " and lengths.max() <= named:  # Such as a remark on a few rows.
            width = int(lengths.max())
        for position in np.flatnonzero(lengths != width).tolist():
            row = body[position]
            too_many = not all(map(is_missing, row[width:]))
            if too_many or (self.separator == " " and 1 < len(row) < width):
                raise InputError(
                    f"{self.source}, row {lines[position]}: {self.separator.join(row)[:60]!r} has "
                    f"{len(row)} cells where most rows have {width}. Correct it, or start the "
                    "line with #."
                )
        filled = (
            j for j in reversed(range(width)) if any("".join(row[j:]).strip() for row in body)
        )
        return next(filled, 0) + 1

    def _refuse_short_header(self, row: Row, width: int, index: int, first_row: int) -> None:
        names = self.separator == "," and 1 < len(row) < width and not is_comment(row[0])
        if names and index + 1 == first_row:
            raise InputError(
                f"{self.source}, row {self.lines[index]}: {len(row)} names stand above {width} "
                "columns. If the numbers have decimal commas, save the file with semicolons or "
                "tabs between them. If the row is a title, start it with #."
            )


def text_tables(text: str, source: str, labels: Column | None) -> list[tuple[str, Table]]:
    """The tables in a text. The column `labels` keeps its text even if it looks like numbers."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if " #" in text or "\t#" in text:
        text = _COMMENT_AFTER_DATA.sub(r"\1", text)
    text = text.rstrip("\x1a\n")
    count = text.count("\n") + 1
    require_within(count, MAX_ROWS, f"rows in {source}", "Average or thin the samples first.")
    if count >= LONG_TABLE and (table := _regular(text, source, labels)):
        return [("", table)]
    lines = text.split("\n")
    return _grid(lines, _separator(lines), source).tables()


def _separator(lines: Sequence[str]) -> str:
    """The separator that cuts out the most values, and cuts through the fewest."""
    sample = [line[:10_000] for line in spread(lines) if not is_comment(line)]

    def score(line: str, separator: str) -> int:
        cells = _split_spaced(line) if separator == " " else line.replace('"', "").split(separator)
        return max(0, sum(2 if is_value(cell) else -bool(_HAS_DIGIT(cell)) for cell in cells))

    return max(SEPARATORS, key=lambda separator: sum(score(line, separator) for line in sample))


def _split_spaced(line: str) -> list[str]:
    if '"' in line or ":" in line:
        return [quoted or bare for quoted, bare in _SPACED_CELL.findall(line)]
    return line.split()


def _grid(lines: Sequence[str], separator: str, source: str) -> Grid:
    if separator == " ":
        rows = [tuple(_split_spaced(line)) for line in lines]
        return Grid(source, rows, range(1, len(lines) + 1), separator)
    # A quotation mark in a comment must not swallow the lines after it.
    safe = (line.replace('"', "") if '"' in line and is_comment(line) else line for line in lines)
    reader = csv.reader((f"{line}\n" for line in safe), delimiter=separator, skipinitialspace=True)
    rows, starts = [], [1]
    try:
        for row in reader:
            if reader.line_num > starts[-1]:
                _check_quotes(lines[starts[-1] - 1 : reader.line_num], separator)
            rows.append(tuple(row))  # Unlike lists, these cost the garbage collector nothing.
            starts.append(reader.line_num + 1)
    except csv.Error as error:
        raise InputError(
            f"{source}, row {starts[-1]}: {error}. Look for a quotation mark that is not closed."
        ) from error
    return Grid(source, rows, starts, separator)


def _check_quotes(lines: Sequence[str], separator: str) -> None:
    """A cell may span lines only if its quotation marks are in order."""
    list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))


def _regular(text: str, source: str, labels: Column | None) -> Table | None:
    """A long table, read at C speed if every row is like the first few hundred."""
    lines = text.split("\n", SAMPLE_SIZE)[:SAMPLE_SIZE]
    separator = _separator(lines)
    try:
        ((_, head),) = _grid(lines, separator, source).tables(to_the_end=False)
        verbatim = None if labels is None else head.find(labels)
        numeric = [
            index != verbatim and bool(is_value(cells[0])) and not head.holds_times(index)
            for index, cells in enumerate(head.columns)
        ]
        body = text[sum(len(line) + 1 for line in lines[: head.rows[0] - 1]) :]
        columns = _read_columns(body, separator, head.notation.decimal, numeric)
    except ValueError:
        return None
    if columns is None:
        return None
    return replace(head, columns=columns, rows=head.rows[0] + np.arange(len(columns[0])))


def _read_columns(
    body: str, separator: str, decimal: str | None, numeric: list[bool]
) -> list[np.ndarray] | None:
    """The columns, or None if some line needs a closer look than pandas gives it."""
    import pandas as pd

    if decimal in (None, separator) or "\0" in body or ("#" in body and _COMMENT_LINE(body)):
        return None
    # From version 3.1 pandas rounds correctly without being asked, and objects to being asked.
    exact: dict[str, Any] = {"float_precision": "round_trip"}
    missing: Any = {index: ["", "nan", "NaN", "NA"] for index in np.flatnonzero(numeric).tolist()}
    frame: Any = pd.read_csv(
        io.BytesIO(body.encode()),
        sep=r"\s+" if separator == " " else separator,
        decimal=str(decimal),
        header=None,
        dtype={index: float if number else object for index, number in enumerate(numeric)},
        na_values=missing,
        keep_default_na=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        **(exact if np.lib.NumpyVersion(pd.__version__) < "3.1.0" else {}),
    )
    if frame.shape != (body.count("\n") + 1, len(numeric)):
        return None
    gaps = frame.loc[:, numeric].isna().to_numpy()
    out_of_step = separator == " " and (gaps.any() or (frame.iloc[:, -1] == "").any())
    if out_of_step or gaps.all(axis=1).any():
        return None
    return [frame[index].to_numpy() for index in frame]
