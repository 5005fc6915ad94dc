"""Waves along a clock, by non-uniform FFTs in time alone, however many periods there are."""

import numpy as np

from mintorus.linalg.normal import NormalMatrix
from mintorus.runtime.arrays import TAU, Complexes, Floats
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Space
from mintorus.torus.transforms import Points

TOLERANCE = 1e-8  # the phases of a few million cycles are no more accurate


def fourier_sums(sources: Floats, strengths: Floats | Complexes, targets: Floats) -> Complexes:
    """sum_j strength_j exp(2 pi i source_j target), at each of `targets`."""
    import finufft

    arrays = TAU * sources, strengths.astype(complex), np.ascontiguousarray(targets)
    return finufft.nufft1d3(*arrays, eps=TOLERANCE, isign=1, nthreads=1, upsampfac=2.0)


class AlongClock(Evaluation):
    """`Evaluation` where the angles are those of the first point, plus 2 pi `rates` * `elapsed`.

    Mode k is then one wave in time, of frequency k . rates.
    """

    def __init__(self, space: Space, sites: Points, rates: Floats, elapsed: Floats) -> None:
        super().__init__(space, sites, uses=1)
        self._elapsed, self._frequencies = elapsed, space.modes @ rates
        self._starts = np.exp(1j * (space.modes @ sites.angles[0]))

    def forward(self, coefficients: Floats) -> Floats:
        amplitudes = self.space.amplitudes(coefficients) * self._starts
        return fourier_sums(self._frequencies, amplitudes, self._elapsed).real

    def adjoint(self, weights: Floats) -> Floats:
        sums = fourier_sums(self._elapsed, weights, self._frequencies) * self._starts
        return self.space.coefficients(sums.conj())

    def add_gram(self, weights: Floats, normal: NormalMatrix) -> None:
        """Products of waves are waves at the sum and the difference of their frequencies."""
        count, (i, j) = len(self._starts), np.triu_indices(len(self._starts))
        rates, starts = self._frequencies, self._starts
        pairs = np.r_[rates[j] + rates[i], rates[j] - rates[i]]
        sums, differences = np.split(fourier_sums(self._elapsed, weights / 2, pairs), 2)
        sums *= starts[j] * starts[i]
        differences *= starts[j] * starts[i].conj()
        blocks = np.zeros((count, 2, count), complex)
        blocks[i, 0, j], blocks[i, 1, j] = differences + sums, 1j * (differences - sums)
        slots = self.space.slots
        normal.add_matrix(blocks.view(float).reshape(2 * count, -1)[np.ix_(slots, slots)])
