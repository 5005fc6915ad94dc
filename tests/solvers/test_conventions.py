"""CVXPY's habits, odd but valid statements, and the statuses that must not be claimed."""

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.transforms import indicator

import mintorus as mt
from mintorus.solvers.general import table
from tests.cases import SOLVERS, scattered

DATA = scattered(1, 30)
BUTANE = mt.read_samples("instances/butane.csv", period=360)


def robust(data=DATA):
    T = mt.TrigVariable(data, degree=6)
    limits = [T.on_grid() >= 0.8, T(1.0) == 2, T.w_star_norm() <= 2.5]
    return T, cp.Problem(cp.Minimize(cp.norm1(T(data.x) - data.y)), limits)


@pytest.mark.parametrize("solver", SOLVERS)
def test_status_value_and_duals_are_those_of_cvxpys_own_solve(solver):
    (_, problem), (_, twin) = robust(), robust()
    fit = mt.solve(problem, solver)
    twin.solve("CLARABEL")
    assert (problem.status, problem.value) == ("optimal", fit.objective)
    assert problem.solver_stats.solver_name == solver.upper()
    for ours, theirs in zip(problem.constraints, twin.constraints, strict=True):
        assert np.shape(ours.dual_value) == np.shape(theirs.dual_value)
        np.testing.assert_allclose(ours.dual_value, theirs.dual_value, atol=2e-3)


def test_the_method_returns_values_and_leaves_nothing_stale():
    T, ceiling = mt.TrigVariable(period=1, degree=3), cp.Parameter(value=2.0)
    problem = cp.Problem(cp.Maximize(T.mean()), [T.on_grid() <= ceiling, T(0) >= 1])
    assert problem.solve(method="torus") == pytest.approx(2)
    assert problem.solve(method="torus", solver="highs", tol=1e-7) == pytest.approx(2)
    ceiling.value = 0.0
    assert problem.solve(method="torus") == -np.inf
    assert (problem.status, T.value, problem.constraints[0].dual_value) == (
        "infeasible",
        None,
        None,
    )
    assert cp.Problem(cp.Maximize(T.mean())).solve(method="torus") == np.inf


def test_a_problem_without_one_polynomial_and_samples_gives_a_result():
    T, S = mt.TrigVariable(DATA, degree=3), mt.TrigVariable(period=1.7, degree=2)
    y = np.sin(DATA.x[:, 0]) + 2 * np.cos(2 * np.pi * DATA.x[:, 0] / 1.7)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(T(DATA.x) + S(DATA.x) - y)), [S.mean() == 0])
    result = mt.solve(problem)
    assert (type(result), result.status, result.solver) == (mt.Result, "optimal", "torus")
    assert (T.value(1.0), S.value(0.0)) == pytest.approx((np.sin(1), 2))
    with pytest.raises(mt.InputError, match="one TrigVariable with samples"):
        mt.solve(problem, assume={"slope": 1})


def test_a_solvers_own_options_are_passed():
    _, problem = robust()
    with pytest.warns(mt.MintorusWarning, match="stopped"):
        mt.fit(DATA, "regularized", degree=8, solver_options={"max_iters": 2})
    with pytest.warns(mt.MintorusWarning, match="stopped"):
        mt.fit(DATA, "regularized", degree=8, solver="clarabel", solver_options={"max_iter": 2})
    for solver in ("torus", "scs", "clarabel"):
        with pytest.raises(mt.InputError, match="no_such"):
            mt.solve(problem, solver, solver_options={"no_such": 1})


