"""Local features of a function of one input: a peak, a jump or a kink."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import ClassVar, Self

import numpy as np
from scipy.special import gammaln

from mintorus.gp.data import Data
from mintorus.gp.groups import Group
from mintorus.gp.model import Columns, Context, Term
from mintorus.runtime.arrays import TAU, Complexes, Floats
from mintorus.torus.frequencies import Space

PEAK, JUMP, KINK = 0, 1, 2  # how many times a localised kernel is integrated to make each
NAMES = ("peak", "jump", "kink")
# The least width of each, as a share of the gap between samples that it lies in. The samples do not
# say where in its gap a jump is, so it takes up the whole gap.
NARROWEST = (0.3, 0.2, 0.06)
ORDERS = np.arange(-4, 6)  # the derivatives of the kernel that shape a feature; or its integrals
HIGHEST = 2048  # frequency
FEATURE_COST = 3.0
STEP = 1e-6  # of a finite difference


@dataclass(frozen=True, eq=False)
class Feature(Term):
    """A localised kernel, integrated `order` times, and its neighbours among the `ORDERS`.

    The kernel's spectrum is exp(-(sqrt(1 + tails (k width)^2) - 1) / tails): Gaussian for small
    tails, and Poisson's kernel for large ones. The parameters are the log variance of the leading
    column; the log ratio of the variance of the first derivative to that; the fall for each further
    derivative, and for each integral; the position, as an angle from `anchor`; the log width; and
    the log tails. With a `group`, the feature has its images, and `anchor` is from the centre.
    """

    kind: ClassVar[str] = "feature"
    order: int
    anchor: float
    gap: float
    group: Group = field(default_factory=Group)

    @classmethod
    def at(
        cls, order: int, anchor: float, gap: float, width: float, size: float, group: Group
    ) -> Feature:
        """A first guess, with a leading weight of this `size`."""
        start = [2 * math.log(size), -3.0, 2.0, 1.0, 0.0, math.log(width), -4.0]
        return cls(np.array(start), order, anchor, gap, group)

    @property
    def cost(self) -> float:
        return FEATURE_COST + math.log(TAU / self.gap / (1 + bool(self.group))) * (self.order > 0)

    def hyperprior(self) -> tuple[Floats, Floats]:
        if self.order == PEAK:
            place, width = (self.parameters[4], 2.5), (math.log(0.12), 1.0)
        else:
            place, width = (0.0, self.gap / 2), (math.log(self.gap / 20), 2.0)
        table = [(0.0, 3.0), (-2.0, 4.0), (2.0, 1.5), (0.0, 4.0), place, width, (-3.0, 3.0)]
        means, deviations = np.transpose(table)
        return means, deviations

    def scaled(self, factor: float) -> Self:
        return self

    def pruned(self, columns: Columns, gains: Floats) -> Term | None:
        return self if gains.clip(0).sum() > 4 * self.cost else None

    def position(self, centre: Floats) -> float:
        return float(self.anchor + self.parameters[4] + centre[0] * bool(self.group.reflections))

    def columns(self, context: Context) -> Columns:
        data, shape = context.data, self.parameters[4:]
        least = max(
            NARROWEST[self.order] * gap_at(data, self.position(context.centre)), 6 / HIGHEST
        )
        least = min(least, NARROWEST[self.order] * self.gap) if least > 6 / HIGHEST else least
        width, tails = math.hypot(least, math.exp(shape[1])), math.exp(shape[2])
        fall = min(max(12 - context.floor / 2, 15), 25)  # of the spectrum's logarithm, at its end
        top = math.sqrt(2 * fall + tails * fall**2) / width
        space = up_to(min(top, HIGHEST), data.samples.domain.even)
        orders = ORDERS[ORDERS >= 0] if self.order == PEAK else ORDERS
        k = space.modes[:, 0]
        # Each derivative is scaled to a height of about 1, as is the feature's lead.
        shapes = powers(k, orders, width, self.order)

        def basis(shape: Floats, shapes: Complexes) -> Floats:
            taper = kernel(k * math.hypot(least, math.exp(shape[1])), math.exp(shape[2]))
            shifted = taper * np.exp(-1j * k * (self.anchor + shape[0]))
            return symmetrised(space, shapes * shifted, self.group, context.centre)

        columns = basis(shape, shapes)

        def motion(weights: Floats) -> Floats:
            total, now = (weights @ shapes)[None], columns @ weights
            changes = np.zeros((len(self.parameters), space.size))
            for i, unit in enumerate(np.eye(3) * STEP * [[width], [1], [1]]):
                changes[4 + i] = (basis(shape + unit, total)[:, 0] - now) / unit[i]
            return changes

        beyond = orders + self.order
        slopes = np.zeros((len(self.parameters), len(orders)))
        slopes[:4] = [np.ones(len(orders)), beyond > 0, -(beyond - 1).clip(0), -(-beyond).clip(0)]
        logs = self.parameters @ slopes
        return Columns(space, columns, logs, slopes, motion, bool(self.group.reflections))


def kernel(scaled: Floats, tails: float = 0.0) -> Floats:
    """The localised kernel's spectrum, at frequencies times its width."""
    return np.exp(-(scaled**2) / (1 + np.sqrt(1 + tails * scaled**2)))


def powers(k: np.ndarray, orders: np.ndarray, width: float, lead: int) -> Complexes:
    """(i k)^order for each of `orders`, scaled so that the feature has about unit size."""
    above = (orders + lead).clip(0)
    sizes = width ** (above + (lead == PEAK)) * np.exp(-gammaln(orders.clip(0) + 1) / 2)
    factors = 1j**orders * sizes / np.pi * (math.sqrt(TAU) if lead == PEAK else 1)
    return factors[:, None] * np.maximum(k, 1.0) ** orders[:, None] * (k > 0)


def symmetrised(space: Space, amplitudes: Complexes, group: Group, centre: Floats) -> Floats:
    """The coefficients of each row of `amplitudes` plus its images, one to a column."""
    if group.repeats:
        amplitudes = amplitudes * group.allows(space.modes) * group.strides(1)
    for _, sign in group.reflections[:1]:
        amplitudes = amplitudes + sign * amplitudes.conj()
        amplitudes *= np.exp(-1j * space.modes[:, 0] * centre[0])
    return amplitudes.conj().view(float)[:, space.slot_index].T


def gap_at(data: Data, angle: float) -> float:
    """The distance between the samples on either side of `angle`."""
    nodes = data.nodes
    after = np.searchsorted(nodes, angle % TAU).clip(1, len(nodes) - 1)
    return float(nodes[after] - nodes[after - 1])


def up_to(top: float, even: tuple[int, ...]) -> Space:
    """The frequencies up to at least `top`. There are few such spaces, so transforms are reused."""
    return _space(math.ceil(2 ** (math.ceil(2 * math.log2(max(top, 8))) / 2)), even)


@lru_cache(maxsize=32)
def _space(top: int, even: tuple[int, ...]) -> Space:
    return Space(np.arange(top + 1)[:, None], even)
