"""Which variables of a cone program are local, banded or dense, and which rows are long.

A *local* variable, such as the slack of one absolute value, shares its few rows with only a few
others. Without those, a *banded* variable, such as a group's offset or one value of a trend, is
linked only to its neighbours in some order. The rest are *dense*, such as the bound of a sup norm
or the slope of a covariate. A *long* row, such as a budget on a sum of slacks, would join all the
others into one block.
"""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

from mintorus.modelling.entries import Mask
from mintorus.modelling.presolve import FEW_EQUALITIES
from mintorus.modelling.program import DENSE, Kind, Program, by_matrix
from mintorus.runtime.arrays import Ints

MOST_ROWS = 16  # of a local variable
MOST_ENTRIES = 32  # of a short row or cone, not counting those of dense variables
LARGEST_BLOCK = 12
FEWEST_SPARSE = 48  # fewer cost less as dense columns than as blocks or a band


@by_matrix
def partition(program: Program) -> Partition:
    return Partition(program)


class Partition:
    """`local` lists those columns block by block, and `blocks` gives the sizes in rising order.

    `banded` lists those in an order in which linked ones are at most `width` apart. `long_cones`
    marks the rows of the cones whose terms of rank one are long.
    """

    def __init__(self, program: Program) -> None:
        row, column, _ = program.entries
        variables = np.arange(program.columns) >= program.variables.start
        counts = np.bincount(column, minlength=program.columns)
        pinned = np.zeros(program.columns, bool)
        pinned[column[program.kinds[row] == Kind.ZERO]] = True
        local = variables & (counts <= MOST_ROWS) & ~pinned
        local &= np.count_nonzero(local) >= FEWEST_SPARSE

        has_core = program.coefficients.stop > 0  # the equalities are solved with the core
        sparse = variables & (counts <= max(MOST_ROWS, DENSE * program.rows))
        sparse &= ~pinned | (program.count(Kind.ZERO) <= FEW_EQUALITIES * has_core)

        self.long_rows, self.long_cones = _long(program, local)
        self._find_blocks(program, local)
        others = sparse.copy()
        others[self.local] = False
        self.banded: Ints = np.zeros(0, int)
        self.width = 0
        if (count := np.count_nonzero(others)) >= FEWEST_SPARSE:
            rows, cones = _long(program, sparse)
            if 2 * np.count_nonzero(rows & ~self.long_rows) < count:
                self.long_rows, self.long_cones = rows, cones
                labels = self._find_blocks(program, local)
                sparse[self.local] = False
                self._find_band(program, sparse, labels)
        variables[self.local] = variables[self.banded] = False
        self.dense = np.flatnonzero(variables)

    def _links(self, program: Program, linked: Mask) -> tuple[Ints, Ints]:
        """For each entry of the `linked` columns in a short row: that row or its cone, and it."""
        row, column, _ = program.entries
        joining = linked[column] & ~self.long_rows[row]
        joints = np.where(self.long_cones, np.arange(program.rows), program.heads)
        return joints[row[joining]], column[joining]

    def _find_blocks(self, program: Program, local: Mask) -> Ints:
        """Returns a label for each row, which the rows of a block share."""
        joints, columns = self._links(program, local)
        self.local: Ints = np.zeros(0, int)
        self.blocks: Ints = np.zeros(0, int)
        own = np.arange(program.rows)
        if not len(columns):
            return own
        members, index = np.unique(columns, return_inverse=True)
        nodes = len(members) + program.rows
        graph = csr_array((np.ones(len(index)), (index, len(members) + joints)), (nodes, nodes))
        labels, rows = np.split(connected_components(graph, directed=False)[1], [len(members)])
        sizes = np.bincount(labels, minlength=nodes)
        order = np.lexsort((labels, sizes[labels]))
        self.local = members[order[sizes[labels[order]] <= LARGEST_BLOCK]]
        self.blocks = np.sort(sizes[(sizes > 0) & (sizes <= LARGEST_BLOCK)])
        return np.where(sizes[rows] <= LARGEST_BLOCK, program.rows + rows, own)

    def _find_band(self, program: Program, banded: Mask, labels: Ints) -> None:
        joints, columns = self._links(program, banded)
        if not len(columns):
            return
        members, index = np.unique(columns, return_inverse=True)
        incidence = csr_array((np.ones(len(index)), (labels[joints], index)))
        graph = (incidence.T @ incidence).tocsr()
        order = reverse_cuthill_mckee(graph, symmetric_mode=True)
        places, (first, second) = np.argsort(order), graph.nonzero()
        self.banded, self.width = members[order], int((places[first] - places[second]).max())


def _long(program: Program, sparse: Mask) -> tuple[Mask, Mask]:
    """The long rows and the rows of the long cones, if these variables are not dense."""
    row, column, _ = program.entries
    counted = sparse[column] | (column < program.variables.start)
    across = np.bincount(row[counted], minlength=program.rows)
    cones = np.bincount(program.heads, across, program.rows)[program.heads] > MOST_ENTRIES
    # The head of a second-order cone has a negative weight, which its rank-one term outweighs.
    tails = (program.kinds == Kind.SOC) & (program.places > 0)
    return (across > MOST_ENTRIES) | (cones & ~tails), cones
