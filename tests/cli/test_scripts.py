"""solve and compare, on Python files that define `problem`."""

from pathlib import Path

import pytest

import mintorus as mt


@pytest.mark.parametrize(
    "name", ["robust_fit", "quantile_envelope", "density", "filter", "known_barrier"]
)
def test_the_examples_are_solved_and_proved(mintorus, name):
    found = mintorus(f"solve problems/{name}.py --json").json
    assert (found["solver"], found["status"]) == ("torus", "optimal")
    assert found["lower_bound"] == pytest.approx(found["objective"], rel=1e-6)


def test_the_solver_and_a_parameter_are_swapped_and_the_model_is_saved(mintorus):
    plain = mintorus("solve problems/robust_fit.py -o m.json --json").json
    scan = mt.read_samples("instances/butane.csv", period=360)
    assert abs(mt.load("m.json")(scan.x) - scan.y).max() < 0.2
    other = mintorus("solve problems/robust_fit.py --solver clarabel --json").json
    assert (other["solver"], other["objective"]) == ("clarabel", pytest.approx(plain["objective"]))
    heavier = mintorus("solve problems/robust_fit.py --set weight=0.1 --json").json
    assert heavier["objective"] > 1.1 * plain["objective"]


def test_compare_runs_each_solver_and_times_verification_apart(mintorus):
    runs = mintorus("compare problems/robust_fit.py --solvers torus,scs,highs --json").json["runs"]
    assert [run["status"] for run in runs] == ["optimal", "optimal", "refused"]
    assert runs[1]["objective"] == pytest.approx(runs[0]["objective"])
    assert runs[0]["verifying"] == 0 < runs[1]["verifying"]


def test_what_the_file_prints_stays_out_of_the_json(mintorus):
    lines = ["import cvxpy as cp", "print('hello')", "t = cp.Variable(name='t')"]
    Path("own.py").write_text(
        "\n".join([*lines, "problem = cp.Problem(cp.Minimize(abs_ := cp.abs(t - 3)))"])
    )
    assert mintorus("solve own.py --json").json["variables"] == {"t": pytest.approx(3)}
