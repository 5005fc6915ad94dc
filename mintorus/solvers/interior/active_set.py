"""A semismooth Newton method, for a start that is nearly the solution.

One factorisation serves every step. It holds the linear rows that are tight at the start, and the
curvature of the other cones. The few rows that change sides form a small linear complementarity
problem in their Schur complement.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from mintorus.modelling.entries import Mask
from mintorus.runtime.arrays import Floats, Ints
from mintorus.solvers.cones.symmetric import slack_ratio
from mintorus.solvers.interior.steps import PathFollower, Step

# A tight row gives way by this much, and a slack one resists by as much, beside the usual ratio of
# slack to multiplier. They are the proximal terms of the method of multipliers, and soon vanish.
SOFTNESS = 1e-7
MOST_STEPS = 6
MOST_CHANGES = 60  # and a quarter of the unknowns; more cost as much as a few interior steps
MOST_PIVOTS = 60
BLOCK_PATIENCE = 3  # block pivots in a row that may fail to lessen the number of wrong signs


def newton_steps(path: PathFollower, start: Step, gap: float) -> Iterator[Step]:
    """Points that converge to the solution, unless too much has changed since `start`.

    The curved cones stay on their central path, with this `gap` among them.
    """
    program, cones, rows = path.program, path.cones, path.cones.orthant.rows
    curved = [cone for cone in cones.parts if cone is not cones.orthant]
    product = gap / (sum(cone.degree for cone in curved) or 1)

    def centred(point: Step) -> Step:
        s, y = program.values(point.x), point.y.copy()
        for cone in curved:
            s[cone.rows], y[cone.rows] = cone.smooth(s[cone.rows], y[cone.rows], product)
        return point._replace(s=s, y=y)

    cones.orthant.regularization, point = 0.0, centred(start)
    working = _WorkingSet(path, rows, point)
    s, y = point.s.copy(), point.y.copy()
    s[rows], y[rows] = 1, working.weights
    if not path.factor(s, y, np.float64):
        return
    for _ in range(MOST_STEPS):
        earlier = np.maximum(point.y[rows], 0)
        point.s[rows] = np.maximum(point.s[rows], 0) * ~working.tight
        point.y[rows] *= working.tight
        path.point = point
        path.measure()
        if not (moved := working.settle(point.plus(path.direction(working.forces)), earlier)):
            return
        yield moved
        point = centred(moved)


class _WorkingSet:
    """The linear rows that may have changed sides. Each has a force u >= 0 on its multiplier.

    For a row that started tight, u is what releases it; for another, u is its multiplier.
    """

    def __init__(self, path: PathFollower, rows: slice, start: Step) -> None:
        self._path, self._rows = path, rows
        ratio = slack_ratio(s := start.s[rows], y := start.y[rows])
        self.tight, self._stiffness = s < ratio * y, 1 / (SOFTNESS * ratio)
        self.weights = np.where(self.tight, self._stiffness, SOFTNESS / ratio)
        self.forces = np.zeros(path.program.rows)
        self._members: Ints = np.zeros(0, int)
        self._whitened: list[Floats] = []

    def settle(self, point: Step, earlier: Floats) -> Step | None:
        """Change the forces until no row has the wrong sign, and move `point` with them.

        `earlier` are the multipliers from which the tight rows give way.
        """
        forces, settled = self.forces[self._rows], not len(self._members)
        most = MOST_CHANGES + len(self._path.newton.schur.core) / 4
        while True:
            s, y = point.s[self._rows], point.y[self._rows]
            margins = np.where(self.tight, y, self._stiffness * s + forces - earlier)
            wrong = np.setdiff1d(np.flatnonzero(margins < 0), self._members, assume_unique=True)
            if settled and not len(wrong):
                return point
            if len(self._members) + len(wrong) > most:
                return None
            own = self._add(wrong)
            unforced = margins[own] - self._matrix @ forces[own]
            if (found := complementary(self._matrix, unforced, forces[own] > 0)) is None:
                return None
            change = np.zeros(len(self.forces))
            change[self._rows.start + own], forces[own] = found - forces[own], found
            point, settled = point.plus(self._path.response(change)), True

    def _add(self, rows: Ints) -> Ints:
        """The members, after these. `_matrix` takes their forces to their margins."""
        if len(rows):
            columns, signs = self._path.newton.whiten(self._rows.start + rows)
            self._whitened.append(columns)
            self._members, columns = np.append(self._members, rows), np.hstack(self._whitened)
            gains = np.where(self.tight[self._members], -self._stiffness, self._stiffness)
            self._matrix = np.eye(len(gains)) + gains[:, None] * ((columns.T * signs) @ columns)
        return self._members


def complementary(matrix: Floats, q: Floats, positive: Mask) -> Floats | None:
    """u >= 0 with w = `matrix` u + q >= 0 and u . w = 0, from a guess at where u is `positive`.

    It is Judice and Pires's block principal pivoting, with Murty's single pivots as the safeguard.
    """
    fewest, patience = len(q) + 1, BLOCK_PATIENCE
    for _ in range(MOST_PIVOTS):
        u = np.zeros(len(q))
        u[positive] = np.linalg.solve(matrix[positive][:, positive], -q[positive])
        wrong = np.flatnonzero(np.where(positive, u, matrix @ u + q) < 0)
        if not len(wrong):
            return u
        patience = BLOCK_PATIENCE if len(wrong) < fewest else patience - 1
        fewest = min(fewest, len(wrong))
        positive[wrong if patience >= 0 else wrong[-1]] ^= True
    return None
