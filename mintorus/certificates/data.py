"""The samples together with what is assumed of their errors, and the allowances for rounding."""

from __future__ import annotations

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import chdtri, ndtri

from mintorus.errors import AssumptionError, InputError
from mintorus.runtime.arrays import EPS, TAU, Floats, Ints
from mintorus.runtime.checks import positive
from mintorus.torus.functionals import Derivatives, Observations
from mintorus.torus.geometry import offsets, wrap
from mintorus.torus.model import Band
from mintorus.torus.noise import error_bounds
from mintorus.torus.samples import Samples
from mintorus.torus.symmetry import Mirror

# A stored x or y is believed only to this fraction of the largest one: it was computed, shifted or
# scaled before it came here, and is again on the way to an angle.
STORED = 4 * EPS
LARGEST_BOUND = 1e120  # its square must not overflow
# The chance that true assumptions are refuted, as a share of the risk, and at most.
REFUTING_SHARE, MOST_REFUTING_RISK = 1e-3, 1e-6
# A Gaussian vector's length passes sqrt(dimension) + this with a chance below exp(-72). Such crude
# bounds serve only to scale the allowances for rounding.
CERTAIN = 12.0


def read_bound(value: object, name: str) -> float:
    bound = positive(value, name, or_zero=True)
    if bound > LARGEST_BOUND:
        raise InputError(f"`{name}={bound:g}` is too large to compute with. Rescale x or y.")
    return bound


class Data:
    """Samples of a function that has the symmetry `mirror`, if one is given.

    `observations` are those of the samples' that a certificate may use.
    """

    noise_setting: str  # the assumption about the errors, for messages

    def __init__(self, samples: Samples, mirror: Mirror | None, noise: float = 0) -> None:
        self.samples, self.domain, self.mirror = samples, samples.domain, mirror
        self.observations: list[Observations] = []
        self.wraps = np.array([float(entry.interval is None) for entry in self.domain.inputs])
        self.rounding = STORED * (float(np.abs(samples.y).max()) + noise)

    def setting(self, *others: str) -> str:
        """The `others` and the symmetry, as a message names them."""
        symmetry = [f"`symmetry={self.mirror.kind}`"] if self.mirror else []
        return " and ".join([*others, *symmetry])

    def symmetrised(self, angles: Floats) -> list[tuple[float, Floats]]:
        """Factors and angles whose sum of factor * f is f at `angles`, given the symmetry.

        A bound on that mean of f and its image can be tighter than one on f itself.
        """
        if not self.mirror:
            return [(1.0, angles)]
        images = wrap(2 * self.mirror.angles + self.mirror.flips * angles)
        return [(0.5, angles), (0.5 * self.mirror.sign, images)]

    def linearize(self, angles: Floats) -> Floats:
        """Coordinates in which the user's x is linear: the angle, or 1 + cos(theta).

        The second spans less than pi, so a distance measured round a circle is right for both.
        """
        linear = angles.copy()
        even = list(self.domain.even)
        linear[:, even] = 1 + np.cos(angles[:, even])
        return linear

    @cached_property
    def x_error(self) -> Floats:
        """For each input, how far a point's linear coordinate may be from the true one."""
        largest = np.abs(self.samples.x).max(axis=0)
        if self.mirror:  # a reflection rounds twice more
            largest = largest + 2 * np.abs(self.mirror.about) + TAU * self.domain.per_radian
        return STORED * (TAU + largest / self.domain.per_radian)

    @cached_property
    def angle_error(self) -> Floats:
        """The same for the angle. Near the end of an interval it moves as a square root."""
        error, even = self.x_error.copy(), list(self.domain.even)
        error[even] = np.pi * np.sqrt(error[even] / 2)
        return error


