"""Data on which a smoother can be wrong and sure of itself."""

from functools import partial

import numpy as np
import pytest
from scipy.interpolate import PchipInterpolator

import mintorus as mt

TAU = 2 * np.pi
Z = (np.arange(720) + 0.3) * TAU / 720
r = np.radians


def grid(count):
    return np.arange(count) * TAU / count


def fit(x, y, period=TAU, sigma=None, **options):
    return mt.fit(mt.Samples(x, y, period, sigma=sigma), **options)


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def covered(band, truth):
    return np.mean((band[0] <= truth) & (truth <= band[1]))


@pytest.mark.parametrize("seed", range(20))
def test_waves_below_the_nyquist_frequency_are_recovered(seed):
    k = (
        np.random.default_rng(seed).choice(np.arange(1, 12), 3, replace=False)
        if seed
        else [2, 5, 9]
    )

    def f(x):
        return np.cos(np.outer(x, k) + 1 + np.array(k)).sum(axis=1)

    assert np.abs(fit(grid(24), f(grid(24)))(Z) - f(Z)).max() < 1e-7


def test_a_mirror_on_a_coarse_grid_does_not_give_a_wave_to_its_alias():
    def f(x):
        a, b = x.T
        weak = 0.1 * np.cos(a + 2 * b) + 0.2 * np.cos(3 * a + b) + 0.15 * np.cos(3 * a - b)
        return 2.2 * np.cos(3 * a) + 0.8 * np.cos(3 * b) + 0.3 * (np.cos(a) + np.cos(2 * b)) + weak

    rng = np.random.default_rng(0)
    x, z = np.array([(a, b) for a in grid(8) for b in grid(8)]), rng.uniform(0, TAU, (200, 2))
    found = fit(x, f(x) + 3e-4 * np.sin(x[:, 0]) + rng.normal(0, 2e-4, 64))
    assert rms(found(z) - f(z)) < 0.1
    assert found.findings["symmetries"][0]["about"] == pytest.approx([0, 0], abs=1e-12)


def test_rounding_is_noise():
    def f(x):
        return np.cos(x + 1) + 0.5 * np.cos(2 * x) + 0.3 * np.sin(3 * x)

    found = fit(grid(12), f(grid(12)).round(3))
    assert 2e-4 < found.summary()["leave_one_out_error"] < 2e-3
    assert covered(found.confidence_interval(Z), f(Z)) > 0.9


@pytest.mark.parametrize("noise", [0, 1e-8, 1e-5])
def test_a_trace_of_noise_does_not_hide_the_error_between_nodes(noise):
    def f(x):
        return np.tanh(6 * np.sin(x + 0.5))

    found = fit(grid(24), f(grid(24)) + noise * np.random.default_rng(0).normal(size=24))
    assert found.summary()["leave_one_out_error"] > rms(found(Z) - f(Z)) / 2
    assert covered(found.prediction_interval(Z), f(Z)) > 0.9


@pytest.mark.parametrize("nodes", [12, 24, 36, 72])
@pytest.mark.parametrize("place", [0, 0.13, 0.26, 1.3])
def test_kinks_between_nodes_are_inside_the_interval(nodes, place):
    def f(x):
        return np.abs(np.cos(x - place)) + 0.3 * np.sin(x)

    assert covered(fit(grid(nodes), f(grid(nodes))).confidence_interval(Z), f(Z)) > 0.85


@pytest.mark.parametrize(("width", "step", "noise"), [(8, 3, 0), (12, 5, 0.003), (6, 2, 0.01)])
def test_a_bump_is_not_copied_into_a_gap_with_confidence(width, step, noise):
    def f(x):
        return np.cos(r(x)) + 0.4 * np.cos(r(2 * x)) + np.exp(-(((x - 250) / width) ** 2) / 2)

    x = np.array([x for x in range(0, 360, step) if not 80 <= x <= 140])
    found = fit(x, f(x) + noise * np.random.default_rng(0).normal(size=len(x)), 360)
    lower, upper = found.confidence_interval(110)
    assert lower - 1e-6 < f(110) < upper + 1e-6


