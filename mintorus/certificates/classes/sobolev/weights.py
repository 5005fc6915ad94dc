"""Weights a that make the bound a.y + |a|.tolerances + radius ||lambda - sum a_i lambda_i|| small.

Any weights give a valid bound, so nothing here needs to be exact.
"""

import itertools
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from scipy.optimize import brentq

from mintorus.certificates.classes.sobolev.basis import Eigenbasis
from mintorus.runtime.arrays import EPS, Floats

PENALTIES = (1.0, 3.0, 8.0)  # ADMM's penalty parameters to try, as multiples of the ridge
STEPS_TO_TRY = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
STALLED = 1.02  # the pilot ends when doubling the steps gains less than this
GOOD_ENOUGH = 1.07  # no more steps are taken once the pilot's widths are this near its narrowest
RELAXATION = 1.6  # the usual over-relaxation of ADMM
DAMPING = 2  # steps after which mu's updates are damped by half; undamped, it would oscillate
BRACKET_STEPS = 10  # factors of e by which mu may move from its first guess
SIGNS = np.array([[-1.0], [1.0]])  # arrays for both edges have the lower first


class WeightSearch:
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
        ridges = np.exp(self._log_ridges)[:, None]
        shifted = self._squares + ridges
        self._misses, self._noises = (ridges / shifted) ** 2, self._squares / shifted**2
        self._to_basis = _single(basis.left)
        self._to_data = _single(RELAXATION * (basis.left * basis.singular).T)
        gaps = y / basis.scales - basis.left @ (basis.singular * self._g)
        self._box = _single(gaps + SIGNS * tolerances / basis.scales)
        self._penalty, self.steps = self._plan(coordinates, rest)

    def _plan(self, coordinates: Floats, rest: Floats) -> tuple[float, int]:
        """The penalty and the fewest steps that make the pilot nearly as narrow as it gets."""
        c, rests = np.tile(coordinates, (len(PENALTIES), 1)), np.tile(rest, len(PENALTIES))
        ridge, kept, missed = self._ridge(c, rests)
        ridge *= np.repeat(PENALTIES, len(rest))[:, None]
        start = np.maximum(self._value(*self._shifted(c, kept, missed)).sum(axis=0), EPS)
        run = self._splitting(c, rests, missed, ridge)
        plans = {0: (1.0, 0.0)}  # for each number of steps, the least width and its penalty
        for step, state in zip(range(1, STEPS_TO_TRY[-1] + 1), run, strict=False):
            if step not in STEPS_TO_TRY:
                continue
            widths = self._value(*self._multipliers(c, rests, *state)).sum(axis=0)
            each = np.fmin(widths / start, 1).reshape(len(PENALTIES), -1).mean(axis=1)
            plans[step] = each.min(), PENALTIES[each.argmin()]
            if step >= 6 and plans[step][0] * STALLED > plans[step // 2][0]:
                break
        enough = GOOD_ENOUGH * min(plans.values())[0]
        return next((plan[1], step) for step, plan in plans.items() if plan[0] <= enough)

    def _value(self, a: Floats, norms: Floats) -> Floats:
        return SIGNS * (a @ self.y) + np.abs(a) @ self.tolerances + norms

    def _ridge(self, coordinates: Floats, rest: Floats) -> tuple[Floats, Floats, Floats]:
        """For each functional, a ridge that weighs noise against smoothness, the coordinates that
        it keeps, and the norm of what it misses."""
        energy = coordinates.T**2
        missed, noise = np.sqrt(rest**2 + self._misses @ energy), np.sqrt(self._noises @ energy)
        costs = self._room * missed + 1.5 * noise + 1e-300  # |a|_1 is about 1.5 |a|_2
        # A soft minimum keeps the band continuous.
        votes = np.exp(np.maximum(100 - costs * (100 / costs.min(axis=0)), -50))
        ridge = np.exp(self._log_ridges @ votes / votes.sum(axis=0))[:, None]
        kept = coordinates * self._squares
        kept /= self._squares + ridge
        return ridge, kept, _norms(coordinates - kept, rest)

    def _shifted(self, coordinates: Floats, kept: Floats, missed: Floats) -> tuple[Floats, Floats]:
        """The weights of `kept` less the best multiple of g, and the norms of what they miss.

        With exact data these are optimal.
        """
        along = SIGNS * (coordinates @ self._direction - kept @ self._direction)
        across = np.sqrt(np.maximum(missed**2 - along**2, 0))
        multiple = np.maximum(across * self._norm / self._room - along, 0)
        a = np.einsum("sp,i->spi", -SIGNS * multiple, self.basis.weights(self._direction))
        a += self.basis.weights(kept)
        return a, np.hypot(across, along + multiple)

    def _splitting(
        self, coordinates: Floats, rest: Floats, missed: Floats, ridge: Floats
    ) -> Iterator[tuple[Floats, Floats, Floats]]:
        """ADMM on max +-lambda(f) - mu |f|^2 / 2 with the data z of f in their box, while mu is
        adapted to give f the norm 1. Each step yields f as +-`free` / mu + `pulled`.

        The data are measured from those of g, and mu from its first guess, so single precision
        is enough. Should that overflow, the weights are not numbers and are passed over.
        """
        guess = (missed[:, None] + 1e-300) / self._room
        dropped = ridge / (self._squares + ridge)
        free = coordinates * dropped
        with np.errstate(all="ignore"):
            size, signs = _single((_norms(free, rest) / guess[:, 0]) ** 2), _single(SIGNS)
            push, g, dropped = _single(free / guess), _single(self._g), _single(dropped)
            gain = dropped * _single(self.basis.singular) / _single(ridge)
            dropped *= g
            state = np.einsum("s,pi->spi", signs[:, 0], push @ self._to_data)
            state -= _single(ridge) * _single(self.least * self.basis.scales)
        mu = np.ones(state.shape[:2], np.float32)
        for step in itertools.count(1):
            with np.errstate(all="ignore"):
                z = np.minimum(np.maximum(state, self._box[0]), self._box[1])
                moved = _both(z + z - state, self._to_basis)
                moved *= gain
                moved -= dropped
                pulled = moved + g
                cross = signs * np.vecdot(push, pulled)
                spare = np.maximum(1 - np.vecdot(pulled, pulled), EPS)
                root = (cross + np.sqrt(cross**2 + size * spare)) / spare
                mu = mu * np.clip(root / mu, 0.5, 2) ** (DAMPING / (DAMPING + step))
            yield free, guess[:, 0] * mu, pulled
            with np.errstate(all="ignore"):
                moved += push * (signs / mu)[..., None]
                state += _both(moved, self._to_data)
                state -= RELAXATION * z

    def _multipliers(
        self, coordinates: Floats, rest: Floats, free: Floats, mu: Floats, pulled: Floats
    ) -> tuple[Floats, Floats]:
        """The weights that miss +-mu f, and the norm of that."""
        with np.errstate(all="ignore"):
            missed = pulled.astype(float)
            missed *= (SIGNS * mu)[..., None]
            missed += free
            norms = _norms(missed, rest)
            return self.basis.weights(np.subtract(coordinates, missed, out=missed)), norms

    def quick(self, coordinates: Floats, rest: Floats) -> Floats:
        ridge, kept, missed = self._ridge(coordinates, rest)
        a, norms = self._shifted(coordinates, kept, missed)
        if not self.steps:
            return a
        run = self._splitting(coordinates, rest, missed, self._penalty * ridge)
        state = next(itertools.islice(run, self.steps - 1, None))
        trial, trial_norms = self._multipliers(coordinates, rest, *state)
        worse = ~(self._value(trial, trial_norms) < self._value(a, norms))
        trial[worse] = a[worse]
        return trial

    def sharp(self, coordinates: Floats, rest: Floats) -> Floats:
        def best(sign: int, c: Floats, rest: float) -> Floats:
            mu, multipliers = self.extremal(sign * c, rest, self.tolerances)
            return -sign * mu * multipliers

        each = list(zip(coordinates, rest, strict=True))
        return np.array([[best(sign, *one) for one in each] for sign in (-1, 1)])

    def extremal(
        self, coordinates: Floats, rest: float, tolerances: Floats, rough: bool = False
    ) -> tuple[float, Floats]:
        """The extremal function is the projection of lambda / mu on the functions that fit the
        data, for the mu that gives it the norm 1. Return mu, which is only a guess if `rough`,
        and the projection's multipliers, which give the best weights."""
        guess = np.log(self._ridge(coordinates[None], np.array([rest]))[2][0] / self._room + 1e-100)

        @cache
        def multipliers(log_mu: float) -> Floats:
            return self.basis.project(coordinates / np.exp(log_mu), self.y, tolerances, rough)

        def overshoot(log_mu: float) -> float:
            nearest = coordinates / np.exp(log_mu) + self.basis.of(multipliers(log_mu))
            return float(nearest @ nearest + (rest / np.exp(log_mu)) ** 2 - 1)

        if rough:
            return np.exp(guess), multipliers(guess)
        step = 1.0 if overshoot(guess) > 0 else -1.0
        for _ in range(BRACKET_STEPS):
            if overshoot(guess + step) * step <= 0:
                guess = brentq(overshoot, guess, guess + step, xtol=1e-4)
                break
            guess += step
        return np.exp(guess), multipliers(guess)


def _norms(coordinates: Floats, rest: Floats) -> Floats:
    return np.sqrt(np.vecdot(coordinates, coordinates) + rest**2)


def _both(edges: Floats, matrix: Floats) -> Floats:
    """The product for both edges, in one pass over the matrix."""
    return (edges.reshape(-1, len(matrix)) @ matrix).reshape(edges.shape)


def _single(array: Floats) -> Any:
    return np.ascontiguousarray(array, np.float32)
