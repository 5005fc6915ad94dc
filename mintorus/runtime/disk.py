"""Reading a file of bounded size, and writing one so that a failure leaves the old one whole."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import BinaryIO

from mintorus.errors import InputError, LimitError

FilePath = str | os.PathLike[str]
STANDARD_INPUT = "-"


def name_of(path: FilePath) -> str:
    """What a message calls the file."""
    return "standard input" if path == STANDARD_INPUT else str(path)


def read_bytes(
    path: FilePath, limit: int, screen: Callable[[BinaryIO], None] | None = None
) -> bytes:
    """The content of a file, or of standard input for "-", if it has at most `limit` bytes.

    `screen` may refuse a file that can be read twice, before memory is taken for it.
    """
    try:
        if path == STANDARD_INPUT:
            content = sys.stdin.buffer.read(limit + 1)
        else:
            check_size(Path(path).stat().st_size, limit, path)
            with Path(path).open("rb") as file:  # A pipe has no size until it is read.
                if screen and file.seekable():
                    screen(file)
                    file.seek(0)
                content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {name_of(path)}: {error.strerror}.") from error
    check_size(len(content), limit, path)
    return content


def check_size(size: int, limit: int, path: FilePath) -> None:
    if size > limit:
        raise LimitError(
            f"{name_of(path)} holds more than {limit / 1e6:,.0f} MB, the limit for such a file. "
            "Split it, or keep only the part that you need."
        )


@contextmanager
def atomic_write(path: FilePath) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` once the block has ended without error."""
    try:
        if Path(path).exists() and not Path(path).is_file():
            with Path(path).open("wb") as stream:  # A pipe or a device must not be replaced.
                yield stream
        else:
            with _replacement(Path(path).resolve()) as file:
                yield file
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def write_text(path: FilePath, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_write(path) as file:
        file.write(text.encode())


@contextmanager
def _replacement(target: Path) -> Iterator[BinaryIO]:
    # A rename is atomic only within one file system, so the draft sits beside the target.
    draft = target.with_name(f".mintorus-{token_hex(6)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                target.open("ab").close()  # A rename would ignore the file's write protection.
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def check_output(output: FilePath | None, *others: FilePath | None) -> None:
    """Refuse, before any work, an output that cannot be made or is another of the job's files."""
    if output is None:
        return
    target = Path(output)
    if target.is_dir():
        raise InputError(f"Cannot write {output}: it is a folder. Name a file inside it.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {output}: there is no folder {target.parent}.")
    for other in others:
        if other is not None and _same_file(target, other):
            what = name_of(other)
            raise InputError(f"Writing {output} would overwrite {what}. Choose another name.")


def _is_standard_input(path: Path) -> bool:
    try:
        return path.is_file() and os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
    except (OSError, ValueError):  # It is closed, or is no file.
        return False


def _same_file(first: Path, other: FilePath) -> bool:
    if other == STANDARD_INPUT:
        return _is_standard_input(first)
    second = Path(other)
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()
