"""The span of the data's functionals, in an orthonormal basis."""

import numpy as np
from scipy.linalg import eigh, svd
from scipy.optimize import nnls

from mintorus.torus.arrays import EPS, Floats

WIDEST_SCALING = 1e3  # of the rows; more would cost the small singular values their digits
NEARLY_EXACT = 1e-4  # below this effect on the least norm, tolerances leave its weights alone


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

    def project(self, target: Floats, y: Floats, tolerances: Floats) -> Floats:
        """The a for which `target` + sum a_i lambda_i is the nearest vector that fits the data.

        This is least distance programming, which is one non-negative least squares problem.
        """
        rows = self.left * self.singular
        gaps, room = y / self.scales - rows @ target, tolerances / self.scales
        unit = 1 + np.linalg.norm(target)  # the method is accurate for distances near 1
        system = np.vstack([np.hstack([rows.T, -rows.T]), np.r_[gaps - room, -gaps - room] / unit])
        lengths = np.linalg.norm(system, axis=0)
        solution = nnls(system / lengths, np.eye(1, len(system), len(y))[0], maxiter=50 * len(y))[0]
        pushes = solution / lengths
        pushes *= unit / max(1 - system[-1] @ pushes, EPS)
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
