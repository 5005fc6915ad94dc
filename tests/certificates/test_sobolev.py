"""Sobolev bands against closed forms, long Fourier sums, cone programs and members of the ball."""

from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import gamma, kv

import mintorus as mt
from mintorus.certificates import lattice
from mintorus.certificates.certificate import certify
from mintorus.certificates.classes import SlopeBound, SobolevBall
from mintorus.certificates.classes.sobolev.representers import gram
from mintorus.torus.frequencies import Space
from mintorus.torus.functionals import (
    Averages,
    Derivatives,
    Differences,
    FourierCoefficients,
    Mean,
    Observations,
    Values,
)

TAU = 2 * np.pi


def zero(domain):
    return mt.TrigPolynomial(domain, Space.of(domain, 1), np.zeros(1))


def points(domain, count, rng):
    return domain.from_angles(rng.uniform(0, TAU, (count, domain.q)))


def matern(a, b, s):
    """The kernel by Poisson summation."""
    q, nu = a.shape[1], s - a.shape[1] / 2
    reach = 8 if q == 1 else 5
    images = TAU * (np.array(list(np.ndindex(*[2 * reach + 1] * q))) - reach)
    r = np.maximum(np.linalg.norm((a[:, None] - b)[:, :, None] + images, axis=-1), 1e-30)
    return TAU ** (q / 2) * 2 ** (1 - s) / gamma(s) * (r**nu * kv(nu, r)).sum(axis=-1)


def every_kind(domain, rng, count=4):
    x, other = points(domain, count, rng), points(domain, count, rng)
    frequencies = rng.integers(-2, 3, (count, domain.q))
    return [
        Values(x),
        *(Derivatives(x, axis) for axis in range(domain.q)),
        Differences(x, other),
        Averages(np.minimum(x, other), np.maximum(x, other)),
        Mean(),
        FourierCoefficients(frequencies),
        FourierCoefficients(frequencies, "sine"),
    ]


@pytest.mark.parametrize(("q", "s"), [(1, 1), (1, 2.5), (1, 6), (2, 1.5), (2, 2), (3, 2), (3, 4)])
def test_the_kernel_has_every_frequency(q, s):
    x = np.random.default_rng(0).uniform(0, TAU, (8, q))
    x[1] = x[0] + 1e-4
    kernel, doubts = gram(mt.Samples(x, np.zeros(8), period=TAU), s)
    exact = matern(x, x, s)
    np.testing.assert_allclose(kernel, exact, atol=1e-6 * exact.max())
    assert np.linalg.eigvalsh(kernel - exact).min() > -1e-11
    assert doubts.max() < 1e-4
    assert exact[0, 0] <= lattice.tail(s, q) <= 1.01 * exact[0, 0]


@pytest.mark.parametrize("period", [["360"], ["2:5"], ["360", "2:5"]])
def test_the_gram_matrix_of_every_kind_of_observation(period):
    domain, rng = mt.Domain.of(len(period), period), np.random.default_rng(1)
    kinds = every_kind(domain, rng)
    observed = [Observations(each, np.zeros(each.count(domain))) for each in kinds[1:]]
    data = mt.Samples(kinds[0].x, np.zeros(4), observations=observed, domain=domain)
    space = Space.of(domain, 80)
    rows = np.vstack([each.rows(domain, space) for each in kinds])
    exact = rows * SobolevBall(5, 1).variances(space) @ rows.T
    np.testing.assert_allclose(gram(data, 5)[0], exact, atol=1e-7, rtol=1e-6)


@pytest.mark.parametrize(
    ("q", "s", "degree"), [(1, 1, 5), (1, 4, 30), (1, 4, 100), (2, 2, 1), (2, 3, 9)]
)
def test_the_tail_bound(q, s, degree):
    k = np.array(np.meshgrid(*[np.arange(-200, 201.0)] * q))
    squares = (k**2).sum(axis=0)
    part = ((1 + squares[squares >= degree**2]) ** -s).sum()
    assert part <= lattice.tail(s, q, degree) <= 1.1 * part
    change = np.sqrt((np.minimum(2, 0.01 * squares) ** 2 * (1 + squares) ** -s).sum())
    assert change <= lattice.change(s, q, 0.01, 2) <= 1.2 * change


