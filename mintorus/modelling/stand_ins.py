"""Sup norms of slopes on vast grids, compiled with one row in place of millions.

Those rows would take several times the memory of the matrix-free method, which needs only the
transform. No other method may be given such a program, since it is only a relaxation.
"""

from typing import Any

import cvxpy as cp
import numpy as np

from mintorus.linalg.operators import Operator, Picked
from mintorus.modelling.expressions import Image, LazyMatrix, sup
from mintorus.torus.evaluation import Evaluation


class StandIn(Picked):
    """The first row of `inner`, in a sup norm that is meant of all its rows."""

    def __init__(self, inner: Operator) -> None:
        super().__init__(inner, np.zeros(1, int), np.ones(1))


def stand_ins(node: Any, most: int) -> dict[cp.Expression, cp.Expression]:
    """A substitute for each such norm in `node`, of a polynomial with over `most` coefficients."""
    match node:
        case cp.norm_inf(args=[Image() as image]) | cp.max(args=[cp.abs(args=[Image() as image])]):
            operator = image.operator
            slopes = isinstance(operator, Evaluation) and any(operator.orders)
            if slopes and operator.shape[1] > most and operator.gram_diagonal is not None:
                return {node: sup(Image(LazyMatrix(StandIn(operator)), image.args[1]))}
    return {key: value for each in node.args for key, value in stand_ins(each, most).items()}
