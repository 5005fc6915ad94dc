"""The form in which solvers see a statement.

    minimise    objective(u)
    subject to  A u = target           for each equality
                lower <= A u <= upper  for each bound
                budget(u) <= 0         for each budget

The objective and the budgets are Costs: weighted sums of sup norms and squared norms, and a linear
part. The data and the rows are of size about one; `Units` leads back to the user's.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from mintorus.linalg.normal import NormalMatrix
from mintorus.linalg.operators import Operator
from mintorus.runtime.arrays import EPS, Floats
from mintorus.torus.frequencies import Space


@dataclass(eq=False)
class Block:
    """The rows A = factor * operator, with lower <= A u <= upper wanted. A side may be missing.

    In a norm or an equality both sides are the target, and `weight` multiplies the norm. The
    expression that the user wrote is `unit` times these rows.
    """

    operator: Operator
    factor: float
    lower: Floats | None
    upper: Floats | None
    unit: float = 1.0
    weight: float = 1.0

    @property
    def size(self) -> int:
        return self.operator.shape[0]

    @property
    def target(self) -> Floats:
        assert self.upper is not None
        return self.upper

    @property
    def sides(self) -> list[tuple[int, Floats]]:
        """Each side as (sign, limit), meaning sign * (A u - limit) <= 0."""
        both = ((1, self.upper), (-1, self.lower))
        return [(sign, limit) for sign, limit in both if limit is not None]

    @property
    def sizes(self) -> Floats:
        return abs(self.factor) * self.operator.sizes

    @cached_property
    def gram_diagonal(self) -> Floats | None:
        diagonal = self.operator.gram_diagonal
        return None if diagonal is None else self.factor**2 * diagonal

    def forward(self, u: Floats) -> Floats:
        return self.operator.forward(self.factor * u)

    def adjoint(self, weights: Floats) -> Floats:
        return self.factor * self.operator.adjoint(weights)

    def rows(self, index: Any = slice(None)) -> Floats:
        return self.factor * self.operator.rows(index)

    def add_gram(self, weights: Floats | float, normal: NormalMatrix) -> None:
        self.operator.add_gram(np.broadcast_to(self.factor**2 * weights, self.size), normal)

    def roughly(self) -> Block:
        return replace(self, operator=self.operator.roughly())

    def residual(self, u: Floats) -> Floats:
        return self.forward(u) - self.target

    def excess(self, u: Floats) -> Floats:
        """How far each row is beyond its limits; negative within them."""
        values = self.forward(u)
        return np.max([sign * (values - limit) for sign, limit in self.sides], axis=0)


@dataclass(eq=False)
class Cost:
    """sum w ||A u - target||_inf + sum w ||A u - target||_2^2 + linear . u + constant."""

    sups: list[Block] = field(default_factory=list)
    squares: list[Block] = field(default_factory=list)
    linear: Floats | None = None
    constant: float = 0.0

    def value(self, u: Floats) -> float:
        sups = sum(block.weight * np.abs(block.residual(u)).max() for block in self.sups)
        squares = sum(block.weight * np.square(block.residual(u)).sum() for block in self.squares)
        return float(
            sups + squares + (0 if self.linear is None else self.linear @ u) + self.constant
        )

    def at_residual(self, size: float) -> float:
        """What the terms add up to when every residual has this size."""
        sups = sum(block.weight for block in self.sups)
        squares = sum(block.weight * block.size for block in self.squares)
        linear = 0 if self.linear is None else np.abs(self.linear).max()
        return float((sups + linear) * size + squares * size**2)

    def divide(self, divisor: float) -> None:
        for block in self.sups + self.squares:
            block.weight /= divisor
        self.linear = None if self.linear is None else self.linear / divisor
        self.constant /= divisor


@dataclass(frozen=True)
class Units:
    """The user's coefficients are offset + scale * u, and their objective is gain * objective.

    With `root`, the user's objective is a 2-norm, and the program minimises its square.
    """

    offset: Floats
    scale: float
    gain: float = 1.0
    root: bool = False

    def coefficients(self, u: Floats) -> Floats:
        return self.offset + self.scale * u

    def unknowns(self, coefficients: Floats) -> Floats:
        return (coefficients - self.offset) / self.scale

    def objective(self, value: float) -> float:
        return math.sqrt(max(self.gain * value, 0)) if self.root else self.gain * value

    @property
    def rounding(self) -> float:
        """The error in u from storing the coefficients beside a large offset."""
        return 2 * EPS * float(np.abs(self.offset).max()) / self.scale


@dataclass(eq=False)
class Program:
    space: Space
    units: Units
    objective: Cost
    equalities: list[Block] = field(default_factory=list)
    bounds: list[Block] = field(default_factory=list)
    budgets: list[Cost] = field(default_factory=list)

    @property
    def costs(self) -> list[Cost]:
        return [self.objective, *self.budgets]

    @property
    def sups(self) -> list[Block]:
        return [block for cost in self.costs for block in cost.sups]

    @property
    def squares(self) -> list[Block]:
        return [block for cost in self.costs for block in cost.squares]

    @property
    def blocks(self) -> list[Block]:
        return self.sups + self.squares + self.equalities + self.bounds

    @property
    def is_least_squares(self) -> bool:
        """Whether it is squared norms under equalities, which linear algebra solves at once."""
        others = self.sups or self.bounds or self.budgets or self.objective.linear is not None
        return bool(self.squares) and not others

    def equality_error(self, u: Floats) -> float:
        return max((float(block.excess(u).max()) for block in self.equalities), default=0.0)

    def violation(self, u: Floats) -> float:
        """The largest amount by which `u` breaks an inequality."""
        beyond = [float(block.excess(u).max()) for block in self.bounds]
        return max([0.0, *beyond, *(budget.value(u) for budget in self.budgets)])


@dataclass
class Solution:
    """A solver's claim, which verification does not trust.

    `multipliers` has one number per row of a block, and `prices` one per budget.
    """

    u: Floats
    multipliers: dict[Block, Floats] = field(default_factory=dict)
    prices: dict[Cost, float] = field(default_factory=dict)
    stopped: bool = False  # at a limit of time or iterations
