import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mintorus as mt
from mintorus.certificates.classes import SobolevBall
from mintorus.certificates.stability import lowest_missing
from mintorus.torus.evaluation import design_matrix
from mintorus.torus.frequencies import Space
from mintorus.torus.functionals import Averages, Derivatives, Observations
from tests.estimators.recovery.cases import (
    GRID,
    TAU,
    centre,
    design,
    kernel,
    member,
    scattered,
    sobolev_norm,
)


def uneven(f, count=14):
    x = np.random.default_rng(3).uniform(0, 5.5, count)
    return mt.Samples(x, f(x), period=TAU)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_fit_is_ordinary_least_squares(weighted):
    x, y = uneven(member(0, 2)).x[:, 0], uneven(member(0, 2)).y
    sigma = np.linspace(0.1, 1, len(x)) if weighted else np.ones(len(x))
    fit = mt.fit(
        mt.Samples(x, y, TAU, sigma=sigma if weighted else None), "least-squares", degree=4
    )
    expected, (objective,), *_ = np.linalg.lstsq(design(x, 4) / sigma[:, None], y / sigma)
    np.testing.assert_allclose(fit(GRID), design(GRID, 4) @ expected, atol=1e-10)
    assert fit.optimal
    assert fit.objective == pytest.approx(objective)


def test_mu_is_one_over_the_cosine_of_the_largest_angle():
    samples = uneven(np.sin)
    x = samples.x[:, 0]
    A, K = design(x, 4), kernel(x, x, 1)
    mu = np.linalg.eigvalsh(A.T @ np.linalg.solve(K, A))[0] ** -0.5
    projector = np.linalg.norm(np.linalg.pinv(A) @ np.linalg.cholesky(K), 2)
    plain, best = (mt.fit(samples, "least-squares", degree=4, orthonormal=o) for o in (False, True))
    assert mu <= plain.findings["mu"] <= 1.001 * mu < projector
    assert projector <= plain.findings["amplification"] <= 1.001 * projector
    assert best.findings["amplification"] == pytest.approx(mu, rel=1e-3)


def test_some_function_attains_mu():
    """It is the part, outside W, of the member of the space that the data see least."""
    x = uneven(np.sin).x[:, 0]
    A, K = design(x, 4), kernel(x, x, 1)
    worst = np.linalg.eigh(A.T @ np.linalg.solve(K, A))[1][:, 0]
    f = design(GRID, 4) @ worst - kernel(GRID, x, 1) @ np.linalg.solve(K, A @ worst)
    fit = mt.fit(mt.Samples(x, 0 * x, period=TAU), "least-squares", degree=4, orthonormal=True)
    tail = np.fft.irfft(np.fft.rfft(f) * (np.arange(2049) >= 4))
    ratio = sobolev_norm(f - fit(GRID), 1) / sobolev_norm(tail, 1)
    assert 0.99 * fit.findings["mu"] <= ratio <= 1.001 * fit.findings["mu"]


@given(st.integers(0, 1000), st.sampled_from([0, 0.01]), st.booleans(), st.booleans())
def test_the_bound_holds_on_members_of_the_class(seed, noise, orthonormal, improved):
    f, ball = member(seed, 2, 0.99), SobolevBall(2, 1.0)
    options = {"orthonormal": orthonormal, "improved": improved, "model_class": ball}
    fit = mt.fit(scattered(f, 15, seed, noise), "least-squares", degree=5, noise=noise, **options)
    assert fit.findings["distance"] == pytest.approx(26**-0.5)
    assert sobolev_norm(f(GRID) - fit(GRID), 1) <= fit.findings["error_bound"] < 0.5


@pytest.mark.parametrize("improved", [False, True])
def test_an_aliased_wave_nearly_attains_the_bound(improved):
    x, ball = np.arange(9) * TAU / 9, SobolevBall(2, 26.001 / 2**0.5)
    samples = mt.Samples(x, np.cos(5 * x), period=TAU)
    fit = mt.fit(samples, "least-squares", degree=5, improved=improved, model_class=ball, noise=0)
    error = sobolev_norm(np.cos(5 * GRID) - fit(GRID), 1)
    assert 0.8 * fit.findings["error_bound"] <= error <= fit.findings["error_bound"]


