"""What a picture is of: a fit, its uncertainty, and the line or plane that is shown."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import TAU, Floats, Ints
from mintorus.torus.calculus.sections import fixed_inputs
from mintorus.torus.geometry import SAME_POINT, offsets
from mintorus.torus.grids import mesh
from mintorus.torus.model import Model, Uncertainty
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples
from mintorus.torus.window import Window

MOST_DOTS = 20_000
WORST_KEPT = 200  # of the rows left out of a crowded picture, none has one of the largest residuals
ON_SLICE = 1e-4 * TAU  # too near a slice for the difference to show


class Scene:
    """Inputs that a panel does not vary stay at `base`. The user has not fixed those in `free`.

    `outliers` index the samples. The other arguments are those of `Fit.plot`.
    """

    def __init__(
        self,
        model: Model,
        samples: Samples,
        estimator: str,
        outliers: Sequence[int],
        uncertainty: Uncertainty | None,
        against: Samples | None,
        at: Mapping[Any, Any] | None,
    ) -> None:
        self.model, self.samples, self.estimator = model, samples, estimator
        self.uncertainty, self.window = uncertainty, Window(samples)
        self.residuals = samples.y - model.at_angles(samples.angles)
        self.is_outlier = np.isin(np.arange(len(samples)), outliers)
        self.against = None if against is None else _unseen(against, samples)
        if not isinstance(at, Mapping | None):
            raise InputError("`at` must map inputs to values, as in {'psi': 60}.")
        fixed = fixed_inputs(samples.domain, at or {})
        self.base = self.window.fold(samples.x[samples.y.argmin()])
        self.base[list(fixed)] = list(fixed.values())
        self.free = tuple(j for j in range(samples.q) if j not in fixed)
        if not self.free:
            raise InputError(
                "`at` fixes every input, which leaves nothing to draw. Leave one free."
            )

    def nodes(self, axis: int, least: int, most: int) -> Floats:
        """Values of an input across the window, close enough to follow the highest frequency."""
        model = self.model
        wanted = 8 * model.space.extent[axis] if isinstance(model, TrigPolynomial) else least
        count = min(max(wanted, least), most)
        return np.linspace(self.window.low[axis], self.window.high[axis], count + 1)

    def points(self, axes: Sequence[int], nodes: Sequence[Floats]) -> Floats:
        """Every combination of the `nodes` of these inputs, with the others at `base`; (P, q)."""
        varied = mesh(nodes).reshape(-1, len(axes))
        points = np.tile(self.base, (len(varied), 1))
        points[:, list(axes)] = varied
        return points

    def on_slice(self, samples: Samples, axes: Sequence[int]) -> Ints:
        """The rows to draw in a panel that varies these inputs."""
        rows = self.shown if samples is self.samples else thinned(len(samples))
        apart = offsets(samples.angles[rows], samples.domain.angles(self.base[None]))
        return rows[(np.delete(apart, axes, axis=1) <= ON_SLICE).all(axis=1)]

    @cached_property
    def shown(self) -> Ints:
        """The rows of the fit's samples that are drawn at all."""
        worst = np.argsort(np.abs(self.residuals))[-WORST_KEPT:]
        return np.union1d(thinned(len(self.samples)), worst)

    def samples_label(self, drawn: int) -> str:
        count = len(self.samples)
        if drawn == count:
            return "samples"
        return f"{drawn:,} of {count:,} samples" if self.samples.q < 3 else "samples in the slice"

    def fixed_text(self, varied: Sequence[int]) -> str:
        pairs = enumerate(zip(self.samples.domain.names, self.base, strict=True))
        return ", ".join(f"{name} = {value:.4g}" for j, (name, value) in pairs if j not in varied)


def thinned(count: int) -> Ints:
    return np.random.default_rng(0).choice(count, min(count, MOST_DOTS), replace=False)


def _unseen(other: Samples, samples: Samples) -> Samples | None:
    """The rows of `other` that are not among the fit's own samples."""
    if not isinstance(other, Samples) or other.q != samples.q:
        raise InputError(f"`against` must be Samples of the inputs {list(samples.domain.names)}.")
    names, theirs = samples.domain.names, other.domain.names
    order = [theirs.index(name) for name in names] if set(names) == set(theirs) else slice(None)
    other = Samples(other.x[:, order], other.y, domain=samples.domain, source=other.source)
    distance, nearest = samples.points.nearest(other.angles)
    new = (distance > SAME_POINT) | (other.y != samples.y[nearest])
    return other.take(new) if new.any() else None
