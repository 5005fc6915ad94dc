"""The default fit on simulated records, against the formulas that made them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.stats import multivariate_normal

import mintorus as mt
from mintorus.gp.data import Data
from mintorus.gp.model import Centre, Model
from mintorus.gp.posterior import Posterior
from mintorus.gp.record import noise as memory
from mintorus.gp.record.line import AlongClock
from mintorus.gp.waves import Constant
from mintorus.linalg.operators import Dense
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Space
from mintorus.torus.transforms import Points

M2, S2, N2, K1 = 12.4206012, 12.0, 12.6583482, 23.9344696


def wave(t, period, phase=0.0):
    return np.cos(2 * np.pi * t / period + phase)


def daily(t):
    return np.exp(wave(t, 24, 1))


def weather(count, correlation, seed=0):
    """Of variance 1."""
    shocks = np.random.default_rng(seed).normal(size=count + 500)
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], shocks)[500:]


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def share_inside(band, values):
    return np.mean((band[0] <= values) & (values <= band[1]))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), length=st.floats(0.01, 100), block=st.sampled_from([8, 10**6]))
def test_whitening_agrees_with_the_dense_covariance(seed, length, block):
    rng = np.random.default_rng(seed)
    times, white = rng.integers(0, 30, 20) * 0.7, rng.uniform(0.01, 1, 22)  # with ties
    process = np.pad(2 * np.exp(-np.abs(np.subtract.outer(times, times)) / length), (0, 2))
    covariance, matrix = process + np.diag(white), rng.normal(size=(22, 3))
    whitener = memory.Filter.of(times, length, 2.0, white)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memory, "BLOCK_ENTRIES", block)
        operator = memory.Whitened(Dense(matrix), whitener)
        gram, rows = operator.gram(1 / whitener.variances).symmetric(), operator.rows()
    errors = matrix[:, 0]
    np.testing.assert_allclose(gram, matrix.T @ np.linalg.solve(covariance, matrix), atol=1e-9)
    np.testing.assert_allclose(operator.adjoint(errors), errors @ rows, atol=1e-10)
    np.testing.assert_allclose(whitener.correlated(errors), process @ errors, atol=1e-10)
    density = multivariate_normal(cov=covariance).logpdf(errors)
    assert whitener.deviance(matrix[:, :1]) == pytest.approx(-2 * density - 22 * np.log(2 * np.pi))


def test_the_gradient_of_correlated_noise_is_that_of_the_likelihood():
    data = Data.of(mt.Samples(np.arange(80.0), weather(80, 0.6), period=9))
    noise = memory.CorrelatedNoise(np.array([-1, -0.5, -3.0]), clock=np.zeros(3), span=79.0)
    model = Model((Constant(),), noise, Centre(np.zeros(1), known=True))
    differences = [
        Posterior(model.moved(step), data).objective - Posterior(model.moved(-step), data).objective
        for step in 1e-4 * np.eye(4)[:3]
    ]
    gradient = Posterior(model, data).derivatives.gradient[:3]
    np.testing.assert_allclose(gradient, np.divide(differences, 2e-4), rtol=2e-3, atol=1e-3)


def test_transforms_in_time_agree_with_the_design_matrix():
    rng = np.random.default_rng(0)
    t = rng.uniform(900, 1400, 200)
    data = mt.Samples(t, t, period=[M2, S2, K1, 700])
    space, sites = (
        Space(rng.integers(-3, 4, (20, 4)) * (np.arange(20) > 0)[:, None]),
        Points(data.angles),
    )
    fast, matrix = (
        AlongClock(space, sites, data.domain.rates, t - t[0]),
        Evaluation(space, sites).rows(),
    )
    c, w = rng.normal(size=space.size), rng.uniform(size=200)
    np.testing.assert_allclose(fast.forward(c), matrix @ c, atol=1e-5)
    np.testing.assert_allclose(fast.adjoint(w), w @ matrix, atol=1e-5)
    np.testing.assert_allclose(fast.gram(w).symmetric(), matrix.T * w @ matrix, atol=1e-5)


def tide(t):
    diurnal, overtone = 1 / (1 / M2 - 1 / K1), 1 / (1 / M2 + 1 / S2)
    sizes = {M2: 1.2, S2: 0.4, N2: 0.25, K1: 0.2, diurnal: 0.15, overtone: 0.08, M2 / 3: 0.05}
    return sum(size * wave(t, period, period) for period, size in sizes.items())


@pytest.mark.parametrize("rows", [2000, 9000])  # the larger design is never formed
def test_a_tide_gets_its_overtones_and_a_true_error(rows):
    t = np.arange(1.4 * rows)
    y = tide(t) + 0.1 * weather(len(t), 0.95)
    fit = mt.fit(mt.Samples(t[:rows], y[:rows], period=[M2, S2, N2, K1]))
    assert fit.optimal and fit.trend is None
    assert np.std(fit(t[rows:] + 0.5) - tide(t[rows:] + 0.5)) < 2 / rows**0.5
    assert fit.summary()["leave_one_out_error"] == pytest.approx(0.1, rel=0.2)
    assert 0.9 < share_inside(fit.prediction_interval(t[rows:]), y[rows:]) < 0.995
    assert fit.findings["correlated_noise"]["memory"] == pytest.approx(19.5, rel=0.35)
    table = fit.coefficient_table("amplitude-phase")
    (row,) = table[np.isclose(table.period, M2 / 3)].itertuples()
    assert abs(row.amplitude - 0.05) < 3 * row.amplitude_error < 0.01


def test_waves_of_other_periods_are_reported_as_error_and_not_aliased():
    t = np.arange(1200.0)
    fit = mt.fit(mt.Samples(t, tide(t) + 0.02 * weather(1200, 0), period=M2))
    assert fit.summary()["leave_one_out_error"] == pytest.approx(
        rms(fit(t + 0.5) - tide(t + 0.5)), rel=0.1
    )
    assert share_inside(fit.prediction_interval(t + 0.5), tide(t + 0.5)) > 0.9


def test_a_wave_that_the_periods_cannot_make_is_named_and_not_mimicked():
    t = np.arange(900.0)
    y = tide(t) + 0.05 * weather(900, 0.9)
    fit = mt.fit(mt.Samples(t[:720], y[:720], period=[M2, S2, K1]))
    (note,) = fit.notes
    assert float(note.split("near ")[1].split()[0]) == pytest.approx(N2, abs=0.03)
    assert rms(fit(t[720:]) - y[720:]) < 0.3  # N2 alone has 0.18
    assert not mt.fit(mt.Samples(t[:720], y[:720], period=[M2, S2, N2, K1])).notes


def test_one_time_in_two_columns_is_one_clock():
    def week(t):
        return daily(t) * (1 + 0.3 * wave(t, 168))

    t = np.arange(1000.0)
    fit = mt.fit(mt.Samples(np.c_[t, t / 24], week(t) + 0.05 * weather(1000, 0), period=[24, 7]))
    later = t + 1000.3
    assert rms(fit(np.c_[later, later / 24]) - week(later)) < 0.02


def test_a_date_and_an_hour_in_two_columns_are_one_clock():
    day, hour = np.divmod(np.arange(120 * 12), 12)
    y = 3 * wave(day, 120) + wave(hour, 12) + weather(len(day), 0.95)
    x, held = np.c_[day, hour], day // 5 % 4 == 3
    fit = mt.fit(mt.Samples(x[~held], y[~held], period=[120, 12]))
    assert fit.summary()["leave_one_out_error"] == pytest.approx(1, rel=0.25)
    assert share_inside(fit.prediction_interval(x[held]), y[held]) > 0.88


def test_a_trend_leaves_the_season_as_it_is():
    dates = pd.date_range("2001-01-01", periods=84, freq="MS")
    years = np.arange(84) / 12
    y = 50 - 9 * years + 2 * wave(years, 1) + 0.2 * weather(84, 0)
    fit = mt.fit(data := mt.Samples(dates, y, period="1y"))
    assert fit.polynomial.maximum().value - fit.polynomial.mean() == pytest.approx(2, abs=0.1)
    assert fit.trend.slope == pytest.approx(-9, abs=0.1)
    assert fit(pd.Timestamp("2009-01-01")) == pytest.approx(-20, abs=0.3)
    np.testing.assert_allclose(fit(dates), fit.polynomial(dates) + fit.trend(dates))
    assert mt.fit(data, trend=False).trend is None
    with pytest.raises(mt.InputError, match="trend=False"):
        fit.certify(slope=100, noise=1)


def test_the_interval_opens_as_a_wandering_forecast_leaves_the_data():
    t = np.arange(600.0)
    level = np.cumsum(np.cumsum(weather(600, 0, seed=3))) / 1000
    fit = mt.fit(mt.Samples(t, daily(t) + level + 0.1 * weather(600, 0), period=24))
    inside, near, far = np.diff(fit.prediction_interval([300, 650, 900]), axis=0)[0]
    assert inside == pytest.approx(0.4, rel=0.2) and far > 3 * near > 3 * inside
    assert rms(fit(t) - daily(t) - level) < 0.04
    slope = (fit(t + 0.01) - fit(t - 0.01)) / 0.02 - fit.polynomial.derivative()(t)
    np.testing.assert_allclose(fit.trend.slopes(t[:, None])[1:-1], slope[1:-1], atol=1e-5)


def test_error_bars_hold_under_correlated_noise():
    t, shares = np.arange(300) / 3, []
    for seed in range(12):
        fit = mt.fit(mt.Samples(t, daily(t) + 0.3 * weather(300, 0.7, seed), period=24))
        shares.append(share_inside(fit.confidence_interval(t), daily(t)))
    assert 0.88 < np.mean(shares) < 0.995


def test_data_with_no_drift_and_no_memory_lose_nothing():
    t = np.random.default_rng(1).uniform(0, 500, 150)
    y = daily(t) + 0.2 * weather(150, 0)
    fit, folded = (mt.fit(mt.Samples(x, y, period=24)) for x in (t, t % 24))
    assert fit.beside is None and "correlated_noise" not in fit.findings
    np.testing.assert_allclose(fit(t), folded(t), atol=1e-6)


def test_a_drift_far_beyond_the_stated_sigma_is_remarked_on():
    t = np.arange(100) * 2.3
    y = daily(t) + (t > 100) + 0.02 * weather(100, 0)
    assert "offset" in " ".join(mt.fit(mt.Samples(t, y, period=24, sigma=0.02)).notes)


def test_a_slow_answer_to_a_covariate_keeps_its_whole_effect():
    t = np.arange(3000.0)
    closed = np.repeat(np.random.default_rng(0).random(50) < 0.25, 60)
    y = daily(t) - 2 * lfilter([0.25], [1, -0.75], closed) + 0.2 * weather(3000, 0.9)
    fit = mt.fit(mt.Samples(t, y, period=24, covariates={"closed": closed}))
    assert fit.effects["closed"].value == pytest.approx(-1.87, abs=0.15)  # the first step is -0.5
    again = pickle.loads(pickle.dumps(fit))
    assert again.prediction_interval(5) == pytest.approx(fit.prediction_interval(5))


def test_a_covariate_whose_effect_is_curved_is_followed():
    rng = np.random.default_rng(0)
    x, heat = rng.uniform(0, 24, 300), rng.uniform(0, 40, 300)
    y = daily(x) + (heat - 18) ** 2 / 100
    fit = mt.fit(mt.Samples(x, y + rng.normal(0, 0.1, 300), period=24, covariates={"heat": heat}))
    assert rms(fit(x, covariates=heat) - y) < 0.05
    assert fit.effects["heat"].value == pytest.approx(
        np.polyfit(heat, y - daily(x), 1)[0], abs=2e-3
    )
    assert fit(3, covariates=heat.mean()) == pytest.approx(fit(3))


def test_the_first_of_the_month_stands_out():
    dates = pd.date_range("2015-01-01", periods=700)
    y = 10 + 7 * (dates.day == 1) + 0.1 * weather(700, 0)
    fit = mt.fit(mt.Samples(dates, y, period="1mo"))
    days = pd.to_datetime(["2019-02-28", "2019-03-01", "2019-03-03"])
    np.testing.assert_allclose(fit(days), [10, 17, 10], atol=0.15)


def test_bands_of_different_amplitude_are_no_fast_wave(tmp_path):
    nights = np.random.default_rng(0).uniform(0, 2000, 50)
    t, band = np.add.outer(nights, np.arange(4) / 1200).ravel(), np.resize(np.arange(4), 200)
    y = band + np.array([0.5, 0.4, 0.3, 0.45])[band] * wave(t, 0.57)
    noisy = y + 0.01 * weather(200, 0)
    mt.fit(mt.Samples(t, noisy, period=0.57, offsets=band)).save(tmp_path / "model.json")
    fit = mt.load(tmp_path / "model.json")
    assert len(fit.polynomial.local_minima()) == 1 and rms(fit(t, offsets=band) - y) < 0.006
    assert fit.effects[3].value == pytest.approx(1.5, abs=0.005)
    assert share_inside(fit.prediction_interval(t, offsets=band), noisy) > 0.9


def test_a_quiet_month_of_tide_parts_k2_from_s2():
    t = np.arange(1440.0)  # K2 takes half a year to slip one cycle against S2
    y = tide(t) + 0.13 * wave(t, K1 / 2) + 0.02 * weather(len(t), 0.9)
    fit = mt.fit(mt.Samples(t[:720], y[:720], period=[M2, S2, N2, K1]))
    assert rms(fit(t[720:]) - y[720:]) < 0.025
    assert share_inside(fit.prediction_interval(t[720:]), y[720:]) > 0.9


def test_waves_that_a_month_cannot_part_widen_forecasts_and_nothing_else():
    t, rng = np.arange(1440.0), np.random.default_rng(0)
    crowd = sum(0.05 * wave(t, period, rng.uniform(0, 7)) for period in rng.uniform(11.6, 13.2, 20))
    y = tide(t) + crowd + 0.05 * weather(len(t), 0.9)
    fit = mt.fit(mt.Samples(t[:720], y[:720], period=[M2, S2, N2, K1]))
    inside, ahead = np.diff(fit.prediction_interval([360.5, 900]), axis=0)[0]
    assert inside == pytest.approx(4 * 0.05, rel=0.3) and ahead > 2 * inside
    assert "forecast error" in str(fit)


def test_waves_that_a_month_cannot_part_widen_a_long_gap_too():
    t, rng = np.arange(900.0), np.random.default_rng(0)
    crowd = sum(0.05 * wave(t, period, rng.uniform(0, 7)) for period in rng.uniform(11.6, 13.2, 20))
    y, gap = tide(t) + crowd + 0.05 * weather(len(t), 0.9), np.abs(t - 400) < 90
    fit = mt.fit(mt.Samples(t[~gap], y[~gap], period=[M2, S2, N2, K1]))
    assert share_inside(fit.prediction_interval(t[gap]), y[gap]) > 0.9


def test_one_outage_in_a_straight_trend_is_no_new_campaign():
    t = np.r_[0:300, 450:750.0]
    fit = mt.fit(mt.Samples(t, daily(t) + t / 50 + 0.1 * weather(600, 0), period=24))
    assert np.diff(fit.prediction_interval(375))[0] == pytest.approx(0.4, rel=0.3)


def test_a_season_that_keeps_growing_is_inside_its_forecast_intervals():
    t = np.arange(400.0)
    y = t / 50 + (1 + t / 200) * wave(t, 12) + 0.1 * weather(400, 0)
    fit = mt.fit(mt.Samples(t[:300], y[:300], period=12))
    assert share_inside(fit.prediction_interval(t[300:]), y[300:]) > 0.9


def test_the_quick_part_of_a_random_walk_is_in_the_interval_for_the_function():
    t, shares = np.arange(300.0), []
    for seed in range(6):
        f = daily(t) + np.cumsum(weather(300, 0, seed)) / 17
        fit = mt.fit(mt.Samples(t, f + 0.2 * weather(300, 0, seed + 9), period=24), trend=True)
        shares.append(share_inside(fit.confidence_interval(t), f))
    assert 0.9 < np.mean(shares) < 0.99


def test_a_saved_wander_keeps_its_intervals(pytestconfig):
    fit = mt.load(pytestconfig.rootpath / "tests/files/version_2/wander.json")
    assert "wander" in [term.kind for term in fit.inference.model.terms]
    assert fit([50, 130]) == pytest.approx([3.64788856473, 8.00660186454], rel=1e-9)
    assert np.diff(fit.prediction_interval([50, 130]), axis=0)[0] == pytest.approx(
        [2.63, 7.18], rel=0.1
    )


def test_a_slope_that_has_kept_turning_may_go_on(tmp_path):
    t = np.arange(700.0)
    y = daily(t) + (t / 200) ** 2 + 0.1 * weather(700, 0)
    mt.fit(mt.Samples(t[:500], y[:500], period=24)).save(tmp_path / "model.json")
    fit = mt.load(tmp_path / "model.json")
    assert share_inside(fit.prediction_interval(t[500:]), y[500:]) > 0.9


def growing(t):
    return (3 + daily(t)) * np.exp(t / 300)


def test_a_season_that_grows_with_the_level_is_forecast_at_its_new_size(tmp_path):
    t = np.arange(400.0)
    y = growing(t) * (1 + 0.02 * weather(400, 0))
    mt.fit(mt.Samples(t[:300], y[:300], period=24)).save(tmp_path / "model.json")
    fit, day = mt.load(tmp_path / "model.json"), t[324:348]
    assert np.std(fit(day)) == pytest.approx(np.std(growing(day)), rel=0.1)
    assert share_inside(fit.prediction_interval(t[300:]), y[300:]) > 0.9
    early, late = np.diff(fit.prediction_interval([24, 288]), axis=0)[0]
    assert late / early == pytest.approx(growing(288) / growing(24), rel=0.35)
    assert fit.summary()["trend"]["season_grows"] and "grows" in str(fit)


def test_errors_are_larger_in_the_stormy_season():
    t = np.arange(1500.0)
    sizes = 0.2 * np.exp(0.5 * wave(t, 300))
    fit = mt.fit(mt.Samples(t, wave(t, 300, 1) + sizes * weather(1500, 0.7), period=300))
    stormy, calm = np.diff(fit.prediction_interval([1500, 1650]), axis=0)[0]
    assert stormy / calm == pytest.approx(np.e, rel=0.3)


def campaigns(levels):
    t = np.add.outer(1000.0 * np.arange(len(levels)), np.arange(0, 60, 1.5))
    return t, daily(t) + np.c_[levels]


def test_campaigns_keep_their_own_levels_and_another_may_differ(tmp_path):
    t, f = campaigns([0.4, -0.5, 0.6, -0.2, 0.3])
    y = f.ravel() + 0.05 * weather(t.size, 0)
    mt.fit(mt.Samples(t.ravel(), y, period=24)).save(tmp_path / "model.json")
    fit = mt.load(tmp_path / "model.json")
    assert rms(fit(t.ravel()) - f.ravel()) < 0.02
    inside, between, after = np.diff(fit.prediction_interval([1030, 1500, 5000]), axis=0)[0]
    assert inside == pytest.approx(0.2, rel=0.25) and min(between, after) > 2


def test_two_campaigns_that_nearly_agree_leave_room_for_a_third():
    t, f = campaigns([0, 0.08])
    fit = mt.fit(mt.Samples(t.ravel(), f.ravel() + 0.1 * weather(t.size, 0), period=24))
    inside, between = np.diff(fit.prediction_interval([30, 500]), axis=0)[0]
    assert inside == pytest.approx(0.4, rel=0.25) and between > 2 * inside


def test_a_season_whose_size_alone_has_changed_may_change_again():
    t = np.random.default_rng(0).uniform(0, 2400, 200)
    y = (1 + 0.15 * np.cos(t / 500)) * wave(t, 24) + 0.1 * weather(200, 0)
    fit = mt.fit(mt.Samples(t, y, period=24))
    inside, ahead = np.diff(fit.prediction_interval([1200, 3600]), axis=0)[0]
    assert fit.trend is None and ahead > 1.4 * inside


def test_a_steady_record_is_spared_the_survey_and_the_period_search(monkeypatch):
    monkeypatch.delattr("mintorus.gp.record.survey.find_harmonics")
    monkeypatch.delattr("mintorus.gp.periods.nearby.search")
    t = np.random.default_rng(0).uniform(0, 24_000, 120)
    assert not mt.fit(mt.Samples(t, daily(t) + 0.1 * weather(120, 0), period=24)).notes


def test_the_slopes_of_a_trend_that_has_gaps_and_a_growing_season():
    t, f = campaigns([0, 1, 0.5, 2])
    y = (2 + daily(t)) * (1 + f - daily(t))
    trend = mt.fit(mt.Samples(t.ravel(), y.ravel() + 0.02 * weather(t.size, 0), period=24)).trend
    assert trend.basis.season is not None and len(trend.basis.gaps) == 3
    x = np.arange(-500.3, 4000, 7)
    differences = (trend(x + 1e-3) - trend(x - 1e-3)) / 2e-3
    np.testing.assert_allclose(trend.slopes(x[:, None]), differences, atol=1e-6)


def test_a_trend_that_was_saved_with_its_turn_still_opens(pytestconfig):
    fit = mt.load(pytestconfig.rootpath / "tests/files/version_2/turned.json")
    assert fit([50, 260]) == pytest.approx([1.3363620984, 8.8116022441], rel=1e-9)
    widths = np.diff(fit.prediction_interval([50, 260]), axis=0)[0]
    assert widths == pytest.approx([0.41, 4.42], rel=0.2)


def test_a_saved_growth_keeps_its_values_and_intervals(pytestconfig):
    fit = mt.load(pytestconfig.rootpath / "tests/files/version_2/growth.json")
    assert fit([30, 1500, 4000]) == pytest.approx(
        [2.4438991052, 4.5638960687, 10.6523063038], rel=1e-9
    )
    widths = np.diff(fit.prediction_interval([30, 1500, 4000]), axis=0)[0]
    assert widths == pytest.approx([0.23, 12.99, 20.5], rel=0.1)


@pytest.mark.parametrize("sigma", [None, 0.03])
def test_a_series_that_lacks_a_term_is_told_so_and_weather_is_not(sigma):
    t = np.arange(0, 96, 0.5)
    y = wave(t, 24) + 0.03 * weather(len(t), 0)

    def notes(more):
        return mt.fit(mt.Samples(t, y + more, period=24, sigma=sigma), frequencies=[1]).notes

    (note,) = notes(0.5 * wave(t, 8))
    assert "Add frequencies" in note and "drift" not in note
    assert "Add frequencies" not in " ".join(notes(0.5 * weather(len(t), 0.9, seed=1)))
