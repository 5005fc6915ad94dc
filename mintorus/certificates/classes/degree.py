"""The polynomials of a given degree. The data alone bound them, so the class has no radius.

With bounded noise, each edge of the band is a linear program in the coefficients. For any weights
a, lambda(f) <= a.y + |a|.noise + (lambda - a Phi).c, and the data bound c. So the weights of least
squares give a valid band, and those of the simplex method the sharp one, wherever it stops.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import pinv, qr
from scipy.optimize import linprog

from mintorus.certificates.classes.simplex import Programs
from mintorus.certificates.data import BoundedData, GaussianData
from mintorus.certificates.ellipsoid import Ellipsoid, Envelope, EnvelopedSet, undetermined
from mintorus.certificates.gaussian.linear import LinearSet
from mintorus.certificates.interface import ConsistentSet
from mintorus.certificates.thinning import ThinnedSet, thinned
from mintorus.errors import AssumptionError, InputError
from mintorus.linalg.operators import Operator
from mintorus.runtime.arrays import EPS, Floats, Ints
from mintorus.runtime.limits import require_within
from mintorus.torus.domain import Domain
from mintorus.torus.evaluation import design_matrix
from mintorus.torus.frequencies import Degree, Space, read_degree
from mintorus.torus.functionals import LinearFunctional, Values
from mintorus.torus.model import Band
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import ROWS_NAMED
from mintorus.torus.transforms import Grid

MOST_COEFFICIENTS = 2500  # their matrices are dense
SIMPLEX_COEFFICIENTS = 32  # beyond it the linear programs are left to the sharp band
REFUTING_COEFFICIENTS = 400  # beyond it only the least-squares residuals are tried as a refutation
FEWEST_KEPT, KEPT_PER_COEFFICIENT = 600, 4  # data
WIDEST_SCALING = 1e3  # of the rows, by their noise
VIOLATED = 1e-9  # of the noise: less is the rounding of a vertex
ENTRIES_AT_ONCE = 2**20


@dataclass(frozen=True)
class DegreeBound(Ellipsoid):
    """H_N: the trigonometric polynomials whose frequencies all have |k| < `degree`.

    Parameters
    ----------
    degree : float or sequence of float
        As for a fit: in cycles per period, and strict, so harmonics up to the 8th need 9. One
        number for each input gives an ellipsoid of frequencies.

    Examples
    --------
    >>> import mintorus as mt
    >>> fit = mt.fit(mt.Samples([0, 90, 180, 270], [1, 0, -1, 0], period=360), "exact")
    >>> fit.certify(mt.DegreeBound(2), noise=0.01).band(45)[1].round(4).item()
    0.7212
    """

    keyword = "degree"
    per_input = True
    has_norm = False
    degree: Degree

    def __post_init__(self) -> None:
        count = len(self.degree) if isinstance(self.degree, list | tuple | np.ndarray) else 1
        object.__setattr__(self, "degree", read_degree(self.degree, max(count, 1)))

    def space(self, domain: Domain) -> Space:
        space = Space.of(domain, self.degree)
        require_within(space.size, MOST_COEFFICIENTS, "coefficients", "Assume a lower `degree`.")
        return space

    def describe(self, domain: Domain) -> str:
        highest = zip(self.space(domain).extent, domain.names, strict=True)
        terms = " and ".join(f"{k} in {name}" for k, name in highest)
        return f"f is a polynomial with |k| < {self.degree}: it has no harmonic above {terms}"

    def size_of(self, polynomial: TrigPolynomial) -> float:
        modes = polynomial.space.modes[polynomial.amplitudes != 0]
        lengths = np.linalg.norm(modes / self.proportions(polynomial.domain), axis=1)
        return float(lengths.max(initial=0) * (1 + 1e-9) + 1e-9)

    def norm_terms(self, domain: Domain, space: Space, grid: Grid) -> list[Operator]:
        raise InputError("A band limit has no norm to minimise. Give the fit a `degree` instead.")

    def prior(self, domain: Domain, space: Space) -> Floats:
        return np.full(space.size, np.inf)

    def tail_radius(self, domain: Domain, degree: float) -> float:
        return 0.0

    def least_degree(self, domain: Domain) -> Degree:
        return self.space(domain).degree or 1

    def given(self, data: BoundedData) -> ConsistentSet:
        return PolynomialSet(self, data)

    def given_gaussian(self, data: GaussianData) -> ConsistentSet:
        return LinearSet(self, data)


class PolynomialSet(EnvelopedSet[BoundedData], ThinnedSet):
    """A member is the least-squares fit plus a step d, with |rows d - residuals| <= room."""

    def __init__(self, model_class: DegreeBound, data: BoundedData) -> None:
        domain, self._space, self._all = data.domain, model_class.space(data.domain), data
        space, m = self._space, self._space.size
        data = thinned(data, max(FEWEST_KEPT, KEPT_PER_COEFFICIENT * m), space, np.ones(m))
        super().__init__(model_class, data)
        functionals = [Values(self.samples.x), *(each.functional for each in data.observations)]
        batches = [each.rows(domain, space) for each in functionals]
        rows, (values, bounds) = np.vstack(batches), data.measurements
        values = values - self.samples.centre * rows[:, -1]  # so that an offset costs no digits

        # What rounding can do to each datum, for coefficients whose sizes add up to 1.
        unit = Envelope(space.frequencies.astype(float), np.zeros(m), np.full(m, 1.0))
        self._accuracy = EPS * (m + 32 * sum(space.extent))
        each_batch = [unit.row_error(each, data, self._accuracy) for each in functionals]
        errors = np.repeat(each_batch, list(map(len, batches)))

        sizes = np.maximum(np.abs(rows).max(axis=1), EPS)
        relative = bounds / sizes + EPS * self.samples.scale
        scales = sizes * np.maximum(relative / relative.max(), 1 / WIDEST_SCALING)
        self._rows, y, bounds, errors = (each / scales for each in (rows.T, values, bounds, errors))
        self._rows, self._scales = self._rows.T, scales
        self._inverse = pinv(self._rows)
        # c = inverse (y - errors) + defect c, in the 1-norm.
        columns = np.abs(self._inverse).sum(axis=0)
        defect = np.linalg.norm(np.eye(m) - self._inverse @ self._rows, 1) + 2 * columns @ errors
        if defect > 0.5:
            raise undetermined(data, model_class.setting, m)
        self._total = columns @ (np.abs(y) + bounds) / (1 - defect)
        self._fit = self._inverse @ y
        self._fit += self._inverse @ (y - self._rows @ self._fit)
        self._residuals, self._room = y - self._rows @ self._fit, bounds + 2 * errors * self._total
        self._reach = np.abs(self._inverse) @ (self._room + np.abs(self._residuals))
        self._reach += defect / (1 - defect) * self._reach.sum()
        self._envelope = Envelope(unit.frequencies, unit.prior, np.abs(self._fit) + self._reach)
        self._unit = unit

    @property
    def cost(self) -> float:
        m = self._space.size
        return (
            2
            + self._rows.size / 2000
            + (m <= SIMPLEX_COEFFICIENTS) * m * (2 + len(self._rows) / 40)
        )

    def require_members(self) -> None:
        """Weights a with a Phi = 0 and a.y > |a|.noise show that no polynomial fits (Farkas)."""
        rows, r, room = self._rows, self._residuals, self._room
        if (np.abs(r) <= room).all():
            return
        a, unit = r, np.abs(r).max()
        if self._space.size <= REFUTING_COEFFICIENTS:  # the multipliers of the minimax fit
            system = np.column_stack([np.vstack([rows, -rows]), np.full(2 * len(r), -1)])
            costs = np.eye(system.shape[1])[-1]
            answer = linprog(costs, system, np.r_[room + r, room - r] / unit, bounds=(None, None))
            a = np.subtract(*np.split(answer.ineqlin.marginals, 2)) if answer.success else r
        a = a - a @ rows @ self._inverse
        gain = abs(a @ r) - np.abs(a) @ room - np.abs(a @ rows) @ self._reach
        if gain <= 0:
            return
        worst = np.argsort(-np.abs(a))[:ROWS_NAMED]
        worst = worst[(worst < len(self.samples)) & (np.abs(a[worst]) > np.abs(a).max() / 100)]
        raise AssumptionError(
            self.data.conflict(worst)
            or f"{self.data.name_rows(worst) if len(worst) else 'The observations'}: no function "
            f"with {self.data.setting(self.model_class.setting)} is within "
            f"{self.data.noise_setting} of the data, as these show most clearly. Each misses some "
            f"by at least {gain / np.abs(a / self._scales).sum():.3g} more. Give a `degree` above "
            "the highest harmonic of f, or a larger `noise` if the values may be further off."
        )

    def band(self, angles: Floats, sharp: bool = False) -> Band:
        parts = np.array_split(angles, 1 + len(angles) // self._batch)
        bands = [self._band(self._targets(part), sharp) for part in parts]
        return self._widened(bands, Values(0))

    def band_of(self, functional: LinearFunctional, sharp: bool = False) -> Band:
        parts = functional.parts(self.domain, self._batch)
        sharp = sharp or functional.count(self.domain) * self._space.size**3 < 1e8
        bands = [self._band(part.rows(self.domain, self._space), sharp) for part in parts]
        return self._widened(bands, functional)

    def _targets(self, angles: Floats) -> Floats:
        terms = self.data.symmetrised(angles)
        return np.sum([share * design_matrix(self._space, at) for share, at in terms], axis=0)

    @property
    def _batch(self) -> int:
        return 1 + ENTRIES_AT_ONCE // max(len(self._rows), self._space.size**2)

    def _widened(self, bands: list[Floats], functional: LinearFunctional) -> Band:
        lower, upper = np.hstack(bands)
        error = 2 * self._unit.row_error(functional, self.data, self._accuracy) * self._total
        error += 4 * EPS * abs(self.samples.centre)
        return lower - error, upper + error

    def _band(self, targets: Floats, sharp: bool) -> Floats:
        a = targets @ self._inverse
        half = np.abs(a) @ self._room + np.abs(targets - a @ self._rows) @ self._reach
        tops = np.outer([-1, 1], a @ self._residuals) + half * (1 + EPS * len(self._room))
        if sharp or self._space.size <= SIMPLEX_COEFFICIENTS:
            solved = [self._programs(sign * targets).upper_bounds(self._reach) for sign in (-1, 1)]
            tops = np.fmin(tops, solved)
        return targets @ self._fit + self.samples.centre * targets[:, -1] + [[-1], [1]] * tops

    @cached_property
    def _first_basis(self) -> Ints:
        """Well-spread rows, by QR with column pivoting: approximate Fekete points."""
        return qr(self._rows.T, mode="r", pivoting=True)[1][: self._space.size]

    def _violations(self, steps: Floats) -> tuple[Floats, Floats]:
        misses = steps @ self._rows.T - self._residuals
        return misses, np.abs(misses) / self._room - 1

    def _programs(self, targets: Floats) -> Programs:
        rows, first = self._rows, self._first_basis
        signs = np.where(np.linalg.solve(rows[first].T, targets.T).T < 0, -1.0, 1.0)
        limits = self._room[first] + signs * self._residuals[first]
        programs = Programs(targets, signs[..., None] * rows[first], limits)

        def oracle(active: Ints, vertices: Floats) -> tuple[Floats, Floats, Ints, np.ndarray]:
            misses, violations = self._violations(vertices)
            each, worst = np.arange(len(active)), violations.argmax(axis=1)
            sign = np.sign(misses[each, worst])
            limit = self._room[worst] + sign * self._residuals[worst]
            return sign[:, None] * rows[worst], limit, worst, violations[each, worst] > VIOLATED

        programs.solve(oracle)
        return programs

    def attained(self, angles: Floats) -> float:
        """The vertices at which the two programs end are members, if they fit the data."""
        if self._space.size > REFUTING_COEFFICIENTS:
            return 0.0
        target = design_matrix(self._space, angles)
        ends = self._programs(np.vstack([target, -target])).vertices
        if self._violations(ends)[1].max() > VIOLATED:
            return 0.0
        return max(float(target[0] @ (ends[0] - ends[1])) / 2 * (1 - 1e3 * VIOLATED), 0.0)
