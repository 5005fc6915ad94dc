"""A model's marginal likelihood, its derivatives, and the posterior of its weights."""

import math
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mintorus.gp.data import Data
from mintorus.gp.design import design, evaluated, joined, turned
from mintorus.gp.intervals import as_chebyshev
from mintorus.gp.model import Context, Model
from mintorus.linalg.dual import Dual
from mintorus.linalg.least_squares import by_transforms, to_few_digits
from mintorus.linalg.operators import Dense
from mintorus.linalg.primal import Primal
from mintorus.runtime.arrays import EPS, Floats
from mintorus.torus.frequencies import Space

# A column is left out if the data could remove less than about this share of its variance.
NEGLIGIBLE = 0.04
# A model has up to this many columns for each row, within these limits.
PER_ROW, SMALL_SPACE, LARGEST_SPACE = 3, 400, 5000
LOG_RANGE = (-60.0, 20.0)  # of a variance, in units of the data's
# A function may vary more than its samples do by about exp(this). A freer one swings in a gap.
EXCESS_DEVIATION = 0.5
# Steps are damped by the hyperprior too, this much for each weight that the data resolve.
STIFFNESS = 0.1
TOO_FEW = 10  # rows, to tell noise from detail. So few are taken at their word.


class Derivatives(NamedTuple):
    gradient: Floats
    information: Floats
    """The average of the observed and the expected information (Gilmour et al., 1995)."""
    metric: Floats
    """The information if the weights were observed as well, which sets the length of a step."""


