import dataclasses
import json
import pickle
import subprocess
import sys

import cvxpy as cp
import numpy as np
import pytest

import mintorus as mt
from mintorus.solvers.general import table
from mintorus.solvers.interior import iteration
from tests.cases import GENERAL, SOLVERS, scattered

DATA = scattered(1, 30)


@pytest.mark.parametrize("solver", GENERAL)
def test_cvxpys_own_solve_is_verified(solver):
    problem = mt.problem("regularized", DATA, degree=8)
    problem.solve(solver=solver.upper(), **({"eps": 1e-9} if solver == "scs" else {}))
    fit = mt.result(problem, assume={"w_star": 4.0, "noise": 0.01})
    assert (fit.solver, fit.status, fit.estimator) == (solver, "optimal", "regularized")
    assert fit.objective == pytest.approx(mt.fit(DATA, "regularized", degree=8).objective)
    assert fit.certificate.holds


def test_a_scaled_product_in_a_sup_norm_does_not_mislead_highs():
    T = mt.TrigVariable(DATA, degree=8)
    slope = cp.norm_inf(0.125 * T.derivative().on_grid())
    problem = cp.Problem(cp.Minimize(cp.norm_inf(T(DATA.x) - DATA.y) + slope))
    assert problem.solve(solver="HIGHS") == pytest.approx(mt.solve(problem).objective)


def test_a_solvers_status_is_not_believed():
    problem = mt.problem("regularized", DATA, degree=8)
    optimum = problem.solve(solver="CLARABEL")
    coefficients = mt.variable(problem).coefficients
    coefficients.value = coefficients.value + 1e-3
    with pytest.warns(mt.MintorusWarning, match="not optimal"):
        fit = mt.result(problem)
    assert fit.status == "inaccurate"
    assert fit.lower_bound <= optimum * (1 + 1e-7) < fit.objective


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
def test_rounding_is_no_excuse_for_a_poor_answer_to_a_stiff_problem():
    problem = mt.problem("smooth", scattered(1, 30, noise=0))
    problem.solve(solver="SCS", max_iters=10)
    best = mt.solve(problem)
    assert not best.failed
    coefficients = mt.variable(problem).unknowns
    coefficients.value = np.append(
        coefficients.value[:-1], coefficients.value[-1] + 0.3 * best.settings["sigma"]
    )
    with pytest.warns(mt.MintorusWarning, match="inaccurate"):
        assert mt.result(problem).objective < 1.3 * best.objective


@pytest.mark.parametrize("solver", ["torus", "scs", "clarabel", "highs"])
def test_a_time_limit_is_never_reported_as_optimal(solver):
    try:
        with pytest.warns(mt.MintorusWarning, match="stopped"):
            fit = mt.fit(scattered(2, 99), "regularized", degree=8, solver=solver, time_limit=1e-6)
    except mt.SolverError as error:
        assert "time" in str(error)
    else:
        assert (fit.status, fit.failed) == ("stopped", True)


def test_an_iteration_limit_is_never_reported_as_optimal(monkeypatch):
    monkeypatch.setattr(iteration, "MAX_ITERATIONS", 3)
    with pytest.warns(mt.MintorusWarning, match="stopped"):
        fit = mt.fit(DATA, "regularized", degree=8)
    assert fit.lower_bound < 0.999 * fit.objective


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("tol", [1e-2, 1e-8])
def test_tol_is_the_proven_relative_gap_for_every_solver(solver, tol):
    fit = mt.fit(DATA, "regularized", degree=8, solver=solver, tol=tol)
    assert fit.optimal
    assert fit.objective - fit.lower_bound <= tol * fit.objective + 1e-9


@pytest.mark.parametrize(
    ("estimator", "settings", "message"),
    [
        ("splines", {}, "no estimator 'splines'. Use one of: smooth"),
        ("exact", {"solver": "cplx"}, "no solver 'cplx'. Use one of: auto, torus"),
        ("exact", {"solver": "mosek"}, "mosek is not installed"),
        ("exact", {"solver": "scipy", "tol": 1e-3}, "`tol` cannot be passed on"),
        ("exact", {"solver": "scipy", "time_limit": 1}, "no time limit"),
        ("regularized", {"noise": 0.1}, "no setting `noise`"),
        ("regularized", {"degree": 0}, "positive"),
        ("regularized", {"degree": [3, 4]}, "2 entries for 1 inputs"),
        ("regularized", {"degree": 3, "frequencies": [1]}, "not both"),
        ("regularized", {"degree": 10**6}, "limit is 100,000"),
        ("regularized", {"degree": 20_000, "solver": "clarabel"}, "GB of memory.*solver=torus"),
        ("regularized", {"degree": 50_000, "slack": -1}, "`slack` must be"),
        ("regularized", {"degree": 50_000, "slack": 0.2}, "GB of memory with `slack`"),
        ("regularized", {"grid_factor": 1}, "at least 2"),
        ("regularized", {"tol": 2}, "relative gap"),
        ("regularized", {"assume": 3}, "must be a dict"),
        ("min-wstar", {"noise": -1}, "zero or a positive"),
        ("exact", {"order": 1000}, "overflow"),
        ("quasi", {"solver": "scs"}, "has no choice of solver"),
    ],
)
def test_bad_settings_name_the_cause(estimator, settings, message):
    with pytest.raises(mt.InputError, match=message):
        mt.fit(DATA, estimator, **settings)


