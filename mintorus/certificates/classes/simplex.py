"""Many small linear programs at once: maximise c.z subject to a.z <= b, by the dual simplex method.

The constraints are never listed: an oracle names one that the current vertex breaks. Multipliers
stay non-negative throughout, so they prove an upper bound wherever the method stops.
"""

from collections.abc import Callable

import numpy as np

from mintorus.runtime.arrays import EPS, Floats, Ints

SMALLEST_PIVOT = 1e-9  # of the largest candidate; below it the basis would be singular
TILT = 1e-11  # the objective is perturbed by this against degeneracy: no multiplier is zero
STEPS_PER_VARIABLE = 30  # ten times the usual need, in case rounding makes a cycle

# (programs, their vertices) -> for each, a constraint's a and b, its label, and if it is broken
Oracle = Callable[[Ints, Floats], tuple[Floats, Floats, Ints, np.ndarray]]


class Programs:
    """Each program has a basis of n constraints, `normals` z <= `limits`, in n variables.

    The objective, one for all or one each, must be a non-negative combination of those normals.
    """

    def __init__(self, objective: Floats, normals: Floats, limits: Floats) -> None:
        self.objective = np.broadcast_to(objective, limits.shape)
        self.normals, self.limits = normals, limits
        self.labels = np.full(limits.shape, -1)
        self._inverses = np.linalg.inv(normals)
        self._tilted = objective + TILT * np.sqrt(np.arange(limits.shape[1]) + np.pi) @ normals

    @property
    def vertices(self) -> Floats:
        return np.einsum("pij,pj->pi", self._inverses, self.limits)

    @property
    def multipliers(self) -> Floats:
        return np.maximum(np.einsum("pi,pij->pj", self.objective, self._inverses), 0)

    def solve(self, oracle: Oracle) -> None:
        active: Ints = np.arange(len(self.limits))
        for _ in range(STEPS_PER_VARIABLE * self.limits.shape[1]):
            if not len(active):
                return
            vertices = np.einsum("pij,pj->pi", self._inverses[active], self.limits[active])
            normal, limit, label, broken = oracle(active, vertices)
            active = self._pivot(active[broken], normal[broken], limit[broken], label[broken])

    def _pivot(self, active: Ints, normal: Floats, limit: Floats, label: Ints) -> Ints:
        """Bring a constraint into each basis. Return the programs in which one could leave."""
        inverse = self._inverses[active]
        weights = np.maximum(np.einsum("pi,pij->pj", self._tilted[active], inverse), 0)
        rates = np.einsum("pi,pij->pj", normal, inverse)
        usable = rates > SMALLEST_PIVOT * np.abs(rates).max(axis=1, keepdims=True)
        ratios = np.divide(weights, rates, out=np.full(rates.shape, np.inf), where=usable)
        moved = usable.any(axis=1)
        active, inverse, rates = active[moved], inverse[moved], rates[moved]
        each, leaving = np.arange(len(active)), ratios[moved].argmin(axis=1)
        column = inverse[each, :, leaving] / rates[each, leaving, None]
        inverse -= column[:, :, None] * rates[:, None, :]
        inverse[each, :, leaving] = column
        self._inverses[active] = inverse
        self.normals[active, leaving] = normal[moved]
        self.limits[active, leaving] = limit[moved]
        self.labels[active, leaving] = label[moved]
        return active

    def upper_bounds(self, reach: Floats) -> Floats:
        """Proven bounds on c.z for every z that meets the constraints and has |z| <= `reach`.

        For any w >= 0, c.z = w.(A z) + (c - w A).z <= w.b + |c - w A|.reach.
        """
        weights = self.multipliers
        missed = np.abs(self.objective - np.einsum("pi,pij->pj", weights, self.normals))
        sizes = np.abs(self.limits) + np.abs(self.normals) @ reach
        rounding = EPS * (len(reach) + 4) * sizes
        return np.einsum("pi,pi->p", weights, self.limits + rounding) + missed @ reach
