"""The degree of approximation E_n(f), between bounds."""

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy.ndimage import maximum_filter

from mintorus.errors import InputError
from mintorus.factory.fitting import solve
from mintorus.modelling.expressions import sup
from mintorus.modelling.variable import TrigVariable
from mintorus.results.fit import Fit
from mintorus.runtime.arrays import EPS, Floats
from mintorus.runtime.checks import positive
from mintorus.torus.extrema import sup_norm
from mintorus.torus.frequencies import Degree, Space
from mintorus.torus.known import Known, domain_of, roomy_grid
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples
from mintorus.torus.transforms import Grid

SEARCH_POINTS = 2**20
ROUNDS = 8
CLOSE = 1e-3  # the rounds end once the largest error found is within this share of the lower bound


class Approximation(NamedTuple):
    """lower <= E_n(f) <= upper, and `polynomial` is within `upper` of f.

    `estimate` is that polynomial's largest error on a fine grid. `upper` is None when nothing is
    known of f between the nodes.
    """

    lower: float
    upper: float | None
    estimate: float
    polynomial: TrigPolynomial


def degree_of_approximation(
    f: Any,
    degree: Degree,
    period: Any = None,
    interval: Any = None,
    *,
    w_star: float | None = None,
    solver: str = "auto",
) -> Approximation:
    """Enclose E_n(f), the least ``sup |f - T|`` over the polynomials of degree n.

    The least error on any set of points is a lower bound, and each round adds the points where the
    error peaks, as in Remez's exchange.

    Parameters
    ----------
    f : callable, Fit, TrigPolynomial or array_like
        The function, as for `sigma`.
    degree : float, or one for each input
        n, for the frequencies with ``|k| < n``.
    period, interval : optional
        As for `Samples`, if `f` does not carry its own.
    w_star : float, optional
        A bound on the W* norm of a formula, per radian. Without it a formula has no upper bound.
    solver : str, default "auto"
        As for `fit`.

    Returns
    -------
    Approximation
        `lower` and `upper` bounds, an `estimate` between them, and the best `polynomial` found.
    """
    known = Known(f, domain_of(f, period, interval))
    if w_star is not None and known.polynomial is not None:
        raise InputError("A polynomial's error is bounded directly. Leave out `w_star`.")
    slope = None if w_star is None else positive(w_star, "w_star", or_zero=True)
    space = Space.of(known.domain, degree)
    fine = roomy_grid(space, SEARCH_POINTS)
    values = known.at_angles(fine.angles)
    angles, lower = roomy_grid(space, 4 * space.size).angles, 0.0
    for _ in range(ROUNDS):
        fit = _minimax(known, space, angles, solver)
        lower, T = max(lower, fit.lower_bound or 0), fit.polynomial
        errors = np.abs(T.waves.on_grid(fine) + T.waves.constant - values.reshape(fine.shape))
        level = (1 + CLOSE) * fit.training_error + 2 * T.rounding
        peaks = np.flatnonzero(
            (errors > level) & (errors == maximum_filter(errors, 3, mode="wrap"))
        )
        if not len(peaks):
            break
        highest = peaks[np.argsort(errors.ravel()[peaks])[-2 * space.size :]]
        angles = np.vstack([angles, fine.angles_at(highest)])
    estimate = float(errors.max())
    rounding = T.rounding + 4 * EPS * np.abs(values).max()
    if known.polynomial is not None:
        rounding += known.polynomial.rounding
    upper = _everywhere(known, T, fine, estimate + rounding, slope)
    return Approximation(max(float(lower - rounding), 0.0), upper, estimate, T)


def _minimax(known: Known, space: Space, angles: Floats, solver: str) -> Fit:
    samples = Samples(
        known.domain.from_angles(angles), known.at_angles(angles), domain=known.domain
    )
    T = TrigVariable(samples, space=space)
    return solve(cp.Problem(cp.Minimize(sup(T(samples.x) - samples.y))), solver)


def _everywhere(
    known: Known, T: TrigPolynomial, grid: Grid, on_grid: float, slope: float | None
) -> float | None:
    """A bound on ||f - T||, from its bound on the grid if f is not a polynomial."""
    if known.polynomial is not None:
        error = known.polynomial - T
        return sup_norm(error.space, error.coefficients).upper + error.rounding
    if slope is None:
        return None
    halves = np.pi / np.array(grid.shape)
    return float(on_grid + slope * halves.max() + T.slope_bounds() @ halves)
