"""A small relaxation of a program with stand-ins, on which its lower bound is proved.

A bound t on the sizes of a grid's values v has two consequences. For any multipliers z, it bounds
z . v / |z|_1: that one row does all that z did for the dual. And it bounds the root mean square of
v, which by Parseval's identity is a weighted norm of the coefficients: that cone confines them, so
that the prover can pay for rounding.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from mintorus.linalg.operators import Diagonal
from mintorus.modelling.entries import Entries
from mintorus.modelling.long_rows import Combined
from mintorus.modelling.program import Kind, Program, Solution, Transform
from mintorus.runtime.arrays import Floats
from mintorus.solvers.matrix_free.bands import Band, Bands
from mintorus.solvers.proof.prover import Prover

SHRINK = 1 - 1e-12  # far more than the rounding of the sums and roots in either consequence
EMPHASIS = 64  # the prover shares out a cost by the sizes of rows, and the cone needs most of it


def aggregated(
    bands: Bands, multipliers: dict[Band, Floats], found: Solution
) -> tuple[Prover, Solution]:
    """The relaxation, and `found` as a solution of it."""
    program = bands.program
    for band in bands.sups:
        if band.abridged:
            program = _with_consequences(program, band, multipliers[band], bands.program)
    x = np.zeros(program.columns)
    x[program.unknowns] = found.x[bands.program.unknowns]
    y = np.pad(found.y, (0, program.rows - len(found.y)))
    return Prover(program), Solution(program.complete(x), y)


def _with_consequences(program: Program, band: Band, z: Floats, original: Program) -> Program:
    """The stand-in's row becomes the combination, and the cone comes after the other rows."""
    weights = sparse.csr_array(z[None] * (SHRINK / (np.abs(z).sum() or 1)))
    site = original.sites[0][band.rows[0, 0]]
    transforms = [
        each._replace(operator=Combined(weights, band.operator))
        if each.image.start == site
        else each
        for each in program.transforms
    ]
    assert band.gram_diagonal is not None
    norm = Diagonal(SHRINK * np.sqrt(band.gram_diagonal / band.size))
    count, start = norm.shape[0], program.variables.start
    transforms.append(Transform(norm, program.coefficients, slice(start, start + count)))
    height = band.height - original.columns + program.columns + count
    places = np.arange(count + 1)
    cone = Entries(
        program.rows + places,
        np.r_[height, start : start + count],
        EMPHASIS / band.factor * np.r_[original.cost[band.height] / band.weight, np.ones(count)],
    )
    column = program.entries.column
    moved = program.entries._replace(column=column + count * (column >= start))
    return replace(
        program,
        transforms=transforms,
        variables=slice(start + count, program.columns + count),
        entries=moved.joined(cone),
        offset=np.pad(program.offset, (0, count + 1)),
        kinds=np.pad(program.kinds, (0, count + 1), constant_values=Kind.SOC),
        places=np.append(program.places, places),
        weights=np.pad(program.weights, (0, count + 1)),
        cost=np.insert(program.cost, start, np.zeros(count)),
        units=None,
    )