@pytest.mark.parametrize("shift", [37, -101.5])
def test_the_origin_does_not_matter(shift):
    data = mt.read_samples("instances/butane_gap.csv", period=360)
    first, moved = mt.fit(data), fit(data.x[:, 0] + shift, data.y, 360)
    np.testing.assert_allclose(moved(np.degrees(Z) + shift), first(np.degrees(Z)), atol=1e-3)
    (mirror,) = [each for each in moved.findings["symmetries"] if each["kind"] == "even"]
    assert mirror["about"][0] == pytest.approx(shift % 180, abs=0.1)
    assert mirror["probability"] > 0.9


@pytest.mark.parametrize("seed", range(6))
def test_the_search_takes_the_same_path_from_any_origin(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 5, 16)
    y = np.abs(np.sin(x / 2 - 1)) + 0.3 * np.cos(2 * x) + rng.normal(0, 0.02, 16)
    np.testing.assert_allclose(fit(x + 2.1, y)(Z + 2.1), fit(x, y)(Z), atol=1e-3)


def test_a_high_harmonic_is_found_beside_interval_inputs():
    def f(x):
        low = 0.3 * np.cos(x[:, 0]) + x[:, 1] ** 2 - 0.5 * x[:, 2]
        return 0.2 * np.sin(84 * x[:, 0]) + 0.05 * np.sin(168 * x[:, 0]) + low

    rng = np.random.default_rng(0)
    x = rng.uniform(0, [TAU, 1, 1], (21_000, 3))
    found = fit(x[1000:], f(x[1000:]) + rng.normal(0, 0.04, 20_000), [TAU, "0:1", "0:1"])
    assert rms(found(x[:1000]) - f(x[:1000])) < 0.003


@pytest.mark.parametrize(
    ("periods", "ripple"),
    [
        ([TAU, TAU], lambda x: np.sin(31 * x[:, 0] - 12 * x[:, 1])),
        ([TAU, TAU], lambda x: np.sin(170 * x[:, 1]) * np.cos(x[:, 0] + 1)),
        ([TAU, "0:6.3"], lambda x: np.sin(96 * x[:, 0]) * (x[:, 1] / np.pi - 1)),
        ([TAU] * 4, lambda x: np.cos(19 * x[:, 3] + 8 * x[:, 1])),
    ],
)
def test_a_high_harmonic_is_found_though_another_input_modulates_it(periods, ripple):
    rng = np.random.default_rng(1)
    x = rng.uniform(0, TAU, (800, len(periods)))
    f = np.cos(x[:, 0]) + np.sin(x[:, 1]) + 0.5 * ripple(x)
    found = fit(x[:300], f[:300] + rng.normal(0, 0.05, 300), periods)
    assert rms(found(x) - f) < 0.03


def test_the_ends_of_an_interval_are_as_good_as_its_middle():
    def f(x):
        return np.log(1e-4 + np.cos(r(2.1 * x[:, 1])) ** 2 * (1.2 + np.cos(r(2 * x[:, 0]))))

    x = np.array([(a, b) for a in range(0, 360, 45) for b in range(0, 91, 2)], float)
    found = fit(x, f(x), [360, "0:90"])
    ends = np.array([(45, 0.5), (45, 1), (90, 89), (90, 89.5)])
    assert np.abs(found(ends) - f(ends)).max() < 0.03
    middle = found.estimate(mt.Values([45, 21])).standard_error
    assert found.estimate(mt.Values(ends)).standard_error.max() < 1.5 * middle


@pytest.mark.parametrize("stall", [-12.5, -14.5])
def test_a_jump_stays_where_it_is(stall):
    def lift(x):
        return np.where((x > stall) & (x < 14.5), 0.11 * x, np.sin(r(2 * x))).round(5)

    x = np.unique(np.r_[np.arange(-180, 180, 5), np.arange(-25, 26)]).astype(float)
    far = np.r_[np.arange(28, 178, 0.5), np.arange(-178, -28, 0.5)]
    found = fit(x, lift(x), 360)
    peer = np.abs(PchipInterpolator(x, lift(x))(far) - lift(far)).max()
    assert np.abs(found(far) - lift(far)).max() < peer
    assert len(found.polynomial.local_maxima()) < 8


