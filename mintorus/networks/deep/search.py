"""The search for the right basin, at low degree and in single precision.

The usual wrong minimum has a *folded* node: one that gives the same value at places where the true
constituent differs. The residual then holds the lost part of that constituent, times functions of
the node's neighbours in the graph. A move extracts it, mixes it into the node, and descends again.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import cycle

import numpy as np
from scipy.linalg import solve_triangular

from mintorus.networks.deep.descent import (
    Descent,
    Node,
    Nodes,
    State,
    Table,
    factor,
    roughness_of,
    solve,
)
from mintorus.torus.arrays import TAU, Floats
from mintorus.torus.frequencies import Space

SPREAD = 0.4  # the standard deviation of a new node, in radians: its parent starts nearly linear
CAUTION = 4.0  # a penalty above the evidence's leaves fewer wrong minima
STEPS = 30  # in one descent
PROGRESS = 0.03  # a smaller fall in the score is the same minimum again
FOUND = 1e-4  # no wrong minimum of low degree leaves so small a share of the variance
FREE = 100.0  # the prior variance of a constant
# How often a move keeps part of the old node, and how often it keeps the nodes above.
MIXING, KEEPING = 0.7, 0.3
DIRECTIONS = 3  # leading singular vectors from which a move draws


class Search:
    """Iterated local search on `table`, with each node in its one of `spaces`."""

    def __init__(self, table: Table, spaces: Mapping[str, Space], rng: np.random.Generator) -> None:
        self.table, self.graph, self.rng = table, table.graph, rng
        self.blank = {name: _blank(spaces[name]) for name in self.graph}

    def run(self, start: Mapping[str, Floats], patience: int) -> State:
        """Start with the nodes near the values `start`, or afresh where it has none.

        It ends once each hidden node has been moved `patience` times in a row without progress.
        """
        best = Descent(self.table, CAUTION).run(self._build({}, start), STEPS)
        hidden, idle = list(self.graph)[:-1], 0
        for name in cycle(hidden):
            if idle >= patience * len(hidden) or best.mean_square < FOUND:
                break
            state = Descent(self.table, CAUTION).run(self._move(best, name), STEPS, best.score)
            idle = 0 if state.score < best.score - PROGRESS else idle + 1
            best = min(best, state, key=lambda each: each.score)
        return best

    def _move(self, state: State, name: str) -> Nodes:
        """A new start, with the node `name` changed and the nodes that depend on it rebuilt."""
        if self.rng.random() < MIXING:
            lost = _standard(self._explaining(state, name, state.residuals))
            values = lost + self.rng.uniform(0, 1.5) * _standard(state.values[name])
        else:
            values = self._explaining(state, name, self.table.y)
        above = self.graph.ancestors(name)
        again = [a for a in self._beside(name) if isinstance(a, str)]
        if self.rng.random() < KEEPING:
            again += above
        targets = {node: state.values[node] for node in again} | {name: SPREAD * _standard(values)}
        kept = {n: node for n, node in state.nodes.items() if n not in above and n not in targets}
        return self._build(kept, targets)

    def _beside(self, name: str) -> list[int | str]:
        """What the value of a node meets on its way to the sink."""
        path = [name, *self.graph.ancestors(name)]
        return list(dict.fromkeys(a for n in path[1:] for a in self.graph[n] if a not in path))

    def _explaining(self, state: State, name: str, signal: Floats) -> Floats:
        """Values for a node which, times functions of what is beside it, explain `signal`."""
        rows, features = len(signal), [np.ones_like(signal)]
        for argument in self._beside(name):
            values = state.values[argument]
            angles = 0.7 * _standard(values) if isinstance(argument, str) else values
            features += [wave(k * angles) for k in (1, 2) for wave in (np.cos, np.sin)]
        others = np.array(features)
        others = solve_triangular(factor(others @ others.T, 1e-3 * rows), others, lower=True)
        others = others.astype(signal.dtype)
        signal = signal - (others @ signal) @ others
        basis = state.bases[name]
        lower = factor(basis @ basis.T, 0.02 * rows / state.nodes[name].variances)
        products = solve_triangular(lower, basis @ (others * signal).T, lower=True)
        vectors, sizes, _ = np.linalg.svd(products, full_matrices=False)
        drawn = (sizes * self.rng.normal(size=len(sizes)))[:DIRECTIONS]
        coefficients = solve_triangular(lower.T, vectors[:, :DIRECTIONS] @ drawn)
        return coefficients.astype(basis.dtype) @ basis

    def _build(self, kept: Nodes, targets: Mapping[str, Floats]) -> Nodes:
        """The nodes `kept`, and new ones fitted to `targets` or to a guess. The sink is zero."""
        values, nodes = self.table.inputs(), self.blank | kept
        for name, node in list(nodes.items())[:-1]:
            basis = self.table.basis(name, node.space, values)
            if name not in kept:
                target, ridge = (targets[name], 0.01) if name in targets else (self._guess(), 10)
                coefficients = solve(basis @ basis.T, ridge / node.variances, basis @ target)
                if not any(name in self.graph[parent] for parent in kept):
                    fitted = coefficients.astype(basis.dtype) @ basis
                    coefficients[-1] -= fitted.mean()
                    coefficients *= SPREAD / _deviation(fitted)
                nodes[name] = replace(node, coefficients=coefficients)
            values[name] = nodes[name].coefficients.astype(basis.dtype) @ basis
        return nodes

    def _guess(self) -> Floats:
        """y or a function of it. In a tree, its mean given a node's inputs depends on that node."""
        if self.rng.random() < 0.5:
            return self.table.y
        return np.cos(1.5 * self.rng.normal() * self.table.y + self.rng.uniform(0, TAU))


def _blank(space: Space) -> Node:
    """Zero, with the prior of a Sobolev norm of order two."""
    variances = 4 / roughness_of(space) ** 2
    variances[-1] = FREE
    return Node(space, np.zeros(space.size), variances)


def _deviation(values: Floats) -> float:
    """The standard deviation, kept above rounding so that a constant is not blown up."""
    return float(values.std() + 1e-5 * np.abs(values).max()) or 1.0


def _standard(values: Floats) -> Floats:
    return (values - values.mean()) / _deviation(values)
