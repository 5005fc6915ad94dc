"""Help for a proof that has fallen short, from solving a perturbed program."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from mintorus.errors import LimitError, SolverError
from mintorus.modelling.entries import Mask, totals
from mintorus.modelling.program import Kind, Program, Solution
from mintorus.modelling.scaling import power_of_two
from mintorus.runtime.threads import blas_threads
from mintorus.solvers.interior.iteration import interior_point
from mintorus.solvers.kkt.equalities import onto_boundary
from mintorus.solvers.proof.prover import Prover
from mintorus.solvers.proof.slater import epigraph_multipliers
from mintorus.solvers.stopping import RESOLUTION, WEIGHT_RANGE, Stopping, negligible
from mintorus.solvers.structured import CLOSELY, obstacle, solve_closely

CAPS = (30, 3e4)  # times all the light terms together; the first is above most multipliers
NEARLY_EXACT = 1e-4  # of the objective; a penalty that is this small is moved to zero
INSIDE = 0.1  # of an early iterate; with much more, the tilted program may have no minimum


class Lightened(NamedTuple):
    """A proven `bound` on the optimum; and if the penalties were exact, a `solution`."""

    bound: float = -math.inf
    solution: Solution | None = None


_known: WeakKeyDictionary[Program, Lightened] = WeakKeyDictionary()


def lightened(program: Program, stopping: Stopping) -> Lightened:
    """What the same program shows when its heavy penalties are lightened.

    A penalty is never negative, so that cannot raise the optimum. If the penalty is still zero, it
    is an exact one: the solution is the same, and rounding no longer hides the other terms.
    """
    if program in _known:
        return _known[program]
    weights = np.concatenate([np.abs(program.cost), program.weights[program.span(Kind.SQUARE)]])
    lightest = weights.min(where=weights > 0, initial=math.inf)
    light, found = float(weights.sum(where=weights <= WEIGHT_RANGE * lightest)), Lightened()
    for cap in light * np.array(CAPS):
        if found.solution or obstacle(program) or not (heavy := program.cost > cap).any():
            break
        if (heavy := heavy & _non_negative(program)).any():
            with suppress(SolverError, LimitError):
                bound, solution = _capped(program, heavy, cap, stopping)
                found = Lightened(max(bound, found.bound), solution)
    _known[program] = found
    return found


def _capped(program: Program, heavy: Mask, cap: float, stopping: Stopping) -> Lightened:
    cost = np.where(heavy, cap, program.cost)
    gain = float(power_of_two(np.abs(cost).sum() + program.weights.sum()))
    lighter = replace(
        program, cost=cost / gain, weights=program.weights / gain, constant=program.constant / gain
    )
    found = solve_closely(prover := Prover(lighter), stopping)
    objective = lighter.objective(found.x, lighter.values(found.x))
    bound = prover.bound(found, objective - CLOSELY * stopping.tol * abs(objective)).proven
    if lighter.cost[heavy] @ found.x[heavy] > NEARLY_EXACT * abs(objective):
        return Lightened(gain * bound)
    row, column, value = program.epigraphs.where(heavy[program.epigraphs.column])
    rows = np.flatnonzero(np.isin(program.heads, row) | (program.kinds == Kind.ZERO))
    at_zero = program.with_rows(rows)
    at_zero.entries = at_zero.entries.where(~heavy[at_zero.entries.column])
    x = program.tighten(onto_boundary(at_zero, found.x))
    gap = lighter.objective(x, values := lighter.values(x)) - bound
    feasible = x[heavy].max() <= RESOLUTION and program.violation(values) <= stopping.feasibility
    if not (feasible and gap <= stopping.tol * abs(objective) + negligible(lighter)):
        return Lightened(gain * bound)
    # The rest of each heavy cost goes on the rows whose sum says that its variable is not negative.
    alone, y = program.lengths[row] == 1, gain * found.y
    shares = np.where(totals(column, alone, program.columns)[column] > 0, alone, 1.0)
    shares /= totals(column, shares, program.columns)[column]
    y[row] += (program.cost[column] - cap) * shares / value
    return Lightened(gain * bound, Solution(x, y, iterations=found.iterations))


def with_slater_points(
    prover: Prover, solution: Solution, stopping: Stopping
) -> Iterator[Solution]:
    """`solution` with one dual point after another that is feasible and well inside some cones.

    For e inside the cones, and multipliers y of the program whose cost is less by S' e, y + e is
    such a point. The iterates of a quick run may hold none. Where a loss flattens out only the
    penalties bound the variables, and a share of those is an e that leaves a minimum.
    """
    program = prover.program
    if not solution.interior or solution.stalled:
        return
    iterate, penalties = INSIDE * solution.interior[:2][-1], epigraph_multipliers(program) / 2
    iterate[program.span(Kind.SQUARE, Kind.ZERO)] = 0
    most = {"max_iters": 2 * (solution.iterations or 0) + 10}
    for inside in [penalties] * bool(program.count(Kind.EXP) and penalties.any()) + [iterate]:
        cost = program.cost - program.entries.transposed_times(inside, program.columns)
        tilted = Prover(replace(program, cost=cost))
        try:
            with blas_threads(program.coefficients.stop):
                found = interior_point(tilted, Stopping(deadline=stopping.deadline, options=most))
        except (SolverError, LimitError):
            continue
        prover.start_again()
        yield replace(solution, interior=[found.y + inside])


def _non_negative(program: Program) -> Mask:
    """The epigraph variables t for which one row, or the sum of all their rows, says t >= 0."""
    (row, column, value), count = program.epigraphs, program.columns
    shares = sparse.csr_array((1 / value, (column, row)), shape=(count, program.rows))
    found = ((shares @ program.matrix) != 0).sum(axis=1) == 1
    found &= totals(column, program.offset[row] / value, count) <= 0
    found[column[(program.lengths[row] == 1) & (program.offset[row] <= 0)]] = True
    return found
