"""What a certificate assumes, read once for Python, problem files and the command line."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from mintorus.certificates.classes import read_classes
from mintorus.certificates.data import BoundedData, GaussianData, read_bound
from mintorus.certificates.interface import ConsistentSet, ModelClass
from mintorus.errors import InputError
from mintorus.runtime.arrays import Floats, as_floats
from mintorus.runtime.checks import positive
from mintorus.torus.samples import Samples
from mintorus.torus.symmetry import Mirror

DEFAULT_CONFIDENCE = 0.95
LEAST_RISK = 1e-12  # the chances that the rounding allowances neglect are far below it
SIGMA_RANGE = 1e100  # of sigma, and of the ratio of two; their squares must not overflow


def premises(samples: Samples) -> list[str]:
    """What a certificate takes on trust from the samples, in words.

    This is the one place that refuses samples whose y is more than f plus noise, or that names
    what else they ask to be believed.
    """
    samples.require_plain("A certificate")
    periods = [f"{e.period:.10g} in {e.name}" for e in samples.domain.inputs if e.period]
    return [f"f repeats exactly, with the period {' and '.join(periods)}"] if periods else []


@dataclass(frozen=True, eq=False)
class Assumptions:
    """The arguments of `Fit.certify`, checked as far as they can be without the samples.

    `confidence` is None if the noise is bounded, and `noise` is None if it is random.
    """

    classes: tuple[ModelClass, ...]
    noise: float | None = None
    derivative_noise: float | None = None
    sigma: Any = None
    confidence: float | None = None
    symmetry: str | None = None
    about: Any = None
    effort: float = 1

    @classmethod
    def of(cls, *classes: ModelClass, **keywords: Any) -> Assumptions:
        """From classes as values, and keywords. One that is None is left out."""
        given = {name: value for name, value in keywords.items() if value is not None}
        classes = (*classes, *given.pop("classes", ()))
        own = {entry.name: given.pop(entry.name) for entry in fields(cls) if entry.name in given}
        classes = read_classes(*classes, **given)
        if own.get("sigma") is False:
            del own["sigma"]
        own["effort"] = positive(own.get("effort", 1), "effort")
        is_random = bool(own.keys() & {"sigma", "confidence"})
        if is_random and own.keys() & {"noise", "derivative_noise"}:
            raise InputError(
                "Give either `noise`, a hard bound on every error, or `sigma` and `confidence` for "
                "random errors; not both."
            )
        if is_random:
            own = {"sigma": True, "confidence": DEFAULT_CONFIDENCE} | own
            own["confidence"] = positive(own["confidence"], "confidence")
            if not 0.5 <= own["confidence"] <= 1 - LEAST_RISK:
                raise InputError(
                    "`confidence` is a probability from 0.5 to just below 1, such as 0.95; not "
                    f"{own['confidence']:g}."
                )
        elif "noise" in own:
            own["noise"] = read_bound(own["noise"], "noise")
        else:
            raise InputError(
                "A certificate needs `noise`, a hard bound on the error of every sample (`noise=0` "
                "if the values are exact), or `sigma`, the standard deviation of random errors."
            )
        return cls(classes, **own)

    @property
    def keywords(self) -> Mapping[str, Any]:
        """The assumptions other than the classes, as `Fit.certify` takes them."""
        return {name: v for name, v in vars(self).items() if name != "classes" and v is not None}

    def consistent_sets(
        self, samples: Samples
    ) -> tuple[BoundedData | GaussianData, list[ConsistentSet]]:
        """The data, and the members of each class that fit them. Raise if they refute one."""
        premises(samples)
        mirror = Mirror.of(samples.domain, self.symmetry, self.about)
        data: BoundedData | GaussianData
        if self.confidence is None:
            data = BoundedData(samples, self.noise or 0, self.derivative_noise, mirror)
            sets = [each.given(data) for each in self.classes]
        else:  # all the bands must hold together, so the classes share the risk
            risk = (1 - self.confidence) / len(self.classes)
            data = GaussianData(samples, self._sigmas(samples), risk, mirror)
            sets = [each.given_gaussian(data) for each in self.classes]
        for members in sets:
            members.require_members()
        return data, sets

    def _sigmas(self, samples: Samples) -> Floats:
        own = self.sigma is True or self.sigma is np.True_
        if own and samples.sigma is None:
            raise InputError(
                "The samples have no standard deviations of their own. Give `sigma` as a number, "
                "in the units of y."
            )
        sigma = as_floats(samples.sigma if own else self.sigma, "`sigma`").ravel()
        if len(sigma) not in (1, len(samples)):
            raise InputError(f"`sigma` has {len(sigma)} entries for {len(samples)} samples.")
        if not (np.isfinite(sigma) & (sigma > 0)).all():
            raise InputError("`sigma` must be positive. For exact values, give `noise=0` instead.")
        if max(sigma.max(), 1) > SIGMA_RANGE * min(sigma.min(), 1):
            raise InputError("`sigma` is too far from 1 to compute with. Rescale y.")
        return np.broadcast_to(sigma, len(samples))
