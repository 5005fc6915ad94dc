"""Rows that each hold one value of one transform, read as an operator and its limits.

The methods for special forms work on these blocks: least squares, a sum of two norms, splitting.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from mintorus.linalg.operators import Operator, Picked, Stacked
from mintorus.modelling.program import Program
from mintorus.runtime.arrays import Floats, Ints


@dataclass(eq=False)
class Block:
    """The program's `rows` are `scales` * (factor * operator @ u - target), and any variables."""

    operator: Operator
    factor: float
    rows: Ints
    scales: Floats
    target: Floats

    @property
    def size(self) -> int:
        return self.operator.shape[0]

    @cached_property
    def gram_diagonal(self) -> Floats | None:
        diagonal = self.operator.gram_diagonal
        return None if diagonal is None else self.factor**2 * diagonal

    def forward(self, u: Floats) -> Floats:
        return self.operator.forward(self.factor * u)

    def adjoint(self, weights: Floats) -> Floats:
        return self.factor * self.operator.adjoint(weights)


def by_transform(program: Program, rows: Ints) -> Iterator[tuple[Operator, Ints, Ints]]:
    """For each transform that some of `rows` hold: its operator, those rows, and their sites."""
    columns = program.sites[0][rows]
    for operator, _, image in program.transforms:
        if (own := (columns >= image.start) & (columns < image.stop)).any():
            yield operator, rows[own], columns[own] - image.start


def picked(operator: Operator, sites: Ints) -> Operator:
    whole = len(sites) == operator.shape[0] and (sites == np.arange(len(sites))).all()
    return operator if whole else Picked(operator, sites, np.ones(len(sites)))


def block(program: Program, operator: Operator, rows: Ints, sites: Ints) -> Block:
    """These rows of one transform, with entries of size one."""
    scales = program.sites[1][rows] * operator.gain
    target = -program.offset[rows] / scales
    return Block(picked(operator, sites), 1 / operator.gain, rows, scales, target)


def stacked(blocks: Sequence[Block]) -> Stacked:
    """The rows of all the `blocks`, as one operator."""
    return Stacked([each.operator for each in blocks], [each.factor for each in blocks])


AnyBlock = TypeVar("AnyBlock", bound=Block)


def unstack(vector: Floats, blocks: Sequence[AnyBlock]) -> dict[AnyBlock, Floats]:
    """Cut a vector over the rows of all `blocks` into one piece for each."""
    ends = np.cumsum([each.size for each in blocks], dtype=int)
    return {each: vector[end - each.size : end] for each, end in zip(blocks, ends, strict=True)}


def one_polynomial(program: Program) -> bool:
    return bool(program.transforms) and all(
        each.source == program.coefficients for each in program.transforms
    )
