"""Which picture suits a fit, and what goes in it. `plots` does the drawing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mintorus.errors import InputError
from mintorus.plots import layout, record
from mintorus.plots.scene import Scene
from mintorus.runtime.disk import FilePath
from mintorus.torus.samples import Samples

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mintorus.certificates.certificate import Certificate
    from mintorus.results.inferred import Inferred


def draw(
    fit: Inferred,
    path: FilePath | None,
    certificate: Certificate | None,
    level: float | None,
    against: Samples | None,
    at: Mapping[Any, Any] | None,
    panels: str | Sequence[str] | None,
    title: str | None,
) -> Figure:
    """The arguments are those of `Fit.plot`."""
    of_fit_panel = [each is not None for each in (level, against, at)]
    if panels in ("network", ["network"], ("network",)):
        if not hasattr(fit.model, "plot") or any(of_fit_panel) or certificate or title:
            raise InputError(
                "`panels=network` draws a deep model's graph, and takes no other option."
            )
        return fit.model.plot(path, fit.samples)
    if panels and "fit" not in panels and any(of_fit_panel):
        raise InputError("`level`, `against` and `at` change the fit panel. Add it to `panels`.")
    domain = fit.samples.domain
    drifts = bool(fit.trend or "correlated_noise" in fit.findings)
    in_time = record.suits(fit.samples, drifts, panels)
    in_time &= not (at or certificate or fit.certificate)
    uncertainty = fit._uncertainty_of_part(certificate, level, in_time)
    samples = _adjusted(fit, fit.samples, in_time)
    against = None if against is None else _adjusted(fit, against, in_time)
    if in_time:
        parts = fit.polynomial, fit.trend, samples, fit.estimator, uncertainty, against
        return record.plot(record.RecordScene(*parts), path, panels, title)
    domain.require_unwound("This picture")
    outliers = fit.inference.outliers if fit.inference else ()
    scene = Scene(fit.model, samples, fit.estimator, outliers, uncertainty, against, at)
    return layout.plot(scene, path, panels, title)


def _adjusted(fit: Inferred, samples: Samples, with_trend: bool) -> Samples:
    """The samples as the drawn part of the fit would see them: its values, plus their errors."""
    if fit.beside is None or not isinstance(samples, Samples):
        return samples
    errors = fit.residuals if samples is fit.samples else fit.errors_on(samples)
    trend = fit.trend(samples.x) if with_trend and fit.trend else 0
    adjusted = samples.with_values(fit.model(samples.x) + trend + errors)
    turning = fit.beside.turns is not None and fit.beside.turns.any()
    changed = turning or fit.samples.side or (fit.trend and not with_trend)
    adjusted.y_name += ", adjusted" if changed else ""
    return adjusted
