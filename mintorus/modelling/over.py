"""The values of a polynomial at every point of an arc, a box or the domain.

A convex function of those values is largest where they are least or greatest. So to CVXPY they are
a vector of two numbers, the least and the greatest, and a solver keeps the polynomial between them.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial, reduce
from numbers import Real
from operator import add, mul
from typing import Any, NamedTuple, Protocol

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom

from mintorus.errors import InputError
from mintorus.runtime.arrays import TAU, Floats
from mintorus.torus.calculus.algebra import require_same_domain
from mintorus.torus.domain import Domain
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.extrema import Enclosure, maximum
from mintorus.torus.frequencies import Space
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.transforms import Grid, Points

ENCLOSURE = 1e-11  # of the polynomial's variation: the resolution of a solve
# A vast plateau may leave it wider than any constraint allows. It then gets this many budgets.
WIDEST_ENCLOSURE, PLATEAU_EFFORT = 1e-8, 16


class Region(NamedTuple):
    """The angles from `low` to `high` in each input. `high` may pass 2 pi."""

    domain: Domain
    low: tuple[float, ...]
    high: tuple[float, ...]

    @classmethod
    def of(cls, domain: Domain, low: Any, high: Any) -> Region:
        whole = tuple(np.pi if entry.interval else TAU for entry in domain.inputs)
        if low is None and high is None:
            return cls(domain, (0.0,) * domain.q, whole)
        if low is None or high is None:
            raise InputError("Give `over` both `low` and `high`, or neither for the whole domain.")
        domain.require_unwound("An arc or a box")
        first, last = domain.locate(low)[0], domain.locate(high)[0]
        if len(first) != 1 or len(last) != 1:
            raise InputError(f"`low` and `high` are one corner each, of {domain.q} coordinates.")
        sides = (domain.points(high)[0] - domain.points(low)[0])[0] / domain.per_radian
        if (sides < 0).any():
            raise InputError(
                "`over` needs `high` at or above `low` in every input. To pass through the end of "
                "a period, go on counting: from 350 to 370, not from 350 to 10."
            )
        start, end = np.where(sides < TAU, first[0], 0), np.minimum(sides, TAU)
        end += start
        even = list(domain.even)  # on an interval the angle falls as x rises
        start[even], end[even] = last[0, even], first[0, even]
        return cls(domain, tuple(start.tolist()), tuple(end.tolist()))

    @property
    def is_whole(self) -> bool:
        return self == Region.of(self.domain, None, None)


class Unknown(Protocol):
    """An unknown polynomial, or one of its derivatives."""

    @property
    def unknowns(self) -> cp.Variable: ...

    @property
    def space(self) -> Space: ...

    @property
    def value(self) -> TrigPolynomial | None: ...

    def at_sites(self, sites: Grid | Points, along: int | None = None) -> cp.Expression: ...


class Over(AffAtom):
    """The sum of factor * function over `terms`, at every point of `region`.

    Its value is a rigorous enclosure of that range: (at most the least, at least the greatest).
    """

    def __init__(self, region: Region, terms: list[tuple[float, Unknown | TrigPolynomial]]) -> None:
        self.region, self.terms = region, terms
        self.estimate: Floats | None = None
        """While this is set it stands for the enclosure, which can cost more than a solve."""
        self._opposite: Over | None = None
        self._enclosed: dict[bytes, tuple[Enclosure, Enclosure]] = {}
        super().__init__(*(f.unknowns for _, f in terms if not isinstance(f, TrigPolynomial)))

    @property
    def polynomial(self) -> TrigPolynomial:
        """The function, at the values that the variables hold."""
        values = (f if isinstance(f, TrigPolynomial) else f.value for _, f in self.terms)
        return reduce(add, map(mul, values, (factor for factor, _ in self.terms)))

    def at_sites(self, sites: Grid | Points) -> cp.Expression:
        return sum(
            a * (f.at_angles(sites.angles) if isinstance(f, TrigPolynomial) else f.at_sites(sites))
            for a, f in self.terms
        )

    def slopes(self, sites: Points, along: int) -> cp.Expression:
        """The derivative in one of the angles."""
        orders = [int(j == along) for j in range(self.region.domain.q)]
        return sum(
            a * Evaluation(f.space, sites, orders).forward(f.coefficients)
            if isinstance(f, TrigPolynomial)
            else a * f.at_sites(sites, along)
            for a, f in self.terms
        )

    def enclosures(self) -> tuple[Enclosure, Enclosure]:
        """Of the greatest value of minus the function, and of the function."""
        if self._opposite is not None:
            return self._opposite.enclosures()[::-1]
        key = b"".join(each.value.tobytes() for each in self.args)
        if key not in self._enclosed:
            function, (_, low, high) = self.polynomial, self.region
            box = None if self.region.is_whole else (np.array(low), np.array(high))
            below, above = (_enclosure(sign * function, box) for sign in (-1, 1))
            self._enclosed = {key: (below, above)}
        return self._enclosed[key]

    def numeric(self, values: Any) -> Floats:
        if self.estimate is not None:
            return self.estimate
        if self._opposite is not None:
            return -self._opposite.numeric(values)[::-1]
        below, above = self.enclosures()
        return np.array([-below.upper, above.upper])

    def shape_from_args(self) -> tuple[int]:
        return (2,)

    def sign_from_args(self) -> tuple[bool, bool]:
        return False, False

    def is_incr(self, idx: int) -> bool:
        return False

    def is_decr(self, idx: int) -> bool:
        return False

    def name(self) -> str:
        return f"over({', '.join(each.name() for each in self.args)})"

    def copy(self, args: Any = None, id_objects: Any = None) -> Over:
        raise InputError(
            "A general solver cannot take `over` directly, since it stands for infinitely many "
            'points. Use mt.solve(problem, solver), or problem.solve(method="torus").'
        )

    # The range of a sum is not the sum of the ranges, so sums are formed before the range is taken.

    def _joins(self, other: Any) -> bool:
        return isinstance(other, TrigPolynomial) or (
            isinstance(other, Over) and other.region == self.region
        )

    def __add__(self, other: Any) -> cp.Expression:
        if isinstance(other, TrigPolynomial):
            return Over(self.region, [*self.terms, (1.0, self._known(other))])
        if self._joins(other):
            return Over(self.region, self.terms + other.terms)
        return super().__add__(other)

    def __radd__(self, other: Any) -> cp.Expression:
        return self + other if self._joins(other) else super().__radd__(other)

    def _known(self, polynomial: TrigPolynomial) -> TrigPolynomial:
        """It may have other names for the inputs, in the same order."""
        ours, theirs = self.region.domain, polynomial.domain
        shapes = [[(each.period, each.interval) for each in d.inputs] for d in (ours, theirs)]
        reordered = ours.names != theirs.names and sorted(ours.names) == sorted(theirs.names)
        if shapes[0] != shapes[1] or reordered:
            require_same_domain(ours, theirs)
        return replace(polynomial, domain=ours)

    @staticmethod
    def cast(other: Any) -> cp.Expression:
        if callable(other):
            raise InputError(
                "`over` can be compared with numbers, another `over` or a TrigPolynomial, and not "
                f"with a {type(other).__name__}. Use a fit's `polynomial`, or compare at points."
            )
        return AffAtom.cast(other)

    def __mul__(self, other: Any) -> cp.Expression:
        if not isinstance(other, Real):
            return super().__mul__(other)
        return Over(self.region, [(float(other) * a, f) for a, f in self.terms])

    def __rmul__(self, other: Any) -> cp.Expression:
        return self * other if isinstance(other, Real) else super().__rmul__(other)

    def __truediv__(self, other: Any) -> cp.Expression:
        return self * (1 / float(other)) if isinstance(other, Real) else super().__truediv__(other)

    def __neg__(self) -> cp.Expression:
        """CVXPY negates the right side of each constraint. The two share one enclosure."""
        negated = Over(self.region, [(-a, f) for a, f in self.terms])
        negated._opposite = self
        return negated

    def __sub__(self, other: Any) -> cp.Expression:
        return self + -other if self._joins(other) else super().__sub__(other)

    def __rsub__(self, other: Any) -> cp.Expression:
        return -self + other if self._joins(other) else super().__rsub__(other)

    def __le__(self, other: Any) -> cp.Constraint:
        return self - other <= 0 if self._joins(other) else super().__le__(other)

    def __ge__(self, other: Any) -> cp.Constraint:
        return self - other >= 0 if self._joins(other) else super().__ge__(other)

    def __eq__(self, other: Any) -> cp.Constraint:
        return self - other == 0 if self._joins(other) else super().__eq__(other)

    __hash__ = AffAtom.__hash__


def _enclosure(function: TrigPolynomial, box: tuple[Floats, Floats] | None) -> Enclosure:
    search = partial(maximum, function.space, function.coefficients, box=box)
    found = search(rtol=ENCLOSURE)
    widest = WIDEST_ENCLOSURE * function.waves.sizes.sum() + 4 * math.ulp(found.upper)
    if found.upper - found.lower > widest:
        return search(rtol=WIDEST_ENCLOSURE / 4, effort=PLATEAU_EFFORT)
    return found
