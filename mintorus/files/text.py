"""A block of text as a table. pandas parses it."""

import io
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mintorus.errors import InputError
from mintorus.files.cells import USUAL_GAPS, Notation, is_clock, is_date, is_value
from mintorus.files.header import find_header
from mintorus.files.layout import Block, Kind, Layout, Lines, sample, value_columns
from mintorus.files.table import Table
from mintorus.files.times import CLOCK_WORDS, END_YEAR, FIRST_YEAR

ROWS_AT_ONCE = 50_000  # pandas finds each column's type anew, so a word slows only its own part.

_is_stamp = re.compile(
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|[-+]\d\d:\d\d)?"
).fullmatch

# All up to the next quotation mark that its line leaves open, and the cell if a later line ends it.
# A line with a digit before a separator is a row of its own, which no cell may swallow.
_OPEN_QUOTE = re.compile(
    r'((?:[^"]*+"[^"\n]*+")*+[^"]*+)'
    r'(?:"((?:[^"\n]|"")*+(?:\n(?:(?!\d[,;\t])[^"\n]|"")*+)++)"(?=[,;\t\n])|"|\Z)'
)


def as_lines(text: str) -> str:
    """The text with one row on each line, and a line feed at the end of each."""
    if "\r" in text:  # Twice, for a file that was converted twice.
        text = text.replace("\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("\0", " ").rstrip("\x1a")
    text = text if text.endswith("\n") else text + "\n"
    return _OPEN_QUOTE.sub(_closed, text) if '"' in text else text


def _closed(found: re.Match[str]) -> str:
    if found[2] is not None:
        return found[1] + '"' + found[2].replace("\n", " ") + '"'
    return found[1] if found[1][-1:] in ",;\t\n " else found[0]  # As in 5", it opens no cell.


def table_of(
    block: Block, layout: Layout, source: str, header: int | None, notation: Notation | None
) -> Table:
    """The block's columns. `header` is the line of their names, if the user has given it."""
    separator, (body, rows) = layout.separator, _body(block.rows)
    above = block.above
    if header is not None:
        above, body, rows = _below(header, above, body, rows, source)
    some = [layout.split(line) for line in sample(body)]
    least = max(value_columns(some), default=0) + 1
    width = max(least, Counter(map(len, some)).most_common(1)[0][0])
    if header is not None and len(names := layout.split(above[0].text)) >= least:
        names = [name.strip() for name in names]
    else:
        names = _names(above, rows[0], some, least, width, layout, source)
    width = max(width, len(names))
    usual = "," if separator == ";" else "."
    notation = notation or Notation.of((cell for row in some for cell in row), usual)
    dated = [j for j, cell in enumerate(some[0][:least]) if _is_stamp(cell)]
    columns = _parse(body, separator, notation.decimal, range(width + 1), dated)
    _check_steps(columns, least, body, rows, layout, source)
    names += [""] * (width - len(names))
    kept = [j for j in range(width) if names[j] or _is_filled(columns[j]).any()]
    return Table(
        source,
        [names[j] for j in kept],
        [columns[j] for j in kept],
        rows,
        notation,
        verbatim=lambda index: _parse(body, separator, None, [kept[index]])[0],
    )


def _body(lines: Sequence[Lines]) -> tuple[str, NDArray]:
    body = "\n".join(each.text for each in lines)
    spans = (each.numbers for each in lines)
    return body, np.concatenate([np.arange(s.start, s.stop, s.step) for s in spans])


def _below(
    header: int, above: list[Lines], body: str, rows: NDArray, source: str
) -> tuple[list[Lines], str, NDArray]:
    if named := [line for line in above if header in line.numbers]:
        return named, body, rows
    if header not in rows[:-1]:
        raise InputError(f"{source}: `header={header}` is not a row of names above data.")
    start = int(np.searchsorted(rows, header)) + 1
    *_, line, body = body.split("\n", start)
    return [Lines(range(header, header + 1), line, Kind.WORDS)], body, rows[start:]


def _names(
    above: list[Lines],
    first_row: int,
    some: list[list[str]],
    least: int,
    width: int,
    layout: Layout,
    source: str,
) -> list[str]:
    remarked = any(len(row) > least for row in some)
    if names := find_header(above, layout.separator, least, {width, least, least + remarked}):
        return names
    short = find_header(above, layout.separator, least - 1, {width - 1}) if least > 2 else None
    if short and layout.separator == " ":
        pairs = [is_date(a) and is_clock(b) for a, b in zip(some[0], some[0][1:], strict=False)]
        if any(pairs):  # One name for a date and its time.
            at = list(map(bool, pairs)).index(True) + 1
            return [*short[:at], "", *short[at:]]
    if short and [row[0] for row in some[:2]] == ["1", "2"] and '"' in above[-1].text:
        return ["", *short]  # R gives its row numbers no name.
    if above and above[-1].kind is Kind.WORDS and above[-1].numbers.stop == first_row:
        count = len(layout.split(above[-1].text))
        if layout.separator == "," and 1 < count < least:
            raise InputError(
                f"{source}, row {first_row - 1}: {count} names stand above {least} columns. If the "
                "numbers have decimal commas, save the file with semicolons or tabs between them. "
                "If the row is a title, start it with #."
            )
    return []


def _parse(
    body: str, separator: str, decimal: str | None, wanted: Sequence[int], dated: Sequence[int] = ()
) -> list[NDArray]:
    """The wanted columns, with NaN for an empty cell. With no `decimal` every cell stays text.

    A `dated` column is given as times if every cell is one, in ISO 8601 and in the same zone.
    """
    import pandas as pd

    verbatim = decimal in (None, separator)
    options: dict[str, Any] = {"dtype": object} if verbatim else {"decimal": decimal}
    if np.lib.NumpyVersion(pd.__version__) < "3.1.0":  # Later ones round correctly by default.
        options["float_precision"] = "round_trip"
    elif dated and not any(word[0] in body and word in body for word in CLOCK_WORDS):
        options |= {"parse_dates": list(map(str, dated)), "date_format": "ISO8601"}
    names = separator.join(map(str, range(max(wanted) + 1)))
    parts = list(
        pd.read_csv(
            io.BytesIO(f"{names}\n{body}\n".encode()),
            sep=r"\s+" if separator == " " else separator,
            usecols=list(wanted),
            index_col=False,
            na_values=[""] if verbatim else USUAL_GAPS,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            chunksize=ROWS_AT_ONCE,
            low_memory=False,
            **options,
        )
    )
    columns = []
    for j in wanted:
        pieces = [part[str(j)] for part in parts]
        if "parse_dates" not in options or j not in dated:
            columns.append(np.concatenate([piece.to_numpy() for piece in pieces]))
        elif _are_modern(whole := pd.concat(pieces)):
            columns.append(whole.to_numpy("M8[us]"))
        else:
            columns += _parse(body, separator, decimal, [j])
    return columns


def _are_modern(column: Any) -> bool:
    """Whether pandas has read times, and has taken no stray number such as 1200 for a year."""
    if column.dtype.kind != "M" or column.dt.unit == "ns":  # Nanoseconds may wrap other years.
        return False
    return FIRST_YEAR <= column.min().year <= column.max().year < END_YEAR


def _is_filled(column: NDArray) -> NDArray:
    return column == column  # NaN is not equal to itself.


def _check_steps(
    columns: list[NDArray], least: int, body: str, rows: NDArray, layout: Layout, source: str
) -> None:
    """Refuse a row whose cells may be out of step. Words after its values are only a remark."""
    if len(columns[0]) != len(rows):
        raise InputError(f"{source} has a quotation mark that is not closed. Remove it.")
    suspects = _is_filled(columns[-1])
    if layout.separator == " ":
        suspects |= ~_is_filled(columns[least - 1])
    lines = body.split("\n") if suspects.any() else []
    for position in np.flatnonzero(suspects).tolist():
        row = layout.split(lines[position])
        if 1 < len(row) < least or (len(row) > least and is_value(row[least])):
            raise InputError(
                f"{source}, row {rows[position]}: {lines[position][:60]!r} has {len(row)} cells "
                f"where most rows have {least if len(row) < least else len(columns) - 1}. Correct "
                "it, or start the line with #."
            )
