"""The commands that work on a saved fit's function."""

import csv
from pathlib import Path

import numpy as np
import pytest

import mintorus as mt

X = np.arange(-180, 180, 15.0)
WELL = np.degrees(np.arccos(-0.25))


def truth(x):
    return np.cos(np.radians(x)) + np.cos(np.radians(2 * x))


@pytest.fixture
def run(mintorus):
    data = mt.Samples(X, truth(X), 360, names=["=phi"], y_name="E")
    mt.fit(data.take((X < 20) | (X > 80)), "exact", degree=3).save("model.json")
    np.savetxt("scan.csv", np.c_[X, truth(X)], delimiter=",", header="=phi,E", comments="")
    return mintorus


def test_coefficients(run):
    header, *rows = csv.reader(run("coefficients model.json").out.splitlines())
    assert header == ["k", "cosine", "sine"]
    expected = np.array([[0, 0, 0], [1, 1, 0], [2, 1, 0]])
    assert np.array(rows, float) == pytest.approx(expected, abs=1e-9)
    term = run("coefficients model.json --form amplitude-phase --json").json["terms"][2]
    assert (term["k"], term["amplitude"], term["phase"]) == pytest.approx((2, 1, 0), abs=1e-9)


def test_extrema_and_roots_are_placed_where_the_samples_are(run):
    record = run("extrema model.json --json").json
    assert sorted(point["x"][0] for point in record["minima"]) == pytest.approx([-WELL, WELL])
    assert [barrier["forward"] for barrier in record["barriers"]] == pytest.approx([9 / 8, 25 / 8])
    assert record["minimum"]["lower"] - 1e-9 <= -9 / 8 <= record["minimum"]["upper"] + 1e-9
    assert "-104.478  0" in run("extrema model.json").out
    assert run("roots model.json --level -1 --json").json["roots"] == pytest.approx(
        [-120, -90, 90, 120]
    )
    assert run("roots model.json --level 9").out == "'=phi\n"


def test_series_is_the_least_squares_fit_with_its_barriers(run):
    line = "series instances/butane.csv --period 360 --frequencies 1,2,3,6 --symmetry even"
    record = run(line + " --json -o series.json").json
    data = mt.read_samples("instances/butane.csv", period=360)
    basis = np.cos(np.radians(data.x) * [0, 1, 2, 3, 6])
    expected = np.linalg.lstsq(basis, data.y)[0]
    assert [term["cosine"] for term in record["terms"]] == pytest.approx(expected)
    assert record["rms_error"] == pytest.approx(np.std(basis @ expected - data.y))
    assert len(record["barriers"]) == len(mt.load("series.json").polynomial.barriers()) == 3
    assert "barrier heights" in run(line).out


def test_series_says_when_the_samples_cannot_see_a_term(run):
    line = "series scan.csv --period 360 --frequencies 1,2,12"
    assert run(line + " --json").json["terms"][-1]["sine"] == pytest.approx(0, abs=1e-12)
    assert "\n  note " in run(line).out


def test_a_lookup_table_as_csv_meets_its_stated_error(run):
    line = "lookup model.json --size 90 --dtype int16 -o table.csv --slope 0.06 --noise 1e-9 --json"
    record = run(line).json
    x, values, entries = np.loadtxt("table.csv", delimiter=",", skiprows=1).T
    assert values == pytest.approx(record["offset"] + record["scale"] * entries)
    dense = np.linspace(0, 360, 5000)
    error = np.abs(np.interp(dense, x, values, period=360) - truth(dense)).max()
    assert 0.9 * record["worst_case"] < error <= record["worst_case"] < record["guaranteed_error"]


def test_a_lookup_table_as_c(run):
    assert "worst case" in run("lookup model.json --size 8 -o energy.h --name energy").out
    expected = mt.load("model.json").polynomial.lookup_table(8).c_source("energy")
    assert (
        Path("energy.h").read_text()
        == run("lookup model.json --size 8 --name energy").out
        == expected
    )
    assert len(run("lookup model.json --size 8 --json").json["entries"]) == 8


def test_suggest_goes_to_the_gap(run):
    assert run("suggest model.json --json").json["points"] == [[pytest.approx(52.5, abs=0.01)]]
    header, first, _ = run("suggest model.json -k 2 --slope 0.06 --noise 1e-9").out.splitlines()
    assert header == "'=phi,error_bound" and 15 < float(first.split(",")[0]) < 90


def test_plot(run):
    line = "plot model.json -o band.svg --slope 0.06 --noise 1e-9 --against scan.csv --panels fit"
    assert run(line + " --json").json == {"picture": "band.svg"}
    assert "held out" in Path("band.svg").read_text()


@pytest.mark.parametrize(
    "line",
    [
        "coefficients model.json --form polar",
        "coefficients model.json -o model.json",
        "roots model.json --level nan",
        "series scan.csv --period 360 --frequencies 1.5",
        "series scan.csv --period 360 --frequencies 1 -o scan.csv",
        "lookup model.json --size many",
        "lookup model.json --size 9999999999",
        "lookup model.json --size 8 --name 9lives",
        "lookup model.json --size 8 --name t -o table.csv",
        "suggest model.json -k 0",
        "plot model.json -o fit.bmp",
        "plot model.json -o fit.png --at 60",
        "plot model.json -o fit.png --level 0.9",
    ],
)
def test_mistakes_exit_with_2(run, line):
    result = run(line)
    assert (result.status, result.out) == (2, "") and result.err.startswith("error: ")


def test_extrema_of_a_long_record_name_a_time_within_it(mintorus):
    t = 60_000 + np.random.default_rng(0).uniform(0, 99, 40)
    mt.fit(mt.Samples(t, np.cos(2 * np.pi * (t - 0.3) / 2.5), 2.5), frequencies=[1]).save("m.json")
    assert " 60097.8" in mintorus("extrema m.json").out.partition("maxima")[2]


def test_a_series_in_two_inputs_is_told_how_to_list_its_terms(mintorus):
    run = mintorus("series instances/pentane.csv --period 360,360 --frequencies 1,2,3")
    assert run.status == 2 and "1,0;0,1" in run.err
