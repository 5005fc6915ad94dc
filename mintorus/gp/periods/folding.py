"""One band folded at many trial frequencies: each one's marginal likelihood, and its slope."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mintorus.gp.periods.background import Background
from mintorus.gp.periods.noise import WILD, log_evidence, reweighted
from mintorus.gp.periods.shapes import Shape
from mintorus.linalg.batch import Batch
from mintorus.runtime.arrays import TAU, Floats

# The curve's prior variance, over the variance of one coefficient's error. Less could not be
# detected, and more would be lost in the rounding of the normal matrix.
LEAST_SIGNAL, LARGEST_SIGNAL = 10.0, 1e12
FLATTEST = 0.25  # of Gauss-Newton's curvature, the least that is believed
BENT = (0.9 * WILD) ** 2  # weights hold an outlier's square near WILD^2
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
    effects: Floats
    """The coefficients of the side terms."""
    scores: Floats
    """The residuals, in deviations."""
    weights: Floats
    """Those of the rows, for the next step."""
    cost: Floats
    """Minus the log prior of those weights."""
    strength: Floats
    """The curve's variance over the factor on the noise, for the next step."""


def design(background: Background, frequencies: Floats, harmonics: int, scales: Floats) -> Floats:
    """The side terms, each harmonic's cosine and sine, and y, all times the rows' `scales`.

    The axes run over those columns, the frequencies, and the rows.
    """
    rows, fixed = background.rows, len(background.side)
    columns = np.empty((fixed + 2 * harmonics + 1, len(frequencies), len(rows)))
    columns[:fixed], columns[-1] = background.side[:, None] * scales, rows.values * scales
    turns = frequencies[:, None] * rows.times
    # The half-angle formulas, since NumPy's tangent is vectorised and its sine is not.
    tangents = np.tan(np.pi * (turns - np.rint(turns)))
    raised = 2 / (1 + tangents**2)  # 1 + cosine
    twice_cosine = 2 * raised - 2
    waves = columns[fixed:-1].reshape(harmonics, 2, *turns.shape)
    waves[0, 0], waves[0, 1] = (raised - 1) * scales, raised * tangents * scales
    before, last = np.zeros_like(waves[0]), waves[0]
    before[0] = scales
    for wave in waves[1:]:  # Chebyshev's recurrence
        np.multiply(twice_cosine, last, out=wave)
        wave -= before
        before, last = last, wave
    return columns


def fold(
    background: Background, frequencies: Floats, last: Folds, shapes: Sequence[Shape], careful: bool
) -> Folds:
    """Fold with the weights and strength from the `last` step.

    Unless `careful`, the curvature and the scatter are taken to be the information.
    """
    step = max(
        1, CHUNK_ENTRIES // (max(len(each.shares) for each in shapes) * len(background.rows))
    )
    parts = [
        Posteriors(background, frequencies[j], last.weights[j], last.strength[j], shapes).folds(
            last.cost[j], careful
        )
        for j in (slice(start, start + step) for start in range(0, len(frequencies), step))
    ]
    return Folds(*map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]


