"""Random problems in random units, against CVXPY's own solve of the well-scaled, dense form."""

from contextlib import suppress

import cvxpy as cp
import numpy as np
import pytest

import mintorus as mt
from tests.cases import GENERAL
from tests.solvers.random_problems import build

pytestmark = pytest.mark.filterwarnings(
    "ignore:Solution may be inaccurate", "ignore:.*approximated"
)
UNITS = [(1, 1, 0), (1e-7, 1, 0), (1e6, 1e-9, 4), (1, 1e8, 6)]


def directly(problem):
    with suppress(cp.SolverError):
        return problem.solve("CLARABEL")
    return problem.solve("SCS", eps=1e-9)


def lagrangian_minimum(problem, duals):
    """The dual function. It equals the optimum just if `duals` are optimal, unique or not.

    The variables are held in a box, so that rounding in the duals cannot make it unbounded.
    """
    sign = 1 if isinstance(problem.objective, cp.Minimize) else -1
    pairs = zip(duals, problem.constraints, strict=True)
    terms = sign * problem.objective.expr + sum(cp.sum(cp.multiply(y, c.expr)) for y, c in pairs)
    box = [cp.abs(each - each.value) <= 1 for each in problem.variables()]
    return sign * directly(cp.Problem(cp.Minimize(terms), box))


def check(seed, solver):
    plain, _ = build(seed)
    optimum = directly(plain)
    status = plain.status.removesuffix("_inaccurate")
    if status == "unbounded" and directly(cp.Problem(cp.Minimize(0), plain.constraints)):
        status, optimum = "infeasible", -optimum  # a solver may report either, if both hold
    unit, gain, spread = UNITS[seed % len(UNITS)]
    problem, factors = build(seed, unit, gain, spread)
    result = None
    with suppress(mt.InfeasibleError, mt.UnboundedError):
        result = mt.solve(problem, solver)
    assert problem.status == status
    assert problem.value == pytest.approx(unit * gain * optimum, rel=5e-6, abs=1e-7 * unit * gain)
    if result is None:
        return None
    if result.lower_bound is not None:
        sign = 1 if isinstance(problem.objective, cp.Minimize) else -1
        assert sign * (result.lower_bound / unit / gain - optimum) <= 1e-6 * abs(optimum) + 1e-8
    pairs = zip(factors, problem.constraints, strict=True)
    duals = [factor * constraint.dual_value / gain for factor, constraint in pairs]
    assert lagrangian_minimum(plain, duals) == pytest.approx(optimum, rel=1e-3, abs=1e-4)
    return result


@pytest.mark.parametrize("seed", range(80))
def test_torus_agrees_and_proves_it(seed):
    result = check(seed, "torus")
    assert result is None or result.optimal


@pytest.mark.parametrize("solver", GENERAL)
def test_each_general_solver_agrees(solver):
    seeds = [seed for seed in range(100, 130) if solver != "highs" or build(seed)[0].is_lp()]
    statuses = [result.status for seed in seeds[:14] if (result := check(seed, solver))]
    assert np.mean([status == "optimal" for status in statuses]) > 0.9
