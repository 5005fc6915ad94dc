import json

import numpy as np
import pytest

import mintorus as mt
from mintorus.networks.deep.descent import State
from mintorus.networks.deep.training import Training
from tests.networks.deep.compositions import PAIR, TREE, Composition


def known(x):
    """Its nodes have W* norms of 2 (u), 1.7 (v) and 2 (out), at most."""
    u = np.sin(x[:, 0]) * np.cos(x[:, 1])
    v = np.sin(x[:, 2] + 0.7 * np.cos(x[:, 3]))
    return np.sin(u + np.sin(v))


def scattered(count, q=4, seed=0):
    return np.random.default_rng(seed).uniform(0, 2 * np.pi, (count, q))


@pytest.fixture(scope="module")
def fit():
    x = scattered(500)
    return mt.fit(mt.Samples(x, known(x), period="2pi"), "deep", graph=mt.Graph(PAIR))


def test_a_known_composition_is_learnt_and_never_called_optimal(fit):
    x = scattered(3000, seed=1)
    assert np.abs(fit(x) - known(x)).max() < 1e-4
    assert (fit.status, fit.optimal, fit.failed, fit.lower_bound) == ("local", False, False, None)
    assert fit.findings["held_out_samples"] == 50
    assert 0 < fit.findings["held_out_rms"] <= fit.findings["held_out_max"] < 1e-4
    assert "not convex" in str(fit)
    assert "search failed" not in " ".join(fit.notes)
    json.dumps(fit.summary())


def test_the_objective_is_the_functional_of_the_paper_with_the_sources(fit):
    penalty = 0
    for name, node in fit.model.nodes.items():
        norm = sum(np.abs(node.derivative(j).on_grid(400)).max() for j in range(2))
        lower, upper = fit.findings["nodes"][name]["w_star"]
        assert 0.99 * lower <= norm <= upper <= 1.01 * norm
        penalty += norm / (np.floor(np.linalg.norm(node.space.modes, axis=1).max()) + 1)
    assert fit.objective == pytest.approx(fit.training_error + penalty, rel=0.01)


def test_the_certificate_holds_for_the_true_function(fit):
    w_star = mt.Graph(PAIR).w_star_bound({"u": 2, "v": 1.7, "out": 2})
    certificate, x = fit.certify(w_star=w_star, noise=0), scattered(200, seed=2)
    lower, upper = certificate.band(x)
    assert ((lower <= known(x)) & (known(x) <= upper)).all()
    bounds = certificate.error_bound(x)
    assert (np.abs(fit(x) - known(x)) <= bounds).all()
    assert np.median(bounds / certificate.theorem_bound(x)) < 0.9  # the band is the sharper
    assert certificate.theorem_bound(fit.samples.x + 1e-4).max() < 0.01
    assert certificate.holds is None


def test_a_saved_fit_is_the_same_fit(fit, tmp_path):
    fit.save(tmp_path / "deep.json")
    loaded, x = mt.load(tmp_path / "deep.json"), scattered(20, seed=3)
    assert loaded(x) == pytest.approx(fit(x), abs=1e-12)
    assert (loaded.findings, loaded.settings) == (fit.findings, fit.settings)


@pytest.mark.parametrize("seed", range(5))
def test_random_compositions_are_found(seed):
    f = Composition(PAIR, seed)
    assert f.largest_error(mt.fit(f.samples(1000), "deep", graph=PAIR)) < 0.05


def test_a_wrong_graph_shows_and_its_certificate_still_holds():
    x, new = scattered(400), scattered(200, seed=1)
    wrong = {"u": [0, 2], "v": [1, 3], "out": ["u", "v"]}
    fit = mt.fit(mt.Samples(x, known(x), period="2pi"), "deep", graph=wrong, rounds=2)
    errors = np.abs(fit(new) - known(new))
    assert 0.5 < fit.findings["held_out_rms"] / np.sqrt(np.mean(errors**2)) < 2
    assert "the graph is wrong" in fit.notes[-1]
    assert errors.max() > 0.1
    assert (errors <= fit.certify(w_star=4, noise=0).theorem_bound(new)).all()


def test_shared_nodes_named_inputs_intervals_and_units():
    def f(x):
        u = np.cos(np.radians(x[:, 0])) * x[:, 1] / 5
        return 1e6 + 300 * np.sin(u + np.sin(u) * np.cos(2 * np.pi * x[:, 2]) / 2)

    x, new = np.random.default_rng(0).uniform([0, 2, 0], [360, 5, 1], (2, 500, 3))
    names = ["phi", "load", "phase"]
    samples = mt.Samples(x, f(x), [360, None, 1], [None, (2, 5), None], names=names)
    graph = {"u": ["phi", "load"], "w": ["u", "phase"], "out": ["u", "w"]}
    assert np.abs(mt.fit(samples, "deep", graph=graph)(new) - f(new)).max() < 0.3


