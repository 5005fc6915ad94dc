"""The interpolant of minimal degree, I."""

import math
from collections.abc import Iterator

import cvxpy as cp
import numpy as np
from scipy.linalg import svd, svdvals

from mintorus.errors import InputError
from mintorus.estimators.interpolation import least_norm
from mintorus.estimators.kernel import soundness
from mintorus.estimators.kernel.interpolants import record_condition, switch, within_rounding
from mintorus.limits import require_within
from mintorus.modelling.variable import TrigVariable
from mintorus.threads import blas_threads
from mintorus.torus.arrays import EPS, Floats, Ints
from mintorus.torus.domain import Domain
from mintorus.torus.evaluation import design_matrix
from mintorus.torus.frequencies import Space
from mintorus.torus.samples import Samples

MOST_POINTS = 4000  # the collocation matrix is dense
MOST_COLUMNS_PER_POINT = 1000
# A wave this close to the span of the lower ones, at the points, is one of their aliases. It allows
# for a grid whose coordinates were printed to nine digits.
ALIAS = 1e-6
NOTABLE_CONDITION = 1e3


def minimal_degree(samples: Samples, *, force: bool = False) -> cp.Problem:
    """The interpolant of least degree, using its highest frequencies as little as it can.

    With one input and an even count M, that is the one term at frequency M/2.
    """
    angles = soundness.nodes(samples)
    require_within(len(angles), MOST_POINTS, "points for minimal-degree", "Use `estimator=exact`.")
    with blas_threads(len(angles)):
        space, spare = (_first_waves if samples.q == 1 else _needed_waves)(samples.domain, angles)
        matrix = _normalised(space, angles)
        if samples.q == 1 and space.size > len(angles):
            matrix[:, :2] /= math.sqrt(2)  # the frequencies M/2 and -M/2 share one term
        singular = svdvals(matrix)
    resolved = len(singular) == len(angles) and singular[-1] > 10 * EPS * singular[0]
    condition = float(singular[0] / singular[-1]) if resolved else math.inf
    trusted = condition <= soundness.WORST_CONDITION
    if not (switch(force, "force") or trusted):
        what = "The system of the interpolant of minimal degree"
        instead = "`estimator=kernel` with "
        raise InputError(soundness.too_ill_conditioned(samples, "h", what, condition, instead))
    T = TrigVariable(samples, space=space)
    record_condition(T, condition)
    if not trusted:
        return within_rounding(T, T.sobolev_norm(0), (EPS * singular[0]) ** 2 * len(angles))
    if condition > NOTABLE_CONDITION:
        growth = f"Errors in the data can grow {condition:.2g} times between the samples"
        T.record(notes=[f"{growth}; `estimator=exact` avoids that."])
    squares = (space.frequencies**2).sum(axis=1)
    penalised = np.isin(squares, [*spare, squares.max()])
    return least_norm(T, T.weighted_norm(np.where(penalised, 1 / space.mean_squares, np.inf)))


def _first_waves(domain: Domain, angles: Floats) -> tuple[Space, list[int]]:
    """With one input, the first M waves are independent at any M points."""
    return Space.of(domain, len(angles) if domain.even else len(angles) // 2 + 1), []


def _needed_waves(domain: Domain, angles: Floats) -> tuple[Space, list[int]]:
    """The modes that add to those of lower |k| at the points, and the |k|^2 with some to spare."""
    count = len(angles)
    basis, rank = np.empty((count, count)), 0
    kept, spare = [], []
    for shell in _shells(domain, MOST_COLUMNS_PER_POINT * count):
        rest = _normalised(shell, angles).T
        for _ in range(2):  # once more, for what rounding left
            rest -= rest @ basis[:rank].T @ basis[:rank]
        _, sizes, directions = svd(rest, full_matrices=False)
        gained = min(int(np.sum(sizes > ALIAS)), count - rank)
        if not gained:
            continue
        adding = np.linalg.norm(rest, axis=1) > ALIAS / math.sqrt(shell.size)
        kept.append(shell.frequencies[adding])
        if gained < Space(kept[-1], domain.even).size:
            spare.append(int(shell.modes[0] @ shell.modes[0]))
        basis[rank : rank + gained] = directions[:gained]
        rank += gained
        if rank == count:
            break
    modes = np.vstack(kept)
    degree = math.isqrt((modes**2).sum(axis=1).max()) + 1
    return Space(modes, domain.even, degree=degree), spare


def _shells(domain: Domain, most: int) -> Iterator[Space]:
    """The modes of each |k| in turn, until more than `most` coefficients have passed."""
    done, degree = 0.0, 2.0
    while True:
        space = Space.of(domain, degree)
        squares: Ints = (space.modes**2).sum(axis=1)
        for square in np.unique(squares[squares >= done]):
            yield Space(space.modes[squares == square], domain.even)
        if space.size > most:
            return
        done, degree = squares.max() + 1, degree * 2 ** (1 / domain.q)


def _normalised(space: Space, angles: Floats) -> Floats:
    """The collocation matrix, scaled so that on a fine grid its columns are orthonormal."""
    return design_matrix(space, angles) / np.sqrt(len(angles) * space.mean_squares)
