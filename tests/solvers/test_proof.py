"""The lower bound must hold for any multipliers, however wrong."""

from dataclasses import replace
from functools import cache

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mintorus as mt
from mintorus.modelling.canonical import Canonical
from mintorus.modelling.compiled import Compiled
from mintorus.solvers.kkt.schur import Schur
from mintorus.solvers.perturbed import lightened
from mintorus.solvers.proof.dual_norms import Factored
from mintorus.solvers.proof.prover import Prover
from mintorus.solvers.stopping import Stopping
from mintorus.solvers.structured import Memory, method_for
from tests.solvers.test_offsets import LOSSES, X, Y
from tests.solvers.test_own_problems import PROBLEMS, statement


@cache
def solved(name):
    problem = statement(name)
    program, stopping = Compiled(problem, Canonical(problem)).program, Stopping(1e-9)
    prover = Prover(program)
    solution = method_for(program, stopping, Memory())(prover, stopping)
    return prover, solution, program.objective(solution.x, program.values(solution.x))


@pytest.mark.parametrize("name", PROBLEMS)
@settings(max_examples=15)
@given(
    seed=st.integers(0, 9999),
    error=st.sampled_from([1e-7, 1e-4, 1e-2, 1]),
    stretch=st.floats(0.9, 1.1),
)
def test_corrupted_multipliers_never_overshoot_the_optimum(name, seed, error, stretch):
    prover, solution, optimum = solved(name)
    rng = np.random.default_rng(seed)
    y = stretch * solution.y + error * np.abs(solution.y).max() * rng.normal(size=len(solution.y))
    # A worse point, so that it is not its objective that holds the bound down.
    x = solution.x + 0.1 * rng.normal(size=len(solution.x))
    bound = prover.bound(replace(solution, x=x, y=y), np.inf).proven
    assert -np.inf < bound <= optimum + 1e-8 * abs(optimum)


@pytest.mark.filterwarnings("ignore:This .* is not optimal")
@pytest.mark.parametrize("weight", [1e6, 1e12])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_heavy_exact_penalty_keeps_its_bound(loss, weight):
    T = mt.TrigVariable(period=2 * np.pi, degree=6)
    misfit, limit = LOSSES[loss](T(X) - Y), T.on_grid() <= 1
    best = cp.Problem(cp.Minimize(misfit), [limit, T(1.0) == 0]).solve("CLARABEL")
    result = mt.solve(cp.Problem(cp.Minimize(misfit + weight * cp.abs(T(1.0))), [limit]))
    assert best * (1 - 2e-6) <= result.lower_bound <= best * (1 + 1e-7)
    assert result.optimal or weight > 1e6


def test_a_heavy_term_that_can_be_negative_is_not_lightened():
    T = mt.TrigVariable(period=2 * np.pi, degree=6)
    problem = cp.Problem(cp.Minimize(cp.norm1(T(X) - Y) + 1e9 * cp.max(T(X))), [T.mean() == -1])
    assert lightened(Compiled(problem, Canonical(problem)).program, Stopping()).bound == -np.inf


def test_a_reciprocal_beside_a_linear_cost_gets_a_bound():
    T = mt.TrigVariable(period=2 * np.pi, degree=6)
    problem = cp.Problem(cp.Minimize(cp.sum(cp.inv_pos(T(X))) + Y**2 @ T(X)))
    best, result = problem.solve("CLARABEL"), mt.solve(problem)
    assert result.optimal
    assert best * (1 - 2e-6) <= result.lower_bound <= best * (1 + 1e-7)


def test_counts_that_only_a_weak_norm_keeps_from_running_off():
    rng = np.random.default_rng(100)
    x, T = rng.uniform(0, 1, 100), mt.TrigVariable(period=1, degree=8)
    counts, logs = rng.poisson(0.1 * np.exp(2 * np.sin(2 * np.pi * x))), T(x)
    loss = cp.sum(cp.exp(logs)) - counts @ logs
    problem = cp.Problem(cp.Minimize(loss + 1e-3 * T.sobolev_norm(1)))
    result, best = mt.solve(problem), problem.solve("CLARABEL")
    assert result.optimal
    assert result.lower_bound <= best + 1e-8 * abs(best)


def test_each_unknowns_own_width_bounds_the_dense_ellipsoid_more_closely():
    rng = np.random.default_rng(0)
    T = mt.TrigVariable(period=1, degree=3)
    problem = cp.Problem(cp.Minimize(cp.pnorm(T(rng.random(60)) - rng.random(60), 1.5)))
    program = Compiled(problem, Canonical(problem)).program
    weights, sizes = 10 ** rng.uniform(-3, 0, program.rows), np.zeros(program.columns)
    rows = weights[:, None] * program.dense_rows(np.arange(program.rows))
    factored, widths = (
        Factored(Schur(program), weights),
        np.linalg.norm(np.linalg.pinv(rows), axis=1),
    )
    sharper, ratios = factored.sharper_norm(), []
    for column, width in zip(program.unknowns, widths, strict=True):
        sizes[:], sizes[column] = 0, 1
        assert width <= sharper(sizes)
        ratios.append(sharper(sizes) / factored.dual_norm(sizes))
    assert np.median(ratios) < 1
