"""The bounds hold for functions of known norm, under every solver, and the checks can fail."""

import json
import subprocess
import sys
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mintorus as mt
from mintorus.certificates.certificate import certify
from mintorus.certificates.theorem import Functional, first_moment, grid_constant, training_constant

TAU = 2 * np.pi
NOISE = 0.01
SOLVERS = ["torus", *sorted({"ECOS", "SCS", "CLARABEL", "HIGHS"} & set(cp.installed_solvers()))]

# Each has slope at most 1, and f is its mean over the inputs, so the W* norm is 1.
PROFILES = {
    "smooth": lambda x: np.sin(2 * x + 1) / 2,
    "tent": lambda x: np.abs(x % TAU - np.pi),
    "cusp": lambda x: np.abs(np.cos(x)),
}


def known(profile, q, count=30, seed=0):
    def f(x):
        return PROFILES[profile](np.reshape(x, (-1, q))).mean(axis=1)

    rng = np.random.default_rng(seed)
    x = rng.uniform(0, TAU, (count, q))
    x[:, 0] *= 0.8  # leaves a gap
    return f, mt.Samples(x, f(x) + rng.choice([-NOISE, NOISE], count), period=TAU)


@pytest.fixture(scope="module")
def cusp():
    f, data = known("cusp", 1)
    return f, mt.fit(data, "regularized", degree=16)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("q", "degree"), [(1, 12), (2, 4), (3, 2)])
@pytest.mark.parametrize("profile", PROFILES)
def test_no_bound_is_broken(profile, q, degree, solver):
    f, data = known(profile, q)
    fit = mt.fit(data, "regularized", degree=degree, solver=solver)
    cert = fit.certify(w_star=1, noise=NOISE)
    assert cert.holds is True
    assert cert.theorem.value == pytest.approx(fit.objective)
    x = np.vstack([data.x, np.random.default_rng(1).uniform(0, TAU, (500, q))])
    lower, upper = cert.band(x)
    assert ((lower <= f(x)) & (f(x) <= upper)).all()
    furthest = np.maximum(upper - fit(x), fit(x) - lower)
    chain = [np.abs(f(x) - fit(x)), furthest + 1e-15, cert.theorem_bound(x), cert.paper_bound(x)]
    assert (np.diff(chain, axis=0) >= 0).all()
    np.testing.assert_allclose(cert.error_bound(x), furthest, atol=1e-9)
    if solver == "torus":
        assert chain[1].max() <= cert.worst_case <= 1.02 * cert.error_bound(cert.worst_point)


@pytest.mark.parametrize(
    "options", [{"slack": 0.2}, {"weight": 20}, {"weight": 0.01}, {"grid_factor": 8}]
)
def test_the_theorem_follows_the_options(options):
    f, data = known("tent", 1)
    cert = mt.fit(data, "regularized", degree=12, **options).certify(w_star=1, noise=NOISE)
    assert cert.holds is True
    cert.check(f)


def test_a_corrupted_polynomial_fails_the_theorem_but_keeps_true_bounds(cusp):
    f, fit = cusp
    bad = replace(fit.model, coefficients=fit.model.coefficients + 0.05)
    cert = replace(fit, model=bad).certify(w_star=1, noise=NOISE)
    assert (cert.holds, cert.failed) == (False, True)
    assert "FAILS" in str(cert)
    cert.check(f)
    with pytest.raises(mt.InputError, match=r"\(3.14\)"):
        cert.paper_bound(0.0)
    assert not certify(bad, fit.samples, w_star=1, noise=NOISE, functional=Functional(16)).failed


def test_check_catches_a_function_that_hides_in_the_gap(cusp):
    f, fit = cusp
    cert = fit.certify(w_star=1, noise=NOISE)
    with pytest.raises(mt.CheckError, match="above the band"):
        cert.check(lambda x: f(x) + 5 * np.maximum(0.4 - np.abs(x - 5.7), 0))


def test_the_constants():
    moments = [first_moment(m) for m in (0, 1, 2, 3, 10)]
    np.testing.assert_allclose(
        moments, [1.570796, 0.934177, 0.67048, 0.521173, 0.206133], atol=1e-6
    )
    t = (np.arange(20000) + 0.5) * np.pi / 20000
    kernel = np.abs(np.exp(1j * np.outer(t, range(8))) @ np.sin(np.arange(1, 9) * np.pi / 9)) ** 2
    assert first_moment(7) == pytest.approx(t @ kernel / kernel.sum())
    table = [training_constant(N, q) for N, q in [(2, 1), (16, 2), (2, 4), (256, 3)]]
    np.testing.assert_allclose(table, [2.868, 4.038, 4.142, 5.177], atol=1e-3)
    assert grid_constant(5, 1, 16) == pytest.approx(np.sqrt(2))
    assert grid_constant(5, 1, 8) == np.inf


