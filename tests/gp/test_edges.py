"""Jumps and ridges along one of several inputs."""

from dataclasses import replace

import numpy as np
import pytest

import mintorus as mt
from mintorus.gp.data import Data
from mintorus.gp.edges import Edge
from mintorus.gp.features import JUMP, KINK, PEAK, Feature
from mintorus.gp.model import Context
from mintorus.torus.evaluation import design_matrix
from mintorus.torus.groups import Group

TAU = 2 * np.pi


def stepped(x):
    """It jumps where the last input is 2."""
    size = 1 + 0.3 * np.cos(x[:, 0] + 1)
    return size * ((x[:, -1] - 2) % TAU / 3) + np.sin(x[:, 0] + x[:, -1])


def noisy(x):
    return stepped(x) + np.random.default_rng(1).normal(0, 0.01, len(x))


@pytest.mark.parametrize("order", [PEAK, JUMP, KINK])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("period", [(1, 1), (1, "0:1"), ("0:1", "0:1"), ("0:1", 1, 1)])
def test_the_polynomials_of_an_edge_are_products_of_its_factors(order, axis, period):
    turns = np.random.default_rng(0).permuted(np.tile(np.arange(40) / 40, (len(period), 1)), axis=1)
    x = np.where([p == "0:1" for p in period], np.cos(np.pi * turns.T / 2) ** 2, turns.T)
    data = Data.of(mt.Samples(x, x[:, 0], list(period)))
    edge = Edge.of(Feature.at(order, 1.0, 0.3, 0.2, Group()), axis)
    context = Context(data, -10, 0, np.zeros(len(period)))
    columns = edge.columns(context)
    values = design_matrix(columns.space, data.points.angles)
    np.testing.assert_allclose(values @ columns.basis, columns.rows, atol=1e-10)

    weights = np.random.default_rng(1).normal(size=len(columns.log_variances))
    moved = replace(edge, anchor=edge.anchor + 1e-6).columns(context)
    slope = (moved.rows - columns.rows) @ weights / 1e-6
    np.testing.assert_allclose(values @ columns.motion(weights)[4], slope, atol=1e-3)


@pytest.mark.parametrize("period", [TAU, ["0:6.3", TAU]])
def test_a_jump_does_not_ring(period, tmp_path):
    x, new = np.random.default_rng(0).uniform(0, TAU, (2, 300, 2))
    new = new[np.abs(new[:, 1] - 2) > 0.1]
    fit = mt.fit(mt.Samples(x, noisy(x), period))
    assert np.abs(fit(new) - stepped(new)).max() < 0.05
    fit.save(tmp_path / "fit.json")
    np.testing.assert_allclose(
        mt.load(tmp_path / "fit.json").confidence_interval(new), fit.confidence_interval(new)
    )


def test_on_a_grid_the_interval_is_wide_only_in_the_gap_of_the_jump():
    x = np.mgrid[:12, :20].reshape(2, -1).T * TAU / [12, 20]
    new = np.random.default_rng(0).uniform(0, TAU, (400, 2))
    lower, upper = mt.fit(mt.Samples(x, noisy(x), TAU)).confidence_interval(new)
    inside, in_gap = (lower < stepped(new)) & (stepped(new) < upper), new[:, 1] // (TAU / 20) == 6
    assert inside[in_gap].mean() > 0.8 and inside[~in_gap].mean() > 0.9
    assert np.quantile((upper - lower)[~in_gap], 0.9) < 0.1


def test_rows_that_lie_on_an_edge_do_not_make_it_swing():
    x, new = np.split(np.random.default_rng(3).uniform(0, TAU, (20_300, 2)), [300])
    y = ((x - [4, 2]) % TAU).sum(axis=1) / 3
    assert np.ptp(mt.fit(mt.Samples(x, y, TAU))(new)) < 1.3 * 2 * TAU / 3
