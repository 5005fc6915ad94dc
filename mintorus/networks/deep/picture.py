"""The picture of a deep network: its graph, and each node's polynomial."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mintorus.networks.deep.graph import Argument, Graph
from mintorus.plots import style
from mintorus.plots.curves import dots
from mintorus.runtime.arrays import TAU, Floats
from mintorus.runtime.disk import FilePath
from mintorus.torus.domain import Domain
from mintorus.torus.grids import mesh
from mintorus.torus.polynomial import TrigPolynomial

MOST_ACROSS = 4  # tiles in a row
TILE, LEVEL = 2.3, 0.62  # inches, for a tile and for a level of the graph
CURVE_NODES, MAP_NODES, MOST_DOTS = 300, 80, 600


def plot_network(
    graph: Graph,
    domain: Domain,
    nodes: Mapping[str, TrigPolynomial],
    values: Mapping[Argument, Floats],
    dotted: bool,
    path: FilePath | None,
) -> Figure:
    """Draw the graph, and under it each node over the `values` that its arguments take.

    A node's arguments after the first two are held at their medians.
    """
    if path is not None:
        style.file_format(path)
    down = math.ceil(len(graph) / MOST_ACROSS)
    across = math.ceil(len(graph) / down)
    heights = [LEVEL * (graph.levels[graph.sink] + 2), 0.9 * TILE * down]
    figure = style.Picture(max(1.15 * TILE * across, 0.7 * domain.q, 5), sum(heights))
    top, bottom = figure.subfigures(2, squeeze=False, height_ratios=heights)[:, 0]
    _draw_graph(top.subplots(), graph, domain)
    tiles = bottom.subplots(down, across, squeeze=False).ravel()
    for axes, name in zip(tiles, graph, strict=False):
        seen = np.column_stack([values[argument] for argument in graph[name]])
        _draw_node(axes, graph, name, nodes[name], seen, dotted)
    for axes in tiles[len(graph) :]:
        axes.remove()
    if path is not None:
        style.save(figure, path)
    return figure


def _places(graph: Graph, q: int) -> dict[Argument, tuple[float, float]]:
    """Inputs along the bottom, and each node at its level, as near its arguments as room allows."""
    places: dict[Argument, tuple[float, float]] = {j: ((j + 0.5) / q, -1) for j in range(q)}
    for level in range(graph.levels[graph.sink] + 1):
        names = [name for name in graph if graph.levels[name] == level]
        wanted = {name: float(np.mean([places[a][0] for a in graph[name]])) for name in names}
        for rank, name in enumerate(sorted(names, key=wanted.__getitem__)):
            places[name] = ((wanted[name] + (rank + 0.5) / len(names)) / 2, level)
    return places


def _draw_graph(axes: Axes, graph: Graph, domain: Domain) -> None:
    places, marks = _places(graph, domain.q), {}
    for key, place in places.items():
        is_node = isinstance(key, str)
        fill = style.INK if key == graph.sink else style.FIT if is_node else style.FAINT
        marks[key] = axes.text(*place, "", ha="center", va="center", size=style.FONT_SIZE, zorder=4)
        marks[key].set(
            **style.literal(key if isinstance(key, str) else domain.names[key], 14),
            color="white" if is_node else style.INK,
            bbox={"boxstyle": "round,pad=0.4", "facecolor": fill, "linewidth": 0},
        )
    for name, arguments in graph.items():
        for argument in arguments:
            skips = places[name][1] - places[argument][1] > 1  # bent, to pass the nodes between
            arrow: dict[str, Any] = {
                "arrowstyle": "-|>",
                "color": style.MUTED,
                "linewidth": 0.8,
                "connectionstyle": f"arc3,rad={0.15 * skips}",
                "patchA": marks[argument].get_bbox_patch(),
                "patchB": marks[name].get_bbox_patch(),
            }
            axes.annotate("", places[name], places[argument], arrowprops=arrow, zorder=5)
    axes.set(xlim=(0, 1), ylim=(-1.4, graph.levels[graph.sink] + 0.4))
    axes.set_axis_off()


def _draw_node(
    axes: Axes, graph: Graph, name: str, node: TrigPolynomial, seen: Floats, dotted: bool
) -> None:
    names, count = node.domain.names, CURVE_NODES if node.domain.q == 1 else MAP_NODES
    ranges = []
    for entry, column in list(zip(node.domain.inputs, seen.T, strict=True))[:2]:
        low, high = entry.interval or (0, TAU * entry.per_radian)
        if entry.name in graph:
            margin = 0.03 * (np.ptp(column) or 1)
            low, high = column.min() - margin, column.max() + margin
        ranges.append(np.linspace(low, high, count))
    table = node(mesh([*ranges, *np.median(seen[:, 2:], axis=0)[:, None]]))
    few = seen[:: len(seen) // MOST_DOTS + 1]
    title = f"{name}, at median {', '.join(names[2:])}" if names[2:] else name
    if node.domain.q == 1:
        axes.plot(ranges[0], table, color=style.FIT)
        marked = few[:, 0], node(few)
    else:
        filled = axes.contourf(*ranges, table.reshape(count, count).T, 12, cmap=style.SURFACE)
        bar = axes.figure.colorbar(filled, ax=axes, aspect=25, pad=0.03)
        style.dress(bar.ax, grid=False)
        bar.ax.spines[:].set_visible(False)
        marked = few[:, 0], few[:, 1]
    if dotted:
        dots(axes, *marked, style.INK, markersize=1.5, markeredgewidth=0, alpha=0.5)
    style.dress(axes, names[0], "".join(names[1:2]), title, grid=False)
    for axis, entry in zip((axes.xaxis, axes.yaxis), node.domain.inputs, strict=False):
        style.mark_input(axis, entry, narrow=True)
