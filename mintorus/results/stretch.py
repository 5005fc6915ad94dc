"""The whole fit along a stretch of its one column: its highs and lows, and where it has a value.

A trend, several periods or a wrapped value leave no one period to search. So the fit is sampled
finely against its shortest wave, and each bracket is closed by Chandrupatla's methods.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mintorus.errors import InputError
from mintorus.results.fit import Fit
from mintorus.runtime.arrays import Floats
from mintorus.runtime.limits import require_within
from mintorus.torus.wrapping import centred

NODES_PER_WAVE = 32
MOST_NODES = 10_000_000
# In steps of the grid. A level top cannot be placed better than the root of the rounding error.
TOLERANCES = {"xatol": 1e-7, "xrtol": 0.0}


class Stretch:
    """The fit from `low` to `high`, with any side terms at their mean."""

    def __init__(self, fit: Fit, low: float, high: float) -> None:
        domain, modes = fit.samples.domain, fit.polynomial.space.modes
        if domain.even:
            raise InputError(f"{domain.names[0]!r} has no period, and is searched whole.")
        cycles = [np.abs(modes @ domain.rates).max(), domain.rates.max()]
        if fit.trend:
            basis = fit.trend.basis
            cycles.append(basis.count / (2 * (basis.high - basis.low)))
        wanted = NODES_PER_WAVE * max(cycles) * (high - low)
        require_within(wanted, MOST_NODES, "points to search", "Take a shorter stretch.")
        self.fit, self.low, self.steps = fit, low, max(math.ceil(wanted), NODES_PER_WAVE)
        self.step = (high - low) / self.steps

    def turning_points(self) -> tuple[Floats, np.ndarray]:
        """The local extrema in rising order of x, and which of them are maxima."""
        places, highest = self._turns()
        inside = self._inside(places)
        return self._x(places[inside]), highest[inside]

    def crossings(self, level: float) -> Floats:
        """Every x at which the fit passes through `level`, in rising order."""
        from scipy.optimize.elementwise import find_root

        nodes = np.union1d(self._nodes(), self._turns()[0])  # The fit is monotone between them.
        gaps = self._rise(nodes, level)
        jumps = np.abs(np.diff(gaps)) > (self.fit.samples.value_period or np.inf) / 2
        before = np.flatnonzero((np.sign(gaps[:-1]) * np.sign(gaps[1:]) < 0) & ~jumps)
        found = _closed(find_root, self._rise, (nodes[before], nodes[before + 1]), level)
        places = np.union1d(found, nodes[gaps == 0])
        return self._x(places[self._inside(places)])

    def _turns(self) -> tuple[Floats, np.ndarray]:
        from scipy.optimize.elementwise import find_minimum

        nodes = self._nodes()
        values = self.fit(self._x(nodes))
        steps = self._shortest(np.diff(values))
        moving = np.flatnonzero(np.abs(steps) > 2 * self.fit.polynomial.rounding)
        turning = np.flatnonzero(np.diff(np.sign(steps[moving])))
        up, down = moving[turning], moving[turning + 1]
        highest = steps[up] > 0

        def depth(places: Floats, top: Floats, sign: Floats) -> Floats:
            return sign * self._rise(places, top)

        bracket = nodes[up], nodes[up + 1], nodes[down + 1]
        return _closed(find_minimum, depth, bracket, values[up + 1], 1 - 2.0 * highest), highest

    def _nodes(self) -> Floats:
        """Places count steps from `low`. Two more at each end bracket what lies near it."""
        return np.arange(-2.0, self.steps + 3)

    def _inside(self, places: Floats) -> np.ndarray:
        slack = 1000 * TOLERANCES["xatol"]
        return (places >= -slack) & (places <= self.steps + slack)

    def _x(self, places: Floats) -> Floats:
        return self.low + self.step * places

    def _rise(self, places: Floats, level: Any) -> Floats:
        return self._shortest(self.fit(self._x(places)[:, None]) - level)

    def _shortest(self, differences: Floats) -> Floats:
        period = self.fit.samples.value_period
        return centred(differences, period) if period else differences


def _closed(
    method: Callable[..., Any],
    function: Callable[..., Floats],
    bracket: tuple[Floats, ...],
    *arguments: Any,
) -> Floats:
    """Rounding can spoil a bracket that is all but closed, and its second point then serves."""
    if not len(bracket[0]):
        return bracket[0]
    found = method(function, bracket, args=arguments, tolerances=TOLERANCES).x
    return np.where(np.isfinite(found), found, bracket[1])
