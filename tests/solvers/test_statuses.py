"""Far optima, heavy penalties and clean data get the status that they deserve."""

from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest

import mintorus as mt
from mintorus.linalg.operators import Dense
from mintorus.modelling.canonical import Canonical
from mintorus.modelling.compiled import Compiled
from mintorus.modelling.expressions import Image, LazyMatrix
from mintorus.solvers.proof.prover import Prover
from mintorus.solvers.stopping import Stopping
from mintorus.solvers.structured import Memory, method_for
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.transforms import Points

pytestmark = pytest.mark.filterwarnings("ignore:This .* is not optimal")
BUTANE = mt.read_samples("instances/butane.csv", period=360)
ARC = np.linspace(-1, 1, 200)


@pytest.mark.parametrize("size", [1e-8, 1e-10, 1e-12])
def test_an_optimum_far_beyond_the_data_is_found(size):
    T, a = mt.TrigVariable(BUTANE, 4), cp.Variable()
    misfit = cp.norm1(T(BUTANE.x) - BUTANE.y)
    for term, least in [(size * a**2, -0.25), (cp.exp(size * a), 1 + np.log(size))]:
        result = mt.solve(cp.Problem(cp.Minimize(misfit + term - a)))
        assert not result.failed
        assert result.objective == pytest.approx(least / size, rel=1e-6)


@pytest.mark.parametrize("solver", ["torus", "clarabel"])
@pytest.mark.parametrize("degree", [9, 10, 12])
def test_one_too_far_to_find_is_not_called_missing(degree, solver):
    """Chebyshev's polynomial is within 1 on the arc, and from 1e9 to 1e12 opposite it."""
    T = mt.TrigVariable(period=2 * np.pi, degree=degree)
    peak, within = np.cosh(2 * (degree - 1) * np.arccosh(1 / np.sin(0.5))), cp.abs(T(ARC)) <= 1
    highest = cp.Problem(cp.Maximize(T(np.pi)), [within])
    smallest = cp.Problem(cp.Minimize(T.sobolev_norm(0)), [within, T(np.pi) >= peak / 3])
    for problem in (highest, smallest):
        try:
            mt.solve(problem, solver)
        except mt.SolverError as error:
            assert type(error) is mt.SolverError
        assert problem.status not in ("infeasible", "unbounded")


@pytest.mark.parametrize("degree", [20, 30])
def test_delsartes_bound_from_a_start_that_is_far_too_small(degree):
    T = mt.TrigVariable(period=1, degree=degree, symmetry="even")
    waves = T.measure(mt.FourierCoefficients(np.arange(1, degree)))
    limits = [T.mean() == 1, T(np.linspace(0.1, 0.5, 81)) <= 0, waves >= 0]
    result = mt.solve(cp.Problem(cp.Minimize(T(0)), limits))
    assert (result.status, result.objective) == ("optimal", pytest.approx(10, rel=2e-6))


PENALTIES = {
    "abs": lambda T: (cp.abs(T(180)), T(180) == 0),
    "1-norm": lambda T: (cp.norm1(T([180, 60]) - [0, 1]), T([180, 60]) == [0, 1]),
    "2-norm": lambda T: (cp.norm(T([180, 60]) - [0, 1]), T([180, 60]) == [0, 1]),
    "hinge": lambda T: (cp.sum(cp.pos(T.on_grid() - 8)), T.on_grid() <= 8),
}


@pytest.mark.parametrize("weight", [1e9, 1e12, 1e15])
@pytest.mark.parametrize("name", PENALTIES)
def test_an_exact_penalty_of_any_weight_gives_the_constrained_fit(name, weight):
    T, bound = mt.TrigVariable(BUTANE, 6), cp.Variable()
    misfit, (penalty, limit) = cp.norm_inf(T(BUTANE.x) - BUTANE.y), PENALTIES[name](T)
    best = cp.Problem(cp.Minimize(misfit), [limit]).solve("CLARABEL")
    fit = mt.solve(cp.Problem(cp.Minimize(misfit + weight * penalty)))
    assert misfit.value == pytest.approx(best, rel=2e-6)
    assert penalty.value < 1e-14
    assert fit.optimal or "zero but for rounding" in fit.notes[-1]
    assert not (fit.failed and weight == 1e9)
    mt.solve(cp.Problem(cp.Minimize(misfit + weight * bound), [held := penalty <= bound]))
    assert held.dual_value == pytest.approx(weight, rel=1e-6)


@pytest.mark.parametrize("name", ["butane", "butane_gap"])
def test_a_clean_scan_is_optimal(name):
    fit = mt.fit(mt.read_samples(f"instances/{name}.csv", period=360))
    assert (fit.status, fit.notes) == ("optimal", ())


def test_values_that_are_exact_to_rounding_are_too():
    x = np.arange(24) * 15.0
    assert mt.fit(mt.Samples(x, np.exp(np.sin(np.radians(x))), period=360)).optimal


@pytest.mark.parametrize(("q", "degree"), [(1, 300), (2, 20)])
def test_each_column_of_a_design_matrix_is_within_its_own_error(q, degree):
    space, rng = mt.TrigVariable(period=[1] * q, degree=degree).space, np.random.default_rng(0)
    turns = rng.integers(0, 2**30, (200, q))
    operator = Evaluation(space, Points(turns * (2 * np.pi / 2**30)))
    operator.fast = False
    phases = (turns @ space.frequencies.T + 2**29) % 2**30 - 2**29  # reduced exactly
    exact = np.cos(phases * (2 * np.pi / 2**30) - space.slots % 2 * np.pi / 2)
    assert (np.abs(operator.rows() - exact) <= operator.errors / 2).all()
    assert operator.errors.min() < operator.errors.max()


@pytest.mark.parametrize("error", [0, 1e-15, 1e-13, 1e-11])
def test_the_gap_holds_in_exact_arithmetic_where_rounding_hides_the_objective(error):
    rng, T = np.random.default_rng(0), mt.TrigVariable(period=1, degree=2, symmetry="odd")
    a = rng.normal(size=20)
    b = 0.7 * a + 1e-11 * rng.normal(size=20)
    problem = cp.Problem(
        cp.Minimize(cp.sum_squares(Image(LazyMatrix(Dense(a[:, None])), T.unknowns) - b))
    )
    compiled = Compiled(problem, Canonical(problem))
    prover = Prover(compiled.program)
    solution = method_for(compiled.program, Stopping(), Memory())(prover, Stopping())
    solution.x[0] += error
    bound = prover.bound(solution, np.inf)
    c = Fraction(compiled.restore(solution)[0][T.unknowns.id][0])
    aa, ab = (sum(Fraction(p) * Fraction(q) for p, q in zip(a, v, strict=True)) for v in (a, b))
    excess, least = float(aa * (c - ab / aa) ** 2), np.sum((float(ab / aa) * a - b) ** 2)
    assert excess <= compiled.difference(bound.gap) <= 2 * excess + 2e-6 * least


def test_a_bound_on_a_sum_of_squares_is_measured_in_squared_units():
    T, t = mt.TrigVariable(BUTANE, 4), cp.Variable()
    problem = cp.Problem(
        cp.Minimize(t), [held := cp.sum_squares(T(BUTANE.x) - 1e8 * BUTANE.y) <= t]
    )
    size = Compiled(problem, Canonical(problem)).constraint_sizes[held.id]
    assert 1e-3 < size / mt.solve(problem).objective < 1e3
