"""The posterior of a space's coefficients, given their prior variances and the values' noise."""

import numpy as np

from mintorus.linalg.dual import DualQR
from mintorus.linalg.least_squares import least_squares
from mintorus.linalg.operators import Dense, Operator
from mintorus.linalg.primal import PrimalQR
from mintorus.runtime.arrays import EPS, Floats
from mintorus.runtime.limits import require_memory
from mintorus.torus.frequencies import Space

TRANSFORM_WORK = 5e4  # what transforms cost for each row, in operations of a matrix product
# Shares of 1 that come from a subtraction are rounding below this.
SMALLEST_SHARE = 1e-12


class Posterior:
    """What the values say about the coefficients."""

    def __init__(
        self, space: Space, operator: Operator, values: Floats, prior: Floats, noise: Floats
    ) -> None:
        short, long = sorted(operator.shape)
        memory = 16 * short * (space.size + short)
        require_memory(memory, "`estimator=smooth`", "Choose a lower `degree`.")
        self.space, self.prior, self.noise = space, prior, noise
        self._system = system = least_squares(operator, prior, noise)
        found = system.solve(values)
        self.coefficients, self.residuals = found.coefficients, found.residuals
        self.evidence, self.variance = system.log_likelihood(found), system.variance
        least = SMALLEST_SHARE if len(noise) > space.size else EPS**4
        self.resolved = np.clip(system.resolution, least, 1 - SMALLEST_SHARE)
        self._dense = isinstance(system.operator, Dense)
        # Roughly the floating-point operations that this took.
        self.work = (2 * long + short) * short**2 * (1 + isinstance(system, DualQR | PrimalQR))
        if not self._dense:
            self.work = short**3 + long * int(TRANSFORM_WORK if space.q <= 3 else 2 * short**2)

    def freedom(self, exact: np.ndarray | None = None) -> Floats:
        """1 - leverage. Where that is costly, rows not at the indices `exact` get the mean."""
        if self._dense:
            shares = self._system.one_minus_leverage()
        else:
            shares = np.full(len(self.noise), 1 - self.resolved.sum() / len(self.noise))
            if exact is not None:
                shares[exact] = self._system.one_minus_leverage(exact)
        return np.maximum(shares, SMALLEST_SHARE) if len(shares) > self.space.size else shares
