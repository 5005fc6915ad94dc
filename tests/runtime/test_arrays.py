import numpy as np
import pytest

from mintorus.runtime.arrays import BLOCK, remainder


@pytest.mark.parametrize("period", [360.0, 2 * np.pi, 0.1075, 1e-7])
@pytest.mark.parametrize("turns", [1, 1e3, 6e7, 1e12])
def test_the_fast_remainder_is_numpy_s(period, turns):
    scattered = np.random.default_rng(0).uniform(-turns, turns, BLOCK)
    whole = np.rint(scattered) * period
    x = np.r_[scattered * period, whole, np.nextafter(whole, np.inf), np.nextafter(whole, -np.inf)]
    assert np.array_equal(remainder(x, period), np.mod(x, period))