@pytest.mark.parametrize(("period", "end"), [(TAU, TAU), ("0:5", 5)])
@pytest.mark.parametrize("share", [0.03, 0.5, 0.9])
def test_a_jump_may_be_anywhere_in_its_gap_and_nowhere_else(period, end, share):
    def f(x):
        return 0.4 * np.sin(x) + 1.0 * ((x > 2 + share) & (x < 4.05) | (x > 4) & (end < TAU))

    x = np.r_[np.linspace(0, 2, 14), np.arange(3, end, 0.13)]
    found = fit(x, f(x).round(4), period)
    gap, beside = np.linspace(2.05, 2.95, 40), np.linspace(0.2, 1.5, 40)
    assert covered(found.confidence_interval(gap), f(gap)) > 0.85
    assert np.ptp(found.confidence_interval(beside), axis=0).max() < 0.01
    assert np.std([each(2.5) for each in found.draws(30, seed=0)]) > 0.3


def test_inputs_that_can_be_exchanged():
    def f(x):
        c = np.cos(x)
        pairs = [(0, 1, 2), (0, 2, 1), (1, 2, 0)]
        bands = [
            -2 * (c[:, a] + c[:, b]) - 0.8 * c[:, a] * c[:, b] - 0.2 * c[:, o] for a, b, o in pairs
        ]
        return np.min(bands, axis=0)

    x = np.random.default_rng(0).uniform(0, TAU, (1300, 3))
    found = fit(x[:300], f(x[:300]))
    assert "exchange" in [each["kind"] for each in found.findings["symmetries"]]
    assert rms(found(x) - f(x)) < 0.5 * rms(fit(x[:300], f(x[:300]), symmetry="none")(x) - f(x))


@pytest.mark.parametrize("stated", [False, True])
@pytest.mark.parametrize("count", [80, 4000])
def test_fill_values_are_named_and_do_not_move_the_fit(count, stated):
    rng = np.random.default_rng(3)
    t, filled = np.sort(rng.uniform(0, 300, count)), np.arange(5, count, 17)
    y, sigma = 11 + 0.4 * np.cos(TAU * t / 1.7) + rng.normal(0, 0.03, count), np.full(count, 0.03)
    y[filled] = sigma[filled] = 99.99
    found = fit(t, y, 1.7, sigma if stated else None)
    assert np.abs(found(Z) - 11 - 0.4 * np.cos(TAU * Z / 1.7)).max() < 0.03
    assert set(filled) <= set(found.summary()["outlier_rows"]) and "99.99" in found.notes[0]
    assert found.summary()["leave_one_out_error"] == pytest.approx(0.03, rel=0.25)


@pytest.mark.parametrize(
    ("count", "wild"), [(40, [3]), (200, [3, 50, 99]), (200, range(0, 200, 9))]
)
def test_stray_rows_within_reach_of_the_others_do_not_move_the_fit(count, wild):
    rng, wild = np.random.default_rng(5), list(wild)
    x, errors = rng.uniform(0, TAU, count), rng.normal(0, 0.03, count)
    errors[wild] += rng.uniform(1, 2, len(wild)) * (-1) ** np.arange(len(wild))
    y, truth = np.exp(np.sin(x)) + errors, np.exp(np.sin(Z))
    found, without = fit(x, y), fit(np.delete(x, wild), np.delete(y, wild))
    assert rms(found(Z) - truth) < 1.5 * rms(without(Z) - truth)
    assert rms(fit(x, y, robust=False)(Z) - truth) > 2 * rms(without(Z) - truth)
    assert set(wild) <= set(found.summary()["outlier_rows"])


