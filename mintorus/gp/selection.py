"""Which parts a model has: a greedy search that climbs the evidence."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Sequence

from mintorus.gp.data import Data
from mintorus.gp.model import Model, Proposal
from mintorus.gp.optimise import maximise
from mintorus.gp.posterior import Posterior
from mintorus.gp.waves import Lines, Stationary
from mintorus.runtime import progress
from mintorus.runtime.threads import blas_threads

Proposer = Callable[[Posterior], Iterable[Proposal]]

# The search starts on at most this many rows, and then takes more by this factor.
FIRST_ROWS, GROWTH = 700, 8
ENOUGH_ROWS = 100_000  # to settle the parameters, unless the other rows then misfit by this share
MISFIT = 0.1
# The floating-point operations allowed on the first rows, and on each larger set.
FIRST_WORK, LATER_WORK = 6e10, 3e10
MOST_CHANGES = 16  # to the model, on one set of rows
MOST_FAILURES = 3  # in a row
DOUBT = 2.0  # how far a proposal's estimated gain may fall short of its true one
FEWEST_STEPS = 2  # of the optimiser, on the first model and the last, whatever the work
DECISIVE = 50.0  # a gain that is worth having after the work allowed is spent
RIVALRY = 6.0  # a model whose evidence is this much lower has no say in the error bars


class Search:
    """The `best` posterior on some rows so far, and the models that were `tried`."""

    def __init__(self, model: Model, data: Data, work: float) -> None:
        self.data = data
        self.tried: list[tuple[float, Model, Hashable]] = []
        self.given: list[tuple[float, Model]] = []  # rivals that another search has weighed
        start = Posterior(model, data)
        misfit = abs(start.solver.objective(start.found) / len(data) - 1)
        settled = not work or (len(data) > ENOUGH_ROWS and misfit < MISFIT)
        self.work = 0.0 if settled else max(work, (1 + FEWEST_STEPS) * start.work)
        self.best = self._pruned(self._maximised(start))

    def climb(self, proposers: Sequence[Proposer]) -> None:
        """Take the first proposal that raises the evidence, until none does."""
        tried: dict[Hashable, float] = {}
        settled = self.best
        for changes in range(MOST_CHANGES):
            progress.report(f"choosing a model on {len(self.data):,} rows", changes)
            if _too_dear(self.best) or self.work < -FEWEST_STEPS * self.best.work:
                break
            if not any(self._improved(propose(self.best), tried) for propose in proposers):
                break
        if self.best is not settled and len(self.data) <= ENOUGH_ROWS:
            self.work = max(self.work, FEWEST_STEPS * self.best.work)
            self.best = self._pruned(self._maximised(self.best))

    def _improved(self, proposals: Iterable[Proposal], tried: dict[Hashable, float]) -> bool:
        """Try the most promising. One that failed must promise more than it did then."""
        least = -DOUBT if self.work > 0 else DECISIVE
        worthy = [p for p in proposals if p.gain > max(tried.get(p.key, -math.inf) + DOUBT, least)]
        worthy, before = sorted(worthy, key=lambda each: -each.gain)[:MOST_FAILURES], self.best
        for proposal in worthy:
            close = proposal.competes and proposal.gain > worthy[0].gain / 3
            if self.best is not before and not close:
                continue
            tried[proposal.key], to_beat = proposal.gain, self.best.evidence
            trial = self._maximised(Posterior(proposal.model, self.data), to_beat)
            if proposal.condition and not proposal.condition(trial):
                continue
            if trial.evidence > to_beat - RIVALRY:
                trial = self._pruned(trial, before)
            distinct = proposal.competes or _explanation(trial) != _explanation(self.best)
            if distinct or trial.evidence > to_beat + DOUBT:  # else it found the same peak again
                self.best = self._winner(self.best, trial)
        return self.best is not before

    def _winner(self, *pair: Posterior) -> Posterior:
        """The likelier of two. The other is remembered, if it is close."""
        winner, loser = sorted(pair, key=lambda each: -each.evidence)
        if loser.evidence > winner.evidence - RIVALRY:
            self.tried.append((loser.evidence, loser.model, _explanation(loser)))
        return winner

    def _pruned(self, found: Posterior, known: Posterior | None = None) -> Posterior:
        """Without the terms that do not earn their place, unless that leads back to one `known`."""
        if self.work <= 0 or _too_dear(found):
            return found
        for index in reversed(range(len(found.model.terms))):
            term = found.model.terms[index]
            kept = term.pruned(found.columns[index], found.gains[found.spans[index]])
            simpler = found.model.replacing(index, *filter(None, [kept]))
            waving = any(isinstance(each, Stationary | Lines) for each in simpler.terms)
            if kept is term or not waving:
                continue
            if not (known and _structure(simpler) == _structure(known.model)):
                trial = self._maximised(Posterior(simpler, self.data), found.evidence)
                found = self._winner(found, trial)
        return found

    def _maximised(self, start: Posterior, to_beat: float | None = None) -> Posterior:
        found, self.work = maximise(start, self.work, to_beat)
        return found

    def rivals(self) -> list[tuple[float, Model]]:
        """The other models that the data allow, with their log odds against the best."""
        others: dict[Hashable, tuple[float, Model]] = {}
        for evidence, model, explanation in sorted(self.tried, key=lambda each: each[0]):
            others[explanation] = evidence - self.best.evidence, model
        others.pop(_explanation(self.best), None)
        return [each for each in (*others.values(), *self.given) if each[0] > -RIVALRY]


def _too_dear(posterior: Posterior) -> bool:
    """Whether even one trial of a model like this is more work than is allowed."""
    return posterior.formed and posterior.work > FIRST_WORK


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
        counts.insert(0, min(max(counts[0] // GROWTH, FIRST_ROWS // 2), ENOUGH_ROWS))
    search = None
    for count in counts:
        rows = data.thinned(count)
        if search:
            model = search.best.model
        if prepare:
            model = prepare(model, rows, search.best if search else None)
        with blas_threads(min(count, search.best.design.shape[1]) if search else 0):
            search = Search(model, rows, LATER_WORK if search else FIRST_WORK)
            search.climb(proposers)
    assert search
    return search
