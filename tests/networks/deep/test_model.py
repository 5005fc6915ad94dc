import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mintorus as mt
from mintorus.torus.frequencies import Space

DOMAIN = mt.Domain.of(3, [360, None, 1.0], [None, (2, 5), None])


def random_network(seed):
    """Up to four nodes, which share children and inputs at random."""
    rng = np.random.default_rng(seed)
    nodes, loose = {}, []
    for name in "abc"[: rng.integers(4)]:
        offered = [0, 1, 2, *nodes]
        nodes[name] = [offered[i] for i in rng.permutation(len(offered))[: rng.integers(1, 3)]]
        loose = [*(each for each in loose if each not in nodes[name]), name]
    graph = mt.Graph({**nodes, "out": [*loose, int(rng.integers(3))][:3]})
    polynomials = {}
    for name in graph:
        space = Space.of(domain := graph.domain_of(name, DOMAIN), 2.1)
        polynomials[name] = mt.TrigPolynomial(domain, space, rng.normal(size=space.size) / 3)
    return mt.DeepNetwork(DOMAIN, graph, polynomials)


def points(count, seed=0):
    return np.random.default_rng(seed).uniform([-400, 2.01, 0], [400, 4.99, 1], (count, 3))


def by_definition(network, x, dtype=float):
    """The composition, summed term by term without reducing any angle."""
    turn, x = 2 * np.arccos(dtype(-1)), x.astype(dtype)
    values = {0: x[:, 0] * turn / 360, 1: np.arccos((x[:, 1] - 3.5) / 1.5), 2: x[:, 2] * turn}
    for name, node in network.nodes.items():
        values[name] = 0
        for mode, amplitude in zip(node.space.modes, node.amplitudes, strict=True):
            for k, argument in zip(mode, network.graph[name], strict=True):
                phase = k * values[argument]
                amplitude = amplitude * (np.cos(phase) if argument == 1 else np.exp(1j * phase))
            values[name] = values[name] + amplitude.real
    return values["out"]


seeds = st.integers(0, 10**6)


@given(seeds)
def test_values_are_within_the_stated_rounding(seed):
    network, x = random_network(seed), points(50, seed)
    assert np.abs(network(x) - by_definition(network, x, np.longdouble)).max() <= network.rounding
    assert network.rounding < 1e-8


@given(seeds)
def test_the_gradient_matches_differences_and_obeys_the_slope_bounds(seed):
    network, x = random_network(seed), points(200, seed)
    gradient, steps = network.gradient(x), 1e-6 * DOMAIN.per_radian
    for j, step in enumerate(np.diag(steps)):
        change = by_definition(network, x + step) - by_definition(network, x - step)
        assert gradient[:, j] == pytest.approx(change / (2 * steps[j]), rel=1e-4, abs=1e-5)
    per_radian = np.abs(gradient) * DOMAIN.per_radian
    per_radian[:, 1] *= np.sin(DOMAIN.angles(x)[:, 1])
    assert (per_radian <= network.slope_bounds()).all()


def test_bounds_are_sharp_for_a_chain_of_sines():
    domain, graph = mt.Domain.of(1, "2pi"), mt.Graph({"u": [0], "out": ["u"]})
    terms = {"u": (2, 3.0), "out": (1, 5.0)}  # 5 sin(3 sin 2x)
    nodes = {
        name: mt.TrigPolynomial.from_dict(
            graph.domain_of(name, domain), {"frequencies": [k], "cosine": [0], "sine": [size]}
        )
        for name, (k, size) in terms.items()
    }
    network = mt.DeepNetwork(domain, graph, nodes)
    assert 30 <= network.slope_bounds()[0] <= 30.01
    assert network.node_norms()["u"][0] <= 6 <= network.node_norms()["u"][1] <= 6.001
    assert network.propagate({"u": 0.1, "out": 0.01}) == pytest.approx(0.51, rel=1e-3)
    assert network.degrees == {"u": 3, "out": 2}
    assert network.derivative("x")(0.0) == pytest.approx(30)
    assert network.node_values(np.pi / 4)["u"] == pytest.approx(3)


def test_shapes_follow_the_points():
    network, x = random_network(3), points(6).reshape(2, 3, 3)
    assert network(x).shape == (2, 3)
    assert network.gradient(x).shape == (2, 3, 3)
    assert np.ndim(network(x[0, 0])) == 0
    assert network(np.zeros((0, 3))).shape == (0,)


@given(seeds)
def test_a_network_survives_json_and_pickle(seed):
    network, x = random_network(seed), points(5)
    loaded = mt.DeepNetwork.from_dict(DOMAIN, json.loads(json.dumps(network.to_dict())))
    assert loaded(x) == pytest.approx(network(x), abs=network.rounding)
    assert pickle.loads(pickle.dumps(network))(x) == pytest.approx(network(x))


def test_nodes_must_match_the_graph():
    network = random_network(1)
    with pytest.raises(mt.InputError, match="one for each"):
        mt.DeepNetwork.from_dict(DOMAIN, {**network.to_dict(), "nodes": {}})
    with pytest.raises(mt.InputError, match="Node 'out' must be a TrigPolynomial"):
        mt.DeepNetwork(DOMAIN, {"out": [0, 1, 2]}, {"out": np.cos})


def test_a_model_file_predicts_without_cvxpy(tmp_path):
    network, x = random_network(2), points(5)
    samples = mt.Samples(x, network(x), domain=DOMAIN)
    mt.Fit(network, samples, "deep", status="local").save(tmp_path / "model.json")
    script = (
        "import sys, mintorus as mt; fit = mt.load(sys.argv[1]); "
        "print(fit([10, 3, 0.5]), 'cvxpy' in sys.modules)"
    )
    command = [sys.executable, "-c", script, tmp_path / "model.json"]
    value, imported = subprocess.check_output(command, text=True).split()
    assert (float(value), imported) == (pytest.approx(network([10, 3, 0.5])), "False")
