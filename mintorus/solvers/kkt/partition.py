"""Which variables of a cone program are local, and which rows are long.

A *local* variable, such as the slack of one absolute value, shares its few rows with only a few
others. The rest are *global*, such as the bound of a sup norm or the slope of a covariate. A *long*
row, such as a budget on a sum of slacks, would join all the local variables into one block.
"""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from mintorus.modelling.program import Kind, Program, by_matrix
from mintorus.runtime.arrays import Ints

MOST_ROWS = 16  # of a local variable
MOST_ENTRIES = 32  # of a short row or cone, not counting those of global variables
LARGEST_BLOCK = 12
FEWEST_LOCAL = 48  # fewer cost less as dense columns than as sparse blocks


@by_matrix
def partition(program: Program) -> Partition:
    return Partition(program)


class Partition:
    """`local` lists those columns block by block, and `blocks` gives the sizes in rising order.

    `long_cones` marks the rows of the cones whose terms of rank one are long.
    """

    def __init__(self, program: Program) -> None:
        row, column, _ = program.entries
        variables = np.arange(program.columns) >= program.variables.start
        local = variables & (np.bincount(column, minlength=program.columns) <= MOST_ROWS)
        local[column[program.kinds[row] == Kind.ZERO]] = False
        local &= np.count_nonzero(local) >= FEWEST_LOCAL

        across = np.bincount(row[(local | ~variables)[column]], minlength=program.rows)
        heads, soc = program.heads, program.kinds == Kind.SOC
        self.long_cones = np.bincount(heads, across, program.rows)[heads] > MOST_ENTRIES
        # The head of a second-order cone has a negative weight, which its rank-one term outweighs.
        self.long_rows = (across > MOST_ENTRIES) | (self.long_cones & ~(soc & (program.places > 0)))

        self.local: Ints = np.zeros(0, int)
        self.blocks: Ints = np.zeros(0, int)
        if (joining := local[column] & ~self.long_rows[row]).any():
            joints = np.where(self.long_cones, np.arange(program.rows), heads)
            self._find_blocks(joints[row[joining]], column[joining], program.rows)
        variables[self.local] = False
        self.dense = np.flatnonzero(variables)

    def _find_blocks(self, joints: Ints, columns: Ints, rows: int) -> None:
        members, index = np.unique(columns, return_inverse=True)
        nodes = len(members) + rows
        graph = csr_array((np.ones(len(index)), (index, len(members) + joints)), (nodes, nodes))
        labels = connected_components(graph, directed=False)[1][: len(members)]
        sizes = np.bincount(labels)
        order = np.lexsort((labels, sizes[labels]))
        self.local = members[order[sizes[labels[order]] <= LARGEST_BLOCK]]
        self.blocks = np.sort(sizes[(sizes > 0) & (sizes <= LARGEST_BLOCK)])
