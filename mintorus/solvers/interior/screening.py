"""Programs with far more samples than coefficients, solved on the rows that matter.

At most about n rows are tight at a solution. So solve on a subset, check the answer against every
row, bring in the worst row of each small cell of the torus, and repeat, as Remez's exchange does.
The subset's multipliers, with zeros elsewhere, are multipliers of the whole program, and a
lower bound for the subset is one for the whole.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mintorus.errors import UnboundedError
from mintorus.modelling.entries import maxima
from mintorus.modelling.program import Kind, Program, Solution, Transform
from mintorus.runtime import progress
from mintorus.runtime.arrays import TAU, Floats, Ints
from mintorus.solvers.interior.iteration import interior_point
from mintorus.solvers.proof.prover import Prover
from mintorus.solvers.stopping import Stopping
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.transforms import Points

# With fewer rows than these, transforms of all of them cost less than several solves.
FEWEST_ROWS, FEWEST_ROWS_PER_COEFFICIENT = 20_000, 40
CELLS_PER_COEFFICIENT = 2
ROUGH_TOL = 1e-2  # while the rows are still changing
NEARLY_TIGHT = 3  # rows within this many times the worst miss of being tight come in as well
MAX_ROUNDS = 60


def screened(program: Program) -> list[tuple[Transform, Ints]]:
    """The transforms at scattered points that are worth screening, each with its inequalities.

    A variable that has few rows, such as the slack of one residual, needs them all.
    """
    fewest = max(FEWEST_ROWS, FEWEST_ROWS_PER_COEFFICIENT * program.coefficients.stop)
    if program.count(Kind.NONNEG) < fewest:
        return []
    row, column, _ = program.entries.where(program.entries.column >= program.variables.start)
    optional, found = program.kinds == Kind.NONNEG, list[tuple[Transform, Ints]]()
    optional[row[np.bincount(column)[column] < fewest]] = False
    for transform in program.transforms:
        operator, _, image = transform
        own = optional & (program.sites[0] >= image.start) & (program.sites[0] < image.stop)
        scattered = isinstance(operator, Evaluation) and isinstance(operator.sites, Points)
        if scattered and min(int(own.sum()), operator.shape[0]) >= fewest:
            found.append((transform, np.flatnonzero(own)))
    return found


def screening(prover: Prover, stopping: Stopping) -> Solution:
    program = prover.program
    subsets = [_Subset(program, *each) for each in screened(program)]
    rule = replace(stopping, given_tol=max(ROUGH_TOL, stopping.tol))
    for done in range(MAX_ROUNDS):
        progress.report("screening rows", done)
        kept = np.ones(program.rows, bool)
        for subset in subsets:
            kept[subset.rows] = subset.chosen
        rows = np.flatnonzero(kept)
        try:
            relaxation = Prover(_narrowed(program.with_rows(rows), subsets))
            part = interior_point(relaxation, rule)
        except UnboundedError:  # the other rows may stop it
            return interior_point(prover, stopping)
        x, variables = np.zeros(program.columns), program.columns - program.variables.start
        x[program.coefficients] = part.x[program.coefficients]
        x[program.variables] = part.x[len(part.x) - variables :]
        values = program.values(program.complete(x))
        broken = sum(subset.grow(values) for subset in subsets)
        if part.stopped or (not broken and rule is stopping):
            break
        rule = stopping if broken <= program.coefficients.stop / 10 else rule
    else:
        part.stopped = True
    y = np.zeros(program.rows)
    y[rows], prover.relaxation = part.y, (relaxation, part)
    return replace(part, x=program.tighten(x), y=y, interior=[])


class _Subset:
    """The inequalities on one transform, of which those `chosen` are in play."""

    def __init__(self, program: Program, transform: Transform, rows: Ints) -> None:
        assert isinstance(transform.operator, Evaluation)
        self.transform, self.rows, self.whole = transform, rows, transform.operator
        space, angles = self.whole.space, self.whole.sites.angles
        wanted = np.add(space.extent, 1.0)
        wanted *= (CELLS_PER_COEFFICIENT * max(space.size, 500) / wanted.prod()) ** (1 / space.q)
        shape = np.ceil(wanted).astype(int)
        places = (angles * (shape / TAU)).astype(int)
        cells = np.ravel_multi_index(tuple(places.T), tuple(shape), mode="clip")
        columns, factors = (each[rows] for each in program.sites)
        # The rows that bound a value from above, and those from below, have cells of their own.
        self._cells = 2 * cells[columns - transform.image.start] + (factors > 0)
        self._sizes, self.chosen = np.abs(factors), np.zeros(len(rows), bool)
        self.chosen[self._worst(-program.offset[rows] / self._sizes)] = True

    def _worst(self, excess: Floats) -> Ints:
        """The row of greatest `excess` in each cell that has rows."""
        peaks = maxima(self._cells, excess, self._cells.max() + 1, -np.inf)
        rows = np.flatnonzero(excess == peaks[self._cells])
        return rows[np.unique(self._cells[rows], return_index=True)[1]]

    def grow(self, values: Floats) -> int:
        """Bring in the rows that are broken or nearly broken. Returns the cells that are broken."""
        excess = -values[self.rows] / self._sizes
        worst = self._worst(excess)
        misses = excess[worst] - max(0.0, excess[self.chosen].max())
        self.chosen[worst[misses > -NEARLY_TIGHT * misses.max()]] = True
        return int(np.count_nonzero(misses > 0))


def _narrowed(program: Program, subsets: list[_Subset]) -> Program:
    """The screened transforms, at only the points that `program` uses."""
    kept, transforms = np.ones(program.columns, bool), []
    used = program.cost != 0
    used[program.entries.column] = True
    wholes, end = {s.transform.image.start: s.whole for s in subsets}, program.coefficients.stop
    for operator, source, image in program.transforms:
        if whole := wholes.get(image.start):
            kept[image] = used[image]
            points = Points(whole.sites.angles_at(np.flatnonzero(used[image])))
            operator = Evaluation(whole.space, points, whole.orders)
        transforms.append(Transform(operator, source, slice(end, end := end + operator.shape[0])))
    return program.with_columns(kept, transforms)
