"""A fit's side terms with their error bars, and the way back to values that wrap."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mintorus.errors import InputError
from mintorus.results.fit import Fit
from mintorus.runtime.arrays import Ints
from mintorus.torus.beside import Beside, SideBasis
from mintorus.torus.samples import Samples

if TYPE_CHECKING:
    from mintorus.estimators.statement import Statement


def fitted_side_terms(statement: "Statement", samples: Samples) -> Beside | None:
    """The side terms of a solved statement.

    An estimator with no model of the noise takes its error bars from the default fit's posterior:
    each is the root mean square of the estimate's distance from the truth.
    """
    from mintorus.modelling.side import solved_side_terms

    if samples.value_period:
        raise InputError("Your own problem cannot account for `value_period`. Use an estimator.")
    beside, errors = solved_side_terms(statement.problem, samples), statement.effect_errors
    if beside is None or not samples.side.size:
        return beside and replace(beside, errors=np.zeros(len(samples.side.effects)))
    if errors is None:
        from mintorus.gp.default import Assumptions, search
        from mintorus.gp.record.system import effects

        means, deviations = effects(search(samples, Assumptions())[0].best)
        errors = np.hypot(deviations, means - list(beside.effects.values()))
    return replace(beside, errors=errors)


def rewrapped(built: Any, samples: Samples, turns: Ints) -> Any:
    """A Fit or a Statement for the unwrapped values of `samples`, as one for their own."""
    if not isinstance(built, Fit):
        assess = built.assess or (lambda fit: fit)
        return replace(built, assess=lambda fit: rewrapped(assess(fit), samples, turns))
    beside = built.beside or Beside(SideBasis(samples), np.zeros(0))
    beside = replace(beside, basis=replace(beside.basis, samples=samples), turns=turns)
    return replace(built, samples=samples, beside=beside)
