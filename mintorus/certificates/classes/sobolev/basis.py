"""The span of the data's functionals, in an orthonormal basis."""

import numpy as np
from scipy.linalg import eigh, svd
from scipy.optimize import nnls

from mintorus.runtime.arrays import EPS, Floats

WIDEST_SCALING = 1e3  # of the rows; more would cost the small singular values their digits
NEARLY_EXACT = 1e-4  # below this effect on the least norm, tolerances leave its weights alone
FIRST_COLUMNS = 64
ROUGH_WORK = 1.5e9  # rows times columns squared: about a second
GRAM_FROM = 1000  # data; with fewer, the accurate way is quick too
GRAM_ROUNDING = 4 * EPS  # of its trace: the error of a Gram matrix's eigenvalues
HIDDEN = 0.2  # of the noise; an error this small hardly moves the best weights


class Eigenbasis:
    """The data's functionals as `scales` U diag(`singular`) times orthonormal vectors."""

    def __init__(self, features: Floats, near: Floats, tolerances: Floats) -> None:
        norms = np.sqrt((features**2).sum(axis=1) + near.diagonal())
        norms = np.maximum(norms, EPS * norms.max())
        relative = np.minimum(tolerances / norms, WIDEST_SCALING)
        self.scales = norms * np.maximum(relative, relative.max() / WIDEST_SCALING)
        features, near = features / self.scales[:, None], near / np.outer(self.scales, self.scales)
        rounding = GRAM_ROUNDING * ((norms / self.scales) ** 2).sum()
        # The near kernel stands in for how much the data leave open.
        least = min((HIDDEN * tolerances / self.scales).min() ** 2, np.median(near.diagonal()) / 10)
        if len(norms) >= GRAM_FROM and rounding < least:
            self.left, self.singular, self.right = _from_gram(features, near, rounding)
        else:
            self.left, self.singular, self.right = _from_root(features, near)
        self._inverse = self.left.T / np.outer(self.singular, self.scales)

    def coordinates(self, features: Floats, near: Floats) -> Floats:
        """The projections of other functionals on the orthonormal vectors."""
        return features @ self.right.T + near @ self._inverse.T

    def weights(self, coordinates: Floats) -> Floats:
        """The weights of the combination that has these coordinates."""
        return coordinates @ self._inverse

    def interpolant(self, y: Floats) -> Floats:
        """The coordinates of the function of least norm that has the data `y`."""
        return self._inverse @ y

    def project(self, target: Floats, y: Floats, tolerances: Floats, rough: bool = False) -> Floats:
        """The a for which `target` + sum a_i lambda_i is the nearest vector that fits the data.

        This is least distance programming, which is one non-negative least squares problem.
        If `rough`, a long search is cut short, and the vector may not fit.
        """
        rows = self.left * self.singular
        gaps, room = y / self.scales - rows @ target, tolerances / self.scales
        unit = 1 + np.linalg.norm(target)  # the method is accurate for distances near 1
        system = np.vstack([np.hstack([rows.T, -rows.T]), np.r_[gaps - room, -gaps - room] / unit])
        lengths = np.linalg.norm(system, axis=0)
        multipliers = _non_negative(np.divide(system, lengths, out=system), rough) / lengths
        multipliers *= unit / max(1 - system[-1] * lengths @ multipliers, EPS)
        return (multipliers[: len(y)] - multipliers[len(y) :]) / self.scales

    def least_norm(self, y: Floats, tolerances: Floats) -> Floats:
        """The weights of the function of least norm that fits the data."""
        exact = self.weights(self.interpolant(y))
        if np.abs(exact) @ tolerances < NEARLY_EXACT * (exact @ y):
            return exact
        return self.project(np.zeros(len(y)), y, tolerances)

    def of(self, weights: Floats) -> Floats:
        """The coordinates of the combination with these weights."""
        return weights * self.scales @ self.left * self.singular


def _from_root(features: Floats, near: Floats) -> tuple[Floats, Floats, Floats]:
    """The singular value decomposition, with the right vectors cut down to the features."""
    values, vectors = eigh(near, driver="evd")
    root = np.hstack([features, vectors * np.sqrt(np.abs(values))])
    right, singular, left = svd(root.T, full_matrices=False, overwrite_a=True)  # without a copy
    right = np.ascontiguousarray(right[: features.shape[1]].T)
    return left.T, np.maximum(singular, EPS * singular[0]), right


def _from_gram(features: Floats, near: Floats, rounding: float) -> tuple[Floats, Floats, Floats]:
    """The same in a third of the time, with squared singular values only to within `rounding`."""
    values, vectors = eigh(features @ features.T + near, driver="evd")
    left, singular = vectors[:, ::-1].copy(), np.sqrt(np.maximum(values[::-1], rounding))
    return left, singular, (left / singular).T @ features


def _non_negative(system: Floats, rough: bool) -> Floats:
    """The x >= 0 that brings `system` x nearest to the last unit vector.

    With real noise few data are at their limit, so columns are taken in only as they are wanted.
    """
    rows, count = system.shape
    target, x = np.eye(1, rows, rows - 1)[0], np.zeros(count)
    columns, gradient = np.zeros(0, int), system[-1].copy()
    allowance = ROUGH_WORK if rough else rows**3 / 16  # a small part of what all the columns cost
    while True:
        kept = np.flatnonzero(x)
        gradient[columns] = 0
        wanted = np.argsort(-gradient)[: min(FIRST_COLUMNS + len(kept), (gradient > 0).sum())]
        if not len(wanted):
            return x
        columns = np.r_[kept, wanted]
        allowance -= rows * max(len(columns), FIRST_COLUMNS) ** 2
        if allowance < 0:
            return x if rough else nnls(system, target, maxiter=50 * rows)[0]
        x[columns] = nnls(system[:, columns], target, maxiter=50 * rows)[0]
        gradient = (target - system @ x) @ system
