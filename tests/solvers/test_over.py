"""Constraints at every point of a region, against known answers and dense evaluation."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.signal import freqz, remez

import mintorus as mt
from tests.cases import scattered


def first_cosine(T, mode=1):
    return T.measure(mt.FourierCoefficients([mode]))[0]


@pytest.mark.parametrize("solver", ["torus", "clarabel", "highs"])
@pytest.mark.parametrize("n", [1, 4, 15])
def test_fejers_bound_on_the_first_cosine_of_a_non_negative_polynomial(n, solver):
    T = mt.TrigVariable(period=360, degree=n + 1)
    problem = cp.Problem(cp.Maximize(first_cosine(T)), [T.mean() == 1, T.over() >= 0])
    result, best = mt.solve(problem, solver), 2 * np.cos(np.pi / (n + 2))
    assert result.optimal
    assert result.objective == pytest.approx(best, rel=1e-6)
    assert result.lower_bound >= best  # for a maximum it is the bound from above
    assert T.value(np.linspace(0, 360, 100_001)).min() >= -1e-6


def test_scs_is_spared_crowded_nodes():
    T = mt.TrigVariable(period=1, degree=12, symmetry="even")
    error = cp.maximum(cp.norm_inf(T.over(0, 0.2) - 1), cp.norm_inf(T.over(0.3, 0.5)))
    problem = cp.Problem(cp.Minimize(error))
    result = mt.solve(problem, "scs")
    assert result.optimal
    assert problem.solver_stats.num_iters < 20_000
    assert result.objective == pytest.approx(mt.solve(problem).objective, rel=2e-6)


def equiripple(taps, solver):
    """The result, and the largest error of Remez's filter, whose ripple is about 3e-4."""
    edge, T = 0.2 + 4 / taps, mt.TrigVariable(period=1, degree=(taps + 1) // 2, symmetry="even")
    error = cp.maximum(cp.norm_inf(T.over(0, 0.2) - 1), cp.norm_inf(T.over(edge, 0.5)))
    theirs = remez(taps, [0, 0.2, edge, 0.5], [1, 0], fs=1, grid_density=64)
    f, response = freqz(theirs, worN=2**18, fs=1)
    errors = np.abs(np.abs(response) - (f <= 0.2))[(f <= 0.2) | (f >= edge)]
    return mt.solve(cp.Problem(cp.Minimize(error)), solver), errors.max()


@pytest.mark.parametrize(("taps", "solver"), [(999, "torus"), (33, "scs")])
def test_a_filter_with_a_small_ripple_is_proved_optimal(taps, solver):
    result, ripple = equiripple(taps, solver)
    assert result.optimal
    assert 0.99 * ripple < result.lower_bound <= result.objective <= ripple


def test_the_same_in_two_inputs():
    T = mt.TrigVariable(period=[1, 1], frequencies=[(a, b) for a in range(4) for b in (-1, 0, 1)])
    problem = cp.Problem(cp.Maximize(first_cosine(T, (1, 0))), [T.mean() == 1, T.over() >= 0])
    assert mt.solve(problem).objective == pytest.approx(2 * np.cos(np.pi / 5), rel=2e-6)
    assert T.value.on_grid(600).min() >= -1e-6


@pytest.mark.parametrize("n", [3, 12])
def test_bernsteins_and_markovs_inequalities(n):
    T = mt.TrigVariable(period="2pi", degree=n + 1)
    steepest = cp.Problem(cp.Maximize(T.derivative()(0.3)), [cp.abs(T.over()) <= 1])
    assert mt.solve(steepest).objective == pytest.approx(n, rel=1e-6)
    P = mt.TrigVariable(interval=(-1, 1), degree=n + 1)
    steepest = cp.Problem(cp.Maximize(P.derivative()(1)), [cp.norm_inf(P.over(-1, 1)) <= 1])
    assert mt.solve(steepest).objective == pytest.approx(n**2, rel=2e-6)


def test_chebyshevs_growth_outside_a_part_of_an_interval():
    P = mt.TrigVariable(interval=(0, 10), degree=5)
    problem = cp.Problem(cp.Maximize(P(10)), [P.over(0, 8) <= 1, P.over(0, 8) >= -1])
    assert mt.solve(problem).objective == pytest.approx(np.cosh(4 * np.arccosh(1.5)), rel=2e-6)


def test_a_filter_matches_remez_and_takes_constraints_that_it_cannot():
    T = mt.TrigVariable(period=1, degree=151, symmetry="even")
    error = cp.maximum(cp.norm_inf(T.over(0, 0.2) - 1), 10 * cp.norm_inf(T.over(0.21, 0.5)))
    result = mt.solve(cp.Problem(cp.Minimize(error)))
    taps = remez(301, [0, 0.2, 0.21, 0.5], [1, 0], weight=[1, 10], fs=1, grid_density=256)
    bands = np.linspace(0, 0.2, 40_001), np.linspace(0.21, 0.5, 60_001)
    passed, stopped = (np.abs(freqz(taps, worN=band, fs=1)[1]) for band in bands)
    theirs = max(np.abs(passed - 1).max(), 10 * stopped.max())
    ours = max(np.abs(T.value(bands[0]) - 1).max(), 10 * np.abs(T.value(bands[1])).max())
    assert result.optimal
    assert 0.999 * theirs <= result.lower_bound <= ours * (1 + 1e-6)
    assert ours <= result.objective <= theirs

    limits = [T.over() >= 0, T(0) == 1, T.derivative().over(0.2, 0.21) <= 0]
    harder = mt.solve(cp.Problem(cp.Minimize(error), limits))
    assert harder.optimal
    assert harder.objective > result.objective
    assert T.value(np.linspace(0, 0.5, 200_001)).min() >= -1e-6


def test_an_arc_through_the_end_of_the_period_and_a_derivative():
    data = scattered(1, 60)
    T, arc = mt.TrigVariable(data, degree=9), np.linspace(5.5, 7.5, 20_001)
    falling = T.derivative().over(5.5, 7.5) <= 0
    fit = mt.solve(cp.Problem(cp.Minimize(cp.sum_squares(T(data.x) - data.y)), [falling]))
    assert fit.optimal
    assert -1e-6 <= fit.polynomial.derivative()(arc).max() <= 1e-6
    assert fit.grid_violation is None
    assert falling.dual_value.max() > 0
    on_points = [T.derivative()(arc[::10]) <= 0]
    relaxed = mt.solve(cp.Problem(cp.Minimize(cp.sum_squares(T(data.x) - data.y)), on_points))
    assert relaxed.objective == pytest.approx(fit.objective, rel=1e-4)


def test_a_box_in_two_inputs_one_of_them_an_interval():
    x = np.random.default_rng(0).uniform([0, 1], [360, 5], (200, 2))
    data = mt.Samples(x, np.sin(np.radians(x[:, 0])) * x[:, 1], period=[360, "1:5"])
    T = mt.TrigVariable(data, degree=5)
    ceiling = T.over([40, 2], [120, 4]) <= 2
    fit = mt.solve(cp.Problem(cp.Minimize(cp.norm1(T(x) - data.y)), [ceiling]))
    box = np.stack(np.meshgrid(np.linspace(40, 120, 400), np.linspace(2, 4, 400)), axis=-1)
    assert fit.optimal
    assert 2 - 1e-4 <= fit(box).max() <= 2 + 4e-6
    assert fit(x).max() > 2.5


def test_one_function_above_another_and_near_a_known_one():
    data = scattered(1, 40)
    T, S = mt.TrigVariable(data, degree=6), mt.TrigVariable(data, degree=3)
    cost = cp.norm1(T(data.x) - data.y) + cp.norm1(S(data.x) - data.y)
    assert mt.solve(cp.Problem(cp.Minimize(cost), [T.over() >= S.over()])).optimal
    assert (T.value - S.value).minimum().value == pytest.approx(0, abs=2e-6)
    # The best approximation of a polynomial by one of lower degree leaves its top wave.
    known, R = S.value, mt.TrigVariable(data, degree=2)
    nearest = mt.solve(cp.Problem(cp.Minimize(cp.norm_inf(R.over() - known))))
    assert nearest.objective == pytest.approx(np.hypot(*known.coefficients[:2]), rel=1e-6)


@pytest.mark.parametrize("domain", [{"period": 360}, {"interval": (0, 360)}])
def test_the_exact_w_star_norm_is_the_enclosed_one(domain):
    x = np.random.default_rng(0).uniform(0, 360, 12)
    data = mt.Samples(x, np.abs(x - 100) / 100, **domain)
    on_grid, exact = (mt.fit(data, "regularized", degree=10, exact_norm=e) for e in (False, True))
    slope = exact.polynomial.slope_enclosures()[0]
    assert exact.optimal
    assert exact.objective == pytest.approx(exact.training_error + slope.lower / 10, rel=1e-3)
    fine = mt.fit(data, "regularized", degree=10, grid_factor=600)
    assert on_grid.objective < fine.objective == pytest.approx(exact.objective, rel=1e-4)


def test_smooth_within_limits_is_nowhere_outside_them():
    x = np.arange(0, 360, 15.0)
    data, fine = (
        mt.Samples(x, np.maximum(np.sin(np.radians(x)), 0), period=360),
        np.arange(36e3) / 100,
    )
    assert mt.fit(data)(fine).min() < -1e-3
    fit = mt.fit(data, limits=(0, None))
    assert not fit.failed
    assert fit(fine).min() >= 0
    assert fit.settings["limits"] == [0, None]
    assert mt.fit(data, limits=(0, 0.9))(fine).max() <= 0.9
    for limits in (0, (1, 0), (0, "a"), (0, 1, 2)):
        with pytest.raises(mt.InputError, match="`limits`"):
            mt.fit(data, limits=limits)


def test_error_bars_within_limits_cover_a_function_that_keeps_to_them(tmp_path):
    z, covered = np.linspace(0, 2 * np.pi, 200), []
    for seed in range(10, 14):
        rng = np.random.default_rng(seed)
        x = rng.uniform(0, 2 * np.pi, 40)
        y, truth = (np.maximum(np.cos(each), 0) ** 2 for each in (x, z))
        fit = mt.fit(mt.Samples(x, y + 0.05 * rng.normal(size=40), period="2pi"), limits=(0, None))
        lower, upper = fit.confidence_interval(z)
        assert lower.min() == 0
        assert ((lower <= fit(z)) & (fit(z) <= upper)).all()
        covered.append((lower <= truth) & (truth <= upper))
    assert np.mean(covered) > 0.9
    assert fit.prediction_interval(z)[0].min() < -0.05
    fit.save(tmp_path / "fit.json")
    np.testing.assert_allclose(
        mt.load(tmp_path / "fit.json").confidence_interval(z), [lower, upper]
    )


def test_infeasible_between_the_nodes():
    T = mt.TrigVariable(period=1, degree=3)
    limits = [T.mean() == 1, T.over() >= 0, first_cosine(T) >= 1.4143]
    with pytest.raises(mt.InfeasibleError):
        mt.solve(cp.Problem(cp.Minimize(0), limits))


def test_uses_that_are_not_point_by_point_are_refused():
    T = mt.TrigVariable(period=1, degree=3)
    for objective, limit, message in [
        (cp.sum_squares(T.over()), T(0) == 1, "point by point"),
        (T.over()[0], T(0) == 1, "point by point"),
        (T.mean(), T.over() >= np.array([0, 1]), "point by point"),
        (T.mean(), T.over(0, 0.1) >= T.over(0.3, 0.4), "same region"),
    ]:
        with pytest.raises(mt.InputError, match=message):
            mt.solve(cp.Problem(cp.Minimize(objective), [limit]))
    for low, high in [(0.5, 0.1), (0, None), ([0, 1], [1, 2]), (0, np.nan)]:
        with pytest.raises(mt.InputError):
            T.over(low, high)
    with pytest.raises(mt.InputError, match=r"mt\.solve"):
        cp.Problem(cp.Minimize(T.mean()), [T.over() >= 0]).solve("CLARABEL")


ANGLES = np.random.default_rng(1).uniform(0, 2 * np.pi, 40)
WAVE = np.sin(ANGLES) + 0.5 * np.cos(3 * ANGLES + 1)


def least_with_a_double_root(at):
    """By Fejer and Riesz, T >= 0 with T(at) = 0 is (1 - cos(x - at)) times a sum of squares."""
    gram, rows = cp.Variable((6, 6), hermitian=True), np.exp(1j * np.outer(ANGLES, range(6)))
    squares = cp.real(cp.sum(cp.multiply(rows @ gram, rows.conj()), axis=1))
    misfit = cp.sum_squares(cp.multiply(1 - np.cos(ANGLES - at), squares) - WAVE)
    return cp.Problem(cp.Minimize(misfit), [gram >> 0]).solve("SCS", eps=1e-9)


@pytest.mark.parametrize("solver", ["torus", "clarabel"])
def test_a_function_that_is_pinned_to_its_limit(solver):
    T, pin = mt.TrigVariable(period=2 * np.pi, degree=7), cp.Parameter(value=0.0)
    misfit = cp.Minimize(cp.sum_squares(T(ANGLES) - WAVE))
    problem = cp.Problem(misfit, [T.over() >= 0, T(2.0) == pin])
    result = mt.solve(problem, solver)
    assert result.optimal
    assert result.objective == pytest.approx(least_with_a_double_root(2.0), rel=1e-6)
    pin.value = 0.5
    assert mt.solve(problem, solver).optimal
    assert abs(T.value.derivative()(2.0)) > 0.1  # the slope is free again


@pytest.mark.filterwarnings("ignore:This .* is not optimal")
def test_a_pin_that_no_equality_states_is_not_optimal_below_the_optimum():
    T = mt.TrigVariable(period=2 * np.pi, degree=7)
    misfit = cp.Minimize(cp.sum_squares(T(ANGLES) - WAVE))
    result = mt.solve(cp.Problem(misfit, [T.over() >= 0, T(2.0) <= 0]))
    best = least_with_a_double_root(2.0)
    assert result.objective == pytest.approx(best, rel=2e-6 if result.optimal else 1e-3)


def test_a_pin_at_the_end_of_an_arc_leaves_the_slope_free():
    T = mt.TrigVariable(period=2 * np.pi, degree=3)
    misfit = cp.Minimize(cp.sum_squares(T(ANGLES) - np.sin(ANGLES - 1)) + 1)
    result = mt.solve(cp.Problem(misfit, [T.over(1, 2) >= 0, T(1.0) == 0]))
    assert result.objective == pytest.approx(1, rel=1e-6)


def test_a_ridge_that_is_nearly_flat_in_two_inputs():
    rng = np.random.default_rng(1)
    x, T = rng.uniform(0, [360, 24], (200, 2)), mt.TrigVariable(period=[360, 24], degree=4)
    misfit = cp.Minimize(cp.sum_squares(T(x) - np.sin(np.radians(x[:, 0]))))
    assert mt.solve(cp.Problem(misfit, [T.derivative(1).over() <= 1e-3, T.over() <= 0.5])).optimal
    assert T.value(rng.uniform(0, [360, 24], (100_000, 2))).max() <= 0.5 + 1e-6


@pytest.mark.parametrize("solver", ["torus", "clarabel"])
@pytest.mark.parametrize("q", [1, 2])
def test_functions_that_are_equal_on_a_box_are_equal_everywhere(q, solver):
    data, box = scattered(q, 60), ([0.2] * q, [0.3] * q)
    T, S = mt.TrigVariable(data, degree=5), mt.TrigVariable(data, degree=3)
    best = mt.solve(cp.Problem(cp.Minimize(cp.norm1(S(data.x) - data.y)))).objective
    misfit = cp.Minimize(cp.norm1(T(data.x) - data.y))
    result = mt.solve(cp.Problem(misfit, [T.over(*box) == S.over(*box)]), solver)
    assert result.optimal
    assert result.objective == pytest.approx(best, rel=2e-6)


def test_an_equality_on_a_segment_holds_along_its_line_and_no_further():
    x = np.random.default_rng(0).uniform([0, 1], [360, 5], (80, 2))
    data = mt.Samples(x, np.sin(np.radians(x[:, 0])) * x[:, 1], period=[360, "1:5"])
    T, weight = mt.TrigVariable(data, degree=4), cp.Parameter(value=2.0)
    misfit = cp.Minimize(cp.sum_squares(T(x) - data.y) + 1)
    line = np.column_stack([np.full(9, 30), np.linspace(1, 5, 9)])
    best = mt.solve(cp.Problem(misfit, [T(line) == 1])).objective
    problem = cp.Problem(misfit, [weight == weight * T.over([30, 2], [30, 2.5])])
    assert mt.solve(problem).objective == pytest.approx(best, rel=1e-6)
    on_the_right = cp.Problem(misfit, [cp.Constant(1) == T.over([30, 2], [30, 2.5])])
    assert mt.solve(on_the_right).objective == pytest.approx(best, rel=1e-6)
    weight.value = 0.0
    assert mt.solve(problem).objective == pytest.approx(1, rel=1e-6)


@pytest.mark.parametrize(
    ("function", "of_number"),
    [(cp.log, np.log), (cp.sqrt, np.sqrt), (lambda v: -cp.exp(-v), lambda v: -np.exp(-v))],
)
def test_a_monotone_function_of_over_gets_a_bound(function, of_number):
    T = mt.TrigVariable(period=1, degree=3)
    limits = [T.mean() == 2, first_cosine(T) == 1]
    result = mt.solve(cp.Problem(cp.Maximize(cp.min(function(T.over()))), limits))
    assert result.optimal
    assert result.objective == pytest.approx(of_number(2 - 0.5**0.5), rel=2e-6)  # by Fejer


def test_a_rising_function_still_keeps_over_in_its_domain():
    T = mt.TrigVariable(period=1, degree=2)
    problem = cp.Problem(cp.Maximize(first_cosine(T)), [cp.power(T.over(), 1.5) <= 8])
    assert mt.solve(problem).objective == pytest.approx(2, rel=1e-5)


def test_a_known_polynomial_on_either_side_and_under_another_name():
    x = np.arange(0, 360, 30.0)
    data = mt.Samples(x, 1 + np.cos(np.radians(2 * x)), period=360, names=["phi"])
    known, T = mt.fit(data, "exact", degree=3).polynomial, mt.TrigVariable(period=360, degree=1)
    for limit in (T.over() >= known, known <= T.over(), known - T.over() <= 0):
        assert mt.solve(cp.Problem(cp.Minimize(T.mean()), [limit])).objective == pytest.approx(2)
    with pytest.raises(mt.InputError, match="different inputs"):
        mt.TrigVariable(period=24, degree=1).over() - known
    with pytest.raises(mt.InputError, match="with a ufunc"):
        T.over() - np.sin


@pytest.mark.parametrize("box", [(), ([0.5, 0.5], [5, 5])])
def test_a_plateau_at_the_limit_in_two_inputs(box):
    data = scattered(2, 300, noise=0.1)
    T = mt.TrigVariable(data, degree=6)
    misfit = cp.sum_squares(T(data.x) - data.y) + 1e-3 * T.sobolev_norm(1) ** 2
    assert mt.solve(cp.Problem(cp.Minimize(misfit), [T.over(*box) >= 1.4])).optimal
    assert T.value(np.random.default_rng(0).uniform(0.5, 5, (100_000, 2))).min() >= 1.4 - 1e-6


@pytest.mark.parametrize("dip", [0, 1e-13, 2e-10, 1e-6, 1e-3, 0.1])
def test_a_limit_that_dips_past_zero_keeps_its_scale(dip):
    """Of degree 3, the highest mean below a limit of that degree is the limit's own."""
    terms = {"frequencies": [0, 1, 2], "cosine": [3 - dip, -2, -1], "sine": [0, 0, 0]}
    limit = mt.TrigPolynomial.from_dict(mt.Domain.of(1, 1), terms)
    T, x = mt.TrigVariable(period=1, degree=3), np.arange(60) / 60
    for below in T.over() <= limit, T(x) <= limit(x):
        result = mt.solve(cp.Problem(cp.Maximize(T.mean()), [below]))
        assert result.status == "optimal"
        assert result.objective == pytest.approx(3 - dip, rel=2e-6)
