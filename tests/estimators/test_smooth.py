import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

import mintorus as mt
from mintorus.torus.frequencies import ellipsoid
from mintorus.torus.functionals import Averages, Derivatives, FourierCoefficients, Mean

TAU = 2 * np.pi
Z = np.linspace(0, TAU, 400)


def f(x):
    return np.exp(np.sin(x)) + 0.3 * np.cos(3 * x + 1)


def slope(x):
    return np.cos(x) * np.exp(np.sin(x)) - 0.9 * np.sin(3 * x + 1)


def draw(count, sd=0.0, function=f, seed=0, span=TAU):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, span, count)
    return x, function(x) + sd * rng.normal(size=count)


def fit(x, y, sigma=None, observations=(), **options):
    return mt.fit(mt.Samples(x, y, TAU, sigma=sigma, observations=observations), **options)


def error(found, function=f):
    return np.abs(found(Z) - function(Z)).max()


def test_clean_data_are_interpolated():
    found = fit(*draw(40))
    assert found.training_error < 1e-9 and error(found) < 1e-8
    # Weights of 1e10 magnify rounding, so the proof may stop short of the tolerance.
    assert not found.failed and found.lower_bound > 0.99 * found.objective


def test_noisy_data_are_smoothed_and_the_noise_is_found():
    found = fit(*draw(400, 0.1))
    assert found.optimal and error(found) < 0.05
    assert found.settings["sigma"] == pytest.approx(0.1, rel=0.1)


def test_a_polynomial_in_two_inputs_is_recovered():
    rng = np.random.default_rng(0)
    k, phases, x = ellipsoid([5, 4]), rng.uniform(0, TAU, 100), rng.uniform(0, TAU, (400, 2))
    y = np.cos(x @ k.T + phases[: len(k)]).sum(axis=1)
    assert np.abs(fit(x[:150], y[:150])(x) - y).max() < 1e-8


def test_six_inputs_get_a_sparse_space():
    x = np.random.default_rng(0).uniform(0, TAU, (600, 6))
    y = f(x[:, 0]) + np.cos(x[:, 2] - x[:, 4] + 1)
    found = fit(x[:250], y[:250])
    assert np.abs(found(x) - y).max() < 1e-3 and found.polynomial.space.size < 1200


def test_an_interval_input_does_not_wrap():
    x = np.random.default_rng(0).uniform(0, 1, (400, 2))
    y = np.exp(2 * x[:, 1]) * np.cos(TAU * x[:, 0])
    found = mt.fit(mt.Samples(x[:100], y[:100], period=[1, None], interval=[None, (0, 1)]))
    assert np.abs(found(x) - y).max() < 1e-6


@pytest.mark.parametrize(
    "function",
    [lambda x: f(x) + f(-x), lambda x: f(x) - f(-x), lambda x: f(5 * x)],
    ids=["even", "odd", "five-fold"],
)
def test_a_symmetry_is_found_and_fills_a_gap(function):
    assert error(fit(*draw(150, 0.005, function, span=4.2)), function) < 0.08


def test_looking_for_symmetries_lowers_the_error_from_few_samples():
    def even(x):
        return np.exp(np.cos(x - 1) + np.cos(2 * x - 2))

    def total(**options):
        return sum(error(fit(*draw(14, 0.005, even, seed), **options), even) for seed in range(12))

    assert total() < 0.8 * total(symmetry="none")


@pytest.mark.parametrize(("count", "frequency"), [(150, 37), (6000, 1500)])
def test_a_lone_high_frequency_is_found(count, frequency):
    def function(x):
        return np.sin(x) + 0.5 * np.cos(frequency * x + 1)

    assert error(fit(*draw(count, 0.2, function)), function) < 0.2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sd", [0, 0.02])
def test_no_peak_is_invented_in_a_gap(seed, sd):
    def bump(x):
        return np.exp(8 * (np.cos(x - 3.2) - 1))

    values = fit(*draw(40, sd, bump, seed, span=3.6))(Z)
    assert values.min() > -0.35 and values.max() < 1.1


@pytest.mark.parametrize(
    ("nodes", "k"), [(12, 3), (12, 4), (24, 7), (24, 8), (24, 9), (24, 11), (36, 12), (36, 16)]
)
def test_aliases_of_a_grid_are_left_out(nodes, k):
    x = np.arange(nodes) * TAU / nodes
    assert error(fit(x, np.cos(k * x + 1)), lambda z: np.cos(k * z + 1)) < 1e-8


def test_between_grid_lines_it_ripples_no_more_than_a_spline():
    rng = np.random.default_rng(0)
    levels, heights, between = np.linspace(0, 1, 12), rng.normal(size=12), np.linspace(0, 1, 200)
    x = np.array([(angle, level) for angle in np.arange(12) * 30 for level in levels])
    y = np.tile(heights, 12) * (2 + np.cos(np.radians(x[:, 0])))
    found = mt.fit(mt.Samples(x, y, period=[360, "0:1"]))
    values = found(np.column_stack([0 * between, between])) / 3
    assert np.std(values - CubicSpline(levels, heights, bc_type="natural")(between)) < 0.25


