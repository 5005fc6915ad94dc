"""The methods for large problems, run on small ones against the interior point."""

import cvxpy as cp
import numpy as np
import pytest

import mintorus as mt
from mintorus.modelling.canonical import Canonical
from mintorus.modelling.compiled import Compiled
from mintorus.modelling.program import Solution
from mintorus.solvers import structured
from mintorus.solvers.interior import screening
from mintorus.solvers.matrix_free import nearest
from mintorus.solvers.proof.prover import Prover
from mintorus.solvers.proof.slater import epigraph_multipliers
from tests.cases import scattered


def own(data, degree):
    T = mt.TrigVariable(data, degree)
    objective = cp.norm_inf(T(data.x) - data.y) + T.w_star_norm() / degree
    return cp.Problem(cp.Minimize(objective), [T.on_grid() >= 0.5, T.mean() == 1.2])


def on_an_interval():
    data = scattered(2, 40)
    return mt.Samples(data.x, data.y, period=[2 * np.pi, None], interval=[None, (0, 7)])


PROBLEMS = {
    "regularized, q=1": lambda: mt.problem("regularized", scattered(1, 40), degree=64),
    "regularized, q=2": lambda: mt.problem("regularized", scattered(2, 60), degree=8),
    "min-wstar": lambda: mt.problem("min-wstar", scattered(2, 40), degree=8),
    "min-wstar with noise": lambda: mt.problem("min-wstar", scattered(2, 40), degree=8, noise=0.02),
    "regularized, q=3": lambda: mt.problem("regularized", scattered(3, 40), degree=4),
    "on an interval": lambda: mt.problem("regularized", on_an_interval(), degree=(8, 5)),
    "too faint for single precision": lambda: mt.problem(
        "regularized", scattered(2, 30), degree=6, weight=1e-5
    ),
    "own": lambda: own(scattered(2, 60), 8),
}


@pytest.mark.parametrize("name", [*PROBLEMS, "by conjugate gradients"])
def test_the_matrix_free_method_stops_on_a_true_gap(name, monkeypatch):
    if name not in PROBLEMS:
        name = "regularized, q=2"
        monkeypatch.setattr(nearest, "MOST_KERNEL_ROWS", 0)
    optimum = mt.solve(PROBLEMS[name]()).objective
    monkeypatch.setattr(structured, "MOST_FACTORED", 0)
    fit = mt.solve(PROBLEMS[name]())
    assert "matrix-free" in fit.solver_reason
    assert fit.optimal
    assert fit.lower_bound <= optimum <= fit.objective * (1 + 1e-4)
    assert fit.objective - fit.lower_bound <= 0.01 * fit.objective
    assert "The proven relative gap is" in str(fit)
    assert fit.settings["tol"] == 0.01


def test_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(structured, "MOST_FACTORED", 0)
    alone = mt.solve(PROBLEMS["min-wstar"]())
    monkeypatch.setattr(nearest, "SMALLEST_THREADED", 0)
    assert mt.solve(PROBLEMS["min-wstar"]()).objective == alone.objective


@pytest.mark.parametrize("iterations", [0, 7, 50])
def test_a_stopped_run_proves_what_the_whole_grid_would(iterations, monkeypatch):
    optimum = mt.solve(PROBLEMS["regularized, q=2"]()).objective
    monkeypatch.setattr(structured, "MOST_FACTORED", 0)
    options = {"solver_options": {"max_iters": iterations}}
    with pytest.warns(mt.MintorusWarning, match="stopped"):
        abridged = mt.solve(PROBLEMS["regularized, q=2"](), **options)
    monkeypatch.setattr(structured, "stand_ins", lambda *_: {})
    with pytest.warns(mt.MintorusWarning, match="stopped"):
        whole = mt.solve(PROBLEMS["regularized, q=2"](), **options)
    assert abridged.lower_bound <= optimum <= abridged.objective
    assert abridged.objective == pytest.approx(whole.objective, rel=1e-5)
    assert abridged.lower_bound == pytest.approx(whole.lower_bound, rel=1e-5)


def test_a_tight_tolerance_keeps_the_interior_point(monkeypatch):
    monkeypatch.setattr(structured, "MOST_FACTORED", 0)
    assert "interior point" in mt.solve(PROBLEMS["min-wstar"](), tol=1e-5).solver_reason


@pytest.mark.parametrize(
    ("estimator", "options"),
    [("regularized", {}), ("min-wstar", {"noise": 0.02}), ("regularized", {"slack": 0.1})],
)
def test_screening_finds_the_optimum_over_all_rows(estimator, options, monkeypatch):
    data = scattered(1, 6000)
    plain = mt.fit(data, estimator, degree=10, **options)
    monkeypatch.setattr(screening, "FEWEST_ROWS", 0)
    fit = mt.fit(data, estimator, degree=10, **options)
    assert "rows that matter" in fit.solver_reason
    assert fit.optimal
    assert fit.objective == pytest.approx(plain.objective, rel=2e-6)


def test_rounding_leaves_room_for_a_proof_on_a_vast_grid():
    """A sup norm bounds each of its values, which is far more than its rows' sum says."""
    problem = mt.problem("regularized", scattered(1, 200), degree=50_000)
    program = Compiled(problem, Canonical(problem)).program
    origin = program.tighten(np.zeros(program.columns))
    bound = Prover(program).bound(Solution(origin, epigraph_multipliers(program)), np.inf, False)
    assert bound.estimate - bound.proven < 5e-3 * program.objective(origin, program.values(origin))
