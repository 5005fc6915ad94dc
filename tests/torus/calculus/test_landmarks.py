"""Roots, extrema and barriers against closed forms, dense grids and Euler's formula."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mintorus import InputError
from tests.torus.calculus.cases import SHAPES, exact, random_points, random_polynomial, series

COS, SIN = series([360], {1: 1}), series([360], {1: -1j})


def places(extrema):
    return np.array(sorted(np.round(point.x, 6).tolist() for point in extrema))


@pytest.mark.parametrize(
    ("T", "expected", "accuracy"),
    [
        (SIN, [0, 180], 1e-12),
        (COS - 0.5, [60, 300], 1e-12),
        (1 - COS, [0], 1e-9),
        (COS**2, [90, 270], 1e-9),
        (SIN**3, [0, 180], 1e-2),
        ((1 + COS) ** 20, [180], 60),
        (COS + 1 + 1e-9, [], 0),
        (COS + math.cos(1e-5), 180 + np.degrees([-1e-5, 1e-5]), 1e-8),
        (0 * COS + 1, [], 0),
        (1e-250 * COS, [90, 270], 1e-12),
        (series([1], {200: 1}), (np.arange(400) + 0.5) / 400, 1e-13),
        (series(["-1:1"], {50: 1}), -np.cos((np.arange(50) + 0.5) * np.pi / 50), 1e-13),
        (series(["2:6"], {2: 1, 0: -1}), [2, 6], 0),
        (series(["2:6"], {2: 1, 0: 1}), [4], 1e-12),
    ],
)
def test_roots_in_closed_form(T, expected, accuracy):
    roots = T.roots()
    assert len(roots) == len(expected)
    apart = np.abs(roots[:, None] - expected)
    assert (np.minimum(apart, abs(360 - apart)).min(axis=0, initial=np.inf) <= accuracy).all()


@given(st.floats(0, 360), st.sampled_from([0.1, 0.3, 2]))
def test_a_cluster_of_roots_inside_one_cell(centre, apart):
    wanted = centre + apart * np.arange(4)
    waves = [series([360], {1: 1j * np.exp(-1j * np.radians(x))}) for x in wanted]
    roots = math.prod(waves).roots()
    assert len(roots) == 8
    assert np.abs(np.sin(np.radians(roots[:, None] - wanted))).min(axis=0).max() < 1e-6


@pytest.mark.parametrize("period", [360, "1:4"])
@pytest.mark.parametrize("seed", range(5))
def test_one_input_against_a_dense_grid(period, seed):
    T = random_polynomial([period], 25, seed=seed)
    values = T.on_grid(100_001)
    closed = values if T.domain.even else np.r_[values, values[0]]
    roots = T.roots(level=T.mean())
    assert len(roots) == np.count_nonzero(np.diff(closed > T.mean()))
    assert np.abs(exact(T, roots) - T.mean()).max() < 1e-11
    for sign, found in (1, T.local_minima()), (-1, T.local_maxima()):
        ends = ([np.inf], [np.inf]) if T.domain.even else (sign * values[-1:], sign * values[:1])
        padded = np.r_[ends[0], sign * values, ends[1]]
        dips = values[(padded[1:-1] < padded[:-2]) & (padded[1:-1] < padded[2:])]
        expected = sign * np.sort(sign * dips)
        assert [point.value for point in found] == pytest.approx(expected, abs=1e-4)


def test_roots_refuse_what_has_no_list_of_answers():
    for attempt in (0 * COS).roots, series([1, 1], {(1, 1): 1}).roots, lambda: COS.roots(np.nan):
        with pytest.raises(InputError):
            attempt()


@pytest.mark.parametrize("shape", SHAPES)
def test_the_global_extrema(shape):
    T = random_polynomial(*shape)
    low, high = T.minimum(), T.maximum()
    values = T(random_points(T.domain, 5000))
    assert low.lower <= values.min() and values.max() <= high.upper
    for found in low, high:
        assert found.lower <= exact(T, found.x) <= found.upper < found.lower + 1e-10
        assert found.value == pytest.approx(T(found.x), abs=1e-12)
    assert T.local_minima()[0].value == pytest.approx(low.value, abs=1e-10)


def test_the_minimum_of_an_interval_can_be_its_end():
    T = series(["2:6", 360], {(1, 0): 1, (0, 1): 1})
    assert T.minimum().x == pytest.approx([2, 180])
    assert T.maximum().x == pytest.approx([6, 0])
    assert places(T.local_minima()).tolist() == [[2, 180]]
    [barrier] = T.barriers()
    assert (*barrier.top.x, barrier.forward) == pytest.approx((2, 0, 2))


def test_a_constant_has_a_minimum_and_no_landmarks():
    for T in 0 * COS + 2, series([1, 1], {(0, 0): 2}):
        assert T.minimum()[1:] == T.maximum()[1:] == (2, 2, 2)
        assert T.local_minima() == T.local_maxima() == T.barriers() == []


def test_barriers_on_a_circle():
    T = series([360], {1: 1, 2: 1})  # 2 c^2 + c - 1, least at c = -1/4
    well = math.degrees(math.acos(-0.25))
    low, high = T.barriers()
    assert [point.x for point in low] == pytest.approx([well, 180, 360 - well])
    assert [point.x for point in high] == pytest.approx([360 - well, 0, well])
    assert (low.forward, low.backward, high.forward) == pytest.approx((9 / 8, 9 / 8, 25 / 8))
    [only] = SIN.barriers()
    assert (only.start.x, only.top.x, only.end.x, only.forward) == pytest.approx((270, 90, 270, 2))


def test_barriers_on_an_interval_run_from_left_to_right():
    [barrier] = series(["-1:1"], {3: 1}).barriers()
    assert [point.x for point in barrier] == pytest.approx([-1, -0.5, 0.5])


def test_barriers_of_a_sum_are_those_of_its_parts():
    first, second = {1: 0.3j, 2: 1}, {1: 0.5, 3: 0.7 + 0.2j}
    terms = {(k, 0): a for k, a in first.items()} | {(0, k): a for k, a in second.items()}
    T, f, g = series([360, 24], terms), series([360], first), series([24], second)
    pairs = [[a, b] for a in places(f.local_minima()) for b in places(g.local_minima())]
    assert places(T.local_minima()) == pytest.approx(np.array(pairs))

    def heights(barriers):
        return np.array(sorted(sorted(np.round([b.forward, b.backward], 8)) for b in barriers))

    assert heights(T.barriers()) == pytest.approx(heights(3 * f.barriers() + 2 * g.barriers()))


@pytest.mark.parametrize("seed", range(6))
def test_minima_maxima_and_passes_balance_on_the_torus(seed):
    T = random_polynomial([360, 1], 6, seed=seed)
    minima, barriers = T.local_minima(), T.barriers()
    assert len(minima) + len(T.local_maxima()) == len(barriers) > 10
    for point in minima:
        assert np.abs(T.gradient(point.x) * T.domain.per_radian).max() < 1e-9
        assert (np.linalg.eigvalsh(T.hessian(point.x)) > 0).all()
    ends = {round(end.value, 8) for barrier in barriers for end in (barrier.start, barrier.end)}
    assert ends == {round(point.value, 8) for point in minima}


def test_degenerate_landscapes():
    c, d = series([360, 360], {(1, 0): 1}), series([360, 360], {(0, 1): 1})
    s = series([360, 360], {(1, 0): -1j})
    for valley, floor in (series([360, 360], {(2, 2): 1}), -1), ((c + d - 0.7) ** 2, 0):
        values = [point.value for point in valley.local_minima()]
        assert 0 < len(values) < 20 and values == pytest.approx([floor] * len(values))
    assert len((c**2).local_minima()) == 2  # an input that does not enter
    assert len((c**4 + d**4).local_minima()) == 4
    assert places((s**3 + d).local_minima()).tolist() == [[270, 180]]  # and not the two ledges
    assert places((SIN**3).local_minima()).tolist() == [270]


def test_a_search_that_cannot_follow_the_detail_says_so():
    with pytest.warns(UserWarning, match="far from complete"):
        series([1, 1], {(1, 0): 1, (0, 1): 1, (2000, 2000): 1e-12}).local_minima()
