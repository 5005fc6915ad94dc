"""Solving again after a Parameter has changed."""

import gc
import weakref

import cvxpy as cp
import numpy as np
import pytest

import mintorus as mt
from mintorus.solvers.interior.active_set import complementary
from mintorus.solvers.interior.iteration import InteriorPoint
from tests.cases import scattered
from tests.solvers.random_problems import build

DATA = scattered(1, 200, noise=0.2)
OBJECTIVES = {
    "huber": lambda T, e, w: cp.sum(cp.huber(e, 0.1)) + 0.01 * w * cp.square(T.sobolev_norm(2)),
    "lasso": lambda T, e, w: cp.sum_squares(e) + w * cp.norm1(T.coefficients),
    "poisson": lambda T, e, w: cp.sum(cp.exp(e) - e) + 0.01 * w * cp.square(T.sobolev_norm(2)),
    "one-norm": lambda T, e, w: cp.norm1(e) + w * T.sobolev_norm(1),
    "data": lambda T, e, w: cp.sum(cp.huber(e + w * np.sin(DATA.x[:, 0]) / 9, 0.1)),
    "threshold": lambda T, e, w: cp.sum(cp.huber(e, w)) + T.w_star_norm(),
}


def sweep(name, values, **options):
    T, weight = mt.TrigVariable(DATA, degree=10), cp.Parameter(nonneg=True)
    problem = cp.Problem(cp.Minimize(OBJECTIVES[name](T, T(DATA.x) - DATA.y, weight)))
    found = [
        (mt.solve(problem, solver_options=options), problem.solver_stats.num_iters)
        for weight.value in values
    ]
    assert all(fit.optimal for fit, _ in found)
    return [fit.objective for fit, _ in found], sum(count for _, count in found)


@pytest.mark.parametrize("name", OBJECTIVES)
def test_a_warm_start_gives_the_same_optima_in_fewer_iterations(name):
    values = np.geomspace(1, 0.4, 8)
    (warm, fewer), (cold, more) = sweep(name, values), sweep(name, values, warm_start=False)
    assert warm == pytest.approx(cold, rel=1e-6)
    assert fewer <= 0.75 * more


@pytest.mark.parametrize("name", ["huber", "lasso", "one-norm"])
def test_wild_changes_and_zeros_are_no_harm(name):
    values = [1, 1e3, 1e-4, 0, 5, 5, 0]
    assert sweep(name, values)[0] == pytest.approx(
        sweep(name, values, warm_start=False)[0], rel=1e-6
    )


@pytest.mark.parametrize("seed", range(200, 216))
def test_random_problems_reach_the_same_optima_warm(seed):
    weight = cp.Parameter(nonneg=True)
    problem = build(seed, weight=weight)[0]
    for weight.value in (1.0, 1.1, 1.21, 3.0):
        cold = build(seed, weight=weight.value)[0].solve(method="torus")
        assert problem.solve(method="torus") == pytest.approx(cold, rel=2e-6)


@pytest.mark.parametrize("name", ["huber", "lasso", "poisson", "one-norm"])
def test_small_changes_need_no_interior_steps_even_with_a_pin_and_a_budget(name, monkeypatch):
    T, weight = mt.TrigVariable(DATA, degree=10), cp.Parameter(nonneg=True, value=1)
    error = T(DATA.x) - DATA.y
    limits = [T(1.0) == 2, cp.sum(cp.pos(error)) <= 5]
    problem = cp.Problem(cp.Minimize(OBJECTIVES[name](T, error, weight)), limits)
    mt.solve(problem)
    monkeypatch.delattr(InteriorPoint, "run")
    for weight.value in (1.05, 1.1, 1.15):
        assert mt.solve(problem).optimal


@pytest.mark.parametrize("seed", range(10))
def test_pivoting_solves_a_definite_complementarity_problem(seed):
    rng = np.random.default_rng(seed)
    root, skew, q = rng.normal(size=(12, 12)), rng.normal(size=(12, 12)), rng.normal(size=12)
    matrix = root @ root.T + skew - skew.T + np.eye(12)
    u = complementary(matrix, q, np.zeros(12, bool))
    np.testing.assert_allclose(np.minimum(u, matrix @ u + q), 0, atol=1e-12)


def test_what_is_kept_goes_with_the_problem():
    T, weight = mt.TrigVariable(DATA, degree=4), cp.Parameter(nonneg=True, value=1)
    problem = cp.Problem(cp.Minimize(cp.norm1(T(DATA.x) - DATA.y) + weight * T.w_star_norm()))
    mt.solve(problem)
    reference = weakref.ref(problem)
    del problem
    gc.collect()
    assert reference() is None


def test_a_sweep_of_a_linear_program_takes_fewer_steps_warm():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2 * np.pi, (400, 2))
    y = np.exp(np.sin(x[:, 0]) * np.cos(x[:, 1])) + rng.uniform(-0.01, 0.01, len(x))

    def sweep(warm):
        T, weight = mt.TrigVariable(period=["2pi", "2pi"], degree=8), cp.Parameter(nonneg=True)
        problem = cp.Problem(cp.Minimize(cp.norm_inf(T(x) - y) + weight * T.w_star_norm()))
        return np.transpose(
            [
                (problem.solve(method="torus", warm_start=warm), problem.solver_stats.num_iters)
                for weight.value in np.geomspace(0.2, 0.02, 10)
            ]
        )

    (cold, cold_steps), (warm, warm_steps) = sweep(False), sweep(True)
    assert warm == pytest.approx(cold, rel=2e-6)
    assert warm_steps.sum() < 0.9 * cold_steps.sum()
