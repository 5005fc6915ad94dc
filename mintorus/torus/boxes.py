"""Branch and bound over boxes of angles: the package's one search for a supremum.

A quantity is evaluated at a box's probes: its centre, or its corners. Their largest value, plus an
*excess* that depends only on the box's size, bounds the quantity in the box. The boxes with the
largest bounds are halved first. Wherever the search stops, its bound is valid.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from mintorus.runtime.arrays import TAU, Floats, Ints, group_rows
from mintorus.torus.domain import Domain

ROUNDS = 64  # a batch of budget / ROUNDS boxes spends the budget in half this many rounds
CROWD = 500  # open boxes, more than a few isolated peaks keep
HALVINGS = 40  # of one input; beyond it the boxes' centres are no longer distinct numbers


class Enclosure(NamedTuple):
    """lower <= the true value <= upper, and the angles of the best point found."""

    lower: float
    upper: float
    angles: Floats


class Boxes(NamedTuple):
    """Centres as fractions of each input's span, and how often each box has been halved."""

    centres: Floats
    depths: Ints

    def take(self, index: Any) -> Boxes:
        return Boxes(self.centres[index], self.depths[index])


def spread_angles(domain: Domain, count: int) -> Floats:
    """Evenly spread points that lie on no grid: multiples of one irrational step per input."""
    steps = 2 ** (np.arange(1, domain.q + 1) / (domain.q + 1))
    return np.outer(np.arange(1, count + 1), steps) % 1 * spans(domain)


def spans(domain: Domain) -> Floats:
    """The range of each input's angle."""
    return np.array([np.pi if entry.interval else TAU for entry in domain.inputs])


