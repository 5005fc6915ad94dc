"""Normal matrices, sum A' diag(w) A, assembled without the matrices A.

With V(k) = sum_j w_j exp(i k.x_j), the weighted sum of psi_a psi_b over the sites is V(b + a), and
that of conj(psi_a) psi_b is V(b - a). So an evaluation's normal matrix is Hankel plus Toeplitz: one
transform of the weights and two gathers fill it. A derivative multiplies entry (a, b) by a factor
of a and a factor of b, and an interval input averages over the sign of its entry of b.
"""

import numpy as np
from scipy.linalg.blas import dsyrk

from mintorus.torus.arrays import Complexes, Floats
from mintorus.torus.frequencies import Space
from mintorus.torus.transforms import box_shape

PANEL_ENTRIES = 2**13  # pairs of modes handled at once, so that the temporaries stay in cache


class NormalMatrix:
    """A sum of terms, to which operators add themselves."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self._tables: dict[tuple[int, ...], Complexes] = {}
        self._diagonal = np.zeros(space.size)
        self._dense: Floats | None = None

    def add_table(self, table: Complexes, orders: tuple[int, ...]) -> None:
        """Add an evaluation of a derivative of `orders`, given V on a box of twice the extent."""
        self._tables[orders] = self._tables.get(orders, 0) + table.ravel()

    def add_diagonal(self, diagonal: Floats) -> None:
        self._diagonal += diagonal

    def add_rows(self, rows: Floats, weights: Floats) -> None:
        self.add_matrix(dsyrk(1.0, (np.sqrt(weights)[:, None] * rows).T, lower=True).T)

    def add_matrix(self, upper: Floats) -> None:
        self._dense = upper if self._dense is None else self._dense + upper

    def fill(self, out: Floats) -> Floats:
        """Write the upper triangle into `out`, in its precision. The rest is left undefined."""
        if self._tables:
            self._gather(out)
            if self._dense is not None:
                out += self._dense
        else:
            out[...] = 0 if self._dense is None else self._dense
        out[np.diag_indices(self.space.size)] += self._diagonal
        return out

    def symmetric(self) -> Floats:
        """The whole matrix."""
        upper = np.triu(self.fill(np.zeros((self.space.size,) * 2)))
        return upper + np.triu(upper, 1).T

    def _gather(self, out: Floats) -> None:
        space, real = self.space, out.dtype
        shape = box_shape([2 * n for n in space.extent])
        strides = np.cumprod([1, *shape[:0:-1]])[::-1]
        middle = np.prod(shape) // 2
        images = space.mirrors
        row_places = space.modes @ strides
        column_places = [space.modes @ (strides * signs) + middle for signs in images]
        terms = [
            _Term(space, table / (2 * len(images)), orders, real)
            for orders, table in self._tables.items()
        ]
        height = max(1, PANEL_ENTRIES // len(space.modes)) * 2
        for top in range(0, len(space.modes), height):
            end = min(top + height, len(space.modes))
            width = 2 * (len(space.modes) - top)
            hankel, toeplitz = np.zeros((2, end - top, width), real)
            for signs, columns in zip(images, column_places, strict=True):
                sums = columns[top:] + row_places[top:end, None]
                differences = columns[top:] - row_places[top:end, None]
                for term in terms:
                    term.add(hankel, toeplitz, sums, differences, signs, top)
            # The cosine row is T + H and the sine row is i (T - H), as complex numbers.
            panel = np.empty((2 * (end - top), width), real)
            np.add(toeplitz, hankel, out=panel[0::2])
            np.subtract(hankel[:, 1::2], toeplitz[:, 1::2], out=panel[1::2, 0::2])
            np.subtract(toeplitz[:, 0::2], hankel[:, 0::2], out=panel[1::2, 1::2])
            first, last = np.searchsorted(space.slots, [2 * top, 2 * end])
            if isinstance(space.slot_index, slice):
                out[first:last, first:] = panel[: last - first, : space.size - first]
            else:
                kept = panel[space.slots[first:last] - 2 * top]
                out[first:last, first:] = kept.take(space.slots[first:] - 2 * top, axis=1)


class _Term:
    """One table, with the factors that its derivative puts on rows and columns."""

    def __init__(
        self, space: Space, table: Complexes, orders: tuple[int, ...], real: np.dtype
    ) -> None:
        self.orders = orders
        self.toeplitz = table.astype(np.result_type(real, np.complex64))
        self.hankel = (-1) ** sum(orders) * self.toeplitz
        self.rows = np.prod(space.modes.astype(real) ** np.array(orders, real), axis=1)
        self.columns = np.repeat(self.rows, 2)

    def add(
        self,
        hankel: Floats,
        toeplitz: Floats,
        sums: np.ndarray,
        differences: np.ndarray,
        signs: np.ndarray,
        top: int,
    ) -> None:
        plus = self.hankel.take(sums, mode="clip").view(hankel.dtype)
        minus = self.toeplitz.take(differences, mode="clip").view(hankel.dtype)
        if any(self.orders):
            flips = sum(order for order, sign in zip(self.orders, signs, strict=True) if sign < 0)
            rows = self.rows[top : top + len(sums), None] * (-1) ** flips
            factors = rows * self.columns[2 * top :]
            plus *= factors
            minus *= factors
        hankel += plus
        toeplitz += minus
