"""The penalised estimator at many weights."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mintorus.errors import InputError
from mintorus.estimators.recovery.assumed import options_from
from mintorus.factory import fitting
from mintorus.results.fit import Fit
from mintorus.runtime import progress
from mintorus.runtime.checks import positive
from mintorus.torus.samples import Samples


def sweep(
    samples: Samples,
    weights: Iterable[float],
    *,
    solver: str = "auto",
    tol: float | None = None,
    time_limit: float | None = None,
    assume: fitting.Assumptions = None,
    **options: Any,
) -> list[Fit]:
    """Fit the estimator "penalized" at each of several weights.

    The problem is built once, and later weights reuse the work of the first.

    Parameters
    ----------
    samples : Samples
        The data.
    weights : list of float
        The multiples of the norm to add to the misfit.
    solver, tol, time_limit, assume, **options
        As for `fit`. `time_limit` applies to each weight.

    Returns
    -------
    list of Fit
        One for each weight. Its `findings` hold the misfit and the norm, for an L-curve.
    """
    listed = list(weights) if np.iterable(weights) else []
    if not listed or "weight" in options:
        raise InputError(
            "Give `weights` as a list, such as [1, 0.1, 0.01], and no single `weight`."
        )
    values = [positive(each, "weights") for each in listed]
    problem = fitting.problem(
        "penalized", samples, weight=values[0], **options_from(assume, options)
    )
    weight, fits = problem.param_dict["weight"], []
    for done, weight.value in enumerate(values):
        progress.report("sweeping", done, len(values))
        fits.append(fitting.solve(problem, solver, tol=tol, time_limit=time_limit, assume=assume))
    return fits
