import numpy as np
import pytest

import mintorus as mt
from tests.networks.deep.compositions import NINE, PAIR


def test_the_graph_of_the_paper_has_its_levels_and_sink():
    graph = mt.Graph(dict(reversed(NINE.items())))
    assert graph.sink == list(graph)[-1] == "h19"
    assert [graph.levels[name] for name in ("h12", "h16", "h18", "h19")] == [0, 1, 2, 3]
    assert sorted(graph.ancestors("h12")) == ["h15", "h16", "h17", "h18", "h19"]
    assert list(graph) == list(mt.Graph(NINE))
    assert graph.to_dict() == NINE


def test_inputs_are_found_by_name_or_number():
    domain = mt.Domain.of(3, 360, names=["phi", "psi", "chi"])
    graph = mt.Graph({"out": ["u", "chi"], "u": ["psi", np.int64(0)]}).on(domain)
    assert graph.to_dict() == {"u": [1, 0], "out": ["u", 2]}
    assert graph.domain_of("out", domain).names == ("u", "chi")


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ({"a": ["b", 0], "b": ["a"], "out": ["a"]}, "cycle: a -> b -> a"),
        ({"a": ["a"]}, "cycle"),
        ({"a": [0], "b": [1]}, r"2 sinks, \['a', 'b'\]"),
        ({"a": [0, "x9"]}, "'x9', which is neither a node nor an input"),
        ({"a": [4]}, "takes 4, which is neither"),
        ({"a": [-1]}, "takes -1, which is neither"),
        ({"a": [0, "x1"]}, "twice"),
        ({"x1": [1]}, "names an input and a node"),
        ({"a": []}, "needs a list"),
        ({"a": "x1"}, "needs a list"),
        ({"a": [0.5]}, "needs a list"),
        ({"a": [True]}, "needs a list"),
        ({0: [1]}, "need names"),
        ({}, "each node's arguments"),
        ([0, 1], "each node's arguments"),
        ({f"n{i}": [0] for i in range(33)}, "Too many nodes"),
    ],
)
def test_a_bad_graph_is_refused(nodes, message):
    with pytest.raises(mt.InputError, match=message):
        mt.Graph(nodes).on(mt.Domain.of(4, 360))


def test_the_norm_of_a_composition_follows_its_steepest_path():
    assert mt.Graph(NINE).w_star_bound(2) == pytest.approx(2**4)
    # 5 sin(3 sin x3) has slope 15 at zero, so this one is attained.
    assert mt.Graph(PAIR).w_star_bound({"u": 2, "v": 3, "out": 5}) == pytest.approx(15)
    assert mt.Graph({"u": [0], "out": ["u", 1]}).w_star_bound(0.5) == pytest.approx(0.5)
    with pytest.raises(mt.InputError, match="one for each"):
        mt.Graph(PAIR).w_star_bound({"u": 1})
