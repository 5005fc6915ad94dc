"""Directions that a problem does not see, against CVXPY's solve with the constant fixed."""

import cvxpy as cp
import numpy as np
import pytest

import mintorus as mt
from tests.cases import scattered

LOSSES = {
    "variance": cp.var,
    "deviation": cp.std,
    "differences": lambda e: cp.sum_squares(cp.diff(e)),
    "projected": lambda e: cp.norm1((np.eye(e.size) - 1 / e.size) @ e),
    "range": cp.ptp,
    "offsets": lambda e: cp.norm1(e + cp.Variable(3)[np.arange(e.size) % 3]),
}


@pytest.mark.parametrize(("count", "solver"), [(15, "torus"), (36, "torus"), (24, "clarabel")])
@pytest.mark.parametrize("name", LOSSES)
def test_a_free_constant_stays_put_and_the_optimum_is_proved(name, count, solver):
    data = scattered(1, count)
    T = mt.TrigVariable(data, degree=3)
    objective = cp.Minimize(LOSSES[name](T(data.x) - data.y) + 1e-3 * T.w_star_norm())
    fit = mt.solve(cp.Problem(objective), solver)
    assert fit.optimal
    assert abs(T.mean().value) <= np.abs(data.y).max()
    expected = cp.Problem(objective, [T.mean() == 0]).solve("CLARABEL")
    assert fit.objective == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize("count", [20, 25, 30, 35])
def test_the_constants_of_two_polynomials_that_differences_cancel(count):
    data = scattered(1, count)
    T, S = mt.TrigVariable(data, degree=4), mt.TrigVariable(period=1.9, degree=2)
    objective = cp.Minimize(cp.sum_squares(cp.diff(T(data.x) + S(data.x) - data.y)))
    result = mt.solve(cp.Problem(objective))
    assert result.optimal
    np.testing.assert_allclose([T.mean().value, S.mean().value], 0, atol=1e-9)
    expected = cp.Problem(objective, [T.mean() == 0, S.mean() == 0]).solve("CLARABEL")
    assert result.objective == pytest.approx(expected, rel=2e-6)


def test_waves_that_the_samples_cannot_tell_apart_share_equally():
    x = np.repeat(np.arange(4) / 4, 3)
    y, T = np.cos(2 * np.pi * x) + np.tile([-1, 0, 1], 4), mt.TrigVariable(period=1, degree=4)
    assert mt.solve(cp.Problem(cp.Minimize(cp.norm1(T(x) - y)))).optimal
    t = np.linspace(0, 1, 9)
    expected = (np.cos(2 * np.pi * t) + np.cos(6 * np.pi * t)) / 2
    np.testing.assert_allclose(T.value(t), expected, atol=1e-4)


def test_a_faint_cost_along_the_direction_is_not_held_still():
    data = scattered(1, 20)
    T = mt.TrigVariable(data, degree=3)
    loss = cp.norm1(cp.diff(T(data.x) - data.y))
    with pytest.raises(mt.UnboundedError):
        mt.solve(cp.Problem(cp.Minimize(loss + 1e-4 * T.mean())))


def test_many_squares_beside_an_equality():
    data = scattered(1, 20_000)
    T = mt.TrigVariable(data, degree=2)
    fit = mt.solve(cp.Problem(cp.Minimize(cp.sum_squares(T(data.x) - data.y)), [T.mean() == 3]))
    waves = np.column_stack([np.cos(data.x), np.sin(data.x)])
    assert fit.optimal
    assert fit.objective == pytest.approx(np.linalg.lstsq(waves, data.y - 3)[1][0], rel=1e-10)
