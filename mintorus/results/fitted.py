"""A fit as a function: its values, its parts and its residuals."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mintorus.errors import InputError
from mintorus.results.estimate import Estimate
from mintorus.results.result import Result
from mintorus.runtime.arrays import Floats, frozen
from mintorus.runtime.plain import read_only
from mintorus.torus.beside import Beside, Sites
from mintorus.torus.model import Model
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples
from mintorus.torus.side import ByLabel
from mintorus.torus.trend import Trend
from mintorus.torus.wrapping import centred


@dataclass(frozen=True, eq=False, repr=False)
class Fitted(Result):
    """The periodic `model` of the `samples`, and whatever was fitted `beside` it."""

    model: Model
    samples: Samples
    estimator: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    findings: Mapping[str, Any] = field(default_factory=dict)
    degree: float | tuple[float, ...] | None = None
    beside: Beside | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "settings", read_only(self.settings))
        object.__setattr__(self, "findings", read_only(self.findings))

    def __call__(self, x: ArrayLike, covariates: Any = None, offsets: Any = None) -> Floats:
        """Evaluate the model, with its trend and side terms.

        Parameters
        ----------
        x : array_like or DataFrame
            Points in the user's units. With several inputs, the last axis runs over them; a
            table's columns are matched by name, and may hold the covariates and labels too.
        covariates : DataFrame, dict or array_like, optional
            Their values at each point, or once for all. By default they stand at their mean.
        offsets : label or array_like, optional
            The label of each point, or of all. By default the offset is the samples' mean one.

        Returns
        -------
        ndarray
            One value for each point, in the units of y.
        """
        if self.beside is None and covariates is None and offsets is None:
            return self.model(x)
        values = self.model(x)
        added = self._beside(x, covariates, offsets)[1]
        return self._shown(x, values + added.reshape(np.shape(values)))

    def _beside(self, x: ArrayLike, covariates: Any, offsets: Any) -> tuple[Sites, Floats]:
        points, shape = self.samples.domain.points(x)
        side = self.samples.side
        table: Any = x
        columns = {str(label): label for label in getattr(table, "columns", ())}
        if covariates is None and columns.keys() & side.names:
            covariates = table
        if offsets is None and side.label_name in columns:
            offsets = table[columns[side.label_name]]
        sites = Sites(points, side.at(shape, covariates, offsets))
        return sites, self.beside(sites) if self.beside else np.zeros(len(points))

    def _shown(self, x: ArrayLike, values: Floats) -> Floats:
        return (self.beside.wrapped(x, values) if self.beside else values)[()]

    @property
    def trend(self) -> Trend | None:
        """The part that drifts along the record, or None. Call it as the fit is called."""
        return self.beside.trend if self.beside else None

    @property
    def effects(self) -> dict[str, Estimate]:
        """An `Estimate` of each covariate's slope, and of each label's offset from the mean one."""
        pairs = (
            zip(self.beside.effects.items(), self.beside.errors, strict=True) if self.beside else ()
        )
        return ByLabel({name: Estimate(value, float(error)) for (name, value), error in pairs})

    @property
    def polynomial(self) -> TrigPolynomial:
        """The periodic part as a `TrigPolynomial`, with its calculus. A network has none."""
        if not isinstance(self.model, TrigPolynomial):
            raise InputError(f"This fit is a {self.model.kind} model, not one polynomial.")
        return self.model

    @cached_property
    def residuals(self) -> Floats:
        """y less the fit, at the samples."""
        samples, beside = self.samples, self.beside
        errors = samples.y - self.model.at_angles(samples.angles)
        if beside:
            errors = errors - beside(Sites.of(samples)) - beside.turned(samples.angles)
        return frozen(centred(errors, samples.value_period) if samples.value_period else errors)

    def errors_on(self, samples: Samples) -> Floats:
        """Measure the fit against other samples.

        Parameters
        ----------
        samples : Samples
            With the same inputs, and any covariates and labels.

        Returns
        -------
        ndarray
            Their y less the fit. For a value that wraps, it is the shorter way round.
        """
        table = dict(zip(samples.side.names, samples.side.covariates.T, strict=True))
        errors = samples.y - self(samples.x, table or None, samples.offsets)
        return centred(errors, self.samples.value_period) if self.samples.value_period else errors

    @property
    def training_error(self) -> float:
        """The largest residual's size, in the units of y."""
        return float(np.abs(self.residuals).max())
