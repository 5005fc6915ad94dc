import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mintorus as mt
from mintorus.files.problem import read_problem

ROOT = Path(__file__).parents[2]
DATA = f"[data]\nfile = '{ROOT / 'instances' / 'butane.csv'}'\nperiod = 360\n"


@pytest.fixture(scope="module")
def solve(tmp_path_factory):
    path = tmp_path_factory.mktemp("problems") / "problem.toml"

    def solve(text):
        path.write_text(text, encoding="utf-8")
        problem = read_problem(path)
        return problem.solve(problem.samples())

    return solve


@pytest.mark.parametrize("path", sorted(ROOT.glob("problems/*.toml")), ids=lambda path: path.name)
def test_every_problem_file_solves_and_its_band_holds(path):
    problem = read_problem(path)
    fit = problem.solve(problem.samples())
    assert not fit.failed
    if problem.assume:
        assert fit.certificate.holds or fit.estimator != "regularized"
        truth = problem.test_samples() or fit.samples
        low, high = fit.certificate.band(truth.x)
        noise = problem.assume["noise"]
        assert ((low - noise <= truth.y) & (truth.y <= high + noise)).all()


@pytest.mark.parametrize("path", sorted(ROOT.glob("problems/*.py")), ids=lambda path: path.name)
def test_every_script_runs(path, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [str(path)])
    names = runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out
    assert not any(value.failed for value in names.values() if isinstance(value, mt.Fit))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must name its files"),
        ("[data\n", "line 1"),
        (DATA + "periods = 2\n", "'periods' is no option"),
        (DATA + "drop_missing = 'no'\n", "drop_missing"),
        (DATA + "[asume]\n", "'asume' has no meaning"),
        (DATA + "[assume]\nslop = 1\n", "slop` is no assumption"),
        (DATA + "[assume]\nslope = 1\n", "needs `noise`"),
        (DATA + "[fit]\nestimator = 'exact'\ndegre = 3\n", "degre"),
    ],
)
def test_a_slip_is_named(solve, text, message):
    with pytest.raises(mt.InputError, match=message):
        solve(text)


KEYS = {
    "data": "period interval x y sigma table decimal date_format test trust_period derivatives",
    "fit": "estimator solver degree tol time_limit frequencies symmetry weight slack grid_factor",
    "assume": "noise slope w_star curvature sobolev",
    "compare": "solvers estimators",
}
PLACES = [(section, key) for section, keys in KEYS.items() for key in keys.split()]
VALUES = [
    "true",
    "-1",
    "0",
    "2",
    "nan",
    "1e300",
    "'x'",
    "''",
    "[]",
    "[[1], 2]",
    "{a=1}",
    "00:00:01",
]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.sampled_from(PLACES), st.sampled_from(VALUES))
def test_any_value_gives_a_fit_or_our_own_error(solve, place, value):
    sections = {
        "data": {"file": f"'{ROOT / 'instances' / 'butane.csv'}'", "period": 360},
        "fit": {"estimator": "'regularized'", "degree": 3},
        "assume": {"slope": 1, "noise": 0},
        "compare": {},
    }
    sections[place[0]][place[1]] = value
    lines = [f"{name}.{key} = {v}" for name, keys in sections.items() for key, v in keys.items()]
    try:
        fit = solve("\n".join(lines))
    except mt.MintorusError:
        return
    assert len(fit.samples) == 36


def test_known_constituents_are_read_from_beside_the_problem(tmp_path):
    x = np.linspace(0, 6, 9)
    np.savetxt(tmp_path / "scan.txt", np.c_[x, np.sin(np.cos(x))])
    (tmp_path / "u.csv").write_text("k,cosine,sine\n1,1,0\n")
    (path := tmp_path / "deep.toml").write_text(
        "data = {file = 'scan.txt', period = '2pi'}\n[fit]\nestimator = 'deep-fourier'\n"
        "graph = {u = [0], out = ['u']}\n"
        "known = {u = 'u.csv', out = {frequencies = [1], cosine = [0], sine = [1]}}\n"
    )
    problem = read_problem(path)
    assert tmp_path / "u.csv" in problem.files
    assert problem.solve(problem.samples())(1.0) == pytest.approx(np.sin(np.cos(1)))
