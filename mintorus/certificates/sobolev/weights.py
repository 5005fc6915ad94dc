"""Weights a that make the bound a.y + |a|.tolerances + radius ||lambda - sum a_i lambda_i|| small.

Any weights give a valid bound, so nothing here needs to be exact.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy.linalg import eigh, svd
from scipy.optimize import brentq, nnls

from mintorus.torus.arrays import EPS, Floats

WIDEST_SCALING = 1e3  # of the rows; more would cost the small singular values their digits
NEARLY_EXACT = 1e-4  # below this effect on the least norm, tolerances leave its weights alone
STIFFNESSES = (1.0, 3.0, 8.0)  # the splitting's penalties to try, as multiples of the ridge
MOST_STEPS = 64
STALLED = 1.02  # the pilot ends when doubling the steps gains less than this
GOOD_ENOUGH = 1.07  # no more steps are taken once the pilot's widths are this near its narrowest
RELAXATION = 1.6  # the usual over-relaxation of ADMM
STEERING = 2  # steps after which mu is steered half as hard; steering on would make it swing
BRACKET_STEPS = 10  # factors of e by which mu may move from its first guess


class Eigenbasis:
    """The data's functionals as `scales` U diag(`singular`) times orthonormal vectors."""

    def __init__(self, features: Floats, near: Floats, tolerances: Floats) -> None:
        norms = np.sqrt((features**2).sum(axis=1) + near.diagonal())
        norms = np.maximum(norms, EPS * norms.max())
        relative = np.minimum(tolerances / norms, WIDEST_SCALING)
        self.scales = norms * np.maximum(relative, relative.max() / WIDEST_SCALING)
        values, vectors = eigh(near / np.outer(self.scales, self.scales))
        root = np.hstack([features / self.scales[:, None], vectors * np.sqrt(np.abs(values))])
        left, singular, right = svd(root, full_matrices=False)
        self.left, self.right = left, right[:, : features.shape[1]]
        self.singular = np.maximum(singular, EPS * singular[0])

    def coordinates(self, features: Floats, near: Floats) -> Floats:
        """The projections of other functionals on the orthonormal vectors."""
        return features @ self.right.T + (near / self.scales) @ self.left / self.singular

    def weights(self, coordinates: Floats) -> Floats:
        """The weights of the combination that has these coordinates."""
        return coordinates / self.singular @ self.left.T / self.scales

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
        exact = self.weights(y / self.scales @ self.left / self.singular)
        if np.abs(exact) @ tolerances < NEARLY_EXACT * (exact @ y):
            return exact
        return self.project(np.zeros(len(y)), y, tolerances)

    def of(self, weights: Floats) -> Floats:
        """The coordinates of the combination with these weights."""
        return weights * self.scales @ self.left * self.singular


