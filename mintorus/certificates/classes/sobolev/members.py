"""Two explicit functions of a Sobolev ball that fit the data, and are far apart at one point.

Each is a vector of coefficients for the features, plus a combination of near kernels. Its norm and
its data are computed from those, so the search for it need not be exact.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from mintorus.certificates.classes.sobolev.bounds import Bounds
from mintorus.certificates.classes.sobolev.kernel import RAISED
from mintorus.certificates.classes.sobolev.representers import Representers
from mintorus.runtime.arrays import Floats

HALVINGS = 12
CLOSE_ENOUGH = 0.995  # of the band's width
MOST_GAINED = 0.01  # of the gap; beyond it, the gap says more about rounding than about the ball
ROUGH_FROM = 400  # data; a full search takes some twenty projections, each as dear as their cube
GOOD = 0.9  # of the band's half-width; one class's own members are not improved on beyond it
INSIDE = 1 - 1e-3  # members aim at this much of the noise, so that rounding leaves them within it


def furthest(value: Callable[[float], float | None], halvings: int) -> float:
    """The largest `value` met in bisecting [0, 1] for the last t at which there is one."""
    best, t, step = -np.inf, 1.0, 0.5
    for _ in range(halvings + 1):
        found = value(t)
        best = best if found is None else max(best, found)
        if found is not None and t == 1:
            break
        t, step = t - step if found is None else t + step, step / 2
    return best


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
        gained = 2 * np.abs(bounds.search.quick(*pair)[:, 0]).sum(axis=0) @ bounds.dual.margins
        self.base[:-1] = self._refined(self.base[:-1])
        room = np.sqrt(max(1 - self.base @ self.base, 0))
        tops = np.array([self._towards(s, np.r_[self.base[:-1], s * room]) for s in (-1, 1)])
        width = np.ptp(bounds.band(self.batch, sharp=False)) / bounds.radius
        rough = len(bounds.y) > ROUGH_FROM
        if sum(tops) < (GOOD if rough else CLOSE_ENOUGH) * width:
            tops = np.maximum(tops, [self._towards(s, self._extremal(s, rough)) for s in (-1, 1)])
        gap = float(sum(tops) - gained)
        return gap * bounds.radius / 2 if gained < MOST_GAINED * gap else 0.0

    def _refined(self, coordinates: Floats) -> Floats:
        """The coordinates, moved so that no datum is beyond its tolerance."""
        bounds = self.bounds
        misses = bounds.y - self._measure(np.r_[coordinates, 0])[0]
        excess = misses - misses.clip(-bounds.tolerances, bounds.tolerances)
        if (np.abs(excess) <= bounds.dual.margins / 2).all():
            return coordinates
        return coordinates + bounds.basis.interpolant(excess)

    def _extremal(self, sign: int, rough: bool) -> Floats:
        search, c = self.bounds.search, sign * self.coordinates
        mu, multipliers = search.extremal(c, self.rest, INSIDE * self.bounds.tolerances, rough)
        return np.r_[
            self._refined(c / mu + self.bounds.basis.of(multipliers)), sign * self.rest / mu
        ]

    def _towards(self, sign: int, end: Floats) -> float:
        return furthest(partial(self._height, sign, end), HALVINGS)

    def _height(self, sign: int, end: Floats, t: float) -> float | None:
        """`sign` times the value, if the function this far from the least-norm fit is a member."""
        bounds = self.bounds
        data, value, norm = self._measure(self.base + t * (end - self.base))
        fits = (np.abs(data - bounds.y) <= bounds.tolerances + bounds.dual.margins).all()
        return sign * value - self.batch.margins[0] if fits and norm <= 1 else None

    def _measure(self, function: Floats) -> tuple[Floats, float, float]:
        """The function's data, its value, and a bound on its norm."""
        dual, basis, batch = self.bounds.dual, self.bounds.basis, self.batch
        own = function[-1] / self.rest
        coordinates = function[:-1] - own * self.coordinates
        u, weights = coordinates @ basis.right + own * batch.features[0], basis.weights(coordinates)
        near_data = dual.near_gram @ weights + own * self.near
        near_value = self.near @ weights + own * batch.own_near[0]
        norm = np.sqrt(u @ u + abs(weights @ near_data + own * near_value))
        norm += np.abs(weights) @ dual.margins + abs(own) * batch.margins[0]
        # The kernel's weights are raised, so the true norm is the larger.
        norm *= 1 + RAISED
        return dual.features @ u + near_data, batch.features[0] @ u + near_value, norm
