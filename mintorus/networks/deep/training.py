"""Rounds of search and growth, judged on samples that are held out."""

from __future__ import annotations

import math
from functools import cached_property
from itertools import count, cycle
from typing import Any, NamedTuple

import numpy as np

from mintorus.errors import InputError
from mintorus.networks.deep.descent import Descent, Nodes, State, TrainingRows
from mintorus.networks.deep.graph import Argument, Arguments, Graph
from mintorus.networks.deep.growth import ModeLimit, refine
from mintorus.networks.deep.holdout import split
from mintorus.networks.deep.model import DeepNetwork
from mintorus.networks.deep.search import BasinSearch
from mintorus.runtime import progress
from mintorus.runtime.arrays import Floats, Ints
from mintorus.runtime.checks import positive, whole
from mintorus.runtime.limits import require_within
from mintorus.torus.frequencies import Space
from mintorus.torus.geometry import PointSet
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples

LEAST_ROWS, MAX_ROWS = 20, 100_000
GROWTH_ROWS = 10_000  # further rows join once the best round is known
SEARCH_ROWS_PER_COEFFICIENT = 10
LARGEST_PARENT = 70  # coefficients in the search, of a node that is not a source
# RMS errors, over the standard deviation of y: one that ends the search, and one that is suspect.
SOLVED, POOR = 1e-4, 0.02
WORTHWHILE = 0.8  # a round gains if it shrinks the held-out error to this share
AGREEING, AGREEMENT = 5, 1.03  # so many rounds within this factor of the best: the rest is noise


class SearchSettings(NamedTuple):
    """How one round searches."""

    source_degree: float
    parent_degree: float
    spread: float  # of a new node: with a small one, its parent starts nearly linear
    largest_source: int = 330  # coefficients: H_3 in four inputs fits
    patience: int = 10


# The first is cheap, and usually enough. Later ones suit parents that oscillate more.
SCHEDULE = [
    SearchSettings(4, 3, 0.4, largest_source=140, patience=5),
    SearchSettings(4, 4, 0.5),
    SearchSettings(7, 3, 0.6),
    SearchSettings(4, 4, 0.9),
    SearchSettings(4, 3, 1.2),
    SearchSettings(5, 5, 0.7),
]


class Training:
    """The samples in random order, standardised, with the share `held_out` set aside."""

    def __init__(
        self, samples: Samples, graph: Arguments, degree: Any, held_out: float, seed: int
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
        self.used, self.held, self.untested = split(self.graph, samples.angles, held_out, self.rng)
        # Dividing by the range first keeps squares of very large or small values finite.
        unit = (samples.y - samples.centre) / samples.scale
        self.centre = samples.centre + samples.scale * float(unit.mean())
        self.spread = samples.scale * (float(unit.std()) or 1.0)
        self.rounds = 0

    @cached_property
    def limits(self) -> dict[str, ModeLimit]:
        """On a grid, frequencies above half the number of nodes are aliases of lower ones."""
        extents: dict[Argument, float] = {}
        for j, column in enumerate(self.samples.angles.T):
            levels = len(PointSet(column[:, None]).distinct)
            extents[j] = max(levels - 1 if j in self.samples.domain.even else levels // 2, 1)
        return {
            name: ModeLimit(
                self.degrees[name], np.array([extents.get(a, math.inf) for a in listed])
            )
            for name, listed in self.graph.items()
        }

    def table(self, rows: Ints, dtype: Any = float) -> TrainingRows:
        samples = self.samples
        weights = np.ones(len(rows))
        if samples.sigma is not None:
            weights = samples.sigma[rows].min() / samples.sigma[rows]
            weights /= np.sqrt(np.mean(weights**2))
        y = (samples.y[rows] - self.centre) / self.spread
        return TrainingRows(self.graph, samples.angles[rows], y, weights, dtype)

    def search(self, rounds: int) -> Nodes:
        """The round with the least held-out error.

        A round starts from the best so far, unless that is poor and was just tried to no effect.
        """
        table, held = self.table(self.used[:GROWTH_ROWS]), self.table(self.held)
        errors: list[float] = []
        start: State | None = None
        for number, settings in zip(range(whole(rounds, "rounds")), cycle(SCHEDULE)):
            progress.report("searching for a network", number, rounds)
            state, estimate = refine(table, self._searched(settings, start).nodes, self.limits)
            errors.append(math.sqrt(State(held, state.nodes).mean_square))
            if errors[-1] == min(errors):
                best, solved = state, estimate < SOLVED and errors[-1] < POOR
            if solved or _converged(errors):
                break
            restart = start is not None and min(errors) > POOR and not _gained(errors, 1)
            start = None if restart else best
        self.rounds = len(errors)
        if len(self.used) > GROWTH_ROWS:
            best = refine(self.table(self.used), best.nodes, self.limits, stages=3)[0]
        return best.nodes

    def _searched(self, settings: SearchSettings, start: State | None) -> State:
        spaces = {name: self._search_space(name, settings) for name in self.graph}
        size = sum(space.size for space in spaces.values())
        rows = self.used[: min(SEARCH_ROWS_PER_COEFFICIENT * size, GROWTH_ROWS)]
        values = {n: start.values[n][: len(rows)].astype(np.float32) for n in self.graph if start}
        search = BasinSearch(self.table(rows, np.float32), spaces, settings.spread, self.rng)
        return search.run(values, settings.patience)

    def _search_space(self, name: str, settings: SearchSettings) -> Space:
        """The largest ball of frequencies within the degree and the size for such a node."""
        degree, size = settings.source_degree, settings.largest_source
        if self.graph.children(name):
            # Frequencies multiply along a path, so a deep graph reaches them with lower nodes.
            lowered = 0.9 if self.graph.levels[self.graph.sink] > 2 else 0
            degree, size = settings.parent_degree - lowered, LARGEST_PARENT
        domain = self.graph.domain_of(name, self.samples.domain)
        space = Space.of(domain, math.sqrt(1.5))
        for square in count(2):
            if square >= min(degree, self.degrees[name]) ** 2:
                break
            wider = Space.of(domain, math.sqrt(square + 0.5))
            if wider.size > min(size, len(self.used) / len(self.graph)):
                break
            space = wider
        return Space(space.modes[self.limits[name].admits(space.modes)], space.even)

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


def _gained(errors: list[float], rounds: int) -> bool:
    """Whether the last `rounds` did much better than all before them."""
    return min(errors[-rounds:]) < WORTHWHILE * min(errors[:-rounds], default=math.inf)


def _converged(errors: list[float]) -> bool:
    """Whether a good network has stopped improving, or what a poor one leaves looks like noise."""
    if min(errors) <= POOR:
        return not _gained(errors, 2)
    return sum(error <= AGREEMENT * min(errors) for error in errors) >= AGREEING


def read_degrees(graph: Graph, degree: Any) -> dict[str, float]:
    """N_v for each node, from one number or one for each. It is infinite if not given."""
    if degree is None:
        return dict.fromkeys(graph, math.inf)
    degrees = {name: positive(N, "degree") for name, N in graph.each(degree, "degree").items()}
    if min(degrees.values()) <= 1:
        raise InputError("A node of degree 1 is a constant. Give `degree=2` or more.")
    return degrees
