"""The certificate: the bounds, with their report, their check and their margin."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from mintorus.certificates import report
from mintorus.certificates.assumptions import Assumptions
from mintorus.certificates.bounds import ErrorBounds
from mintorus.certificates.interface import ModelClass
from mintorus.certificates.margin import Margin, largest_factor
from mintorus.certificates.theorem import Functional
from mintorus.certificates.verify import check_function
from mintorus.errors import AssumptionError, InputError, MintorusWarning
from mintorus.runtime.arrays import Floats
from mintorus.runtime.checks import positive
from mintorus.torus.model import Model
from mintorus.torus.samples import Samples


def certify(
    model: Model,
    samples: Samples,
    *classes: ModelClass,
    functional: Functional | None = None,
    correlated: bool = False,
    period_found: bool = False,
    **assumptions: Any,
) -> Certificate:
    """`Fit.certify` for any model. `functional` is the R_N against which `holds` checks it.

    `correlated` says that the fit found its errors to be so, which `sigma` assumes they are not.
    `period_found` says that the period was estimated from these samples.
    """
    assumed = Assumptions.of(*classes, **assumptions)
    if period_found and assumed.confidence:
        raise InputError(
            "The period was found from these samples, so it has an error, and a band at the stated "
            "`confidence` needs an exact one. If you know the period from elsewhere, fit with that "
            "as `period` and leave out `between`."
        )
    found = Certificate(model, samples, assumed, functional)
    if period_found:
        found.doubts = (
            "the period was found from these samples, and the bounds hold only if it is exact",
        )
    if correlated and found.confidence:
        found.doubts = (
            "the fit found that the errors are correlated in time, and the stated confidence "
            "holds only if they are independent",
        )
    for doubt in found.doubts:
        warnings.warn(f"{doubt.capitalize()}.", MintorusWarning, stacklevel=3)
    return found


class Certificate(ErrorBounds):
    """Proved bounds on the true function f and on a fit's error. `Fit.certify` makes one.

    Each bound is computed when it is first asked for. Points and values are in the user's units.

    Attributes
    ----------
    confidence : float or None
        None if the bounds are certain. Otherwise, the chance that `band`, `error_bound`,
        `worst_case` and `region` all hold together.
    classes : tuple of ModelClass
        What is assumed of f.
    noise : float or None
        The bound on every sample's error, or None if the errors are random.
    worst_case : float
        A bound on the fit's error over the whole domain.
    radius : float
        A bound on the band's largest half-width.

    Examples
    --------
    >>> import mintorus as mt
    >>> fit = mt.fit(mt.Samples([0, 90, 180, 270], [0, 0, 0, 0], period=360), "exact")
    >>> cert = fit.certify(slope=0.01, noise=0.05)
    >>> round(cert.worst_case, 2), cert.confidence
    (0.5, None)
    """

    def margin(self, tolerance: float) -> Margin:
        """Find how far the assumed bounds could be raised before the error may pass `tolerance`.

        Parameters
        ----------
        tolerance : float
            The error that can be accepted anywhere, in the units of y.

        Returns
        -------
        Margin
            The largest `factor` on every class's bound, to about 2%, at which `worst_case` is
            within `tolerance`, and those `classes`. A factor below 1 says that the present
            assumptions do not prove it.

        Examples
        --------
        >>> import mintorus as mt
        >>> fit = mt.fit(mt.Samples([0, 90, 180, 270], [0, 0, 0, 0], period=360), "exact")
        >>> round(fit.certify(slope=0.01, noise=0).margin(0.9).factor, 1)
        2.0
        """
        tolerance = positive(tolerance, "tolerance")

        def scaled(factor: float) -> tuple[ModelClass, ...]:
            return tuple(each.scaled(factor) if each.has_norm else each for each in self.classes)

        def worst_case(factor: float) -> float | None:
            assumptions = replace(self.assumptions, classes=scaled(factor))
            try:
                return ErrorBounds(self.model, self.samples, assumptions, None).worst_case
            except AssumptionError:
                return None

        if any(each.has_norm and each.size for each in self.classes):
            factor = largest_factor(worst_case, self.worst_case, tolerance)
        else:
            factor = math.inf if self.worst_case <= tolerance else 0.0
        found = scaled(factor) if 0 < factor < math.inf else ()
        return Margin(tolerance, factor, found, self.confidence)

    def check(self, f: Callable[[Floats], Any], x: ArrayLike | None = None) -> None:
        """Try the bounds against a known function, as a test would.

        Parameters
        ----------
        f : callable
            It is called with an array of points: (P,) for one input, else (P, q).
        x : array_like, optional
            The points. By default the samples, `worst_point` and 4,096 others.

        Raises
        ------
        CheckError
            If `f` breaks a bound. Under random noise, a true f does so now and then.
        """
        check_function(self, f, x)

    def summary(self) -> dict[str, Any]:
        """The figures as plain JSON. One that is unknown or infinite is None."""
        return report.summary(self)

    def report(self, theorem: bool | None = None) -> str:
        """Say in words what follows, and from what. This is what `print` shows.

        Parameters
        ----------
        theorem : bool, optional
            Whether to add the lines of Theorem 3.3. By default, only for `regularized`.

        Returns
        -------
        str
        """
        return report.text(self, theorem)

    def __str__(self) -> str:
        return self.report()

    def _repr_html_(self) -> str:
        return report.html(self)

    def __repr__(self) -> str:
        return f"<Certificate: {self.setting}>"
