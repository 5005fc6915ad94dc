"""Arithmetic, derivatives, integrals and slices against values, differences and quadrature."""

import math

import numpy as np
import pytest

from mintorus import InputError, LimitError
from mintorus.torus.domain import Domain
from mintorus.torus.grids import mesh
from mintorus.torus.kernels import Kernel
from tests.torus.calculus.cases import SHAPES, exact, random_points, random_polynomial, series


@pytest.mark.parametrize("shape", [*SHAPES, ([5], 300, None), ([5, "1:2"], 14, None)])
def test_arithmetic_acts_on_values(shape):
    T, S = random_polynomial(*shape), random_polynomial(shape[0], 2.5, seed=4)
    x = random_points(T.domain, 20)
    t, s = T(x), S(x)
    for polynomial, values in [
        (T + S, t + s),
        (T + T, 2 * t),
        (3 - T / 4, 3 - t / 4),
        (np.float64(2) * T - S - np.uint8(1), 2 * t - s - 1),
        (sum([T, S, -T]), s),
        (T * S, t * s),
        (T * T, t * t),
        (S**3, s**3),
        (T**0, t**0),
    ]:
        assert polynomial(x) == pytest.approx(values, abs=1e-10)


def test_a_product_keeps_a_sparse_set_sparse():
    wave = series([1] * 6, {(900,) * 6: 1})
    record = (wave * wave).to_dict()
    terms = dict(zip(map(tuple, record["frequencies"]), record["cosine"], strict=True))
    assert {k: c for k, c in terms.items() if c} == {(1800,) * 6: 0.5, (0,) * 6: 0.5}


def test_arithmetic_refuses_what_has_no_meaning():
    T = series([360], {1: 1})
    with pytest.raises(InputError, match="period 180"):
        T + series([180], {1: 1})
    for attempt in lambda: T / 0, lambda: T / T, lambda: T**-1, lambda: T**0.5, lambda: T * np.nan:
        with pytest.raises(InputError):
            attempt()
    with pytest.raises(LimitError):
        series([1], {60_000: 1}) ** 2
    with pytest.raises(TypeError):
        T + "1"


@pytest.mark.parametrize("shape", SHAPES)
def test_gradient_and_hessian_match_differences(shape):
    T = random_polynomial(*shape)
    x = random_points(T.domain, 5)
    for j, step in enumerate(np.diag(1e-6 * T.domain.per_radian)):
        slope = (exact(T, x + step) - exact(T, x - step)) / (2 * step[j])
        assert T.gradient(x)[:, j] == pytest.approx(slope.astype(float), rel=1e-6)
        bend = (T.gradient(x + step) - T.gradient(x - step)) / (2 * step[j])
        assert T.hessian(x)[:, j] == pytest.approx(bend, rel=1e-5)
        assert T.derivative(j, order=2)(x) == pytest.approx(bend[:, j], rel=1e-5)


def test_derivatives_at_the_ends_of_an_interval():
    cubic = series(["0:4"], {3: 1})  # 4 u^3 - 3 u, with u = x / 2 - 1
    assert cubic.gradient([0, 4]).ravel() == pytest.approx([4.5, 4.5])
    assert cubic.hessian(4.0).tolist() == [[pytest.approx(6)]]
    assert series(["-1:1"], {20_000: 1}).derivative()(1.0) == pytest.approx(20_000**2)
    assert cubic.derivative(order=5)(1.0) == 0


@pytest.mark.parametrize("shape", SHAPES[:-1])
def test_integrals_match_gauss_quadrature(shape):
    T = random_polynomial(*shape)
    nodes, weights = np.polynomial.legendre.leggauss({1: 120, 2: 70, 3: 30}[T.domain.q])

    def quadrature(low, high):
        half = (high - low) / 2
        values = T(mesh(low[:, None] + half[:, None] * (nodes + 1)))
        for _ in half:
            values = values @ weights
        return values * half.prod()

    low, high = random_points(T.domain, 2)
    assert T.integral(low, high) == pytest.approx(quadrature(low, high), rel=1e-9)
    low, high = np.array([e.interval or (0, e.period) for e in T.domain.inputs], float).T
    assert T.integral() == pytest.approx(quadrature(low, high), rel=1e-9, abs=1e-12)
    assert T.mean() == pytest.approx(T.integral() / math.prod(high - low), abs=1e-12)


def test_an_integral_far_from_zero_or_over_a_short_arc_stays_accurate():
    T = series([360], {1: 1})
    assert T.integral(3.6e14, 3.6e14 + 90) == pytest.approx(180 / np.pi, rel=1e-14)
    assert T.integral(60, 60 + 2**-30) == pytest.approx(2**-31, rel=1e-10)


def test_integrating_one_input_leaves_the_others():
    T = random_polynomial([360, "1:3", 7], 3)
    inner = T.integral(1.5, 2, axis="x2")
    assert inner.domain.names == ("x1", "x3")
    assert inner.integral([0, 1], [50, 2]) == pytest.approx(T.integral([0, 1.5, 1], [50, 2, 2]))
    assert T.mean(0).mean("x2").mean("x3") == pytest.approx(T.mean())


@pytest.mark.parametrize("shape", SHAPES[3:])
def test_a_slice_has_the_same_values(shape):
    T = random_polynomial(*shape)
    x = random_points(T.domain, 6)
    for j, name in enumerate(T.domain.names):
        x[:, j] = x[0, j]
        assert T.slice(**{name: x[0, j]})(np.delete(x, j, axis=1)) == pytest.approx(T(x))
    assert T.slice(dict(enumerate(x[0]))) == pytest.approx(T(x[0]))


def test_slices_and_integrals_refuse_bad_limits():
    T = random_polynomial([360, "0:1"], 3)
    for attempt in [
        lambda: T.slice(z=1),
        lambda: T.slice(x2=2),
        lambda: T.slice(x1=[1, 2]),
        lambda: T.slice({0: 1}, x1=2),
        lambda: T.integral(0, 1),
        lambda: T.integral([0, 0]),
        lambda: T.integral(0, 2, axis=1),
        lambda: T.integral(0, np.inf, axis=0),
    ]:
        with pytest.raises(InputError):
            attempt()


def test_a_vast_power_is_refused_before_any_product(monkeypatch):
    T = Kernel(Domain.of(2, 360), 30).polynomial
    monkeypatch.delattr("mintorus.torus.calculus.algebra.product")
    with pytest.raises(LimitError, match="terms in the product"):
        T**1000