class Posterior:
    """What `data` say under `model`.

    `objective` is the log marginal likelihood plus the log hyperprior, which the parameters
    maximise. `evidence` integrates over them too, and compares models with different parts.
    `inflation` multiplies the variance of every weight. `size` limits each term's columns.
    """

    def __init__(self, model: Model, data: Data, inflation: float = 1.0, size: int = 0) -> None:
        self.model, self.data = model, data
        self.is_peak = False  # until the optimiser has found that no step is worth taking
        noise = model.noise.variances(data)
        floor = math.log(NEGLIGIBLE / np.sum(1 / noise[: len(data.sampled)]))
        if data.batches[1:]:  # derivatives and coefficients see waves that the values do not
            floor = min(floor, math.log(NEGLIGIBLE * noise.min() / len(data) ** 3))
        context = Context(data, floor, size or largest_size(data), model.centre.parameters)
        self.columns = [term.columns(context) for term in model.terms]
        ends = accumulate((len(each.log_variances) for each in self.columns), initial=0)
        self.spans = [slice(*pair) for pair in pairwise(ends)]
        logs = np.concatenate([each.log_variances for each in self.columns])
        self.prior = inflation * np.exp(logs.clip(*LOG_RANGE))
        self.design = design(data, self.columns, noise.min())
        whitened = model.noise.whiten_operator(data, self.design)
        if isinstance(whitened, Dense):
            self.solver = to_few_digits(whitened, self.prior, noise)
        else:
            self.solver = by_transforms(whitened, self.prior, noise)
        self.values, jacobian = model.noise.latent(data)
        self.found = self.solver.solve(model.noise.whiten(data, self.values))
        self.log_likelihood = self.solver.log_likelihood(self.found) + jacobian

        sizes = [span.stop - span.start for span in self.spans]
        self._power = self.prior * np.repeat([each.bounded for each in self.columns], sizes) / 2
        self._excess = math.log(max(self._power.sum(), 1)) / EXCESS_DEVIATION
        means, deviations = model.hyperprior
        self._unusual = (model.parameters - means) / deviations
        penalty = self._unusual @ self._unusual + self._excess**2
        self.objective = self.log_likelihood - float(penalty) / 2 - model.cost

    @property
    def weights(self) -> Floats:
        """The posterior mean of every column's weight. `spans` says which are each term's."""
        return self.found.coefficients

    @property
    def misfit(self) -> float:
        """The factor by which all the variances are too small, taken together."""
        return self.solver.objective(self.found) / len(self.data)

    @cached_property
    def evidence(self) -> float:
        """The log probability of the data and the choice of parts, by Laplace's approximation.

        The jitter's hyperprior spreads over twenty decades, which would let a flat spectrum take
        the place of loud noise. So that has higher odds, and the more so the more rows show it.
        """
        deviations = self.model.hyperprior[1]
        relative = self.derivatives.information * np.outer(deviations, deviations)
        occam = np.linalg.slogdet(relative)[1] / 2
        rows, noise = len(self.data), min(self.model.noise.of_new_sample(self.data), 1)
        loud = math.log1p(max(rows - TOO_FEW, 0) * math.sqrt(noise))
        return self.objective + loud - float(occam) - rows * math.log(self.data.scale)

    def polynomials(self) -> tuple[Space, csr_array]:
        """A space, and the coefficients in it of every column."""
        space, basis = joined(self.columns)
        if not self.data.stretched:
            return space, basis
        # So closely that the error is lost in the noise, even summed over all rows.
        sizes = np.sqrt(self.prior + self.weights**2)
        return as_chebyshev(
            space, basis, sizes * np.sqrt(np.sum(1 / self.solver.noise)) / NEGLIGIBLE
        )

    @cached_property
    def resolution(self) -> Floats:
        return self.solver.resolution.clip(0, 1 - EPS)

    @property
    def swelling(self) -> Floats:
        """The slope in each log variance of the penalty on a function that varies too much."""
        return self._excess / (max(self._power.sum(), 1) * EXCESS_DEVIATION) * self._power

    @property
    def formed(self) -> bool:
        """Whether the design is small enough to be a matrix."""
        return isinstance(self.solver.operator, Dense)

    @cached_property
    def one_minus_leverage(self) -> Floats:
        """For each row; with very many rows, the mean serves for all."""
        if self.formed:
            subtracts = not isinstance(self.solver, Dual)
            return self.solver.one_minus_leverage().clip(EPS**0.75 if subtracts else EPS**2, 1)
        return np.full(len(self.data), 1 - self.resolution.sum() / len(self.data))

    @property
    def is_pinned(self) -> bool:
        """Whether the rows check each other. If not, a large error is detail of f."""
        return bool(self.one_minus_leverage.mean() > 0.5)

    @cached_property
    def precision(self) -> float:
        """That with which the samples would measure a fast wave of mean square 1."""
        return float((self.one_minus_leverage / self.solver.noise)[: len(self.data.sampled)].sum())

    @cached_property
    def freedom(self) -> float:
        """The effective degrees of freedom, from the rows or the columns, whichever are fewer."""
        if isinstance(self.solver, Dual):
            return max(len(self.data) - float(self.one_minus_leverage.sum()), 0.0)
        return float(self.resolution.sum())

    @cached_property
    def scores(self) -> Floats:
        """Each sample's leave-one-out error over its standard deviation."""
        scores = self.found.residuals / np.sqrt(self.solver.noise * self.one_minus_leverage)
        return scores[: len(self.data.sampled)]

    def left_out(self) -> Floats:
        """Each row's leave-one-out error, in the units of the data."""
        errors = self.found.residuals / self.one_minus_leverage
        return self.data.values - self.model.noise.inverse(self.values - errors, errors.std())

    @cached_property
    def error(self) -> float:
        """The root mean square of those."""
        return float(np.sqrt(np.mean(self.left_out() ** 2)))

    @property
    def gains(self) -> Floats:
        """For each column, the log likelihood that would be lost without it."""
        left = 1 - self.resolution
        return (self.weights**2 / self.prior / left + np.log(left)) / 2

    def root(self, vectors: Floats) -> Floats:
        """Z with Z'Z = V' K^-1 V, for the data's covariance K and whitened columns V."""
        solver, operator = self.solver, self.solver.operator
        if isinstance(solver, Dual):
            return solver.factor.half_solve(vectors)
        assert isinstance(solver, Primal)
        scales, noise = np.sqrt(self.prior)[:, None], solver.noise[:, None]
        if isinstance(operator, Dense):
            fitted = solver.factor.solve(scales * (operator.matrix.T @ (vectors / noise)))
            misfits = vectors - operator.matrix @ (scales * fitted)
        else:
            each = [solver.solve(vector) for vector in vectors.T]
            fitted = np.column_stack([one.coefficients for one in each]) / scales
            misfits = np.column_stack([one.residuals for one in each])
        return np.vstack([fitted, misfits / np.sqrt(noise)])

    @cached_property
    def derivatives(self) -> Derivatives:
        """Of `objective`, in the model's parameters.

        A parameter that moves columns is treated as Gauss and Newton would: it is one more weight.
        """
        model, count = self.model, len(self.model.parameters)
        *of_terms, of_noise, _ = model.spans
        slopes = np.zeros((count, len(self.prior)))
        for columns, own, span in zip(self.columns, of_terms, self.spans, strict=True):
            slopes[own, span] = columns.slopes
        moves = {i: model.noise.whiten(self.data, move) for i, move in self._moves().items()}

        gradient = slopes @ (self.weights**2 / self.prior - self.resolution) / 2
        for i, move in moves.items():
            gradient[i] += move @ self.found.multipliers
        gradient[of_noise], directions, rows = model.noise.score(self)
        by_noise = dict(enumerate(directions * math.sqrt(0.5), of_noise.start))
        information = self._information(slopes * self.weights * math.sqrt(0.5), moves | by_noise)

        metric = (slopes * self.resolution) @ slopes.T / 2
        diagonal = model.hyperprior[1] ** -2.0
        swelling = slopes @ self.swelling
        gradient -= self._unusual / model.hyperprior[1] + swelling
        swelling /= self._excess or 1
        information += np.diag(diagonal) + np.outer(swelling, swelling)
        diagonal *= 1 + STIFFNESS * self.resolution.sum()
        diagonal[of_noise] += rows / 2
        diagonal[list(moves)] += information.diagonal()[list(moves)]
        return Derivatives(gradient, information, metric + np.diag(diagonal))

    def _moves(self) -> dict[int, Floats]:
        """For each parameter that moves columns, the derivative of the mean at every row."""
        moves: dict[int, Floats] = {}
        for index, columns in enumerate(self.columns):
            found: Iterable[tuple[int, Floats]] = ()
            if columns.sums and self.formed:
                if columns.mirrored and not self.model.centre.known:
                    rows = turned(self.data, columns.sums, self.weights[self.spans[index]])
                    found = enumerate(rows, self.model.spans[-1].start)
            elif changes := self._changes(index):
                moved = np.transpose(list(changes.values()))
                moved = evaluated(self.data, columns.space, moved) if columns.space else moved
                found = zip(changes, moved.T, strict=True)
            for i, move in found:
                moves[i] = moves[i] + move if i in moves else move
        return moves

    @property
    def tangents(self) -> list[tuple[Space | None, dict[int, Floats]]]:
        """For each term that parameters move: its space, and its mean's derivative in each."""
        changes = enumerate(map(self._changes, range(len(self.columns))))
        return [(self.columns[index].space, each) for index, each in changes if each]

    def _changes(self, index: int) -> dict[int, Floats]:
        columns, model, weights = self.columns[index], self.model, self.weights[self.spans[index]]
        first = model.spans[index].start
        changes = dict(enumerate(columns.motion(weights), first)) if columns.motion else {}
        if columns.mirrored and not model.centre.known and (space := columns.space):
            amplitudes = space.amplitudes(columns.combine(weights))
            for j, k in enumerate(space.modes.T):
                change = space.coefficients(-1j * k * amplitudes) * (j not in space.even)
                changes[model.spans[-1].start + j] = change
        return {i: change for i, change in changes.items() if change.any()}

    def _information(self, by_weights: Floats, by_rows: dict[int, Floats]) -> Floats:
        """D' K^-1 D, where column i of D is the design times `by_weights[i]`, plus `by_rows[i]`."""
        operator, index = self.solver.operator, list(by_rows)
        extra = np.column_stack(list(by_rows.values()))
        if isinstance(operator, Dense):
            directions = operator.matrix @ by_weights.T
            directions[:, index] += extra
            root = self.root(directions)
            return root.T @ root
        # With so many rows, whatever lies in the span of the design is done without them.
        assert isinstance(self.solver, Primal)
        scaled, root = by_weights / np.sqrt(self.prior), self.root(extra)
        information = scaled @ (scaled.T - self.solver.factor.solve(scaled.T))
        mixed = scaled @ root[: len(self.prior)]
        information[:, index] += mixed
        information[index] += mixed.T
        information[np.ix_(index, index)] += root.T @ root
        return information

    @property
    def work(self) -> float:
        """Roughly the floating-point operations that this took."""
        short, long = sorted(self.design.shape)
        if self.formed:
            return (3 * long + short) * short**2
        # A whitened design has no fast transform for its normal matrix, nor have four inputs.
        dense = self.data.samples.q > 3 or self.solver.operator is not self.design
        return short**3 + long * (1e5 * (self.data.samples.q <= 3) + 2 * short**2 * dense)


def largest_size(data: Data) -> int:
    """The most columns that a term may have."""
    rows, q = len(data), data.samples.q
    size = min(max((PER_ROW + (q > 2)) * rows, min(SMALL_SPACE, 10 * rows + 50)), LARGEST_SPACE)
    # With no fast transform, every row costs size^2 operations.
    return size if q <= 3 else min(size, math.isqrt(int(2e11 / rows)))