@settings(max_examples=6)
@given(st.integers(-30, 30), st.floats(-1e3, 1e3), st.integers(0, 100))
def test_the_units_and_the_order_of_the_rows_do_not_matter(decades, offset, seed):
    x, y = draw(30, 0.05, seed=seed)
    scale = 10.0**decades
    changed = fit(x[::-1], scale * (y[::-1] + offset))
    np.testing.assert_allclose(changed(Z) / scale - offset, fit(x, y)(Z), atol=1e-6)


def test_the_same_data_give_the_same_result():
    x, y = draw(1500, 0.1)
    np.testing.assert_array_equal(fit(x, y)(Z), fit(x, y)(Z))


def test_three_samples_constant_data_and_one_repeated_point():
    few = fit([0, 2, 4], [1, 3, 2])
    assert few.training_error < 0.5 and np.abs(few(Z) - 2).max() < 1.5
    np.testing.assert_allclose(fit(*draw(9, function=lambda x: 0 * x + 7))(Z), 7)
    np.testing.assert_allclose(fit([1, 1, 1, 1], [1, 2, 3, 6])(Z), 3)


def test_copied_rows_do_not_pass_for_clean_data():
    x, y = draw(40, 0.1)
    twice = fit(np.r_[x, x + TAU], np.r_[y, y])
    np.testing.assert_allclose(twice(Z), fit(x, y)(Z), atol=1e-8)
    assert "counted once: 40" in twice.notes[0]


def test_sigma_weighs_the_rows():
    x, noise = draw(80, 1.0, np.zeros_like)
    sigma = np.tile([0.001, 1.0], 40)
    assert (
        error(fit(x, f(x) + sigma * noise, sigma))
        < 0.005
        < 0.2
        < error(fit(x, f(x) + sigma * noise))
    )


@pytest.mark.parametrize("count", [60, 2000])
def test_robust_ignores_wild_rows(count):
    x, y = draw(count, 0.02)
    wild = np.arange(0, count, 10)
    y[wild] += np.resize([5, -3, 1000], len(wild))
    found = fit(x, y, robust=True)
    assert error(found) < 0.05 and set(wild) <= set(found.inference.outliers)


@pytest.mark.parametrize("bound", [0, 0.02, 0.1])
def test_a_hard_bound_holds_and_the_fit_stays_calm(bound):
    x = np.linspace(0, TAU, 40, endpoint=False)
    found = fit(x, f(x) + np.random.default_rng(0).uniform(-0.1, 0.1, 40), noise=bound)
    assert found.training_error <= bound + 1e-7 and error(found) < 0.15
    assert bool(found.notes) == (bound < 0.1)


@pytest.mark.parametrize(("symmetry", "sign"), [("even", 1), ("odd", -1)])
def test_a_stated_symmetry_is_exact(symmetry, sign):
    found = fit(*draw(40, 0.05, lambda x: f(x) + sign * f(-x)), symmetry=symmetry)
    np.testing.assert_allclose(found(Z), sign * found(-Z), atol=1e-12)
    assert error(found, lambda x: f(x) + sign * f(-x)) < 0.08


def test_listed_frequencies_give_least_squares():
    x, y = draw(40, 0.05)

    def basis(at):
        phases = np.outer(at, [1, 2, 6])
        return np.column_stack([np.ones_like(at), np.cos(phases), np.sin(phases)])

    expected = basis(Z) @ np.linalg.lstsq(basis(x), y)[0]
    np.testing.assert_allclose(fit(x, y, frequencies=[1, 2, 6])(Z), expected, atol=1e-6)


def test_a_degree_is_kept():
    assert fit(*draw(40, 0.05), degree=30).polynomial.space.size == 59


@pytest.mark.parametrize("solver", ["scs", "clarabel"])
def test_constraints_can_be_added_and_other_solvers_agree(solver):
    problem = mt.problem("smooth", mt.Samples(*draw(40, 0.05), TAU))
    T = mt.variable(problem)
    floored = cp.Problem(problem.objective, [T.on_grid() >= 0.3])
    ours, theirs = mt.solve(floored), mt.solve(floored, solver)
    assert ours(T.grid()).min() == pytest.approx(0.3, abs=1e-5)
    np.testing.assert_allclose(ours(Z), theirs(Z), atol=1e-3)


def test_derivatives_are_used_in_the_users_units():
    x, y = draw(9)
    forces = mt.Observations(Derivatives(np.degrees(x)), np.radians(slope(x)))
    found = mt.fit(mt.Samples(np.degrees(x), y + 100, 360, observations=[forces]))
    assert np.abs(found(np.degrees(Z)) - 100 - f(Z)).max() < 1e-4 < 0.01 < error(fit(x, y))


def test_many_noisy_derivatives_get_a_noise_of_their_own():
    (x, y), (at, slopes) = draw(1500, 0.5), draw(1500, 0.01, slope, seed=1)
    assert (
        np.ptp(fit(x, y, observations=[mt.Observations(Derivatives(at), slopes)])(Z) - f(Z)) < 0.005
    )


