"""When a solve is finished: the same rules for every solver."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass

from mintorus.errors import InputError
from mintorus.modelling.program import Program
from mintorus.runtime.checks import positive

DEFAULT_TOL = 1e-6
SMALLEST_TOL = 1e-12

# Values are resolved to this share of the data's range; a gap that is due to less counts as zero.
RESOLUTION = 1e-11
# Equalities, and so interpolation, hold to this share of the data's range.
EQUALITY_TOL = 1e-9


@dataclass(frozen=True)
class Stopping:
    """Stop at a relative gap of `tol`, or when the monotonic clock reaches `deadline`."""

    given_tol: float | None = None
    deadline: float = math.inf
    default_tol: float = DEFAULT_TOL

    @classmethod
    def of(cls, tol: float | None, time_limit: float | None) -> Stopping:
        if tol is not None and not SMALLEST_TOL <= positive(tol, "tol") < 1:
            raise InputError(
                f"`tol` is a relative gap from {SMALLEST_TOL:g} to below 1, not {tol}."
            )
        seconds = math.inf if time_limit is None else positive(time_limit, "time_limit")
        return cls(tol, time.monotonic() + seconds)

    @property
    def tol(self) -> float:
        return self.given_tol or self.default_tol

    @property
    def feasibility(self) -> float:
        """How far an inequality may be broken, as a share of the data's scale."""
        return max(self.tol / 100, min(self.tol, DEFAULT_TOL), EQUALITY_TOL)

    @property
    def remaining(self) -> float:
        return self.deadline - time.monotonic()

    def allowed_gap(
        self, program: Program, objective: float, resolution: float = RESOLUTION
    ) -> float:
        """The gap at which to stop, in the program's units: `tol`, plus what rounding hides."""
        cost, blur = program.objective, resolution + program.units.rounding
        # Moving each residual r by d moves a sum of squares by up to 2 |r| |d| + |d|^2.
        squares = sum(block.weight * block.size for block in cost.squares)
        cross = 2 * blur * math.sqrt(squares * abs(objective - cost.constant))
        return self.tol * abs(objective) + (cost.at_residual(blur) or blur) + cross


def is_negligible(program: Program, objective: float) -> bool:
    """Whether the objective is zero but for rounding, so that a relative gap means nothing."""
    blur = RESOLUTION + program.units.rounding
    return objective <= (program.objective.at_residual(blur) or blur)
