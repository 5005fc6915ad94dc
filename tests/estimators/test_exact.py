import numpy as np
import pytest

import mintorus as mt
from tests.cases import SOLVERS, abs_cos, scattered


@pytest.mark.parametrize("solver", [name for name in SOLVERS if name != "highs"])
def test_exact_is_the_kernel_interpolant_with_a_free_constant(solver):
    data, k = scattered(1, 12), np.arange(1, 20)

    def kernel(a, b):
        return np.cos((a - b.T)[..., None] * k) @ (2 / (1 + k**2) ** 2)

    system = np.block([[kernel(data.x, data.x), np.ones((12, 1))], [np.ones(12), 0]])
    *weights, constant = np.linalg.solve(system, [*data.y, 0])
    fit, x = mt.fit(data, "exact", degree=20, solver=solver), np.linspace(0, 6, 50)[:, None]
    np.testing.assert_allclose(fit(x), kernel(x, data.x) @ weights + constant, atol=1e-7)
    assert fit.objective == pytest.approx(np.sqrt(data.y @ weights), rel=1e-7)
    assert fit.optimal


@pytest.mark.parametrize("order", [2, 4, 8, 12])
@pytest.mark.parametrize("q", [1, 2, 3])
def test_exact_interpolates_at_high_order(q, order):
    data = scattered(q, 100, noise=0)
    fit = mt.fit(data, "exact", order=order)
    assert fit.training_error <= 1e-9 * data.scale
    assert not fit.failed
    assert fit.optimal or order > 4  # beyond that, rounding may hide the proof

    def norm(T):
        k = T.space.modes[:-1]
        return np.sqrt((1.0 + (k**2).sum(axis=1)) ** order @ np.abs(T.amplitudes[:-1]) ** 2 / 2)

    assert fit.objective == pytest.approx(norm(fit.polynomial))
    rival = mt.fit(data, "exact", order=order / 2).polynomial  # which meets the data too
    assert (fit.objective if fit.optimal else fit.lower_bound) < norm(rival)


def test_a_degree_too_low_says_what_to_do():
    with pytest.raises(mt.InfeasibleError, match=r"127 coefficients.*raise `degree`") as raised:
        mt.fit(abs_cos("3.1"), "exact", degree=64)
    assert isinstance(raised.value, mt.InputError)  # so the command line calls it bad input


def test_a_low_degree_is_enough_for_band_limited_data():
    x = np.linspace(0, 6, 40)
    fit = mt.fit(mt.Samples(x, np.sin(2 * x), period="2pi"), "exact", degree=3)
    assert fit(0.123) == pytest.approx(np.sin(0.246))


@pytest.mark.parametrize("estimator", ["exact", "min-wstar"])
def test_a_closing_row_is_merged_or_named(estimator):
    x = np.round(np.linspace(0, 2 * np.pi, 13), 8)
    y = np.cos(x)
    without = mt.fit(mt.Samples(x[:-1], y[:-1], period="2pi"), estimator)
    y[-1] += 1e-5
    fit = mt.fit(mt.Samples(x, y, period="2pi"), estimator)
    assert fit.degree == without.degree
    assert fit.objective == pytest.approx(without.objective, rel=1e-4)
    assert any("rows 0 and 12 repeat a point" in note for note in fit.notes)
    y[-1] += 0.5
    with pytest.raises(mt.InputError, match=r"rows 0 and 12: the same point.*noise=0\.251"):
        mt.fit(mt.Samples(x, y, period="2pi"), estimator)


def test_noise_that_just_reconciles_a_repeated_point_is_enough():
    data = mt.Samples([0, 360, 90, 200], [0, 1, 0.3, 2], period=360)
    fit = mt.fit(data, "min-wstar", noise=0.5)
    assert fit(0) == pytest.approx(0.5)
    assert fit.optimal


@pytest.mark.parametrize("estimator", ["exact", "regularized", "min-wstar"])
def test_two_close_points_do_not_set_the_degree(estimator):
    x = np.arange(0, 360, 15.0)
    usual = mt.fit(mt.Samples(x, np.cos(np.radians(x)), period=360), estimator)
    x = np.append(x, 30.001)
    fit = mt.fit(mt.Samples(x, np.cos(np.radians(x)), period=360), estimator)
    assert fit.degree == usual.degree == 16
    assert "Degree 16 was chosen" in str(fit)


@pytest.mark.parametrize("estimator", ["exact", "min-wstar"])
def test_the_default_degree_resolves_a_dense_stretch(estimator):
    x = np.r_[-180:-30:5, -30:30, 30:180:5]
    fit = mt.fit(mt.Samples(x, np.abs(np.sin(np.radians(x))), period=360), estimator)
    assert fit.training_error < 1e-9


def test_an_interval_input_gives_an_algebraic_polynomial():
    x = np.array([2.0, 3, 5, 7, 10])
    fit = mt.fit(mt.Samples(x, x**4 - x, interval=(2, 10)), "exact", degree=5)
    assert fit(4.0) == pytest.approx(252)
    with pytest.raises(mt.InputError, match="outside its interval"):
        fit(11)
