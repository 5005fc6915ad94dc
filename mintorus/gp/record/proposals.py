"""The parts of a record that a posterior's residuals suggest, or show to be needless."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import qr
from scipy.special import logit

from mintorus.gp.model import Model, Proposal
from mintorus.gp.noise import WhiteNoise
from mintorus.gp.posterior import Posterior
from mintorus.gp.record.clock import Clock
from mintorus.gp.record.noise import MEMORY_COST, CorrelatedNoise
from mintorus.gp.record.terms import (
    PART_COST,
    Background,
    Bend,
    Drift,
    Growth,
    Lags,
    Shapes,
    SideTerm,
)
from mintorus.gp.selection import DOUBT
from mintorus.runtime.arrays import EPS, Floats, Ints
from mintorus.torus.beside import BENDS
from mintorus.torus.groups import Group
from mintorus.torus.polynomial import TrigPolynomial

SLOWEST = 4  # of a trend's walks, from which its gain is estimated
OCCAM = 1.5  # about what each well-determined weight or parameter costs in log likelihood
LEVELS_PER_BEND = 3  # distinct values that a covariate needs
MOST_SHAPED, MOST_SHAPED_ROWS = 12, 100_000  # labels; a larger set of rows keeps a smaller's choice
# A trend's variance over the errors', for a season to grow with it. A lesser one is weather, and
# would be bent to follow the waves' own changes.
DOMINANT = 4.0
CLIPPED = 4.0  # standard deviations, so that a few wild rows cannot hide a correlation


def errors(posterior: Posterior) -> Floats:
    """The samples' values less the model's, before any whitening."""
    data = posterior.data
    return (data.values - posterior.design.forward(posterior.weights))[: len(data.sampled)]


def likeness(scores: Floats) -> float:
    """The correlation of neighbours."""
    scores = scores.clip(-(edge := CLIPPED * scores.std()), edge)
    return float(scores[1:] @ scores[:-1] / (scores @ scores or 1))


def propose_memory(posterior: Posterior, clock: Clock, span: float) -> Iterator[Proposal]:
    """Correlated noise in place of independent, or the reverse. `span` limits its memory."""
    model, data, noise = posterior.model, posterior.data, posterior.model.noise
    assert isinstance(noise, WhiteNoise)
    residuals, order = errors(posterior), np.argsort(clock.times(data.samples)[data.sampled.index])
    scores = (residuals / np.sqrt(posterior.solver.noise[: len(order)]))[order]
    correlation = max(likeness(scores), 0)
    gain = -len(scores) / 2 * math.log1p(-(correlation**2)) - MEMORY_COST - OCCAM
    if isinstance(noise, CorrelatedNoise):
        yield Proposal(-gain, _key("white", model), replace(model, noise=noise.forgetful()))
    elif gain > -DOUBT:
        guess = CorrelatedNoise.from_residuals(noise, data, clock, span, residuals)
        yield Proposal(gain, _key("memory", model), replace(model, noise=guess))


def propose_drift(posterior: Posterior, drift: Drift) -> Iterator[Proposal]:
    """The model with a trend of this form, or without the one that it has."""
    model = posterior.model
    for index in (i for i, term in enumerate(model.terms) if isinstance(term, Drift)):
        gain = drift.cost + OCCAM - posterior.gains[posterior.spans[index]].sum()
        slow = posterior.weights[posterior.spans[index]]
        if np.sum(slow**2 / posterior.prior[posterior.spans[index]]) < 3 * SLOWEST:
            yield Proposal(min(gain, 0), _key("level", model), model.replacing(index))
        return
    slowest = replace(drift, count=min(drift.count, SLOWEST))
    columns = slowest.at_samples(posterior.data)[:, : 1 + slowest.count]
    gain, variance = _estimated_gain(posterior, columns)
    if isinstance(model.noise, CorrelatedNoise):  # which may have taken the trend for its own
        gain = max(gain, drift.cost)
    guess = _first_guess(posterior, drift, variance)
    yield Proposal(gain - drift.cost, _key("drift", model), model.plus(guess))


def propose_growth(
    posterior: Posterior, drift: Drift, find_season: Callable[[], TrigPolynomial]
) -> Iterator[Proposal]:
    """The model whose season grows with its trend, if the errors are as their product.

    If correlated noise stands in for the trend, one of the form of `drift` is fitted to it.
    """
    model, data, left = posterior.model, posterior.data, errors(posterior)
    own = [i for i, term in enumerate(model.terms) if isinstance(term, Drift)]
    if own and type(present := model.terms[own[0]]) is Drift:
        level = present.at_samples(data) @ posterior.weights[posterior.spans[own[0]]]
        model, drift, cost = model.replacing(own[0]), present, PART_COST
    elif not own and isinstance(model.noise, CorrelatedNoise):
        columns = replace(drift, count=min(drift.count, SLOWEST)).at_samples(data)
        level = columns @ np.linalg.lstsq(columns, left, rcond=1e-3)[0]
        left = left - level
        drift, cost = _first_guess(posterior, drift, level.var() + EPS), 2 * PART_COST
    else:
        return
    season = find_season()
    waves = season.at_angles(data.samples.angles[data.sampled.index])
    size = np.abs(waves).max() or 1.0
    product = level * waves
    rate = left @ product / (product @ product or 1)
    if rate > 0 and level.var() > DOMINANT * np.var(left - rate * product):
        share = logit(np.clip(size * rate, 0.01, 0.9))
        terms = np.c_[season.amplitudes.real, -season.amplitudes.imag] / size
        form: dict[str, Any] = vars(drift) | {"parameters": np.append(drift.parameters, share)}
        guess = Growth(**form, modes=season.space.modes, coefficients=terms)
        gain = _estimated_gain(posterior, product[:, None])[0] - cost
        yield Proposal(gain, _key("growth", posterior.model), model.plus(guess))


def _first_guess(posterior: Posterior, drift: Drift, variance: float) -> Drift:
    """With parameters for a trend of about this `variance`."""
    if len(drift.gaps):
        noise = posterior.model.noise.of_new_sample(posterior.data)
        drift = replace(drift, expected=math.log(variance + 10 * noise))
        return replace(drift, parameters=drift.hyperprior()[0])
    return replace(drift, parameters=np.r_[np.log(10 * variance), 0 * drift.parameters[1:]])


def propose_bends(posterior: Posterior) -> Iterator[Proposal]:
    """A curve in each covariate that is still a straight line."""
    model, data = posterior.model, posterior.data
    for j, values in enumerate(data.samples.side.covariates[data.sampled.index].T):
        if j not in _bent(model) and len(np.unique(values)) >= LEVELS_PER_BEND * BENDS:
            bend = Bend(np.zeros(1), j)
            gain, variance = _estimated_gain(posterior, bend.at_samples(data))
            guess = replace(bend, parameters=np.log([500 * variance]))  # the first bend is small
            yield Proposal(gain - bend.cost, _key(f"bend {j}", model), model.plus(guess))


def propose_shapes(posterior: Posterior) -> Iterator[Proposal]:
    """A curve of its own for each of a few labels."""
    model, samples = posterior.model, posterior.data.samples
    few = 1 < len(samples.side.labels) <= MOST_SHAPED and len(posterior.data) <= MOST_SHAPED_ROWS
    if few and samples.q == 1 and not any(isinstance(term, Shapes) for term in model.terms):
        gain, variance = _estimated_gain(posterior, Shapes(np.zeros(1)).at_samples(posterior.data))
        guess = Shapes(np.log([variance]))
        yield Proposal(gain - guess.cost, _key("shapes", model), model.plus(guess))


def propose_background(
    posterior: Posterior, modes: Ints, group: Group, may_level: bool
) -> Iterator[Proposal]:
    """Weak waves at `modes`, at first about as strong in all as the noise.

    With `may_level`, they are also tried in place of the trend.
    """
    model = posterior.model
    if len(modes) and not any(isinstance(term, Background) for term in model.terms):
        size = np.log(10 * model.noise.of_new_sample(posterior.data))
        weak = Background(np.r_[size, 1, np.full(modes.shape[1], 2)], modes, group)
        yield Proposal(0, "background", model.plus(weak))
        # The slowest of them may have passed for a trend.
        level = tuple(term for term in model.terms if not isinstance(term, Drift))
        if may_level and len(level) < len(model.terms):
            yield Proposal(1, "background alone", replace(model, terms=(*level, weak)))


def propose_lags(posterior: Posterior, modes: Ints) -> Iterator[Proposal]:
    """`Lags` for the side terms, if the noise is correlated. The model's waves are `modes`."""
    model, noise = posterior.model, posterior.model.noise
    wanted = isinstance(noise, CorrelatedNoise) and posterior.data.samples.side.size
    if wanted and not any(isinstance(term, Lags) for term in model.terms):
        assert isinstance(noise, CorrelatedNoise)
        bent = np.array(_bent(model), float)
        lags = Lags(np.log([noise.variance / 10]), modes, bent, noise.clock, noise.memory)
        yield Proposal(math.inf, "lags", model.plus(lags))


