import csv
import io
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import mintorus as mt
from mintorus.cli import COMMANDS, spinner
from mintorus.cli.options import parse_graph, parse_value
from mintorus.runtime import progress

BUTANE = "instances/butane.csv --period 360"
EXACT = "--estimator exact"


def rows(run):
    assert run.status == 0, run.err
    return list(csv.reader(io.StringIO(run.out)))


def test_fit_agrees_with_python_and_is_quiet_in_a_pipe(mintorus):
    run = mintorus(f"fit {BUTANE} --estimator regularized --degree 8 --set weight=0.5 --json")
    samples = mt.read_samples("instances/butane.csv", 360)
    fit = mt.fit(samples, "regularized", degree=8, weight=0.5)
    assert run.json["objective"] == pytest.approx(fit.objective)
    assert (run.json["samples"], run.json["degree"], run.err) == (36, 8, "")


def test_predict_matches_columns_by_name(mintorus):
    Path("scan.csv").write_text("a,b,e\n0,0,1\n90,0,2\n0,90,3\n200,200,4\n")
    mintorus(f"fit scan.csv --period 360,360 {EXACT} -o model.json")
    Path("points.csv").write_text("note,b,a\nfirst,0,90\nsecond,90,0\n")
    header, *values = rows(mintorus("predict model.json points.csv"))
    assert header == ["a", "b", "e"]
    np.testing.assert_allclose(np.array(values, float), [[90, 0, 2], [0, 90, 3]])
    assert mintorus("predict model.json --at 90,0 --json").json["prediction"] == [pytest.approx(2)]

    Path("points.csv").write_text("b,c\n0,90\n")
    run = mintorus("predict model.json points.csv")
    assert run.status == 2 and "--x" in run.err


def test_a_model_of_dates_predicts_at_dates(mintorus):
    Path("tide.csv").write_text("time,level\n2024-01-01 00:00,1\n2024-01-01 06:00,3\n")
    mintorus(f"fit tide.csv --period 24h {EXACT} -o model.json")
    _, (stamp, level) = rows(mintorus("predict model.json --at 2031-07-09T06:00"))
    assert (stamp, float(level)) == ("2031-07-09T06:00", pytest.approx(3))


def test_predicting_outside_an_interval_names_the_row(mintorus):
    mintorus(f"fit instances/butane.csv --period -180:180 {EXACT} -o model.json")
    Path("points.csv").write_text("phi_deg\n10\n181\n")
    run = mintorus("predict model.json points.csv")
    assert (run.status, run.out) == (2, "") and "row 3" in run.err


def test_column_names_stay_text(mintorus):
    Path("scan.csv").write_text('=1+1,"[bold]\x1b[2J,e"\n0,1\n90,2\n')
    run = mintorus(f"fit scan.csv --period 360 {EXACT} -o model.json")
    assert "[bold]\\x1b[2J,e" in run.out and "\x1b" not in run.out
    assert rows(mintorus("predict model.json --at -90"))[0] == ["'=1+1", "[bold]\\x1b[2J,e"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv --period 360", "Cannot read absent.csv"),
        ("fit instances --period 360", "Cannot read instances"),
        ("fit instances/butane.csv", "--period 360"),
        ("fit instances/butane.csv --period turn", "Cannot read the period"),
        ("fit instances/butane.csv --period 2pi", "--trust-period"),
        ("fit instances/butane.csv --period 360,360", "too few columns"),
        ("fit instances/pentane.csv --period 360", "with --x and the value with --y"),
        (f"fit {BUTANE} --estimator best", "no estimator"),
        (f"fit {BUTANE} {EXACT} --solver fastest", "no solver"),
        (f"fit {BUTANE} {EXACT} --degree 1000000", "limit"),
        (f"fit {BUTANE} {EXACT} --degree 3", "--degree"),
        (f"fit {BUTANE} {EXACT} --degree high", "--degree"),
        (f"fit {BUTANE} {EXACT} --noise 0.1", "would ignore"),
        (f"fit {BUTANE} {EXACT} --set order", "NAME=VALUE"),
        (f"fit {BUTANE} {EXACT} --set samples=1", "not a setting"),
        (f"fit {BUTANE} {EXACT} --slope 0.3", "needs --noise"),
        (f"fit {BUTANE} {EXACT} -o instances/../instances/butane.csv", "overwrite"),
        (f"fit {BUTANE} {EXACT} -o absent/model.json", "no folder"),
        ("solve problems/butane.toml -o instances/butane.csv", "overwrite"),
        ("solve instances/butane.csv", "not a TOML file"),
        ("predict instances/butane.csv --at 0", "not a model file"),
        ("compare problems/butane.toml --solvers fastest", "no solver"),
        ("compare problems/butane.toml --set colour=1", "colour"),
    ],
)
def test_bad_input_is_one_message_and_status_2(mintorus, line, message):
    before = Path("instances/butane.csv").read_bytes()
    run = mintorus(line)
    assert (run.status, run.out) == (2, "")
    assert run.err.startswith("error: ") and message in run.err
    assert Path("instances/butane.csv").read_bytes() == before


