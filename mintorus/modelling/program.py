"""The one form in which solvers see a problem: a cone program with fast transforms in it.

    minimise    sum weight_i s_i^2  +  cost . x  +  constant
    subject to  s = matrix x + offset, with each row of s in the cone of its kind

The vector x has three parts: the coefficients of the polynomials, their *images* under operators
such as a fast transform, and the ordinary variables. The images follow from the coefficients, and
the sparse matrix reaches the coefficients only through them.

A dual solution y has one multiplier for each row, and the Lagrangian is the objective less y . s.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.sparse import csr_array

from mintorus.linalg.operators import Dense, Diagonal, Operator
from mintorus.modelling.entries import Entries, Mask, maxima, totals
from mintorus.runtime.arrays import Floats, Ints

Found = TypeVar("Found")

DENSE = 0.02  # the share of entries from which BLAS on dense columns beats sparse products


class Kind:
    """What is asked of a row. A finished program has its rows in this order.

    These are plain integers, which NumPy compares five times faster than members of an enum.
    """

    SQUARE = 0
    ZERO = 1
    NONNEG = 2
    SOC = 3  # the first row, the head, is at least the 2-norm of the others, the tail
    EXP = 4  # (a, b, c) with b exp(a / b) <= c
    POWER = 5  # (a, b, c) with a^weight b^(1 - weight) >= |c|
    PSD = 6
    ROTATED = 7  # (p, q, tail) with 4 p q >= |tail|^2; only during presolve
    DROPPED = 8


class Transform(NamedTuple):
    """x[image] = operator @ x[source], where `source` holds one polynomial's coefficients."""

    operator: Operator
    source: slice
    image: slice

    def forward_bound(self, sizes: Floats) -> Floats | float:
        """A bound on each entry of the image, for coefficients of at most these `sizes`."""
        products = self.operator.sizes * sizes[self.source]
        return products if isinstance(self.operator, Diagonal) else float(products.sum())

    def adjoint_bound(self, sizes: Floats, power: int = 1) -> Floats:
        """A bound on |operator|' times the image's part of `sizes`, with entries to this power."""
        own = sizes[self.image]
        return self.operator.sizes**power * (
            own if isinstance(self.operator, Diagonal) else own.sum()
        )


class Units(NamedTuple):
    """Unscaled, x is `origin` + `columns` * x, s is `rows` * s, and the objective `gain` times."""

    origin: Floats
    columns: Floats
    rows: Floats
    gain: float


def by_matrix(compute: Callable[[Program], Found]) -> Callable[[Program], Found]:
    """Keep a function's result in the program's `analysis`, which programs in a sweep share."""

    @wraps(compute)
    def remembered(program: Program) -> Found:
        if compute not in program.analysis:
            program.analysis[compute] = compute(program)
        return program.analysis[compute]

    return remembered


