"""Picking one of a file's blocks of numbers, or joining them all."""

import logging
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mintorus.errors import InputError
from mintorus.files.cells import Notation
from mintorus.files.layout import Block, Kind, Layout
from mintorus.files.table import Table, listing

log = logging.getLogger("mintorus")

Found = list[tuple[str, Layout, Block]]
"""Each block, with its sheet's name and layout."""


def pick(found: Found, choice: int | str | None, source: str) -> Found:
    if not found or choice == "all" or (choice is None and len(found) == 1):
        return found
    if str(choice).isdecimal() and 1 <= int(str(choice)) <= len(found):
        return [found[int(str(choice)) - 1]]
    titles = [sheet or _title(block, found) for sheet, _, block in found]
    if titles.count(str(choice)) == 1:
        return [found[titles.index(str(choice))]]
    lines = [
        f"  {number}: rows {block.rows[0].numbers[0]} to {block.rows[-1].numbers[-1]}"
        + (title and f", {title[:60]!r}")
        for number, (title, (_, _, block)) in enumerate(zip(titles, found, strict=True), 1)
    ]
    count = "1 table" if len(found) == 1 else f"{len(found)} tables"
    raise InputError(
        f"{source} holds {count}. Pick one by its number, as in `table=1`, or join them with "
        "`table=all`:\n" + listing(lines, 30, "\n")
    )


def _title(block: Block, found: Found) -> str:
    """The line that says which table this is. The first table has the file's preamble too."""
    above = block.above
    if block is found[0][2] and found[1:]:
        above = above[-max(1, len(found[1][2].above)) :]
    return " ".join(above[0].text.split()) if above else ""


def joined(tables: Sequence[Table]) -> Table:
    first, *others = tables
    for other in others:
        renamed = any(other.header) and other.header != first.header
        if renamed or len(other.columns) != len(first.columns):
            raise InputError(
                f"{first.source}: the table at row {other.rows[0]} has other columns than the "
                "first, so they cannot be joined. Pick one, as in `table=1`."
            )
    if not others:
        return first
    marks = {table.notation for table in tables}
    return Table(
        first.source,
        first.header,
        [_joined_column(tables, index) for index in range(len(first.columns))],
        np.concatenate([table.rows for table in tables]),
        first.notation if len(marks) == 1 else Notation(None),
        verbatim=lambda index: np.concatenate([table.texts(index) for table in tables]),
    )


def _joined_column(tables: Sequence[Table], index: int) -> NDArray:
    """Times go back to text, since each table may have written them in its own way."""
    parts = [table.columns[index] for table in tables]
    if any(part.dtype.kind == "M" for part in parts):
        parts = [table.texts(index) for table in tables]
    return np.concatenate(parts)


def name_left_out(blocks: list[Block], source: str) -> None:
    """No row disappears unnamed: neither one that holds values, nor words between joined blocks."""
    header = [line.text for line in blocks[0].above[-1:]]
    between = [line for block in blocks[1:] for line in block.above if line.kind is Kind.WORDS]
    lines = [line for block in blocks for line in block.left_out]
    lines += [line for line in between if line.text not in header]
    if texts := dict(sorted((line.numbers[0], line.text.strip()[:60]) for line in lines)):
        rows = f"row{'s' * (len(texts) > 1)} {listing(list(texts))}"
        log.warning("%s, %s: not data, so left out: %r", source, rows, next(iter(texts.values())))
