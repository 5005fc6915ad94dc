"""What the commands say: the summary, the digits, error bars, and tables of groups."""

import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mintorus as mt
from mintorus.results.summary import as_text

HOURS = np.tile(np.arange(0, 24, 2.0), 4)
PHI = np.arange(-180, 180, 10.0)


def write(name, header, *columns):
    rows = (",".join(map(str, row)) for row in zip(*columns, strict=True))
    Path(name).write_text("\n".join([header, *rows]))


def rhythm(seed=0, amplitude=2.0, peak=15.0, noise=0.3):
    wave = amplitude * np.cos(2 * np.pi * (HOURS - peak) / 24)
    return 10 + wave + noise * np.random.default_rng(seed).normal(size=len(HOURS))


def cosinor(y):
    """Least squares on an even design: the mean, amplitude and peak, and their standard errors."""
    t, n = 2 * np.pi * HOURS / 24, len(HOURS)
    a = 2 * np.mean(y * np.exp(1j * t))
    residuals = y - y.mean() - (a * np.exp(-1j * t)).real
    error = np.sqrt(residuals @ residuals / (n - 3) * 2 / n)
    hours = 24 / (2 * np.pi)
    return (y.mean(), abs(a), np.angle(a) * hours % 24), (
        error / 2**0.5,
        error,
        error / abs(a) * hours,
    )


def labels(text):
    return [line[:18].strip() for line in text.splitlines()[1:] if line[:18].strip()]


def test_the_default_fit_leads_with_its_error_and_a_solve_with_its_status(mintorus):
    write("a.csv", "hour,level", HOURS, rhythm())
    line = "fit a.csv --period 24 --sigma 0.1"
    said = labels(mintorus(line).out)
    assert said[:3] == ["leave-one-out", "noise level", "chi-squared"] and "objective" not in said
    record = mintorus(line + " -o m.json --json").json
    total = np.sum(((rhythm() - mt.load("m.json")(HOURS)) / 0.1) ** 2)
    assert record["chi_squared"] == pytest.approx(total)
    assert record["reduced_chi_squared"] == pytest.approx(9, rel=0.4)
    assert record["noise_level"] == pytest.approx(0.3, rel=0.25)
    assert record["harmonics"][0] == {"frequency": [1], "amplitude": pytest.approx(2, abs=0.2)}
    assert {"objective", "lower_bound", "status", "symmetries"} <= record.keys()
    assert mintorus("fit a.csv --period 24 --json").json["reduced_chi_squared"] is None

    Path("a.toml").write_text('[data]\nfile = "a.csv"\nperiod = 24\n')
    for line in ("solve a.toml", "fit instances/butane.csv --period 360 --estimator regularized"):
        assert labels(mintorus(line).out)[:3] == ["status", "objective", "proven bound"]


def test_a_symmetry_is_named(mintorus):
    write("a.csv", "phi,E", PHI, np.exp(2 * np.cos(np.radians(PHI))).round(4))
    assert "\n  symmetry        even about phi = 0 (" in mintorus("fit a.csv --period 360").out


def test_a_symmetry_of_part_of_the_fit_says_so():
    found = {"description": "repeats after 120 in x", "share": 0.78, "probability": 1.0}
    summary = mt.fit(mt.Samples(HOURS, rhythm(), 24)).summary() | {"symmetries": [found]}
    assert "in 78% of the variance: repeats after 120" in as_text(summary)


def test_a_series_with_as_many_terms_as_samples_interpolates(mintorus):
    write("a.csv", "phi,E", [0, 72, 144, 216, 288], [1, 3, 2, 5, 1.5])
    assert mintorus("series a.csv --period 360 --frequencies 1,2 --json").json["rms_error"] < 1e-9


def test_minima_in_hartrees_are_told_apart(mintorus):
    t = np.radians(PHI)
    write("a.csv", "phi,E", PHI, (-2000.25 + 3e-4 * np.cos(2 * t) + 1e-5 * np.cos(t)).round(10))
    mintorus("fit a.csv --period 360 -o m.json")
    assert "-2000.25030004" in mintorus("extrema m.json").out  # cos t = -1/120 there
    write("a.csv", "phi,E", PHI, (-2000.25 - 3e-4 * np.cos(2 * t) + 1e-5 * np.cos(t)).round(10))
    mintorus("fit a.csv --period 360 --estimator exact -o m.json")
    rows = mintorus("extrema m.json").out.splitlines()[2:4]
    assert [float(row.split()[1]) for row in rows] == [-2000.25031, -2000.25029]


def test_a_cosinor_has_the_textbook_standard_errors_and_no_more_digits(mintorus):
    write("a.csv", "hour,level", HOURS, rhythm())
    values, errors = cosinor(rhythm())
    line = "series a.csv --period 24 --frequencies 1"
    record = mintorus(line + " --json").json
    (constant, wave), top = record["terms"], record["maximum"]
    assert (constant["cosine"], wave["amplitude"], wave["peak"]) == pytest.approx(values, rel=1e-5)
    found = constant["cosine_error"], wave["amplitude_error"], wave["peak_error"]
    assert found == pytest.approx(errors, rel=0.06)
    assert top["x_error"] == [pytest.approx(wave["peak_error"], rel=1e-3)]
    assert top["value_error"] == pytest.approx(np.hypot(*found[:2]), rel=1e-3)
    assert record["barriers"][0]["forward_error"] == pytest.approx(2 * found[1], rel=1e-3)
    assert f" {values[1]:.3f} +- {found[1]:.3f} " in mintorus(line).out


