"""Forward selection against NumPy's least squares."""

import numpy as np
import pytest

from mintorus.linalg.pursuit import Pursuit


@pytest.mark.parametrize("seed", range(5))
def test_each_drop_and_weight_is_that_of_a_fit_from_scratch(seed):
    rng = np.random.default_rng(seed)
    columns, target = rng.normal(size=(30, 12)), rng.normal(size=30)
    columns[:, 3] = columns[:, 0] - columns[:, 1]  # no new direction, once pair 0 is chosen
    pairs = np.arange(12).reshape(-1, 2).T
    pursuit = Pursuit(columns.T @ columns, target @ columns, pairs, 1e-9)

    def misfit(chosen):
        some = columns[:, pairs[:, chosen].ravel()]
        return np.sum((target - some @ np.linalg.lstsq(some, target)[0]) ** 2)

    for pair in 0, 1, 4:
        pursuit.choose(pair)
        left, drops = misfit(pursuit.chosen), pursuit.drops(1e-9)
        assert np.sum((target - columns @ pursuit.weights()) ** 2) == pytest.approx(left)
        expected = [left - misfit([*pursuit.chosen, other]) for other in range(6)]
        assert drops == pytest.approx(expected, abs=1e-6)
    assert 3 not in pursuit.taken
