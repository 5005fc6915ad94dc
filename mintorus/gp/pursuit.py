"""Lines and local features that a posterior suggests, by forward selection among candidates."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mintorus.gp import features
from mintorus.gp.data import LEAST_NOISE, Data
from mintorus.gp.design import coefficient_places
from mintorus.gp.features import JUMP, KINK, NARROWEST, PEAK, Feature
from mintorus.gp.groups import Group
from mintorus.gp.model import Model, Proposal
from mintorus.gp.noise import FIRST_JITTER
from mintorus.gp.posterior import Posterior
from mintorus.gp.waves import Lines, Stationary, line_costs
from mintorus.runtime.arrays import TAU, Floats, Ints
from mintorus.torus.frequencies import Space, ellipsoid

SHORTLIST = 24  # candidates of each kind that are weighed exactly
MOST_ADDED = 12  # at once
MOST_SCANNED = 100_000  # coefficients
MOST_ENTRIES = 2**24  # of the candidates' columns
PEAK_WIDTHS = (0.03, 0.06, 0.12, 0.25)  # radians
DEPENDENT = 1e-9  # a candidate with no more than this share of its length left is no new direction


class Selected(NamedTuple):
    chosen: list[int]
    weights: Floats  # of the two columns of each
    gain: float
    left: float  # the share of the misfit that they leave


def forward_selection(posterior: Posterior, pairs: Floats, costs: Floats) -> Selected | None:
    """The best of the sets that greedy least squares makes from `pairs`, (rows, 2 * candidates).

    Errors are measured by the model's whole covariance, whose scale is estimated anew for each set.
    """
    data, noise = posterior.data, posterior.model.noise
    whole = posterior.root(noise.whiten(data, np.column_stack([pairs, data.values])))
    rest, total = whole.copy(), float(whole[:, -1] @ whole[:, -1])
    least = DEPENDENT * np.sum(whole[:, :-1] ** 2, axis=0).reshape(-1, 2).sum(axis=1) + 1e-300
    chosen: list[int] = []
    # Rows that a symmetry or a floor on the noise predicts exactly say nothing about the scale.
    drops, best, count = [], None, min(len(data), 1.2 * total)
    for _ in range(min(MOST_ADDED, int(count - 2) // 3, len(costs))):
        first, second, target = rest[:, :-1:2], rest[:, 1:-1:2], rest[:, -1]
        a, b, c = (
            np.einsum("ij,ij->j", u, v)
            for u, v in [(first, first), (first, second), (second, second)]
        )
        a, u, v = a + least, target @ first, target @ second
        each = u**2 / a + (v - u * b / a) ** 2 / (c + least - b**2 / a)
        each[chosen] = 0
        after = np.maximum(target @ target - each, DEPENDENT * total)
        chosen.append(pick := int(np.argmax(-count / 2 * np.log(after) - costs)))
        drops.append(each[pick])
        for column in 2 * pick, 2 * pick + 1:
            if (square := rest[:, column] @ rest[:, column]) > least[pick]:
                rest -= np.outer(rest[:, column], rest[:, column] @ rest / square)
        left = max(float(target @ target), LEAST_NOISE * total)
        occam = np.log1p(count * np.array(drops) / (2 * left)).sum() + costs[chosen].sum()
        gain = count / 2 * math.log(total / left) - occam
        if best is None or gain > best[0]:
            best = gain, len(chosen), left / total
        elif len(chosen) > best[1] + 200 / count:
            break
    if best is None:
        return None
    gain, size, share = best
    columns = whole[:, np.add.outer(2 * np.array(chosen[:size]), [0, 1]).ravel()]
    weights = np.linalg.lstsq(columns, whole[:, -1], rcond=DEPENDENT)[0].reshape(-1, 2)
    return Selected(chosen[:size], weights, gain, share)


def propose_lines(
    posterior: Posterior, group: Group, among: Ints | None = None
) -> Iterator[Proposal]:
    """A model with more lines. They have the symmetries of `group`, and are no grid's aliases."""
    data, model = posterior.data, posterior.model
    place = next((i for i, term in enumerate(model.terms) if isinstance(term, Lines)), None)
    lines = Lines(np.zeros(0), np.zeros((0, data.samples.q), int), group)
    lines = lines if place is None else model.terms[place]  # type: ignore[assignment]
    modes, scores = _periodogram(posterior, lines.modes, among)
    costs = line_costs(modes)
    promising = scores / 2 - costs - np.log1p(scores) > -3 - 300 / len(data)
    order = np.argsort(costs - scores / 2, kind="stable")
    count = min(SHORTLIST, max(MOST_ENTRIES // (2 * len(data)), 1))
    order = order[promising[order]][:count]
    if not len(order):
        return
    modes, costs = modes[order], costs[order]
    space = Space(modes, data.samples.domain.even)
    rows = np.column_stack([data.operator(space).rows(), np.zeros(len(data))])
    found = forward_selection(posterior, rows[:, coefficient_places(space, modes).ravel()], costs)
    if found:
        logs = np.log(np.mean(found.weights**2, axis=1) + DEPENDENT**4)
        more = Lines(np.r_[lines.parameters, logs], np.r_[lines.modes, modes[found.chosen]], group)
        model = model.scaled(found.left)
        model = model.plus(more) if place is None else model.replacing(place, more)
        yield Proposal(found.gain, more.modes.tobytes(), model)


def propose_lines_alone(posterior: Posterior, first: Model, group: Group) -> Iterator[Proposal]:
    """A few waves and nothing else. Greedy steps from an envelope that mimics them lead nowhere."""
    waves = tuple(term for term in first.terms if isinstance(term, Stationary))
    if posterior.formed and waves:
        others = tuple(term for term in first.terms if term not in waves)
        others = others or tuple(term.scaled(LEAST_NOISE) for term in waves)
        white = Posterior(
            Model(others, first.noise.scaled(1 / FIRST_JITTER), first.centre), posterior.data
        )
        for gain, _, model in propose_lines(white, group, waves[0].modes):
            faint = math.exp(model.noise.parameters[0])
            model = model.plus(*(term.scaled(faint) for term in waves))
            yield Proposal(white.objective + gain - posterior.objective, "alone", model)


def _periodogram(posterior: Posterior, known: Ints, among: Ints | None) -> tuple[Ints, Floats]:
    """Candidates for a line, and about twice the log likelihood that each would add."""
    data, domain = posterior.data, posterior.data.samples.domain
    noise, sampled = posterior.model.noise, len(data.sampled)
    multipliers = noise.whiten_adjoint(data, posterior.found.multipliers)
    precision = np.sum((posterior.one_minus_leverage / posterior.solver.noise)[:sampled])
    stationary = [i for i, t in enumerate(posterior.model.terms) if isinstance(t, Stationary)]
    found = []
    for space in (
        _scanned(posterior, known, stationary) if among is None else [Space(among, domain.even)]
    ):
        operator, mode = data.operator(space, uses=1), space.slots // 2
        variances = 1 / (precision * space.mean_squares)
        for i in stationary:
            columns, prior = posterior.columns[i], posterior.prior[posterior.spans[i]]
            assert columns.space is not None
            prior = prior if columns.basis is None else columns.basis**2 @ prior
            places = coefficient_places(columns.space, space.modes).ravel()[space.slots]
            variances = variances + np.append(prior, 0)[places]
        scores = np.bincount(mode, operator.adjoint(multipliers) ** 2 * variances)
        allowed: Any = (np.abs(space.modes) <= data.nyquist).all(axis=1) & space.modes.any(axis=1)
        places = coefficient_places(space, known)[:, 0]
        allowed[space.slots[places[places >= 0]] // 2] = False
        best = np.argsort(-(scores * allowed))[: 4 * SHORTLIST]
        found.append((space.modes[best[allowed[best]]], scores[best[allowed[best]]]))
    modes, scores = (np.concatenate(each) for each in zip(*found, strict=True))
    if domain.q > 1:
        modes, first = np.unique(modes, axis=0, return_index=True)
        scores = scores[first]
    return modes, scores.astype(float)


def _scanned(posterior: Posterior, known: Ints, stationary: list[int]) -> Iterator[Space]:
    """The modes in use and a ball round them; and each input's own, however high."""
    data, domain = posterior.data, posterior.data.samples.domain
    q, count = domain.q, len(data)
    for unit, nyquist in zip(np.eye(q, dtype=int), data.nyquist, strict=True):
        top = min(count if count > 50 else count / 2, nyquist, MOST_SCANNED / 2)
        yield Space(np.outer(np.arange(1, int(top) + 2), unit), domain.even)
    if q > 1:
        radius = min(count * 4 ** (q - 1), MOST_SCANNED) ** (1 / q) / 2 + 2 if q <= 3 else 1.5
        spaces = [posterior.columns[i].space for i in stationary]
        used = [space.modes for space in spaces if space is not None]
        yield Space(np.vstack([ellipsoid([radius] * q, domain.even), *used]), domain.even)
        if len(known):
            near = ellipsoid([2.1 if q <= 3 else 1.1] * q)
            yield Space((known[:, None] + np.r_[near, -near]).reshape(-1, q), domain.even)


def propose_features(posterior: Posterior, stated: Group) -> Iterator[Proposal]:
    """Models with more peaks, jumps and kinks, near the samples that are predicted worst."""
    data, model = posterior.data, posterior.model
    scores, count = np.abs(posterior.scores), len(data.sampled)
    if data.samples.q > 1 or not posterior.formed or scores.max() ** 2 < min(count / 8, 10):
        return
    groups = {stated} | {term.group for term in model.terms if isinstance(term, Stationary)}
    for group in sorted(groups, key=bool):
        candidates = _candidates(data, scores, group, model.centre.parameters)
        space = features.up_to(min(6 * count, features.HIGHEST / 2), data.samples.domain.even)
        amplitudes = np.vstack([_pair(each, space.modes[:, 0]) for each in candidates])
        basis = features.symmetrised(space, amplitudes, group, model.centre.parameters)
        costs = np.array([each.cost + 2 for each in candidates])
        pairs = data.operator(space).rows() @ basis
        if posterior.one_minus_leverage.mean() > 0.5:  # in noise, one wild row is no feature
            wild = np.arange(len(data))[:, None] == np.repeat(np.argsort(-scores)[:SHORTLIST], 2)
            pairs, costs = np.c_[pairs, wild], np.r_[costs, np.zeros(wild.shape[1] // 2)]
        found = forward_selection(posterior, pairs, costs)
        chosen = zip(found.chosen, found.weights, strict=True) if found else ()
        added = [_shaped(candidates[i], w) for i, w in chosen if i < len(candidates)]
        if found and added:
            key = group, *sorted((each.order, each.anchor) for each in added)
            yield Proposal(found.gain, key, model.scaled(found.left).plus(*added))
    yield from _with_other_groups(model, groups)


def _candidates(data: Data, scores: Floats, group: Group, centre: Floats) -> list[Feature]:
    """A corner in each gap beside the worst samples, and peaks there and at those samples."""
    nodes, origin = data.nodes, centre[0] * bool(group.reflections)
    worst = data.points.angles[np.argsort(-scores.round(6), kind="stable")[: SHORTLIST // 2], 0]
    places = np.searchsorted(nodes, worst - 1e-8).clip(1, len(nodes) - 2)
    found = []
    for after in np.unique(np.r_[places, places + 1]).tolist():
        gap = nodes[after] - nodes[after - 1]
        middle = nodes[after] - gap / 2 - origin
        found.append(Feature.at(JUMP, middle, gap, gap / 20, 1, group))
        for anchor in [middle, nodes[after] - origin][: 1 + (after in places[:6])]:
            widths = [width for width in PEAK_WIDTHS if width > NARROWEST[PEAK] * gap]
            found += [Feature.at(PEAK, anchor, gap, width, 1, group) for width in widths]
    return found


def _pair(feature: Feature, k: Ints) -> np.ndarray:
    """The amplitudes of a peak and its slope, or of a jump and a kink."""
    peak = feature.order == PEAK
    width = math.exp(feature.parameters[5]) if peak else max(feature.gap / 10, 4 / k.max())
    shapes = features.powers(k, np.array([0, 1] if peak else [-1, -2]), width, feature.order)
    return shapes * features.kernel(k * width) * np.exp(-1j * k * feature.anchor)


def _shaped(candidate: Feature, weights: Floats) -> Feature:
    """The feature that these weights of its pair of columns describe."""
    first, second = weights
    order, size, offset = candidate.order, abs(first), 0.0
    if order == JUMP and abs(first) < abs(second) * candidate.gap * 0.6:  # a kink within the gap
        order, size, offset = KINK, abs(second), -first / second
    elif order == PEAK:
        size = math.hypot(first, second)
    parameters = candidate.parameters.copy()
    parameters[[0, 4]] = 2 * math.log(size + DEPENDENT), offset
    return replace(candidate, parameters=parameters, order=order)


def _with_other_groups(model: Model, groups: set[Group]) -> Iterator[Proposal]:
    """The features with and without their images, which samples in a gap may not tell apart."""
    own = [term for term in model.terms if isinstance(term, Feature)]
    others = tuple(term for term in model.terms if not isinstance(term, Feature))
    centre = model.centre.parameters
    for group in sorted(groups, key=bool) if own else ():
        moved: list[Feature] = []
        for each in own:
            anchor = (
                each.position(centre) - each.parameters[4] - centre[0] * bool(group.reflections)
            )
            turns = math.lcm(*(repeat.order for repeat in group.repeats))
            apart = np.array([[anchor - o.anchor, anchor + o.anchor] for o in moved]).reshape(-1, 2)
            apart = apart[:, : 1 + bool(group.reflections)] * turns
            if not (group and (np.abs((apart + np.pi) % TAU - np.pi) < turns * each.gap).any()):
                moved.append(replace(each, anchor=anchor, group=group))
        if any(each.group != group for each in own):
            yield Proposal(0.0, (group, len(own)), replace(model, terms=(*others, *moved)))
