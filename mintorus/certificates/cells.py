"""Sorting points into the cells of a grid."""

import numpy as np

from mintorus.runtime.arrays import Floats, Ints, group_rows

SPARSEST = 4  # cells per point, up to which counting into every cell beats sorting


def cell_labels(places: Floats) -> tuple[Ints, int]:
    """Number the occupied unit cubes: the label of each of `places` >= 0, and their count."""
    cells = places.astype(np.int64)
    shape = cells.max(axis=0) + 1
    if np.prod(shape, dtype=float) > SPARSEST * len(cells):
        first, labels = group_rows(cells, np.lexsort(cells.T))
        return labels, len(first)
    keys = np.ravel_multi_index(tuple(cells.T), tuple(shape))
    ranks = np.cumsum(np.bincount(keys) > 0) - 1
    return ranks[keys], int(ranks[-1]) + 1