def test_a_robust_series_ignores_a_wild_row(mintorus):
    y = rhythm(noise=0.05)
    y[[3, 15]] += 3
    write("a.csv", "hour,level", HOURS, y)
    record = mintorus("series a.csv --period 24 --frequencies 1 --robust --json").json
    assert record["terms"][1]["amplitude"] == pytest.approx(2, abs=0.03)


def test_a_series_that_swings_across_a_gap_is_refused(mintorus):
    x = np.arange(100, 260, 3.0)
    write("a.csv", "day,y", x, np.sin(x / 58) + 0.2 * np.random.default_rng(1).normal(size=len(x)))
    for count in (6, 20):
        run = mintorus(
            f"series a.csv --period 365 --frequencies {','.join(map(str, range(1, count)))}"
        )
        assert run.status == 2 and "do not determine" in run.err


def test_a_slope_has_an_interval(mintorus):
    write("a.csv", "hour,level", HOURS, rhythm())
    mintorus("series a.csv --period 24 --frequencies 1 -o m.json")
    found = mintorus(
        "predict m.json --at 3 --derivative hour --interval --standard-error --json"
    ).json
    error = cosinor(rhythm())[1][1] * 2 * np.pi / 24
    assert found["standard_error"] == [pytest.approx(error, rel=0.06)]
    assert found["estimate_high"][0] - found["prediction"][0] == pytest.approx(2 * error, rel=0.08)


@pytest.mark.parametrize("command", ["fit", "series --frequencies 1"])
def test_a_table_of_groups_has_terms_and_extremes(mintorus, command):
    groups = {"#a": rhythm(1), "-1": rhythm(2, 1.0, 4.0), "=b": rhythm(3, 3.0, 20.0)}
    y = np.concatenate(list(groups.values()))
    write("a.csv", "id,hour,level", np.repeat(list(groups), len(HOURS)), np.tile(HOURS, 3), y)
    rows = list(
        csv.DictReader(io.StringIO(mintorus(f"{command} a.csv --period 24 --group-by id").out))
    )
    assert [row["id"] for row in rows] == ["#a", "-1", "'=b"]
    for row, y in zip(rows, groups.values(), strict=True):
        for name, value, error in zip(
            ("mean", "amplitude_1", "maximum_at"), *cosinor(y), strict=True
        ):
            stated = float(row[f"{name}_error"])
            assert abs(float(row[name]) - value) < 1.5 * stated and 0.8 < stated / error < 3
            assert len(row[name]) <= 6


def test_several_values_in_one_run(mintorus):
    t = np.radians(PHI)
    cd = ["" if a == 30 else b for a, b in zip(PHI, 1 - np.cos(2 * t), strict=True)]
    write("a.csv", "alpha,cl,cd", PHI, np.sin(2 * t), cd)
    line = "fit a.csv --period 360 --y cl,cd --drop-missing"
    run = mintorus(line + " -o models")
    assert "fit of cl to 36" in run.out and "fit of cd to 35" in run.out
    assert [mt.load(f"models/{name}.json")(90) for name in ("cl", "cd")] == pytest.approx(
        [0, 2], abs=1e-6
    )
    assert [each["value"] for each in mintorus(line + " --json").json["groups"]] == ["cl", "cd"]
    assert mintorus(line + " --plot a.png").status == 2


def test_series_writes_dihedral_terms(mintorus):
    write("a.csv", "phi,E (kcal/mol)", PHI, 1.5 - 0.5 * np.cos(np.radians(2 * PHI)))
    line = "series a.csv --period 360 --frequencies 2 --symmetry even --atoms CT,CT,OS,C --format"
    row = mintorus(f"{line} amber").out.splitlines()[4]
    assert row[:11] == "CT-CT-OS-C " and list(map(float, row[11:].split())) == pytest.approx(
        [1, 0.5, 180, 2]
    )
    assert mintorus(f"{line} gromacs -o a.itp").status == 0
    assert float(Path("a.itp").read_text().split()[-2]) == pytest.approx(0.5 * 4.184)


def test_a_model_does_not_hold_the_folders_of_its_data(mintorus):
    y = rhythm()
    y[5] = 99.99
    write("a.csv", "hour,level", HOURS, y)
    mintorus("fit --period 24 -o m.json", Path("a.csv").resolve())
    assert Path.cwd().name not in Path("m.json").read_text()
    assert mt.load("m.json").samples.source == "a.csv"


def test_the_file_on_standard_input_is_not_overwritten(mintorus, monkeypatch):
    write("a.csv", "hour,level", HOURS, rhythm())
    before = Path("a.csv").read_text()
    with Path("a.csv").open() as file:
        monkeypatch.setattr("sys.stdin", file)
        run = mintorus("fit - --period 24 -o a.csv")
    assert "overwrite standard input" in run.err and Path("a.csv").read_text() == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_gives_a_message(pytestconfig):
    with Path("/dev/full").open("w") as full:
        environment = os.environ | {"PYTHONPATH": str(pytestconfig.rootpath)}
        command = [sys.executable, "-m", "mintorus", "--version"]
        run = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, env=environment)
    assert run.returncode == 2 and run.stderr.startswith(b"error: Cannot write standard output")
    assert run.stderr.count(b"\n") == 1
