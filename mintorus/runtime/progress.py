"""Progress of long work. Nothing is shown unless someone listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float, float | None], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(what: str, done: float = 0, total: float | None = None) -> None:
    """Say that `done` of `total` steps of `what` are finished."""
    if listener := _listener.get():
        listener(what, done, total)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send the reports made inside the block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