def test_the_long_tail_of_skewed_noise_counts_in_the_mean():
    rng = np.random.default_rng(0)
    x, rain = rng.uniform(0, TAU, 400), rng.exponential(size=400) * (rng.random(400) < 0.2)
    y = np.sin(x) + rain + rng.normal(0, 0.01, 400)
    assert np.mean(fit(x, y)(Z) - np.sin(Z)) == pytest.approx(rain.mean(), abs=0.02)


def test_a_narrow_peak_is_no_outlier():
    def f(x):
        return np.exp((np.cos(x - 2) - 1) / 0.08**2)

    found = fit(grid(60), f(grid(60)) + np.random.default_rng(0).normal(0, 0.003, 60))
    assert np.abs(found(Z) - f(Z)).max() < 0.1 and not found.notes


@pytest.mark.parametrize(("count", "noise"), [(12, 0.003), (30, 0.1)])
def test_one_sample_of_a_peak_is_inside_the_interval_whether_or_not_it_is_fitted(count, noise):
    x = grid(count) + np.random.default_rng(0).uniform(0, 0.1, count)
    y = 0.3 * np.cos(x) + np.random.default_rng(0).normal(0, noise, count)
    y[5] += 4
    found = fit(x, y)
    assert found.confidence_interval(x[5])[1] > y[5] - 2
    assert np.ptp(found.confidence_interval(x[9])) < 0.3


def test_two_samples_of_a_peak_are_no_outliers():
    y = np.exp((np.cos(grid(12) - 3.38) - 1) / 0.22**2).round(3)
    found = fit(grid(12), y)
    assert found.training_error < 0.01 and not found.inference.ignored


def test_points_on_a_mirror_are_no_outliers():
    data = mt.read_samples("instances/pentane.csv", period=[360, 360])
    found = mt.fit(data)
    assert not found.inference.outliers and found.training_error < 1e-3


def test_a_typing_error_in_a_symmetric_scan_leaves_the_other_rows_alone():
    data = mt.read_samples("instances/pentane.csv", period=[360, 360])
    y = data.y.copy()
    y[100] += 3
    found = fit(data.x, y, [360, 360])
    assert list(found.inference.outliers) == [100]
    assert np.abs(found(data.x) - data.y).max() < 1e-3


def test_nights_of_zeros_are_no_copies():
    rng, t = np.random.default_rng(0), np.arange(1400.0)
    y = (rng.uniform(size=1400) < 0.1 * (1 + np.sin(t * TAU / 24))) * rng.exponential(1, 1400)
    found = fit(t, y, 24)
    assert found(t).mean() == pytest.approx(y.mean(), rel=0.01) and not found.notes


def test_a_scan_that_does_not_close_is_reported():
    x = np.arange(0, 361, 15.0)
    (note,) = fit(x, (2 * (1 - np.cos(r(3 * x))) + x / 300).round(5), 360).notes
    assert "rows 0 and 24" in note and "1.2" in note and "close" in note


def test_two_curves_on_the_same_points_are_reported():
    x = np.r_[np.arange(0, 181, 10.0), np.arange(170, 0, -10.0)]
    y = 4 * np.cos(r(x)) + 3 * np.sin(r(x)) * np.where(np.arange(len(x)) < 19, 1, -1)
    assert any("several curves" in note for note in fit(x, y, 360).notes)


def test_scatter_far_above_sigma_is_reported():
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 300, 90)
    y = np.cos(TAU * t / 3) + 0.5 * (np.arange(90) % 2) + rng.normal(0, 0.02, 90)
    found = fit(t, y, 3, 0.02)
    assert found.findings["reduced_chi_squared"] == pytest.approx((0.25 / 0.02) ** 2, rel=0.2)
    assert any("times as much as their stated sigma" in note for note in found.notes)


def test_structure_left_by_too_few_frequencies_is_reported():
    x = grid(100)
    (note,) = fit(x, np.cos(x) + 0.3 * np.cos(4 * x), frequencies=[1, 2]).notes
    assert "Add frequencies" in note


