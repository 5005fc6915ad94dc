"""Equally spaced grids in the user's units."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import Floats
from mintorus.runtime.checks import whole
from mintorus.runtime.limits import MAX_GRID_POINTS, require_within
from mintorus.torus.domain import Domain

Size = int | Sequence[int]


def grid_axes(domain: Domain, size: Size) -> list[Floats]:
    """Each input's nodes: from 0 to just short of the period, or from end to end of an interval."""
    domain.require_unwound("A grid")
    counts = list(size) if isinstance(size, Iterable) and np.ndim(size) else [size]
    if len(counts) not in (1, domain.q):
        raise InputError(
            f"`size` has {len(counts)} entries for {domain.q} inputs. Give one, or one for each."
        )
    counts = [
        whole(counts[j % len(counts)], "size", 2 if entry.interval else 1)
        for j, entry in enumerate(domain.inputs)
    ]
    require_within(math.prod(counts), MAX_GRID_POINTS, "grid points", "Choose a smaller `size`.")
    return [
        np.linspace(*entry.interval, count)
        if entry.interval
        else np.arange(count, dtype=float) * (entry.period or 0) / count
        for entry, count in zip(domain.inputs, counts, strict=True)
    ]


def mesh(axes: Sequence[Floats]) -> Floats:
    """Every combination of the axes' values, with the inputs along a last axis."""
    return np.stack(np.meshgrid(*axes, indexing="ij", copy=False), axis=-1)
