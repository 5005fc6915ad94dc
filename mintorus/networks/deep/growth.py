"""Continuation in degree: each node's frequencies grow next to those that matter.

A stage descends, re-estimates each frequency's prior variance by marginal likelihood (MacKay's
update), drops the frequencies that are lost in the residual, and adds the others' neighbours.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mintorus.networks.deep.descent import Descent, Node, Nodes, State, TrainingRows, ridge
from mintorus.runtime.arrays import Complexes, Floats, Ints, row_squares
from mintorus.torus.frequencies import Space, canonical, unique_modes

MOST_COEFFICIENTS = 1500  # a step costs rows times the square of this
COEFFICIENTS_PER_ROW = 0.8
GROWTH = 1.3  # of the number of coefficients in one stage
STEPS = 4  # in one stage
STALLS = 3  # stages in a row that take less than a tenth off the error end the growth
EXACT = 1e-7  # normal equations in double precision resolve little below this share of y
ACTIVE_ENERGY = 20  # a frequency stays if its energy in the samples is this many residual variances
DECAY = 0.1  # the share of its variance that a frequency hands to its new neighbours
SHELL_WEIGHT = 1.0  # a variance is shrunk to its shell's, as if by this many more coefficients
LEAST_ENERGY = 0.1  # in residual variances: from less energy, MacKay's update could not recover


class Linearisation:
    """What the rows say about each coefficient, with the network linearised at `state`."""

    def __init__(self, state: State) -> None:
        self.state, rows = state, len(state.table)
        jacobian, precision = state.jacobian(), state.mean_square / state.variances
        gram = jacobian @ jacobian.T
        variances = row_squares(ridge(gram, precision).inverse_root)
        # The share of each coefficient's prior variance that the rows remove.
        self.resolution = np.clip(1 - precision * variances, 1e-6, 1)
        residual_share = max(1 - self.resolution.sum() / rows, 1 / rows)
        # The energy in the rows of a unit coefficient, in residual variances.
        self.energies = gram.diagonal() * residual_share / state.mean_square + EXACT**2
        self.error = math.sqrt(state.mean_square) / residual_share  # generalised cross-validation


class ModeLimit(NamedTuple):
    """The modes that a node may have: |k| < `degree`, and each |k_j| at most its `extent`."""

    degree: float
    extent: Floats

    def admits(self, modes: Ints) -> np.ndarray:
        return (np.linalg.norm(modes, axis=1) < self.degree) & (np.abs(modes) <= self.extent).all(1)


class Candidates(NamedTuple):
    """The modes that a node could have next. Those of least `priority` are left out first."""

    modes: Ints
    amplitudes: Complexes
    variances: Floats
    priority: Floats


def refine(
    table: TrainingRows, nodes: Nodes, limits: Mapping[str, ModeLimit], stages: int = 30
) -> tuple[State, float]:
    """The best stage, and an estimate of its RMS error."""
    descent, stalls = Descent(table), 0
    best = latest = Linearisation(descent.run(nodes, STEPS))
    for _ in range(stages):
        if stalls == STALLS or best.error < EXACT:
            break
        latest = Linearisation(descent.run(_grown(latest, limits), STEPS))
        stalls = 0 if latest.error < 0.9 * best.error else stalls + 1
        best = min(best, latest, key=lambda stage: stage.error)
    return best.state, best.error


def _grown(posterior: Linearisation, limits: Mapping[str, ModeLimit]) -> Nodes:
    state = posterior.state
    candidates = {name: _candidates(posterior, name, limits[name]) for name in state.nodes}
    rows, size = len(state.table), len(state.coefficients)
    budget = min(COEFFICIENTS_PER_ROW * rows, MOST_COEFFICIENTS, GROWTH * size + 20)
    ranked = np.sort(np.concatenate([each.priority for each in candidates.values()]))[::-1]
    least = ranked[min(int(budget / 2), len(ranked) - 1)]
    nodes = {}
    for name, (modes, amplitudes, variances, priority) in candidates.items():
        kept = priority >= least
        space = Space(modes[kept], state.nodes[name].space.even)
        coefficients = space.coefficients(amplitudes[kept])
        nodes[name] = Node(space, coefficients, variances[kept][space.slots // 2])
    return nodes


def _candidates(posterior: Linearisation, name: str, limit: ModeLimit) -> Candidates:
    node = posterior.state.nodes[name]
    space = node.space
    variances, strengths, energies = _reweighted(posterior, name)
    active = strengths * energies > ACTIVE_ENERGY
    active[-1] = True
    steps = np.vstack([np.eye(space.q, dtype=int), -np.eye(space.q, dtype=int)])
    neighbours = canonical((space.modes[active, None] + steps).reshape(-1, space.q), space.even)[0]
    modes, place = unique_modes(np.vstack([space.modes, neighbours]))
    old, new = np.split(place, [len(space.modes)])

    inherited = np.repeat(DECAY * strengths[active] / space.q, len(steps))
    expected = np.bincount(new, inherited, minlength=len(modes))
    wanted = (expected > 0) & limit.admits(modes)
    wanted[old[active]] = True
    expected[old] = variances
    amplitudes = np.zeros(len(modes), complex)
    amplitudes[old] = space.amplitudes(node.coefficients)
    priority = expected * energies.mean()
    priority[old[active]] = np.inf
    return Candidates(modes[wanted], amplitudes[wanted], expected[wanted], priority[wanted])


def _reweighted(posterior: Linearisation, name: str) -> tuple[Floats, Floats, Floats]:
    """For each mode of a node: its new variance, its own strength, and its energy per unit."""
    node, part = posterior.state.nodes[name], posterior.state.parts[name]
    mode = node.space.slots // 2
    power = np.bincount(mode, node.coefficients**2)
    resolution = np.bincount(mode, posterior.resolution[part])
    energies = np.bincount(mode, posterior.energies[part]) / np.bincount(mode)
    radii = np.ceil(np.linalg.norm(node.space.modes, axis=1))
    shell = np.unique(radii, return_inverse=True)[1]
    typical = (np.bincount(shell, power) / np.bincount(shell, resolution))[shell]
    variances = (power + SHELL_WEIGHT * typical) / (resolution + SHELL_WEIGHT)
    variances = np.maximum(variances, LEAST_ENERGY / energies)
    # A poorly resolved mode's variance is mostly its shell's, so its own power caps it.
    strengths = np.minimum(variances, power / np.maximum(resolution, 0.25))
    # The constant stays nearly free, and always offers the lowest frequencies.
    variances[-1], strengths[-1] = node.variances[-1], strengths[:-1].max(initial=1e-3)
    return variances, strengths, energies
