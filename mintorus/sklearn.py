"""A scikit-learn regressor. It needs the extra: pip install 'mintorus[sklearn]'."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

import mintorus as mt
from mintorus.runtime.arrays import EPS, Floats, robust_deviation
from mintorus.torus.dates import as_array

REWEIGHTINGS = 2


class TorusRegressor(RegressorMixin, BaseEstimator):
    """`mt.fit` as a scikit-learn estimator. After `fit`, the whole `Fit` is `fit_`.

    Parameters
    ----------
    period, interval, value_period : optional
        As for `mt.Samples`. One of the first two must be given. X may hold dates.
    method : str, default "smooth"
        The name of an estimator.
    degree, frequencies, symmetry, noise, solver : optional
        As for `mt.fit`.
    about : float or sequence of float, default 0
        The place of the mirror of `symmetry`, in the units of X.
    robust : bool, optional
        Whether to discount outliers, by Student's t noise. By default the data decide.
    options : dict, optional
        Any further settings of the `method`.
    """

    def __init__(
        self,
        period: Any = None,
        interval: Any = None,
        *,
        value_period: float | None = None,
        method: str = "smooth",
        degree: Any = None,
        frequencies: Any = None,
        symmetry: str | None = None,
        about: Any = None,
        noise: float | None = None,
        robust: bool | None = None,
        solver: str = "auto",
        options: dict[str, Any] | None = None,
    ) -> None:
        self.period = period
        self.interval = interval
        self.value_period = value_period
        self.method = method
        self.degree = degree
        self.frequencies = frequencies
        self.symmetry = symmetry
        self.about = about
        self.noise = noise
        self.robust = robust
        self.solver = solver
        self.options = options

    def fit(self, X: Any, y: Any, sigma: Any = None, sample_weight: Any = None) -> TorusRegressor:
        """Fit to the rows of X.

        Parameters
        ----------
        X : array_like or DataFrame of shape (rows, inputs)
        y : array_like of shape (rows,)
        sigma : float or array_like, optional
            The standard deviation of each value, in the units of y.
        sample_weight : array_like, optional
            In place of `sigma`: 1 / sigma^2 up to a factor, which is learned. A row of weight 0 is
            left out.

        Returns
        -------
        TorusRegressor
        """
        y_name = getattr(y, "name", None)
        if _has_times(X):
            validate_data(self, X, y, skip_check_array=True)
        else:
            X, y = validate_data(self, X, y, dtype=float, y_numeric=True)
        samples = mt.Samples(
            X,
            y,
            self.period,
            self.interval,
            sigma=sigma,
            value_period=self.value_period,
            names=list(getattr(self, "feature_names_in_", [])) or None,
            y_name=y_name if isinstance(y_name, str) else None,
        )
        names = ("degree", "frequencies", "symmetry", "about", "noise", "solver")
        settings: dict[str, Any] = {name: getattr(self, name) for name in names}
        if self.robust or self.method == "smooth":  # other methods refuse even False
            settings["robust"] = self.robust
        fit: Any = partial(mt.fit, estimator=self.method, **settings | (self.options or {}))
        self.fit_ = (
            fit(samples) if sample_weight is None else _weighted(fit, samples, sample_weight)
        )
        return self

    def predict(self, X: Any, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """Evaluate the fit.

        Parameters
        ----------
        X : array_like or DataFrame of shape (rows, inputs)
        return_std : bool, default False
            Also return the standard deviation of a new observation, which includes the noise, as
            that of scikit-learn's `BayesianRidge` does. `fit_.estimate` leaves the noise out.

        Returns
        -------
        ndarray, or a pair of them
        """
        points = self._points(X)
        if not return_std:
            return self.fit_(points)
        noise = self.fit_.findings.get("noise_level", 0)
        return self.fit_(points), np.hypot(self.fit_.estimate_at(points).standard_error, noise)

    def predict_interval(self, X: Any, level: float = 0.95) -> tuple[Floats, Floats]:
        """Estimate where a new observation at each row of X falls.

        Parameters
        ----------
        X : array_like or DataFrame of shape (rows, inputs)
        level : float, default 0.95
            The chance that the interval holds the observation.

        Returns
        -------
        lower, upper : ndarray
        """
        points = self._points(X)
        return self.fit_.prediction_interval(points, level)

    def _points(self, X: Any) -> Floats:
        check_is_fitted(self, "fit_")
        if not _has_times(X):
            return validate_data(self, X, dtype=float, reset=False)
        validate_data(self, X, skip_check_array=True, reset=False)
        return self.fit_.samples.domain.points(X)[0]


def _weighted(fit: Callable[[mt.Samples], mt.Fit], samples: mt.Samples, weights: Any) -> mt.Fit:
    """The fit with sigma = level / sqrt(weight), for the level at which the residuals agree."""
    weights = check_array(
        np.atleast_1d(np.asarray(weights)), ensure_2d=False, ensure_non_negative=True, dtype=float
    )
    if samples.sigma is not None or weights.shape != samples.y.shape or not weights.any():
        raise mt.InputError(
            "`sample_weight` needs one number for each row, not all zero, and no `sigma` beside it."
        )
    samples, weights = samples.take(np.flatnonzero(weights)), weights[weights > 0]
    found = fit(samples)
    for _ in range(REWEIGHTINGS if np.ptp(weights) else 0):
        # The median, since rows of little weight pull an early fit away from the others.
        level = robust_deviation(found.residuals * np.sqrt(weights))
        found = fit(samples.with_sigma(max(level, EPS * samples.scale) / np.sqrt(weights)))
    return found


def _has_times(X: Any) -> bool:
    """Whether a column holds dates or durations, which scikit-learn would read as bare counts."""
    if hasattr(X, "columns"):
        return any(_has_times(X[label]) for label in X.columns)
    return as_array(X).dtype.kind in "mM"