@pytest.mark.filterwarnings("ignore:This fit is not optimal")
@pytest.mark.parametrize("solver", ["clarabel", "ecos"])
@pytest.mark.parametrize("estimator", ["exact", "kernel", "smooth", "regularized", "penalized"])
def test_a_named_solver_really_does_the_solving(estimator, solver, monkeypatch):
    def zeros(self, problem, stopping):
        problem.solve("CLARABEL")
        for each in problem.variables():
            each.value = np.zeros(each.shape)
        return False

    monkeypatch.setattr(table.GeneralSolver, "run", zeros)
    x = np.arange(0, 360, 20.0)
    data = mt.Samples(x, np.exp(np.sin(np.radians(x))) + 0.01 * np.cos(x), period=360)
    try:
        fit = mt.fit(data, estimator, solver=solver)
    except mt.SolverError as error:
        assert "misses" in str(error)
    else:
        assert fit.status == "inaccurate"
        assert fit.training_error > 0.1


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_hinge_beside_a_one_norm_and_epigraphs_under_every_solver(solver):
    T, t = mt.TrigVariable(BUTANE, degree=6), cp.Variable(len(BUTANE))
    error, hinge = T(BUTANE.x) - BUTANE.y, 0.01 * cp.pos(T(0) - 8)
    problem = cp.Problem(cp.Minimize(cp.norm1(error) + hinge))
    spelled = cp.Problem(cp.Minimize(cp.sum(t) + hinge), [cp.abs(error) <= t])
    fits = [mt.solve(each, solver) for each in (problem, spelled)]
    assert [fit.status for fit in fits] == ["optimal"] * 2
    assert [fit.objective for fit in fits] == pytest.approx([problem.solve("CLARABEL")] * 2)


@pytest.mark.filterwarnings("ignore:This fit is not optimal")
@pytest.mark.parametrize("solver", ["torus", "clarabel", "highs"])
@pytest.mark.parametrize("weight", [1e3, 1e6, 1e9, 1e12, 1e15])
@pytest.mark.parametrize("heavy", [cp.abs, cp.square])
def test_a_heavy_term_does_not_excuse_the_others(weight, heavy, solver):
    T = mt.TrigVariable(BUTANE, degree=6)
    misfit = cp.norm_inf(T(BUTANE.x) - BUTANE.y)
    best = mt.solve(cp.Problem(cp.Minimize(misfit), [T(180) == 0])).objective
    try:
        fit = mt.solve(cp.Problem(cp.Minimize(misfit + weight * heavy(T(180)))), solver)
    except mt.SolverError:
        assert solver != "torus"
        return
    assert fit.lower_bound <= best * (1 + 1e-9)
    if solver == "torus" and weight <= 1e6:
        assert not fit.failed
    if not fit.failed:
        assert fit.objective <= best * (1 + (2e-6 if fit.optimal else 1e-4))


def extrapolation(degree):
    data = mt.read_samples("instances/butane_gap.csv", period=360)
    T = mt.TrigVariable(data, degree)
    return cp.Problem(cp.Maximize(T(110)), [cp.abs(T(data.x) - data.y) <= 0.01])


def test_a_value_that_the_data_leave_free_is_unbounded():
    with pytest.raises(mt.UnboundedError):
        mt.solve(problem := extrapolation(16))
    assert (problem.status, problem.value) == ("unbounded", np.inf)


@pytest.mark.filterwarnings("ignore:This fit is not optimal")
def test_a_guess_at_a_time_limit_is_not_a_finding():
    try:
        assert mt.solve(extrapolation(15), "scs", time_limit=1e-6).status == "stopped"
    except mt.SolverError as error:
        assert type(error) is mt.SolverError
        assert "stopped at a limit" in str(error)


SLOWLY_UNBOUNDED = {
    "roots": lambda T: (cp.sum(cp.sqrt(T(DATA.x))), []),
    "logarithms": lambda T: (cp.sum(cp.log(T(DATA.x))), []),
    "pinned roots": lambda T: (cp.sum(cp.sqrt(T(DATA.x))), [T(0.0) == T(1.0) + 1]),
    "everywhere": lambda T: (T(1.0), [T.over() >= 0]),
    "pinned everywhere": lambda T: (T(1.0), [T.over() >= 0, T(2.0) == 1]),
    "roots everywhere": lambda T: (cp.sqrt(T(1.0)), [T.over() >= 0]),
}


@pytest.mark.parametrize("degree", [3, 9])
@pytest.mark.parametrize("name", SLOWLY_UNBOUNDED)
def test_an_objective_that_rises_for_ever_is_unbounded(name, degree):
    objective, constraints = SLOWLY_UNBOUNDED[name](mt.TrigVariable(DATA, degree=degree))
    with pytest.raises(mt.UnboundedError):
        mt.solve(cp.Problem(cp.Maximize(objective), constraints))


