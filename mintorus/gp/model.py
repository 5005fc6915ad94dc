"""A model is a sum of terms plus noise. Each is a part with a few parameters of its own.

A term is some columns, whose weights are independent and Gaussian. To add a kind of term, subclass
`Term`, and list it in `storage.KINDS` so that it can be stored.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from mintorus.gp.data import Data
from mintorus.linalg.operators import Operator
from mintorus.runtime.arrays import Floats
from mintorus.torus.frequencies import Space
from mintorus.torus.orbits import Sums

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Of a log variance, in units of the data's. Wide enough for 1e-20, the least that can show.
LEVEL_DEVIATION = 10.0


@dataclass(frozen=True, eq=False)
class Part(ABC):
    """Something with `parameters` that the marginal likelihood chooses. The first is a level."""

    kind: ClassVar[str]  # its name in a model file
    parameters: Floats

    @abstractmethod
    def hyperprior(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of each parameter's Gaussian prior."""

    @property
    def cost(self) -> float:
        """Minus the log prior odds that a model has this part."""
        return 0.0

    def scaled(self, factor: float) -> Self:
        """This part with `factor` times the variance."""
        parameters = self.parameters.copy()
        parameters[:1] += np.log(factor)
        return replace(self, parameters=parameters)


class Context(NamedTuple):
    """What a term needs to lay out its columns.

    It may leave out those whose log variance is below `floor`, and should make no more than `size`.
    `centre` holds the angles that mirrors pass through.
    """

    data: Data
    floor: float
    size: int
    centre: Floats


class Columns:
    """A term's columns, the log variance of each one's weight, and its `slopes` in each parameter.

    The columns of a polynomial term are `basis`, in the coefficients of `space`; or they are `Sums`
    of a few waves, given in place of the space, which is then worked out only if it is asked for.
    A side term has no space, and `basis` holds its values at the data's rows.
    If parameters move the columns themselves, `motion(weights)` gives the derivative of
    `basis @ weights` in each parameter, one to a row.
    """

    def __init__(
        self,
        space: Space | Sums | None,
        basis: Floats | Callable[[], Floats] | None,
        log_variances: Floats,
        slopes: Floats,
        motion: Callable[[Floats], Floats] | None = None,
        mirrored: bool = False,
        bounded: bool = False,
        rows: Floats | None = None,
    ) -> None:
        self._space, self._basis = space, basis
        self.sums = space if isinstance(space, Sums) else None
        self.log_variances, self.slopes, self.motion = log_variances, slopes, motion
        self.mirrored = mirrored  # whether the columns move with the centre
        self.bounded = bounded  # whether their total variance should stay near the data's
        self.rows = rows  # their values, if those are quicker than the `basis`

    @property
    def space(self) -> Space | None:
        return self._space.expanded[0] if isinstance(self._space, Sums) else self._space

    @property
    def basis(self) -> csr_array | Floats | None:
        """None stands for the identity."""
        if callable(self._basis):
            self._basis = self._basis()
        return self.sums.expanded[1] if self.sums else self._basis

    def combine(self, weights: Floats) -> Floats:
        """The coefficients that these weights of the columns make."""
        return weights if self.basis is None else self.basis @ weights


@dataclass(frozen=True, eq=False)
class Term(Part):
    """One summand of the model."""

    @abstractmethod
    def columns(self, context: Context) -> Columns:
        """The columns at the present parameters."""

    def pruned(self, columns: Columns, gains: Floats) -> Term | None:
        """What is worth keeping, given about how much log likelihood each column earns."""
        return self


