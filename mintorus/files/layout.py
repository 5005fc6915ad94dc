"""Finding the tables, and their headers, among the rows of a file.

A row is data if it has values where most rows have them. A faulty row stays data, so that it is
reported and never skipped. Rows of words are titles and headers, and end the table above them.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from random import Random
from typing import TypeVar

from mintorus.files.cells import is_missing, is_value

Item = TypeVar("Item")
Row = Sequence[str]

SAMPLE_SIZE = 500  # Rows that decide a file's separator, value columns and decimal mark.
COMMENT_MARKS = ("#", "%", "!", "@", "//")

is_comment = re.compile(
    rf"(?!#(?:N/A|DIV/0!|VALUE!|REF!|NUM!|NAME\?))\s*(?:{'|'.join(COMMENT_MARKS)})"
).match
_UNIT = re.compile(r"[(\[].*[)\]]|\S+/\S+|deg(?:rees?)?|°\w?|rad(?:ians?)?|units?|-|mag|eV|dB")
_DRESSED_NUMBER = re.compile(r"\W*\d[\d.,' ]*\W*").fullmatch  # Such as (3.5) or 90°.
_WORD_WITH_UNIT = re.compile(r"\S+(?:\s+(?:\([^)]*\)|\[[^\]]*\]))?")


@dataclass
class Block:
    """One table: where its rows are, and the rows of words above it."""

    above: list[int]
    rows: list[int] = field(default_factory=list)


def spread(items: Sequence[Item]) -> Sequence[Item]:
    """A fixed sample of the items. An even stride could land on every empty line of a file."""
    return items if len(items) <= SAMPLE_SIZE else Random(0).sample(items, SAMPLE_SIZE)


def is_blank(row: Row) -> bool:
    """Whether the row is empty, or only a ruled line."""
    text = "".join(row).strip()
    return not text or (("---" in row[0] or "===" in row[0]) and not text.strip("-=+| "))


def find_blocks(rows: Sequence[Row]) -> list[Block]:
    """The tables among the rows, in order."""
    columns = _value_columns(spread(rows))
    if not columns:
        return []
    blocks: list[Block] = []
    words: list[int] = []
    strays: list[int] = []
    for run in _runs(rows, columns):
        words += run.above
        if any(_is_complete(rows[index], columns) for index in run.rows):
            blocks += _split_at_restarts(Block(words, run.rows), rows)
            words, strays = [], []
        else:  # Such as "Run 12": a title above a table, but a fault below the last one.
            words += run.rows
            strays += run.rows
    if blocks:
        blocks[-1].rows += strays
    return blocks


def _value_columns(sample: Sequence[Row]) -> tuple[int, ...]:
    patterns = Counter(
        tuple(column for column, cell in enumerate(row) if is_value(cell))
        for row in sample
        if row and not is_comment(row[0])
    )
    return max(patterns, key=lambda pattern: patterns[pattern] * len(pattern) ** 2, default=())


def _runs(rows: Sequence[Row], columns: Sequence[int]) -> Iterator[Block]:
    """Stretches of rows that no row of words interrupts."""
    run, first = Block([]), columns[0]
    for index, row in enumerate(rows):
        if not row or (is_comment(row[0]) and not _is_labelled_data(row, columns)):
            if row and not run.rows:
                run.above.append(index)
        elif (len(row) > first and is_value(row[first])) or _is_faulty_data(row, columns):
            run.rows.append(index)
        elif is_blank(row):
            continue
        elif run.rows:
            yield run
            run = Block([index])
        else:
            run.above.append(index)
    yield run


def _is_labelled_data(row: Row, columns: Sequence[int]) -> bool:
    """Whether a row only starts like a comment, because its label is "@home" or "%RH"."""
    return columns[0] > 0 and "#" not in row[0] and _is_complete(row, columns)


def _is_faulty_data(row: Row, columns: Sequence[int]) -> bool:
    cells = [row[column] for column in columns if column < len(row) and row[column].strip()]
    numeric = [bool(is_value(cell) or _DRESSED_NUMBER(cell)) for cell in cells]
    values = sum(numeric)
    words = len(cells) - values - sum(map(is_missing, cells))
    return values >= words if words else len(cells) == len(columns) or values > 0


def _is_complete(row: Row, columns: Sequence[int]) -> bool:
    return len(row) > columns[-1] and all(is_value(row[column]) for column in columns)


def _split_at_restarts(run: Block, rows: Sequence[Row]) -> list[Block]:
    """Split where a comment or an empty row is followed by the table's first point again."""
    if run.rows[-1] - run.rows[0] < len(run.rows):
        return [run]
    blocks, first = [Block(run.above, run.rows[:1])], rows[run.rows[0]]
    for previous, index in zip(run.rows, run.rows[1:], strict=False):
        if index > previous + 1:
            comments = [i for i in range(previous + 1, index) if not is_blank(rows[i])]
            # Empty rows also part the lines of one grid, so there more than one cell must repeat.
            point = slice(1 if comments else max(1, len(first) - 1))
            if first[point] == rows[index][point] != rows[previous][point]:
                blocks.append(Block(comments))
        blocks[-1].rows.append(index)
    return blocks


def find_header(above: Sequence[Row], width: int, separator: str) -> list[str] | None:
    """The column names in the rows above a table of the given width, if there are any."""
    nearest = [row for row in above if not is_comment(row[0])][-2:] or above[-1:]
    candidates = [_as_names(row, width, separator) for row in nearest]
    if not candidates or (last := candidates[-1]) is None:
        return None
    upper = candidates[0] if len(candidates) == 2 else None
    if upper and all(upper[:width]) and _are_units(last):
        return [_with_unit(*pair) for pair in zip_longest(upper, last, fillvalue="")]
    return last


def _as_names(row: Row, width: int, separator: str) -> list[str] | None:
    names = [cell.strip() for cell in row]
    if commented := is_comment(names[0]):
        names[0] = names[0].lstrip("".join(COMMENT_MARKS)).strip()
    if separator.isspace() and not (len(names) == width and all(names)):
        words = _WORD_WITH_UNIT.findall(" ".join(names))
        if len(words) == width or separator == " ":
            return words if len(words) == width else None
    if commented and len(names) != width:
        return None
    return names if len(names) >= width and (width == 1 or any(names[1:])) else None


def _are_units(cells: Row) -> bool:
    units = sum(bool(_UNIT.fullmatch(cell)) for cell in cells)
    return units > 0 and 2 * units >= sum(map(bool, cells))


def _with_unit(name: str, unit: str) -> str:
    unit = unit.strip("()[]-")
    return f"{name} ({unit})" if unit else name
