"""Local features of a function of one input: a peak, a jump or a kink."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import ClassVar, Self

import numpy as np

from mintorus.gp.data import Data
from mintorus.gp.model import Columns, Context, Term
from mintorus.runtime.arrays import TAU, Complexes, Floats, Ints
from mintorus.torus.evaluation import design_matrix
from mintorus.torus.frequencies import Space
from mintorus.torus.groups import Group

PEAK, JUMP, KINK = 0, 1, 2  # how many times a localised kernel is integrated to make each
NAMES = ("peak", "jump", "kink")
# The least width of each, as a share of the gap between samples that it lies in. The samples do not
# say where in its gap a jump is, so it takes up the whole gap.
NARROWEST = (0.3, 0.2, 0.06)
ORDERS = np.arange(-4, 6)  # the derivatives of the kernel that shape a feature; or its integrals
HIGHEST = 2048  # frequency
FEATURE_COST = 3.0
SIDES = 0.04  # of its gap: the width of a plateau's sides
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
    highest: ClassVar[int] = HIGHEST
    order: int
    anchor: float
    gap: float
    group: Group = field(default_factory=Group)
    unplaced: bool = False  # whether the error bars let it lie anywhere in its gap

    @classmethod
    def at(cls, order: int, anchor: float, gap: float, width: float, group: Group) -> Feature:
        """A first guess, of unit size."""
        return cls(np.array([0, -3, 2, 1, 0, math.log(width), -3]), order, anchor, gap, group, True)

    @property
    def cost(self) -> float:
        return FEATURE_COST + bool(self.group) + math.log(TAU / self.gap) * (self.order != PEAK)

    @property
    def is_peak(self) -> bool:
        """So is a jump that is outweighed by its own derivative."""
        return self.order == PEAK or (self.order == JUMP and bool(self.parameters[1] > 0))

    def hyperprior(self) -> tuple[Floats, Floats]:
        if self.order == PEAK:
            place, width = (self.parameters[4], 2.5), (math.log(0.12), 1.0)
        else:
            place, width = (0.0, self.gap / 2), (math.log(self.gap / 10), 2.0)
        table = [(0.0, 2.5), (-3.0, 3.5), (2.0, 1.5), (0.0, 4.0), place, width, (-3.0, 3.0)]
        means, deviations = np.transpose(table)
        return means, deviations

    def scaled(self, factor: float) -> Self:
        return self

    def pruned(self, columns: Columns, gains: Floats) -> Term | None:
        return self if gains.clip(0).sum() > 4 * self.cost else None

    def position(self, centre: Floats) -> float:
        return float(self.anchor + self.parameters[4] + centre[0] * bool(self.group.reflections))

    def columns(self, context: Context) -> Columns:
        data, shape = context.data, self.parameters[4:7]
        place = self.position(context.centre)
        gap = spacing_at(data, place)
        if self.order == JUMP:  # or it would creep up to a sample, where it may be sharper
            gap = float(np.ptp(gap_around(data, place)))
        gap = gap if self.order == PEAK else min(gap, self.gap)
        least, (width, tails) = (
            max(NARROWEST[self.order] * gap, 6 / self.highest),
            np.exp(shape[1:]),
        )
        fall = min(max(2 - context.floor / 2, 10), 22)  # of the spectrum's logarithm, at its end
        top = min(math.sqrt(2 * fall + tails * fall**2) / width, math.sqrt(2 * fall) / least)
        space = up_to(min(1.2 * top, self.highest), data.samples.domain.even)
        orders = ORDERS[ORDERS >= 0] if self.order == PEAK else ORDERS
        k = space.modes[:, 0]

        def spectrum(shape: Floats) -> Complexes:
            taper = kernel(k * math.exp(shape[1]), math.exp(shape[2])) * kernel(k * least)
            return taper * np.exp(-1j * k * (self.anchor + shape[0]))

        now = spectrum(shape)
        factors = shapes(k, np.abs(now), orders, self.order)

        def motion(weights: Floats) -> Floats:
            steps = STEP * np.array([[math.hypot(least, width)], [1], [1]])
            changes = np.array([spectrum(shape + each) - now for each in steps * np.eye(3)]) / steps
            moved = symmetrised(space, changes * (weights @ factors), self.group, context.centre)
            return np.pad(moved.T, [(4, len(self.parameters) - 7), (0, 0)])

        columns = symmetrised(space, factors * now, self.group, context.centre)
        beyond = orders + self.order
        slopes = np.zeros((len(self.parameters), len(orders)))
        slopes[:4] = [np.ones(len(orders)), beyond > 0, -(beyond - 1).clip(0), -(-beyond).clip(0)]
        logs = self.parameters @ slopes
        return Columns(space, columns, logs, slopes, motion, bool(self.group.reflections))

    def shifted(
        self, data: Data, centre: Floats, own: Columns, weights: Floats
    ) -> tuple[Space, Floats]:
        """The deviation of a jump that may be anywhere in its gap, as a polynomial.

        No sample can tell where, so it adds to the posterior's as it is. The `weights` of its `own`
        columns give the height. A jump that is wider than its gap has none.
        """
        assert own.space
        ends = gap_around(data, self.position(centre))
        rise = np.diff(design_matrix(own.space, ends[:, None]), axis=0) @ own.combine(weights)
        rise /= max(1 - float(np.ptp(ends)) / TAU, 0.5)  # which the sawtooth's own slope took off
        sharpness = math.exp(-((2 * math.exp(self.parameters[5]) / np.ptp(ends)) ** 4))
        unsigned = Group(  # or an image in the same gap could cancel it
            tuple(each._replace(sign=1) for each in self.group.reflections),
            tuple(each._replace(sign=1) for each in self.group.repeats),
        )
        space, unit = plateau(data, ends, sharpness / math.sqrt(3), unsigned, centre, self.highest)
        return space, unit * rise


def plateau(
    data: Data, ends: Floats, height: float, group: Group, centre: Floats, highest: int = HIGHEST
) -> tuple[Space, Floats]:
    """The polynomial that has this `height` between two angles, and at their images, or else 0."""
    gap, middle = float(np.ptp(ends)), ends.mean() - centre[0] * bool(group.reflections)
    width = max(SIDES * gap, 6 / highest)
    space = up_to(min(6 / width, highest), data.samples.domain.even)
    k, length = space.modes[:, 0], gap * (1 - 2 * SIDES)
    box = length / np.pi * np.sinc(k * length / TAU) / (1 + (k == 0)) * kernel(k * width)
    amplitudes = height * (1 + len(space.even)) * box * np.exp(-1j * k * middle)
    return space, symmetrised(space, amplitudes[None], group, centre)


def kernel(scaled: Floats, tails: float = 0.0) -> Floats:
    """The localised kernel's spectrum, at frequencies times its width."""
    return np.exp(-(scaled**2) / (1 + np.sqrt(1 + tails * scaled**2)))


