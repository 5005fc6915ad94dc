"""A cone program from a problem, by the reductions that CVXPY applies for its own solvers.

The transforms are kept out of them: in a copy of the problem, each image is a fresh variable.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solvers.conic_solvers.conic_solver import ConicSolver
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mintorus.errors import InputError
from mintorus.modelling.broadcasts import as_variable, broadcasts_long_sum
from mintorus.modelling.entries import Entries
from mintorus.modelling.expressions import Coefficients, Image, ImageKey
from mintorus.modelling.program import Kind, Program
from mintorus.modelling.squares import Squares, residuals
from mintorus.runtime.arrays import EPS, Floats, Ints

MOST_PARAMETERS = 100  # with more, compiling anew is quicker than CVXPY's map from the parameters
# CVXPY's default backend starts sooner, but on matrices its time grows as their size squared.
LARGEST_MATRIX = 1000  # entries that depend on a variable
_t = cp.Variable()  # CVXPY does not export the classes behind its operators
SCALAR_MAPS: tuple[Any, ...] = tuple(map(type, (_t + _t, -_t, 2 * _t, _t / 2)))


class Flat(NamedTuple):
    """A cone program in which each image is an ordinary variable, from the column in `images`.

    `invert` takes its x and y to the values of the variables and the duals of the constraints.
    """

    program: Program
    images: dict[ImageKey, int]
    invert: Callable[[Floats, Floats], tuple[dict[int, Any], dict[int, Any]]]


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


class Reductions:
    """The copy of a problem that CVXPY compiles. `substitutes` replace parts of it."""

    def __init__(
        self,
        objective: cp.Minimize | cp.Maximize,
        constraints: Sequence[cp.Constraint],
        substitutes: Mapping[cp.Expression, cp.Expression],
    ) -> None:
        self._substitutes = substitutes
        self._stand_ins: dict[ImageKey, cp.Variable] = {}
        self._leaves: list[cp.Variable] = []
        self._definitions: list[cp.Constraint] = []
        self._complex, self._squares = False, Squares()
        self._backend: str | None = None
        self._constraints = {each.id: self._copy(each) for each in constraints}
        objective = objective.copy([self._copy(objective.expr, linearly=True)])
        if self._complex:  # CVXPY loses a variable that only a dropped imaginary part holds
            unused = [cp.sum(cp.real(each)) for each in [*self._stand_ins.values(), *self._leaves]]
            objective = objective.copy([objective.expr + 0 * sum(unused)])
        rows = [*self._constraints.values(), *self._definitions, *self._squares.constraints]
        self._lifted = cp.Problem(objective, rows)
        self._interface, self._compiled = _ConeInterface(), False
        self._same_rows: tuple[Flat, Any] | None = None  # with CVXPY's map from the parameters

    def flat(self) -> Flat:
        """For the present values of the parameters. From the second time, CVXPY keeps its work."""
        flat, mapping = self._same_rows or self._compile()
        program = _with_present_cost(flat.program, mapping) if self._same_rows else flat.program
        program = self._squares.weighed(program, mapping.constraints, mapping.var_id_to_col)
        return flat._replace(program=program)

    def _compile(self) -> tuple[Flat, Any]:
        lifted = self._lifted
        few = sum(each.size for each in lifted.parameters()) <= MOST_PARAMETERS
        by_parameters, self._compiled = self._compiled and few and lifted.is_dpp(), True
        # CVXPY's own record of the compilation is large, and goes with a problem that is not kept.
        problem = lifted if by_parameters else cp.Problem(lifted.objective, lifted.constraints)
        data, chain, inverse = problem.get_problem_data(
            self._interface, ignore_dpp=not by_parameters, canon_backend=self._backend
        )
        mapping, images = data[cp.settings.PARAM_PROB], dict(self._stand_ins)
        images |= {(c, c.identity): c for c in self._leaves if isinstance(c, Coefficients)}
        starts, equalities, rows = mapping.var_id_to_col, data["dims"].zero, len(data["b"])

        def invert(x: Floats, y: Floats) -> tuple[dict[int, Any], dict[int, Any]]:
            raw = {"status": cp.OPTIMAL, "value": 0.0, "primal": x}
            raw |= {"eq_dual": y[:equalities], "ineq_dual": y[equalities:rows]}
            found, copies = chain.invert(raw, inverse), self._constraints.items()
            duals = found.dual_vars
            return found.primal_vars, {own: duals[c.id] for own, c in copies if c.id in duals}

        flat = Flat(
            _read(data, float(inverse[-1][cp.settings.OFFSET])),
            {key: starts[each.id] for key, each in images.items() if each.id in starts},
            invert,
        )
        if by_parameters and _moves_only_cost(mapping, lifted):
            self._same_rows = flat, mapping
        return flat, mapping

    def _copy(self, node: Any, linearly: bool = False) -> Any:
        """`linearly` says that the objective is a linear function of `node`."""
        if self._substitutes and isinstance(node, cp.Expression) and node in self._substitutes:
            return self._copy(self._substitutes[node])
        if isinstance(node, Image):
            key = (node.args[1], node.operator)
            if key not in self._stand_ins:
                self._stand_ins[key] = cp.Variable(node.shape)
            return self._stand_ins[key]
        if linearly and (found := residuals(node)):
            return self._squares.stand_in(self._copy(found[0]), found[1])
        if isinstance(node, cp.max) and isinstance(node.args[0], cp.abs) and node.shape == ():
            return cp.norm_inf(self._copy(node.args[0].args[0]))  # which saves presolve a round
        if isinstance(node, cp.real | cp.imag | cp.conj) and node.args[0].is_real():
            # CVXPY rewrites these atoms only in a problem that has a complex part.
            return (0 if isinstance(node, cp.imag) else 1) * self._copy(node.args[0])
        if not node.args:
            self._complex |= node.is_complex()
            self._leaves += [node] * isinstance(node, cp.Variable)
        linearly = linearly and isinstance(node, SCALAR_MAPS) and node.size == 1
        arguments = [self._copy(argument, linearly) for argument in node.args]
        for i, argument in enumerate(arguments):
            matrix = argument.ndim > 1 or isinstance(node, cp.dotsort)  # which forms one
            if matrix and argument.size > LARGEST_MATRIX and not argument.is_constant():
                self._backend = "COO"
            if broadcasts_long_sum(node, argument):
                arguments[i], definition = as_variable(argument)
                self._definitions.append(definition)
        if isinstance(node, cp.transforms.indicator):  # which CVXPY 1.9 cannot copy
            return cp.transforms.indicator(arguments, node.err_tol)
        same = all(new is old for new, old in zip(arguments, node.args, strict=True))
        return node if same else node.copy(arguments)


def _moves_only_cost(mapping: Any, problem: cp.Problem) -> bool:
    """Whether the parameters are the problem's own, and leave the rows and the squares alone.

    Each of CVXPY's tensors has a column for each entry of a parameter, and a last one for 1.
    """
    own = {each.id for each in mapping.parameters} <= {each.id for each in problem.parameters()}
    tensors = (each for each in (mapping.A, mapping.P) if each is not None)
    return own and not any(sparse.csc_array(each).indptr[-2] for each in tensors)


def _with_present_cost(program: Program, mapping: Any) -> Program:
    values = np.ones(mapping.total_param_size + 1)
    for each in mapping.parameters:
        values[mapping.param_id_to_col[each.id] :][: each.size] = np.ravel(each.value, "F")
    cost = mapping.q @ values
    return replace(program, cost=cost[:-1], constant=float(cost[-1]))


def _read(data: dict[str, Any], constant: float) -> Program:
    matrix, count = data["A"].tocsc(), len(data["c"])
    column = np.repeat(np.arange(count), np.diff(matrix.indptr))
    entries = Entries(matrix.indices.astype(int), column, -matrix.data)
    kinds, places, weights = _cones(data["dims"])
    offset = np.asarray(data["b"], float)
    if data.get("P") is not None:
        squares, strengths = _as_squares(data["P"])
        added = np.zeros(len(strengths), int)
        entries = entries.joined(squares._replace(row=squares.row + len(offset)))
        kinds, places = np.append(kinds, added + Kind.SQUARE), np.append(places, added)
        offset, weights = np.append(offset, added), np.append(weights, strengths)
    x = data[cp.settings.PARAM_PROB].x
    booleans, integers = (
        np.array([i for i, *_ in each], int) for each in (x.boolean_idx, x.integer_idx)
    )
    arrays = entries, offset, kinds, places, weights, np.asarray(data["c"], float)
    program = Program(
        [], slice(0, 0), slice(0, count), *arrays, constant, np.r_[booleans, integers]
    )
    return _between_zero_and_one(program, booleans) if len(booleans) else program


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
