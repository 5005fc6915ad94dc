import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mintorus as mt
from mintorus.solvers.direct import two_norms
from mintorus.torus.evaluation import design_matrix

WIDE, TALL, TALL_WITH_GAP = (12, 15, 6.2), (80, 5, 6.2), (80, 8, 3.0)


def statement(shape, power, weight, seed=0, unit=1.0):
    count, degree, reach = shape
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, reach, count)
    y = unit * (np.exp(np.sin(x)) + 0.05 * rng.normal(size=count))
    T = mt.TrigVariable(mt.Samples(x, y, period=2 * np.pi), degree)
    misfit = (cp.norm if power == 1 else cp.sum_squares)(T(x) - y)
    return cp.Problem(cp.Minimize(misfit + weight * T.sobolev_norm(2)))


def dense_optimum(problem, power, weight):
    T = mt.variable(problem)
    c, k = cp.Variable(T.space.size), T.space.frequencies[:, 0]
    roots = (1 + k**2) * np.where(k == 0, 1, 0.5**0.5)
    misfit = cp.norm(design_matrix(T.space, T.samples.angles) @ c - T.samples.y) ** power
    return cp.Problem(cp.Minimize(misfit + weight * cp.norm(cp.multiply(roots, c)))).solve(
        "CLARABEL"
    )


@given(
    st.sampled_from([WIDE, TALL, TALL_WITH_GAP]),
    st.sampled_from([1, 2]),
    st.sampled_from([1e-3, 0.05, 1.0, 1e3]),
    st.integers(0, 100),
)
def test_the_optimum_and_its_proof_agree_with_a_dense_twin(shape, power, weight, seed):
    problem = statement(shape, power, weight, seed)
    fit, expected = mt.solve(problem), dense_optimum(problem, power, weight)
    assert (fit.solver, fit.status) == ("torus", "optimal")
    assert fit.objective == pytest.approx(expected, rel=2e-6)
    assert fit.objective == pytest.approx(problem.objective.value, rel=1e-9)
    assert fit.lower_bound <= expected * (1 + 1e-7)


@pytest.mark.parametrize("solver", ["clarabel", "scs"])
@pytest.mark.parametrize(("power", "weight"), [(1, 1e-6), (1, 0.5), (2, 1e-9), (2, 0.5)])
def test_general_solvers_reach_the_same_optimum(solver, power, weight):
    problem = statement(WIDE, power, weight)
    own, other = mt.solve(problem), mt.solve(problem, solver)
    assert (other.solver, other.status) == (solver, "optimal")
    assert other.objective == pytest.approx(own.objective, rel=1e-6)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_units_change_nothing(unit):
    plain, scaled = (mt.solve(statement(TALL, 1, 0.1, unit=each)) for each in (1.0, unit))
    assert scaled.optimal
    assert scaled.objective == pytest.approx(unit * plain.objective, rel=1e-10)


def test_zero_data_give_zero():
    fit = mt.solve(statement(WIDE, 1, 0.1, unit=0.0))
    assert fit.optimal
    assert not fit.polynomial.coefficients.any()


def test_a_wrong_answer_from_cvxpy_is_not_called_optimal():
    problem = statement(WIDE, 1, 0.1)
    problem.solve(solver="CLARABEL")
    assert mt.result(problem).optimal
    mt.variable(problem).coefficients.value *= 1.01
    with pytest.warns(UserWarning, match="not optimal"):
        assert mt.result(problem).status == "inaccurate"


def test_a_new_weight_reuses_the_decomposition(monkeypatch):
    made, original = [], two_norms.RidgePath
    monkeypatch.setattr(two_norms, "RidgePath", lambda *given: made.append(1) or original(*given))
    weight = cp.Parameter(nonneg=True)
    problem = statement(WIDE, 2, weight)
    for weight.value in (1.0, 0.01):
        assert mt.solve(problem).objective == pytest.approx(dense_optimum(problem, 2, weight.value))
    assert len(made) == 1


def test_new_data_in_a_parameter_are_not_mistaken_for_the_old():
    T, y = mt.variable(statement(WIDE, 1, 1)), cp.Parameter(WIDE[0])
    problem = cp.Problem(cp.Minimize(cp.norm(T(T.samples.x) - y) + 1e-4 * T.sobolev_norm(1)))
    for y.value in (T.samples.y, -T.samples.y):
        np.testing.assert_allclose(mt.solve(problem)(T.samples.x), y.value, atol=1e-8)
