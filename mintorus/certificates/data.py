"""Data with bounded noise, and the allowances for their rounding."""

from functools import cached_property

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import EPS, TAU, Floats, Ints
from mintorus.runtime.checks import positive
from mintorus.torus.functionals import Derivatives, Observations
from mintorus.torus.geometry import offsets
from mintorus.torus.model import Band
from mintorus.torus.noise import error_bounds
from mintorus.torus.samples import Samples

# A stored x or y is believed only to this fraction of the largest one: it was computed, shifted or
# scaled before it came here, and is again on the way to an angle.
STORED = 4 * EPS
LARGEST_BOUND = 1e120  # its square must not overflow


def read_bound(value: object, name: str) -> float:
    bound = positive(value, name, or_zero=True)
    if bound > LARGEST_BOUND:
        raise InputError(f"`{name}={bound:g}` is too large to compute with. Rescale x or y.")
    return bound


class BoundedData:
    """Samples whose values are each within `noise` of f.

    `observations` are those of the samples' whose error has a bound too, and carry that bound.
    """

    def __init__(self, samples: Samples, noise: float, derivative_noise: float | None = None):
        self.samples, self.noise = samples, read_bound(noise, "noise")
        bounds = error_bounds(samples, noise, derivative_noise)[1:]
        self.observations = [
            Observations(each.functional, each.values, noise=read_bound(bound, "noise"))
            for each, bound in zip(samples.observations, bounds, strict=True)
            if bound is not None
        ]
        self.domain = samples.domain
        self.wraps = np.array([float(entry.interval is None) for entry in self.domain.inputs])
        self.heights = samples.y - samples.centre
        self.rounding = STORED * (float(np.abs(samples.y).max()) + noise)
        self.tolerance = noise + self.rounding

    @cached_property
    def measurements(self) -> tuple[Floats, Floats]:
        """The values and then the observations, and a bound on the error of each."""
        batches = [(self.samples.y, self.noise)]
        batches += [(each.values, each.noise or 0.0) for each in self.observations]
        values = np.concatenate([y for y, _ in batches])
        rounding = STORED + EPS * len(values)  # of the values, and of a weighted sum of them
        bounds = [
            np.full(len(y), most + rounding * (np.abs(y).max() + most)) for y, most in batches
        ]
        return values, np.concatenate(bounds)

    def linearize(self, angles: Floats) -> Floats:
        """Coordinates in which the user's x is linear: the angle, or 1 + cos(theta).

        The second spans less than pi, so a distance measured round a circle is right for both.
        """
        straight = angles.copy()
        even = list(self.domain.even)
        straight[:, even] = 1 + np.cos(angles[:, even])
        return straight

    @cached_property
    def x_error(self) -> Floats:
        """For each input, how far a point's linear coordinate may be from the true one."""
        samples, points = self.samples, self.samples.points
        stored = STORED * (TAU + np.abs(samples.x).max(axis=0) / self.domain.per_radian)
        # Rows that count as one point may each stand for any of the others.
        straight = self.linearize(samples.angles)
        return stored + 2 * offsets(straight, straight[points.distinct[points.labels]]).max(axis=0)

    @cached_property
    def angle_error(self) -> Floats:
        """The same for the angle. Near the end of an interval it moves as a square root."""
        x_error, even = self.x_error.copy(), list(self.domain.even)
        x_error[even] = np.pi * np.sqrt(x_error[even] / 2)
        return x_error

    @cached_property
    def least_slopes(self) -> Floats:
        """For each input, the slope in its linear coordinate that observed derivatives prove."""
        slopes = np.zeros(self.domain.q)
        for each in self.observations:
            if isinstance(each.functional, Derivatives):
                j = self.domain.axis(each.functional.axis)
                steepest = np.abs(each.values).max() * (1 - 2 * STORED) - (each.noise or 0)
                slopes[j] = max(slopes[j], steepest * self.domain.per_radian[j])
        return slopes

    def widen(self, lower: Floats, upper: Floats, noise: bool = True) -> Band:
        """The band for f from one for the `heights`, which has yet to allow for `noise`."""
        margin = noise * self.tolerance + self.rounding
        return self.samples.centre + (lower - margin), self.samples.centre + (upper + margin)

    def conflict(self, rows: Ints) -> str | None:
        """Words for two of `rows` that are one point, with values too far apart for the noise."""
        y, labels = self.samples.y, self.samples.points.labels
        high, low = np.full(len(y), -np.inf), np.full(len(y), np.inf)
        np.maximum.at(high, labels, y)
        np.minimum.at(low, labels, y)
        spread = (high - low)[labels]
        if spread[rows].max(initial=0) <= 2 * self.tolerance:
            return None
        group = np.flatnonzero(labels == labels[spread.argmax()])
        pair = group[[y[group].argmin(), y[group].argmax()]]
        return (
            f"{self.samples.name_rows(pair)}: the same point has the values {y[pair[0]]:.12g} and "
            f"{y[pair[1]]:.12g}, so no function is within `noise={self.noise:g}` of both. The "
            f"least noise that the samples allow is {spread.max() / 2:.6g}. That is a floor, "
            "unsafe to certify with: give a bound on the error of every sample."
        )
