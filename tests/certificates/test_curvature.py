"""Curvature bands, and bands on functionals from the classes that only bound values and slopes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

import mintorus as mt
from mintorus.certificates.certificate import certify
from mintorus.certificates.classes import CurvatureBound, SlopeBound, WStarBall, read_classes
from mintorus.torus.frequencies import Space
from mintorus.torus.functionals import Derivatives, Differences, FourierCoefficients, Mean
from tests.certificates.test_sobolev import every_kind, points, zero

TAU = 2 * np.pi


def test_between_two_samples_the_band_is_the_interpolation_remainder():
    data = mt.Samples(np.arange(0, 360, 30), np.zeros(12), period=360)
    cert = certify(zero(data.domain), data, curvature=0.002, noise=0.01)
    x = np.linspace(0, 30, 13)
    np.testing.assert_allclose(cert.band(x)[1], 0.01 + 0.001 * x * (30 - x), atol=1e-9)
    assert 0.235 <= cert.worst_case <= 0.235 * 1.01


def test_the_band_is_the_linear_programs():
    rng = np.random.default_rng(0)
    x, z = rng.uniform([0, 0], [TAU, 3], (2, 40, 2))
    data = mt.Samples(x, np.sin(x[:, 0]) + x[:, 1] ** 2 / 4, period=["2pi", "0:3"])
    band = certify(zero(data.domain), data, curvature=[1.5, 0.7], noise=0.01).band(z[:8])
    for point, lower, upper in zip(z, *band, strict=False):
        runs = np.vstack([x - point + [turn, 0] for turn in (-TAU, 0, TAU)])
        rows, y = np.column_stack([runs, np.ones(120)]), np.tile(data.y, 3)
        room = 0.01 + runs**2 @ [1.5, 0.7] / 2
        program = (np.vstack([rows, -rows]), np.r_[room + y, room - y])
        ends = [s * linprog([0, 0, s], *program, bounds=(None, None)).fun for s in (1, -1)]
        np.testing.assert_allclose([lower, upper], ends, atol=1e-6)


@pytest.mark.parametrize("period", ["7", "0:7"])
def test_the_floor_is_the_largest_second_divided_difference(period):
    x = np.sort(np.random.default_rng(1).uniform(0, 7, 30))
    y = np.cos(2 * TAU * x / 7)
    data = mt.Samples(x, y, period=period)
    if period == "7":
        x, y = np.r_[x, x[:2] + 7], np.r_[y, y[:2]]
    least = np.abs(2 * np.diff(np.diff(y) / np.diff(x)) / (x[2:] - x[:-2])).max()
    for start in (0, 1, 1e6):
        assert CurvatureBound(start).smallest(data, noise=0).bound == pytest.approx(least, rel=1e-4)
    with pytest.raises(mt.AssumptionError, match=r"rows \d+, \d+ and \d+: .*floor"):
        certify(zero(data.domain), data, curvature=0.999 * least, noise=0)


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1, 1e6)])
def test_a_parabola_on_the_edge_of_the_class(scale, offset):
    def f(x):
        return offset + scale * ((x - 1) ** 2).sum(axis=1)

    x = np.random.default_rng(2).uniform(0, 3, (30, 2))
    data = mt.Samples(x, f(x), period="0:3")
    certify(zero(data.domain), data, curvature=2 * scale, noise=0).check(f, x[::-1] * 0.99)


def test_samples_that_leave_the_slope_open():
    data = mt.Samples([1.0], [0.0], period="0:3")
    with pytest.raises(mt.InputError, match="not spread along x"):
        certify(zero(data.domain), data, curvature=1, noise=0).band(2.0)
    steep = mt.Samples([0, 1e-6, 2e-6], [0, 1, 2], period="0:1")
    certify(zero(steep.domain), steep, curvature=1, noise=0).check(lambda x: 1e6 * x)


@settings(max_examples=15)
@given(
    st.sampled_from([["360"], ["2:5"], ["1", "-1:0"]]),
    st.sampled_from([WStarBall, SlopeBound, CurvatureBound]),
    st.sampled_from([0, 0.05]),
    st.integers(0, 99),
)
def test_members_stay_in_the_band_on_every_functional(period, kind, noise, seed):
    domain, rng = mt.Domain.of(len(period), period), np.random.default_rng(seed)
    space = Space.of(domain, 3)
    f = mt.TrigPolynomial(domain, space, rng.normal(size=space.size))
    x = points(domain, 60, rng)
    data = mt.Samples(x, f(x) + rng.choice([-noise, noise], 60), domain=domain)
    assumed = kind(kind(1).size_of(f))
    assert read_classes(**assumed.to_dict()) == (assumed,)
    cert = certify(f, data, assumed, noise=noise)
    for functional in every_kind(domain, rng, 2):
        lower, upper = cert.band_of(functional)
        assert np.all((lower <= functional(f)) & (functional(f) <= upper))


def test_functionals_of_a_function_with_bounded_slope():
    data = mt.Samples([0, 180], [5, 5], period=360)
    cert = certify(zero(data.domain), data, slope=1 / 90, noise=0)
    np.testing.assert_allclose(cert.band_of(Mean()), [4.5, 5.5], atol=1e-3)
    np.testing.assert_allclose(cert.band_of(Differences([99, 270], 90))[1], [0.1, 2], atol=1e-9)
    triangle = 8 / np.pi**2  # the first coefficient of the triangle wave
    np.testing.assert_allclose(cert.band_of(FourierCoefficients(1, "sine"))[1], triangle, atol=2e-3)


def with_gradients(f, x, noise, slope_noise, rng):
    def measured(functional, most):
        return functional(f) + rng.choice([-most, most], len(x))

    each = [Derivatives(x, axis) for axis in range(f.domain.q)]
    observed = [mt.Observations(d, measured(d, slope_noise), noise=slope_noise) for d in each]
    return mt.Samples(x, measured(mt.Values(x), noise), domain=f.domain, observations=observed)


def test_observed_derivatives_halve_the_band():
    x = np.arange(0, 360, 30)
    level = mt.Observations(Derivatives(x), np.zeros(12), noise=0)
    data = mt.Samples(x, np.zeros(12), period=360, observations=[level])
    cert = certify(zero(data.domain), data, curvature=0.002, noise=0)
    # Parabolas that turn at a quarter and at three quarters of the way attain C h^2 / 16.
    np.testing.assert_allclose(cert.band([15, 3])[1], [0.1125, 0.009], atol=1e-9)
    np.testing.assert_allclose(cert.band_of(Derivatives(33))[1], 0.006, atol=1e-9)
    assert 0.09 < cert.least_radius <= 0.1125
    assert "and the observations 'derivatives'" in " ".join(str(cert).split())
    rough = certify(zero(data.domain), data, slope=1, noise=0)
    assert "but not the observations 'derivatives'" in " ".join(str(rough).split())


@pytest.mark.parametrize("period", [["360"], ["2:5"], ["1", "-1:0"], ["360", "7"]])
@pytest.mark.parametrize("noise", [0, 0.01])
def test_members_stay_in_the_band_of_their_gradients(period, noise):
    domain, rng = mt.Domain.of(len(period), period), np.random.default_rng(3)
    space = Space.of(domain, 3)
    f = mt.TrigPolynomial(domain, space, rng.normal(size=space.size))
    data = with_gradients(f, points(domain, 12**domain.q, rng), noise, noise / 10, rng)
    assumed, z = CurvatureBound(CurvatureBound(1).size_of(f)), points(domain, 500, rng)
    cert = certify(f, data, assumed, noise=noise)
    for functional in (mt.Values(z), Derivatives(z, 0), Derivatives(data.x, domain.q - 1)):
        lower, upper = cert.band_of(functional)
        assert np.all((lower <= functional(f)) & (functional(f) <= upper))
    alone = certify(f, mt.Samples(data.x, data.y, domain=domain), assumed, noise=noise)
    assert np.diff(cert.band(z), axis=0).mean() < 0.9 * np.diff(alone.band(z), axis=0).mean()