def shapes(k: Ints, taper: Floats, orders: Ints, lead: int) -> Complexes:
    """(i k)^order for each of `orders`, scaled for a kernel with the spectrum `taper`, or each.

    A jump has height 1, and a kink changes the slope by 1. The other columns of a peak or a jump
    are no higher than 1, and those of a kink no higher than its width.
    """
    sizes = np.maximum(k, 1.0) ** orders[:, None] * (k > 0)
    heights = np.where(orders >= 0, taper @ sizes.T + np.finfo(float).tiny, np.pi)
    if lead == KINK:
        heights = heights * np.where(orders >= -1, taper.sum(axis=-1, keepdims=True), 1)
    return (1j**orders / heights)[..., None] * sizes


def symmetrised(space: Space, amplitudes: Complexes, group: Group, centre: Floats) -> Floats:
    """The coefficients of each row of `amplitudes` plus its images, one to a column."""
    if group.repeats:
        amplitudes = amplitudes * group.allows(space.modes) * group.strides(1)
    for _, sign in group.reflections[:1]:
        amplitudes = amplitudes + sign * amplitudes.conj()
        amplitudes *= np.exp(-1j * space.modes[:, 0] * centre[0])
    return amplitudes.conj().view(float)[:, space.slot_index].T


def gap_around(data: Data, angle: float) -> Floats:
    """The nearest samples on either side."""
    nodes = data.nodes
    angle = abs((angle + np.pi) % TAU - np.pi) if data.samples.domain.even else angle % TAU
    after = np.searchsorted(nodes, angle).clip(1, len(nodes) - 1)
    return nodes[after - 1 : after + 1]


def spacing_at(data: Data, angle: float) -> float:
    """The distance between samples near `angle`. It is each gap's length at that gap's middle."""
    nodes = data.nodes
    middles, gaps = (nodes[1:] + nodes[:-1]) / 2, np.diff(nodes)
    if data.samples.domain.even:
        return float(np.interp(abs((angle + np.pi) % TAU - np.pi), middles, gaps))
    return float(np.interp(angle, middles[1:], gaps[1:], period=TAU))


def up_to(top: float, even: tuple[int, ...]) -> Space:
    """The frequencies up to at least `top`. There are few such spaces, so transforms are reused."""
    return _space(math.ceil(2 ** (math.ceil(2 * math.log2(max(top, 8))) / 2)), even)


@lru_cache(maxsize=32)
def _space(top: int, even: tuple[int, ...]) -> Space:
    return Space(np.arange(top + 1)[:, None], even)
