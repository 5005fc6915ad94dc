"""The normal matrix S' H S of a cone program, reduced to its coefficients and dense variables.

The local variables fall into tiny blocks, which are factorised in batches. Their Schur complement
is usually diagonal in the images, and that diagonal is what `Operator.add_gram` takes. The banded
variables go next, which takes the dense rows of the transforms. Long rows border the matrix as
further dense columns, and are eliminated last.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import get_blas_funcs

from mintorus.linalg.normal import NormalMatrix
from mintorus.linalg.operators import Diagonal
from mintorus.modelling.program import Program
from mintorus.runtime.arrays import EPS, Floats, Ints
from mintorus.runtime.limits import require_entries
from mintorus.solvers.kkt.band import BandFactor
from mintorus.solvers.kkt.coupling import Coupling
from mintorus.solvers.kkt.partition import partition

MOST_ADJOINTS = 16  # with more dense columns, one product with an operator's rows is quicker
KEPT_ENTRIES = 2**24


class Schur:
    """The *core* is the coefficients followed by the dense variables.

    `update` only rebinds attributes, so copies share the analysis of the pattern and nothing else.
    """

    def __init__(self, program: Program) -> None:
        self.program, self.partition = program, partition(program)
        self.matrix, self.transposed = program.matrix, program.matrix.T.tocsr()
        part, images = self.partition, program.images
        self.n, self._images = program.coefficients.stop, images.stop - images.start
        self.core = np.concatenate([np.arange(self.n), part.dense])
        self._kept = np.concatenate([np.r_[images], part.banded])  # when the local ones go
        self._near = program.matrix[:, np.concatenate([self._kept, part.local])]
        self._near_t = self._near.T.tocsr()
        self._dense = np.asfortranarray(program.matrix[:, part.dense].toarray())
        self._long = np.flatnonzero(part.long_rows)
        # Even with no weight, a long row would cost a sparse product the square of its length.
        self._short = self._near[~part.long_rows] if len(self._long) else self._near
        self._short_t = self._short.T.tocsr() if len(self._long) else self._near_t
        self._lengths = np.diff(self._short.indptr)
        # Then S' H S is diagonal in the images, as long as H is diagonal in the short rows.
        self._plain = self._near.shape[1] == self._images and self._lengths.max(initial=0) <= 1
        self._products = _products(self._near, self._dense)
        self._squares_t = self._near_t.power(2)
        self._block_pattern = _block_pattern(part.blocks)
        self._coupling, self._rows = Coupling(program), dict[int, Floats]()

    def update(
        self, diagonal: Floats, terms: sparse.csr_array | None = None, ridge: Floats | None = None
    ) -> None:
        """Take H = diag(`diagonal`) + `terms`' `terms`. `ridge` adds to S' H S's diagonal."""
        near, dense, local = self._near, self._dense, self.partition.local
        weights = np.where(self.partition.long_rows, 0, diagonal) if len(self._long) else diagonal
        if self._products is None:
            weighted = dense * weights[:, None]
            cross, corner = self._near_t @ weighted, dense.T @ weighted
        else:
            products = (self._products @ weights).reshape(dense.shape[1], -1).T
            cross, corner = np.split(products, [near.shape[1]])
        border = [self._long_rows(diagonal[self._long])] if len(self._long) else []
        normal = None
        if terms is not None:
            long = self.partition.long_cones[terms.indices[terms.indptr[:-1]]]
            if long.any():
                own = terms[long].toarray()
                border.append((self._near_t @ own.T, own @ dense, np.ones(len(own))))
            if not long.all():
                own = terms[~long] if long.any() else terms
                rows, columns = own @ near, own @ dense
                rows_t = rows.T.tocsr()
                normal = rows_t @ rows
                cross, corner = cross + rows_t @ columns, corner + columns.T @ columns
        if self._plain and normal is None:
            self._weights, self._coupled = self._squares_t @ weights, None
        else:
            short = self._short
            data = short.data * np.repeat(diagonal[~self.partition.long_rows], self._lengths)
            own = self._short_t @ sparse.csr_array((data, short.indices, short.indptr), short.shape)
            normal = own if normal is None else own + normal
        self._ridge = None if ridge is None else ridge[self.core]
        if border:
            rows, columns, signs = zip(*border, strict=True)
            cross, columns = np.hstack([cross, *rows]), np.vstack(columns)
            corner = np.block([[corner, columns.T], [columns, -np.diag(np.concatenate(signs))]])
        self.definite = True
        if len(local):
            normal, cross, corner = self._eliminate(normal, cross, corner, ridge)
        columns = np.vstack([self._pulled_back(cross), corner])
        if len(self.partition.banded):
            normal = self._eliminate_band(normal, cross, ridge)
            columns -= self._to_core.T @ self._to_core[:, self.n :]
        if normal is not None:
            self._weights, self._coupled = self._coupling.split(normal)
        self._border(columns)

    def _long_rows(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        roots = np.sqrt(np.abs(weights))
        near, dense = self._near[self._long].toarray(), self._dense[self._long]
        return near.T * roots, dense * roots[:, None], np.where(weights < 0, -1.0, 1.0)

    def _eliminate(
        self, normal: sparse.csr_array, cross: Floats, corner: Floats, ridge: Floats | None
    ) -> tuple[sparse.csr_array, Floats, Floats]:
        """One step of block Cholesky, on the local variables."""
        split, part = len(self._kept), self.partition
        below = normal[split:]
        own = below[:, split:].tocoo()
        starts, firsts, pattern = self._block_pattern
        blocks = np.zeros(starts[-1])
        blocks[starts[own.row] + own.col - firsts[own.row]] = own.data
        if ridge is not None:
            blocks[starts[:-1] + np.arange(len(firsts)) - firsts] += ridge[part.local]
        end = 0
        for size, count in zip(*np.unique(part.blocks, return_counts=True), strict=True):
            batch = blocks[end : (end := end + count * size**2)].reshape(count, size, size)
            self.definite &= _invert_factors(batch)
        self._whiten = sparse.csr_array((blocks, pattern, starts), own.shape)
        self._to_images = self._whiten @ below[:, :split]
        self._from_images = self._to_images.T.tocsr()
        self._to_dense = self._whiten @ cross[split:]
        self._whiten_t = self._whiten.T
        return (
            normal[:split, :split] - self._from_images @ self._to_images,
            cross[:split] - self._from_images @ self._to_dense,
            corner - self._to_dense.T @ self._to_dense,
        )

    def _eliminate_band(
        self, normal: sparse.csr_array, cross: Floats, ridge: Floats | None
    ) -> sparse.csr_array:
        """The next step. `_to_core` has columns for the core and then the border."""
        split, part = self._images, self.partition
        require_entries(len(part.banded) * (2 * self.n + 2 * part.width))
        below = normal[split:]
        own = 0.0 if ridge is None else ridge[part.banded]
        self._band = BandFactor(below[:, split:], part.width, own)
        self.definite &= self._band.definite
        waves = self._pulled_back(below[:, :split].T).T
        self._to_core = self._band.half_solve(np.hstack([waves, cross[split:]]))
        return normal[:split, :split]

    def _pulled_back(self, columns: Floats | sparse.csc_array) -> Floats:
        """The adjoint of the transforms, applied to columns over the images."""
        pulled = np.zeros((self.n, columns.shape[1]))
        for number, (operator, source, image) in enumerate(self.program.transforms):
            own: Any = columns[image.start - self.n : image.stop - self.n]
            stored = sparse.issparse(own)
            used = np.flatnonzero(np.diff(own.indptr) if stored else own.any(axis=0))
            # The rows are kept if they are few, or not many times the result.
            most = max(KEPT_ENTRIES, MOST_ADJOINTS * len(used) * operator.shape[1])
            if isinstance(operator, Diagonal):
                pulled[source] += operator.entries[:, None] * (own.toarray() if stored else own)
            elif len(used) > MOST_ADJOINTS and np.prod(operator.shape) <= most:
                if number not in self._rows:
                    require_entries(2 * operator.shape[0] * operator.shape[1])
                    self._rows[number] = operator.rows()
                pulled[source] += (own.T @ self._rows[number]).T
            else:
                for k in used:
                    column = own[:, [k]].toarray()[:, 0] if stored else own[:, k]
                    pulled[source, k] += operator.adjoint(column)
        return pulled

    def _border(self, columns: Floats) -> None:
        """Split the dense columns into those of the dense variables and those of the long rows."""
        size, count = len(self.core), len(self.partition.dense)
        self._columns, self._edge = columns[:size, :count], columns[:size, count:]
        self._corner_inverse = corner = columns[size:, count:]
        if len(corner):
            roots = np.sqrt(np.maximum(np.abs(corner.diagonal()), 1))
            scales = np.outer(roots, roots)
            self._corner_inverse = np.linalg.pinv(corner / scales, EPS, hermitian=True) / scales

    def fill(self, out: Floats) -> Floats:
        """Write the upper triangle of the core's matrix."""
        n, weights = self.n, self._weights
        if len(self._coupling.sources) > 1:
            out[:n, :n] = 0
        for source, transforms in self._coupling.sources:
            normal, negative = (NormalMatrix(source.stop - source.start) for _ in range(2))
            for operator, _, image in transforms:
                own = weights[image.start - n : image.stop - n]
                if own.max() > 0:
                    operator.add_gram(np.maximum(own, 0), normal)
                if self._ridge is not None and own.min() < 0:  # otherwise they are only rounding
                    operator.add_gram(np.maximum(-own, 0), negative)
            if self._coupled is not None:
                self._coupled.add_pairs(source, normal)
            normal.fill(out[source, source])
            if self._ridge is not None and weights.min(initial=0) < 0:
                out[source, source] -= negative.upper()
        if self._coupled is not None:
            self._coupled.add_dense(out)
        if len(self.partition.banded):
            out[:n, :n] -= self._to_core[:, :n].T @ self._to_core[:, :n]
        out[:, n:] = self._columns
        if self._edge.size:
            gemm = get_blas_funcs("gemm", (out,))
            gemm(
                -1.0, self._edge @ self._corner_inverse, self._edge.T, 1.0, out.T, overwrite_c=True
            )
        if self._ridge is not None:
            out[np.diag_indices(len(out))] += self._ridge
        return out

    def reduce(self, gradient: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The core's right-hand side, and what `expand` needs. It overwrites `gradient`."""
        part, count = self.partition, len(self.partition.dense)
        whitened, rest = gradient[part.local], np.zeros(len(self._corner_inverse))
        if len(whitened):
            whitened = self._whiten @ whitened
            gradient[self._kept] -= self._from_images @ whitened
            moved = whitened @ self._to_dense
            gradient[part.dense] -= moved[:count]
            rest = -moved[count:]
        core, banded = self.program.pull_back(gradient)[self.core], gradient[part.banded]
        return self._past_band(core, whitened, banded, rest)

    def _past_band(
        self, core: Floats, whitened: Floats, banded: Floats, rest: Floats
    ) -> tuple[Floats, Floats, Floats, Floats]:
        if len(banded):
            banded = self._band.half_solve(banded)
            moved = self._to_core.T @ banded
            core, rest = core - moved[: len(core)], rest - moved[len(core) :]
        if len(rest):
            core -= self._edge @ (self._corner_inverse @ rest)
        return core, whitened, banded, rest

    def reduce_rows(self, rows: Ints) -> tuple[Floats, Floats, Floats, Floats]:
        """As `reduce`, with a column for each of these rows of the program.

        The last part is whitened too, by the border's matrix, whose signs follow it.
        """
        near, split, count = self._near[rows], len(self._kept), len(self.partition.dense)
        images = near[:, :split]
        whitened: Floats = np.zeros((0, len(rows)))
        dense = np.vstack([self._dense[rows].T, np.zeros((len(self._corner_inverse), len(rows)))])
        if len(self.partition.local):
            local = near[:, split:] @ self._whiten_t
            images, dense = images - local @ self._to_images, dense - (local @ self._to_dense).T
            whitened = local.T.toarray()
        waves = self.program.on_coefficients(images[:, : self._images]).T
        core, whitened, banded, rest = self._past_band(
            np.vstack([waves, dense[:count]]),
            whitened,
            images[:, self._images :].T.toarray(),
            dense[count:],
        )
        levels, vectors = np.linalg.eigh(self._corner_inverse)
        border = (vectors * np.sqrt(np.abs(levels))).T @ rest
        return core, np.vstack([whitened, banded]), border, np.sign(levels)

    def expand(self, core: Floats, whitened: Floats, banded: Floats, rest: Floats) -> Floats:
        """The complete x, given its core."""
        x = np.zeros(self.program.columns)
        x[self.core] = core
        self.program.push_forward(x)
        if not (len(whitened) or len(banded)):
            return x
        known = np.concatenate([core, self._corner_inverse @ (rest - core @ self._edge)])
        if len(banded):
            x[self.partition.banded] = self._band.half_solve(banded - self._to_core @ known, True)
        if len(whitened):
            moved = self._to_dense @ known[self.n :] + self._to_images @ x[self._kept]
            x[self.partition.local] = self._whiten_t @ (whitened - moved)
        return x


def _products(near: sparse.csr_array, dense: Floats) -> sparse.csr_array | None:
    """If no row has two dense entries: the map from the weights to [near, dense]' W dense."""
    row, column = np.nonzero(dense)
    if not len(row) or (np.diff(row) == 0).any():
        return None
    own, value, height = (
        near[row].tocoo(),
        dense[row, column],
        sum(m.shape[1] for m in (near, dense)),
    )
    places = np.append(own.col + height * column[own.row], near.shape[1] + column * (height + 1))
    entries = np.append(own.data * value[own.row], value**2), (places, np.append(row[own.row], row))
    return sparse.csr_array(entries, shape=(height * dense.shape[1], len(dense)))


def _block_pattern(blocks: Ints) -> tuple[Ints, Ints, Ints]:
    """For the rows of the blocks: where each starts, its first column, and all the columns."""
    sizes, firsts = np.repeat(blocks, blocks), np.repeat(np.cumsum(blocks) - blocks, blocks)
    starts = np.concatenate([[0], np.cumsum(sizes)])
    return starts, firsts, np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], sizes)


def _invert_factors(blocks: Floats) -> bool:
    """Overwrite each matrix with the inverse of its Cholesky factor. Says if all were definite."""
    rest = np.ascontiguousarray(blocks.transpose(1, 2, 0)).copy()
    inverse, size = np.zeros_like(rest), len(rest)
    least = 4 * EPS * np.abs(rest.diagonal().T) + np.finfo(float).tiny ** 0.25
    definite = True
    for j in range(size):
        definite &= bool((rest[j, j] > least[j]).all())
        pivot = np.sqrt(np.maximum(rest[j, j], least[j]))
        inverse[j, j] = 1
        inverse[j] /= pivot
        column = rest[j + 1 :, j] / pivot
        inverse[j + 1 :] -= column[:, None] * inverse[j]
        rest[j + 1 :, j + 1 :] -= column[:, None] * column
    blocks[...] = inverse.transpose(2, 0, 1)
    return definite
