"""A lower bound on a program's optimum, proved from any multipliers whatever.

For multipliers y in the dual cones, the objective is exactly

    f(x) = d + r . x + E(x),    E = sum y s over the constraints + sum w (s + y / 2 w)^2,

where d is a constant, r = cost - S' y is the dual residual, and E >= 0 wherever x is feasible.
Exact multipliers would leave no residual. Computed ones leave a little, and rounding adds to it.
That is paid for in full, in either of two ways: by the curvature of the squares, or over an
ellipsoid that holds every feasible x whose objective is no more than the solver's.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from copy import copy
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from mintorus.modelling.program import Kind, Program, Solution
from mintorus.runtime.arrays import Floats
from mintorus.solvers.cones.product import Cones
from mintorus.solvers.kkt.schur import Schur
from mintorus.solvers.proof.dual_norms import DualNorm, Factored, diagonal_norm
from mintorus.solvers.proof.lagrangian import Point, dual_residual
from mintorus.solvers.proof.slater import (
    BALANCED,
    deepened,
    epigraph_multipliers,
    limit_multipliers,
    sup_norm_factors,
)
from mintorus.solvers.stopping import negligible

MOST_FACTORED = 4000  # unknowns; beyond this a factorisation costs more than a solve without one
MOST_SHARPENED = 1000  # and it is not worth that much to sharpen the bound of least squares
CENTRES = (1, 2, 3, 0)  # which of a solver's interior points to try, at two factorisations each
PROJECTIONS = 2
LEAST_MARGIN = 0.01  # that such a point must keep when it is made dual feasible
LIMITS_ALONE = 1e6  # the multipliers of two-sided limits, if nothing else bounds the variables


class Bound(NamedTuple):
    """The optimum is at least `proven`, and at most `gap` below the exact objective at x.

    The gap can be the less, since the objective and the bound share the rounding of the squares.
    `estimate` is the Lagrangian at x. It takes the dual residual for zero, at a `doubt`.
    It is `hopeless` if rounding alone would keep better multipliers from proving enough.
    """

    proven: float
    estimate: float
    gap: float = math.inf
    doubt: float = 0.0
    hopeless: bool = False


# Given a point, multipliers and bounds on their residual: what the residual can cost.
ResidualBound = Callable[[Point, Floats, Floats], float]
# Unbound methods: bound ones would make a cycle, and keep the matrices until it is collected.
Search = Callable[["Prover", Point, Solution], ResidualBound | None]


class _Examined(NamedTuple):
    """A point, multipliers in their cones, their residual and the Lagrangian, with their errors."""

    point: Point
    y: Floats
    residual: Floats
    error: Floats
    lagrangian: float
    rounding: float
    shared: float  # the part of `rounding` that the objective has too, and the gap has not


class _Gram(NamedTuple):
    """A factorised Gram matrix, and the dual point that gave its weights if that was an iterate."""

    factored: Factored
    centre: Floats | None = None


class Prover:
    """It keeps the residual bounds that it has found, which serve every solution of `program`."""

    def __init__(self, program: Program) -> None:
        self.program, self.cones = program, Cones(program)
        self._bounds: list[ResidualBound] = []
        self._quick: list[Search] = [
            Prover._by_curvature,
            Prover._by_deepening,
            Prover._by_structure,
        ]
        self._grams: list[_Gram] = []
        self._last: tuple[tuple[Floats, Floats], _Examined] | None = None
        # The program with fewer rows, if a method has solved that: its bounds hold here too.
        self.relaxation: tuple[Prover, Solution] | None = None
        self.proved = False  # whether the last bound was enough
        self.start_again()

    def start_again(self) -> None:
        """Be ready for the interior points of another run."""
        self._thorough: list[Search] = [
            partial(Prover._by_curvature, factored=True),
            partial(Prover._by_structure, factored=True),
            partial(Prover._by_deepening, factored=True),
            partial(Prover._by_interior, index=0, factored=False),
            *(partial(Prover._by_interior, index=index) for index in CENTRES),
        ]

    @cached_property
    def _negligible(self) -> float:
        return negligible(self.program)

    @cached_property
    def schur(self) -> Schur:
        return Schur(self.program)

    def inherit(self, earlier: Prover) -> None:
        """Take what an `earlier` prover has worked out, if its program has the same matrix."""
        old, new = earlier.program, self.program
        if old.analysis is not new.analysis:
            return
        self.schur = copy(earlier.schur)
        self.schur.program = new
        if earlier._grams and old.units and new.units:
            factored, centre = earlier._grams[-1]
            centre = None if centre is None else centre * (old.units.gain / new.units.gain)
            self._quick.append(partial(Prover._by_gram, gram=_Gram(factored, centre)))

    def bound(self, solution: Solution, enough: float, thorough: bool = True) -> Bound:
        """The best bound found on the way to `enough`. Only a `thorough` search factorises."""
        program = self.program
        if not program.has_objective:
            self.proved = True
            return Bound(program.constant, program.constant, 0.0)
        if self.relaxation:
            prover, relaxed = self.relaxation
            found, self.proved = prover.bound(relaxed, enough, thorough), prover.proved
            return found._replace(gap=math.inf)
        point, y, residual, error, estimate, rounding, shared = self._examined(solution)

        def cost(slopes: Floats) -> float:
            return min((each(point, y, slopes) for each in self._bounds), default=math.inf)

        def proves(slopes: Floats) -> float:
            return estimate - rounding - cost(slopes) * (1 + BALANCED)

        while not (proven := proves(np.abs(residual) + error)) + shared >= enough:
            promising = estimate >= enough or not proven > -math.inf
            searches = self._quick
            if not searches and thorough and promising and self._affordable(solution, proven):
                searches = self._thorough
            if not searches:
                break
            if another := searches.pop(0)(self, point, solution):
                self._bounds.append(another)
        doubt, hopeless, self.proved = 0.0, False, bool(proven + shared >= enough)
        if not self.proved:
            certain = np.maximum(np.abs(residual) - error, 0)
            doubt = min(float(certain @ np.maximum(np.abs(point.x), 1)), cost(certain))
            hopeless = not estimate - proves(error) - shared <= point.objective - enough
        gap = max(point.objective - proven - shared, 0) if proven > -math.inf else math.inf
        # The ellipsoids hold only the points that are no worse than this one.
        proven = min(proven, point.objective) if proven > -math.inf else -math.inf
        # Equalities are met as closely as rounding allows, however large their multipliers.
        pinned = program.span(Kind.ZERO)
        if (np.abs(point.values) <= point.error)[pinned].all():
            estimate += float(y[pinned] @ point.values[pinned])
        return Bound(proven, estimate, gap, doubt, hopeless)

    def proves(self, solution: Solution, enough: float) -> bool:
        self.bound(solution, enough)
        return self.proved

    def _examined(self, solution: Solution) -> _Examined:
        """The verifier often asks about the solution that a method has just asked about."""
        given = solution.x, solution.y
        if self._last is None or not all(map(np.array_equal, self._last[0], given)):
            point = Point(self.program, solution.x)
            y = self.cones.nearest_dual(np.where(np.isfinite(solution.y), solution.y, 0))
            value, rounding = point.lagrangian(y)
            shared = max(point.objective - point.complementarity(y) - (value - rounding), 0)
            residual = dual_residual(self.program, y)
            self._last = (
                (point.x, solution.y.copy()),
                _Examined(point, y, *residual, value, rounding, shared),
            )
        return self._last[1]

    def _affordable(self, solution: Solution, proven: float) -> bool:
        program, n = self.program, self.program.coefficients.stop
        if solution.interior:
            return True
        if proven > -math.inf and not self.cones.degree:
            return n <= min(MOST_SHARPENED, program.rows - n)
        return n <= MOST_FACTORED

    def _weights(self, strength: float, y: Floats | None = None) -> Floats:
        """D, so that |D s|^2 is `strength` times the squares' part of E, and |D s| <= y . s.

        Any weight will do for an equality, whose row is zero.
        """
        program = self.program
        weights = np.zeros(program.rows) if y is None else self.cones.margins(y) * (1 - BALANCED)
        squares, equalities = program.span(Kind.SQUARE), program.span(Kind.ZERO)
        weights[squares] = np.sqrt(strength * program.weights[squares])
        weights[equalities] = strength / math.sqrt(program.count(Kind.ZERO) or 1)
        return weights

    def _size(self, point: Point) -> float:
        return max(abs(point.objective - self.program.constant), self._negligible)

    def _norm(self, weights: Floats, factored: bool) -> DualNorm | None:
        if factored:
            return Factored(self.schur, weights).dual_norm
        return diagonal_norm(self.program, weights)

    def _by_curvature(
        self, point: Point, _: Solution, factored: bool = False
    ) -> ResidualBound | None:
        """With t = |D s|, E is at least t^2, and r . x is linear in t."""
        program = self.program
        curved = np.zeros(program.columns, bool)
        curved[program.entries.column[program.kinds[program.entries.row] <= Kind.ZERO]] = True
        if not (program.count(Kind.SQUARE) and curved[program.variables].all()):
            return None
        weights = self._weights(size := self._size(point)) / math.sqrt(size)
        if (norm := self._norm(weights, factored)) is None:
            return None
        return lambda at, y, slopes: (n := norm(slopes)) * (at.distance(y, weights) + n / 4)

    def _structural_centre(self, size: float) -> Floats:
        """Penalties and two-sided limits show an interior dual point by themselves."""
        centre = epigraph_multipliers(self.program)
        alone = not (centre.any() or self.program.count(Kind.SQUARE))
        return centre + limit_multipliers(self.program) * (LIMITS_ALONE if alone else size)

    def _by_structure(
        self, point: Point, solution: Solution, factored: bool = False
    ) -> ResidualBound | None:
        program = self.program
        if not self.cones.degree:
            return None
        centre = self._structural_centre(size := self._size(point))
        weights = self._weights(size, centre) * sup_norm_factors(program, centre)
        if not factored:
            return self._over_ellipsoid(centre, weights, size, diagonal_norm(program, weights))
        residual, error = dual_residual(program, centre)
        if (np.abs(residual) > error + BALANCED * np.abs(program.cost).max()).any():
            return None
        return self._by_gram(point, solution, _Gram(Factored(self.schur, weights)))

    def _by_interior(
        self, point: Point, solution: Solution, index: int, factored: bool = True
    ) -> ResidualBound | None:
        """An early iterate is well inside the cones, and a projection makes it dual feasible."""
        return (
            self._by_centre(point, solution, solution.interior[index], factored)
            if solution.interior[index:]
            else None
        )

    def _by_deepening(
        self, point: Point, solution: Solution, factored: bool = False
    ) -> ResidualBound | None:
        """In exponential cones the multipliers themselves can be moved well inside."""
        if not self.program.count(Kind.EXP) or self.program.count(Kind.SOC):
            return None
        return self._by_centre(point, solution, self._examined(solution).y, factored)

    def _by_centre(
        self, point: Point, solution: Solution, y: Floats, factored: bool = True
    ) -> ResidualBound | None:
        centre = deepened(self.program, y)
        weights = self._weights(size := self._gap(point, centre), centre)
        if not (weights >= 0).all():
            return None
        if not factored:
            return self._over_ellipsoid(centre, weights, size, diagonal_norm(self.program, weights))
        return self._by_gram(point, solution, _Gram(Factored(self.schur, weights), centre))

    def _gap(self, point: Point, centre: Floats) -> float:
        return max(point.objective - point.lagrangian(centre)[0], self._negligible)

    def _by_gram(self, point: Point, _: Solution, gram: _Gram) -> ResidualBound | None:
        """The Gram matrix's weights, shrunk to those of a dual point that is nearly feasible."""
        program, (factored, centre), weights = self.program, gram, gram.factored.weights
        if centre is None:
            centre = self._structural_centre(size := self._size(point))
            margins: Floats = self._weights(size, centre) * sup_norm_factors(program, centre)
        else:
            size = self._gap(point, centre)
            for _round in range(PROJECTIONS):
                step = factored.solve(dual_residual(program, centre)[0])
                centre = centre + weights**2 * (program.matrix @ step)
            gram, margins = gram._replace(centre=centre), self._weights(size, centre)
        shrink = float(np.min(margins[weights > 0] / weights[weights > 0], initial=math.inf))
        if not (LEAST_MARGIN < shrink < math.inf and margins.min() >= 0):
            return None
        if (norm := factored.dual_norm) is None:
            return None
        self._grams.append(gram)
        ellipsoid = centre, shrink * weights, size

        def sharper(prover: Prover, *_: object) -> ResidualBound | None:
            own = factored.sharper_norm()
            return own and prover._over_ellipsoid(*ellipsoid, lambda r: own(r) / shrink)

        self._thorough.insert(0, sharper)
        return self._over_ellipsoid(*ellipsoid, lambda r: norm(r) / shrink)

    def _over_ellipsoid(
        self, centre: Floats, weights: Floats, size: float, norm: DualNorm | None
    ) -> ResidualBound | None:
        """For the dual point `centre`, |D s| <= E + size / 2, and E = f - d - r . x is bounded."""
        if norm is None:
            return None
        residual, error = dual_residual(self.program, centre)
        if not (imbalance := norm(np.abs(residual) + error)) < 1:
            return None
        slack = size / 2 * bool(self.program.count(Kind.SQUARE))

        def over_it(at: Point, _: Floats, slopes: Floats) -> float:
            value, rounding = at.lagrangian(centre)
            excess = max(at.ceiling - value + rounding, 0) + slack
            return norm(slopes) * (excess + at.distance(centre, weights)) / (1 - imbalance)

        return over_it
