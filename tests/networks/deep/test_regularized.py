import numpy as np
import pytest

import mintorus as mt

GRAPH = {"u": [0], "v": [1], "out": ["u", "v"]}


def composed(count=80):
    x = np.random.default_rng(0).uniform(0, 2 * np.pi, (count, 2))
    return mt.Samples(x, 3 * np.sin(np.sin(x[:, 0]) * np.cos(x[:, 1])), period="2pi")


def test_the_steps_lower_the_functional():
    fit = mt.fit(composed(), "deep-regularized", graph=GRAPH, degree=3, steps=8, rounds=1)
    norms = fit.model.node_norms().values()
    assert fit.objective == pytest.approx(fit.training_error + sum(up for _, up in norms) / 3)
    assert fit.objective < 0.8 * fit.findings["first_objective"]
    assert (fit.status, fit.lower_bound) == ("local", None)


def test_one_node_is_convex_and_reaches_the_shallow_optimum():
    x = np.random.default_rng(1).uniform(0, 2 * np.pi, 40)
    samples = mt.Samples(x, 5 * np.abs(np.cos(x)), period="2pi")
    shallow = mt.fit(samples, "regularized", degree=6, weight=0.3)
    deep = mt.fit(samples, "deep-regularized", graph={"out": [0]}, degree=6, weight=0.3)
    on_grid = np.abs(deep.model.nodes["out"].derivative().on_grid(18)).max()
    assert deep.training_error + 0.3 * on_grid / 6 == pytest.approx(shallow.objective, rel=1e-3)


def test_a_huge_step_is_refused():
    with pytest.raises(mt.LimitError, match="lower `degree`"):
        mt.fit(composed(), "deep-regularized", graph=GRAPH, degree=40)
