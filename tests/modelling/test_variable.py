import cvxpy as cp
import numpy as np
import pytest

import mintorus as mt
from mintorus.torus.evaluation import Evaluation

X = np.array([[10.0, 1.0], [100, 2.5], [250, 5.0], [300, 4.0]])


def formula(x):
    return 2 + np.sin(np.radians(x[..., 0])) * x[..., 1] ** 2 + x[..., 1]


@pytest.fixture
def T():
    """A variable that holds `formula`."""
    x = np.random.default_rng(0).uniform([0, 1], [360, 5], (60, 2))
    data = mt.Samples(x, formula(x), period=[360, None], interval=[None, (1, 5)])
    unknown = mt.TrigVariable(data, degree=3)
    unknown.coefficients.value = mt.fit(data, "exact", degree=3).polynomial.coefficients
    return unknown


def test_expressions_are_in_the_users_units(T):
    a, b = np.radians(X[:, 0]), X[:, 1]
    np.testing.assert_allclose(T(X).value, formula(X))
    np.testing.assert_allclose(T.on_grid().value, formula(T.grid()))
    np.testing.assert_allclose(T.derivative(0)(X).value, np.radians(np.cos(a)) * b**2)
    np.testing.assert_allclose(T.derivative("x2")(X).value, 2 * b * np.sin(a) + 1)
    mixed = T.derivative(1).derivative(0).derivative(1)
    np.testing.assert_allclose(mixed(X).value, np.radians(2 * np.cos(a)))
    assert T.mean().value == pytest.approx(5)
    assert T.derivative(1).mean().value == pytest.approx(1)
    assert T(X[0]).shape == ()


def test_norms_are_per_radian():
    T = mt.TrigVariable(mt.Samples([0], [0], period=360), frequencies=[2], grid_factor=8)
    T.coefficients.value = np.array([3.0, 0, 1])  # 3 cos 2x + 1
    assert T.w_star_norm().value == pytest.approx(6)
    assert T.sobolev_norm(2).value == pytest.approx(np.sqrt(1 + 25 * 4.5))
    assert T.sobolev_norm(2, mean=False).value == pytest.approx(np.sqrt(25 * 4.5))


OBJECTIVES = {
    "norm_inf": lambda T: cp.norm(2 * T(X) - 1, "inf") / 3 + 7,
    "max abs": lambda T: 2 * (cp.max(cp.abs(-T.on_grid()[3:40:2])) + T.w_star_norm()),
    "weights": lambda T: cp.sum_squares(cp.multiply([1, 2, 3, 4], T(X) - X[:, 1])),
    "sum of squares": lambda T: cp.sum(cp.square(T(X) / X[:, 0])) + T.sobolev_norm(1) ** 2,
    "root": lambda T: 3 * T.sobolev_norm(2),
    "linear": lambda T: T.mean() - cp.sum(T(X)) + cp.abs(T(X[0]) - T(X[1])),
    "stacked": lambda T: cp.norm_inf(cp.hstack([cp.diff(T(X)), T.derivative(1)(X)])),
    "matrix": lambda T: cp.sum_squares(cp.reshape(T(X), (2, 2), order="C") - X[:2]),
    "coefficients": lambda T: cp.sum_squares(T.coefficients[1:] - 1) + cp.square(T.mean()),
    "parameter": lambda T: cp.Parameter(nonneg=True, value=2.5) * T.w_star_norm(),
}


@pytest.mark.parametrize("name", OBJECTIVES)
def test_any_spelling_has_the_statements_objective(T, name):
    objective = OBJECTIVES[name](T)
    expected = objective.value
    fit = mt.solve(cp.Problem(cp.Minimize(objective), [T.coefficients == T.coefficients.value]))
    assert fit.solver == "torus"
    assert fit.lower_bound == pytest.approx(expected, rel=1e-6)


def test_the_structured_solver_forms_no_grid_matrix(T, monkeypatch):
    rows = Evaluation.rows

    def only_at_points(self, *index):
        assert self.shape[0] <= len(T.samples)
        return rows(self, *index)

    monkeypatch.setattr(Evaluation, "rows", only_at_points)
    misfit = cp.norm_inf(T(T.samples.x) - T.samples.y)
    limits = [T.on_grid() >= 0, T.derivative(1).on_grid()[:70] <= 2]
    assert mt.solve(cp.Problem(cp.Minimize(misfit + T.w_star_norm()), limits)).solver == "torus"
