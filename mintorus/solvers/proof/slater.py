"""Slater points of the dual: points inside the cones that the form of a program shows by itself."""

import numpy as np

from mintorus.modelling.entries import totals
from mintorus.modelling.program import Kind, Program
from mintorus.runtime.arrays import Floats

BALANCED = 1e-9  # a sum this small, beside its terms, is rounding
FEWEST_ROWS = 100


def epigraph_multipliers(program: Program) -> Floats:
    """Each epigraph variable's cost, shared among its rows so that opposite ones cancel."""
    row, column, value = program.epigraphs
    mask = np.ones(program.columns)
    mask[column] = 0
    others = program.magnitudes.times(mask, program.rows)
    shares = 1 / np.where(others > 0, others, 1)[row]
    y = np.zeros(program.rows)
    y[row] = shares * (
        program.cost[column] / totals(column, shares * value, program.columns)[column]
    )
    return y


def limit_multipliers(program: Program) -> Floats:
    """Multipliers that sum to one on the two-sided limits, whose terms cancel, and on the balls."""
    (row, column, value), kinds = program.entries, program.kinds
    chosen = (kinds == Kind.NONNEG) | ((kinds == Kind.SOC) & (program.places == 0))
    chosen[program.epigraphs.row] = False
    if not chosen.any():
        return np.zeros(program.rows)
    lengths = totals(row, np.abs(value), program.rows)
    y = chosen / np.where(lengths > 0, lengths, 1)
    sums, sizes = (totals(column, v * y[row], program.columns) for v in (value, np.abs(value)))
    y[row[(np.abs(sums) > BALANCED * sizes)[column]]] = 0
    return y / (y.sum() or 1)


def deepened(program: Program, y: Floats) -> Floats:
    """`y`, further inside each exponential cone whose b or c is a constant, at no residual."""
    y, first = y.copy(), np.r_[program.span(Kind.EXP)][::3]
    y[first + 1] -= y[first] * (program.lengths[first + 1] == 0)
    y[first + 2] *= 1 + (program.lengths[first + 2] == 0)
    return y


def sup_norm_factors(program: Program, y: Floats) -> Floats:
    """How much further than y the margins of each sup norm's rows reach.

    If the two sides of each value cancel in y . s, their sum is a_k t for the norm's bound t. So
    the 2-norm of y s over those rows is at most |a| / sum a times y . s.
    """
    column, factors = program.epigraphs.column, np.ones(program.rows)
    # A bound with a few rows gains little.
    if not (many := np.bincount(column, minlength=1)[column] > FEWEST_ROWS).any():
        return factors
    row, column, value = program.epigraphs.where(many)
    sites, slopes = program.sites[0][row], program.sites[1][row]
    keys, group = np.unique(column * program.columns + np.maximum(sites, 0), return_inverse=True)
    a, *rests = (totals(group, y[row] * v, len(keys)) for v in (value, slopes, program.offset[row]))
    bounds = keys // program.columns
    sums, squares = (totals(bounds, each, program.columns) for each in (a, a**2))
    sums[bounds[np.any(rests, axis=0)]] = 0
    plain = (sites >= 0) & (program.lengths[row] == 2) & (program.kinds[row] == Kind.NONNEG)
    sums[column[~plain]] = 0
    factors[row] = np.maximum(sums[column] / np.sqrt(squares[column]), 1)
    return factors
