"""One band folded at many trial frequencies: each one's marginal likelihood, and its slope."""

from collections.abc import Iterator, Sequence
from operator import methodcaller
from typing import NamedTuple

import numpy as np

from mintorus.gp.periods.baseline import Baseline
from mintorus.gp.periods.noise import log_evidence, reweighted
from mintorus.gp.periods.shapes import Shape
from mintorus.linalg.batch import TINY, Batch
from mintorus.runtime.arrays import TAU, Floats, Ints

# The curve's prior variance, over the variance of one coefficient's error. Less could not be
# detected, and more would be lost in the rounding of the normal matrix.
LEAST_SIGNAL, LARGEST_SIGNAL = 10.0, 1e12
FIRST_STRENGTH = 8.0  # a curve's variance over the noise's, before either is fitted
FLATTEST = 0.25  # of Gauss-Newton's curvature, the least that is believed
STRETCHES, WANDERING = 16, 2.0  # by chance, one time in a hundred (chi-squared)
WIDEST_ERROR = 0.3  # of a frequency, in units of 1 / span, which is the width of a peak
LEAST_LEFT = 0.1  # of the misfit; a step that promises more is not believed
ABSENT = 1e-100  # the prior variance of a harmonic that a shape lacks
CHUNK_ENTRIES = 2**17  # stay in cache


class Folds(NamedTuple):
    """Arrays with a row for each trial frequency."""

    evidence: Floats
    """The log marginal likelihood."""
    slope: Floats
    """Its derivative by the frequency."""
    information: Floats
    """Gauss-Newton's estimate of minus its second derivative."""
    curvature: Floats
    """That derivative as observed, which is less where the curve has fitted noise."""
    scatter: Floats
    """The slope's variance, from the rows' own shares of it. Misfit raises it."""
    support: Floats
    """For each shape, its log evidence less that of the likeliest."""
    curves: Floats
    """The periodic part at each row."""
    series: Floats
    """Its coefficients, in standard errors."""
    effects: Floats
    """The coefficients of the side terms."""
    scores: Floats
    """The residuals, in deviations."""
    white: Floats
    """Their part that is not red noise."""
    swings: Floats
    """The curve's height and its slope at each row, in deviations."""
    weights: Floats
    """Those that the rows had, which divide their variances."""
    cost: Floats
    """Minus the log prior of those weights."""
    tails: Floats
    """The degrees of freedom of the law that gave them; infinite before a first step."""
    strength: Floats
    """The curve's variance over the factor on the noise, for the next step."""

    @classmethod
    def first(cls, baseline: Baseline, count: int) -> "Folds":
        """What a first step starts from."""
        zeros = np.zeros(count)
        return cls(*[zeros] * len(cls._fields))._replace(
            weights=np.broadcast_to(baseline.weights, (count, len(baseline.rows))),
            tails=zeros + np.inf,
            strength=zeros + FIRST_STRENGTH * baseline.scatter,
        )

    def reweighed(self) -> "Folds":
        """With the weights for the next step."""
        if self.white.ndim == 1:  # no step has been taken
            return self
        swings = self.swings**2 / self.weights[:, None]
        swings *= swings.shape[2] / (swings.sum(axis=2, keepdims=True) + TINY)
        weights, cost, tails = reweighted(self.white, self.weights, swings[:, 0] + swings[:, 1])
        return self._replace(weights=weights, cost=cost, tails=tails)

    def take(self, index: Ints | slice) -> "Folds":
        return Folds(*[each[index] for each in self])


