"""The unknown polynomial of an optimisation problem."""

from __future__ import annotations

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.sparse import csr_array

from mintorus.errors import InputError
from mintorus.linalg.operators import Dense, Diagonal, Operator
from mintorus.modelling.expressions import Coefficients, Image, LazyMatrix, sup
from mintorus.modelling.functions import TrigExpression
from mintorus.runtime.arrays import TAU, Floats
from mintorus.runtime.checks import is_list, positive, switch
from mintorus.torus.domain import Domain
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Degree, Space, Symmetry
from mintorus.torus.functionals import LinearFunctional
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples
from mintorus.torus.summation import exponentials
from mintorus.torus.transforms import Grid

LARGEST_LOG_WEIGHT = 500  # weights are squared and summed, and must not overflow


class TrigVariable(TrigExpression):
    """An unknown trigonometric polynomial. Its methods give CVXPY expressions.

    Parameters
    ----------
    samples : Samples or Domain, optional
        Their domain is the polynomial's. With samples, `mt.solve` returns a Fit to them.
    degree : float, or one for each input, optional
        N, for the frequencies with ``|k| < N`` cycles per period.
    period, interval, names : optional
        The domain, as for `Samples`, in place of `samples`. Give a list for several inputs.
    frequencies : list, optional
        These frequencies and the constant, in place of a degree.
    symmetry : {"even", "odd"}, optional
        What the polynomial does when all the periodic inputs change sign.
    grid_factor : float, default 3
        The default grid has this many points per input for each unit of the degree.
    space : Space, optional
        A ready space, in place of a degree.
    basis : sparse matrix, optional
        The coefficients are then ``basis @ unknowns``. A column that is the constant 1 comes last.

    Examples
    --------
    >>> import cvxpy as cp, mintorus as mt
    >>> T = mt.TrigVariable(period=360, degree=2)
    >>> problem = cp.Problem(cp.Minimize(T.sobolev_norm(1)), [T([0, 180]) == [1, -1]])
    >>> print(mt.solve(problem).status, round(T.value(60), 6))
    optimal 0.5
    """

    def __init__(
        self,
        samples: Samples | Domain | None = None,
        degree: Degree | None = None,
        *,
        period: Any = None,
        interval: Any = None,
        names: Sequence[str] | None = None,
        frequencies: Any = None,
        symmetry: Symmetry = None,
        grid_factor: float = 3,
        space: Space | None = None,
        basis: csr_array | None = None,
    ) -> None:
        if positive(grid_factor, "grid_factor") < 2:
            raise InputError("`grid_factor` must be at least 2, or the grid misses whole waves.")
        domain = _domain(samples, period, interval, names, degree)
        space = space or Space.of(domain, degree, frequencies=frequencies, symmetry=symmetry)
        self.size = space.size if basis is None else basis.shape[1]
        unknowns = Coefficients(self.size, name="coefficients" if basis is None else "weights")
        unknowns.owner, unknowns.inputs, unknowns.space = self, domain, space
        unknowns.samples = samples if isinstance(samples, Samples) else None
        self.basis = unknowns.basis = basis
        self.grid_factor = unknowns.grid_factor = grid_factor
        super().__init__(unknowns)

    @property
    def samples(self) -> Samples:
        """The samples that it was made with."""
        if self.unknowns.samples is None:
            raise InputError("This TrigVariable was made from a domain, and has no samples.")
        return self.unknowns.samples

    @property
    def coefficients(self) -> cp.Expression:
        """The Fourier coefficients, in the order of `space`."""
        plain = self.basis is None
        return self.unknowns if plain else self.apply(Diagonal(np.ones(self.space.size)))

    @property
    def degree(self) -> float | tuple[float, ...] | None:
        """N, or None if the frequencies were listed."""
        return self.space.degree

    def nodes(self, size: Any = None) -> Grid:
        """The angles of `grid(size)`."""
        return self.unknowns.nodes(size)

    def grid(self, size: Any = None) -> Floats:
        """The points of `on_grid(size)`.

        Parameters
        ----------
        size : int, or one for each input, optional
            Points per input. By default `grid_factor` times the degree, as in Remark 3.5.

        Returns
        -------
        ndarray of shape (points, inputs)
            In the user's units.
        """
        return self.domain.from_angles(self.nodes(size).angles)

    def w_star_norm(self, *, exact: bool = False) -> cp.Expression:
        """The W* norm (3.12): the sum over the inputs of max ``|dT/dtheta_j|``, per radian.

        Parameters
        ----------
        exact : bool, default False
            Take each maximum over the whole domain. By default it is over the grid (Remark 3.5).

        Returns
        -------
        cvxpy.Expression
        """
        units = np.eye(self.space.q, dtype=int).tolist()
        if switch(exact, "exact"):
            return sum(sup(_Angular(self.unknowns, orders).over()) for orders in units)
        grid = self.nodes()
        return sum(sup(self.apply(Evaluation(self.space, grid, orders))) for orders in units)

    def sobolev_norm(self, order: float, *, mean: bool = True) -> cp.Expression:
        """The root of the sum of ``(1 + |k|^2)^order |T^(k)|^2``, per radian.

        Parameters
        ----------
        order : float
            The number of derivatives, from 0.
        mean : bool, default True
            False leaves out k = 0, so that the constant is free.

        Returns
        -------
        cvxpy.Expression
        """
        variances = self.space.sobolev_variances(positive(order, "order", or_zero=True), mean)
        if variances.min() < np.exp(-LARGEST_LOG_WEIGHT):
            raise InputError(f"The weights of `order={order}` overflow at this degree. Lower it.")
        return self.weighted_norm(variances)

    def weighted_norm(self, variances: Floats, centre: Floats | None = None) -> cp.Expression:
        """The root of the sum of ``(c - centre)^2 / variance`` over the coefficients c.

        Parameters
        ----------
        variances : ndarray
            One for each coefficient. Infinity leaves it free.
        centre : ndarray, optional
            By default zero.

        Returns
        -------
        cvxpy.Expression
        """
        if np.shape(variances) != (self.space.size,) or not (np.asarray(variances) > 0).all():
            raise InputError(
                f"Give a positive variance for each of {self.space.size} coefficients."
            )
        weights = 1 / np.sqrt(variances)
        weighted = self.apply(Diagonal(weights))
        return cp.pnorm(weighted if centre is None else weighted - weights * centre, 2)

    def measure(self, functional: LinearFunctional) -> cp.Expression:
        """A batch of linear measurements.

        Parameters
        ----------
        functional : Values, Derivatives, Differences, Averages, Mean or FourierCoefficients
            Such as ``mt.Averages(0, 60)``.

        Returns
        -------
        cvxpy.Expression
            A vector.
        """
        return self.apply(functional.operator(self.domain, self.space))

    def linear(self, rows: Floats) -> cp.Expression:
        """The matrix `rows` times the coefficients."""
        return self.apply(Dense(rows))

    def apply(self, operator: Operator) -> cp.Expression:
        """An `operator` on `space`, applied to the coefficients."""
        return self._apply(operator)

    def standardized(self, variances: Floats) -> cp.Expression:
        """Each of the `unknowns` over its standard deviation; 0 where the variance is infinite."""
        return Image(LazyMatrix(Diagonal(1 / np.sqrt(variances))), self.unknowns)


