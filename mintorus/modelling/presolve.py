"""Presolve: remove the variables that only say how a problem was spelled.

Canonicalising adds variables for every atom, and users add epigraphs of their own. Once these are
gone, all the spellings of a problem have the same form. Each reduction leaves a step that restores
the primal and the dual solution (Andersen and Andersen, 1995).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mintorus.errors import InfeasibleError
from mintorus.modelling.entries import Entries, Mask, maxima, merged, product, totals
from mintorus.modelling.program import Kind, Program, shortfalls
from mintorus.runtime.arrays import EPS, Floats, Ints

MAX_ROUNDS = 12
# An equality is solved for a variable that has at most this many entries, whatever the fill-in.
SHORT_COLUMN = 16
LONG_EQUALITY = 32  # ordinary variables
FEW_EQUALITIES = 16  # a solver keeps so many without storing their variables densely
CANCELLATION = 64 * EPS  # of the terms that were added to a row's offset
CHANGED = ("offset", "kinds", "places", "weights", "cost")

Undo = Callable[[Floats, Floats], None]


class Presolve:
    """It changes a copy of `program` in place, and keeps the numbers of the rows and columns.

    With `root`, the objective was `root` plus one 2-norm, and the program minimises its square.
    Without `cones` it leaves those as they are.
    """

    def __init__(self, program: Program, cones: bool = True) -> None:
        arrays = {name: getattr(program, name).copy() for name in CHANGED}
        self.program = replace(program, **arrays)
        self.root: float | None = None
        self.steps: list[Undo] = []
        self._squared: list[tuple[Ints, Floats]] = []  # rows that are a factor times |tail|^2
        self._magnitudes = np.abs(program.offset)
        self._removable = np.arange(program.columns) >= program.variables.start
        self._removable[program.integers] = False
        self._heads = np.arange(program.rows) - program.places
        self._drop_idle_rows()
        if cones:
            self._find_rotated_cones()
        self._first = self.program.entries
        rules = (self._substitute, self._drop_slack, self._drop_logs, self._square_cones)
        for _ in range(MAX_ROUNDS):
            if not any(rule() for rule in rules[: None if cones else 2]):
                break
        self._drop_constant_rows()
        del self._magnitudes

    def undo(self, x: Floats, y: Floats) -> None:
        for step in reversed(self.steps):
            step(x, y)

    def row_sizes(self, sizes: Floats) -> Floats:
        """Given the `sizes` of the rows that are left, those of the rows that were removed."""
        sizes = np.where(sizes > 0, sizes, maxima(self._heads, sizes, len(sizes))[self._heads])
        for rows, factors in self._squared:
            sizes[rows] = factors * sizes[rows] ** 2
        row, column, value = self._first.where(self._removable[self._first.column]).absolute()
        for _ in range(MAX_ROUNDS):
            variables = maxima(column, sizes[row] / value, self.program.columns)
            implied = maxima(row, value * variables[column], len(sizes))
            if not (found := (sizes == 0) & (implied > 0)).any():
                break
            sizes[found] = implied[found]
        return sizes

    def mix_rows(self, first: Ints, second: Ints, matrix: list[list[Floats | float]]) -> None:
        """Replace each pair of rows by the 2 x 2 `matrix` times that pair."""
        program, pair = self.program, (first, second)
        factors = [[np.broadcast_to(each, len(first)) for each in row] for row in matrix]
        index = np.full((2, program.rows), -1)
        index[0, first] = index[1, second] = np.arange(len(first))
        entries, mixed = program.entries, []
        for j in (0, 1):
            row, column, value = entries.where(index[j, entries.row] >= 0)
            own = index[j, row]
            mixed += [Entries(pair[i][own], column, factors[i][j][own] * value) for i in (0, 1)]
        others = entries.where(index.max(axis=0)[entries.row] < 0)
        program.entries = others.joined(Entries.joined(*mixed).summed(program.columns))
        a, b = program.offset[first], program.offset[second]
        program.offset[first], program.offset[second] = (f * a + g * b for f, g in factors)

        def undo(x: Floats, y: Floats) -> None:
            a, b = y[first], y[second]
            y[first], y[second] = (f * a + g * b for f, g in zip(*factors, strict=True))

        self.steps.append(undo)

    def _drop(self, rows: Mask | Ints) -> None:
        program = self.program
        program.kinds[rows], program.offset[rows], program.weights[rows] = Kind.DROPPED, 0, 0
        program.entries = program.entries.where(program.kinds[program.entries.row] != Kind.DROPPED)

    def _drop_idle_rows(self) -> None:
        """Squares of no weight, and limits at infinity."""
        if (idle := (self.program.kinds == Kind.SQUARE) & (self.program.weights == 0)).any():
            self._drop(idle)
        if (infinite := np.isinf(self.program.offset)).any():
            if (self.program.offset[infinite] < 0).any():
                raise InfeasibleError("A constraint has an infinite limit that nothing can meet.")
            self._drop(infinite)

    def _drop_constant_rows(self) -> None:
        program = self.program
        empty = np.bincount(program.entries.row, minlength=program.rows) == 0
        equal, above = (empty & (program.kinds == kind) for kind in (Kind.ZERO, Kind.NONNEG))
        if (equal | above).any():
            miss = np.where(equal, np.abs(program.offset), -program.offset)
            if (miss > CANCELLATION * self._magnitudes)[equal | above].any():
                raise InfeasibleError("The constraints contradict each other. Loosen them.")
            self._drop(equal | above)

    def _find_rotated_cones(self) -> None:
        """A square is canonicalised as |(p - q, tail)| <= p + q, which hides p and q."""
        program = self.program
        second = np.flatnonzero((program.kinds == Kind.SOC) & (program.places == 1))
        if not len(second):
            return
        probe = np.sqrt(np.arange(program.columns) + np.pi)
        prints = program.entries.absolute().times(probe, program.rows)
        second = second[(prints[second] == prints[second - 1]) & (prints[second] > 0)]
        if len(second):
            program.kinds[np.isin(self._heads, second - 1)] = Kind.ROTATED
            self.mix_rows(second - 1, second, [[0.5, 0.5], [0.5, -0.5]])

    def _own(self) -> Entries:
        """The entries of the variables that may be removed."""
        entries = self.program.entries
        return entries.where(self._removable[entries.column])

    def _locks(self, own: Entries) -> list[tuple[int, Mask, Ints]]:
        """For each direction: the entries that could stop a move, and each column's count."""
        kinds, places = self.program.kinds[own.row], self.program.places[own.row]
        rising = (kinds == Kind.NONNEG) | ((kinds == Kind.SOC) & (places == 0))
        rising |= ((kinds == Kind.ROTATED) & (places < 2)) | ((kinds == Kind.EXP) & (places == 2))
        helps = np.sign(own.value) * (1 * rising - ((kinds == Kind.EXP) & (places == 0)))
        stops = [(sign, helps != sign) for sign in (1, -1)]
        count = self.program.columns
        return [(sign, s, np.bincount(own.column[s], minlength=count)) for sign, s in stops]

    def _substitute(self) -> bool:
        """Solve rows for variables: equalities, and the one inequality that stops a free move."""
        program, own = self.program, self._own()
        if not len(own.row):
            return False
        across = np.bincount(program.entries.row, minlength=program.rows)[own.row]
        down = np.bincount(own.column, minlength=program.columns)[own.column]
        kinds, fill = program.kinds[own.row], (across - 1) * (down - 1)
        usable = (kinds == Kind.ZERO) & ((down <= SHORT_COLUMN) | (across <= 2))
        # A few long equalities are easier to solve with than several copies of each.
        long = np.bincount(own.row[kinds == Kind.ZERO], minlength=program.rows) > LONG_EQUALITY
        if 0 < np.count_nonzero(long) <= FEW_EQUALITIES:
            usable &= ~long[own.row] | (down <= 2)
        if (spare := (kinds == Kind.NONNEG) & (fill < across + down)).any():
            for sign, stops, counts in self._locks(own):
                free = sign * program.cost[own.column] <= 0
                usable |= spare & stops & free & (counts[own.column] == 1)
        if not usable.any():
            return False
        self._pivot(self._independent(own, own.where(usable), fill[usable]))
        return True

    def _independent(self, own: Entries, pivots: Entries, fill: Ints) -> Entries:
        """Pivots none of whose rows holds another's column. Those with less fill-in go first."""
        program, count = self.program, len(fill)
        # A fixed shuffle breaks ties, so that a chain loses a good share of its links each round.
        rank = fill * 2.0**32 + np.arange(count) * 2654435761 % 2**32
        for by_row in (True, False):
            index = pivots.row if by_row else pivots.column
            best = rank == -maxima(index, -rank, index.max() + 1, -np.inf)[index]
            pivots, rank = pivots.where(best), rank[best]
        of_row, of_column = np.full(program.rows, -1.0), np.full(program.columns, -1.0)
        of_row[pivots.row] = of_column[pivots.column] = rank
        a, b = of_row[own.row], of_column[own.column]
        clash = (a >= 0) & (b >= 0) & (a != b)
        return pivots.where(~np.isin(rank, np.maximum(a, b)[clash])) if clash.any() else pivots

    def _pivot(self, pivots: Entries) -> None:
        program, entries, count = self.program, self.program.entries, len(pivots.row)
        of_row, of_column = np.full(program.rows, -1), np.full(program.columns, -1)
        of_row[pivots.row] = of_column[pivots.column] = np.arange(count)
        in_row, in_column = of_row[entries.row] >= 0, of_column[entries.column] >= 0
        # Variable k is `formulas` row k times x, plus `starts[k]`.
        row, column, value = entries.where(in_row & ~in_column)
        formulas = Entries(of_row[row], column, -value / pivots.value[of_row[row]])
        formulas = formulas.where(np.argsort(formulas.row, kind="stable"))
        starts = -program.offset[pivots.row] / pivots.value
        uses = entries.where(in_column & ~in_row)
        uses = uses._replace(column=of_column[uses.column])
        costs = program.cost[pivots.column]

        program.offset += uses.times(starts, program.rows)
        sizes = self._magnitudes[pivots.row] / np.abs(pivots.value)
        self._magnitudes += uses.absolute().times(sizes, program.rows)
        program.cost[pivots.column] = 0
        program.cost += formulas.transposed_times(costs, program.columns)
        program.constant += float(costs @ starts)
        kept, added = entries.where(~in_row & ~in_column), product(uses, formulas, count)
        program.entries = merged(kept, added, uses.row, program.columns)
        program.kinds[pivots.row], program.offset[pivots.row] = Kind.DROPPED, 0

        def undo(x: Floats, y: Floats) -> None:
            x[pivots.column] = formulas.times(x, count) + starts
            y[pivots.row] = (costs - uses.transposed_times(y, count)) / pivots.value

        self.steps.append(undo)

    def _drop_slack(self) -> bool:
        """A variable of no cost that nothing stops can meet all its rows by itself."""
        program, own = self.program, self._own()
        own = own.where(program.cost[own.column] == 0)
        if not len(own.row):
            return False
        slack = np.logical_or(*(counts == 0 for _, _, counts in self._locks(own)))
        slack[own.column[program.kinds[own.row] > Kind.SOC]] = False
        own = own.where(slack[own.column])
        if not len(own.row):
            return False
        rows = np.isin(self._heads, own.row)
        entries, offset = program.entries.where(rows[program.entries.row]), program.offset.copy()
        self._drop(rows)

        def undo(x: Floats, y: Floats) -> None:
            missing = shortfalls(entries.times(x, len(offset)) + offset, program.places)[own.row]
            moves = maxima(own.column, missing / np.abs(own.value), len(x))
            x[own.column] = np.sign(own.value) * moves[own.column]

        self.steps.append(undo)
        return True

    def _drop_logs(self) -> bool:
        """A logarithm of weight zero, as for a count of zero, leaves only its domain."""
        program = self.program
        if not (program.kinds == Kind.EXP).any():
            return False
        own = self._own()
        idle = (np.bincount(own.column, minlength=program.columns) == 1) & (program.cost == 0)
        first = (program.kinds == Kind.EXP) & (program.places == 0)
        first &= np.bincount(program.entries.row, minlength=program.rows) == 1
        row, column, value = own.where(idle[own.column] & first[own.row])
        if not len(row):
            return False
        rest = np.concatenate([row + 1, row + 2])
        entries = program.entries.where(np.isin(program.entries.row, rest))
        offset = program.offset.copy()
        self._drop(row)
        program.kinds[rest], program.places[rest], self._heads[rest] = Kind.NONNEG, 0, rest

        def undo(x: Floats, y: Floats) -> None:
            values = np.maximum(entries.times(x, len(offset)) + offset, np.finfo(float).tiny)
            b, c = values[row + 1], values[row + 2]
            x[column] = (b * (np.log(c) - np.log(b)) - offset[row]) / value

        self.steps.append(undo)
        return True

    def _square_cones(self) -> bool:
        """Turn cones that only bound a term of the objective into squares of their tails."""
        program, own = self.program, self._own()
        kinds = program.kinds[own.row]
        if not ((kinds == Kind.SOC) | (kinds == Kind.ROTATED)).any():
            return False
        across = np.bincount(program.entries.row, minlength=program.rows)
        down = np.bincount(own.column, minlength=program.columns)[own.column]
        places, costs = program.places[own.row], program.cost[own.column]
        alone, plain = across[own.row] == 1, program.offset[own.row] == 0
        head = alone & plain & (kinds == Kind.SOC) & (places == 0) & (own.value > 0)

        squares = own.where(alone & plain & (kinds == Kind.SQUARE) & (down == 2) & (costs == 0))
        square_of = np.full(program.columns, -1)
        square_of[squares.column] = np.arange(len(squares.row))
        if (squared := head & (square_of[own.column] >= 0)).any():
            self._square_norms(own.where(squared), squares.where(square_of[own.column[squared]]))
            return True
        bound = alone & (kinds == Kind.ROTATED) & (places < 2) & (down == 1)
        bound &= costs * own.value > 0
        other = np.where(bound, own.row + 1 - 2 * places, 0)
        if (bound := bound & (across[other] == 0) & (program.offset[other] > 0)).any():
            self._square_bounds(own.where(bound), other[bound])
            return True
        only = np.count_nonzero(program.cost) == 1 and not (program.kinds == Kind.SQUARE).any()
        if only and (sole := head & (down == 1) & (costs > 0)).any():
            self._square_objective(own.where(sole))
            return True
        return False

    def _square_tails(self, heads: Ints, weights: Floats, first: int) -> Callable[[Floats], Floats]:
        """Make squares of the rows from place `first` on. Returns their sum in each cone, at x."""
        program, count = self.program, len(heads)
        cone = np.full(program.rows, -1)
        cone[heads] = np.arange(count)
        cone = cone[self._heads]
        tails = (cone >= 0) & (program.places >= first)
        program.kinds[tails], program.weights[tails] = Kind.SQUARE, weights[cone[tails]]
        self._drop((cone >= 0) & ~tails)
        entries, offset = program.entries.where(tails[program.entries.row]), program.offset[tails]
        return lambda x: totals(
            cone[tails], (entries.times(x, len(cone))[tails] + offset) ** 2, count
        )

    def _square_norms(self, heads: Entries, squares: Entries) -> None:
        """w (a t)^2 with h t >= |tail|."""
        weights = self.program.weights[squares.row] * (squares.value / heads.value) ** 2
        self._drop(squares.row)
        sums = self._square_tails(heads.row, weights, 1)

        def undo(x: Floats, y: Floats) -> None:
            norms = np.sqrt(sums(x))
            x[heads.column], y[heads.row] = norms / heads.value, 2 * weights * norms
            y[squares.row] = -y[heads.row] * heads.value / squares.value

        self.steps.append(undo)

    def _square_bounds(self, bounds: Entries, others: Ints) -> None:
        """c t with 4 p (h t + b) >= |tail|^2, for a constant p."""
        program = self.program
        p, b = program.offset[others], program.offset[bounds.row]
        multipliers = program.cost[bounds.column] / bounds.value
        program.constant -= float(multipliers @ b)
        program.cost[bounds.column] = 0
        self._squared.append((bounds.row, 1 / (4 * p)))
        sums = self._square_tails(self._heads[others], multipliers / (4 * p), 2)

        def undo(x: Floats, y: Floats) -> None:
            q = sums(x) / (4 * p)
            x[bounds.column] = (q - b) / bounds.value
            y[bounds.row], y[others] = multipliers, multipliers * q / p

        self.steps.append(undo)

    def _square_objective(self, head: Entries) -> None:
        """c t with h t >= |tail|, and nothing else to minimise."""
        program = self.program
        factor = program.cost[head.column] / head.value
        self.root, program.constant, program.cost[head.column] = program.constant, 0.0, 0
        sums = self._square_tails(head.row, factor**2, 1)

        def undo(x: Floats, y: Floats) -> None:
            norm = np.sqrt(sums(x))
            y *= 1 / (2 * factor * norm) if norm else 0
            x[head.column], y[head.row] = norm / head.value, factor

        self.steps.append(undo)
