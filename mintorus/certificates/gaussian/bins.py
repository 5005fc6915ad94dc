"""The band of a class under Gaussian noise, from the local means of means.py."""

from __future__ import annotations

import numpy as np

from mintorus.certificates.data import GaussianData
from mintorus.certificates.gaussian.means import Averager, LocalClass, Means
from mintorus.certificates.interface import ConsistentSet
from mintorus.errors import AssumptionError
from mintorus.runtime.arrays import Floats
from mintorus.torus.functionals import LinearFunctional
from mintorus.torus.model import Band

MOST_WINDOWS = 32  # points of a functional that each get a mean of their own
MOST_COMPARED = 4000  # means, the coarsest, are tried against each other for a refutation
WINDOW_SHARE = 0.9  # of the risk


class BinnedSet(ConsistentSet[GaussianData]):
    """The members of a class that fit the means."""

    model_class: LocalClass
    is_sharp = False

    def __init__(self, model_class: LocalClass, data: GaussianData) -> None:
        super().__init__(model_class, data)
        self._averager = Averager(model_class, data)
        self._means = self._averager.multiscale()
        self._members = model_class.given(self._averager.bounded((self._means, 1)))
        self.smooth = self._members.smooth

    def require_members(self) -> None:
        data, setting = self.data, self.model_class.setting
        allowance = data.rounding + 8 * float(self.slopes @ self._members.data.x_error)
        data.require_noise(setting, *self._averager.scatter(allowance))
        coarse = self._members
        if len(self._means.values) > MOST_COMPARED:
            coarse = self.model_class.given(coarse.data.subset(np.arange(MOST_COMPARED), []))
        if coarse.refuted():
            where = coarse.samples.x[coarse.floor.rows[:1]].ravel()
            near = ", ".join(map("{} = {:.6g}".format, self.domain.names, where))
            raise AssumptionError(
                f"Near {near}, means of the samples change faster than any function with "
                f"{data.setting(setting)} can, by more than {data.noise_setting} explains. Give a "
                "bound that you know to be true of f, or a larger `sigma`."
            )

    @property
    def rows_used(self) -> int:
        return min(self._members.rows_used, MOST_COMPARED)

    @property
    def slopes(self) -> Floats:
        return self._members.slopes

    @property
    def w_star(self) -> float:
        return self._members.w_star

    @property
    def cost(self) -> float:
        return self._members.cost

    def excess(self, halves: Floats) -> Floats:
        return self._members.excess(halves)

    def band(self, angles: Floats, sharp: bool = False) -> Band:
        return self._members.band(angles, sharp)

    def band_of(self, functional: LinearFunctional, sharp: bool = False) -> Band:
        """Most of the risk goes to means round the functional's own points, if it has a few."""
        arguments, averager = functional.arguments(self.domain), self._averager
        points = arguments.get("x", []) + arguments.get("reference", [])
        if not points and (ellipsoid := self.model_class.enclosing_ellipsoid(self.domain)):
            return ellipsoid.given_gaussian(self.data).band_of(functional, sharp)
        if functional.order or not 0 < len(points) <= MOST_WINDOWS:
            return self._members.band_of(functional, sharp)
        level = self.data.quantile(len(points), WINDOW_SHARE)
        each = [averager.window(point, level) for point in averager.folded(np.array(points))[0]]
        windows = Means(*map(np.concatenate, zip(*each, strict=True)))
        data = averager.bounded((windows, WINDOW_SHARE), (self._means, 1 - WINDOW_SHARE))
        return self.model_class.given(data).band_of(functional, sharp)
