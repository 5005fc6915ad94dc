"""Directions that change no row and no cost, such as the constant under a centred loss.

Along one, a solver follows its own rounding, and no ellipsoid holds the minimisers for a proof.
Equalities that hold the unknowns still in those directions leave the optimum as it is.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from scipy.linalg import svd

from mintorus.modelling.program import Program
from mintorus.runtime.arrays import EPS, Floats
from mintorus.runtime.threads import blas_threads
from mintorus.solvers.kkt.partition import partition
from mintorus.solvers.kkt.schur import Schur
from mintorus.solvers.proof.dual_norms import Factored, diagonal_norm
from mintorus.solvers.proof.lagrangian import ROW_ROUNDING
from mintorus.solvers.proof.prover import MOST_FACTORED
from mintorus.solvers.proof.slater import BALANCED

MOST_DIRECTIONS = 100
PASSES = 5  # each shrinks what the rows see of a direction by the Gram matrix's rounding


def anchors(program: Program, constants: Iterable[int]) -> Floats:
    """Rows over the unknowns, one for each unseen direction, that are to be held at zero.

    Where they can, they hold coefficients, and leave the ordinary variables to follow.
    `constants` are the columns of the constant terms.
    """
    n, none = program.coefficients.stop, np.zeros((0, len(program.unknowns)))
    if len(program.integers) or n + len(partition(program).dense) > MOST_FACTORED:
        return none
    with blas_threads(n), np.errstate(all="ignore"):
        found = _directions(program, constants)[:, program.unknowns]
    if not (len(found) and n):
        return found
    turn, shares, _ = svd(found[:, :n], full_matrices=len(found) > n)
    rows = turn.T @ found
    own = np.count_nonzero(shares > EPS**0.5)
    rows[:own, n:] = rows[own:, :n] = 0
    return rows / np.abs(rows).max(axis=1, keepdims=True)


def _directions(program: Program, constants: Iterable[int]) -> Floats:
    """An orthonormal basis, by inverse iteration.

    A start at a constant finds it even among directions that the rows see only faintly.
    """
    found = np.zeros((0, program.columns))
    sizes = program.magnitudes.times(_reach(program, np.ones(program.columns)), program.rows)
    weights = np.divide(1, sizes, out=np.zeros(program.rows), where=sizes > 0)
    if diagonal_norm(program, weights):
        return found
    gram, rng = Factored(Schur(program), weights), np.random.default_rng(0)
    starts = [np.eye(1, program.columns, column)[0] for column in constants]
    while len(found) < MOST_DIRECTIONS:
        last = not starts
        x = (starts.pop() if starts else rng.normal(size=program.columns)) * (gram.diagonal > 0)
        for _ in range(PASSES):
            program.push_forward(x)
            rows = weights**2 * program.entries.times(x, program.rows)
            x -= gram.solve(program.entries.transposed_times(rows, program.columns))
            x[program.images] = 0
            x -= (found @ x) @ found
            x /= np.linalg.norm(x) or 1
        if _is_unseen(program, x.copy(), weights):
            found = np.vstack([found, x])
        elif last:
            break
    return found


def _is_unseen(program: Program, x: Floats, weights: Floats) -> bool:
    """Whether `x` changes the rows and the cost by no more than their rounding."""
    largest = np.abs(x).max()
    accuracy = max((each.operator.accuracy for each in program.transforms), default=0.0)
    program.push_forward(x)
    change = np.abs(weights * program.entries.times(x, program.rows)).max(initial=0)
    if not change < (accuracy + ROW_ROUNDING) * largest:
        return False
    x[np.abs(x) < BALANCED * largest] = 0  # or the rounding of a heavy cost could hide a light one
    program.push_forward(x)
    return bool(abs(program.cost @ x) <= BALANCED * np.abs(program.cost) @ _reach(program, abs(x)))


def _reach(program: Program, sizes: Floats) -> Floats:
    """The `sizes` of the unknowns, with bounds on their images filled in."""
    for transform in program.transforms:
        sizes[transform.image] = transform.forward_bound(sizes)
    return sizes
