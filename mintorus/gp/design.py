"""The columns of several terms side by side: at the data's rows, and as one polynomial."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from mintorus.gp.data import Data
from mintorus.gp.model import Columns
from mintorus.linalg.least_squares import LARGEST_DENSE_WORK
from mintorus.linalg.operators import Augmented, Dense, Mapped, Operator
from mintorus.runtime.arrays import Complexes, Floats, Ints
from mintorus.torus.frequencies import Space, canonical, coefficient_places
from mintorus.torus.orbits import Sums

MOST_ENTRIES = 2**20  # of a matrix that is quicker than transforms
CACHED_ENTRIES = 2**15  # waves are added up in pieces that stay in cache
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
    # A term with many more waves than the others is cheaper as a few columns of values.
    most = sum(each.sums.amplitudes.size for each in columns if each.sums)
    full = np.array([not (c.sums or (c.space and c.space.size <= 2 * most)) for c in columns])
    space, basis = joined([each for each, dense in zip(columns, full, strict=True) if not dense])
    waves = Mapped(data.operator(space), basis)
    if not full.any():
        return waves
    others = [at_rows(data, each) for each, dense in zip(columns, full, strict=True) if dense]
    order = np.argsort(np.repeat(full, sizes), kind="stable")
    return Mapped(Augmented(waves, np.hstack(others)), sparse.eye_array(len(order)).tocsr()[order])


def _matrix(data: Data, columns: Sequence[Columns]) -> Floats:
    """The design, stored by columns. Those that are sums of a few waves come from the table."""
    matrix = np.empty((sum(len(each.log_variances) for each in columns), len(data)))
    if waves := [each.sums.images.reshape(-1, data.samples.q) for each in columns if each.sums]:
        table, places = data.waves.look_up(np.concatenate(waves), data.operator)
    start = 0
    for each in columns:
        out = matrix[start : (start := start + len(each.log_variances))]
        if each.sums:
            own, places = places[: each.sums.amplitudes.size], places[each.sums.amplitudes.size :]
            _add_up(each.sums, table, own, out)
        else:
            out[:] = at_rows(data, each).T
    return matrix.T


def _add_up(sums: Sums, table: Floats, places: Ints, out: Floats) -> None:
    """Write the `sums` into the rows of `out`, given the `places` of their images in the table."""
    length = out.shape[1]
    if not sums.reflected:
        sines = sums.amplitudes.imag[:, 0] != 0
        table.reshape(-1, length).take(2 * places + sines, 0, out, "clip")
        return
    factors, places = sums.amplitudes.conj().view(float), places.reshape(sums.amplitudes.shape)
    width = factors.shape[1]
    step = 1 + CACHED_ENTRIES // (width * length)
    for part in (slice(first, first + step) for first in range(0, len(out), step)):
        waves = table.take(places[part], 0).reshape(-1, width, length)
        np.matmul(factors[part, None], waves, out[part, None])


def at_rows(data: Data, columns: Columns) -> Floats:
    """The values of one term's columns."""
    if columns.sums:
        return _matrix(data, [columns])
    if columns.rows is not None:
        return columns.rows
    assert isinstance(columns.basis, np.ndarray)
    return evaluated(data, columns.space, columns.basis) if columns.space else columns.basis


def turned(data: Data, sums: Sums, weights: Floats) -> Floats:
    """At every row, the derivative of a weighted sum of columns in each angle of their centre."""
    images = sums.images.reshape(-1, data.samples.q)
    table, places = data.waves.look_up(images, data.operator)
    amplitudes = (weights[:, None] * sums.amplitudes).reshape(-1, 1)
    spread = np.zeros((len(table), data.samples.q), complex)
    np.add.at(spread, places, 1j * amplitudes.conj() * images)
    spread[:, sums.even] = 0
    return np.ascontiguousarray(spread.T).view(float) @ table.reshape(-1, len(data))


def evaluated(data: Data, space: Space, coefficients: Floats) -> Floats:
    """The values of some polynomials, one to a column."""
    if space.size <= len(data) and len(data) * space.size <= MOST_ENTRIES:
        table, places = data.waves.look_up(space.modes, data.operator)
        return table[places].reshape(-1, len(data))[space.slot_index].T @ coefficients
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
    rows, places, entries, start = [], [], [], 0
    for each in columns:
        if each.space is not None:
            if each.basis is None:
                own = other = np.arange(each.space.size)
                values = np.ones(len(own))
            else:
                basis = sparse.coo_array(each.basis)
                own, other, values = basis.row, basis.col, basis.data
            rows.append(_places(each.space, space)[own])
            places.append(start + other)
            entries.append(values)
        start += len(each.log_variances)
    triplets = np.concatenate(entries), (np.concatenate(rows), np.concatenate(places))
    return space, sparse.csr_array(triplets, (space.size, start))


def gathered(
    modes: Ints, amplitudes: Complexes, even: tuple[int, ...]
) -> tuple[Space, sparse.csr_array]:
    """A space, and a column for each row of `amplitudes`: Re sum amplitudes * psi_modes."""
    owners = np.repeat(np.arange(len(amplitudes)), 2 * amplitudes.shape[1])
    modes, signs = canonical(modes.reshape(amplitudes.size, -1), even)
    space = Space(modes, even)
    entries = np.c_[amplitudes.real.ravel(), -signs * amplitudes.imag.ravel()].ravel()
    places = coefficient_places(space, modes).ravel()
    kept = (places >= 0) & (entries != 0)
    triplets = entries[kept], (places[kept], owners[kept])
    return space, sparse.csr_array(triplets, (space.size, len(amplitudes)))


def _places(part: Space, whole: Space) -> Ints:
    return coefficient_places(whole, part.modes).ravel()[part.slots]


def embedding(part: Space, whole: Space) -> sparse.csr_array:
    """The matrix that carries coefficients in `part` to those in `whole`."""
    targets = _places(part, whole)
    (kept,) = np.nonzero(targets >= 0)
    return sparse.csr_array((np.ones(len(kept)), (targets[kept], kept)), (whole.size, part.size))
