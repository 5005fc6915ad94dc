"""Derivatives and rises of the whole fit, with its trend and the whole turns of a wrapped value."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from mintorus.errors import InputError
from mintorus.results.estimate import Estimate
from mintorus.results.fit import Fit
from mintorus.runtime.arrays import TAU, Floats
from mintorus.torus.functionals import Derivatives, Differences, LinearFunctional

DIFFERENCE_STEP = 1e-3  # Radians of the shortest wave: a central difference is then a derivative.


@dataclass(frozen=True, eq=False)
class Change:
    """The `values`, whose periodic part is `functional` of the polynomial, over `run`."""

    fit: Fit
    values: Floats
    functional: LinearFunctional
    run: Floats | float = 1.0

    def estimate(self) -> Estimate:
        """Whole turns are known exactly, so the error is that of the periodic part."""
        if self.fit.trend:
            raise InputError("This fit has a trend, so a `derivative` or a rise has no error bar.")
        part = self.fit.estimate(self.functional)

        def half_width(level: float) -> Floats:
            assert part.half_width
            return part.half_width(level) / self.run

        return Estimate(self.values, part.standard_error / self.run, half_width)


def derivative(fit: Fit, points: Floats, column: int) -> Change:
    """Along a column of x, in units of y for each of its units."""
    domain, model = fit.samples.domain, fit.model
    if not hasattr(model, "gradient"):
        raise InputError(f"A {model.kind} model gives no `derivative`. Use the fit it came from.")
    rest = fit.beside.slopes(points, column) if fit.beside else 0.0
    if not domain.wound:
        return Change(fit, model.gradient(points)[:, column] + rest, Derivatives(points, column))
    # Its angles move together, and a calendar's at a rate that changes from month to month.
    rates = domain.rates * np.equal(domain.sources, column)
    if not rates.any():
        domain.require_unwound("A `derivative` along an interval")
    fastest = max(np.abs(fit.polynomial.space.modes @ rates).max(), rates.max())
    step = DIFFERENCE_STEP / (TAU * fastest) * np.eye(points.shape[1])[column]
    ahead, behind = points + step, points - step
    run = (ahead - behind)[:, column]
    return Change(fit, (model(ahead) - model(behind)) / run + rest, Differences(ahead, behind), run)


def rise(fit: Fit, points: Floats, reference: Floats) -> Change:
    """From one point. A wrapped value is followed along the way, so 359 lies 2 below 1."""
    domain = fit.samples.domain
    values: Any = fit.model(points) - fit.model(reference)
    if fit.trend:
        values = values + fit.trend(points) - fit.trend(reference)
    if fit.beside:
        travelled = (points - reference)[:, list(domain.sources)]
        values = values + fit.beside.turned(TAU * domain.rates * travelled)
    return Change(fit, values, Differences(points, reference))
