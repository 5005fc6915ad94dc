"""Equalities that define a long chain of variables, as for a cumulative sum, solved for them.

Substitution would fill the rows in, and the solvers store equalities densely. Solved, each row
defines one variable by one entry of a dense image, and presolve removes both.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from mintorus.errors import LimitError
from mintorus.linalg.operators import Dense
from mintorus.modelling.entries import Entries
from mintorus.modelling.program import Kind, Program
from mintorus.runtime.arrays import EPS, Floats, Ints
from mintorus.runtime.limits import require_entries

SHORTEST = 200  # equalities; fewer cost little as they are
MOST_LINKS = 16  # equalities that hold one variable of a chain
MOST_OTHERS = 100  # variables in its equalities; each gets an entry in every row


def solved(program: Program) -> tuple[Program, Callable[[Floats], None]]:
    """The program, and what turns its multipliers into those of the rows as they were."""
    found = None
    if np.count_nonzero(program.kinds == Kind.ZERO) >= SHORTEST:
        with suppress(RuntimeError, LimitError):  # SciPy's error for a singular matrix
            found = _solved(program, *_chains(program))
    return found or (program, lambda y: None)


def _chains(program: Program) -> tuple[Ints, Ints]:
    """The rows and the variables of each large system that has as many of one as of the other."""
    row, column, _ = program.entries.where(program.kinds[program.entries.row] == Kind.ZERO)
    own = (column >= program.variables.start) & (np.bincount(column)[column] <= MOST_LINKS)
    nodes = program.rows + program.columns
    links = np.ones(np.count_nonzero(own)), (row[own], program.rows + column[own])
    count, labels = connected_components(sparse.csr_array(links, (nodes, nodes)), directed=False)
    parts = np.split(labels, [program.rows])
    rows, columns = (np.bincount(each, minlength=count) for each in parts)
    square = (rows == columns) & (rows >= SHORTEST)
    return np.flatnonzero(square[parts[0]]), np.flatnonzero(square[parts[1]])


def _solved(
    program: Program, rows: Ints, columns: Ints
) -> tuple[Program, Callable[[Floats], None]] | None:
    if not (count := len(rows)):
        return None
    matrix = replace(program).matrix[rows]  # a copy, so that the program does not keep it
    others = np.setdiff1d(matrix.indices[matrix.indices >= program.variables.start], columns)
    chain = matrix[:, columns].tocsc()
    factor = splu(chain)
    # A recurrence that grows would magnify its rounding past what the equalities must hold to.
    growth = np.abs(factor.solve(abs(chain).sum(axis=1))).max()
    if len(others) > MOST_OTHERS or not growth < EPS**-0.5:
        return None
    require_entries(3 * count * (program.coefficients.stop + len(others)))
    side = factor.solve(matrix[:, others].toarray())
    waves = factor.solve(program.on_coefficients(matrix[:, program.images]))
    offset, (own, other) = program.offset.copy(), np.nonzero(side)
    offset[rows] = factor.solve(offset[rows])
    entries = program.entries.where(~np.isin(program.entries.row, rows)).joined(
        Entries(rows, columns, np.ones(count)), Entries(rows[own], others[other], side[own, other])
    )
    images = [
        (Dense(waves[:, source]), source, rows)
        for source in program.sources
        if waves[:, source].any()
    ]

    def undo(y: Floats) -> None:
        y[rows] = factor.solve(y[rows], "T")

    return replace(program, entries=entries, offset=offset).with_images(images), undo
