"""Records and side terms from files."""

import numpy as np
import pandas as pd
import pytest

HOURS = np.arange(600.0)
NOISE = np.random.default_rng(0).normal(0, 0.01, 600)


def wave(t, period):
    return np.cos(2 * np.pi * t / period)


def dated(hours):
    return pd.Timestamp("2023-05-01") + pd.to_timedelta(hours, "h")


def test_one_column_takes_several_periods(mintorus):
    level = wave(HOURS, 12.42) + 0.4 * wave(HOURS, 24) + NOISE
    pd.DataFrame({"time": dated(HOURS), "level": level}).to_csv("tide.csv", index=False)
    summary = mintorus("fit tide.csv --period 12.42h,1d -o m.json --plot m.png --json").json
    assert [each["period"] for each in summary["harmonics"][:2]] == pytest.approx([12.42, 24])
    found = mintorus("predict m.json --interval --json --at", "2023-06-01 06:30").json
    assert found["prediction"] == pytest.approx(
        [wave(750.5, 12.42) + 0.4 * wave(750.5, 24)], abs=0.01
    )
    terms = mintorus("coefficients m.json --json").json["terms"]
    assert [term["period"] for term in terms[:3]] == [None, pytest.approx(12.42), pytest.approx(24)]
    series = mintorus("series tide.csv --period 12.42h,1d --frequencies 1,0;0,1 --json").json
    assert [term["amplitude"] for term in series["terms"][1:]] == pytest.approx([1, 0.4], abs=0.01)
    for command in "extrema m.json", "roots m.json", "suggest m.json", "lookup m.json --size 8":
        assert "has several" in mintorus(command).err


def test_covariates_and_offsets_are_read_to_fit_and_to_predict(mintorus):
    load, band = 5 + 100 * NOISE[::-1], np.resize(["#1", "V", "V"], 600)
    y = wave(HOURS, 23.3) + 0.2 * load + 0.6 * (band == "V") + NOISE
    pd.DataFrame({"band": band, "t": HOURS, "load": load, "y": y}).to_csv("a.csv", index=False)
    options = "a.csv --period 23.3 --covariates load --offsets band"
    effects = mintorus(f"fit {options} -o m.json --json").json["effects"]
    found = [effects[name]["value"] for name in ("load", "#1", "V")]
    assert found == pytest.approx([0.2, -0.4, 0.2], abs=0.005)
    assert mintorus("predict m.json a.csv --json").json["prediction"] == pytest.approx(y, abs=0.05)
    one = mintorus("predict m.json --at 0 --covariates load=10 --offsets V --json").json
    assert one["prediction"] == pytest.approx([3.6], abs=0.02)
    assert "at their mean" in mintorus("predict m.json --at 0").err
    assert "No sample has the label" in mintorus("predict m.json --at 0 --offsets B").err
    assert "periodic part alone" in mintorus("extrema m.json").err
    assert mintorus("plot m.json -o m.png --against a.csv").status == 0
    assert "would ignore" in mintorus(f"fit {options} --estimator kernel").err


def test_a_trend_is_in_the_forecast_and_its_slope_unless_ruled_out(mintorus):
    y = wave(HOURS, 24) + HOURS / 100 + NOISE
    pd.DataFrame({"t": HOURS, "y": y}).to_csv("a.csv", index=False)
    assert "trend" not in mintorus("fit a.csv --period 24 --no-trend --json").json
    trend = mintorus("fit a.csv --period 24 -o m.json --json").json["trend"]
    assert trend["slope"] == pytest.approx(0.01, rel=0.01)
    assert mintorus("predict m.json --at 720 --json").json["prediction"] == pytest.approx(
        [8.2], abs=0.02
    )
    slope = mintorus("predict m.json --at 720 --derivative t --json").json["prediction"]
    assert slope == pytest.approx([0.01], abs=0.003)


def test_a_value_that_wraps_needs_its_period(mintorus):
    direction = (30 * wave(HOURS, 24) + 500 * NOISE) % 360
    pd.DataFrame({"hour": HOURS, "direction": direction}).to_csv("a.csv", index=False)
    assert "--value-period 360" in mintorus("fit a.csv --period 24").err
    mintorus("fit a.csv --period 24 --value-period 360 -o m.json")
    found = mintorus("predict m.json --at 0 --at 12 --json").json["prediction"]
    assert found == pytest.approx([30, 330], abs=2)


def test_an_interval_of_dates_can_hold_the_trend(mintorus):
    y = wave(HOURS, 24) + (HOURS / 300) ** 2 + NOISE
    pd.DataFrame({"time": dated(HOURS), "y": y}).to_csv("a.csv", index=False)
    mintorus("fit a.csv --x time,time --y y --period 1d,2023-05-01:2023-05-26 -o m.json")
    found = mintorus("predict m.json --at 2023-05-11 --json").json["prediction"]
    assert found == pytest.approx([1.64], abs=0.02)
    assert "2023-05-01 to 2023-05-26" in mintorus("predict m.json --at 2023-07-01").err
