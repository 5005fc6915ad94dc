import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mintorus as mt
from mintorus.certificates.classes import CurvatureBound, SlopeBound, SobolevBall, WStarBall
from mintorus.torus.functionals import Averages, Derivatives, Observations
from tests.estimators.recovery.cases import GRID, TAU, centre, kernel, member, scattered

NAMES = ["optimal", "least-squares", "penalized"]
CLASSES = [SobolevBall(2, 3.0), WStarBall(3.0), SlopeBound(3.0), CurvatureBound(5.0)]


def test_exact_data_give_the_chebyshev_centre_and_radius():
    samples = scattered(member(0, 2), 12)
    fit = mt.fit(samples, "optimal", model_class=SobolevBall(2, 1.0), noise=0)

    x = samples.x[:, 0]
    K, b = kernel(x, x, 2), kernel(x, GRID, 2)
    slack = np.sqrt(1 - samples.y @ np.linalg.solve(K, samples.y))
    radius = slack * np.sqrt((K[0, 0] - (b * np.linalg.solve(K, b)).sum(axis=0)).max())
    assert fit.optimal
    assert np.abs(fit(GRID) - centre(samples, 2)).max() < 1e-3 * radius
    assert radius <= fit.certificate.radius <= 1.02 * radius
    assert 1 <= fit.certificate.optimality <= 1.03


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from([1.5, 2, 4]), st.sampled_from([0, 0.01]))
def test_any_consistent_member_is_within_twice_the_radius(seed, order, noise):
    f, ball = member(seed, order, 0.9), SobolevBall(order, 1.0)
    fit = mt.fit(scattered(f, 9, seed, noise), "optimal", model_class=ball, noise=noise)
    radius = fit.certificate.radius
    assert fit.findings["size"] <= 1
    assert np.abs(f(GRID) - fit(GRID)).max() <= fit.certificate.worst_case <= 2.05 * radius
    assert np.abs(f(GRID) - fit.certificate.centre(GRID)).max() <= radius


@pytest.mark.parametrize("model_class", CLASSES, ids=lambda each: each.keyword)
@pytest.mark.parametrize("name", NAMES)
def test_every_estimator_takes_every_class(name, model_class, tmp_path):
    samples = scattered(np.sin, 10, noise=0.01)
    fit = mt.fit(samples, name, model_class=model_class, noise=0.01)
    assert not fit.failed
    assert fit.certificate.classes == (model_class,)
    assert np.abs(fit(GRID) - np.sin(GRID)).max() <= fit.certificate.worst_case

    fit.save(tmp_path / "model.json")
    loaded = mt.load(tmp_path / "model.json")
    assert loaded.findings == fit.findings
    plain = json.loads(json.dumps(loaded.settings))
    np.testing.assert_allclose(mt.fit(samples, name, **plain)(GRID), fit(GRID), atol=1e-9)


@pytest.mark.parametrize(
    ("model_class", "least"), [(SlopeBound([9.0, 18.0]), 2.0), (CurvatureBound([9.0, 36.0]), 4.0)]
)
def test_bounds_for_each_input_weigh_the_inputs(model_class, least):
    x = np.random.default_rng(0).uniform(0, TAU, (12, 2))
    samples = mt.Samples(x, np.sin(x[:, 0]) + np.sin(2 * x[:, 1]) * 0.5, period=TAU)
    options = {"frequencies": [[1, 0], [0, 2]], "model_class": model_class, "noise": 0}
    fit = mt.fit(samples, "optimal", **options)  # only f itself meets the data
    assert 0.85 * least <= fit.objective <= least + 1e-9


@pytest.mark.parametrize("name", NAMES)
def test_the_class_may_come_from_the_assumptions(name):
    samples, ball = scattered(np.sin, 10), SobolevBall(3, 5.0)
    direct = mt.fit(samples, name, model_class=ball, noise=0.01)
    assumed = mt.fit(samples, name, assume={"slope": 2, "sobolev": [3, 5], "noise": 0.01})
    assert assumed.settings == direct.settings
    assert len(assumed.certificate.classes) == 2


@pytest.mark.parametrize("name", NAMES)
def test_observations_are_used(name):
    def f(x):
        return np.sin(np.radians(x)) + np.sin(
            np.radians(4 * x)
        )  # the second is unseen in the values

    x = np.arange(0, 360, 45.0)
    slopes = np.radians(np.cos(np.radians(x)) + 4 * np.cos(np.radians(4 * x)))
    seen = [Observations(Derivatives(x), slopes), Observations(Averages([0], [360]), [0])]
    samples = mt.Samples(x, f(x), period=360, observations=seen)
    fit = mt.fit(samples, name, degree=6, **({"weight": 1e-6} if name == "penalized" else {}))
    np.testing.assert_allclose(fit(x + 20), f(x + 20), atol=1e-7)


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("optimal", {"model_class": SobolevBall(2, 9)}, "needs `noise`"),
        ("optimal", {"model_class": SobolevBall(2, 0.1), "noise": 0}, "floor"),
        ("optimal", {"model_class": "smooth", "noise": 0}, "no model class"),
        ("optimal", {"model_class": {"slope": 2, "w_star": 2}, "noise": 0}, "one class"),
        ("optimal", {"order": 0.5}, "above 0.5"),
        ("optimal", {"order": "high"}, "`order` must be"),
        ("least-squares", {"noise": 0.1}, "only with"),
        ("least-squares", {"improved": "yes"}, "true or false"),
        ("least-squares", {"error_order": 0.5}, "above 0.5"),
        (
            "least-squares",
            {"error_order": 3, "model_class": SobolevBall(2, 9), "noise": 0},
            "Lower",
        ),
        ("penalized", {"weight": 0}, "positive"),
        ("penalized", {"noise": 0.1}, "only with"),
        ("penalized", {"error_order": 1}, "only with"),
    ],
)
def test_bad_settings_are_refused(name, options, words):
    with pytest.raises(mt.InputError, match=words):
        mt.fit(scattered(np.sin, 10), name, **options)
