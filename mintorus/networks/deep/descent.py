"""Penalised least squares over all the nodes of a network at once, by Levenberg-Marquardt.

The penalty is that of a Gaussian prior on each coefficient. It is weighted by the current mean
squared residual, so it is strong while the fit is poor and fades as the fit becomes exact.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from mintorus.linalg.cholesky import Cholesky, plus_diagonal
from mintorus.networks.deep.graph import Argument, Graph
from mintorus.runtime.arrays import Floats
from mintorus.torus.evaluation import design_matrix
from mintorus.torus.frequencies import Space

FIRST_DAMPING = 1e-2
MOST_REJECTIONS = 8  # steps rejected in a row, each with five times the damping, before giving up
LEAST_GAIN = 0.003  # two steps in a row that save a smaller share of the objective end a run
LOOKAHEAD = 25  # a run ends if this many more steps like its last would not beat the incumbent


@dataclass(frozen=True)
class Node:
    """One node's polynomial, and the prior variance of each coefficient."""

    space: Space
    coefficients: Floats
    variances: Floats


Nodes = dict[str, Node]


class TrainingRows:
    """Standardised training rows. In single precision, all work on them is in single precision."""

    def __init__(self, graph: Graph, angles: Floats, y: Floats, weights: Floats, dtype: Any):
        self.graph, self.dtype = graph, dtype
        self.angles = np.ascontiguousarray(angles.T, dtype)
        self.y, self.weights = y.astype(dtype), weights.astype(dtype)
        self._sources: dict[str, tuple[Space, Floats]] = {}

    def __len__(self) -> int:
        return len(self.y)

    def basis(self, name: str, space: Space, values: dict[Argument, Floats]) -> Floats:
        """The basis of a node at its arguments' `values`, (coefficients, rows)."""
        kept = self._sources.get(name)
        if kept and kept[0] is space:
            return kept[1]
        basis = waves(space, np.array([values[argument] for argument in self.graph[name]]))
        if not self.graph.children(name):
            self._sources[name] = (space, basis)
        return basis

    def inputs(self) -> dict[Argument, Floats]:
        return dict(enumerate(self.angles))


def waves(space: Space, angles: Floats) -> Floats:
    """The transposed design matrix at `angles` (q, M), in their precision."""
    if angles.dtype == np.float64 or space.even:
        return np.ascontiguousarray(design_matrix(space, angles.T).T, angles.dtype)
    # Single-precision cosines are vectorised, and several times faster than any table.
    phases = space.frequencies.astype(angles.dtype) @ angles
    phases[1::2] -= np.pi / 2  # the sines
    return np.cos(phases, out=phases)


def ridge(gram: Floats, diagonal: Floats | float) -> Cholesky:
    """The factor of a Gram matrix plus a diagonal, raised above the Gram matrix's rounding.

    Forming that matrix is most of the work, so callers do it once, in the data's precision.
    """
    rounding = 4 * np.finfo(gram.dtype).eps * gram.diagonal().astype(float)
    return Cholesky(lambda: plus_diagonal(gram, diagonal + rounding), shift=0)


