"""What every command shares: groups of options, progress, messages and the exit status."""

import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any

import typer

from mintorus.cli.output import option_names, tell
from mintorus.cli.spinner import showing_progress
from mintorus.errors import CheckError, InputError, MintorusError, SolverError

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


def add_command(app: typer.Typer, function: Callable[..., None]) -> None:
    """Add a command. A parameter whose type is a dataclass stands for that class's fields."""
    own = signature(function, eval_str=True).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)
    }
    members = {name: signature(group).parameters for name, group in groups.items()}
    flat = [
        member.replace(kind=Parameter.KEYWORD_ONLY)
        for name, each in own.items()
        for member in members.get(name, {name: each}).values()
    ]

    @wraps(function)
    def run(**values: Any) -> None:
        option_names.set(frozenset(values))
        for name, group in groups.items():
            values[name] = group(**{member: values.pop(member) for member in members[name]})
        with _exit_status(), _messages(), showing_progress():
            function(**values)

    run.__signature__ = Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in flat}
    app.command(short_help=(function.__doc__ or "").partition("\n")[0])(run)


@contextmanager
def reporting_failed_writes() -> Iterator[None]:
    """Give a message where standard output fails, as on a full disk."""
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            tell(f"error: Cannot write {error.filename or 'standard output'}: {error.strerror}.")
        # Python flushes once more as it exits, and that must not fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(BAD_INPUT)


@contextmanager
def _exit_status() -> Iterator[None]:
    try:
        yield
    except MintorusError as error:
        tell(f"error: {error}")
        failed = isinstance(error, SolverError | CheckError) and not isinstance(error, InputError)
        raise typer.Exit(FAILED if failed else BAD_INPUT) from None
    except MemoryError:
        tell("error: out of memory. Lower `degree`, or use fewer rows.")
        raise typer.Exit(FAILED) from None
    except KeyboardInterrupt:
        tell("interrupted")
        raise typer.Exit(INTERRUPTED) from None


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(f"note: {record.getMessage()}")


@contextmanager
def _messages() -> Iterator[None]:
    """Show the package's warnings and log as plain lines, and never fail on a character."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    log, notes = logging.getLogger("mintorus"), _Notes()
    log.addHandler(notes)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
            yield
    finally:
        log.removeHandler(notes)
