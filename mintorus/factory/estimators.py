"""The estimators by name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from inspect import Parameter, signature
from pkgutil import resolve_name
from typing import Any

from mintorus.errors import InputError
from mintorus.factory.side import rewrapped
from mintorus.torus.samples import Samples
from mintorus.torus.wrapping import require_unwrapped, unwrapped


@dataclass(frozen=True)
class Estimator:
    """A function of the samples and keyword options, imported when it is first needed.

    A convex one returns a Statement, and any other returns a Fit. One that solves problems on
    the way has the keyword `solve`.
    """

    name: str
    home: str
    about: str
    convex: bool = True
    takes_observations: bool = False
    takes_side_terms: bool = False  # and several periods on one input

    @cached_property
    def function(self) -> Callable[..., Any]:
        return resolve_name(f"mintorus.{self.home}")

    @cached_property
    def options(self) -> dict[str, Parameter]:
        keywords = list(signature(self.function).parameters.values())[1:]
        return {each.name: each for each in keywords if each.name != "solve"}

    @cached_property
    def has_steps(self) -> bool:
        """Whether it solves problems on the way to its own."""
        return "solve" in signature(self.function).parameters

    @property
    def solves(self) -> bool:
        """Whether it uses a solver at all."""
        return self.convex or self.has_steps

    def check(self, options: Mapping[str, Any]) -> None:
        """Refuse a setting that it would ignore, and ask for one that it needs."""
        given, known = {name for name in options if options[name] is not None}, self.options
        for name in sorted(given - known.keys()):
            raise InputError(
                f"The estimator {self.name} has no setting `{name}`, and would ignore it. "
                f"It takes: {', '.join(known)}."
            )
        for name in sorted(known.keys() - given):
            if known[name].default is Parameter.empty:
                raise InputError(f"The estimator {self.name} needs the setting `{name}`.")

    def build(self, samples: Samples, solve: Callable[..., Any], options: Mapping[str, Any]) -> Any:
        given = {name: value for name, value in options.items() if value is not None}
        if samples.value_period:
            plain, turns = unwrapped(samples)
            if "model_class" in given:
                samples.require_plain("`model_class`")
            return rewrapped(self.build(plain, solve, options), samples, turns)
        if samples.value_period is None:
            require_unwrapped(samples)
        if not self.takes_side_terms:
            able = ", ".join(name for name, each in ESTIMATORS.items() if each.takes_side_terms)
            samples.require_plain(f"The estimator {self.name}", f"Use one of: {able}.")
        if samples.observations and not self.takes_observations:
            able = ", ".join(each.name for each in ESTIMATORS.values() if each.takes_observations)
            raise InputError(
                f"The estimator {self.name} uses values only, and would ignore the other "
                f"observations. Use one of: {able}."
            )
        if self.has_steps:
            given["solve"] = solve
        return self.function(samples, **given)


ESTIMATORS = {
    estimator.name: estimator
    for estimator in [
        Estimator(
            "smooth",
            "estimators.smooth:smooth",
            "least squares plus a norm whose weights are chosen from the data",
            takes_observations=True,
            takes_side_terms=True,
        ),
        Estimator(
            "exact",
            "estimators.interpolation:exact",
            "the interpolant of least Sobolev norm",
            takes_observations=True,
            takes_side_terms=True,
        ),
        Estimator(
            "min-wstar",
            "estimators.wstar:min_wstar",
            "the least W* norm within the noise",
            takes_observations=True,
            takes_side_terms=True,
        ),
        Estimator(
            "regularized",
            "estimators.wstar:regularized",
            "the least R_N of Theorem 3.3",
            takes_observations=True,
            takes_side_terms=True,
        ),
        Estimator(
            "minimal-degree",
            "estimators.kernel.minimal:minimal_degree",
            "the interpolant of least degree",
        ),
        Estimator(
            "kernel",
            "estimators.kernel.interpolants:kernel",
            "the interpolant L_N by translates of a localised kernel",
        ),
        Estimator(
            "kernel-fourier",
            "estimators.kernel.interpolants:kernel_fourier",
            "T#: a known model, corrected by kernels to pass through the samples",
        ),
        Estimator(
            "quasi",
            "estimators.kernel.quasi:quasi",
            "the plain kernel sum, with no system solved",
            convex=False,
        ),
        Estimator(
            "closest",
            "estimators.kernel.closest:closest",
            "the interpolant nearest to a known function in the sup norm (Theorem 2.1)",
        ),
        Estimator(
            "localized",
            "estimators.kernel.localized:localized",
            "the least R_N over the kernel translates near the samples",
        ),
        Estimator(
            "kernel-network",
            "networks.periodic.interpolating:kernel_network",
            "the interpolating periodic network of Theorem 3.2",
            convex=False,
        ),
        Estimator(
            "deep",
            "networks.deep.estimator:deep",
            "a polynomial at each node of a graph, by a search that is not convex",
            convex=False,
        ),
        Estimator(
            "deep-regularized",
            "networks.deep.regularized:deep_regularized",
            "that network, with R_{N,G} of Theorem 4.2 lowered by convex steps",
            convex=False,
        ),
        Estimator(
            "deep-fourier",
            "networks.deep.construction:deep_fourier",
            "T# of Theorem 4.1, from known constituent functions",
            convex=False,
        ),
        Estimator(
            "optimal",
            "estimators.recovery.optimal:optimal",
            "the least norm of a model class within the noise",
            takes_observations=True,
        ),
        Estimator(
            "least-squares",
            "estimators.recovery.least_squares:least_squares",
            "least squares in a chosen space, with its stability constant",
            takes_observations=True,
            takes_side_terms=True,
        ),
        Estimator(
            "penalized",
            "estimators.recovery.penalized:penalized",
            "the misfit plus a weight times the norm of a model class",
            takes_observations=True,
        ),
    ]
}


def estimator_named(name: object) -> Estimator:
    if not isinstance(name, str):
        raise InputError(
            "An estimator is given by name: mt.fit(samples, name) or mt.problem(name, samples)."
        )
    if (key := name.lower().replace("_", "-")) not in ESTIMATORS:
        raise InputError(f"There is no estimator {name!r}. Use one of: {', '.join(ESTIMATORS)}.")
    return ESTIMATORS[key]
