"""Slope and W* bands against dense twins and linear programs written out in full."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import mintorus as mt
from mintorus.certificates.certificate import certify
from mintorus.certificates.classes import SlopeBound, WStarBall
from mintorus.certificates.classes.cones import BoxTree, Cones
from mintorus.torus.frequencies import Space

TAU = 2 * np.pi


def zero(samples):
    return mt.TrigPolynomial(samples.domain, Space.of(samples.domain, 1), np.zeros(1))


def apart(a, b):
    return np.abs((a[:, None] - b + np.pi) % TAU - np.pi)


def scattered(q, count, seed, noise=0.02):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, TAU, (count, q))
    y = np.sin(x + 1) @ np.linspace(1, 0.4, q) + rng.uniform(-noise, noise, count)
    return mt.Samples(x, y, period=TAU), rng.uniform(0, TAU, (12, q))


def consistency(samples, noise):
    runs = apart(samples.x, samples.x).reshape(-1, samples.q)
    return runs, np.abs(samples.y[:, None] - samples.y).ravel() - 2 * noise


@given(
    st.integers(1, 4),
    st.sampled_from([1, 2, 13, 300, 1100]),
    st.booleans(),
    st.integers(1, 2),
    st.integers(0, 99),
)
def test_the_tree_finds_the_lowest_cone(q, count, on_grid, power, seed):
    rng = np.random.default_rng(seed)
    points = rng.integers(0, 6, (count, q)) * 1.0 if on_grid else rng.uniform(0, TAU, (count, q))
    heights = np.sin(points).sum(axis=1) + seed % 2 * rng.normal(size=count)
    queries = rng.uniform(0, TAU, (200, q))
    slopes = np.broadcast_to(rng.exponential(size=(200 if q > 1 else 1, q)), (200, q))
    cones = heights + np.einsum("pij,pj->pi", apart(queries, points) ** power, slopes)
    start, ceiling = np.zeros(200, int), np.full(200, np.inf)
    tree = BoxTree(points, np.ones(q), np.ones(q))
    rows = Cones(tree, heights, 0, power).lowest(queries, slopes, start, ceiling)
    np.testing.assert_allclose(cones[np.arange(200), rows], cones.min(axis=1), atol=1e-12)


def test_slopes_are_in_the_users_units_on_circles_and_intervals():
    rng = np.random.default_rng(0)
    x, z = rng.uniform([-180, 10], [180, 90], (2, 80, 2))
    y = np.cos(np.radians(x[:, 0])) + x[:, 1] / 50
    data = mt.Samples(x, y, period=[360, None], interval=[None, (10, 90)])
    lower, upper = certify(zero(data), data, slope=[0.02, 0.03], noise=0.1).band(z)
    delta = z[:, None] - x
    reach = 0.1 + 0.02 * np.abs((delta[..., 0] + 180) % 360 - 180) + 0.03 * np.abs(delta[..., 1])
    np.testing.assert_allclose(upper, (y + reach).min(axis=1), atol=1e-12)
    np.testing.assert_allclose(lower, (y - reach).max(axis=1), atol=1e-12)


@pytest.mark.parametrize("q", [1, 2, 3, 4])
def test_the_least_norm_and_the_sharp_band_match_their_linear_programs(q):
    data, z = scattered(q, 40, q)
    runs, rises = consistency(data, 0.02)
    least = linprog(np.ones(q), -runs, -rises).fun
    cert = certify(zero(data), data, w_star=1.2 * least, noise=0.02)
    assert cert.least_w_star == pytest.approx(least, rel=1e-6)

    def top(point, y):
        cones = np.column_stack([-apart(point[None], data.x)[0], np.ones(len(y))])
        rows = np.vstack([cones, np.pad(np.vstack([-runs, np.ones(q)]), ((0, 0), (0, 1)))])
        limits = np.r_[y + 0.02, -rises, 1.2 * least]
        return -linprog(
            -np.eye(q + 1)[q], rows, limits, bounds=[(0, None)] * q + [(None, None)]
        ).fun

    exact = np.array([[-top(point, -data.y), top(point, data.y)] for point in z]).T
    np.testing.assert_allclose(cert.band(z, sharp=True), exact, atol=1e-6)
    lower, upper = cert.band(z)
    assert (lower <= exact[0] + 1e-8).all()
    assert (upper >= exact[1] - 1e-8).all()
    assert np.median((upper - lower) / (exact[1] - exact[0])) < (1 + 1e-6 if q <= 2 else 1.05)


def test_the_norm_is_shared_between_the_inputs():
    data = mt.Samples([[1, 0], [0, 1]], [0, 0], period=TAU)
    band = certify(zero(data), data, w_star=1, noise=0).band([0, 0])
    np.testing.assert_allclose(band, [-0.5, 0.5], atol=1e-12)


@pytest.mark.parametrize("q", [1, 2, 3])
@pytest.mark.parametrize("kind", [WStarBall, SlopeBound])
def test_the_floor_is_where_refutation_begins(kind, q):
    data, _ = scattered(q, 150, 7)
    least = kind(1).smallest(data, noise=0.02)
    if kind is SlopeBound:
        runs, rises = consistency(data, 0.02)
        assert least.bound == pytest.approx((rises / (runs.sum(axis=1) + 1e-30)).max())
    certify(zero(data), data, least.scaled(1 + 1e-6), noise=0.02)
    with pytest.raises(mt.AssumptionError, match=rf"rows .*{least.size:.6g}.*floor, unsafe"):
        certify(zero(data), data, least.scaled(1 - 1e-6), noise=0.02)


def test_a_refutation_names_the_pair():
    data = mt.Samples([0, 90, 180, 350], [0, 1, 0, 2], period=360, source="scan.csv")
    with pytest.raises(mt.AssumptionError, match=r"scan.csv, rows 0 and 3.*`slope=0.19`"):
        certify(zero(data), data, slope=0.1, noise=0.05)


def test_one_point_with_two_values_asks_for_noise():
    data = mt.Samples([-180, 0, 180], [3.2, 0, 3.95], period=360)
    with pytest.raises(mt.AssumptionError, match=r"rows 0 and 2: the same point.* is 0.375"):
        certify(zero(data), data, w_star=1e3, noise=0.1)
    assert certify(zero(data), data, w_star=1e3, noise=0.375).band(180) == pytest.approx(
        (3.575, 3.575)
    )


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e6), (1e-3, 1e6)])
@pytest.mark.parametrize("q", [1, 2])
def test_a_function_on_the_edge_of_its_class_is_neither_refuted_nor_missed(q, scale, offset):
    def tent(x):
        return offset + scale * np.abs((x.reshape(-1, q) + 0.3) % TAU - np.pi).sum(axis=1)

    x = np.random.default_rng(q).uniform(-50, 50, (200, q))
    data = mt.Samples(x, tent(x), period=TAU)
    for assumed in (SlopeBound(scale), WStarBall(q * scale)):
        certify(zero(data), data, assumed, noise=0).check(tent)
        with pytest.raises(mt.AssumptionError):
            certify(zero(data), data, assumed.scaled(0.999), noise=0)


def test_an_input_may_have_no_slope():
    x = np.random.default_rng(0).uniform(0, TAU, (50, 2))
    data = mt.Samples(x, np.sin(x[:, 0]), period=TAU)
    certify(zero(data), data, slope=[1, 0], noise=0).check(lambda z: np.sin(z[:, 0]))
    with pytest.raises(mt.AssumptionError):
        certify(zero(data), data, slope=[0, 1], noise=0)
