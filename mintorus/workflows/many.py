"""Many fits at once, on joblib's workers."""

from __future__ import annotations

import math
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs

from mintorus.errors import InputError, MintorusError, SolverError
from mintorus.factory.fitting import fit, prepare
from mintorus.results.fit import Fit
from mintorus.runtime import progress
from mintorus.runtime.reuse import sharing
from mintorus.torus.samples import Samples

Outcome = Fit | MintorusError
Batch = list[tuple[Hashable, Any]]

BATCHES_PER_WORKER = 4  # enough to even out their loads, and few enough to share work
FEWEST_FOR_WORKERS = 32  # groups; starting a worker takes as long as about this many small fits


def fit_many(
    groups: Mapping[Any, Samples | MintorusError] | Iterable[Samples],
    estimator: str = "smooth",
    *,
    jobs: int | None = None,
    **settings: Any,
) -> Any:
    """Fit each group as `fit` would. A dict gives a dict with the same keys; else a list.

    A group that cannot be fitted has its error in place of a Fit, and the others finish. `jobs` is
    the number of workers: by default all of the active joblib backend's, or none for a few groups.
    """
    if jobs is not None and (isinstance(jobs, bool) or not isinstance(jobs, int) or jobs == 0):
        raise InputError(f"`jobs` must be a number of workers, or -1 for all; not {jobs!r}.")
    prepare(estimator, **settings)  # a mistake in the settings is no group's fault
    labelled = dict(groups) if isinstance(groups, Mapping) else dict(enumerate(groups))
    if jobs is None:
        jobs = -1 if len(labelled) >= FEWEST_FOR_WORKERS or _backend_is_chosen() else 1
    batches = _batches(labelled, effective_n_jobs(jobs))
    found: dict[Hashable, Outcome] = {}
    tasks = (delayed(_fit_batch)(batch, estimator, settings) for batch in batches)
    for outcomes in Parallel(jobs, return_as="generator_unordered")(tasks):
        found.update(outcomes)
        progress.report("fitting groups", len(found), len(labelled))
    if failed := [label for label in labelled if getattr(found[label], "failed", True)]:
        message = f"{len(failed)} of {len(labelled)} groups failed, first {failed[0]!r}."
        warnings.warn(message, stacklevel=2)
    ordered = {label: found[label] for label in labelled}
    return ordered if isinstance(groups, Mapping) else list(ordered.values())


def _backend_is_chosen() -> bool:
    from joblib.parallel import LokyBackend, get_active_backend

    backend, jobs = get_active_backend()
    return not isinstance(backend, LokyBackend) or jobs not in (None, 1)


def _batches(groups: dict[Any, Any], workers: int) -> list[Batch]:
    """Cut the groups into batches, with those that have the same points side by side."""
    alike: dict[Any, Batch] = defaultdict(list)
    for label, samples in groups.items():
        alike[_points_key(samples)].append((label, samples))
    ordered = [group for batch in alike.values() for group in batch]
    size = max(1, math.ceil(len(ordered) / (BATCHES_PER_WORKER * workers)))
    return [ordered[start : start + size] for start in range(0, len(ordered), size)]


def _points_key(samples: Any) -> int | None:
    return hash(samples.angles.tobytes()) if isinstance(samples, Samples) else None


def _fit_batch(batch: Batch, estimator: str, settings: dict[str, Any]) -> dict[Hashable, Outcome]:
    with sharing(), progress.listening(None), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This fit is not optimal")  # said once for all groups
        return {label: _attempt(samples, estimator, settings) for label, samples in batch}


def _attempt(samples: Any, estimator: str, settings: dict[str, Any]) -> Outcome:
    if isinstance(samples, MintorusError):  # the group could not be read
        return samples
    try:
        return fit(samples, estimator, **settings)
    except MintorusError as error:
        return error
    except (ArithmeticError, MemoryError, ValueError) as error:
        return SolverError(f"The numerical work failed: {error!r}.")
