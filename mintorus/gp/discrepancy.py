"""What the samples may hide. A real function is no draw from the model.

The likeliest model can end its spectrum just where the samples run out, and then claims to know
the function between them. So the error bars allow, with some chance, for a rougher one.
"""

import math
from dataclasses import replace

import numpy as np

from mintorus.gp.data import LEAST_NOISE
from mintorus.gp.envelope import envelope_of
from mintorus.gp.groups import Group
from mintorus.gp.posterior import Posterior
from mintorus.gp.waves import Lines, Stationary

CHANCE = 0.25
# Every variance is this much larger; by half as much if the data resolve that many weights.
INFLATION, MANY_WEIGHTS = 9.0, 80
# A tail is added, and the noise raised, until each takes up this many degrees of freedom.
JUST_VISIBLE = 2.5
MOST_NOISE = 0.1  # of the data's variance
MOST_TRIALS = 5


def rougher(best: Posterior) -> Posterior:
    """With larger variances, and with a power-law tail and noise that the data barely see."""
    model, data, domain = best.model, best.data, best.data.samples.domain
    inflation = 1 + (INFLATION - 1) / (1 + (best.resolution.sum() / MANY_WEIGHTS) ** 2)
    waves = [term for term in model.terms if isinstance(term, Stationary | Lines)]
    if not (waves and best.formed):
        return Posterior(model, data, inflation)
    # On a grid, the images under a symmetry test a tail that lacks it, and none that has it.
    group: Group = max((term.group for term in waves), key=lambda g: len(g.reflections + g.repeats))
    modes = next((term.modes for term in waves if isinstance(term, Stationary)), None)
    tail = Stationary(envelope_of(domain.q, domain.even).start, domain.q, domain.even, group, modes)
    tail = tail.scaled(model.noise.of_new_sample(data) / inflation)
    noise = model.noise
    for _ in range(MOST_TRIALS):
        found = Posterior(replace(model.plus(tail), noise=noise), data, inflation)
        seen = found.resolution[found.spans[-1]].sum(), found.one_minus_leverage.sum()
        shortfalls = JUST_VISIBLE / np.maximum(seen, LEAST_NOISE)
        if shortfalls.max() < 1.4 and shortfalls[0] > 1 / 1.4:
            break
        tail = tail.scaled(min(shortfalls[0], math.exp(-tail.parameters[0])))
        if shortfalls[1] > 1:
            wanted = min(shortfalls[1] * noise.of_new_sample(data), MOST_NOISE)
            noise = noise.scaled(max(wanted / math.exp(noise.parameters[0]), 1))
    return found
