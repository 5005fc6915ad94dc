"""A certificate or a prediction interval, in the one form that pictures and suggestions take."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from mintorus.results.estimate import require_level
from mintorus.runtime.arrays import Floats
from mintorus.torus.model import Band, Uncertainty

if TYPE_CHECKING:
    from mintorus.certificates.certificate import Certificate


def proved_by(certificate: Certificate) -> Uncertainty:
    band, size, assumed = certificate.band, certificate.error_bound, certificate.setting
    if certificate.confidence is None:
        name = f"guaranteed band for {assumed}"
        return Uncertainty("guaranteed", band, size, name, "guaranteed error bound")
    chance = f"with {100 * certificate.confidence:.12g}% confidence"
    name = f"band proved {chance} for {assumed}"
    return Uncertainty("probable", band, size, name, f"error bound {chance}")


def estimated_by(band: Callable[[Floats, float], Band], level: float | None) -> Uncertainty:
    """From `band(x, level)`, by default at 95%."""
    require_level(chance := 0.95 if level is None else level)

    def interval(x: Floats) -> Band:
        return band(x, chance)

    def half_width(x: Floats) -> Floats:
        lower, upper = interval(x)
        return (upper - lower) / 2

    name = f"estimated {100 * chance:g}% interval"
    return Uncertainty("estimated", interval, half_width, name, f"{name}, half-width")
