"""Enclosures against maxima that are known exactly, or found by an independent optimiser."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from mintorus.torus import extrema
from mintorus.torus.domain import Domain
from mintorus.torus.evaluation import design_matrix
from mintorus.torus.extrema import maximum, sup_norm
from mintorus.torus.frequencies import Space
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.summation import Waves
from mintorus.torus.taylor import Taylor
from tests.torus.calculus.cases import SHAPES, random_polynomial, series


def searched_maximum(T, orders, sign):
    def depth(angles):
        return -sign * design_matrix(T.space, np.atleast_2d(angles), orders) @ T.coefficients

    starts = np.random.default_rng(0).uniform(0, 2 * np.pi, (6000, T.domain.q))
    best = starts[np.argsort(depth(starts))[:4]]
    return max(-minimize(lambda t: depth(t)[0], start, tol=1e-9).fun for start in best)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("derivative", [0, 1])
def test_enclosures_hold_an_optimiser_s_answer(shape, derivative):
    T = random_polynomial(*shape)
    orders = (derivative,) + (0,) * (T.domain.q - 1)
    highest, deepest = (searched_maximum(T, orders, sign) for sign in (1, -1))
    for enclose, truth in (maximum, highest), (sup_norm, max(highest, deepest)):
        found = enclose(T.space, T.coefficients, orders)
        assert found.lower <= truth <= found.upper <= found.lower + 3e-4 * max(highest, deepest)
        assert abs(T.at_angles(found.angles[None], orders)[0]) >= found.lower


@pytest.mark.parametrize("box", [None, ([0.5], [2.0])])
def test_a_long_series_is_enclosed_more_closely_than_finufft_allows(box):
    k = np.arange(1, 1001)
    waves = np.exp(-1j * k) / 1024  # they all peak at the angle 1
    T = TrigPolynomial.from_amplitudes(Domain.of(1, "2pi"), k[:, None], waves)
    found = maximum(T.space, T.coefficients, rtol=1e-11, box=box)
    assert found.lower <= 1000 / 1024 <= found.upper <= found.lower + T.waves.error / 2


@st.composite
def peaked(draw):
    """Waves that all peak at one point, so that the maximum is the sum of their amplitudes."""
    q = draw(st.integers(1, 5))
    reach = draw(st.sampled_from([1, 3, 40]))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    modes = rng.integers(-reach, reach + 1, (draw(st.integers(1, 12)), q))
    even = rng.random(q) < 0.25
    peak = np.where(even, 0, rng.uniform(0, 2 * np.pi, q))
    sizes = 10 ** rng.uniform(-draw(st.sampled_from([0.1, 9])), 0, len(modes))
    scale = draw(st.sampled_from([1e-200, 1, 1e200]))
    terms = dict(zip(map(tuple, modes), scale * sizes * np.exp(-1j * modes @ peak), strict=True))
    T = series(["0:1" if flag else 1 for flag in even], terms)
    return T, sum(map(abs, terms.values()))


@settings(max_examples=150)
@given(peaked(), st.sampled_from([1, 40, 3000]), st.sampled_from([0, 30, 3000]), st.booleans())
def test_an_enclosure_holds_whatever_the_budget(case, nodes, cells, absolute):
    T, truth = case
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(extrema, "LARGEST_GRID", nodes)
        patch.setattr(extrema, "CELL_BUDGET", cells)
        found = maximum(T.space, T.coefficients * (-1) ** absolute, rtol=0, absolute=absolute)
    assert found.lower <= truth * (1 + 1e-15)
    assert found.upper >= truth * (1 - 1e-15)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("periods", [[1], [1, 1], [1, "0:1"]])
def test_a_starved_search_encloses_a_full_one(periods, seed, monkeypatch):
    """Here the sum of the amplitudes is no help, and a ridge makes the mixed terms count."""
    T = random_polynomial(periods, 5, seed=seed, decay=0)
    T = T + series(periods, {(3,) * len(periods): 10j * (seed % 3)})
    full = maximum(T.space, T.coefficients, rtol=0)
    assert full.upper - full.lower < 1e-9
    for nodes, cells in (6, 10**5), (9, 40), (150, 0), (150, 200), (30, 10**5):
        monkeypatch.setattr(extrema, "LARGEST_GRID", nodes)
        monkeypatch.setattr(extrema, "CELL_BUDGET", cells)
        starved = maximum(T.space, T.coefficients)
        assert starved.lower <= full.upper and full.lower <= starved.upper


def test_a_narrow_peak_beats_a_broad_one_by_a_hair():
    spike = series([1], {k: (1 - k / 400) * np.exp(-2.0123j * k) / 200 for k in range(1, 400)})
    comb = series([1], {400: np.exp(-2.0123j * 400)})
    T = comb + 1e-8 * spike
    found = maximum(T.space, T.coefficients, rtol=0)
    assert found.lower <= 1 + 1e-8 * 399 / 400 <= found.upper
    assert found.angles == pytest.approx([2.0123], abs=1e-4)


@pytest.mark.parametrize("offset", [0, 1e12, -1e12])
def test_a_ridge_with_a_large_offset(offset):
    T = series([1, 1], {(2, -3): 0.6 + 0.8j, (0, 0): offset})
    top, size = maximum(T.space, T.coefficients, rtol=0), sup_norm(T.space, T.coefficients)
    assert top.lower <= offset + 1 <= top.upper <= top.lower + 1e-6 + 1e-15 * abs(offset)
    assert size.lower <= abs(offset) + 1 <= size.upper <= size.lower + 1e-3


def test_a_constant_is_enclosed_exactly():
    T = series([1, 1], {(0, 0): -3, (1, 2): 0})
    assert maximum(T.space, T.coefficients)[:2] == (-3, -3)
    assert sup_norm(T.space, T.coefficients)[:2] == (3, 3)
    assert T.slope_bounds().tolist() == [0, 0]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("periods", [[1], [1, 1], [1, "0:1"]])
def test_the_maximum_over_a_box(periods, seed):
    T, rng = random_polynomial(periods, 5, seed=seed), np.random.default_rng(seed)
    low = rng.uniform(0, 6, len(periods))
    high = low + rng.uniform(0, 1.5, len(periods)) * (np.arange(len(periods)) != seed)
    grid = np.meshgrid(*np.linspace(low, high, 300).T)
    dense = T.at_angles(np.column_stack([axis.ravel() for axis in grid])).max()
    found = maximum(T.space, T.coefficients, rtol=1e-9, box=(low, high))
    assert dense <= found.upper <= min(dense + 1e-3, found.lower + 1e-7)
    assert T.at_angles(found.angles[None])[0] >= found.lower


@pytest.mark.parametrize("periods", [[1], [1, 1], [1, "0:1"], ["0:1", 1, 1]])
@pytest.mark.parametrize("most_terms", [0, 2000])
def test_a_taylor_bound_holds_throughout_its_box_and_is_nearly_reached(
    periods, most_terms, monkeypatch
):
    monkeypatch.setattr("mintorus.torus.taylor.MOST_TERMS", most_terms)
    rng, q = np.random.default_rng(0), len(periods)
    space = Space.of(Domain.of(q, periods), 4)
    taylor = Taylor(waves := Waves(space, rng.normal(size=space.size)))
    steps = np.vstack([rng.uniform(-1, 1, (200, q)), rng.choice([-1, 1], (60, q))])
    for size in (0.3, 0.02):
        centres, halves = rng.uniform(0, 2 * np.pi, (100, q)), size * rng.uniform(0.3, 1, q)
        least, greatest = taylor.model_range(centres, np.tile(halves, (100, 1)))
        values = waves((centres[:, None] + steps * halves).reshape(-1, q) % (2 * np.pi))
        values, rest = values.reshape(100, -1), taylor.remainder(halves)
        assert (values.min(axis=1) >= least - rest).all()
        assert (values.max(axis=1) <= greatest + rest).all()
    assert np.median((greatest - least) / np.ptp(values, axis=1)) < 1.1


@pytest.mark.parametrize("box", [None, (np.array([1.0, 2.0]), np.array([5.0, 6.0]))])
@pytest.mark.parametrize("absolute", [False, True])
def test_a_flat_top_in_two_inputs_is_enclosed_closely(box, absolute):
    """13 - (1 + cos x)^2 - (1 + cos y)^2 falls from its top as the fourth power."""
    modes, amplitudes = [(1, 0), (2, 0), (0, 1), (0, 2), (0, 0)], [-2, -0.5, -2, -0.5, 10]
    T = TrigPolynomial.from_amplitudes(
        Domain.of(2, 1), np.array(modes), np.array(amplitudes, complex)
    )
    found = maximum(
        T.space, T.coefficients * (-1) ** absolute, rtol=1e-11, absolute=absolute, box=box
    )
    assert found.lower <= 13 <= found.upper < 13 + 2e-10
