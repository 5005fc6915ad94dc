"""Symmetries that a posterior suggests.

A symmetry splits the weights of a stationary term in two, and makes one side small. The gain is
estimated as if each side were a sample with a variance of its own.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from mintorus.gp.model import Proposal, Term
from mintorus.gp.posterior import Posterior
from mintorus.gp.waves import SYMMETRY_COST, Lines, Stationary
from mintorus.runtime.arrays import EPS, TAU, Complexes, Floats, Ints
from mintorus.torus.frequencies import canonical, coefficient_places
from mintorus.torus.groups import Group, Reflection, Repeat

MOST_REPEATS = 12
LARGEST_GROUP = 48  # that of the cube
DOUBT = 6.0
OCCAM = 0.7  # about what one more level, or a mirror's angle, costs in evidence
OVERSAMPLING = 8  # of the grid on which a shift is sought


def propose_symmetries(posterior: Posterior, stated: Group) -> Iterator[Proposal]:
    """For each stationary term, a model with a more symmetric one beside it."""
    for index, term in enumerate(posterior.model.terms):
        if isinstance(term, Stationary):
            spectrum = Spectrum(posterior, index, term, stated)
            if spectrum.counts.sum() > 1:
                yield from spectrum.repeats()
                yield from spectrum.reflections()


class Spectrum:
    """One term's posterior mean, each mode over its prior deviation, and each one's resolution."""

    def __init__(self, posterior: Posterior, index: int, term: Stationary, stated: Group) -> None:
        self.model, self.index, self.term, self.stated = posterior.model, index, term, stated
        columns, span = posterior.columns[index], posterior.spans[index]
        assert columns.space is not None
        self.space, self.modes = columns.space, columns.space.modes
        prior, counts = posterior.prior[span], posterior.resolution[span]
        if columns.basis is not None:
            shares = columns.basis**2
            prior, counts = shares @ prior, shares @ (counts / shares.sum(axis=0))
        known = posterior.resolution[span]
        self.doubt = known @ (1 - known) / (known.sum() or 1)
        mode, count = self.space.slots // 2, len(self.modes)
        variances = np.bincount(mode, prior, count) / np.bincount(mode, None, count)
        amplitudes = self.space.amplitudes(columns.combine(posterior.weights[span]))
        told = (np.abs(self.modes) <= posterior.data.nyquist).all(axis=1) & (variances > 0)
        self.amplitudes = told * amplitudes / np.sqrt(np.where(told, variances, 1))
        self.counts = told * np.bincount(mode, counts, count)
        self.powers, self.squares = np.abs(self.amplitudes) ** 2, np.abs(amplitudes) ** 2

    def repeats(self) -> Iterator[Proposal]:
        q, even, group = self.term.q, self.term.even, self.term.group
        units, found = np.eye(q, dtype=int), []
        for j, stride in enumerate(group.strides(q).tolist()):
            orders = [2] if j in even else [stride * m for m in range(2, MOST_REPEATS + 1)]
            found += [Repeat(tuple(units[j].tolist()), m, 1) for m in orders]
            found.append(Repeat(tuple(units[j].tolist()), orders[0], -1))
        for i, j in combinations(range(q), 2):
            found += [Repeat(tuple((units[i] + units[j]).tolist()), 2, s) for s in (1, -1)]
            if i not in even and j not in even:
                found += [Repeat(tuple((units[i] + s * units[j]).tolist()), 0, 1) for s in (1, -1)]
        kept, centre = np.array([r.allows(self.modes) for r in found]), self.model.centre.parameters
        powers, counts = kept @ self.powers, kept @ self.counts
        whole = self.powers.sum() or 1, self.counts.sum()
        # One wave may be all that breaks a repeat. It is then a line.
        lines = (self.powers * ~kept).argmax(axis=1)
        for repeat, power, count, line in zip(found, powers, counts, lines, strict=True):
            rest = whole[0] - self.powers[line], whole[1] - self.counts[line]
            for totals, mode in (whole, None), (rest, line):
                if 0.5 < count < totals[1] - 0.5 and 0 < count * totals[0] < power * totals[1]:
                    shares = power / totals[0], count / totals[1]
                    yield from self._proposals(repeat, *shares, centre, mode)

    def reflections(self) -> Iterator[Proposal]:
        for matrix in self._matrices():
            # f(matrix x + t) has this inner product with f: Re sum products * exp(i k . t).
            images, signs = canonical(self.modes @ matrix, self.term.even)
            places = coefficient_places(self.space, images)[:, 0]
            partners = self.amplitudes[self.space.slots[places] // 2] * (places >= 0)
            products = self.amplitudes * np.where(signs > 0, partners.conj(), partners)
            for sign in (1, -1):
                reflection = Reflection(tuple(map(tuple, matrix.tolist())), sign)
                centre, overlap = self._centre(matrix, sign * products)
                power = (1 + overlap / (self.powers.sum() or 1)) / 2
                if power > 0.5:
                    yield from self._proposals(reflection, power, 0.5, centre)

    def _matrices(self) -> Iterator[Ints]:
        """Flips of all the periodic inputs and of each, and exchanges of two like inputs."""
        q, even, identity = self.term.q, self.term.even, np.eye(self.term.q, dtype=int)
        periodic = [j for j in range(q) if j not in even]
        found = [np.diag([1 if j in even else -1 for j in range(q)])] if periodic else []
        found += [identity - 2 * np.diag(identity[j]) for j in periodic if periodic[1:]]
        for i, j in combinations(range(q), 2) if self.term.modes is None else ():
            for sign in () if (i in even) != (j in even) else (1,) if i in even else (1, -1):
                found.append(identity.copy())
                found[-1][[i, j]] = sign * identity[[j, i]]
        known = self.term.group.elements
        return (each for each in found if tuple(map(tuple, each.tolist())) not in known)

    def _centre(self, matrix: Ints, products: Complexes) -> tuple[Floats, float]:
        """The centre a of largest overlap, for t = a - matrix a, that suits earlier mirrors."""
        old, q = self.model.centre.parameters, self.term.q
        turns = self.modes - self.modes @ matrix  # k . t = turns . a
        turns[:, list(self.term.even)] = 0
        moving = np.flatnonzero(turns.any(axis=0))
        earlier = [
            np.eye(q) - each.matrix
            for term in self.model.terms
            for each in getattr(term, "group", Group()).reflections
        ]
        pinned = np.array([any(each[:, j].any() for each in earlier) for j in range(q)])
        free = [] if self.model.centre.known else [j for j in moving if not pinned[j]]
        best = old.copy()
        for sweep in range(2 if free[1:] else 1):
            for place, j in enumerate(free):
                # At first, only the modes that involve no angle which is still to be found.
                ready = ~turns[:, free[place + 1 :] if not sweep else []].any(axis=1)
                best[j] = 0
                rest = (products * np.exp(1j * (turns @ best)))[ready]
                best[j] = best_shift(turns[ready, j], rest)
        # An earlier flip holds as well about a centre that is half a turn on.
        halves = [(0, np.pi) if pinned[j] and j in moving[:2] else (0,) for j in range(q)]
        options = best + np.array(list(product(*halves)))
        for each in earlier:
            options = options[np.cos((options - old) @ each.T).min(axis=1) > 0]
        overlaps = (np.exp(1j * options @ turns.T) @ products).real
        return options[overlaps.argmax()], float(overlaps.max())

    def _proposals(
        self,
        symmetry: Reflection | Repeat,
        power: float,
        count: float,
        centre: Floats,
        line: int | None = None,
    ) -> Iterator[Proposal]:
        """The symmetric side has these shares of the `power` and of the `count` of weights.

        The mode at the place `line` is on neither side.
        """
        term, total = self.term, self.counts.sum() - (0 if line is None else self.counts[line])
        kept, broken = power / count, max(1 - power, EPS) / (1 - count)
        gain = -total / 2 * (count * math.log(kept) + (1 - count) * math.log(broken))
        # Where the data leave weights in doubt, their mean is less symmetric than the truth.
        gain += DOUBT * self.doubt * (1 + min(gain, DOUBT)) - OCCAM * (
            1 + isinstance(symmetry, Reflection)
        )
        if gain < SYMMETRY_COST:
            return
        terms: list[Term] = [replace(term, group=term.group.plus(symmetry)).scaled(kept)]
        if line is not None:
            level = np.log([self.squares[line] + EPS])
            terms.append(Lines(level, self.modes[[line]], self.stated))
        gain -= sum(each.cost for each in terms) - term.cost + 2 * OCCAM * (line is not None)
        model = self.model.replacing(self.index, *terms, term.scaled(broken**1.5))
        if gain > 0 and len(term.group.plus(symmetry).elements) <= LARGEST_GROUP:
            moved = replace(model, centre=replace(model.centre, parameters=centre))
            yield Proposal(gain, (term.group, symmetry), moved)


def best_shift(k: Ints, weights: Complexes) -> float:
    """The t that maximises Re sum weights * exp(i k t): from a grid, then by Newton's method."""
    if not k.any():
        return 0.0
    count = OVERSAMPLING * int(np.abs(k).max())
    spectrum = np.bincount(k % count, weights.real, count) * (1 + 0j)
    spectrum.imag = np.bincount(k % count, weights.imag, count)
    shift = TAU / count * float(np.fft.ifft(spectrum).real.argmax())
    for _ in range(3):
        terms = k * weights * np.exp(1j * k * shift)
        if (curvature := k @ terms.real) > 0:
            shift -= np.clip(terms.imag.sum() / curvature, -TAU / count, TAU / count)
    return shift
