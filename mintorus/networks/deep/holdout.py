"""The choice of samples to hold out.

On a grid a source sees each of its points in many rows. Rows held out at random then test only
points that it has learnt, and look perfect however wrong it is between them. So whole points of
such a source are held out.
"""

import math
from typing import NamedTuple

import numpy as np

from mintorus.networks.deep.graph import Graph
from mintorus.runtime.arrays import Floats, Ints
from mintorus.torus.geometry import PointSet

REPEATS = 1.5  # rows for each distinct point, from which most held-out rows would have a twin


class Split(NamedTuple):
    """Rows in random order, and the sources with too few distinct points to spare one."""

    used: Ints
    held: Ints
    untested: list[str]


def split(graph: Graph, angles: Floats, share: float, rng: np.random.Generator) -> Split:
    """Hold out about `share` of the rows."""
    rows, order = len(angles), rng.permutation(len(angles))
    sources = [name for name in graph if not graph.children(name)]
    labels = {name: PointSet(angles[:, np.array(graph[name])]).labels for name in sources}
    repeated = {name: each for name, each in labels.items() if rows >= REPEATS * (each.max() + 1)}
    held, untested = np.zeros(rows, bool), []
    for name, each in repeated.items():
        points = each.max() + 1
        chosen = rng.choice(points, round(share * points / len(repeated)), replace=False)
        wider = held | np.isin(each, chosen)
        if len(chosen) and wider.mean() <= 1.5 * share + 0.1:  # a point may own most of the rows
            held = wider
        else:
            untested.append(name)
    if not held.any():
        held[order[: math.ceil(share * rows)]] = True
    return Split(order[~held[order]], order[held[order]], untested)
