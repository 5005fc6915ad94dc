"""An estimator's variable, with a degree from the data's separation when none is given."""

import math

import numpy as np
from numpy.typing import ArrayLike

from mintorus.estimators.statement import Choices
from mintorus.modelling.variable import TrigVariable
from mintorus.runtime.limits import MAX_DEGREE
from mintorus.torus.frequencies import Degree, Symmetry, degree_for
from mintorus.torus.samples import Samples

# Theorem 3.3 wants N eta >= B. With B = 4 sqrt(q), kernel matrices on grids have condition numbers
# below 4.
B_PER_ROOT_Q = 4
COEFFICIENT_BUDGET = 2000  # a second or two of the interior point
CLUSTER = 8  # neighbours; a smaller bunch can be interpolated without being resolved
ROOM_TO_INTERPOLATE = 4  # coefficients per condition, which overrides the budget


def make_variable(
    samples: Samples,
    degree: Degree | None,
    frequencies: ArrayLike | None = None,
    symmetry: Symmetry = None,
    *,
    grid_factor: float = 3,
    interpolating: bool = False,
    budget: float = COEFFICIENT_BUDGET,
) -> tuple[TrigVariable, Choices]:
    """The TrigVariable for the settings that estimators share, and the record of them."""
    choices = Choices()
    if degree is None and frequencies is None:
        degree, why = default_degree(samples, interpolating, budget, halved=symmetry is not None)
        choices = choices.with_notes(f"Degree {degree} was chosen {why}.")
    T = TrigVariable(
        samples, degree, frequencies=frequencies, symmetry=symmetry, grid_factor=grid_factor
    )
    listed = None if frequencies is None else np.asarray(frequencies, int)
    return T, choices.with_settings(frequencies=listed, symmetry=symmetry)


def default_degree(
    samples: Samples, interpolating: bool, budget: float = COEFFICIENT_BUDGET, halved: bool = False
) -> tuple[int, str]:
    """A degree with at most about `budget` coefficients, and the reason for it.

    The median spacing stands in for eta, so that a few close pairs change nothing. An interpolant
    must also resolve the densest cluster.
    """
    q, spacings = samples.q, np.sort(samples.points.spacings)
    crowding = 1 + sum(map(len, samples.observations)) / len(spacings)
    # Among three points, one close pair would be the median.
    spacing, kind = spacings[max(len(spacings) // 2, min(2, len(spacings) - 1))], "median"
    if interpolating:
        budget = max(budget, ROOM_TO_INTERPOLATE * crowding * len(spacings))
        steps = max(1, ((CLUSTER + 1) ** (1 / q) - 1) / 2)  # to the last neighbour, on a grid
        if (densest := samples.points.reach(CLUSTER).min() / steps) < 0.9 * spacing:
            spacing, kind = densest, "densest"
    wanted = max(2, math.ceil(B_PER_ROOT_Q * math.sqrt(q) * crowding ** (1 / q) / spacing))
    halvings = len(samples.domain.even) + halved
    affordable = max(2, min(round(degree_for(budget, q, halvings)), MAX_DEGREE))
    if wanted > affordable:
        return affordable, f"by the size budget; the samples' spacing would ask for {wanted:,}"
    return wanted, f"from the samples' {kind} spacing, {spacing:.3g} rad"
