"""Affine CVXPY expressions of a TrigVariable, read as operators."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, multiply
from cvxpy.atoms.affine.unary_operators import NegExpression
from scipy import sparse

from mintorus.errors import InputError
from mintorus.linalg.operators import Dense, Diagonal, Operator, Picked
from mintorus.modelling.expressions import Image
from mintorus.modelling.variable import Coefficients
from mintorus.runtime.arrays import Floats

# Rows that mix several points are stored densely, up to this many entries or a square matrix.
DENSE_ENTRIES = 2**22


class Unstructured(Exception):
    """The statement is outside the structured solver's class. The message says what is."""


@dataclass
class Affine:
    """sum left @ operator @ c + constant, flattened in CVXPY's column-major order.

    Each `left` is a number or a sparse matrix.
    """

    parts: list[tuple[Any, Operator]]
    constant: Floats

    def __add__(self, other: Affine) -> Affine:
        return Affine(self.parts + other.parts, self.constant + other.constant)

    def times(self, factor: float) -> Affine:
        return Affine([(factor * left, op) for left, op in self.parts], factor * self.constant)

    def mapped(self, matrix: sparse.csr_array) -> Affine:
        parts = [
            (matrix * left if isinstance(left, float) else matrix @ left, op)
            for left, op in self.parts
        ]
        return Affine(parts, matrix @ self.constant)

    def as_operator(self) -> tuple[float, Operator]:
        """The linear part, as a number times one operator."""
        left, operator = self.parts[0]
        if len(self.parts) == 1 and isinstance(left, float):
            return left, operator
        if len(self.parts) == 1 and (np.diff(left.indptr) <= 1).all():
            index, factors = np.zeros(left.shape[0], int), np.zeros(left.shape[0])
            filled = np.flatnonzero(np.diff(left.indptr))
            index[filled], factors[filled] = left.indices, left.data
            if isinstance(operator, Diagonal) and np.array_equal(index, range(operator.shape[1])):
                return 1.0, Diagonal(factors * operator.entries)
            return 1.0, Picked(operator, index, factors)
        rows, columns = len(self.constant), operator.shape[1]
        if rows * columns > max(DENSE_ENTRIES, columns**2):
            raise Unstructured(f"{rows:,} rows that each combine several points")
        return 1.0, Dense(np.sum([_product(left, op) for left, op in self.parts], axis=0))


def _product(left: Any, operator: Operator) -> Floats:
    if isinstance(left, float):
        return left * operator.rows()
    used = np.unique(left.indices)
    if len(used) <= 2 * left.shape[0]:
        return left[:, used] @ operator.rows(used)
    return np.array([operator.adjoint(left[[i]].toarray()[0]) for i in range(left.shape[0])])


def constant_value(expression: cp.Expression) -> Floats:
    """A constant expression's entries, in column-major order."""
    value = expression.value
    if value is None:
        raise InputError("A parameter of the problem has no value. Set its `.value` first.")
    entries = np.ravel(value.toarray() if sparse.issparse(value) else value, order="F")
    if np.iscomplexobj(entries) or np.isnan(entries).any():
        raise InputError("The problem holds a NaN or a complex number. Check its constants.")
    if np.isinf(entries).any():
        raise Unstructured("an infinite constant")
    return entries.astype(float)


def constant_factor(expression: cp.Expression) -> tuple[Floats, cp.Expression] | None:
    """Split an entry-by-entry product with constants into those and the other factor."""
    if isinstance(expression, NegExpression):
        return np.array([-1.0]), expression.args[0]
    if not isinstance(expression, multiply | DivExpression):
        return None
    other, known = expression.args
    if other.is_constant() and isinstance(expression, multiply):
        other, known = known, other
    if (
        not known.is_constant()
        or other.shape != expression.shape
        or known.shape not in ((), other.shape)
    ):
        return None
    factors = constant_value(known)
    factors = factors[:1] if (factors == factors[0]).all() else factors
    return (factors if isinstance(expression, multiply) else 1 / factors), other


def read_affine(expression: cp.Expression) -> Affine:
    if expression.is_constant():
        return Affine([], constant_value(expression))
    if isinstance(expression, Image):
        return Affine([(1.0, expression.operator)], np.zeros(expression.size))
    if isinstance(expression, Coefficients):
        return Affine([(1.0, Diagonal(np.ones(expression.size)))], np.zeros(expression.size))
    if isinstance(expression, cp.Variable):
        raise Unstructured(f"the further variable {expression.name()}")
    if not expression.is_affine():
        raise Unstructured(f"{type(expression).__name__} in that position")
    if isinstance(expression, AddExpression) and len({arg.shape for arg in expression.args}) == 1:
        first, *rest = map(read_affine, expression.args)
        return sum(rest, first)
    if split := constant_factor(expression):
        factors, inner = split[0], read_affine(split[1])
        if len(factors) == 1:
            return inner.times(float(factors[0]))
        return inner.mapped(sparse.diags_array(factors, format="csr"))
    return _through_jacobian(expression)


def _through_jacobian(atom: cp.Expression) -> Affine:
    """Any other affine atom, such as an index or a sum: CVXPY supplies its sparse matrix."""
    stand_ins = [
        arg if arg.is_constant() else cp.Variable(arg.shape, value=np.zeros(arg.shape))
        for arg in atom.args
    ]
    local = atom.copy(stand_ins)
    total = Affine([], constant_value(local))
    gradients = local.grad
    for arg, stand_in in zip(atom.args, stand_ins, strict=True):
        if stand_in is not arg:
            gradient = gradients[stand_in]
            matrix = gradient if sparse.issparse(gradient) else np.reshape(gradient, (arg.size, -1))
            total += read_affine(arg).mapped(sparse.csr_array(matrix.T))
    return total
