"""Work that depends on the points but not on the values, done once for many fits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from hashlib import blake2b
from typing import Any, TypeVar

import numpy as np

Result = TypeVar("Result")

KEPT_RESULTS = 16

_results: ContextVar[dict[bytes, Any] | None] = ContextVar("results", default=None)


@contextmanager
def sharing() -> Iterator[None]:
    """Inside this block `reuse` remembers its most recent results. Outside it keeps nothing."""
    token = _results.set({})
    try:
        yield
    finally:
        _results.reset(token)


def reuse(compute: Callable[[], Result], *key: Any) -> Result:
    """`compute()`, or its earlier result for the same `key`, which no caller may change.

    The key is a name and everything that the result depends on: arrays, numbers and tuples.
    """
    if (results := _results.get()) is None:
        return compute()
    digest = blake2b()
    for part in key:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype}{part.shape}".encode() + part.tobytes())
        else:
            digest.update(f"{part!r};".encode())
    name = digest.digest()
    found = results.pop(name) if name in results else compute()
    results[name] = found
    if len(results) > KEPT_RESULTS:
        del results[next(iter(results))]
    return found
