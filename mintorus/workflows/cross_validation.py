"""K-fold cross-validation."""

from collections.abc import Callable

import numpy as np

from mintorus.results.fit import Fit
from mintorus.runtime.arrays import Floats
from mintorus.torus.functionals import Derivatives, Observations
from mintorus.torus.geometry import SAME_POINT
from mintorus.torus.samples import Samples

FOLDS = 5


def held_out_errors(solve: Callable[[Samples], Fit], samples: Samples) -> Floats:
    """Each sample's error under the fit that `solve` makes of the other folds."""
    # Rows at one point share a fold, or an interpolant would be tested on its own data.
    _, point = np.unique(samples.points.labels, return_inverse=True)
    fold = np.random.default_rng(0).permutation(point.max() + 1)[point] % FOLDS
    errors = np.empty(len(samples))
    for held in (fold == number for number in np.unique(fold)):
        test = samples.take(held)
        errors[held] = solve(_without(samples.take(~held), test)).errors_on(test)
    return errors


def _without(train: Samples, test: Samples) -> Samples:
    """`train`, less the derivatives at the points of `test`: a row is held out whole."""
    kept = []
    for each in train.observations:
        if isinstance(slopes := each.functional, Derivatives):
            x = train.domain.points(slopes.x)[0]
            own = test.points.nearest(train.domain.angles(x))[0] > SAME_POINT
            if own.any():
                sigma = None if each.sigma is None else each.sigma[own]
                slopes = Derivatives(x[own], slopes.axis)
                kept.append(Observations(slopes, each.values[own], noise=each.noise, sigma=sigma))
        else:
            kept.append(each)
    train.observations = tuple(kept)
    return train