@dataclass(frozen=True, eq=False)
class Noise(Part):
    """The errors of the rows. After `whiten` they are independent, with `variances`."""

    def latent(self, data: Data) -> tuple[Floats, float]:
        """What the terms and the errors add up to, and the log Jacobian from the values to that."""
        return data.values, 0.0

    def inverse(self, z: Floats, error: float) -> Floats:
        """The values for which `latent` gives `z`, which is known to about this `error`."""
        return z

    def whiten(self, data: Data, rows: Floats) -> Floats:
        """A filter of determinant 1, such as each row less its prediction from earlier ones."""
        return rows

    def whiten_adjoint(self, data: Data, multipliers: Floats) -> Floats:
        """The transpose of `whiten`."""
        return multipliers

    def whiten_operator(self, data: Data, operator: Operator) -> Operator:
        """`whiten`, applied to each column of `operator`."""
        return operator

    @abstractmethod
    def variances(self, data: Data) -> Floats:
        """The variance of each whitened row."""

    @abstractmethod
    def score(self, posterior: Any) -> tuple[Floats, Floats, Floats]:
        """The derivatives of the log likelihood, from a `Posterior`. Each has a row per parameter.

        They are the gradient; whiten(dN K^-1 y), for the noise's covariance N and the data's K; and
        about how many rows inform the parameter.
        """

    @abstractmethod
    def of_new_sample(self, data: Data) -> float:
        """The variance of one more sample's error, in the units of `latent`."""

    def of_new_samples(self, data: Data, values: Floats) -> Floats:
        """The same in the units of the data, for samples with these `values`."""
        return np.full(len(values), self.of_new_sample(data))


@dataclass(frozen=True, eq=False)
class Centre(Part):
    """The angles that a model's mirrors pass through. Unless `known`, all are equally likely."""

    kind: ClassVar[str] = "centre"
    known: bool = False

    def hyperprior(self) -> tuple[Floats, Floats]:
        # A mirror recurs after half a turn. This Gaussian's peak has the uniform density 1 / pi.
        return self.parameters, np.full(len(self.parameters), np.sqrt(np.pi / 2))

    def scaled(self, factor: float) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class Model:
    """The sum of the `terms`, plus `noise`."""

    terms: tuple[Term, ...]
    noise: Noise
    centre: Centre

    @property
    def parts(self) -> tuple[Part, ...]:
        return (*self.terms, self.noise, self.centre)

    @property
    def cost(self) -> float:
        return sum(part.cost for part in self.parts)

    @cached_property
    def parameters(self) -> Floats:
        return np.concatenate([part.parameters for part in self.parts])

    @cached_property
    def spans(self) -> list[slice]:
        """Which of the `parameters` are each part's."""
        ends = accumulate((len(part.parameters) for part in self.parts), initial=0)
        return [slice(*pair) for pair in pairwise(ends)]

    @cached_property
    def hyperprior(self) -> tuple[Floats, Floats]:
        means, deviations = zip(*(part.hyperprior() for part in self.parts), strict=True)
        return np.concatenate(means), np.concatenate(deviations)

    def moved(self, step: Floats) -> Model:
        """The model with `step` added to its `parameters`."""
        parts: list[Any] = [
            replace(part, parameters=part.parameters + step[own])
            for part, own in zip(self.parts, self.spans, strict=True)
        ]
        return Model(tuple(parts[:-2]), *parts[-2:])

    def scaled(self, factor: float) -> Model:
        terms = tuple(term.scaled(factor) for term in self.terms)
        return Model(terms, self.noise.scaled(factor), self.centre)

    def has_terms_of(self, other: Model) -> bool:
        """Whether they are of the same kinds, whatever their parameters."""
        return [(t.kind, t.cost) for t in self.terms] == [(t.kind, t.cost) for t in other.terms]

    def plus(self, *terms: Term) -> Model:
        return replace(self, terms=(*self.terms, *terms))

    def replacing(self, index: int, *terms: Term) -> Model:
        """The model with these `terms`, or none, in place of the one at `index`."""
        return replace(self, terms=(*self.terms[:index], *terms, *self.terms[index + 1 :]))


class Proposal(NamedTuple):
    """A model worth trying, and about how much evidence it would `gain`. `key` names the change.

    One that `competes` is tried even after another from the same proposer has been taken. One with
    a `condition` counts only if that holds of its posterior and the best so far.
    """

    gain: float
    key: Hashable
    model: Model
    competes: bool = False
    condition: Callable[[Any, Any], bool] | None = None
