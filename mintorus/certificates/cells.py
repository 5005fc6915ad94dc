"""From bounds at points to bounds over the whole domain, by halving cells.

A quantity that is bounded at a cell's probes (its centre, or its corners) is bounded throughout
the cell by their largest value plus an *excess* that depends only on the cell's size.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from mintorus.runtime.arrays import TAU, Floats, Ints
from mintorus.runtime.progress import report
from mintorus.torus.domain import Domain
from mintorus.torus.extrema import Enclosure
from mintorus.torus.geometry import wrap

RTOL = 0.005  # the search ends when the bound is this close to a value that was seen
ROUNDS = 64  # the budget is spent in about half this many batches, worst cells first
FEWEST_CELLS = 32  # in a batch; a band at fewer points takes nearly as long
ROUNDING = 1e-9  # covers the sums here, and the tolerance to which a band's programs are solved
FIRST_DEPTH = 7
HALVINGS = 40  # of each input; beyond it the cells' centres are no longer distinct numbers


def spread_angles(domain: Domain, count: int) -> Floats:
    """Evenly spread points that lie on no grid: multiples of one irrational step per input."""
    steps = 2 ** (np.arange(1, domain.q + 1) / (domain.q + 1))
    return np.outer(np.arange(1, count + 1), steps) % 1 * spans(domain)


def spans(domain: Domain) -> Floats:
    """The range of each input's angle."""
    return np.array([np.pi if entry.interval else TAU for entry in domain.inputs])


class _Cells(NamedTuple):
    centres: Floats  # as fractions of each input's span, so that halving is exact
    depths: Ints

    def take(self, index: Any) -> _Cells:
        return _Cells(self.centres[index], self.depths[index])


