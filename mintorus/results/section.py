"""Part of a fit in several inputs: a slice, a mean over some inputs, or both."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mintorus.errors import InputError
from mintorus.linalg.operators import Mapped, Operator
from mintorus.results.fit import Fit
from mintorus.runtime.arrays import Floats
from mintorus.torus.calculus.sections import fixed_inputs
from mintorus.torus.domain import Domain
from mintorus.torus.frequencies import Space
from mintorus.torus.functionals import Differences, LinearFunctional, Values
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples
from mintorus.torus.window import Window


class Section:
    """The fit with some inputs `fixed` and others `averaged`. With neither, it is the whole fit."""

    def __init__(
        self, fit: Fit, fixed: Mapping[Any, Any] | None = None, averaged: Sequence[Any] = ()
    ) -> None:
        self.fit, self.domain = fit, fit.samples.domain
        self.domain.require_unwound("This command")
        self.fixed = fixed_inputs(self.domain, fixed or {})
        self.averaged = [self.domain.axis(which) for which in averaged]
        gone = [*self.fixed, *self.averaged]
        self.kept = [j for j in range(self.domain.q) if j not in gone]
        if len(set(gone)) < len(gone) or not self.kept:
            raise InputError(
                "Give each input to `slice` or `mean` at most once, and leave one free."
            )
        names, polynomial = self.domain.names, fit.polynomial
        if self.fixed:
            polynomial = polynomial.slice({names[j]: x for j, x in self.fixed.items()})
        for j in self.averaged:
            polynomial = polynomial.mean(names[j])
        self.polynomial: TrigPolynomial = polynomial
        self.rounding = fit.polynomial.rounding * len(gone)
        """How far computing it can have moved it: an evaluation's error for each input."""

    def __str__(self) -> str:
        names = self.domain.names
        parts = [f"at {names[j]} = {x:.10g}" for j, x in self.fixed.items()]
        parts += [f"averaged over {names[j]}" for j in self.averaged]
        free = ", ".join(self.polynomial.domain.names)
        return ", ".join([f"{self.fit.samples.y_name} in {free}", *parts])

    @cached_property
    def samples(self) -> Samples:
        """The partial residuals: each sample, less what the other inputs add to it."""
        whole = self.fit.samples
        if self.polynomial is self.fit.polynomial:
            return whole
        x, domain = whole.x[:, self.kept], self.polynomial.domain
        y = self.polynomial(x) + self.fit.residuals
        return Samples(x, y, sigma=whole.sigma, y_name=whole.y_name, rows=whole.rows, domain=domain)

    def fold(self, x: Floats) -> Floats:
        """Points moved into the period that the samples lie in."""
        return self._window.fold(x)

    @cached_property
    def _window(self) -> Window:
        return Window(self.samples)

    def functional(self, x: Floats, reference: Floats | None = None) -> LinearFunctional:
        """The section's values at `x`, or their rise from `reference`, as a functional of f."""
        points = self._in_all_inputs(x)
        if reference is None:
            return _Averaged(Values(points), tuple(self.averaged))
        return _Averaged(Differences(points, self._in_all_inputs(reference)), tuple(self.averaged))

    def errors(self, x: Floats, reference: Floats | None = None) -> Floats:
        """The standard errors of that functional; NaN if the fit has no error bars."""
        if not (len(x) and self.fit.has_error_bars):
            return np.full(len(x), np.nan)
        return np.ravel(self.fit.estimate(self.functional(x, reference)).standard_error)

    def _in_all_inputs(self, x: Floats) -> Floats:
        """An averaged input stands at angle 0, where each of its waves is 1."""
        points = np.tile(self.domain.from_angles(np.zeros(self.domain.q)), (len(x), 1))
        points[:, self.kept] = x
        points[:, list(self.fixed)] = list(self.fixed.values())
        return points


@dataclass(frozen=True, eq=False)
class _Averaged(LinearFunctional):
    """A functional of the mean of f over the inputs `axes`, which `inner` reads at angle 0."""

    inner: LinearFunctional
    axes: tuple[int, ...]

    def shape(self, domain: Domain) -> tuple[int, ...]:
        return self.inner.shape(domain)

    def arguments(self, domain: Domain) -> dict[str, Any]:
        return {}

    def operator(self, domain: Domain, space: Space) -> Operator:
        from scipy import sparse

        means = np.ones(space.size)
        for j in self.axes:
            k = space.frequencies[:, j]
            # The mean of the Chebyshev polynomial T_k is 1 / (1 - k^2), or 0 if k is odd.
            means *= (k % 2 == 0) / (1.0 - (k - k % 2) ** 2) if j in domain.even else k == 0
        return Mapped(self.inner.operator(domain, space), sparse.diags_array(means, format="csr"))
