"""Lower bounds on the radius, from two explicit functions that meet every assumption.

No estimate can be nearer to both than half their difference. The search for them is a heuristic,
but each is checked against the data and the classes before it counts.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.optimize import minimize

from mintorus.certificates.classes import SobolevBall
from mintorus.certificates.classes.sobolev.basis import Eigenbasis
from mintorus.certificates.classes.sobolev.members import GOOD, INSIDE, furthest
from mintorus.certificates.data import BoundedData
from mintorus.certificates.gauge import SmoothedGauge
from mintorus.certificates.interface import ConsistentSet
from mintorus.runtime.arrays import EPS, Floats
from mintorus.runtime.threads import blas_threads
from mintorus.torus.evaluation import design_matrix
from mintorus.torus.frequencies import Space, degree_for
from mintorus.torus.model import Band
from mintorus.torus.polynomial import TrigPolynomial

MOST_DATA, MOST_INPUTS = 1000, 3  # for polynomial members, whose matrices and grids are dense
FEW_DATA = 500  # beyond it, only one order is tried, and each datum adds two coefficients
COEFFICIENTS_PER_DATUM = 6
ORDERS = (1.5, 3.0)  # above q / 2, after those of any Sobolev balls. The first gives splines
SEARCHES = 2  # orders to try
DESCENT_STEPS = 60


def radius_from_below(
    data: BoundedData, sets: Sequence[ConsistentSet], angles: Floats, band: Band
) -> float:
    """Half the difference at `angles`, (1, q), of two members of all the `sets`; or else zero."""
    half_width, best = float(np.ptp(band)) / 2, 0.0
    for members in sets:
        if members.is_sharp and all(each is members or each.contains(members) for each in sets):
            best = max(best, members.attained(angles))
            break
    too_large = len(data.measurements[0]) > MOST_DATA or data.domain.q > MOST_INPUTS
    if too_large or not all(each.model_class.size and each.model_class.has_norm for each in sets):
        return best
    orders = [order for each in sets if (order := each.model_class.sobolev_order)]
    centred = not orders  # a Sobolev norm counts the mean
    orders += [data.domain.q / 2 + s for s in ORDERS]
    with blas_threads():
        for order in orders[: SEARCHES if len(data.measurements[0]) <= FEW_DATA else 1]:
            if best >= GOOD * half_width:
                break
            best = max(best, _Polynomials(data, sets, order, angles, centred).gap(band) / 2)
    return best


class _Polynomials:
    """Polynomials of least norm in H^`order` that fit the data, with a chosen value at `angles`."""

    def __init__(
        self,
        data: BoundedData,
        sets: Sequence[ConsistentSet],
        order: float,
        angles: Floats,
        centred: bool,
    ) -> None:
        self.classes, self.domain = [each.model_class for each in sets], data.domain
        self.values, self.noise = data.measurements
        size = 2 * len(self.values) + 32 * 3**self.domain.q
        size += (COEFFICIENTS_PER_DATUM - 2) * min(len(self.values), FEW_DATA)
        space = self.space = Space.of(
            self.domain, degree_for(size, self.domain.q, len(self.domain.even))
        )
        others = [each.functional.rows(self.domain, space) for each in data.observations]
        sites = design_matrix(space, data.samples.angles), design_matrix(space, angles)
        self.rows = np.vstack([sites[0], *others, sites[1]])
        self.scales = np.sqrt(SobolevBall(order, 1).variances(space))
        self.origin = np.zeros(space.size)
        self.origin[space.constant] = centred * data.samples.centre
        self.gauge = SmoothedGauge(self.classes, self.domain, space)
        count = len(self.rows)
        tolerances = np.r_[self.noise, self.noise.min()] + EPS * data.samples.scale
        self.basis = Eigenbasis(self.rows * self.scales, np.zeros((count, count)), tolerances)

    def _through(self, value: float, leeway: float) -> Floats:
        y = np.r_[self.values, value] - self.rows @ self.origin
        room, unit = np.r_[INSIDE * self.noise, leeway], np.abs(y).max() or 1.0
        coordinates = self.basis.of(self.basis.least_norm(y / unit, room / unit))
        for _ in range(2):  # refine, since the weights lose digits that the coordinates need not
            misses = y - self.rows @ (unit * coordinates @ self.basis.right * self.scales)
            coordinates += self.basis.interpolant(misses - misses.clip(-room, room)) / unit
        return self._descend(unit * coordinates @ self.basis.right)

    def _descend(self, start: Floats) -> Floats:
        """Lower the gauge, by steps that change neither the data nor the chosen value."""
        right, unit = self.basis.right, np.linalg.norm(start) / 10

        def coefficients(step: Floats) -> Floats:
            return self.origin + (start + unit * (step - right @ step @ right)) * self.scales

        def objective(step: Floats) -> tuple[float, Floats]:
            value, gradient = self.gauge(coefficients(step))
            gradient *= unit * self.scales
            return value, gradient - right @ gradient @ right

        options = {"maxiter": DESCENT_STEPS, "maxfun": 2 * DESCENT_STEPS}
        found = minimize(objective, 0 * start, jac=True, method="L-BFGS-B", options=options)
        return coefficients(found.x)

    def _height(self, sign: int, base: Floats, end: Floats, t: float) -> float | None:
        """`sign` times the value, if the polynomial this far along is a member."""
        coefficients = base + t * (end - base)
        values = self.rows @ coefficients
        rounding = EPS * (self.space.size**0.5 + 8) * (np.abs(self.rows) @ np.abs(coefficients))
        if not (np.abs(values[:-1] - self.values) <= self.noise + rounding[:-1]).all():
            return None
        polynomial = TrigPolynomial(self.domain, self.space, coefficients)
        if any(each.size_of(polynomial) > each.size for each in self.classes):
            return None
        return sign * values[-1] - polynomial.rounding

    def gap(self, band: Band) -> float:
        """Go from the least-norm fit towards each edge of the band."""
        (lower,), (upper,) = band
        base = self._through((lower + upper) / 2, (upper - lower) / 2)
        if self._height(1, base, base, 0) is None:
            return 0.0
        edges = ((-1, self._through(lower, 0)), (1, self._through(upper, 0)))
        return float(sum(furthest(partial(self._height, s, base, end), 7) for s, end in edges))
