"""The lower bound on the radius, against radii that are known, and the searches of the domain."""

import cvxpy as cp
import numpy as np
import pytest

import mintorus as mt
from mintorus.certificates.certificate import certify
from mintorus.certificates.classes import CurvatureBound, SlopeBound, SobolevBall, WStarBall
from mintorus.certificates.classes.sobolev import basis
from mintorus.certificates.gauge import SmoothedGauge
from mintorus.torus.frequencies import Space
from tests.certificates.test_sobolev import TAU, matern, zero


def scattered(count, noise, seed=0, q=1):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, TAU, (count, q))
    return mt.Samples(x, np.exp(np.sin(x.sum(axis=1))) + rng.uniform(-noise, noise, count), TAU)


def flat(**assumed):
    data = mt.Samples(np.arange(0, 360, 30), np.zeros(12), period=360)
    return certify(zero(data.domain), data, **assumed)


def test_curvature_on_an_even_grid():
    # The Euler spline, of parabolas that alternate in sign, attains C h^2 / 8.
    cert = flat(curvature=0.002, noise=0)
    assert 0.8 * 0.225 <= cert.least_radius <= 0.225
    assert cert.optimality == cert.worst_case / cert.least_radius
    assert "times the best possible" in str(cert)


def test_two_classes_that_both_bind():
    # With slopes up to L, the parabolas are entered along straight lines: L h / 2 - L^2 / 2C.
    cert = flat(curvature=0.002, slope=0.02, noise=0)
    assert 0.8 * 0.2 <= cert.least_radius <= 0.2


@pytest.mark.parametrize("idle", [{"w_star": 100}, {"slope": 9}])
def test_a_class_that_changes_nothing(idle):
    tight = {"slope": 0.1} if "w_star" in idle else {"w_star": 0.1 * 360 / TAU}
    assert 1.74 <= flat(**tight, **idle, noise=0.25).least_radius <= 1.75


def test_an_observation_that_the_band_ignores_still_binds_the_members():
    pinned = mt.Observations(mt.Values(np.arange(15, 360, 30)), np.zeros(12), noise=0)
    data = mt.Samples(np.arange(0, 360, 30), np.zeros(12), period=360, observations=[pinned])
    cert = certify(zero(data.domain), data, slope=0.1, noise=0)
    assert cert.least_radius <= 0.75 < 1.5 <= cert.radius


@pytest.mark.parametrize(("q", "s", "noise"), [(1, 1, 0), (1, 3, 0.05), (2, 2, 0.1)])
def test_sobolev_members_are_no_further_apart_than_the_cone_programs_allow(q, s, noise):
    data = scattered(20, noise, q=q)
    ball = SobolevBall(s, 1).smallest(data, noise=noise).scaled(1.5)
    cert = certify(zero(data.domain), data, ball, noise=noise, effort=0.02)
    nodes = np.vstack([data.x, cert._widest.angles])
    u = cp.Variable(21)
    f = np.linalg.cholesky(matern(nodes, nodes, s)) @ u
    member = [cp.abs(f[:20] - data.y) <= noise, cp.norm(u) <= ball.radius]
    tops = [cp.Problem(cp.Maximize(t * f[20]), member).solve(solver="CLARABEL") for t in (-1, 1)]
    assert 0.98 * sum(tops) / 2 <= cert.least_radius <= sum(tops) / 2


def test_at_the_floor_no_multiple_is_claimed():
    data = mt.Samples([0, 180], [0, 18], period=360)  # only the triangle wave fits
    cert = certify(zero(data.domain), data, slope=0.1, noise=0)
    assert cert.optimality is None
    assert "is unknown" in str(cert)


def test_the_gauge_has_its_gradient():
    domain, rng = mt.Domain.of(2, ["360", "2:5"]), np.random.default_rng(0)
    space = Space.of(domain, 4)
    c, step = rng.normal(size=(2, space.size))
    f = mt.TrigPolynomial(domain, space, c)
    kinds = [WStarBall(1), SlopeBound(1), CurvatureBound([1, 9]), SobolevBall(2, 1)]
    gauge = SmoothedGauge([each.resized(each.size_of(f)) for each in kinds], domain, space)
    slope = (gauge(c + 1e-6 * step)[0] - gauge(c - 1e-6 * step)[0]) / 2e-6
    assert gauge(c)[1] @ step == pytest.approx(slope, rel=1e-5)


def test_taking_columns_in_gradually_finds_the_same_floor(monkeypatch):
    data = scattered(500, 0.3)
    gradual = SobolevBall(4, 30).smallest(data, noise=0.3).radius
    monkeypatch.setattr(basis, "FIRST_COLUMNS", 10**4)
    assert SobolevBall(4, 30).smallest(data, noise=0.3).radius == pytest.approx(gradual, rel=1e-6)


def bulging(seed):
    data = scattered(12, 0.02, seed)
    kinds = [SobolevBall(3, 1), CurvatureBound(1), SlopeBound(1)]
    classes = [each.smallest(data, noise=0.02).scaled(1.5) for each in kinds]
    return mt.fit(data, "exact"), classes


def test_the_error_bound_never_passes_the_worst_case_whatever_is_asked_first():
    fit, classes = bulging(seed=13)
    x = np.linspace(0, TAU, 4001)
    first, second = (fit.certify(*classes, noise=0.02) for _ in range(2))
    errors = first.error_bound(x)
    lower, upper = first.band(x)
    assert errors.max() == first.worst_case < np.maximum(upper - fit(x), fit(x) - lower).max()
    second.region(first.worst_case / 2)
    assert (second.radius, second.worst_case) == (first.radius, first.worst_case)
    np.testing.assert_array_equal(second.error_bound(x), errors)


def test_more_effort_tightens_a_search_that_ran_out():
    data = scattered(60, 0, q=2)
    fit = mt.fit(data, "exact")
    hasty, patient = (fit.certify(sobolev=(2, 60), noise=0, effort=e) for e in (1e-3, 0.05))
    assert patient.worst_case < hasty.worst_case
    assert "`effort`" in str(hasty)
    with pytest.raises(mt.InputError, match="effort"):
        fit.certify(slope=9, noise=0, effort=0)
    with pytest.raises(mt.InputError, match="known function"):
        hasty.check(3)


def test_the_gram_matrix_finds_the_same_band_where_noise_hides_its_rounding(monkeypatch):
    data, z = scattered(80, 0.01, q=2), np.random.default_rng(1).uniform(0, TAU, (20, 2))
    accurate = certify(zero(data.domain), data, sobolev=(3, 30), noise=0.01).band(z)
    monkeypatch.setattr(basis, "GRAM_FROM", 0)
    monkeypatch.delattr(basis, "_from_root")
    quick = certify(zero(data.domain), data, sobolev=(3, 30), noise=0.01).band(z)
    np.testing.assert_allclose(quick, accurate, atol=1e-4)
