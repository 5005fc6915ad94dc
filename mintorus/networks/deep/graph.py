"""The directed acyclic graph of a compositional function (section 4 of the paper)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import TAU, Floats
from mintorus.runtime.checks import positive
from mintorus.runtime.limits import require_within
from mintorus.torus.domain import Domain
from mintorus.torus.inputs import Input

Argument = int | str
Arguments = Mapping[str, Sequence[Argument]]  # of each node
T = TypeVar("T")

MAX_NODES = 32  # a binary tree on the most inputs has 31
EXAMPLE = '{"u": [0, 1], "v": [2, 3], "out": ["u", "v"]}'


class Graph(Mapping[str, tuple[Argument, ...]]):
    """The directed acyclic graph of a compositional function.

    It is a mapping that lists children before their parents, so the sink is last.

    Parameters
    ----------
    nodes : dict
        Each node's arguments: other nodes by name, and inputs by position or by name. There are at
        most 32 nodes, and only one that no other takes.

    Attributes
    ----------
    sink : str
        The node whose value is the output.

    Examples
    --------
    >>> import mintorus as mt
    >>> graph = mt.Graph({"out": ["u", "v"], "u": [0, 1], "v": [2, 3]})
    >>> graph.levels
    {'u': 0, 'v': 0, 'out': 1}
    """

    def __init__(self, nodes: Arguments) -> None:
        if not isinstance(nodes, Mapping) or not nodes:
            raise InputError(f"`graph` must give each node's arguments, as in {EXAMPLE}.")
        require_within(len(nodes), MAX_NODES, "nodes in `graph`", "Merge some of them.")
        given = {node: _read_arguments(node, arguments) for node, arguments in nodes.items()}
        children = {node: [a for a in given[node] if a in given] for node in given}
        self._arguments = {node: given[node] for node in _children_first(children)}
        used = {child for listed in children.values() for child in listed}
        sinks = [node for node in given if node not in used]
        if len(sinks) > 1:
            raise InputError(
                f"`graph` has {len(sinks)} sinks, {sinks}: no node takes them as arguments. Only "
                "the output may be left so. Check the spelling, or add a node that joins them."
            )
        self.sink = sinks[0]

    def __getitem__(self, node: str) -> tuple[Argument, ...]:
        return self._arguments[node]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arguments)

    def __len__(self) -> int:
        return len(self._arguments)

    def __repr__(self) -> str:
        return f"Graph({self.to_dict()})"

    def to_dict(self) -> dict[str, list[Argument]]:
        """Each node's list of arguments, as plain JSON values."""
        return {node: list(arguments) for node, arguments in self.items()}

    def children(self, node: str) -> list[str]:
        """The arguments of a node that are nodes themselves.

        Parameters
        ----------
        node : str
            A node's name.

        Returns
        -------
        list of str
        """
        return [a for a in self[node] if isinstance(a, str) and a in self._arguments]

    @cached_property
    def levels(self) -> dict[str, int]:
        """H(v): the length of the longest path to each node from a source."""
        levels: dict[str, int] = {}
        for node in self:
            levels[node] = 1 + max((levels[child] for child in self.children(node)), default=-1)
        return levels

    def ancestors(self, node: str) -> list[str]:
        """The nodes whose values depend on that of a node.

        Parameters
        ----------
        node : str
            A node's name.

        Returns
        -------
        list of str
        """
        reached = [node]
        for other in self:
            if any(child in reached for child in self.children(other)):
                reached.append(other)
        return reached[1:]

    def on(self, domain: Domain) -> Graph:
        """This graph with its inputs given by position, so that every name is a node.

        Parameters
        ----------
        domain : Domain
            The inputs.

        Returns
        -------
        Graph
        """

        def resolve(node: str, argument: Argument) -> Argument:
            if argument in self._arguments:
                return argument
            if argument not in domain.names and argument not in range(domain.q):
                raise InputError(
                    f"Node {node!r} of `graph` takes {argument!r}, which is neither a node nor an "
                    f"input. The nodes are {list(self)}, and the inputs {list(domain.names)}, or 0 "
                    f"to {domain.q - 1}."
                )
            return domain.axis(argument)

        if clashes := [node for node in self if node in domain.names]:
            raise InputError(f"{clashes[0]!r} names an input and a node of `graph`. Rename one.")
        return Graph({node: [resolve(node, a) for a in self[node]] for node in self})

    def domain_of(self, node: str, domain: Domain) -> Domain:
        """The domain of a node's own function. The value of a child is an angle in radians.

        Parameters
        ----------
        node : str
            A node's name.
        domain : Domain
            The inputs of the whole graph.

        Returns
        -------
        Domain
        """
        return Domain(
            tuple(
                Input(str(a), period=TAU) if a in self._arguments else domain.inputs[domain.axis(a)]
                for a in self[node]
            )
        )

    def each(self, setting: T | Mapping[str, T], name: str) -> dict[str, T]:
        """A setting for every node, from one value or from one for each."""
        if not isinstance(setting, Mapping):
            return dict.fromkeys(self, setting)
        if set(setting) != set(self):
            raise InputError(
                f"`{name}` has entries for {list(setting)}, but the nodes are {list(self)}. "
                "Give one for each."
            )
        return {node: setting[node] for node in self}

    def chain(self, slopes: Mapping[str, Floats]) -> dict[Argument, Any]:
        """The chain rule: the sink's slope in every node and input, from each node's own slopes.

        Upper bounds on the sizes of the slopes give upper bounds.
        """
        total: dict[Argument, Any] = {self.sink: 1.0}
        for node in reversed(self._arguments):
            for argument, slope in zip(self[node], slopes.get(node, ()), strict=False):
                total[argument] = total.get(argument, 0.0) + total[node] * slope
        return total

    def w_star_bound(self, norms: float | Mapping[str, float]) -> float:
        """A bound on the W* norm of any composition whose constituents have at most these norms.

        By the chain rule, a node's norm in the inputs is at most its own times its steepest
        argument's. This is attained when each node depends on that argument alone.

        Parameters
        ----------
        norms : float or dict of float
            A bound on the W* norm of every node, or of each.

        Returns
        -------
        float
            In units of y per radian, as `certify(w_star=...)` takes it.
        """
        bounds: dict[Argument, float] = {}
        for node, norm in self.each(norms, "norms").items():
            steepest = max(bounds.get(argument, 1.0) for argument in self[node])
            product = positive(norm, "norms", or_zero=True) * steepest
            bounds[node] = float(np.nextafter(product, np.inf))
        return bounds[self.sink]


