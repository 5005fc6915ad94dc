"""Several periods on one column, calendar periods, intervals of dates, and side terms."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

import mintorus as mt


def test_one_column_gives_an_angle_for_each_period():
    t = np.array([0.0, 6, 42])
    data = mt.Samples(t, t, period=[24, 168])
    assert data.domain.names == ("x",)
    np.testing.assert_allclose(data.angles / (2 * np.pi), [[0, 0], [1 / 4, 1 / 28], [3 / 4, 1 / 4]])


def test_one_of_two_columns_may_have_several_periods():
    data = mt.Samples([[6, 90], [42, 180]], [1, 2], period=[[24, 168], 360])
    np.testing.assert_allclose(data.angles[1] / (2 * np.pi), [3 / 4, 1 / 4, 1 / 2])


def test_periods_of_one_column_may_differ_in_unit():
    t = pd.to_datetime(["2024-02-15 12:00", "2023-07-02 12:00"])
    data = mt.Samples(t, [1, 2], period=["1y", "12h", "1d", "1mo"])
    expected = [[45.5 / 366, 0, 0.5, 14.5 / 29], [0.5, 0, 0.5, 1.5 / 31]]
    np.testing.assert_allclose(data.angles / (2 * np.pi), expected, atol=1e-9)
    np.testing.assert_allclose(1 / data.domain.rates, [8765.82, 12, 24, 730.485])


def test_calendar_periods_start_with_each_month_and_year():
    firsts = pd.date_range("1965-01-01", periods=200, freq="MS")
    assert not mt.Samples(firsts, np.ones(200), period="1mo").angles.any()
    assert mt.Samples([date(2023, 7, 2)], [1], period="1y").x[0, 0] == 2023 + 182 / 365


@pytest.mark.parametrize(
    "given",
    [
        {"interval": ("2020-01-01", "2020-01-05")},
        {"interval": (date(2020, 1, 1), pd.Timestamp("2020-01-05"))},
        {"interval": np.array(["2020-01-01", "2020-01-05"], "M8[D]")},
        {"period": "2020-01-01T00:00:2020-01-05 00:00"},
    ],
)
def test_an_interval_of_dates(given):
    data = mt.Samples([date(2020, 1, 3)], [1], **given)
    assert data.angles[0, 0] == pytest.approx(np.pi / 2)
    with pytest.raises(mt.InputError, match=r"2020-02-01 is outside .* 2020-01-01 to 2020-01-05"):
        data.domain.angles([date(2020, 2, 1)])


def test_side_terms_are_centred_and_follow_their_rows():
    table = pd.DataFrame({"load": [1.0, 2, 6, 3], "heat": [0, 1, 0, 0]})
    data = mt.Samples(range(4), range(4), period=9, covariates=table, offsets=[2, 7, 2, 5])
    np.testing.assert_allclose(data.side.columns.mean(axis=0), 0, atol=1e-15)
    rows = data.side.at((4,), table[["heat", "load"]], [2.0, 7.0, 2.0, 5.0])
    np.testing.assert_allclose(rows, data.side.columns)
    some = data.take([1, 2])
    assert some.offsets.tolist() == ["7", "2"]
    assert some.covariates.tolist() == [[2, 1], [6, 0]]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"period": [24, 24]}, "must differ"),
        ({"period": ["1d", 7]}, "a unit, or none"),
        ({"period": ["24h", "7d"]}, "plain numbers"),
        ({"period": []}, "period"),
        ({"covariates": [1, 2]}, "3 rows"),
        ({"covariates": {"a": [1, np.nan, 2]}}, "row 1: a is NaN"),
        ({"covariates": {"a": list("uvw")}}, "labels belong in `offsets`"),
        ({"covariates": {"a": [1, 2, 3]}, "offsets": list("aba")}, "both a covariate and a label"),
        ({"offsets": ["a", None, "b"]}, "Entry 1"),
        ({"offsets": "band"}, "3 rows"),
        ({"value_period": -1}, "value_period"),
    ],
)
def test_bad_records_are_refused(given, message):
    with pytest.raises(mt.InputError, match=message):
        mt.Samples([0, 1, 2], [1, 2, 3], **{"period": 24} | given)
