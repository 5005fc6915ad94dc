"""Units in which every variable and row of a cone program is of size about one.

Sizes spread from the data, as in dimensional analysis: a row is as large as its largest known
term, and a variable is as large as it must be to matter in its rows. All scales are powers of two,
so scaling rounds nothing.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mintorus.linalg.operators import Diagonal
from mintorus.modelling.entries import Mask, maxima, totals
from mintorus.modelling.program import Kind, Program, Transform
from mintorus.runtime.arrays import EPS, Floats

MAX_ROUNDS = 20
# A norm's constant limit sets the scale of its cone, down to this share of the tail's size.
SMALLEST_LIMIT = 1e-4
FAINT = 0.01
DWARFED = 1e-3  # a wave or a residual this small, beside a term of its row, loses its digits
OUTNUMBERED = 4  # distinct limits for each that pulls x from zero
NOISE = 64 * EPS  # data that differ by this share of their centre are constant


class Scales(NamedTuple):
    """x = origin + columns * the scaled x, and a row is `rows` times the scaled one."""

    origin: Floats
    columns: Floats
    rows: Floats
    offset: Floats
    """The program's offset at `origin`."""


def power_of_two(sizes: Floats | float) -> Floats:
    """The largest that is no larger than each size; 1 for zero."""
    return np.where(np.greater(sizes, 0), np.ldexp(0.5, np.frexp(sizes)[1]), 1.0)


def choose_scales(
    program: Program, constants: Mapping[int, int | None], levels: Floats | None = None
) -> Scales:
    """`constants` has, by the first column of each polynomial, the index of its constant term.

    The ordinary variables are measured from their `levels`.
    """
    if levels is not None:
        offset = program.values(levels)
        # Where levels cancel each other, what is left is the last solve's error, and is no datum.
        cancelled = np.abs(offset) < DWARFED * program.magnitudes.times(np.abs(levels), len(offset))
        left = np.where(cancelled & (program.offset == 0), offset, 0)
        scales = choose_scales(replace(program, offset=offset - left), constants)
        return scales._replace(origin=scales.origin + levels, offset=scales.offset + left)
    gains = np.zeros(program.columns)
    for transform in program.transforms:
        gains[transform.image] = _gain(transform)
    origin, offset, placing = _centre(program, constants, gains)
    gains[program.variables] = 1
    sizing = _Sizing(program, offset, origin, gains, placing)
    return Scales(origin, sizing.columns, sizing.row_scales(), offset)


def carriers(program: Program, x: Floats, constants: list[int]) -> Mask:
    """The ordinary variables that at `x` carry a level of the data, such as an offset or a trend.

    In most of the rows that they share with a polynomial, they dwarf its waves and the row itself.
    If there are any, so do those that dwarf most of their rows, such as the mean of some offsets.
    """
    row, column, value = program.magnitudes
    shared = np.bincount(row[column < program.variables.start], minlength=program.rows) > 0
    own = column >= program.variables.start
    row, column, terms = row[own], column[own], value[own] * np.abs(x[column[own]])
    rest = np.abs(program.values(x))

    def mostly_dwarf(counted: Mask | bool) -> Mask:
        votes = np.where(DWARFED * terms > rest[row], 1.0, -1.0)
        return totals(column, votes * counted, len(x)) > 0

    if not (found := mostly_dwarf(shared[row])).any():
        return found
    waves = np.zeros(len(x))
    waves[program.coefficients] = x[program.coefficients]
    waves[constants] = 0
    rest += program.magnitudes.times(np.abs(program.complete(waves)), len(rest))
    found = mostly_dwarf(shared[row])
    return found | mostly_dwarf(bool(found.any()))


