import io
from pathlib import Path

import numpy as np
import pytest

import mintorus as mt

BUTANE = "fit instances/butane.csv --period 360"
X = np.linspace(0, 360, 50)


@pytest.fixture
def fit(mintorus):
    assert mintorus(f"{BUTANE} --estimator kernel -o model.json").status == 0
    return mt.load("model.json")


def test_every_format_holds_the_same_network(mintorus, fit):
    line = "network model.json --activation cosine"
    weights, thresholds, outputs, bias = np.loadtxt(
        io.StringIO(mintorus(line).out), delimiter=",", skiprows=1, unpack=True
    )
    values = np.cos(np.outer(X, weights) - thresholds) @ outputs + bias.sum()
    np.testing.assert_allclose(values, fit(X), atol=1e-10)
    assert mintorus(f"{line} -o net.npz").status == 0
    np.testing.assert_array_equal(np.load("net.npz")["coefficients"], outputs[:-1])
    assert mintorus(f"{line} --json").json["thresholds"] == thresholds[:-1].tolist()


def test_a_saved_network_predicts_certifies_and_exports(mintorus, fit):
    assert mintorus("network model.json --tol 1e-8 -o net.json").status == 0
    assert mintorus("predict net.json --at 61 --json").json["prediction"][0] == pytest.approx(
        fit(61.0), abs=1e-8
    )
    assert mintorus("certify net.json --slope 0.3 --noise 0.01 --json").json["worst_case"] < 2
    assert mintorus("network net.json --json").json["settings"]["size"] == 2
    assert mintorus("network model.json --activation model.json --size 40").status == 0


@pytest.mark.parametrize(
    "mistake", ["--activation relu", "--tol 1 --size 2", "-o net.txt", "-o model.json", "--size 0"]
)
def test_mistakes_are_bad_input(mintorus, fit, mistake):
    assert mintorus(f"network model.json {mistake}").status == 2


@pytest.mark.parametrize("estimator", ["minimal-degree", "quasi", "localized", "kernel-network"])
def test_estimators_by_name(mintorus, estimator):
    assert mintorus(f"{BUTANE} --estimator {estimator} --json").json["estimator"] == estimator


def test_known_comes_from_a_model_a_grid_or_coefficients(mintorus, fit):
    terms = fit.polynomial.to_dict()
    rows = np.column_stack([terms["sine"], terms["frequencies"], terms["cosine"]])
    np.savetxt("terms.csv", rows, delimiter=",", header="sine,k,cosine", comments="")
    gap = "fit instances/butane_gap.csv --period 360 -o filled.json --estimator"
    for estimator, known in [
        ("kernel-fourier", "model.json"),
        ("kernel-fourier", "terms.csv"),
        ("kernel-fourier", "instances/butane.csv"),
        ("closest", "model.json"),
    ]:
        run = mintorus(f"{gap} {estimator} --known {known}")
        assert run.status == 0, run.err
        np.testing.assert_allclose(mt.load("filled.json")(X), fit(X), atol=0.02)
    Path("wide.csv").write_text("a,b,c\n1,2,3\n")
    assert "needs 1 for the inputs" in mintorus(f"{gap} closest --known wide.csv").err
