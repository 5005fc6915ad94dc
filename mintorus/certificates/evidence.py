"""What the samples say once rounding is allowed for, and what a class of functions makes of it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from mintorus.certificates.classes import ModelClass, read_bound
from mintorus.certificates.simplex import FEASIBLE
from mintorus.errors import AssumptionError, InputError
from mintorus.runtime.arrays import EPS, TAU, Floats, Ints
from mintorus.torus.functionals import Derivatives, LinearFunctional, Observations
from mintorus.torus.geometry import offsets
from mintorus.torus.samples import Samples

# A stored x or y is believed only to this fraction of the largest one: it was computed, shifted or
# scaled before it came here, and is again on the way to an angle.
STORED = 4 * EPS
SOLVED = 1e-6  # ten times the tolerance to which the programs for a sharp band are solved

Band = tuple[Floats, Floats]


class Evidence:
    """Samples whose values are each within `noise` of f.

    `observations` are those of the samples' whose error has a bound too, and carry that bound.
    """

    def __init__(self, samples: Samples, noise: float, derivative_noise: float | None = None):
        noise = read_bound(noise, "noise")
        unbounded = [e for e in samples.observations if e.functional.order and e.noise is None]
        if derivative_noise is not None and not unbounded:
            raise InputError(
                "`derivative_noise` would be ignored: no observed derivative needs it."
            )
        if derivative_noise is not None:
            read_bound(derivative_noise, "derivative_noise")
        self.samples, self.noise = samples, noise
        self.observations = []
        for each in samples.observations:
            shared = derivative_noise if each.functional.order else noise
            if (bound := shared if each.noise is None else each.noise) is not None:
                self.observations.append(Observations(each.functional, each.values, noise=bound))
        self.domain = samples.domain
        self.wraps = np.array([float(entry.interval is None) for entry in self.domain.inputs])
        self.heights = samples.y - samples.centre
        self.rounding = STORED * (float(np.abs(samples.y).max()) + noise)
        self.tolerance = noise + self.rounding

    @cached_property
    def data(self) -> tuple[Floats, Floats]:
        """The values and then the observations, and a bound on the error of each."""
        batches = [(self.samples.y, self.noise)]
        batches += [(each.values, each.noise or 0.0) for each in self.observations]
        values = np.concatenate([y for y, _ in batches])
        rounding = STORED + EPS * len(values)  # of the values, and of a weighted sum of them
        bounds = [
            np.full(len(y), most + rounding * (np.abs(y).max() + most)) for y, most in batches
        ]
        return values, np.concatenate(bounds)

    def straighten(self, angles: Floats) -> Floats:
        """Coordinates in which the user's x is linear: the angle, or 1 + cos(theta).

        The second spans less than pi, so a distance measured round a circle is right for both.
        """
        straight = angles.copy()
        even = list(self.domain.even)
        straight[:, even] = 1 + np.cos(angles[:, even])
        return straight

    @cached_property
    def blur(self) -> Floats:
        """For each input, how far a point's straight coordinate may be from the true one."""
        samples, points = self.samples, self.samples.points
        stored = STORED * (TAU + np.abs(samples.x).max(axis=0) / self.domain.per_radian)
        # Rows that count as one point may each stand for any of the others.
        straight = self.straighten(samples.angles)
        return stored + 2 * offsets(straight, straight[points.distinct[points.labels]]).max(axis=0)

    @cached_property
    def angle_blur(self) -> Floats:
        """The same for the angle. Near the end of an interval it moves as a square root."""
        blur, even = self.blur.copy(), list(self.domain.even)
        blur[even] = np.pi * np.sqrt(blur[even] / 2)
        return blur

    @cached_property
    def least_slopes(self) -> Floats:
        """For each input, the slope in its straight coordinate that observed derivatives prove."""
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

    def clash(self, rows: Ints) -> str | None:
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