def _read_arguments(node: object, arguments: Any) -> tuple[Argument, ...]:
    if not isinstance(node, str) or not node:
        raise InputError(f"The nodes of `graph` need names, as in {EXAMPLE}; not {node!r}.")
    listed = list(arguments) if isinstance(arguments, list | tuple | range | np.ndarray) else []
    if not listed or any(isinstance(a, bool) or not isinstance(a, str | Integral) for a in listed):
        raise InputError(
            f"Node {node!r} of `graph` needs a list of names and input numbers, not {arguments!r}."
        )
    read = tuple(str(a) if isinstance(a, str) else int(a) for a in listed)
    argument, count = Counter(read).most_common(1)[0]
    if count > 1:
        raise InputError(f"Node {node!r} of `graph` takes {argument!r} twice. List it once.")
    return read


def _children_first(children: Mapping[str, Sequence[Any]]) -> list[str]:
    """The nodes by level, and within a level by name, so equal graphs have the same order."""
    sorter = TopologicalSorter(children)
    try:
        sorter.prepare()
    except CycleError as error:
        raise InputError(
            f"`graph` has a cycle: {' -> '.join(error.args[1])}. No node may depend on itself."
        ) from None
    order: list[str] = []
    while ready := sorted(sorter.get_ready()):
        order += ready
        sorter.done(*ready)
    return order