@dataclass(eq=False)
class Program:
    """`places` counts each row's position in its cone. The other arrays are as in the formula."""

    transforms: list[Transform]
    coefficients: slice
    variables: slice
    entries: Entries
    offset: Floats
    kinds: Ints
    places: Ints
    weights: Floats
    cost: Floats
    constant: float
    integers: Ints
    units: Units | None = None
    """Kept only for a problem with parameters, whose next solve starts from this one."""
    roundings: Floats | float = 0.0
    """Each coefficient's error from being stored in the user's units, beside a large offset."""
    level_roundings: Floats | float = 0.0
    """The same for each ordinary variable."""
    analysis: dict[Any, Any] = field(default_factory=dict, init=False)
    """What has been worked out from the matrix and the cones alone. See `by_matrix`."""
    _last: list[Floats] = field(default_factory=list, init=False)

    def has_rows_of(self, other: Program) -> bool:
        """Whether the matrix and the cones are the same, whatever the offset and the objective."""
        mine, theirs = ((*p.entries, p.kinds, p.places, p.integers) for p in (self, other))
        same = self.transforms == other.transforms and self.variables == other.variables
        return same and all(map(np.array_equal, mine, theirs))

    @cached_property
    def rounding(self) -> float:
        return float(
            max(np.max(each, initial=0) for each in (self.roundings, self.level_roundings))
        )

    @cached_property
    def has_objective(self) -> bool:
        return bool(self.count(Kind.SQUARE) or self.cost.any())

    @property
    def is_linear(self) -> bool:
        return self.count(Kind.ZERO, Kind.NONNEG) == self.rows

    @property
    def is_dense(self) -> bool:
        """Whether the columns of the ordinary variables are best stored densely."""
        return len(self.entries.row) >= DENSE * self.rows * (self.columns - self.variables.start)

    @cached_property
    @by_matrix
    def magnitudes(self) -> Entries:
        return self.entries.absolute()

    @property
    def rows(self) -> int:
        return len(self.offset)

    @property
    def columns(self) -> int:
        return len(self.cost)

    @property
    def images(self) -> slice:
        return slice(self.coefficients.stop, self.variables.start)

    @property
    def sources(self) -> list[slice]:
        """The coefficients of each polynomial that has an image."""
        return list({each.source.start: each.source for each in self.transforms}.values())

    @cached_property
    @by_matrix
    def unknowns(self) -> Ints:
        """The columns that are not images."""
        return np.r_[self.coefficients, self.variables]

    @cached_property
    @by_matrix
    def _starts(self) -> list[int]:
        return np.searchsorted(self.kinds, np.arange(Kind.DROPPED + 2)).tolist()

    def span(self, kind: int, last: int | None = None) -> slice:
        """The rows of this kind, or of those from `kind` to `last`."""
        return slice(self._starts[kind], self._starts[(last or kind) + 1])

    def count(self, kind: int, last: int | None = None) -> int:
        span = self.span(kind, last)
        return span.stop - span.start

    @cached_property
    @by_matrix
    def matrix(self) -> csr_array:
        row, column, value = self.entries
        places = row.astype(np.int32), column.astype(np.int32)  # for quicker products
        return csr_array((value, places), shape=(self.rows, self.columns))

    @cached_property
    @by_matrix
    def heads(self) -> Ints:
        """For each row, the first row of its cone."""
        return np.arange(self.rows) - self.places

    def complete(self, x: Floats) -> Floats:
        """Fill in the images of `x` from its coefficients.

        A method and the verifier ask for the same ones in turn, so the last are kept.
        """
        if self._last and np.array_equal(self._last[0], x[self.coefficients]):
            x[self.images] = self._last[1]
            return x
        self.push_forward(x)
        self._last = [x[self.coefficients].copy(), x[self.images].copy()]
        return x

    def push_forward(self, x: Floats) -> None:
        """As `complete`, for an `x` that will not come again."""
        for operator, source, image in self.transforms:
            x[image] = operator.forward(x[source])

    def pull_back(self, gradient: Floats) -> Floats:
        """The adjoint of `complete`: move the images' part of `gradient` onto the coefficients."""
        for operator, source, image in self.transforms:
            if (own := gradient[image])[0] or own.any():
                gradient[source] += operator.adjoint(own)
        gradient[self.images] = 0
        return gradient

    def values(self, x: Floats) -> Floats:
        return self.entries.times(x, self.rows) + self.offset

    def objective(self, x: Floats, values: Floats) -> float:
        squares = self.span(Kind.SQUARE)
        return float(self.weights[squares] @ values[squares] ** 2 + self.cost @ x + self.constant)

    def at_residual(self, size: float, cap: float = np.inf) -> float:
        """What the terms add up to when each has this size, and no weight is above `cap`."""
        linear, squares = np.abs(self.cost), self.weights[self.span(Kind.SQUARE)]
        return float(
            np.minimum(linear, cap).sum() * size + np.minimum(squares, cap).sum() * size**2
        )

    def violation(self, values: Floats) -> float:
        """The most by which a row is outside its linear or second-order cone."""
        bounded = self.span(Kind.NONNEG, Kind.SOC)
        return float(shortfalls(values[bounded], self.places[bounded]).max(initial=0))

    def equality_error(self, values: Floats) -> float:
        return float(np.abs(values[self.span(Kind.ZERO)]).max(initial=0))

    def dense_rows(self, rows: Ints) -> Floats:
        """These rows as a matrix over the `unknowns`."""
        chosen = self.matrix[rows]
        own = self.on_coefficients(chosen[:, self.images])
        return np.hstack([own, chosen[:, self.variables].toarray()])

    def on_coefficients(self, rows: csr_array) -> Floats:
        """Some `rows` over the images, as dense rows over the coefficients."""
        start = self.coefficients.stop
        dense, used = np.zeros((rows.shape[0], start)), np.unique(rows.indices) + start
        for operator, source, image in self.transforms:
            if len(own := used[(used >= image.start) & (used < image.stop)]):
                dense[:, source] += rows[:, own - start] @ operator.rows(own - image.start)
        return dense

    def with_rows(self, rows: Ints) -> Program:
        """The program that has only these rows, in this order."""
        if len(rows) == self.rows and (rows[1:] > rows[:-1]).all():
            return replace(self)
        number = np.full(self.rows, -1)
        number[rows] = np.arange(len(rows))
        entries = self.entries.where((number >= 0)[self.entries.row])
        return replace(
            self,
            entries=entries._replace(row=number[entries.row]),
            offset=self.offset[rows],
            kinds=self.kinds[rows],
            places=self.places[rows],
            weights=self.weights[rows],
        )

    def with_images(self, added: Sequence[tuple[Operator, slice, Ints]]) -> Program:
        """The program with each operator's image of a source added to some rows, an entry each."""
        start = end = self.variables.start
        transforms, joined = list(self.transforms), []
        for operator, source, rows in added:
            transforms.append(Transform(operator, source, slice(end, end := end + len(rows))))
            joined.append(Entries(rows, np.arange(end - len(rows), end), np.ones(len(rows))))
        column = self.entries.column + (end - start) * (self.entries.column >= start)
        return replace(
            self,
            transforms=transforms,
            variables=slice(end, self.columns + end - start),
            entries=self.entries._replace(column=column).joined(*joined),
            cost=np.insert(self.cost, start, np.zeros(end - start)),
            integers=self.integers + end - start,
        )

    def with_equalities(self, matrix: Floats) -> Program:
        """The program with `matrix` times the `unknowns` held at zero, in its last equalities.

        They have the last images.
        """
        first, added = self.span(Kind.ZERO).stop, np.zeros(len(matrix), int)
        side, rows = matrix[:, self.coefficients.stop :], first + np.arange(len(matrix))
        (row, column, value), (own, variable) = self.entries, np.nonzero(side)
        entries = Entries(row + len(rows) * (row >= first), column, value).joined(
            Entries(rows[own], self.variables.start + variable, side[own, variable])
        )
        return replace(
            self,
            entries=entries,
            offset=np.insert(self.offset, first, added),
            kinds=np.insert(self.kinds, first, added + Kind.ZERO),
            places=np.insert(self.places, first, added),
            weights=np.insert(self.weights, first, added),
            units=None,
        ).with_images([(Dense(matrix[:, source]), source, rows) for source in self.sources])

    def with_columns(self, kept: Mask, transforms: list[Transform]) -> Program:
        """The program that has only the `kept` columns, whose images `transforms` give."""
        if kept.all():
            return replace(self, transforms=transforms)
        number, start = np.cumsum(kept) - 1, np.count_nonzero(kept[: self.variables.start])
        own = kept[self.variables]
        return replace(
            self,
            transforms=transforms,
            variables=slice(start, np.count_nonzero(kept)),
            entries=self.entries._replace(column=number[self.entries.column]),
            cost=self.cost[kept],
            integers=number[self.integers],
            level_roundings=np.broadcast_to(self.level_roundings, len(own))[own],
        )

    @cached_property
    @by_matrix
    def sites(self) -> tuple[Ints, Floats]:
        """For each row with just one entry of an image: its column and value. Others have -1, 0."""
        row, column, value = self.entries.where(self.entries.column < self.variables.start)
        columns, values = np.full(self.rows, -1), np.zeros(self.rows)
        single = np.bincount(row, minlength=self.rows)[row] == 1
        columns[row[single]], values[row[single]] = column[single], value[single]
        return columns, values

    @cached_property
    @by_matrix
    def lengths(self) -> Ints:
        """The number of entries in each row."""
        return np.bincount(self.entries.row, minlength=self.rows)

    @cached_property
    def epigraphs(self) -> Entries:
        """The entries of the epigraph variables: each has a cost, and only bounds rows from above.

        No two of them share a row.
        """
        own = self.entries.where(self.entries.column >= self.variables.start)
        kinds = self.kinds[own.row]
        above = (kinds == Kind.NONNEG) | ((kinds == Kind.SOC) & (self.places[own.row] == 0))
        chosen = self.cost > 0
        chosen[own.column[~above | (own.value < 0)]] = chosen[self.integers] = False
        own = own.where(chosen[own.column])
        chosen[own.column[np.bincount(own.row, minlength=self.rows)[own.row] > 1]] = False
        return own.where(chosen[own.column])

    def tighten(self, x: Floats) -> Floats:
        """Give each epigraph variable of a complete `x` the least value that is feasible."""
        row, column, value = self.epigraphs
        if len(row):
            x[column] = 0
            needed = shortfalls(self.values(x), self.places)[row] / value
            x[column] = maxima(column, needed, self.columns, -np.inf)[column]
        return x


def shortfalls(values: Floats, places: Ints) -> Floats:
    """For each head, the 2-norm of its tail less its own value; minus infinity in the tails.

    A row that stands alone is a head with no tail.
    """
    if not places.any():
        return -values
    tail = places > 0
    squares = totals(np.arange(len(values)) - places, tail * values**2, len(values))
    return np.where(tail, -np.inf, np.sqrt(squares) - values)


@dataclass(eq=False)
class Solution:
    """A solver's claim, which verification does not trust.

    `interior` holds dual points well inside the cones, from which a proof can bound the variables.
    """

    x: Floats
    y: Floats
    interior: list[Floats] = field(default_factory=list)
    iterations: int | None = 0
    stopped: bool = False  # at a limit of time or iterations
    stalled: bool = False  # before its own test of convergence was met
    direct: bool = False  # by a factorisation, so that only rounding is left
