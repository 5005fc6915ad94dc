"""Continuation in degree: each node's frequencies grow where the samples ask for them.

A stage descends, re-estimates the prior variance of every frequency from the evidence (MacKay's
update), drops the frequencies that are lost in the residual, and adds the others' neighbours.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri

from mintorus.networks.deep.descent import Descent, Node, Nodes, State, Table, factor
from mintorus.runtime.arrays import Complexes, Floats, Ints
from mintorus.torus.frequencies import Space, canonical, unique_modes

MOST_COEFFICIENTS = 1500  # a step costs rows times the square of this
COEFFICIENTS_PER_ROW = 0.8
GROWTH = 1.3  # of the number of coefficients in one stage
STEPS = 4  # in one stage
STALLS = 3  # stages in a row that take less than a tenth off the error end the growth
EXACT = 1e-7  # normal equations in double precision resolve little below this share of y
LIVE = 20  # a frequency stays if its energy in the samples is this many residual variances
DECAY = 0.1  # the share of its variance that a frequency hands to its new neighbours
SHELL_WEIGHT = 1.0  # a variance is shrunk to its shell's, as if by this many more coefficients
FAINTEST = 0.1  # in residual variances: a frequency with less energy could never recover


class Posterior:
    """What the rows say about each coefficient, with the network linearised at `state`."""

    def __init__(self, state: State) -> None:
        self.state, rows = state, len(state.table)
        jacobian, ridge = state.jacobian(), state.mean_square / state.variances
        gram = jacobian @ jacobian.T
        inverse = dtrtri(factor(gram, ridge), lower=True)[0]
        # The share of each coefficient that the rows settle, rather than the prior.
        self.settled = np.clip(1 - ridge * np.einsum("ij,ij->j", inverse, inverse), 1e-6, 1)
        free = max(1 - self.settled.sum() / rows, 1 / rows)
        # The energy in the rows of a unit coefficient, in residual variances.
        self.energies = gram.diagonal() * free / state.mean_square + EXACT**2
        self.error = math.sqrt(state.mean_square) / free  # generalised cross-validation


class Ceiling(NamedTuple):
    """The modes that a node may have: |k| < `degree`, and each |k_j| at most its `extent`."""

    degree: float
    extent: Floats

    def admits(self, modes: Ints) -> np.ndarray:
        return (np.linalg.norm(modes, axis=1) < self.degree) & (np.abs(modes) <= self.extent).all(1)


class Candidates(NamedTuple):
    """The modes that a node could have next. Those of least `worth` are left out first."""

    modes: Ints
    amplitudes: Complexes
    variances: Floats
    worth: Floats


def refine(
    table: Table, nodes: Nodes, ceilings: Mapping[str, Ceiling], stages: int = 30
) -> tuple[State, float]:
    """The best stage, and an estimate of its RMS error."""
    descent, stalls = Descent(table), 0
    best = latest = Posterior(descent.run(nodes, STEPS))
    for _ in range(stages):
        if stalls == STALLS or best.error < EXACT:
            break
        latest = Posterior(descent.run(_grown(latest, ceilings), STEPS))
        stalls = 0 if latest.error < 0.9 * best.error else stalls + 1
        best = min(best, latest, key=lambda stage: stage.error)
    return best.state, best.error


def _grown(posterior: Posterior, ceilings: Mapping[str, Ceiling]) -> Nodes:
    state = posterior.state
    offers = {name: _candidates(posterior, name, ceilings[name]) for name in state.nodes}
    rows, size = len(state.table), len(state.coefficients)
    budget = min(COEFFICIENTS_PER_ROW * rows, MOST_COEFFICIENTS, GROWTH * size + 20)
    ranked = np.sort(np.concatenate([offer.worth for offer in offers.values()]))[::-1]
    least = ranked[min(int(budget / 2), len(ranked) - 1)]
    nodes = {}
    for name, (modes, amplitudes, variances, worth) in offers.items():
        kept = worth >= least
        space = Space(modes[kept], state.nodes[name].space.even)
        coefficients = space.coefficients(amplitudes[kept])
        nodes[name] = Node(space, coefficients, variances[kept][space.slots // 2])
    return nodes


def _candidates(posterior: Posterior, name: str, ceiling: Ceiling) -> Candidates:
    node = posterior.state.nodes[name]
    space = node.space
    variances, strengths, energies = _reweighted(posterior, name)
    live = strengths * energies > LIVE
    live[-1] = True
    steps = np.vstack([np.eye(space.q, dtype=int), -np.eye(space.q, dtype=int)])
    neighbours = canonical((space.modes[live, None] + steps).reshape(-1, space.q), space.even)[0]
    modes, place = unique_modes(np.vstack([space.modes, neighbours]))
    old, new = np.split(place, [len(space.modes)])

    handed = np.repeat(DECAY * strengths[live] / space.q, len(steps))
    expected = np.bincount(new, handed, minlength=len(modes))
    wanted = (expected > 0) & ceiling.admits(modes)
    wanted[old[live]] = True
    expected[old] = variances
    amplitudes = np.zeros(len(modes), complex)
    amplitudes[old] = space.amplitudes(node.coefficients)
    worth = expected * energies.mean()
    worth[old[live]] = np.inf
    return Candidates(modes[wanted], amplitudes[wanted], expected[wanted], worth[wanted])


def _reweighted(posterior: Posterior, name: str) -> tuple[Floats, Floats, Floats]:
    """For each mode of a node: its new variance, its own strength, and its energy per unit."""
    node, part = posterior.state.nodes[name], posterior.state.parts[name]
    mode = node.space.slots // 2
    power = np.bincount(mode, node.coefficients**2)
    settled = np.bincount(mode, posterior.settled[part])
    energies = np.bincount(mode, posterior.energies[part]) / np.bincount(mode)
    radii = np.ceil(np.linalg.norm(node.space.modes, axis=1))
    shell = np.unique(radii, return_inverse=True)[1]
    typical = (np.bincount(shell, power) / np.bincount(shell, settled))[shell]
    variances = (power + SHELL_WEIGHT * typical) / (settled + SHELL_WEIGHT)
    variances = np.maximum(variances, FAINTEST / energies)
    # A mode that the rows hardly settle is credited with little more than it shows.
    strengths = np.minimum(variances, power / np.maximum(settled, 0.25))
    # The constant stays nearly free, and always offers the lowest frequencies.
    variances[-1], strengths[-1] = node.variances[-1], strengths[:-1].max(initial=1e-3)
    return variances, strengths, energies
