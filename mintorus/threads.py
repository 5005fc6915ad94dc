"""One BLAS thread for small matrices.

NumPy, SciPy and finufft each bring a thread pool. Idle workers spin, so on small products the
pools slow each other down several times over.
"""

from contextlib import AbstractContextManager, nullcontext
from functools import cache

import scipy.linalg  # noqa: F401  (the controller only sees libraries that are loaded)
from threadpoolctl import ThreadpoolController

# Below this order a second thread gains less in a Cholesky factorisation than it costs elsewhere.
SMALLEST_THREADED_ORDER = 1500


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()


def blas_threads(order: int = 0) -> AbstractContextManager[object]:
    """A context for work on matrices of this order."""
    if order >= SMALLEST_THREADED_ORDER:
        return nullcontext()
    return _pools().limit(limits=1, user_api="blas")
