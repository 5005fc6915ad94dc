"""Every route, against the inverse of the dense KKT matrix."""

from functools import partial

import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.stats import multivariate_normal

import mintorus as mt
from mintorus.linalg import primal
from mintorus.linalg.dual import Dual, DualQR, Iterative, MixedDual, PivotedQR
from mintorus.linalg.least_squares import least_squares, to_few_digits
from mintorus.linalg.operators import Augmented, Dense, Stacked
from mintorus.linalg.primal import Primal, PrimalQR, PrimalSVD
from mintorus.linalg.regularized import RouteError
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Space
from mintorus.torus.transforms import Grid, Points

BY_ROWS = [least_squares, Dual, partial(Dual, steps=1), DualQR, Iterative, PivotedQR]
CASES = [
    (route, rows, free, exact)
    for route in [*BY_ROWS, Primal, PrimalQR, PrimalSVD]
    for rows in (3, 14)
    for free in (0, 2)
    for exact in ((0, 2) if route in BY_ROWS else (0,))
]


def problem(rows, free, exact):
    """Slopes at scattered points and values on a grid, with two side terms."""
    rng, space = np.random.default_rng(rows), Space.of(mt.Domain.of(1, 360), 6)
    slopes = Evaluation(space, Points(rng.uniform(0, 6, (rows, 1))), (1,))
    both = Stacked([slopes, Evaluation(space, Grid((5,)))], [0.2, -1.0])
    operator = Augmented(both, rng.normal(size=(rows + 5, 2)))
    prior, noise = rng.uniform(0.1, 2, operator.shape[1]), rng.uniform(0.1, 1, rows + 5)
    prior[len(prior) - free :], noise[:exact] = np.inf, 0
    return operator, prior, noise, rng.normal(size=rows + 5)


def closed_form(A, prior, noise):
    """The posterior covariance, and the matrices that take y to c and to the multipliers."""
    inverse = np.linalg.inv(np.block([[np.diag(1 / prior), A.T], [A, -np.diag(noise)]]))
    n = len(prior)
    return inverse[:n, :n], inverse[:n, n:], -inverse[n:, n:]


@pytest.mark.parametrize(("route", "rows", "free", "exact"), CASES)
def test_every_route_matches_the_closed_form(route, rows, free, exact, monkeypatch):
    monkeypatch.setattr(primal, "CHUNK_ENTRIES", 1)
    operator, prior, noise, y = problem(rows, free, exact)
    A, system = operator.rows(), route(operator, prior, noise)
    covariance, gain, precision = closed_form(A, prior, noise)
    close = partial(np.testing.assert_allclose, atol=1e-8)
    found = system.solve(y)
    close(found.coefficients, gain @ y)
    close(found.residuals, y - A @ gain @ y)
    close(found.multipliers, precision @ y)
    close(system.objective(found), y @ precision @ y)
    close(system.resolution, np.diag(gain @ A))
    close(system.one_minus_leverage(), 1 - np.diag(A @ gain))
    close(system.one_minus_leverage(np.array([4, 1])), 1 - np.diag(A @ gain)[[4, 1]])
    functionals = np.random.default_rng(1).normal(size=(4, len(prior)))
    close(system.covariance(functionals), functionals @ covariance @ functionals.T)
    close(system.variance(functionals), np.diag(functionals @ covariance @ functionals.T))

    # The restricted likelihood is that of the contrasts, which the free columns do not reach.
    F, kernel = A[:, np.isinf(prior)], A * np.nan_to_num(prior, posinf=0) @ A.T + np.diag(noise)
    Q = null_space(F.T) if free else np.eye(len(y))
    density = multivariate_normal(cov=Q.T @ kernel @ Q).logpdf(y @ Q)
    close(system.log_likelihood(found), density - np.linalg.slogdet(F.T @ F)[1] / 2)


