import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from mintorus.runtime.arrays import EPS, TAU
from mintorus.torus.phasors import phasors


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(-3000, 3000), st.integers(1, 400), st.integers(1, 3), st.integers(0, 2))
def test_tables_are_within_the_rounding_that_proofs_allow(low, count, stride, order):
    k, angles = low + stride * np.arange(count), np.random.default_rng(count).uniform(0, TAU, 30)
    exact = np.exp(1j * np.outer(angles.astype(np.longdouble), k)) * (1j * k) ** order
    allowed = EPS * (4 * TAU * np.abs(k).max() + 8) * np.abs(k) ** order
    assert (np.abs(phasors(angles, k, order) - exact) <= allowed).all()
    assert (np.abs(phasors(angles, k, order, even=True) - exact.real) <= allowed).all()


def test_the_constant_is_exact_among_negative_frequencies():
    assert (phasors(np.linspace(0, 6, 50), np.arange(-100, 101))[:, 100] == 1).all()
