"""Opening a file of any supported format, and picking one of its tables."""

import csv
import io
import logging
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from math import inf
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes
from numpy.typing import NDArray

from mintorus.errors import InputError, MintorusError
from mintorus.files.cells import Notation
from mintorus.files.layout import MAX_COLUMNS, Block, Kind, Layout
from mintorus.files.table import Column, Table, listing
from mintorus.files.text import as_lines, table_of
from mintorus.files.workbook import sheets_as_text
from mintorus.runtime.disk import FilePath, check_size, name_of, read_bytes
from mintorus.runtime.limits import MAX_FILE_BYTES, MAX_ROWS, require_within

log = logging.getLogger("mintorus")

DECIMAL_MARKS = {"point": ".", ".": ".", "comma": ",", ",": ","}
ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
PIECE_BYTES = 2**19  # so many stay in the cache

_FORMATS = "Give a table with one sample a row, as text (such as CSV), .xlsx, .npy or .npz."


def read_table(
    path: FilePath,
    table: int | str | None = None,
    header: int | None = None,
    decimal: str | None = None,
    labels: Sequence[Column] = (),
) -> Table:
    """The table in a file, or on standard input for "-". The columns `labels` may start with #."""
    if decimal is not None and decimal not in DECIMAL_MARKS:
        raise InputError(f"`decimal={decimal}` is not a decimal mark. Use point or comma.")
    notation = None if decimal is None else Notation(DECIMAL_MARKS[decimal], stated=True)
    source, content = name_of(path), read_bytes(path, MAX_FILE_BYTES)
    suffix, separator = Path(path).suffix.lower(), None
    with _naming_damage(source, suffix):
        if suffix in COMPRESSIONS:
            content = _unpacked(content, COMPRESSIONS[suffix], source)
        if content.startswith(b"PK\3\4"):
            items = zipfile.ZipFile(io.BytesIO(content)).infolist()
            check_size(sum(item.file_size for item in items), MAX_FILE_BYTES, source)
        if suffix in (".npy", ".npz"):
            return _array_table(content, source)
        if suffix in (".xlsx", ".xlsm"):
            sheets, separator = sheets_as_text(content), "\t"
        else:
            sheets = {"": _text(content, source)}
    del content

    def read(hash_labels: bool) -> tuple[Table, list[Block]] | None:
        layouts = {name: Layout(as_lines(s), separator, hash_labels) for name, s in sheets.items()}
        found = [(name, each, block) for name, each in layouts.items() for block in each.blocks()]
        chosen = _pick(found, table, source)
        tables = [table_of(block, layout, source, header, notation) for _, layout, block in chosen]
        return (_joined(tables), [block for *_, block in chosen]) if tables else None

    try:
        marked = any(text.startswith("#") or "\n#" in text for text in sheets.values() if labels)
        result = read(hash_labels=True) if marked else None
        if result is None or not result[0].first_is_one_of(labels):
            result = read(hash_labels=False) or read(hash_labels=True)
    except csv.Error as error:
        raise InputError(f"{source} is not a table: {error}. {_FORMATS}") from error
    if result is None:
        raise InputError(f"{source} has no rows of numbers. {_FORMATS}")
    _name_left_out(result[1], source)
    return result[0]


def _name_left_out(blocks: list[Block], source: str) -> None:
    """No row disappears unnamed: neither one that holds values, nor words between joined blocks."""
    header = [line.text for line in blocks[0].above[-1:]]
    between = [line for block in blocks[1:] for line in block.above if line.kind is Kind.WORDS]
    lines = [line for block in blocks for line in block.left_out]
    lines += [line for line in between if line.text not in header]
    if texts := dict(sorted((line.numbers[0], line.text.strip()[:60]) for line in lines)):
        rows = f"row{'s' * (len(texts) > 1)} {listing(list(texts))}"
        log.warning("%s, %s: not data, so left out: %r", source, rows, next(iter(texts.values())))


@contextmanager
def _naming_damage(source: str, suffix: str) -> Iterator[None]:
    try:
        yield
    except (MintorusError, MemoryError):
        raise
    except Exception as error:  # Each library has its own many errors for a damaged file.
        raise InputError(
            f"{source} is not a readable {suffix} file ({error}). Save it again, or as CSV."
        ) from error


def _unpacked(content: bytes, library: str, source: str) -> bytes:
    """Unpacking is slow, so it stops as soon as a limit is passed."""
    packed, unpacked, rows = import_module(library).open(io.BytesIO(content)), io.BytesIO(), 0
    while piece := packed.read(PIECE_BYTES):
        unpacked.write(piece)
        check_size(unpacked.tell(), MAX_FILE_BYTES, source)
        _check_rows(rows := rows + _count(piece, "\n"), f"the first part of {source}")
    return unpacked.getvalue()


def _count(content: bytes, character: str) -> int:
    """As `bytes.count`, in a fifth of the time."""
    pieces = np.array_split(np.frombuffer(content, np.uint8), 1 + len(content) // PIECE_BYTES)
    return sum(int(np.count_nonzero(piece == ord(character))) for piece in pieces)


def _text(content: bytes, source: str) -> str:
    _check_rows(_count(content, "\n") or _count(content, "\r"), source)
    if content.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0", b"PAR1")):  # .ods, .xls, .parquet
        raise InputError(f"{source} is in a format that cannot be read. {_FORMATS}")
    # Its test for garbled text takes numbers for noise. With that off, the first that decodes wins.
    return str(from_bytes(content, 1, 1, threshold=inf, cp_isolation=ENCODINGS).best())


def _check_rows(count: int, source: str) -> None:
    require_within(count, MAX_ROWS, f"rows in {source}", "Average or thin the samples first.")


def _array_table(content: bytes, source: str) -> Table:
    loaded = np.load(io.BytesIO(content), allow_pickle=False)
    arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    if arrays.keys() == {"x", "y"}:
        arrays = dict(sorted(arrays.items()))
    named = [pair for name, array in arrays.items() for pair in _array_columns(name, array, source)]
    if len({len(column) for _, column in named}) > 1:
        shapes = listing([f"{name} {array.shape}" for name, array in arrays.items()])
        raise InputError(f"{source}: the arrays need one row per sample, but are {shapes}.")
    if not named or not len(named[0][1]):
        raise InputError(f"{source} has no rows of numbers. {_FORMATS}")
    header, columns = zip(*named, strict=True)
    return Table(source, header, columns, np.arange(1, len(columns[0]) + 1))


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
        require_within(array.shape[1], MAX_COLUMNS, "columns", "Save one row per sample.")
        for index, column in enumerate(array.T, 1):
            yield from _array_columns(name and f"{name}{index}", column, source)
    elif array.ndim == 1:  # A lone number beside the arrays is no column.
        _check_rows(len(array), source)
        yield name, array if array.dtype.kind in "biuf" else array.astype(str).astype(object)


Found = list[tuple[str, Layout, Block]]


def _pick(found: Found, choice: int | str | None, source: str) -> Found:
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


def _joined(tables: Sequence[Table]) -> Table:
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
        [np.concatenate(parts) for parts in zip(*(t.columns for t in tables), strict=True)],
        np.concatenate([table.rows for table in tables]),
        first.notation if len(marks) == 1 else Notation(None),
        verbatim=lambda index: np.concatenate([table.texts(index) for table in tables]),
    )
