"""Panels with one input across: the fit in its band, the residuals, and the spectrum."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from mintorus.errors import InputError
from mintorus.plots import style
from mintorus.plots.scene import Scene
from mintorus.runtime.arrays import EPS, Floats
from mintorus.torus.model import Model
from mintorus.torus.polynomial import TrigPolynomial

LEAST_NODES, MOST_NODES = 720, 8000
# Past this many, dots are small and faint, have no error bars, and are pixels in a vector file.
CROWD = 1000
RING: dict[str, Any] = {
    "markerfacecolor": "none",
    "markeredgecolor": style.ALERT,
    "markeredgewidth": 1.0,
}


def dots(axes: Axes, x: Floats, y: Floats, colour: str = style.INK, **options: Any) -> Any:
    """Dots that shrink as they grow in number."""
    size = float(np.clip(4.6 * (60 / max(len(x), 1)) ** 0.25, 1.4, 4.6))
    look: dict[str, Any] = {
        "markersize": size,
        "color": colour,
        "markeredgecolor": "white",
        "markeredgewidth": 0.5 if size > 3 else 0,
        "alpha": max(0.15, 0.5 * (CROWD / len(x)) ** 0.5) if len(x) > CROWD else 1,
        "rasterized": len(x) > CROWD,
        "in_layout": False,
        "zorder": 0.8 if len(x) > CROWD else 4,
    }
    return axes.plot(x, y, "o", **look | options)[0]


def draw_curve(axes: Axes, scene: Scene, axis: int) -> list[Any]:
    """The fit along one input. Returns what belongs in the legend."""
    samples, entry = scene.samples, scene.samples.domain.inputs[axis]
    rows = scene.on_slice(samples, [axis])
    x, y = scene.window.fold(samples.x[rows])[:, axis], samples.y[rows]
    nodes = scene.nodes(axis, LEAST_NODES, MOST_NODES)
    if len(rows) <= CROWD:  # a certified band pinches at each sample
        nodes = np.union1d(nodes, x.clip(nodes[0], nodes[-1]))
    points = scene.points([axis], [nodes])

    handles = (
        [dots(axes, x, y, label=scene.samples_label(len(rows)), clip_on=False)] if len(rows) else []
    )
    if samples.sigma is not None and 0 < len(rows) <= CROWD:
        sigma = samples.sigma[rows]
        axes.vlines(x, y - sigma, y + sigma, color=style.MUTED, linewidth=0.6, alpha=0.6, zorder=2)
    handles += axes.plot(nodes, scene.model(points), color=style.FIT, lw=1.7, label="fit", zorder=3)
    if scene.uncertainty:
        colour = style.BANDS[scene.uncertainty.kind][0]
        lower, upper = scene.uncertainty.band(points)
        band = axes.fill_between(nodes, lower, upper, label=scene.uncertainty.band_name)
        band.set(facecolor=(colour, 0.24), edgecolor=(colour, 0.75), linewidth=0.6)
        handles.append(band)
    if (odd := scene.is_outlier[rows]).any():
        handles.append(dots(axes, x[odd], y[odd], style.ALERT, label="possible outliers", zorder=5))
    if (other := scene.against) is not None and len(rows := scene.on_slice(other, [axis])):
        x = scene.window.fold(other.x[rows])[:, axis]
        handles.append(dots(axes, x, other.y[rows], label="held out", **RING))
    style.dress(axes, entry.name, samples.y_name)
    _span(axes, scene, axis)
    return handles


def _span(axes: Axes, scene: Scene, axis: int) -> None:
    axes.set_xlim(scene.window.low[axis], scene.window.high[axis])
    entry = scene.samples.domain.inputs[axis]
    style.mark_input(axes.xaxis, entry, narrow=len(scene.free) > 1)


def draw_residuals(axes: Axes, scene: Scene) -> None:
    """Against the input if there is one, else against the fitted value."""
    samples, rows = scene.samples, scene.shown
    residuals, odd = scene.residuals[rows], scene.is_outlier[rows]
    if samples.q == 1:
        across = scene.window.fold(samples.x[rows])[:, 0]
        style.dress(axes, samples.domain.names[0], "residual")
        _span(axes, scene, 0)
    else:
        across = samples.y[rows] - residuals
        style.dress(axes, f"fitted {samples.y_name}", "residual")
    axes.axhline(0, color=style.FIT, linewidth=0.9, zorder=3)
    dots(axes, across, residuals, clip_on=False)
    dots(axes, across[odd], residuals[odd], style.ALERT, clip_on=False, zorder=5)
    reach = 1.2 * np.abs(scene.residuals).max() or EPS * samples.scale
    axes.set_ylim(-reach, reach)
    axes.yaxis.set_major_locator(MaxNLocator(4, symmetric=True))
    axes.ticklabel_format(axis="y", scilimits=(-3, 4))


def draw_spectrum(axes: Axes, polynomial: Model) -> None:
    """Each term's amplitude against its frequency. Terms lost in rounding are left out."""
    if not isinstance(polynomial, TrigPolynomial):
        raise InputError(f"A {polynomial.kind} model has no spectrum. Leave out that panel.")
    sizes, frequencies = polynomial.waves.sizes, np.linalg.norm(polynomial.space.modes, axis=1)
    seen = sizes > EPS * np.abs(polynomial.amplitudes).max()
    sizes, frequencies = sizes[seen], frequencies[seen]
    if polynomial.domain.wound and len(polynomial.domain.columns) == 1:
        frequencies = np.abs(polynomial.space.modes[seen] @ polynomial.domain.rates)
        frequencies /= polynomial.domain.rates.max()
        label = "cycles in the shortest period"
    elif polynomial.domain.q > 1:
        label = "frequency |k|"
    else:
        label = (
            "Chebyshev degree k" if polynomial.domain.even else "frequency k (cycles per period)"
        )
    style.dress(axes, label, "amplitude")
    if not seen.any():
        axes.set(xticks=[], yticks=[])
        axes.text(0.5, 0.5, "a constant", ha="center", color=style.MUTED, size=style.FONT_SIZE)
        return
    floor = sizes.min() / 4
    axes.set(yscale="log", ylim=(floor, 4 * sizes.max()), xlim=(0, 1.02 * frequencies.max() + 0.5))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    if polynomial.domain.q == 1 and len(sizes) <= CROWD / 5:
        axes.vlines(frequencies, floor, sizes, color=style.FIT, linewidth=0.8, alpha=0.45)
    dots(axes, frequencies, sizes, style.FIT)