@pytest.mark.parametrize("seed", range(5))
def test_data_that_suit_the_model_get_no_note(seed):
    rng = np.random.default_rng(seed)
    x = np.repeat(grid(12), 3)
    assert not fit(x, np.exp(np.sin(x)) + rng.normal(0, 0.2, 36), sigma=0.2).notes


def test_frequencies_that_swing_across_a_gap_are_refused():
    day = np.arange(100, 280, 2.0)
    y = 20 + 4 * np.sin(TAU * day / 365) + np.random.default_rng(0).normal(size=len(day))
    with pytest.raises(mt.InputError, match="List fewer frequencies"):
        fit(day, y, 365, frequencies=[1, 2, 3, 4, 5])
    assert np.abs(fit(day, y, 365, frequencies=[1])(0) - 20) < 2


def test_scattered_counts_that_fill_a_power_of_two_do_not_pass_for_a_wrapping_value():
    rng = np.random.default_rng(0)
    hour = rng.uniform(0, 24, 400)
    light = np.maximum(-np.cos(TAU * hour / 24), 0) * rng.uniform(0, 1, 400) * 990
    assert fit(hour, np.rint(light + rng.uniform(0, 30, 400)), 24)(12) == pytest.approx(510, abs=80)


NOISY_ARC = Z[np.abs(Z - 2) < 0.4]


def rippled(x):
    return np.exp(np.sin(x)) + 0.3 * np.cos(5 * x)


def fit_with_a_noisy_arc(seed, count):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, TAU, count)
    spread = 0.03 + 0.5 * np.exp(4 * (np.cos(x - 2) - 1))
    return fit(x, rippled(x) + spread * rng.normal(size=count))


@pytest.mark.parametrize("seed", [13, 14, 18, 24, 25, 26])
def test_a_noisy_arc_does_not_pass_for_peaks(seed):
    errors = fit_with_a_noisy_arc(seed, 300)(NOISY_ARC) - rippled(NOISY_ARC)
    assert rms(errors) < 0.53 / 3  # of the noise there


@pytest.mark.parametrize(("count", "repeats"), [(300, 20), (4000, 12)])
def test_the_curve_is_covered_where_the_noise_is_largest(count, repeats):
    fits = [fit_with_a_noisy_arc(seed, count) for seed in range(repeats)]
    lower, upper = np.stack([each.confidence_interval(NOISY_ARC) for each in fits], axis=1)
    assert np.mean((lower < rippled(NOISY_ARC)) & (rippled(NOISY_ARC) < upper)) > 0.88


@pytest.mark.parametrize("count", [24, 36])
def test_a_few_noisy_rows_are_not_interpolated(count):
    x, noise = grid(count), np.random.default_rng(count).normal(size=(10, count))
    errors = [rms(fit(x, 0.7 * np.cos(x) + each)(Z) - 0.7 * np.cos(Z)) for each in noise]
    assert np.mean(errors) < 0.55  # an interpolant errs by 0.9, and the mean of y by over 0.5


def test_a_cone_near_the_end_of_an_interval_does_not_make_the_fit_ring():
    def f(x):
        return np.hypot(2 * np.sin(x[:, 0] / 2 - 1), 2 * (x[:, 1] - 0.85))

    x, new = np.split(np.random.default_rng(1).uniform([0, -1], [TAU, 1], (2150, 2)), [150])
    found = mt.fit(mt.Samples(x, f(x), [TAU, None], interval=[None, (-1, 1)]), symmetry="none")
    assert found.inference.stretched
    assert np.abs(found(new) - f(new)).max() < 0.15


def test_a_table_with_many_corners_is_covered_where_one_was_not_sampled():
    for rng in map(np.random.default_rng, (0, 5, 8, 9)):
        knots, x = np.sort(rng.uniform(0, TAU, 8)), rng.uniform(0, TAU, 40)
        f = partial(np.interp, xp=knots, fp=rng.normal(size=8), period=TAU)
        found = fit(x, f(x))
        assert covered(found.confidence_interval(Z), f(Z)) > 0.85
        assert np.ptp(found(Z)) < 1.5 * np.ptp(f(Z))
