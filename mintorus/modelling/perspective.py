"""A value for cp.perspective, s f(x / s), where s is nearly zero.

CVXPY takes any s up to 1e-8 for zero, and then fails an assertion unless it has f's recession
function. An optimum often lies there.
"""

from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

SMALL = 1e-6  # well above what CVXPY takes for zero
AT_ZERO = 1e-12  # the s that stands for the limit; a smaller one would magnify a solver's residuals


def evaluable(problem: cp.Problem) -> cp.Problem:
    """`problem`; or if it has perspectives, a twin on its variables that has a value at any s."""
    parts = [problem.objective, *problem.constraints]
    twins = [_twin(each) for each in parts]
    return problem if _same(twins, parts) else cp.Problem(twins[0], twins[1:])


def _twin(node: Any) -> Any:
    if hasattr(node, "f_recession"):  # CVXPY does not export the class
        twin = object.__new__(type(node))
        vars(twin).update(vars(node), numeric=partial(_value, node))
        return twin
    arguments = [_twin(each) for each in node.args]
    if _same(arguments, node.args):
        return node
    if isinstance(node, cp.transforms.indicator):  # which CVXPY 1.9 cannot copy
        return cp.transforms.indicator(arguments, node.err_tol)
    twin = node.copy(arguments)
    if isinstance(node, cp.Constraint):
        twin.dual_variables = node.dual_variables
    return twin


def _same(new: list[Any], old: list[Any]) -> bool:
    return all(a is b for a, b in zip(new, old, strict=True))


def _value(node: Any, values: list[Any]) -> Any:
    """A perspective is homogeneous, so it is evaluated further out on the same ray."""
    scale = max(float(np.max(values[0])), 0.0) or AT_ZERO
    factor = max(SMALL / scale, 1.0)
    stretched = [np.asarray(factor * scale), *(factor * each for each in values[1:])]
    return node.numeric(stretched) / factor