def test_the_norm_is_enclosed(cusp):
    _, fit = cusp
    low, high = fit.certify(w_star=1, noise=NOISE).model_norm
    fine = np.abs(fit.polynomial.derivative()(np.linspace(0, TAU, 200001))).max()
    assert low * (1 - 1e-6) <= fine <= high <= 1.001 * low


def test_the_radius_of_an_even_grid_is_half_a_step_times_the_slope():
    data = mt.Samples(np.arange(0, 360, 30), np.zeros(12), period=360)
    cert = mt.fit(data, "exact").certify(slope=0.1, noise=0.25)
    assert 1.75 <= cert.radius <= 1.75 * 1.01
    assert 1 <= cert.optimality <= 1.02
    assert cert.separation == pytest.approx(TAU / 12)
    region = cert.region(0.75)
    assert 1 / 3 - 1e-3 < region.share <= 1 / 3
    np.testing.assert_allclose([region.low[1, 0], region.high[1, 0]], [25, 35], atol=1e-3)
    assert region.contains([34.9, 35.1]).tolist() == [True, False]
    assert cert.region(0.1).share == 0


def test_a_region_holds_throughout_its_boxes():
    rng = np.random.default_rng(0)
    x = rng.uniform([0, 2], [360, 5], (60, 2))
    data = mt.Samples(x, np.cos(np.radians(x[:, 0])) + x[:, 1], period=["360", "2:5"])
    cert = mt.fit(data, "regularized", degree=4).certify(slope=[0.02, 1], noise=0)
    region = cert.region(0.6)
    assert region.contains(rng.uniform(region.low, region.high)).all()
    inside = region.contains(rng.uniform([0, 2], [360, 5], (10000, 2))).mean()
    assert 0.1 < inside - 0.05 < region.share < inside + 0.01


@given(
    st.sampled_from([1e-9, 1, 1e9]),
    st.sampled_from([0, 1e6]),
    st.integers(-3, 3),
    st.sampled_from([1, 360, TAU]),
)
def test_units_order_and_whole_periods_change_nothing(cusp, scale, offset, turns, period):
    _, fit = cusp
    data, x = fit.samples, np.linspace(0, TAU, 50)
    cert = fit.certify(slope=1, noise=NOISE)
    unit = period / TAU
    moved = mt.Samples(
        data.x[::-1] * unit + turns * period, scale * (data.y[::-1] + offset), period
    )
    coefficients = fit.model.coefficients.copy()
    coefficients[-1] += offset
    model = mt.TrigPolynomial(moved.domain, fit.model.space, scale * coefficients)
    other = certify(
        model, moved, slope=scale / unit, noise=scale * NOISE, functional=Functional(16)
    )
    assert other.holds
    np.testing.assert_allclose(other.error_bound(x * unit) / scale, cert.error_bound(x), atol=1e-8)
    assert other.worst_case / scale == pytest.approx(cert.worst_case, rel=0.01)


def test_any_model_with_slope_bounds_can_be_certified():
    f, data = known("tent", 2)

    class Exact:
        domain, rounding, at_angles = data.domain, 1e-15, staticmethod(f)

        def slope_bounds(self):
            return np.array([0.5, 0.5])

    cert = certify(Exact(), data, slope=0.5, noise=NOISE)
    cert.check(f)
    assert cert.holds is None
    assert "no single spherical degree" in cert.report(theorem=True)


def test_reports(cusp):
    data = mt.Samples([0, 1, 2], [0, 1, 0], period=3, names=["<b>"])
    cert = mt.fit(data, "exact").certify(slope=2, noise=0)
    assert "<b>" not in cert._repr_html_()
    assert "|df/d<b>| is at most 2" in str(cert)
    cert = cusp[1].certify(w_star=1, noise=NOISE)
    summary = json.loads(json.dumps(cert.summary(), allow_nan=False))
    assert summary["holds"] is True
    assert summary["degree_times_separation"] == 16 * cert.separation
    assert summary["share_above_noise"] == np.mean(np.abs(cusp[1].residuals) > NOISE)
    printed = float(str(cert).split("the fit is within ")[1].split()[0])
    assert cert.worst_case <= printed <= 1.001 * cert.worst_case


@pytest.mark.parametrize(
    ("assumed", "words"),
    [
        ({"slope": 1}, "needs `noise`"),
        ({"noise": 0}, "needs an assumption"),
        ({"slope": 1, "noise": -1}, "`noise` must be"),
        ({"slope": [1, 2], "noise": 0}, "2 entries for 1 inputs"),
        ({"slope": [], "noise": 0}, "`slope` must be"),
        ({"w_star": np.nan, "noise": 0}, "`w_star` must be"),
        ({"w_star": 1e300, "noise": 0}, "too large"),
        ({"slop": 1, "noise": 0}, "`slop` is no assumption"),
    ],
)
def test_bad_settings(cusp, assumed, words):
    with pytest.raises(mt.InputError, match=words):
        cusp[1].certify(**assumed)


def test_certificates_do_not_import_cvxpy():
    code = "import sys, mintorus.certificates.certificate; sys.exit('cvxpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
