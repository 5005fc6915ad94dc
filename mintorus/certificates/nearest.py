"""The assumptions held against the samples, and the bounds that go by the nearest sample."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from mintorus.certificates.assumptions import Assumptions
from mintorus.certificates.classes import WStarBall
from mintorus.certificates.data import STORED, BoundedData
from mintorus.certificates.interface import ModelClass
from mintorus.certificates.models import bounds_on
from mintorus.certificates.theorem import Functional, TheoremCheck
from mintorus.errors import InputError
from mintorus.runtime.arrays import EPS, Floats
from mintorus.torus.model import Model
from mintorus.torus.samples import Samples


class NearestSampleBounds:
    """What needs no band: the floors, the model's misses and norm, and Theorem 3.3."""

    doubts: tuple[str, ...] = ()  # signs against an assumption that fall short of refuting it

    def __init__(
        self,
        model: Model,
        samples: Samples,
        assumptions: Assumptions,
        functional: Functional | None,
    ) -> None:
        if model.domain != samples.domain:
            raise InputError(
                "The model and the samples have different inputs, periods or intervals."
            )
        self.model, self.samples, self.domain = model, samples, samples.domain
        self.assumptions, self.functional = assumptions, functional
        self.classes, self.noise = assumptions.classes, assumptions.noise
        self.confidence = assumptions.confidence
        self.data, self.sets = assumptions.consistent_sets(samples)

    @property
    def setting(self) -> str:
        """The assumptions, as they would be typed."""
        settings = [*(each.setting for each in self.classes), self.data.noise_setting]
        settings += [self.data.setting()] if self.data.mirror else []
        return ", ".join(settings).replace("`", "")

    # What was assumed, and what the samples say about it.

    @cached_property
    def w_star(self) -> float:
        """The bound F on the W* norm of f that the assumptions give. It may be infinite."""
        return min(members.w_star for members in self.sets)

    @property
    def _bounded(self) -> BoundedData | None:
        """The data, if their noise is bounded. Floors and Theorem 3.3 need that."""
        return self.data if isinstance(self.data, BoundedData) else None

    @property
    def floors(self) -> tuple[ModelClass, ...]:
        """Each ball at the size below which bounded noise refutes it. Unsafe to certify with."""
        balls = [each for each in self.sets if self._bounded and each.model_class.has_norm]
        return tuple(each.model_class.resized(each.floor.size) for each in balls)

    @cached_property
    def least_w_star(self) -> float | None:
        """The smallest W* norm that bounded noise allows: a floor too."""
        known = (each for each in self.sets if each.model_class.keyword == "w_star")
        if not self._bounded:
            return None
        return (next(known, None) or WStarBall(0).given(self._bounded)).floor.size

    @property
    def separation(self) -> float:
        """The least distance eta between two distinct sample points."""
        return self.samples.points.separation

    # The model, and Theorem 3.3.

    @cached_property
    def residuals(self) -> Floats:
        """The size of the model's miss at each sample."""
        return np.abs(self.model.at_angles(self.samples.angles) - self.samples.y)

    @property
    def training_error(self) -> float:
        """The largest miss."""
        return float(self.residuals.max())

    @property
    def share_above_noise(self) -> float | None:
        """The fraction of the samples that the model misses by more than `noise`."""
        if not self._bounded:
            return None
        return float(np.mean(self.residuals > self._bounded.tolerance + self.model.rounding))

    @cached_property
    def model_norm(self) -> tuple[float, float]:
        """Lower and upper bounds on the model's true W* norm, which a grid understates."""
        return bounds_on(self.model).norm()

    @cached_property
    def _tolerance(self) -> float:
        """The noise, with the rounding of the samples, their positions and the model's values."""
        moved = 2 * self.data.angle_error.max() * self.w_star
        rounding = max(self.data.rounding, STORED * self.samples.scale) + self.model.rounding
        return (self.noise or 0) + 4 * rounding + float(moved)

    @cached_property
    def theorem(self) -> TheoremCheck | None:
        """The two sides of (3.14) and the constants, given a spherical degree and a finite F."""
        if self.functional is None or not self._bounded or math.isinf(self.w_star):
            return None
        return TheoremCheck.of(
            self.functional, self.model, self.training_error, self._tolerance, self.w_star
        )

    @property
    def holds(self) -> bool | None:
        """Whether the model meets (3.14). This checks the model, and not the assumptions."""
        return None if self.theorem is None else self.theorem.holds

    @property
    def failed(self) -> bool:
        """Whether a model that claims to minimise R_N breaks (3.14), which no minimiser can."""
        return bool(self.functional and self.functional.minimised and self.holds is False)

    def paper_bound(self, x: ArrayLike) -> Floats:
        """(3.15): C (1 + N delta)(noise + F / N), for a model that meets (3.14).

        Parameters
        ----------
        x : array_like or DataFrame
            Points in the user's units.

        Returns
        -------
        ndarray
            In the units of y, one for each point.
        """
        if not (self.theorem and self.theorem.holds):
            raise InputError(
                "(3.15) follows only for a fit that meets (3.14), and `holds` is "
                f"{self.holds} here. Use error_bound or theorem_bound, which serve every fit."
            )
        angles, shape = self.domain.locate(x)
        return self.theorem.bound(self.samples.points.nearest(angles)[0]).reshape(shape)[()]

    def theorem_bound(self, x: ArrayLike) -> Floats:
        """noise + r + delta (F + ||T||_W*), by way of the nearest sample. Valid for any model.

        Parameters
        ----------
        x : array_like or DataFrame
            Points in the user's units.

        Returns
        -------
        ndarray
            In the units of y, one for each point.
        """
        angles, shape = self.domain.locate(x)
        return self._theorem_bound(angles).reshape(shape)[()]

    def _theorem_bound(self, angles: Floats) -> Floats:
        if not self._bounded or math.isinf(self.w_star):
            return np.full(len(angles), np.inf)
        delta = self.samples.points.nearest(angles)[0] + 8 * EPS
        drift = delta * (self.w_star + self.model_norm[1])
        return (self._tolerance + self.training_error + drift) * (1 + 8 * EPS)
