"""Noise that varies with place, or with the value."""

import numpy as np
import pytest

import mintorus as mt

TAU = 2 * np.pi
NOISY = {
    "lognormal": lambda rng, mean: mean * rng.lognormal(-0.32, 0.8, len(mean)),
    "exponential": lambda rng, mean: rng.exponential(mean),
    "half zeros": lambda rng, mean: rng.exponential(2 * mean) * (rng.random(len(mean)) < 0.5),
    "counts": lambda rng, mean: rng.poisson(mean),
}


@pytest.mark.parametrize("law", NOISY)
def test_noise_that_grows_with_the_value_leaves_the_mean(law):
    grid, biases, errors = np.linspace(0, TAU, 200), [], []
    truth = np.exp(1.5 * np.sin(grid))
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x = rng.uniform(0, TAU, 150)
        y = NOISY[law](rng, np.exp(1.5 * np.sin(x)))
        fit = mt.fit(mt.Samples(x, y, TAU, value_period=0))
        biases.append(fit(x).mean() / y.mean())
        errors.append(np.std(fit(grid) - truth) / truth.std())
    assert np.mean(biases) == pytest.approx(1, abs=0.08)
    assert np.median(errors) < 0.5


@pytest.mark.parametrize("seed", [105, 108, 114, 142])
def test_wet_days_are_no_peaks_of_the_mean_rainfall(seed):
    rng, grid = np.random.default_rng(seed), np.linspace(0, TAU, 400)
    x = rng.uniform(0, TAU, [60, 150][seed % 3])
    rain = rng.gamma(0.7, np.exp(1.5 * np.sin(x)) / 0.21) * (rng.random(len(x)) < 0.3)
    fit = mt.fit(mt.Samples(x, rain.round(1), TAU, value_period=0))
    assert fit(grid).max() < 2 * np.exp(1.5)


@pytest.mark.parametrize("q", [1, 2, 3])
def test_noise_that_varies_with_place_is_weighed_almost_as_if_it_were_stated(q):
    rng = np.random.default_rng(q)
    x, new = rng.uniform(0, TAU, (2, 400, q))

    def f(x):
        return np.sin(x[:, 0]) + 0.3 * np.cos(x.sum(axis=1) + x[:, 0] + 1)

    sigma = 0.03 * np.exp(2 * np.sin(x.sum(axis=1) + 2))
    y = f(x) + sigma * rng.normal(size=400)
    learned, stated = (mt.fit(mt.Samples(x, y, TAU, sigma=each)) for each in (None, sigma))
    assert np.std(learned(new) - f(new)) < 1.5 * np.std(stated(new) - f(new))


@pytest.mark.parametrize("seed", [0, 6, 8])
def test_a_few_events_are_no_outliers_and_leave_their_rate_in_doubt(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, TAU, 60)
    y = 1.0 * (rng.random(60) < (0.3 + 0.25 * np.sin(x)) / 3)
    fit = mt.fit(mt.Samples(x, y, TAU))
    assert fit(x).mean() == pytest.approx(y.mean(), rel=0.05)
    assert fit.estimate(mt.Values(x)).standard_error.min() > y.std() / np.sqrt(60) / 2


def test_rare_events_are_fitted_by_their_rate():
    rng = np.random.default_rng(14)
    x = rng.uniform(0, TAU, 60)
    y = rng.random(60) < (0.3 + 0.25 * np.sin(x)) / 3
    fit = mt.fit(mt.Samples(x, 1.0 * y, TAU))
    assert fit.polynomial.maximum().value < 0.5
    assert fit(x).mean() == pytest.approx(y.mean(), rel=0.05)


def test_wet_days_are_no_outliers_when_most_are_dry():
    rng = np.random.default_rng(3)
    x = rng.uniform(0, TAU, 60)
    y = (rng.random(60) < 0.3 + 0.25 * np.sin(x)) * rng.exponential(3, 60)
    assert mt.fit(mt.Samples(x, y, TAU))(x).mean() == pytest.approx(y.mean(), rel=0.1)
