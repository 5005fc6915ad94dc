import json
import re
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mintorus as mt

TAU = 2 * np.pi
X = -np.pi + TAU * np.arange(1024) / 1024


def f(x):
    return np.abs(np.cos(x))


def smooth(x):
    return np.exp(np.sin(np.reshape(x, (len(x), -1))).mean(axis=1))


def sampled(x, function=smooth):
    return mt.Samples(x, function(x), period=TAU)


def grid(count, q=1, jitter=0.0, seed=0):
    nodes = np.indices((count,) * q).reshape(q, -1).T
    return (nodes + np.random.default_rng(seed).uniform(-jitter, jitter, nodes.shape)) * TAU / count


def error(fit, function=smooth):
    x = np.random.default_rng(1).uniform(0, TAU, (500, fit.samples.q))
    return np.abs(fit(x) - function(x).ravel()).max()


DENSE, PARTIAL = sampled(grid(128) - np.pi, f), sampled(np.pi / 4 + grid(128) / 4, f)


def translates(samples, degree, x):
    phi = mt.Kernel(samples.domain, degree).polynomial
    return phi(x[:, None] - samples.x)


@pytest.mark.parametrize(("q", "count", "degree"), [(1, 20, 14), (2, 5, 5), (4, 2, 2.6)])
def test_estimators_match_the_papers_systems(q, count, degree):
    samples = sampled(grid(count, q, 0.2))
    x = np.random.default_rng(2).uniform(0, TAU, (30, q))
    matrix, rows = translates(samples, degree, samples.x), translates(samples, degree, x)
    L = mt.fit(samples, "kernel", degree=degree)
    np.testing.assert_allclose(L(x), rows @ np.linalg.solve(matrix, samples.y), atol=1e-9)
    quasi = mt.fit(samples, "quasi", degree=degree)
    np.testing.assert_allclose(quasi(x), rows @ samples.y / matrix[0, 0], atol=1e-10)
    low = mt.sigma(smooth, 2, [TAU] * q)
    sharp = mt.fit(samples, "kernel-fourier", known=smooth, known_degree=2, degree=degree)
    wanted = low(x) + rows @ np.linalg.solve(matrix, samples.y - low(samples.x))
    np.testing.assert_allclose(sharp(x), wanted, atol=1e-9)
    assert L.optimal
    assert sharp.optimal
    assert L.findings["condition_number"] == pytest.approx(np.linalg.cond(matrix))
    json.dumps([fit.summary() for fit in (L, quasi, sharp)], allow_nan=False)


@pytest.mark.parametrize("solver", ["clarabel", "scs"])
def test_general_solvers_agree(solver):
    samples = sampled(grid(16, 1, 0.2))
    for name, options in [("kernel", {}), ("kernel-fourier", {"known": f}), ("minimal-degree", {})]:
        ours, theirs = (mt.fit(samples, name, solver=s, **options) for s in ("torus", solver))
        np.testing.assert_allclose(theirs(X), ours(X), atol=1e-6)


def test_large_degrees_lose_constants_and_say_so():
    ones = mt.Samples(grid(64), np.ones(64), period=TAU)
    assert np.abs(mt.fit(ones, "kernel", degree=64)(X) - 1).max() < 1e-12
    lost = mt.fit(ones, "kernel", degree=82)  # N eta = 8.05
    assert np.abs(lost(X) - 1).max() == pytest.approx(0.86, abs=0.01)
    assert "misses a constant by" in lost.notes[-1]


@pytest.mark.parametrize(
    ("x", "most"),
    [
        (grid(64), 1e-9),
        (grid(100, 1, 0.25), 0.06),
        (grid(16, 2), 1e-3),
        (grid(16, 2, 0.15), 0.1),
        (grid(500, 1, 0.2), 0.1),
    ],
)
def test_default_degree_is_sound(x, most):
    fit = mt.fit(sampled(x), "kernel")
    assert fit.training_error < 1e-9
    assert error(fit) < most


@pytest.mark.parametrize("estimator", ["kernel", "quasi"])
def test_points_with_no_sound_degree_are_refused(estimator):
    clusters = (grid(12) + 0.002 * np.arange(6)).ravel()
    with pytest.raises(mt.InputError, match="too unevenly"):
        mt.fit(sampled(clusters), estimator)