class BoundedData(Data):
    """Samples whose values are each within `noise` of f, plus their own entry of `extra`.

    Each of `observations` carries the bound on its error. With a mirror, `samples` and
    `observations` are followed by their images. `moved` is a further error in the points.
    """

    def __init__(
        self,
        samples: Samples,
        noise: float,
        derivative_noise: float | None = None,
        mirror: Mirror | None = None,
        extra: Floats | float = 0.0,
        moved: Floats | float = 0.0,
    ) -> None:
        self.noise, self._moved = read_bound(noise, "noise"), moved
        super().__init__(_with_images(samples, mirror) if mirror else samples, mirror, noise)
        bounds = error_bounds(samples, noise, derivative_noise)[1:]
        self.observations = [
            Observations(each.functional, each.values, noise=read_bound(bound, "noise"))
            for each, bound in zip(samples.observations, bounds, strict=True)
            if bound is not None
        ]
        self.unbounded = len(samples.observations) - len(self.observations)
        if mirror:
            self.observations += [
                image for each in self.observations for image in _images(each, mirror)
            ]
        self.extra = np.tile(np.broadcast_to(extra, len(samples)), 2 if mirror else 1)
        self.rounding += STORED * float(self.extra.max())
        self.tolerance = noise + self.rounding
        self.noise_setting = f"`noise={self.noise:g}`"

    @cached_property
    def heights(self) -> Floats:
        """The values, less the middle of their range."""
        return self.samples.y - self.samples.centre

    @cached_property
    def tops(self) -> dict[int, Floats]:
        """For each sign, the most that it times the `heights` of f can be, `tolerance` apart."""
        return {sign: sign * self.heights + self.extra for sign in (1, -1)}

    @cached_property
    def measurements(self) -> tuple[Floats, Floats]:
        """The values and then the observations, and a bound on the error of each."""
        batches = [(self.samples.y, self.noise + self.extra)]
        batches += [(each.values, np.full(len(each), each.noise)) for each in self.observations]
        values = np.concatenate([y for y, _ in batches])
        rounding = STORED + EPS * len(values)  # of the values, and of a weighted sum of them
        bounds = [most + rounding * (np.abs(y).max() + most) for y, most in batches]
        return values, np.concatenate(bounds)

    @cached_property
    def x_error(self) -> Floats:
        """Rows that count as one point may each stand for any of the others."""
        points, linear = self.samples.points, self.linearize(self.samples.angles)
        merged = offsets(linear, linear[points.distinct[points.labels]]).max(axis=0)
        return super().x_error + 2 * merged + self._moved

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

    def subset(self, rows: Ints, observations: Sequence[Observations]) -> BoundedData:
        """Only these `rows` of `samples`, and these `observations`."""
        kept = copy(self)
        for cached in ("heights", "tops", "measurements", "x_error", "angle_error", "least_slopes"):
            vars(kept).pop(cached, None)
        kept.samples, kept.extra = _values(self.samples, rows), self.extra[rows]
        kept.observations = list(observations)
        return kept

    def widen(self, lower: Floats, upper: Floats, noise: bool = True) -> Band:
        """The band for f from one for the `heights`, which has yet to allow for `noise`."""
        margin = noise * self.tolerance + self.rounding
        return self.samples.centre + (lower - margin), self.samples.centre + (upper + margin)

    def name_rows(self, rows: Ints) -> str:
        """The user's names for `rows`. An image has the name of its original."""
        return self.samples.name_rows(rows[np.unique(self.samples.rows[rows], True)[1]])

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
        given = f"if {self.mirror.describe()}, " if self.mirror else ""
        doubt = ", or leave out `symmetry`" if self.mirror else ""
        return (
            f"{self.name_rows(pair)}: {given}the same point has the values {y[pair[0]]:.12g} and "
            f"{y[pair[1]]:.12g}, so no function is within {self.noise_setting} of both. The "
            f"least noise that the samples allow is {spread.max() / 2:.6g}. That is a floor, "
            f"unsafe to certify with: give a bound on the error of every sample{doubt}."
        )


