"""Side terms as an ordinary CVXPY variable."""

import cvxpy as cp
import numpy as np
from scipy.sparse import csr_array

from mintorus.errors import InputError
from mintorus.modelling.program import DENSE
from mintorus.modelling.variable import require_samples
from mintorus.runtime.arrays import Floats
from mintorus.runtime.checks import switch
from mintorus.torus.beside import Beside, SideBasis, Sites
from mintorus.torus.samples import Samples
from mintorus.torus.trend import TrendBasis


class SideVariable(cp.Variable):
    """Times `sizes`, its first entries are the weights of the columns of `basis`."""

    basis: SideBasis
    sizes: Floats

    @classmethod
    def of(cls, basis: SideBasis, sizes: Floats) -> "SideVariable":
        variable = cls(len(sizes), name="side")
        variable.basis, variable.sizes = basis, sizes
        return variable

    def at_samples(self) -> cp.Expression:
        columns = self.basis.rows(Sites.of(self.basis.samples))
        columns = np.pad(columns, [(0, 0), (0, self.size - self.basis.size)]) * self.sizes
        # The centred columns of many labels are sparse but for one value each.
        common = columns.min(axis=0)
        if np.count_nonzero(columns != common) >= DENSE * columns.size:
            return columns @ self
        return csr_array(columns - common) @ self + common @ self


def side_terms(samples: Samples, *, trend: bool = False) -> cp.Expression | None:
    """The samples' covariates and offsets, and a straight trend, with unknown weights.

    Add it to ``T(samples.x)`` in a problem. The fit then has its `effects` and `trend`.

    Parameters
    ----------
    samples : Samples
        The data.
    trend : bool, default False
        Add a straight line along the input that spans the most periods.

    Returns
    -------
    cvxpy.Expression or None
        The sum of the terms at each sample, in the units of y; None if there are no terms.

    Examples
    --------
    >>> import cvxpy as cp, mintorus as mt
    >>> data = mt.Samples([0, 90, 180, 270], [1, 4, 1, 4], period=360, offsets=list("abab"))
    >>> T = mt.TrigVariable(data, degree=1)
    >>> misfit = cp.norm1(T(data.x) + mt.side_terms(data) - data.y)
    >>> print(round(mt.solve(cp.Problem(cp.Minimize(misfit))).effects["b"].value, 4))
    1.5
    """
    require_samples(samples).side.require_independent()
    line = TrendBasis.along(samples, 0) if switch(trend, "trend") else None
    basis = SideBasis(samples, (), line)
    return SideVariable.of(basis, np.ones(basis.size)).at_samples() if basis.size else None


def solved_side_terms(problem: cp.Problem, samples: Samples) -> Beside | None:
    """What a solved `problem` found for the side terms of its `samples`."""
    found = [each for each in problem.variables() if isinstance(each, SideVariable)]
    if len(found) > 1 or any(each.basis.samples is not samples for each in found):
        raise InputError("A problem takes mt.side_terms once, of its TrigVariable's samples.")
    if not found and samples.side.size:
        raise InputError(
            "The samples have covariates or offsets, which this problem would ignore. Add "
            "mt.side_terms(samples) to T(samples.x)."
        )
    if not found:
        return Beside(SideBasis(samples), np.zeros(0), np.zeros(1)) if samples.side else None
    return Beside(found[0].basis, (found[0].sizes * found[0].value)[: found[0].basis.size])
