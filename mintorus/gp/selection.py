"""Which parts a model has: a greedy search that climbs the evidence."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Sequence

from mintorus.gp.data import Data
from mintorus.gp.model import Model, Proposal
from mintorus.gp.optimise import maximise, price
from mintorus.gp.posterior import LARGEST_SPACE, Posterior
from mintorus.gp.tails import doubt
from mintorus.gp.waves import Lines, Stationary
from mintorus.runtime import progress
from mintorus.runtime.threads import blas_threads

Proposer = Callable[[Posterior], Iterable[Proposal]]

# The search starts on at most this many rows, and then takes more by this factor.
FIRST_ROWS, GROWTH = 700, 8
ENOUGH_ROWS = 100_000  # to settle the parameters, unless the other rows then misfit by this share
MISFIT = 0.1
MOST_CHANGES = 16  # to the model, on one set of rows
MOST_FAILURES = 3  # in a row
DOUBT = 2.0  # how far a proposal's estimated gain may fall short of its true one
DECISIVE = 50.0  # this gain, and a fifth of the squared error, is worth a trial however dear
RIVALRY = 6.0  # a model whose evidence is this much lower has no say in the error bars


class Search:
    """The `best` posterior on some rows so far, and the models that were `tried`.

    The parameters of a model that is `settled` are taken as they are.
    """

    def __init__(self, model: Model, data: Data, settled: bool = False) -> None:
        self.data = data
        self.tried: list[tuple[float, Model, Hashable]] = []
        self.given: list[tuple[float, Model]] = []  # rivals that another search has weighed
        start = Posterior(model, data)
        settled |= len(data) > ENOUGH_ROWS and abs(start.misfit - 1) < MISFIT
        self.best = start if settled else self._pruned(maximise(start))

    def climb(self, proposers: Sequence[Proposer]) -> None:
        """Take the first proposal that raises the evidence, until none does."""
        tried: dict[Hashable, float] = {}
        settled = self.best
        for changes in range(MOST_CHANGES):
            progress.report(f"choosing a model on {len(self.data):,} rows", changes)
            if not any(self._improved(propose(self.best), tried) for propose in proposers):
                break
        if self.best is not settled and len(self.data) <= ENOUGH_ROWS:
            self.best = self._pruned(maximise(self.best))

    def _improved(self, proposals: Iterable[Proposal], tried: dict[Hashable, float]) -> bool:
        """Try the most promising. One that failed must promise more than it did then."""
        least = min(MOST_FAILURES * price(self.best), DECISIVE + self.best.freedom / 10) - DOUBT
        worthy = [p for p in proposals if p.gain > max(tried.get(p.key, -math.inf) + DOUBT, least)]
        worthy, before = sorted(worthy, key=lambda each: -each.gain)[:MOST_FAILURES], self.best
        for proposal in worthy:
            close = proposal.competes and proposal.gain > worthy[0].gain / 3
            if self.best is not before and not close:
                continue
            tried[proposal.key], to_beat = proposal.gain, self.best.evidence
            trial = maximise(Posterior(proposal.model, self.data), to_beat)
            if proposal.condition and not proposal.condition(trial, self.best):
                continue
            if trial.evidence > to_beat - RIVALRY:
                trial = self._pruned(trial, before)
            distinct = proposal.competes or _explanation(trial) != _explanation(self.best)
            if to_beat < trial.evidence < to_beat + _margin(trial, self.best):
                self.tried.append((to_beat, trial.model, _explanation(trial)))
            elif distinct or trial.evidence > to_beat + DOUBT:  # else it found the same peak again
                self.best = self._winner(self.best, trial)
            if self.best is trial:  # a fresh start may drop it again
                del tried[proposal.key]
        return self.best is not before

    def _winner(self, *pair: Posterior) -> Posterior:
        """The likelier of two. The other is remembered, if it is close."""
        winner, loser = sorted(pair, key=lambda each: -each.evidence)
        if loser.evidence > winner.evidence - RIVALRY:
            self.tried.append((loser.evidence, loser.model, _explanation(loser)))
        return winner

    def _pruned(self, found: Posterior, known: Posterior | None = None) -> Posterior:
        """Without the terms that do not earn their place, unless that leads back to one `known`."""
        if price(found) > RIVALRY:
            return found
        for index in reversed(range(len(found.model.terms))):
            term = found.model.terms[index]
            kept = term.pruned(found.columns[index], found.gains[found.spans[index]])
            simpler = found.model.replacing(index, *filter(None, [kept]))
            waving = any(isinstance(each, Stationary | Lines) for each in simpler.terms)
            if kept is term or not waving:
                continue
            if not (known and _structure(simpler) == _structure(known.model)):
                trial = maximise(Posterior(simpler, self.data), found.evidence)
                found = self._winner(found, trial)
        return found

    def rivals(self) -> list[tuple[float, Model]]:
        """The other models that the data allow, with their log odds against the best."""
        others: dict[Hashable, tuple[float, Model]] = {}
        for evidence, model, explanation in sorted(self.tried, key=lambda each: each[0]):
            others[explanation] = evidence - self.best.evidence, model
        others.pop(_explanation(self.best), None)
        return [each for each in (*others.values(), *self.given) if each[0] > -RIVALRY]


def _margin(trial: Posterior, best: Posterior) -> float:
    """With a smaller gain, an interpolant with more structure is no more than a rival.

    Under heavy tails, likelihood can be won where the errors were small, as the large ones grow.
    If they do, it must gain 1 for each row.
    """
    if trial.is_pinned or trial.model.cost <= best.model.cost:
        return 0.0
    margin = doubt(trial.scores)
    return max(margin, len(trial.data) * (margin > 1 and trial.error > best.error))


def _explanation(posterior: Posterior) -> Hashable:
    """The model's parts, and whether it interpolates."""
    return _structure(posterior.model), posterior.one_minus_leverage.sum() < 1


def _structure(model: Model) -> Hashable:
    parts = [
        (p.kind, len(p.parameters), round(p.cost, 6), getattr(p, "group", 0)) for p in model.parts
    ]
    return tuple(sorted(map(repr, parts)))


def select(
    model: Model,
    data: Data,
    proposers: Sequence[Proposer],
    prepare: Callable[[Model, Data, Posterior | None], Model] | None = None,
) -> Search:
    """The search from `model`, on ever more of the rows, as it ends on all of them.

    `prepare` adapts the model to each new set of rows, given the posterior of the last.
    """
    counts = [len(data)]
    while counts[0] > FIRST_ROWS:
        # While the columns may keep pace with the rows, a step costs the cube of their number.
        growth = GROWTH if counts[0] > 2 * LARGEST_SPACE else round(GROWTH**0.5)
        counts.insert(0, min(max(counts[0] // growth, FIRST_ROWS // 2), ENOUGH_ROWS))
    search = None
    for count in counts:
        rows = data.thinned(count)
        if search:
            model = search.best.model
        if prepare:
            model = prepare(model, rows, search.best if search else None)
        with blas_threads(min(count, search.best.design.shape[1]) if search else 0):
            search = Search(model, rows)
            search.climb(proposers)
    assert search
    return search
