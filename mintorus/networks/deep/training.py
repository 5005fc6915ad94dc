"""Rounds of search and growth, judged on samples that are held out."""

from __future__ import annotations

import math
from itertools import count, cycle
from typing import Any

import numpy as np

from mintorus import progress
from mintorus.errors import InputError
from mintorus.limits import require_within
from mintorus.networks.deep.descent import Descent, Nodes, State, Table
from mintorus.networks.deep.graph import Graph
from mintorus.networks.deep.growth import refine
from mintorus.networks.deep.model import DeepNetwork
from mintorus.networks.deep.search import Search
from mintorus.torus.arrays import Floats, Ints, positive
from mintorus.torus.calculus.grids import whole
from mintorus.torus.frequencies import Space
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples

LEAST_ROWS, MAX_ROWS = 20, 100_000
GROWTH_ROWS = 10_000  # further rows join once the best round is known
SEARCH_ROWS_PER_COEFFICIENT = 10
# For each round, the degrees at which sources and other nodes are searched.
SCREENS = [(4, 3), (4, 4), (3, 3), (4, 5), (4, 3), (5, 4)]
LARGEST_SOURCE, LARGEST_PARENT = 140, 70  # coefficients of one node in the search
PATIENCE = 6  # in the first round, which is usually enough; twice that later
SOLVED = 1e-4  # of the spread of y: an RMS error that ends the search
AGREEING, AGREEMENT = 4, 1.03  # so many rounds within this factor of the best: the rest is noise


class Training:
    """The samples in random order, standardised, with the share `held_out` set aside."""

    def __init__(
        self, samples: Samples, graph: Any, degree: Any, held_out: float, seed: int
    ) -> None:
        self.samples, self.graph = samples, Graph(graph).on(samples.domain)
        self.degrees = read_degrees(self.graph, degree)
        require_within(len(samples), MAX_ROWS, "rows for a deep network", "Thin the samples first.")
        if len(samples) < LEAST_ROWS:
            raise InputError(
                f"A deep network needs at least {LEAST_ROWS} samples, and there are "
                f"{len(samples)}. Use `estimator=smooth`."
            )
        if positive(held_out, "held_out") > 0.5:
            raise InputError(f"`held_out` is a share of the samples up to 0.5, not {held_out}.")
        self.rng = np.random.default_rng(whole(seed, "seed", 0))
        order = self.rng.permutation(len(samples))
        self.held, self.used = np.split(order, [math.ceil(held_out * len(samples))])
        # Dividing by the range first keeps squares of very large or small values finite.
        unit = (samples.y - samples.centre) / samples.scale
        self.centre = samples.centre + samples.scale * float(unit.mean())
        self.spread = samples.scale * (float(unit.std()) or 1.0)
        self.rounds = 0

    def table(self, rows: Ints, dtype: Any = float) -> Table:
        samples = self.samples
        weights = np.ones(len(rows))
        if samples.sigma is not None:
            weights = samples.sigma[rows].min() / samples.sigma[rows]
            weights /= np.sqrt(np.mean(weights**2))
        y = (samples.y[rows] - self.centre) / self.spread
        return Table(self.graph, samples.angles[rows], y, weights, dtype)

    def search(self, rounds: int) -> Nodes:
        """The round with the least held-out error. Every second one starts from the best so far."""
        table, held = self.table(self.used[:GROWTH_ROWS]), self.table(self.held)
        results: list[tuple[float, State]] = []
        for number, screen in zip(range(whole(rounds, "rounds")), cycle(SCREENS)):
            progress.report("searching for a network", number, rounds)
            start = results[0][1] if number % 2 else None
            found = self._screened(screen, start, PATIENCE * (2 if number else 1))
            state, estimate = refine(table, found.nodes, self.degrees)
            results.append((math.sqrt(State(held, state.nodes).mean_square), state))
            results.sort(key=lambda result: result[0])
            self.rounds = number + 1
            agreeing = sum(error <= AGREEMENT * results[0][0] for error, _ in results)
            if (estimate < SOLVED and results[0][1] is state) or agreeing >= AGREEING:
                break
        nodes = results[0][1].nodes
        if len(self.used) > GROWTH_ROWS:
            nodes = refine(self.table(self.used), nodes, self.degrees, stages=3)[0].nodes
        return nodes

    def _screened(self, screen: tuple[int, int], start: State | None, patience: int) -> State:
        spaces = {name: self._screening_space(name, *screen) for name in self.graph}
        size = sum(space.size for space in spaces.values())
        rows = self.used[: min(SEARCH_ROWS_PER_COEFFICIENT * size, GROWTH_ROWS)]
        values = {n: start.values[n][: len(rows)].astype(np.float32) for n in self.graph if start}
        return Search(self.table(rows, np.float32), spaces, self.rng).run(values, patience)

    def _screening_space(self, name: str, of_source: int, of_parent: int) -> Space:
        """The largest ball of frequencies within the degree and the size for such a node."""
        degree, size = of_source, LARGEST_SOURCE
        if self.graph.children(name):
            degree, size = of_parent, LARGEST_PARENT
        domain = self.graph.domain_of(name, self.samples.domain)
        space = Space.of(domain, math.sqrt(1.5))
        for square in count(2):
            if square >= min(degree, self.degrees[name]) ** 2:
                break
            wider = Space.of(domain, math.sqrt(square + 0.5))
            if wider.size > min(size, len(self.used) / len(self.graph)):
                break
            space = wider
        return space

    def with_held_out(self, nodes: Nodes) -> Nodes:
        """The same network, fitted to all the samples."""
        return Descent(self.table(np.arange(len(self.samples)))).run(nodes, steps=8).nodes

    def network(self, nodes: Nodes) -> DeepNetwork:
        """The nodes as a model in the user's units."""
        domain, sink = self.samples.domain, self.graph.sink
        polynomials = {
            name: TrigPolynomial(self.graph.domain_of(name, domain), node.space, node.coefficients)
            for name, node in nodes.items()
        }
        polynomials[sink] = polynomials[sink] * self.spread + self.centre
        return DeepNetwork(domain, self.graph, polynomials)

    def held_out_errors(self, network: DeepNetwork) -> Floats:
        return self.samples.y[self.held] - network.at_angles(self.samples.angles[self.held])


def read_degrees(graph: Graph, degree: Any) -> dict[str, float]:
    """N_v for each node, from one number or one for each. It is infinite if not given."""
    if degree is None:
        return dict.fromkeys(graph, math.inf)
    degrees = {name: positive(N, "degree") for name, N in graph.each(degree, "degree").items()}
    if min(degrees.values()) <= 1:
        raise InputError("A node of degree 1 is a constant. Give `degree=2` or more.")
    return degrees