def _bent(model: Model) -> list[int]:
    return sorted(term.covariate for term in model.terms if isinstance(term, Bend))


def _key(change: str, model: Model) -> tuple[str, ...]:
    """A change that failed is worth another try once the record's other parts are different."""
    return change, model.noise.kind, *(t.kind for t in model.terms if isinstance(t, SideTerm))


def _estimated_gain(posterior: Posterior, columns: Floats) -> tuple[float, float]:
    """About the evidence that the best few leading `columns` would add, and their variance."""
    data, noise = posterior.data, posterior.model.noise
    padded = np.pad(columns, [(0, len(data) - len(columns)), (0, 0)])
    whitened = noise.whiten(data, np.column_stack([padded, data.values]))
    if posterior.formed:
        root = posterior.root(whitened)
    else:  # among so many rows, these columns are all but orthogonal to the model's
        whitened[:, -1] = posterior.found.residuals
        root = whitened / np.sqrt(posterior.solver.noise)[:, None]
    drops = np.square(qr(root, mode="r")[0][: root.shape[1], -1])
    left = np.maximum(1 - np.cumsum(drops[:-1]) / (drops.sum() or 1), 1e-12)
    gains = -len(data) / 2 * np.log(left) - OCCAM * np.arange(1, len(left) + 1)
    fitted = columns @ np.linalg.lstsq(root[:, :-1], root[:, -1], rcond=1e-3)[0]
    return float(gains.max()), float(max(fitted.var(), noise.of_new_sample(data) / len(data)))
