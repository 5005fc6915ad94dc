"""Panels with two inputs: the surface, and the size of its error."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from mintorus.plots import style
from mintorus.plots.curves import CROWD, RING, dots
from mintorus.plots.scene import Scene
from mintorus.runtime.arrays import TAU, Floats
from mintorus.torus.polynomial import TrigPolynomial

SURFACE_NODES = (180, 500)
# An interval costs about rows * coefficients operations, so a large fit gets fewer nodes.
BOUND_NODES, BOUND_WORK = (36, 108), 1e10
LEVELS = 14
MOST_DOTS = 3000  # more would hide the map


def draw_surface(axes: Axes, scene: Scene) -> list[Any]:
    nodes = [scene.nodes(axis, *SURFACE_NODES) for axis in scene.free]
    values = scene.model(scene.points(scene.free, nodes))
    filled = _draw_map(axes, scene, nodes, values, style.SURFACE, f"fitted {scene.samples.y_name}")
    axes.contour(filled, colors="white", linewidths=0.35, alpha=0.6, linestyles="solid")
    return _draw_samples(axes, scene)


def draw_bound(axes: Axes, scene: Scene) -> list[Any]:
    """The error bound or its estimate; for a fit with neither, the distance to the samples."""
    count = BOUND_NODES[1]
    if scene.uncertainty and scene.uncertainty.kind == "estimated":
        size = scene.model.space.size if isinstance(scene.model, TrigPolynomial) else 1
        count = int(
            np.clip((BOUND_WORK / size / min(size, len(scene.samples))) ** 0.5, *BOUND_NODES)
        )
    nodes = [scene.nodes(axis, count, count) for axis in scene.free]
    points, samples = scene.points(scene.free, nodes), scene.samples
    if uncertainty := scene.uncertainty:
        sizes, title = uncertainty.size(points), uncertainty.size_name
        shades = style.BANDS[uncertainty.kind]
    else:
        sizes = samples.points.nearest(samples.domain.angles(points))[0] / TAU
        title, shades = "distance to a sample, in periods", ("#a9b3c1", style.MUTED)
    colours = LinearSegmentedColormap.from_list("bound", ["#fdfdfb", *shades])
    _draw_map(axes, scene, nodes, sizes, colours, title)
    handles = _draw_samples(axes, scene)
    if uncertainty and uncertainty.kind != "estimated":  # a proof is shown with its assumptions
        handles.append(Patch(color=shades[0], label=f"from the {uncertainty.band_name}"))
    return handles


def _draw_map(
    axes: Axes, scene: Scene, nodes: Sequence[Floats], values: Floats, colours: Any, title: str
) -> Any:
    samples, (across, up) = scene.samples, scene.free
    levels = MaxNLocator(LEVELS, steps=[1, 2, 2.5, 5, 10]).tick_values(values.min(), values.max())
    table = values.reshape(len(nodes[0]), len(nodes[1])).T
    filled = axes.contourf(*nodes, table, levels=levels, cmap=colours)
    filled.set(edgecolor="face", linewidth=0.2, rasterized=True)
    style.dress(axes, samples.domain.names[across], samples.domain.names[up], title, grid=False)
    bar = axes.figure.colorbar(filled, cax=axes.inset_axes((1.04, 0, 0.04, 1)))
    style.dress(bar.ax, grid=False)
    bar.ax.spines[:].set_visible(False)

    for axis, j in (axes.xaxis, across), (axes.yaxis, up):
        style.mark_input(axis, samples.domain.inputs[j], narrow=True)
    axes.set(xlim=nodes[0][[0, -1]], ylim=nodes[1][[0, -1]], box_aspect=1)
    return filled


def _draw_samples(axes: Axes, scene: Scene) -> list[Any]:
    """Returns what belongs in the legend."""
    samples, handles = scene.samples, []

    def mark(points: Floats, label: str, colour: str, **look: Any) -> None:
        if len(points):
            x, y = scene.window.fold(points).T[list(scene.free)]
            size = float(np.clip(1 + 30 / np.sqrt(len(x)), 1.5, 4.2))
            edge = 0.3 * (len(x) < CROWD)
            look = {"markersize": size, "markeredgewidth": edge, "zorder": 4} | look
            handles.append(dots(axes, x, y, colour, label=label, clip_on=False, **look))

    rows = scene.on_slice(samples, scene.free)
    few = rows[:: len(rows) // MOST_DOTS + 1]
    mark(samples.x[few], scene.samples_label(len(few)), style.INK)
    mark(samples.x[rows[scene.is_outlier[rows]]], "possible outliers", style.ALERT)
    if (other := scene.against) is not None:
        mark(
            other.x[scene.on_slice(other, scene.free)[:MOST_DOTS]], "held out", style.ALERT, **RING
        )
    return handles