@pytest.mark.parametrize(("route", "exact"), [(Primal, 0), (Dual, 2)])
def test_draws_have_the_posterior_covariance(route, exact):
    operator, prior, noise, _ = problem(3, 2, exact)
    A = operator.rows()
    draws = route(Dense(A), prior, noise).draws(3000, np.random.default_rng(0))
    covariance = closed_form(A, prior, noise)[0]
    sizes = np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    np.testing.assert_allclose(draws.T @ draws / 3000 / sizes, covariance / sizes, atol=0.08)
    np.testing.assert_allclose(draws @ A[:exact].T, 0, atol=1e-9)


@pytest.mark.parametrize("route", [Primal, PrimalQR, PrimalSVD, Dual, DualQR, PivotedQR])
def test_a_zero_prior_drops_its_column(route):
    operator, prior, noise, y = problem(14, 0, 0)
    prior[0] = 0
    found = route(operator, prior, noise).solve(y)
    gain = closed_form(operator.rows()[:, 1:], prior[1:], noise)[1]
    np.testing.assert_allclose(found.coefficients, [0, *gain @ y], atol=1e-10)


@pytest.mark.parametrize("route", [Primal, Dual])
def test_suboptimality_covers_the_excess(route):
    operator, prior, noise, y = problem(14, 0, 0)
    system = route(operator, prior, noise)
    best, wrong = system.solve(y), system.solve(1.1 * y)
    residuals = y - operator.forward(wrong.coefficients)
    if route is Primal:
        wrong = wrong._replace(residuals=residuals, multipliers=residuals / noise)
    objective = residuals @ (residuals / noise) + wrong.coefficients**2 @ (1 / prior)
    assert system.suboptimality(y, wrong) >= 0.999 * (objective - system.objective(best)) > 0
    assert system.suboptimality(y, best) < 1e-20


def test_a_steep_prior_rules_iteration_out_before_any_product():
    class Unapplied(Dense):
        def adjoint(self, weights):
            raise AssertionError("a product was taken")

    waves = np.random.default_rng(0).choice([-1.0, 1.0], (200, 2000))
    steep = np.arange(1.0, 2001) ** -4
    assert np.linalg.cond(waves * steep @ waves.T) > 1e6
    assert not Iterative(Unapplied(waves), steep, np.zeros(200)).well_conditioned()
    assert Iterative(Dense(waves), np.ones(2000), np.zeros(200)).well_conditioned()


def test_routes_say_when_they_cannot_serve():
    with pytest.raises(RouteError, match="dependent"):
        DualQR(Dense(np.ones((2, 3))), np.ones(3), np.zeros(2)).solve(np.ones(2))
    unseen = Dense(np.array([[1.0, 0], [1, 0], [1, 0]])), np.full(2, np.inf), np.ones(3)
    with pytest.raises(RouteError, match="no effect"):
        Primal(*unseen).solve(np.arange(3.0))
    np.testing.assert_allclose(PrimalSVD(*unseen).solve(np.arange(3.0)).coefficients, [1, 0])
    graded = Iterative(Dense(np.eye(200)), np.geomspace(1, 1e-12, 200), np.zeros(200))
    assert not graded.well_conditioned()
    with pytest.raises(RouteError, match="converge"):
        graded.solve(np.ones(200))


@pytest.mark.parametrize("unit", [1e-30, 1.0])
def test_single_precision_for_weak_columns_keeps_the_statistics(unit):
    rng = np.random.default_rng(0)
    dense, values = Dense(rng.normal(size=(100, 300))), rng.normal(size=100) * unit**0.5
    prior, noise = unit * rng.permutation(np.arange(1.0, 301) ** -4), np.full(100, unit * 1e-8)
    quick, exact = to_few_digits(dense, prior, noise), DualQR(dense, prior, noise)
    assert isinstance(quick, MixedDual)
    assert quick.log_determinant == pytest.approx(exact.log_determinant, abs=1e-3)
    np.testing.assert_allclose(quick.resolution, exact.resolution, atol=1e-4)
    found, expected = quick.solve(values), exact.solve(values)
    assert quick.objective(found) == pytest.approx(exact.objective(expected), rel=1e-4)
