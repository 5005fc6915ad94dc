"""From a CVXPY problem to a cone program, and back from the program's solution.

CVXPY does the canonicalising, as for any solver. The transforms are kept out of it: in a copy of
the problem, each image of the coefficients is a fresh variable.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solvers.conic_solvers.conic_solver import ConicSolver
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mintorus.errors import InputError
from mintorus.linalg.operators import Operator
from mintorus.modelling.entries import Entries
from mintorus.modelling.expressions import Coefficients, Image
from mintorus.modelling.long_rows import with_dense_rows
from mintorus.modelling.perspective import allow_small_scale
from mintorus.modelling.program import Kind, Program, Transform
from mintorus.runtime.arrays import EPS, Floats, Ints

MOST_PARAMETERS = 100  # with more, compiling anew is quicker than CVXPY's map from the parameters


class _ConeInterface(ConicSolver):
    """The cones that CVXPY may leave in the program. It rewrites any other."""

    SUPPORTED_CONSTRAINTS = [cp.Zero, cp.NonNeg, cp.SOC, cp.ExpCone, cp.PowCone3D, cp.PSD]  # noqa: RUF012
    MI_SUPPORTED_CONSTRAINTS = SUPPORTED_CONSTRAINTS
    MIP_CAPABLE = True
    EXP_CONE_ORDER = [0, 1, 2]  # noqa: RUF012

    def name(self) -> str:
        """cp.perspective compiles its argument for the solver of this name, whatever its case."""
        return "clarabel"

    def import_solver(self) -> None:
        """There is nothing to import."""

    def supports_quad_obj(self) -> bool:
        return True

    def cite(self, data: Any) -> str:
        return ""

    def solve_via_data(self, *arguments: Any, **options: Any) -> Any:
        raise NotImplementedError("mintorus.solvers solves the program")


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
        self.variables, self._substitutes = problem.variables(), substitutes or {}
        self._stand_ins: dict[tuple[Coefficients, Operator], cp.Variable] = {}
        self._leaves: list[cp.Variable] = []
        self._complex = False
        self._constraints = {
            each.id: self._copy(each) for each in (*problem.constraints, *constraints)
        }
        objective = self._copy(problem.objective)
        if self._complex:  # CVXPY loses a variable that only a dropped imaginary part holds
            unused = [cp.sum(cp.real(each)) for each in [*self._stand_ins.values(), *self._leaves]]
            objective = objective.copy([objective.expr + 0 * sum(unused)])
        self._lifted = cp.Problem(objective, list(self._constraints.values()))
        self._interface = _ConeInterface()
        self.polynomials: dict[Coefficients, slice] = {}
        self._compile(by_parameters=False)

    def refreshed(self) -> Canonical:
        """This form, for the present values of the parameters. CVXPY keeps what it can."""
        few = sum(each.size for each in self._lifted.parameters()) <= MOST_PARAMETERS
        self._compile(by_parameters=few and self._lifted.is_dpp())
        return self

    def _compile(self, by_parameters: bool) -> None:
        # CVXPY's own record of the compilation is large, and goes with a problem that is not kept.
        lifted = self._lifted
        problem = lifted if by_parameters else cp.Problem(lifted.objective, lifted.constraints)
        data, self._chain, self._inverse = problem.get_problem_data(
            self._interface, ignore_dpp=not by_parameters
        )
        self._counts = data["dims"].zero, len(data["b"])
        self.program = with_dense_rows(self._read(data))

    def _copy(self, node: Any) -> Any:
        if isinstance(node, Image):
            key = (node.args[1], node.operator)
            if key not in self._stand_ins:
                self._stand_ins[key] = cp.Variable(node.shape)
            return self._stand_ins[key]
        if self._substitutes and isinstance(node, cp.Expression) and node in self._substitutes:
            return self._substitutes[node]
        if isinstance(node, cp.max) and isinstance(node.args[0], cp.abs) and node.shape == ():
            return cp.norm_inf(self._copy(node.args[0].args[0]))  # which saves presolve a round
        if isinstance(node, cp.real | cp.imag | cp.conj) and node.args[0].is_real():
            # CVXPY rewrites these atoms only in a problem that has a complex part.
            return (0 if isinstance(node, cp.imag) else 1) * self._copy(node.args[0])
        allow_small_scale(node)
        if not node.args:
            self._complex |= node.is_complex()
            self._leaves += [node] * isinstance(node, cp.Variable)
        arguments = [self._copy(argument) for argument in node.args]
        if isinstance(node, cp.transforms.indicator):  # which CVXPY 1.9 cannot copy
            return cp.transforms.indicator(arguments, node.err_tol)
        same = all(new is old for new, old in zip(arguments, node.args, strict=True))
        return node if same else node.copy(arguments)

    def _read(self, data: dict[str, Any]) -> Program:
        stuffed = data[cp.settings.PARAM_PROB]
        transforms, variables = self._arrange(stuffed.var_id_to_col, len(data["c"]))
        matrix = data["A"].tocsc()
        column = np.repeat(self._columns, np.diff(matrix.indptr))
        entries = Entries(matrix.indices.astype(int), column, -matrix.data)
        kinds, places, weights = _cones(data["dims"])
        offset = np.asarray(data["b"], float)
        if data.get("P") is not None:
            squares, strengths = _as_squares(data["P"])
            count = len(strengths)
            entries = entries.joined(
                Entries(squares.row + len(offset), self._columns[squares.column], squares.value)
            )
            kinds = np.append(kinds, np.full(count, Kind.SQUARE))
            places, offset = np.append(places, np.zeros(count, int)), np.append(offset, [0] * count)
            weights = np.append(weights, strengths)
        cost = np.zeros(variables.stop)
        cost[self._columns] = data["c"]
        booleans = self._columns[[int(i) for i, *_ in stuffed.x.boolean_idx]]
        integers = self._columns[[int(i) for i, *_ in stuffed.x.integer_idx]]
        program = Program(
            transforms,
            slice(0, transforms[0].image.start if transforms else variables.start),
            variables,
            entries.where(entries.value != 0),
            offset,
            kinds,
            places,
            weights,
            cost,
            float(self._inverse[-1][cp.settings.OFFSET]),
            np.concatenate([booleans, integers]),
        )
        _require_finite(program)
        return _between_zero_and_one(program, booleans) if len(booleans) else program

    def _arrange(self, starts: dict[int, int], count: int) -> tuple[list[Transform], slice]:
        """Order CVXPY's `count` columns as coefficients, images and variables."""
        end, images = 0, dict(self._stand_ins)
        for each in self.variables:
            if isinstance(each, Coefficients):
                self.polynomials[each] = slice(end, end := end + each.size)
                if each.id in starts:
                    images[each, each.identity] = each
        transforms, self._columns = [], np.full(count, -1)
        for (owner, operator), stand_in in images.items():
            if (first := starts.get(stand_in.id)) is not None:
                image = slice(end, end := end + stand_in.size)
                transforms.append(Transform(operator, self.polynomials[owner], image))
                self._columns[first : first + stand_in.size] = np.arange(image.start, image.stop)
        ordinary = np.flatnonzero(self._columns < 0)
        self._columns[ordinary] = end + np.arange(len(ordinary))
        self._ordinary = ordinary
        return transforms, slice(end, end + len(ordinary))

    def invert(self, x: Floats, y: Floats) -> tuple[dict[int, Any], dict[int, Any]]:
        """The values of the problem's variables and the duals of its constraints, each by id."""
        primal = np.zeros(len(self._columns))
        primal[self._ordinary] = x[self.program.variables]
        equalities, rows = self._counts
        y = np.where(self.program.kinds == Kind.NONNEG, np.maximum(y, 0), y)
        raw = {"status": cp.OPTIMAL, "value": 0.0, "primal": primal}
        raw |= {"eq_dual": y[:equalities], "ineq_dual": y[equalities:rows]}
        found = self._chain.invert(raw, self._inverse)
        values = found.primal_vars | {each.id: x[own] for each, own in self.polynomials.items()}
        for each in self.variables:  # one that only a substituted part holds
            values.setdefault(each.id, np.zeros(each.shape))
        duals, copies = found.dual_vars, self._constraints.items()
        return values, {own: duals[copy.id] for own, copy in copies if copy.id in duals}


