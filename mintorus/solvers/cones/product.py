"""All the cones of a program, as one."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import sparse

from mintorus.modelling.program import Kind, Program
from mintorus.runtime.arrays import Floats
from mintorus.solvers.cones.exponential import Exponential
from mintorus.solvers.cones.symmetric import Cone, Orthant, SecondOrder


class Cones:
    """The methods of `Cone`, on vectors over all the rows.

    A square of weight w has H = 2 w and no central path. An equality has neither.
    """

    def __init__(self, program: Program) -> None:
        self.rows, self._count = program.span(Kind.NONNEG, Kind.EXP), program.rows
        soc = program.span(Kind.SOC)
        self.orthant = Orthant(program.span(Kind.NONNEG))
        self.parts: list[Cone] = [self.orthant] if self.orthant.degree else []
        if program.count(Kind.SOC):
            self.parts.append(SecondOrder(soc, program.places[soc]))
        if program.count(Kind.EXP):
            self.parts.append(Exponential(program.span(Kind.EXP)))
        self.degree = sum(cone.degree for cone in self.parts)
        self.curvatures = 2 * program.weights[: self.rows.start]

    def each(self, method: Callable[..., Floats | float], *vectors: Floats) -> Floats:
        """`method` of each cone and its rows of the `vectors`; zero in the other rows."""
        if self.orthant.degree == self._count > 0:
            return np.asarray(method(self.orthant, *vectors))
        joined = np.empty(self._count)
        joined[: self.rows.start] = joined[self.rows.stop :] = 0
        for cone in self.parts:
            joined[cone.rows] = method(cone, *(vector[cone.rows] for vector in vectors))
        return joined

    def scale(self, s: Floats, y: Floats) -> tuple[Floats, sparse.csr_array | None]:
        """Set H, and return its diagonal and its terms of rank one."""
        terms = []
        for cone in self.parts:
            cone.scale(s[cone.rows], y[cone.rows])
            if (own := cone.rank_one()) is not None:
                parts = (own.data, own.indices + cone.rows.start, own.indptr)
                terms.append(sparse.csr_array(parts, shape=(own.shape[0], self._count)))
        diagonal = np.concatenate([self.curvatures, *(cone.diagonal for cone in self.parts)])
        return diagonal, sparse.vstack(terms, "csr") if len(terms) > 1 else next(iter(terms), None)

    def times(self, ds: Floats) -> Floats:
        product = self.each(lambda cone, own: cone.times(own), ds)
        if squares := self.rows.start:
            product[:squares] = self.curvatures * ds[:squares]
        return product

    def lengths(self, ds: Floats, dy: Floats) -> tuple[float, float]:
        found = [cone.lengths(ds[cone.rows], dy[cone.rows]) for cone in self.parts]
        primal, dual = zip((1.0, 1.0), *found, strict=True)
        return min(primal), min(dual)

    def margins(self, y: Floats) -> Floats:
        return self.each(lambda cone, own: cone.margins(own), y)

    def nearest_dual(self, y: Floats) -> Floats:
        moved = self.each(lambda cone, own: cone.nearest_dual(own), y)
        moved[: self.rows.start] = y[: self.rows.start]
        return moved
