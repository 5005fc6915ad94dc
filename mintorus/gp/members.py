"""One posterior, as a distribution of functions in the user's units."""

from __future__ import annotations

import math
from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from mintorus.gp.design import embedding
from mintorus.gp.discrepancy import flattening
from mintorus.gp.features import JUMP, Feature
from mintorus.gp.intervals import as_chebyshev
from mintorus.gp.model import Context
from mintorus.gp.posterior import LARGEST_SPACE, Posterior
from mintorus.gp.record.terms import Constituents, SideTerm
from mintorus.gp.warp import WarpedNoise
from mintorus.linalg.operators import Diagonal, Mapped, Operator
from mintorus.runtime.arrays import Floats, Ints
from mintorus.torus.beside import Sites
from mintorus.torus.composition import composed, composed_space
from mintorus.torus.evaluation import Evaluation, design_matrix
from mintorus.torus.frequencies import Space
from mintorus.torus.transforms import Points

Measure = Callable[[Space], Operator]  # some functionals, on the coefficients of any space

CHUNK_ENTRIES = 2**21
DENSE_SHARE = 0.05  # of its entries, past which a matrix multiplies faster if it is stored whole
TRUNCATION = 0.1  # of a warped fit's series, as a share of the leave-one-out error
DRAWS = 24  # from each warped member, for the variance of a functional that is no value


