"""A quantity with its error bar, and the error bars of a fitted polynomial."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import Floats
from mintorus.torus.model import Band

if TYPE_CHECKING:
    from mintorus.gp.predictive import Errors


@dataclass(frozen=True, eq=False)
class Estimate:
    """A value and its error bar. It is an estimate, and no guarantee.

    Attributes
    ----------
    value : float or ndarray
        That of the fit.
    standard_error : float or ndarray
        The root mean square of its error, under the posterior.

    Examples
    --------
    >>> lower, upper = Estimate(10.0, 0.5).interval(level=0.95)
    >>> print(f"{lower:.2f} to {upper:.2f}")
    9.02 to 10.98
    """

    value: Any
    standard_error: Any
    half_width: Callable[[float], Floats] | None = field(default=None, repr=False)
    limits: Sequence[float | None] | None = field(default=None, repr=False)

    @classmethod
    def of(cls, value: Any, errors: Errors, rounding: float = 0.0) -> Estimate:
        """From the distribution of each value's error, and a bound on its `rounding`."""

        def shaped(sizes: Floats) -> Any:
            return (sizes + rounding).reshape(np.shape(value))[()]

        return cls(value, shaped(errors.rms), lambda level: shaped(errors.half_width(level)))

    def interval(self, level: float = 0.95) -> Band:
        """The ends between which the quantity is estimated to lie.

        Parameters
        ----------
        level : float, default 0.95
            The chance that it does.

        Returns
        -------
        lower, upper : float or ndarray
            They are equally far from `value`, but do not pass the `limits` of a fit that has them.
        """
        require_level(level)
        normal = NormalDist().inv_cdf((1 + level) / 2)
        half = self.half_width(level) if self.half_width else normal * self.standard_error
        lower, upper = self.value - half, self.value + half
        if self.limits:
            low, high = self.limits
            return np.clip(lower, low, high), np.clip(upper, low, high)
        return lower, upper

    def __str__(self) -> str:
        if np.ndim(self.value):
            return repr(self)
        return f"{self.value:.6g} +- {self.standard_error:.2g}"


def require_level(level: Any) -> None:
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise InputError(f"`level` must lie between 0 and 1, as `level=0.95`; not {level!r}.")
