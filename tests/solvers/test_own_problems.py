"""Users' own problems: the structured solver against CVXPY's own route, which shares no code."""

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.transforms.partial_optimize import partial_optimize

import mintorus as mt
from tests.cases import GENERAL, scattered

ARC = np.linspace(2, 3, 25)


def misfit(T):
    return T(T.samples.x) - T.samples.y


def r_n(T):
    return cp.norm_inf(misfit(T)) + T.w_star_norm() / 8


def ridge(T):
    return cp.sum_squares(misfit(T)) + 1e-3 * cp.square(T.sobolev_norm(1))


PROBLEMS = {
    "floor": lambda T, s: (cp.Minimize(r_n(T)), [T.on_grid() >= s]),
    "monotone": lambda T, s: (cp.Minimize(r_n(T)), [T.derivative(0)(ARC) >= 0]),
    "monotone by differences": lambda T, s: (cp.Minimize(ridge(T)), [cp.diff(T(ARC)) >= 0]),
    "slope limit": lambda T, s: (cp.Minimize(ridge(T)), [cp.abs(T.derivative().on_grid()) <= s]),
    "pinned": lambda T, s: (cp.Minimize(r_n(T)), [T(1.0) == 0, T.mean() == s]),
    "pinned ridge": lambda T, s: (cp.Minimize(ridge(T)), [T([1.0, 1.0, 2.0]) == 0]),
    "minimax": lambda T, s: (cp.Minimize(cp.norm_inf(misfit(T))), []),
    "least squares": lambda T, s: (cp.Minimize(cp.norm(misfit(T))), []),
    "norm budget": lambda T, s: (cp.Minimize(cp.sum_squares(misfit(T))), [T.w_star_norm() <= s]),
    "ball": lambda T, s: (cp.Minimize(cp.norm_inf(misfit(T))), [T.sobolev_norm(1) <= 1.5 * s]),
    "highest value": lambda T, s: (
        cp.Maximize(T(0.5)),
        [cp.norm_inf(misfit(T)) <= 0.1 * s, T.sobolev_norm(2) <= 9 * s],
    ),
    "envelope": lambda T, s: (
        cp.Minimize(T.mean()),
        [misfit(T) >= 0, cp.max(T(ARC)) <= 3 * s, cp.norm_inf(T.on_grid()) <= 4 * s],
    ),
    "mixed": lambda T, s: (cp.Minimize(s * r_n(T) + ridge(T)), [T.on_grid()[5:9] <= s]),
    "one-norm": lambda T, s: (cp.Minimize(cp.norm1(misfit(T)) + r_n(T)), [T.on_grid() >= s]),
    "huber": lambda T, s: (cp.Minimize(cp.sum(cp.huber(misfit(T), 0.005 * s))), [T(1.0) == 0]),
    "own variable": lambda T, s: (cp.Minimize(t := cp.Variable()), [cp.abs(misfit(T)) <= t]),
    "shared height": lambda T, s: (cp.Minimize(cp.maximum(r_n(T), cp.abs(T.mean()))), []),
}


def statement(name, scale=1.0):
    data = scattered(1, 40)
    T = mt.TrigVariable(mt.Samples(data.x, scale * data.y, period="2pi"), degree=8)
    return cp.Problem(*PROBLEMS[name](T, scale))


def optimum(name, scale=1.0):
    """By CVXPY's own solve at scale 1; the objective is of degree one or two in the scale."""
    values = [statement(name, s).solve(solver="CLARABEL") for s in (1.0, 2.0)]
    return values[0] * scale ** round(np.log2(values[1] / values[0]))


@pytest.mark.parametrize("scale", [1, 1e-9])
@pytest.mark.parametrize("name", PROBLEMS)
def test_the_structured_solver_takes_them(name, scale):
    fit, best = mt.solve(statement(name, scale)), optimum(name, scale)
    assert (fit.solver, fit.status, fit.estimator) == ("torus", "optimal", "custom")
    assert fit.objective == pytest.approx(best, rel=3e-6, abs=0)
    assert fit.lower_bound == pytest.approx(best, rel=3e-6, abs=0)


@pytest.mark.parametrize("solver", [name for name in GENERAL if name != "highs"])
@pytest.mark.parametrize("name", PROBLEMS)
def test_so_does_each_general_solver(name, solver):
    fit = mt.solve(statement(name, 1e6), solver)
    assert (fit.solver, fit.status) == (solver, "optimal")
    assert fit.objective == pytest.approx(optimum(name, 1e6), rel=3e-6)


def test_one_sided_limits_can_bound_the_variables():
    T = mt.TrigVariable(scattered(1, 40), degree=8)
    problem = cp.Problem(cp.Minimize(T.mean()), [misfit(T) >= 0, T.on_grid() >= 0])
    fit = mt.solve(problem)
    assert fit.optimal
    assert fit.lower_bound <= problem.solve(solver="HIGHS") == pytest.approx(fit.objective)


