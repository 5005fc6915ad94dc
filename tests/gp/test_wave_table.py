import numpy as np
import pytest

import mintorus as mt
from mintorus.gp.data import Data
from mintorus.gp.design import tabulated
from mintorus.torus.evaluation import design_matrix
from mintorus.torus.frequencies import Space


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
        spaces = [Space(rng.integers(-20, 21, (rng.integers(1, 30), 2)), even) for _ in range(2)]
        table, places = data.waves.look_up(spaces, data.operator)
        expected = np.hstack([design_matrix(space, data.points.angles) for space in spaces])
        np.testing.assert_allclose(table[places].T, expected, atol=1e-13)
        assert len(table) <= 2 * 2 * 2 * 29  # twice the most waves that are wanted at once


def test_a_wave_is_evaluated_once(data):
    even, asked = data.samples.domain.even, []

    def operator(space):
        asked.append(space.modes.tolist())
        return data.operator(space)

    for modes in [[1, 0], [2, 1]], [[2, 1], [3, 3]], [[3, 3], [1, 0]]:
        data.waves.look_up([Space(np.array(modes), even)], operator)
    assert asked == [[[2, 1], [1, 0]], [[3, 3]]]


def test_polynomials_from_the_table_match_the_design_matrix(data):
    rng = np.random.default_rng(2)
    space = Space(rng.integers(-5, 6, (20, 2)), data.samples.domain.even)
    coefficients = rng.normal(size=(space.size, 3))
    expected = design_matrix(space, data.points.angles) @ coefficients
    np.testing.assert_allclose(tabulated(data, space, coefficients), expected, atol=1e-12)
