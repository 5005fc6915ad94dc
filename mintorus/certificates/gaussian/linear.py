"""The band of an ellipsoid under Gaussian noise: a ridge estimate, plus or minus bias and noise.

Errors of a smaller variance than assumed keep within any symmetric convex set at least as often
(Anderson's inequality), so sigma need only be an upper bound.
"""

from functools import cached_property

import numpy as np

from mintorus.certificates.data import GaussianData
from mintorus.certificates.ellipsoid import Ellipsoid, EnvelopedSet
from mintorus.certificates.gaussian import levels
from mintorus.certificates.gaussian.forms import QuadraticForms
from mintorus.certificates.gaussian.ridge import Ridge
from mintorus.certificates.interface import Edges
from mintorus.certificates.tails import tail_norm
from mintorus.linalg.cholesky import Factor
from mintorus.runtime.arrays import EPS, Floats
from mintorus.runtime.threads import blas_threads
from mintorus.torus.boxes import spread_angles
from mintorus.torus.evaluation import design_matrix
from mintorus.torus.frequencies import Space
from mintorus.torus.functionals import LinearFunctional
from mintorus.torus.model import Band
from mintorus.torus.polynomial import TrigPolynomial

PILOT_POINTS = 128  # at which the ridge is tuned
FUNCTIONALS_AT_ONCE = 1024
TYPICAL_PEAKS = (50, 1e6)  # independent points that the level is worth, in one input and in more
EVENNESSES = (0.01, 0.1, 0.3, 0.5, 0.7, 0.85, 1.0)  # to try: the constant band's share of the blend
TINY = 1e-200  # a variance that stands for 0


class LinearBand:
    """The band at all points at once. Its estimate, variance and squared bias are polynomials."""

    def __init__(self, ridge: Ridge, factor: Factor, known: Floats, radius: float) -> None:
        self._ridge, space, data = ridge, ridge.space, ridge.data
        found, forms = ridge.weights(factor, np.eye(space.size)), QuadraticForms(data.domain, space)
        coefficients, self._radius = found.estimate + known @ found.bias, radius
        self.centre = TrigPolynomial(data.domain, space, coefficients) + ridge.shift
        matrices = [found.noise.T @ found.noise, found.bias.T @ found.bias]
        self._squares = [forms(matrix) for matrix in matrices]
        self._errors = np.array([forms.error(matrix) for matrix in matrices])
        self._errors += [each.rounding for each in self._squares]
        self._tail = float(ridge.envelope.tail())
        self._slack = found.slack.sum() + ridge.row_error + self.centre.rounding

        self.level = levels.by_dimension(space, ridge.size, data.risk)
        self._evenness = self._constant = 0.0
        if space.q == 1:
            k2 = space.frequencies[:, 0] ** 2.0
            mixed = forms(matrices[0] * np.add.outer(k2, k2) / 2)
            mirror = data.mirror.angles[0] if data.mirror else 0.0 if space.even else None
            errors = self._errors[0] * np.r_[1, k2.max()]
            self._even_out(levels.Curve(self._squares[0], mixed, errors, mirror))

        # The half-width is convex in vectors of polynomials, so their curvature limits its own.
        gain = self.level * data.mean_error + ridge.aliasing + ridge.row_error
        both = 2 * (gain**2 * matrices[0] + matrices[1])
        bent = (both * np.outer(k**2.0, k**2.0) for k in space.frequencies.T)
        sizes = [np.abs(forms(each).amplitudes).sum() + forms.error(each) for each in bent]
        self.curvatures = np.sqrt(sizes)

    def _even_out(self, curve: levels.Curve) -> None:
        """Lower the level by Rice's formula, and blend the band with one of constant width.

        What the blend leaves for the noise is then fewer standard deviations where the band was
        widest, and more elsewhere. Rice's formula finds the constant that keeps the risk the same.
        """
        data, pairs = self._ridge.data, zip(self._squares, self._errors, strict=True)
        (_, noise), (least_bias, bias) = np.sqrt(
            np.maximum([curve.ranges(*pair) for pair in pairs], TINY)
        )
        level = self.level = min(self.level, curve.least(data.risk, 0 * noise, np.ones(len(noise))))
        biases, deviations = (
            self._ridge.half_width(noise, bias, self._tail, 0),
            data.mean_error * noise,
        )
        plain = biases + level * deviations
        choices = [(_score(plain), 0.0, 0.0)]
        for evenness in EVENNESSES:
            least = (1 - evenness) * level + evenness * (biases.max() - biases) / deviations
            width = biases.max() + curve.least(data.risk, least, evenness / deviations)
            choices.append((_score(plain + evenness * (width - plain)), evenness, width))
        _, self._evenness, width = min(choices)
        # The bias counts `_radius` - evenness times. Below 0 its least value stands in for it.
        self._constant = (
            self._evenness * width + min(self._radius - self._evenness, 0) * least_bias.min()
        )

    def __call__(self, angles: Floats) -> Band:
        ridge, squares = self._ridge, [each.at_angles(angles) for each in self._squares]
        noise, bias = np.sqrt(np.maximum(squares, 0) + self._errors[:, None])
        half = max(self._radius - self._evenness, 0) * ridge.half_width(noise, bias, self._tail, 0)
        half += (
            (1 - self._evenness) * self.level * ridge.data.mean_error + ridge.row_error
        ) * noise
        half += self._constant + self._slack
        half *= 1 + 16 * EPS
        centre = self.centre.at_angles(angles)
        return centre - half, centre + half


