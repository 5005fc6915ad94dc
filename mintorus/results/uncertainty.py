"""The best account that a fit has of its own error, with the words that say which kind it is."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mintorus.errors import InputError
from mintorus.gp.spread import FEWEST_SAMPLES
from mintorus.runtime.arrays import Floats

if TYPE_CHECKING:
    from mintorus.certificates.certificate import Certificate
    from mintorus.results.fit import Fit


@dataclass(frozen=True)
class Uncertainty:
    """A `band` (lower, upper) and the `size` of the error, at points in the user's units."""

    guaranteed: bool
    band: Callable[[Floats], tuple[Floats, Floats]]
    size: Callable[[Floats], Floats]
    band_name: str
    size_name: str

    @classmethod
    def of(
        cls, fit: Fit, certificate: Certificate | None = None, level: float | None = None
    ) -> Uncertainty | None:
        """From a certificate; else from the prediction interval; else None.

        A `level` asks for the interval, even if the fit carries a certificate.
        """
        if certificate is not None and level is not None:
            raise InputError("A certified band has no `level`. Give a certificate, or a level.")
        if certificate is not None and getattr(certificate, "model", None) is not fit.model:
            raise InputError("`certificate` must be this fit's own, from fit.certify(...).")
        if level is None and (proof := certificate or fit.certificate):
            assumed = [each.setting.replace("`", "") for each in proof.classes]
            name = f"guaranteed band for {', '.join(assumed)}, noise={proof.noise:g}"
            return cls(True, proof.band, proof.error_bound, name, "guaranteed error bound")
        if level is None and (fit.spread is None or len(fit.samples) < FEWEST_SAMPLES):
            return None
        coverage = 0.95 if level is None else level

        def band(x: Floats) -> tuple[Floats, Floats]:
            return fit.prediction_interval(x, coverage)

        def size(x: Floats) -> Floats:
            lower, upper = band(x)
            return (upper - lower) / 2

        band(fit.samples.x[:1])  # refuses a bad level, or a fit with no model of its noise
        name = f"estimated {100 * coverage:g}% interval"
        return cls(False, band, size, name, f"{name}, half-width")
