"""What an estimator returns: its problem, with what it chose."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import cvxpy as cp

from mintorus.results.fit import Fit
from mintorus.runtime.arrays import Floats
from mintorus.runtime.plain import plain

if TYPE_CHECKING:
    from mintorus.gp.inference import Inference


@dataclass(frozen=True)
class Choices:
    """An estimator's settings, what it measured on the way, and its remarks to the user."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    findings: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def with_settings(self, **settings: Any) -> Choices:
        """These choices, and those of `settings` that are not None."""
        given = {name: value for name, value in settings.items() if value is not None}
        return replace(self, settings={**self.settings, **plain(given)})

    def with_findings(self, **findings: Any) -> Choices:
        return replace(self, findings={**self.findings, **plain(findings)})

    def with_notes(self, *notes: str) -> Choices:
        return replace(self, notes=(*self.notes, *notes))


@dataclass(frozen=True)
class Statement:
    """A convex `problem`, and the `choices` that its Fit will report.

    `assess` adds to that Fit what can be said only of the solution, such as an error bound.
    `inference` is the statistical model behind the fit's error bars, if there is one, and
    `effect_errors` are those that it gives the side terms.
    """

    problem: cp.Problem
    choices: Choices = Choices()
    assess: Callable[[Fit], Fit] | None = None
    inference: Inference | None = None
    effect_errors: Floats | None = None


# The factory hands this to an estimator that solves problems on the way to its own.
Solve = Callable[[Statement], Fit]
