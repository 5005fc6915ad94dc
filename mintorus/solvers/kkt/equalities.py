"""A program's equalities with orthonormal rows, which is how every solver gets them."""

import numpy as np
from scipy.linalg import lstsq, qr, solve_triangular

from mintorus.errors import DegreeError, InfeasibleError
from mintorus.modelling.program import Kind, Program
from mintorus.runtime.arrays import Floats
from mintorus.runtime.limits import require_entries
from mintorus.runtime.reuse import reuse
from mintorus.solvers.stopping import EQUALITY_TOL

# A row this close to the span of the others, relative to the longest, is a dependent one.
DEPENDENT = 1e-13
MOST_PROJECTIONS = 4  # each may break further rows


class Equalities:
    """`rows @ x[columns] = target`, with the dependent rows checked and dropped."""

    def __init__(self, program: Program) -> None:
        self._span = span = program.span(Kind.ZERO)
        self.columns = program.unknowns
        self.rows, self.target = np.zeros((0, len(self.columns))), np.zeros(0)
        self._triangle, self._kept = np.zeros((0, 0)), np.zeros(0, int)
        if not (count := program.count(Kind.ZERO)):
            return
        require_entries(3 * count * len(self.columns))
        matrix, wanted = program.dense_rows(np.r_[span]), -program.offset[span]
        q, r, order = reuse(lambda: qr(matrix.T, mode="economic", pivoting=True), "qr", matrix)
        rank = int(np.sum(np.abs(np.diag(r)) > DEPENDENT * max(abs(r[0, 0]), 1)))
        self._triangle, self._kept = r[:rank, :rank], order[:rank]
        self.rows = np.ascontiguousarray(q[:, :rank].T)
        self.target = solve_triangular(self._triangle, wanted[self._kept], trans="T")
        miss = np.abs(matrix @ (self.target @ self.rows) - wanted).max()
        if miss > EQUALITY_TOL + program.rounding:
            how = (
                f"only {rank} are independent, and the nearest solution misses by {miss:.2g} of "
                "the data's scale"
            )
            if not program.coefficients.stop:
                raise InfeasibleError(f"Nothing meets the {count} equalities: {how}.")
            raise DegreeError(
                f"No polynomial with these {program.coefficients.stop} coefficients meets the "
                f"{count} equalities: {how}. To interpolate, raise `degree`; or allow an error "
                "with `estimator=smooth`."
            )

    def __len__(self) -> int:
        return len(self.target)

    def error(self, x: Floats) -> Floats:
        return self.target - self.rows @ x[self.columns]

    def project(self, x: Floats) -> Floats:
        """The nearest point that meets them. Its images are not filled in."""
        x = x.copy()
        x[self.columns] += self.error(x) @ self.rows
        return x

    def assign(self, y: Floats, multipliers: Floats) -> Floats:
        """Write `multipliers` of the orthonormal rows into `y`, as those of the program's rows."""
        y[self._span] = 0
        if len(self):
            y[self._span.start + self._kept] = solve_triangular(self._triangle, multipliers)
        return y


def onto_boundary(program: Program, x: Floats) -> Floats:
    """`x`, moved the least way that meets the equalities and the linear rows that it breaks.

    A cone whose head is a constant zero counts as equalities. Only rounding is left in those rows.
    """
    linear = program.kinds == Kind.NONNEG
    pointed = ((program.lengths == 0) & (program.offset == 0))[program.heads]
    held = (program.kinds == Kind.ZERO) | ((program.kinds == Kind.SOC) & pointed)
    for _ in range(MOST_PROJECTIONS):
        values = program.values(x)
        held |= linear & (values < 0)
        if not len(rows := np.flatnonzero(held)):
            break
        require_entries(3 * len(rows) * len(program.unknowns))
        x = x.copy()
        x[program.unknowns] -= lstsq(program.dense_rows(rows), values[rows], DEPENDENT)[0]
        program.complete(x)
    return x
