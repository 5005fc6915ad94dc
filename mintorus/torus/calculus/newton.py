"""Several inputs: Newton's method from many starts at once, to minima and to saddles.

It works in the angles, where the domain has no boundary: an interval's ends are mirrors.
"""

import warnings
from functools import reduce

import numpy as np

from mintorus.errors import MintorusWarning
from mintorus.runtime import progress
from mintorus.runtime.arrays import TAU, Floats
from mintorus.runtime.limits import require_within
from mintorus.torus.extrema import GRID_BUDGET, search_grid
from mintorus.torus.summation import Waves
from mintorus.torus.taylor import Taylor

OVERSAMPLING, LEAST_OVERSAMPLING = 16, 4  # nodes to the shortest wave
MOST_STARTS = 1_000_000
DESCENT_STEPS, PASS_STEPS = 300, 60
LONGEST_STEP = 0.25  # radians
PROBE = 0.01  # of the length scale: far enough for a quartic to rise above rounding


class Landscape(Taylor):
    """The graph of `waves`. A descent keeps to the angles from `low` to `high`."""

    def __init__(
        self, waves: Waves, low: Floats | float = -np.inf, high: Floats | float = np.inf
    ) -> None:
        super().__init__(waves)
        self.low, self.high = low, high
        self.length_scale = 1 / max(waves.space.extent)  # a radian of the shortest wave

    def eigensystem(self, angles: Floats) -> tuple[Floats, Floats, Floats]:
        """The Hessian's rising eigenvalues and its eigenvectors, and the slope along each.

        An input in which a descent is pressed against a face counts as level.
        """
        _, gradient, hessian = self(angles)
        free = np.where(gradient > 0, angles > self.low, angles < self.high)
        curvatures, directions = np.linalg.eigh(hessian * free[:, None] * free[:, :, None])
        return curvatures, directions, np.einsum("mj,mji->mi", gradient * free, directions)

    def starts(self, index: int) -> Floats:
        """Grid nodes near the points where the gradient vanishes and `index` directions fall."""
        grid = search_grid(self.waves, OVERSAMPLING, GRID_BUDGET)
        unresolved = (LEAST_OVERSAMPLING * np.abs(self.waves.space.modes) > grid.shape).any(axis=1)
        if self.waves.sizes[unresolved].any():
            warnings.warn(
                "This polynomial has more detail than the search grid can follow, so the lists of "
                "local extrema and barriers may be far from complete. Search a slice instead.",
                MintorusWarning,
                stacklevel=2,
            )
        scale = self.waves.sizes.sum()
        flattest = _grid_minima(
            reduce(np.add, ((each.on_grid(grid) / scale) ** 2 for each in self.slopes))
        )
        lowest = _grid_minima(self.waves.on_grid(grid))
        if index == 0 and self.q > 3:  # where many nodes are flat, and few are near a minimum
            flattest = lowest
        nodes = np.flatnonzero(flattest | lowest)
        require_within(len(nodes), MOST_STARTS, "starting points", "Search a slice instead.")
        angles = grid.angles_at(nodes)
        falling = (self.eigensystem(angles)[0] < -self.hessian_error).sum(axis=1)
        return angles[(np.abs(falling - index) <= 1) | lowest.ravel()[nodes]]

    def descend(self, angles: Floats, steps: int = DESCENT_STEPS) -> tuple[Floats, np.ndarray]:
        """Where a trust-region descent from each of `angles` ends, and whether at a minimum."""
        angles = angles.copy()
        values = self.waves(angles % TAU)
        radius = np.full(len(angles), min(self.length_scale / 2, LONGEST_STEP))
        moving = np.arange(len(angles))
        for _ in range(steps):
            if not len(moving):
                break
            progress.report("Descending", len(angles) - len(moving), len(angles))
            curvatures, directions, slopes = self.eigensystem(angles[moving])
            level = np.abs(slopes).max(axis=1) <= self.gradient_error
            lengths = self._step(curvatures, slopes, radius[moving])
            trial = self._inside(angles[moving] + np.einsum("mji,mi->mj", directions, lengths))
            lengths = np.einsum("mj,mji->mi", trial - angles[moving], directions)
            trial[level] = self._lowest_probe(angles[moving[level]], directions[level])
            gain = values[moving] - self.waves(trial % TAU)
            noise = 2 * self.waves.error
            expected = -(lengths * (slopes + curvatures * lengths / 2)).sum(axis=1)
            poor_model = np.abs(gain - expected) > expected / 4 + noise
            radius[moving] = np.minimum(radius[moving] * np.where(poor_model, 0.4, 2), LONGEST_STEP)
            taken = gain > np.where(level, noise, -noise)
            angles[moving[taken]] = trial[taken]
            values[moving[taken]] -= gain[taken]
            moving = moving[taken | ~level]
        return angles, ~np.isin(np.arange(len(angles)), moving)

    def saddles(self, angles: Floats) -> tuple[Floats, Floats]:
        """The saddles near `angles` that fall in one direction only, and that direction."""
        found, unstable = [], []
        for _ in range(PASS_STEPS):
            curvatures, directions, slopes = self.eigensystem(angles)
            level = np.abs(slopes).max(axis=1) <= self.gradient_error
            saddle = level & ((curvatures < -self.hessian_error).sum(axis=1) == 1)
            found.append(angles[saddle])
            unstable.append(directions[saddle, :, 0])
            lengths = self._step(curvatures, slopes, min(self.length_scale, LONGEST_STEP))
            lengths[:, 0] *= -1  # uphill along the softest direction
            angles = (angles + np.einsum("mji,mi->mj", directions, lengths))[~level]
            if not len(angles):
                break
        return np.concatenate(found), np.concatenate(unstable)

    def _inside(self, angles: Floats) -> Floats:
        return np.clip(angles, self.low, self.high)

    def _step(self, curvatures: Floats, slopes: Floats, radius: Floats | float) -> Floats:
        """A damped Newton step: on a steep slope, steepest descent of length `radius`."""
        damping = (np.abs(slopes).sum(axis=1) + self.gradient_error) / radius
        return -slopes / (np.abs(curvatures) + damping[:, None])

    def _lowest_probe(self, angles: Floats, directions: Floats) -> Floats:
        """The lowest point a short way along the eigenvectors: it escapes from a saddle."""
        steps = PROBE * self.length_scale * directions.transpose(0, 2, 1)
        probes = self._inside(angles[:, None] + np.concatenate([steps, -steps], axis=1))
        values = self.waves(probes.reshape(-1, self.q) % TAU).reshape(-1, 2 * self.q)
        return probes[np.arange(len(angles)), values.argmin(axis=1)]

    def distinct(self, angles: Floats) -> np.ndarray:
        """One row for each point that `angles` hold, mirror images and repeats apart."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components
        from scipy.spatial import KDTree

        from mintorus.torus.geometry import offsets, unmirrored, wrap

        angles = unmirrored(wrap(angles), self.waves.space.even)
        near, noise = PROBE * self.length_scale, 4 * self.waves.error
        rows = np.unique(np.rint(2 * angles / near), axis=0, return_index=True)[1]
        angles, values = angles[rows], self.waves(angles[rows])
        # Where the Hessian is singular, searches stop anywhere in a flat region.
        flat = np.abs(self.eigensystem(angles)[0]).min(axis=1) * near**2 <= noise
        pairs = KDTree(angles, boxsize=TAU).query_pairs(
            self.length_scale, p=np.inf, output_type="ndarray"
        )
        first, second = pairs.T
        joined = (offsets(angles[first], angles[second]).max(axis=1) <= near) | (
            flat[first] & flat[second] & (np.abs(values[first] - values[second]) <= noise)
        )
        links = coo_array((joined[joined], (first[joined], second[joined])), (len(rows),) * 2)
        return rows[np.unique(connected_components(links, directed=False)[1], return_index=True)[1]]


def _grid_minima(values: Floats) -> np.ndarray:
    """The nodes of a periodic grid that are no higher than their neighbours along any axis."""
    lowest = np.ones(values.shape, bool)
    for axis in range(values.ndim):
        rise = np.roll(values, -1, axis) - values
        lowest &= (rise >= 0) & np.roll(rise <= 0, 1, axis)
    return lowest
