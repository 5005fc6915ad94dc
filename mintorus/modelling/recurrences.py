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

from mintorus.linalg.operators import Dense
from mintorus.modelling.entries import Entries
from mintorus.modelling.program import Kind, Program
from mintorus.runtime.arrays import EPS, Floats, Ints
from mintorus.runtime.limits import require_entries

SHORTEST = 200  # equalities; fewer cost little as they are
MOST_LINKS = 16  # equalities that hold one variable of a chain


def solved(program: Program) -> tuple[Program, Callable[[Floats], None]]:
    """The program, and what turns its multipliers into those of the rows as they were."""
    if np.count_nonzero(program.kinds == Kind.ZERO) >= SHORTEST:
        rows, columns = _chains(program)
        if len(rows):
            with suppress(RuntimeError):  # they are singular
                return _solved(program, rows, columns)
    return program, lambda y: None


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
) -> tuple[Program, Callable[[Floats], None]]:
    matrix, count = replace(program).matrix[rows], len(rows)
    factor = splu(matrix[:, columns].tocsc())
    # A recurrence that grows would magnify its rounding past what the equalities must hold to.
    if not np.abs(factor.solve(np.ones(count)) * matrix.data.max()).max() < EPS**-0.5:
        raise RuntimeError
    others = np.setdiff1d(matrix.indices[matrix.indices >= program.variables.start], columns)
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
