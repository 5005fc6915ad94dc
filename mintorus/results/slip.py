"""What the error of a period that was found adds to that of a prediction."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mintorus.runtime.arrays import Floats
from mintorus.torus.beside import Beside, Sites
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples

# Gauss-Hermite quadrature over a normal slip. A wider one than this, in periods, is as good as
# uniform, and the nodes are then still close enough to sample the curve.
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(12)
WIDEST = 0.3


@dataclass(frozen=True)
class Slip:
    """The `polynomial` was fitted to `samples`, at a period with this `relative_error`.

    The phase is best known at the samples' centre, and its error grows in proportion from there.
    """

    polynomial: TrigPolynomial
    beside: Beside | None
    samples: Samples
    relative_error: float

    @cached_property
    def centre(self) -> float:
        sigma = self.samples.sigma
        weights = None if sigma is None else 1 / (1 + (sigma / np.median(sigma)) ** 2)
        return float(np.average(self.samples.x[:, 0], weights=weights))

    def variances(self, points: Floats, sites: Sites | None) -> Floats:
        """The mean square change in the curve at `points`; with `sites`, in each label's own."""
        widest = WIDEST / self.samples.domain.rates[0]
        slips = np.minimum(np.abs(points - self.centre) * self.relative_error, widest)

        def curve(times: Floats) -> Floats:
            values = self.polynomial.at_angles(self.samples.domain.angles(times))
            if sites and self.beside and self.beside.basis.shaped:
                values = values + self.beside(sites._replace(points=times))
            return values

        here = curve(points)
        changes = ((curve(points + node * slips) - here) ** 2 for node in NODES)
        return sum(map(np.multiply, WEIGHTS, changes), np.zeros(len(points))) / WEIGHTS.sum()
