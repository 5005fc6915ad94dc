"""Every transform against its dense twin, and the twin against the formula."""

import itertools

import numpy as np
import pytest

from mintorus.linalg.operators import Dense, Diagonal, Mapped, Picked
from mintorus.torus import tensor
from mintorus.torus.domain import Domain
from mintorus.torus.evaluation import NUFFT_SAFETY, Evaluation, design_matrix
from mintorus.torus.frequencies import Space
from mintorus.torus.tensor import TensorEvaluation, in_single_precision
from mintorus.torus.transforms import Grid, Points, SummedPoints, box_shape, nufft_tolerance

CASES = [  # periods, degree, symmetry, orders
    ([1], 9, None, (0,)),
    ([1], 9, "odd", (1,)),
    (["0:1"], 7, None, (1,)),
    ([1, 1], 5.5, None, (1, 0)),
    ([1, 1], (3, 12), "even", (0, 2)),
    ([1, "0:1"], 5, None, (0, 0)),
    (["0:1", 1], 5, "odd", (1, 1)),
    (["0:1", 1, "0:1"], 3.5, None, (1, 0, 2)),
    ([1, 1, 1], (3, 1, 4), None, (0, 0, 1)),
    ([1, 1, 1, 1], 2.5, None, (0, 1, 0, 0)),
]


def space_of(periods, degree, symmetry=None):
    return Space.of(Domain.of(len(periods), periods), degree, symmetry=symmetry)


def assert_matches_twin(operator, space, rng):
    matrix = operator.rows()
    c, z = rng.normal(size=matrix.shape[1]), rng.normal(size=matrix.shape[0])
    allowed = operator.accuracy * operator.sizes @ np.abs(c)
    twin_rounding = 1e-13 * operator.sizes @ np.abs(c)
    assert np.abs(operator.forward(c) - matrix @ c).max() <= allowed + twin_rounding
    assert (np.abs(matrix) <= operator.sizes * (1 + 1e-12)).all()
    size = 1e-11 * operator.gain
    np.testing.assert_allclose(operator.adjoint(z), z @ matrix, atol=size * len(z))
    assert operator.forward(c) @ z == pytest.approx(c @ operator.adjoint(z), abs=size * len(z))
    normal = operator.gram(z**2)
    gram = matrix.T @ (z[:, None] ** 2 * matrix)
    np.testing.assert_allclose(normal.symmetric(), gram, atol=1e-11 * np.abs(gram).max())
    if operator.gram_diagonal is not None:
        gram = matrix.T @ matrix
        np.testing.assert_allclose(np.diag(operator.gram_diagonal), gram, atol=1e-11 * gram.max())


@pytest.mark.parametrize(("periods", "degree", "symmetry", "orders"), CASES)
@pytest.mark.parametrize("sites", ["few", "many", "grid", "coarse grid"])
def test_evaluation_matches_its_dense_twin(periods, degree, symmetry, orders, sites):
    rng = np.random.default_rng(0)
    space = space_of(periods, degree, symmetry)
    if "grid" in sites:
        where = Grid(space.paper_grid(3 if sites == "grid" else 0.7))
    else:
        where = Points(rng.uniform(0, 2 * np.pi, (7 if sites == "few" else 9000, space.q)))
    operator = Evaluation(space, where, orders)
    if sites == "many":
        operator.fast = space.q <= 3
    assert_matches_twin(operator, space, rng)


@pytest.mark.parametrize("symmetry", [None, "even", "odd"])
@pytest.mark.parametrize("periods", [(1, 1), ("0:1", 1), (1, "0:1", 1), (1, 1, 1, 1)])
@pytest.mark.parametrize("highest_by_products", [0, 90])
def test_single_precision_matches_the_dense_twin(
    periods, symmetry, highest_by_products, monkeypatch
):
    monkeypatch.setattr(tensor, "HIGHEST_FREQUENCY", highest_by_products)
    rng, q = np.random.default_rng(0), len(periods)
    space = space_of(periods, [7, 2.5, 4, 1][:q], symmetry)
    for sites in (Grid([21, 6, 5, 1][:q]), Points(rng.uniform(0, 2 * np.pi, (50, q)))):
        for orders in ((0,) * q, (1, 2, 1, 0)[:q]):
            exact = Evaluation(space, sites, orders)
            single, rows = in_single_precision(exact), exact.rows()
            assert isinstance(single, TensorEvaluation)
            c, w = rng.normal(size=space.size), rng.normal(size=sites.size)
            for found, true, given in (
                (single.forward(c), rows @ c, c),
                (single.adjoint(w), w @ rows, w),
            ):
                assert np.abs(found - true).max() < 5e-5 * exact.gain * np.linalg.norm(given)


