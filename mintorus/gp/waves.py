"""Terms that are alike all round the torus: an envelope, single lines, and a table of variances."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import ClassVar, Self

import numpy as np

from mintorus.gp.envelope import Envelope, envelope_of
from mintorus.gp.model import LEVEL_DEVIATION, Columns, Context, Term
from mintorus.runtime.arrays import Floats, Ints
from mintorus.torus.frequencies import Space, coefficient_places
from mintorus.torus.groups import Group
from mintorus.torus.orbits import Orbits, Sums, symmetric_sums

SPLINE_DECAY = 4.0  # a cubic spline is the best guess when variances fall as k^-4
SYMMETRY_COST = 2.0  # odds of about 1 to 7 for each symmetry
PLAIN_COST = -1.5  # most functions have some part that is neither symmetric nor a line
FREE = 100.0  # a variance, in units of the data's, that leaves a weight all but free
CACHED_SHAPES = 64  # the searches of many fits ask for much the same few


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
        stretch = _stretch(self.group, self.q, self.even)
        return self.envelope.means + stretch, self.envelope.deviations

    def _strongest(self, context: Context) -> Sums:
        """The columns of the modes that matter, or of the lowest if next to none does."""
        envelope, count = self.envelope, context.size // (1 if len(self.even) == self.q else 2)
        repeated = self.parameters - _stretch(self.group, self.q, self.even)
        if self.q > 2:
            modes = envelope.strongest(repeated, count, context.floor)
            orbits, lowest = _candidates(self.group, modes, self.even)
        else:
            most = 1 << count.bit_length()
            reach = (
                envelope.reach(repeated, count, context.floor).tolist() if self.q > 1 else [count]
            )
            box = tuple(1 << int(each).bit_length() for each in reach)
            orbits, lowest = _cross(self.group, box, most, self.even)
        logs = envelope(self.parameters, orbits.modes)
        strong = logs > context.floor
        if (found := np.count_nonzero(strong)) >= count:  # the constant is one of the count
            strong = logs > np.partition(logs, -count)[-count]
        odd = any(each.sign < 0 for each in self.group.reflections)  # which cancels some modes
        if found < 4 * self.q or odd:
            strong |= lowest
        if not len(chosen := strong[orbits.sources].nonzero()[0]):
            return symmetric_sums(self.group, orbits.modes[strong], self.even, context.centre)
        return orbits.sums.take(chosen).about(context.centre)

    def columns(self, context: Context) -> Columns:
        if self.modes is None:
            sums = self._strongest(context)
        else:
            sums = symmetric_sums(self.group, self.modes, self.even, context.centre)
        logs, slopes = self._spectrum(sums.modes.astype(float), context.data.nyquist)
        return Columns(sums, None, logs, slopes, None, sums.reflected, True)

    def _spectrum(self, modes: Floats, nyquist: Floats) -> tuple[Floats, Floats]:
        """The lesser of two readings: at each mode, and at the Nyquist frequency less a fall."""
        past, count = np.abs(modes) / nyquist, len(modes)
        if past.max(initial=0) <= 1:
            return self.envelope.with_slopes(self.parameters, modes)
        past = np.maximum(past, 1)
        both = np.concatenate([modes, modes / past])
        logs, slopes = self.envelope.with_slopes(self.parameters, both)
        logs[count:] -= SPLINE_DECAY * np.log(past).sum(axis=1)
        least = np.arange(count) + count * (logs[count:] < logs[:count])
        return logs[least], slopes[:, least]

    def pruned(self, columns: Columns, gains: Floats) -> Term | None:
        return self if gains.sum() > 2 * (self.cost + SYMMETRY_COST) else None


@lru_cache(maxsize=CACHED_SHAPES)
def _stretch(group: Group, q: int, even: tuple[int, ...]) -> Floats:
    """What the repeats add to the parameters of the function that is repeated."""
    envelope = envelope_of(q, even)
    change = np.zeros(len(envelope.means))
    change[envelope.widths] = np.log(group.strides(q))
    return change


@lru_cache(maxsize=CACHED_SHAPES)
def _cross(
    group: Group, box: tuple[int, ...], count: int, even: tuple[int, ...]
) -> tuple[Orbits, np.ndarray]:
    """The candidates in a `box` that can be among the `count` strongest: a hyperbolic cross."""
    modes = np.arange(min(box[0], count))[:, None]
    if box[1:]:
        reach = np.minimum(count // (1 + modes[:, 0]), box[1])
        second = np.concatenate([np.arange(1 - each, each) for each in reach])
        modes = np.column_stack([np.repeat(modes, 2 * reach - 1), second])
    return _candidates(group, modes, even)


def _candidates(group: Group, modes: Ints, even: tuple[int, ...]) -> tuple[Orbits, np.ndarray]:
    """The orbits of `modes` and of the lowest ones, once repeated; and which are the lowest."""
    units = np.eye(modes.shape[1], dtype=int)
    modes = Space(np.vstack([modes, units, 2 * units, 0 * units]), even).modes[:-1]
    lowest = ((modes != 0).sum(axis=1) == 1) & (modes.max(axis=1) <= 2)
    return Orbits(group, group.strides(len(units)) * modes, even), lowest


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
        sums = symmetric_sums(self.group, self.modes, even, context.centre)
        slopes = (self.modes[:, None] == sums.modes).all(axis=2).astype(float)
        return Columns(sums, None, self.parameters @ slopes, slopes, None, sums.reflected)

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
        sums = symmetric_sums(self.group, self.modes, even, context.centre)
        space, basis = sums.expanded
        places, variances = coefficient_places(space, self.modes), np.zeros(space.size + 1)
        variances[places] = self.variances
        variances = variances[:-1] if basis is None else variances[:-1] @ basis**2
        logs = np.log(np.maximum(variances, np.finfo(float).tiny)) + self.parameters.sum()
        return Columns(sums, None, logs, np.ones((len(self.parameters), len(logs))))


@dataclass(frozen=True, eq=False)
class Constant(Term):
    """The mean, which is all but free."""

    kind: ClassVar[str] = "constant"
    parameters: Floats = field(default_factory=lambda: np.zeros(0))

    def hyperprior(self) -> tuple[Floats, Floats]:
        return self.parameters, self.parameters

    def columns(self, context: Context) -> Columns:
        domain = context.data.samples.domain
        return _constant(domain.q, domain.even)


@cache
def _constant(q: int, even: tuple[int, ...]) -> Columns:
    sums = symmetric_sums(Group(), np.zeros((1, q), int), even, np.zeros(q))
    return Columns(sums, None, np.log([FREE]), np.zeros((0, 1)))
