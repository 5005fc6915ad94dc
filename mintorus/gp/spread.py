"""How far a new observation may fall from a smooth fit. Everything here is an estimate.

The posterior gives each point a deviation, which grows in gaps. The leave-one-out errors then
correct it twice: those of the nearest rows set its local size, and their quantile sets the level.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtri, stdtrit

from mintorus.errors import InputError
from mintorus.gp.measurements import Measurements
from mintorus.gp.posterior import Posterior
from mintorus.runtime.arrays import Floats, Ints, as_floats
from mintorus.runtime.checks import positive
from mintorus.runtime.threads import blas_threads
from mintorus.torus.domain import Domain
from mintorus.torus.evaluation import design_matrix
from mintorus.torus.frequencies import Space, read_frequencies
from mintorus.torus.samples import Samples

FEWEST_SAMPLES = 3
CALIBRATING_ROWS = 4000  # these place the 95% quantile to a third of a percent of coverage
NEIGHBOURS = (8, 16, 32, 64, 128)
# The local size is the neighbours' mean score, with this many more of the overall mean.
STEADYING = 2.0
# A local size must gain this much log-likelihood over a constant one to be used.
WORTHWHILE = 3.0
# The scores speak for variances up to this many times a leave-one-out error's usual one. Beyond, as
# in a gap or between the nodes of a grid whose rows mirror each other, they narrow nothing.
FAMILIAR = 4.0
UNTESTED_FREEDOM = 5  # there the weights themselves are in doubt, so the tails are heavy
# A row is an outlier if Student's t with these degrees of freedom makes it this rare in a data set.
OUTLIER_FREEDOM, OUTLIER_CHANCE = 12, 0.05
# Twins have values that are equal or opposite about the mean, to these decimals, under this noise.
TWIN_DECIMALS, TWIN_NOISE = 9, 1e-16
CHUNK_ENTRIES = 2**21


@dataclass(frozen=True, eq=False)
class Spread:
    """The weights of a smooth fit, in the units of `Measurements`, and its leave-one-out results.

    `prior`, `jitter` and `inflation` give the posterior again. Leave-one-out errors flatter
    the fit, since the weights have seen the row left out, and are multiplied by `optimism`.
    `leave_one_out` is their root mean square in the user's y. `outliers` index the samples.
    """

    space: Space
    prior: Floats
    jitter: Floats
    inflation: Floats
    optimism: float
    leave_one_out: float
    outliers: tuple[int, ...]

    @classmethod
    def of(
        cls, data: Measurements, found: Posterior, jitter: Floats, inflation: Floats, tuned: float
    ) -> Spread:
        """The record of the posterior `found`, whose prior took `tuned` numbers from the data."""
        optimism = min((1 + tuned / len(data)) ** 2, 2)
        errors, variances = _left_out(data, found, inflation)
        rare = optimism * stdtrit(OUTLIER_FREEDOM, 1 - OUTLIER_CHANCE / 2 / len(errors))
        outliers = tuple(data.sampled.index[errors**2 > rare**2 * variances].tolist())
        if untwinned := _without_twins(data, found):
            errors, _ = _left_out(*untwinned, np.ones(1))
        error = optimism * data.scale * float(np.sqrt(np.mean(errors**2)))
        return cls(found.space, found.prior, jitter, inflation, optimism, error, outliers)

    def to_dict(self) -> dict[str, Any]:
        return {
            "frequencies": self.space.modes.tolist(),
            "symmetry": self.space.symmetry,
            "prior": self.prior.tolist(),
            "jitter": self.jitter.tolist(),
            "inflation": self.inflation.tolist(),
            "optimism": self.optimism,
            "leave_one_out": self.leave_one_out,
            "outliers": list(self.outliers),
        }

    @classmethod
    def from_dict(cls, domain: Domain, record: dict[str, Any]) -> Spread:
        modes = read_frequencies(record["frequencies"], domain.q)
        space = Space(modes, domain.even, record["symmetry"])
        prior, jitter, inflation = (_variances(record, n) for n in ("prior", "jitter", "inflation"))
        if len(prior) != space.size:
            raise InputError(f"The prior needs {space.size} variances.")
        outliers = tuple(map(int, record["outliers"]))
        optimism = positive(record["optimism"], "optimism")
        error = positive(record["leave_one_out"], "leave_one_out", or_zero=True)
        return cls(space, prior, jitter, inflation, optimism, error, outliers)


def _left_out(data: Measurements, found: Posterior, inflation: Floats) -> tuple[Floats, Floats]:
    """Each sample's leave-one-out error, and its variance were the row not inflated."""
    freedom, residuals, noise = (
        data.split(each)[0] for each in (found.freedom(), found.residuals, found.noise)
    )
    return residuals / freedom, noise * (1 / freedom - 1 + 1 / inflation)