def test_the_bound_counts_observations_and_their_noise():
    f, x = member(1, 3, 0.99), np.arange(6) * TAU / 6
    means = Averages(x, x + 0.7)

    slopes = Observations(Derivatives(x), f.derivative()(x) + 0.02)
    samples = mt.Samples(x, f(x), TAU, observations=[slopes, Observations(means, means(f))])

    def fit_with(noise):
        assume = {"sobolev": [3, 1], "noise": 0, "derivative_noise": noise}
        return mt.fit(samples, "least-squares", degree=5, assume=assume)

    fit = fit_with(0.02)
    assert fit.settings["error_order"] == 2
    assert sobolev_norm(f(GRID) - fit(GRID), 2) <= fit.findings["error_bound"]
    assert fit.findings["error_bound"] < fit_with(0.04).findings["error_bound"]
    assert "error_bound" not in fit_with(None).findings


def test_the_improved_estimate_adds_the_projection_of_the_residual():
    f = member(2, 2)
    samples, options = scattered(f, 15), {"degree": 4, "error_order": 2}
    plain = mt.fit(samples, "least-squares", **options)
    improved = mt.fit(samples, "least-squares", improved=True, **options)
    step = centre(samples, 2, plain.residuals)
    assert np.abs(improved(GRID) - plain(GRID) - step).max() < 1e-3 * np.abs(step).max()
    assert improved.training_error < 1e-10
    assert improved.findings["mu"] == plain.findings["mu"]
    assert sobolev_norm(f(GRID) - improved(GRID), 2) < sobolev_norm(f(GRID) - plain(GRID), 2)


@pytest.mark.parametrize(("count", "degree"), [(8, 5), (8, 40)])
def test_mu_is_infinite_for_more_coefficients_than_data(count, degree):
    fit = mt.fit(scattered(np.sin, count), "least-squares", degree=degree)
    assert fit.findings["mu"] is None
    assert fit.training_error < 1e-9
    assert "do not determine" in fit.notes[-1]


@pytest.mark.parametrize(
    "space", [{"frequencies": [3, 6]}, {"frequencies": [1, 6, 12]}, {"degree": 7}, {"degree": 30}]
)
@pytest.mark.parametrize("digits", [17, 8])
def test_waves_that_vanish_at_the_samples_are_left_out(space, digits):
    x = np.arange(12) * TAU / 12
    y = np.random.default_rng(0).normal(size=12)
    fit = mt.fit(mt.Samples(x.round(digits), y, period=TAU), "least-squares", **space)
    rows = design_matrix(fit.polynomial.space, x[:, None])
    expected = np.linalg.lstsq(rows, y, rcond=1e-9)[0]
    np.testing.assert_allclose(fit.polynomial.coefficients, expected, atol=1e-6)
    assert fit.objective == pytest.approx(np.sum(fit.residuals**2), abs=1e-9)
    assert "smallest coefficients" in fit.notes[0]


def test_one_precise_sample_hides_nothing():
    x, sigma = np.arange(20) * 0.3, np.r_[1e-7, np.ones(19)]
    fit = mt.fit(mt.Samples(x, np.sin(2 * x), period=TAU, sigma=sigma), "least-squares")
    np.testing.assert_allclose(fit(GRID), np.sin(2 * GRID), atol=1e-5)


def test_repeated_points_add_nothing_to_w():
    once = uneven(np.sin)
    twice = once.take(np.r_[0:14, 0:5])
    first, second = (mt.fit(s, "least-squares", degree=4, orthonormal=True) for s in (once, twice))
    assert second.findings["mu"] == pytest.approx(first.findings["mu"], rel=1e-3)


def test_the_default_space_shrinks_for_a_gap():
    x = np.linspace(0, TAU, 60, endpoint=False)
    whole, part = (mt.fit(mt.Samples(p, np.sin(p), TAU), "least-squares") for p in (x, 0.7 * x))
    assert whole.degree > 12 > part.degree
    assert part.findings["mu"] < 10


@pytest.mark.parametrize(
    ("q", "space", "expected"),
    [
        (1, {"degree": 7}, 7),
        (1, {"frequencies": [1, 2, 3, 6]}, 4),
        (1, {"degree": 7, "symmetry": "even"}, 1),
        (1, {"degree": 7, "symmetry": "odd"}, 0),
        (2, {"degree": 2.1}, 5**0.5),
        (2, {"degree": (9, 3)}, 3),
        (2, {"degree": 66}, 66),
    ],
)
def test_the_lowest_missing_frequency(q, space, expected):
    domain = mt.Domain.of(q, TAU)
    assert lowest_missing(domain, Space.of(domain, **space)) == pytest.approx(expected)
