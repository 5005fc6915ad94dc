import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mintorus as mt
from mintorus.torus.kernel_system import KernelSystem
from mintorus.torus.kernels import h

TAU = 2 * np.pi
CIRCLE = mt.Domain.of(1, TAU)
X = -np.pi + TAU * np.arange(1024) / 1024


def f(x):
    return np.abs(np.cos(x))


def grid(count, q=1):
    return np.indices((count,) * q).reshape(q, -1).T * TAU / count


def by_definition(differences, degree):
    """(2.2), one frequency at a time."""
    reach = math.ceil(np.max(degree))
    k = np.array(list(itertools.product(range(-reach, reach + 1), repeat=differences.shape[-1])))
    return np.cos(differences @ k.T) @ h(np.linalg.norm(k / degree, axis=1))


def test_cutoffs_follow_their_formulas():
    t = np.linspace(0.51, 0.99, 25)
    u = 2 * t - 1
    np.testing.assert_allclose(h(-t), 1 / (1 + np.exp(1 / (1 - u) - 1 / u)), rtol=1e-12)
    np.testing.assert_allclose(h(t, "h2"), np.exp(-np.exp(2 / (1 - 2 * t)) / (1 - t)), rtol=1e-12)
    for cutoff in ("h", "h2"):
        assert h([0, 0.5, 0.5 + 1e-15, 1 - 1e-15, 1, 7], cutoff).tolist() == [1, 1, 1, 0, 0, 0]
    with pytest.raises(mt.InputError, match="Use one of: h, h2"):
        h(0, "box")


@pytest.mark.parametrize(("q", "degree"), [(1, 9), (2, 5.5), (2, (3, 7)), (4, 2.5)])
def test_kernel_matches_its_definition(q, degree):
    x = np.random.default_rng(0).uniform(0, TAU, (12, q))
    kernel = mt.Kernel(mt.Domain.of(q, TAU), degree)
    np.testing.assert_allclose(kernel.polynomial(x), by_definition(x, degree), atol=1e-11)
    assert kernel.peak == pytest.approx(by_definition(np.zeros(q), degree))
    matrix = KernelSystem(kernel, x).matrix
    np.testing.assert_allclose(matrix, by_definition(x[:, None] - x, degree), atol=1e-11)


def test_on_an_interval_the_kernel_is_the_mean_over_mirror_images():
    x = np.random.default_rng(0).uniform(0, np.pi, (9, 2))
    kernel = mt.Kernel(mt.Domain.of(2, [TAU, "0:1"]), 5)
    wanted = (by_definition(x[:, None] - x, 5) + by_definition(x[:, None] - x * [1, -1], 5)) / 2
    np.testing.assert_allclose(KernelSystem(kernel, x).matrix, wanted, atol=1e-11)
    np.testing.assert_allclose(kernel.diagonal(x), wanted.diagonal(), atol=1e-11)


def test_kernel_is_localised():
    """(5.1) with S = 4: one constant serves every degree."""
    constants = [
        np.max(np.abs(mt.Kernel(CIRCLE, N).polynomial(X)) * np.maximum(1, N * np.abs(X)) ** 4) / N
        for N in (32, 64, 256)
    ]
    assert max(constants) < 1.1 * min(constants)


def test_the_series_of_abs_cos_has_the_factor_four_over_pi():
    k = np.arange(1, 16)
    series = 2 / np.pi - 4 / np.pi * np.cos(2 * np.outer(X, k)) @ (
        h(2 * k / 32) * (-1.0) ** k / (4 * k**2 - 1)
    )
    np.testing.assert_allclose(mt.sigma(f, 32, TAU)(X), series, atol=1e-8)


def test_a_dft_is_cut_at_its_nyquist_frequency():
    def error(known):
        return np.abs(mt.sigma(known, 128, TAU)(X) - f(X)).max()

    assert error(f(grid(128).ravel())) == pytest.approx(9.3e-3, abs=5e-5)
    assert error(f) == pytest.approx(6.7e-3, abs=5e-5)


