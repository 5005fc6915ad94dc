"""Records from the command line: stretches, plain numbers for dates, and what a table omits."""

import io

import numpy as np
import pandas as pd
import pytest

START = pd.Timestamp("2024-01-01")
PERIODS = "12.4206012h,23.9344696h"


def tide(hours):
    return np.cos(2 * np.pi * hours / 12.4206012 - 1) + 0.4 * np.cos(2 * np.pi * hours / 23.9344696)


def growth(days):
    return 0.05 * days + 5 * np.cos(2 * np.pi * days / 365.25)


def counts(angle):
    return (3000 + angle / 360 * 4096 + 20 * np.sin(np.radians(angle))) % 4096


def since_start(texts, unit="h"):
    return ((pd.to_datetime(texts) - START) / pd.Timedelta(1, unit)).to_numpy()


def table(run):
    assert run.status == 0, run.err
    return pd.read_csv(io.StringIO(run.out))


def save(name, x, y):
    noise = np.random.default_rng(0).normal(0, 1e-4, len(y))
    pd.DataFrame({"t": x, "y": y + noise}).to_csv(name, index=False)


@pytest.fixture
def tides(mintorus):
    hours = np.arange(400.0)
    save("tide.csv", START + pd.to_timedelta(hours, "h"), tide(hours))
    assert mintorus(f"fit tide.csv --period {PERIODS} -o tide.json").status == 0
    return mintorus


@pytest.fixture
def trending(mintorus):
    days = np.arange(0, 2000.0, 20)
    save("sales.csv", START + pd.to_timedelta(days, "D"), growth(days))
    assert mintorus("fit sales.csv --period 365.25d -o sales.json").status == 0
    return mintorus


def test_a_tide_table_has_every_high_and_low_water_past_the_record(tides):
    found = table(tides("extrema tide.json --from 2024-02-01 --to 2024-02-11"))
    hours = np.arange(31 * 24, 41 * 24, 0.001)
    turns = np.diff(np.sign(np.diff(tide(hours))))
    assert since_start(found.t) == pytest.approx(hours[1:-1][turns != 0], abs=0.005)
    assert list(found.kind == "maximum") == list(turns[turns != 0] < 0)
    assert found.y.to_numpy() == pytest.approx(tide(since_start(found.t)), abs=1e-3)
    assert "--from and --to" in tides("extrema tide.json").err


def test_crossings_are_found_in_close_pairs_too(tides):
    hours = np.arange(0, 240, 0.001)
    level = tide(hours).max() - 0.002
    found = table(tides(f"roots tide.json --level {level} --from 2024-01-01 --to 2024-01-11"))
    expected = hours[1:][np.diff(tide(hours) > level)]
    assert len(expected) >= 2
    assert since_start(found.t) == pytest.approx(expected, abs=0.01)


def test_roots_and_extrema_in_a_stretch_follow_the_trend(trending):
    days = np.arange(0, 1827, 0.01)
    found = table(trending("roots sales.json --level 52 --from 2024-01-01 --to 2029-01-01"))
    assert since_start(found.t, "D") == pytest.approx(days[1:][np.diff(growth(days) > 52)], abs=0.1)
    assert table(trending("extrema sales.json --from 2024-12-01 --to 2024-12-05")).empty


def test_steps_keep_to_the_clock_and_the_calendar(tides):
    found = table(tides("predict tide.json --from 2024-02-01 --to 2024-02-02 --step 10min"))
    assert list(found.t) == [
        f"{t:%Y-%m-%d %H:%M}" for t in pd.date_range("2024-02-01", "2024-02-02", freq="10min")
    ]
    assert found.y.to_numpy() == pytest.approx(tide(since_start(found.t)), abs=1e-3)
    months = table(tides("predict tide.json --from 2024-01-01 --to 2024-03-01 --step 1mo"))
    assert list(months.t) == ["2024-01-01", "2024-02-01", "2024-03-01"]
    for options, cause in [
        ("--from 2024-02-01 --step 1h", "both"),
        ("--from 2024-02-01 --to 2024-02-02", "--step above 0"),
        ("--from 2024-02-01 --to 2024-01-02 --step 1h", "after"),
        ("--from 2024-02-01 --to 2025-01-02 --step 1ms", "Too many"),
        ("--from 2024-02-01 --to 2024-02-02 --step 1h --at 2024-02-01", "either"),
    ]:
        refused = tides(f"predict tide.json {options}")
        assert (refused.status, cause in refused.err) == (2, True), refused.err


