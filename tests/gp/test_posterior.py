"""The likelihood, its derivatives and the bases under it, against dense and closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

import mintorus as mt
from mintorus.gp import design, intervals, optimise
from mintorus.gp.data import Data, rounding_variance
from mintorus.gp.default import Assumptions, first_model
from mintorus.gp.envelope import Envelope
from mintorus.gp.features import JUMP, KINK, PEAK, Feature
from mintorus.gp.optimise import maximise
from mintorus.gp.posterior import Posterior
from mintorus.gp.warp import WarpedNoise
from mintorus.gp.waves import Lines
from mintorus.torus.evaluation import design_matrix
from mintorus.torus.frequencies import ellipsoid
from mintorus.torus.groups import Group, Reflection, Repeat
from mintorus.torus.orbits import symmetric_sums

TAU = 2 * np.pi
FLIP_FIRST, FLIP_BOTH, EXCHANGE = ((-1, 0), (0, 1)), ((-1, 0), (0, -1)), ((0, 1), (1, 0))


def posterior_of(count, degree=9):
    """With a fixed space, so that the objective is smooth in the parameters."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0, TAU, count)
    samples = mt.Samples(x, np.exp(np.sin(x)) + rng.normal(0, 0.1, count), TAU, sigma=0.05)
    data = Data.of(samples)
    model = first_model(data, Assumptions(mt.TrigVariable(samples, degree).space))
    return Posterior(model.plus(Lines(np.array([-3.0]), np.array([[11]]))), data)


@pytest.mark.parametrize("count", [12, 60])
def test_the_likelihood_is_the_gaussian_density(count):
    found = posterior_of(count)
    rows = found.design.rows()
    covariance = (rows * found.prior) @ rows.T + np.diag(found.solver.noise)
    density = multivariate_normal(cov=covariance).logpdf(found.data.values)
    assert found.log_likelihood == pytest.approx(density, abs=1e-7)


@pytest.mark.parametrize("warped", [False, True])
@pytest.mark.parametrize("count", [12, 60])
def test_the_gradient_is_that_of_the_objective(count, warped):
    found = posterior_of(count)
    if warped:
        noise = WarpedNoise(np.array([-4, 0.5, 2]), knots=found.data.quantiles)
        found = Posterior(replace(found.model, noise=noise), found.data)
    differences = [
        np.subtract(*(Posterior(found.model.moved(h), found.data).objective for h in (step, -step)))
        for step in 1e-5 * np.eye(len(found.model.parameters))
    ]
    np.testing.assert_allclose(found.derivatives.gradient, np.divide(differences, 2e-5), atol=1e-4)


def test_transforms_give_what_the_matrix_does(monkeypatch):
    dense = posterior_of(300)
    dense = Posterior(dense.model.plus(Feature.at(JUMP, 1.0, 0.3, 0.1, Group())), dense.data)
    monkeypatch.setattr(design, "MOST_ENTRIES", 0)
    fast = Posterior(dense.model, dense.data)
    assert dense.formed and not fast.formed
    assert fast.objective == pytest.approx(dense.objective, abs=1e-5)
    np.testing.assert_allclose(
        fast.derivatives.information, dense.derivatives.information, rtol=1e-5, atol=1e-5
    )


def test_the_optimiser_ends_where_a_general_one_does(monkeypatch):
    def peak(start):
        return -minimize(
            lambda step: -Posterior(start.model.moved(step), start.data).objective,
            0 * start.model.parameters,
            method="L-BFGS-B",
        ).fun

    starts = [posterior_of(count) for count in (30, 45, 60, 100)]
    peaks = np.array([peak(start) for start in starts])
    assert np.mean(peaks - [maximise(start).objective for start in starts]) < 0.25
    monkeypatch.setattr(optimise, "TOLERANCE", 1e-3)
    assert np.max(peaks - [maximise(start).objective for start in starts]) < 0.05