class Member:
    """The `basis` has each column's coefficients in `space`."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior, self.data = posterior, posterior.data
        self.space, self.basis = posterior.polynomials()

    @property
    def noise(self) -> float:
        """The variance of a typical sample's error."""
        return float(np.median(self.noise_at(self.data.samples.y)))

    def coefficients(self, weights: Floats) -> Floats:
        """For one set of weights, or for each column."""
        coefficients = self.data.scale * (self.basis @ weights)
        if self.space.constant is not None:
            coefficients[self.space.constant] += self.data.offset
        return coefficients

    def moments(self, measure: Measure, sites: Sites | None = None) -> tuple[Floats, Floats]:
        """The posterior mean and variance of each functional.

        With `sites`, one for each row, the side terms there are added.
        """
        operator, posterior = measure(self.space), self.posterior
        count = operator.shape[0]
        parts = np.array_split(np.arange(count), 1 + count * max(self.basis.shape) // CHUNK_ENTRIES)
        full = self.basis.nnz > DENSE_SHARE * math.prod(self.basis.shape)
        basis = self.basis.toarray() if full else self.basis
        offset = self.coefficients(0 * posterior.weights)
        means, variances = np.zeros((2, count))
        for part in parts:
            waves = _rows(operator, part)
            product = waves @ basis
            rows = product.toarray() if issparse(product) else product
            for term, span in zip(posterior.model.terms, posterior.spans, strict=True):
                if sites and isinstance(term, SideTerm):
                    rows[:, span] = term.rows(self.data.samples, sites.take(part))
                    variances[part] += term.unresolved(
                        self.data.samples, sites.take(part), posterior.weights[span]
                    )
            means[part] = waves @ offset + self.data.scale * (rows @ posterior.weights)
            variances[part] += posterior.solver.variance(rows) + rows**2 @ self.excess
            variances[part] += (rows @ self.flattening) ** 2
        for space, columns in self.unplaced:
            variances += sum(np.square([*map(measure(space).forward, columns.T)]))
        return means, self.data.scale**2 * variances

    @cached_property
    def unplaced(self) -> list[tuple[Space, Floats]]:
        """For each jump, a polynomial whose standard normal weight moves it within its gap."""
        posterior, centre = self.posterior, self.posterior.model.centre.parameters
        terms = zip(posterior.model.terms, posterior.columns, posterior.spans, strict=True)
        return [
            self._in_x(*term.shifted(self.data, centre, own, posterior.weights[span]))
            for term, own, span in terms
            if isinstance(term, Feature) and term.order == JUMP and term.unplaced
        ]

    def plus(self, unseen: list[tuple[Space, Floats]]) -> Member:
        """This, with more polynomials that have standard normal weights, and that no row shows."""
        member = copy(self)
        member.unplaced = self.unplaced + [self._in_x(*each) for each in unseen]
        return member

    def _in_x(self, space: Space, columns: Floats) -> tuple[Space, Floats]:
        if not self.data.stretched:
            return space, columns
        space, basis = as_chebyshev(space, csr_array(columns), np.full(columns.shape[1], 1e5))
        return space, basis.toarray()

    def noise_at(self, values: Floats) -> Floats:
        """The variance of a new sample's error, where f has these values."""
        data, noise = self.data, self.posterior.model.noise
        return data.scale**2 * noise.of_new_samples(data, (values - data.offset) / data.scale)

    def mean_at(self, angles: Floats) -> Floats:
        mean = self.coefficients(self.posterior.weights)
        return Evaluation(self.space, Points(angles)).forward(mean)

    def covariance_root(self, angles: Floats) -> Floats:
        parts = np.array_split(angles, 1 + len(angles) * self.space.size // CHUNK_ENTRIES)
        rows = (design_matrix(self.space, part) @ self.basis for part in parts)
        return self.data.scale * np.vstack([self.posterior.solver.covariance_root(r) for r in rows])

    def draws(self, count: int, rng: np.random.Generator) -> tuple[Space, Floats]:
        weights = self.posterior.weights + self.posterior.solver.draws(count, rng)
        weights += np.outer(rng.normal(size=count), self.flattening)
        if self.excess.any():
            weights += rng.normal(size=weights.shape) * np.sqrt(self.excess)
        parts = [(self.space, self.coefficients(weights.T))]
        for own, columns in self.unplaced:
            parts.append(
                (own, self.data.scale * columns @ rng.normal(size=(columns.shape[1], count)))
            )
        space = Space(np.vstack([own.modes for own, _ in parts]), self.space.even)
        return space, np.transpose(sum(embedding(own, space) @ each for own, each in parts))

    @cached_property
    def flattening(self) -> Floats:
        return flattening(self.posterior)

    @cached_property
    def excess(self) -> Floats:
        """For each weight, the variance that the noise near its frequency adds to the model's."""
        posterior, excess = self.posterior, np.zeros(len(self.posterior.prior))
        for term, span in zip(posterior.model.terms, posterior.spans, strict=True):
            if isinstance(term, Constituents):
                least = term.least_errors(
                    Context(self.data, 0, 0, posterior.model.centre.parameters)
                )
                own = posterior.prior[span] * (1 - posterior.resolution[span])
                excess[span] = np.maximum(least - own, 0)
        return excess


class WarpedMember(Member):
    """Its polynomials are those of g(f). Those of f are the leading terms of their inverse."""

    def __init__(self, posterior: Posterior) -> None:
        super().__init__(posterior)
        assert isinstance(posterior.model.noise, WarpedNoise)
        self.warp = posterior.model.noise
        self.error = float(np.std(posterior.found.residuals / posterior.one_minus_leverage))

    def unwarped(self, latent: Floats) -> Floats:
        offset, scale = self.data.offset, self.data.scale
        return offset + scale * self.warp.inverse((latent - offset) / scale, self.error)

    def slopes(self, values: Floats) -> Floats:
        """Of g, at the nearest of the values that were seen."""
        seen = ((values - self.data.offset) / self.data.scale).clip(*self.warp.knots[[0, -1]])
        return self.warp.forward(seen)[1]

    @cached_property
    def series(self) -> tuple[Space, Floats]:
        """The inverse of the posterior mean, so closely that its error is all but the model's."""
        mean = self.coefficients(self.posterior.weights)
        tolerance = TRUNCATION * self.data.scale * np.std(self.posterior.left_out())
        # With many rows, the problem's normal matrix has a row for each of these coefficients.
        size = LARGEST_SPACE * (3 if len(self.data) < LARGEST_SPACE else 1)
        space = composed_space(self.space, mean, self.unwarped, tolerance, size)
        return space, composed(self.space, mean[None], self.unwarped, space)[0]

    @cached_property
    def truncation(self) -> Floats:
        """The error of the `series` at each row."""
        (space, coefficients), angles = (
            self.series,
            self.data.samples.angles[self.data.sampled.index],
        )
        return Evaluation(space, Points(angles)).forward(coefficients) - self.mean_at(angles)

    def moments(self, measure: Measure, sites: Sites | None = None) -> tuple[Floats, Floats]:
        if isinstance(measure(self.space), Evaluation):  # the ends of a 95% interval map exactly
            means, variances = super().moments(measure)
            ends = self.unwarped(means + np.outer([-2, 2], np.sqrt(variances)))
            means = self.unwarped(means)
            return means, np.mean((ends - means) ** 2, axis=0) / 4
        space, draws = self.draws(DRAWS, np.random.default_rng(len(self.posterior.prior)))
        operator = measure(space)
        means, *others = map(operator.forward, [self.series[1], *draws])
        return means, np.mean((others - means) ** 2, axis=0)

    def mean_at(self, angles: Floats) -> Floats:
        return self.unwarped(super().mean_at(angles))

    def covariance_root(self, angles: Floats) -> Floats:
        return super().covariance_root(angles) / self.slopes(self.mean_at(angles))[:, None]

    def draws(self, count: int, rng: np.random.Generator) -> tuple[Space, Floats]:
        space = self.series[0]
        return space, composed(*super().draws(count, rng), self.unwarped, space)


def _rows(operator: Operator, part: Ints) -> Any:
    """Sparse, if the functionals are single coefficients."""
    if isinstance(operator, Mapped) and isinstance(operator.inner, Diagonal):
        return csr_array(operator.matrix[part] * operator.inner.entries[part, None])
    return operator.rows(part)


def member_of(posterior: Posterior) -> Member:
    return (WarpedMember if isinstance(posterior.model.noise, WarpedNoise) else Member)(posterior)