def test_misuse_of_problems_is_explained():
    T = mt.TrigVariable(DATA, degree=3)
    for call, message in [
        (lambda: mt.problem("quasi", DATA), "not a convex problem"),
        (lambda: mt.problem(DATA, "exact"), "given by name"),
        (lambda: mt.problem("exact", DATA, time_limit=5), "Give it to mt.solve"),
        (lambda: mt.problem("exact", DATA, assume={}), "Give it to mt.solve"),
        (lambda: mt.load(None), "path of a model file"),
        (lambda: mt.fit_many(DATA), "For one, use mt.fit"),
        (lambda: mt.fit(DATA.x), "must be mt.Samples"),
        (lambda: mt.result(mt.problem("exact", DATA)), "not been solved"),
        (lambda: mt.variable(cp.Problem(cp.Minimize(cp.Variable()))), "exactly one TrigVariable"),
        (lambda: mt.solve(cp.Problem(cp.Maximize(T.w_star_norm()))), "not convex"),
        (lambda: mt.solve(cp.Problem(cp.Minimize(cp.abs(T(0) - cp.Parameter())))), "no value"),
    ]:
        with pytest.raises(mt.InputError, match=message):
            call()


def test_a_changed_problem_loses_the_estimators_name():
    problem = mt.problem("regularized", DATA, degree=8)
    same = mt.solve(problem)
    changed = mt.solve(cp.Problem(problem.objective, [mt.variable(problem)(0) == 9]))
    assert (same.estimator, changed.estimator) == ("regularized", "custom")
    certificate = changed.certify(w_star=4.0, noise=0.01)
    assert (certificate.holds, certificate.failed) == (False, False)


def test_the_solver_list_says_which_settings_each_takes():
    listed = {entry["name"]: entry for entry in table.describe_solvers()}
    assert listed["torus"]["installed"]
    assert (listed["ecos"]["time_limit"], listed["scs"]["time_limit"]) == (False, True)


def test_a_fit_is_immutable_and_prints_text_as_text():
    data = mt.Samples([10, 20, 200], [1, 2, 0], period=360, names=["<b>phi"])
    fit = mt.fit(data, "exact")
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.objective = 0
    with pytest.raises(TypeError, match="cannot be changed"):
        fit.settings["order"] = 3
    assert pickle.loads(pickle.dumps(fit)).settings == {"order": 2}
    summary = json.loads(json.dumps(fit.summary(), allow_nan=False))
    assert summary["inputs"][0] | {"covered": 0.5, "largest_gap": 180} == summary["inputs"][0]
    assert "50% covered, largest gap 180 from 20" in str(fit)
    assert "&lt;b&gt;phi" in fit._repr_html_()


def test_loading_and_predicting_do_not_import_cvxpy(tmp_path):
    fit = mt.fit(DATA)
    fit.save(tmp_path / "model.json")
    script = (
        "import sys, mintorus as mt; fit = mt.load(sys.argv[1]); fit.prediction_interval(1.0);"
        "print(fit(1.0)); assert 'cvxpy' not in sys.modules"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model.json"])
    np.testing.assert_allclose(float(printed), fit(1.0))


def test_a_changed_smooth_problem_keeps_no_intervals():
    problem = mt.problem("smooth", DATA)
    lifted = cp.Problem(problem.objective, [mt.variable(problem).on_grid() >= DATA.y.mean()])
    with pytest.raises(mt.InputError, match="model of the noise"):
        mt.solve(lifted).prediction_interval(1.0)


def test_a_model_without_error_bars_predicts_without_scipy(tmp_path):
    mt.fit(DATA, "exact").save(tmp_path / "model.json")
    script = "import sys, mintorus as mt; mt.load(sys.argv[1])(1.0); print('scipy' in sys.modules)"
    assert subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "model.json"]
    ).split() == [b"False"]


def test_too_many_exact_values_are_refused_before_they_are_compiled():
    x = np.random.default_rng(0).uniform(0, 360, (20_000, 2))
    with pytest.raises(mt.LimitError, match="10 GB of memory"):
        mt.problem("exact", mt.Samples(x, np.sin(np.radians(x[:, 0])), period=360), degree=100)
