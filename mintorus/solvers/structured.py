"""The `torus` solver: it picks one of the structured methods."""

from collections.abc import Callable
from typing import NamedTuple

from mintorus.modelling.program import Program, Solution
from mintorus.solvers.interior import interior_point
from mintorus.solvers.least_squares import LeastSquares, least_squares
from mintorus.solvers.stopping import Stopping
from mintorus.threads import blas_threads


class Method(NamedTuple):
    name: str
    function: Callable[[Program, Stopping], Solution]
    order: int  # of the largest matrix that it factors
    bytes: float

    def __call__(self, program: Program, stopping: Stopping) -> Solution:
        with blas_threads(self.order):
            return self.function(program, stopping)


def method_for(program: Program) -> Method:
    n = program.space.size
    rows = sum(block.size for block in program.blocks)
    if program.is_least_squares:
        system = LeastSquares(program)
        order = min(system.count, n)
        matrix = system.count * n if system.by_rows else n * n
        return Method("direct linear algebra", least_squares, order, 8 * (3 * matrix + 10 * rows))
    pinned = sum(block.size for block in program.equalities)
    matrices = n * n * (3 if pinned else 1.5) + 4 * n * pinned
    return Method("interior point", interior_point, n, 8 * (matrices + 40 * rows))
