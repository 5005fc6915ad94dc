"""How much each frequency would add to a model, from one transform of its residuals."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from mintorus.gp.data import Data
from mintorus.gp.posterior import Posterior
from mintorus.runtime.arrays import Complexes, Floats, Ints
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Space, canonical, coefficient_places, ellipsoid, unique_modes
from mintorus.torus.transforms import Points

MOST_SCANNED = 100_000  # coefficients
MOST_KEPT = 100  # modes, from each scan
BOX_PER_ROW = 64  # modes in a box whose sides are equal
SIDEBANDS = 2  # the other input's frequencies, in a box that is long in one


def multipliers(posterior: Posterior) -> Floats:
    """K^-1 y."""
    return posterior.model.noise.whiten_adjoint(posterior.data, posterior.found.multipliers)


def periodogram(posterior: Posterior, known: Ints, among: Ints | None) -> tuple[Ints, Floats]:
    """The strongest modes other than those `known`, and the chi-squared that each would remove.

    They are sought `among` the given modes, or else everywhere below the Nyquist frequency.
    """
    data, found = posterior.data, []
    for space, sums in _scans(posterior, known, among):
        variances = 1 / (posterior.precision * space.mean_squares)
        for columns, span in zip(posterior.columns, posterior.spans, strict=True):
            # Its own variance hides a wave, as noise does. Transforms are too rough to show it.
            if columns.bounded and columns.space and posterior.formed:
                prior = posterior.prior[span]
                prior = prior if columns.basis is None else columns.basis**2 @ prior
                places = coefficient_places(columns.space, space.modes).ravel()[space.slots]
                variances += np.append(prior, 0)[places]
        scores = np.bincount(space.slots // 2, sums**2 * variances).astype(float)
        scores *= (np.abs(space.modes) <= data.nyquist).all(axis=1) & space.modes.any(axis=1)
        if len(known):
            places = coefficient_places(space, known)[:, 0]
            scores[space.slots[places[places >= 0]] // 2] = 0
        best = np.argsort(-scores)[: min(MOST_KEPT, np.count_nonzero(scores))]
        found.append((space.modes[best], scores[best]))
    modes, scores = (np.concatenate(each) for each in zip(*found, strict=True))
    if not len(modes):
        return modes, scores
    distinct, place = unique_modes(modes)
    return distinct, np.bincount(place, scores) / np.bincount(place)


def _scans(posterior: Posterior, known: Ints, among: Ints | None) -> Iterator[tuple[Space, Floats]]:
    """Each input's own modes, however high; mixed ones; those in use; those near known lines."""
    data, weights = posterior.data, multipliers(posterior)
    q, even, count = data.samples.q, data.samples.domain.even, len(data)
    # A few dozen samples cannot tell more frequencies apart than a grid of them would.
    tops = np.minimum(min(count if count > 50 else count / 2, MOST_SCANNED / 2), data.nyquist) + 1
    others = [among] if among is not None else []
    for j, unit in enumerate(np.eye(q, dtype=int) if among is None else ()):
        k = np.arange(1, int(tops[j]) + 1)[:, None]
        along = Evaluation(Space(k, (0,) * (j in even)), Points(data.points.angles[:, [j]]), uses=1)
        yield Space(k * unit, even), along.roughly().adjoint(weights[: len(data.sampled)])
    if among is None and q > 1:
        boxes = _boxes(tops, min(BOX_PER_ROW * count, MOST_SCANNED))
        modes, sums = map(
            np.concatenate, zip(*(_peaks(data, weights, b) for b in boxes), strict=True)
        )
        if len(modes):
            space = Space(modes, even)
            amplitudes = np.zeros(len(space.modes), complex)
            amplitudes[unique_modes(modes)[1]] = sums
            yield space, space.coefficients(amplitudes)
        used = [each.space.modes for each in posterior.columns if each.bounded and each.space]
        others.append(np.vstack([ellipsoid([1.5] * q, even), *used]))
        if len(known):
            near = ellipsoid([2.1 if q <= 3 else 1.1] * q)
            others.append((known[:, None] + np.r_[near, -near]).reshape(-1, q))
    for modes in others:
        space = Space(modes, even)
        yield space, data.operator(space, uses=1).roughly().adjoint(weights)


def _boxes(tops: Floats, size: int) -> Iterator[dict[int, int]]:
    """The extents, by input, of boxes of about `size` modes at most. Lines are likeliest in them.

    They hold the high harmonics of one input that another modulates, and the lower mixed modes.
    """
    q = len(tops)
    for i, j in combinations(range(q), 2):
        for narrow, long in (i, j), (j, i):
            yield {narrow: SIDEBANDS, long: int(min(tops[long], size / (4 * SIDEBANDS + 2)))}
        yield {each: int(min(tops[each], size**0.5 / 2)) for each in (i, j)}
    if q == 3:  # no fast transform takes more inputs
        yield {each: int(min(tops[each], size ** (1 / 3) / 2)) for each in range(q)}


def _peaks(data: Data, weights: Floats, extent: dict[int, int]) -> tuple[Ints, Complexes]:
    """The modes in a box whose sums stand above the highest that noise gives, and those sums."""
    inputs, widths, even = list(extent), np.array([*extent.values()]), data.samples.domain.even
    points = Points(data.points.angles[:, inputs], rough=True)
    box = points.analyze(weights[: points.size], widths.tolist())
    for axis in (axis for axis, j in enumerate(inputs) if j in even):
        box = (box + np.flip(box, axis)) / 2
    powers = np.abs(box.ravel()[: box.size // 2]) ** 2  # the rest are the conjugates of these
    (peaks,) = np.nonzero(powers > powers.mean() * math.log(box.size))
    peaks = peaks[np.argsort(-powers[peaks])[:MOST_KEPT]]
    modes = np.zeros((len(peaks), data.samples.q), int)
    modes[:, inputs] = np.column_stack(np.unravel_index(peaks, box.shape)) - widths
    modes = canonical(modes, even)[0]
    return modes, box[tuple((modes[:, inputs] + widths).T)]
