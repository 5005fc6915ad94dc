"""Rays that show that a program has no solution, or no minimum.

Each is checked to rounding. Then the program, or one whose entries differ from its by RAY_ROUNDING,
has that fault for certain. A ray that misses by d shows only that a solution lies beyond 1 / d.
"""

from __future__ import annotations

import math
from dataclasses import replace

import cvxpy as cp
import numpy as np

from mintorus.modelling.compiled import Compiled
from mintorus.modelling.entries import Entries
from mintorus.modelling.program import Kind, Program, Solution
from mintorus.runtime.arrays import Floats
from mintorus.solvers.equalities import Equalities, onto_boundary
from mintorus.solvers.stopping import DEFAULT_TOL

RAY_ROUNDING = 1e-13  # of the size of a ray's terms: about the accuracy of a fast transform
FAR = 1e6  # in a scaled program; an unknown this many times smaller than the largest has stayed
STRETCHES = (1e8, 1e16, 1e24, 1e32)
# Of the fall over the stretch before: a logarithm keeps all of it, and a bounded objective cannot.
STEADY = 0.99


def is_farkas_ray(program: Program, y: Floats) -> bool:
    """Whether multipliers `y`, in the dual cones, add the constraints up to 0 >= 1."""
    y = np.where(program.kinds == Kind.SQUARE, 0, y)
    residual = np.abs(program.pull_back(program.entries.transposed_times(y, program.columns)))
    largest = residual.max(initial=0)
    return bool(largest <= RAY_ROUNDING * np.abs(y).sum() and -y @ program.offset > FAR * largest)


def recession(program: Program) -> Program:
    """The directions that lower the cost by one, stay in the cones and move no square.

    Of an exponential cone it takes the face a <= 0, b = 0, c >= 0, as exp and logistic need.
    """
    exponential, (row, column, value) = program.kinds == Kind.EXP, program.entries
    kinds = np.maximum(program.kinds, Kind.ZERO)
    kinds[exponential] = np.where(program.places[exponential] == 1, Kind.ZERO, Kind.NONNEG)
    value = np.where((exponential & (program.places == 0))[row], -value, value)
    costly = np.flatnonzero(program.cost)
    descent = Entries(np.full(len(costly), program.rows), costly, program.cost[costly])
    directions = replace(
        program,
        entries=Entries(row, column, value).joined(descent),
        offset=np.append(np.zeros(program.rows), 1),
        kinds=np.append(kinds, Kind.ZERO),
        places=np.append(program.places * ~exponential, 0),
        weights=np.zeros(program.rows + 1),
        cost=np.zeros(program.columns),
    )
    used = np.flatnonzero(np.append(program.lengths > 0, True) | (directions.kinds == Kind.SOC))
    return directions.with_rows(used[np.argsort(directions.kinds[used], kind="stable")])


def is_near_ray(directions: Program, x: Floats) -> bool:
    """Whether `x`, moved onto the rows of a `recession` that it breaks, meets them all."""
    values = directions.values(x := onto_boundary(directions, x))
    miss = max(directions.violation(values), directions.equality_error(values))
    # The cost falls by one, which rounding must not explain.
    return bool(miss <= RAY_ROUNDING * (size := np.abs(x).max()) and RAY_ROUNDING * size < 1e-2)


def falls_for_ever(compiled: Compiled, solution: Solution) -> bool:
    """Whether `solution` stays feasible when stretched, and its objective does not level off.

    A logarithm or a root falls more slowly than any line, so its cone program has no ray. The
    problem as it was written still shows it. This overwrites the problem's variables.
    """
    program, sizes = compiled.program, np.abs(solution.x)
    running, equalities, values = FAR * sizes > sizes.max(), Equalities(program), []
    with np.errstate(all="ignore"):
        for stretch in STRETCHES:
            x = program.complete(equalities.project(solution.x * np.where(running, stretch, 1)))
            values.append(_objective(compiled, replace(solution, x=x)))
            if not math.isfinite(values[-1]):
                return False
    falls = -np.diff(values)
    return bool(falls[0] > DEFAULT_TOL * abs(values[0]) and (falls[1:] > STEADY * falls[:-1]).all())


def _objective(compiled: Compiled, solution: Solution) -> float:
    """What is minimised, at a point that meets the equalities; infinity if it is not feasible."""
    problem, primal = compiled.problem, compiled.restore(solution)[0]
    for each in problem.variables():
        if not np.isfinite(np.abs(primal[each.id]).max()):
            return math.inf
        each.save_value(primal[each.id])
    sides = [problem.objective.expr, *(side for each in problem.constraints for side in each.args)]
    for each in (*(limit for side in sides for limit in side.domain), *problem.constraints):
        if not isinstance(each, cp.constraints.Equality | cp.Zero) and np.any(each.violation()):
            return math.inf
    return compiled.sign * float(problem.objective.value)
