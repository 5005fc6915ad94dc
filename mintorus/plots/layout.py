"""Which panels a picture has, and where they go."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from mintorus.errors import InputError
from mintorus.plots import curves, maps, style
from mintorus.plots.scene import Scene
from mintorus.runtime import progress
from mintorus.runtime.disk import FilePath
from mintorus.torus.polynomial import TrigPolynomial

PANELS = ("fit", "residuals", "spectrum")
WIDTH, HEADING = 8.0, 0.55  # inches, as are the heights below
MOST_ACROSS = 4


def plot(
    scene: Scene, path: FilePath | None, panels: str | Sequence[str] | None, title: str | None
) -> Figure:
    """Draw `scene`, with the options of `Fit.plot`."""
    if path is not None:
        style.file_format(path)
    chosen = _chosen(scene, panels)
    progress.report("Drawing")
    figure, handles = (_stacked if scene.samples.q == 1 else _tiled)(scene, chosen)
    head(figure, _title(scene, chosen) if title is None else str(title), handles)
    if path is not None:
        style.save(figure, path)
    return figure


def _chosen(scene: Scene, panels: str | Sequence[str] | None) -> list[str]:
    if panels is None:
        return list(PANELS if isinstance(scene.model, TrigPolynomial) else PANELS[:2])
    return read_panels(panels, PANELS)


def read_panels(panels: str | Sequence[str], known: tuple[str, ...]) -> list[str]:
    wanted = panels if isinstance(panels, list | tuple) else [panels]
    if not wanted or any(name not in known for name in wanted):
        raise InputError(
            f"`panels` must be some of {', '.join(known)}, or network alone; not {panels!r}."
        )
    return [name for name in known if name in wanted]


def _stacked(scene: Scene, chosen: list[str]) -> tuple[Figure, list[Any]]:
    """One input: the residuals go under the curve, and share its axis."""
    heights = [{"fit": 3.3, "residuals": 1.1, "spectrum": 1.3}[name] for name in chosen]
    figure = style.Picture(WIDTH, HEADING + max(sum(heights) + 0.4 * (len(chosen) - 1), 2.4))
    column = figure.subplots(len(chosen), squeeze=False, height_ratios=heights)[:, 0]
    axes = dict(zip(chosen, column, strict=True))
    handles = curves.draw_curve(axes["fit"], scene, 0) if "fit" in axes else []
    _draw_diagnostics(axes, scene)
    if "fit" in axes and "residuals" in axes:
        axes["fit"].tick_params(labelbottom=False)
        axes["fit"].xaxis.label.set_visible(False)
    figure.align_ylabels()
    return figure, handles


def _tiled(scene: Scene, chosen: list[str]) -> tuple[Figure, list[Any]]:
    """Several inputs: the maps or the slices, above a row of the other panels."""
    count, others = len(scene.free), [name for name in chosen if name != "fit"]
    down = math.ceil(count / MOST_ACROSS)
    across = math.ceil(count / down)
    heights = [{1: 3.3, 2: 3.35}.get(count, 2.3 * down)] * ("fit" in chosen) + [2.0] * bool(others)
    figure = style.Picture(WIDTH + 0.6, HEADING + sum(heights))
    parts = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    handles: dict[str, Any] = {}
    if "fit" in chosen and count == 2:
        surface, bound = parts[0].subplots(1, 2)
        marks = maps.draw_surface(surface, scene) + maps.draw_bound(bound, scene)
        handles |= {each.get_label(): each for each in marks}
    elif "fit" in chosen:
        tiles = parts[0].subplots(down, across, squeeze=False, sharey=True).ravel()
        for place, (axes, axis) in enumerate(zip(tiles, scene.free, strict=False)):
            handles |= {each.get_label(): each for each in curves.draw_curve(axes, scene, axis)}
            axes.yaxis.label.set_visible(place % across == 0)
        for axes in tiles[count:]:
            axes.remove()
    if others:
        row = parts[-1].subplots(1, len(others), squeeze=False)[0]
        _draw_diagnostics(dict(zip(others, row, strict=True)), scene)
    return figure, list(handles.values())


def _draw_diagnostics(axes: Mapping[str, Any], scene: Scene) -> None:
    if "residuals" in axes:
        curves.draw_residuals(axes["residuals"], scene)
    if "spectrum" in axes:
        curves.draw_spectrum(axes["spectrum"], scene.model)


def _title(scene: Scene, chosen: list[str]) -> str:
    title = f"{scene.samples.y_name}: {scene.estimator} fit to {len(scene.samples):,} samples"
    if "fit" not in chosen:
        return title
    if len(scene.free) > 2:
        point = ", ".join(f"{value:.4g}" for value in scene.base)
        return f"{title}, sliced through ({point})"
    return ", at ".join(filter(None, [title, scene.fixed_text(scene.free)]))


def head(figure: Figure, title: str, handles: list[Any]) -> None:
    if title:
        heading = figure.suptitle("", x=0.012, ha="left", size=style.FONT_SIZE + 2, color=style.INK)
        heading.set(**style.literal(title, longest=100))
    if handles:
        style.legend(figure, handles)
