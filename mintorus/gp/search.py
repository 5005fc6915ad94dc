"""Choosing the space, the weights and the noise, by rounds that raise the marginal likelihood."""

import math
from copy import copy

import numpy as np

from mintorus.gp.lines import observed_lines, scan
from mintorus.gp.measurements import LEAST_NOISE, Measurements
from mintorus.gp.noise import Noise
from mintorus.gp.posterior import Posterior
from mintorus.gp.spectrum import Spectrum
from mintorus.runtime import progress
from mintorus.runtime.threads import blas_threads
from mintorus.torus.frequencies import Space, Symmetry

# A space has up to this many coefficients for each row (one more past two inputs), within these.
PER_ROW, SMALL_SPACE, LARGEST_SPACE = 3, 600, 5000
# A mode is left out if the data would resolve less than about this share of its variance.
NEGLIGIBLE = 0.04
# A mode that they resolve to this share stays, whatever the outline says.
RESOLVED = 0.3

# The search starts on at most this many rows, and then takes more by this factor.
FIRST_ROWS, GROWTH = 1000, 5
# A stage ends when two rounds gain less than this much log-likelihood, or when its work is spent.
SMALL_GAIN, SMALL_GAIN_PER_ROW = 0.1, 1e-3
MOST_ROUNDS = 30
# Two modes that explain the same thing can be dropped together. A last round that falls this many
# small gains short of the best one gives way to it.
SETBACK = 100
WORK_PER_ROW, MOST_WORK = 1.5e7, 1e11  # in floating-point operations
# Single modes get their own weights once the outline has had this many rounds.
OUTLINE_ROUNDS = 3
CONFIRMING = 3.0  # the log-likelihood that a hunch must gain: odds of twenty to one


class Search:
    """The state of the search. With a `space`, only the weights and the noise are chosen."""

    def __init__(
        self, data: Measurements, space: Space | None, symmetry: Symmetry, robust: bool = False
    ) -> None:
        self._data, self._fixed, self._rounds = data, space is not None, 0
        self._stages = [len(data)]
        while self._stages[0] > FIRST_ROWS:
            self._stages.insert(0, self._stages[0] // GROWTH)
        self.spectrum, self.noise = Spectrum(data.samples, symmetry), Noise(data, robust)
        self._observed = self.spectrum.lines = observed_lines(data)
        size = largest_size(self._stages[0], data.samples.q)
        self._space = space or self.spectrum.strongest(size, LEAST_NOISE, self._observed[0])
        self.spectrum.normalise(self._space, self.noise.signal)

    def run(self) -> Posterior:
        """The posterior of all the rows, for the weights at which the search ends."""
        found = None
        for count in self._stages[:-1]:
            data = self._data.thinned(count)
            found = self._stage(data, found)
            self._learn(data, found, GROWTH)
        return self._stage(self._data, found)

    def _stage(self, data: Measurements, earlier: Posterior | None) -> Posterior:
        """Rounds on one set of rows, until they settle or the work allowed is spent."""
        self.noise.begin(data, earlier)
        evidence: list[float] = []
        work = min(WORK_PER_ROW * max(len(data), SMALL_SPACE), MOST_WORK)
        small_gain = SMALL_GAIN + SMALL_GAIN_PER_ROW * len(data)
        fewest = 1 if len(data) > LARGEST_SPACE else 2  # with so many rows, little changes
        while True:
            progress.report(f"choosing weights on {len(data):,} rows", len(evidence))
            space, noise = self._space, self.noise.variances(data)
            with blas_threads(min(len(data), space.size)):
                found = data.posterior(space, self.spectrum.variances(space), noise)
            evidence.append(found.evidence)
            work -= found.work
            if found.evidence >= max(evidence):
                best = found, copy(self.spectrum), copy(self.noise)
            settled = len(evidence) > 1 and np.ptp(evidence[-3:]) < small_gain
            spent = (work < 0 and len(evidence) >= fewest) or len(evidence) >= MOST_ROUNDS
            if (settled or spent) and self._rounds > OUTLINE_ROUNDS + 1:
                if found.evidence < max(evidence) - SETBACK * small_gain:
                    found, self.spectrum, self.noise = best
                    return found
                if spent or not (better := self._try_hunch(data, found)):
                    return found
                found = better
            self._learn(data, found)

    def _try_hunch(self, data: Measurements, found: Posterior) -> Posterior | None:
        """Where a gap hides most of a symmetry, only the likelihood itself can confirm it."""
        if not (bolder := self.spectrum.with_hunch()):
            return None
        with blas_threads(min(len(data), found.space.size)):
            trial = data.posterior(found.space, bolder.variances(found.space), found.noise)
        if trial.evidence < found.evidence + CONFIRMING:
            return None
        self.spectrum = bolder
        return trial

    def _learn(self, data: Measurements, found: Posterior, growth: int = 1) -> None:
        """Update everything, for a next round on `growth` times as many rows."""
        with blas_threads():
            freedom, singly = found.freedom(), self._rounds >= OUTLINE_ROUNDS
            self.spectrum.learn(found, singly=singly)
            drop = self.noise.learn(data, found, freedom)
            self._rounds += 1
            if self._fixed:
                return
            # How precisely each batch would measure a fast wave that the space lacks.
            parts = zip(data.batches, data.split(freedom / found.noise), strict=True)
            precisions = [b.operator(found.space).gain ** 2 * each.sum() for b, each in parts]
            if singly and data.samples.q <= 3:  # beyond that there is no fast transform
                modes, variances = scan(data.sampled, found, precisions[0])
                known, sizes = self._observed
                self.spectrum.lines = np.vstack([known, modes]), np.append(sizes, variances)
            wanted = [self.spectrum.lines[0], found.space.frequencies[found.resolved > RESOLVED]]
            size = largest_size(len(data) * growth, data.samples.q)
            floor = NEGLIGIBLE / (sum(precisions) * growth * max(drop, 1))
            self._space = self.spectrum.strongest(size, floor, np.vstack(wanted))


def largest_size(rows: int, q: int) -> int:
    """The most coefficients that a fit to this many rows may have."""
    size = min(max((PER_ROW + (q > 2)) * rows, min(SMALL_SPACE, 10 * rows + 50)), LARGEST_SPACE)
    # With no fast transform, every row costs size^2 operations.
    return size if q <= 3 else min(size, math.isqrt(int(2 * MOST_WORK / rows)))
