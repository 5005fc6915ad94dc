"""Long sums that are broadcast over many rows, such as the mean in `cp.var`.

CVXPY would copy every term into every row. Given a variable of its own, the sum takes one row.
"""

from typing import Any

import cvxpy as cp
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.index import index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.elementwise.elementwise import Elementwise
from cvxpy.constraints import Equality, Inequality

from mintorus.modelling.long_rows import LONGEST_ROW


def broadcasts_long_sum(node: Any, argument: Any) -> bool:
    """Whether `argument` is a long sum that `node` repeats in many rows."""
    repeats = isinstance(node, Promote | Elementwise | Equality | Inequality)
    return repeats and argument.size == 1 and node.size > LONGEST_ROW and _is_long(argument)


def as_variable(total: cp.Expression) -> tuple[cp.Variable, cp.Constraint]:
    """A variable that can replace `total` in a DCP problem, and the constraint that defines it."""
    variable = cp.Variable(total.shape, nonneg=total.is_nonneg(), nonpos=total.is_nonpos())
    if total.is_affine():
        return variable, variable == total
    return variable, variable >= total if total.is_convex() else variable <= total


def _is_long(node: Any) -> bool:
    if node.is_constant() or node.is_complex() or not isinstance(node, AffAtom | cp.norm1):
        return False
    sums = not isinstance(node, index) and node.size == 1
    return any((sums and each.size > LONGEST_ROW) or _is_long(each) for each in node.args)