def test_an_extremal_function_attains_the_band_of_exact_data():
    rng = np.random.default_rng(2)
    x, z = rng.uniform(0, TAU, (2, 12, 1))
    data = mt.Samples(x, np.sin(x), period=TAU)
    kernel, across = matern(x, x, 2), matern(z, x, 2)
    least = np.sqrt(data.y @ np.linalg.solve(kernel, data.y))
    weights = np.linalg.solve(kernel, across.T).T
    power = np.sqrt(matern(z[:1], z[:1], 2)[0, 0] - (weights * across).sum(axis=1))
    half = np.sqrt(3) * least * power
    cert = certify(zero(data.domain), data, sobolev=(2, 2 * least), noise=0)
    assert cert.floors[0].radius == pytest.approx(least, rel=1e-4)
    np.testing.assert_allclose(cert.centre(z), weights @ data.y, atol=1e-5)
    lower, upper = cert.band(z)
    assert (upper >= weights @ data.y + half).all()
    np.testing.assert_allclose((upper - lower) / 2, half, rtol=1e-3, atol=1e-5)

    # The interpolant of the data and of the band's top at z_0 has just the ball's norm.
    nodes, values = np.vstack([x, z[:1]]), np.r_[data.y, weights[0] @ data.y + half[0]]
    alpha = np.linalg.solve(matern(nodes, nodes, 2), values)
    assert np.sqrt(alpha @ values) == pytest.approx(2 * least)
    cert.check(lambda t: matern(t[:, None], nodes, 2) @ alpha, np.linspace(0, TAU, 300))


@pytest.mark.parametrize(("q", "s", "noise"), [(1, 2, 0.05), (2, 2, 0.05), (1, 4, 1e-3)])
def test_the_sharp_band_is_the_cone_programs(q, s, noise):
    rng = np.random.default_rng(3)
    x, z = rng.uniform(0, TAU, (20, q)), rng.uniform(0, TAU, (5, q))
    data = mt.Samples(x, np.exp(np.sin(x.sum(axis=1))) + rng.uniform(-noise, noise, 20), TAU)
    ball = SobolevBall(s, 1).smallest(data, noise=noise).scaled(1.5)
    values, vectors = np.linalg.eigh(matern(np.vstack([x, z]), np.vstack([x, z]), s))
    u = cp.Variable(25)
    f = vectors * np.sqrt(np.abs(values)) @ u
    fits = cp.abs(f[:20] - data.y) <= noise

    def optimum(objective, *constraints):
        return cp.Problem(objective, [fits, *constraints]).solve(solver="CLARABEL")

    assert ball.radius / 1.5 == pytest.approx(optimum(cp.Minimize(cp.norm(u))), rel=1e-4)
    senses = (cp.Minimize, cp.Maximize)
    exact = np.array(
        [[optimum(sense(t), cp.norm(u) <= ball.radius) for t in f[20:]] for sense in senses]
    )
    cert, width = certify(zero(data.domain), data, ball, noise=noise), exact[1] - exact[0]
    np.testing.assert_allclose((cert.band(z, sharp=True) - exact) / width, 0, atol=1e-3)
    lower, upper = cert.band(z)
    assert (lower <= exact[0] + 1e-6).all()
    assert (upper >= exact[1] - 1e-6).all()
    assert np.median((upper - lower) / width) < 1.15


@settings(max_examples=12)
@given(
    st.sampled_from([["360"], ["2:5"], ["1", "-1:0"]]),
    st.sampled_from([3.5, 6, 9]),
    st.sampled_from([0, 1e-3]),
    st.sampled_from([1e-9, 1e9]),
    st.integers(0, 99),
)
def test_members_stay_in_the_band_on_every_functional(period, s, noise, scale, seed):
    domain, rng = mt.Domain.of(len(period), period), np.random.default_rng(seed)
    space = Space.of(domain, 40)
    draws = rng.normal(size=space.size) / (1 + np.abs(space.frequencies).sum(axis=1))
    f = mt.TrigPolynomial(domain, space, scale * draws * SobolevBall(s, 1).variances(space) ** 0.5)
    ball, noise = SobolevBall(s, SobolevBall(s, 1).size_of(f)), noise * scale

    def measured(functional):
        return functional(f) + rng.choice([-noise, noise], functional.shape(domain))

    observed = [Observations(each, measured(each), noise=noise) for each in every_kind(domain, rng)]
    x = points(domain, 25, rng)
    data = mt.Samples(x, measured(Values(x)), domain=domain, observations=observed[: seed % 9])
    cert = certify(f, data, ball, noise=noise)
    for functional in every_kind(domain, rng, 20):
        lower, upper = cert.band_of(functional)
        assert np.all((lower <= functional(f)) & (functional(f) <= upper))


@pytest.fixture(scope="module")
def scan():
    x = np.arange(0, 360, 20.0)

    def f(x):
        return np.exp(np.cos(np.radians(x)))

    forces = Observations(Derivatives(x), -np.sin(np.radians(x)) * f(x) * np.pi / 180)
    return f, mt.fit(mt.Samples(x, f(x), period=360), "exact"), forces


