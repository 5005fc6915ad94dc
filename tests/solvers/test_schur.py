"""The eliminated normal matrix and the cones' formulas, against dense and numerical twins."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest

import mintorus as mt
from mintorus.modelling.canonical import Canonical
from mintorus.modelling.compiled import Compiled
from mintorus.solvers.cones.exponential import CENTRE, Exponential
from mintorus.solvers.cones.product import Cones
from mintorus.solvers.interior.rays import recession
from mintorus.solvers.kkt.equalities import Equalities
from mintorus.solvers.kkt.newton import Newton
from mintorus.solvers.kkt.partition import partition
from mintorus.solvers.kkt.schur import Schur
from tests.cases import scattered

DATA = scattered(2, 80)
SIDE = np.random.default_rng(0).normal(size=(80, 20))


def gradient(T, at):
    return cp.vstack([at(T.derivative(j)) for j in (0, 1)])


TERMS = {
    "slacks": lambda T, e: cp.sum(cp.huber(e)),
    "side terms": lambda T, e: cp.norm1(e + SIDE @ cp.Variable(20)),
    "long row": lambda T, e: cp.square(cp.norm1(e)),
    "slacks in a large cone": lambda T, e: cp.norm(cp.pos(e)),
    "gradients on a grid": lambda T, e: cp.sum(cp.norm(gradient(T, lambda f: f.on_grid()), axis=0)),
    "gradients at points": lambda T, e: cp.sum(cp.norm(gradient(T, lambda f: f(DATA.x)), axis=0)),
    "differences": lambda T, e: cp.tv(cp.reshape(T.on_grid(), (12, 12), order="C")),
    "exponentials": lambda T, e: cp.sum(cp.logistic(e)) + cp.log_sum_exp(e),
    "a trend": lambda T, e: cp.norm1(e + (z := cp.Variable(80))) + cp.norm(cp.diff(z, 2)),
    "offsets on a budget": lambda T, e: (
        cp.sum(cp.huber(e + SIDE @ cp.Variable(20) + (z := cp.Variable(50))[np.arange(80) % 50]))
        + cp.square(cp.norm1(z))
        + cp.tv(z)
    ),
    "two polynomials": lambda T, e: cp.norm1(
        e + mt.TrigVariable(period=1, frequencies=[2], symmetry="odd")(DATA.y)
    ),
}


@pytest.mark.parametrize("name", TERMS)
def test_the_factorisation_solves_the_dense_system(name):
    T, rng = mt.TrigVariable(DATA, degree=4), np.random.default_rng(0)
    problem = cp.Problem(cp.Minimize(TERMS[name](T, T(DATA.x) - DATA.y) + T.sobolev_norm(1)))
    program = Compiled(problem, Canonical(problem)).program
    cones = Cones(program)
    s, y = np.zeros((2, program.rows))
    for cone in cones.parts:
        count = cone.rows.stop - cone.rows.start
        s[cone.rows] = cone.start(rng.normal(size=count), np.ones(count), 1.0)[0]
        y[cone.rows] = cone.smooth(np.ones(count), rng.normal(size=count), 0.5)[1]
    newton = Newton(Schur(program), cones, Equalities(program))
    newton.factor(*cones.scale(s, y), np.float64)
    rows = program.dense_rows(np.arange(program.rows))
    matrix = rows.T @ np.column_stack([cones.times(column) for column in rows.T])
    wanted = np.zeros(program.columns)
    wanted[program.unknowns] = matrix @ (expected := rng.normal(size=len(matrix)))
    found = newton.solve(wanted, np.zeros(0))[0]
    np.testing.assert_allclose(found[program.unknowns], expected, atol=1e-6)


def test_a_budget_on_all_the_errors_needs_no_matrix_of_rows_by_rows():
    data = scattered(1, 3000)
    T = mt.TrigVariable(data, degree=4)
    budget = cp.norm1(T(data.x) - data.y) <= np.abs(data.y).sum() / 2
    tracemalloc.start()
    fit = mt.solve(cp.Problem(cp.Minimize(T.sobolev_norm(1)), [budget]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fit.optimal
    assert peak < 4 * len(data.y) ** 2


@pytest.mark.parametrize("loss", [cp.logistic, cp.abs])
def test_the_search_for_a_ray_eliminates_the_slacks_too(loss):
    T = mt.TrigVariable(DATA, degree=2)
    problem = cp.Problem(cp.Minimize(cp.sum(loss(T(DATA.x) - DATA.y))))
    program = Compiled(problem, Canonical(problem)).program
    assert len(partition(recession(program)).dense) < len(DATA.y) / 2


def test_the_exponential_cones_barrier_and_scaling():
    rng, cone = np.random.default_rng(1), Exponential(slice(0, 3))
    s, y = CENTRE + rng.uniform(-0.2, 0.2, (2, 3))
    u, v = rng.normal(size=(2, 3, 1))

    def gradient_at(point):
        cone.scale(point, y)
        return -cone._shadow[:, 0]

    def second(direction, at, h=1e-4):
        return (gradient_at(at + h * direction) - gradient_at(at - h * direction)) / (2 * h)

    np.testing.assert_allclose(gradient_at(CENTRE), -CENTRE, rtol=1e-8)
    hessian_u = second(u[:, 0], s)
    third = (second(u[:, 0], s + 1e-4 * v[:, 0]) - second(u[:, 0], s - 1e-4 * v[:, 0])) / 2e-4
    cone.scale(s, y)
    np.testing.assert_allclose(cone._inverse(hessian_u[:, None]), u, rtol=1e-5)
    np.testing.assert_allclose(cone._third_derivative(u, v)[:, 0], third, rtol=1e-4)
    np.testing.assert_allclose(cone.times(s), y)


def test_an_exponential_cones_margins_bound_its_slacks():
    rng, cone = np.random.default_rng(2), Exponential(slice(0, 30_000))
    b, ratio = np.exp(rng.normal(0, 2, 10_000)), rng.normal(0, 3, 10_000)
    s = np.column_stack([b * ratio, b, b * np.exp(ratio)])  # on the boundary
    y = cone.smooth(np.ones(30_000), rng.normal(size=30_000), 0.1)[1]
    lengths = np.linalg.norm(cone.margins(y).reshape(-1, 3) * s, axis=1)
    assert (lengths > 0).all()
    assert (lengths <= (y.reshape(-1, 3) * s).sum(axis=1)).all()
