"""The columns of several terms side by side: at the data's rows, and as one polynomial."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse

from mintorus.gp.data import Data
from mintorus.gp.model import Columns
from mintorus.linalg.least_squares import LARGEST_DENSE_WORK
from mintorus.linalg.operators import Augmented, Dense, Mapped, Operator
from mintorus.runtime.arrays import Floats
from mintorus.torus.frequencies import Space, coefficient_places

MOST_ENTRIES = 2**20  # of a matrix that is quicker than transforms
NEARLY_EXACT = 1e-10  # a variance, in units of the data's


def design(data: Data, columns: Sequence[Columns], noise: float) -> Operator:
    """The map from the columns' weights to the rows. With many rows, it is never formed.

    Transforms give fewer digits, so a matrix serves longer if the least `noise` is tiny.
    """
    sizes = [len(each.log_variances) for each in columns]
    entries = len(data) * sum(sizes)
    worthwhile = entries <= MOST_ENTRIES or noise < NEARLY_EXACT
    if len(data) <= sum(sizes) or (entries * sum(sizes) <= LARGEST_DENSE_WORK and worthwhile):
        return Dense(_matrix(data, columns))
    full = np.array([each.is_dense for each in columns])
    space, basis = joined([each for each, dense in zip(columns, full, strict=True) if not dense])
    waves = Mapped(data.operator(space), basis)
    if not full.any():
        return waves
    others = [at_rows(data, each) for each, dense in zip(columns, full, strict=True) if dense]
    order = np.argsort(np.repeat(full, sizes), kind="stable")
    return Mapped(Augmented(waves, np.hstack(others)), sparse.eye_array(len(order)).tocsr()[order])


def _matrix(data: Data, columns: Sequence[Columns]) -> Floats:
    """The design, stored by columns. Those that are sums of a few waves come from the table."""
    starts = np.cumsum([0, *(len(each.log_variances) for each in columns)])
    spaces, entries, size = [], [], 0
    for each, start in zip(columns, starts, strict=False):
        if each.space is None or isinstance(each.basis, np.ndarray):
            continue
        waves = np.arange(each.space.size)
        if each.basis is None:
            entries.append((np.ones(len(waves)), start + waves, size + waves))
        else:
            waves = np.repeat(waves, np.diff(each.basis.indptr))
            entries.append((each.basis.data, start + each.basis.indices, size + waves))
        spaces.append(each.space)
        size += each.space.size
    if not spaces:
        return np.hstack([at_rows(data, each) for each in columns])
    table, places = data.waves.look_up(spaces, data.operator)
    factors, targets, waves = map(np.concatenate, zip(*entries, strict=True))
    order = np.argsort(targets, kind="stable")
    ends = np.searchsorted(targets[order], np.arange(starts[-1] + 1))
    sums = sparse.csr_array((factors[order], places[waves[order]], ends), (starts[-1], len(table)))
    matrix = sums @ table
    for each, (start, stop) in zip(columns, pairwise(starts), strict=True):
        if each.is_dense:
            matrix[start:stop] = at_rows(data, each).T
    return matrix.T


def at_rows(data: Data, columns: Columns) -> Floats:
    """The values of one term's columns."""
    space, basis = columns.space, columns.basis
    if isinstance(basis, np.ndarray):
        return basis if space is None else evaluated(data, space, basis)
    return _matrix(data, [columns])


def tabulated(data: Data, space: Space, coefficients: Floats) -> Floats:
    """As `evaluated`, for a space whose waves are in the table already."""
    table, places = data.waves.look_up([space], data.operator)
    spread = np.zeros((coefficients.shape[1], len(table)))
    spread[:, places] = coefficients.T
    return (spread @ table).T


def evaluated(data: Data, space: Space, coefficients: Floats) -> Floats:
    """The values of some polynomials, one to a column."""
    # A transform's plan serves later calls too, and a large matrix is not worth forming.
    repeats = 10 if len(data) * space.size <= MOST_ENTRIES else 1
    operator = data.operator(space, uses=repeats * coefficients.shape[1])
    return np.column_stack([operator.forward(each) for each in coefficients.T])


def joined(columns: Sequence[Columns]) -> tuple[Space, sparse.csr_array]:
    """A space for all the terms, and the map from their weights to its coefficients.

    Side terms map to zero.
    """
    spaces = [each.space for each in columns if each.space is not None]
    space = Space(np.vstack([each.modes for each in spaces]), spaces[0].even)
    blocks = []
    for each in columns:
        if each.space is None:
            blocks.append(sparse.csr_array((space.size, len(each.log_variances))))
        else:
            lift = embedding(each.space, space)
            blocks.append(lift if each.basis is None else lift @ sparse.csr_array(each.basis))
    return space, sparse.csr_array(sparse.hstack(blocks, format="csr"))


def embedding(part: Space, whole: Space) -> sparse.csr_array:
    """The matrix that carries coefficients in `part` to those in `whole`."""
    targets = coefficient_places(whole, part.modes).ravel()[part.slots]
    (kept,) = np.nonzero(targets >= 0)
    return sparse.csr_array((np.ones(len(kept)), (targets[kept], kept)), (whole.size, part.size))