def test_a_year_is_not_taken_for_a_count_of_days(trending):
    refused = trending("predict sales.json --at 2030")
    assert (refused.status, "1970-01-01" in refused.err) == (2, True)
    day = (START - pd.Timestamp("1970-01-01")).days + 100
    counted = table(trending(f"predict sales.json --at {day}"))
    assert counted.y[0] == pytest.approx(growth(100), abs=0.01)
    trending("fit sales.csv --period 1y -o years.json")
    in_years = table(trending("predict years.json --at 2026 --at 2200"))
    assert in_years.y[0] == pytest.approx(growth(731), abs=0.1)


def test_a_flat_list_gives_the_harmonics_of_each_period(tides):
    terms = tides(f"series tide.csv --period {PERIODS} --frequencies 1,3 --json").json["terms"]
    amplitudes = {round(term["period"], 2): term["amplitude"] for term in terms[1:]}
    assert amplitudes == pytest.approx({12.42: 1, 23.93: 0.4, 4.14: 0, 7.98: 0}, abs=1e-3)


def test_a_wrapped_value_has_its_roots_and_its_table_names_the_ramp(mintorus):
    angle = np.arange(0, 360, 3.0)
    save("encoder.csv", angle, counts(angle))
    mintorus("fit encoder.csv --period 360 --value-period 4096 -o encoder.json")
    for at in (0.5, 96, 300):
        found = table(mintorus(f"roots encoder.json --level {counts(at)}"))
        assert list(found.t) == pytest.approx([at], abs=1e-3)
    assert "add 4096 * x0 / 360" in mintorus("lookup encoder.json --size 8 --name e").out
    nodes = table(mintorus("lookup encoder.json --size 8"))
    whole = (nodes["y, periodic part"] + 4096 * nodes.t / 360) % 4096
    assert whole.to_numpy() == pytest.approx(counts(nodes.t.to_numpy()), abs=0.01)


def holds(found, truth):
    """The value is right, and its interval lies closely about it."""
    value = found.iloc[:, 1].to_numpy()
    assert value == pytest.approx(truth, abs=2e-3)
    assert ((found.estimate_low < value) & (value < found.estimate_high)).all()
    assert (found.estimate_high - found.estimate_low).max() < 2e-3


def test_slopes_and_rises_of_a_wrapped_value_count_its_turns(mintorus):
    angle = np.arange(0, 360, 3.0)
    save("encoder.csv", angle, counts(angle))
    mintorus("fit encoder.csv --period 360 --value-period 4096 -o encoder.json")
    slope = mintorus("predict encoder.json --at 0 --derivative t --interval")
    holds(table(slope), [4096 / 360 + np.radians(20)])
    rises = mintorus("predict encoder.json --at 180 --at -90 --relative-to 0 --interval")
    holds(table(rises), [2048, -1024 - 20])

    save("wind.csv", angle, 20 * np.sin(np.radians(angle)) % 360)
    mintorus("fit wind.csv --period 360 --value-period 360 -o wind.json")
    holds(table(mintorus("predict wind.json --at 270 --relative-to 90 --interval")), [-40])


def test_the_rate_of_a_tide_adds_up_its_periods(tides):
    stretch = "--from 2024-02-01 --to 2024-02-02 --step 5h"
    found = table(tides(f"predict tide.json {stretch} --derivative t --interval"))
    holds(found, tide(since_start(found.t) + 1e-8j).imag / 1e-8)


def test_extrema_name_a_date_that_has_their_phase(mintorus):
    hours = np.arange(0, 500.0, 3)
    save("week.csv", START + pd.to_timedelta(hours, "h"), np.cos(2 * np.pi * (hours - 30.5) / 168))
    mintorus("fit week.csv --period 1w -o week.json")
    minima, maxima, *_ = mintorus("extrema week.json").out.split("\n\n")
    assert "Fri 2024-01-19 18:" in minima
    assert "Tue 2024-01-16 06:" in maxima


def test_a_table_of_groups_has_each_one_s_trend_and_effects(mintorus):
    days, rng = np.arange(0, 2000.0, 20), np.random.default_rng(1)
    load = rng.normal(size=len(days))
    y = growth(days) + 2 * load + rng.normal(0, 0.01, len(days))
    sites = [pd.DataFrame({"site": k, "t": days, "load": load, "y": k * y}) for k in (1, 3)]
    pd.concat(sites).to_csv("sites.csv", index=False)
    run = mintorus("fit sites.csv --period 365.25 --x t --y y --covariates load --group-by site")
    assert list(table(run).trend) == pytest.approx([0.05, 0.15], rel=0.01)
    assert list(table(run).covariate_load) == pytest.approx([2, 6], rel=0.01)
    assert "leave out the trend" in run.err
