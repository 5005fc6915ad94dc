"""A record's picture: the data and the forecast, each period's shape, the trend, the residuals."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mintorus.errors import InputError
from mintorus.plots import style
from mintorus.plots.curves import dots, draw_spectrum
from mintorus.plots.layout import HEADING, WIDTH, head, read_panels
from mintorus.plots.scene import thinned
from mintorus.runtime.arrays import TAU, Floats
from mintorus.runtime.disk import FilePath
from mintorus.torus.dates import SECONDS, YEAR, as_dates
from mintorus.torus.model import Uncertainty
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples
from mintorus.torus.trend import Trend

HEIGHTS = {"fit": 2.7, "periods": 1.9, "trend": 1.3, "residuals": 1.3, "spectrum": 1.5}  # inches
FORECAST = 0.25  # of the record's length
# Past this many of the shortest period, the curve is drawn as its range, above a close view.
MOST_WAVES, CLOSE_WAVES, CLOSE_HEIGHT = 120, 20, 2.0
COLUMNS, PER_WAVE, MOST_NODES = 400, 24, 200_000
FEWEST_PER_WAVE = 2
MOST_ACROSS, SHAPE_DOTS = 5, 3000
HELD_OUT: dict[str, Any] = {"colour": style.ALERT, "zorder": 0.8}
HARMONIC = 1e-6  # a frequency this near a whole multiple of a period's is that multiple


@dataclass(frozen=True, eq=False)
class RecordScene:
    """A polynomial fit in one column. The values of both sets of samples have no side terms."""

    model: TrigPolynomial
    trend: Trend | None
    samples: Samples
    estimator: str
    uncertainty: Uncertainty | None
    against: Samples | None

    def __post_init__(self) -> None:
        other = self.against
        if other is not None and not (isinstance(other, Samples) and other.x.shape[1] == 1):
            raise InputError(f"`against` must be Samples of {self.samples.domain.names[0]!r}.")

    def __call__(self, times: Floats) -> Floats:
        return self.model(times) + (self.trend(times) if self.trend else 0)

    @property
    def times(self) -> Floats:
        return self.samples.x[:, 0]

    @cached_property
    def residuals(self) -> Floats:
        return self.samples.y - self(self.times)

    @property
    def shortest(self) -> float:
        return 1 / float(self.samples.domain.rates.max())

    @cached_property
    def ends(self) -> tuple[float, float]:
        low, high = self.times.min(), self.times.max()
        high += FORECAST * ((high - low) or self.shortest)
        if self.against is not None:
            low, high = min(low, self.against.x.min()), max(high, self.against.x.max())
        for entry in (each for each in self.samples.domain.inputs if each.interval):
            low, high = np.clip([low, high], *entry.interval or ())
        return float(low), float(high)

    @property
    def is_crowded(self) -> bool:
        return self.ends[1] - self.ends[0] > MOST_WAVES * self.shortest

    def shown(self, times: Any) -> Any:
        """As dates if they are dates. Times that start near 0 are durations."""
        unit = self.samples.domain.columns[0].time_unit
        dated = unit and abs(self.times.min()) * SECONDS[unit] > YEAR
        return as_dates(np.asarray(times), unit) if unit and dated else np.asarray(times)


def suits(samples: Samples, drifts: bool, panels: str | Sequence[str] | None) -> bool:
    """Whether to draw against time. Samples too sparse to trace the waves are better folded."""
    asked = any(name in (panels or ()) for name in ("periods", "trend"))
    traced = len(samples) >= FEWEST_PER_WAVE * samples.periods_spanned.max()
    one_column = samples.x.shape[1] == 1 and bool(samples.domain.rates.any())
    return one_column and (samples.domain.wound or asked or (drifts and traced))


def plot(
    scene: RecordScene, path: FilePath | None, panels: str | Sequence[str] | None, title: str | None
) -> Figure:
    """Draw `scene`, with the options of `Fit.plot`."""
    if path is not None:
        style.file_format(path)
    usual = ["fit", "periods", *["trend"] * bool(scene.trend), "residuals"]
    chosen = usual if panels is None else read_panels(panels, tuple(HEIGHTS))
    heights = [
        HEIGHTS[name] + CLOSE_HEIGHT * (name == "fit" and scene.is_crowded) for name in chosen
    ]
    figure = style.Picture(WIDTH + 1.5, HEADING + max(sum(heights), 2.4))
    rows = figure.subfigures(len(chosen), squeeze=False, height_ratios=heights)[:, 0]
    handles: list[Any] = []
    for name, row in zip(chosen, rows, strict=True):
        handles += PANELS[name](row, scene) or []
    samples = scene.samples
    usual_title = f"{samples.y_name}: {scene.estimator} fit to {len(samples):,} samples"
    head(figure, usual_title if title is None else str(title), handles)
    if path is not None:
        style.save(figure, path)
    return figure


def _fit(row: Any, scene: RecordScene) -> list[Any]:
    low, high = scene.ends
    if not scene.is_crowded:
        return _stretch(row.subplots(), scene, low, high)
    whole, close = row.subplots(2, height_ratios=[HEIGHTS["fit"], CLOSE_HEIGHT])
    reach, last = CLOSE_WAVES / 2 * scene.shortest, scene.times.max()
    _stretch(close, scene, last - reach, min(last + reach, high))
    close.set_title("the end of the record", loc="left", size=style.FONT_SIZE, color=style.MUTED)
    return _stretch(whole, scene, low, high)


def _stretch(axes: Axes, scene: RecordScene, low: float, high: float) -> list[Any]:
    """The data, the fit and its band from `low` to `high`. Returns what belongs in the legend."""
    handles = []
    for samples, label, look in (
        (scene.samples, "samples", {}),
        (scene.against, "held out", HELD_OUT),
    ):
        if samples is not None:
            (inside,) = np.nonzero((low <= samples.x[:, 0]) & (samples.x[:, 0] <= high))
            rows = inside[thinned(len(inside))]
            times = scene.shown(samples.x[rows, 0])
            handles.append(dots(axes, times, samples.y[rows], label=label, **look))
    waves = (high - low) / scene.shortest
    each = int(np.clip(PER_WAVE * waves / COLUMNS, 2, MOST_NODES / COLUMNS))
    nodes = np.linspace(low, high, COLUMNS * each)
    values = scene(nodes)
    if waves <= MOST_WAVES:
        times, lowest, highest, width = nodes, values, values, min(8 / waves**0.6, 1.5)
        handles += axes.plot(
            scene.shown(nodes), values, color=style.FIT, lw=width, zorder=5, label="fit"
        )
    else:
        # Each column holds whole waves, or its range would beat against them.
        cycles = (high - low) * scene.samples.domain.rates
        each *= int(np.ceil(2 * COLUMNS / cycles[cycles > MOST_WAVES].min()))
        starts = np.arange(0, len(nodes) - each + 1, each)
        times = nodes[starts + each // 2]
        lowest, highest = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
        swept = axes.fill_between(scene.shown(times), lowest, highest, label="fit", zorder=2)
        swept.set(facecolor=(style.FIT, 0.3), edgecolor=style.FIT, linewidth=0.5)
        handles.append(swept)
    if scene.uncertainty:
        some, colour = np.linspace(low, high, COLUMNS), style.BANDS[scene.uncertainty.kind][0]
        half = np.interp(times, some, np.diff(scene.uncertainty.band(some), axis=0)[0] / 2)
        for edges in (lowest - half, lowest), (highest, highest + half):
            band = axes.fill_between(scene.shown(times), *edges, label=scene.uncertainty.band_name)
            band.set(facecolor=(colour, 0.35), linewidth=0, zorder=0.6)
        handles.append(band)
    _time_axis(axes, scene, scene.samples.y_name, low, high)
    return handles


def _time_axis(axes: Axes, scene: RecordScene, label: str, low: float, high: float) -> None:
    style.dress(axes, scene.samples.domain.names[0], label)
    ends = scene.shown([low, scene.times.max(), high])
    axes.set_xlim(ends[0], ends[2])
    axes.axvline(ends[1], color=style.MUTED, linewidth=0.7, linestyle="--")
    if ends.dtype.kind == "M":
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6))


def _periods(row: Any, scene: RecordScene) -> None:
    """The terms that repeat with each period, over the residuals that those terms have back."""
    domain, model = scene.samples.domain, scene.model
    periodic = np.flatnonzero(domain.rates)[:MOST_ACROSS]
    rows = thinned(len(scene.samples))[:SHAPE_DOTS]
    steady = ~model.space.modes[:, list(domain.even)].any(axis=1) & model.space.modes.any(axis=1)
    for axes, j in zip(row.subplots(1, len(periodic), squeeze=False)[0], periodic, strict=True):
        entry, multiples = domain.inputs[j], model.space.modes @ domain.rates / domain.rates[j]
        own = steady & (np.abs(multiples - np.rint(multiples)) < HARMONIC)
        angles = np.r_[scene.samples.angles[rows, j], np.linspace(0, TAU, 2 * COLUMNS)]
        shape = (
            np.exp(1j * np.outer(angles, np.rint(multiples[own]))) @ model.amplitudes[own]
        ).real
        places, count = angles * entry.per_radian, len(rows)
        dots(axes, places[:count], shape[:count] + scene.residuals[rows])
        axes.plot(places[count:], shape[count:], color=style.FIT, lw=1.5, zorder=5)
        label = f"period {entry.period:.6g} {entry.time_unit or ''}"
        if entry.time_unit == "w" and scene.shown(scene.times[:1]).dtype.kind == "M":
            label += ", from Thursday"  # as 1970-01-01 was
        style.dress(axes, label, "its own shape" * bool(j == periodic[0]))
        axes.set_xlim(0, entry.period)
        style.mark_input(axes.xaxis, entry, narrow=len(periodic) > 1)


def _trend(row: Any, scene: RecordScene) -> None:
    axes, times = row.subplots(), np.linspace(*scene.ends, COLUMNS)
    values = scene.trend.level(times) if scene.trend else 0 * times
    axes.plot(scene.shown(times), scene.model.mean() + values, color=style.FIT, lw=1.7)
    _time_axis(axes, scene, "level", *scene.ends)


def _residuals(row: Any, scene: RecordScene) -> None:
    axes, rows = row.subplots(), thinned(len(scene.samples))
    axes.axhline(0, color=style.FIT, linewidth=0.9, zorder=3)
    dots(axes, scene.shown(scene.times[rows]), scene.residuals[rows])
    if (other := scene.against) is not None:
        times, values = (each[thinned(len(other))] for each in (other.x[:, 0], other.y))
        dots(axes, scene.shown(times), values - scene(times), **HELD_OUT)
    _time_axis(axes, scene, "residual", *scene.ends)


PANELS: dict[str, Callable[[Any, RecordScene], list[Any] | None]] = {
    "fit": _fit,
    "periods": _periods,
    "trend": _trend,
    "residuals": _residuals,
    "spectrum": lambda row, scene: draw_spectrum(row.subplots(), scene.model),
}
