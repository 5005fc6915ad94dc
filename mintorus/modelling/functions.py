"""An unknown polynomial or one of its derivatives, as a source of CVXPY expressions."""

from __future__ import annotations

from functools import reduce
from typing import Any

import cvxpy as cp
from scipy.sparse import csr_array

from mintorus.errors import InputError
from mintorus.linalg.operators import Dense, Mapped, Operator
from mintorus.modelling.expressions import Coefficients, Image, LazyMatrix
from mintorus.modelling.over import Over, Region
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Space
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.transforms import Grid, Points


class TrigExpression:
    """The unknown polynomial or one of its derivatives. Each method gives a CVXPY expression."""

    def __init__(self, unknowns: Coefficients, axes: tuple[int, ...] = ()) -> None:
        self.unknowns, self._axes = unknowns, axes
        self.domain, self.space = unknowns.inputs, unknowns.space
        # The function is factor * D^orders of the polynomial in `_image` with coefficients
        # mapping @ c. Only a derivative along an interval needs a mapping.
        self._image: Space = self.space
        self._mapping: csr_array | None = None
        self._orders, self._factor = [0] * self.space.q, 1.0
        for j in axes:
            if j in self.domain.even:
                self._image, step = self._image.derivative(j)
                self._mapping = step if self._mapping is None else step @ self._mapping
            else:
                self._orders[j] += 1
            self._factor /= float(self.domain.per_radian[j])

    @property
    def value(self) -> TrigPolynomial | None:
        """The function that the last solve found, or None before one."""
        if (found := self.unknowns.polynomial) is None:
            return None
        return reduce(TrigPolynomial.derivative, self._axes, found)

    def __call__(self, x: Any) -> cp.Expression:
        """The values at given points.

        Parameters
        ----------
        x : array_like or DataFrame
            Points in the user's units. The last axis runs over the inputs, and may be left out for
            one input.

        Returns
        -------
        cvxpy.Expression
            One entry for each point.
        """
        samples = self.unknowns.samples
        angles, shape = (
            (samples.angles, (-1,)) if samples and x is samples.x else self.domain.locate(x)
        )
        if not len(angles):
            raise InputError("There are no points to evaluate the polynomial at.")
        values = self.at_sites(Points(angles))
        return values if len(shape) == 1 else cp.reshape(values, shape, order="C")

    def on_grid(self, size: Any = None) -> cp.Expression:
        """The values at the points of `TrigVariable.grid`.

        Parameters
        ----------
        size : int, or one for each input, optional
            Points per input. By default `grid_factor` times the degree.

        Returns
        -------
        cvxpy.Expression
            A vector, in the order of `TrigVariable.grid(size)`.
        """
        return self.at_sites(self.unknowns.nodes(size))

    def over(self, low: Any = None, high: Any = None) -> cp.Expression:
        """The values at every point of an arc, a box or the whole domain.

        Use it in constraints, and in ``cp.norm_inf``, ``cp.max`` and ``cp.min``. It combines with
        scalars, with a `TrigPolynomial`, and with another function's `over` on that region.

        Parameters
        ----------
        low, high : float, or one for each input, optional
            The ends of the arc or the corners of the box, in the user's units. To pass the end of
            a period, go on counting: 350 to 370. By default, the whole domain.

        Returns
        -------
        cvxpy.Expression
            After a solve, its value is a rigorous enclosure (least, greatest) of the range.

        Examples
        --------
        The largest first harmonic of a polynomial of mean 1 that is nowhere negative:

        >>> import cvxpy as cp, mintorus as mt
        >>> T = mt.TrigVariable(period=360, degree=3)
        >>> first = T.measure(mt.FourierCoefficients(1))[0]
        >>> result = mt.solve(cp.Problem(cp.Maximize(first), [T.mean() == 1, T.over() >= 0]))
        >>> result.status, round(result.objective, 5)
        ('optimal', 1.41421)
        """
        return Over(Region.of(self.domain, low, high), [(1.0, self)])

    def derivative(self, axis: int | str = 0) -> TrigExpression:
        """The partial derivative, in units of y per unit of the input.

        Parameters
        ----------
        axis : int or str, default 0
            The input, by number or by name.

        Returns
        -------
        TrigExpression
            Call it, or take its `on_grid`, `over`, `mean` or `derivative`.
        """
        return TrigExpression(self.unknowns, (*self._axes, self.domain.axis(axis)))

    def mean(self) -> cp.Expression:
        """The mean over the domain, uniform in the user's x.

        Returns
        -------
        cvxpy.Expression
            A scalar.
        """
        row = self._image.means()[None] * (0.0 if any(self._orders) else self._factor)
        return self._apply(Dense(row if self._mapping is None else row @ self._mapping))[0]

    def at_sites(self, sites: Grid | Points, along: int | None = None) -> cp.Expression:
        """The values at `sites`, which are given by their angles; or the slopes `along` one."""
        orders = [order + (j == along) for j, order in enumerate(self._orders)]
        evaluation = Evaluation(self._image, sites, orders)
        values = self._apply(
            evaluation if self._mapping is None else Mapped(evaluation, self._mapping)
        )
        return values if self._factor == 1 else self._factor * values

    def _apply(self, operator: Operator) -> cp.Expression:
        basis = self.unknowns.basis
        return Image(
            LazyMatrix(operator if basis is None else Mapped(operator, basis)), self.unknowns
        )
