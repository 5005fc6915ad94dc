"""Opening a file of any supported format as a table."""

import csv
import io
import os
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from math import inf
from pathlib import Path
from typing import BinaryIO

import numpy as np
from charset_normalizer import from_bytes
from numpy.typing import NDArray

from mintorus.errors import InputError, LimitError, MintorusError
from mintorus.files.blocks import joined, name_left_out, pick
from mintorus.files.cells import Notation
from mintorus.files.layout import MAX_COLUMNS, Block, Layout
from mintorus.files.table import Column, Table, listing
from mintorus.files.text import as_lines, table_of
from mintorus.files.workbook import sheets_as_text
from mintorus.runtime.disk import FilePath, check_size, name_of, read_bytes
from mintorus.runtime.limits import MAX_FILE_BYTES, MAX_ROWS, require_within

DECIMAL_MARKS = {"point": ".", ".": ".", "comma": ",", ",": ","}
ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
ARRAYS, WORKBOOKS = (".npy", ".npz"), (".xlsx", ".xlsm")
PIECE_BYTES = 2**19  # so many stay in the cache
# A compressed file is judged by so much of its start, which bz2 unpacks in half a second. The rest
# may be packed more tightly, so the start must promise to stay within this share of each limit.
JUDGED_BYTES, PROMISED_SHARE = 2**24, 0.75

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
    source, suffix, separator = name_of(path), Path(path).suffix.lower(), None
    plain = suffix not in (*COMPRESSIONS, *ARRAYS, *WORKBOOKS)
    content = read_bytes(path, MAX_FILE_BYTES, partial(_screen_rows, source) if plain else None)
    with _naming_damage(source, suffix):
        if suffix in COMPRESSIONS:
            content = _unpacked(content, COMPRESSIONS[suffix], source)
        if content.startswith(b"PK\3\4"):
            items = zipfile.ZipFile(io.BytesIO(content)).infolist()
            check_size(sum(item.file_size for item in items), MAX_FILE_BYTES, source)
        if suffix in ARRAYS:
            return _array_table(content, source)
        if suffix in WORKBOOKS:
            sheets, separator = sheets_as_text(content), "\t"
        else:
            sheets = {"": _text(content, source)}
    del content

    def read(hash_labels: bool) -> tuple[Table, list[Block]] | None:
        layouts = {name: Layout(as_lines(s), separator, hash_labels) for name, s in sheets.items()}
        found = [(name, each, block) for name, each in layouts.items() for block in each.blocks()]
        chosen = pick(found, table, source)
        tables = [table_of(block, layout, source, header, notation) for _, layout, block in chosen]
        return (joined(tables), [block for *_, block in chosen]) if tables else None

    try:
        marked = any(text.startswith("#") or "\n#" in text for text in sheets.values() if labels)
        result = read(hash_labels=True) if marked else None
        if result is None or not result[0].first_is_one_of(labels):
            result = read(hash_labels=False) or read(hash_labels=True)
    except csv.Error as error:
        raise InputError(f"{source} is not a table: {error}. {_FORMATS}") from error
    if result is None:
        raise InputError(f"{source} has no rows of numbers. {_FORMATS}")
    name_left_out(result[1], source)
    return result[0]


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
    """Unpacking is slow, so it stops as soon as a limit is passed, or is in sight."""
    packed, unpacked, rows = io.BytesIO(content), io.BytesIO(), 0
    stream = import_module(library).open(packed)
    while piece := stream.read(PIECE_BYTES):
        unpacked.write(piece)
        check_size(unpacked.tell(), MAX_FILE_BYTES, source)
        _check_rows(rows := rows + _count(piece, "\n"), f"the first part of {source}")
        if unpacked.tell() == JUDGED_BYTES:
            growth = len(content) / packed.tell()
            _check_promise(growth * rows, growth * JUDGED_BYTES, source)
    return unpacked.getvalue()


def _check_promise(rows: float, size: float, source: str) -> None:
    if max(rows / MAX_ROWS, size / MAX_FILE_BYTES) > PROMISED_SHARE:
        raise LimitError(
            f"To judge by its start, {source} holds about {rows:,.0f} rows in {size / 1e6:,.0f} "
            f"MB. The limit for a compressed file is {PROMISED_SHARE:.0%} of {MAX_ROWS:,} rows "
            f"and of {MAX_FILE_BYTES / 1e6:,.0f} MB. Unpack it, or thin the samples first."
        )


def _count(content: bytes, character: str) -> int:
    """As `bytes.count`, in a fifth of the time."""
    pieces = np.array_split(np.frombuffer(content, np.uint8), 1 + len(content) // PIECE_BYTES)
    return sum(int(np.count_nonzero(piece == ord(character))) for piece in pieces)


def _screen_rows(source: str, file: BinaryIO) -> None:
    if os.fstat(file.fileno()).st_size > MAX_ROWS:  # A device has no size, and may have no end.
        pieces = iter(partial(file.read, PIECE_BYTES), b"")
        _check_rows(sum(_count(piece, "\n") for piece in pieces), source)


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
