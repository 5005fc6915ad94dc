"""Settings of the whole process, changed for a while in ways that are safe under threads.

A context that saves a setting and restores it later goes wrong when two threads overlap: the
second saves the first one's change, and restores that for good.
"""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Lock

from threadpoolctl import LibController, ThreadpoolController

# Below this order a second thread gains less in a Cholesky factorisation than it costs elsewhere.
SMALLEST_THREADED_ORDER = 1200

_lock = Lock()
_holders: Counter[LibController] = Counter()  # how many open contexts hold each pool at one thread
_sizes: dict[LibController, int] = {}  # the threads that it had before the first of them


@cache
def _pools(large: bool) -> list[LibController]:
    """Large factorisations are SciPy's, so for them only a pool of NumPy's own is limited."""
    if large:
        return [pool for pool in _pools(False) if Path(pool.filepath).parent.name == "numpy.libs"]
    import scipy.linalg  # noqa: F401  (the controller only sees libraries that are loaded)

    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def blas_threads(order: int = 0) -> Iterator[None]:
    """One BLAS thread for work on matrices of this order, unless they are large.

    NumPy, SciPy and finufft each bring a thread pool. Idle workers spin, so on small products the
    pools slow each other down several times over.
    """
    with _lock:
        pools = _pools(bool(order >= SMALLEST_THREADED_ORDER))
        for pool in pools:
            if not _holders[pool]:
                _sizes[pool] = pool.get_num_threads()
                pool.set_num_threads(1)
        _holders.update(pools)
    try:
        yield
    finally:
        with _lock:
            _holders.subtract(pools)
            for pool in pools:
                if not _holders[pool]:
                    pool.set_num_threads(_sizes[pool])


@contextmanager
def ignoring(message: str = "", category: type[Warning] = Warning) -> Iterator[None]:
    """Ignore warnings that start with the pattern `message`. It removes only its own filter."""
    filters: list[object] = warnings.filters  # type: ignore[assignment]
    entry = ("ignore", re.compile(message), category, None, 0)
    filters.insert(0, entry)
    try:
        yield
    finally:
        with suppress(ValueError):  # someone has reset the filters
            filters.remove(entry)