@pytest.mark.filterwarnings("ignore:This .* is not optimal")
def test_a_far_optimum_or_one_that_is_never_reached_is_not_unbounded():
    T = mt.TrigVariable(period=2 * np.pi, degree=6)
    chebyshev = cp.Problem(cp.Maximize(T(np.pi)), [cp.norm_inf(T.over(-1, 1)) <= 1])
    best = np.cosh(10 * np.arccosh(1 / np.sin(0.5)))
    assert mt.solve(chebyshev).objective == pytest.approx(best, rel=1e-5)
    assert 0 < mt.solve(cp.Problem(cp.Minimize(cp.sum(cp.inv_pos(T(DATA.x)))))).objective < 1e-3


@pytest.mark.filterwarnings("ignore:This .* is not optimal")
@pytest.mark.parametrize("solver", ["torus", "clarabel", "ecos"])
def test_a_perspective_whose_scale_ends_at_zero(solver):
    T, s = mt.TrigVariable(DATA, degree=5), cp.Variable(nonneg=True)
    squares = cp.perspective(cp.sum_squares(T(DATA.x) - DATA.y), s)
    problem = cp.Problem(cp.Minimize(squares + s + 1), [squares <= 5])
    assert mt.solve(problem, solver).objective == pytest.approx(1, abs=2e-6)
    assert "numeric" not in vars(squares)
    z = cp.Variable(3)  # here z stays away from zero, and the limit is its 1-norm
    problem = cp.Problem(cp.Minimize(cp.perspective(cp.norm1(z - 1), s) + 9 * s), [z == [1, 2, 3]])
    assert mt.solve(problem, solver).objective == pytest.approx(6, rel=2e-6)


def perspective(T, e):
    z, s = cp.Variable(e.size), cp.Variable(nonneg=True)
    return cp.perspective(cp.sum_squares(z), s) + s, [z == e]


def hermitian(T, e):
    H = cp.Variable((2, 2), hermitian=True)
    return cp.norm(e) + cp.real(cp.trace(H)), [H >> 0, H[0, 1] == T(0.0) + 1j * T(1.0)]


def power_cone(T, e):
    a = cp.Variable(e.size)
    return cp.sum(a), [cp.PowCone3D(a, np.ones(e.size), e, 0.7)]


def explicit_cones(T, e):
    t, u = cp.Variable(), cp.Variable(e.size)
    return t + cp.sum(u) / 9, [cp.SOC(t + T.mean(), e), cp.ExpCone(e, np.ones(e.size), u)]


def trend(T, e):
    drift = cp.Variable(e.size)
    return cp.sum_squares(e - drift) + cp.norm1(cp.diff(drift, 2)) + cp.norm(drift), []


ODD = {
    "real": lambda T, e: (cp.norm1(cp.real(e + 1j * T(DATA.x))), []),
    "modulus": lambda T, e: (cp.sum(cp.abs(e + 0.1j * T.derivative()(DATA.x))), []),
    "first power": lambda T, e: (cp.norm1(cp.power(e, 1)), []),
    "perspective": perspective,
    "indicator": lambda T, e: (cp.norm1(e) + indicator([T(0.0) >= 2]), []),
    "hermitian": hermitian,
    "zero weight": lambda T, e: (
        cp.norm(e) + cp.Parameter(nonneg=True, value=0) * cp.norm(e, 1),
        [],
    ),
    "zero norm": lambda T, e: (cp.norm1(e) + cp.Parameter(nonneg=True, value=0) * cp.norm(e), []),
    "quad_form": lambda T, e: (cp.quad_form(e, np.eye(30) + 0.2), []),
    "matrix times values": lambda T, e: (cp.norm1(np.tri(30) @ e), []),
    "cumulative": lambda T, e: (cp.norm_inf(cp.cumsum(e)), []),
    "power cone": power_cone,
    "explicit cones": explicit_cones,
    "nuclear norm": lambda T, e: (cp.normNuc(cp.reshape(e, (5, 6), order="F")), []),
    "entropy": lambda T, e: (cp.sum(cp.kl_div(DATA.y, T(DATA.x))), []),
    "geometric mean": lambda T, e: (-cp.geo_mean(T(DATA.x[:4])), [cp.abs(e) <= 0.5]),
    "infinite limits": lambda T, e: (cp.norm(e), [T([0.0, 1.0]) <= np.array([np.inf, 1])]),
    "constants alone": lambda T, e: (cp.norm(e), [cp.Constant(1) <= 2, 0 * T(0.0) == 0]),
    "bounded variable": lambda T, e: (cp.norm1(e + cp.Variable(30, bounds=[-0.01, 0.02])), []),
    "symmetric variable": lambda T, e: (
        cp.norm1(e[:9] - cp.vec(cp.Variable((3, 3), symmetric=True), "F")) + cp.norm(e),
        [],
    ),
    "tube of no width": lambda T, e: (cp.norm1(e), [cp.abs(e[:3]) <= 0]),
    "trend": trend,
    "counts of zero": lambda T, e: (cp.sum(T(DATA.x)) - np.arange(30) % 3 @ cp.log(T(DATA.x)), []),
}