class Floor(NamedTuple):
    """No member of a class smaller than `size` fits the samples, and `rows` show it."""

    size: float
    rows: Ints

    def at_least(self, size: float) -> Floor:
        """The higher of this floor and one that observations other than the samples show."""
        return self if self.size >= size else Floor(float(size), self.rows[:0])


NO_FLOOR = Floor(0.0, np.zeros(0, int))


class ConsistentSet(ABC):
    """The members of a class that fit the evidence: the set K_w of optimal recovery."""

    # Whether `excess` is measured from a cell's corners, and not from its centre.
    smooth: ClassVar[bool] = False
    slopes_per_radian: ClassVar[bool] = False  # if not, `slopes` bound those in `straighten` too

    def __init__(self, model_class: ModelClass, evidence: Evidence) -> None:
        self.model_class, self.evidence = model_class, evidence
        self.samples, self.domain = evidence.samples, evidence.domain

    @property
    @abstractmethod
    def floor(self) -> Floor:
        """A proven lower bound on the size of any member that fits."""

    @property
    @abstractmethod
    def slopes(self) -> Floats:
        """For each input, a bound on |df/dtheta_j|. It may be infinite."""

    @property
    def w_star(self) -> float:
        """A bound on the W* norm of f."""
        return float(self.slopes.sum())

    @property
    def used(self) -> list[Observations]:
        """The observations that narrow the band."""
        return []

    @property
    def is_sharp(self) -> bool:
        """Whether functions that fit all the evidence reach both edges of the `sharp` band."""
        return len(self.used) == len(self.evidence.observations)

    @property
    @abstractmethod
    def effort(self) -> float:
        """Roughly, the microseconds that the band takes at one point. It sets the search budget."""

    @abstractmethod
    def band(self, angles: Floats, sharp: bool = False) -> Band:
        """Lower and upper bounds on f at `angles`."""

    @abstractmethod
    def excess(self, halves: Floats) -> Floats:
        """How far f can stray in cells of these half-widths, (cells, q).

        It is measured from the multilinear interpolant of the corners. Unless the class is
        `smooth`, it bounds the change from the centre too.
        """

    def band_of(self, functional: LinearFunctional, sharp: bool = False) -> Band:
        """Lower and upper bounds on a batch of functionals of f."""
        from mintorus.certificates.quadrature import band_from_values

        return band_from_values(self, functional, sharp)

    def attained(self, angles: Floats) -> float:
        """If `is_sharp`, half the difference that two members are known to have at one point."""
        (lower,), (upper,) = self.band(angles, sharp=True)
        allowances = 4 * self.evidence.rounding + self.change(angles, angles)[0]
        return float(
            (upper - lower) / 2 * (1 - SOLVED) - allowances - FEASIBLE * self.samples.scale
        )

    def contains(self, other: ConsistentSet) -> bool:
        """Whether the `other` is known to lie within this set."""
        return False

    def change(self, first: Floats, second: Floats) -> Floats:
        """A bound on how much f differs between two sets of angles."""
        return (offsets(first, second) + 2 * self.evidence.angle_blur) @ self.slopes

    def tails(self, degrees: Floats) -> Floats:
        """Bounds on the sums over |k| >= each of `degrees` of |f^(k)|, and of |k|^2 |f^(k)|."""
        return np.full((2, len(degrees)), np.inf)

    def refuted(self) -> bool:
        return self.floor.size > self.model_class.size

    def require_members(self) -> None:
        """Raise if the samples refute the class."""
        if not self.refuted():
            return
        size, rows = self.floor
        least = self.model_class.resized(size).setting
        where = self.samples.name_rows(rows) if len(rows) else "The observations"
        raise AssumptionError(
            self.evidence.clash(rows)
            or f"{where}: no function with {self.model_class.setting} is within "
            f"`noise={self.evidence.noise:g}` of the data, as these show most clearly. The least "
            f"that the data allow is {least}. That is a floor, unsafe to certify with, since f can "
            "do more between the samples than they show. Give a bound that you know to be true of "
            "f, or a larger `noise` if the values may be further off."
        )
