"""A matrix-free method for very large programs: over-relaxed ADMM.

Each block's values v = A u are split from u. One half-step treats v alone, and is a clip. The
other finds the u whose values are nearest. Its multipliers balance exactly, so every iterate
carries a lower bound, and the method stops when that closes the gap.
"""

from __future__ import annotations

import math

import numpy as np
from scipy import fft

from mintorus.modelling.program import Block, Program, Solution
from mintorus.runtime import progress
from mintorus.runtime.arrays import Floats
from mintorus.solvers.nearest import Nearest, Vectors, by_kernel, scattered
from mintorus.solvers.proof import lower_bound
from mintorus.solvers.stopping import Stopping

MAX_ITERATIONS = 10_000
CHECK_EVERY = 20
RELAXATION = 1.9
# Starting penalties, as multiples of weight * degree / rows. They are then adapted.
GRID_PENALTY, POINT_PENALTY, EQUALITY_PENALTY = 80.0, 10.0, 1e7
LOSS_FLOOR = 0.1  # a loss below this share of the tolerance is no reason to change a penalty


def can_split(program: Program) -> bool:
    """Whether grids hold every coefficient but the constant, and the rest suits `Nearest`."""
    diagonals = [d for block in program.blocks if (d := block.gram_diagonal) is not None]
    if not diagonals or program.budgets or program.objective.linear is not None:
        return False
    loose = np.flatnonzero(np.sum(diagonals, axis=0) == 0).tolist()
    constrained = set(scattered(program)) & {*program.bounds, *program.equalities}
    return (
        not program.squares
        and loose in ([], [program.space.constant])
        and (by_kernel(program) or not constrained)
    )


def splitting(program: Program, stopping: Stopping) -> Solution:
    with fft.set_workers(-1):
        return _Splitting(program, stopping).run()


class _Splitting:
    """The state is w = v + multiplier / penalty for each block."""

    def __init__(self, program: Program, stopping: Stopping) -> None:
        self.program, self.stopping = program, stopping
        self.penalties = {block: self._first_penalty(block) for block in program.blocks}
        self.nearest = Nearest(program, self.penalties)
        self.w = {b: np.mean([limit for _, limit in b.sides], axis=0) for b in program.blocks}
        self.heights = dict.fromkeys(program.sups, 0.0)

    def _first_penalty(self, block: Block) -> float:
        multiple = POINT_PENALTY if block.gram_diagonal is None else GRID_PENALTY
        if block in self.program.equalities:
            multiple = EQUALITY_PENALTY
        weight = block.weight if block in self.program.sups else 1 / self._degree
        return multiple * weight * self._degree / block.size

    @property
    def _degree(self) -> int:
        return max(self.program.space.extent) + 1

    def run(self) -> Solution:
        program, stopping = self.program, self.stopping
        best = Solution(np.zeros(program.space.size), stopped=True)
        upper, lower = math.inf, -math.inf
        for iteration in range(1, MAX_ITERATIONS + 1):
            clipped = {block: self._clip(block) for block in program.blocks}
            wanted = {block: 2 * v - self.w[block] for block, v in clipped.items()}
            u, values = self.nearest.solve(wanted)
            for block, v in clipped.items():
                self.w[block] += RELAXATION * (values[block] - v)
            late = stopping.remaining <= 0
            if iteration % CHECK_EVERY and not late:
                continue
            multipliers = {b: self.penalties[b] * (values[b] - wanted[b]) for b in wanted}
            u = self.nearest.restore(u)
            objective = program.objective.value(u)
            feasible = program.violation(u) <= stopping.feasibility
            if upper == math.inf or (feasible and objective < upper):
                best.u, upper = u, objective if feasible else math.inf
            if (bound := lower_bound(program, Solution(u, multipliers), objective)) > lower:
                best.multipliers, lower = multipliers, bound
            progress.report(f"matrix-free, gap {1 - lower / (upper or 1):.1%}", iteration)
            if upper - lower < stopping.allowed_gap(program, upper) * 0.999:
                best.stopped = False
            if late or not best.stopped:
                break
            self._rebalance(values, multipliers, objective)
        return best

    def _clip(self, block: Block) -> Floats:
        """The proximal map of the block's term, at its state."""
        if block not in self.heights:
            return np.clip(self.w[block], block.lower, block.upper)
        mass, centred = block.weight / self.penalties[block], self.w[block] - block.target
        height = self.heights[block] = _height(np.abs(centred), mass, self.heights[block])
        return np.add(np.clip(centred, -height, height, out=centred), block.target, out=centred)

    def _rebalance(self, values: Vectors, multipliers: Vectors, objective: float) -> None:
        """Weigh what the gap loses on each side: a higher penalty helps u, a lower the bound."""
        floor = LOSS_FLOOR * self.stopping.tol
        points = [[b] for b in self.nearest.points if b not in self.program.equalities]
        changes: dict[Block, float] = {}
        for group in [self.nearest.grids, *points]:
            losses = np.array(
                [self._losses(b, values[b], multipliers[b], objective) for b in group]
            )
            primal, dual = max(losses[:, 0].sum(), floor), max(losses[:, 1].max(), floor)
            changes |= dict.fromkeys(group, float(np.clip(math.sqrt(1.5 * primal / dual), 0.5, 2)))
        if all(0.75 < change < 1.33 for change in changes.values()):
            return
        for block, change in changes.items():
            v = self._clip(block)
            self.w[block] = v + (self.w[block] - v) / change
            self.penalties[block] *= change
        self.nearest.reweigh(self.penalties)

    def _losses(self, block: Block, a: Floats, z: Floats, objective: float) -> tuple[float, float]:
        """The shares of the objective lost to overshooting values and to wrong multipliers."""
        scale = objective or 1.0
        if block in self.heights:
            overshoot = np.abs(a - block.target).max() - self.heights[block]
            return block.weight * overshoot / scale, np.abs(z).sum() / block.weight - 1
        v = self._clip(block)
        overshoot = np.abs(a - np.clip(a, block.lower, block.upper)).max()
        idle = np.abs(z[v == self.w[block]]).sum()  # multipliers of rows that are not tight
        return overshoot * np.abs(z).sum() / scale, idle * np.abs(
            v - block.sides[0][1]
        ).mean() / scale


def _height(sizes: Floats, mass: float, guess: float) -> float:
    """The t >= 0 with sum max(sizes - t, 0) = mass, by Newton's method from below."""
    tall = sizes[sizes > 0.9 * guess]
    if tall.sum() - 0.9 * guess * len(tall) < mass:
        tall = sizes
    while True:
        height = (tall.sum() - mass) / len(tall)
        taller = tall[tall > height]
        if len(taller) in (0, len(tall)):
            return max(float(height), 0.0)
        tall = taller
