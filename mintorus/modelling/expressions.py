"""CVXPY expressions for linear maps whose matrices are formed only if CVXPY itself asks."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import MulExpression

from mintorus.linalg.operators import Operator
from mintorus.runtime.arrays import Floats
from mintorus.runtime.limits import MAX_SOLVER_BYTES, require_within

# CVXPY's copies of a matrix entry and a solver's factorisation, as measured on the textbook R_N.
BYTES_PER_ENTRY = 250


class LazyMatrix(cp.Constant):
    """An operator as a CVXPY constant of unknown sign."""

    def __init__(self, operator: Operator) -> None:
        super().__init__(0.0, name=f"{type(operator).__name__}{operator.shape}")
        self.operator = operator
        self._shape = operator.shape
        self._nonneg = self._nonpos = self._imag = False

    @property
    def value(self) -> Floats:
        return self._matrix if hasattr(self, "operator") else self._value

    @cached_property
    def _matrix(self) -> Floats:
        limit = MAX_SOLVER_BYTES // BYTES_PER_ENTRY
        require_within(self.size, limit, "matrix entries for CVXPY", "Use mt.solve(problem).")
        return self.operator.rows()

    def is_complex(self) -> bool:
        return False

    def is_pos(self) -> bool:
        return False

    def get_bounds(self) -> tuple[Floats, Floats]:
        # Given the entries, CVXPY infers wrong bounds for a scaled product, and HiGHS trusts them.
        return np.broadcast_to(-np.inf, self.shape), np.broadcast_to(np.inf, self.shape)


class Image(MulExpression):
    """A lazy matrix times the coefficients. Its value comes from the fast transform."""

    @property
    def operator(self) -> Operator:
        return self.args[0].operator

    def _value_impl(self) -> Any:
        coefficients = self.args[1].value
        return None if coefficients is None else self.operator.forward(coefficients)

    def copy(self, args: Any = None, id_objects: Any = None) -> MulExpression:
        """CVXPY's reductions work on copies, and its backend knows only its own atoms."""
        return MulExpression(*(args or self.args))


def sup(expression: cp.Expression) -> cp.Expression:
    """The sup norm, in the form that every solver accepts (CVXPY refuses norm_inf for SCS)."""
    return cp.max(cp.abs(expression))