def design(baseline: Baseline, frequencies: Floats, harmonics: int, scales: Floats) -> Floats:
    """The side terms, each harmonic's cosine and sine, and y, all times the rows' `scales`.

    The axes run over those columns, the frequencies, and the rows.
    """
    rows, fixed = baseline.rows, len(baseline.side)
    columns = np.empty((fixed + 2 * harmonics + 1, len(frequencies), len(rows)))
    columns[:fixed], columns[-1] = baseline.side[:, None] * scales, rows.values * scales
    turns = frequencies[:, None] * rows.times
    turns -= np.rint(turns)
    # The half-angle formulas, since NumPy's tangent is vectorised and its sine is not.
    tangents = np.tan(np.pi * turns)
    raised = 2 / (1 + tangents**2)  # 1 + cosine
    waves = columns[fixed:-1].reshape(harmonics, 2, *turns.shape)
    waves[0, 0], waves[0, 1] = (raised - 1) * scales, raised * tangents * scales
    before, last = np.zeros_like(waves[0]), waves[0]
    before[0] = scales
    twice_cosine = np.array([2 * raised - 2] * 2)  # broadcasting would be slower
    for wave in waves[1:]:  # Chebyshev's recurrence
        np.multiply(twice_cosine, last, out=wave)
        wave -= before
        before, last = last, wave
    return columns


