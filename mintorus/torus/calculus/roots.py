"""One input: every turning point and every root.

Between neighbouring zeros of its derivative a function is monotone, so it has at most one zero
there, and a bracket finds it. The derivative's zeros are found in the same way, but only in the
cells where the function may vanish at all. The recursion rarely goes three deep.
"""

from __future__ import annotations

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import EPS, TAU, Floats, Ints, as_floats
from mintorus.torus.expansion import Expansion
from mintorus.torus.extrema import search_grid
from mintorus.torus.summation import Waves

OVERSAMPLING = 16
# Taylor's term of this order across a cell, (2 pi / 16)^12 / 12!, is below the rounding.
DEPTH = 12
SEAM = -1.0  # where the circle is cut: away from 0 and pi, at which symmetric functions turn
NEARLY_ZERO = 1e-11  # an angle this close to a whole turn is reported as 0


def turning_points(waves: Waves) -> tuple[Floats, Floats]:
    """The angles of the minima and maxima, which alternate, and the values of `waves` there.

    On a circle the first is the lowest, and is repeated a turn later as the last. On an interval
    the ends count. A wiggle within the rounding error is no turn, so a constant has none.
    """
    if not waves.sizes.any():
        return np.empty(0), np.empty(0)
    grid = search_grid(waves, OVERSAMPLING, np.inf)
    start, stop = (0.0, np.pi) if waves.space.even else (SEAM, SEAM + TAU)

    def sign_changes(function: Waves, left: Floats, right: Floats, depth: int) -> Floats:
        curvature = np.abs(function.derivative(0, 0).on_grid(grid)).max() / np.cos(
            np.pi / OVERSAMPLING
        )
        at_left, at_right = function(np.r_[left, right][:, None]).reshape(2, -1)
        clearance = np.minimum(at_left * np.sign(at_right), at_right * np.sign(at_left))
        # A function stays within curvature * width^2 / 8 of its chord.
        suspect = clearance <= curvature * (right - left) ** 2 / 8 + function.error
        left, right = left[suspect], right[suspect]
        if not suspect.any():
            return left
        turns = sign_changes(function.derivative(0), left, right, depth - 1) if depth else left
        points = np.unique(np.r_[left, right, turns])
        changes = np.flatnonzero(np.diff(function(points[:, None]) > 0))
        return _solve(function, 0.0, points[changes], points[changes + 1])

    nodes = np.linspace(start, stop, grid.size + 1)
    angles = np.r_[start, sign_changes(waves.derivative(0), nodes[:-1], nodes[1:], DEPTH)]
    if waves.space.even:
        angles = np.r_[angles, np.pi]
    else:
        lowest = int(waves(angles[:, None]).argmin())
        angles = np.r_[angles[lowest:], angles[: lowest + 1] + TAU]
    values = waves(angles[:, None] % TAU)
    turns = _alternation(values, 2 * waves.error)
    return angles[turns], values[turns]


def _alternation(values: Floats, noise: float) -> Ints:
    """The places where a sequence turns and goes back by more than `noise`, with both ends."""
    heights, turns, direction = values.tolist(), [0], 0
    for place, height in enumerate(heights):
        rise = height - heights[turns[-1]]
        if rise * direction > 0:
            turns[-1] = place
        elif abs(rise) > noise:
            turns.append(place)
            direction = 1 if rise > 0 else -1
    return np.array(turns if direction else [], int)


def _solve(waves: Waves, level: float, left: Floats, right: Floats) -> Floats:
    """Where `waves` crosses `level` in each bracket."""
    from scipy.optimize.elementwise import find_root

    if not len(left):
        return left
    scale = waves.sizes.sum()

    def excess(angles: Floats) -> Floats:
        return (waves(angles[:, None] % TAU) - level) / scale

    found = find_root(excess, (left, right), tolerances={"xatol": EPS, "fatol": EPS})
    # A root at the end of a bracket can round to either sign, which spoils the bracket.
    nearer = np.where(np.abs(found.f_bracket[0]) <= np.abs(found.f_bracket[1]), *found.bracket)
    return np.where(found.success, found.x, nearer)


def snap_angles(angles: Floats) -> Floats:
    """Angles in [0, 2 pi), with 0 where rounding alone would give 1e-17 or 6.283."""
    reduced = angles % TAU
    return np.where(np.minimum(reduced, TAU - reduced) < NEARLY_ZERO, 0.0, reduced)


def roots(polynomial: Expansion, level: float) -> Floats:
    domain, waves = polynomial.domain, polynomial.waves
    domain.require_unwound("The search for roots")
    if domain.q != 1:
        raise InputError(
            f"Roots need one input, and this polynomial has {domain.q}. Take a `slice` first."
        )
    height = as_floats(level, "`level`")
    if height.ndim or not np.isfinite(height):
        raise InputError(f"`level` must be one finite number, not {level!r}.")
    target = float(height) - waves.constant
    angles, values = turning_points(waves)
    if not len(angles) and abs(target) <= polynomial.rounding:
        raise InputError(f"The polynomial equals {level} everywhere, so every point is a root.")
    signs = np.sign(values - target) * (np.abs(values - target) > polynomial.rounding)
    crossings = np.flatnonzero(signs[:-1] * signs[1:] < 0)
    touching = signs == 0
    if not domain.even:
        touching[-1:] = False  # the first point again
    found = np.r_[angles[touching], _solve(waves, target, angles[crossings], angles[crossings + 1])]
    return np.sort(domain.inputs[0].from_angles(snap_angles(found)))
