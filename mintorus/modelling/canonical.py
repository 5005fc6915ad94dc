"""From a CVXPY problem to a cone program, and back from the program's solution."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from mintorus.errors import InputError
from mintorus.modelling.expressions import Coefficients
from mintorus.modelling.long_rows import with_dense_rows
from mintorus.modelling.program import Kind, Program, Transform
from mintorus.modelling.recurrences import solved
from mintorus.modelling.reductions import Flat, Reductions
from mintorus.runtime.arrays import Floats


class Canonical:
    """The cone `program` of a problem, which is minimised: a maximum has its sign changed.

    `substitutes` replace parts of the problem, and `constraints` are added to it.
    """

    def __init__(
        self,
        problem: cp.Problem,
        substitutes: Mapping[cp.Expression, cp.Expression] | None = None,
        constraints: tuple[cp.Constraint, ...] = (),
    ) -> None:
        self.variables, end = problem.variables(), 0
        self.polynomials: dict[Coefficients, slice] = {}
        for each in self.variables:
            if isinstance(each, Coefficients):
                self.polynomials[each] = slice(end, end := end + each.size)
        stated = [*problem.constraints, *constraints]
        self._source = Reductions(problem.objective, stated, substitutes or {})
        self.refreshed()
        if not problem.parameters():
            del self._source  # it holds a copy of the rows, which only a refresh would need

    def refreshed(self) -> Canonical:
        """This form, for the present values of the parameters."""
        flat = self._source.flat()
        self._invert = flat.invert
        program, self._unsolve = solved(_require_finite(self._arranged(flat)))
        self.program = with_dense_rows(program)
        return self

    def _arranged(self, flat: Flat) -> Program:
        """Order the columns as coefficients, images and variables."""
        program, transforms = flat.program, []
        end = size = sum(each.size for each in self.polynomials)
        columns = np.full(program.columns, -1)
        for (owner, operator), first in flat.images.items():
            image = slice(end, end := end + operator.shape[0])
            transforms.append(Transform(operator, self.polynomials[owner], image))
            columns[first : first + operator.shape[0]] = np.arange(image.start, image.stop)
        self._ordinary = columns < 0
        variables = slice(end, end + np.count_nonzero(self._ordinary))
        columns[self._ordinary] = np.arange(variables.start, variables.stop)
        cost, entries = np.zeros(variables.stop), program.entries.where(program.entries.value != 0)
        cost[columns] = program.cost
        return replace(
            program,
            transforms=transforms,
            coefficients=slice(0, size),
            variables=variables,
            entries=entries._replace(column=columns[entries.column]),
            cost=cost,
            integers=columns[program.integers],
        )

    def invert(self, x: Floats, y: Floats) -> tuple[dict[int, Any], dict[int, Any]]:
        """The values of the problem's variables and the duals of its constraints, each by id."""
        primal = np.zeros(len(self._ordinary))
        primal[self._ordinary] = x[self.program.variables]
        y = np.where(self.program.kinds == Kind.NONNEG, np.maximum(y, 0), y)
        self._unsolve(y)
        values, duals = self._invert(primal, y)
        values |= {each.id: x[own].copy() for each, own in self.polynomials.items()}
        for each in self.variables:  # one that only a substituted part holds
            values.setdefault(each.id, np.zeros(each.shape))
        return values, duals


def _require_finite(program: Program) -> Program:
    """Only the limit of an inequality may be infinite."""
    limits = np.isinf(program.offset) & (program.kinds == Kind.NONNEG)
    objective = program.cost, program.weights, program.constant
    numbers = (program.entries.value, program.offset[~limits], *objective)
    if not all(np.isfinite(each).all() for each in numbers):
        raise InputError("The problem holds a NaN or an infinity. Check its constants.")
    return program
