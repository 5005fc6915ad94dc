"""The picture of a period search: the periodogram, and the data folded at the best period."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from mintorus.plots import style
from mintorus.runtime.arrays import Floats
from mintorus.runtime.disk import FilePath
from mintorus.torus.samples import Samples

WIDTH, ROW_HEIGHT, HEADING = 10.0, 3.2, 0.7  # inches
BAND_COLOURS = (style.FIT, "#d1772b", "#3f9b62", "#8c5bb0", "#b5476b", "#4aa3b8", "#8a7a3a", "#666")
MOST_DOTS = 5000
RIVALS_NAMED = 0.02  # the least probability that is written out
FAR = 1.0  # dots further from the curve than this many times the usual range are left off the axes


class Panel(NamedTuple):
    """One period. Each of the `candidates` starts with a period, its error and its probability."""

    headline: str
    candidates: Sequence[tuple[float, float, float, str]]
    periodogram: tuple[Floats, Floats]
    curve: Floats


def plot_periods(
    samples: Samples, residuals: Floats, panels: Sequence[Panel], path: FilePath | None
) -> Figure:
    """A row for each period."""
    if path is not None:
        style.file_format(path)
    figure = style.Picture(WIDTH, HEADING + ROW_HEIGHT * len(panels))
    grid = figure.subplots(len(panels), 2, squeeze=False)
    for (left, right), panel in zip(grid, panels, strict=True):
        handles = _draw_periodogram(left, panel, samples.domain.inputs[0].time_unit)
        handles += _draw_folded(right, panel, samples, residuals)
    style.legend(figure, handles)
    if path is not None:
        style.save(figure, path)
    return figure


def _draw_periodogram(axes: Axes, panel: Panel, unit: str | None) -> list[Any]:
    periods, power = panel.periodogram
    axes.plot(periods, power, color=style.MUTED, linewidth=0.6, marker="." * (len(power) < 2))
    best, *rivals = panel.candidates
    top = 1.08 * max(power.max(), 1)
    marks: dict[str, Any] = {"linestyle": "", "marker": "v", "clip_on": False}
    places = [rival[0] for rival in rivals]
    others = axes.plot(places, [top] * len(places), color=style.MUTED, label="rivals", **marks)
    first = axes.plot(
        best[0], top, color=style.ALERT, label="likeliest, given the whole shape", **marks
    )
    for period, _, probability, _ in (best, *rivals):
        if probability >= RIVALS_NAMED:
            above: dict[str, Any] = {
                "xytext": (0, 6),
                "textcoords": "offset points",
                "size": style.FONT_SIZE - 1,
            }
            text = f"{min(probability, 0.99):.0%}" + "+" * (probability > 0.99)
            axes.annotate(text, (period, top), ha="center", color=style.INK, **above)
    axes.set_ylim(0, 1.1 * top)
    if periods.max() > 3 * periods.min():
        axes.set_xscale("log")
        wide = periods.max() > 1000 * periods.min()
        axes.xaxis.set_major_locator(LogLocator(subs=(1,) if wide else (1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    label = f"period ({unit})" if unit else "period"
    style.dress(axes, label, "power, summed over harmonics", "Periodogram")
    return first + others * bool(rivals)


def _draw_folded(axes: Axes, panel: Panel, samples: Samples, residuals: Floats) -> list[Any]:
    """Each band about its own median, less the trend and any other period."""
    phases = samples.x[:, 0] / panel.candidates[0][0] % 1
    shown = np.random.default_rng(0).permutation(len(phases))[:MOST_DOTS]
    shown = shown[np.argsort(phases[shown])]
    labels, codes = samples.side.labels, samples.side.codes
    if not 1 < len(labels) <= len(BAND_COLOURS):
        labels, codes = ("samples",), np.zeros_like(codes)
    values, handles = panel.curve + residuals, []
    curve = panel.curve.copy()
    dots: dict[str, Any] = {"linestyle": "", "marker": "o", "markeredgewidth": 0}
    size, alpha = (3.4, 0.8) if len(shown) < 1000 else (2.0, 0.35)
    for code, (label, colour) in enumerate(zip(labels, BAND_COLOURS, strict=False)):
        own, level = shown[codes[shown] == code], np.median((samples.y - values)[codes == code])
        values[own] += level
        curve[own] += level
        handles += axes.plot(phases[own], values[own], color=colour, ms=size, alpha=alpha, **dots)
        handles[-1].set_label(label)
        axes.plot(phases[own], curve[own], color=style.INK, linewidth=0.8)
    low, high = np.quantile(np.r_[values[shown], curve[shown]], [0.05, 0.95])
    low, high = min(low, curve[shown].min()), max(high, curve[shown].max())
    near = shown[np.abs(values[shown] - (low + high) / 2) <= (0.5 + FAR) * (high - low)]
    label = "phase"
    if len(near) < len(shown) and high > low:
        margin = 0.05 * (high - low)
        axes.set_ylim(min(low, values[near].min()) - margin, max(high, values[near].max()) + margin)
        label += f" ({len(shown) - len(near)} far off the axes)"
    axes.set_xlim(0, 1)
    style.dress(axes, label, samples.y_name, f"Folded at {panel.headline}")
    return handles
