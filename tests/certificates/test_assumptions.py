"""Every class in one to three inputs; symmetry, band limits, RMS bounds, many data and margins."""

from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import linprog

import mintorus as mt
from mintorus.certificates.certificate import certify
from mintorus.certificates.classes.sobolev import ball
from mintorus.certificates.gaussian import ridge
from mintorus.torus.evaluation import design_matrix
from mintorus.torus.frequencies import Space
from mintorus.torus.symmetry import Mirror
from tests.certificates.test_sobolev import TAU, every_kind, points, zero

KINDS = {
    "slope": mt.SlopeBound(1),
    "w_star": mt.WStarBall(1),
    "curvature": mt.CurvatureBound(1),
    "sobolev": mt.SobolevBall(4, 1),
    "rms": mt.RmsBound(4, 1),
    "degree": mt.DegreeBound(1),
}
DOMAINS = [["360"], ["2:5"], ["7", "9"], ["1", "-1:0"], ["7", "6", "5"], ["7", "0:2", "5"]]


def member(domain, rng, mirror=None):
    """A random polynomial, with the symmetry if one is given."""
    space = Space.of(domain, 4 if domain.q == 1 else 2.1, symmetry=mirror and mirror.kind)
    f = mt.TrigPolynomial(domain, space, rng.normal(size=space.size))
    phases = np.exp(-1j * space.modes @ mirror.angles) if mirror else 1
    return mt.TrigPolynomial.from_amplitudes(domain, space.modes, f.amplitudes * phases)


def tightest(kind, f):
    return KINDS[kind].resized(KINDS[kind].size_of(f))


