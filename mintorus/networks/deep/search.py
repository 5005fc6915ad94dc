"""The search for the right basin, at low degree and in single precision.

The usual wrong minimum has a *folded* node: one that gives the same value at places where the true
constituent differs. A move changes one node, rebuilds those above it, and descends again:

unfold  A folded node has the right level sets, so take the smoothest function that shares them.
mix     The residual holds the lost part of the constituent, times functions of the node's
        neighbours in the graph. Extract that part, and add it to the node.
redraw  Extract a whole new node from y in the same way.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import cycle

import numpy as np
from scipy.linalg import eigh

from mintorus.networks.deep.descent import (
    Descent,
    Node,
    Nodes,
    State,
    TrainingRows,
    ridge,
    roughness_of,
)
from mintorus.runtime import progress
from mintorus.runtime.arrays import TAU, Floats
from mintorus.torus.evaluation import design_matrix
from mintorus.torus.frequencies import Space

PENALTY_WEIGHT = 12.0  # more than the prior's own penalty, which leaves fewer wrong minima
STEPS = 30  # in one descent
LEAST_PROGRESS = 0.03  # a smaller fall in the score is the same minimum again
SOLVED = 1e-4  # no wrong minimum of low degree leaves so small a share of the variance
CONSTANT_VARIANCE = 100.0  # the prior variance of a constant
MOVES = {"unfold": 0.3, "mix": 0.5, "redraw": 0.2}  # how often each is made
REFIT_CHANCE = 0.6  # that the nodes above a move are fitted to their old values, not redrawn
DIRECTIONS = 3  # leading singular vectors from which a move draws


class BasinSearch:
    """Iterated local search on `table`, with each node in its one of `spaces`.

    A new node's values have the standard deviation `spread`, in radians.
    """

    def __init__(
        self,
        table: TrainingRows,
        spaces: Mapping[str, Space],
        spread: float,
        rng: np.random.Generator,
    ) -> None:
        self.table, self.graph, self.spread, self.rng = table, table.graph, spread, rng
        self.zero_nodes = {name: _zero_node(spaces[name]) for name in self.graph}

    def run(self, start: Mapping[str, Floats], patience: int) -> State:
        """Start with the nodes near the values `start`, or at random where it has none.

        It ends once each hidden node has been moved `patience` times in a row without progress.
        """
        best = Descent(self.table, PENALTY_WEIGHT).run(self._build({}, start), STEPS)
        hidden, idle = list(self.graph)[:-1], 0
        for name in cycle(hidden):
            if idle >= patience * len(hidden) or best.mean_square < SOLVED:
                break
            progress.report(f"moving nodes: {best.mean_square:.2%} of the variance is unexplained")
            state = Descent(self.table, PENALTY_WEIGHT).run(
                self._move(best, name), STEPS, best.score
            )
            idle = 0 if state.score < best.score - LEAST_PROGRESS else idle + 1
            best = min(best, state, key=lambda each: each.score)
        return best

    def _move(self, state: State, name: str) -> Nodes:
        """A new start, with the node `name` changed and the nodes that depend on it rebuilt."""
        kind = self.rng.choice(list(MOVES), p=list(MOVES.values()))
        if kind == "unfold":
            values = self._unfolded(state, name)
        elif kind == "mix":
            lost = _standard(self._explaining(state, name, state.residuals))
            values = lost + self.rng.uniform(0, 1.5) * _standard(state.values[name])
        else:
            values = self._explaining(state, name, self.table.y)
        above = self.graph.ancestors(name)
        again = [a for a in self._beside(name) if isinstance(a, str)]
        if self.rng.random() < REFIT_CHANCE:
            again += above
        targets = {node: state.values[node] for node in again} | {
            name: self.spread * _standard(values)
        }
        kept = {n: node for n, node in state.nodes.items() if n not in above and n not in targets}
        return self._build(kept, targets)

    def _unfolded(self, state: State, name: str) -> Floats:
        """The values of a smooth function with nearly the same level sets as a node.

        It has the most variance for its slopes along those sets, plus a little of its roughness.
        """
        node, basis = state.nodes[name], state.bases[name][:-1]  # without the constant
        angles = np.column_stack([state.values[argument] for argument in self.graph[name]])
        units = np.eye(node.space.q, dtype=int).tolist()
        slopes = np.array(
            [design_matrix(node.space, angles, u)[:, :-1] for u in units], basis.dtype
        )
        normals = slopes @ node.coefficients[:-1].astype(basis.dtype)
        normals /= np.sqrt(np.mean(np.sum(normals**2, axis=0))) or 1.0
        # Lagrange's identity: |n x g|^2 = |n|^2 |g|^2 - (n . g)^2.
        whole = (np.linalg.norm(normals, axis=0)[:, None] * slopes).reshape(-1, len(basis))
        across = np.einsum("jm,jmn->mn", normals, slopes)
        roughness = 10 ** self.rng.uniform(-2.5, -1) * len(angles) * roughness_of(node.space)[:-1]
        cost = whole.T @ whole - across.T @ across + np.diag(roughness)
        centred = basis - basis.mean(axis=1, keepdims=True)
        leading = eigh(centred @ centred.T, cost)[1].T[-2:]
        return leading[0 if self.rng.random() < 0.3 else -1].astype(basis.dtype) @ basis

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
        others = ridge(others @ others.T, 1e-3 * rows).half_solve(others)
        others = others.astype(signal.dtype)
        signal = signal - (others @ signal) @ others
        basis = state.bases[name]
        factor = ridge(basis @ basis.T, 0.02 * rows / state.nodes[name].variances)
        products = factor.half_solve(basis @ (others * signal).T)
        vectors, sizes, _ = np.linalg.svd(products, full_matrices=False)
        drawn = (sizes * self.rng.normal(size=len(sizes)))[:DIRECTIONS]
        coefficients = factor.half_solve(vectors[:, :DIRECTIONS], transposed=True) @ drawn
        return coefficients.astype(basis.dtype) @ basis

    def _build(self, kept: Nodes, targets: Mapping[str, Floats]) -> Nodes:
        """The nodes `kept`, and new ones fitted to `targets` or to a guess. The sink is zero."""
        values, nodes = self.table.inputs(), self.zero_nodes | kept
        for name, node in list(nodes.items())[:-1]:
            basis = self.table.basis(name, node.space, values)
            if name not in kept:
                target, noise = (targets[name], 0.01) if name in targets else (self._guess(), 10)
                coefficients = ridge(basis @ basis.T, noise / node.variances).solve(basis @ target)
                if not any(name in self.graph[parent] for parent in kept):
                    fitted = coefficients.astype(basis.dtype) @ basis
                    coefficients[-1] -= fitted.mean()
                    coefficients *= self.spread / _deviation(fitted)
                nodes[name] = replace(node, coefficients=coefficients)
            values[name] = nodes[name].coefficients.astype(basis.dtype) @ basis
        return nodes

    def _guess(self) -> Floats:
        """y or a function of it. In a tree, its mean given a node's inputs depends on that node."""
        if self.rng.random() < 0.5:
            return self.table.y
        return np.cos(1.5 * self.rng.normal() * self.table.y + self.rng.uniform(0, TAU))


def _zero_node(space: Space) -> Node:
    """Zero, with the prior of a Sobolev norm of order two."""
    variances = 4 / roughness_of(space) ** 2
    variances[-1] = CONSTANT_VARIANCE
    return Node(space, np.zeros(space.size), variances)


def _deviation(values: Floats) -> float:
    """The standard deviation, kept above rounding so that a constant is not blown up."""
    return float(values.std() + 1e-5 * np.abs(values).max()) or 1.0


def _standard(values: Floats) -> Floats:
    return (values - values.mean()) / _deviation(values)
