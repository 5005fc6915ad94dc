import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import mintorus as mt
from mintorus.sklearn import TorusRegressor

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.uniform(0, 360, (80, 2)), columns=["phi", "psi"])
ENERGY = (np.cos(np.radians(3 * TABLE.phi)) + np.sin(np.radians(TABLE.psi))).rename("energy")


# A weight is a precision. Rows that copy each other are not, and count once.
UNLIKE_REPEATS = {"check_sample_weight_equivalence_on_dense_data": "copied rows count once"}


@parametrize_with_checks(
    [TorusRegressor(period=20)], expected_failed_checks=lambda _: UNLIKE_REPEATS
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_search_over_a_pipeline_finds_the_period():
    pipeline = make_pipeline(FunctionTransformer(np.radians), TorusRegressor(degree=5))
    search = GridSearchCV(pipeline, {"torusregressor__period": [5.0, 2 * np.pi]}, cv=2)
    assert search.fit(TABLE, ENERGY).best_params_ == {"torusregressor__period": 2 * np.pi}
    assert search.best_score_ > 0.99


def test_columns_keep_their_names_and_the_fit_is_that_of_the_function():
    model = TorusRegressor(period=360).fit(TABLE, ENERGY, sigma=0.1)
    direct = mt.fit(mt.Samples(TABLE, ENERGY, period=360, sigma=0.1))
    assert model.fit_.samples.domain.names == ("phi", "psi")
    assert model.fit_.samples.y_name == "energy"
    np.testing.assert_allclose(model.predict(TABLE), direct(TABLE))
    np.testing.assert_allclose(model.predict_interval(TABLE), direct.prediction_interval(TABLE))


def test_other_methods_take_their_options_and_a_period_is_never_guessed():
    model = TorusRegressor(period=360, method="exact", options={"order": 3}).fit(TABLE, ENERGY)
    assert (model.fit_.estimator, model.fit_.settings["order"]) == ("exact", 3)
    with pytest.raises(mt.InputError, match="period"):
        TorusRegressor().fit(TABLE, ENERGY)


@pytest.mark.parametrize("form", ["table", "zoned", "array"])
def test_dates_are_read_as_dates(form):
    hours = np.arange(0, 200, 1.7)
    times = pd.Timestamp("2024-03-01") + pd.to_timedelta(hours, "h")
    X = pd.DataFrame({"when": times.tz_localize("UTC") if form == "zoned" else times})
    X, y = X.to_numpy() if form == "array" else X, np.cos(2 * np.pi * hours / 24)
    assert TorusRegressor("1d").fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.9999
    with pytest.raises(mt.InputError, match="needs a unit"):
        TorusRegressor(24).fit(X, y)


def test_weights_are_precisions_of_any_scale_and_zero_leaves_a_row_out():
    rng = np.random.default_rng(1)
    X, sigma = rng.uniform(0, 360, (90, 1)), np.tile([0.003, 0.5, 50], 30)
    truth = np.exp(np.sin(np.radians(X[:, 0])))
    y, weights = truth + sigma * rng.normal(size=90), np.where(sigma < 1, sigma**-2, 0)
    for factor in 1, 1e-6:
        model = TorusRegressor(360).fit(X, y, sample_weight=factor * weights)
        assert len(model.fit_.samples) == 60 and np.abs(model.predict(X) - truth).max() < 0.02
    with pytest.raises(mt.InputError, match="sigma"):
        model.fit(X, y, sigma=1, sample_weight=weights)


def test_the_standard_deviation_is_that_of_a_new_observation():
    rng = np.random.default_rng(2)
    X = rng.uniform(0, 360, (2300, 1))
    y = np.cos(np.radians(X[:, 0])) + rng.normal(0, 0.2, 2300)
    mean, std = TorusRegressor(360).fit(X[:300], y[:300]).predict(X[300:], return_std=True)
    assert np.std((y[300:] - mean) / std) == pytest.approx(1, abs=0.08)
