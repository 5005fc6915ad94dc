"""Which parts a model has: a greedy search that climbs the evidence."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace

from mintorus.gp.data import Data
from mintorus.gp.model import Model, Proposal
from mintorus.gp.optimise import maximise
from mintorus.gp.posterior import Posterior
from mintorus.gp.waves import Lines, Stationary
from mintorus.runtime import progress
from mintorus.runtime.threads import blas_threads

Proposer = Callable[[Posterior], Iterable[Proposal]]

# The search starts on at most this many rows, and then takes more by this factor.
FIRST_ROWS, GROWTH = 1000, 6
# The floating-point operations allowed on the first rows, and on each larger set.
FIRST_WORK, LATER_WORK = 1.5e11, 5e10
MOST_CHANGES = 16  # to the model, on one set of rows
MOST_FAILURES = 3  # in a row
DOUBT = 2.0  # how far a proposal's estimated gain may fall short of its true one
DECISIVE = 50.0  # a gain that is worth having after the work allowed is spent
RIVALRY = 6.0  # a model whose evidence is this much lower has no say in the error bars


class Search:
    """The `best` posterior on some rows so far, and the models that were `tried`."""

    def __init__(self, model: Model, data: Data, work: float) -> None:
        self.data, self.work = data, work
        self.tried: list[tuple[float, Model]] = []
        self.given: list[tuple[float, Model]] = []  # rivals that another search has weighed
        self.best = self._optimised(model)

    def climb(self, proposers: Sequence[Proposer]) -> None:
        """Take the first proposal that raises the evidence, until none does."""
        tried: dict[Hashable, float] = {}
        for trials in range(MOST_CHANGES):
            progress.report(f"choosing a model on {len(self.data):,} rows", trials)
            if not any(self._improved(propose(self.best), tried) for propose in proposers):
                return

    def _improved(self, proposals: Iterable[Proposal], tried: dict[Hashable, float]) -> bool:
        """Try the most promising. One that failed must promise more than it did then."""
        least = -DOUBT if self.work > 0 else DECISIVE
        worthy = [p for p in proposals if p.gain > max(tried.get(p.key, -math.inf) + DOUBT, least)]
        for proposal in sorted(worthy, key=lambda each: -each.gain)[:MOST_FAILURES]:
            tried[proposal.key] = proposal.gain
            if self._offer(self._optimised(proposal.model, self.best.evidence)):
                return True
        return False

    def _offer(self, trial: Posterior) -> bool:
        """Whether `trial` is the new best. The loser is remembered, unless it is the same model."""
        better = trial.evidence > self.best.evidence
        if _structure(trial.model) == _structure(self.best.model):
            self.best = trial if better else self.best
            return False
        if better:
            self.best, trial = trial, self.best
        self.tried.append((trial.evidence, trial.model))
        return better

    def _optimised(self, model: Model, to_beat: float = -math.inf) -> Posterior:
        """With the best parameters, and without the terms that do not earn their place."""
        found = self._maximised(Posterior(model, self.data), to_beat)
        for index in reversed(range(len(model.terms)) if self.work > 0 else ()):
            terms = found.model.terms
            term = terms[index].pruned(found.columns[index], found.gains[found.spans[index]])
            simpler = found.model.replacing(index, *filter(None, [term]))
            waving = any(isinstance(each, Stationary | Lines) for each in simpler.terms)
            if term is terms[index] or not waving:
                continue
            trial = self._maximised(Posterior(simpler, self.data), max(found.evidence, to_beat))
            if trial.evidence > found.evidence:
                found, trial = trial, found
            self.tried.append((trial.evidence, trial.model))
        return found

    def _maximised(self, start: Posterior, to_beat: float) -> Posterior:
        found, self.work = maximise(start, self.work, to_beat)
        return found

    def rivals(self) -> list[tuple[float, Model]]:
        """The other models that the data allow, with their log odds against the best."""
        others: dict[Hashable, tuple[float, Model]] = {}
        for evidence, model in sorted(self.tried, key=lambda each: each[0]):
            others[_structure(model)] = evidence - self.best.evidence, model
        others.pop(_structure(self.best.model), None)
        return [each for each in (*others.values(), *self.given) if each[0] > -RIVALRY]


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
        counts.insert(0, max(counts[0] // GROWTH, FIRST_ROWS // 2))
    first, search = model, None
    for count in counts:
        rows = data.thinned(count)
        if search:
            model = _reopened(search.best.model, first)
        if prepare:
            model = prepare(model, rows, search.best if search else None)
        with blas_threads(min(count, search.best.design.shape[1]) if search else 0):
            search = Search(model, rows, LATER_WORK if search else FIRST_WORK)
            search.climb(proposers)
    assert search
    return search


def _reopened(model: Model, first: Model) -> Model:
    """More rows may break a symmetry, so the term without it returns, as faint as the noise."""
    groups = [term.group for term in model.terms if isinstance(term, Stationary)]
    lost = [t for t in first.terms if isinstance(t, Stationary) and t.group not in groups]
    faint = math.exp(model.noise.parameters[0]) / FIRST_ROWS
    return replace(model, terms=(*model.terms, *(term.scaled(faint) for term in lost)))
