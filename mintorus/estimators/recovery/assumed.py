"""What an estimator is told about f: a model class with its norm, and the noise."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp

from mintorus.certificates.classes import BY_KEYWORD, NOISES, SobolevBall, read_classes
from mintorus.certificates.interface import ModelClass
from mintorus.errors import InputError
from mintorus.modelling.expressions import sup
from mintorus.modelling.variable import TrigVariable
from mintorus.results.fit import Fit
from mintorus.torus.functionals import Derivatives
from mintorus.torus.noise import error_bounds
from mintorus.torus.samples import Samples

Class = ModelClass | Mapping[str, Any]  # a class, or its plain form: {"sobolev": [3, 50]}

LEAST_DEFAULT_ORDER = 2  # order 1 gives broken lines


@dataclass(frozen=True)
class Assumed:
    """f is in `model_class`, and within the noises of the data. Any of them may be unknown.

    The data are `exact` if no noise is stated for any of them.
    """

    model_class: ModelClass | None
    noises: dict[str, Any]
    exact: bool

    @classmethod
    def of(
        cls, samples: Samples, model_class: Class | None, noise: Any, derivative_noise: Any
    ) -> Assumed:
        error_bounds(samples, noise, derivative_noise)  # which checks both
        stated = zip(NOISES, (noise, derivative_noise), strict=True)
        noises = {name: float(value) for name, value in stated if value is not None}
        exact = not any([*noises.values(), *(each.noise for each in samples.observations)])
        if model_class is None:
            return cls(None, noises, exact)
        if isinstance(model_class, Mapping):
            first, *others = read_classes(**model_class)
        else:
            first, *others = read_classes(model_class)
        if others:
            raise InputError("`model_class` is one class. Give any others to the certificate.")
        if not first.has_norm:
            raise InputError(f"{first.setting} has no norm. Give the fit that `degree` instead.")
        if noise is None:
            raise InputError(
                "With `model_class` the fit is certified, which needs `noise`: a hard bound on "
                "the error of every sample. Give `noise=0` if the values are exact."
            )
        return cls(first, noises, exact)

    @property
    def settings(self) -> dict[str, Any]:
        named = {"model_class": self.model_class.to_dict()} if self.model_class else {}
        return named | self.noises

    def shape(self, samples: Samples, order: float | None) -> ModelClass:
        """The class whose norm is to be small: a Sobolev ball of `order`, or the assumed one."""
        shape = self.model_class
        if order is not None and not (shape and shape.sobolev_order == order):
            shape = SobolevBall(order, 1)
        shape = shape or SobolevBall(max(LEAST_DEFAULT_ORDER, int(critical_order(samples)) + 1), 1)
        if shape.sobolev_order:
            require_bounded(samples, shape.sobolev_order, "order")
        return shape

    def certified(self, fit: Fit) -> Fit:
        if self.model_class is None:
            return fit
        return replace(fit, certificate=fit.certify(self.model_class, **self.noises))


def noted(fit: Fit, note: str, **findings: float | None) -> Fit:
    """`fit` with further findings, and the note that puts them in words."""
    return replace(fit, findings={**fit.findings, **findings}, notes=(*fit.notes, note))


def options_from(assume: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """An estimator's `options`, with the smoothest class of `assume` if they share its noise."""
    given = {name: value for name, value in options.items() if value is not None}
    if not isinstance(assume, Mapping) or assume.get("noise") is None:
        return given
    noises = {name: assume[name] for name in NOISES if assume.get(name) is not None}
    if any(given.get(name, value) != value for name, value in noises.items()):
        return given
    named = {name: assume[name] for name in BY_KEYWORD if name in assume}
    classes = read_classes(*assume.get("classes", ()), **named)
    if not (balls := [each for each in classes if each.has_norm]):
        return given
    return {"model_class": max(balls, key=lambda each: each.smoothness), **noises, **given}


def critical_order(samples: Samples) -> float:
    """The data are bounded functionals on the Sobolev spaces above this order."""
    axes = {
        samples.domain.axis(each.functional.axis)
        for each in samples.observations
        if isinstance(each.functional, Derivatives)
    }
    # At the end of an interval, a slope in x is a second derivative in the angle.
    return samples.q / 2 + bool(axes) + bool(axes & set(samples.domain.even))


def require_bounded(samples: Samples, order: float, name: str) -> None:
    if order <= (critical := critical_order(samples)):
        raise InputError(
            f"At order {order:g} a spike of any height has a norm as small as you like, so these "
            f"data say nothing about f. Give an `{name}` above {critical:g}."
        )


def class_norm(T: TrigVariable, shape: ModelClass) -> cp.Expression:
    """The norm of which `shape` is a ball, in the units of its size. Suprema are over the grid."""
    if shape.sobolev_order:
        return T.sobolev_norm(shape.sobolev_order)
    norm = cp.pnorm if shape.power == 2 else sup
    return sum(
        norm(T.apply(term)) for term in shape.norm_terms(T.samples.domain, T.space, T.nodes())
    )
