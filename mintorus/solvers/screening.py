"""Programs with far more samples than coefficients, solved on the rows that matter.

At most about n rows are tight at a solution. So solve on a subset, check the answer against every
row, bring in the worst row of each small cell of the torus, and repeat, as Remez's exchange does.
The subset's multipliers, with zeros elsewhere, are multipliers of the whole program.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mintorus.modelling.program import Block, Cost, Program, Solution
from mintorus.runtime import progress
from mintorus.runtime.arrays import TAU, Floats, Ints
from mintorus.solvers.interior import interior_point
from mintorus.solvers.stopping import Stopping
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.transforms import Points

# With fewer rows than these, transforms of all of them cost less than several solves.
FEWEST_ROWS, FEWEST_ROWS_PER_COEFFICIENT = 20_000, 40
CELLS_PER_COEFFICIENT = 2
ROUGH_TOL = 1e-2  # while the rows are still changing
NEARLY_TIGHT = 3  # rows within this many times the worst miss of being tight come in as well
MAX_ROUNDS = 60


def screened(program: Program) -> list[Block]:
    """The blocks of inequalities at scattered points that are worth screening."""
    fewest = max(FEWEST_ROWS, FEWEST_ROWS_PER_COEFFICIENT * program.space.size)
    return [
        block
        for block in program.sups + program.bounds
        if block.size >= fewest and isinstance(getattr(block.operator, "sites", None), Points)
    ]


def screening(program: Program, stopping: Stopping) -> Solution:
    subsets = [_Subset(block) for block in screened(program)]
    rule = replace(stopping, given_tol=max(ROUGH_TOL, stopping.tol))
    for done in range(MAX_ROUNDS):
        progress.report("screening rows", done)
        parts = {subset.block: (subset.rows, subset.part()) for subset in subsets}
        reduced = _with_parts(program, {block: part for block, (_, part) in parts.items()})
        solution = interior_point(reduced, rule)
        broken = sum(subset.grow(solution.u) for subset in subsets)
        if solution.stopped or (not broken and rule is stopping):
            break
        rule = stopping if broken <= program.space.size / 10 else rule
    else:
        solution.stopped = True
    for block, (rows, part) in parts.items():
        solution.multipliers[block] = np.zeros(block.size)
        solution.multipliers[block][rows] = solution.multipliers.pop(part)
    twins = zip(program.budgets, reduced.budgets, strict=True)
    solution.prices = {budget: solution.prices[twin] for budget, twin in twins}
    return solution


class _Subset:
    """The rows of one block that are in play."""

    def __init__(self, block: Block) -> None:
        assert isinstance(block.operator, Evaluation)
        self.block, self.whole = block, block.operator
        space, angles = self.whole.space, self.whole.sites.angles
        wanted = np.add(space.extent, 1.0)
        wanted *= (CELLS_PER_COEFFICIENT * max(space.size, 500) / wanted.prod()) ** (1 / space.q)
        shape = np.ceil(wanted).astype(int)
        places = (angles * (shape / TAU)).astype(int)
        self._cells = np.ravel_multi_index(tuple(places.T), tuple(shape), mode="clip")
        self.rows: Ints = np.unique([self._worst(-sign * limit) for sign, limit in block.sides])

    def _worst(self, excess: Floats) -> Ints:
        """The row of greatest `excess` in each cell that has rows."""
        peaks = np.full(self._cells.max() + 1, -np.inf)
        np.maximum.at(peaks, self._cells, excess)
        rows = np.flatnonzero(excess == peaks[self._cells])
        return rows[np.unique(self._cells[rows], return_index=True)[1]]

    def grow(self, u: Floats) -> int:
        """Bring in the rows that `u` breaks or nearly breaks. Returns the cells that it breaks."""
        values = self.block.forward(u)
        sides = [sign * (values - limit) for sign, limit in self.block.sides]
        level = max(0.0, *(excess[self.rows].max() for excess in sides))
        rows = [self._worst(excess) for excess in sides]
        misses = np.concatenate([excess[r] - level for excess, r in zip(sides, rows, strict=True)])
        self.rows = np.union1d(
            self.rows, np.concatenate(rows)[misses > -NEARLY_TIGHT * misses.max()]
        )
        return int(np.count_nonzero(misses > 0))

    def part(self) -> Block:
        block, whole, rows = self.block, self.whole, self.rows
        return replace(
            block,
            operator=Evaluation(whole.space, Points(whole.sites.angles_at(rows)), whole.orders),
            lower=None if block.lower is None else block.lower[rows],
            upper=None if block.upper is None else block.upper[rows],
        )


def _with_parts(program: Program, parts: dict[Block, Block]) -> Program:
    def reduced(cost: Cost) -> Cost:
        return replace(cost, sups=[parts.get(block, block) for block in cost.sups])

    return replace(
        program,
        objective=reduced(program.objective),
        bounds=[parts.get(block, block) for block in program.bounds],
        budgets=list(map(reduced, program.budgets)),
    )
