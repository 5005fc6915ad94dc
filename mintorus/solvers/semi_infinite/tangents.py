"""The points at which equalities pin a function to its limit, as in T.over() >= 0 with T(2) == 0.

The function must be level there, which no finite set of nodes implies: a dip of depth d beside the
point gains the root of d on the objective. Stating the slope is a step of facial reduction.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from mintorus.linalg.operators import Mapped
from mintorus.modelling.compiled import Compiled
from mintorus.modelling.expressions import Image
from mintorus.modelling.over import Over
from mintorus.modelling.program import Solution
from mintorus.runtime.arrays import EPS, TAU, Floats
from mintorus.solvers.kkt.equalities import Equalities
from mintorus.torus.domain import Domain
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.summation import Waves

MOST_POINTS = 10_000  # in one term of a constraint; more are data, and not pins


def named_points(problem: cp.Problem, domain: Domain) -> Floats:
    """The angles in `domain` at which the constraints evaluate a polynomial."""
    found = [angles for each in problem.constraints for angles in _points(each, domain)]
    return np.unique(np.vstack([np.zeros((0, domain.q)), *found]), axis=0)


def _points(node: Any, domain: Domain) -> Iterator[Floats]:
    if not isinstance(node, Image):
        for argument in node.args:
            yield from _points(argument, domain)
    elif node.args[1].inputs == domain and node.size <= MOST_POINTS:
        operator = node.operator
        while isinstance(operator, Mapped):
            operator = operator.inner
        if isinstance(operator, Evaluation):
            yield operator.sites.angles


def elsewhere(compiled: Compiled, solution: Solution) -> dict[int, Any]:
    """The variables at a random point that meets the equalities.

    An affine function that is zero there is zero wherever they are met.
    """
    program = compiled.program
    x = Equalities(program).project(np.random.default_rng(0).normal(size=program.columns))
    with np.errstate(all="ignore"):
        return compiled.restore(replace(solution, x=program.complete(x)))[0]


def touching(over: Over, angles: Floats, primal: dict[int, Any], end: float) -> Floats:
    """Those of `angles` at which the function is `end` but for rounding. It sets the variables."""
    for each in over.variables():
        each.save_value(primal[each.id])
    if not len(angles):
        return angles
    waves = Waves((function := over.polynomial).space, function.coefficients)
    distances = np.abs(waves(angles % TAU) + waves.constant - end)
    return angles[distances <= EPS * (256 * waves.sizes.sum() + 4 * abs(end))]
