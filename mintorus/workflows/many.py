"""Many fits at once, on joblib's workers."""

from __future__ import annotations

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import LokyBackend, get_active_backend

from mintorus.errors import InputError, MintorusError, MintorusWarning, SolverError
from mintorus.factory.fitting import Assumptions, Job
from mintorus.results.fit import Fit
from mintorus.runtime import progress
from mintorus.runtime.reuse import sharing
from mintorus.torus.samples import Samples

Outcome = Fit | MintorusError
Batch = list[tuple[Hashable, Any]]

BATCHES_PER_WORKER = 4  # enough to even out their loads, and few enough to share work
SMALLEST_BATCH = 8  # so that a few columns of values on the same points share their work too
FEWEST_FOR_WORKERS = 32  # groups; starting a worker takes as long as about this many small fits


def fit_many(
    groups: Mapping[Any, Samples | MintorusError] | Iterable[Samples],
    estimator: str = "smooth",
    *,
    jobs: int | None = None,
    solver: str = "auto",
    tol: float | None = None,
    time_limit: float | None = None,
    assume: Assumptions = None,
    **options: Any,
) -> Any:
    """Fit many data sets with the same settings, on joblib's workers.

    Parameters
    ----------
    groups : dict or list of Samples
        The data sets. Those with the same points share their factorisations.
    estimator : str, default "smooth"
        As for `fit`.
    jobs : int, optional
        The number of workers, or -1 for all. By default all of the active joblib backend's, or
        none for fewer than 32 groups.
    solver, tol, time_limit, assume, **options
        As for `fit`. `time_limit` applies to each group.

    Returns
    -------
    dict or list
        A Fit for each group, under its key or in its place. A group that cannot be fitted has its
        error there instead, and the others finish.

    Examples
    --------
    >>> import mintorus as mt
    >>> groups = {k: mt.Samples([0, 120, 240], [k, 0, 0], period=360) for k in (1, 2)}
    >>> print(round(mt.fit_many(groups, "exact")[2](0), 6))
    2.0
    """
    if not isinstance(groups, Iterable):
        raise InputError("`groups` must be a dict or a list of Samples. For one, use mt.fit.")
    if jobs is not None and (isinstance(jobs, bool) or not isinstance(jobs, int) or jobs == 0):
        raise InputError(f"`jobs` must be a number of workers, or -1 for all; not {jobs!r}.")
    new_job = partial(Job.of, estimator, solver, tol, time_limit, assume, options)
    new_job()  # a mistake in the settings is no group's fault
    labelled = dict(groups) if isinstance(groups, Mapping) else dict(enumerate(groups))
    jobs = workers_for(len(labelled), jobs)
    batches = _batches(labelled, effective_n_jobs(jobs))
    found: dict[Hashable, Outcome] = {}
    tasks = (delayed(_fit_batch)(batch, new_job) for batch in batches)
    streaming = get_active_backend()[0].supports_return_generator  # multiprocessing does not
    for outcomes in Parallel(jobs, return_as="generator_unordered" if streaming else "list")(tasks):
        found.update(outcomes)
        progress.report("fitting groups", len(found), len(labelled))
    if failed := [label for label in labelled if getattr(found[label], "failed", True)]:
        message = f"{len(failed)} of {len(labelled)} groups failed, first {failed[0]!r}."
        warnings.warn(message, MintorusWarning, stacklevel=2)
    ordered = {label: found[label] for label in labelled}
    return ordered if isinstance(groups, Mapping) else list(ordered.values())


def workers_for(count: int, jobs: int | None) -> int:
    """The `jobs` that were asked for; else all the workers, if there is enough for them to do."""
    if jobs is not None:
        return jobs
    return -1 if count >= FEWEST_FOR_WORKERS or _backend_is_chosen() else 1


def _backend_is_chosen() -> bool:
    backend, jobs = get_active_backend()
    return not isinstance(backend, LokyBackend) or jobs not in (None, 1)


def _batches(groups: dict[Any, Any], workers: int) -> list[Batch]:
    """Cut the groups into batches, with those that have the same points side by side."""
    alike: dict[Any, Batch] = defaultdict(list)
    for label, samples in groups.items():
        alike[_points_key(samples)].append((label, samples))
    ordered = [group for batch in alike.values() for group in batch]
    each = math.ceil(len(ordered) / workers)
    size = max(1, math.ceil(each / BATCHES_PER_WORKER), min(each, SMALLEST_BATCH))
    return [ordered[start : start + size] for start in range(0, len(ordered), size)]


def _points_key(samples: Any) -> int | None:
    return hash(samples.angles.tobytes()) if isinstance(samples, Samples) else None


def _fit_batch(batch: Batch, new_job: Callable[[], Job]) -> dict[Hashable, Outcome]:
    with sharing(), progress.listening(None):
        return {label: _attempt(samples, new_job()) for label, samples in batch}


def _attempt(samples: Any, job: Job) -> Outcome:
    if isinstance(samples, MintorusError):  # the group could not be read
        return samples
    try:
        return job.fit(samples)
    except MintorusError as error:
        return error
    except (ArithmeticError, MemoryError, ValueError) as error:
        return SolverError(f"The numerical work failed: {error!r}.")
