"""What a certificate can prove about a model: a little about any, and more about a polynomial."""

import numpy as np

from mintorus.runtime.arrays import Floats
from mintorus.runtime.limits import MAX_GRID_POINTS
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.extrema import sup_norm
from mintorus.torus.model import Model
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.transforms import Grid


class ModelBounds:
    """Bounds that follow from the model's slopes alone."""

    def __init__(self, model: Model) -> None:
        self.model, self.units = model, np.eye(model.domain.q, dtype=int)

    def norm(self) -> tuple[float, float]:
        """Lower and upper bounds on the W* norm."""
        return 0.0, float(self.model.slope_bounds().sum())

    def grid_norm(self, grid_points: int) -> float:
        """The W* norm on a grid, or else the bound on the true norm, which is larger."""
        return self.norm()[1]

    def interpolation_error(self, halves: Floats) -> Floats:
        """The distance from the multilinear interpolant, in cells of these half-widths."""
        return halves @ self.model.slope_bounds()

    def interpolation_error_less(self, other: TrigPolynomial, halves: Floats) -> Floats:
        """The same for the model less a polynomial."""
        return self.interpolation_error(halves) + bounds_on(other).interpolation_error(halves)

    def tails(self, degrees: Floats) -> Floats:
        """The sums over |k| >= each of `degrees` of the amplitudes, and of |k|^2 times them."""
        return np.full((2, len(degrees)), np.inf)


class PolynomialBounds(ModelBounds):
    model: TrigPolynomial

    def norm(self) -> tuple[float, float]:
        return sum(each.lower for each in self.model.slope_enclosures()), super().norm()[1]

    def grid_norm(self, grid_points: int) -> float:
        if grid_points ** len(self.units) > MAX_GRID_POINTS:
            return self.norm()[1]
        grid, model = Grid((grid_points,) * len(self.units)), self.model
        slopes = (Evaluation(model.space, grid, orders) for orders in self.units.tolist())
        return sum(float(np.abs(slope.forward(model.coefficients)).max()) for slope in slopes)

    def interpolation_error(self, halves: Floats) -> Floats:
        space, c = self.model.space, self.model.coefficients
        curvatures = [sup_norm(space, c, each, 0.1).upper for each in (2 * self.units).tolist()]
        return np.minimum(super().interpolation_error(halves), halves**2 @ curvatures / 2)

    def interpolation_error_less(self, other: TrigPolynomial, halves: Floats) -> Floats:
        return bounds_on(self.model - other).interpolation_error(halves) + other.rounding

    def tails(self, degrees: Floats) -> Floats:
        squares, sizes = (self.model.space.modes**2).sum(axis=1), np.abs(self.model.amplitudes)
        beyond = [squares >= degree**2 for degree in degrees]
        return np.array([[sizes[each].sum(), sizes[each] @ squares[each]] for each in beyond]).T


def bounds_on(model: Model) -> ModelBounds:
    return (PolynomialBounds if isinstance(model, TrigPolynomial) else ModelBounds)(model)
