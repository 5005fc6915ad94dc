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
