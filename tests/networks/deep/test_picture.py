import numpy as np
import pytest

import mintorus as mt


def test_every_node_and_edge_is_drawn_and_names_stay_text(tmp_path):
    x = np.random.default_rng(0).uniform([0, 2, 0], [360, 5, 1], (60, 3))
    names = ["$\\phi", "load", "phase"]
    y = np.sin(np.cos(np.radians(x[:, 0])) + x[:, 1] / 5)
    samples = mt.Samples(x, y, [360, None, 1], [None, (2, 5), None], names=names)
    graph = {"$u_$": [0], "v": ["$u_$", 1], "out": ["$u_$", "v", 2]}
    fit = mt.fit(samples, "deep", graph=graph, degree=2, rounds=1)
    drawing, *tiles = fit.model.plot(tmp_path / "graph.png", samples).axes
    labels = [text.get_text() for text in drawing.texts]
    assert sorted(filter(None, labels)) == sorted([*names, *graph])
    assert labels.count("") == 6  # the arrows
    titles = [tile.get_title("left") for tile in tiles]
    assert list(filter(None, titles)) == ["$u_$", "v", "out, at median phase"]
    angles, values = tiles[0].lines[0].get_data()
    assert values == pytest.approx(fit.model.nodes["$u_$"](angles))
    assert (tmp_path / "graph.png").read_bytes().startswith(b"\x89PNG")
    assert len(fit.model.plot().axes) == len(tiles) + 1
