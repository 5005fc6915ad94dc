import numpy as np
import pytest

import mintorus as mt
from mintorus.torus.frequencies import Space

# A shared child and a shared input. The kink in u keeps T# from being exact.
GRAPH = {"u": [0], "v": ["u", 1], "out": ["u", "v"]}
KNOWN = {
    "u": lambda x: 2 * np.abs(np.cos(x)) + np.sin(x),
    "v": lambda z: 2 * np.sin(z[:, 0] + z[:, 1]),
    "out": lambda z: np.sin(z[:, 0] + np.sin(z[:, 1])),
}
NORMS = {"u": 2.3, "v": 4, "out": 2}


def composition(x, known=KNOWN):
    u = known["u"](x[:, 0])
    return known["out"](np.column_stack([u, known["v"](np.column_stack([u, x[:, 1]]))]))


def samples_of(known=KNOWN, noise=0.0):
    rng = np.random.default_rng(4)
    x = np.column_stack([np.arange(12) * np.pi / 6 + 0.1, rng.uniform(0, 2 * np.pi, 12)])
    return mt.Samples(x, composition(x, known) + rng.uniform(-noise, noise, 12), period="2pi")


def largest_error(fit, known=KNOWN):
    x = np.random.default_rng(1).uniform(0, 2 * np.pi, (20000, 2))
    return np.abs(fit(x) - composition(x, known)).max()


def test_no_training_error_and_a_bound_that_falls_with_the_degree():
    bounds = []
    for N in (16, 128):
        degree = {"u": N, "v": 12, "out": 24}
        settings = {"graph": GRAPH, "known": KNOWN, "degree": degree, "node_w_star": NORMS}
        fit = mt.fit(samples_of(noise=1e-3), "deep-fourier", **settings)
        assert fit.training_error < 1e-10
        assert fit.status == "constructed"
        assert fit.model.degrees["u"] <= N
        bounds.append(fit.findings["error_bound"])
        assert bounds[-1] / 15 < largest_error(fit) <= bounds[-1]
    assert bounds[1] < bounds[0] / 3


def test_formulas_without_a_norm_give_only_an_estimate():
    fit = mt.fit(samples_of(), "deep-fourier", graph=GRAPH, known=KNOWN)
    assert "error_bound" not in fit.findings
    assert largest_error(fit) <= fit.findings["error_estimate"]
    assert fit.training_error < 1e-10


def test_polynomials_need_no_assumption():
    rng, known = np.random.default_rng(0), {}
    for name, arguments in GRAPH.items():
        space = Space.of(domain := mt.Domain.of(len(arguments), "2pi"), 8)
        decay = np.exp(-np.linalg.norm(space.frequencies, axis=1) / 1.5)
        known[name] = mt.TrigPolynomial(domain, space, 2 * decay * rng.normal(size=space.size))
    rough, exact = (
        mt.fit(samples_of(known), "deep-fourier", graph=GRAPH, known=known, degree=N)
        for N in (10, 16)
    )
    assert 1e-3 < largest_error(rough, known) <= rough.findings["error_bound"]
    assert largest_error(exact, known) <= exact.findings["error_bound"] < 1e-7


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"known": {**KNOWN, "v": lambda z: z[:, 0] * 2}}, "Node 'v'.*period 2 pi in 'u'"),
        ({"known": {"u": np.cos}}, "one for each"),
        ({"known": np.cos}, "must map"),
        ({"node_w_star": 2}, "Node 'u'.*at least 2.23"),
        ({"degree": 2}, "Node 'u'.*rounding would decide"),
    ],
)
def test_bad_constituents_are_refused(settings, message):
    with pytest.raises(mt.InputError, match=message):
        mt.fit(samples_of(), "deep-fourier", **{"graph": GRAPH, "known": KNOWN, **settings})
