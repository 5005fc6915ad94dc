import tracemalloc

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

import mintorus as mt
from mintorus.torus.geometry import SAME_POINT, PointSet, offsets, wrap


def test_near_copies_of_a_few_points_take_linear_memory():
    j = np.arange(50_000)
    angles = mt.Domain.of(1, "2pi").angles(j * 2 * np.pi / 36)
    assert len(np.unique(angles)) > 5000
    tracemalloc.start()
    labels = PointSet(angles).labels
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(set(labels)) == 36
    np.testing.assert_array_equal(labels, labels[j % 36])
    assert peak < 20 * angles.nbytes


@pytest.mark.parametrize("q", [1, 2, 3])
def test_labels_join_what_all_pairs_would(q):
    width = 60 ** (1 / q) * SAME_POINT  # about the seam, and so crowded that chains form
    angles = wrap(np.random.default_rng(q).uniform(-width, width, (60, q)))
    close = offsets(angles[:, None], angles).max(axis=2) <= SAME_POINT
    wanted, labels = connected_components(close)[1], PointSet(angles).labels
    assert 5 < wanted.max() < 55
    np.testing.assert_array_equal(labels[:, None] == labels, wanted[:, None] == wanted)
