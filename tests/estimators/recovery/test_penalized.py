import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mintorus as mt
from mintorus.certificates.classes import SobolevBall
from mintorus.solvers.direct import two_norms
from tests.estimators.recovery.cases import GRID, centre, kernel, member, scattered, sobolev_norm


@pytest.mark.parametrize("squared", [False, True])
def test_the_objective_is_the_stated_one(squared):
    fit = mt.fit(scattered(member(0, 2), 12), "penalized", weight=0.3, order=2, squared=squared)
    misfit, size = np.linalg.norm(fit.residuals), sobolev_norm(fit(GRID), 2)
    assert fit.optimal
    assert misfit > 1e-3
    assert fit.objective == pytest.approx(misfit ** (1 + squared) + 0.3 * size)
    assert fit.findings == pytest.approx({"misfit": misfit, "size": size})


def test_the_orthonormal_misfit_is_the_norm_of_the_projected_error():
    samples = scattered(member(0, 2), 12)
    fit = mt.fit(samples, "penalized", weight=0.3, orthonormal=True)
    K = kernel(samples.x[:, 0], samples.x[:, 0], 1)
    expected = np.sqrt(fit.residuals @ np.linalg.solve(K, fit.residuals))
    assert fit.findings["misfit"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("squared", [False, True])
def test_the_solution_tends_to_the_centre_as_the_weight_falls(squared):
    samples = scattered(member(1, 2), 12)
    fits = mt.sweep(samples, 10.0 ** -np.arange(9), order=2, degree=2000, squared=squared)
    distances = np.array([np.abs(fit(GRID) - centre(samples, 2)).max() for fit in fits])
    assert (np.diff(distances) <= 1e-9).all()
    assert distances[0] > 0.01
    assert distances[-1] < 1e-7


@pytest.mark.parametrize("squared", [False, True])
def test_a_vanishing_penalty_on_many_rows_is_proved_to_give_least_squares(squared):
    samples = scattered(member(1, 2), 100, noise=0.01)
    phases = np.outer(samples.x, np.arange(12))
    design = np.c_[np.cos(phases), np.sin(phases[:, 1:])]
    (least,) = np.linalg.lstsq(design, samples.y)[1] ** ((1 + squared) / 2)
    fits = mt.sweep(samples, 10.0 ** -np.arange(5, 14), order=2, degree=12, squared=squared)
    assert all(fit.optimal for fit in fits)
    assert least * (1 - 1e-6) < fits[-1].lower_bound < least + 1e-13 * fits[-1].findings["size"]


@settings(max_examples=12)
@given(
    st.integers(0, 1000),
    st.sampled_from([0, 0.01]),
    st.sampled_from([1e-8, 0.01, 10]),
    st.sampled_from([3, 7, 60]),
    st.booleans(),
)
def test_the_bound_holds_for_any_weight_and_space(seed, noise, weight, degree, squared):
    f, options = member(seed, 2, 0.99), {"weight": weight, "degree": degree, "squared": squared}
    samples = scattered(f, 12, seed, noise)
    fit = mt.fit(samples, "penalized", model_class=SobolevBall(2, 1.0), noise=noise, **options)
    lower, upper = fit.certificate.band(GRID[::128], sharp=True)  # which members attain
    worst = np.maximum(upper - fit(GRID[::128]), fit(GRID[::128]) - lower).max()
    assert max(worst, np.abs(f(GRID) - fit(GRID)).max()) <= fit.findings["error_bound"]


def test_a_fit_outside_the_class_pays_for_it():
    samples = scattered(np.zeros_like, 30, noise=0.05)
    fit = mt.fit(samples, "penalized", weight=1e-9, model_class=SobolevBall(3, 0.1), noise=0.05)
    assert fit.findings["size"] > 10
    assert 2 * fit.findings["widened_radius"] < np.abs(fit(GRID)).max() + 0.1
    assert fit.findings["shrinkage"] > 0.05


def test_a_weak_penalty_in_a_large_space_is_within_twice_the_radius():
    samples = scattered(member(2, 2, 0.9), 12)
    fit = mt.fit(samples, "penalized", model_class=SobolevBall(2, 1.0), noise=0)
    assert fit.polynomial.space.size > 10 * len(samples)
    assert fit.findings["error_bound"] == pytest.approx(2 * fit.certificate.radius, rel=0.03)


@pytest.mark.parametrize("squared", [False, True])
def test_the_default_weight_smooths_noise_of_a_known_sigma(squared):
    noisy = scattered(np.sin, 200, noise=0.05)
    samples = mt.Samples(noisy.x, noisy.y, period=2 * np.pi, sigma=0.05)
    fit = mt.fit(samples, "penalized", order=3, squared=squared)
    assert np.mean((fit(GRID) - np.sin(GRID)) ** 2) ** 0.5 < 0.025


@pytest.mark.parametrize("space", [{"symmetry": "odd"}, {"frequencies": [2, 4]}, {"degree": 3}])
def test_the_default_weight_keeps_a_function_of_the_space(space):
    fit = mt.fit(scattered(lambda x: np.sin(2 * x), 12), "penalized", **space)
    np.testing.assert_allclose(fit(GRID), np.sin(2 * GRID), atol=0.02)


def test_a_sweep_decomposes_once_and_equals_separate_fits(monkeypatch):
    samples, weights = scattered(member(3, 2), 20, noise=0.01), [1.0, 0.1, 1e-4]
    separate = [mt.fit(samples, "penalized", weight=weight) for weight in weights]
    made, original = [], two_norms.RidgePath
    monkeypatch.setattr(two_norms, "RidgePath", lambda *given: made.append(1) or original(*given))
    for swept, fit in zip(mt.sweep(samples, weights), separate, strict=True):
        assert swept.summary() == fit.summary()
    assert len(made) == 1


@pytest.mark.parametrize("weights", [[], 0.1, [1, -1], "abc"])
def test_bad_weights_are_refused(weights):
    with pytest.raises(mt.InputError, match="`weights`"):
        mt.sweep(scattered(np.sin, 5), weights)


def test_the_default_space_stops_growing_with_the_data():
    x = np.random.default_rng(0).random(20_000)
    problem = mt.problem("penalized", mt.Samples(x, np.sin(2 * np.pi * x), period=1))
    assert mt.variable(problem).space.size <= 2000