def test_a_solve_that_is_stopped_has_status_1(mintorus):
    assert mintorus(f"fit {BUTANE} --estimator regularized --time-limit 1e-9").status == 1


def test_ctrl_c_ends_cleanly(mintorus, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("mintorus.files.problem.Problem.solve", interrupt)
    run = mintorus(f"fit {BUTANE} -o model.json")
    assert (run.status, run.err, Path("model.json").exists()) == (130, "interrupted\n", False)


def test_progress_shows_on_a_terminal(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(spinner, "QUIET_SECONDS", 0)
    with spinner.showing_progress():
        progress.report("[solving]", 1, 4)
        for _ in range(300):
            if "25%" not in terminal.getvalue():
                time.sleep(0.05)
    assert "[solving] 25%" in terminal.getvalue()


def test_compare_shows_that_solvers_agree(mintorus):
    runs = mintorus("compare problems/butane.toml --degree 8 --solvers torus,highs --json").json
    ours, theirs = runs["runs"]
    assert (ours["solver"], theirs["solver"]) == ("torus", "highs")
    assert ours["objective"] == pytest.approx(theirs["objective"], rel=1e-5)


def test_compare_measures_estimators_on_unseen_rows(mintorus):
    (run,) = mintorus(f"compare {BUTANE} --estimators exact --json").json["runs"]
    assert run["training_error"] < 1e-8 and 1e-3 < run["rms_error"] < 0.5


def test_lists(mintorus):
    assert mintorus("solvers --json").json["solvers"][0]["name"] == "torus"
    listed = {each["name"]: each for each in mintorus("estimators --json").json["estimators"]}
    assert listed["regularized"]["settings"]["grid_factor"] == 3


@pytest.mark.parametrize("command", [entry.split(":")[1].replace("_", "-") for entry in COMMANDS])
def test_every_command_has_an_example_and_json(mintorus, command):
    page = mintorus(f"{command} --help").out
    assert f"mintorus {command} " in page.split("Example")[1] and "--json" in page


@pytest.mark.parametrize(
    ("line", "heavy"), [("--help", "numpy"), ("predict model.json --at 5", "cvxpy")]
)
def test_quick_commands_import_little(mintorus, pytestconfig, line, heavy):
    mintorus(f"fit {BUTANE} {EXACT} -o model.json")
    run_without(heavy, line, pytestconfig.rootpath)


def test_values_of_a_default_fit_are_predicted_without_scipy(mintorus, pytestconfig):
    mintorus(f"fit {BUTANE} -o model.json")
    run_without("scipy", "predict model.json --at 5", pytestconfig.rootpath)


def run_without(heavy, line, root):
    script = (
        f"import sys; sys.path.insert(0, {str(root)!r}); "
        f"sys.modules[{heavy!r}] = None; from mintorus.cli import main; main()"
    )
    subprocess.run([sys.executable, "-c", script, *line.split()], check=True, capture_output=True)


def test_values_and_graphs_as_typed():
    typed = ["8", ".5", "1,2", "1,0;0,1", "1,0;", "True", "even", '{"u": 2}']
    values = [8, 0.5, [1, 2], [[1, 0], [0, 1]], [[1, 0]], True, "even", {"u": 2}]
    assert list(map(parse_value, typed)) == values
    assert parse_graph("u(a (deg), 1), out(u,c)") == {"u": ["a (deg)", 1], "out": ["u", "c"]}


def test_certify_reports_what_python_proves(mintorus):
    mintorus(f"fit {BUTANE} --estimator regularized --degree 8 -o model.json")
    record = mintorus("certify model.json --slope 0.3 --noise 0 --json").json
    certificate = mt.load("model.json").certify(slope=0.3, noise=0)
    assert record["holds"] and record["worst_case"] == pytest.approx(certificate.worst_case)
    refuted = mintorus("certify model.json --slope 0.1 --noise 0")
    assert refuted.status == 2 and "rows" in refuted.err


def test_a_regularized_model_that_breaks_the_theorem_has_status_1(mintorus):
    fit = mt.fit(mt.read_samples("instances/butane.csv", 360), "regularized", degree=8)
    replace(fit, model=fit.model + 100).save("model.json")
    assert mintorus("certify model.json --slope 0.3 --noise 0").status == 1


def test_predict_gives_intervals_and_a_band_that_holds_the_unseen_rows(mintorus):
    mintorus("fit instances/butane_gap.csv --period 360 -o model.json")
    line = "predict model.json instances/butane.csv --interval --slope 0.3 --noise 1e-5"
    header, *values = rows(mintorus(line))
    found = dict(zip(header, np.array(values, float).T, strict=True))
    truth = mt.read_samples("instances/butane.csv", 360).y
    assert (found["band_low"] <= truth).all() and (truth <= found["band_high"]).all()
    assert (abs(found["energy_kcal"] - truth) <= found["error_bound"]).all()
    assert (found["estimate_low"] < found["estimate_high"]).all()


def test_options_take_the_place_of_a_problem_files_settings(mintorus):
    own = mintorus("solve problems/butane.toml --degree 8 --json").json
    wider = mintorus("solve problems/butane.toml --degree 8 --slope 0.6 --json").json
    assert own["degree"] == 8
    assert wider["certificate"]["worst_case"] > own["certificate"]["worst_case"]


def test_noise_reaches_the_estimator_and_the_certificate(mintorus):
    record = mintorus(f"fit {BUTANE} --estimator min-wstar --noise 0.1 --slope 0.3 --json").json
    assert record["settings"]["noise"] == record["certificate"]["noise"] == 0.1


def test_certify_finds_where_a_tolerance_is_met(mintorus):
    mintorus(f"fit instances/butane_gap.csv --period 360 {EXACT} -o model.json")
    record = mintorus("certify model.json --slope 0.3 --noise 0 --tolerance 3 --json").json
    assert 0.7 < record["region"]["share"] < 0.9  # All but the gap, which is 22% of the circle.


def test_groups_have_their_own_periods_and_files_and_a_bad_one_stands_alone(mintorus):
    periods = {"a": 0.7, "A": 1.3, "../=b": 2.9}
    lines = [
        f"{label},{period},{t},{np.cos(2 * np.pi * t / period)}"
        for label, period in periods.items()
        for t in np.random.default_rng(0).uniform(0, 100, 30)
    ]
    Path("stars.csv").write_text("\n".join(["star,P,t,mag", *lines, "bad,1,5,"]))
    run = mintorus("fit stars.csv --period-from P --group-by star -o models")
    assert run.status == 1 and "group 'bad': stars.csv, row 92" in run.err
    *good, bad = csv.DictReader(io.StringIO(run.out))
    assert bad["status"] == "error"
    assert len({path.name.lower() for path in Path("models").iterdir()}) == len(good) == 3
    for row in good:
        half = periods[row["star"]] / 2
        assert mt.load(row["file"])(half) == pytest.approx(-1, abs=1e-4)


def test_a_model_of_julian_dates_refuses_calendar_dates(mintorus):
    Path("star.csv").write_text("JD,mag\n2460000.1,1\n2460000.3,2\n")
    assert mintorus(f"fit star.csv --period 0.7d {EXACT} -o model.json").status == 0
    assert mintorus("predict model.json --at 2024-01-01").status == 2


def test_derivatives_are_fitted_and_saved(mintorus):
    line = "fit instances/peroxide_gradient.csv --period 360 --derivatives 3 -o model.json"
    assert mintorus(f"{line} {EXACT}").status == 0
    fit = mt.load("model.json")
    (observed,) = fit.samples.observations
    slopes = fit.polynomial.derivative()(fit.samples.x)
    np.testing.assert_allclose(slopes, observed.values, atol=1e-8)


def test_a_picture_is_drawn_or_refused_before_the_fit(mintorus):
    assert mintorus(f"fit {BUTANE} -o model.json --plot fit.bmp").status == 2
    assert not Path("model.json").exists()
    assert mintorus(f"fit {BUTANE} {EXACT} --plot fit.svg").status == 0
    assert "<svg" in Path("fit.svg").read_text()


def test_predict_bounds_a_derivative_and_a_barrier(mintorus):
    mintorus("fit instances/peroxide_gradient.csv --period 360 --x 1 --y 2 -o model.json")
    predict = "predict model.json --sobolev 4,200 --noise 1e-6 --json"
    for options, truth in [  # From the instance's own analytic gradient and energies.
        ("--at -40 --derivative phi_deg", 0.146403),
        ("--at 0 --relative-to 180", 10.882901 - 0.238116),
    ]:
        found = mintorus(f"{predict} {options}").json
        assert found["prediction"] == [pytest.approx(truth, abs=1e-4)]
        assert truth - 0.1 < found["band_low"][0] <= truth <= found["band_high"][0] < truth + 0.1


def test_more_effort_tightens_a_worst_case_whose_search_ran_out(mintorus):
    line = "fit instances/pentane.csv --period 360,360 --estimator exact -o model.json"
    assert mintorus(f"{line} --slope 0.35 --noise 0.001 --effort 0.01").status == 0
    certify = "certify model.json --slope 0.35 --noise 0.001 --json"
    hasty, usual = (mintorus(f"{certify} --effort {x}").json["worst_case"] for x in (1e-3, 1))
    assert usual < hasty
