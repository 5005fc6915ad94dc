"""A matrix-free method for very large programs: over-relaxed ADMM.

Each block's values v = A u are split from u. One half-step treats v alone, and is a clip. The
other finds the u whose values are nearest. Its multipliers balance, so every iterate carries a
lower bound, and the method stops when the prover agrees that this closes the gap.
"""

from __future__ import annotations

import math
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from mintorus.modelling.program import Solution
from mintorus.runtime import progress
from mintorus.runtime.arrays import Floats
from mintorus.solvers.matrix_free.aggregation import aggregated
from mintorus.solvers.matrix_free.bands import Band, Bands
from mintorus.solvers.matrix_free.nearest import Nearest, Threads, Vectors, by_kernel, scattered
from mintorus.solvers.proof.prover import Prover
from mintorus.solvers.stopping import Stopping, negligible
from mintorus.torus.evaluation import Evaluation

Losses = dict[Band, tuple[float, float]]

MAX_ITERATIONS = 10_000
CHECK_EVERY = 20
RELAXATION = 1.9
# Starting penalties, as multiples of weight * degree / rows. They are then adapted.
GRID_PENALTY, POINT_PENALTY, EQUALITY_PENALTY = 80.0, 10.0, 1e7
LOSS_FLOOR = 0.1  # a loss below this share of the tolerance is no reason to change a penalty
# Single precision costs the gap about a tenth of these: a share of it, and one of the data's scale.
SINGLE_TOL, SINGLE_GAP = 1e-3, 5e-5
LEANING = 4  # the bound may lose this many times as much as u does, which a quench then recovers
RIPE = 0.65  # the share of the allowed gap that u may still lose when a quench begins
QUENCH, DEEPEST_QUENCH = 0.5, 12  # the penalties' factor at each check, and the most such checks


def can_split(bands: Bands) -> bool:
    """Whether grids hold every coefficient but one, the constant, and the rest suits `Nearest`."""
    diagonals = [d for block in bands.blocks if (d := block.gram_diagonal) is not None]
    if not diagonals or np.count_nonzero(np.sum(diagonals, axis=0) == 0) > 1:
        return False
    return by_kernel(bands) or not set(scattered(bands)) & {*bands.bounds, *bands.equalities}


def splitting(bands: Bands, prover: Prover, stopping: Stopping) -> Solution:
    with Threads(len(bands.blocks)) as threads:
        return _Splitting(bands, prover, stopping, threads).run()


class _Term:
    """A block's state w = v + multiplier / penalty, where v is the proximal point of w."""

    def __init__(self, block: Band, penalty: float) -> None:
        self.block, self.penalty, self.height = block, penalty, 0.0
        self.target, self.lower, self.upper = map(
            _compact, (block.target, block.lower, block.upper)
        )
        self.w = self.v = self.reflection = block.target

    def move(self, values: Floats) -> None:
        """The relaxed step towards `values`, in their precision."""
        step = values - self.v.astype(values.dtype, copy=False)
        step *= RELAXATION
        step += self.w
        self.w = step
        if self.block.weight:
            sizes = self.sizes(self.w)
            self.height = _height(sizes, self.block.weight / self.penalty, self.height)
            self.lower, self.upper = self.target - self.height, self.target + self.height
        self.v = np.clip(self.w, self.lower, self.upper, out=np.empty_like(self.w))
        self._reflect()

    def _reflect(self) -> None:
        self.reflection = self.v - self.w
        self.reflection += self.v

    def sizes(self, values: Floats) -> Floats:
        return np.abs(values - self.target if np.any(self.target) else values)

    def reweigh(self, change: float) -> None:
        self.w = self.v + (self.w - self.v) / change
        self.penalty *= change
        self._reflect()

    def losses(self, values: Floats, z: Floats, objective: float) -> tuple[float, float]:
        """The shares of the objective lost to overshooting values and to wrong multipliers."""
        scale, weight, mass = objective or 1.0, self.block.weight, float(np.abs(z).sum())
        if weight:
            return weight * float(self.sizes(values).max() - self.height) / scale, mass / weight - 1
        overshoot = np.abs(values - np.clip(values, self.lower, self.upper)).max()
        idle = np.abs(z[self.v == self.w]).sum()  # multipliers of rows that are not tight
        return overshoot * mass / scale, idle * self.sizes(self.v).mean() / scale


