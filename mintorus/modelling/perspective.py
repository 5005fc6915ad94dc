"""A value for cp.perspective, s f(x / s), where s is nearly zero.

CVXPY takes any s up to 1e-8 for zero, and then fails an assertion unless it has f's recession
function. An optimum often lies there.
"""

from functools import partial
from typing import Any

import numpy as np

SMALL = 1e-6  # well above what CVXPY takes for zero
AT_ZERO = 1e-12  # the s that stands for the limit; a smaller one would magnify a solver's residuals


def allow_small_scale(node: Any) -> None:
    """If `node` is a perspective, let it be evaluated at any s. CVXPY does not export the class."""
    if hasattr(node, "f_recession"):
        node.numeric = partial(_value, node)


def _value(node: Any, values: list[Any]) -> Any:
    """A perspective is homogeneous, so it is evaluated further out on the same ray."""
    scale = max(float(np.max(values[0])), 0.0) or AT_ZERO
    factor = max(SMALL / scale, 1.0)
    stretched = [np.asarray(factor * scale), *(factor * each for each in values[1:])]
    return type(node).numeric(node, stretched) / factor
