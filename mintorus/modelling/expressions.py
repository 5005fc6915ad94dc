"""CVXPY expressions for linear maps whose matrices are formed only if CVXPY itself asks."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import MulExpression
from scipy.sparse import csr_array

from mintorus.errors import InputError
from mintorus.linalg.operators import Diagonal, Operator
from mintorus.runtime.arrays import Floats
from mintorus.runtime.limits import MAX_SOLVER_BYTES, require_within
from mintorus.torus.domain import Domain
from mintorus.torus.frequencies import Space
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples
from mintorus.torus.transforms import Grid

# CVXPY's copies of a matrix entry and a solver's factorisation, as measured on the textbook R_N.
BYTES_PER_ENTRY = 250


class Coefficients(cp.Variable):
    """The CVXPY variable of a TrigVariable, its `owner`, to which a problem leads back.

    The polynomial's coefficients are its entries, or `basis` times those.
    """

    owner: Any
    inputs: Domain
    space: Space
    samples: Samples | None
    basis: csr_array | None
    grid_factor: float

    @property
    def constant(self) -> int | None:
        """The index of the entry that adds a constant, if there is one."""
        if self.basis is None or self.space.constant is None:
            return self.space.constant
        column = self.basis @ np.eye(1, self.size, self.size - 1)[0]
        alone = column[self.space.constant] == 1 and np.count_nonzero(column) == 1
        return self.size - 1 if alone else None

    @cached_property
    def identity(self) -> Diagonal:
        return Diagonal(np.ones(self.size))

    @property
    def polynomial(self) -> TrigPolynomial | None:
        if (found := self.value) is None:
            return None
        coefficients = found if self.basis is None else self.basis @ found
        return TrigPolynomial(self.inputs, self.space, coefficients)

    def nodes(self, size: Any = None) -> Grid:
        if size is None:
            return Grid(self.space.paper_grid(self.grid_factor))
        counts, q = np.atleast_1d(size), self.space.q
        if counts.dtype.kind not in "iu" or counts.size not in (1, q) or counts.min() < 1:
            raise InputError(f"A grid's size is a whole number, or one per input; not {size!r}.")
        return Grid(np.broadcast_to(counts, q).tolist())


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

    def _supports_diffengine(self) -> bool:
        """That backend finds atoms by the name of their class, and some reach it uncopied."""
        return False

    def copy(self, args: Any = None, id_objects: Any = None) -> MulExpression:
        """CVXPY's reductions work on copies, and its backend knows only its own atoms."""
        return MulExpression(*(args or self.args))


ImageKey = tuple[Coefficients, Operator]


def sup(expression: cp.Expression) -> cp.Expression:
    """The sup norm, in the form that every solver accepts (CVXPY refuses norm_inf for SCS)."""
    return cp.max(cp.abs(expression))