@pytest.mark.parametrize("errors", ["noise", "sigma"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("period", DOMAINS, ids=",".join)
def test_a_function_on_the_edge_of_its_class_breaks_no_bound(period, kind, errors, monkeypatch):
    monkeypatch.setattr(ridge, "MOST_COEFFICIENTS", 150)
    seed = DOMAINS.index(period) + list(KINDS).index(kind) + (errors == "sigma")
    domain, rng = mt.Domain.of(len(period), period), np.random.default_rng(seed)
    symmetry = [None, "even", "odd"][seed % 3] if len(domain.even) < domain.q else None
    stated = {"symmetry": symmetry, "about": symmetry and 1.3}
    f, x = member(domain, rng, Mirror.of(domain, **stated)), points(domain, 25 * domain.q, rng)
    drawn = rng.choice([-1, 1], len(x)) if errors == "noise" else rng.normal(size=len(x))
    stated |= {errors: 0.05} | ({"confidence": 0.9999} if errors == "sigma" else {})
    data = mt.Samples(x, f(x) + 0.05 * drawn, domain=domain)
    cert = certify(f * 0.99, data, tightest(kind, f), effort=0.004, **stated)
    cert.check(f, np.vstack([x, points(domain, 150, rng)]))
    cheap = (errors == "sigma" and kind in ("sobolev", "rms")) or kind == "degree" or domain.q == 1
    for functional in every_kind(domain, rng, 2)[: None if cheap else domain.q + 2]:
        lower, upper = cert.band_of(functional)
        assert np.all((lower <= functional(f)) & (functional(f) <= upper))


@pytest.mark.parametrize("symmetry", ["even", "odd"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_half_scan_gets_the_band_of_a_whole_one(kind, symmetry):
    domain, z = mt.Domain.of(1, 360), np.linspace(0, 360, 181)
    f = member(domain, np.random.default_rng(0), Mirror.of(domain, symmetry, 37))
    assumed = tightest(kind, f).scaled(1.5)

    def scan(count, **stated):
        x = 37 + 15.0 * np.arange(count)
        forces = mt.Observations(mt.Derivatives(x), f.derivative()(x), noise=1e-4)
        data = mt.Samples(x, f(x), period=360, observations=[forces])
        return np.array(certify(f, data, assumed, noise=1e-3, **stated).band(z, sharp=False))

    half, whole = scan(13, symmetry=symmetry, about=37), scan(24)
    assert ((half[0] <= f(z)) & (f(z) <= half[1])).all()
    assert (np.ptp(half, axis=0) <= 1.05 * np.ptp(whole, axis=0)).all()
    with pytest.raises(mt.AssumptionError, match="symmetry"):
        scan(24, symmetry=symmetry, about=47)


def test_mirror_images_that_disagree_are_named():
    data = mt.Samples([0, 60, 180, 300], [0, 1, 0, 1.5], period=360)
    with pytest.raises(mt.AssumptionError, match="rows 1 and 3: if f is even about x = 0"):
        certify(zero(data.domain), data, slope=1, noise=0.1, symmetry="even")


@pytest.mark.parametrize("kind", KINDS)
def test_under_random_noise_a_mirror_covers_the_unsampled_half(kind):
    domain, rng = mt.Domain.of(1, 360), np.random.default_rng(1)
    f, half = member(domain, rng, Mirror.of(domain, "even", 37)), np.linspace(37, 217, 200)
    radii = []
    for x, stated in (half, {"symmetry": "even", "about": 37}), (2 * half, {}):
        data = mt.Samples(x, f(x) + 0.1 * rng.normal(size=200), period=360)
        radii.append(certify(f, data, tightest(kind, f).scaled(1.5), sigma=0.1, **stated).radius)
    assert radii[0] < 1.1 * radii[1]


@pytest.mark.parametrize(("period", "degree"), [(["360"], 6), (["2:5"], 6), (["7", "0:1"], (3, 4))])
def test_the_band_of_a_band_limit_is_the_linear_programs(period, degree):
    domain, rng = mt.Domain.of(len(period), period), np.random.default_rng(2)
    space, (x, z) = Space.of(domain, degree), (points(domain, n, rng) for n in (60, 6))
    rows = design_matrix(space, domain.angles(x))
    y = rows @ rng.normal(size=space.size) + rng.uniform(-0.01, 0.01, 60) + 1000
    cert = certify(zero(domain), mt.Samples(x, y, domain=domain), degree=degree, noise=0.01)
    program = np.vstack([rows, -rows]), np.r_[y + 0.01, 0.01 - y]
    exact = [
        [sign * linprog(sign * row, *program, bounds=(None, None)).fun for sign in (1, -1)]
        for row in design_matrix(space, domain.angles(z))
    ]
    np.testing.assert_allclose(np.transpose(cert.band(z)), exact, atol=1e-6, rtol=0)


def test_a_band_limit_needs_no_radius_but_enough_samples():
    x = np.arange(0, 360, 24.0)
    data = mt.Samples(x, np.cos(np.radians(7 * x)), period=360)
    cert = mt.fit(data, "exact", degree=8).certify(degree=8, noise=0)
    assert cert.worst_case < 1e-8
    assert "no harmonic above 7" in str(cert)
    noisy = mt.fit(data, "exact", degree=8).certify(degree=8, noise=0.01)
    t = (np.arange(15) + 0.5) * TAU / 15
    lebesgue = np.abs(np.sin(7.5 * t) / np.sin(t / 2)).sum() / 15
    assert noisy.least_radius <= 0.01 * lebesgue <= noisy.worst_case <= 1.02 * noisy.least_radius
    with pytest.raises(mt.AssumptionError, match=r"rows .*`degree=7`"):
        certify(zero(data.domain), data, degree=7, noise=0.1)
    for errors in {"noise": 0.01}, {"sigma": 0.01}:
        with pytest.raises(mt.InputError, match="do not determine"):
            certify(zero(data.domain), data, degree=9, **errors)


@pytest.mark.parametrize(("period", "order"), [("360", 1), ("360", 2), ("360", 3)])
def test_the_rms_band_is_the_cone_programs(period, order):
    domain, rng = mt.Domain.of(1, period), np.random.default_rng(3)
    x, z = points(domain, 12, rng), points(domain, 4, rng)
    y = np.exp(np.sin(domain.angles(x)[:, 0]))
    data = mt.Samples(x, y - 1234.5, domain=domain)
    least = mt.RmsBound(order, 1).smallest(data, noise=0.01)
    space = Space.of(domain, 2000)
    scales = (np.maximum(space.frequencies[:, 0], 1) * TAU / 360) ** -order * np.sqrt(2)
    waves = design_matrix(space, domain.angles(np.vstack([x, z])))[:, :-1] * scales[:-1]
    u = cp.Variable(16)
    f = np.linalg.qr(waves.T, mode="r").T * least.bound @ u + cp.Variable()
    fits = cp.abs(f[:12] - y) <= 0.01

    def optimum(objective, *constraints):
        return cp.Problem(objective, [fits, *constraints]).solve(solver="CLARABEL")

    assert 1 <= optimum(cp.Minimize(cp.norm(u))) <= 1.01
    exact = [[optimum(s(t), cp.norm(u) <= 2) for t in f[12:]] for s in (cp.Minimize, cp.Maximize)]
    band = certify(zero(domain), data, least.scaled(2), noise=0.01).band(z, sharp=True)
    outside = (np.array(band) + 1234.5 - exact) * [[-1], [1]] / np.ptp(exact, axis=0)
    assert outside.min() >= -1e-6 and outside.max() < 0.02


def test_the_rms_of_a_derivative_is_in_the_user_s_units():
    domain = mt.Domain.of(2, ["360", "24"])
    f = mt.TrigPolynomial.from_amplitudes(
        domain, np.array([[3, 0], [0, 1], [0, 0]]), np.ones(3) + 0j
    )
    each = np.array([(3 * TAU / 360) ** 2, (TAU / 24) ** 2]) / np.sqrt(2)
    assert mt.RmsBound(2, each).size_of(f) == pytest.approx(each.max())
    data = mt.Samples([[0, 0]], [3], domain=domain)
    assert certify(f, data, rms=[2, *each], noise=0).classes == (mt.RmsBound(2, each),)
    for rms, words in ((2.5, 1), "whole"), ((1, 1), "order above 1"), (2, "an order and"):
        with pytest.raises(mt.InputError, match=words):
            certify(f, data, rms=rms, noise=0)


def test_an_rms_bound_serves_as_a_model_class_and_a_band_limit_does_not():
    x = np.arange(0, 360, 30.0)
    data = mt.Samples(x, 100 + np.cos(np.radians(x)), period=360)
    fit = mt.fit(data, "optimal", assume={"rms": (2, 1e-3), "noise": 0})
    assert fit.findings["size"] == pytest.approx((TAU / 360) ** 2 / np.sqrt(2), rel=1e-3)
    assert mt.fit(data, "optimal", assume={"degree": 3, "noise": 0}).certificate.radius < 1e-9
    with pytest.raises(mt.InputError, match="no norm"):
        mt.fit(data, "optimal", model_class={"degree": 3}, noise=0)


def test_a_network_is_certified_again_under_the_same_assumptions():
    x = np.arange(0, 181, 20.0)
    assume = {"curvature": 1e-3, "symmetry": "even", "sigma": 0.01}
    data = mt.Samples(x, np.cos(np.radians(x)), period=360)
    fit = mt.fit(data, "least-squares", degree=3, symmetry="even", assume=assume)
    again = mt.network(fit, tol=1e-4).certificate
    assert again.confidence == 0.95
    assert again.worst_case == pytest.approx(fit.certificate.worst_case, rel=0.02)


def test_on_an_interval_a_straight_line_is_free():
    data = mt.Samples([2, 3, 5], [20, 30, 50], period="2:5")
    for errors in {"noise": 1e-6}, {"sigma": 1e-6}:
        lower, upper = certify(zero(data.domain), data, rms=(2, 1e-6), **errors).band(4.5)
        assert 45 - 1e-3 < lower < 45 < upper < 45 + 1e-3


@pytest.mark.parametrize("kind", ["sobolev", "rms", "degree"])
@pytest.mark.parametrize("period", [["360"], ["7", "0:1"]], ids=",".join)
def test_many_data_are_thinned_to_those_that_matter(kind, period, monkeypatch):
    monkeypatch.setattr(ball, "KEPT_DATA", 300)
    domain, rng = mt.Domain.of(len(period), period), np.random.default_rng(4)
    f, x = member(domain, rng), points(domain, 20_000, rng)
    y, z = f(x) + rng.uniform(-0.1, 0.1, len(x)), points(domain, 100, rng)
    data, assumed = mt.Samples(x, y, domain=domain), tightest(kind, f).scaled(1.2)
    bands = [certify(f, each, assumed, noise=0.1).band(z) for each in (data, data.take(slice(300)))]
    assert ((bands[0][0] <= f(z)) & (f(z) <= bands[0][1])).all()
    assert np.ptp(bands[0], axis=0).mean() < 0.7 * np.ptp(bands[1], axis=0).mean()
    y[12345] += 1
    with pytest.raises(mt.AssumptionError, match="12345"):
        certify(f, mt.Samples(x, y, domain=domain), assumed, noise=0.1)


@pytest.mark.parametrize("tolerance", [0.3, 1.0, 40.0])
def test_the_margin_of_a_curvature_bound(tolerance):
    data = mt.Samples(np.arange(0, 360, 30), np.zeros(12), period=360)
    margin = certify(zero(data.domain), data, curvature=0.004, noise=0.1).margin(tolerance)
    exact = (tolerance - 0.1) * 8 / 30**2
    assert 0.95 * exact <= margin.classes[0].bound == pytest.approx(0.004 * margin.factor)
    assert margin.classes[0].bound <= exact
    assert margin.summary()["proved"] == ("That stands" in str(margin)) == (tolerance > 0.55)


def test_margins_that_have_no_number():
    fit = mt.fit(mt.read_samples(Path(__file__).parents[2] / "instances/butane.csv", 360))
    assert fit.certify(slope=0.3, noise=1e-5).margin(0.01).factor == 0
    assert fit.certify(degree=17, noise=0.01).margin(1).factor == np.inf


def test_the_report_leads_with_the_conclusion_and_keeps_the_theorem_for_regularized():
    data = mt.Samples([0, 90, 180, 270], [0, 1, 0, 1], period=360, y_name="energy")
    exact, paper = (mt.fit(data, name, degree=4) for name in ("exact", "regularized"))
    cert = exact.certify(slope=0.1, noise=0)
    assert str(cert).startswith("Guaranteed:\n  the fit is within")
    assert "true energy" in str(cert) and "W*" not in str(cert)
    assert "Theorem 3.3" in cert.report(theorem=True)
    assert "Theorem 3.3" in str(paper.certify(slope=0.1, noise=0))