def test_an_optimum_without_a_proof_is_not_called_optimal():
    T = mt.TrigVariable(scattered(1, 40), degree=8)  # the waves can grow without limit
    fit = mt.solve(cp.Problem(cp.Minimize(T(1.0) + T(2.0)), [T([1.0, 2.0, 3.0]) >= 1]))
    assert (fit.status, fit.lower_bound) == ("feasible", None)
    assert fit.objective == pytest.approx(2)


def test_a_problem_with_no_objective_is_solved_once_its_constraints_hold():
    T = mt.TrigVariable(scattered(1, 40), degree=8)
    fit = mt.solve(cp.Problem(cp.Minimize(0), [T.on_grid() >= 0, T(0) == 1]))
    assert fit.optimal
    assert fit(0) == pytest.approx(1)
    assert fit(T.grid()).min() >= 0
    assert mt.solve(cp.Problem(cp.Minimize(0), [cp.abs(misfit(T)) <= 0.1])).training_error <= 0.1


@pytest.mark.parametrize("name", ["floor", "slope limit"])
def test_the_violation_between_nodes_is_bounded_closely(name):
    fit, x = mt.solve(statement(name)), np.linspace(0, 2 * np.pi, 20001)
    broken = (
        1 - fit(x).min() if name == "floor" else np.abs(fit.polynomial.derivative()(x)).max() - 1
    )
    assert 1e-4 < broken <= fit.grid_violation <= 1.01 * broken


def test_the_violation_on_part_of_a_grid_is_bounded():
    fit = mt.solve(statement("mixed"))
    assert 0 < fit(np.linspace(5, 8, 999) * 2 * np.pi / 24).max() - 1 <= fit.grid_violation


@pytest.mark.parametrize("solver", ["torus", "clarabel"])
def test_infeasible_and_unbounded_problems_are_different_errors(solver):
    T = mt.TrigVariable(scattered(1, 40), degree=8)
    for limits in ([T.on_grid() >= 1, T.mean() <= 0], [T(1.0) == 0, T(1.0) >= 1]):
        with pytest.raises(mt.InfeasibleError):
            mt.solve(cp.Problem(cp.Minimize(r_n(T)), limits), solver)
    with pytest.raises(mt.InfeasibleError):
        mt.fit(T.samples, "min-wstar", degree=3, noise=1e-3, solver=solver)
    with pytest.raises(mt.UnboundedError):
        mt.solve(cp.Problem(cp.Minimize(T.mean() + T.w_star_norm()), [T(1.0) <= 1]), solver)


@pytest.mark.parametrize("solver", GENERAL)
def test_the_separable_form_handles_intervals_symmetry_and_picked_rows(solver):
    x = np.random.default_rng(0).uniform([0, 1, 0], [360, 5, 1], (30, 3))
    y = np.cos(np.radians(x[:, 0])) * x[:, 1]
    data = mt.Samples(x, y, period=[360, None, 1], interval=[None, (1, 5), None])
    T = mt.TrigVariable(data, degree=[3, 4, 2], symmetry="even")
    limits = [T.derivative(1).on_grid() >= -0.2, T.on_grid()[::3] <= 2]
    problem = cp.Problem(cp.Minimize(cp.max(cp.abs(misfit(T))) + T.w_star_norm() / 9), limits)
    best = problem.solve(solver="HIGHS")
    assert mt.solve(problem, solver).objective == pytest.approx(best, rel=2e-6)
    assert mt.solve(problem, "torus").objective == pytest.approx(best, rel=2e-6)


@pytest.mark.parametrize("level", [lambda T: T.mean(), lambda T: cp.mean(T.on_grid())])
def test_the_violation_between_nodes_of_a_limit_that_follows_the_function(level):
    data = scattered(1, 60)
    T = mt.TrigVariable(data, degree=8)
    limits = [T.on_grid() <= 1.2 * level(T), T.on_grid() >= -9, T(data.x) <= 9 * level(T)]
    fit = mt.solve(cp.Problem(cp.Minimize(cp.sum_squares(T(data.x) - data.y)), limits))
    values = fit(np.linspace(0, 2 * np.pi, 20_000, endpoint=False))
    broken = values.max() - 1.2 * values.mean()
    assert 1e-4 < broken <= fit.grid_violation <= 1.01 * broken


def test_a_nested_problem_is_refused_with_the_remedy():
    T, z = mt.TrigVariable(period=1, degree=2), cp.Variable()
    inner = partial_optimize(cp.Problem(cp.Minimize(cp.abs(T(0.5) - z) + z**2)), [z])
    with pytest.raises(mt.InputError, match="Put its objective and constraints in the problem"):
        mt.solve(cp.Problem(cp.Minimize(inner)))