class State:
    """A network evaluated on a table. Given a `noise` variance, the sink is first refitted."""

    def __init__(self, table: TrainingRows, nodes: Nodes, noise: float | None = None) -> None:
        self.table, self.nodes = table, dict(nodes)
        self.values = table.inputs()
        self.bases: dict[str, Floats] = {}
        for name, node in nodes.items():
            basis = self.bases[name] = table.basis(name, node.space, self.values)
            if noise is not None and name == table.graph.sink:
                node = self.nodes[name] = self._refitted(node, basis, noise)
            self.values[name] = node.coefficients.astype(table.dtype) @ basis
        self.residuals = table.weights * (table.y - self.values[table.graph.sink])
        self.misfit = float(self.residuals @ self.residuals)
        self.coefficients = np.concatenate([node.coefficients for node in self.nodes.values()])
        self.variances = np.concatenate([node.variances for node in self.nodes.values()])
        self.penalty = float(self.coefficients**2 @ (1 / self.variances))

    def _refitted(self, sink: Node, basis: Floats, noise: float) -> Node:
        table, precision = self.table, noise / sink.variances
        rows = basis * table.weights
        residuals = table.weights * table.y - sink.coefficients.astype(table.dtype) @ rows
        step = ridge(rows @ rows.T, precision).solve(
            rows @ residuals - precision * sink.coefficients
        )
        return replace(sink, coefficients=sink.coefficients + step)

    @property
    def mean_square(self) -> float:
        return self.misfit / len(self.table) + float(np.finfo(self.table.dtype).eps) ** 2

    @property
    def score(self) -> float:
        """Minus twice the log posterior per row, with the noise level at its likeliest."""
        return math.log(self.mean_square) + self.penalty / len(self.table)

    @cached_property
    def parts(self) -> dict[str, slice]:
        """Where each node's coefficients stand among all."""
        ends = accumulate((node.space.size for node in self.nodes.values()), initial=0)
        return {name: slice(*span) for name, span in zip(self.nodes, pairwise(ends), strict=True)}

    def sensitivities(self) -> dict[Argument, Floats]:
        """The slope of the output in each node's value, at each row."""
        graph, slopes = self.table.graph, {}
        for name, node in self.nodes.items():
            if graph.children(name):
                turned = 1j * node.space.modes.T * node.space.amplitudes(node.coefficients)
                derivatives = [node.space.coefficients(amplitudes) for amplitudes in turned]
                slopes[name] = np.array(derivatives, self.table.dtype) @ self.bases[name]
        return graph.chain(slopes)

    def jacobian(self) -> Floats:
        """The slope of the weighted output in each coefficient, (coefficients, rows)."""
        sensitivities = self.sensitivities()
        jacobian = np.empty((len(self.coefficients), len(self.table)), self.table.dtype)
        for name, part in self.parts.items():
            np.multiply(self.bases[name], sensitivities[name] * self.table.weights, jacobian[part])
        return jacobian

    def moved(self, step: Floats, noise: float | None = None) -> State:
        nodes = {
            name: replace(node, coefficients=node.coefficients + step[self.parts[name]])
            for name, node in self.nodes.items()
        }
        return State(self.table, nodes, noise)


class Descent:
    """Damped Gauss-Newton steps on a table. `penalty_weight` multiplies the penalty."""

    def __init__(self, table: TrainingRows, penalty_weight: float = 1.0) -> None:
        self.table, self.penalty_weight = table, penalty_weight
        self.damping = FIRST_DAMPING

    def run(self, nodes: Nodes, steps: int, incumbent: float = math.inf) -> State:
        """Step until little is gained, or until the score `incumbent` is out of reach."""
        self.damping = min(3 * self.damping, FIRST_DAMPING)
        noise = self.penalty_weight * min(State(self.table, nodes).mean_square, 1.0)
        state, slow = State(self.table, nodes, noise), 0
        for step in range(steps):
            state, gain = self._step(state)
            slow = slow + 1 if gain < LEAST_GAIN else 0
            if not gain or slow == 2 or (step > 2 and state.score - LOOKAHEAD * gain > incumbent):
                break
        return state

    def _step(self, state: State) -> tuple[State, float]:
        """The next state, and the share of the objective that it saves."""
        noise = self.penalty_weight * state.mean_square
        objective = state.misfit + noise * state.penalty
        jacobian, precision = state.jacobian(), noise / state.variances
        gram = jacobian @ jacobian.T
        descent = jacobian @ state.residuals - precision * state.coefficients
        # High frequencies are damped more, so that a poor start does not fit them first.
        roughness = np.concatenate([roughness_of(node.space) for node in state.nodes.values()])
        for _ in range(MOST_REJECTIONS):
            step = ridge(gram, precision + self.damping * state.misfit * roughness).solve(descent)
            # Variable projection: the output is linear in the sink, so that is refitted exactly.
            # This follows the curved valleys in which a parent undoes a distortion of its child.
            trial = state.moved(step, noise)
            if (saved := objective - trial.misfit - noise * trial.penalty) > 0:
                self.damping /= 3
                return trial, saved / objective
            self.damping *= 5
        return state, 0.0


def roughness_of(space: Space) -> Floats:
    return 1.0 + (space.frequencies**2).sum(axis=1)
