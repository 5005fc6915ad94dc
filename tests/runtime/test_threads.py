"""Two threads' contexts can end in the order in which they began. So do these."""

import warnings

import pytest
from threadpoolctl import ThreadpoolController

from mintorus.runtime import threads


def test_overlapping_limits_restore_the_callers_threads():
    pools = ThreadpoolController().select(filepath=[p.filepath for p in threads._pools(False)])
    first, second = threads.blas_threads(), threads.blas_threads()
    with pools.limit(limits=2):
        before = pools.info()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert all(pool["num_threads"] == 1 for pool in pools.info())
        second.__exit__(None, None, None)
        assert pools.info() == before


def test_overlapping_filters_leave_none_behind():
    first, second = threads.ignoring("noise"), threads.ignoring("noise")
    with warnings.catch_warnings(action="error"):
        before = list(warnings.filters)
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        warnings.warn("noise from a library", stacklevel=1)
        with pytest.raises(UserWarning):
            warnings.warn("something else", stacklevel=1)
        second.__exit__(None, None, None)
        assert warnings.filters == before