def _without_twins(data: Measurements, found: Posterior) -> tuple[Measurements, Posterior] | None:
    """One row of each set of twins, if a symmetry has paired off nearly all the clean samples.

    A row that is left out is then predicted exactly by its twin, and a new point has none.
    """
    if data.split(found.noise)[0].max() > TWIN_NOISE:
        return None
    sizes = np.abs(data.sampled.values).round(TWIN_DECIMALS)
    _, first, counts = np.unique(sizes, return_index=True, return_counts=True)
    if len(first) < FEWEST_SAMPLES or (counts == 1).sum() > len(sizes) / 4:
        return None
    fewer = replace(data, batches=(data.sampled.take(first), *data.batches[1:]))
    noise = np.concatenate([found.noise[first], *data.split(found.noise)[1:]])
    return fewer, fewer.posterior(found.space, found.prior, noise)


def _variances(record: dict[str, Any], name: str) -> Floats:
    found = as_floats(record[name], f"The {name}")
    if found.ndim != 1 or not len(found) or not (np.isfinite(found) & (found > 0)).all():
        raise InputError(f"The {name} must be a list of positive numbers.")
    return found


def prediction_interval(
    spread: Spread | None, model: Any, samples: Samples, x: Any, level: float = 0.95
) -> tuple[Floats, Floats]:
    """The ends between which a new observation at `x` is estimated to fall with chance `level`."""
    if spread is None:
        raise InputError(
            "Prediction intervals need a model of the noise, which only `estimator=smooth` learns. "
            "Fit with that, or certify this fit for a guaranteed band."
        )
    if not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(f"`level` must lie between 0 and 1, as `level=0.95`; not {level!r}.")
    if len(samples) < FEWEST_SAMPLES:
        raise InputError(f"A prediction interval needs at least {FEWEST_SAMPLES} samples.")
    angles, shape = samples.domain.locate(x)
    half = _predictor(spread, samples).half_widths(angles, level) + model.rounding
    centre = model.at_angles(angles)
    return (centre - half).reshape(shape)[()], (centre + half).reshape(shape)[()]


@lru_cache(maxsize=2)
def _predictor(spread: Spread, samples: Samples) -> Predictor:
    return Predictor(spread, samples)


