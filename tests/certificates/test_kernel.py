import json

import numpy as np
import pytest

import mintorus as mt
from mintorus.torus.kernel_system import KernelSystem

TAU = 2 * np.pi


def points(count, q, jitter=0.1):
    nodes = np.indices((count,) * q).reshape(q, -1).T
    return (nodes + np.random.default_rng(0).uniform(-jitter, jitter, nodes.shape)) * TAU / count


def f(x):
    return np.abs(np.cos(np.reshape(x, (len(x), -1)))).sum(axis=1)


@pytest.mark.parametrize(
    ("x", "period", "degree"),
    [
        (points(16, 1), TAU, 12),
        (points(16, 1) / 4, TAU, 36),
        (points(4, 2), TAU, 5),
        (np.abs(points(3, 2)) / 2, [TAU, "0:3"], 9),
    ],
)
def test_bounds_are_above_and_near_the_dense_answers(x, period, degree):
    samples = mt.Samples(x, f(x), period)
    certificate = mt.certify_kernel(samples, degree)
    kernel = mt.Kernel(samples.domain, degree)
    matrix = KernelSystem(kernel, samples.angles).matrix
    z = points(4000 if samples.q == 1 else 120, samples.q, 0)
    translates = kernel.at(samples.angles).rows() * kernel.variances @ kernel.at(z).rows().T
    lebesgue = np.abs(np.linalg.solve(matrix, translates)).sum(axis=0).max()
    assert lebesgue <= certificate.lebesgue <= 1.2 * lebesgue
    mean = np.abs(kernel.polynomial.at_angles(z)).mean()
    assert 0.999 * mean <= certificate.sigma_norm <= 1.02 * mean
    dominance = np.max(np.abs(matrix).sum(axis=1) / matrix.diagonal()) - 1
    assert dominance <= certificate.dominance <= dominance + 1e-8


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize(
    ("x", "degree"), [(points(16, 1), 32), (points(6, 1) / 4, 48), (points(3, 2), 6)]
)
def test_theorem_3_1(x, degree, noise):
    q = x.shape[1]
    samples = mt.Samples(x, f(x) + noise * (-1) ** np.arange(len(x)), TAU)
    certificate = mt.certify_kernel(samples, degree)
    fit = mt.fit(samples, "kernel-fourier", known=f, degree=degree)
    z = points(2048 if q == 1 else 64, q, 0)
    # The lower bound on E makes this the stricter test.
    best = mt.degree_of_approximation(f, degree / 2, [TAU] * q).lower
    assert certificate.holds
    assert fit.training_error < 1e-10  # (3.5)
    assert np.abs(fit(z) - f(z)).max() <= certificate.bound(best, noise)
    assert certificate.bound(best, noise) <= certificate.constant * (noise + best) + 1e-15  # (3.6)
    low = mt.sigma(f, degree, [TAU] * q)
    assert np.abs(low(z) - f(z)).max() <= (1 + certificate.sigma_norm) * best  # (5.10)


def test_the_check_fails_when_the_degree_is_too_small():
    x = np.pi / 4 + points(128, 1, 0) / 4
    samples = mt.Samples(x, f(x), TAU)
    singular, poor, good = (mt.certify_kernel(samples, N) for N in (128, 272, 342))
    assert (singular.holds, poor.holds, good.holds) == (False, False, True)
    assert singular.constant == singular.bound(0, 0) == np.inf
    assert good.constant < poor.constant < np.inf
    assert "(5.8) FAILS" in str(singular)
    assert "(5.8) holds" in str(good)
    assert json.loads(json.dumps(singular.summary(), allow_nan=False))["constant"] is None


def test_with_two_inputs_dominance_needs_more_than_a_turn_per_spacing():
    samples = mt.Samples(points(8, 2, 0), np.zeros(64), TAU)
    found = [mt.certify_kernel(samples, product * 8 / TAU) for product in (8, 10)]
    assert [each.holds for each in found] == [False, True]
    assert found[0].lebesgue < 2