def halvings(first: Floats, weights: Floats) -> Floats:
    """The half-widths at each depth, when the input of largest `weights` times width is halved."""
    widths = np.outer(weights * first, 0.5 ** np.arange(HALVINGS))
    order = np.argsort(-widths.ravel(), kind="stable")[: (widths >= widths[:, -1].max()).sum()]
    counts = np.eye(len(first))[order // HALVINGS].cumsum(axis=0)
    return np.vstack([first, first * 0.5**counts])


@dataclass
class BoxSearch:
    """A search of `quantity`, a function of angles, over boxes with the half-widths `halves`.

    At depth d the excess is at most `excess[d, c]` + `gains[d, c]` * supremum, for each column c.
    The first column has no gain. The search ends after `budget` evaluations, or once `stop`, which
    is told that count, says so. `sharper` gives dearer bounds on boxes that the excess leaves open.
    """

    quantity: Callable[[Floats], Floats]
    span: Floats | float
    halves: Floats
    excess: Floats
    budget: int
    batch: int  # the most boxes that one round halves
    cheap: float = 0  # so few boxes cost only a round's overhead, and are halved again at once
    gains: Floats | float = 0.0
    corners: bool = False
    stop: Callable[[int], bool] = lambda spent: False
    outside: float = -np.inf  # a bound on the quantity in any part that is not searched
    sharper: Callable[[Boxes], Floats] | None = None
    spent: int = 0

    def __post_init__(self) -> None:
        signs = (-1, 1) if self.corners else (0,)
        self._probes = np.array(list(product(signs, repeat=self.halves.shape[1])))
        self._price = max(1, len(self._probes) // 4)  # most corners were met before

    def tiling(self, depth: int) -> Boxes:
        """The first box, at the origin, halved `depth` times."""
        boxes = Boxes(self.halves[:1], np.zeros(1, int))
        for _ in range(depth):
            boxes = self._split(boxes)
        return boxes

    def _split(self, boxes: Boxes) -> Boxes:
        step = self.halves[boxes.depths] - self.halves[boxes.depths + 1]
        centres = np.concatenate([boxes.centres - step, boxes.centres + step])
        return Boxes(centres, np.concatenate([boxes.depths, boxes.depths]) + 1)

    def _excess(self, ceiling: float) -> Floats:
        if ceiling == np.inf:
            return self.excess[:, 0]
        return (self.excess + self.gains * ceiling).min(axis=1)

    def probe(self, boxes: Boxes) -> tuple[Floats, Floats]:
        """The quantity at each box's probes, (boxes, probes), and the angles of the largest."""
        angles = boxes.centres * self.span
        back: Any = slice(None)
        if self.corners:  # which neighbours share
            places = boxes.centres[:, None] + self.halves[boxes.depths, None] * self._probes
            angles = (places * self.span).reshape(-1, places.shape[2]) % TAU
            distinct, back = group_rows(angles, np.lexsort(angles.T[::-1]))
            angles = angles[distinct]
        values = self.quantity(angles)
        self.spent += len(boxes.depths) * self._price
        return values[back].reshape(len(boxes.depths), -1), angles[values.argmax()]

    def supremum(
        self, new: Boxes, rtol: float, atol: float = 0, known: Floats | None = None
    ) -> Enclosure:
        """Enclose the supremum over the boxes `new`, whose values may be `known` already."""
        boxes, tops, caps = new.take(slice(0)), np.zeros(0), np.zeros(0)
        seen, settled, ceiling = -np.inf, self.outside, np.inf
        if known is None:
            values, angles = self.probe(new)
        else:
            values, angles = known[:, None], new.centres[known.argmax()] * self.span
        while True:
            if values.max() > seen:
                seen, where = float(values.max()), angles
            boxes = Boxes(*map(np.concatenate, zip(boxes, new, strict=True)))  # type: ignore[arg-type]
            tops = np.concatenate([tops, own := values.max(axis=1)])
            enough = max(seen * (1 + rtol) + atol, self.outside)
            caps = np.concatenate([caps, self._caps(new, own, enough)])
            while True:  # a lower ceiling may lower the excess, and so itself again
                excess = self._excess(ceiling)
                bounds = np.minimum(tops + excess[boxes.depths], caps)
                before, ceiling = ceiling, float(min(ceiling, max(settled, bounds.max())))
                if self.excess.shape[1] == 1 or not 0 < ceiling < before * (1 - rtol):
                    break
            is_open = (bounds > enough) & (boxes.depths + 1 < len(excess))
            settled = max(settled, bounds[~is_open].max(initial=-np.inf))
            if not is_open.any() or self.spent >= self.budget or self.stop(self.spent):
                return Enclosure(seen, max(seen, ceiling), where)
            ranked, count = np.flatnonzero(is_open), self.batch
            if len(ranked) > count:
                ranked = ranked[np.argpartition(-bounds[ranked], count)]
            new, rest = self._split(boxes.take(ranked[:count])), ranked[count:]
            while len(new.depths) <= self.cheap and (excess[new.depths.max() : -1] > atol).any():
                new = self._split(new)
            boxes, tops, caps = boxes.take(rest), tops[rest], caps[rest]
            values, angles = self.probe(new)

    def _caps(self, boxes: Boxes, tops: Floats, enough: float) -> Floats:
        """The sharper bounds, where so many boxes are open that they are worth their cost."""
        caps = np.full(len(tops), np.inf)
        if self.sharper and (own := tops + self.excess[boxes.depths, 0] > enough).sum() > CROWD:
            caps[own] = self.sharper(boxes.take(own))
        return caps

    def below(self, boxes: Boxes, level: float, ceiling: float) -> Floats:
        """The opposite corners, (2, boxes, q), of parts of `boxes` where quantity <= `level`."""
        found, by_depth = [], self._excess(ceiling)
        while len(boxes.depths):
            values, excess = self.probe(boxes)[0], by_depth[boxes.depths]
            inside = values.max(axis=1) + excess <= level
            found.append(boxes.take(inside))
            unsure = ~inside & (values.min(axis=1) - excess <= level)
            unsure &= boxes.depths + 1 < len(by_depth)
            if self.spent + 2 * self._price * unsure.sum() > self.budget or self.stop(self.spent):
                break
            boxes = self._split(boxes.take(unsure))
        centres, depths = map(np.concatenate, zip(*found, strict=True))
        return np.array([centres - self.halves[depths], centres + self.halves[depths]]) * self.span
