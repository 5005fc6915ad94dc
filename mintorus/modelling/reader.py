"""The one reader: from a CVXPY statement to a scaled Program.

Scaling moves the data's centre into the constant, divides by the data's range, and brings each
block of rows and the objective to size one. None of this changes a minimiser.
"""

from __future__ import annotations

from dataclasses import replace

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.pnorm import Pnorm
from cvxpy.constraints import Equality, Inequality, NonNeg, Zero

from mintorus.linalg.operators import Diagonal, Picked
from mintorus.modelling.affine import Unstructured, constant_factor, constant_value, read_affine
from mintorus.modelling.program import Block, Cost, Program, Units
from mintorus.modelling.variable import TrigVariable, variable
from mintorus.runtime.arrays import Floats
from mintorus.torus.frequencies import Space

SMALLEST_BUDGET = 1e-4  # as a residual, in shares of the data's scale

Terms = list[tuple[float, cp.Expression]]


def read(problem: cp.Problem) -> Program:
    """The Program of a convex problem, or `Unstructured`."""
    program = empty_program(variable(problem))
    sign = -1.0 if isinstance(problem.objective, cp.Maximize) else 1.0
    terms, constant = expand(problem.objective.expr, sign)
    root = len(terms) == 1 and is_two_norm(terms[0][1]) and sign == 1 and not constant.any()
    if root:
        terms = [(terms[0][0] ** 2, cp.square(terms[0][1]))]
        program.units = _centred(program.units, terms[0][1].args[0].args[0])
    program.objective, gain = _cost(terms, float(constant[0]), program.units)
    program.units = replace(program.units, gain=sign * gain, root=root)
    for constraint in problem.constraints:
        add_constraint(program, constraint)
    return program


def empty_program(T: TrigVariable) -> Program:
    """A program with no terms yet, in units taken from the samples."""
    offset, scale = np.zeros(T.size), T.samples.scale
    if T.constant is None:
        scale += abs(T.samples.centre)
    else:
        offset[T.constant] = T.samples.centre
    # The solvers ask of a space only its size and that the constant is last.
    space = T.space if T.basis is None else Space(np.arange(T.size)[:, None], even=(0,))
    return Program(space, Units(offset, scale), Cost())


def _centred(units: Units, weighted: cp.Expression) -> Units:
    """Measure from the centre of a weighted norm, so that a small distance is not cancelled."""
    affine = read_affine(weighted)
    factor, operator = affine.as_operator()
    if not (isinstance(operator, Diagonal) and affine.constant.any()):
        return units
    weights = factor * operator.entries
    offset = np.divide(-affine.constant, weights, out=units.offset.copy(), where=weights != 0)
    return replace(units, offset=offset)


def add_constraint(program: Program, constraint: cp.Constraint) -> None:
    if not isinstance(constraint, Equality | Zero | Inequality | NonNeg):
        raise Unstructured(f"a {type(constraint).__name__} constraint")
    if constraint.expr.is_constant():
        raise Unstructured("a constraint on constants alone")
    expression = -constraint.expr if isinstance(constraint, NonNeg) else constraint.expr
    if expression.is_affine():
        block = _block(expression, program.units)
        if isinstance(constraint, Equality | Zero):
            program.equalities.append(block)
        else:
            program.bounds.append(replace(block, lower=None))
        return
    terms, constant = expand(expression, 1.0)
    weight, atom = terms[0]
    if len(terms) == 1 and (inner := _inside_sup(atom, elementwise=True)) is not None:
        _add_tube(program, inner, -constant / weight)
    elif len(terms) == 1 and isinstance(atom, cp.max | cp.min) and atom.axis is None:
        add_constraint(program, weight * atom.args[0] + constant.max() <= 0)
    elif expression.size > 1:
        raise Unstructured(f"{type(atom).__name__} in a vector constraint")
    else:
        if len(terms) == 1 and is_two_norm(atom):
            terms, constant = [(weight**2, cp.square(atom))], constant * np.abs(constant)
        budget = _cost(terms, float(constant[0]), program.units)[0]
        # Measured against its own limit, so that a tight budget is kept as closely as a loose one.
        budget.divide(max(abs(budget.constant), budget.at_residual(SMALLEST_BUDGET)) or 1.0)
        program.budgets.append(budget)