class Predictor:
    """The posterior, built again from a `Spread`, and calibrated on its leave-one-out errors."""

    def __init__(self, spread: Spread, samples: Samples) -> None:
        data = Measurements.of(samples, spread.space.symmetry)
        sampled = data.sampled
        if len(spread.inflation) not in (1, len(sampled)) or len(spread.jitter) < len(data.batches):
            raise InputError("The fit's record of the noise does not match its samples. Fit again.")
        noise = data.noise(spread.jitter, spread.inflation)
        rows = sampled.some(CALIBRATING_ROWS)
        with blas_threads(min(len(data), spread.space.size)):
            self._posterior = data.posterior(spread.space, spread.prior, noise)
            freedom = self._posterior.freedom(rows)[rows]
        self._scale, self._noise = data.scale, float(np.median(sampled.stated) + spread.jitter[0])
        deviations = np.sqrt(noise[rows] * (1 / freedom - 1) + self._noise)
        scores = np.abs(self._posterior.residuals[rows]) / freedom / deviations
        self._tested = FAMILIAR * float(np.quantile(deviations, 0.75)) ** 2
        self._local = _LocalSize(self._posterior, samples.angles[sampled.index[rows]], scores)
        # Twins predict each other exactly, so their scores say nothing of the points between.
        twinned = _without_twins(data, self._posterior) is not None
        self._points, self._between = samples.points, spread.leave_one_out * twinned
        self._scores = spread.optimism * np.sort(scores / self._local.left_out)

    def half_widths(self, angles: Floats, level: float) -> Floats:
        """Half the width of the interval at each of `angles`, in the user's y."""
        space = self._posterior.space
        parts = np.array_split(angles, 1 + len(angles) * space.size // CHUNK_ENTRIES)
        variances = self._noise + np.concatenate(
            [self._posterior.variance(design_matrix(space, part)) for part in parts]
        )
        tested = np.minimum(variances, self._tested)
        calibrated = self._quantile(level) * self._local(angles)
        cautious = np.maximum(calibrated, stdtrit(UNTESTED_FREEDOM, (1 + level) / 2))
        half = self._scale * np.sqrt(calibrated**2 * tested + cautious**2 * (variances - tested))
        if not self._between:
            return half
        midway = np.median(self._points.spacings) / 2
        share = np.minimum(self._points.nearest(angles)[0] / midway, 1)
        return np.maximum(half, ndtri((1 + level) / 2) * self._between * share)

    def _quantile(self, level: float) -> float:
        """A new score is below the k-th of n with chance k / (n + 1). Past the last, use t."""
        count = len(self._scores)
        chances = np.append(np.arange(count + 1) / (count + 1), level)
        *known, wanted = stdtrit(min(count, OUTLIER_FREEDOM), (1 + chances) / 2)
        return float(np.interp(wanted, known, [0, *self._scores]) * max(1, wanted / known[-1]))


class _LocalSize:
    """The mean of the scores near a point, over as many neighbours as predicts them best."""

    def __init__(self, posterior: Posterior, angles: Floats, scores: Floats) -> None:
        # Distance along an input counts in proportion to the frequencies that were resolved there.
        self._bandwidths = np.sqrt(posterior.resolved @ posterior.space.frequencies**2)
        self._scores, self._mean = scores, max(scores.mean(), np.finfo(float).tiny)
        self._tree = KDTree(self._embed(angles))
        self._count, self.left_out = 0, np.full(len(scores), self._mean)
        best = self._likelihood(self.left_out) + WORTHWHILE
        for count in (count for count in NEIGHBOURS if 3 * count <= len(scores)):
            near = self._tree.query(self._tree.data, count + 1)[1]
            own = near == np.arange(len(near))[:, None]
            own[~own.any(axis=1), -1] = True  # rows at one point come in any order
            sizes = self._size(near[~own].reshape(-1, count))
            if (likelihood := self._likelihood(sizes)) > best:
                best, self._count, self.left_out = likelihood, count, sizes

    def __call__(self, angles: Floats) -> Floats:
        if not self._count:
            return np.full(len(angles), self._mean)
        parts = np.array_split(angles, 1 + len(angles) * self._count // CHUNK_ENTRIES)
        nearest = (self._tree.query(self._embed(part), self._count)[1] for part in parts)
        return np.concatenate([self._size(near) for near in nearest])

    def _embed(self, angles: Floats) -> Floats:
        return (self._bandwidths * np.exp(1j * angles)).copy(order="C").view(float)

    def _size(self, near: Ints) -> Floats:
        total = self._scores[near].sum(axis=1) + STEADYING * self._mean
        return total / (near.shape[1] + STEADYING)

    def _likelihood(self, sizes: Floats) -> float:
        """Of the scores, were they exponential with these means."""
        return float(-(self._scores / sizes + np.log(sizes)).sum())
