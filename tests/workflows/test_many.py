import warnings

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import mintorus as mt
from mintorus.torus.evaluation import Evaluation
from mintorus.workflows import many

X = np.arange(0, 360, 20.0)


def scans(count):
    return {f"m{i}": mt.Samples(X, np.cos(np.radians(X) + i), period=360) for i in range(count)}


def assert_each_is_its_own(fits):
    assert list(fits) == [f"m{i}" for i in range(len(fits))]
    for i, fit in enumerate(fits.values()):
        assert fit(10) == pytest.approx(np.cos(np.radians(10) + i), abs=1e-3)


@pytest.mark.parametrize("jobs", [None, 2])
def test_one_bad_group_is_reported_and_the_others_finish(jobs):
    groups = scans(5) | {"bad": mt.Samples([0, 360], [0, 1], period=360)}
    with pytest.warns(UserWarning, match="1 of 6 groups failed, first 'bad'"):
        fits = mt.fit_many(groups, "exact", jobs=jobs)
    assert "the same point" in str(fits.pop("bad"))
    assert_each_is_its_own(fits)


def test_a_list_gives_a_list_and_each_fit_is_what_fit_gives():
    groups = list(scans(3).values())
    for group, fit in zip(groups, mt.fit_many(groups), strict=True):
        np.testing.assert_array_equal(fit(X + 1), mt.fit(group)(X + 1))


def test_a_wrong_setting_is_raised_at_once():
    with pytest.raises(mt.InputError, match="no setting `degre`"):
        mt.fit_many(scans(2), "exact", degre=3)


def test_groups_with_the_same_points_share_the_work(monkeypatch):
    calls, kernel = [], Evaluation._kernel
    monkeypatch.setattr(Evaluation, "_kernel", lambda *a: calls.append(1) or kernel(*a))
    assert_each_is_its_own(mt.fit_many(scans(24), "exact", jobs=1))
    assert len(calls) == 24 // many.SMALLEST_BATCH
    mt.fit_many(scans(3), "exact")
    assert len(calls) == 24 // many.SMALLEST_BATCH + 1


@pytest.mark.parametrize("backend", ["threading", "multiprocessing"])
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_other_backends_leave_the_process_as_it_was(backend):
    mt.fit_many(scans(1), "exact")  # its imports may add libraries and filters
    with threadpool_limits(2, "blas"), joblib.parallel_config(backend, n_jobs=2):
        before = threadpool_info(), list(warnings.filters)
        assert_each_is_its_own(mt.fit_many(scans(16), "exact"))
        assert (threadpool_info(), warnings.filters) == before


def test_a_dask_cluster_runs_them():
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client, joblib.parallel_config("dask"):
        assert_each_is_its_own(mt.fit_many(scans(6), "exact"))
        assert client.run(lambda dask_worker: dask_worker.state.executed_count).popitem()[1] > 0