@dataclass
class _Best:
    """The best coefficients and the best multipliers so far, which need not be of one iterate."""

    u: Floats
    multipliers: Vectors
    upper: float = math.inf
    lower: float = -math.inf


class _Splitting:
    def __init__(self, bands: Bands, prover: Prover, stopping: Stopping, threads: Threads) -> None:
        self.bands, self.prover, self.stopping, self.threads = bands, prover, stopping, threads
        operators = [each.operator for each in bands.program.transforms]
        extents = [max(op.space.extent) for op in operators if isinstance(op, Evaluation)]
        self._degree = max(extents, default=0) + 1
        self.terms = {block: _Term(block, self._first_penalty(block)) for block in bands.blocks}
        self.nearest = Nearest(bands, self.penalties, threads, stopping.tol >= SINGLE_TOL)
        zeros: Vectors = {block: np.zeros(block.size) for block in bands.blocks}
        self.best = _Best(np.zeros(bands.program.coefficients.stop), zeros)
        self._negligible = negligible(bands.program)
        self._doubt = 0.0  # by how much the prover last found the gap to be wider
        self._ripe, self._depth = RIPE, 0
        self._saved: dict[Band, _Term] = {}  # the state before a quench

    def _first_penalty(self, block: Band) -> float:
        multiple = POINT_PENALTY if block.gram_diagonal is None else GRID_PENALTY
        if block in self.bands.equalities:
            multiple = EQUALITY_PENALTY
        return float(multiple * (block.weight * self._degree or 1) / block.size)

    @property
    def penalties(self) -> dict[Band, float]:
        return {block: term.penalty for block, term in self.terms.items()}

    def _allowed(self, objective: float) -> float:
        return (self.stopping.tol * abs(objective) + self._negligible) * 0.999

    def run(self) -> Solution:
        best, iteration = self.best, 0
        last = self.stopping.options.get("max_iters", MAX_ITERATIONS)
        for iteration in range(1, last + 1):
            u, values, wanted = self._step()
            late = self.stopping.remaining <= 0 or iteration == last
            if iteration % CHECK_EVERY and not late:
                continue
            multipliers: Vectors = {
                b: t.penalty * (values[b] - wanted[b]) for b, t in self.terms.items()
            }
            objective = self._record(u, values, multipliers)
            progress.report(f"matrix-free, gap {1 - best.lower / (best.upper or 1):.1%}", iteration)
            if late:
                break
            if found := self._proved():
                return replace(found, iterations=iteration)
            losses = {
                b: t.losses(values[b], multipliers[b], objective) for b, t in self.terms.items()
            }
            self._adapt(losses, objective)
        return replace(self._solution(), iterations=iteration, stopped=True)

    def _step(self) -> tuple[Floats, Vectors, Vectors]:
        """The new coefficients, their values, and the values that were wanted."""
        wanted = {block: term.reflection for block, term in self.terms.items()}
        u, values = self.nearest.solve(wanted)
        self.threads.each(lambda block: self.terms[block].move(values[block]), self.bands.blocks)
        return u, values, wanted

    def _record(self, u: Floats, values: Vectors, multipliers: Vectors) -> float:
        """Keep what is better than the best, and return this iterate's objective."""
        bands, best = self.bands, self.best
        if (restored := self.nearest.restore(u)) is not u:
            values = self.nearest.values(restored, list({*bands.sups, *self.nearest.grids}))
        else:
            values = values | self.nearest.values(u, self.nearest.points)
        objective = bands.objective(values)
        feasible = bands.violation(values) <= self.stopping.feasibility / 2
        if best.upper == math.inf or (feasible and objective < best.upper):
            best.u, best.upper = restored, objective if feasible else math.inf
        if not all(block.two_sided for block in bands.bounds):
            multipliers = self.nearest.balanced(multipliers)
        if (bound := bands.dual_objective(multipliers)) > best.lower:
            best.multipliers, best.lower = multipliers, bound
        return objective

    def _solution(self) -> Solution:
        multipliers = self.nearest.balanced(self.best.multipliers)
        found = self.bands.solution(self.best.u, multipliers)
        if any(band.abridged for band in multipliers):
            self.prover.relaxation = aggregated(self.bands, multipliers, found)
        return found

    def _proved(self) -> Solution | None:
        """The best solution, if its gap seems closed and the prover agrees."""
        program, best = self.bands.program, self.best
        if not (gap := best.upper - best.lower) + self._doubt < self._allowed(best.upper):
            return None
        rows = program.values((found := self._solution()).x)
        upper = program.objective(found.x, rows)
        allowed = self._allowed(upper)
        lower = self.prover.bound(found, upper - allowed, thorough=False).proven
        if lower >= upper - allowed and program.violation(rows) <= self.stopping.feasibility:
            return found
        self._doubt = min(upper - lower - gap, (allowed + self._doubt) / 2)
        return None

    def _adapt(self, losses: Losses, objective: float) -> None:
        """A higher penalty helps u, and a lower one the bound.

        Falling penalties sharpen the bound at once, though the iterates then cease to improve. So
        the balance leans towards u, and once that is good enough a *quench* lowers them fast. If
        the gap is still open after it, the method goes back to where it was.
        """
        best, allowed = self.best, self._allowed(objective)
        if self.nearest.single and allowed < SINGLE_GAP:
            self.nearest = Nearest(self.bands, self.penalties, self.threads, single=False)
            best.upper, best.lower = math.inf, -math.inf
        overshoot = sum(primal for primal, _ in losses.values()) * abs(objective)
        overshoot += max(best.upper - objective, 0)  # if this iterate breaks a bound
        if overshoot < self._ripe * allowed and not self._saved:
            self._saved, self._depth = {b: copy(term) for b, term in self.terms.items()}, 0
        spent = max(losses[b][1] for b in self.nearest.grids) < LOSS_FLOOR * self.stopping.tol
        if not self._saved:
            changes = self._balancing(losses)
        elif spent or self._depth == DEEPEST_QUENCH:
            self.terms, self._saved, self._ripe, changes = self._saved, {}, self._ripe / 2, {}
        else:
            changes, self._depth = dict.fromkeys(self.terms, QUENCH), self._depth + 1
        for block, change in changes.items():
            self.terms[block].reweigh(change)
        self.nearest.reweigh(self.penalties)

    def _balancing(self, losses: Losses) -> dict[Band, float]:
        """The factors for the penalties that even out the two losses, if any is far from one."""
        floor, changes = LOSS_FLOOR * self.stopping.tol, dict[Band, float]()
        points = [[b] for b in self.nearest.points if b not in self.bands.equalities]
        for group in [self.nearest.grids, *points]:
            primal, dual = zip(*(losses[block] for block in group), strict=True)
            ratio = LEANING * max(sum(primal), floor) / max(*dual, LEANING * floor)
            changes |= dict.fromkeys(group, min(max(math.sqrt(ratio), 0.5), 2))
        return {} if all(0.75 < change < 1.33 for change in changes.values()) else changes


def _compact(values: Floats) -> Floats | float:
    """One number in place of many equal ones, which saves a pass over the grid."""
    return float(values[0]) if (values == values[0]).all() else values


def _height(sizes: Floats, mass: float, guess: float) -> float:
    """The t >= 0 with sum max(sizes - t, 0) = mass, by Newton's method from below."""
    for floor in (0.998 * guess, 0.95 * guess, -1):
        tall = sizes[sizes > floor].astype(float)
        if tall.sum() - floor * len(tall) >= mass:
            break
    while True:
        height = (tall.sum() - mass) / len(tall)
        taller = tall[tall > height]
        if len(taller) in (0, len(tall)):
            return max(float(height), 0.0)
        tall = taller
