from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mintorus as mt
from tests.benchmarks import textbook
from tests.cases import SOLVERS, abs_cos, scattered


@pytest.mark.parametrize(
    ("example", "degree", "optimum"), [("3.1", 128, 0.00902214), ("3.2", 256, 0.0053052)]
)
def test_reference_optima_of_the_papers_examples(example, degree, optimum):
    fit = mt.fit(abs_cos(example), "regularized", degree=degree)
    assert fit.optimal
    assert fit.objective == pytest.approx(optimum, rel=5e-6)


@pytest.mark.parametrize(("name", "q", "degree"), [("butane", 1, 16), ("pentane", 2, 4)])
def test_bundled_scans_reach_the_textbook_optimum(name, q, degree):
    data = mt.read_samples(Path(__file__).parents[2] / "instances" / f"{name}.csv", [360] * q)
    optimum = textbook.regularized(data.angles, data.y, degree).solve(solver="HIGHS")
    fit = mt.fit(data, "regularized", degree=degree)
    assert fit.optimal
    assert fit.objective == pytest.approx(optimum, rel=2e-6)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("q", "degree"), [(1, 12), (2, 4), (3, 2)])
def test_every_solver_finds_the_textbook_optimum(solver, q, degree):
    data = scattered(q, 25)
    optimum = textbook.regularized(data.angles, data.y, degree).solve(solver="HIGHS")
    fit = mt.fit(data, "regularized", degree=degree, solver=solver.upper())
    assert (fit.solver, fit.status) == (solver, "optimal")
    assert fit.objective == pytest.approx(optimum, rel=1e-6)
    assert optimum * (1 - 1e-6) <= fit.lower_bound <= optimum * (1 + 1e-9)
    assert any("need not be unique" in note for note in fit.notes)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("noise", [0, 0.05])
def test_min_wstar_agrees_between_solvers_and_keeps_within_the_noise(solver, noise):
    data = scattered(2, 20)
    fit = mt.fit(data, "min-wstar", degree=4, noise=noise, solver=solver)
    assert fit.optimal
    assert fit.training_error <= noise + (1e-6 if noise else 1e-9)
    ours = mt.fit(data, "min-wstar", degree=4, noise=noise)
    assert fit.objective == pytest.approx(ours.objective, rel=1e-6)


def test_least_slope_through_two_opposite_points_has_a_closed_form():
    # In H_2 only a cos x can rise by 2 over half a period; the grid of 12 holds its steepest point.
    data = mt.Samples([0, 180], [1, -1], period=360)
    assert mt.fit(data, "min-wstar", degree=2, grid_factor=6).objective == pytest.approx(1)


@pytest.mark.parametrize("solver", SOLVERS[1:])
@pytest.mark.parametrize("estimator", ["regularized", "min-wstar"])
def test_slack_gives_one_function_under_every_solver(estimator, solver):
    data, x = scattered(1, 14, seed=3), np.linspace(0, 7, 99)
    ours = mt.fit(data, estimator, degree=24, slack=0.2)
    theirs = mt.fit(data, estimator, degree=24, slack=0.2, solver=solver)
    np.testing.assert_allclose(theirs(x), ours(x), atol=2e-5)


def test_slack_stays_within_its_share_of_the_optimum():
    data = scattered(1, 30)
    fit = mt.fit(data, "regularized", degree=40, slack=0.2)
    slope = np.abs(fit.polynomial.derivative()(2 * np.pi * np.arange(120) / 120)).max()
    optimum = mt.fit(data, "regularized", degree=40).objective
    assert optimum < fit.training_error + slope / 40 <= 1.2 * optimum * (1 + 1e-6)


def test_weight_and_grid_factor_enter_the_objective():
    fit = mt.fit(scattered(1, 30), "regularized", degree=10, weight=0.5, grid_factor=5)
    slope = np.abs(fit.polynomial.derivative()(2 * np.pi * np.arange(50) / 50)).max()
    assert fit.objective == pytest.approx(fit.training_error + 0.5 * slope / 10)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 99),
    q=st.integers(1, 2),
    estimator=st.sampled_from(["regularized", "min-wstar", "exact"]),
    solver=st.sampled_from([name for name in SOLVERS if name != "highs"]),
    cells=st.integers(-40, 40),
    turns=st.integers(-3, 3),
    period=st.sampled_from([360, 1, 2 * np.pi]),
    change=st.sampled_from([(1e-9, 0), (1e9, 0), (1, 1e6), (-1, 0)]),
)
def test_optimum_ignores_shifts_order_units_and_scale(
    seed, q, estimator, solver, cells, turns, period, change
):
    rng, degree, (factor, offset) = np.random.default_rng(seed), {1: 12, 2: 4}[q], change
    x = (np.arange(9)[:, None] + rng.uniform(0, 0.7, (9, q))) / 9
    y, order = rng.normal(size=9), rng.permutation(9)
    plain = mt.fit(mt.Samples(x, y, period=1), estimator, degree=degree)
    moved = (x + cells / (3 * degree) + turns) * period
    data = mt.Samples(moved[order], factor * y[order] + offset, period=period)
    fit = mt.fit(data, estimator, degree=degree, solver=solver)
    assert fit.optimal
    assert fit.objective == pytest.approx(abs(factor) * plain.objective, rel=2e-6)


@pytest.mark.parametrize("estimator", ["regularized", "min-wstar", "exact"])
@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize("options", [{}, {"slack": 0.2}])
def test_constant_data_give_a_constant(estimator, count, options):
    data = mt.Samples(np.arange(count), np.full(count, 3.5), period=7)
    fit = mt.fit(data, estimator, **({} if estimator == "exact" else options))
    assert fit.optimal
    np.testing.assert_allclose(fit(np.linspace(0, 7, 20)), 3.5, atol=1e-8)


@pytest.mark.parametrize("estimator", ["regularized", "min-wstar", "exact"])
def test_derivative_observations_are_used(estimator):
    x = np.array([0.0, 120, 240])  # where sin(3x) vanishes, and only the slopes show it
    slopes = mt.Observations(mt.Derivatives(x), np.full(3, np.radians(3)))
    data = mt.Samples(x, np.zeros(3), period=360, observations=[slopes])
    options = {"weight": 0.1} if estimator == "regularized" else {}
    fit = mt.fit(data, estimator, frequencies=[3], **options)
    assert fit(30) == pytest.approx(1, abs=1e-6)