def test_other_operators_match_their_twins():
    rng = np.random.default_rng(1)
    space = space_of([1, "0:1"], 5)
    image, matrix = space.derivative(1)
    on_grid = Evaluation(space, Grid((12, 10)))
    for operator in [
        Diagonal(rng.normal(size=space.size)),
        Dense(rng.normal(size=(4, space.size))),
        Picked(on_grid, np.array([3, 3, 50, 7]), rng.normal(size=4)),
        Mapped(Evaluation(image, Grid((12, 10))), matrix),
    ]:
        assert_matches_twin(operator, space, rng)


def test_design_matrix_is_the_stated_basis():
    space = Space(np.array([[2, 3], [0, 1]]), even=[1])
    a, b = 0.3, 1.1
    expected = [np.cos(2 * a) * np.cos(3 * b), np.sin(2 * a) * np.cos(3 * b), np.cos(b)]
    np.testing.assert_allclose(design_matrix(space, np.array([[a, b]]))[0], expected)
    slope = [-3 * np.cos(2 * a) * np.sin(3 * b), -3 * np.sin(2 * a) * np.sin(3 * b), -np.sin(b)]
    np.testing.assert_allclose(design_matrix(space, np.array([[a, b]]), (0, 1))[0], slope)


@pytest.mark.parametrize("extent", [(3,), (400,), (20000,), (40, 7), (9, 9, 9)])
def test_nufft_error_on_the_highest_mode_is_within_its_allowance(extent):
    space = Space(np.array([extent]))
    angles = np.random.default_rng(2).uniform(0, 2 * np.pi, (20000, len(extent)))
    operator = Evaluation(space, Points(angles))
    operator.fast = True
    exact = np.cos(angles.astype(np.longdouble) @ np.array(extent))
    assert np.abs(operator.forward(np.array([1.0, 0.0])) - exact).max() < operator.accuracy / 4


@pytest.mark.parametrize("period", [1, "0:1"])
@pytest.mark.parametrize("order", [0, 1])
def test_summed_points_err_by_no_more_than_they_claim(period, order):
    space, rng = space_of([period], 1000), np.random.default_rng(2)
    angles = rng.uniform(0, 2 * np.pi, (2000, 1))
    operator = Evaluation(space, SummedPoints(angles), [order])
    operator.fast = True
    assert_matches_twin(operator, space, rng)
    for j in 0, 1, 401, space.size - 2:
        k, is_sine = space.frequencies[j, 0], space.slots[j] % 2
        wave = np.exp(1j * k * angles[:, 0].astype(np.longdouble)) * (1j * k) ** order
        error = operator.forward(np.eye(space.size)[j]) - (wave.imag if is_sine else wave.real)
        assert np.abs(error).max() < operator.errors[j] / 4 < 2e-12 * k**order


@pytest.mark.parametrize(("q", "degree"), [(1, 64), (2, 5), (2, 16), (2, 25), (3, 7), (4, 3)])
def test_space_has_one_coefficient_per_lattice_point_strictly_inside_the_sphere(q, degree):
    lattice = itertools.product(range(-degree, degree + 1), repeat=q)
    inside = sum(sum(k * k for k in mode) < degree**2 for mode in lattice)
    assert space_of([1] * q, degree).size == inside


@pytest.mark.parametrize(
    ("periods", "degree", "symmetry"),
    [([1], 4000, None), (["0:1"], 9000, None), ([1], 9000, "odd"), ([1, "0:1"], 150, None)],
)
def test_kernel_by_transform_matches_the_product_of_rows(periods, degree, symmetry, monkeypatch):
    rng = np.random.default_rng(3)
    space = space_of(periods, degree, symmetry)
    operator = Evaluation(space, Points(rng.uniform(0, np.pi, (120, space.q))))
    variances = rng.uniform(0, 1, space.size)
    rows = operator.rows()
    monkeypatch.setattr(operator, "_nufft_time", lambda *_: 0)
    np.testing.assert_allclose(operator.kernel(variances), rows * variances @ rows.T, atol=1e-7)


@pytest.mark.parametrize("extent", [(59, 59, 59), (11, 11, 11)])
def test_a_large_transform_keeps_a_margin_below_the_error_that_proofs_allow(extent):
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (200_000, 3))
    box = np.zeros(box_shape(extent), complex)
    box[-1, -1, -1] = 1
    error = np.abs(Points(angles).synthesize(box) - np.cos(angles @ extent)).max()
    assert error < NUFFT_SAFETY * nufft_tolerance(extent) / 5
