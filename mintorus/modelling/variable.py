"""The unknown polynomial of an optimisation problem."""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np
from scipy.sparse import csr_array

from mintorus.errors import InputError
from mintorus.linalg.operators import Dense, Diagonal, Mapped, Operator
from mintorus.modelling.expressions import Image, LazyMatrix, sup
from mintorus.runtime.arrays import Floats
from mintorus.runtime.checks import positive
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Degree, Space, Symmetry
from mintorus.torus.functionals import LinearFunctional
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples
from mintorus.torus.transforms import Grid, Points

LARGEST_LOG_WEIGHT = 500  # weights are squared and summed, and must not overflow


class Coefficients(cp.Variable):
    """The CVXPY variable of a TrigVariable, through which a problem leads back to it."""

    owner: TrigVariable


class TrigExpression:
    """The unknown polynomial or one of its derivatives. Each method gives a CVXPY expression."""

    def __init__(
        self,
        variable: TrigVariable,
        space: Space,
        orders: tuple[int, ...],
        factor: float = 1.0,
        mapping: csr_array | None = None,
    ) -> None:
        # The function is factor * D^orders of the polynomial in `space` with coefficients
        # mapping @ c. Only a derivative along an interval needs a mapping.
        self._variable, self._space = variable, space
        self._orders, self._factor, self._mapping = orders, factor, mapping

    def __call__(self, x: Any) -> cp.Expression:
        """The values at the points `x`, in the user's units."""
        samples = self._variable.samples
        angles, shape = (samples.angles, (-1,)) if x is samples.x else samples.domain.locate(x)
        if not len(angles):
            raise InputError("There are no points to evaluate the polynomial at.")
        values = self._at(Points(angles))
        return values if len(shape) == 1 else cp.reshape(values, shape, order="C")

    def on_grid(self, size: Any = None) -> cp.Expression:
        """The values at `TrigVariable.grid(size)`, as a vector."""
        return self._at(self._variable.nodes(size))

    def derivative(self, axis: int | str = 0) -> TrigExpression:
        """The partial derivative with respect to the user's x."""
        domain = self._variable.samples.domain
        j = domain.axis(axis)
        space, orders, mapping = self._space, list(self._orders), self._mapping
        if j in domain.even:
            space, step = space.derivative(j)
            mapping = step if mapping is None else step @ mapping
        else:
            orders[j] += 1
        factor = self._factor / float(domain.per_radian[j])
        return TrigExpression(self._variable, space, tuple(orders), factor, mapping)

    def mean(self) -> cp.Expression:
        """The mean over the domain, in the user's x."""
        row = self._space.means() * (0.0 if any(self._orders) else self._factor)
        return self._variable.linear(
            row[None] if self._mapping is None else row[None] @ self._mapping
        )[0]

    def _at(self, sites: Grid | Points) -> cp.Expression:
        evaluation = Evaluation(self._space, sites, self._orders)
        operator = evaluation if self._mapping is None else Mapped(evaluation, self._mapping)
        values = self._variable.apply(operator)
        return values if self._factor == 1 else self._factor * values


