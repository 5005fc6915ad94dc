"""The certificate: the bounds, with their report and their check."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mintorus.certificates import report
from mintorus.certificates.bounds import ErrorBounds
from mintorus.certificates.classes import read_classes
from mintorus.certificates.data import BoundedData
from mintorus.certificates.interface import ModelClass
from mintorus.certificates.theorem import Functional
from mintorus.certificates.verify import check_function
from mintorus.errors import InputError
from mintorus.runtime.arrays import Floats
from mintorus.runtime.checks import positive
from mintorus.torus.model import Model
from mintorus.torus.samples import Samples


def certify(
    model: Model,
    samples: Samples,
    *classes: ModelClass,
    noise: float | None = None,
    derivative_noise: float | None = None,
    effort: float = 1,
    functional: Functional | None = None,
    **assumptions: Any,
) -> Certificate:
    """Prove how far `model` can be from any f in all the `classes` that is within `noise` of y.

    A class may also be named: `w_star=`, `slope=`, `curvature=` or `sobolev=(order, radius)`.
    `derivative_noise` bounds the error of observed derivatives, which are left out without one.
    `effort` multiplies the budget of the searches over the whole domain.
    `functional` is the R_N against which `holds` checks the model.
    """
    assumed = read_classes(*classes, **assumptions)
    if noise is None:
        raise InputError(
            "A certificate needs `noise`, a hard bound on the error of every sample (never a "
            "standard deviation). Give `noise=0` if the values are exact."
        )
    if model.domain != samples.domain:
        raise InputError("The model and the samples have different inputs, periods or intervals.")
    effort = positive(effort, "effort")
    data = BoundedData(samples, noise, derivative_noise)
    sets = [model_class.given(data) for model_class in assumed]
    for members in sets:
        members.require_members()
    return Certificate(model, data, sets, functional, effort)


class Certificate(ErrorBounds):
    """Proved bounds on f and on a fit's error, from `Fit.certify`."""

    def check(self, f: Callable[[Floats], Any], x: Any = None) -> None:
        """Raise CheckError if the known function `f` breaks a bound, at `x` or at many points.

        `f` is called with an array of points: (P,) for one input, else (P, q).
        """
        check_function(self, f, x)

    def summary(self) -> dict[str, Any]:
        """The figures as plain JSON. One that is unknown or infinite is None."""
        return report.summary(self)

    def __str__(self) -> str:
        return report.text(self)

    def _repr_html_(self) -> str:
        return report.html(self)

    def __repr__(self) -> str:
        settings = ", ".join(repr(model_class) for model_class in self.classes)
        return f"<Certificate: {settings}, noise={self.noise:g}>"
