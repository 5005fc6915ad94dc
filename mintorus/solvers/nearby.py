"""Help for a proof that has fallen short, from solving a nearby program."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import sparse

from mintorus.errors import LimitError, SolverError
from mintorus.modelling.entries import Mask, totals
from mintorus.modelling.program import Kind, Program, Solution
from mintorus.modelling.scaling import power_of_two
from mintorus.runtime.threads import blas_threads
from mintorus.solvers.interior import interior_point
from mintorus.solvers.proof import Prover
from mintorus.solvers.stopping import WEIGHT_RANGE, Stopping
from mintorus.solvers.structured import Memory, method_for, obstacle

HEAVIEST = 30  # times all the light terms together, which is above most multipliers
INSIDE = 0.02  # of the first iterate; with much more, the tilted program may have no minimum
SHARE = 0.1  # of the tolerance, for this solve


def lighter_bound(program: Program, stopping: Stopping) -> float:
    """A proven bound from the same program with its heavy penalties lightened, or minus infinity.

    A penalty is never negative, so that cannot raise the optimum. If the penalty is an exact one it
    does not lower it either, and its rounding no longer hides the other terms.
    """
    weights = np.concatenate([np.abs(program.cost), program.weights[program.span(Kind.SQUARE)]])
    lightest = weights.min(where=weights > 0, initial=math.inf)
    light = float(weights.sum(where=weights <= WEIGHT_RANGE * lightest))
    heavy = program.cost > HEAVIEST * light
    if obstacle(program) or not heavy.any() or not (heavy := heavy & _non_negative(program)).any():
        return -math.inf
    cost = np.where(heavy, HEAVIEST * light, program.cost)
    gain = float(power_of_two(np.abs(cost).sum() + weights[program.columns :].sum()))
    lighter = replace(
        program, cost=cost / gain, weights=program.weights / gain, constant=program.constant / gain
    )
    prover, tighter = Prover(lighter), Stopping(SHARE * stopping.tol, stopping.deadline)
    with suppress(SolverError, LimitError):
        solution = method_for(lighter, tighter, Memory())(prover, tighter)
        objective = lighter.objective(solution.x, lighter.values(solution.x))
        return gain * prover.bound(solution, objective - tighter.tol * abs(objective)).proven
    return -math.inf


def with_dual_centre(prover: Prover, solution: Solution, stopping: Stopping) -> Solution | None:
    """`solution` with a dual point that is feasible and well inside the cones, if one is found.

    For e inside the cones, and multipliers y of the program whose cost is less by S' e, y + e is
    such a point. The iterates of a quick run may hold none.
    """
    program = prover.program
    if not solution.interior or solution.stalled:
        return None
    inside = INSIDE * solution.interior[0]
    inside[program.span(Kind.SQUARE, Kind.ZERO)] = 0
    cost = program.cost - program.entries.transposed_times(inside, program.columns)
    most = {"max_iters": 2 * (solution.iterations or 0) + 10}
    with suppress(SolverError, LimitError):
        tilted = Prover(replace(program, cost=cost))
        with blas_threads(program.coefficients.stop):
            found = interior_point(tilted, Stopping(deadline=stopping.deadline, options=most))
        prover.start_again()
        return replace(solution, interior=[found.y + inside])
    return None


def _non_negative(program: Program) -> Mask:
    """The epigraph variables t for which one row, or the sum of all their rows, says t >= 0."""
    (row, column, value), count = program.heights, program.columns
    shares = sparse.csr_array((1 / value, (column, row)), shape=(count, program.rows))
    found = ((shares @ program.matrix) != 0).sum(axis=1) == 1
    found &= totals(column, program.offset[row] / value, count) <= 0
    found[column[(program.lengths[row] == 1) & (program.offset[row] <= 0)]] = True
    return found
