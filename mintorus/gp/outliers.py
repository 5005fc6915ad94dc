"""Rows that are wrong, such as a fill value of 99.99."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.special import stdtrit

from mintorus.gp.calibration import Calibration
from mintorus.gp.data import Data
from mintorus.gp.model import Model
from mintorus.gp.noise import WhiteNoise
from mintorus.gp.posterior import Posterior
from mintorus.gp.selection import FIRST_ROWS
from mintorus.torus.samples import Samples

# A suspect is this many times further from the median than three quarters of the values are,
# and that many times further than any value that is no suspect.
GROSS, APART = 8.0, 4.0
NEIGHBOURS = 2
OUTLIER_COST = 3.0  # minus the log prior odds of one more gross outlier, somewhere
# A row is named if Student's t with these degrees of freedom makes it this rare in a data set.
OUTLIER_FREEDOM, OUTLIER_CHANCE = 12, 0.05


def suspects(samples: Samples) -> tuple[int, ...]:
    """Rows far from most others, which stand alone or repeat one value, as no peak's rows do."""
    y = samples.y / 2 - np.median(samples.y / 2)
    usual = np.quantile(np.abs(y), 0.75)
    sizes = np.r_[usual, np.sort(np.abs(y)[np.abs(y) > usual])]
    apart = (sizes[1:] > GROSS * usual) & (sizes[1:] > APART * sizes[:-1])
    (far,) = np.nonzero(np.abs(y) >= sizes[1:][apart].min(initial=np.inf))
    if not (len(far) and usual and len(y) > 4 * NEIGHBOURS):
        return ()
    some = np.union1d(far[:FIRST_ROWS], np.arange(0, len(y), 1 + len(y) // FIRST_ROWS**2 * 10))
    places = np.exp(1j * samples.angles).copy(order="C").view(float)
    near = some[KDTree(places[some]).query(places[far], NEIGHBOURS + 1)[1]]
    alone = np.sort(np.abs(y[near] / y[far, None]), axis=1)[:, -2] < 1 / APART
    _, value, counts = np.unique(y[far], return_inverse=True, return_counts=True)
    filled = (np.bincount(value, alone)[value] > 0) | (counts[value] > 2)
    return tuple(far[filled | (alone.mean() > 0.5)].tolist())


def without_them_is_likelier(
    without: Posterior, rows: tuple[int, ...], with_them: Callable[[], Posterior]
) -> bool:
    """Whether `rows` are better explained as values from anywhere in the range of y."""
    samples = without.data.samples
    values = len(np.unique(samples.y[list(rows)]))
    cost = values * (OUTLIER_COST + math.log(2 * samples.scale))
    cost += len(rows) * math.log(len(samples) / len(rows))
    return without.evidence - cost > with_them().evidence


def reweighted(model: Model, data: Data, earlier: Posterior | None) -> Model:
    """With Student's t weights for the rows' errors under the `earlier` fit, or from the median."""
    errors, noise = data.sampled.values, model.noise
    if earlier and earlier.data is data:
        errors = (earlier.found.residuals / earlier.one_minus_leverage**0.5)[: len(errors)]
    elif earlier:
        for columns, span in zip(earlier.columns, earlier.spans, strict=True):
            if columns.space:
                fitted = data.operator(columns.space).forward(
                    columns.combine(earlier.weights[span])
                )
                errors = errors - fitted[: len(errors)]
    assert isinstance(noise, WhiteNoise)
    return replace(model, noise=noise.reweighted(errors))


def unusual_rows(posterior: Posterior) -> list[int]:
    """The samples whose leave-one-out errors are too large for the noise of an ordinary one."""
    inflation = getattr(posterior.model.noise, "inflation", 1)
    scores = np.abs(posterior.scores) * np.sqrt(np.maximum(inflation, 1))
    rare = stdtrit(OUTLIER_FREEDOM, 1 - OUTLIER_CHANCE / 2 / len(scores))
    (found,) = np.nonzero(scores > rare)
    if len(found) > 2 * NEIGHBOURS and posterior.one_minus_leverage.mean() < 0.5:
        # The errors are those of interpolation, which are large together where f is sharp.
        sizes = Calibration(posterior)(posterior.data.points.angles[found], 0.95)
        found = found[scores[found] > rare * sizes]
    return posterior.data.sampled.index[found].tolist()
