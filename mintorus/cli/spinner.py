"""Progress on a terminal. Quick work shows none, and neither does a pipe."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event, Thread

from mintorus.runtime import progress

QUIET_SECONDS = 1.0
REFRESH_SECONDS = 0.1


class _Spinner(Thread):
    """Draws the latest report from its own thread, so that it also turns during one long step."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.latest: tuple[str, float, float | None] = ("working", 0, None)
        self.finished = Event()

    def hear(self, what: str, done: float, total: float | None) -> None:
        self.latest = what, done, total

    def run(self) -> None:
        if self.finished.wait(QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        spinner = Spinner("line")
        with Live(spinner, console=Console(stderr=True), transient=True, redirect_stdout=False):
            while not self.finished.wait(REFRESH_SECONDS):
                what, done, total = self.latest
                count = f" {done / total:.0%}" if total else f" {done:g}" if done else ""
                spinner.update(text=Text(what + count))


_current: ContextVar[_Spinner | None] = ContextVar("spinner", default=None)


@contextmanager
def showing_progress() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    spinner = _Spinner()
    _current.set(spinner)
    spinner.start()
    try:
        with progress.listening(spinner.hear):
            yield
    finally:
        end_progress()


def end_progress() -> None:
    """Clear the progress line, before results are written."""
    if spinner := _current.get():
        spinner.finished.set()
        spinner.join()