@given(st.integers(0, 10**6), st.sampled_from([[360], ["1:3"], [1, 24], [5, "0:2"], [1, 1, 1]]))
def test_sigma_keeps_polynomials_of_half_the_degree(seed, periods):
    rng, domain = np.random.default_rng(seed), mt.Domain.of(len(periods), periods)
    space = mt.Kernel(domain, 3).space
    T = mt.TrigPolynomial(domain, space, rng.normal(size=space.size))
    x = domain.from_angles(rng.uniform(0, TAU, (20, domain.q)))
    np.testing.assert_allclose(mt.sigma(T, 6)(x), T(x), atol=1e-11)
    np.testing.assert_allclose(mt.sigma(T.to_dict(), 6, periods)(x), T(x), atol=1e-11)
    if seed % 5 == 0:
        np.testing.assert_allclose(mt.sigma(T.__call__, 6, periods)(x), T(x), atol=1e-10)


@pytest.mark.parametrize("shape", [(7,), (8,), (4, 6), (5, 2)])
def test_a_shuffled_and_shifted_table_is_interpolated(shape):
    rng = np.random.default_rng(1)
    x = rng.permutation(np.indices(shape).reshape(len(shape), -1).T * 360 / shape - 170)
    y = rng.normal(size=len(x))
    table = mt.Samples(np.vstack([x, x[0] + 360]).round(6), np.r_[y, y[0]], period=360)
    np.testing.assert_allclose(mt.sigma(table, 20)(x), y, atol=1e-6)


@pytest.mark.parametrize(
    ("known", "period", "message"),
    [
        (mt.Samples([0, 1, 3], [1, 2, 3], 4), None, "equally spaced grid"),
        (mt.Samples([[0, 0], [0, 2], [2, 0]], [1, 2, 3], 4), None, "equally spaced grid"),
        (mt.Samples([0, 2], [1, 2], 4), 4, "its own inputs"),
        (np.ones(4), "0:1", "every input is periodic"),
        (np.ones((2, 2)), [1], "one axis for each"),
        (lambda x: 1.0, 1, "one finite value for each point"),
        (lambda x: x * np.nan, 1, "not finite"),
        ({"cosine": [1]}, 1, "three keys"),
        ("model.json", 1, "mt.load"),
        (f, None, "needs either a period"),
    ],
)
def test_unusable_known_functions_are_refused(known, period, message):
    with pytest.raises(mt.InputError, match=message):
        mt.sigma(known, 4, period)


@pytest.mark.parametrize(
    ("q", "count", "cutoff", "B"),
    [
        (1, 64, "h", 3.41),
        (2, 12, "h", 4.81),
        (3, 6, "h", 5.85),
        (1, 64, "h2", 3.22),
        (2, 12, "h2", 4.55),
    ],
)
def test_least_product_at_which_grids_are_well_conditioned(q, count, cutoff, B):
    def condition(product):
        kernel = mt.Kernel(mt.Domain.of(q, TAU), product * count / TAU, cutoff)
        return KernelSystem(kernel, grid(count, q)).condition

    assert condition(B + 0.01) < 100 < condition(B - 0.01)


@pytest.mark.parametrize(("degree", "condition"), [(272, 542), (278, 76)])
def test_conditioning_on_a_quarter_of_the_circle(degree, condition):
    system = KernelSystem(mt.Kernel(CIRCLE, degree), grid(128) / 4)
    assert system.condition == pytest.approx(condition, rel=0.01)


@pytest.mark.parametrize("gap", [1, 0.2, 0.01, 1e-4])
def test_the_estimate_finds_one_close_pair_among_many_points(gap):
    x = grid(400)
    x[1] *= gap
    system = KernelSystem(mt.Kernel(CIRCLE, 260), x)
    assert 0.8 < system.condition / np.linalg.cond(system.matrix) < 2.5
    assert system.well_conditioned == (gap >= 0.2)
    np.testing.assert_allclose(system.interpolant(f(x[:, 0]))(x), f(x[:, 0]), atol=1e-4)