class Posteriors:
    """At each frequency, the evidence averaged over the `shapes`, and the fit of the likeliest."""

    def __init__(
        self,
        background: Background,
        frequencies: Floats,
        weights: Floats,
        strength: Floats,
        shapes: Sequence[Shape],
    ) -> None:
        count, size = len(frequencies), max(len(shape.shares) for shape in shapes)
        self.times, self.weights = background.rows.times, weights
        self.freedom, self.vaguest = (
            background.freedom,
            (background.rows.span / WIDEST_ERROR) ** 2 or 1,
        )
        self.fixed = fixed = len(background.side)
        self.noise = noise = background.noise(weights)
        standard = design(background, frequencies, size // 2, 1 / noise.deviations)
        whitened = noise.whiten(standard).transpose(1, 0, 2)
        self.waves, self.columns = standard[fixed:-1].transpose(1, 0, 2), whitened[:, :-1]
        bordered = whitened @ whitened.transpose(0, 2, 1)

        precision = (bordered[:, fixed, fixed] + bordered[:, fixed + 1, fixed + 1]) / 2
        strength = np.clip(strength * precision, LEAST_SIGNAL, LARGEST_SIGNAL) / precision
        priors = np.full((len(shapes), count, fixed + size), ABSENT)
        priors[..., :fixed] = np.inf
        objectives, determinants = np.empty((2, len(shapes), count))
        for j, shape in enumerate(shapes):
            prior = priors[j, :, : fixed + len(shape.shares)]
            prior[:, fixed:] = strength[:, None] * shape.shares
            self.problems = Batch(bordered, prior)
            objectives[j], determinants[j] = self.problems.statistics()
        logs = log_evidence(objectives, determinants + noise.log_determinant, background.freedom)
        logs += np.array([shape.log_chance for shape in shapes])[:, None]
        best = logs.argmax(axis=0), np.arange(count)
        if len(shapes) > 1:
            self.problems = Batch(bordered, priors[best])
        self.evidence, self.scale = np.logaddexp.reduce(logs), objectives[best] / background.freedom
        self.support = (logs - logs[best]).T
        self.coefficients = self.problems.solve()
        self.innovations = whitened[:, -1] - _combined(self.coefficients, self.columns)

    def folds(self, cost: Floats, careful: bool) -> Folds:
        scale, series = self.scale, self.coefficients[:, self.fixed :]
        curves = _combined(series, self.waves) * self.noise.deviations
        rates = _combined(_differentiated(series), self.waves)
        # The curve's derivative by the frequency is one more free column.
        derivative = self.noise.whiten(rates * self.times)
        products = self.columns @ derivative[..., None]
        solved = self.problems.solve(products)
        information = np.vecdot(derivative, derivative) - (products * solved).sum(axis=(1, 2))
        information = curvature = scatter = np.maximum(information, 0) / scale
        own = derivative - _combined(solved[..., 0], self.columns)
        slope = np.vecdot(derivative, self.innovations) / scale
        # The next weights come from what the step leaves, or its misfit would look like noise.
        move = slope / (information + self.vaguest)
        left = self.innovations - move[:, None] * own
        after = scale * np.maximum(1 - move * slope / self.freedom, LEAST_LEFT)
        scores = left / np.sqrt(after)[:, None]
        white = self.noise.white_part(scores)
        if careful:
            own /= np.sqrt(scale)[:, None]
            scatter = _variance_of_sum(own * scores)
            curvature = information - self._flattening(products, solved)
            curvature -= 2 * np.vecdot(own**2, white**2 > BENT)  # there the loss bends down
        return Folds(
            self.evidence - cost,
            slope,
            information,
            np.clip(curvature, FLATTEST * information, information),
            scatter,
            self.support,
            curves,
            self.coefficients[:, : self.fixed],
            scores,
            *reweighted(white**2 / self.weights, rates**2 / self.weights),
            curves.var(axis=1) / after,
        )

    def _flattening(self, products: Floats, solved: Floats) -> Floats:
        """The terms in the residuals that Gauss-Newton leaves out (as in variable projection)."""
        pulls = self.noise.white_part(self.innovations) * self.times
        second_derivatives = _combined(
            _differentiated(_differentiated(self.coefficients[:, self.fixed :])), self.waves
        )
        full = products.copy()
        full[:, self.fixed :, 0] += _differentiated((self.waves @ pulls[..., None])[..., 0])
        absorbed = (full * self.problems.solve(full) - products * solved).sum(axis=(1, 2))
        return (absorbed + np.vecdot(pulls * self.times, second_derivatives)) / self.scale


def _variance_of_sum(terms: Floats) -> Floats:
    """From each row's term; or from stretches of rows, if a wandering cycle makes them agree."""
    starts = np.arange(count := min(STRETCHES, terms.shape[1])) * terms.shape[1] // count
    stretches = np.add.reduceat(terms - terms.mean(axis=1, keepdims=True), starts, axis=1)
    single, clustered = np.vecdot(terms, terms), np.vecdot(stretches, stretches)
    return np.maximum(single, clustered * (clustered > WANDERING * single))


def _combined(coefficients: Floats, columns: Floats) -> Floats:
    return (coefficients[:, None] @ columns)[:, 0]


def _differentiated(coefficients: Floats) -> Floats:
    """The coefficients of each series' derivative by its phase, in cycles."""
    pairs = coefficients.reshape(len(coefficients), -1, 2)
    rates = TAU * np.arange(1, pairs.shape[1] + 1)[:, None] * [1, -1]
    return (pairs[..., ::-1] * rates).reshape(coefficients.shape)
