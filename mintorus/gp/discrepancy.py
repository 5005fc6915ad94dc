"""What the samples may hide. A real function is no draw from the model.

The likeliest model can end its spectrum just where the samples run out, and then claims to know
the function between them. So the error bars allow, with some chance, for a rougher one.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mintorus.gp.data import FEW_ROWS, LEAST_NOISE, Data
from mintorus.gp.envelope import envelope_of
from mintorus.gp.features import Feature
from mintorus.gp.optimise import maximise
from mintorus.gp.posterior import Posterior
from mintorus.gp.waves import Lines, Stationary
from mintorus.runtime.arrays import Floats, Ints
from mintorus.torus.groups import Group

# The chance is this if the fit uses up the same share of the data's degrees of freedom, or more.
# It rises to that with this power of the share.
CHANCE, GROWTH = 0.25, 1.2
# Every variance is this much larger; by half as much if the data resolve that many weights.
INFLATION, MANY_WEIGHTS = 9.0, 80
# A tail, and more noise, each raise the log determinant of the data's covariance by this much. That
# costs half as much log likelihood, which the data could hardly tell.
JUST_VISIBLE = 4.0
IN_PHASE = 2.0  # the first smoothing takes off more than the second, which finds less
UNNOTICED = 0.03  # a share of the variance, which is 1.5% of an interval
MOST_TRIALS = 6
MOST_WORK = 1e10  # operations for each trial; thousands of rows leave a tail little to add


def chance(best: Posterior) -> float:
    """Many noisy samples for each weight leave little to hide. An exact image is no more data."""
    freedom = min(best.solver.objective(best.found), len(best.data))
    used = best.freedom / max(freedom, 1) - 1 / FEW_ROWS  # with less, it is not worth its cost
    return CHANCE * min(max(used, 0) / CHANCE, 1) ** GROWTH


def flattening(posterior: Posterior) -> Floats:
    """A deviation of the weights, along what smoothing the fit once more would take off it.

    The waves of a real peak are in phase, and so their shrinkage adds up there, where the model
    expects it to cancel (Tukey's twicing). A `rougher` model allows for that if it has the chance.
    """
    weights, solver = posterior.weights, posterior.solver
    sizes = [len(each.log_variances) for each in posterior.columns]
    enveloped = np.repeat([each.bounded for each in posterior.columns], sizes)
    lost = weights - solver.solve(solver.operator.forward(weights)).coefficients
    overtones = 1 - 3 / max(posterior.freedom, 3)  # the mean and one wave make no peak
    return IN_PHASE * overtones * math.sqrt(1 - chance(posterior) / CHANCE) * lost * enveloped


def unseen_feature_chance(best: Posterior) -> float:
    """An interpolant with m features among n rows may well have more, which no row shows."""
    if best.is_pinned or best.data.samples.q > 1:
        return 0.0
    count = sum(isinstance(term, Feature) for term in best.model.terms)
    return min(2 * count / len(best.data), CHANCE)


def without_features(best: Posterior) -> Posterior:
    """With one envelope that stands in for them all, and has the fewest symmetries."""
    model, data = best.model, best.data
    kept = [term for term in model.terms if not isinstance(term, Feature | Stationary | Lines)]
    groups = (term.group for term in model.terms if hasattr(term, "group"))
    envelope = _power_law(data, min(groups, key=lambda g: g.generator_count))
    return maximise(Posterior(replace(model, terms=(envelope, *kept)), data))


def rougher(best: Posterior) -> Posterior | None:
    """With larger variances, and with a power-law tail and noise that the data barely see.

    None stands for one that is dear, and all but the same as the `best`.
    """
    model, data = best.model, best.data
    inflation = 1 + (INFLATION - 1) / (1 + (best.freedom / MANY_WEIGHTS) ** 2)
    if best.work > MOST_WORK and chance(best) * (inflation - 1) < UNNOTICED:
        return None
    found = Posterior(model, data, inflation)
    waves = [term for term in model.terms if isinstance(term, Stationary | Lines)]
    if not (waves and found.formed and found.work < MOST_WORK):
        return found
    noise, jitter = model.noise, math.exp(model.noise.parameters[0])
    if best.one_minus_leverage.sum() < JUST_VISIBLE:
        found = _just_visible(
            lambda more: Posterior(
                replace(model, noise=noise.scaled(1 + more / jitter)), data, inflation
            ),
            found,
        )
    # On a grid, the images under a symmetry test a tail that lacks it, and none that has it.
    group = max((term.group for term in waves), key=lambda g: g.generator_count)
    modes = next((term.modes for term in waves if isinstance(term, Stationary)), None)
    tail, noisier = _power_law(data, group, modes), found.model
    found = _just_visible(
        lambda level: Posterior(noisier.plus(tail.scaled(level)), data, inflation), found
    )
    # One weight that is small by chance must not hold the whole tail down.
    while found.resolution[found.spans[-1]].sum() < JUST_VISIBLE / 3:
        *others, tail = found.model.terms  # type: ignore[assignment]
        if tail.parameters[0] > -math.log(INFLATION**2):
            break
        found = Posterior(
            replace(noisier, terms=(*others, tail.scaled(INFLATION))), data, inflation
        )
    return found


def _power_law(data: Data, group: Group, modes: Ints | None = None) -> Stationary:
    q, even = data.samples.q, data.samples.domain.even
    return Stationary(envelope_of(q, even).start, q, even, group, modes)


def _just_visible(with_more: Callable[[float], Posterior], without: Posterior) -> Posterior:
    """The posterior with so much more variance of some kind, by the secant method from below."""
    level = without.model.noise.of_new_sample(without.data) / len(without.data)
    for _ in range(MOST_TRIALS):
        found = with_more(level)
        seen = found.solver.log_determinant - without.solver.log_determinant
        if seen > 0.8 * JUST_VISIBLE or level == 1:
            break
        # A step is limited, since the determinant's rounding hides so faint a change.
        level = min(level * JUST_VISIBLE / max(seen, LEAST_NOISE**0.2), 1)
    return found
