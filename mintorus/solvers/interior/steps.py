"""One step along the central path: Mehrotra's predictor and corrector, then Gondzio's."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mintorus.modelling.program import Kind
from mintorus.runtime.arrays import Floats
from mintorus.solvers.cones.product import Cones
from mintorus.solvers.kkt.equalities import Equalities
from mintorus.solvers.kkt.newton import Newton
from mintorus.solvers.kkt.schur import Schur

MAX_CORRECTORS = 4
SHORT_STEP, LONG_STEP = 0.1, 0.9
WEIGHTS = (1.0, 0.5, 0.2)  # of a corrector, tried in turn while the step lengthens
DAMPING = 0.2  # with exponential cones, a step of a stops this share of 1 - a short of them
LEAST_GAIN = 1.02  # of a corrector, in the step's length
CENTRING_POWER = 4  # Mehrotra's is 3; with the further correctors this saves an iteration
TO_BOUNDARY = {False: 0.9995, True: 0.99}  # by whether a curved cone may be what blocks the step
REGULARIZATION_PER_GAP = 0.3  # more than this costs iterations, and much less loses the last digits
# The proof loses ten to a thousand times the dual residual, so the last step leaves less of it.
DUAL_ERROR_PER_GAP = {False: 0.1, True: 1e-3}
SMALLEST_SINGLE_PRECISION = 200  # unknowns; with fewer, the factorisation is not the cost
RETURN = 1e3  # images are sums of steps, and keep the rounding of iterates this much larger
LEAST_AIM = 0.3  # of the gap allowed

Pair = tuple[float, float]  # for the primal and the dual side


class Step(NamedTuple):
    """A point (x, v, s, y), or a direction. v multiplies the orthonormal equalities."""

    x: Floats
    v: Floats
    s: Floats
    y: Floats

    def plus(self, other: Step, primal: float = 1.0, dual: float = 1.0) -> Step:
        lengths = (primal, dual, primal, dual)
        return Step(*(a + length * b for a, b, length in zip(self, other, lengths, strict=True)))


class PathFollower:
    """It moves `point`. `measure` must come before each `advance`."""

    point: Step
    precision: type

    def __init__(self, schur: Schur) -> None:
        self.program = program = schur.program
        self.cones, self.equalities = Cones(program), Equalities(program)
        self.newton = Newton(schur, self.cones, self.equalities)
        self.squares = program.span(Kind.SQUARE)
        self.curved = bool(program.count(Kind.SOC, Kind.EXP))
        self.together = bool(program.count(Kind.SQUARE) or program.count(Kind.EXP))

    def begin(self, point: Step) -> None:
        self.point, self._least_gap, self._peak = point, np.inf, 0.0
        # Single precision halves the work, and serves while its steps remove the dual residual.
        cheap = len(self.newton.schur.core) >= SMALLEST_SINGLE_PRECISION and self.cones.degree
        self.precision = np.float32 if cheap else np.float64

    def measure(self) -> Floats:
        """The gap, and the sizes of the residuals of the optimality conditions."""
        program, rows, (x, v, s, y) = self.program, self.cones.rows, self.point
        self.size = float(np.abs(x).max(initial=1))
        if self.size < self._peak / RETURN:
            program.push_forward(x)
            self._peak = 0.0
        self._peak = max(self._peak, self.size)
        values = self.newton.matrix @ x + program.offset
        y[self.squares] = -self.cones.curvatures[self.squares] * values[self.squares]
        self.objective = program.objective(x, values)
        self.dual_error = program.pull_back(program.cost - self.newton.transposed @ y)
        self.dual_error[self.newton.held] -= v @ self.newton.rows
        self.primal_error = values - s
        self.primal_error[: rows.start] = 0
        self.equality_error = self.equalities.error(x)
        self.gap = float(s[rows] @ y[rows])
        errors = (np.abs(each).max(initial=0) for each in (self.primal_error, self.dual_error))
        return np.array([self.gap, *errors])

    def advance(self, least_gap: float) -> bool:
        """One step, which aims no lower than `least_gap`: past that, only accuracy is lost."""
        point, cones = self.point, self.cones
        largest = point.y[cones.rows].max(initial=1.0)
        # It never follows the gap upwards, which would let the iterates run off through the rows.
        self._least_gap = min(self._least_gap, self.gap)
        cones.orthant.regularization = REGULARIZATION_PER_GAP * self._least_gap / largest**2
        if not self.factor(point.s, point.y, self.precision):
            return False
        step = self.direction(cones.each(lambda cone: cone.affine()))
        tolerance = 0.0
        if cones.degree:
            step, tolerance = self._corrected(step, least_gap)
        step = self._refined(step, tolerance)
        lengths = self._lengths(step.s, step.y)
        blocked = self.curved and min(lengths) < TO_BOUNDARY[True]
        shrink = TO_BOUNDARY[blocked] if cones.degree else 1.0
        if self.program.count(Kind.EXP):
            shrink = min(shrink, 1 - DAMPING * (1 - min(lengths)))
        moved = point.plus(step, *(shrink * length for length in lengths))
        if not all(np.isfinite(part.sum()) for part in moved):
            retry, self.precision = self.precision is np.float32, np.float64
            return retry
        self.point = moved
        return True

    def factor(self, s: Floats, y: Floats, precision: type) -> bool:
        """Linearise the cones at this point, if it is finite."""
        diagonal, terms = self.cones.scale(s, y)
        if not (np.isfinite(diagonal).all() and (terms is None or np.isfinite(terms.data).all())):
            return False
        self.newton.factor(diagonal, terms, precision)
        return True

    def direction(self, wanted: Floats) -> Step:
        """The first `_direction` from a point that has just been measured."""
        self._pushed = self.cones.times(self.primal_error)
        return self._direction(wanted)

    def _corrected(self, step: Step, least_gap: float) -> tuple[Step, float]:
        """The step after all correctors, and the dual residual that it may leave."""
        cones, (_, _, s, y) = self.cones, self.point

        def gap_after(step: Step, lengths: Pair) -> float:
            rows, (primal, dual) = cones.rows, lengths
            return float((s[rows] + primal * step.s[rows]) @ (y[rows] + dual * step.y[rows]))

        lengths = self._lengths(step.s, step.y)
        aim = min(gap_after(step, lengths) / self.gap, 1) ** CENTRING_POWER * self.gap
        # A predictor that is blocked at once says little about the second-order term.
        ds = step.s * min(1.0, min(lengths) / SHORT_STEP)
        target = max(aim, min(least_gap, self.gap)) / cones.degree
        step = self._direction(
            cones.each(lambda cone, *own: cone.centring(target, *own), ds, step.y)
        )
        lengths = self._lengths(step.s, step.y)
        for _ in range(MAX_CORRECTORS):
            if min(lengths) > LONG_STEP:
                break
            # Pull back the products that would stray on a full step.
            pull = cones.each(lambda c, *own: c.recentring(target, *own), s + step.s, y + step.y)
            weights, longer = self._weighed(step, corrector := self.response(pull), lengths)
            if any(weights):
                step = step.plus(corrector, *weights)
            gained, lengths = sum(longer) / sum(lengths), longer
            if gained < LEAST_GAIN:
                break
        gap = gap_after(step, lengths)
        return step, gap * DUAL_ERROR_PER_GAP[gap * LEAST_AIM < least_gap]

    def _weighed(self, step: Step, corrector: Step, lengths: Pair) -> tuple[Pair, Pair]:
        """A corrector's best weight on each side, and the lengths (Colombo and Gondzio)."""
        best, last = [(length, 0.0) for length in lengths], (0.0, 0.0)
        for weight in WEIGHTS:
            found = self._lengths(step.s + weight * corrector.s, step.y + weight * corrector.y)
            best = [max(own, (length, weight)) for own, length in zip(best, found, strict=True)]
            if all(np.less_equal(found, last)):
                break
            last = found
        (primal, first), (dual, second) = best
        return (first, second), (primal, dual)

    def response(self, change: Floats) -> Step:
        """What a step gains when its `wanted` gains `change`."""
        dx, dv = self.newton.solve(self.newton.transposed @ change, 0 * self.equality_error)
        ds = self.newton.matrix @ dx
        return self._step(dx, dv, ds, change - self.cones.times(ds))

    def _refined(self, step: Step, tolerance: float) -> Step:
        """The step, corrected until it removes the dual residual to `tolerance`.

        In single precision it is cheaper to leave the rest to the next step, in double.
        """
        error = self.newton.pull(step.y, step.v) - self.dual_error
        if np.linalg.norm(error) <= tolerance:
            return step
        if self.precision is np.float32:
            self.precision = np.float64
            return step
        dx, dv, change = self.newton.refine(error, tolerance)
        return step.plus(self._step(dx, dv, change, -self.cones.times(change)))

    def _direction(self, wanted: Floats) -> Step:
        """The Newton step that removes the residuals, with dy + H ds = `wanted`."""
        push = wanted - self._pushed
        a = self.newton.transposed @ push - self.dual_error
        dx, dv = self.newton.solve(a, self.equality_error)
        change = self.newton.matrix @ dx
        push -= self.cones.times(change)
        change += self.primal_error
        return self._step(dx, dv, change, push)

    def _step(self, dx: Floats, dv: Floats, ds: Floats, dy: Floats) -> Step:
        """It overwrites `ds`."""
        orthant = self.cones.orthant
        ds[orthant.rows] += orthant.regularization * dy[orthant.rows]
        return Step(dx, dv, ds, dy)

    def _lengths(self, ds: Floats, dy: Floats) -> Pair:
        """How far s and y can each go, up to 1. With squares or exponentials they go together."""
        lengths = self.cones.lengths(ds, dy)
        return (min(lengths),) * 2 if self.together else lengths