@pytest.mark.parametrize("estimator", ["kernel", "quasi"])
def test_a_high_level_is_refused_unless_constants_are_kept(estimator):
    def raised(x):
        return 1e4 + smooth(x)

    assert error(mt.fit(sampled(grid(40), raised), estimator), raised) < 0.01
    with pytest.raises(mt.InputError, match="Subtract that level"):
        mt.fit(sampled(grid(40, 1, 0.2), raised), estimator)


@pytest.mark.parametrize(
    ("estimator", "options"),
    [("kernel", {"degree": 128}), ("kernel", {"degree": 30}), ("minimal-degree", {})],
)
def test_a_singular_system_is_an_error_that_names_a_degree_that_works(estimator, options):
    with pytest.raises(mt.InputError, match="singular") as refusal:
        mt.fit(PARTIAL, estimator, **options)
    degree = int(re.search(r"`degree=(\d+)`", str(refusal.value))[1])
    assert mt.fit(PARTIAL, "kernel", degree=degree).findings["condition_number"] < 2
    forced = mt.fit(PARTIAL, estimator, force=True, **options)
    assert np.abs(forced(X)).max() > 10
    assert any("rounding decides" in note for note in forced.notes)


def test_a_cheaper_model_is_kept_whole_and_corrected():
    def truth(x):
        return np.cos(x) + 0.3 * np.cos(40 * x)

    cheap = mt.fit(sampled(grid(128), lambda x: truth(x) + 0.2 + 0.1 * np.sin(x)), "minimal-degree")
    fit = mt.fit(sampled(grid(12), truth), "kernel-fourier", known=cheap)
    assert error(fit, truth) < 1e-9
    assert fit.optimal


@given(st.floats(-400, 400), st.sampled_from([1e-9, 1, 1e9]))
def test_fits_follow_shifts_units_and_row_order(shift, scale):
    x = grid(12, 1, 0.2).ravel()
    moved = mt.Samples(np.degrees(x[::-1]) + shift, scale * smooth(x)[::-1], period=360)
    for name in ("kernel", "minimal-degree"):
        there = mt.fit(moved, name)(np.degrees(X) + shift) / scale
        np.testing.assert_allclose(there, mt.fit(sampled(x), name)(X), atol=1e-8)


@pytest.mark.parametrize("estimator", ["kernel", "quasi", "minimal-degree", "kernel-network"])
def test_intervals_closing_rows_and_lone_points(estimator):
    x = 1 + np.cos(np.pi * np.arange(21) / 20)
    fit = mt.fit(mt.Samples(x, np.exp(x), interval=(0, 2)), estimator)
    assert abs(fit(0.123) - np.exp(0.123)) < 1e-5
    assert error(mt.fit(sampled(np.linspace(0, TAU, 41)), estimator)) < 1e-5
    assert mt.fit(mt.Samples([1], [3], 7), estimator)(5) == pytest.approx(3)


def test_thousands_of_separated_points_need_no_matrix():
    samples = sampled(grid(4000, 1, 0.2))
    mt.fit(sampled(grid(600)), "kernel")  # so that imports are not counted
    tracemalloc.start()
    fit = mt.fit(samples, "kernel")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fit.optimal
    assert fit.training_error < 1e-9
    assert peak < 2000 * len(samples)  # bytes; the matrix takes 32,000 for each point


@pytest.mark.parametrize(("samples", "degree"), [(DENSE, 128), (PARTIAL, 256)])
def test_the_plain_sum_has_a_large_training_error_at_the_papers_degrees(samples, degree):
    assert 0.25 <= mt.fit(samples, "quasi", degree=degree).training_error <= 0.34
    assert mt.fit(samples, "quasi").training_error < 1e-4


def test_an_even_count_needs_the_nyquist_term():
    k = np.arange(64)
    waves = np.hstack([np.cos(DENSE.x * k), np.sin(DENSE.x * k[1:])])
    left = DENSE.y - waves @ np.linalg.lstsq(waves, DENSE.y)[0]
    assert np.abs(left).max() == pytest.approx(3.8e-4, abs=5e-6)
    T = mt.fit(DENSE, "minimal-degree").polynomial
    assert T.space.extent == (64,)
    assert abs(T.amplitudes[0]) == pytest.approx(np.abs(left).max())
    assert abs(T.amplitudes[0].imag) < 1e-14


