"""A program's equalities with orthonormal rows, which is how every solver gets them."""

import numpy as np
from scipy.linalg import qr, solve_triangular

from mintorus.errors import DegreeError
from mintorus.modelling.program import Block, Program
from mintorus.runtime.arrays import Floats
from mintorus.runtime.reuse import reuse
from mintorus.solvers.stopping import EQUALITY_TOL

# A row this close to the span of the others, relative to the longest, is a dependent one.
DEPENDENT = 1e-13


class Equalities:
    """`rows @ u = target`, with the dependent rows checked and dropped."""

    def __init__(self, program: Program) -> None:
        self._blocks = program.equalities
        self.rows, self.target = np.zeros((0, program.space.size)), np.zeros(0)
        if not self._blocks:
            return
        matrix = np.vstack([block.rows() for block in self._blocks])
        wanted = np.concatenate([block.target for block in self._blocks])
        q, r, order = reuse(lambda: qr(matrix.T, mode="economic", pivoting=True), "qr", matrix)
        rank = int(np.sum(np.abs(np.diag(r)) > DEPENDENT * abs(r[0, 0])))
        self._triangle, self._kept = r[:rank, :rank], order[:rank]
        self.rows = np.ascontiguousarray(q[:, :rank].T)
        self.target = solve_triangular(self._triangle, wanted[self._kept], trans="T")
        miss = np.abs(matrix @ (self.target @ self.rows) - wanted).max()
        if miss > EQUALITY_TOL + program.units.rounding:
            raise DegreeError(
                f"No polynomial with these {program.space.size} coefficients meets the "
                f"{len(wanted)} equalities: only {rank} are independent, and the nearest solution "
                f"misses by {miss:.2g} of the data's scale. To interpolate, raise `degree`; or "
                "allow an error with `estimator=smooth`."
            )

    def __len__(self) -> int:
        return len(self.target)

    def project(self, u: Floats) -> Floats:
        """The nearest point that meets them."""
        return u + (self.target - self.rows @ u) @ self.rows

    def multipliers(self, of_rows: Floats) -> dict[Block, Floats]:
        """Multipliers of the orthonormal rows, as multipliers of the program's blocks."""
        if not self._blocks:
            return {}
        stacked = np.zeros(sum(block.size for block in self._blocks))
        stacked[self._kept] = solve_triangular(self._triangle, of_rows)
        return unstack(stacked, self._blocks)


def unstack(stacked: Floats, blocks: list[Block]) -> dict[Block, Floats]:
    """Cut a vector over the rows of all `blocks` into one piece for each."""
    ends = np.cumsum([block.size for block in blocks], dtype=int)
    return {block: stacked[end - block.size : end] for block, end in zip(blocks, ends, strict=True)}
