import numpy as np
import pytest

import mintorus as mt
from mintorus.gp.data import Data
from mintorus.gp.design import at_rows, turned
from mintorus.gp.model import Columns
from mintorus.torus.evaluation import design_matrix
from mintorus.torus.frequencies import Space, ellipsoid
from mintorus.torus.groups import Group, Reflection
from mintorus.torus.orbits import symmetric_sums


@pytest.fixture(params=[None, (0, 1)], ids=["periodic", "interval"])
def data(request):
    rng = np.random.default_rng(0)
    ends = request.param
    return Data.of(
        mt.Samples(
            rng.random((30, 2)),
            rng.normal(size=30),
            period=[1, None if ends else 1],
            interval=[None, ends],
        )
    )


def test_the_table_gives_the_right_waves_as_it_fills_and_drops_them(data):
    rng, even = np.random.default_rng(1), data.samples.domain.even
    for _ in range(60):
        space = Space(rng.integers(-20, 21, (rng.integers(1, 30), 2)), even)
        table, places = data.waves.look_up(space.modes, data.operator)
        waves = table[places].reshape(-1, len(data))
        expected = design_matrix(space, data.points.angles)
        np.testing.assert_allclose(waves[space.slots].T, expected, atol=1e-13)
        assert not np.delete(waves, space.slots, axis=0).any()
        assert len(table) <= 2 * 29  # twice the most modes that are wanted at once


def test_a_wave_is_evaluated_once(data):
    asked = []

    def operator(space):
        asked.append(space.modes.tolist())
        return data.operator(space)

    for modes in [[1, 0], [2, 1]], [[2, 1], [3, 3]], [[3, 3], [1, 0]]:
        data.waves.look_up(np.array(modes), operator)
    assert asked == [[[2, 1], [1, 0]], [[3, 3]]]


@pytest.mark.parametrize("sign", [1, -1])
def test_symmetric_sums_and_their_derivatives_match_the_design_matrix(data, sign):
    even, group = data.samples.domain.even, Group((Reflection(((-1, 0), (0, 1)), sign),))

    def values(angle):
        sums = symmetric_sums(group, ellipsoid([4, 4], even), even, np.array([angle, 0]))
        space, basis = sums.expanded
        return sums, design_matrix(space, data.points.angles) @ basis

    sums, expected = values(0.7)
    weights = np.random.default_rng(2).normal(size=len(sums.modes))
    columns = Columns(sums, None, weights, weights[None])
    np.testing.assert_allclose(at_rows(data, columns), expected, atol=1e-12)
    slope = (values(0.7 + 1e-6)[1] - values(0.7 - 1e-6)[1]) @ weights / 2e-6
    np.testing.assert_allclose(turned(data, sums, weights)[0], slope, atol=1e-6)
