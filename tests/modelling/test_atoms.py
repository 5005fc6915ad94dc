"""Atoms on axes, in stacks and with parameters, against CVXPY's own solve of the problem."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import mintorus as mt

RNG = np.random.default_rng(0)
A, B, W = RNG.normal(size=(5, 12)), RNG.normal(size=(3, 4)), RNG.uniform(1, 2, 4)
TERMS = {
    "twice the same variable": lambda X, v: cp.norm1(v + 2 * v[::-1] - v / 3 - 1),
    "matrix on the left": lambda X, v: cp.norm(A @ v - 1) + A[0] @ v,
    "matrix on the right": lambda X, v: cp.norm_inf(v @ A.T - 1) + v @ A[1],
    "sparse matrices": lambda X, v: (
        cp.norm1(sparse.csr_array(A) @ v) + cp.sum(cp.multiply(sparse.csr_array(B), X))
    ),
    "sums on an axis": lambda X, v: cp.norm1(cp.sum(X, axis=0) - W) + cp.max(cp.sum(X, axis=1)),
    "kept axes": lambda X, v: cp.norm1(cp.sum(X, axis=1, keepdims=True) - B[:, :1]),
    "norms on an axis": lambda X, v: W @ cp.norm(X - 1, axis=0) + cp.max(cp.norm(X, axis=1)),
    "extrema on an axis": lambda X, v: W @ cp.max(X, axis=0) - W[:3] @ cp.min(X, axis=1),
    "largest magnitudes": lambda X, v: W @ cp.max(cp.abs(X + B), axis=0),
    "stacks": lambda X, v: cp.norm(cp.hstack([v[2], v[[1, 1, 5]], 2, cp.vstack([X, W]).T[1]])),
    "reshapes": lambda X, v: cp.norm1(cp.vec(X, order="F") - cp.vec(X, order="C") + v),
    "masks": lambda X, v: cp.norm1(X[B > 0] - 3),
    "hinges": lambda X, v: cp.sum(cp.maximum(X, 2 * B, v[0])) - cp.sum(cp.minimum(v, 0.3)),
    "weighted squares": lambda X, v: W @ cp.square(X[0] - 2) + cp.quad_over_lin(v - 1, 4),
    "squared norms": lambda X, v: W @ cp.square(cp.norm(X - 1, axis=0)) + cp.square(cp.norm1(v)),
    "squares of no weight": lambda X, v: np.arange(4) @ cp.square(X[1] - 2),
    "huber": lambda X, v: cp.sum(cp.multiply(B**2, cp.huber(X + 1, 0.7))),
    "exponentials": lambda X, v: cp.sum(cp.multiply(B**2, cp.exp(X - v[3]))),
    "a shared atom": lambda X, v: (each := cp.norm(v)) + cp.pos(each - 1),
}


def statement(name):
    T, X = mt.TrigVariable(period=1, degree=8), cp.Variable((3, 4))
    v = T(np.arange(12) / 12)
    anchor = cp.sum_squares(X - B) + cp.sum_squares(T.coefficients - np.cos(np.arange(15)))
    limits = [X[:2] <= 0.2, cp.sum(v) == X[2, 2], X[:, 0] == v[:3], cp.norm(X[1]) <= 0.8]
    return cp.Problem(cp.Maximize(-anchor - TERMS[name](X, v)), limits), X


@pytest.mark.parametrize("name", TERMS)
def test_values_and_duals_are_cvxpys(name):
    (problem, X), (twin, Y) = statement(name), statement(name)
    result = mt.solve(problem, tol=1e-9)
    assert result.objective == pytest.approx(twin.solve("CLARABEL"), rel=1e-7)
    np.testing.assert_allclose(X.value, Y.value, atol=1e-3)
    for ours, theirs in zip(problem.constraints, twin.constraints, strict=True):
        assert np.shape(ours.dual_value) == np.shape(theirs.dual_value)
        np.testing.assert_allclose(ours.dual_value, theirs.dual_value, atol=1e-2)


PLACES = {
    "weight": lambda x, p: (p * cp.norm1(x) + cp.sum_squares(x - 2) * (p + 1), []),
    "cost": lambda x, p: (cp.sum_squares(x) + p * x[0] + p, []),
    "cost alone": lambda x, p: (p * cp.norm1(x) + cp.norm(x - 2) + 3 * p, [x[0] >= 1]),
    "datum": lambda x, p: (cp.sum_squares(x - p) + cp.norm(x), []),
    "threshold": lambda x, p: (cp.sum(cp.huber(x - 5, p)) + cp.sum_squares(x), []),
    "limit": lambda x, p: (cp.sum_squares(x - 5), [p * x <= 1]),
}


def test_parameters_of_every_shape_in_a_cost():
    X, levels = cp.Variable((2, 2)), np.array([[1.0, 2.0], [3.0, 4.0]])
    whole, symmetric = cp.Parameter((2, 2)), cp.Parameter((2, 2), symmetric=True)
    for C in whole, symmetric:
        problem = cp.Problem(cp.Maximize(cp.sum(cp.multiply(C, X))), [cp.abs(X) <= levels])
        for values in np.random.default_rng(0).normal(size=(4, 2, 2)):
            C.value = values if C is whole else values + values.T
            assert mt.solve(problem).objective == pytest.approx(np.sum(np.abs(C.value) * levels))


@pytest.mark.parametrize("place", PLACES)
def test_a_parameter_is_read_anew_wherever_it_stands(place):
    p = cp.Parameter(nonneg=True)
    objective, constraints = PLACES[place](cp.Variable(3), p)
    problem = cp.Problem(cp.Minimize(objective), constraints)
    for p.value in (1.0, 2.0, 0.0, 0.5):
        expected = cp.Problem(problem.objective, constraints).solve("CLARABEL")
        assert mt.solve(problem).objective == pytest.approx(expected, rel=2e-6, abs=1e-8)


def test_sums_of_squares_with_every_kind_of_weight():
    X, p, q = cp.Variable((3, 4)), cp.Parameter(nonneg=True), cp.Parameter(nonneg=True, value=0)
    shared = cp.sum_squares(X.T - B.T)
    gain = -p * shared - (cp.quad_over_lin(X, 4) + shared) / 3 - q * cp.sum_squares(X - 9)
    problem = cp.Problem(cp.Maximize(gain - cp.sum_squares(W)), [X[0, 0] == 1])
    for p.value in (1.0, 2.0, 0.0, 0.5):
        mt.solve(problem)
        expected = B * (p.value + 1 / 3) / (p.value + 1 / 3 + 1 / 12)
        np.testing.assert_allclose(X.value.ravel(), [1, *expected.ravel()[1:]], atol=1e-7)
