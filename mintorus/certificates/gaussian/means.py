"""Bands under Gaussian noise, for the classes that bound a derivative at every point.

A weighted mean of nearby samples differs from f at their centroid by a bias that the class bounds,
plus a Gaussian error. But for the data's risk, none of many such errors passes u standard
deviations. The means are then samples with bounded noise, and the class's own band for those holds
f. Means are taken over cells of many sizes, so the band is narrow wherever the samples are dense.
The cells and the weights depend on x and sigma alone.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import ClassVar, NamedTuple

import numpy as np

from mintorus.certificates.cells import cell_labels
from mintorus.certificates.data import BoundedData, GaussianData
from mintorus.certificates.interface import ModelClass
from mintorus.runtime.arrays import EPS, TAU, Floats, Ints
from mintorus.torus.domain import Domain
from mintorus.torus.geometry import signed
from mintorus.torus.samples import Samples

# A mean is of use while its bias is within these multiples of q / smoothness standard deviations.
# The balance of bias and noise is best at about 1.2 of them.
LEAST_BIAS, MOST_BIAS = 0.8, 4.0
STEP = 1.5  # by which that multiple falls from one grid to the next
GOLDEN = (math.sqrt(5) - 1) / 2  # of a cell, by which each grid is shifted from the last
MOST_CELLS = 1e12  # along an input; rounding blurs narrower ones


@dataclass(frozen=True)
class LocalClass(ModelClass):
    """A class whose members stay near a constant or, at `smoothness` 2, a tangent plane."""

    in_angles: ClassVar[bool] = False  # whether it bounds derivatives in theta along an interval

    def deviation(self, domain: Domain, offsets: Floats) -> Floats:
        """The most that f can differ from that constant or plane, at these `offsets` in radians."""
        powers = np.abs(offsets) ** self.smoothness / self.smoothness
        return powers @ (self.size * self.per_radian(domain))

    @abstractmethod
    def enclosing_ellipsoid(self, domain: Domain) -> ModelClass | None:
        """A class that holds this one and bounds averages by weights of their own, if any does."""


class Means(NamedTuple):
    """Weighted means: their centroids, values, standard deviations, and bounds on their bias."""

    centres: Floats
    values: Floats
    deviations: Floats
    biases: Floats


class Averager:
    """The samples in the class's coordinates. With a mirror, all are on one side of it."""

    def __init__(self, model_class: LocalClass, data: GaussianData) -> None:
        self.model_class, self.data, self.domain = model_class, data, data.domain
        self.points, signs = self.folded(data.samples.x)
        self.shift = 0.0 if data.mirror and data.mirror.sign < 0 else data.samples.centre
        self.y = signs * data.samples.y - self.shift
        self.spans = np.where(data.wraps, TAU, np.pi if model_class.in_angles else 2)
        # Cells have sides along which f may deviate equally.
        self._aspect = self.spans * model_class.per_radian(self.domain) ** (
            1 / model_class.smoothness
        )
        self._aspect /= self._aspect.max()

    def folded(self, x: Floats) -> tuple[Floats, Floats]:
        """The coordinates of `x` or of its image, and the sign that f takes on the way there."""
        angles, mirror, signs = self.domain.angles(x), self.data.mirror, np.ones(len(x))
        if mirror:
            j = self.data.wraps.argmax()
            far = (angles[:, j] - mirror.angles[j]) % TAU > np.pi
            angles[far], signs[far] = self.domain.angles(mirror.reflect(x[far])), mirror.sign
        return angles if self.model_class.in_angles else self.data.linearize(angles), signs

    def grids(self, step: float) -> Iterator[tuple[Floats, Floats]]:
        """Ever finer grids: the sides of their cells, and the shift of their first."""
        # A tangent plane needs several cells along an interval.
        fewest = np.where(self.data.wraps, 1, 2 * self.model_class.smoothness - 1)
        for level in count():
            if step**level > MOST_CELLS:
                return
            sides = self.spans / np.maximum(np.rint(step**level * self._aspect), fewest)
            shift = (level * GOLDEN * np.sqrt(np.arange(1, len(sides) + 1))) % 1
            yield sides, sides * shift * (sides < self.spans)

    def cells(self, rows: Ints | slice, sides: Floats, shift: Floats) -> tuple[Ints, Floats]:
        """Each row's cell, and coordinates in which no cell is cut by the end of a period."""
        places = self.points[rows] + shift
        places -= TAU * (places >= TAU) * self.data.wraps
        return cell_labels(places / sides)[0], places - shift

    def means(self, rows: Ints | slice, labels: Ints, places: Floats, weights: Floats) -> Means:
        shares = weights / np.bincount(labels, weights)[labels]
        centres = np.column_stack([np.bincount(labels, shares * column) for column in places.T])
        bias = self.model_class.deviation(self.domain, places - centres[labels])
        variances = np.bincount(labels, (shares * self.data.sigma[rows]) ** 2)
        values, biases = (np.bincount(labels, shares * each) for each in (self.y[rows], bias))
        return Means._make([centres, values, np.sqrt(variances), biases])

    def multiscale(self) -> Means:
        """The useful means of all the grids. A sample takes part until its cell has little bias."""
        rows, found = np.arange(len(self.y)), []
        for sides, shift in self.grids(
            STEP ** (1 / (self.model_class.smoothness + self.domain.q / 2))
        ):
            labels, places = self.cells(rows, sides, shift)
            means = self.means(rows, labels, places, self.data.weights[rows])
            ratios = means.biases / means.deviations * self.model_class.smoothness / self.domain.q
            counts = np.bincount(labels)
            alone = counts == 1
            found.append([each[(ratios <= MOST_BIAS) | alone] for each in means])
            # In a cell with too few samples to fix a slope, each is worth having on its own too.
            sparse = (counts <= self.domain.q) & (ratios > LEAST_BIAS / 100)
            if not len(rows := rows[(((ratios > LEAST_BIAS) | sparse) & ~alone)[labels]]):
                break
        else:  # what is left are points that differ only by rounding
            found.append(list(means))
        return Means(*map(np.concatenate, zip(*found, strict=True)))

    def window(self, point: Floats, level: float) -> Means:
        """The mean round `point` with the least bias + `level` deviations. Its kernel is a ramp."""
        offsets = signed(self.points - point, self.data.wraps)
        distances = self.model_class.deviation(self.domain, offsets)
        order = np.argsort(distances)
        d, w = distances[order], self.data.weights[order]
        # The weights w (r - d)+ are optimal when their sum of w (r - d)^2 is this noise squared.
        noise, (m0, m1, m2) = level * self.data.mean_error, np.cumsum([w, w * d, w * d * d], axis=1)
        inside = max(int(np.sum(m0 * d * d - 2 * m1 * d + m2 < noise**2)), 1)
        m0, m1, m2, rows = m0[inside - 1], m1[inside - 1], m2[inside - 1], order[:inside]
        reach = (m1 + math.sqrt(max(m1**2 - m0 * (m2 - noise**2), 0))) / m0
        ramp = np.maximum(reach - d[:inside], EPS * noise)
        return self.means(rows, np.zeros(inside, int), point + offsets[rows], w[:inside] * ramp)

    def bounded(self, *groups: tuple[Means, float]) -> BoundedData:
        """Means as data with bounded noise. Each group comes with its share of the risk."""
        data, domain = self.data, self.domain
        centres, values, *_ = (
            np.concatenate(each) for each in zip(*(m for m, _ in groups), strict=True)
        )
        errors = np.concatenate(
            [m.biases + data.quantile(len(m.values), share) * m.deviations for m, share in groups]
        )
        sums = 4 * EPS * len(self.y)  # the rounding of a weighted mean
        errors += sums * (errors + np.abs(self.y).max()) + 2 * data.rounding
        even = list(domain.even)
        if not self.model_class.in_angles:
            centres[:, even] = np.arccos(np.clip(centres[:, even] - 1, -1, 1))
        samples = Samples(domain.from_angles(centres), values + self.shift, domain=domain)
        # Only a tangent plane needs the centroid to be exact.
        moved = 2 * data.x_error + TAU * sums * (self.model_class.smoothness - 1)
        return BoundedData(samples, 0, None, data.mirror, errors, moved)

    def scatter(self, allowance: float) -> tuple[float, Ints]:
        """How many times too far the samples are from a constant or plane in each cell, and the
        rows that are too far on their own.

        The errors' part of those residuals is chi-squared, and the class bounds the part of f. The
        grid is the one that makes the test sharpest. `allowance` is the rounding of a value.
        """
        data, best, found, rows = self.data, math.inf, 0.0, np.zeros(0, int)
        roots, typical = np.sqrt(data.weights), float(np.median(data.sigma))
        for sides, shift in self.grids(2 ** (1 / self.model_class.smoothness)):
            if self.model_class.deviation(self.domain, sides / 4) > 4 * typical and (
                np.prod(self.spans / sides) < len(self.y) / 4
            ):
                continue
            labels, places = self.cells(slice(None), sides, shift)
            offsets = places - self.means(slice(None), labels, places, data.weights).centres[labels]
            columns = [roots, *(roots * offsets.T if self.model_class.smoothness > 1 else [])]
            residuals, rank = _residuals(
                roots * self.y, columns, labels, roots * data.x_error.max()
            )
            if (freedom := len(self.y) - rank) == 0:
                break
            squares = np.bincount(
                labels, (roots * self.model_class.deviation(self.domain, offsets)) ** 2
            )
            bias = math.sqrt(squares.sum())
            limit = data.scatter_limit(freedom)
            if (threshold := (limit + bias) / math.sqrt(freedom)) < best:
                best, found = threshold, (np.linalg.norm(residuals) - bias - allowance) / limit
                most = data.outlier_level * data.mean_error + np.sqrt(squares)[labels] + allowance
                rows = np.flatnonzero(np.abs(residuals) > most)
            if bias < limit / 100 or threshold > 1.5 * best:
                break
        return float(found), rows


def _residuals(y: Floats, columns: list[Floats], labels: Ints, floor: Floats) -> tuple[Floats, int]:
    """What is left of `y` after regression on `columns` in each cell, and the regressions' rank.

    This is the Gram-Schmidt method. What is left of a column counts as zero if it is rounding, or
    below `floor`.
    """
    counts, vectors = np.bincount(labels), [*columns, y]
    ranks = np.zeros(len(counts), int)
    for column in columns:
        first, *vectors = vectors
        squares, least = (
            np.bincount(labels, first**2),
            np.bincount(labels, EPS * column**2 + floor**2),
        )
        independent = (squares > 16 * least) & (ranks < counts)
        ranks += independent
        squares = np.where(independent, squares, np.inf)
        vectors = [v - first * (np.bincount(labels, first * v) / squares)[labels] for v in vectors]
    return vectors[0], int(ranks.sum())
