"""The estimator `deep-regularized`: R_{N,G} of (4.7), lowered by a sequence of linear programs."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from mintorus.errors import SolverError
from mintorus.networks.deep.descent import Node, Nodes, State, TrainingRows
from mintorus.networks.deep.estimator import Degrees, network_fit, with_search
from mintorus.networks.deep.graph import Arguments
from mintorus.networks.deep.training import Training
from mintorus.results.fit import Fit
from mintorus.runtime import progress
from mintorus.runtime.arrays import Floats
from mintorus.runtime.checks import positive, whole
from mintorus.runtime.limits import require_within
from mintorus.runtime.threads import blas_threads
from mintorus.torus.evaluation import design_matrix
from mintorus.torus.frequencies import Space
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples
from mintorus.torus.transforms import Grid

MAX_ENTRIES = 5_000_000  # of the dense matrices in one step's linear program
FIRST_RADIUS = 0.02  # of the trust region, in radians and in standard deviations of y
CONVERGED = 1e-4  # a step that predicts a smaller share of the objective ends the descent


def deep_regularized(
    samples: Samples,
    *,
    graph: Arguments,
    degree: Degrees,
    weight: float = 1,
    steps: int = 20,
    rounds: int = 8,
    held_out: float = 0.1,
    seed: int = 0,
) -> Fit:
    """Lower R_{N,G} = max_j |y_j - T(x_j)| + weight sum_v ||T_v||_W* / N_v, from `deep`'s fit."""
    training = Training(samples, graph, degree, held_out, seed)
    functional = GraphFunctional(training, positive(weight, "weight", or_zero=True))
    steps = whole(steps, "steps")
    with blas_threads():
        start = functional.embedded(training.search(rounds))
        before_refit = functional.descend(training.table(training.used), start, steps)
        everything = training.table(np.arange(len(samples)))
        nodes = functional.descend(everything, before_refit, math.ceil(steps / 4))
    settings = {"degree": degree, "weight": weight, "steps": steps, "rounds": rounds}
    settings |= {"held_out": held_out, "seed": seed}

    def described(nodes: Nodes, before_refit: Nodes) -> Fit:
        network, name = training.network(nodes), "deep-regularized"
        found = network_fit(network, samples, name, "local", settings, training.degrees, weight)
        return with_search(found, training, training.network(before_refit))

    first, fit = described(start, start), described(nodes, before_refit)
    findings = {
        "first_objective": first.objective,
        "first_held_out_rms": first.findings["held_out_rms"],
    }
    note = (
        "The convex steps began at objective {first_objective:.4g} and held-out RMS error "
        "{first_held_out_rms:.2g}. A lower objective often predicts worse."
    )
    notes = (*fit.notes, note.format(**findings))
    return replace(fit, solver="highs", findings={**findings, **fit.findings}, notes=notes)


class GraphFunctional:
    """R_{N,G} over the spread of y, with each W* norm taken on the 3N grid of Remark 3.5."""

    def __init__(self, training: Training, weight: float) -> None:
        graph, degrees = training.graph, training.degrees
        self.domains = {name: graph.domain_of(name, training.samples.domain) for name in graph}
        self.spaces = {name: Space.of(self.domains[name], degrees[name]) for name in graph}
        entries = sum(
            space.size * (len(training.samples) + space.q * math.prod(space.paper_grid()))
            for space in self.spaces.values()
        )
        remedy = "Choose a lower `degree`, or `estimator=deep`."
        require_within(entries, MAX_ENTRIES, "matrix entries in one convex step", remedy)
        self.slopes = {name: _grid_slopes(space) for name, space in self.spaces.items()}
        # The sink and the misfit are standardised here, and the other nodes are not.
        self.weights = {name: weight / degrees[name] / training.spread for name in graph}
        self.weights[graph.sink] = weight / degrees[graph.sink]

    def embedded(self, nodes: Nodes) -> Nodes:
        """The same polynomials, written in the whole of each H_N."""
        full = {}
        for name, space in self.spaces.items():
            domain, node = self.domains[name], nodes[name]
            zero = TrigPolynomial(domain, space, np.zeros(space.size))
            padded = zero + TrigPolynomial(domain, node.space, node.coefficients)
            full[name] = Node(space, padded.coefficients, np.ones(space.size))
        return full

    def terms(self, state: State, step: Any) -> list[tuple[float, Any]]:
        """R_{N,G} after `step` as (weight, vector) pairs, to be summed as weight * sup |vector|.

        The network's output is linearised in the step, so this is exact for a step of zero.
        """
        misfit = (state.residuals - state.jacobian().T @ step) / state.table.weights
        return [(1.0, misfit)] + [
            (self.weights[name], slopes @ (node.coefficients + step[state.parts[name]]))
            for name, node in state.nodes.items()
            for slopes in self.slopes[name]
        ]

    def value(self, state: State) -> float:
        terms = self.terms(state, np.zeros(len(state.coefficients)))
        return float(sum(weight * np.abs(vector).max() for weight, vector in terms))

    def convex_step(self, state: State, radius: float) -> tuple[Floats, float]:
        """The best step of at most `radius` in each coefficient, and the value it predicts."""
        step = cp.Variable(len(state.coefficients), bounds=[-radius, radius])
        weights, vectors = zip(*self.terms(state, step), strict=True)
        sups = cp.Variable(len(vectors))
        bounded = [sign * vector <= sups[i] for i, vector in enumerate(vectors) for sign in (1, -1)]
        predicted = _solved(cp.Problem(cp.Minimize(np.array(weights) @ sups), bounded))
        return step.value, predicted

    def descend(self, table: TrainingRows, nodes: Nodes, steps: int) -> Nodes:
        """Take convex steps in a trust region, and keep those that lower the true R_{N,G}."""
        state, radius = State(table, nodes), FIRST_RADIUS
        value = self.value(state)
        for done in range(steps):
            progress.report("convex steps", done, steps)
            step, predicted = self.convex_step(state, radius)
            if value - predicted <= CONVERGED * value:
                break
            trial = state.moved(step)
            reached = self.value(trial)
            gain_ratio = (value - reached) / (value - predicted)
            if reached < value:
                state, value = trial, reached
            radius *= 2 if gain_ratio > 0.75 else 1 if gain_ratio > 0.25 else 0.25
        return state.nodes


def _grid_slopes(space: Space) -> list[Floats]:
    """For each argument, the matrix from coefficients to the slopes on the grid."""
    angles = Grid(space.paper_grid()).angles
    return [design_matrix(space, angles, orders) for orders in np.eye(space.q, dtype=int).tolist()]


def _solved(problem: cp.Problem) -> float:
    try:
        problem.solve(solver=cp.HIGHS)
    except cp.SolverError as error:
        raise SolverError(f"HiGHS failed in a convex step: {error} Use `estimator=deep`.") from None
    if problem.status != cp.OPTIMAL:
        raise SolverError(f"HiGHS ended a convex step as {problem.status}. Use `estimator=deep`.")
    return float(problem.value)
