"""The error bars of a fitted polynomial, all from one posterior."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mintorus.errors import InputError
from mintorus.gp.design import embedding
from mintorus.gp.members import Measure
from mintorus.gp.predictive import Predictive
from mintorus.linalg.operators import Diagonal, Mapped, Operator
from mintorus.results.estimate import Estimate, require_level
from mintorus.results.slip import Slip
from mintorus.runtime.arrays import Floats
from mintorus.runtime.checks import whole
from mintorus.runtime.limits import require_entries
from mintorus.torus.beside import Sites
from mintorus.torus.calculus.series import Form, table_order
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Space
from mintorus.torus.functionals import LinearFunctional, Values
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.transforms import Points

if TYPE_CHECKING:
    import pandas as pd

MOST_KEPT = 2**20  # entries of an operator that waits for the next member of a mixture


@dataclass(frozen=True)
class ErrorBars:
    """The errors of `polynomial`, if the true function is distributed as `predictive` has it.

    `trend_remainder` is the RMS of a trend's quick part, which `predictive` counts as noise.
    `slip` is the error of a period that was found, which `predictive` takes as exact.
    """

    polynomial: TrigPolynomial
    predictive: Predictive
    trend_remainder: float = 0.0
    slip: Slip | None = None

    def at(
        self,
        x: Any,
        new_at_level: float | None = None,
        beside: tuple[Sites, Floats] | None = None,
    ) -> Estimate:
        """f at the points `x`; or a new observation there, calibrated for that level.

        `beside` gives the side terms' sites and fitted values, to be added to the polynomial.
        """
        angles, shape = self.polynomial.domain.locate(x)
        sites, added = beside or (None, 0.0)
        values, points = self.polynomial.at_angles(angles) + added, Points(angles)
        errors = self.predictive.errors(partial(Evaluation, sites=points, uses=1), values, sites)
        if new_at_level is not None:
            require_level(new_at_level)
            errors = self.predictive.with_noise(errors, angles, values, new_at_level)
        else:
            variances = errors.variances * self.predictive.calibration.excess(angles) ** 2
            errors = errors._replace(variances=variances + bool(beside) * self.trend_remainder**2)
        if self.slip:
            added = self.slip.variances(self.polynomial.domain.points(x)[0], sites)
            errors = errors._replace(variances=errors.variances + added)
        return Estimate.of(values.reshape(shape)[()], errors, self.polynomial.rounding)

    def of(self, functional: LinearFunctional) -> Estimate:
        if not isinstance(functional, LinearFunctional):
            raise InputError(f"{functional!r} is no functional, such as mt.Differences(x, x0).")
        if isinstance(functional, Values):
            return replace(self, slip=None).at(functional.x)
        value = functional(self.polynomial)
        measure = _once_for_each_space(partial(functional.operator, self.polynomial.domain))
        return Estimate.of(value, self.predictive.errors(measure, np.ravel(value)))

    def draws(self, count: int, seed: int | None) -> list[TrigPolynomial]:
        require_entries(whole(count, "count") * self.polynomial.space.size)
        rng = np.random.default_rng(None if seed is None else whole(seed, "seed", 0))
        space, draws = self.predictive.draws(count, rng)
        return [TrigPolynomial(self.polynomial.domain, space, each) for each in draws]

    def coefficient_table(self, form: Form) -> pd.DataFrame:
        """The polynomial's own table, with a column of standard errors after each of numbers."""
        table, space = self.polynomial.coefficient_table(form), self.polynomial.space
        order, amplitudes = table_order(space.modes), self.polynomial.amplitudes
        if form == "cosine-sine":
            cosine, sine = self._turned(np.ones(len(amplitudes)))[:, order]
            return table.assign(cosine_error=cosine, sine_error=sine)
        # By the delta method: along the amplitude, and across it. A phase is within half a turn.
        along, across = self._turned(np.exp(1j * np.angle(amplitudes)))[:, order]
        phase = across / np.maximum(np.abs(amplitudes[order]), across / np.pi + 1e-300)
        degrees = np.degrees(phase)
        return table.assign(amplitude_error=along, phase_error=phase, phase_degrees_error=degrees)

    def _turned(self, directions: Any) -> Floats:
        """The standard errors of the real and imaginary parts of each amplitude / direction."""
        from scipy import sparse

        space, c, s = self.polynomial.space, directions.real, directions.imag
        blocks, count = np.array([[c, -s], [s, c]]).transpose(2, 0, 1), len(directions)
        turn = sparse.bsr_array((blocks, np.arange(count), np.arange(count + 1))).tocsr()
        turn = turn[:, space.slots]

        @_once_for_each_space
        def measure(other: Space) -> Operator:
            return Mapped(Diagonal(np.ones(2 * count)), turn @ embedding(other, space))

        errors = self.predictive.errors(measure, turn @ self.polynomial.coefficients)
        return errors.rms.reshape(-1, 2).T


def _once_for_each_space(measure: Measure) -> Measure:
    """Most members of a mixture share their space, and an operator is dear to make."""
    made: dict[tuple[bytes, bytes], Operator] = {}

    def remembered(space: Space) -> Operator:
        operator = made.get(key := (space.modes.tobytes(), space.slots.tobytes())) or measure(space)
        if math.prod(operator.shape) <= MOST_KEPT:
            made[key] = operator
        return operator

    return remembered
