import pytest

SCAN = "instances/butane.csv --period 360"
ASSUMED = "--sobolev 3,150 --noise 1e-4"


@pytest.mark.parametrize("name", ["optimal", "least-squares", "penalized"])
def test_the_estimator_gets_the_assumed_class(mintorus, name):
    record = mintorus(f"fit {SCAN} --estimator {name} {ASSUMED} --json").json
    assert record["settings"]["model_class"] == {"sobolev": [3, 150]}
    assert record["findings"]


@pytest.mark.parametrize("name", ["optimal", "penalized"])
def test_derivative_columns_and_their_noise_reach_the_estimator(mintorus, name):
    line = "fit instances/peroxide_gradient.csv --period 360 --x 1 --y 2 --derivatives 3"
    record = mintorus(f"{line} --estimator {name} {ASSUMED} --derivative-noise 1e-5 --json").json
    assert record["settings"]["derivative_noise"] == 1e-5


def test_a_sweep_has_one_record_for_each_weight(mintorus):
    strong, weak = mintorus(f"sweep {SCAN} --weights 1,1e-3 {ASSUMED} --json").json
    assert (strong["weight"], weak["weight"]) == (1, 1e-3)
    assert weak["misfit"] < strong["misfit"]
    assert weak["size"] > strong["size"]
    assert weak["worst_case"] <= weak["error_bound"] < strong["error_bound"]


@pytest.mark.parametrize("options", ["--weights 0", "--weights 1 --estimator exact"])
def test_a_bad_sweep_is_bad_input(mintorus, options):
    assert mintorus(f"sweep {SCAN} {options}").status == 2