class Subdivision:
    """Halves the domain, each time across the input with the largest `weights` times width.

    For rows of half-widths, `excess` gives columns of bounds, each a fixed part plus a multiple of
    the quantity's supremum; the first has no such multiple. After `budget` probes the search stops,
    with an answer that is valid but looser. So it does once `exhausted` says so.
    """

    def __init__(
        self,
        domain: Domain,
        quantity: Callable[[Floats], Floats],
        excess: Callable[[Floats], tuple[Floats, Floats]],
        weights: Floats,
        corners: bool,
        budget: int,
        exhausted: Callable[[], bool],
    ) -> None:
        self.domain, self.quantity, self.budget = domain, quantity, budget
        self.exhausted = exhausted
        self.span = spans(domain)
        halves = [np.full(domain.q, 0.5)]
        while halves[-1].min() > 0.5**HALVINGS:
            widest = (weights * self.span * halves[-1]).argmax()
            halves.append(halves[-1] / np.where(np.arange(domain.q) == widest, 2, 1))
        self.halves = np.array(halves)
        self._fixed, self._gains = excess(self.halves * self.span)
        self.probes = np.array(list(product((-1, 1) if corners else (0,), repeat=domain.q)))
        self.spent, self._price = 0, max(1, len(self.probes) // 4)  # most corners were met before

    def _excess(self, ceiling: float) -> Floats:
        """For each depth, the least of the bounds on the excess."""
        if np.isinf(ceiling):
            return self._fixed[:, 0]
        return (self._fixed + self._gains * ceiling).min(axis=1)

    def _start(self) -> _Cells:
        cells = _Cells(self.halves[:1], np.zeros(1, int))
        for _ in range(FIRST_DEPTH):
            cells = self._split(cells)
        return cells

    def _split(self, cells: _Cells) -> _Cells:
        step = self.halves[cells.depths] - self.halves[cells.depths + 1]
        centres = np.vstack([cells.centres - step, cells.centres + step])
        return _Cells(centres, np.tile(cells.depths + 1, 2))

    def _divisible(self, cells: _Cells) -> np.ndarray:
        return cells.depths + 1 < len(self.halves)

    def _probe(self, cells: _Cells) -> tuple[Floats, Floats]:
        """The quantity at each cell's probes, (cells, probes), and the angles of the largest."""
        places = cells.centres[:, None] + self.halves[cells.depths, None] * self.probes
        angles = wrap(places.reshape(-1, self.domain.q) * self.span)
        back: Any = slice(None)
        if len(self.probes) > 1:  # neighbours share their corners
            angles, back = np.unique(angles, axis=0, return_inverse=True)
        values = self.quantity(angles)
        self.spent += len(places) * self._price
        report("searching the domain", min(self.spent, self.budget), self.budget)
        return values[back].reshape(len(places), -1), angles[values.argmax()]

    def first_look(self) -> float:
        """The largest value in the first round of `supremum`, whose bound is never below it."""
        return float(self._probe(self._start())[0].max())

    def supremum(self) -> Enclosure:
        """The largest value seen, a bound on all, and where the first was seen."""
        new = self._start()
        cells, tops = new.take(slice(0)), np.zeros(0)
        seen, where, settled, ceiling = -np.inf, new.centres[0], -np.inf, np.inf
        while True:
            values, angles = self._probe(new)
            if values.max() > seen:
                seen, where = float(values.max()), angles
            cells = _Cells(np.r_[cells.centres, new.centres], np.r_[cells.depths, new.depths])
            tops, before = np.r_[tops, values.max(axis=1)], np.inf
            while True:  # a lower ceiling may lower the excess, and so itself again
                bounds = tops + self._excess(ceiling)[cells.depths]
                before, ceiling = ceiling, float(min(ceiling, max(settled, bounds.max())))
                if ceiling >= before * (1 - RTOL) or ceiling <= 0:
                    break
            unsettled = (bounds > seen * (1 + RTOL)) & self._divisible(cells)
            settled = max(settled, bounds[~unsettled].max(initial=-np.inf))
            if not unsettled.any() or self.spent >= self.budget or self.exhausted():
                return Enclosure(seen, max(seen, ceiling) * (1 + ROUNDING), where)
            ranked = np.flatnonzero(unsettled)[np.argsort(-bounds[unsettled])]
            count = max(self.budget // ROUNDS // self._price, FEWEST_CELLS)
            worst, rest = np.split(ranked, [count])
            new, cells, tops = self._split(cells.take(worst)), cells.take(rest), tops[rest]

    def below(self, level: float, ceiling: float) -> tuple[Floats, Floats]:
        """The opposite corners, in the user's x, of boxes where the quantity is <= `level`."""
        cells, found = self._start(), []
        by_depth = self._excess(ceiling)
        while len(cells.depths):
            values, excess = self._probe(cells)[0], by_depth[cells.depths]
            inside = values.max(axis=1) + excess <= level
            found.append(cells.take(inside))
            unsure = ~inside & (values.min(axis=1) - excess <= level) & self._divisible(cells)
            if self.spent + 2 * self._price * unsure.sum() > self.budget:
                break
            cells = self._split(cells.take(unsure))
        centres, depths = map(np.concatenate, zip(*found, strict=True))
        ends = [centres - self.halves[depths], centres + self.halves[depths]]
        low, high = np.sort(self.domain.from_angles(np.array(ends) * self.span), axis=0)
        return _joined(low, high) if self.domain.q == 1 and len(low) else (low, high)


def _joined(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Disjoint intervals in order, with those that touch made one."""
    low, high = np.sort(low, axis=0), np.sort(high, axis=0)
    apart = low[1:, 0] > high[:-1, 0]
    return low[np.r_[True, apart]], high[np.r_[apart, True]]


@dataclass(frozen=True, eq=False)
class Region:
    """Where the error is proved to be at most `tolerance`.

    It is so throughout each box from a row of `low` to that of `high`, in the user's x. The boxes
    fill the region from inside; `contains` decides single points, up to its very edge.
    """

    domain: Domain = field(repr=False)
    tolerance: float
    low: Floats
    high: Floats
    _error_bound: Callable[[Any], Floats] = field(repr=False)

    @property
    def share(self) -> float:
        """The fraction of the domain that the boxes cover."""
        turns = [2 if entry.interval else TAU for entry in self.domain.inputs]
        sides = (self.high - self.low) / (self.domain.per_radian * turns)
        return min(float(sides.prod(axis=1).sum()), 1.0)

    def contains(self, x: Any) -> np.ndarray:
        return self._error_bound(x) <= self.tolerance

    def summary(self) -> dict[str, Any]:
        boxes = {"low": self.low.tolist(), "high": self.high.tolist()}
        return {"tolerance": self.tolerance, "share": self.share, **boxes}

    def __str__(self) -> str:
        share = np.floor(1000 * self.share + 1e-9) / 10
        return f"The error is at most {self.tolerance:g} on at least {share:g}% of the domain."
