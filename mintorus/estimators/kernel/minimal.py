"""The interpolant of minimal degree, I."""

import math
from collections.abc import Callable, Iterator
from itertools import islice

import cvxpy as cp
import numpy as np
from scipy.linalg import qr, svd, svdvals
from scipy.linalg.blas import dnrm2, dtrmv, dtrsv
from scipy.linalg.lapack import dormqr

from mintorus.errors import InputError
from mintorus.estimators.interpolation import merged_rows, within_noise
from mintorus.estimators.kernel import conditioning
from mintorus.estimators.kernel.interpolants import within_rounding
from mintorus.estimators.statement import Choices, Statement
from mintorus.modelling.variable import TrigVariable
from mintorus.runtime.arrays import EPS, Floats, Ints
from mintorus.runtime.checks import switch
from mintorus.runtime.limits import require_within
from mintorus.runtime.threads import blas_threads
from mintorus.torus.domain import Domain
from mintorus.torus.evaluation import design_matrix
from mintorus.torus.frequencies import Space
from mintorus.torus.kernel_system import ITERATE_FROM_POINTS
from mintorus.torus.samples import Samples

MOST_POINTS = 4000  # the collocation matrix is dense
MOST_COLUMNS_PER_POINT = 1000
# A wave this close to the span of the lower ones, at the points, is one of their aliases. It allows
# for a grid whose coordinates were printed to nine digits.
ALIAS = 1e-6
NOTABLE_CONDITION = 1e3
SHELLS_AT_ONCE = 24  # enough columns for matrix products to run at full speed
POWER_STEPS = 40  # which come within a few per cent of a singular value


def minimal_degree(samples: Samples, *, force: bool = False) -> Statement:
    """The interpolant of least degree, using its highest frequencies as little as it can.

    With one input and an even count M, that is the one term at frequency M/2.
    """
    angles = conditioning.nodes(samples)
    require_within(len(angles), MOST_POINTS, "points for minimal-degree", "Use `estimator=exact`.")
    with blas_threads(len(angles)):
        space, spare = (_first_waves if samples.q == 1 else _needed_waves)(samples.domain, angles)
        matrix = _normalised(space, angles)
        if samples.q == 1 and space.size > len(angles):
            matrix[:, :2] /= math.sqrt(2)  # the frequencies M/2 and -M/2 share one term
        (reflectors, scales), triangle = qr(matrix.T, mode="raw", overwrite_a=True)
        least, greatest = _extreme_singular_values(triangle)
    resolved = space.size >= len(angles) and least > 10 * EPS * greatest
    condition = greatest / least if resolved else math.inf
    trusted = condition <= conditioning.WORST_CONDITION
    if not (switch(force, "force") or trusted):
        what = "The system of the interpolant of minimal degree"
        instead = "`estimator=kernel` with "
        raise InputError(conditioning.too_ill_conditioned(samples, "h", what, condition, instead))
    T = TrigVariable(samples, space=space)
    choices = Choices().with_findings(condition_number=condition)
    if not trusted:
        return within_rounding(T, T.sobolev_norm(0), (EPS * greatest) ** 2 * len(angles), choices)
    if condition > NOTABLE_CONDITION:
        growth = f"Errors in the data can grow {condition:.2g} times between the samples"
        choices = choices.with_notes(f"{growth}; `estimator=exact` avoids that.")
    constraints = within_noise(T)
    if (extra := space.size - len(angles)) > 0:
        # The spare terms are least when they are orthogonal to those of every polynomial that
        # vanishes at the points. That leaves one interpolant, which any norm will find.
        last = np.eye(space.size, extra, -len(angles))
        vanishing = _reflect(reflectors, scales, last, "N")
        squares = (space.frequencies**2).sum(axis=1)
        spared = np.isin(squares, [*spare, squares.max()])
        rows = np.zeros((extra, space.size))
        rows[:, spared] = qr(vanishing[spared], mode="economic")[0].T
        constraints.append(T.linear(rows * np.sqrt(space.mean_squares)) == 0)
    problem = cp.Problem(cp.Minimize(T.sobolev_norm(0)), constraints)
    return Statement(problem, choices.with_notes(*merged_rows(samples)))


def _first_waves(domain: Domain, angles: Floats) -> tuple[Space, list[int]]:
    """With one input, the first M waves are independent at any M points."""
    return Space.of(domain, len(angles) if domain.even else len(angles) // 2 + 1), []


def _needed_waves(domain: Domain, angles: Floats) -> tuple[Space, list[int]]:
    """The modes that add to those of lower |k| at the points, and the |k|^2 with some to spare."""
    unreached: Floats = np.eye(len(angles))  # orthonormal rows, for what no wave so far spans
    shells = _shells(domain, MOST_COLUMNS_PER_POINT * len(angles))
    kept, spare = [], []
    while len(unreached) and (batch := list(islice(shells, SHELLS_AT_ONCE))):
        rests = np.hstack([_normalised(shell, angles) for shell in batch]).T @ unreached.T
        reached = np.empty((0, len(unreached)))
        for shell in batch:
            rest, rests = rests[: shell.size], rests[shell.size :]
            for _ in range(2):  # once more, for what rounding left
                rest -= rest @ reached.T @ reached
            _, sizes, directions = svd(rest, full_matrices=False)
            gained = min(int(np.sum(sizes > ALIAS)), len(unreached) - len(reached))
            if not gained:
                continue
            adding = np.linalg.norm(rest, axis=1) > ALIAS / math.sqrt(shell.size)
            kept.append(shell.frequencies[adding])
            if gained < Space(kept[-1], domain.even).size:
                spare.append(int(shell.modes[0] @ shell.modes[0]))
            reached = np.vstack([reached, directions[:gained]])
        if len(reached):
            (reflectors, scales), _ = qr(reached.T, mode="raw")
            unreached = _reflect(reflectors, scales, unreached, "T")[len(reached) :]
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


def _reflect(reflectors: Floats, scales: Floats, matrix: Floats, transpose: str) -> Floats:
    """Q or Q' times `matrix`, for the square Q of a raw QR factorisation."""
    return dormqr("L", transpose, reflectors, scales, matrix, 128 * (matrix.shape[1] + 64))[0]


def _extreme_singular_values(triangle: Floats) -> tuple[float, float]:
    """The least and the greatest. For a large matrix they are estimates, by the power method."""
    count, columns = triangle.shape
    if count < ITERATE_FROM_POINTS or count != columns or not triangle.diagonal().all():
        singular = svdvals(triangle)
        return float(singular[-1]), float(singular[0])

    def gain(apply: Callable[..., Floats]) -> float:
        vector: Floats = np.random.default_rng(0).normal(size=len(triangle))
        for step in range(POWER_STEPS):
            vector = apply(triangle.T, vector / dnrm2(vector), lower=True, trans=step % 2)
            if not np.isfinite(vector).all():
                return math.inf
        return dnrm2(vector)

    return 1 / gain(dtrsv), gain(dtrmv)
