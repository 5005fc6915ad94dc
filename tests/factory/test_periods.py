"""find_period as users meet it. The simulations are short versions of the benchmark's."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from joblib import parallel_config
from scipy.signal import lfilter

import mintorus as mt
from mintorus.gp.periods.nearby import note_on_period

PERIOD, BETWEEN = 0.7312, (0.3, 10)
SHAPES = {
    "sinusoid": lambda phase: np.sin(2 * np.pi * phase),
    "sawtooth": lambda phase: np.interp(phase % 1, [0, 0.15, 1], [-1, 1, -1]),
    "tall pulse": lambda phase: 30 * np.exp(-(((phase % 1 - 0.5) / 0.04) ** 2)),
    "unequal dips": lambda phase: np.cos(4 * np.pi * phase) + 0.1 * np.cos(2 * np.pi * phase),
}


def record(shape="sawtooth", rows=120, noise=0.1, seed=0, period=PERIOD):
    rng = np.random.default_rng(seed)
    t = rng.uniform(0, 200, rows)
    return t, SHAPES[shape](t / period + rng.random()) + noise * rng.normal(size=rows)


def assert_found(found, period=PERIOD, error=2e-4):
    assert abs(found.period - period) < 4 * found.standard_error < 4 * error
    doubles = [each.probability for each in found.candidates if each.relation == "double"]
    assert found.probability > 0.6 and found.probability + sum(doubles) > 0.99
    assert found.false_alarm < 1e-4


@pytest.mark.parametrize("shape", SHAPES)
def test_one_setting_serves_every_shape(shape):
    found = mt.find_period(*record(shape, 200), between=BETWEEN)
    assert_found(found)
    assert found.candidates[0] == (found.period, found.standard_error, found.probability, "best")
    chances = [each.probability for each in found.candidates]
    assert chances == sorted(chances, reverse=True)
    assert sum(chances) <= 1 + 1e-12
    assert {"half", "double"} <= {each.relation for each in found.candidates}


def test_equal_dips_leave_the_double_a_fair_chance_and_a_lopsided_curve_does_not():
    t, y = record("tall pulse", 200)
    found = mt.find_period(t, -y, BETWEEN)
    assert found.candidates[1].relation == "double"
    assert 0.15 < found.candidates[1].probability < 0.45
    assert "two cycles" in found.notes[0]
    assert mt.find_period(t, -y, (0.73, 3)).period == pytest.approx(PERIOD, rel=1e-3)
    assert mt.find_period(*record("sawtooth", 200), BETWEEN).probability > 0.98


def test_a_note_says_when_the_data_cannot_tell_a_period_from_its_double():
    t, y = record("sinusoid", 200)  # or two shallow eclipses in twice the time
    assert "cannot tell" in mt.find_period(t, y, BETWEEN).notes[0]
    assert not mt.find_period(t, y, (0.5, 1.2)).notes
    assert not mt.find_period(*record("sawtooth", 200), BETWEEN).notes


def test_the_aliased_sidebands_of_a_modulated_cycle_do_not_triple_it():
    rng = np.random.default_rng(0)
    t = rng.choice(400, 150, replace=False) + rng.normal(0, 0.05, 150)
    noise, wave = rng.normal(0, 0.2, 150), np.sin(2 * np.pi * 1.31 * t)
    swing = 1 + 0.6 * np.cos(2 * np.pi * (1 - 2 * 1.31 / 3) * t)
    assert mt.find_period(t, swing * wave + noise, (0.3, 20)).period == pytest.approx(
        1 / 1.31, 1e-3
    )
    tripled = wave + 0.3 * np.cos(2 * np.pi * 1.31 / 3 * t)
    assert mt.find_period(t, tripled + noise, (0.3, 20)).period == pytest.approx(3 / 1.31, 1e-3)


def test_the_error_covers_for_a_curve_with_a_jump():
    z = []
    for rng in map(np.random.default_rng, range(40)):
        t, period = rng.uniform(0, 200, 80), rng.uniform(2, 3)
        y = ((t / period + rng.random()) % 1 < 0.3) + rng.normal(0, 0.01, 80)
        found = mt.find_period(t, y, (1.9, 3.1))
        z.append(abs(found.period - period) / found.standard_error)
    assert np.mean(np.less(z, 1.96)) >= 0.9 and np.median(z) > 0.3


def test_a_second_period_whose_alias_is_a_harmonic_does_not_double_the_first():
    rng = np.random.default_rng(0)
    t = rng.choice(1500, 400, replace=False) + rng.normal(0, 0.1, 400)
    y = np.sin(2 * np.pi * 0.2569 * t) + 0.7 * np.sin(2 * np.pi * (1 - 2.5 * 0.2569) * t)
    found = mt.find_period(t, y + rng.normal(0, 0.05, 400), (0.5, 20))
    assert_found(found, 1 / 0.2569, error=1e-3)
    y = np.sin(2 * np.pi * 0.2569 * t) + 0.7 * np.sin(2 * np.pi * 2.5 * 0.2569 * t)
    assert_found(mt.find_period(t, y + rng.normal(0, 0.05, 400), (0.5, 20)), 2 / 0.2569)


def test_a_daily_artefact_of_the_first_period_is_no_second_one():
    rng = np.random.default_rng(0)
    hour = rng.normal(0, 0.1, 300)
    t = rng.choice(900, 300, replace=False) + hour
    y = (1 + hour) * np.sin(2 * np.pi * t / 3.7) + 0.06 * np.sin(2 * np.pi * t / 2.9)
    found = mt.find_period(t, y + rng.normal(0, 0.05, 300), (0.5, 20), count=2)
    assert found.periods == pytest.approx((3.7, 2.9), rel=1e-3)


def test_the_error_is_the_closed_form_for_a_sinusoid_and_exact_data_give_the_exact_period():
    found = [mt.find_period(*record("sinusoid", 400, 0.2, seed), BETWEEN) for seed in range(10)]
    bound = np.sqrt(2 / 400 * 12) * 0.2 / (2 * np.pi * 200) * PERIOD**2  # Cramer and Rao
    assert bound < np.median([each.standard_error for each in found]) < 1.2 * bound
    assert mt.find_period(*record("sinusoid", noise=0), BETWEEN).period == pytest.approx(
        PERIOD, 1e-9
    )


def test_errors_cover_and_probabilities_are_calibrated():
    rng, outcomes = np.random.default_rng(0), []
    for seed in range(400):
        period = 0.3 * 30 ** rng.random()
        data = record(["sinusoid", "sawtooth"][seed % 2], 40, rng.uniform(0.3, 0.9), seed, period)
        found = mt.find_period(*data, BETWEEN)
        right = abs(1 / found.period - 1 / period) < 0.5 / 200
        outcomes.append((found.probability, right, (found.period - period) / found.standard_error))
    chance, right, z = np.transpose(outcomes)
    assert 0.88 <= np.mean(np.abs(z[right > 0]) < 1.96) <= 0.99
    for part in chance < 0.5, chance >= 0.5:
        assert part.sum() > 30
        assert right[part].mean() == pytest.approx(chance[part].mean(), abs=0.12)


NOISES = {
    "normal": lambda rng: rng.normal(size=80),
    "heavy-tailed": lambda rng: rng.standard_t(2, 80),
    "red": lambda rng: lfilter([1], [1, -0.9], rng.normal(size=80)),
}


@pytest.mark.parametrize("kind", NOISES)
def test_noise_is_called_noise(kind):
    found = []
    for rng in map(np.random.default_rng, range(50)):
        found.append(mt.find_period(np.sort(rng.uniform(0, 100, 80)), NOISES[kind](rng), BETWEEN))
    alarms = np.array([each.false_alarm for each in found])
    assert np.mean(alarms < 0.05) <= 0.1
    assert 0.04 <= np.mean(alarms < 0.5) <= 0.5  # a bound, but no idle one
    assert "No period stands out" in str(found[alarms.argmax()])


def test_a_nightly_alias_shares_the_probability():
    rng = np.random.default_rng(0)
    t = rng.choice(300, 60, replace=False) + rng.normal(0, 0.004, 60)
    found = mt.find_period(t, np.sin(2 * np.pi * t / 0.7) + rng.normal(0, 0.3, 60), (0.65, 1.9))
    first, second = found.candidates[:2]
    assert sorted([first.period, second.period]) == pytest.approx([0.7, 1.75], rel=1e-3)
    assert second.relation == "alias"
    assert second.probability > 0.1
    assert "do not settle" in found.notes[0]


def test_exact_aliases_of_even_times_are_weighed_by_the_prior_alone():
    t = np.arange(200.0)
    y = np.sin(2 * np.pi * t / 5.3) + np.random.default_rng(0).normal(0, 0.1, 200)
    first, second = mt.find_period(t, y, (1.1, 8)).candidates[:2]
    assert (first.period, second.period) == pytest.approx((5.3, 5.3 / 4.3), rel=1e-3)
    assert first.probability / second.probability == pytest.approx(4.3, rel=1e-2)


@pytest.mark.parametrize("fill", [99.99, -9.97e36])
def test_fill_values_and_a_trend_are_allowed_for(fill):
    t, y = record()
    y += 20 * np.sin(t / 90)
    y[::12] = fill
    assert_found(mt.find_period(t, y, BETWEEN))


def test_stated_errors_weigh_the_rows():
    t, y = record(noise=0)
    sigma = np.where(np.arange(120) % 2, 0.02, 1.0)
    y += sigma * np.random.default_rng(1).normal(size=120)
    assert_found(found := mt.find_period(t, y, BETWEEN, sigma=sigma))
    assert found.samples.sigma.tolist() == sigma.tolist()


def test_bands_share_the_period_and_not_the_shape():
    (t, y), bands = record(), np.resize(["g", "r", "i"], 120)
    y = np.select([bands == "g", bands == "r"], [y + 15, 17 - y], 3 * y)
    assert_found(found := mt.find_period(t, y, BETWEEN, offsets=bands))
    assert found.samples.offsets.tolist() == bands.tolist()
    assert found.residuals.std() < 0.25


def test_many_small_labels_only_shift_the_curve():
    t, y = record()
    assert_found(mt.find_period(t, y + np.arange(120) // 4, BETWEEN, offsets=np.arange(120) // 4))


def test_the_same_noise_is_not_counted_twice():
    t, y = record(rows=60)
    once = mt.find_period(t, y, BETWEEN)
    assert mt.find_period(np.tile(t, 3), np.tile(y, 3), BETWEEN).candidates == once.candidates
    bands = mt.find_period(np.tile(t, 4), np.tile(y, 4), BETWEEN, offsets=np.arange(240) // 60)
    assert bands.standard_error == pytest.approx(once.standard_error, rel=0.3)


def test_coarse_values_that_agree_by_chance_are_no_copies():
    rng = np.random.default_rng(0)
    t = np.repeat(rng.uniform(0, 30, 40), 40)
    y = 1.0 * (rng.random(1600) < 0.5 + 0.3 * np.sin(2 * np.pi * t / 3.3))
    found = mt.find_period(t, y, (2, 6))
    assert abs(found.period - 3.3) < 3 * found.standard_error < 0.06
    fit = mt.fit(mt.Samples(t, y, found.period, offsets=np.arange(1600) % 2))
    assert np.ptp(fit.polynomial(t)) == pytest.approx(0.6, abs=0.1)


def test_a_small_band_with_many_covariates_shares_a_shape():
    (t, y), covariates = record(), np.random.default_rng(1).normal(size=(120, 9))
    samples = mt.Samples(t, y, 1, offsets=np.arange(120) < 9, covariates=covariates)
    assert_found(mt.find_period(samples, between=BETWEEN))


def test_a_band_that_is_constant_leaves_room_for_further_periods():
    t = np.random.default_rng(329).uniform(0, 100, 40)
    found = mt.find_period(t, np.arange(40) == 2, (2.1, 7), offsets=np.arange(40) % 4, count=3)
    assert min(each.false_alarm for each in (found, *found.others)) > 0.01


@pytest.mark.parametrize("periods", [(3.1, 7.3), (4.3, 5.7), (1.234, 0.9911)])
def test_two_periods_feed_the_fit(periods):
    t, first = record("sinusoid", 100, period=periods[0])
    y = first + 0.6 * np.cos(2 * np.pi * t / periods[1])
    found = mt.find_period(t, y, (0.8, 30), count=2)
    for each, period in zip((found, *found.others), periods, strict=True):
        assert_found(each, period, error=0.01)
    assert tuple(found.samples.period) == found.periods
    assert mt.fit(found.samples).residuals.std() < 0.12


def test_a_second_period_that_is_not_there_is_not_claimed():
    found = mt.find_period(*record(), BETWEEN, count=2)
    assert_found(found)
    assert found.others[0].false_alarm > 0.01


def test_dates_take_a_range_with_a_unit():
    t, y = record()
    dates = pd.Series(pd.Timestamp("2021-03-01", tz="UTC") + pd.to_timedelta(t, "D"), name="when")
    found = mt.find_period(dates, y, ("8h", "10d"))
    assert_found(found, 24 * PERIOD, error=0.005)
    assert np.abs(mt.fit(found.samples)(dates) - y).mean() < 0.1
    days = [datetime.timedelta(each) for each in BETWEEN]
    assert mt.find_period(dates, y, days).period == pytest.approx(3600 * found.period, rel=1e-6)
    with pytest.raises(mt.InputError, match=r"needs a unit: `between=\(0.3d, 10d\)`"):
        mt.find_period(dates, y, BETWEEN)


@given(st.floats(-9, 9), st.floats(-100, 100), st.floats(-1e6, 1e6), st.integers(0, 9))
def test_units_origins_and_order_do_not_matter(log_time, log_value, origin, seed):
    t, y = record(rows=40)
    unit, order = 10**log_time, np.random.default_rng(seed).permutation(40)
    plain = mt.find_period(t, y, (0.5, 1))
    moved = mt.find_period(
        (t[order] + origin) * unit, (3 - y[order]) * 10**log_value, (0.5 * unit, unit)
    )
    assert moved.period / unit == pytest.approx(plain.period, abs=plain.standard_error / 3)


def test_a_wandering_cycle_widens_the_error():
    t, z = np.arange(0, 300, 0.7), []
    for rng in map(np.random.default_rng, range(30)):
        phase = t / 3.3 + lfilter([0.01], [1, -0.95], rng.normal(size=len(t)))
        found = mt.find_period(t, np.sin(2 * np.pi * phase) + rng.normal(0, 0.2, len(t)), (2, 6))
        z.append((found.period - 3.3) / found.standard_error)
    assert np.std(z) < 2  # about 3, if the rows are taken to be independent


def test_a_long_even_record_with_red_noise():
    rng, t = np.random.default_rng(0), np.arange(10_000.0)
    y = np.exp(np.sin(2 * np.pi * t / 123.456)) + 0.1 * rng.normal(size=len(t)).cumsum()
    assert_found(mt.find_period(t, y, (2.5, 2000)), 123.456, error=0.03)


T, Y = record(rows=30)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"between": (1e-9, 1)}, "Too many independent frequencies"),
        ({"between": (500, 600)}, "no period from 500 up repeats"),
        ({"between": (2, 1)}, "shorter one first"),
        ({"between": (0, 1)}, "shortest and a longest"),
        ({"between": None}, "shortest and a longest"),
        ({"between": ("1h", 3)}, "unit for both"),
        ({"y": np.full(30, 2.5)}, "constant"),
        ({"y": np.arange(30) % 2, "offsets": np.arange(30) % 2}, "constant within each label"),
        ({"t": T[:6], "y": Y[:6]}, "Too few rows"),
        ({"t": np.arange(30) % 3}, "Too few rows"),
        ({"t": np.c_[T, T]}, "one column"),
        ({"y": None}, "Give the values"),
        ({"count": 0}, "whole number"),
        ({"count": 2, "between": (0.731, 0.7314)}, "no further period"),
    ],
)
def test_refusals_name_their_cause(arguments, message):
    with pytest.raises(mt.InputError, match=message):
        mt.find_period(**{"t": T, "y": Y, "between": BETWEEN} | arguments)


def test_a_period_at_the_end_of_the_range_is_noted():
    assert "end of the range" in mt.find_period(*record(), (0.7315, 0.733)).notes[0]


def test_a_fit_finds_the_period_and_remembers_how(tmp_path):
    samples = mt.Samples(*record(), period=1)
    found, fit = mt.find_period(samples, between=BETWEEN), mt.fit(samples, between=BETWEEN)
    assert fit.samples.period == [found.period]
    fit.save(tmp_path / "model.json")
    assert mt.load(tmp_path / "model.json").findings["period"]["false_alarm"] == found.false_alarm
    assert str(pickle.loads(pickle.dumps(found))) == str(found)
    with pytest.warns(mt.MintorusWarning, match="period was found"):
        report = str(fit.certify(slope=30, noise=0.5))
    assert "repeats exactly" in report and "BUT the period was found" in report
    for each in (fit, mt.network(fit, "cosine")):
        with pytest.raises(mt.InputError, match="period was found"):
            each.certify(slope=30, sigma=0.1)


def test_intervals_carry_the_periods_error_and_grow_past_the_record(tmp_path):
    fit = mt.fit(mt.Samples(*record("sinusoid", 200), period=1), between=BETWEEN)
    fit.save(tmp_path / "model.json")
    fit, found = mt.load(tmp_path / "model.json"), fit.findings["period"]
    cycle = np.linspace(0, PERIOD, 50, endpoint=False)
    folded = np.mean(fit.estimate(mt.Values(cycle)).standard_error ** 2)
    for ahead in 0, 100, 2000:
        slip = 2 * np.pi * ahead * found["standard_error"] / PERIOD**2
        errors = fit.estimate_at(fit.samples.x.mean() + ahead + cycle).standard_error
        assert np.mean(errors**2) == pytest.approx(folded + slip**2 / 2, rel=0.1)
    # Once the phase is lost, the error is the difference of two points on the curve.
    assert np.mean(fit.estimate_at(1e9 + cycle).standard_error ** 2) == pytest.approx(1, abs=0.2)


def test_a_folded_picture_has_no_slip_however_late_the_record():
    t, y = record("sinusoid")
    fit = mt.fit(mt.Samples(t + 1e6, y, period=1), between=BETWEEN)
    assert max(map(abs, fit.plot().axes[0].get_ylim())) < 2


def test_a_survey_runs_on_workers_and_one_bad_star_spares_the_rest():
    stars = {p: mt.Samples(*record(period=p, rows=60), period=1) for p in (0.41, 0.7312)}
    stars["flat"] = mt.Samples(T, 0 * T, period=1)
    with parallel_config("threading", n_jobs=2), pytest.warns(mt.MintorusWarning):
        fits = mt.fit_many(stars, between=BETWEEN)
    assert "constant" in str(fits.pop("flat"))
    assert [fit.samples.period[0] for fit in fits.values()] == pytest.approx(list(fits), rel=1e-3)


@pytest.mark.parametrize("stated", [0.73, 0.731, 0.74])
def test_a_rounded_period_is_kept_and_the_better_one_named(stated):
    fit = mt.fit(mt.Samples(*record(), stated))
    assert fit.samples.period == [stated]
    assert "The period 0.7312 fits decisively better" in fit.notes[0]


def test_no_period_is_named_without_cause():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        shape, period = list(SHAPES)[seed % 4], 0.3 * 300 ** rng.random()
        t, y = record(shape, 30 + 10 * seed, [0, 0.1, 2][seed % 3], seed, period)
        assert note_on_period(mt.Samples(t, y, period)) == ()
        assert note_on_period(mt.Samples(np.sort(t), y.cumsum(), period)) == ()
    assert note_on_period(mt.Samples(*record(), 0.5)) == ()  # wrong, but nothing near is right


def test_the_picture_shows_each_period_and_each_band(tmp_path):
    t, y = record()
    y += np.sin(2 * np.pi * t / 3.3)
    found = mt.find_period(t, y, BETWEEN, offsets=np.resize(["$g", "r"], 120), count=2)
    figure = found.plot(tmp_path / "period.png")
    assert (tmp_path / "period.png").stat().st_size > 10_000
    for axes, period in zip(figure.axes[1::2], found.periods, strict=True):
        phases = np.concatenate([line.get_xdata() for line in axes.lines[::2]])
        assert np.sort(phases) == pytest.approx(np.sort(t / period % 1))
    assert [text.get_text() for text in figure.legends[0].get_texts()][-2:] == ["$g", "r"]
