"""Results on standard output, and messages on standard error. Text from a file stays text."""

import csv
import io
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from mintorus.cli.spinner import end_progress
from mintorus.runtime.disk import atomic_write, write_text

option_names: ContextVar[frozenset[str]] = ContextVar("option_names", default=frozenset())
"""The parameters of the running command."""

ROWS_AT_ONCE = 50_000

_SETTING = re.compile(r"`([a-z_]+)(?:=([^`]*))?`")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"(?![-+](?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\Z)\s*[=+\-@]|[\t\r]")


def tell(message: str) -> None:
    """Write a message to standard error."""
    print(_for_terminal(message), file=sys.stderr)


def show(text: object, record: Any = None, as_json: bool = False) -> None:
    """Write a result: the text, or with `as_json` the record."""
    from mintorus.runtime.plain import to_json

    end_progress()
    print(to_json(record, indent=2) if as_json else _for_terminal(str(text)))


def _for_terminal(text: str) -> str:
    return _without_controls(_SETTING.sub(_as_option, text))


def _without_controls(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def _as_option(setting: re.Match[str]) -> str:
    """`noise=0.4` as --noise 0.4, where the running command has such an option."""
    name, value = setting[1], setting[2] and setting[2].strip("\"'")
    if name not in option_names.get() | {"estimator", "degree"}:  # Any command may advise a refit.
        general = value and "assignments" in option_names.get()
        return f"--set {name}={value.replace(' ', '')}" if general else setting[0]
    flag = "--" + name.replace("_", "-")
    if value in (None, "True"):
        return flag
    if re.fullmatch(r"[\[(][^\[\]()]*[\])]", value):
        value = value[1:-1].replace(" ", "")
    return f'{flag} "{value}"' if {*value} & {*" ;"} else f"{flag} {value}"


def aligned(records: Sequence[Mapping[str, Any]], digits: int = 7) -> str:
    """Records as a table for reading, with their keys as its header."""
    from tabulate import tabulate

    rows = [{key.replace("_", " "): _cell(row[key], digits) for key in row} for row in records]
    return tabulate(rows, "keys", "plain", missingval="-", disable_numparse=True)


def _cell(value: Any, digits: int) -> Any:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ",".join(str(_cell(each, digits)) for each in value)
    return f"{value:.{digits}g}" if isinstance(value, float) else value


def write_columns(
    header: Sequence[str], columns: Sequence[Any], record: Any, path: Path | None, as_json: bool
) -> None:
    """Write the columns as CSV, or with `as_json` the record."""
    from mintorus.runtime.plain import to_json

    if not as_json:
        write_csv(header, columns, path)
    elif path:
        write_text(path, to_json(record) + "\n")
    else:
        show("", record, as_json)


def write_csv(header: Sequence[str], columns: Sequence[Any], path: Path | None = None) -> None:
    """Write arrays or lists as the columns of a CSV file, or to standard output."""
    if path is None:
        end_progress()
        sys.stdout.writelines(_csv_parts(header, columns))
    else:
        with atomic_write(path) as file:
            file.writelines(part.encode() for part in _csv_parts(header, columns))


def _csv_parts(header: Sequence[str], columns: Sequence[Any]) -> Iterator[str]:
    yield ",".join(_csv_cells(header)) + "\n"
    for start in range(0, len(columns[0]), ROWS_AT_ONCE):
        cells = [_csv_cells(column[start : start + ROWS_AT_ONCE]) for column in columns]
        yield "\n".join(map(",".join, zip(*cells, strict=True))) + "\n"


def _csv_cells(values: Any) -> Iterator[str]:
    if hasattr(values, "dtype") and values.dtype.kind in "iuf":
        return map(repr, values.tolist())
    return map(_csv_cell, values)


def _csv_cell(value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else str(value)
    # A spreadsheet would run a cell that starts like a formula, unless an apostrophe marks it text.
    text = _without_controls("'" + value if _FORMULA.match(value) else value)
    csv.writer(line := io.StringIO()).writerow([text])
    return line.getvalue().removesuffix("\r\n")
