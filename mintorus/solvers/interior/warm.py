"""Starting points from the earlier solves of a problem whose parameters have changed."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import starmap
from typing import NamedTuple

import numpy as np

from mintorus.modelling.program import Program
from mintorus.runtime.arrays import Floats
from mintorus.solvers.interior.steps import Step
from mintorus.solvers.proof.prover import Prover

# A warm start's duality gap over its objective, by whether the program is linear. Any nearer to
# the boundary, the first steps are blocked.
START_GAP = {False: 0.01, True: 0.1}
LONGEST_SECANT = 3


class Run(NamedTuple):
    """The last point of a run, and the prover that judged it."""

    point: Step
    prover: Prover

    def point_in(self, program: Program) -> Step | None:
        """That point in the units of `program`, if that has the same pattern."""
        old = self.prover.program
        pairs = [(old.kinds, program.kinds), (old.entries.column, program.entries.column)]
        if not (old.units and program.units and all(starmap(np.array_equal, pairs))):
            return None
        (x, v, s, y), (origin, columns, rows, gain) = self.point, program.units
        x = (old.units.origin - origin + old.units.columns * x) / columns
        rows, gain = old.units.rows / rows, old.units.gain / gain
        return Step(x, gain * v, rows * s, gain / rows * y)


@dataclass
class History:
    """The last two runs, and how Newton's method has fared."""

    runs: list[Run] = field(default_factory=list)
    newton_steps: int = 0  # of its last success
    newton_failures: int = 0  # in a row
    _solves: int = 0

    def tries_newton(self) -> bool:
        """Each failure of Newton's method doubles the wait for its next try."""
        self._solves += 1
        return self._solves % 2 ** max(self.newton_failures - 1, 0) == 0

    def guess(self, program: Program) -> Step | None:
        """The last solution; or the secant through two, if the data have moved along a line."""
        *earlier, last = [run.point_in(program) for run in self.runs] or [None]
        # The solution of a linear program jumps when its cost changes.
        if program.is_linear or not (last and earlier and earlier[0]):
            return last
        first, second = (_data(run.prover.program) for run in self.runs)
        scale = np.abs(second) + np.abs(first) + np.finfo(float).tiny
        before, now = (second - first) / scale, (_data(program) - second) / scale
        share = float(now @ before / (before @ before or 1))
        if (
            abs(share) > LONGEST_SECANT
            or np.linalg.norm(now - share * before) > np.linalg.norm(now) / 4
        ):
            return last
        return last.plus(last.plus(earlier[0], -1, -1), share, share)


def _data(program: Program) -> Floats:
    """The numbers that a parameter usually changes, in the user's units."""
    assert program.units
    _, columns, rows, gain = program.units
    parts = (gain * program.cost / columns, gain * program.weights / rows**2, rows * program.offset)
    return np.concatenate(parts)