def _score(half_widths: Floats) -> float:
    """What a band is tuned to make small. The widest place is the headline, so it counts most."""
    return float(np.cbrt(half_widths.max()) ** 2 * np.cbrt(half_widths.mean()))


class LinearSet(EnvelopedSet[GaussianData]):
    """The members of an ellipsoid within the band, which hold f but for the data's risk."""

    is_sharp = False
    cost = 10.0
    rows_used = 0  # the band does not pinch at each sample

    @blas_threads()
    def __init__(self, model_class: Ellipsoid, data: GaussianData) -> None:
        super().__init__(model_class, data)
        self._ridge = Ridge(model_class, data)
        self._envelope = self._ridge.envelope

    @cached_property
    def _factor(self) -> Factor:
        pilot = design_matrix(self._ridge.space, spread_angles(self.domain, PILOT_POINTS))
        level = self.data.quantile(TYPICAL_PEAKS[self.domain.q > 1])
        return self._ridge.tuned(pilot, float(self._envelope.tail()), level)

    @cached_property
    def _known(self) -> tuple[Floats, float]:
        return self._ridge.known_part(self._factor)

    @cached_property
    @blas_threads()
    def _band(self) -> LinearBand:
        return LinearBand(self._ridge, self._factor, *self._known)

    @blas_threads()
    def require_members(self) -> None:
        multiple, rows = self._ridge.scatter(self._factor), self._ridge.outliers(self._factor)
        self.data.require_noise(self.model_class.setting, multiple, rows)

    @property
    def edges(self) -> Edges:
        return Edges(self._band.centre, self._band.curvatures)

    def band(self, angles: Floats, sharp: bool = False) -> Band:
        return self._band(angles)

    @blas_threads()
    def band_of(self, functional: LinearFunctional, sharp: bool = False) -> Band:
        """Weights of the batch's own, with the risk shared among its members (Bonferroni)."""
        ridge, domain, count = self._ridge, self.domain, functional.count(self.domain)
        level, factor, bands = self.data.quantile(count), None, []
        if (
            functional.kind == "values" and count > ridge.size
        ):  # the band for all points is narrower
            return self.band(domain.angles(functional.arguments(domain)["x"]))
        known, radius = self._known
        for part in functional.parts(domain, FUNCTIONALS_AT_ONCE):
            rows, tails = part.rows(domain, ridge.space), self._tails_of(part)
            few = slice(None, None, 1 + len(rows) // PILOT_POINTS)
            factor = factor or ridge.tuned(rows[few], tails[few], level)
            found = ridge.weights(factor, rows)
            noise, bias = found.norms
            half = radius * ridge.half_width(noise, bias, tails, 0)
            half += (level * self.data.mean_error + ridge.row_error) * noise
            error = self._envelope.row_error(part, self.data, ridge.accuracy)
            half += found.slack + error * self._envelope.total
            centre = found.estimate + known @ found.bias
            centre += ridge.shift * part.rows(domain, Space.of(domain, 1))[:, 0]
            half = half * (1 + 16 * EPS) + 4 * EPS * np.abs(centre)
            bands.append([centre - half, centre + half])
        lower, upper = np.hstack(bands)
        return lower, upper

    def _tails_of(self, functional: LinearFunctional) -> Floats:
        known, tails = self._envelope, np.zeros(functional.count(self.domain))
        if known.tail_radius:
            norms = tail_norm(functional, self.domain, self.data.x_error, known.order, known.degree)
            tails += known.tail_radius * norms
        return tails
