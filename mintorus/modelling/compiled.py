"""A problem made ready for the solvers: canonicalised, presolved and scaled."""

from __future__ import annotations

import math
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from mintorus.modelling.canonical import Canonical
from mintorus.modelling.entries import Entries
from mintorus.modelling.presolve import Presolve
from mintorus.modelling.program import Kind, Program, Solution, Transform, Units
from mintorus.modelling.scaling import FAINT, Scales, carriers, choose_scales, power_of_two
from mintorus.runtime.arrays import EPS, Floats


class Precedent(NamedTuple):
    """A `presolved` program, the `scales` that it got, and what it became."""

    presolved: Program
    scales: Scales
    program: Program


class Compiled:
    """The scaled `program`, and the way back from it to the user's variables and units.

    It takes what it can from the `earlier` form of a problem whose parameters have changed.
    """

    def __init__(
        self,
        problem: cp.Problem,
        canonical: Canonical,
        levels: Floats | None = None,
        earlier: Precedent | None = None,
    ) -> None:
        self._levels, self._has_parameters = levels, bool(problem.parameters())
        self._constants = {own.start: c.constant for c, own in canonical.polynomials.items()}
        self.canonical, self.problem = canonical, problem
        self.sign = -1.0 if isinstance(self.problem.objective, cp.Maximize) else 1.0
        self._presolve = Presolve(canonical.program)
        self._scales = self._chosen_scales(earlier)
        unscaled = replace(self._presolve.program) if self._has_parameters else None
        self._scale(self._presolve.program)
        self._restore_cones(self._presolve.program)
        self.program = self._own = self._compact(self._presolve.program)
        if earlier and self.program.has_rows_of(earlier.program):
            self.program.analysis = earlier.program.analysis
        self.precedent = Precedent(unscaled, self._scales, self.program) if unscaled else None
        if levels is not None:
            own, columns = self._columns[self.program.variables], self._scales.columns
            self.program.level_roundings = 2 * EPS * np.abs(levels[own]) / columns[own]

    @property
    def constants(self) -> list[int]:
        """The columns of the polynomials' constant terms."""
        return [first + index for first, index in self._constants.items() if index is not None]

    def anchored(self, rows: Floats) -> Compiled:
        """The problem with `rows` times the program's unknowns held at zero."""
        twin = copy(self)
        twin.program = self.program.with_equalities(rows)
        return twin

    def _unanchored(self, solution: Solution) -> tuple[Floats, Floats]:
        own, whole, (x, y) = self._own, self.program, (solution.x, solution.y)
        if own is whole:
            return x, y
        images = slice(own.variables.start, whole.variables.start)
        rows = slice(own.span(Kind.ZERO).stop, whole.span(Kind.ZERO).stop)
        return np.delete(x, images), np.delete(y, rows)

    def recentred(self, solution: Solution) -> Compiled | None:
        """The problem measured from `solution`, if ordinary variables carry a level of the data.

        Until then that level passes for the data's range, in every scale and every tolerance.
        """
        x = self._unanchored(solution)[0]
        if not (x[self._own.variables].any() and np.isfinite(x).all()):
            return None
        if not (found := carriers(self._own, x, self.constants)).any():
            return None
        origin, columns, rows, _ = self._scales
        levels = np.zeros(len(origin)) if self._levels is None else self._levels.copy()
        own = self._columns[found]
        levels[own] = origin[own] + columns[own] * x[found]
        moved = Compiled(self.problem, self.canonical, levels)
        return moved if (moved._scales.rows < FAINT * rows).any() else None

    def _chosen_scales(self, earlier: Precedent | None) -> Scales:
        """They do not depend on the objective."""
        program = self._presolve.program
        same = earlier and np.array_equal(program.offset, earlier.presolved.offset)
        if earlier and same and program.has_rows_of(earlier.presolved):
            return earlier.scales
        return choose_scales(program, self._constants, self._levels)

    def _scale(self, program: Program) -> None:
        origin, columns, rows, offset = self._scales
        row, column, value = program.entries
        program.entries = Entries(row, column, value * columns[column] / rows[row])
        program.offset = offset / rows
        program.constant += float(program.cost @ origin)
        program.cost *= columns
        squares = program.kinds == Kind.SQUARE
        program.weights[squares] *= rows[squares] ** 2
        gain = float(power_of_two(np.abs(program.cost).sum() + program.weights[squares].sum()))
        program.cost /= gain
        program.weights[squares] /= gain
        program.constant /= gain
        own = program.coefficients
        program.roundings = 2 * EPS * np.abs(origin[own]) / columns[own]
        self._gain = gain

        def undo(x: Floats, y: Floats) -> None:
            x[:] = origin + columns * x
            y *= gain / rows

        self._presolve.steps.append(undo)

    def _restore_cones(self, program: Program) -> None:
        """Write each cone in its standard form, though its rows have different scales."""
        if not program.places.any():
            return
        first, scales = program.places == 0, self._scales.rows
        if len(heads := np.flatnonzero(first & (program.kinds == Kind.ROTATED))):
            self._presolve.mix_rows(heads, heads + 1, [[1, 1], [1, -1]])
            program.kinds = np.where(program.kinds == Kind.ROTATED, Kind.SOC, program.kinds)
        if len(heads := np.flatnonzero(first & (program.kinds == Kind.EXP))):
            logs = np.log(scales[heads + 2] / scales[heads + 1])
            self._presolve.mix_rows(heads, heads + 1, [[1, -logs], [0, 1]])

    def _compact(self, program: Program) -> Program:
        """Put the rows in order of kind, and leave out the rows and columns that are not used."""
        order = np.argsort(program.kinds, kind="stable")
        self._rows = order[: np.count_nonzero(program.kinds != Kind.DROPPED)]
        program = program.with_rows(self._rows)
        if program.places.any():
            program.places = program.places * (program.kinds != Kind.SQUARE)
        kept = program.cost != 0
        kept[program.entries.column] = kept[program.integers] = kept[program.coefficients] = True
        transforms, end = [], program.coefficients.stop
        for operator, source, image in program.transforms:
            if kept[image].any():
                kept[image] = True
                transforms.append(
                    Transform(operator, source, slice(end, end := end + len(kept[image])))
                )
        self._columns = np.flatnonzero(kept)
        origin, columns, rows, _ = self._scales
        if self._has_parameters:
            shared = self._rows[program.heads]
            program.units = Units(origin[kept], columns[kept], rows[shared], self._gain)
        return program.with_columns(kept, transforms)

    def objective(self, value: float) -> float:
        """The user's objective times `sign`, for this value of the program's."""
        root = self._presolve.root
        return self._gain * value if root is None else root + self.difference(max(value, 0))

    def in_program(self, objective: float) -> float:
        """The inverse of `objective`."""
        root = self._presolve.root
        return (objective if root is None else max(objective - root, 0) ** 2) / self._gain

    def difference(self, value: float) -> float:
        """A bound on the change in the user's objective when the program's changes by `value`."""
        scaled = self._gain * value
        return scaled if self._presolve.root is None else math.sqrt(scaled)

    def restore(self, solution: Solution) -> tuple[dict[int, Any], dict[int, Any]]:
        """The values of the user's variables and the duals of their constraints, each by id."""
        whole = self.canonical.program
        x, y = np.zeros(whole.columns), np.zeros(whole.rows)
        x[self._columns], y[self._rows] = self._unanchored(solution)
        if len(self._own.transforms) < len(whole.transforms):
            whole.complete(x)
        self._presolve.undo(x, y)
        return self.canonical.invert(x, y)

    @cached_property
    def constraint_sizes(self) -> dict[int, Any]:
        """For each of the user's constraints, by id, the size of its terms.

        The sizes of the rows are carried back in the place of their duals.
        """
        sizes = np.zeros(self.canonical.program.rows)
        sizes[self._rows] = self._scales.rows[self._rows]
        nothing = np.zeros(self.canonical.program.columns)
        return self.canonical.invert(nothing, self._presolve.row_sizes(sizes))[1]
