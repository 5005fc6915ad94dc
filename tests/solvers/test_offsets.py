"""Adding a constant to the data and the limits changes no optimum, wherever the data stand."""

import cvxpy as cp
import numpy as np
import pytest

import mintorus as mt

RNG = np.random.default_rng(1)
X = RNG.uniform(0, 2 * np.pi, 40)
Y = np.sin(X) + 0.5 * np.cos(3 * X + 1) + 0.2 * RNG.normal(size=40)

PROBLEMS = {
    "logistic": lambda e, grid: (cp.sum(cp.logistic(e) + cp.logistic(-e)), [grid <= 1]),
    "floor": lambda e, grid: (cp.sum(cp.logistic(e) + cp.logistic(-e)), [grid >= -1]),
    "soft maximum": lambda e, grid: (cp.log_sum_exp(cp.hstack([e, -e])), [grid <= 1]),
    "exponential": lambda e, grid: (cp.sum(cp.exp(e) - e), [grid <= 1]),
    "from below": lambda e, grid: (cp.sum(-e), [e <= 0]),
    "from above": lambda e, grid: (cp.sum(e), [e >= 0]),
}


def stated(name, offset):
    T = mt.TrigVariable(period=2 * np.pi, degree=6)
    loss, constraints = PROBLEMS[name](T(X) - (Y + offset), T.on_grid() - offset)
    return cp.Problem(cp.Minimize(loss), constraints)


@pytest.mark.parametrize("offset", [1e7, -1e7])
@pytest.mark.parametrize("name", PROBLEMS)
def test_an_offset_changes_nothing(name, offset):
    problem = stated(name, offset)
    result = mt.solve(problem)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(stated(name, 0).solve(solver="CLARABEL"), rel=2e-6)
    assert np.max(problem.constraints[0].violation()) < 1e-5


LOSSES = {
    "1-norm": cp.norm1,
    "sup norm": cp.norm_inf,
    "squares": cp.sum_squares,
    "logistic": lambda e: cp.sum(cp.logistic(e) + cp.logistic(-e)),
}
COVARIATES = {
    "level": np.ones((40, 1)),
    "trend": X[:, None],
    "groups": np.eye(4)[np.arange(40) % 4],
}


def carried(loss, covariates, offset):
    """An odd polynomial has no constant term, so ordinary variables must carry the offset."""
    T, Z = mt.TrigVariable(period=2 * np.pi, degree=6, symmetry="odd"), COVARIATES[covariates]
    b = cp.Variable(Z.shape[1])
    e = T(X) + Z @ b - (Y + Z @ (offset * np.linspace(1, 2, b.size)))
    return cp.Problem(cp.Minimize(LOSSES[loss](e)), [T.on_grid() + b[0] <= 0.5 + offset])


@pytest.mark.parametrize("offset", [-1e7, 1e7, 1e9])
@pytest.mark.parametrize("covariates", COVARIATES)
@pytest.mark.parametrize("loss", LOSSES)
def test_nor_does_one_that_ordinary_variables_carry(loss, covariates, offset):
    problem, best = (
        carried(loss, covariates, offset),
        carried(loss, covariates, 0).solve("CLARABEL"),
    )
    result = mt.solve(problem)
    # Doubles near 1e9 are 1e-7 apart, and the proof pays for that in every residual.
    assert result.status in (["optimal", "feasible"] if offset == 1e9 else ["optimal"])
    assert result.objective == pytest.approx(best, rel=2e-6)
    assert np.max(problem.constraints[0].violation()) < 1e-5


@pytest.mark.parametrize("solver", ["clarabel", "highs"])
def test_general_solvers_get_the_centred_problem_too(solver):
    best = carried("1-norm", "level", 0).solve("CLARABEL")
    result = mt.solve(carried("1-norm", "level", 1e9), solver)
    assert result.objective == pytest.approx(best, rel=2e-6)


def test_a_variable_that_follows_the_offsets_is_centred_with_them():
    def stated(offset):
        T, own, mean = mt.TrigVariable(period=2 * np.pi, degree=6), cp.Variable(40), cp.Variable()
        loss = cp.norm1(T(X) + own - (Y + offset)) + 2 * cp.norm1(own - mean)
        return cp.Problem(cp.Minimize(loss), [T.mean() == 0])

    best, near, far = stated(0).solve("CLARABEL"), mt.solve(stated(1e7)), mt.solve(stated(1e9))
    assert near.objective == pytest.approx(best, rel=2e-6)
    # Doubles near 1e9 are 1e-7 apart, in each of 120 terms of an objective of 4.
    assert far.objective == pytest.approx(best, rel=2e-6 if far.optimal else 2e-5)
