"""Rows that are wrong, such as a fill value of 99.99."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtri, stdtrit

from mintorus.gp.calibration import Calibration, on_circles
from mintorus.gp.data import Data
from mintorus.gp.design import joined
from mintorus.gp.features import Feature, gap_around, plateau
from mintorus.gp.model import Model
from mintorus.gp.noise import LEEWAY, WhiteNoise, typical_square
from mintorus.gp.posterior import Posterior
from mintorus.gp.selection import FIRST_ROWS
from mintorus.gp.uneven import UnevenNoise
from mintorus.runtime.arrays import EPS, Floats, Ints
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Space
from mintorus.torus.groups import Group
from mintorus.torus.samples import Samples
from mintorus.torus.transforms import Points

# A suspect is this many times further from the median than three quarters of the values are,
# and that many times further than any value that is no suspect.
GROSS, APART = 8.0, 4.0
NEIGHBOURS = 2
OUTLIER_COST = 3.0  # minus the log prior odds of one more gross outlier, somewhere
# A stray row misses by this many standard deviations, of all rows and of so many near it.
# Until it is discounted it inflates them, and so it is suspected from fewer.
STRAY, NEIGHBOURHOOD, SUSPECT = 7.0, 16, 3.2
LEAST_SHARE = 0.2  # of the squared errors; strays with less hardly move the fit
HAUSMAN = 2.2  # standard errors by which the mean of y may move
PEAK_WIDTH = 1.0  # radians; about the whole of the widest peak that is a feature
# A row is named if Student's t with these degrees of freedom makes it this rare in a data set.
OUTLIER_FREEDOM, OUTLIER_CHANCE = 12, 0.05


def suspects(samples: Samples) -> tuple[int, ...]:
    """Rows far from most others, which stand alone or repeat one value, as no peak's rows do."""
    y = samples.y / 2 - np.median(samples.y / 2)
    usual = np.quantile(np.abs(y[y != 0]), 0.75) if y.any() else 0  # dry days set no scale
    sizes = np.r_[usual, np.sort(np.abs(y)[np.abs(y) > usual])]
    apart = (sizes[1:] > GROSS * usual) & (sizes[1:] > APART * sizes[:-1])
    (far,) = np.nonzero(np.abs(y) >= sizes[1:][apart].min(initial=np.inf))
    if not (len(far) and len(y) > 4 * NEIGHBOURS):
        return ()
    some = np.union1d(far[:FIRST_ROWS], np.arange(0, len(y), 1 + len(y) // FIRST_ROWS**2 * 10))
    places = on_circles(samples.angles)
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


def strays(posterior: Posterior) -> dict[int, float]:
    """Rows that stand alone, far from the curve, if they make up much of the misfit.

    Each comes with the square of its error, in standard deviations.
    """
    model, data = posterior.model, posterior.data
    if type(model.noise) not in (WhiteNoise, UnevenNoise) or not posterior.is_pinned:
        return {}
    others = tuple(t for t in model.terms if not (isinstance(t, Feature) and t.is_peak))
    if len(others) < len(model.terms):  # one row alone may hold a peak up
        posterior = Posterior(replace(model, terms=others), data)
    scores = posterior.scores / math.sqrt(typical_square(posterior.scores))
    scores *= ~_interpolated(posterior)
    (far,), least = np.nonzero(np.abs(scores) > SUSPECT), LEAST_SHARE * (scores @ scores)
    if scores[far] @ scores[far] > least:
        far = far[_alone(posterior, scores, far)]
    squares = scores[far] ** 2
    return dict(zip(data.sampled.index[far], squares, strict=True)) if squares.sum() > least else {}


def _interpolated(posterior: Posterior) -> np.ndarray:
    """Which samples have errors that the doubt about f explains, and that say nothing of the noise.

    A point on a mirror is one, though all the others may agree exactly with their images.
    """
    left = posterior.one_minus_leverage[: len(posterior.scores)]
    doubts = (1 / left - 1) * getattr(posterior.model.noise, "inflation", 1)  # over the usual noise
    squares = posterior.found.residuals[: len(left)] ** 2 / left**2
    explained = squares < STRAY**2 * posterior.solver.noise[: len(left)] * (1 / left - 1)
    return (left < 1 / STRAY**2) | (explained & (doubts > STRAY**2))


def are_events(posterior: Posterior) -> bool:
    """Whether most values are equal, and the others are scattered, and so no outliers."""
    values = posterior.data.sampled.values
    (others,) = np.nonzero(values := values - np.median(values))
    return 1 < len(others) <= len(values) / 4 and _alone(posterior, values, others).mean() > 1 / 4


def discounts_only_strays(robust: Posterior, plain: Posterior) -> bool:
    """Whether a fit with Student's t noise has lost no part of f, and has kept the mean.

    The second is Hausman's test. To discount the long tail of skewed noise would bias the fit.
    """
    errors = _ordinary_scores(robust)
    errors /= math.sqrt(typical_square(errors))
    (far,), clipped = np.nonzero(np.abs(errors) > STRAY), errors.clip(-2 * STRAY, 2 * STRAY)
    unbiased = abs(clipped.sum()) < HAUSMAN * np.linalg.norm(clipped)
    if not (unbiased and robust.is_pinned and len(far) < len(errors) / 2):
        return False
    are_alone = _alone(robust, errors, far).sum() > len(far) / 2
    return bool(are_alone and _mean_error(robust, far) < LEEWAY * _mean_error(plain, far))


def _mean_error(posterior: Posterior, left_out: Ints) -> float:
    errors = posterior.found.residuals / posterior.one_minus_leverage
    return float(np.abs(np.delete(errors, left_out)).mean())


def _alone(posterior: Posterior, scores: Floats, far: Ints) -> np.ndarray:
    """Which of the `far` rows have scores that those near them do not share."""
    places = on_circles(posterior.data.points.angles)
    near = KDTree(places).query(places[far], min(NEIGHBOURHOOD, len(scores)))[1][:, 1:]
    ratios = scores[near] / scores[far, None]
    unshared = (ratios[:, :NEIGHBOURS] < 1 / APART).all(axis=1)
    return unshared & (np.median(np.abs(ratios), axis=1) < ndtri(0.75) / SUSPECT)


def _ordinary_scores(posterior: Posterior) -> Floats:
    """The leave-one-out errors, over the deviation that a row would have if not discounted."""
    inflation = getattr(posterior.model.noise, "inflation", 1)
    return posterior.scores * np.sqrt(np.maximum(inflation, 1))


def reweighted(
    model: Model, data: Data, earlier: Posterior | None, known: dict[int, float] | None = None
) -> Model:
    """With Student's t weights for the rows' errors under the `earlier` fit.

    Without one, only the `known` strays are discounted; or else rows far from the median.
    """
    errors, noise = data.sampled.values, model.noise
    assert isinstance(noise, WhiteNoise)
    if known and not earlier:
        inflation = np.array([known.get(row, 1.0) for row in data.sampled.index])
        return replace(model, noise=replace(noise, inflation=inflation))
    if earlier and earlier.data is data:
        errors = (earlier.found.residuals / earlier.one_minus_leverage**0.5)[: len(errors)]
        inflation = np.where(_interpolated(earlier), 1, noise.reweighted(errors).inflation)
        return replace(model, noise=replace(noise, inflation=inflation))
    if earlier:
        for columns, span in zip(earlier.columns, earlier.spans, strict=True):
            if columns.space:
                fitted = data.operator(columns.space).forward(
                    columns.combine(earlier.weights[span])
                )
                errors = errors - fitted[: len(errors)]
    return replace(model, noise=noise.reweighted(errors))


def lone_peaks(
    posterior: Posterior, ignored: tuple[int, ...]
) -> tuple[float, list[tuple[Space, Floats]]]:
    """Rows that were set aside, but may be all that shows of a narrow peak of one input.

    This gives the chance of that, and for the likelier rows a plateau of that height, in the data's
    units, between their neighbours. Peaks are likelier to hide in a wide gap, and to be no taller
    than the rest of f.
    """
    data, samples = posterior.data, posterior.data.samples
    inflation = getattr(posterior.model.noise, "inflation", np.ones(1))
    rows = np.r_[ignored, data.sampled.index[np.flatnonzero(inflation > STRAY)]].astype(int)
    _, first, counts = np.unique(samples.y[rows], return_index=True, return_counts=True)
    if samples.q > 1 or not len(rows := rows[first[counts == 1]]):
        return 0.0, []
    angles, values = data.angles_of(rows), (samples.y[rows] - data.offset) / data.scale
    space, basis = joined(posterior.columns)
    fitted = Evaluation(space, Points(angles)).forward(basis @ posterior.weights)
    heights, found = np.abs(values - posterior.model.noise.inverse(fitted, 0.0)), []
    for angle, height in zip(angles[:, 0], heights, strict=True):
        ends = np.array([gap_around(data, angle - 1e-6)[0], gap_around(data, angle + 1e-6)[1]])
        tallness = max(height / (np.ptp(data.values) or EPS), 1)
        chance = min(np.ptp(ends) / PEAK_WIDTH, 1) / math.sqrt(tallness) / 2
        found.append((chance, ends, height))
    found = sorted(found, key=lambda each: -each[0])[:NEIGHBOURHOOD]
    chance, centre = found[0][0], posterior.model.centre.parameters
    likely = (each[1:] for each in found if each[0] > chance / 2)
    return chance, [plateau(data, ends, height, Group(), centre) for ends, height in likely]


def unusual_rows(posterior: Posterior) -> list[int]:
    """The samples whose leave-one-out errors are too large for the noise of an ordinary one."""
    scores = np.abs(_ordinary_scores(posterior))
    rare = stdtrit(OUTLIER_FREEDOM, 1 - OUTLIER_CHANCE / 2 / len(scores))
    (found,) = np.nonzero(scores > rare)
    if len(found) > 2 * NEIGHBOURS and not posterior.is_pinned:
        # The errors are those of interpolation, which are large together where f is sharp.
        sizes = Calibration(posterior)(posterior.data.points.angles[found], 0.95)
        found = found[scores[found] > rare * sizes]
    return posterior.data.sampled.index[found].tolist()