def _data_rows(program: Program, offset: Floats) -> Mask:
    """The rows whose offset pulls x away from zero, unlike a limit that may be far away."""
    kinds, places = program.kinds, program.places
    tails = ((kinds == Kind.SOC) & (places > 0)) | ((kinds == Kind.ROTATED) & (places > 1))
    pulling, limits = (kinds == Kind.NONNEG) & (offset < 0), (kinds == Kind.NONNEG) & (offset > 0)
    # A limit that varies may dip just past zero somewhere, which says nothing of its size.
    if 0 < (few := OUTNUMBERED * np.count_nonzero(pulling)) < np.count_nonzero(limits):
        levels = np.unique(offset[limits])
        pulling &= len(levels) <= few or offset < -DWARFED * levels[len(levels) // 2]
    return (kinds <= Kind.ZERO) | tails | pulling


def _centre(
    program: Program, constants: Mapping[int, int | None], gains: Floats
) -> tuple[Floats, Floats, Mask]:
    """Move the median of the data into each constant term, where no transform rounds it.

    The mask has the other rows that were found to hold the data.
    """
    origin, offset = np.zeros(program.columns), program.offset
    placing = np.zeros(program.rows, bool)
    for first, index in constants.items():
        if index is None:
            continue
        unit = np.zeros(program.columns)
        unit[first + index] = 1
        for operator, source, image in program.transforms:
            if source.start == first and operator.sizes[index]:
                unit[image] = operator.forward(unit[source])
        response = program.entries.times(unit, program.rows)
        # Only the rows that see a constant about as well as a wave can say where it is.
        seen = np.abs(response) > FAINT * program.entries.absolute().times(gains, program.rows)
        data = _data_rows(program, offset)
        others = _clustered_rows(program, -offset / np.where(seen, response, 1), seen, data)
        placing, data = placing | others, data | others
        if (rows := data & seen).any():
            wanted = -offset[rows] / response[rows]
            centre = np.partition(wanted, len(wanted) // 2)[len(wanted) // 2]
            moved = offset + centre * response
            if np.abs(moved[data]).max() <= 2 * np.abs(offset[data]).max():
                origin, offset = origin + centre * unit, moved
    return origin, offset, placing


def _clustered_rows(program: Program, wanted: Floats, seen: Mask, data: Mask) -> Mask:
    """The rows that hold data far from zero, if those are inside exponentials or are limits.

    Each `seen` row is zero at its `wanted` constant. Data vary, unlike a single far limit, and
    unless they are centred their level passes for their range in every tolerance.
    """
    for rows in (seen & data, seen & (data | (program.kinds == Kind.EXP)), seen):
        if rows.any():
            spread, level = np.ptp(wanted[rows]), np.abs(wanted[rows]).max()
            if spread > NOISE * level:
                return rows & ~data & (spread < FAINT * level)
    return np.zeros(program.rows, bool)


def _gain(transform: Transform) -> float:
    """The size of an image, for coefficients of size one. The smooth terms carry the data."""
    operator = transform.operator
    if isinstance(operator, Diagonal) and operator.entries.any():
        return float(operator.sizes[operator.sizes > 0].min())
    return operator.gain


class _Sizing:
    """`columns` holds the sizes found so far, and zero where there is none yet."""

    def __init__(
        self, program: Program, offset: Floats, origin: Floats, gains: Floats, placing: Mask
    ) -> None:
        self.program, self.offset = program, offset
        self.columns = np.zeros(program.columns)
        self.columns[program.integers] = 1
        reaches = np.ones(program.columns)
        for transform in program.transforms:
            sizes = transform.operator.sizes
            reaches[transform.image] = (
                sizes if isinstance(transform.operator, Diagonal) else sizes.max()
            )
        row, column, value = program.entries.absolute()
        self._row, self._column = row, column
        self._terms, self._reaches = value * gains[column], value * reaches[column]
        self._cones, self._means = program.places.any(), False
        data = np.abs(offset) * (_data_rows(program, offset) | placing)
        self._size_polynomials(data, origin)
        self._spread(data)
        self._means = True  # a geometric mean's factors are as large as it is, if nothing else says
        self._spread(data)
        if not self._done():
            self._spread(np.abs(offset))
        for part in (slice(program.variables.start), program.variables):
            if not self._done():
                self.columns[part][self.columns[part] == 0] = 1
                self._spread(np.abs(offset))
        self.columns[self.columns == 0] = 1

    def _done(self) -> bool:
        return bool(self.columns[self._column].all())

    def _size_polynomials(self, rows: Floats, origin: Floats | None = None) -> None:
        """All the images of one polynomial share its size."""
        transforms, sizes = self.program.transforms, dict[int, float]()
        sized = rows[self._row] > 0
        for _, source, image in transforms:
            if not self.columns[source.start]:
                own = sized & (self._column >= image.start) & (self._column < image.stop)
                reach = self._reaches[own].max(initial=0)
                size = rows[self._row[own]].max() / reach if reach else 0.0
                sizes[source.start] = max(size, sizes.get(source.start, 0.0))
        for _, source, image in transforms:
            size = sizes.get(source.start, 0.0)
            if origin is not None and size <= NOISE * (centre := np.abs(origin[source]).max()):
                size = centre
            if size:
                self.columns[source] = self.columns[image] = power_of_two(size)

    def _spread(self, known: Floats) -> None:
        program, count = self.program, self.program.columns
        for _ in range(MAX_ROUNDS):
            if self._done():
                return
            rows, before = self._row_sizes(known), np.count_nonzero(self.columns)
            self._size_polynomials(rows)
            usable = (rows[self._row] > 0) & (self.columns[self._column] == 0)
            usable &= self._column >= program.variables.start
            row, column = self._row[usable], self._column[usable]
            ratios = maxima(column, rows[row], count)[column]
            ratios /= maxima(column, self._terms[usable], count)[column]
            self.columns[column] = power_of_two(ratios)
            if np.count_nonzero(self.columns) == before:
                return

    def _own_sizes(self, known: Floats) -> Floats:
        terms = self._terms * self.columns[self._column]
        return np.maximum(maxima(self._row, terms, self.program.rows), known)

    def _row_sizes(self, known: Floats) -> Floats:
        """Each row's size, or for a row that has none yet, what the rest of its cone implies."""
        program = self.program
        if not self._cones:
            return self._own_sizes(known)
        heads, places, kinds = program.heads, program.places, program.kinds
        # The constant in a square's or an exponential's cone is part of the function.
        fixed = (kinds == Kind.ROTATED) | (kinds == Kind.EXP)
        fixed &= np.bincount(self._row, minlength=program.rows) == 0
        own = self._own_sizes(np.where(fixed, np.abs(self.offset), known))
        implied = maxima(heads, own, program.rows)[heads]
        if len(rows := np.flatnonzero(kinds == Kind.ROTATED)):
            p, q, tail = self._rotated_sizes(own, rows)
            other = np.where(places[rows] == 0, q, p)
            side = np.divide(tail**2, other, out=tail * self._means, where=other > 0)
            implied[rows] = np.where(places[rows] < 2, side, np.sqrt(p * q))
        rows = np.flatnonzero(kinds == Kind.EXP)
        implied[rows] = np.where(own[heads[rows] + 1] > 0, own[heads[rows] + 1], implied[rows])
        return np.where(own > 0, own, implied)

    def _rotated_sizes(self, own: Floats, rows: np.ndarray) -> tuple[Floats, Floats, Floats]:
        program, heads = self.program, self.program.heads[rows]
        tail = maxima(heads, own[rows] * (program.places[rows] > 1), program.rows)[heads]
        return own[heads], own[heads + 1], tail

    def row_scales(self) -> Floats:
        """The rows of a cone share a scale, but for what the cone's automorphisms allow."""
        program, limits = self.program, np.abs(self.offset)
        kinds, places = program.kinds, program.places
        # Squares and equalities are scaled without their data, so that fits at the same points
        # can share a factorisation.
        own = self._own_sizes(np.where(kinds <= Kind.ZERO, 0, limits))
        if not self._cones:
            return power_of_two(own)
        heads = program.heads
        scales = np.where(kinds <= Kind.NONNEG, own, maxima(heads, own, program.rows)[heads])
        fixed = np.bincount(self._row, minlength=program.rows) == 0
        limited = (kinds == Kind.SOC) & fixed[heads]
        scales[limited] = np.maximum(own[heads], SMALLEST_LIMIT * scales)[limited]
        rows = np.flatnonzero(kinds == Kind.EXP)
        sized = rows[(own[heads[rows] + 1] > 0) & (own[heads[rows] + 2] > 0)]
        scales[sized] = own[heads[sized] + np.maximum(places[sized], 1)]
        scales = power_of_two(scales)
        if len(rows := np.flatnonzero(kinds == Kind.ROTATED)):
            p, q, tail = self._rotated_sizes(own, rows)
            p = np.where(p > 0, p, 1.0)
            q = np.maximum(q, (SMALLEST_LIMIT * tail) ** 2 / p)
            p, q = power_of_two(np.sqrt(p)), power_of_two(np.sqrt(q))
            scales[rows] = np.where(places[rows] == 1, q, p) * np.where(places[rows] == 0, p, q)
        return scales
