"""Error bars between the nodes of a grid that may be too coarse."""

import numpy as np
import pytest

import mintorus as mt
from mintorus.gp.aliases import aliases
from mintorus.gp.data import Data
from mintorus.gp.posterior import Posterior
from mintorus.torus.evaluation import design_matrix

TAU = 2 * np.pi


def fitted(f, x):
    return mt.fit(mt.Samples(x, f(x) + np.random.default_rng(0).normal(0, 0.01, len(x)), TAU))


@pytest.mark.parametrize("origin", [0, 0.4])
@pytest.mark.parametrize("high", [27, 37])
def test_the_interval_holds_a_wave_on_either_side_of_the_nyquist_frequency(high, origin):
    def f(x):
        return np.sin(x) + 0.5 * np.cos(high * x + 1)

    nodes, between = origin + np.arange(64) * TAU / 64, np.linspace(0, TAU, 401)
    fit = fitted(f, nodes)
    lower, upper = fit.confidence_interval(between)
    assert np.mean((lower <= f(between)) & (f(between) <= upper)) > 0.95
    assert np.max(np.subtract(*fit.confidence_interval(nodes)[::-1])) < 0.05


def test_waves_that_the_grid_resolves_well_keep_narrow_intervals():
    fit = fitted(lambda x: np.sin(x) + 0.5 * np.cos(13 * x + 1), np.arange(64) * TAU / 64)
    assert np.max(np.subtract(*fit.confidence_interval(np.linspace(0, TAU, 401))[::-1])) < 0.05


def test_with_two_inputs_the_exchange_turns_a_wave_into_its_alias():
    def wave(x, k):
        return np.cos(x[:, 0] + k * (x[:, 1] - 0.1) + 1)

    x = np.mgrid[:12, :16].reshape(2, -1).T * TAU / [12, 16] + 0.1
    fit = fitted(lambda x: wave(x, -7), x)
    data = Data.of(fit.samples)
    chance, [(space, columns)] = aliases(Posterior(fit.inference.model, data))
    new = np.random.default_rng(0).uniform(0, TAU, (50, 2))
    change = data.scale * design_matrix(space, new) @ columns[:, 0]
    np.testing.assert_allclose(change, wave(new, -7) - wave(new, 9), atol=0.02)
    assert chance == pytest.approx(7**4 / (7**4 + 9**4), abs=0.01)


@pytest.mark.parametrize("origin", [0, 0.07, TAU / 48])
def test_a_stated_mirror_holds_in_every_draw(origin):
    x = origin + np.arange(24) * TAU / 24
    fit = mt.fit(mt.Samples(x, np.cos(x) + 0.5 * np.cos(10 * x), TAU), symmetry="even")
    assert fit.estimate(mt.Differences(1.0, reference=-1.0)).standard_error < 1e-9
