"""Where to sample next.

Points are chosen one at a time, each where the fit is least certain. The value at a chosen point is
not known yet, so its effect is modelled. A posterior is conditioned on it. Any other uncertainty
shrinks in the same proportion as the distance to the nearest sample.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from mintorus.runtime import progress
from mintorus.runtime.arrays import TAU, Floats, row_squares
from mintorus.runtime.checks import whole
from mintorus.runtime.limits import require_within
from mintorus.torus.geometry import PointSet, unmirrored, wrap
from mintorus.torus.model import Model, Uncertainty
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples
from mintorus.torus.window import Window

if TYPE_CHECKING:
    from mintorus.gp.predictive import Predictive

MOST_POINTS = 1000
CANDIDATES, CANDIDATES_PER_POINT = 4096, 32
SAME_POINT = 0.8  # the share of their variance that two points have in common
ROUNDS, TRIALS = 8, 48  # of a random search about the best candidate, whose reach halves each round


def suggest(model: Model, samples: Samples, uncertainty: Uncertainty | None, k: int) -> Floats:
    """The `k` points of largest `uncertainty`; without one, those furthest from the samples."""
    _require_count(k)
    rng = np.random.default_rng(0)
    candidates = _candidates(samples.angles, max(CANDIDATES, CANDIDATES_PER_POINT * k), rng)
    spacing = TAU / len(candidates) ** (1 / samples.q)
    distances = _distances(model, candidates, samples.points)
    near = float(np.median(distances)) / 2

    def rate(angles: Floats, apart: Floats) -> Floats:
        """The uncertainty for each radian from a sample. What remains at a sample is discounted."""
        if uncertainty is None:
            return np.ones(len(angles))
        return uncertainty.size(samples.domain.from_angles(angles)) / np.maximum(apart, near)

    rates, chosen = rate(candidates, distances), np.empty((0, samples.q))
    for done in range(k):
        progress.report("Choosing points", done, k)
        best, planned = candidates[np.argmax(rates * distances)], PointSet(chosen)
        for reach in spacing / 2.0 ** np.arange(ROUNDS):
            trials = wrap(np.vstack([best, best + rng.uniform(-reach, reach, (TRIALS, samples.q))]))
            before = _distances(model, trials, samples.points)
            after = np.minimum(before, _distances(model, trials, planned)) if done else before
            best = trials[np.argmax(rate(trials, before) * after)]
        chosen = np.vstack([chosen, unmirrored(best, model.domain.even)])
        distances = np.minimum(distances, _distances(model, candidates, PointSet(chosen[-1:])))
    return _as_points(samples, chosen)


def most_informative(predictive: Predictive, k: int) -> Floats:
    """The `k` points of largest posterior variance, each given samples at those before it.

    A noisy sample leaves most of the variance where it was. So a point that would only repeat a
    chosen one, such as its neighbour or its mirror image, waits until all the others have a turn.
    """
    _require_count(k)
    samples = predictive.data.samples
    candidates = _candidates(samples.angles, CANDIDATES, np.random.default_rng(0))
    for j in samples.domain.even:  # evenly in x, and at the ends
        candidates[:, j] = np.arccos(np.clip(1.02 * (candidates[:, j] / np.pi - 1), -1, 1))
    root, noise = predictive.covariance_root(candidates), predictive.best.noise
    variances, chosen = row_squares(root), []
    explained = np.zeros((k, len(candidates)))  # the rows of a pivoted Cholesky factor
    fresh = np.ones(len(candidates), bool)
    for done in range(k):
        progress.report("Choosing points", done, k)
        fresh = fresh if fresh.any() else variances > -np.inf
        chosen.append(best := int(np.where(fresh, variances, -np.inf).argmax()))
        covariances = root @ root[best] - explained[:done, best] @ explained[:done]
        explained[done] = covariances / np.sqrt(max(covariances[best], 0) + noise)
        variances -= explained[done] ** 2
        # The squared correlation that remains with the chosen point, against SAME_POINT.
        shared = explained[done] ** 2 * noise
        fresh &= shared < SAME_POINT * max(covariances[best], 0) * variances
        fresh[best], variances[best] = False, -np.inf
    return _as_points(samples, candidates[chosen])


def _require_count(k: int) -> None:
    require_within(whole(k, "k"), MOST_POINTS, "points to suggest", "Sample some, and fit again.")


def _as_points(samples: Samples, angles: Floats) -> Floats:
    points = Window(samples).fold(samples.domain.from_angles(angles))
    return points[:, 0] if samples.q == 1 else points


def _distances(model: Model, angles: Floats, known: PointSet) -> Floats:
    """To the nearest known point. A symmetric fit knows their mirror images too."""
    symmetric = isinstance(model, TrigPolynomial) and model.space.symmetry
    images = [angles, TAU - angles] if symmetric else [angles]
    even = model.domain.even
    return np.min([known.nearest(unmirrored(image, even))[0] for image in images], axis=0)


def _candidates(angles: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Random angles; for one input, also the middles of the largest gaps."""
    scattered = rng.uniform(0, TAU, (count, angles.shape[1]))
    if angles.shape[1] > 1:
        return scattered
    ordered = np.sort(angles[:, 0])
    gaps = np.diff(ordered, append=ordered[0] + TAU)
    return np.vstack([wrap(ordered + gaps / 2)[np.argsort(gaps)[-count:], None], scattered])
