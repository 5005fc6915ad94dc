"""A scikit-learn regressor. It needs the extra: pip install 'mintorus[sklearn]'."""

from __future__ import annotations

from typing import Any

from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

import mintorus as mt
from mintorus.runtime.arrays import Floats


class TorusRegressor(RegressorMixin, BaseEstimator):
    """`mt.fit` as a scikit-learn estimator. After `fit`, the whole `Fit` is `fit_`.

    `period` and `interval` are those of `mt.Samples`, and one of them must be given. The other
    parameters are those of `mt.fit`; `options` holds any further settings of the `method`, which is
    the name of an estimator.
    """

    def __init__(
        self,
        period: Any = None,
        interval: Any = None,
        *,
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
        X, y = validate_data(self, X, y, dtype=float, y_numeric=True)
        samples = mt.Samples(
            X,
            y,
            self.period,
            self.interval,
            sigma=sigma,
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
        return validate_data(self, X, dtype=float, reset=False)
