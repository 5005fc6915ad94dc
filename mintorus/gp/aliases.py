"""Waves that may be aliases. On N even nodes, frequencies k and N - k have the same values.

The fit takes the lower. A smooth spectrum says how much the higher may hold, but a line or a
repeating part is not tied to its neighbours, and so the error bars allow for its alias.
"""

import numpy as np

from mintorus.gp.data import OFF_GRID
from mintorus.gp.design import gathered
from mintorus.gp.posterior import Posterior
from mintorus.gp.waves import SPLINE_DECAY, Lines, Stationary
from mintorus.runtime.arrays import TAU, Floats
from mintorus.torus.frequencies import Space

MOST_ALIASES = 16
RESOLVING = 3  # a wave with so many nodes to a cycle is taken to be what it seems


def aliases(posterior: Posterior) -> tuple[float, list[tuple[Space, Floats]]]:
    """The chance of an alias, and polynomials that would each exchange a wave for its own.

    They are in the data's units, and vanish at the samples. The odds of the higher frequency fall
    as a cubic spline's variances do.
    """
    data, found = posterior.data, []
    even, angles = data.samples.domain.even, data.points.angles
    for j in (j for j in np.flatnonzero(np.isfinite(data.nyquist)) if j not in even):
        nodes = round(2 * data.nyquist[j])
        turns = np.exp(1j * nodes * angles[:, j])
        if np.abs(turns - turns[0]).max() > TAU * OFF_GRID:
            continue
        # Unless a mirror takes the nodes to nodes, their images tell the aliases apart.
        shift = nodes * (posterior.model.centre.parameters[j] - angles[0, j])
        off_mirror = abs(np.sin(shift)) > TAU * OFF_GRID
        parts = zip(posterior.model.terms, posterior.columns, posterior.spans, strict=True)
        for term, own, span in parts:
            loose = isinstance(term, Lines) or (isinstance(term, Stationary) and term.group.repeats)
            if loose and not (own.mirrored and off_mirror):
                assert own.space
                modes = own.space.modes
                amplitudes = own.space.amplitudes(own.combine(posterior.weights[span]))
                k, signs = np.abs(modes[:, j]), np.sign(modes[:, j])
                odds = (k / np.maximum(nodes - k, 1)) ** SPLINE_DECAY
                odds *= (2 * k <= nodes) & (nodes < RESOLVING * k)
                others = modes - nodes * np.outer(signs, np.arange(modes.shape[1]) == j)
                pairs = np.c_[amplitudes, -amplitudes * turns[0] ** signs]
                found.append((odds / (1 + odds), np.stack([modes, others], axis=1), pairs))
    if not found:
        return 0.0, []
    chances, modes, pairs = map(np.concatenate, zip(*found, strict=True))
    risks = chances * np.abs(pairs[:, 0]) ** 2
    if not risks.any():
        return 0.0, []
    chance, kept = float(risks @ chances / risks.sum()), np.argsort(-risks)[:MOST_ALIASES]
    pairs *= np.sqrt(np.minimum(chances / chance, 1))[:, None]
    space, columns = gathered(modes[kept], pairs[kept], even)
    return chance, [(space, columns.toarray())]