class Search:
    """Weights for the lower and upper bounds on functionals over the unit ball.

    A functional comes as its `coordinates` and the norm of the `rest` of it. `least` are the
    weights of the function g of least norm. A pilot batch decides how hard to work on the others.
    """

    def __init__(
        self,
        basis: Eigenbasis,
        y: Floats,
        tolerances: Floats,
        least: Floats,
        coordinates: Floats,
        rest: Floats,
    ) -> None:
        self.basis, self.y, self.tolerances, self.least = basis, y, tolerances, least
        self._g = basis.of(least)
        self._norm = min(float(np.linalg.norm(self._g)), 1 - 1e-9)
        self._direction = self._g / (np.linalg.norm(self._g) or 1)
        self._room = np.sqrt(1 - self._norm**2)  # every f that fits is this close to g
        self._squares = basis.singular**2
        exponents = np.log(self._squares[[-1, 0]] * [1e-3, 1e3])
        self._log_ridges = np.arange(exponents[0], exponents[1], 1.5)
        self._stiffness, self.steps = self._plan(coordinates, rest)

    def _plan(self, coordinates: Floats, rest: Floats) -> tuple[float, int]:
        """The stiffness and the fewest steps that make the pilot nearly as narrow as it gets."""
        c, rests = np.tile(coordinates, (len(STIFFNESSES), 1)), np.tile(rest, len(STIFFNESSES))
        ridge, kept = self._ridge(c, rests)
        ridge *= np.repeat(STIFFNESSES, len(rest))[:, None]

        def widths(lower: Floats, upper: Floats) -> Floats:
            return self._value(-1, lower, c, rests) + self._value(1, upper, c, rests)

        start = np.maximum(widths(*(self._shifted(s, c, rests, kept) for s in (-1, 1))), EPS)
        runs = zip(*(self._splitting(s, c, rests, kept, ridge) for s in (-1, 1)), strict=True)
        plans = [(1.0, 0.0)]  # for each number of steps, the least relative width and its stiffness
        for step, trials in enumerate(itertools.islice(runs, MOST_STEPS), 1):
            each = np.fmin(widths(*trials) / start, 1).reshape(len(STIFFNESSES), -1).mean(axis=1)
            plans.append((each.min(), STIFFNESSES[each.argmin()]))
            if step >= 6 and plans[step][0] * STALLED > plans[step // 2][0]:
                break
        enough = GOOD_ENOUGH * min(plans)[0]
        return next((plan[1], step) for step, plan in enumerate(plans) if plan[0] <= enough)

    def _value(self, sign: int, trial: Floats, coordinates: Floats, rest: Floats) -> Floats:
        a = self.basis.weights(trial)
        return sign * a @ self.y + np.abs(a) @ self.tolerances + _norms(coordinates - trial, rest)

    def _ridge(self, coordinates: Floats, rest: Floats) -> tuple[Floats, Floats]:
        """For each functional, a ridge that weighs noise against smoothness, and what it keeps."""
        ridges, energy = np.exp(self._log_ridges), coordinates**2
        shifted = self._squares[:, None] + ridges
        missed = np.sqrt(rest[:, None] ** 2 + energy @ (ridges / shifted) ** 2)
        noise = np.sqrt(energy @ (self._squares[:, None] / shifted**2))
        costs = self._room * missed + 1.5 * noise + 1e-300  # |a|_1 is about 1.5 |a|_2
        # A soft minimum keeps the band continuous.
        votes = np.exp(-np.minimum(100 * (costs / costs.min(axis=1, keepdims=True) - 1), 50))
        ridge = np.exp(votes @ self._log_ridges / votes.sum(axis=1))[:, None]
        return ridge, coordinates * (self._squares / (self._squares + ridge))

    def _shifted(self, sign: int, coordinates: Floats, rest: Floats, kept: Floats) -> Floats:
        """`kept`, less the multiple of g that is best. With exact data this is optimal."""
        missed = coordinates - kept
        along = missed @ self._direction
        across = np.sqrt(np.maximum(_norms(missed, rest) ** 2 - along**2, 0))
        multiple = np.maximum(across * self._norm / self._room - sign * along, 0)
        return kept - np.outer(sign * multiple, self._direction)

    def _splitting(
        self, sign: int, coordinates: Floats, rest: Floats, kept: Floats, ridge: Floats
    ) -> Iterator[Floats]:
        """ADMM on max lambda(f) - mu |f|^2 / 2 with the data z of f in their box, while mu is
        steered to give f the norm 1. It starts from g, and yields the multipliers' coordinates."""
        basis, y, room = (
            self.basis,
            sign * self.y / self.basis.scales,
            self.tolerances / self.basis.scales,
        )
        mu = (_norms(coordinates - kept, rest)[:, None] + 1e-300) / self._room
        z = sign * basis.left @ (basis.singular * self._g)
        drift = -sign * self.least * basis.scales * ridge
        free = coordinates * (ridge / (self._squares + ridge))
        fitted = coordinates * (self._squares / (self._squares + ridge))
        gain, size = basis.singular / (self._squares + ridge), _norms(free, rest) ** 2
        for step in itertools.count():
            pulled = (z - drift) @ basis.left * gain  # f = free / mu + pulled
            if step:
                cross = np.vecdot(free, pulled)
                spare = np.maximum(1 - np.vecdot(pulled, pulled), EPS)
                root = (cross + np.sqrt(cross**2 + size * spare)) / spare
                mu = mu * np.clip(root[:, None] / mu, 0.5, 2) ** (STEERING / (STEERING + step))
            yield fitted - mu * pulled
            data = ((free / mu + pulled) * basis.singular) @ basis.left.T
            drift = drift + RELAXATION * data + (1 - RELAXATION) * z
            z = np.minimum(np.maximum(drift, y - room), y + room)
            drift -= z

    def quick(self, coordinates: Floats, rest: Floats) -> list[Floats]:
        ridge, kept = self._ridge(coordinates, rest)
        both = []
        for sign in (-1, 1):
            best = self._shifted(sign, coordinates, rest, kept)
            if self.steps:
                steps = self._splitting(sign, coordinates, rest, kept, self._stiffness * ridge)
                trial = next(itertools.islice(steps, self.steps - 1, None))
                values = [self._value(sign, each, coordinates, rest) for each in (trial, best)]
                best = np.where(np.less(*values)[:, None], trial, best)
            both.append(self.basis.weights(best))
        return both

    def sharp(self, coordinates: Floats, rest: Floats) -> list[Floats]:
        guesses = _norms(coordinates - self._ridge(coordinates, rest)[1], rest) / self._room
        each = list(zip(coordinates, rest, np.log(guesses + 1e-100), strict=True))
        return [np.array([self._extremal(sign * self.y, *one) for one in each]) for sign in (-1, 1)]

    def _extremal(self, y: Floats, coordinates: Floats, rest: float, guess: float) -> Floats:
        """The extremal function is the projection of lambda / mu on the functions that fit the
        data, for the mu that gives it the norm 1. Its multipliers are the best weights."""

        @cache
        def pushes(log_mu: float) -> Floats:
            return self.basis.project(coordinates / np.exp(log_mu), y, self.tolerances)

        def overshoot(log_mu: float) -> float:
            nearest = coordinates / np.exp(log_mu) + self.basis.of(pushes(log_mu))
            return float(nearest @ nearest + (rest / np.exp(log_mu)) ** 2 - 1)

        step = 1.0 if overshoot(guess) > 0 else -1.0
        for _ in range(BRACKET_STEPS):
            if overshoot(guess + step) * step <= 0:
                guess = brentq(overshoot, guess, guess + step, xtol=1e-4)
                break
            guess += step
        return -np.exp(guess) * pushes(guess)


def _norms(coordinates: Floats, rest: Floats) -> Floats:
    return np.sqrt(np.vecdot(coordinates, coordinates) + rest**2)
