"""An operator as a chain of sparse matrices, for the general solvers.

On a grid, the transform is applied one input at a time. For q >= 2 that has far fewer entries
than the dense matrix: about G^q N rather than G^q N^q.
"""

import math
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from mintorus.linalg.operators import Diagonal, Mapped, Operator, Picked
from mintorus.runtime.arrays import TAU
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Space
from mintorus.torus.transforms import Grid, box_shape


def _grid(operator: Operator) -> Grid | None:
    """The grid of an operator that has a separable form."""
    if isinstance(operator, Picked | Mapped):
        return _grid(operator.inner)
    if (
        isinstance(operator, Evaluation)
        and isinstance(operator.sites, Grid)
        and operator.space.q > 1
    ):
        return operator.sites
    return None


def entries(operator: Operator) -> int:
    """About how many numbers `factors` would store."""
    if grid := _grid(operator):
        return grid.size * max(grid.shape)
    return operator.shape[0] if isinstance(operator, Diagonal) else math.prod(operator.shape)


def factors(operator: Operator) -> list[Any]:
    """Matrices whose product, the first applied first, is the operator."""
    if isinstance(operator, Diagonal):
        return [sparse.diags_array(operator.entries, format="csr")]
    if not (grid := _grid(operator)):
        return [operator.rows()]
    if isinstance(operator, Picked):
        *rest, last = factors(operator.inner)
        return [*rest, sparse.diags_array(operator.factors) @ last[operator.index]]
    if isinstance(operator, Mapped):
        first, *rest = factors(operator.inner)
        return [first @ operator.matrix, *rest]
    assert isinstance(operator, Evaluation)
    return _axis_by_axis(operator, grid)


def _axis_by_axis(evaluation: Evaluation, grid: Grid) -> list[sparse.csr_array]:
    extent = evaluation.space.extent
    shape, gain = list(box_shape(extent)), 1.0
    chain: list[sparse.csr_array] = []
    carried = _tensor_coefficients(evaluation.space)
    for j, (n, count, order) in enumerate(zip(extent, grid.shape, evaluation.orders, strict=True)):
        k = np.arange(-n, n + 1)
        phases = np.outer(np.arange(count), abs(k)) * (TAU / count) + (order - (k < 0)) * (TAU / 4)
        basis = np.cos(phases) * (abs(k) / max(n, 1)) ** order
        basis[np.abs(basis) < 1e-13] = 0  # cosines of right angles
        gain *= max(n, 1) ** order
        before, after = (sparse.eye_array(math.prod(part)) for part in (shape[:j], shape[j + 1 :]))
        stage = sparse.csr_array(
            sparse.kron(sparse.kron(before, basis, "csr"), after, "csr") @ carried
        )
        shape[j] = count
        if j == len(extent) - 1:
            return [*chain, gain * stage]
        used = np.flatnonzero(np.diff(stage.indptr))  # the corners outside the sphere stay zero
        used = used if len(used) else np.zeros(1, int)
        chain.append(stage[used])
        carried = sparse.eye_array(stage.shape[0], format="csc")[:, used]
    raise AssertionError("a space has at least one input")


def _tensor_coefficients(space: Space) -> Any:
    """From the space's basis to products of cos(k theta_j), at place k, and sines, at place -k."""
    k, shape = space.frequencies, box_shape(space.extent)
    total = sparse.csr_array((math.prod(shape), space.size))
    for sines in product(*[(0,) if j in space.even else (0, 1) for j in range(space.q)]):
        weights = np.where(sines, 1j * np.sign(k), 1).prod(axis=1)
        values = np.where(space.slots % 2, weights.imag, weights.real)
        places = np.ravel_multi_index(
            tuple((np.where(sines, -1, 1) * abs(k) + space.extent).T), shape
        )
        total += sparse.csr_array((values, (places, np.arange(space.size))), shape=total.shape)
    return total
