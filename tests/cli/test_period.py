import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mintorus as mt


def star(period=0.5668312, seed=0):
    rng = np.random.default_rng(seed)
    t, band = rng.uniform(0, 500, 80), np.resize(["g", "r"], 80)
    mag = 15 + (band == "g") + 0.3 * np.cos(2 * np.pi * t / period) + rng.normal(0, 0.02, 80)
    return pd.DataFrame({"mjd": t, "mag": mag, "err": 0.02, "band": band})


COLUMNS = "--x mjd --y mag --sigma err --offsets band"


def test_the_command_gives_what_python_does(mintorus):
    (table := star()).to_csv("star.csv", index=False)
    found = mt.find_period(table.mjd, table.mag, (0.2, 1.2), sigma=table.err, offsets=table.band)
    record = mintorus(f"period star.csv --between 0.2,1.2 {COLUMNS} --json --plot a.svg").json
    assert record["period"] == pytest.approx(found.period, rel=1e-9)
    assert record["candidates"][0]["probability"] == pytest.approx(found.probability)
    assert Path("a.svg").exists()
    text = mintorus(f"period star.csv --between 0.2,1.2 {COLUMNS}").out
    assert text.startswith("period of mag between 0.2 and 1.2, from 80 samples")


def test_a_range_with_a_unit_is_read_in_the_columns(mintorus):
    table = star()
    table.to_csv("star.csv", index=False)
    record = mintorus(f"period star.csv --between 6h,1d {COLUMNS} --json").json
    assert record["between"] == pytest.approx([0.25, 1])
    table.mjd = pd.Timestamp("2020-01-01") + pd.to_timedelta(table.mjd, "D").dt.round("s")
    table.to_csv("dates.csv", index=False)
    record = mintorus(f"period dates.csv --between 6h,1d {COLUMNS} --json").json
    assert (record["period"], record["time_unit"]) == (pytest.approx(13.604, abs=1e-3), "h")
    assert "--between 0.2d,1d" in mintorus(f"fit dates.csv --between 0.2,1 {COLUMNS}").err


def test_a_survey_gets_a_period_for_each_star(mintorus):
    periods = {"a": 0.31, "b": 0.777}
    stars = [star(period, 1).assign(star=name) for name, period in periods.items()]
    pd.concat(stars).to_csv("survey.csv", index=False)
    run = mintorus(f"fit survey.csv --between 0.2,1.2 {COLUMNS} --group-by star -o models")
    for row in csv.DictReader(io.StringIO(run.out)):
        assert abs(float(row["period"]) - periods.pop(row["star"])) < 4 * float(row["period_error"])
        assert mt.load(row["file"]).samples.period == [pytest.approx(float(row["period"]), 1e-5)]
    assert not periods


def test_a_stated_period_is_never_changed(mintorus):
    star().to_csv("star.csv", index=False)
    record = mintorus(f"fit star.csv --period 0.567 {COLUMNS} --json").json
    assert record["inputs"][0]["period"] == 0.567
    assert float(record["notes"][0].split()[2]) == pytest.approx(0.5668312, abs=2e-5)
    run = mintorus(f"fit star.csv --period 0.567 --between 0.2,1 {COLUMNS}")
    assert (run.status, "either --period or --between" in run.err) == (2, True)
