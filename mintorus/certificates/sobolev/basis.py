"""The span of the data's functionals, in an orthonormal basis."""

import numpy as np
from scipy.linalg import eigh, svd
from scipy.optimize import nnls

from mintorus.torus.arrays import EPS, Floats

WIDEST_SCALING = 1e3  # of the rows; more would cost the small singular values their digits
NEARLY_EXACT = 1e-4  # below this effect on the least norm, tolerances leave its weights alone
FIRST_COLUMNS = 64


class Eigenbasis:
    """The data's functionals as `scales` U diag(`singular`) times orthonormal vectors."""

    def __init__(self, features: Floats, near: Floats, tolerances: Floats) -> None:
        norms = np.sqrt((features**2).sum(axis=1) + near.diagonal())
        norms = np.maximum(norms, EPS * norms.max())
        relative = np.minimum(tolerances / norms, WIDEST_SCALING)
        self.scales = norms * np.maximum(relative, relative.max() / WIDEST_SCALING)
        values, vectors = eigh(near / np.outer(self.scales, self.scales), driver="evd")
        root = np.hstack([features / self.scales[:, None], vectors * np.sqrt(np.abs(values))])
        right, singular, left = svd(root.T, full_matrices=False, overwrite_a=True)  # no copy
        self.left, self.right = left.T, np.ascontiguousarray(right[: features.shape[1]].T)
        self.singular = np.maximum(singular, EPS * singular[0])
        self._inverse = left / np.outer(self.singular, self.scales)

    def coordinates(self, features: Floats, near: Floats) -> Floats:
        """The projections of other functionals on the orthonormal vectors."""
        return features @ self.right.T + near @ self._inverse.T

    def weights(self, coordinates: Floats) -> Floats:
        """The weights of the combination that has these coordinates."""
        return coordinates @ self._inverse

    def interpolant(self, y: Floats) -> Floats:
        """The coordinates of the function of least norm that has the data `y`."""
        return self._inverse @ y

    def project(self, target: Floats, y: Floats, tolerances: Floats, hasty: bool = False) -> Floats:
        """The a for which `target` + sum a_i lambda_i is the nearest vector that fits the data.

        This is least distance programming, which is one non-negative least squares problem.
        If `hasty`, a long search is cut short, and the vector may not fit.
        """
        rows = self.left * self.singular
        gaps, room = y / self.scales - rows @ target, tolerances / self.scales
        unit = 1 + np.linalg.norm(target)  # the method is accurate for distances near 1
        system = np.vstack([np.hstack([rows.T, -rows.T]), np.r_[gaps - room, -gaps - room] / unit])
        lengths = np.linalg.norm(system, axis=0)
        pushes = _non_negative(np.divide(system, lengths, out=system), hasty) / lengths
        pushes *= unit / max(1 - system[-1] * lengths @ pushes, EPS)
        return (pushes[: len(y)] - pushes[len(y) :]) / self.scales

    def least_norm(self, y: Floats, tolerances: Floats) -> Floats:
        """The weights of the function of least norm that fits the data."""
        exact = self.weights(self.interpolant(y))
        if np.abs(exact) @ tolerances < NEARLY_EXACT * (exact @ y):
            return exact
        return self.project(np.zeros(len(y)), y, tolerances)

    def of(self, weights: Floats) -> Floats:
        """The coordinates of the combination with these weights."""
        return weights * self.scales @ self.left * self.singular


def _non_negative(system: Floats, hasty: bool) -> Floats:
    """The x >= 0 that brings `system` x nearest to the last unit vector.

    With real noise few data are at their limit, so columns are taken in only as they are wanted.
    """
    rows, count = system.shape
    target, x = np.eye(1, rows, rows - 1)[0], np.zeros(count)
    columns, pulls = np.zeros(0, int), system[-1].copy()
    allowance = rows**3 / 8  # a small part of what all the columns may cost
    while True:
        kept = np.flatnonzero(x)
        pulls[columns] = 0
        wanted = np.argsort(-pulls)[: min(FIRST_COLUMNS + len(kept), (pulls > 0).sum())]
        if not len(wanted):
            return x
        columns = np.r_[kept, wanted]
        allowance -= rows * max(len(columns), FIRST_COLUMNS) ** 2
        if allowance < 0:
            return x if hasty else nnls(system, target, maxiter=50 * rows)[0]
        x[columns] = nnls(system[:, columns], target, maxiter=50 * rows)[0]
        pulls = (target - system @ x) @ system
