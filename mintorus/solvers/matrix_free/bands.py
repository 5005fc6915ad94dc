"""A program of sup norms, bounds and equalities, with the two sides of each value together."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mintorus.linalg.operators import Operator
from mintorus.modelling.program import Kind, Program, Solution
from mintorus.modelling.stand_ins import StandIn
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
    height: int = -1
    """The column of the variable that bounds a norm."""

    @property
    def abridged(self) -> bool:
        """Whether the program has one value in place of all of these."""
        return self.rows.shape[-1] < self.size

    @cached_property
    def two_sided(self) -> bool:
        return bool((self.rows >= 0).all())

    def on_its_sides(self, multipliers: Floats) -> Floats:
        """With zero for each one that is on a missing side."""
        if self.two_sided:
            return multipliers
        return multipliers * (np.where(multipliers > 0, self.rows[1], self.rows[0]) >= 0)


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
        row, column, value = program.epigraphs
        height, slopes = np.full(program.rows, -1), np.zeros(program.rows)
        height[row], slopes[row] = column, value
        if (
            not one_polynomial(program)
            or not program.is_linear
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
                weight = float(program.cost[variable] / ratios[0, 0])
                found.sups.append(_unabridged(replace(band, weight=weight, height=variable)))
            else:
                return None
        if any(isinstance(band.operator, StandIn) for band in found.equalities + found.bounds):
            return None
        return found

    def objective(self, values: dict[Band, Floats]) -> float:
        heights = (b.weight * float(np.abs(values[b] - b.target).max()) for b in self.sups)
        return self.program.constant + sum(heights)

    def violation(self, values: dict[Band, Floats]) -> float:
        """The most by which any of these `values` is outside its bounds, in the rows' units."""
        misses = (
            np.abs(b.scales) * [b.lower - values[b], values[b] - b.upper]
            for b in self.bounds
            if b in values
        )
        return max((float(miss.max()) for miss in misses), default=0.0)

    def dual_objective(self, multipliers: dict[Band, Floats]) -> float:
        """The bound that these prove, if they balance and none is on a missing side."""
        total = sum(float(z @ band.target) for band, z in multipliers.items())
        for band in self.bounds:
            widths = np.nan_to_num(band.upper - band.target, posinf=0)
            total += float(np.abs(multipliers[band]) @ widths)
        return self.program.constant - self._shrink(multipliers) * total

    def _shrink(self, multipliers: dict[Band, Floats]) -> float:
        """No norm's multipliers may outweigh it. Shrinking all together keeps their balance."""
        masses = (np.abs(z).sum(dtype=float) / b.weight for b, z in multipliers.items() if b.weight)
        return 1 / max([1.0, *masses])

    def solution(self, u: Floats, multipliers: dict[Band, Floats]) -> Solution:
        """The program's solution, for multipliers that are positive on the upper sides."""
        program = self.program
        x, y = np.zeros(program.columns), np.zeros(program.rows + 1)
        x[program.coefficients] = u
        shrink = self._shrink(multipliers)
        for band, found in multipliers.items():
            z = shrink * (np.abs(found).sum(keepdims=True) if band.abridged else found)
            if band in self.equalities:
                y[band.rows] = -z / band.scales
            else:
                spare = max(band.weight - np.abs(z).sum(), 0) / (2 * len(z))
                y[band.rows] = (np.maximum([-z, z], 0) + spare) / np.abs(band.scales)
        program.tighten(program.complete(x))
        for band in filter(lambda band: band.abridged, self.sups):
            x[band.height] = np.abs(band.forward(u)).max() * band.weight / program.cost[band.height]
        return Solution(x, y[:-1])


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


def _unabridged(band: Band) -> Band:
    if not isinstance(band.operator, StandIn):
        return band
    zeros = np.broadcast_to(0.0, band.operator.inner.shape[:1])
    return replace(band, operator=band.operator.inner, target=zeros, lower=zeros, upper=zeros)