@pytest.mark.parametrize(
    "group",
    [
        Group((Reflection(FLIP_BOTH, -1),)),
        Group((Reflection(FLIP_FIRST, 1), Reflection(EXCHANGE, -1))),
        Group((Reflection(EXCHANGE, 1),), (Repeat((1, 1), 2, -1),)),
    ],
)
def test_a_group_s_basis_is_orthonormal_and_spans_all_that_has_its_symmetries(group):
    centre, modes = np.array([0.4, 2.0]), ellipsoid([4.5, 4.5])[1:]
    modes = modes[modes.any(axis=1)]
    space, basis = symmetric_sums(group, modes, (), centre).expanded
    z, basis = np.random.default_rng(0).uniform(0, TAU, (200, 2)), basis.toarray()
    np.testing.assert_allclose(basis.T @ basis, np.eye(basis.shape[1]), atol=1e-12)
    images = [(z @ np.transpose(matrix), sign) for matrix, sign in group.reflections]
    images += [(z + TAU / r.order * np.array(r.direction), r.sign) for r in group.repeats]

    def breaches(space):
        at = design_matrix(space, centre + z)
        return np.vstack([design_matrix(space, centre + w) - sign * at for w, sign in images])

    assert np.abs(breaches(space) @ basis).max() < 1e-12
    whole = type(space)(modes)
    assert basis.shape[1] == whole.size - np.linalg.matrix_rank(breaches(whole))


@pytest.mark.parametrize(
    ("order", "shape"),
    [
        (PEAK, lambda u: np.exp(-((u / 0.05) ** 2) / 2)),
        (JUMP, lambda u: np.sign(u) / 2 - u / TAU),
        (KINK, lambda u: np.abs(u) / 2 - u**2 / (2 * TAU)),
    ],
)
def test_a_feature_s_leading_column_is_its_shape(order, shape):
    x = np.arange(1000) * TAU / 1000
    data = Data.of(mt.Samples(x, np.sin(x), TAU))
    feature = Feature.at(order, np.pi, 0.01, 0.05 if order == PEAK else 0.002, Group())
    feature = replace(feature, parameters=np.r_[feature.parameters[:-1], -20])
    found = Posterior(first_model(data, Assumptions()).plus(feature), data)
    column = found.design.rows()[:, found.spans[-1]][:, found.columns[-1].log_variances.argmax()]
    away = np.abs(x - np.pi) > 0.03
    assert np.ptp((column - shape(x - np.pi))[away]) < 0.03


def test_stretched_waves_are_their_chebyshev_series():
    x = np.random.default_rng(0).uniform([0, 0, -1], [TAU, 1, 1], (60, 3))
    data = Data.of(mt.Samples(x, np.sin(x).prod(axis=1), [TAU, "0:1", "-1:1"])).stretch()
    found = Posterior(first_model(data, Assumptions()), data)
    space, basis = design.joined(found.columns)
    space, basis = intervals.as_chebyshev(space, basis, np.full(basis.shape[1], 1e12))
    rows = design_matrix(space, data.samples.angles) @ basis
    np.testing.assert_allclose(rows, found.design.rows(), atol=1e-10)


@pytest.mark.parametrize(
    ("values", "step"),
    [
        (np.round(np.sin(np.arange(30.0)) - 1234.5, 4), 1e-4),
        (np.round(100 * np.sin(np.arange(30.0))), 1),
        ([float(f"{v:.2e}") for v in 1e-7 * (5 + 4 * np.sin(np.arange(30.0)))], 1e-9),
        (np.sin(np.arange(30.0)), 0),
        (np.arange(30.0) % 3, 0),
    ],
)
def test_rounding_is_read_from_the_digits(values, step):
    np.testing.assert_allclose(rounding_variance(np.array(values), 1), step**2 / 12)


@pytest.mark.parametrize(("q", "even"), [(1, ()), (3, (2,))])
def test_the_envelope_has_the_slopes_and_strongest_modes_that_it_reports(q, even):
    envelope, modes = Envelope(q, even), ellipsoid([25] * q, even)
    at = envelope.means + 0.1 * np.random.default_rng(0).normal(size=len(envelope.means))
    steps = 1e-6 * np.eye(len(at))
    differences = [(envelope(at + h, modes) - envelope(at - h, modes)) / 2e-6 for h in steps]
    np.testing.assert_allclose(
        envelope.with_slopes(at, modes)[1], differences, rtol=1e-5, atol=1e-6
    )
    best = np.sort(envelope(at, modes))[::-1][:20]
    np.testing.assert_allclose(envelope(at, envelope.strongest(at, 60, -np.inf))[:20], best)