class _Angular(TrigExpression):
    """A derivative in the angles, which on an interval is no polynomial in x."""

    def __init__(self, unknowns: Coefficients, orders: list[int]) -> None:
        super().__init__(unknowns)
        self._orders = orders

    @property
    def value(self) -> TrigPolynomial | None:
        """On the torus of the angles, where the derivative of a cosine is a sine."""
        if (found := self.unknowns.polynomial) is None:
            return None
        modes, amplitudes = exponentials(found.space.modes, found.amplitudes, found.space.even)
        slopes = 1j * (modes @ self._orders) * amplitudes
        return TrigPolynomial.from_amplitudes(Domain.of(self.space.q, period=TAU), modes, slopes)


def _domain(samples: Any, period: Any, interval: Any, names: Any, degree: Any) -> Domain:
    described = not (period is None and interval is None and names is None)
    if samples is not None:
        if described:
            raise InputError("Give a TrigVariable either samples or a `period`, and not both.")
        return samples if isinstance(samples, Domain) else require_samples(samples).domain
    if not described:
        raise InputError("A TrigVariable needs samples, or a domain such as `period=360`.")
    several = is_list(interval) and any(end is None or is_list(end) for end in interval)
    lists = [
        each for each in (period, interval if several else None, names, degree) if is_list(each)
    ]
    return Domain.of(len(lists[0]) if lists else 1, period, interval, names)


def require_samples(samples: Any) -> Samples:
    if not isinstance(samples, Samples):
        raise InputError(
            f"The data must be mt.Samples(x, y, period=...), not {type(samples).__name__}."
        )
    return samples


def _variables(problem: cp.Problem) -> list[TrigVariable]:
    if not isinstance(problem, cp.Problem):
        raise InputError(f"Expected a cvxpy.Problem, not {type(problem).__name__}.")
    return [each.owner for each in problem.variables() if isinstance(each, Coefficients)]


def fitted_variable(problem: cp.Problem) -> TrigVariable | None:
    """The problem's TrigVariable, if it has just one and that has samples."""
    found = _variables(problem)
    return found[0] if len(found) == 1 and found[0].unknowns.samples is not None else None


def variable(problem: cp.Problem) -> TrigVariable:
    """The unknown polynomial of a problem that has just one.

    Parameters
    ----------
    problem : cvxpy.Problem
        Such as one from `mt.problem`.

    Returns
    -------
    TrigVariable
        With it, terms and constraints can be added to the problem.
    """
    if len(found := _variables(problem)) != 1:
        raise InputError(f"A problem needs exactly one TrigVariable; this one has {len(found)}.")
    return found[0]


def _solve_by_torus(problem: cp.Problem, *arguments: Any, **options: Any) -> float:
    return resolve_name("mintorus.solvers.method:solve")(problem, *arguments, **options)


# The method is known from the first TrigVariable on, though the solvers load only when it is used.
cp.Problem.register_solve("torus", _solve_by_torus)
