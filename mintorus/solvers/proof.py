"""A lower bound on a program's optimum, proved from any multipliers whatever.

Each term is at least a linear function of u: w ||r||_inf >= z . r if ||z||_1 <= w, and
w ||r||^2 >= z . r - ||z||^2 / 4w. A feasible u only gains from adding z . (A u - limit) for a
constraint, with z of the right sign. Diagonal squares are kept as they are. What is left is

    constant + slope . u + sum curvature_k u_k^2.

Exact multipliers would leave no slope where there is no curvature. Real ones leave a little, and
rounding adds to it. That is paid for in full, over an ellipsoid that holds every feasible u whose
objective is below a ceiling. If there is no such u, the ceiling is itself a bound.
"""

import math

import numpy as np
from scipy.linalg import eigvalsh

from mintorus.linalg.normal import NormalMatrix
from mintorus.linalg.operators import Diagonal
from mintorus.modelling.program import Block, Cost, Program, Solution
from mintorus.runtime.arrays import EPS, Floats, Ints

FEW_COLUMNS = 8
MOST_COLUMNS = 4000  # beyond this an eigenvalue costs more than the solve
MOST_FIRMED = 1000  # and it is not worth that much to sharpen a bound that there already is
CLOSE = 1e-7  # a relative gap that needs no sharpening


def lower_bound(program: Program, solution: Solution, ceiling: float) -> float:
    """A number that the optimum is not below; -inf if these multipliers prove none."""
    minorant = _Minorant(program, solution)
    bound = minorant.least(np.zeros(program.space.size), 0.0, ceiling)
    if not bound >= ceiling - CLOSE * abs(ceiling) and (firm := _firmness(program, solution)):
        bound = max(bound, minorant.least(solution.u, firm[0], ceiling) - firm[1])
    trivial = program.objective.constant if program.objective.linear is None else -math.inf
    return max(min(bound, ceiling), trivial) if math.isfinite(bound) else trivial


def _firmness(program: Program, solution: Solution) -> tuple[float, float] | None:
    """Curvature that the tangent to a tall squared norm gave away, and the price of taking it back.

    With e = r(u0) - z / 2w, that norm exceeds its tangent by w ||A (u - u0) + e||^2, which is at
    least w ||A (u - u0)||^2 / 2 - w ||e||^2.
    """
    n, u = program.space.size, solution.u
    misfits = [b for b in program.objective.squares if b in solution.multipliers]
    misfits = [b for b in misfits if not isinstance(b.operator, Diagonal)]
    if n > min(MOST_FIRMED, sum(block.size for block in misfits)) or program.objective.sups:
        return None
    price = 0.0
    for block in misfits:
        offset = block.residual(u) - solution.multipliers[block] / (2 * block.weight)
        rounding = block.operator.accuracy * block.sizes @ np.abs(u) + EPS * np.abs(block.target)
        price += block.weight * float(np.sum((np.abs(offset) + rounding) ** 2))
    radius = _radius(program, [(block, block.weight**-0.5) for block in misfits], np.arange(n))
    return len(misfits) / (2 * radius**2), price