def test_the_worst_case_and_the_radius(scan):
    f, fit, _ = scan
    cert = fit.certify(SobolevBall(4, 30), noise=1e-4)
    cert.check(f)
    x = np.linspace(0, 360, 5000)
    lower, upper = cert.band(x)
    furthest = np.maximum(upper - fit(x), fit(x) - lower).max()
    assert furthest <= cert.worst_case <= 1.01 * furthest
    assert (upper - lower).max() / 2 <= cert.radius <= 1.01 * (upper - lower).max() / 2
    assert 1 <= cert.optimality < 2
    # A member that fits is within twice the radius of any other.
    assert SobolevBall(4, 30).size_of(fit.model) <= 30
    assert np.abs(fit(x) - f(x)).max() <= cert.worst_case <= 2 * cert.radius
    region = cert.region(cert.worst_case / 2)
    assert region.share == pytest.approx(region.contains(x).mean(), abs=0.01)


def test_forces_narrow_the_band_once_their_noise_is_bounded(scan):
    f, fit, forces = scan
    data = mt.Samples(fit.samples.x, fit.samples.y, period=360, observations=[forces])
    without = certify(fit.model, data, sobolev=(4, 30), noise=0)
    assert "`derivative_noise`" in str(without)
    cert = certify(fit.model, data, sobolev=(4, 30), noise=0, derivative_noise=1e-12)
    cert.check(f)
    assert cert.radius < without.radius / 5
    with pytest.raises(mt.InputError, match="would be ignored"):
        fit.certify(sobolev=(4, 30), noise=0, derivative_noise=0)
    steep = Observations(Derivatives([10.0]), [0.5], noise=0.1)
    data = mt.Samples(fit.samples.x, fit.samples.y, period=360, observations=[steep])
    assert SlopeBound(1).smallest(data, noise=0).bound == pytest.approx(0.4)
    for assumed in ({"slope": 0.3}, {"w_star": 20}, {"sobolev": (4, 30)}, {"curvature": 1e-3}):
        with pytest.raises(mt.AssumptionError):
            certify(fit.model, data, noise=0, **assumed)


def test_classes_intersect(scan):
    _, fit, _ = scan
    x, classes = np.linspace(0, 360, 99), [SobolevBall(1.5, 2.2), SlopeBound(0.03)]
    alone = np.array([fit.certify(each, noise=0).band(x) for each in classes])
    both = fit.certify(*classes, noise=0)
    np.testing.assert_array_equal(both.band(x), [alone[:, 0].max(axis=0), alone[:, 1].min(axis=0)])
    assert 0 < both.least_radius <= both.radius
    assert fit.certify(classes[0], noise=0).summary()["w_star"] is None


@pytest.mark.parametrize("s", [1, 3, 7])
@pytest.mark.parametrize("noise", [0, 0.01])
def test_the_floor_is_where_refutation_begins(scan, s, noise):
    fit = scan[1]
    least = SobolevBall(s, 1).smallest(fit.samples, noise=noise)
    assert SobolevBall(s, 1e9).smallest(fit.samples, noise=noise).radius == pytest.approx(
        least.radius, rel=1e-3
    )
    fit.certify(least.scaled(1.001), noise=noise).band([5.0, 100.0])
    with pytest.raises(mt.AssumptionError, match=rf"rows .*`sobolev={s},.*floor, unsafe"):
        fit.certify(least.scaled(0.999), noise=noise)


def test_refusals(scan):
    fit = scan[1]
    with pytest.raises(mt.InputError, match=r"order above 0\.5"):
        fit.certify(sobolev=(0.5, 9), noise=0)
    with pytest.raises(mt.InputError, match=r"order above 1\.5"):
        fit.certify(sobolev=(1, 9), noise=0).band_of(Derivatives(0))
    with pytest.raises(mt.InputError, match="an order and a radius"):
        fit.certify(sobolev=3, noise=0)
    clash = mt.Samples([0, 90, 360], [0, 1, 0.5], period=360)
    with pytest.raises(mt.AssumptionError, match="rows 0 and 2: the same point"):
        certify(fit.model, clash, sobolev=(3, 100), noise=0.1)


def test_smoothness_narrows_the_band_of_a_real_scan_a_hundredfold():
    data = mt.read_samples(Path(__file__).parents[2] / "instances/butane.csv", 360)
    x = np.linspace(0, 360, 1000)
    classes = [each.smallest(data, noise=1e-5) for each in (SlopeBound(1), SobolevBall(5, 1))]
    bands = [
        certify(zero(data.domain), data, each.scaled(2), noise=1e-5).band(x) for each in classes
    ]
    slope, sobolev = np.median(np.diff(bands, axis=1), axis=(1, 2))
    assert slope > 100 * sobolev