class GaussianData(Data):
    """Samples with independent Gaussian errors of mean 0 and standard deviations up to `sigma`.

    `risk` is the chance of failure that one class may take. Refuting the noise takes a small part
    of it, so that the chance of a wrong band and that of a wrong refusal add up to no more.
    """

    def __init__(self, samples: Samples, sigma: Floats, risk: float, mirror: Mirror | None) -> None:
        super().__init__(samples, mirror)
        self.sigma = sigma
        self.refuting_risk = min(REFUTING_SHARE * risk, MOST_REFUTING_RISK)
        self.risk = risk - 2 * self.refuting_risk  # half of the second is for `sure_level`
        shares = (sigma.min() / sigma) ** 2
        self.weights = shares / shares.sum()
        self.mean_error = float(sigma.min() / math.sqrt(shares.sum()))  # of the weighted mean
        self.noise_setting = f"`sigma={sigma[0]:g}`" if np.ptp(sigma) == 0 else "their `sigma`"

    def quantile(self, count: float, share: float = 1) -> float:
        """The u that none of `count` standard errors passes, but for this `share` of the risk."""
        return float(-ndtri(share * self.risk / (2 * count)))

    def scatter_limit(self, freedom: float) -> float:
        """The most that the weighted RMS of the errors can be within a space of this dimension."""
        return self.mean_error * math.sqrt(chdtri(freedom, self.refuting_risk / 2))

    def sure_level(self, count: int) -> float:
        """The u that none of `count` standard errors passes, for a negligible part of the risk."""
        return float(-ndtri(self.refuting_risk / (4 * count)))

    @property
    def outlier_level(self) -> float:
        """The standard deviations that no error passes, nor any one estimate's at a sample."""
        return self.sure_level(2 * len(self.samples))

    def require_noise(self, setting: str, multiple: float, outliers: Ints) -> None:
        """Raise if the samples are `multiple` > 1 times too far from a class,
        or if any `outliers` are."""
        assumed = f"every function with {self.setting(setting)} for {self.noise_setting}"
        chance = f"Chance would do that less than once in {1 / self.refuting_risk:,.0f} times."
        if len(outliers) and (multiple <= 1 or len(outliers) == 1):
            raise AssumptionError(
                f"{self.samples.name_rows(outliers)}: too far from {assumed}. {chance} Correct a "
                "row that you know to be faulty, or give a larger `sigma` or a weaker assumption."
            )
        if multiple > 1:
            least = f"{multiple:.3g} times the stated one"
            if np.ptp(self.sigma) == 0:
                least = f"{multiple * self.sigma[0]:.3g}"
            raise AssumptionError(
                f"The samples lie too far from {assumed}. {chance} Either that assumption about f "
                f"is false, or sigma is at least {least}. That is a floor, unsafe to certify with."
            )


def _values(samples: Samples, rows: Ints, x: Any = None, y: Any = None) -> Samples:
    """The values alone at `rows`, with the points `x` and the values `y` if given."""
    return Samples(
        samples.x[rows] if x is None else x,
        samples.y[rows] if y is None else y,
        rows=samples.rows[rows],
        source=samples.source,
        domain=samples.domain,
    )


def _with_images(samples: Samples, mirror: Mirror) -> Samples:
    x, y = np.vstack([samples.x, mirror.reflect(samples.x)]), samples.y
    return _values(samples, np.tile(np.arange(len(y)), 2), x, np.r_[y, mirror.sign * y])


def _images(observed: Observations, mirror: Mirror) -> list[Observations]:
    """The mirror image of observations at points. Those of other kinds are not reflected."""
    functional, arguments = observed.functional, observed.functional.arguments(mirror.domain)
    points = {name: arguments[name] for name in ("x", "reference") if name in arguments}
    if not points:
        return []
    image = replace(functional, **{name: mirror.reflect(np.array(x)) for name, x in points.items()})
    sign = mirror.sign * (mirror.flips[arguments["axis"]] if functional.order else 1)
    return [Observations(image, sign * observed.values, noise=observed.noise)]