class _Minorant:
    """The separable quadratic that is below the objective wherever u is feasible."""

    def __init__(self, program: Program, solution: Solution) -> None:
        self.slope, self.slope_error, self.curvature = np.zeros((3, program.space.size))
        self.program, self.constant, self.magnitude = program, 0.0, 0.0
        found = solution.multipliers

        def overload(cost: Cost) -> float:
            ratios = [np.abs(found[b]).sum() / b.weight for b in cost.sups if b in found]
            return max(ratios, default=0.0) * (1 + 64 * EPS)

        # Shrinking all multipliers together keeps their balance.
        shrink = 1 / max(1.0, overload(program.objective))
        for cost in program.costs:
            price = 1.0
            if cost is not program.objective:
                price = shrink * max(solution.prices.get(cost, 0.0), overload(cost))
            self._add_cost(
                cost, price, {b: shrink * found[b] for b in cost.sups + cost.squares if b in found}
            )
        for block in program.equalities + program.bounds:
            if block in found:
                self._add_rows(block, shrink * found[block])

    def least(self, anchor: Floats, firmness: float, ceiling: float) -> float:
        """Its minimum with firmness * ||u - anchor||^2 added, allowing for the slope's error."""
        curvature = self.curvature + firmness
        curved = curvature > 0
        anchor = np.where(curved, anchor, 0)
        level = anchor * (self.slope + self.curvature * anchor) - self.slope_error * np.abs(anchor)
        steepest = np.abs(self.slope + 2 * self.curvature * anchor) + self.slope_error
        dip = float(np.sum(steepest[curved] ** 2 / (4 * curvature[curved])))
        leak = _largest_product(self.program, np.where(curved, 0, steepest), ceiling)
        rounding = EPS * (math.log2(sum(block.size for block in self.program.blocks) + 2) + 16)
        magnitude = self.magnitude + np.abs(anchor * self.slope).sum() + dip + leak
        return float(self.constant + level.sum() - dip - leak - rounding * magnitude)

    def _add_cost(self, cost: Cost, price: float, found: dict[Block, Floats]) -> None:
        if price == 0:
            return
        self._add_constant(price * cost.constant)
        if cost.linear is not None:
            self.slope += price * cost.linear
            self.slope_error += 4 * EPS * price * np.abs(cost.linear)
        for block in cost.sups:
            if block in found:
                self._add_rows(block, found[block])
        for block in cost.squares:
            weight = price * block.weight
            if isinstance(block.operator, Diagonal):
                self.curvature += weight * block.sizes**2
                self._add_rows(block, -2 * weight * block.target)
                self._add_constant(-weight * block.target @ block.target)
            elif block in found:
                self._add_rows(block, found[block])
                self._add_constant(-found[block] @ found[block] / (4 * weight))

    def _add_rows(self, block: Block, z: Floats) -> None:
        """Add z . (A u - limit), taking the limit on the side that z presses against."""
        z = np.clip(z, 0 if block.lower is None else None, 0 if block.upper is None else None)
        for sign, limit in block.sides:
            self._add_constant(-np.where(sign * z > 0, z * limit, 0))
        self.slope += block.adjoint(z)
        if isinstance(block.operator, Diagonal):
            self.slope_error += 4 * EPS * block.sizes * np.abs(z)
        else:
            accuracy = block.operator.accuracy + EPS * min(block.size, 2**12)
            self.slope_error += accuracy * block.sizes * np.abs(z).sum()

    def _add_constant(self, terms: Floats | float) -> None:
        self.constant += float(np.sum(terms))
        self.magnitude += float(np.sum(np.abs(terms)))


def _largest_product(program: Program, slope: Floats, ceiling: float) -> float:
    """A bound on sum slope_k |u_k| over the feasible u with objective at most `ceiling`."""
    if not slope.any():
        return 0.0
    reaches = _reaches(program, ceiling)
    diagonal = [(d, reach) for block, reach in reaches if (d := block.gram_diagonal) is not None]
    # sum_k widths_k^-2 u_k^2 <= 1, on the coefficients that some diagonal block holds.
    firmness = sum((d / reach**2 for d, reach in diagonal), np.zeros(len(slope)))
    held = firmness > 0
    widths = np.sqrt(np.divide(len(diagonal), firmness, out=np.zeros(len(slope)), where=held))
    product = float(np.linalg.norm(slope * widths))
    loose = np.flatnonzero(~held)
    if not slope[loose].any():
        return product
    # The others, usually the constant alone, are held by the remaining blocks.
    rest = [
        (block, reach + math.sqrt(block.size) * float(np.linalg.norm(block.sizes * widths)))
        for block, reach in reaches
        if block.gram_diagonal is None
    ]
    return product + float(np.linalg.norm(slope[loose])) * _radius(program, rest, loose)


def _reaches(program: Program, ceiling: float) -> list[tuple[Block, float]]:
    """Blocks for which ||A u||_2 is bounded, each with its bound."""
    reaches = []
    for cost in program.costs:
        room = max((ceiling if cost is program.objective else 0.0) - cost.constant, 0.0)
        if cost.linear is None:
            radii = [(b, math.sqrt(b.size) * room / b.weight) for b in cost.sups]
            radii += [(b, math.sqrt(room / b.weight)) for b in cost.squares]
            reaches += [(b, radius + float(np.linalg.norm(b.target))) for b, radius in radii]
    for block in program.equalities + program.bounds:
        if block.lower is not None and block.upper is not None:
            reaches.append((block, float(np.linalg.norm(np.maximum(-block.lower, block.upper)))))
    return [(block, reach + EPS) for block, reach in reaches]


def _radius(program: Program, reaches: list[tuple[Block, float]], columns: Ints) -> float:
    """A bound on the length of a vector on `columns` whose images are within their reaches."""
    if not reaches or len(columns) > MOST_COLUMNS:
        return math.inf
    if len(columns) <= FEW_COLUMNS:
        units = (columns[:, None] == np.arange(program.space.size)).astype(float)
        images = np.hstack([[b.forward(unit) / reach for unit in units] for b, reach in reaches])
        gram = images @ images.T
    else:
        normal = NormalMatrix(program.space.size)
        for block, reach in reaches:
            block.add_gram(reach**-2, normal)
        gram = normal.symmetric()[np.ix_(columns, columns)]
    error = sum(
        4 * block.operator.accuracy * block.size * np.square(block.sizes[columns]).sum() / reach**2
        for block, reach in reaches
    )
    least = eigvalsh(gram, subset_by_index=[0, 0])[0] - error
    return math.sqrt(len(reaches) / least) if least > 0 else math.inf
