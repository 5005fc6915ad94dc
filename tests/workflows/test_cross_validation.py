import numpy as np

import mintorus as mt
from mintorus.workflows.cross_validation import held_out_errors


def test_a_row_is_held_out_with_its_derivative():
    x = np.arange(20) * 18.0
    slopes = mt.Observations(mt.Derivatives(x), np.cos(np.radians(x)) * np.pi / 180, sigma=1e-6)
    samples, seen = mt.Samples(x, np.sin(np.radians(x)), 360, observations=[slopes]), []

    def solve(train):
        seen.append((train.x, train.observations[0].functional.x))
        return mt.fit(train, "exact", degree=20)

    held_out_errors(solve, samples)
    assert len(seen) == 5 and len(samples.observations[0]) == 20
    assert all(len(rows) == 16 and np.array_equal(rows, points) for rows, points in seen)
