from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import multivariate_normal

import mintorus as mt
from mintorus.gp.measurements import Measurements
from mintorus.linalg import least_squares as module
from mintorus.torus.frequencies import Space


def case(degree, count=30):
    rng = np.random.default_rng(0)
    samples = mt.Samples(rng.uniform(0, 1, (count, 2)), rng.normal(size=count), [1, "0:1"])
    data, space = Measurements.of(samples), Space.of(samples.domain, degree)
    return data, space, rng.uniform(0.1, 2, space.size), rng.uniform(0.01, 0.1, count)


@pytest.mark.parametrize("route", ["wide", "wide by QR", "tall", "tall by QR", "transforms"])
def test_every_route_matches_the_kernel_formulas(route, monkeypatch):
    if "QR" in route:
        monkeypatch.setattr(module, "LARGEST_SQUARED", 0)
    if route == "transforms":
        monkeypatch.setattr(module, "LARGEST_DENSE_WORK", 0)
    data, space, prior, noise = case(7 if "wide" in route else 3)
    found = data.posterior(space, prior, noise)

    A, y = data.sampled.operator(space).rows(), data.sampled.values
    kernel = A * prior @ A.T + np.diag(noise)
    gain = (A * prior).T @ np.linalg.inv(kernel)
    covariance = np.diag(prior) - gain @ A * prior
    rows = np.random.default_rng(1).normal(size=(5, space.size))
    np.testing.assert_allclose(found.coefficients, gain @ y, atol=1e-9)
    np.testing.assert_allclose(found.residuals, y - A @ gain @ y, atol=1e-9)
    np.testing.assert_allclose(found.resolved, np.diag(gain @ A), atol=1e-9)
    np.testing.assert_allclose(found.variance(rows), np.diag(rows @ covariance @ rows.T))
    density = multivariate_normal(cov=kernel).logpdf(y)
    assert found.evidence == pytest.approx(density)

    left_out = found.residuals / found.freedom(np.arange(len(y)))
    guess = kernel[0, 1:] @ np.linalg.solve(kernel[1:, 1:], y[1:])
    assert left_out[0] == pytest.approx(y[0] - guess)


def solve_exactly(matrix, rhs):
    table = np.column_stack([matrix, rhs])
    for j in range(len(table)):
        table[j] /= table[j, j]
        others = np.arange(len(table)) != j
        table[others] -= np.outer(table[others, j], table[j])
    return table[:, len(table) :]


def test_variances_over_twenty_five_decades_match_rational_arithmetic():
    x = np.random.default_rng(0).uniform(0, 2 * np.pi, 12)
    samples = mt.Samples(x, np.sin(x) + 0.01 * np.cos(2 * x), "2pi")
    data, space = Measurements.of(samples), Space.of(samples.domain, 8)
    prior, noise = 10.0 ** (-3.6 * space.frequencies[:, 0]), np.full(12, 1e-20)
    found, row = data.posterior(space, prior, noise), np.ones(space.size)

    exact = np.vectorize(Fraction)
    A, v = exact(data.sampled.operator(space).rows()), exact(prior)
    rhs = np.column_stack([exact(data.sampled.values), A @ v])
    weights = solve_exactly(A * v @ A.T + np.diag(exact(noise)), rhs).T
    np.testing.assert_allclose(found.coefficients, (v * (weights[0] @ A)).astype(float), atol=1e-12)
    assert found.variance(row[None])[0] == pytest.approx(
        float(v.sum() - weights[1] @ A @ v), rel=1e-3, abs=0
    )
