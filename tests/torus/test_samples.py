import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mintorus as mt
from mintorus.torus.geometry import PointSet, offsets


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": [1, 2], "y": [1, np.nan]}, "row 1: y is NaN"),
        ({"x": [np.inf, 2], "y": [1, 2]}, "row 0: x is NaN or infinite"),
        ({"x": [1, 2], "y": np.ma.array([1, 2], mask=[0, 1])}, "row 1"),
        ({"x": [1, 2, 3], "y": [1, 2]}, "3 rows but y has shape"),
        ({"x": [], "y": []}, "no rows"),
        ({"x": [[1, 2], [3]], "y": [1, 2]}, "differ in length"),
        ({"x": ["a"], "y": [1]}, "real numbers"),
        ({"x": [1], "y": [1j]}, "complex"),
        ({"x": [1], "y": [1], "period": None}, "Neither is ever guessed"),
        ({"x": [1], "y": [1], "period": -1}, "positive"),
        ({"x": [1], "y": [1], "period": "soon"}, "Cannot read the period"),
        ({"x": [[1, 1]], "y": [1], "period": [1, 2, 3]}, "3 entries for 2 inputs"),
        ({"x": [1], "y": [1], "interval": (0, 2)}, "either a period"),
        ({"x": [3], "y": [1], "period": None, "interval": (0, 2)}, "outside its interval"),
        ({"x": [1], "y": [1], "sigma": 0}, "sigma must be"),
        ({"x": np.zeros((2, 40)), "y": [1, 2]}, "Too many inputs"),
        ({"x": np.array(["2020-01-01"], "datetime64[D]"), "y": [1]}, "needs a unit"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(mt.InputError, match=message):
        mt.Samples(**{"period": 360} | arguments)


def test_units_become_angles():
    data = mt.Samples([[-90, 0], [450, 45], [-1e-20, 90]], [1, 2, 3], [360, None], [None, (0, 90)])
    np.testing.assert_allclose(data.angles / np.pi, [[1.5, 1], [0.5, 0.5], [0, 0]], atol=1e-15)
    np.testing.assert_allclose(data.domain.from_angles(data.angles), [[270, 0], [90, 45], [0, 90]])


def test_a_large_offset_costs_no_accuracy():
    data = mt.Samples([86400.0 * 20000 + 21600.5], [0], period=86400)
    assert data.angles[0, 0] == pytest.approx(2 * np.pi * 21600.5 / 86400, rel=1e-15)


def test_dates_count_the_period_unit_and_tables_keep_their_names():
    times = pd.to_datetime(["2024-03-01 07:00+01:00", "2031-07-09 19:00+01:00"])
    table = pd.DataFrame({"when": times, "load": [1.0, 2.0]})
    data = mt.Samples(table[["when"]], table["load"], period="24h")
    np.testing.assert_allclose(data.angles.ravel() / np.pi, [0.5, 1.5])
    np.testing.assert_allclose(data.domain.angles(times[1]), [[1.5 * np.pi]])
    assert (data.domain.names, data.y_name) == (("when",), "load")


def test_tables_are_matched_by_name():
    domain = mt.Domain.of(2, 360, names=["a", "b"])
    assert domain.points(pd.DataFrame({"b": [2], "c": [0], "a": [1]}))[0].tolist() == [[1, 2]]
    assert domain.points(pd.Series({"b": 2, "c": 0, "a": 1}))[0].tolist() == [[1, 2]]
    assert domain.points({"b": [2, 3], "a": 1})[0].tolist() == [[1, 2], [1, 3]]
    with pytest.raises(mt.InputError, match="needs the columns"):
        domain.points(pd.DataFrame({"b": [2], "c": [0]}))


def test_samples_do_not_follow_later_changes_to_the_arrays():
    x = np.array([1.0, 2.0])
    data = mt.Samples(x, x, period=360)
    x[0] = 5
    assert data.x[0, 0] == data.y[0] == 1


@given(st.integers(0, 999), st.integers(1, 4))
def test_distances_agree_with_all_pairs(seed, q):
    rng = np.random.default_rng(seed)
    angles, queries = rng.uniform(0, 2 * np.pi, (2, 30, q))
    points = PointSet(angles)
    pairs = offsets(angles[:, None], angles).max(axis=2)
    assert points.separation == pytest.approx(pairs[pairs > 0].min())
    distances = offsets(queries[:, None], angles).max(axis=2)
    distance, row = points.nearest(queries)
    np.testing.assert_allclose(distance, distances.min(axis=1))
    assert (row == distances.argmin(axis=1)).all()


def test_a_closing_row_is_the_first_point_again():
    points = mt.Samples([0, 1, 6.28318531, 1, 6.2831853], np.arange(5), period="2pi").points
    assert sorted(points.distinct) == [0, 1]
    assert points.separation == pytest.approx(1)
