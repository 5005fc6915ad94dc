"""Terms that are alike all round the torus: an envelope, single lines, and a table of variances."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cache
from typing import ClassVar, Self

import numpy as np

from mintorus.gp.envelope import Envelope, envelope_of
from mintorus.gp.model import LEVEL_DEVIATION, Columns, Context, Term
from mintorus.runtime.arrays import Floats, Ints
from mintorus.torus.frequencies import Space, coefficient_places
from mintorus.torus.groups import Group

SPLINE_DECAY = 4.0  # a cubic spline is the best guess when variances fall as k^-4
SYMMETRY_COST = 2.0  # odds of about 1 to 7 for each symmetry
PLAIN_COST = -1.5  # most functions have some part that is neither symmetric nor a line
FREE = 100.0  # a variance, in units of the data's, that leaves a weight all but free


@dataclass(frozen=True, eq=False)
class Stationary(Term):
    """Waves with the symmetries of `group`, whose variances follow an `Envelope`.

    Past a grid's Nyquist frequency the data cannot tell how fast the spectrum falls. It falls at
    least as a cubic spline's does, or the fit would ripple between the grid's lines.
    It has the given `modes`, or else all that matter.
    """

    kind: ClassVar[str] = "stationary"
    q: int
    even: tuple[int, ...]
    group: Group = field(default_factory=Group)
    modes: Ints | None = None

    @property
    def envelope(self) -> Envelope:
        return envelope_of(self.q, self.even)

    @property
    def cost(self) -> float:
        orders = [max(repeat.order - 1, 1) for repeat in self.group.repeats]
        count = len(self.group.reflections) + len(orders)
        return SYMMETRY_COST * count + 2 * math.log(math.prod(orders)) if count else PLAIN_COST

    def hyperprior(self) -> tuple[Floats, Floats]:
        return self.envelope.means + self._stretch(), self.envelope.deviations

    def _stretch(self) -> Floats:
        """What the repeats add to the parameters of the function that is repeated."""
        change = np.zeros(len(self.parameters))
        if self.group.repeats:
            change[self.envelope.widths] = np.log(self.group.strides(self.q))
        return change

    def _modes(self, context: Context) -> Ints:
        if self.modes is not None:
            return self.modes
        strides = self.group.strides(self.q) if self.group.repeats else np.ones(self.q, int)
        count = context.size // (1 if len(self.even) == self.q else 2)
        strongest = self.envelope.strongest(self.parameters - self._stretch(), count, context.floor)
        odd = any(each.sign < 0 for each in self.group.reflections)  # which cancels some modes
        if len(strongest) > 4 * self.q and not odd:
            return strides * strongest[strongest.any(axis=1)]
        lowest = np.vstack([k * np.eye(self.q, dtype=int) for k in (1, 2)])
        return Space(strides * np.vstack([strongest, lowest, 0 * lowest]), self.even).modes[:-1]

    def columns(self, context: Context) -> Columns:
        modes = self._modes(context)
        if self.group.reflections:  # in one order, so that their orbits are worked out once
            modes = modes[np.lexsort(modes.T)]
        space, basis, modes = self.group.basis(modes, self.even, context.centre)
        past = np.maximum(np.abs(modes) / context.data.nyquist, 1)
        # Each mode's variance is the least of those read at these places, less their falls.
        places, falls = modes[None].astype(float), np.zeros((1, len(modes)))
        if past.max(initial=1) > 1:
            places = np.stack([modes, modes / past])
            falls = np.vstack([falls, SPLINE_DECAY * np.log(past).sum(axis=1)])

        def readings(parameters: Floats) -> Floats:
            return self.envelope(parameters, np.concatenate(places)).reshape(falls.shape) - falls

        def logs_at(parameters: Floats) -> Floats:
            return readings(parameters).min(axis=0)

        read = readings(self.parameters)
        least = read.argmin(axis=0), np.arange(len(modes))
        logs, slopes = read[least], self.envelope.slopes(self.parameters, places[least])
        mirrored = bool(self.group.reflections)
        return Columns(space, basis, logs, slopes, mirrored=mirrored, bounded=True, logs_at=logs_at)

    def pruned(self, columns: Columns, gains: Floats) -> Term | None:
        return self if gains.sum() > 2 * (self.cost + SYMMETRY_COST) else None


@dataclass(frozen=True, eq=False)
class Lines(Term):
    """Single `modes` that stand out of the spectrum. Each has a log variance of its own."""

    kind: ClassVar[str] = "lines"
    modes: Ints
    group: Group = field(default_factory=Group)

    @property
    def cost(self) -> float:
        return float(line_costs(self.modes).sum())

    def hyperprior(self) -> tuple[Floats, Floats]:
        ones = np.ones(len(self.parameters))
        return -LEVEL_DEVIATION / 4 * ones, LEVEL_DEVIATION / 3 * ones

    def scaled(self, factor: float) -> Self:
        return self

    def columns(self, context: Context) -> Columns:
        even = context.data.samples.domain.even
        space, basis, modes = self.group.basis(self.modes, even, context.centre)
        slopes = (self.modes[:, None] == modes).all(axis=2).astype(float)
        mirrored = bool(self.group.reflections)
        return Columns(space, basis, self.parameters @ slopes, slopes, None, mirrored)

    def pruned(self, columns: Columns, gains: Floats) -> Term | None:
        kept = columns.slopes @ gains > line_costs(self.modes)
        if kept.all():
            return self
        fewer = replace(self, parameters=self.parameters[kept], modes=self.modes[kept])
        return fewer if kept.any() else None


def line_costs(modes: Ints) -> Floats:
    """Minus the log prior chance of a line at each mode. It falls as a power of each frequency."""
    return np.sum(1.3 * np.log1p(np.abs(modes)) + (modes != 0), axis=1)


@dataclass(frozen=True, eq=False)
class Tabulated(Term):
    """Given `variances`, of the cosine and the sine of each of the canonical `modes`.

    With a parameter, they are all multiplied by its exponential. A zero leaves its wave out.
    """

    kind: ClassVar[str] = "tabulated"
    modes: Ints
    variances: Floats
    group: Group = field(default_factory=Group)

    @classmethod
    def free(cls, modes: Ints, group: Group | None = None, variance: float = FREE) -> Tabulated:
        return cls(np.zeros(0), modes, np.full((len(modes), 2), variance), group or Group())

    def hyperprior(self) -> tuple[Floats, Floats]:
        return np.zeros(len(self.parameters)), np.full(len(self.parameters), LEVEL_DEVIATION)

    def columns(self, context: Context) -> Columns:
        even = context.data.samples.domain.even
        space, basis, modes = self.group.basis(self.modes, even, context.centre)
        places, variances = coefficient_places(space, self.modes), np.zeros(space.size + 1)
        variances[places] = self.variances
        variances = variances[:-1] if basis is None else variances[:-1] @ basis**2
        logs = np.log(np.maximum(variances, np.finfo(float).tiny)) + self.parameters.sum()
        return Columns(space, basis, logs, np.ones((len(self.parameters), len(modes))))


@dataclass(frozen=True, eq=False)
class Constant(Term):
    """The mean, which is all but free."""

    kind: ClassVar[str] = "constant"
    parameters: Floats = field(default_factory=lambda: np.zeros(0))

    def hyperprior(self) -> tuple[Floats, Floats]:
        return self.parameters, self.parameters

    def columns(self, context: Context) -> Columns:
        domain = context.data.samples.domain
        space = _constants(domain.q, domain.even)
        return Columns(space, None, np.log([FREE]), np.zeros((0, 1)))


@cache
def _constants(q: int, even: tuple[int, ...]) -> Space:
    return Space(np.zeros((1, q), int), even)
