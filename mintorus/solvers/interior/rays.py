"""Rays that show that a program has no solution, or no minimum.

Each is checked to rounding. Then the program, or one whose entries differ from its by RAY_ROUNDING,
has that fault for certain. A ray that misses by d shows only that a solution lies beyond 1 / d.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mintorus.modelling.entries import Entries
from mintorus.modelling.presolve import Presolve
from mintorus.modelling.program import Kind, Program
from mintorus.runtime.arrays import Floats
from mintorus.solvers.kkt.equalities import onto_boundary

RAY_ROUNDING = 1e-13  # of the size of a ray's terms: about the accuracy of a fast transform
FAR = 1e6  # for an unknown of a scaled program


def is_farkas_ray(program: Program, y: Floats) -> bool:
    """Whether multipliers `y`, in the dual cones, add the constraints up to 0 >= 1."""
    y = np.where(program.kinds == Kind.SQUARE, 0, y)
    residual = np.abs(program.pull_back(program.entries.transposed_times(y, program.columns)))
    largest = residual.max(initial=0)
    return bool(largest <= RAY_ROUNDING * np.abs(y).sum() and -y @ program.offset > FAR * largest)


def recession(program: Program) -> Program:
    """The directions that lower the cost by one or more, stay in the cones and move no square.

    As an equality, the first would keep the costly variables from being eliminated.
    Of an exponential cone it takes the face a <= 0, b = 0, c >= 0, as exp and logistic need.
    """
    exponential, (row, column, value) = program.kinds == Kind.EXP, program.entries
    kinds = np.maximum(program.kinds, Kind.ZERO)
    kinds[exponential] = np.where(program.places[exponential] == 1, Kind.ZERO, Kind.NONNEG)
    value = np.where((exponential & (program.places == 0))[row], -value, value)
    costly = np.flatnonzero(program.cost)
    descent = Entries(np.full(len(costly), program.rows), costly, -program.cost[costly])
    directions = replace(
        program,
        entries=Entries(row, column, value).joined(descent),
        offset=np.append(np.zeros(program.rows), -1),
        kinds=np.append(kinds, Kind.NONNEG),
        places=np.append(program.places * ~exponential, 0),
        weights=np.zeros(program.rows + 1),
        cost=np.zeros(program.columns),
    )
    used = np.flatnonzero(np.append(program.lengths > 0, True) | (directions.kinds == Kind.SOC))
    return directions.with_rows(used[np.argsort(directions.kinds[used], kind="stable")])


def has_ray(program: Program, solve: Callable[[Program], Floats]) -> bool:
    """Whether a solution of the `recession`, moved onto the rows that it breaks, meets them all.

    Each square has become an equality there, so presolve first takes out what those define.
    """
    directions = recession(program)
    presolve = Presolve(directions, cones=False)
    reduced, kept = presolve.program, np.arange(program.columns) < program.variables.start
    kept[reduced.entries.column] = True
    reduced = reduced.with_rows(np.flatnonzero(reduced.kinds != Kind.DROPPED))
    reduced, x = reduced.with_columns(kept, reduced.transforms), np.zeros(program.columns)
    if reduced.offset.any():
        found = solve(reduced)
        near = RAY_ROUNDING < _miss(reduced, found) < 1 / FAR
        x[kept] = onto_boundary(reduced, found) if near else found
    presolve.undo(x, np.zeros(directions.rows))
    # The cost falls by one, which rounding must not explain.
    return bool(_miss(directions, x) <= RAY_ROUNDING and RAY_ROUNDING * np.abs(x).max() < 1e-2)


def _miss(directions: Program, x: Floats) -> float:
    values = directions.values(x)
    return max(directions.violation(values), directions.equality_error(values)) / np.abs(x).max()
