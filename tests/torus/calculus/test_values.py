"""Every route to a value against the definition, within the stated rounding."""

import pickle

import numpy as np
import pandas as pd
import pytest

from mintorus import InputError, LimitError, TrigPolynomial
from mintorus.torus.evaluation import design_matrix
from mintorus.torus.grids import mesh
from mintorus.torus.summation import Waves
from mintorus.torus.transforms import Grid
from tests.torus.calculus.cases import SHAPES, exact, random_points, random_polynomial, series

LARGE = [([360], 3000, None), (["1:2"], 400, None), ([1, 1], 30, None), ([1, "0:1", 1], 9, None)]


@pytest.mark.parametrize("shape", SHAPES + LARGE)
@pytest.mark.parametrize("offset", [0, 1e9])
def test_each_route_is_within_the_rounding_bound(shape, offset):
    T = random_polynomial(*shape, decay=0) + offset
    x = random_points(T.domain, 4000)
    truth = exact(T, x[:12])
    for values in T(x)[:12], T(x[:12]), np.ravel([T(point) for point in x[:12]]):
        assert np.abs(values - truth).max() <= T.rounding
    assert T.rounding < 1e-9 * np.abs(T.waves.coefficients).sum() + 1e-15 * offset


@pytest.mark.parametrize("periods", [[1], ["0:1"], [1, 1], [1, 1, 1]])
def test_the_rounding_bound_holds_for_a_lone_top_frequency(periods):
    top = {1: 2000, 2: 60, 3: 12}[len(periods)]
    dense = random_polynomial(periods, top + 1)
    T = 0 * dense + series(periods, {(top,) + (0,) * (len(periods) - 1): 1})
    x = random_points(T.domain, 3000)
    lone = series(periods, {(top,) + (0,) * (len(periods) - 1): 1})
    assert np.abs(T(x) - exact(lone, x)).max() <= T.rounding


@pytest.mark.parametrize("shape", SHAPES)
def test_angle_derivatives_match_the_design_matrix(shape):
    T = random_polynomial(*shape)
    orders = tuple(np.arange(1, T.domain.q + 1) % 3)
    for grid in Grid([3] * T.domain.q), Grid([9] * T.domain.q):
        expected = design_matrix(T.space, grid.angles, orders) @ T.coefficients
        assert T.at_angles(grid.angles, orders) == pytest.approx(expected, abs=1e-10)
        on_grid = Waves(T.space, T.coefficients, orders).on_grid(grid)
        assert on_grid.ravel() == pytest.approx(expected, abs=1e-10)


def test_one_point_has_the_shape_that_many_would():
    line, plane = random_polynomial([360], 4), random_polynomial([360, "0:1"], 3)
    for x in 3, 3.0, np.float32(3), np.array(3.0), [3], (3.0,), [[3]], np.full((1, 1), 3):
        assert np.shape(line(x)) == line.domain.locate(x)[1]
        assert np.ravel(line(x)) == pytest.approx(line([3, 4])[:1])
    for x in [3, 1], (3.0, 1.0), np.array([3, 1]), np.array([[3.0, 1]]), np.array([[[3.0, 1]]]):
        assert np.shape(plane(x)) == plane.domain.locate(x)[1]
        assert np.ravel(plane(x)) == pytest.approx(plane([[3, 1], [0, 0]])[:1])
    assert plane(pd.DataFrame({"x2": [1], "x1": [3]})) == pytest.approx(plane([3, 1]))
    assert line([]).shape == plane(np.empty((0, 2))).shape == (0,)


@pytest.mark.parametrize(
    "x", [[np.nan, 0.5], [np.inf, 0.5], [1.0, 1.5], [1.0], 1.0, ["a", 1], [1j, 0], np.ones((2, 1))]
)
def test_a_bad_point_is_refused(x):
    with pytest.raises(InputError):
        random_polynomial([360, "0:1"], 3)(x)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("size", [2, 7])
def test_grid_values(shape, size):
    T = random_polynomial(*shape)
    values = T.on_grid(size)
    assert values.shape == (size,) * T.domain.q
    assert np.abs(values.ravel() - exact(T, mesh(T.grid(size)))).max() <= T.rounding


def test_a_grid_starts_at_zero_and_spans_an_interval():
    T = random_polynomial([360, "10:20"], 3)
    assert [axis.tolist() for axis in T.grid([4, 3])] == [[0, 90, 180, 270], [10, 15, 20]]
    for size in 0, 2.5, [4, 1], [2, 2, 2], None:
        with pytest.raises(InputError, match="size"):
            T.on_grid(size)
    with pytest.raises(LimitError):
        T.on_grid(10**6)


def test_a_used_polynomial_survives_pickling_and_a_record():
    T = random_polynomial([360, "0:1"], 4)
    x = random_points(T.domain, 3000)
    values = T(x)
    assert np.array_equal(pickle.loads(pickle.dumps(T))(x), values)
    assert np.array_equal(TrigPolynomial.from_dict(T.domain, T.to_dict())(x), values)
