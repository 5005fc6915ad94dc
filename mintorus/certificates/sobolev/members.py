"""Two explicit functions of a Sobolev ball that fit the data, and are far apart at one point.

Each is a vector of coefficients for the features, plus a combination of near kernels. Its norm and
its data are computed from those, so the search for it need not be exact.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from mintorus.certificates.members import GOOD, INSIDE, furthest
from mintorus.certificates.sobolev.kernel import RAISED
from mintorus.certificates.sobolev.representers import Representers
from mintorus.runtime.arrays import Floats

if TYPE_CHECKING:
    from mintorus.certificates.sobolev.bands import Bounds

HALVINGS = 12
CLOSE_ENOUGH = 0.995  # of the band's width
MOST_GAINED = 0.01  # of the gap; beyond it, the gap says more about rounding than about the ball
HASTY_FROM = 400  # data; a full search takes some twenty projections, each as dear as their cube


class Members:
    """A function is its coordinates in the data's span, and then its part along the rest of the
    one functional in `batch`. Everything is in units of the radius."""

    def __init__(self, bounds: Bounds, batch: Representers) -> None:
        self.bounds, self.batch = bounds, batch
        self.near, self.coordinates, self.rest = (each[0] for each in bounds.decompose(batch))
        self.base = np.r_[bounds.basis.of(bounds.least), 0]

    def half_gap(self) -> float:
        bounds, pair = self.bounds, (self.coordinates[None], self.rest[None])
        if bounds.dual.fine or not self.rest > 0:  # what is cut off an observation is no rounding
            return 0.0
        # Members may use the allowance for rounding. Take back what that can gain them.
        gained = 2 * np.abs(bounds.search.quick(*pair)[:, 0]).sum(axis=0) @ bounds.dual.doubts
        self.base[:-1] = self._refined(self.base[:-1])
        room = np.sqrt(max(1 - self.base @ self.base, 0))
        tops = [self._towards(sign, np.r_[self.base[:-1], sign * room]) for sign in (-1, 1)]
        width = np.ptp(bounds.band(self.batch, sharp=False)) / bounds.radius
        hasty = len(bounds.y) > HASTY_FROM
        if sum(tops) < (GOOD if hasty else CLOSE_ENOUGH) * width:
            tops = [
                max(top, self._towards(s, self._extremal(s, hasty)))
                for s, top in zip((-1, 1), tops, strict=True)
            ]
        gap = float(sum(tops) - gained)
        return gap * bounds.radius / 2 if gained < MOST_GAINED * gap else 0.0

    def _refined(self, coordinates: Floats) -> Floats:
        """The coordinates, moved so that no datum is beyond its tolerance."""
        bounds = self.bounds
        misses = bounds.y - self._measure(np.r_[coordinates, 0])[0]
        excess = misses - misses.clip(-bounds.tolerances, bounds.tolerances)
        if (np.abs(excess) <= bounds.dual.doubts / 2).all():
            return coordinates
        return coordinates + bounds.basis.interpolant(excess)

    def _extremal(self, sign: int, hasty: bool) -> Floats:
        search, c = self.bounds.search, sign * self.coordinates
        mu, pushes = search.extremal(c, self.rest, INSIDE * self.bounds.tolerances, hasty)
        return np.r_[self._refined(c / mu + self.bounds.basis.of(pushes)), sign * self.rest / mu]

    def _towards(self, sign: int, end: Floats) -> float:
        return furthest(partial(self._height, sign, end), HALVINGS)

    def _height(self, sign: int, end: Floats, t: float) -> float | None:
        """`sign` times the value, if the function this far from the least-norm fit is a member."""
        bounds = self.bounds
        data, value, norm = self._measure(self.base + t * (end - self.base))
        fits = (np.abs(data - bounds.y) <= bounds.tolerances + bounds.dual.doubts).all()
        return sign * value - self.batch.doubts[0] if fits and norm <= 1 else None

    def _measure(self, function: Floats) -> tuple[Floats, float, float]:
        """The function's data, its value, and a bound on its norm."""
        dual, basis, batch = self.bounds.dual, self.bounds.basis, self.batch
        own = function[-1] / self.rest
        coordinates = function[:-1] - own * self.coordinates
        u, weights = coordinates @ basis.right + own * batch.features[0], basis.weights(coordinates)
        near_data = dual.near_gram @ weights + own * self.near
        near_value = self.near @ weights + own * batch.own_near[0]
        norm = np.sqrt(u @ u + abs(weights @ near_data + own * near_value))
        norm += np.abs(weights) @ dual.doubts + abs(own) * batch.doubts[0]
        # The kernel's weights are raised, so the true norm is the larger.
        return (
            dual.features @ u + near_data,
            batch.features[0] @ u + near_value,
            norm * (1 + RAISED),
        )