def chunks(count: int, entries: int) -> list[slice]:
    """Of `count` trials, each with so many `entries`, a few at a time."""
    step = max(1, CHUNK_ENTRIES // entries)
    return [slice(start, start + step) for start in range(0, count, step)]


def posteriors(
    baseline: Baseline, frequencies: Floats, last: Folds, shapes: Sequence[Shape]
) -> Iterator["Posteriors"]:
    """With the weights and the strength that the `last` step leads to."""
    size = max(len(each.shares) for each in shapes)
    for part in chunks(len(frequencies), size * len(baseline.rows)):
        yield Posteriors(baseline, frequencies[part], last.take(part).reweighed(), shapes)


def fold(
    baseline: Baseline, frequencies: Floats, last: Folds, shapes: Sequence[Shape], careful: bool
) -> Folds:
    """Unless `careful`, the curvature and the scatter are taken to be the information."""
    # Unlike a loop, map lets go of one chunk's design before the next is made.
    parts = list(
        map(methodcaller("folds", careful), posteriors(baseline, frequencies, last, shapes))
    )
    return Folds(*map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]


class Posteriors:
    """At each frequency, the evidence averaged over the `shapes`, and the fit of the likeliest."""

    def __init__(
        self, baseline: Baseline, frequencies: Floats, last: Folds, shapes: Sequence[Shape]
    ) -> None:
        count, size = len(frequencies), max(len(shape.shares) for shape in shapes)
        self.baseline, self.last = baseline, last
        self.fixed = fixed = len(baseline.side)
        self.noise = noise = baseline.noise(last.weights)
        standard = design(baseline, frequencies, size // 2, 1 / noise.deviations)
        whitened = noise.whiten(standard).transpose(1, 0, 2)
        self.waves = standard[fixed:-1].transpose(1, 0, 2)
        self.columns, self.values = whitened[:, :-1], whitened[:, -1]
        self.bordered = bordered = whitened @ whitened.mT

        self.precision = (bordered[:, fixed, fixed] + bordered[:, fixed + 1, fixed + 1]) / 2
        signal = (last.strength * self.precision).clip(LEAST_SIGNAL, LARGEST_SIGNAL)
        strength = (signal / self.precision)[:, None]
        priors = np.full((len(shapes), count, fixed + size), ABSENT)
        priors[..., :fixed] = np.inf
        objectives, determinants = np.empty((2, len(shapes), count))
        for j, shape in enumerate(shapes):
            prior = priors[j, :, : fixed + len(shape.shares)]
            prior[:, fixed:] = strength * shape.shares
            objectives[j], determinants[j] = Batch(bordered, prior).statistics()
        logs = log_evidence(objectives, determinants + noise.log_determinant, baseline.freedom)
        logs += np.array([shape.log_chance for shape in shapes])[:, None]
        best = logs.argmax(axis=0), np.arange(count)
        # Harmonics that no trial's likeliest shape has are left out from here on.
        size = max(len(shapes[j].shares) for j in set(best[0].tolist()))
        self.waves, self.columns = self.waves[:, :size], self.columns[:, : fixed + size]
        self.problems = Batch(bordered, priors[best][:, : fixed + size])
        self.evidence = np.logaddexp.reduce(logs) - last.cost
        self.scale, self.support = objectives[best] / baseline.freedom, (logs - logs[best]).T

    def folds(self, careful: bool) -> Folds:
        rows, last, scale = self.baseline.rows, self.last, self.scale
        coefficients = self.problems.solve()
        innovations = self.values - _combined(coefficients, self.columns)
        series = coefficients[:, self.fixed :]
        both = np.stack([series, differentiated(series)], axis=1) @ self.waves
        curves = both[:, 0] * self.noise.deviations
        # The curve's derivative by the frequency is one more free column.
        derivative = self.noise.whiten(both[:, 1] * rows.times)
        products = self.columns @ derivative[..., None]
        solved = self.problems.solve(products)
        information = np.vecdot(derivative, derivative) - (products * solved).sum(axis=(1, 2))
        information = curvature = scatter = np.maximum(information, 0) / scale
        own = derivative - _combined(solved[..., 0], self.columns)
        slope = np.vecdot(derivative, innovations) / scale
        # The next weights come from what the step leaves, or its misfit would look like noise.
        move = slope / (information + ((rows.span / WIDEST_ERROR) ** 2 or 1))
        after = scale * np.maximum(1 - move * slope / self.baseline.freedom, LEAST_LEFT)
        scores = (innovations - move[:, None] * own) / np.sqrt(after)[:, None]
        white = self.noise.white_part(scores)
        if careful:
            own /= np.sqrt(scale)[:, None]
            scatter = _variance_of_sum(own * scores)
            curvature = information - self._flattening(series, innovations, products, solved)
            curvature -= 2 * np.vecdot(own**2, white**2) / (last.tails + 1)  # Student's loss bends
            curvature = curvature.clip(FLATTEST * information, information)
        standardised = np.zeros((len(series), len(self.bordered[0]) - self.fixed - 1))
        standardised[:, : series.shape[1]] = series * np.sqrt(self.precision / after)[:, None]
        return Folds(
            self.evidence,
            slope,
            information,
            curvature,
            scatter,
            self.support,
            curves,
            standardised,
            coefficients[:, : self.fixed],
            scores,
            white,
            both,
            last.weights,
            last.cost,
            last.tails,
            _variances(curves) / after,
        )

    def _flattening(
        self, series: Floats, innovations: Floats, products: Floats, solved: Floats
    ) -> Floats:
        """The terms in the residuals that Gauss-Newton leaves out (as in variable projection)."""
        times = self.baseline.rows.times
        pulls = self.noise.white_part(innovations) * times
        second_derivatives = _combined(differentiated(differentiated(series)), self.waves)
        full = products.copy()
        full[:, self.fixed :, 0] += differentiated((self.waves @ pulls[..., None])[..., 0])
        absorbed = (full * self.problems.solve(full) - products * solved).sum(axis=(1, 2))
        return (absorbed + np.vecdot(pulls * times, second_derivatives)) / self.scale


def _variance_of_sum(terms: Floats) -> Floats:
    """From each row's term; or from stretches of rows, if a wandering cycle makes them agree."""
    starts = np.arange(count := min(STRETCHES, terms.shape[1])) * terms.shape[1] // count
    stretches = np.add.reduceat(terms - terms.mean(axis=1, keepdims=True), starts, axis=1)
    single, clustered = np.vecdot(terms, terms), np.vecdot(stretches, stretches)
    return np.maximum(single, clustered * (clustered > WANDERING * single))


def _variances(curves: Floats) -> Floats:
    centred = curves - curves.sum(axis=1, keepdims=True) / curves.shape[1]
    return np.vecdot(centred, centred) / curves.shape[1]


def _combined(coefficients: Floats, columns: Floats) -> Floats:
    return (coefficients[:, None] @ columns)[:, 0]


def differentiated(coefficients: Floats) -> Floats:
    """The coefficients of each series' derivative by its phase, in cycles."""
    waves = np.ascontiguousarray(coefficients).view(complex)  # cosine + i sine
    return (waves * (-1j * TAU * np.arange(1, waves.shape[1] + 1))).view(float)
