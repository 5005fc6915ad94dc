"""When a solve is finished: the same rules for every solver."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mintorus.errors import InputError
from mintorus.modelling.program import Kind, Program
from mintorus.runtime.checks import positive

DEFAULT_TOL = 1e-6
SMALLEST_TOL = 1e-12

# Values are resolved to this share of the data's range; a gap that is due to less counts as zero.
RESOLUTION = 1e-11
# In that rule no term counts for more than this many times the lightest, or a heavy term's rounding
# would excuse an answer that ignores all the others.
WEIGHT_RANGE = 1e3
# Equalities, and so interpolation, hold to this share of the data's range.
EQUALITY_TOL = 1e-9


@dataclass(frozen=True)
class Stopping:
    """Stop at a relative gap of `tol`, or when the monotonic clock reaches `deadline`.

    `options` are the solver's own, and take the place of any that these would imply.
    """

    given_tol: float | None = None
    deadline: float = math.inf
    default_tol: float = DEFAULT_TOL
    options: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls, tol: float | None, time_limit: float | None, options: Mapping[str, Any] | None = None
    ) -> Stopping:
        if tol is not None and not SMALLEST_TOL <= positive(tol, "tol") < 1:
            raise InputError(
                f"`tol` is a relative gap from {SMALLEST_TOL:g} to below 1, not {tol}."
            )
        if not isinstance(options, Mapping | None):
            raise InputError('`solver_options` must be a dict, such as {"max_iters": 50}.')
        seconds = math.inf if time_limit is None else positive(time_limit, "time_limit")
        return cls(tol, time.monotonic() + seconds, options=options or {})

    def tighter(self, share: float) -> Stopping:
        """The same, with this `share` of the tolerance."""
        return self if share == 1 else replace(self, given_tol=share * self.tol)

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


def negligible(program: Program) -> float:
    """The objective that residuals at the resolution of the data explain."""
    weights = np.concatenate([np.abs(program.cost), program.weights[program.span(Kind.SQUARE)]])
    cap = WEIGHT_RANGE * weights.min(where=weights > 0, initial=math.inf)
    resolution = RESOLUTION + program.rounding
    return program.at_residual(resolution, cap) or resolution


def hidden_by_rounding(program: Program, objective: float, resolution: float) -> float:
    """Moving each residual r by d moves a sum of squares by up to 2 |r| |d| + |d|^2."""
    squares = float(program.weights[program.span(Kind.SQUARE)].sum())
    moved = (resolution + program.rounding) * math.sqrt(squares)
    return moved * (2 * math.sqrt(abs(objective - program.constant)) + moved)
