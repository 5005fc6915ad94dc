"""Sums at scattered points, on each side of every size at which the method changes."""

import numpy as np
import pytest

from mintorus.torus.transforms import Points, box_shape


@pytest.mark.parametrize(
    ("count", "extent"),
    [
        (7, (0,)),
        (300, (48,)),
        (301, (48,)),
        (20, (2000,)),
        (20, (2001,)),
        (50, (0, 3)),
        (50, (9, 0)),
        (50, (99, 4)),
        (50, (100, 4)),
        (5000, (2, 1)),
        (5001, (2, 1)),
    ],
)
def test_sums_equal_their_definition(count, extent):
    rng, shape = np.random.default_rng(0), box_shape(extent)
    angles = rng.uniform(0, 2 * np.pi, (count, len(extent)))
    waves = np.exp(1j * angles @ (np.indices(shape).reshape(len(shape), -1).T - extent).T)
    weights, box = rng.normal(size=count), rng.normal(size=shape) + 1j * rng.normal(size=shape)
    points = Points(angles)

    sums, values = points.analyze(weights, extent), points.synthesize(box)

    assert np.abs(sums.ravel() - weights @ waves.conj()).max() < 1e-11 * np.abs(weights).sum()
    assert np.abs(values - (waves @ box.ravel()).real).max() < 1e-11 * np.abs(box).sum()