def _add_tube(program: Program, inner: cp.Expression, radius: Floats) -> None:
    """|inner| <= radius. Rows of radius zero have no interior, so they become equalities."""
    block = _block(inner, program.units)
    radius = np.broadcast_to(radius if len(radius) == block.size else radius.min(), block.size)
    for pinned, blocks in ((True, program.equalities), (False, program.bounds)):
        index = np.flatnonzero((radius == 0) == pinned)
        if len(index):
            whole = len(index) == block.size
            operator = (
                block.operator if whole else Picked(block.operator, index, np.ones(len(index)))
            )
            centre, half = block.target[index], radius[index] / block.unit
            blocks.append(Block(operator, block.factor, centre - half, centre + half, block.unit))


def expand(expression: cp.Expression, weight: float) -> tuple[Terms, Floats]:
    """Write `weight * expression` as a weighted sum of atoms, plus a constant."""
    if expression.is_constant():
        return [], weight * constant_value(expression)
    if isinstance(expression, AddExpression):
        terms, constants = zip(*(expand(arg, weight) for arg in expression.args), strict=True)
        return [term for each in terms for term in each], sum(constants[1:], constants[0])
    if (split := constant_factor(expression)) and len(split[0]) == 1:
        return expand(split[1], weight * float(split[0][0]))
    if isinstance(expression, Sum | cp.reshape) and expression.args[0].size == 1:
        return expand(expression.args[0], weight)
    return [(weight, expression)], np.zeros(1)


def _cost(terms: Terms, constant: float, units: Units) -> tuple[Cost, float]:
    """The sum of the terms, divided by its typical size; and that size."""
    cost = Cost(constant=constant)
    for weight, atom in terms:
        if weight == 0:
            continue
        if atom.is_affine():
            block = _block(atom, units)
            row = weight * block.unit * block.adjoint(np.ones(1))
            cost.linear = row if cost.linear is None else cost.linear + row
            cost.constant -= weight * block.unit * float(block.target[0])
        elif (inner := _inside_sup(atom)) is not None:
            block = _block(inner, units)
            cost.sups.append(replace(block, weight=weight * block.unit))
        else:
            divisor, inner = inside_squares(atom)
            block = _block(inner, units)
            cost.squares.append(replace(block, weight=weight * block.unit**2 / divisor))
    # In two steps, so that a lone weight does not depend on the data even in its last bit, and
    # fits at the same points can share a factorisation.
    heaviest = max((block.weight for block in cost.sups + cost.squares), default=1.0)
    cost.divide(heaviest)
    size = cost.at_residual(1) or 1.0
    cost.divide(size)
    return cost, heaviest * size


def _block(expression: cp.Expression, units: Units) -> Block:
    """The rows with expression = unit * (A u - target)."""
    affine = read_affine(expression)
    if not affine.parts:
        raise Unstructured("a term without the polynomial")
    factor, operator = affine.as_operator()
    gain = operator.gain
    if isinstance(operator, Diagonal) and operator.entries.any():
        gain = float(operator.sizes[operator.sizes > 0].min())  # the smooth terms carry the data
    unit = units.scale * gain * (abs(factor) or 1.0)
    at_offset = factor * operator.forward(units.offset) if units.offset.any() else 0.0
    target = -(affine.constant + at_offset) / unit
    return Block(operator, float(np.sign(factor)) / gain, target, target, unit)


def _inside_sup(atom: cp.Expression, elementwise: bool = False) -> cp.Expression | None:
    """The argument of a sup norm, however it is written."""
    if isinstance(atom, cp.abs) and (elementwise or atom.size == 1):
        return atom.args[0]
    if isinstance(atom, cp.norm_inf) and atom.size == 1:
        return atom.args[0]
    if isinstance(atom, cp.max) and atom.size == 1 and isinstance(atom.args[0], cp.abs):
        return atom.args[0].args[0]
    return None


def inside_squares(atom: cp.Expression) -> tuple[float, cp.Expression]:
    """d and x, for an atom that is sum(x^2) / d."""
    if isinstance(atom, cp.quad_over_lin) and atom.size == 1 and atom.args[1].is_constant():
        return float(constant_value(atom.args[1])[0]), atom.args[0]
    square = atom.args[0] if isinstance(atom, Sum) and atom.size == 1 else atom
    if isinstance(square, Power) and square.p.value == 2:
        base = square.args[0]
        return 1.0, base.args[0] if is_two_norm(base) else base
    raise Unstructured(
        "a 2-norm beside other terms" if is_two_norm(atom) else type(square).__name__
    )


def is_two_norm(atom: cp.Expression) -> bool:
    return isinstance(atom, Pnorm) and atom.p == 2 and atom.size == 1