@pytest.mark.parametrize(
    ("x", "degree", "found"),
    [
        (grid(11, 1, 0.4), 6, 6),
        (grid(12, 1, 0.4), 6, 7),
        (grid(12) + np.pi / 12, 6, 7),
        (grid(5, 2, 0.4), 2.5, 3),
        (grid(6, 2), 3, 5),
        (grid(3, 3), 2, 2),
    ],
)
def test_minimal_degree_reproduces_lower_polynomials(x, degree, found):
    domain = mt.Domain.of(x.shape[1], TAU)
    space = mt.Kernel(domain, degree).space
    T = mt.TrigPolynomial(domain, space, np.random.default_rng(0).normal(size=space.size))
    fit = mt.fit(sampled(x, T), "minimal-degree")
    assert fit.degree == found
    assert error(fit, T) < 1e-8


def test_minimal_degree_of_points_on_a_line_passes_through_them():
    x = grid(9) * [1, 1]
    fit = mt.fit(sampled(x), "minimal-degree")
    assert fit.training_error < 1e-9
    assert fit.degree == 3  # (2, 2) reaches the fourth harmonic along the diagonal


@pytest.mark.parametrize("alpha", [0.5, 2, 8])
@pytest.mark.parametrize("x", [grid(12, 1, 0.25), 1 + grid(8) / 4])
def test_theorem_2_1(x, alpha):
    fit = mt.fit(sampled(x, f), "closest", known=f, alpha=alpha)
    assert fit.degree - 1 <= (1 + 2 / alpha) * np.pi / fit.samples.points.separation + 1e-6
    assert fit.training_error < 1e-9
    best = mt.degree_of_approximation(f, fit.degree, TAU).lower
    assert best <= np.abs(fit(X) - f(X)).max() <= (2 + alpha) * best


def test_closest_is_nearer_than_the_other_interpolants():
    samples = sampled(grid(4, 2, 0.2))
    closest = mt.fit(samples, "closest", known=smooth, degree=4)
    assert closest.optimal
    assert error(closest) < error(mt.fit(samples, "kernel-fourier", known=smooth, degree=4))


def test_translates_span_the_space_only_on_the_finer_grid():
    def rank(count):
        return np.linalg.matrix_rank(translates(sampled(grid(count)), 16, X[:, None]))

    assert (rank(16), rank(30), rank(31)) == (16, 30, 31)


@pytest.mark.parametrize(("q", "degree", "share"), [(1, 64, 0.25), (2, 10, 0.45)])
def test_near_translates_come_close_to_the_full_problem(q, degree, share):
    x = np.random.default_rng(0).uniform(1, 1.8, (30, q))
    samples = sampled(x, lambda x: 300 + np.sin(3 * x.sum(axis=1)))
    full, near = (mt.fit(samples, name, degree=degree) for name in ("regularized", "localized"))
    assert near.optimal
    assert full.lower_bound <= near.objective <= 1.1 * full.objective
    assert near.findings["parameters"] < share * full.polynomial.space.size
    assert near.certify(w_star=3 * q, noise=1e-12).holds


def test_localized_fit_is_a_sum_of_the_near_translates():
    samples = sampled(np.linspace(1, 1.5, 9))
    fit = mt.fit(samples, "localized", degree=16, radius=0.3)
    centres = grid(31)[np.abs(grid(31)[:, 0] - 1.25) <= 0.55]
    basis = np.c_[translates(sampled(centres), 16, X[:, None]), np.ones(len(X))]
    assert fit.findings["translates"] == len(centres)
    np.testing.assert_allclose(basis @ np.linalg.lstsq(basis, fit(X))[0], fit(X), atol=1e-8)


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        ("kernel", {"force": "no"}, "true or false"),
        ("kernel", {"cutoff": ["h"]}, "Use one of"),
        ("kernel", {"degree": 10**6}, "limit"),
        ("kernel-fourier", {}, "needs the setting `known`"),
        ("kernel-fourier", {"known": mt.Samples([0], [1], 360)}, "must be the same"),
        ("minimal-degree", {"degree": 3}, "no setting"),
        ("closest", {"known": f, "alpha": 1, "degree": 9}, "either it or"),
        ("localized", {"degree": 8, "radius": 1e-9}, "No translate"),
    ],
)
def test_bad_settings_are_refused(estimator, options, message):
    with pytest.raises(mt.InputError, match=message):
        mt.fit(sampled(grid(8, 1, 0.2)), estimator, **options)
