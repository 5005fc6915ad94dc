"""Covariates, offsets, trends and wrapped values, through every estimator and feature."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import mintorus as mt
from mintorus.factory.estimators import ESTIMATORS

RNG = np.random.default_rng(0)
X, LOAD, BAND = RNG.uniform(0, 360, 60), RNG.normal(50, 10, 60), np.resize(["g", "r", "r"], 60)
NOISE = RNG.uniform(-0.01, 0.01, 60)


def f(x):
    return np.cos(np.radians(x)) + 0.3 * np.sin(np.radians(2 * x))


def sided(noise=NOISE):
    y = f(X) + 0.05 * LOAD + 0.9 * (BAND == "g") + noise
    return mt.Samples(X, y, period=360, covariates=pd.DataFrame({"load": LOAD}), offsets=BAND)


def drifting():
    t = np.arange(90) * 17.0
    return mt.Samples(t, f(t) + t / 500 + np.resize(NOISE, 90), period=360)


def wound():
    t = np.arange(400.0)
    y = f(15 * t) + 0.5 * np.sin(2 * np.pi * t / 37) + np.resize(NOISE, 400)
    return mt.Samples(t, y, period=[24, 37])


def encoder():
    x = np.arange(0, 360, 4.0)
    return mt.Samples(
        x, (700 - 3 * x / 360 * 1024 + 9 * f(x)) % 1024, period=360, value_period=1024
    )


KINDS = [sided, drifting, wound, encoder]


@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        ("smooth", {}),
        ("smooth", {"noise": 0.01}),
        ("smooth", {"robust": True}),
        ("smooth", {"frequencies": [1, 2], "solver": "scs"}),
        ("smooth", {"solver": "ecos"}),
        ("regularized", {"degree": 6, "weight": 0.01}),
        ("min-wstar", {"degree": 6, "noise": 0.01}),
        ("least-squares", {"degree": 3}),
    ],
)
def test_effects_are_recovered_with_error_bars(estimator, options):
    fit = mt.fit(sided(), estimator, **options)
    assert not fit.failed and fit.training_error < 0.02
    for name, truth in {"load": 0.05, "g": 0.6, "r": -0.3}.items():
        effect = fit.effects[name]
        assert abs(effect.value - truth) < 3 * effect.standard_error < 0.03 * abs(truth)
    assert fit(40, covariates={"load": 70}, offsets="g") == pytest.approx(f(40) + 4.4, abs=0.03)
    assert fit(40) == pytest.approx(f(40) + 0.05 * LOAD.mean() + 0.3, abs=0.03)


def test_a_series_with_side_terms_is_ordinary_least_squares():
    data, angles = sided(), np.radians(X)
    waves = [each(k * angles) for k in (1, 2) for each in (np.cos, np.sin)]
    design = np.column_stack([LOAD, BAND == "g", np.ones(60), *waves])
    weights, (squares,) = np.linalg.lstsq(design, data.y)[:2]
    error = np.sqrt(squares / (60 - 7) * np.linalg.inv(design.T @ design)[0, 0])
    effect = mt.fit(data, frequencies=[1, 2]).effects["load"]
    assert effect.value == pytest.approx(weights[0], rel=1e-6)
    assert effect.standard_error == pytest.approx(error, rel=0.05)


def test_an_interpolant_separates_clean_side_terms():
    assert mt.fit(sided(0), "exact").effects["load"].value == pytest.approx(0.05, abs=1e-4)


@pytest.mark.parametrize("estimator", ["smooth", "regularized", "least-squares"])
def test_a_trend_can_be_asked_for(estimator):
    fit = mt.fit(drifting(), estimator, degree=4, trend=True)
    assert fit.trend.slope == pytest.approx(1 / 500, rel=0.1)


def test_a_problem_of_ones_own_must_use_its_side_terms():
    data = sided()
    T = mt.TrigVariable(data, degree=3)
    errors = T(data.x) - data.y
    fit = mt.solve(cp.Problem(cp.Minimize(cp.norm1(errors + mt.side_terms(data)))))
    assert fit.effects["g"].value == pytest.approx(0.6, abs=0.01)
    with pytest.raises(mt.InputError, match="side_terms"):
        mt.solve(cp.Problem(cp.Minimize(cp.norm1(errors))))


@pytest.mark.parametrize("name", [n for n, each in ESTIMATORS.items() if not each.takes_side_terms])
def test_the_other_estimators_refuse(name):
    for data, cause in (sided(), "covariates"), (wound(), "several"):
        with pytest.raises(mt.InputError, match=cause):
            ESTIMATORS[name].build(data, None, {})


@pytest.mark.parametrize("kind", KINDS)
def test_certificates_networks_and_known_functions_refuse(kind):
    with pytest.raises(mt.InputError, match=r"ertificate.*(cannot account|trend|several)"):
        (fit := mt.fit(kind())).certify(slope=1000, noise=0.1)
    with pytest.raises(mt.InputError, match=r"network.*(cannot|several)"):
        mt.network(fit, "cosine")
    with pytest.raises(mt.InputError, match=r"known function.*(cannot account|trend|several)"):
        mt.fit(mt.Samples([0, 90], [1, 2], period=360), "kernel-fourier", known=fit)


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_file_keeps_everything(kind, tmp_path):
    fit = mt.fit(data := kind())
    fit.save(tmp_path / "model.json")
    again = mt.load(tmp_path / "model.json")
    np.testing.assert_allclose(again.errors_on(data), fit.residuals, atol=1e-9)
    np.testing.assert_allclose(again.prediction_interval(2000), fit.prediction_interval(2000))
    assert str(again) == str(fit)


@pytest.mark.parametrize("kind", KINDS)
def test_pictures_show_the_true_residuals(kind):
    fit = mt.fit(kind())
    (axes,) = fit.plot(panels="residuals").axes
    drawn = max((line.get_ydata() for line in axes.lines), key=len)
    np.testing.assert_allclose(np.sort(drawn), np.sort(fit.residuals), atol=1e-9)


def test_a_records_picture_has_a_panel_for_each_part():
    data = drifting()
    figure = mt.fit(data.take(slice(70))).plot(against=data.take(slice(70, None)))
    assert [axes.get_ylabel() for axes in figure.axes] == [
        "y",
        "its own shape",
        "level",
        "residual",
    ]
    assert figure.axes[0].get_xlim()[1] >= data.x.max()


def test_calculus_on_several_periods_follows_time_or_refuses():
    fit, t = mt.fit(wound()), np.array([3.0, 500.0])
    T = fit.polynomial
    np.testing.assert_allclose(T.derivative()(t), (T(t + 1e-4) - T(t - 1e-4)) / 2e-4, rtol=1e-6)
    assert fit([3.0, 500.0]).tolist() == [pytest.approx(fit(3)), pytest.approx(fit(500))]
    refused = [T.minimum, T.local_maxima, T.barriers, T.roots, T.integral, fit.suggest]
    refused += [
        lambda: T.lookup_table(8),
        lambda: T.slice(x=1),
        lambda: fit.estimate(mt.Averages(0, 1)),
    ]
    for call in refused:
        with pytest.raises(mt.InputError, match="has several"):
            call()


def test_dependent_side_terms_are_named():
    for table, message in [
        ({"a": LOAD, "b": 2 * LOAD}, "a and b"),
        ({"a": 0 * X}, "constant"),
        ({"a": f(X)}, "periodic part"),
    ]:
        with pytest.raises(mt.InputError, match=message):
            mt.fit(mt.Samples(X, f(X), period=360, covariates=table))


@pytest.mark.parametrize("estimator", ["smooth", "exact", "kernel"])
def test_an_encoder_makes_its_whole_turns(estimator):
    fit, x = mt.fit(encoder(), estimator), np.array([81.0, 83.0, -700.0])
    np.testing.assert_allclose(fit(x), (700 - 3 * x / 360 * 1024 + 9 * f(x)) % 1024, atol=0.5)
    assert fit.summary()["turns"] == [-3] and fit.training_error < 1e-3


@pytest.mark.parametrize(("swing", "turns", "low"), [(25, 0, 0), (300, 0, -180), (100, 2, 0)])
def test_a_direction_is_followed_round_the_circle(swing, turns, low):
    def direction(t):
        return swing * np.sin(2 * np.pi * t / 24) + turns * 15 * t

    t = np.arange(300) * 0.37
    y = (direction(t) + np.random.default_rng(1).normal(0, 10, 300) - low) % 360 + low
    fit = mt.fit(mt.Samples(t, y, period=24, value_period=360))
    assert np.abs((fit(t) - direction(t) + 180) % 360 - 180).max() < 6
    assert low <= fit(t).min() and fit(t).max() <= low + 360
    assert np.diff(fit.prediction_interval(0))[0] == pytest.approx(40, rel=0.2)
    with pytest.raises(mt.InputError, match="value_period=360"):
        mt.fit(mt.Samples(t, y, period=24))


def test_real_jumps_are_not_taken_for_wrapping():
    x = np.arange(0, 360, 5.0)
    square = np.rint(np.where(x < 100, 245, 10) + 100 * np.resize(NOISE, 72))
    for y, stated in (
        (x, None),
        (square, None),
        (np.radians(x - 50) % (2 * np.pi), None),
        ((x - 50) % 360, 0),
    ):
        assert mt.fit(mt.Samples(x, y, period=360, value_period=stated), "exact").beside is None


def test_a_stored_record_keeps_its_forecast(pytestconfig):
    """It was fitted to cos(2 pi t / 24) + 0.5 cos(2 pi t / 37) + t / 200 + load^2 + an offset."""
    fit = mt.load(pytestconfig.rootpath / "tests/files/version_2/record.json")
    side = {"covariates": {"load": 0.5}, "offsets": "b"}
    assert fit([100, 500], **side) == pytest.approx([1.413724037612, 2.948349615541], rel=1e-10)
    assert np.diff(fit.prediction_interval(500, **side))[0] == pytest.approx(0.57, rel=0.3)


def test_a_sparse_record_is_drawn_folded_unless_its_trend_is_asked_for():
    t = np.sort(np.random.default_rng(0).uniform(0, 360 * 500, 80))
    fit = mt.fit(mt.Samples(t, f(t) + t / 1e5 + np.resize(NOISE, 80), period=360))
    assert fit.plot().axes[0].get_xlim() == (0, 360)
    assert fit.plot(panels="trend").axes[0].get_xlim()[1] > t.max()


@pytest.mark.parametrize("top", [2 * np.pi, 360, 256])
def test_narrow_peaks_are_not_taken_for_wrapping(top):
    x = np.arange(0, 360, 10.0)
    y = 0.96 * top * np.exp(-(((x + 40) % 120 - 60) ** 2) / 30) + top / 256 * (x % 20 == 0)
    assert mt.fit(mt.Samples(x, y.round(2 - 2 * (top == 256)), period=360), "exact").beside is None


def two_angles(layout):
    grid = np.stack(np.meshgrid(*[np.arange(0, 360, 6.0)] * 2), axis=-1).reshape(-1, 2)
    rng = np.random.default_rng(2)
    return {
        "grid": grid,
        "some nodes": rng.permutation(grid)[:400],
        "scattered": rng.uniform(0, 360, (1500, 2)),
    }[layout], rng


@pytest.mark.parametrize("layout", ["grid", "some nodes", "scattered"])
def test_a_picture_of_eight_bits_does_not_wrap_and_a_phase_does(layout):
    x, rng = two_angles(layout)
    field, noise = f(x[:, 0]) + f(x[:, 1] + 40), rng.normal(0, 4, len(x))
    for y in 128 + 120 * np.tanh(8 * field), np.where(field > 0, 245, 10):
        mt.problem("exact", mt.Samples(x, np.rint(y + noise).clip(0, 255), period=360), degree=40)
    with pytest.raises(mt.InputError, match="value_period=256"):
        mt.problem("exact", mt.Samples(x, np.rint(30 * field + noise) % 256, period=360))


@pytest.mark.parametrize(("lag", "order"), [(0, "taken"), (0, "shuffled"), (0.01, "taken")])
def test_two_sweeps_of_an_encoder_wrap(lag, order):
    up = np.arange(0, 360, 3.0)
    x = np.r_[up, up[::-1] + lag]
    counts = np.rint(900 + x * 4096 / 360 + np.repeat([0, 3], len(up))) % 4096
    rows = np.random.default_rng(0).permutation(len(x)) if order == "shuffled" else slice(None)
    with pytest.raises(mt.InputError, match="value_period=4096"):
        mt.fit(mt.Samples(x[rows], counts[rows], period=360))


@pytest.mark.parametrize("seed", range(8))
def test_an_encoder_read_at_uneven_angles_wraps(seed):
    x = np.sort(np.random.default_rng(seed).uniform(0, 360, 200))
    counts = np.rint(900 + x * 4096 / 360 + 10 * np.sin(np.radians(x))) % 4096
    with pytest.raises(mt.InputError, match="value_period=4096"):
        mt.fit(mt.Samples(x, counts, period=360))
