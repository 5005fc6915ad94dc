"""Peaks, jumps and kinks that a posterior suggests, near the samples that it predicts worst."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from mintorus.gp import features
from mintorus.gp.data import Data
from mintorus.gp.edges import Edge
from mintorus.gp.features import HIGHEST, JUMP, KINK, NARROWEST, PEAK, Feature
from mintorus.gp.model import Model, Proposal
from mintorus.gp.posterior import Posterior
from mintorus.gp.pursuit import DEPENDENT, SHORTLIST, forward_selection
from mintorus.gp.record.system import is_record
from mintorus.gp.tails import is_wild
from mintorus.gp.uneven import beats_uneven_noise
from mintorus.gp.warp import WarpedNoise
from mintorus.gp.waves import Stationary
from mintorus.runtime.arrays import TAU, Complexes, Floats, Ints
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.groups import Group
from mintorus.torus.phasors import phasors
from mintorus.torus.transforms import Grid

WIDTHS = (0.03, 0.06, 0.12, 0.25)  # radians, of the candidates that are not sharp
# A feature that is much weaker than the first may only patch its shape, which is yet to be fitted.
LEAST_SHARE = 0.15
MOST_ROWS = 3000  # a feature that so many rows do not show is left to the envelope
STEEP = 2.0  # a gap's rise, over those beside it, that suggests a jump; and half a deviation of y
HIDDEN = 4.0  # about how much more a jump gains once the envelope is free to be smooth
SWING = 1.25  # the range of a fit with features, over that of y
MOST_NODES = 2**23  # of the grid that checks it; a larger fit would be slow to use as well
SHAPE_COST = 2.0  # about what fitting a feature's position and width costs in evidence


def propose_features(posterior: Posterior, stated: Group) -> Iterator[Proposal]:
    """Models with more corners, or more peaks, with and without their images. They compete."""
    data, model, q = posterior.data, posterior.model, posterior.data.samples.q
    if not posterior.formed or not _may_have_features(model, data):
        return
    groups = {stated} | {t.group for t in model.terms if isinstance(t, Stationary) and q == 1}
    ordered = sorted(groups, key=lambda g: (g.generator_count, repr(g)))
    yield from _regrouped(model, ordered)
    scores, centre = np.abs(posterior.scores), model.centre.parameters
    if scores.max() ** 2 < min(len(scores) / 10, 10):  # none is predicted badly
        return
    worst = np.argsort(-scores.round(6), kind="stable")[:SHORTLIST]
    # In noise, one wild row is no feature. Such rows are candidates too, which are never added.
    wild = np.arange(len(data))[:, None] == np.repeat(worst, 2 * posterior.is_pinned)
    for axis in range(q):
        line = data.along(axis)
        space = features.up_to(min(6 * len(line.nodes), HIGHEST / 2), line.samples.domain.even)
        rows = line.operator(space).rows()
        for group, order in product(dict.fromkeys([ordered[0], ordered[-1]]), (JUMP, PEAK)):
            candidates = list(_candidates(line, worst[: SHORTLIST // 2], order, group, centre))
            if not candidates:
                continue
            amplitudes = _pairs(candidates, order, space.modes[:, 0])
            pairs = np.c_[rows @ features.symmetrised(space, amplitudes, group, centre), wild]
            costs = np.r_[
                [each.cost + SHAPE_COST for each in candidates], np.zeros(wild.shape[1] // 2)
            ]
            found = forward_selection(posterior, pairs, costs, LEAST_SHARE)
            chosen = zip(found.chosen, found.weights, strict=True) if found else ()
            added = [_shaped(candidates[i], w) for i, w in chosen if i < len(candidates)]
            if found and added:
                key = axis, group, *sorted((each.order, round(each.anchor, 2)) for each in added)
                more = _with(model.scaled(found.left), added, axis)
                yield Proposal(found.gain, key, more, competes=True, condition=_is_no_noise)


def propose_jumps(posterior: Posterior, first: Model) -> Iterator[Proposal]:
    """A fresh start with jumps in the steepest gaps.

    A fitted envelope can mimic a jump in a wide gap so well that no row is predicted badly. So
    these are judged under the `first` model, which is rough.
    """
    data = posterior.data
    if data.batches[1:] or not _may_have_features(first, data):
        return
    for axis in range(data.samples.q):
        line = data.along(axis)
        middles, gaps = _steep_gaps(line)
        if not len(gaps):
            continue
        # Bernoulli polynomials: a sawtooth that jumps by 1, and its integral.
        angles = line.points.angles[:, 0]
        images = (angles, -angles)[: 1 + len(line.samples.domain.even)]
        turns = np.subtract.outer(images, middles) % TAU / TAU - 0.5
        pairs = np.stack([-turns, np.pi / 12 - np.pi * turns**2], axis=-1).mean(axis=0)
        candidates = [
            Feature.at(JUMP, m, g, g / 10, Group()) for m, g in zip(middles, gaps, strict=True)
        ]
        costs = np.array([each.cost for each in candidates]) - HIDDEN
        pairs = pairs.reshape(len(data), -1)
        if found := forward_selection(Posterior(first, data), pairs, costs, LEAST_SHARE):
            added = map(_shaped, [candidates[i] for i in found.chosen], found.weights)
            fresh = _with(first.scaled(found.left), added, axis)
            yield Proposal(found.gain, ("jumps", axis), fresh, condition=_is_no_noise)


def _steep_gaps(line: Data) -> tuple[Floats, Floats]:
    """The middles and the lengths of those over which the mean of y rises far more than nearby."""
    angles, labels = np.unique(line.points.angles[:, 0].round(9), return_inverse=True)
    means = np.bincount(labels, line.values) / np.bincount(labels)
    gaps = np.diff(angles, append=angles[0] + TAU)
    rises = np.abs(np.diff(means, append=means[0]))
    rises[-1] *= not line.samples.domain.even
    beside = np.maximum(np.roll(rises, 1), np.roll(rises, -1))
    least = max(1.5 * STEEP * np.sort(rises)[3 * len(rises) // 4 - 1], 1 / STEEP)
    (steep,) = np.nonzero((rises > np.maximum(STEEP * beside, least)) & (gaps > 0))
    steep = steep[np.argsort(-rises[steep])[:SHORTLIST]]
    return angles[steep] + gaps[steep] / 2, gaps[steep]


def _may_have_features(model: Model, data: Data) -> bool:
    """The inverse of a warp is expanded on a grid, which in several inputs is too coarse."""
    plain = not (isinstance(model.noise, WarpedNoise) or is_record(model))
    return len(data) <= MOST_ROWS and (plain or data.samples.q == 1)


def _is_no_noise(trial: Posterior, best: Posterior) -> bool:
    return not is_wild(trial) and beats_uneven_noise(trial, best) and not _swings(trial)


def _swings(posterior: Posterior) -> bool:
    """Whether features may pass far beyond the values, to meet the few rows that lie on them."""
    peaked = any(isinstance(t, Feature) and t.order == PEAK for t in posterior.model.terms)
    if peaked and posterior.data.samples.q == 1:  # it may well be higher than its samples
        return False
    space, basis = posterior.polynomials()
    if math.prod(shape := space.paper_grid(2)) > MOST_NODES:
        return True
    fitted = Evaluation(space, Grid(shape)).forward(basis @ posterior.weights)
    return bool(np.ptp(fitted) > SWING * np.ptp(posterior.values))


def _with(model: Model, added: Iterable[Feature], axis: int) -> Model:
    several = len(model.centre.parameters) > 1
    return model.plus(*(Edge.of(each, axis) if several else each for each in added))


def _candidates(
    data: Data, rows: Ints, order: int, group: Group, centre: Floats
) -> Iterator[Feature]:
    """In each gap beside these rows, at the first few of them, and on a mirror."""
    nodes, origin = data.nodes, centre[0] * bool(group.reflections)
    places = np.searchsorted(nodes, data.points.angles[rows, 0] - 1e-8).clip(1, len(nodes) - 2)
    after = np.unique(np.r_[places, places + 1])
    middles, gaps = (nodes[after] + nodes[after - 1]) / 2, nodes[after] - nodes[after - 1]
    if order == JUMP:
        for middle, gap in zip(middles, gaps, strict=True):
            yield Feature.at(JUMP, middle - origin, gap, gap / 10, group)
    on_mirror = [origin, origin + np.pi] if group.reflections else []
    for place in [*middles, *nodes[places[:6]], *on_mirror]:
        gap = features.spacing_at(data, place)
        for width in (width for width in WIDTHS if width > NARROWEST[PEAK] * gap):
            yield Feature.at(order, place - origin, max(gap, width), width, group)


def _pairs(candidates: list[Feature], order: int, k: Ints) -> Complexes:
    """For each, the amplitudes of a peak and its slope; or of a jump and a kink, or its shift."""
    widths = np.maximum(np.exp([each.parameters[5] for each in candidates]), 4 / k.max())
    widths, kind = np.unique(widths, return_inverse=True)
    tapers = features.kernel(k * widths[:, None])
    orders = np.array([0, 1] if order == PEAK else [-1, 0, -2])
    shapes = features.shapes(k, tapers, orders, order) * tapers[:, None]
    second = [1 + (order == JUMP and _is_sharp(each)) for each in candidates]
    pairs = shapes[kind[:, None], np.transpose([0 * kind, second])]
    pairs *= phasors(-np.array([each.anchor for each in candidates]), k[::-1])[:, None, ::-1]
    return pairs.reshape(-1, len(k))


def _is_sharp(candidate: Feature) -> bool:
    return math.exp(candidate.parameters[5]) < NARROWEST[JUMP] * candidate.gap


def _shaped(candidate: Feature, weights: Floats) -> Feature:
    """The feature that these weights of its pair of columns describe."""
    first, second = weights
    order, size, offset = candidate.order, math.hypot(first, second), 0.0
    if _is_sharp(candidate):
        size = abs(first)
        if size < abs(second) * candidate.gap * 1.2:  # a kink in the gap, or beside it
            order, size, offset = KINK, abs(second), -first / second
    parameters = candidate.parameters.copy()
    parameters[0] = 2 * math.log(size + DEPENDENT)
    return replace(candidate, parameters=parameters, order=order, anchor=candidate.anchor + offset)


def _regrouped(model: Model, groups: list[Group]) -> Iterator[Proposal]:
    """The features with and without their images, which samples in a gap may not tell apart."""
    own = [term for term in model.terms if isinstance(term, Feature)]
    others = tuple(term for term in model.terms if not isinstance(term, Feature))
    centre = model.centre.parameters
    for group in (group for group in groups if any(each.group != group for each in own)):
        turns, mirrored = math.lcm(*(r.order for r in group.repeats)), bool(group.reflections)
        moved: list[Feature] = []
        for each in own:
            anchor = each.position(centre) - each.parameters[4] - centre[0] * mirrored
            apart = np.array([[anchor - o.anchor, anchor + o.anchor] for o in moved]).reshape(-1, 2)
            apart = (apart[:, : 1 + mirrored] * turns + np.pi) % TAU - np.pi
            if not (group and (np.abs(apart) < turns * each.gap).any()):  # else it is an image
                moved.append(replace(each, anchor=anchor, group=group))
        yield Proposal(0.0, (group, len(own)), replace(model, terms=(*others, *moved)))
