"""A long sum that is repeated in every row, against CVXPY's own solve."""

import cvxpy as cp
import numpy as np
import pytest

import mintorus as mt
from mintorus.modelling.canonical import Canonical
from tests.cases import scattered

DATA = scattered(1, 150)

STATEMENTS = {
    "variance": lambda v, e: (cp.var(e), []),
    "centred": lambda v, e: (cp.norm1(e - cp.mean(e)), []),
    "weighted": lambda v, e: (cp.norm_inf(e - DATA.y @ e / DATA.y.sum()), []),
    "ripple": lambda v, e: (cp.sum_squares(e), [v <= 1.2 * cp.mean(v)]),
    "elementwise": lambda v, e: (cp.sum(cp.maximum(cp.abs(e), cp.mean(v) / 9)), []),
    "convex": lambda v, e: (cp.sum_squares(cp.abs(e) + cp.norm1(e) / e.size), []),
    "concave": lambda v, e: (cp.sum_squares(e), [v <= 1.5 * cp.mean(cp.minimum(v, 1))]),
}


def stated(name):
    T = mt.TrigVariable(DATA, degree=5)
    values = T(DATA.x)
    loss, limits = STATEMENTS[name](values, values - DATA.y)
    return cp.Problem(cp.Minimize(loss), [T.mean() == 1, *limits])


@pytest.mark.parametrize("solver", ["torus", "ecos"])
@pytest.mark.parametrize("name", STATEMENTS)
def test_the_optimum_and_the_duals_are_cvxpys(name, solver):
    problem, twin = stated(name), stated(name)
    fit = mt.solve(problem, solver)
    assert fit.optimal
    assert fit.objective == pytest.approx(twin.solve(solver="CLARABEL"), rel=2e-6)
    ours, theirs = (each.constraints[0].dual_value for each in (problem, twin))
    assert ours == pytest.approx(theirs, rel=1e-2, abs=1e-4)


@pytest.mark.parametrize("name", STATEMENTS)
def test_the_program_has_a_few_entries_for_each_sample(name):
    program = Canonical(stated(name)).program
    dense = sum(each.operator.shape[0] for each in program.transforms)
    assert len(program.entries.row) < 20 * len(DATA.y)
    assert dense < len(DATA.y) + 5


@pytest.mark.parametrize("count", range(40, 100, 5))
def test_a_constant_that_cancels_from_every_row_but_its_equality(count):
    data = scattered(1, count)
    T, mean = mt.TrigVariable(data, degree=5), cp.Variable()
    e = T(data.x) - data.y
    problem = cp.Problem(cp.Minimize(cp.norm1(e - mean)), [T.mean() == 0, mean == cp.mean(e)])
    assert mt.solve(problem).objective == pytest.approx(problem.solve(solver="HIGHS"), rel=2e-6)


def test_a_limit_everywhere_that_follows_the_mean_of_the_samples():
    T, ratio = mt.TrigVariable(DATA, degree=40), cp.Parameter(nonneg=True)
    loss = cp.sum_squares(T(DATA.x) - DATA.y) + T.sobolev_norm(1) ** 2
    problem = cp.Problem(cp.Minimize(loss), [T.over() <= ratio * cp.mean(T(DATA.x))])
    for ratio.value in [1.3, 1.2, 1.1]:
        fit = mt.solve(problem)
        highest = fit(np.linspace(0, 2 * np.pi, 20_000)).max()
        assert highest == pytest.approx(ratio.value * fit(DATA.x).mean(), rel=1e-5)
