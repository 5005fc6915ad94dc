"""A scikit-learn regressor. It needs the extra: pip install 'mintorus[sklearn]'."""

from __future__ import annotations

from typing import Any

from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

import mintorus as mt
from mintorus.runtime.arrays import Floats
from mintorus.torus.dates import as_array


class TorusRegressor(RegressorMixin, BaseEstimator):
    """`mt.fit` as a scikit-learn estimator. After `fit`, the whole `Fit` is `fit_`.

    `period`, `interval` and `value_period` are those of `mt.Samples`, and one of the first two must
    be given. X may hold dates. The other parameters are those of `mt.fit`; `options` holds any
    further settings of the `method`, which is the name of an estimator.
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
        noise: float | None = None,
        robust: bool = False,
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
        self.noise = noise
        self.robust = robust
        self.solver = solver
        self.options = options

    def fit(self, X: Any, y: Any, sigma: Any = None) -> TorusRegressor:
        """Fit to the rows of X. `sigma` is the standard deviation of each value, if it is known."""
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
        names = ("degree", "frequencies", "symmetry", "noise", "solver")
        settings: dict[str, Any] = {name: getattr(self, name) for name in names}
        settings["robust"] = self.robust or None  # other methods refuse even False
        self.fit_ = mt.fit(samples, self.method, **settings | (self.options or {}))
        return self

    def predict(self, X: Any) -> Floats:
        points = self._points(X)
        return self.fit_(points)

    def predict_interval(self, X: Any, level: float = 0.95) -> tuple[Floats, Floats]:
        """An estimate of where a new observation at each row of X falls."""
        points = self._points(X)
        return self.fit_.prediction_interval(points, level)

    def _points(self, X: Any) -> Floats:
        check_is_fitted(self, "fit_")
        if not _has_times(X):
            return validate_data(self, X, dtype=float, reset=False)
        validate_data(self, X, skip_check_array=True, reset=False)
        return self.fit_.samples.domain.points(X)[0]


def _has_times(X: Any) -> bool:
    """Whether a column holds dates or durations, which scikit-learn would read as bare counts."""
    if hasattr(X, "columns"):
        return any(_has_times(X[label]) for label in X.columns)
    return as_array(X).dtype.kind in "mM"
