"""A matrix-free method for very large programs: over-relaxed ADMM.

Each block's values v = A u are split from u. One half-step treats v alone, and is a clip. The
other finds the u whose values are nearest. Its multipliers balance exactly, so every iterate
carries a lower bound, and the method stops when that closes the gap.
"""

from __future__ import annotations

import math

import numpy as np
from scipy import fft

from mintorus.modelling.program import Solution
from mintorus.runtime import progress
from mintorus.runtime.arrays import Floats
from mintorus.solvers.bands import Band, Bands
from mintorus.solvers.nearest import Nearest, Vectors, by_kernel, scattered
from mintorus.solvers.proof import Prover
from mintorus.solvers.stopping import Stopping, negligible
from mintorus.torus.evaluation import Evaluation

MAX_ITERATIONS = 10_000
CHECK_EVERY = 20
RELAXATION = 1.9
# Starting penalties, as multiples of weight * degree / rows. They are then adapted.
GRID_PENALTY, POINT_PENALTY, EQUALITY_PENALTY = 80.0, 10.0, 1e7
LOSS_FLOOR = 0.1  # a loss below this share of the tolerance is no reason to change a penalty


def can_split(bands: Bands) -> bool:
    """Whether grids hold every coefficient but one, the constant, and the rest suits `Nearest`."""
    diagonals = [d for block in bands.blocks if (d := block.gram_diagonal) is not None]
    if not diagonals or np.count_nonzero(np.sum(diagonals, axis=0) == 0) > 1:
        return False
    return by_kernel(bands) or not set(scattered(bands)) & {*bands.bounds, *bands.equalities}


def splitting(bands: Bands, prover: Prover, stopping: Stopping) -> Solution:
    with fft.set_workers(-1):
        return _Splitting(bands, stopping).run(prover)


class _Splitting:
    """The state is w = v + multiplier / penalty for each block."""

    def __init__(self, bands: Bands, stopping: Stopping) -> None:
        self.bands, self.stopping = bands, stopping
        operators = [each.operator for each in bands.program.transforms]
        extents = [max(op.space.extent) for op in operators if isinstance(op, Evaluation)]
        self._degree = max(extents, default=0) + 1
        self.penalties = {block: self._first_penalty(block) for block in bands.blocks}
        self.nearest = Nearest(bands, self.penalties)
        self.w = {block: block.target.copy() for block in bands.blocks}
        self.heights = dict.fromkeys(bands.sups, 0.0)

    def _first_penalty(self, block: Band) -> float:
        multiple = POINT_PENALTY if block.gram_diagonal is None else GRID_PENALTY
        if block in self.bands.equalities:
            multiple = EQUALITY_PENALTY
        return multiple * (block.weight * self._degree or 1) / block.size

    def run(self, prover: Prover) -> Solution:
        program, stopping = prover.program, self.stopping
        best = Solution(np.zeros(program.columns), np.zeros(program.rows), stopped=True)
        upper, lower = math.inf, -math.inf
        for iteration in range(1, stopping.options.get("max_iters", MAX_ITERATIONS) + 1):
            clipped = {block: self._clip(block) for block in self.bands.blocks}
            wanted: Vectors = {block: 2 * v - self.w[block] for block, v in clipped.items()}
            u, values = self.nearest.solve(wanted)
            for block, v in clipped.items():
                self.w[block] += RELAXATION * (values[block] - v)
            late = stopping.remaining <= 0
            if iteration % CHECK_EVERY and not late:
                continue
            multipliers: Vectors = {b: self.penalties[b] * (values[b] - wanted[b]) for b in wanted}
            found = self.bands.solution(self.nearest.restore(u), multipliers)
            rows = program.values(found.x)
            objective = program.objective(found.x, rows)
            feasible = program.violation(rows) <= stopping.feasibility / 2
            if upper == math.inf or (feasible and objective < upper):
                best.x, upper = found.x, objective if feasible else math.inf
            if (bound := prover.bound(found, math.inf, thorough=False).proven) > lower:
                best.y, lower = found.y, bound
            progress.report(f"matrix-free, gap {1 - lower / (upper or 1):.1%}", iteration)
            best.iterations = iteration
            if upper - lower < (stopping.tol * abs(upper) + negligible(program)) * 0.999:
                best.stopped = False
            if late or not best.stopped:
                break
            self._rebalance(values, multipliers, objective)
        return best

    def _clip(self, block: Band) -> Floats:
        """The proximal map of the block's term, at its state."""
        if block not in self.heights:
            return np.clip(self.w[block], block.lower, block.upper)
        mass, centred = block.weight / self.penalties[block], self.w[block] - block.target
        height = self.heights[block] = _height(np.abs(centred), mass, self.heights[block])
        return np.add(np.clip(centred, -height, height, out=centred), block.target, out=centred)

    def _rebalance(self, values: Vectors, multipliers: Vectors, objective: float) -> None:
        """Weigh what the gap loses on each side: a higher penalty helps u, a lower the bound."""
        floor = LOSS_FLOOR * self.stopping.tol
        points = [[b] for b in self.nearest.points if b not in self.bands.equalities]
        changes: dict[Band, float] = {}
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

    def _losses(self, block: Band, a: Floats, z: Floats, objective: float) -> tuple[float, float]:
        """The shares of the objective lost to overshooting values and to wrong multipliers."""
        scale = objective or 1.0
        if block in self.heights:
            overshoot = np.abs(a - block.target).max() - self.heights[block]
            return block.weight * overshoot / scale, np.abs(z).sum() / block.weight - 1
        v = self._clip(block)
        overshoot = np.abs(a - np.clip(a, block.lower, block.upper)).max()
        idle = np.abs(z[v == self.w[block]]).sum()  # multipliers of rows that are not tight
        return overshoot * np.abs(z).sum() / scale, idle * np.abs(v - block.target).mean() / scale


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
