"""Try a certificate against a known function."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mintorus.certificates.bounds import ErrorBounds
from mintorus.errors import CheckError, InputError
from mintorus.runtime.arrays import Floats, as_floats
from mintorus.torus.boxes import spread_angles

TRIAL_POINTS = 4096


def check_function(cert: ErrorBounds, f: Callable[[Floats], Any], x: Any) -> None:
    if not callable(f):
        raise InputError(f"`check` needs the known function, to call at many points; not {f!r}.")
    points = _trial_points(cert) if x is None else cert.domain.points(x)[0]
    truth = as_floats(f(points[:, 0] if cert.domain.q == 1 else points), "The values of f").ravel()
    if truth.shape != (len(points),) or not np.isfinite(truth).all():
        raise InputError(f"f must return one finite value for each of the {len(points)} points.")

    def require(values: Floats, limits: Any, fault: str) -> None:
        if (over := values - limits).max(initial=0) > 0:
            row = over.argmax()
            where = ", ".join(map("{} = {:.9g}".format, cert.domain.names, points[row]))
            raise CheckError(
                f"At {where}, f = {truth[row]:.9g} {fault} by {over[row]:.3g} "
                f"({(over > 0).sum()} of {len(points)} points fail). Check that f meets the "
                f"assumptions, and that the samples' errors are as {cert.data.noise_setting} says."
            )

    lower, upper = cert.band(points)
    require(truth, upper, "is above the band")
    require(lower, truth, "is below the band")
    errors = np.abs(truth - cert.model.at_angles(cert.domain.angles(points)))
    require(errors, cert.error_bound(points), "breaks the pointwise bound")
    require(errors, cert.worst_case, "breaks the worst case")
    if cert.theorem and cert.holds and np.isfinite(cert.theorem.pointwise):
        require(errors, cert.paper_bound(points), "breaks (3.15)")


def _trial_points(cert: ErrorBounds) -> Floats:
    """The samples, the point with the weakest bound, and points spread over the domain."""
    angles = spread_angles(cert.domain, TRIAL_POINTS)
    return np.vstack([cert.samples.x, cert.worst_point, cert.domain.from_angles(angles)])
