"""The `torus` solver: it picks one of the structured methods."""

from collections.abc import Callable
from typing import NamedTuple

from mintorus.modelling.program import Program, Solution
from mintorus.runtime.limits import MAX_SOLVER_BYTES, require_memory
from mintorus.runtime.threads import blas_threads
from mintorus.solvers.interior import interior_point
from mintorus.solvers.least_squares import Squares, least_squares
from mintorus.solvers.nearest import by_kernel
from mintorus.solvers.screening import screened, screening
from mintorus.solvers.splitting import can_split, splitting
from mintorus.solvers.stopping import DEFAULT_TOL, Stopping

MATRIX_FREE_TOL = 1e-2
# The interior point's time grows as the cube of the coefficients. Past the first count it loses to
# the matrix-free method at that method's tolerance; past the second it takes minutes.
MOST_FACTORED_ROUGHLY, MOST_FACTORED = 3000, 8000


class Method(NamedTuple):
    name: str
    function: Callable[[Program, Stopping], Solution]
    order: int  # of the matrices that most of its time goes to
    bytes: float
    default_tol: float = DEFAULT_TOL

    def __call__(self, program: Program, stopping: Stopping) -> Solution:
        require_memory(self.bytes, "torus", "Lower `degree`, or use fewer samples.")
        with blas_threads(self.order):
            return self.function(program, stopping)


def method_for(program: Program, stopping: Stopping) -> Method:
    n = program.space.size
    vectors = 8 * 30 * sum(block.size for block in program.blocks)
    if program.is_least_squares:  # it checks the memory for a matrix when it comes to need one
        order = min(Squares(program).count, n)
        return Method("direct linear algebra", least_squares, order, vectors / 3)
    pinned = sum(block.size for block in program.equalities)
    matrices = 8 * (n * n * (3 if pinned else 1.5) + 4 * n * pinned)
    tol = stopping.given_tol
    large = n > (MOST_FACTORED_ROUGHLY if tol and by_kernel(program) else MOST_FACTORED)
    rough_will_do = tol is None or tol >= MATRIX_FREE_TOL
    if ((large and rough_will_do) or matrices > MAX_SOLVER_BYTES) and can_split(program):
        return Method("matrix-free splitting", splitting, 0, vectors / 2, MATRIX_FREE_TOL)
    if screened(program):
        return Method(
            "interior point on the rows that matter", screening, n, matrices + vectors / 3
        )
    return Method("interior point", interior_point, n, matrices + vectors)
