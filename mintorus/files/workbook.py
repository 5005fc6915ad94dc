"""A workbook's sheets as tab-separated text, in which each cell can be read in only one way."""

import csv
import io
import re
from datetime import datetime, time, timedelta
from typing import Any

from mintorus.files.cells import reads_two_ways
from mintorus.runtime.limits import require_within
from mintorus.runtime.threads import ignoring

MAX_SHEET_CELLS = 100_000_000
LAST_YEAR_OF_DURATIONS = 1910  # A workbook counts days from 1900 or 1904, for durations too.

_SHOWS_DATE = re.compile(r"[dDyY](?![^\[]*\])").search  # In a number format, outside [Red].


def sheets_as_text(content: bytes) -> dict[str, str]:
    from openpyxl import load_workbook

    def cells(sheet: Any) -> list[tuple[Any, ...]]:
        sheet.reset_dimensions()  # Some programs record a wrong size, which would cut rows.
        return list(sheet.iter_rows())

    texts, saved = {}, None
    with ignoring():  # It warns of styles that it cannot keep.
        book = load_workbook(io.BytesIO(content), read_only=True)
        for sheet in book.worksheets:
            rows = written = cells(sheet)
            width = max(map(len, rows), default=0)
            require_within(width * len(rows), MAX_SHEET_CELLS, "cells", "Save the table as CSV.")
            if any(cell.data_type == "f" for row in rows for cell in row):
                saved = saved or load_workbook(io.BytesIO(content), read_only=True, data_only=True)
                rows = cells(saved[sheet.title])
            csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n").writerows(
                [*(_text(*pair, book.epoch) for pair in zip(*both, strict=True))]
                + [""] * (width - len(both[0]))
                for both in zip(rows, written, strict=True)
            )
            texts[sheet.title] = text.getvalue()
    return texts


def _text(cell: Any, written: Any, epoch: datetime) -> str:
    value = cell.value
    if value is None:  # A formula whose result is empty text has the type of text.
        return f"={cell.coordinate}" if (written.data_type, cell.data_type) == ("f", "n") else ""
    early = isinstance(value, datetime) and value.year < LAST_YEAR_OF_DURATIONS
    if early and not _SHOWS_DATE(cell.number_format):
        from openpyxl.utils.datetime import to_excel

        value = timedelta(days=to_excel(value, epoch))
    if isinstance(value, timedelta) and value >= timedelta(0):
        minutes, seconds = divmod(round(value.total_seconds(), 3), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, float):  # No one would read 1.2340 as thousands.
        return repr(value) + "0" * bool(reads_two_ways(repr(value)))
    return " ".join(str(value).split())
