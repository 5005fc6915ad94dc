"""A composition of trigonometric polynomials along a graph: the paper's G-H_N."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mintorus.errors import InputError
from mintorus.networks.deep.graph import Argument, Arguments, Graph
from mintorus.runtime.arrays import EPS, TAU, Floats
from mintorus.torus.domain import Domain
from mintorus.torus.polynomial import TrigPolynomial

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mintorus.runtime.disk import FilePath
    from mintorus.torus.samples import Samples

SPANNING_POINTS = 2000  # random ones, which find the nodes' ranges in a picture without samples


@dataclass(frozen=True, eq=False, init=False)
class DeepNetwork:
    """A composition of polynomials along a graph: the model of `mt.fit(samples, "deep", ...)`.

    A parent reads the value of a child as an angle in radians. The sink's value is the output.

    Parameters
    ----------
    domain : Domain
        The inputs of the whole network.
    graph : Graph or dict
        Each node's arguments.
    nodes : dict of TrigPolynomial
        Each node's function, on `graph.domain_of(node, domain)`.

    Examples
    --------
    sin(3 sin x):

    >>> import mintorus as mt
    >>> domain, graph = mt.Domain.of(1, "2pi"), mt.Graph({"u": [0], "out": ["u"]})
    >>> sine = {"frequencies": [1], "cosine": [0], "sine": [1]}
    >>> u, out = (mt.TrigPolynomial.from_dict(graph.domain_of(n, domain), sine) for n in graph)
    >>> mt.DeepNetwork(domain, graph, {"u": 3 * u, "out": out}).gradient(0).round(9)
    array([3.])
    """

    kind: ClassVar[str] = "deep"

    domain: Domain
    graph: Graph
    _nodes: dict[str, TrigPolynomial]

    def __init__(
        self, domain: Domain, graph: Arguments, nodes: Mapping[str, TrigPolynomial]
    ) -> None:
        graph = Graph(graph).on(domain)
        ordered: dict[str, TrigPolynomial] = graph.each(dict(nodes), "nodes")
        for name, node in ordered.items():
            wanted = graph.domain_of(name, domain)
            if not isinstance(node, TrigPolynomial) or node.domain != wanted:
                raise InputError(
                    f"Node {name!r} must be a TrigPolynomial in {', '.join(wanted.names)}, on the "
                    "domain that graph.domain_of gives."
                )
        vars(self).update(domain=domain, graph=graph, _nodes=ordered)

    def __repr__(self) -> str:
        return f"<DeepNetwork {self.formula}: {self.size:,} coefficients>"

    @property
    def nodes(self) -> Mapping[str, TrigPolynomial]:
        """Each node's polynomial, with children before their parents."""
        return MappingProxyType(self._nodes)

    @property
    def formula(self) -> str:
        """The nodes and their arguments, as in "u(x1, x2), out(u, x3)"."""
        return ", ".join(f"{name}({', '.join(T.domain.names)})" for name, T in self.nodes.items())

    @property
    def size(self) -> int:
        """The number of real coefficients."""
        return sum(node.space.size for node in self.nodes.values())

    @property
    def degrees(self) -> dict[str, int]:
        """For each node, the least whole N whose H_N holds it."""
        return {
            name: math.isqrt((node.space.modes**2).sum(axis=1).max()) + 1
            for name, node in self.nodes.items()
        }

    # Values

    def __call__(self, x: ArrayLike) -> Floats:
        """The values at some points.

        Parameters
        ----------
        x : array_like or DataFrame
            Points in the user's units, with the inputs along the last axis.

        Returns
        -------
        ndarray or float
        """
        angles, shape = self.domain.locate(x)
        return self.at_angles(angles).reshape(shape)[()]

    def at_angles(self, angles: Floats) -> Floats:
        """The values at `angles` (M, q), in radians."""
        return self.trace(angles)[1][self.graph.sink]

    def node_values(self, x: ArrayLike) -> dict[str, Floats]:
        """The value of every node at some points.

        Parameters
        ----------
        x : array_like or DataFrame
            Points in the user's units, with the inputs along the last axis.

        Returns
        -------
        dict of ndarray
            In radians, but for the sink's, which are in the units of y.
        """
        angles, shape = self.domain.locate(x)
        values = self.trace(angles)[1]
        return {name: values[name].reshape(shape)[()] for name in self.graph}

    def trace(self, angles: Floats) -> tuple[dict[str, Floats], dict[Argument, Floats]]:
        """The angles that each node sees, which are the paper's C_v, and each node's values."""
        seen, values = {}, dict[Argument, Floats](enumerate(angles.T))
        for name, node in self.nodes.items():
            seen[name] = np.mod([values[a] for a in self.graph[name]], TAU).T
            values[name] = node.at_angles(seen[name])
        return seen, values

    def gradient(self, x: ArrayLike) -> Floats:
        """The first derivatives, in units of y per unit of each input.

        Parameters
        ----------
        x : array_like or DataFrame
            Points in the user's units, with the inputs along the last axis.

        Returns
        -------
        ndarray of shape (..., q)
        """
        angles, shape = self.domain.locate(x)
        seen = self.trace(angles)[0]
        slopes = self.graph.chain(
            {name: T.gradient(T.domain.from_angles(seen[name])).T for name, T in self.nodes.items()}
        )
        columns = [slopes.get(j, np.zeros(len(angles))) for j in range(self.domain.q)]
        return np.stack(columns, axis=-1).reshape(*shape, self.domain.q)

    def derivative(self, axis: int | str = 0) -> Callable[[ArrayLike], Floats]:
        """A partial derivative, in units of y per unit of that input.

        Parameters
        ----------
        axis : int or str, default 0
            The input, by position or by name.

        Returns
        -------
        callable
            A function of the points x.
        """
        j = self.domain.axis(axis)
        return lambda x: self.gradient(x)[..., j][()]

    # Bounds

    def node_norms(self) -> dict[str, tuple[float, float]]:
        """Rigorous bounds on the W* norm of each node, over its whole torus.

        Returns
        -------
        dict
            (lower, upper) for each node, in its own units per radian.
        """
        norms = {}
        for name, node in self.nodes.items():
            lower, upper = np.sum([each[:2] for each in node.slope_enclosures()], axis=0)
            norms[name] = (float(lower / self._safety), float(upper * self._safety))
        return norms

    def slope_bounds(self) -> Floats:
        """Bounds on the network's slopes, from the nodes' own by the chain rule.

        Returns
        -------
        ndarray of shape (q,)
            In units of y per radian of each input.
        """
        return np.array([self._gains.get(j, 0.0) for j in range(self.domain.q)]) * self._safety

    def propagate(self, errors: Mapping[str, float]) -> float:
        """How far the output can move if each node is replaced by a function within its error.

        Swapping the nodes one at a time, from the sources up, leaves only polynomials between each
        swap and the sink. So nothing is assumed about the slopes of the new functions.

        Parameters
        ----------
        errors : dict of float
            For each node, a bound on its change: in radians, or in the units of y for the sink.

        Returns
        -------
        float
            In the units of y.
        """
        return float(sum(self._gains[name] * errors[name] for name in self.graph) * self._safety)

    @cached_property
    def _gains(self) -> dict[Argument, float]:
        return self.graph.chain({name: T.slope_bounds() for name, T in self.nodes.items()})

    @cached_property
    def _safety(self) -> float:
        """Covers the rounding of one product and one sum of positive terms for each edge."""
        return 1 + 2 * EPS * (1 + sum(map(len, self.graph.values())))

    @cached_property
    def rounding(self) -> float:
        """A bound on the error of one computed value."""
        # Reducing a child's value to an angle is off by an ulp of 2 pi for each turn.
        reduced = {
            name: 2 * EPS * (np.abs(T.amplitudes).sum() + TAU) for name, T in self.nodes.items()
        }
        reduced[self.graph.sink] = 0.0
        return self.propagate({name: T.rounding + reduced[name] for name, T in self.nodes.items()})

    # Pictures and storage

    def plot(self, path: FilePath | None = None, samples: Samples | None = None) -> Figure:
        """Draw the graph, and each node's function.

        Parameters
        ----------
        path : str or Path, optional
            Where to save the picture.
        samples : Samples, optional
            Points to show as the nodes see them.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from mintorus.networks.deep.picture import plot_network

        anywhere = np.random.default_rng(0).uniform(0, TAU, (SPANNING_POINTS, self.domain.q))
        angles = anywhere if samples is None else self.domain.angles(samples.x)
        values = self.trace(angles)[1]
        values.update(enumerate(self.domain.from_angles(angles).T))
        return plot_network(self.graph, self.domain, self.nodes, values, samples is not None, path)

    def to_dict(self) -> dict[str, Any]:
        """The graph and each node's terms, as plain JSON values."""
        nodes = {name: node.to_dict() for name, node in self.nodes.items()}
        return {"graph": self.graph.to_dict(), "nodes": nodes}

    @classmethod
    def from_dict(cls, domain: Domain, record: dict[str, Any]) -> DeepNetwork:
        """The inverse of `to_dict`."""
        graph = Graph(record["graph"]).on(domain)
        nodes = {
            name: TrigPolynomial.from_dict(graph.domain_of(name, domain), terms)
            for name, terms in graph.each(dict(record["nodes"]), "nodes").items()
        }
        return cls(domain, graph, nodes)
