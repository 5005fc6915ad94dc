"""What a certificate needs from a model, and the sharper facts that a polynomial offers."""

from typing import Protocol

import numpy as np

from mintorus.runtime.arrays import Floats
from mintorus.runtime.limits import MAX_GRID_POINTS
from mintorus.torus.domain import Domain
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.extrema import sup_norm
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.transforms import Grid


class Model(Protocol):
    @property
    def domain(self) -> Domain: ...

    @property
    def rounding(self) -> float:
        """A bound on the error of one computed value."""

    def at_angles(self, angles: Floats) -> Floats: ...

    def slope_bounds(self) -> Floats:
        """For each input, a proven bound on sup |d/dtheta_j|."""


def norm_enclosure(model: Model) -> tuple[float, float]:
    """Lower and upper bounds on the model's W* norm."""
    upper = float(model.slope_bounds().sum())
    if isinstance(model, TrigPolynomial):
        return sum(enclosure.lower for enclosure in model.slope_enclosures()), upper
    return 0.0, upper


def grid_norm(model: Model, grid_points: int) -> float:
    """The W* norm on a grid; the bound on the true norm, which is larger, if there is no grid."""
    q = model.domain.q
    if not isinstance(model, TrigPolynomial) or grid_points**q > MAX_GRID_POINTS:
        return float(model.slope_bounds().sum())
    grid = Grid((grid_points,) * q)
    slopes = (Evaluation(model.space, grid, orders) for orders in np.eye(q, dtype=int).tolist())
    return sum(float(np.abs(slope.forward(model.coefficients)).max()) for slope in slopes)


def bend_bounds(model: Model) -> Floats | None:
    """For each input, a bound on sup |d^2/dtheta_j^2|, if one is known."""
    if not isinstance(model, TrigPolynomial):
        return None
    twice = (2 * np.eye(model.domain.q, dtype=int)).tolist()
    return np.array([sup_norm(model.space, model.coefficients, each, 0.1).upper for each in twice])


def spectral_tails(model: Model, degrees: Floats) -> Floats:
    """The sums over |k| >= each of `degrees` of the amplitudes, and of |k|^2 times them."""
    if not isinstance(model, TrigPolynomial):
        return np.full((2, len(degrees)), np.inf)
    squares, sizes = (model.space.modes**2).sum(axis=1), np.abs(model.amplitudes)
    beyond = [squares >= degree**2 for degree in degrees]
    return np.array([[sizes[each].sum(), sizes[each] @ squares[each]] for each in beyond]).T