def test_noise_is_averaged_and_sigma_weights_the_rows():
    x, new = scattered(600), scattered(1000, seed=1)
    sigma = np.where(np.arange(600) % 3, 0.002, 0.2)
    y = known(x) + sigma * np.random.default_rng(2).normal(size=600)
    plain, weighted = (
        np.std(mt.fit(samples, "deep", graph=PAIR, rounds=2)(new) - known(new))
        for samples in (mt.Samples(x, y, "2pi"), mt.Samples(x, y, "2pi", sigma=sigma))
    )
    assert plain < 0.6 * np.sqrt(np.mean(sigma**2))
    assert weighted < 0.003


def test_the_seed_decides_and_the_degree_caps():
    samples = Composition(PAIR, 1).samples(200)
    degree = {"u": 3, "v": 2, "out": 4}
    first, again, other = (
        mt.fit(samples, "deep", graph=PAIR, degree=degree, rounds=1, seed=seed)
        for seed in (0, 0, 1)
    )
    assert first.model.to_dict() == again.model.to_dict() != other.model.to_dict()
    assert all(first.model.degrees[name] <= degree[name] for name in PAIR)


@pytest.mark.parametrize("scale", [0, 1e-200, 1e200])
def test_constant_tiny_and_huge_values(scale):
    x = scattered(60, q=2)
    samples = mt.Samples(x, scale * np.sin(x[:, 0]), period="2pi")
    fit = mt.fit(samples, "deep", graph={"u": [0], "out": ["u"]})
    assert fit.training_error <= 1e-5 * scale
    assert "No node takes x2" in fit.notes[1]


def test_the_jacobian_matches_differences():
    graph = {"u": [0, 1], "v": ["u", 1], "out": ["u", "v", 2]}
    x = scattered(40, q=3)
    training = Training(mt.Samples(x, np.sin(x.sum(axis=1)), "2pi"), graph, 2, 0.1, 0)
    state = State(training.table(training.used), training.search(rounds=1))
    step = 1e-6 * np.random.default_rng(0).normal(size=len(state.coefficients))
    change = (state.moved(-step).residuals - state.moved(step).residuals) / 2
    assert step @ state.jacobian() == pytest.approx(change, abs=1e-11)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"graph": None}, "needs the setting `graph`"),
        ({"degree": 1}, "is a constant"),
        ({"degree": [3, 3]}, "`degree` must be"),
        ({"degree": {"u": 3}}, "one for each"),
        ({"rounds": 0}, "`rounds` must be"),
        ({"seed": -1}, "`seed` must be"),
        ({"held_out": 0.9}, "share of the samples"),
        ({"noise": 0.1}, "would ignore it"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(mt.InputError, match=message):
        mt.fit(Composition(PAIR, 0).samples(30), "deep", **{"graph": PAIR, **settings})


def test_it_needs_samples_and_is_no_convex_problem():
    samples = Composition(PAIR, 0).samples(10)
    with pytest.raises(mt.InputError, match="at least 20 samples"):
        mt.fit(samples, "deep", graph=PAIR)
    with pytest.raises(mt.InputError, match="not a convex problem"):
        mt.problem("deep", samples, graph=PAIR)


def test_a_node_folded_by_an_oscillating_parent_is_unfolded():
    def f(x):  # cos 2v in place of v explains all but the last term
        u, v = np.sin(x[:, 0]) * np.exp(np.cos(x[:, 1])) / 2, np.sin(x[:, 2]) + np.cos(x[:, 3]) / 2
        return np.cos(3 * u) * np.cos(2 * v) + 0.3 * np.sin(2 * u - 3 * v)

    x, new = scattered(1000), scattered(2000, seed=1)
    fit = mt.fit(mt.Samples(x, f(x), period="2pi"), "deep", graph=PAIR)
    assert np.abs(fit(new) - f(new)).max() < 0.01


@pytest.mark.parametrize("nodes", [5, 8])
def test_on_a_grid_the_held_out_error_speaks_for_the_places_between(nodes):
    f, axis = Composition(PAIR, 4, "analytic"), np.arange(nodes) * 2 * np.pi / nodes
    x, new = np.stack(np.meshgrid(*[axis] * 4), axis=-1).reshape(-1, 4), scattered(1000)
    fit = mt.fit(mt.Samples(x, f(x), period="2pi"), "deep", graph=PAIR, rounds=1)
    assert fit.findings["held_out_rms"] > np.std(fit(new) - f(new)) / 10
    assert max(fit.model.nodes["u"].space.extent) <= nodes // 2


def test_a_source_with_few_distinct_points_is_named():
    x = scattered(100, q=2)
    x[:, 0] = np.arange(100) % 3
    samples = mt.Samples(x, np.sin(x[:, 0]) * np.cos(x[:, 1]), period="2pi")
    fit = mt.fit(samples, "deep", graph={"u": [0], "out": ["u", 1]}, rounds=1)
    assert any("Too few distinct points reach u" in note for note in fit.notes)


def test_a_tree_of_eight_inputs_is_found():
    f = Composition(TREE, 2)
    assert f.largest_error(mt.fit(f.samples(2500), "deep", graph=TREE)) < 0.05