def test_derivatives_keep_within_their_hard_bound():
    x, y = draw(30, 0.01)
    slopes = slope(x) + np.resize([0.05, -0.05], 30)
    found = fit(x, y, observations=[mt.Observations(Derivatives(x), slopes)], derivative_noise=0.05)
    assert np.abs(found.polynomial.derivative()(x) - slopes).max() < 0.05 + 1e-6
    with pytest.raises(mt.InputError, match="ignored"):
        fit(x, y, derivative_noise=0.05)


def test_box_averages_are_enough():
    low = np.arange(20) * TAU / 20
    nodes, weights = np.polynomial.legendre.leggauss(12)
    means = f(low[:, None] + 0.15 * (nodes + 1)) @ weights / 2
    boxes = mt.Observations(Averages(low, low + 0.3), means)
    assert error(fit([1.0], [f(1.0)], observations=[boxes])) < 1e-5


@pytest.mark.parametrize(
    ("stated", "within"), [({}, 0.05), ({"sigma": 1e-4}, 1e-4), ({"noise": 0}, 1e-9)]
)
def test_coefficients_and_the_mean_are_honoured(stated, within):
    wave = FourierCoefficients([30])
    observed = [mt.Observations(wave, [0.2], **stated), mt.Observations(Mean(), 1.27, **stated)]
    x, y = draw(20, 0.01, lambda x: f(x) + 0.2 * np.cos(30 * x))
    found = fit(x, y, observations=observed).polynomial
    assert [*wave(found), found.mean()] == pytest.approx([0.2, 1.27], abs=within)
    with pytest.raises(mt.InputError, match="would be ignored"):
        fit(x, y, observations=observed, degree=5)


@pytest.mark.parametrize("options", [{"robust": "no"}, {"noise": -1}, {"symmetry": "both"}])
def test_bad_settings_are_refused(options):
    with pytest.raises(mt.InputError, match=next(iter(options))):
        fit(*draw(9), **options)


@pytest.mark.parametrize(("symmetry", "sign"), [("even", 1), ("odd", -1)])
@pytest.mark.parametrize("options", [{}, {"degree": 8}, {"frequencies": [1, 2, 3]}])
def test_a_mirror_can_be_stated_at_any_angle(symmetry, sign, options):
    def mirrored(x):
        return f(x - 0.7) + sign * f(0.7 - x)

    found = fit(*draw(40, 0.03, mirrored), symmetry=symmetry, about=0.7, **options)
    np.testing.assert_allclose(found(0.7 + Z), sign * found(0.7 - Z), atol=1e-10)
    assert error(found, mirrored) < 0.08


def test_symmetries_are_reported_and_can_be_ruled_out():
    x = np.random.default_rng(0).uniform(0, TAU, (150, 2))
    y = np.exp(np.cos(x[:, 0] - 1) * (1 + np.sin(x[:, 1]))) + 2 * np.sin(2 * x[:, 1])
    (mirror,) = fit(x, y.round(3)).findings["symmetries"]
    assert (mirror["kind"], mirror["inputs"]) == ("even", ["x1"])
    assert mirror["about"] == pytest.approx([1], abs=1e-3)
    assert not fit(x, y.round(3), symmetry="none").findings["symmetries"]


def test_the_user_s_prior_gives_its_own_ridge_regression():
    x, y = draw(30, 0.1)
    problem = mt.problem(
        "smooth", mt.Samples(x, y, TAU), prior=lambda k: (k % 2) / k**3.0, degree=8
    )
    found, k = mt.solve(problem), np.array([1, 3, 5, 7])
    rows = np.c_[np.cos(np.outer(x, k)), np.sin(np.outer(x, k))]
    table = found.coefficient_table().set_index("k")
    # At the minimum each coefficient is its variance times its column's product with the residuals.
    ratios = (
        np.r_[table["cosine"][k], table["sine"][k]] / (found.residuals @ rows) * np.r_[k, k] ** 3
    )
    assert np.ptp(ratios) < 1e-6 * ratios[0] and not table.loc[[2, 4, 6], "cosine"].any()
    for bad in 3, lambda k: -k, lambda k: 1.0:
        with pytest.raises(mt.InputError, match="prior"):
            fit(x, y, prior=bad)


def test_many_rows_are_stated_as_one_for_each_unknown_with_the_same_answer():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2 * np.pi, 120_000)
    y = 50 + np.cos(x) + rng.normal(0, 0.1, len(x))
    problem = mt.problem("smooth", mt.Samples(x, y, "2pi"), frequencies=range(1, 9))
    assert max(each.size for each in problem.constants()) < 1000
    waves = np.exp(1j * np.outer(x, np.arange(1, 9))).view(float)
    waves = np.c_[waves, np.ones(len(x))]
    np.testing.assert_allclose(mt.solve(problem)(x), waves @ np.linalg.lstsq(waves, y)[0], 1e-10)