class TrigVariable(TrigExpression):
    """An unknown polynomial on the domain of `samples`.

    It lies in H_N for N = `degree`, or in the span of the constant and `frequencies`, or in a ready
    `space`. Its grid has `grid_factor` * N points per input. With a `basis`, its coefficients are
    `basis @ unknowns`, and a column that is the constant 1 comes last.
    """

    def __init__(
        self,
        samples: Samples,
        degree: Degree | None = None,
        *,
        frequencies: Any = None,
        symmetry: Symmetry = None,
        grid_factor: float = 3,
        space: Space | None = None,
        basis: csr_array | None = None,
    ) -> None:
        if positive(grid_factor, "grid_factor") < 2:
            raise InputError("`grid_factor` must be at least 2, or the grid misses whole waves.")
        self.samples = require_samples(samples)
        self.space = space or Space.of(
            samples.domain, degree, frequencies=frequencies, symmetry=symmetry
        )
        self.grid_factor = grid_factor
        self.basis = basis
        self.size = self.space.size if basis is None else basis.shape[1]
        self.unknowns = Coefficients(self.size, name="coefficients" if basis is None else "weights")
        self.unknowns.owner = self
        super().__init__(self, self.space, (0,) * samples.q)

    @property
    def coefficients(self) -> cp.Expression:
        """The Fourier coefficients, in the order of `space`."""
        return (
            self.unknowns if self.basis is None else self.apply(Diagonal(np.ones(self.space.size)))
        )

    @property
    def constant(self) -> int | None:
        """The index of the unknown that adds a constant, if there is one."""
        if self.basis is None or self.space.constant is None:
            return self.space.constant
        last = self.basis[:, [-1]]
        return self.size - 1 if last.nnz == 1 and last[self.space.constant, 0] == 1 else None

    @property
    def degree(self) -> float | tuple[float, ...] | None:
        return self.space.degree

    @property
    def value(self) -> TrigPolynomial | None:
        """The polynomial that the last solve found."""
        found = self.unknowns.value
        found = found if found is None or self.basis is None else self.basis @ found
        return None if found is None else TrigPolynomial(self.samples.domain, self.space, found)

    def nodes(self, size: Any = None) -> Grid:
        """The grid with `size` points per input; by default that of Remark 3.5."""
        if size is None:
            return Grid(self.space.paper_grid(self.grid_factor))
        counts = np.atleast_1d(size)
        if (
            counts.dtype.kind not in "iu"
            or counts.size not in (1, self.space.q)
            or counts.min() < 1
        ):
            raise InputError(f"A grid's size is a whole number, or one per input; not {size!r}.")
        return Grid(np.broadcast_to(counts, self.space.q).tolist())

    def grid(self, size: Any = None) -> Floats:
        """The points of `on_grid(size)` in the user's units, one per row."""
        return self.samples.domain.from_angles(self.nodes(size).angles)

    def w_star_norm(self) -> cp.Expression:
        """sum_j max |dT/dtheta_j| over the grid: the norm (3.12), as Remark 3.5 samples it."""
        grid, units = self.nodes(), np.eye(self.space.q, dtype=int).tolist()
        return sum(sup(self.apply(Evaluation(self.space, grid, orders))) for orders in units)

    def sobolev_norm(self, order: float, *, mean: bool = True) -> cp.Expression:
        """sqrt(sum (1 + |k|^2)^order |T^(k)|^2), leaving out k = 0 unless `mean`."""
        growth = np.log1p((self.space.frequencies**2).sum(axis=1))
        if positive(order, "order", or_zero=True) * growth.max() > LARGEST_LOG_WEIGHT:
            raise InputError(f"The weights of `order={order}` overflow at this degree. Lower it.")
        variances = np.exp(-order * growth) / self.space.mean_squares
        return self.weighted_norm(variances if mean else np.where(growth > 0, variances, np.inf))

    def weighted_norm(self, variances: Floats, centre: Floats | None = None) -> cp.Expression:
        """sqrt(sum (c - centre)^2 / variance) over the coefficients; infinity leaves one free."""
        if np.shape(variances) != (self.space.size,) or not (np.asarray(variances) > 0).all():
            raise InputError(
                f"Give a positive variance for each of {self.space.size} coefficients."
            )
        weights = 1 / np.sqrt(variances)
        weighted = self.apply(Diagonal(weights))
        return cp.pnorm(weighted if centre is None else weighted - weights * centre, 2)

    def measure(self, functional: LinearFunctional) -> cp.Expression:
        """A batch of functionals, such as `mt.Averages(low, high)`, as a vector."""
        return self.apply(functional.operator(self.samples.domain, self.space))

    def linear(self, rows: Floats) -> cp.Expression:
        """The matrix `rows` times the coefficients."""
        return self.apply(Dense(rows))

    def apply(self, operator: Operator) -> cp.Expression:
        mapped = operator if self.basis is None else Mapped(operator, self.basis)
        return Image(LazyMatrix(mapped), self.unknowns)

    def standardized(self, variances: Floats) -> cp.Expression:
        """Each of the `unknowns` over its standard deviation; 0 where the variance is infinite."""
        return Image(LazyMatrix(Diagonal(1 / np.sqrt(variances))), self.unknowns)


def require_samples(samples: Any) -> Samples:
    if not isinstance(samples, Samples):
        raise InputError(
            f"The data must be mt.Samples(x, y, period=...), not {type(samples).__name__}."
        )
    return samples


def variable(problem: cp.Problem) -> TrigVariable:
    """The TrigVariable in which `problem` is written."""
    if not isinstance(problem, cp.Problem):
        raise InputError(f"Expected a cvxpy.Problem, not {type(problem).__name__}.")
    found = [each.owner for each in problem.variables() if isinstance(each, Coefficients)]
    if len(found) != 1:
        raise InputError(f"A problem needs exactly one TrigVariable; this one has {len(found)}.")
    return found[0]
