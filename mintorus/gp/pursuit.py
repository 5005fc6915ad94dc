"""Lines that a posterior suggests, by forward selection among candidates."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mintorus.gp.data import FEW_ROWS, LEAST_NOISE
from mintorus.gp.model import Context, Model, Proposal
from mintorus.gp.noise import FIRST_JITTER
from mintorus.gp.periodogram import multipliers, periodogram
from mintorus.gp.posterior import Posterior
from mintorus.gp.waves import Lines, Stationary, line_costs
from mintorus.linalg.pursuit import Pursuit
from mintorus.runtime.arrays import Floats, Ints
from mintorus.torus.frequencies import Space, coefficient_places
from mintorus.torus.groups import Group

SHORTLIST = 24  # candidates of each kind that are weighed exactly
MOST_ADDED = 12  # at once
MOST_ROWS = 10_000
DEPENDENT = 1e-9  # a candidate with no more than this share of its length left is no new direction


class Selected(NamedTuple):
    chosen: list[int]
    weights: Floats  # of the two columns of each
    gain: float
    left: float  # the share of the misfit that they leave


def forward_selection(
    posterior: Posterior, pairs: Floats, costs: Floats, least_share: float = 0.0
) -> Selected | None:
    """The best of the sets that greedy least squares makes from `pairs`, (rows, 2 * candidates).

    Errors are measured by the model's whole covariance, whose scale is estimated anew for each set.
    It stops at a pair that removes less than `least_share` of what the first did.
    """
    data, noise = posterior.data, posterior.model.noise
    whole = posterior.root(noise.whiten(data, np.column_stack([pairs, posterior.values])))
    columns, target = whole[:, :-1], whole[:, -1]
    gram, places = columns.T @ columns, np.arange(columns.shape[1]).reshape(-1, 2).T
    least = DEPENDENT * gram.diagonal()[places].sum(axis=0) + 1e-300
    pursuit = Pursuit(gram, target @ columns, places, np.repeat(least, 2))
    chosen, left = pursuit.chosen, (total := float(target @ target))
    # Rows that a symmetry or a floor on the noise predicts exactly say nothing about the scale.
    drops, best, count = [], None, min(len(data), 1.2 * total)
    for _ in range(min(MOST_ADDED, int(count - 2) // 3, len(costs))):
        each = pursuit.drops(least)
        after = np.maximum(left - each, DEPENDENT * total)
        pick = int(np.argmax(-count / 2 * np.log(after) - costs))
        drops.append(each[pick])
        if drops[-1] < least_share * drops[0]:
            break
        pursuit.choose(pick)
        # From the residuals themselves: the Gram matrix has lost half the digits.
        residuals = target - columns @ pursuit.weights()
        left = max(float(residuals @ residuals), LEAST_NOISE * total)
        occam = np.log1p(count * np.array(drops) / (2 * left)).sum() + costs[chosen].sum()
        gain = count / 2 * math.log(total / left) - occam
        if best is None or gain > best[0]:
            best = gain, len(chosen), left / total
        elif len(chosen) > best[1] + 200 / count:
            break
    if best is None or best[0] < 0:
        return None
    gain, size, share = best
    columns = columns[:, places.T[chosen[:size]].ravel()]
    weights = np.linalg.lstsq(columns, target, rcond=DEPENDENT)[0].reshape(-1, 2)
    return Selected(chosen[:size], weights, gain, share)


def propose_lines(
    posterior: Posterior, group: Group, among: Ints | None = None
) -> Iterator[Proposal]:
    """Models with more lines, which are no grid's aliases and have the symmetries of `group`.

    They may also have the mirrors that all the envelopes share. Their phases then cost nothing.
    """
    data, model = posterior.data, posterior.model
    known = [term.modes for term in model.terms if isinstance(term, Lines)]
    modes, scores = periodogram(
        posterior, np.vstack([*known, np.zeros((0, data.samples.q), int)]), among
    )
    gains = scores / 2 - np.log1p(scores / 2) - line_costs(modes)
    if any(each.sign < 0 for each in group.reflections):  # no wave of intervals alone is odd
        gains[~np.delete(modes, data.samples.domain.even, axis=1).any(axis=1)] = -np.inf
    # With few rows, the lines that are not yet in the model hide each other.
    order = np.argsort(-gains, kind="stable")[: min(np.sum(gains > -500 / len(data)), SHORTLIST)]
    modes, scores, gains = modes[order], scores[order], gains[order]
    if not len(modes):
        return
    mirrors = group or _shared_mirrors(model)
    if len(data) > MOST_ROWS:  # so many make the waves orthogonal
        chosen = np.flatnonzero(gains > gains[0] / 4).tolist()
        weights = np.sqrt(scores[chosen, None] / posterior.precision)
        selected: Selected | None = Selected(chosen, weights, gains[chosen].sum(), 1)
    else:
        space = Space(modes, data.samples.domain.even)
        rows = np.column_stack([data.operator(space).rows(), np.zeros(len(data))])
        pairs = rows[:, coefficient_places(space, modes).ravel()]
        selected = forward_selection(posterior, pairs, line_costs(modes))
    if selected:
        logs = np.log(np.mean(selected.weights**2, axis=1) + LEAST_NOISE)
        model, modes = model.scaled(selected.left), modes[selected.chosen]
        for each in dict.fromkeys([mirrors, group]):
            yield Proposal(
                selected.gain, (each, modes.tobytes()), _with_lines(model, Lines(logs, modes, each))
            )


def _shared_mirrors(model: Model) -> Group:
    each = [term.group.reflections for term in model.terms if isinstance(term, Stationary)] or [()]
    return Group(tuple(m for m in each[0] if m.sign > 0 and all(m in other for other in each)))


def _with_lines(model: Model, more: Lines) -> Model:
    for place, term in enumerate(model.terms):
        if isinstance(term, Lines) and term.group == more.group:
            logs, modes = np.r_[term.parameters, more.parameters], np.r_[term.modes, more.modes]
            return model.replacing(place, Lines(logs, modes, more.group))
    return model.plus(more)


def propose_lines_alone(posterior: Posterior, first: Model, group: Group) -> Iterator[Proposal]:
    """A few waves and nothing else. Greedy steps from an envelope that mimics them lead nowhere."""
    waves = tuple(term for term in first.terms if isinstance(term, Stationary))
    if len(posterior.data) <= FEW_ROWS and waves:
        others = tuple(term for term in first.terms if term not in waves)
        others = others or tuple(term.scaled(LEAST_NOISE) for term in waves)
        white = Posterior(
            Model(others, first.noise.scaled(1 / FIRST_JITTER), first.centre), posterior.data
        )
        for gain, _, model, *_ in propose_lines(white, group, waves[0].modes):
            yield Proposal(white.objective + gain - posterior.objective, "alone", model)


def propose_remainder(posterior: Posterior, first: Model) -> Iterator[Proposal]:
    """A rough envelope again, if the residuals have its waves.

    It is the first model's if that was dropped, or else has the symmetries that were found. An
    envelope that has settled on the large waves cannot reach for fine detail by small steps.
    """
    model = posterior.model
    groups = [term.group for term in model.terms if isinstance(term, Stationary)]
    # The test takes the noise to be white, and a second envelope is dear on very many rows.
    may_double = groups and posterior.formed and model.noise.kind != "correlated"
    for plain in (term for term in first.terms if isinstance(term, Stationary)):
        if plain.group not in groups:
            yield _with_envelope(posterior, plain)
        if may_double and groups[0] != plain.group:
            yield _with_envelope(posterior, replace(plain, group=groups[0]))


def _with_envelope(posterior: Posterior, term: Stationary) -> Proposal:
    """At the level of the residuals in its strongest waves."""
    data, model = posterior.data, posterior.model
    columns = term.columns(Context(data, -np.inf, 8 * SHORTLIST, model.centre.parameters))
    assert columns.space is not None
    sums = data.operator(columns.space, uses=1).roughly().adjoint(multipliers(posterior))
    sums = sums if columns.basis is None else sums @ columns.basis
    order = np.argsort(-columns.log_variances, kind="stable")
    counts, variance = np.arange(1, len(order) + 1), 2 / posterior.precision
    means = np.maximum(np.cumsum(sums[order] ** 2) * variance / counts, 1)
    gains = counts / 2 * (means - 1 - np.log(means))
    best = gains.argmax()
    level = variance * means[best] / np.exp(columns.log_variances[order[best // 2]])
    return Proposal(gains[best] - 4, ("remainder", term.group), model.plus(term.scaled(level)))
