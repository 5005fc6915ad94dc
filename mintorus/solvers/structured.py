"""The `torus` solver: it picks one of the structured methods from the form of the program."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import cvxpy as cp

from mintorus.errors import InputError
from mintorus.modelling.canonical import Canonical
from mintorus.modelling.compiled import Compiled, Precedent
from mintorus.modelling.program import Kind, Program, Solution
from mintorus.modelling.stand_ins import stand_ins
from mintorus.runtime.limits import MAX_SOLVER_BYTES, require_memory
from mintorus.runtime.threads import blas_threads
from mintorus.solvers.direct.least_squares import is_least_squares, least_squares
from mintorus.solvers.direct.two_norms import TwoNorms
from mintorus.solvers.interior.iteration import interior_point
from mintorus.solvers.interior.screening import screened, screening
from mintorus.solvers.interior.warm import History
from mintorus.solvers.kkt.partition import partition
from mintorus.solvers.matrix_free.bands import Bands
from mintorus.solvers.matrix_free.nearest import by_kernel
from mintorus.solvers.matrix_free.splitting import can_split, splitting
from mintorus.solvers.proof.prover import Prover
from mintorus.solvers.semi_infinite.exchange import Exchange
from mintorus.solvers.stopping import DEFAULT_TOL, Stopping

SPLITTING, MATRIX_FREE_TOL = "matrix-free splitting", 1e-2
# The interior point's time grows as the cube of the coefficients. Past the first count it loses to
# the matrix-free method at that method's tolerance; past the second it takes minutes.
MOST_FACTORED_ROUGHLY, MOST_FACTORED = 3000, 8000
# With more dense variables than this and than coefficients, a sparse factorisation is better.
MOST_GLOBAL = 1000
CLOSELY = 0.1
OPTIONS = ("max_iters", "warm_start")


@dataclass
class Memory:
    """What one solve leaves for the next one of the same problem.

    Only a problem with parameters keeps its `canonical` form, and starts warm. `anchoring` says
    that it has had directions that nothing in it sees.
    """

    exchange: Exchange | None = None
    canonical: Canonical | None = None
    precedent: Precedent | None = None
    two_norms: TwoNorms | None = None
    history: History = field(default_factory=History)
    anchoring: bool = False


class Method(NamedTuple):
    name: str
    function: Callable[[Prover, Stopping], Solution]
    order: int  # of the matrices that most of its time goes to
    bytes: float
    default_tol: float = DEFAULT_TOL

    def __call__(self, prover: Prover, stopping: Stopping) -> Solution:
        require_memory(self.bytes, "torus", "Lower `degree`, or use fewer samples.")
        with blas_threads(self.order):
            return self.function(prover, stopping)


def check_options(stopping: Stopping) -> None:
    for name, value in stopping.options.items():
        if name not in OPTIONS:
            raise InputError(
                f"The torus solver has no option {name!r}. It takes: {', '.join(OPTIONS)}. Name "
                "the `solver` that the option is for."
            )
        if not isinstance(value, int) or value < 0:
            raise InputError(f"The option {name} takes a whole number, not {value!r}.")


def obstacle(program: Program) -> str | None:
    """What the program has that this solver does not take."""
    if len(program.integers):
        return "integer variables"
    if program.count(Kind.PSD):
        return "a semidefinite constraint"
    return "a power cone" if program.count(Kind.POWER) else None


def is_mostly_sparse(program: Program) -> bool:
    """Whether ordinary variables that cannot be eliminated outnumber the coefficients."""
    if program.is_dense:
        return False
    most = max(MOST_GLOBAL, program.coefficients.stop)
    if program.columns - program.variables.start <= most:
        return False
    part = partition(program)
    return len(part.dense) ** 3 + len(part.banded) * part.width**2 > most**3


def abridged(problem: cp.Problem, stopping: Stopping) -> Compiled | None:
    """The problem with one row for each vast grid, if the splitting is to solve it."""
    if not (substitutes := stand_ins(problem.objective, min(MOST_FACTORED_ROUGHLY, MOST_FACTORED))):
        return None
    compiled = Compiled(problem, Canonical(problem, substitutes))
    return compiled if method_for(compiled.program, stopping, Memory()).name == SPLITTING else None


def solve_closely(prover: Prover, stopping: Stopping) -> Solution:
    """A solve that serves a proof: afresh, without the user's options, to a share of `tol`."""
    closely = Stopping(CLOSELY * stopping.tol, stopping.deadline)
    return method_for(prover.program, closely, Memory())(prover, closely)


def method_for(program: Program, stopping: Stopping, memory: Memory) -> Method:
    n = program.coefficients.stop
    vectors = 8 * 20 * program.rows
    if is_least_squares(program):  # it checks the memory for a matrix when it comes to need one
        order = min(program.rows - n, n)
        return Method("direct linear algebra", least_squares, order, vectors / 2)
    if pair := TwoNorms.of(program):
        if memory.two_norms:
            pair.reuse(memory.two_norms)
        memory.two_norms, order = pair, min(len(pair.misfit.rows), n)
        return Method("one singular value decomposition", pair.solve, order, pair.bytes)
    if program.columns - program.variables.start > MOST_GLOBAL:
        dense = len(partition(program).dense)
        n, vectors = n + dense, vectors + 8 * 4 * dense * program.rows
    pinned = program.count(Kind.ZERO)
    matrices = 8 * (n * n * (3 if pinned else 1.5) + 4 * n * pinned)
    tol, too_large = stopping.given_tol, matrices > MAX_SOLVER_BYTES
    if n > min(MOST_FACTORED_ROUGHLY, MOST_FACTORED) and (bands := Bands.of(program)):
        large = n > (MOST_FACTORED_ROUGHLY if tol and by_kernel(bands) else MOST_FACTORED)
        rough_will_do = tol is None or tol >= MATRIX_FREE_TOL
        if ((large and rough_will_do) or too_large) and can_split(bands):
            function = partial(splitting, bands)
            vectors += 8 * 20 * sum(band.size for band in bands.sups if band.abridged)
            return Method(SPLITTING, function, 0, vectors / 2, MATRIX_FREE_TOL)
    if screened(program):
        name = "interior point on the rows that matter"
        return Method(name, screening, n, matrices + vectors / 3)
    history = (
        memory.history if memory.canonical and stopping.options.get("warm_start", True) else None
    )
    return Method("interior point", partial(interior_point, history=history), n, matrices + vectors)
