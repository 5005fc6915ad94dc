"""Problems with an ordinary variable for each group or each row, against Clarabel."""

import cvxpy as cp
import numpy as np
import pytest

import mintorus as mt
from mintorus.modelling.canonical import Canonical
from mintorus.modelling.compiled import Compiled
from mintorus.solvers.interior.rays import has_ray
from mintorus.solvers.kkt.partition import partition

COUNT, RNG = 240, np.random.default_rng(0)
X, GROUPS = np.sort(RNG.uniform(0, 3, COUNT)), RNG.permutation(COUNT) % 60
Y = np.sin(2 * np.pi * X) + RNG.normal(0, 0.3, COUNT) + RNG.normal(size=60)[GROUPS]


def offsets(e):
    z = cp.Variable(60)
    return cp.norm1(e + z[GROUPS]), [cp.sum(z) == 0, z[3] + z[9] + z[20] == e[0], z[:5] <= 0.1]


def filtered(e):
    z = cp.Variable(COUNT)
    return cp.norm1(z), [z[0] == e[0], 2 * z[1:] == z[:-1] + e[1:], z <= 3]


STATEMENTS = {
    "offsets": offsets,
    "trend": lambda e: (cp.sum_squares(e + (z := cp.Variable(COUNT))) + cp.tv(z), [z[7] == 1]),
    "monotone": lambda e: (cp.norm(e + (z := cp.Variable(COUNT))), [cp.diff(z) >= 0]),
    "running sum": lambda e: (cp.norm_inf(cp.cumsum(e + X * cp.Variable())), [e[5] <= -1]),
    "filtered": filtered,
}


def stated(name):
    T = mt.TrigVariable(period=1, degree=4)
    loss, constraints = STATEMENTS[name](T(X) - Y)
    return cp.Problem(cp.Minimize(loss + T.sobolev_norm(1)), constraints)


@pytest.mark.parametrize("name", STATEMENTS)
def test_the_optimum_and_the_duals_are_clarabels_with_few_dense_variables(name):
    problem, twin = stated(name), stated(name)
    assert len(partition(Compiled(problem, Canonical(problem)).program).dense) < 5
    result = mt.solve(problem, "torus")
    assert result.optimal
    assert result.objective == pytest.approx(twin.solve("CLARABEL"), rel=2e-6)
    for ours, theirs in zip(problem.constraints, twin.constraints, strict=True):
        np.testing.assert_allclose(ours.dual_value, theirs.dual_value, atol=0.02)


def test_a_trend_is_solved_again_after_its_weight_changes():
    T, z, weight = mt.TrigVariable(period=1, degree=4), cp.Variable(COUNT), cp.Parameter(pos=True)
    loss = cp.sum_squares(T(X) + z - Y) + weight * cp.tv(z)
    problem = cp.Problem(cp.Minimize(loss), [T.mean() == 0])
    steps = []
    for weight.value in (5, 5.02, 5.04):
        result = mt.solve(problem)
        steps.append(problem.solver_stats.num_iters)
    assert result.optimal
    assert steps[-1] < steps[0]
    assert result.objective == pytest.approx(problem.solve("CLARABEL"), rel=2e-6)


def test_side_terms_with_many_labels_are_a_least_squares_on_their_indicators():
    labels = np.arange(COUNT) % 80
    data = mt.Samples(X, Y, period=1, offsets=labels)
    T = mt.TrigVariable(data, degree=2)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(T(data.x) + mt.side_terms(data) - Y)))
    design = np.column_stack([np.cos(2 * np.pi * X), np.sin(2 * np.pi * X), np.eye(80)[labels]])
    assert problem.solve(method="torus") == pytest.approx(np.linalg.lstsq(design, Y)[1][0])
    assert len(Canonical(problem).program.entries.row) < 5 * COUNT


def test_the_ray_of_a_huber_loss_is_sought_without_an_equality_for_each_row():
    values = mt.TrigVariable(period=1, degree=4)(X)
    problem = cp.Problem(cp.Minimize(cp.sum(cp.huber(values - Y, 0.1)) - cp.sum(values)))
    with pytest.raises(mt.UnboundedError):
        mt.solve(problem)
    given = []
    program = Compiled(problem, Canonical(problem)).program
    has_ray(program, lambda reduced: given.append(reduced) or np.ones(reduced.columns))
    assert len(partition(given[0]).dense) < 5
