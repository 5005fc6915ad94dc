"""One BLAS thread for small matrices.

NumPy, SciPy and finufft each bring a thread pool. Idle workers spin, so on small products the
pools slow each other down several times over.
"""

from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path

import scipy.linalg  # noqa: F401  (the controller only sees libraries that are loaded)
from threadpoolctl import ThreadpoolController

# Below this order a second thread gains less in a Cholesky factorisation than it costs elsewhere.
SMALLEST_THREADED_ORDER = 1200


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()


def blas_threads(order: int = 0) -> AbstractContextManager[object]:
    """A context for work on matrices of this order.

    Large factorisations are SciPy's, so if NumPy has a pool of its own, that one stays at one.
    """
    pools = _pools().select(user_api="blas")
    if order >= SMALLEST_THREADED_ORDER:
        paths = [pool["filepath"] for pool in pools.info()]
        pools = pools.select(filepath=[p for p in paths if Path(p).parent.name == "numpy.libs"])
    return pools.limit(limits=1)
