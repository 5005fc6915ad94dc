"""Section 6's first question: R_N over only the kernel translates that are near the data."""

import cvxpy as cp
import numpy as np
from scipy.linalg import eigh

from mintorus.errors import InputError
from mintorus.estimators.degree import make_variable
from mintorus.estimators.statement import Statement
from mintorus.estimators.wstar import worst_misfit
from mintorus.runtime.arrays import TAU
from mintorus.runtime.checks import positive, ratio
from mintorus.runtime.limits import require_within
from mintorus.torus.frequencies import Degree
from mintorus.torus.kernels import Kernel
from mintorus.torus.samples import Samples
from mintorus.torus.transforms import Grid

MOST_COEFFICIENTS = 5000  # the span is found by a dense eigendecomposition
# Translates on a grid this fine are nearly dependent. A combination whose size is below this share
# of its weights' is left out: it would need huge weights, and is not near the data at all.
DEPENDENT = 1e-3


def localized(
    samples: Samples,
    *,
    degree: Degree | None = None,
    radius: float | None = None,
    cutoff: str = "h",
    weight: float = 1,
    grid_factor: float = 3,
) -> Statement:
    """Minimise R_N over the constant and the Phi_N(x - z) with z within `radius` of a sample.

    The z lie on a grid of 2N - 1 points per input, the fewest whose translates span H_N. `radius`
    is in radians, and by default the shortest wavelength that h leaves whole, 4 pi / N.
    """
    weight = ratio(weight, "weight")
    T, choices = make_variable(samples, degree, grid_factor=grid_factor)
    require_within(T.space.size, MOST_COEFFICIENTS, "coefficients to localize", "Lower `degree`.")
    kernel = Kernel(samples.domain, T.degree or 1, cutoff)
    radius = (
        2 * TAU / float(np.min(kernel.degree)) if radius is None else positive(radius, "radius")
    )
    centres = Grid(2 * np.array(T.space.extent) + 1).angles
    centres = centres[(centres[:, list(samples.domain.even)] <= np.pi).all(axis=1)]
    near = centres[samples.points.nearest(centres)[0] <= radius]
    if not len(near):
        raise InputError(f"No translate is within `radius={radius:g}` of a sample. Raise it.")
    # Coefficients times these roots are coordinates in an orthonormal basis.
    roots = np.sqrt(T.space.mean_squares)
    translates = kernel.at(near).rows() * kernel.variances * roots
    waves = translates[:, :-1]  # the constant is last, and stays free
    squares, directions = eigh(waves.T @ waves, driver="evd")
    outside = directions[:, squares <= DEPENDENT**2 * squares.max(initial=0)].T
    rows = np.pad(outside, ((0, 0), (0, 1))) * roots

    R_N = worst_misfit(T) + weight * T.w_star_norm() / np.max(kernel.degree)
    problem = cp.Problem(cp.Minimize(R_N), [T.linear(rows) == 0] if len(rows) else [])

    return Statement(
        problem,
        choices.with_settings(weight=weight, grid_factor=grid_factor, radius=radius, cutoff=cutoff)
        .with_findings(translates=len(near), parameters=T.space.size - len(outside))
        .with_notes(f"{len(near):,} of {len(centres):,} translates are near the samples."),
    )
