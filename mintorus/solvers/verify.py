"""What a solver's answer is really worth, recomputed from the coefficients."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from mintorus.errors import SolverError
from mintorus.linalg.operators import Mapped, Picked
from mintorus.modelling.affine import Unstructured
from mintorus.modelling.program import Block, Program, Solution
from mintorus.modelling.reader import add_constraint, empty_program
from mintorus.modelling.variable import variable
from mintorus.results.result import Status
from mintorus.runtime.arrays import Floats
from mintorus.solvers.proof import lower_bound
from mintorus.solvers.stopping import DEFAULT_TOL, EQUALITY_TOL, Stopping, is_negligible
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.extrema import maximum, sup_norm
from mintorus.torus.transforms import Grid

# An answer that breaks a constraint by this share of the data's scale is no answer.
GROSS_VIOLATION = 1e-3
EVALUATION = 1e-14  # the rounding of a residual, when two answers' objectives are compared


@dataclass(frozen=True)
class Verdict:
    """The status, with the objective and the proven bound on its optimum in the user's units."""

    status: Status
    objective: float
    bound: float | None
    remark: str | None = None
    tol: float = DEFAULT_TOL


def verify(
    program: Program,
    coefficients: Floats,
    witness: Solution | None,
    stopped: bool,
    stopping: Stopping,
) -> Verdict:
    """Judge `coefficients`, with the multipliers of `witness` as the proof."""
    units = program.units
    u = units.unknowns(coefficients)
    objective = program.objective.value(u)
    bound = lower_bound(program, witness or Solution(u), objective)
    gap, allowed = objective - bound, stopping.allowed_gap(program, objective)
    broken = [
        miss
        for miss, limit in [
            (program.violation(u), stopping.feasibility),
            (program.equality_error(u), EQUALITY_TOL),
        ]
        if not miss <= limit + units.rounding
    ]
    status, remark = judge(max(broken, default=0), stopped, stopping)
    if status == "feasible" and math.isfinite(bound):
        share = gap / (abs(objective) or 1)
        remark = f"The proven relative gap is {share:.2g}, and tol is {stopping.tol:g}."
        stored = program.objective.at_residual(units.rounding)  # y itself is no more exact
        if gap - stored <= stopping.tol * abs(objective) or is_negligible(
            program, abs(objective) + gap
        ):
            status = "optimal"
            remark = remark if DEFAULT_TOL < share <= stopping.tol else None
        elif witness and objective - program.objective.value(witness.u) > stopping.allowed_gap(
            program, objective, EVALUATION
        ):
            status = "inaccurate"
        elif gap <= allowed:
            remark += " Rounding keeps the proof from being closer."
    proven = units.objective(bound) if math.isfinite(bound) else None
    return Verdict(status, units.objective(objective), proven, remark, stopping.tol)


def judge(violation: float, stopped: bool, stopping: Stopping) -> tuple[Status, str | None]:
    """The status before any proof, given the violation beyond tolerance."""
    if violation > max(GROSS_VIOLATION, stopping.tol) or math.isnan(violation):
        cause = (
            "stopped at a limit while it still broke" if stopped else "gave an answer that breaks"
        )
        raise SolverError(
            f"The solver {cause} a constraint by {violation:.2g} of the data's scale. "
            + ("Allow it more time. " if stopped else "")
            + "If the constraints are too tight, loosen them or raise `degree`."
        )
    if stopped:
        return "stopped", "The solver stopped at a limit of time or iterations."
    if violation:
        return "inaccurate", f"A constraint is broken by {violation:.1e} of the data's scale."
    return "feasible", "The constraints hold, but no bound proves that the objective is the least."


def between_nodes(problem: cp.Problem) -> float | None:
    """A bound on how far any inequality on a grid is broken between its nodes; None if none is.

    It is in the units of the constraint as written.
    """
    T, worst = variable(problem), []
    for constraint in problem.constraints:
        program = empty_program(T)
        with suppress(Unstructured):
            add_constraint(program, constraint)
        u = program.units.unknowns(T.unknowns.value)
        worst += [b.unit * found for b in program.bounds if (found := _overshoot(b, u)) is not None]
    return max(0.0, *worst) if worst else None


def _overshoot(block: Block, u: Floats) -> float | None:
    operator: Any = block.operator
    coefficients, stretch = block.factor * u, 1.0
    if isinstance(operator, Picked):
        stretch = float(np.abs(operator.factors).max())
        operator = operator.inner
    if isinstance(operator, Mapped):
        coefficients = operator.matrix @ coefficients
        operator = operator.inner
    if not (isinstance(operator, Evaluation) and isinstance(operator.sites, Grid)):
        return None
    space, orders = operator.space, np.array(operator.orders)
    if not isinstance(block.operator, Picked) and all(
        np.ptp(limit) == 0 for _, limit in block.sides
    ):
        return max(
            maximum(space, sign * coefficients, operator.orders, 1e-6).upper - sign * limit[0]
            for sign, limit in block.sides
        )
    # Within a cell, a function is this close to the multilinear interpolant of its corners.
    sag = sum(
        (2 * np.pi / count) ** 2
        / 8
        * sup_norm(space, coefficients, (orders + 2 * unit).tolist()).upper
        for count, unit in zip(operator.sites.shape, np.eye(space.q, dtype=int), strict=True)
    )
    return float(block.excess(u).max() + stretch * sag)