@pytest.mark.filterwarnings("ignore:.*approximated")
@pytest.mark.parametrize("name", ODD)
def test_valid_cvxpy_is_solved(name):
    T = mt.TrigVariable(DATA, degree=5)
    objective, constraints = ODD[name](T, T(DATA.x) - DATA.y)
    problem = cp.Problem(cp.Minimize(objective), constraints)
    expected = problem.solve("CLARABEL")
    fit = mt.solve(problem)
    assert fit.objective == pytest.approx(expected, rel=2e-6, abs=2e-8)
    if name in ("hermitian", "nuclear norm", "power cone"):
        assert (fit.solver, fit.status) == ("clarabel", "feasible")
        assert "does not take a" in fit.solver_reason
        with pytest.raises(mt.InputError, match="solver=auto"):
            mt.solve(problem, "torus")
    else:
        assert (fit.solver, fit.status) == ("torus", "optimal")


def test_a_penalty_that_leaves_the_constant_free_is_proved_too():
    T = mt.TrigVariable(DATA, degree=30)
    problem = cp.Problem(
        cp.Minimize(cp.norm(T(DATA.x) - DATA.y) + 0.01 * T.sobolev_norm(2, mean=False))
    )
    fit = mt.solve(problem)
    assert fit.optimal
    assert fit.lower_bound <= problem.solve("CLARABEL") == pytest.approx(fit.objective)


def test_integer_variables_go_to_highs_with_the_tolerance_or_get_advice_that_works():
    T, level = mt.TrigVariable(DATA, degree=4), cp.Variable(integer=True)
    error, wild = T(DATA.x) - DATA.y, cp.Variable(30, boolean=True)
    limits = [T.mean() == level, cp.abs(error) <= 0.3 + 5 * wild]
    problem = cp.Problem(cp.Minimize(cp.sum(wild) + cp.norm_inf(error)), limits)
    fit = mt.solve(problem)
    assert (fit.solver, level.value, limits[0].dual_value) == ("highs", 1, None)
    assert "integer variables" in fit.solver_reason
    assert fit.objective == pytest.approx(problem.solve("SCIPY"), rel=1e-5)
    assert table.GENERAL["highs"].options(table.Stopping(1e-3))["mip_rel_gap"] == pytest.approx(
        1e-3
    )
    if "SCIP" not in cp.installed_solvers():
        with pytest.raises(mt.InputError, match="1-norms or sup norms, or install SCIP"):
            mt.solve(cp.Problem(cp.Minimize(cp.sum_squares(error)), limits[:1]))


def test_a_solver_that_lacks_the_cone_says_which_have_it():
    T = mt.TrigVariable(DATA, degree=4)
    with pytest.raises(mt.InputError, match=r"Use one of: clarabel"):
        mt.solve(cp.Problem(cp.Minimize(cp.sum(cp.exp(T(DATA.x)) - T(DATA.x)))), "highs")


def test_a_sigma_that_the_estimator_cannot_use_is_named():
    data = mt.Samples(DATA.x, DATA.y, period="2pi", sigma=0.1)
    assert any("`sigma` plays no part" in note for note in mt.fit(data, "regularized").notes)


def test_complex_atoms_take_real_arguments():
    T = mt.TrigVariable(DATA, degree=5)
    e = T(DATA.x) - DATA.y
    fit = mt.solve(cp.Problem(cp.Minimize(cp.norm1(cp.real(e) + cp.imag(e) + cp.conj(e)))))
    expected = cp.Problem(cp.Minimize(2 * cp.norm1(e))).solve("CLARABEL")
    assert fit.objective == pytest.approx(expected, rel=2e-6)
