"""What observed gradients add to the linear program of a curvature band.

Let f have the value t and the gradient g at x, and y and G at x + d. Write C(d) = sum C_j d_j^2.
On the segment, y - t - (w g + (1 - w) G).d is the integral of (w - s) f''(s) over s in [0, 1], so

    |t + (w g + (1 - w) G).d - y| <= (w^2 + (1 - w)^2) C(d) / 2      for every w in [0, 1].

Taylor's theorem is w = 1, and the trapezoidal rule, with half the error, is w = 1/2. Also
|g_j - G_j| <= sqrt(C_j C(d)), by the Cauchy-Schwarz inequality for the Hessian.
"""

import numpy as np
from scipy.spatial import KDTree

from mintorus.certificates.data import STORED, BoundedData
from mintorus.runtime.arrays import TAU, Floats
from mintorus.torus.functionals import Derivatives, Observations
from mintorus.torus.geometry import signed, wrap

SHARES = np.array([0, 0.25, 0.5, 0.75])  # the w above
NEIGHBOURS_PER_INPUT = 3


class Tangents:
    """The samples at which the derivative in every input was observed too.

    Gradients are in the linear coordinates. `used` are the observations that contribute.
    """

    def __init__(self, data: BoundedData) -> None:
        samples, domain = data.samples, data.domain
        gradients, errors = np.zeros(samples.angles.shape), np.full(samples.angles.shape, np.inf)
        matched = []
        for each in data.observations:
            if isinstance(each.functional, Derivatives):
                j, angles = domain.axis(each.functional.axis), domain.angles(each.functional.x)
                distances, rows = samples.points.nearest(angles)
                rows, values = rows[distances == 0], each.values[distances == 0]
                error = (each.noise or 0) * (1 + STORED) + 2 * STORED * np.abs(each.values).max()
                better = error * domain.per_radian[j] < errors[rows, j]
                gradients[rows[better], j] = values[better] * domain.per_radian[j]
                errors[rows[better], j] = error * domain.per_radian[j]
                matched.append((each, rows))
        whole = np.isfinite(errors).all(axis=1)
        self.used: list[Observations] = [each for each, rows in matched if whole[rows].any()]
        self._data, self._points = data, data.linearize(samples.angles[whole])
        self._heights = data.heights[whole]
        self._gradients, self._errors = gradients[whole], errors[whole]
        self._tree = KDTree(wrap(self._points), boxsize=TAU) if self.used else None

    def constraints(
        self, sign: int, points: Floats, curvatures: Floats, tolerance: float
    ) -> tuple[Floats, Floats]:
        """Rows a and limits b with a.(g, t) <= b for `sign` f at each of `points`, from the nearest
        few samples: (points, rows, q + 1) and (points, rows)."""
        assert self._tree is not None
        count, q = points.shape
        ranks = np.arange(min(NEIGHBOURS_PER_INPUT * q, len(self._points))) + 1
        near = self._tree.query(wrap(points), k=ranks)[1]
        runs = signed(self._points[near] - points[:, None], self._data.wraps)
        gradients, remainders = sign * self._gradients[near], runs**2 @ curvatures
        # Rounding may have moved either end, and so changed its gradient.
        errors = self._errors[near] + 4 * np.sqrt(curvatures * (self._data.x_error**2 @ curvatures))

        w = SHARES[:, None, None]
        rows = [np.dstack([share * runs, np.ones(near.shape)]) for share in SHARES]
        middles = [*(sign * self._heights[near] - (1 - w) * np.vecdot(gradients, runs))]
        margin = tolerance + (1 - w) * np.vecdot(errors, np.abs(runs))
        rooms = [*(margin + (w**2 + (1 - w) ** 2) * remainders / 2)]
        for j, unit in enumerate(np.eye(q, q + 1)):
            rows.append(np.broadcast_to(unit, (count, len(ranks), q + 1)))
            middles.append(gradients[..., j])
            rooms.append(errors[..., j] + np.sqrt(curvatures[j] * remainders))
        a, middle, room = (np.concatenate(each, axis=1) for each in (rows, middles, rooms))
        return np.concatenate([a, -a], axis=1), np.hstack([room + middle, room - middle])