def _cones(dims: Any) -> tuple[Ints, Ints, Floats]:
    """The kind, place and weight of each row, in the order that CVXPY gives them."""
    sizes = np.array([*dims.soc, *np.square(dims.psd), *[3] * (dims.exp + len(dims.p3d))], int)
    order = [Kind.ZERO, Kind.NONNEG, Kind.SOC, Kind.PSD, Kind.EXP, Kind.POWER]
    counts = [dims.zero, dims.nonneg, sum(dims.soc), sum(k * k for k in dims.psd)]
    kinds = np.repeat(np.array(order, np.int8), [*counts, 3 * dims.exp, 3 * len(dims.p3d)])
    places, weights = np.zeros(len(kinds), int), np.zeros(len(kinds))
    places[dims.zero + dims.nonneg :] = np.arange(sizes.sum()) - np.repeat(
        np.cumsum(sizes) - sizes, sizes
    )
    weights[len(kinds) - 3 * len(dims.p3d) :] = np.repeat(dims.p3d, 3)
    return kinds, places, weights


def _as_squares(quadratic: Any) -> tuple[Entries, Floats]:
    """Rows R and weights w with x' `quadratic` x / 2 = sum w (R x)^2."""
    matrix = quadratic.tocsc()
    row, column = matrix.indices, np.repeat(np.arange(matrix.shape[1]), np.diff(matrix.indptr))
    if not np.isfinite(matrix.data).all():
        raise InputError("A weight of the objective is not finite. Check its constants.")
    coupled = np.zeros(matrix.shape[0], bool)
    coupled[row[(row != column) & (matrix.data != 0)]] = True
    alone = ~coupled[row] & (matrix.data > 0)
    count = np.count_nonzero(alone)
    entries = Entries(np.arange(count), column[alone], np.ones(count))
    weights = matrix.data[alone] / 2
    if coupled.any():
        labels = connected_components(matrix, directed=False)[1]
        for label in np.unique(labels[coupled]):
            members = np.flatnonzero(labels == label)
            block = matrix[members][:, members].toarray()
            roots = np.sqrt(np.maximum(block.diagonal(), 0))
            roots[roots == 0] = 1
            levels, vectors = np.linalg.eigh(block / roots / roots[:, None])
            kept = levels > len(members) * EPS
            rows = sparse.coo_array(vectors[:, kept].T * roots)
            entries = entries.joined(Entries(rows.row + len(weights), members[rows.col], rows.data))
            weights = np.append(weights, levels[kept] / 2)
    return entries, weights


def _require_finite(program: Program) -> None:
    """Only the limit of an inequality may be infinite."""
    limits = np.isinf(program.offset) & (program.kinds == Kind.NONNEG)
    numbers = (program.entries.value, program.cost, program.offset[~limits], program.constant)
    if not all(np.isfinite(each).all() for each in numbers):
        raise InputError("The problem holds a NaN or an infinity. Check its constants.")


def _between_zero_and_one(program: Program, columns: Ints) -> Program:
    count = len(columns)
    added = Entries(
        program.rows + np.arange(2 * count), np.tile(columns, 2), np.repeat([1.0, -1.0], count)
    )
    program.entries = program.entries.joined(added)
    program.offset = np.append(program.offset, np.repeat([0.0, 1.0], count))
    program.kinds = np.append(program.kinds, np.full(2 * count, Kind.NONNEG))
    program.places = np.append(program.places, np.zeros(2 * count, int))
    program.weights = np.append(program.weights, np.zeros(2 * count))
    return program
