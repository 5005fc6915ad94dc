"""Symmetries that a posterior suggests.

A symmetry splits the weights of a stationary term in two, and makes one side small. The gain is
estimated as if each side were a sample with a variance of its own.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from itertools import combinations, product
from typing import Any

import numpy as np

from mintorus.gp.data import OFF_GRID
from mintorus.gp.model import Centre, Proposal, Term
from mintorus.gp.posterior import Posterior
from mintorus.gp.waves import SYMMETRY_COST, Lines, Stationary
from mintorus.runtime.arrays import EPS, TAU, Complexes, Floats, Ints
from mintorus.torus.frequencies import canonical, coefficient_places
from mintorus.torus.groups import Group, Reflection, Repeat

MOST_REPEATS = 12
LARGEST_GROUP = 48  # that of the cube
DOUBT = 6.0
OCCAM = 0.7  # about what one more level, or a mirror's angle, costs in evidence
SIGNS = (1, -1)
OVERSAMPLING = 8  # of the grid on which a shift is sought


def propose_symmetries(posterior: Posterior, stated: Group) -> Iterator[Proposal]:
    """For each stationary term, a model with a more symmetric one beside it."""
    for index, term in enumerate(posterior.model.terms):
        if isinstance(term, Stationary):
            spectrum = Spectrum(posterior, index, term, stated)
            if spectrum.count > 1:
                yield from spectrum.repeats()
                yield from spectrum.reflections()


def propose_exact_mirrors(posterior: Posterior) -> Iterator[Proposal]:
    """Mirrors that lie all but on a grid's lines, or half way between them, put exactly there.

    A mirror that is a hair off would tell waves from their aliases by the last digits of y.
    """
    model, data = posterior.model, posterior.data
    groups = (term.group for term in model.terms if isinstance(term, Stationary))
    matrices = [each.matrix for group in groups for each in group.reflections]
    if model.centre.known or not matrices:
        return
    moved = (np.diagonal(matrices, axis1=1, axis2=2) != 1).any(axis=0)
    moved[list(data.samples.domain.even)] = False
    if not moved.any() or np.isinf(data.nyquist[moved]).any():
        return
    centre, steps = model.centre.parameters.copy(), np.pi / 2 / data.nyquist[moved]
    places = (centre - data.points.angles[0])[moved] / steps
    if np.abs(places - np.rint(places)).max() < OFF_GRID:
        centre[moved] += (np.rint(places) - places) * steps
        cost = np.log(TAU / steps).sum()  # of the choice of lines, at even odds for any

        def pays(trial: Posterior, best: Posterior) -> bool:
            return bool(trial.evidence > best.evidence + cost)

        yield Proposal(1.0, "exact", replace(model, centre=Centre(centre, True)), condition=pays)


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
            prior, counts = shares @ prior, shares @ counts
        known = posterior.resolution[span]
        self.doubt = float(known @ (1 - known) / (known.sum() or 1))
        mode, count = self.space.slots // 2, len(self.modes)
        variances = np.bincount(mode, prior, count) / np.bincount(mode, None, count)
        amplitudes = self.space.amplitudes(columns.combine(posterior.weights[span]))
        told = (np.abs(self.modes) <= posterior.data.nyquist).all(axis=1) & (variances > 0)
        self.amplitudes = told * amplitudes / np.sqrt(np.where(told, variances, 1))
        self.counts = told * np.bincount(mode, counts, count)
        self.count = float(self.counts.sum())
        self.powers, self.squares = np.abs(self.amplitudes) ** 2, np.abs(amplitudes) ** 2

    def repeats(self) -> Iterator[Proposal]:
        found, directions, orders, residues = _repeats(self.term.group, self.term.q, self.term.even)
        kept = (directions @ self.modes.T) % orders == residues
        centre = self.model.centre.parameters
        powers, counts = kept @ self.powers, kept @ self.counts
        whole = float(self.powers.sum()) or 1, self.count
        # One wave may be all that breaks a repeat. It is then a line.
        lines = (self.powers * ~kept).argmax(axis=1)
        rests = np.transpose([whole[0] - self.powers[lines], whole[1] - self.counts[lines]])
        figures = (each.tolist() for each in (powers, counts, lines, rests))
        # Beside the repeats that the term has, two new ones may keep the same modes.
        distinct: dict[bytes, Any] = {}
        for row, *each in zip(kept, found, *figures, strict=True):
            distinct.setdefault(row.tobytes(), each)
        for repeat, power, count, line, rest in distinct.values():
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
            centres, overlaps = self._centres(matrix, np.outer(SIGNS, products))
            for sign, centre, overlap in zip(SIGNS, centres, overlaps.tolist(), strict=True):
                power = (1 + overlap / (self.powers.sum() or 1)) / 2
                if power > 0.5:
                    reflection = Reflection(tuple(map(tuple, matrix.tolist())), sign)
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

    @cached_property
    def _earlier(self) -> Floats:
        """For each mirror that the model has, the matrix from its centre to its shift."""
        groups = [getattr(term, "group", Group()) for term in self.model.terms]
        matrices = [each.matrix for group in groups for each in group.reflections]
        return np.eye(q := self.term.q) - np.reshape(matrices, (-1, q, q))

    def _centres(self, matrix: Ints, products: Complexes) -> tuple[Floats, Floats]:
        """For each row, the centre a that suits earlier mirrors, of largest overlap; and that.

        The shift is t = a - matrix a.
        """
        old, q = self.model.centre.parameters, self.term.q
        turns = self.modes - self.modes @ matrix  # k . t = turns . a
        turns[:, list(self.term.even)] = 0
        moving = np.flatnonzero(turns.any(axis=0)).tolist()
        pinned = np.abs(self._earlier).sum(axis=(0, 1)) > 0
        free = [] if self.model.centre.known else [j for j in moving if not pinned[j]]
        best = np.tile(old, (len(products), 1))
        for sweep in range(2 if free[1:] else 1):
            for place, j in enumerate(free):
                # At first, only the modes that involve no angle which is still to be found.
                later = free[place + 1 :] if not sweep else []
                ready = ~turns[:, later].any(axis=1) if later else slice(None)
                best[:, j] = 0
                rest = products[:, ready] * np.exp(1j * (best @ turns[ready].T))
                best[:, j] = best_shifts(turns[ready, j], rest)
        # An earlier flip holds as well about a centre that is half a turn on.
        halves = [(0, np.pi) if pinned[j] and j in moving[:2] else (0,) for j in range(q)]
        options = best[:, None] + np.array(list(product(*halves)))
        overlaps = (np.exp(1j * (options @ turns.T)) @ products[..., None])[..., 0].real
        for each in self._earlier:
            overlaps[np.cos((options - old) @ each.T).min(axis=2) <= 0] = -np.inf
        return options[np.arange(len(best)), overlaps.argmax(axis=1)], overlaps.max(axis=1)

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
        term, total = self.term, self.count - (0 if line is None else self.counts[line])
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
            # Small gains are too rough to rank mirrors, and the first one taken fixes the centre.
            competes = isinstance(symmetry, Reflection) and gain < 2 * DOUBT
            yield Proposal(gain, (term.group, symmetry), moved, competes)


@cache
def _repeats(group: Group, q: int, even: tuple[int, ...]) -> tuple[list[Repeat], Ints, Ints, Ints]:
    """The repeats that `group` might gain, with their directions, orders and residues."""
    units, found = np.eye(q, dtype=int), []
    for j, stride in enumerate(group.strides(q).tolist()):
        orders = [2] if j in even else [stride * m for m in range(2, MOST_REPEATS + 1)]
        found += [Repeat(tuple(units[j].tolist()), m, 1) for m in orders]
        found.append(Repeat(tuple(units[j].tolist()), orders[0], -1))
    for i, j in combinations(range(q), 2):
        found += [Repeat(tuple((units[i] + units[j]).tolist()), 2, s) for s in SIGNS]
        if i not in even and j not in even:
            found += [Repeat(tuple((units[i] + s * units[j]).tolist()), 0, 1) for s in SIGNS]
    moduli, residues = np.transpose([(r.order or np.iinfo(int).max, r.residue) for r in found])
    return found, np.array([r.direction for r in found]), moduli[:, None], residues[:, None]


def best_shifts(k: Ints, weights: Complexes) -> Floats:
    """For each row, the t that maximises Re sum weights * exp(i k t): by a grid, then Newton."""
    count, rows = OVERSAMPLING * int(np.abs(k).max(initial=0)), len(weights)
    if not count:
        return np.zeros(rows)
    spectrum = np.zeros(rows * count, complex)
    np.add.at(spectrum, (k % count + count * np.arange(rows)[:, None]).ravel(), weights.ravel())
    step, weights = TAU / count, k * weights
    shifts = step * np.fft.ifft(spectrum.reshape(rows, count)).real.argmax(axis=1)
    for _ in range(3):
        terms = weights * np.exp(1j * shifts[:, None] * k)
        slopes, curvatures = terms.imag.sum(axis=1), terms.real @ k
        shifts -= (curvatures > 0) * slopes / np.maximum(curvatures, np.abs(slopes) / step + EPS**2)
    return shifts
