"""A program of sup norms, bounds and equalities, with the two sides of each value together."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from mintorus.linalg.operators import Operator
from mintorus.modelling.program import Kind, Program, Solution
from mintorus.runtime.arrays import Floats, Ints
from mintorus.solvers.blocks import Block, block, by_transform, one_polynomial, picked

MOST_NORMS = 64  # more are the slacks of single rows


@dataclass(eq=False)
class Band(Block):
    """lower <= A u <= upper, where a missing side is infinite; or `weight` * |A u - target|_inf.

    `rows` and `scales` have two lines: for the lower side, and for the upper. A missing row is -1.
    """

    lower: Floats
    upper: Floats
    weight: float = 0.0

    def roughly(self) -> Band:
        return replace(self, operator=self.operator.roughly())


@dataclass
class Bands:
    program: Program
    sups: list[Band]
    bounds: list[Band]
    equalities: list[Band]

    @property
    def blocks(self) -> list[Band]:
        return self.sups + self.equalities + self.bounds

    @classmethod
    def of(cls, program: Program) -> Bands | None:
        """The bands of `program`, if it has no other rows and no other variables."""
        row, column, value = program.heights
        height, slopes = np.full(program.rows, -1), np.zeros(program.rows)
        height[row], slopes[row] = column, value
        if (
            not one_polynomial(program)
            or program.count(Kind.ZERO, Kind.NONNEG) < program.rows
            or program.cost[: program.variables.start].any()
            or (program.sites[0] < 0).any()
            or (program.lengths != 1 + (height >= 0)).any()
            or program.columns - program.variables.start > MOST_NORMS
        ):
            return None
        found = cls(program, [], [], [])
        for each in by_transform(program, np.r_[program.span(Kind.ZERO)]):
            own = block(program, *each)
            found.equalities.append(Band(**vars(own), lower=own.target, upper=own.target))
        for variable in np.unique(height[program.span(Kind.NONNEG)]):
            rows = np.flatnonzero((height == variable) & (program.kinds == Kind.NONNEG))
            bands = [_band(program, *each) for each in by_transform(program, rows)]
            if variable < 0 and all(bands):
                found.bounds += filter(None, bands)
            elif len(bands) == 1 and (band := bands[0]) and (band.rows >= 0).all():
                ratios = slopes[band.rows] / np.abs(band.scales)
                if np.ptp(ratios) or not np.array_equal(band.lower, band.upper):
                    return None
                found.sups.append(replace(band, weight=program.cost[variable] / ratios[0, 0]))
            else:
                return None
        return found

    def solution(self, u: Floats, multipliers: dict[Band, Floats]) -> Solution:
        """The program's solution, for multipliers that are positive on the upper sides."""
        program = self.program
        x, y = np.zeros(program.columns), np.zeros(program.rows + 1)
        x[program.coefficients] = u
        # Shrinking all the multipliers together keeps their balance.
        shrink = 1 / max([1.0, *(np.abs(multipliers[b]).sum() / b.weight for b in self.sups)])
        for band, found in multipliers.items():
            z = shrink * found
            if band in self.equalities:
                y[band.rows] = -z / band.scales
            else:
                spare = max(band.weight - np.abs(z).sum(), 0) / (2 * band.size)
                y[band.rows] = (np.maximum([-z, z], 0) + spare) / np.abs(band.scales)
        return Solution(program.tighten(program.complete(x)), y[:-1])


def _band(program: Program, operator: Operator, rows: Ints, sites: Ints) -> Band | None:
    """None if some value has two rows on one side."""
    one = block(program, operator, rows, sites)
    distinct, place = np.unique(sites, return_inverse=True)
    index, shape = (1 * (one.scales < 0), place), (2, len(distinct))
    both, scales, limits = np.full(shape, -1), np.ones(shape), np.full(shape, [[-np.inf], [np.inf]])
    both[index], scales[index], limits[index] = rows, one.scales, one.target
    if np.count_nonzero(both >= 0) < len(rows):
        return None
    middle = np.mean(limits, axis=0, where=both >= 0)
    return Band(picked(operator, distinct), one.factor, both, scales, middle, *limits)
