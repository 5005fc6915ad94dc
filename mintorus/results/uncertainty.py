"""A certificate or a prediction interval, in the one form that pictures and suggestions take."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from mintorus.runtime.arrays import Floats
from mintorus.torus.model import Band, Uncertainty

if TYPE_CHECKING:
    from mintorus.certificates.certificate import Certificate


def proved_by(certificate: Certificate) -> Uncertainty:
    assumed = [each.setting.replace("`", "") for each in certificate.classes]
    name = f"guaranteed band for {', '.join(assumed)}, noise={certificate.noise:g}"
    return Uncertainty(
        True, certificate.band, certificate.error_bound, name, "guaranteed error bound"
    )


def estimated_by(interval: Callable[[Floats], Band], level: float) -> Uncertainty:
    def half_width(x: Floats) -> Floats:
        lower, upper = interval(x)
        return (upper - lower) / 2

    name = f"estimated {100 * level:g}% interval"
    return Uncertainty(False, interval, half_width, name, f"{name}, half-width")
